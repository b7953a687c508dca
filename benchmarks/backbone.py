"""Compare crfkit's DINOv2 with transformers' on the CPU, for agreement and for speed.

    pip install torch transformers huggingface_hub
    hf download facebook/dinov2-small --local-dir dinov2-small
    python benchmarks/backbone.py dinov2-small

The two take turns, so that other load on the machine slows both. The exit status is 1 if they disagree.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

Floats = NDArray[np.float32]

MEAN = torch.tensor([0.485, 0.456, 0.406])
DEVIATION = torch.tensor([0.229, 0.224, 0.225])
TOLERANCE = 1e-3
RUNS_PER_TURN = 2
TIMED_GRID = (24, 32)
# Position embeddings shrunk, left as they are, and stretched one way.
CHECKED_GRIDS = [TIMED_GRID, (1, 1), (37, 37), (5, 45)]


@dataclass
class Outcome:
    """The tokens (class first) of one untimed run, and the seconds taken by each further run."""

    tokens: Floats
    seconds: list[float]


class Peer:
    """transformers' Dinov2Model in float32, which loads in evaluation mode."""

    def __init__(self, folder: Path) -> None:
        self.model = transformers.Dinov2Model.from_pretrained(folder, dtype=torch.float32)

    @torch.inference_mode()
    def embed(self, pixels: Floats, layers: list[int]) -> Floats:
        batch = ((torch.from_numpy(pixels) - MEAN) / DEVIATION).permute(2, 0, 1)[None]
        states = self.model(pixel_values=batch, output_hidden_states=True).hidden_states
        return np.asarray(torch.cat([self.model.layernorm(states[layer][0]) for layer in layers], dim=1))

    def run(self, pixels: Floats, layers: list[int], threads: int, runs: int) -> Outcome:
        torch.set_num_threads(threads)
        outcome = Outcome(self.embed(pixels, layers), [])
        for _ in range(runs):
            start = time.perf_counter()
            self.embed(pixels, layers)
            outcome.seconds.append(time.perf_counter() - start)
        return outcome


class Crfkit:
    """The `embed` example of crfkit-backbone, built on creation."""

    def __init__(self, folder: Path) -> None:
        build = "cargo build --release -p crfkit-backbone --example embed"
        command = [*build.split(), "--message-format=json-render-diagnostics"]
        messages = map(json.loads, subprocess.check_output(command, cwd=Path(__file__).parent).splitlines())
        self.program: str = next(message["executable"] for message in messages if message.get("executable"))
        self.folder = folder

    def run(self, pixels: Floats, layers: list[int], threads: int, runs: int) -> Outcome:
        with tempfile.TemporaryDirectory() as scratch:
            source, target = Path(scratch, "pixels"), Path(scratch, "tokens")
            pixels.astype("<f4").tofile(source)
            command = [self.program, self.folder, source, *pixels.shape[:2], target, runs, *layers]
            environment = {**os.environ, "RAYON_NUM_THREADS": str(threads)}
            printed = subprocess.check_output([str(part) for part in command], env=environment)
            return Outcome(np.fromfile(target, "<f4"), [float(line) for line in printed.split()])


def picture(grid: tuple[int, int], patch: int) -> Floats:
    """Smooth colours with some noise."""
    generator = torch.Generator().manual_seed(0)
    size = (grid[0] * patch, grid[1] * patch)
    smooth = torch.nn.functional.interpolate(
        torch.rand(1, 3, 6, 8, generator=generator), size, mode="bilinear"
    )
    pixels = 0.9 * smooth[0].permute(1, 2, 0) + 0.1 * torch.rand(*size, 3, generator=generator)
    return np.asarray(pixels.contiguous())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds config.json and model.safetensors")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], help="thread counts to time")
    parser.add_argument("--turns", type=int, default=3, help="timed turns for each side; 0 skips timing")
    arguments = parser.parse_args()
    if not arguments.folder.is_dir():
        parser.error(f"{arguments.folder} is not a folder")

    ours, peer = Crfkit(arguments.folder), Peer(arguments.folder)
    depth, patch = peer.model.config.num_hidden_layers, cast(int, peer.model.config.patch_size)
    layers = sorted({max(1, depth * quarter // 4) for quarter in range(1, 5)})
    print(f"torch {torch.__version__}, transformers {transformers.__version__}, layers {layers}")

    agree = True
    for grid in CHECKED_GRIDS:
        job = (picture(grid, patch), layers, max(arguments.threads), 0)
        found, expected = ours.run(*job).tokens, peer.run(*job).tokens.ravel()
        error = np.abs(found - expected)
        agree &= bool(error.max() <= TOLERANCE)
        print(
            f"{grid[0]}x{grid[1]} patches: largest difference {error.max():.1e}, mean {error.mean():.1e}"
            f" (largest value {np.abs(expected).max():.0f})"
        )

    pixels = picture(TIMED_GRID, patch)
    for threads in arguments.threads if arguments.turns > 0 else []:
        seconds: dict[str, list[float]] = {"crfkit": [], "PyTorch": []}
        for _ in range(arguments.turns):
            seconds["crfkit"] += ours.run(pixels, layers, threads, RUNS_PER_TURN).seconds
            seconds["PyTorch"] += peer.run(pixels, layers, threads, RUNS_PER_TURN).seconds
        for name, times in seconds.items():
            print(
                f"{TIMED_GRID[0]}x{TIMED_GRID[1]} patches, {threads} thread(s), {name}:"
                f" best {min(times):.3f} s, median {statistics.median(times):.3f} s"
            )
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
