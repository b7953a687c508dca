"""Discrete learning against pystruct and CRFsuite, each in turn with ours.

    pip install python-crfsuite
    python benchmarks/structured.py --pystruct OLD/bin/python [SHARED]

pystruct needs Python 3.6; the shared folder's peers.md says how to install it. Times are of `fit`, from
arrays.
"""

import argparse
import os
import re
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from shared_folder import parse_arguments
from sklearn.base import clone
from timing import race

import crfkit

COLOURS = np.array([[255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 0], [0, 255, 255]])


def peer(python: str, shared: Path, *arguments: str) -> str:
    """The output of one of the peers' scripts, on one thread."""
    limits = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PYTHONDONTWRITEBYTECODE"], "1")
    command = [python, *arguments]
    return subprocess.run(
        command, cwd=shared / "bench", env=os.environ | limits, check=True, capture_output=True, text=True
    ).stdout


def number(output: str, pattern: str) -> float:
    return float(re.findall(pattern.replace("#", r"([\d.]+)"), output)[-1])


def snakes(shared: Path) -> list[Any]:
    """The colours of each 3×3 patch at the nodes, and those of both ends at the edges."""

    def describe(image: Any) -> Any:
        colours = np.pad((image[:, :, None] == COLOURS).all(-1), [(1, 1), (1, 1), (0, 0)])
        windows = np.lib.stride_tricks.sliding_window_view(colours, (3, 3), (0, 1))
        nodes = windows.reshape(*image.shape[:2], -1).astype(float)
        return nodes, [np.dstack([nodes[:-1], nodes[1:]]), np.dstack([nodes[:, :-1], nodes[:, 1:]])]

    with np.load(shared / "data/discrete/snakes/snakes.npz") as file:
        names = [[f"{part}_{n:03}" for n in range(count)] for part, count in (("train", 200), ("test", 100))]
        return [([describe(file[f"X_{n}"]) for n in each], [file[f"Y_{n}"] for n in each]) for each in names]


def compare(name: str, model: Any, data: Any, theirs: float, quality: str, scale: float = 1) -> None:
    calls = [partial(clone(model).set_params(n_jobs=threads).fit, *data[0]) for threads in (1, 2)]
    (one, two), (fitted, _) = race(calls, 3)
    print(
        f"{name}: {one:.3f} s on one thread and {two:.3f} s on two, {fitted.n_iter_} passes, objective "
        f"{scale * fitted.objective_:.6g}, gap {fitted.gap_:.2%}, accuracy {fitted.score(*data[1]):.4f}"
        + (f"; peer {theirs:.1f} s, {quality}: {theirs / one:.0f}×" if theirs else ""),
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--pystruct", required=True, help="a Python that has pystruct")
    arguments = parse_arguments(parser)
    from problems import ocr

    warnings.simplefilter("ignore")
    shared, large = arguments.shared, ocr("large")
    with np.load(shared / "data/discrete/scene/scene.npz") as file:
        scene = [(file[f"X_{part}"], file[f"y_{part}"]) for part in ("train", "test")]
    alike: dict[str, Any] = {"C": 0.1, "fit_intercept": False}
    for job, passes, model, data in [
        ("ocr-small", 211, crfkit.ChainCRF(**alike), ocr("small")),
        ("scene-full", 21, crfkit.MultiLabelCRF(**alike), scene),
        ("snakes", 11, crfkit.GridCRF(directional=True, max_iter=11, **alike), snakes(shared)),
    ]:
        output = peer(arguments.pystruct, shared, "ssvm.py", job, "bcfw", str(passes))
        quality = f"gap {number(output, 'gap #%')}%, accuracy {number(output, 'accuracy #')}"
        compare(job, model, data, number(output, "fit # s"), quality)

    output = peer(sys.executable, shared, "chain.py", "ocr-large")
    quality = f"objective {number(output, 'loss # s/')}, accuracy {number(output, 'accuracy #')}"
    biased = [([np.column_stack([x, np.ones(len(x))]) for x in X], Y) for X, Y in large]
    model = crfkit.ChainCRF(learner="likelihood", C=0.5, fit_intercept=False, tol=3e-4)
    compare("ocr-large, likelihood", model, biased, number(output, "train # s"), quality, scale=2)

    for copies, shards in (1, 1), (1, 2), (10, 2):
        data = [(large[0][0] * copies, large[0][1] * copies), large[1]]
        model = crfkit.ChainCRF(C=100 / len(data[0][0]), normalize_loss=True, n_shards=shards)
        compare(f"ocr-large × {copies}, {shards} shards", model, data, 0, "", scale=0.01)


if __name__ == "__main__":
    main()
