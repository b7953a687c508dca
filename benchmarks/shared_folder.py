"""Finding the shared folder, which holds the peers' scripts and the data."""

import argparse
import sys
from pathlib import Path


def parse_arguments(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Adds the argument `shared`, parses the command line, and makes the peers' scripts importable."""
    parser.add_argument("shared", nargs="?", type=Path, default=Path("../shared"), help="the shared folder")
    arguments = parser.parse_args()
    if not (arguments.shared / "bench").is_dir():
        parser.error(f"{arguments.shared} has no folder bench; name the shared folder")
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(arguments.shared / "bench"))
    return arguments
