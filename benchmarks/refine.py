"""Scores and times `crfkit.refine_depth` beside OpenCV's edge-aware filters.

The problems, the peers and the data come from the shared folder. Needs opencv-contrib-python-headless,
scikit-image and pillow.
"""

import argparse
import importlib
import statistics
import timeit
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np
from PIL import Image
from shared_folder import parse_arguments

import crfkit

NYU_INPUTS = {
    "clean": "500 exact samples",
    "outliers": "500 samples, 10% outliers",
    "dense": "dense, noisy, outliers and holes",
}
FRAMES = {
    "NYU Kinect": ("nyu_raw/sync_depth_00000.png", "nyu_raw/rgb_00000.jpg"),
    "TUM Kinect": ("tum/1_depth.png", "tum/1.png"),
    "KITTI LiDAR": ("kitti/depth/0000000005.png", "kitti/rgb/0000000005.png"),
}


def score_nyu(bench: ModuleType, data: Path) -> None:
    """Print the RMS error on every sixth test image, beside the fast global smoother at its best setting."""
    photos = sorted((data / "nyu/test").glob("*.jpg"))[::6]
    ours, peer = bench.mean_rms(crfkit.refine_depth, photos), bench.best_smoother(photos)
    print(f"NYU, {len(photos)} images, RMS in metres: crfkit, smoother, ratio")
    for key, name in NYU_INPUTS.items():
        print(f"  {name:36}{ours[key]:7.3f}{peer[key]:7.3f}{ours[key] / peer[key]:7.3f}")


def score_motorcycle(bench: ModuleType) -> None:
    """Print the mean absolute error from 5% of the disparities, beside the best peer and setting."""

    def error(found: np.ndarray) -> float:
        return float(abs(np.clip(found, 0, 64) - bench.truth)[bench.known].mean())

    # OpenCV's wheel is built without the bilateral solver.
    peers = [
        (name.split("(")[0], method, setting)
        for name, (method, grid) in bench.METHODS.items()
        if not name.startswith("fastBilateralSolver")
        for setting in grid
    ]
    spoiled = np.where(bench.wrong, bench.junk, bench.truth)
    print("Middlebury motorcycle, mean absolute error in pixels: crfkit, best peer")
    for name, values in {"5% exact samples": bench.truth, "5% samples, 10% outliers": spoiled}.items():
        samples = np.where(bench.sampled, values, 0).astype(np.float32)
        best, peer = min((error(method(samples, *setting)), peer) for peer, method, setting in peers)
        print(f"  {name:36}{error(crfkit.refine_depth(samples, bench.guide)):7.3f}{best:7.3f}  {peer}")


def time_frames(bench: ModuleType, data: Path) -> None:
    """Print the time for real frames, and for a full-size test image under each NYU problem."""

    def read(path: Path) -> np.ndarray:
        return np.asarray(Image.open(path), dtype=np.float32)

    inputs = {name: (read(data / depth), read(data / guide)) for name, (depth, guide) in FRAMES.items()}
    photo = min((data / "nyu_full/test").glob("*.jpg"))
    for key, depth in bench.problems(read(photo.with_suffix(".png")) / 1000, 0).items():
        inputs[NYU_INPUTS[key]] = depth.astype(np.float32), read(photo)
    print("Seconds, median of 9 runs")
    for name, (depth, guide) in inputs.items():
        seconds = timeit.repeat(partial(crfkit.refine_depth, depth, guide), number=1, repeat=9)
        print(f"  {name:36}{statistics.median(seconds):7.3f}  {depth.shape[1]}x{depth.shape[0]}")


def main() -> None:
    """Run the three tables."""
    shared: Path = parse_arguments(argparse.ArgumentParser(description=__doc__)).shared
    nyu, data = importlib.import_module("refine"), shared / "data/depth"
    score_nyu(nyu, data)
    score_motorcycle(importlib.import_module("depth"))
    time_frames(nyu, data)


if __name__ == "__main__":
    main()
