"""Runs one experiment, prints its table, and writes the table and a plot."""

import argparse
import warnings
from importlib import import_module
from pathlib import Path

from sklearn.exceptions import ConvergenceWarning

NAMES = ["ocr", "label-count", "denoising", "yeast", "predictors", "temperature", "inpainting", "future-work"]


def main() -> None:
    parser = argparse.ArgumentParser("python -m experiments", description=__doc__)
    parser.add_argument("name", choices=NAMES)
    parser.add_argument("--data", type=Path, default=Path("../shared/data/discrete"), help="the data sets")
    parser.add_argument("-o", "--output", type=Path, default=Path("results"), help="the folder to write to")
    arguments = parser.parse_args()
    if arguments.name != "predictors" and not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder; name the data sets with --data")
    # Several experiments stop learners early on purpose.
    warnings.simplefilter("ignore", ConvergenceWarning)
    result = import_module(f".{arguments.name.replace('-', '_')}", __package__).run(arguments.data)
    print(result.markdown())
    print("wrote", *result.write(arguments.output / arguments.name))


main()
