"""The ready-made jobs on their public data, with their defaults unless a line says otherwise.

python benchmarks/jobs.py [--backbone FOLDER] [SHARED]
"""

import argparse
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from shared_folder import parse_arguments
from sklearn.datasets import load_svmlight_file
from sklearn.svm import LinearSVC

import crfkit


def show(name: str, model: Any, train: Path, test: Path) -> None:
    start = time.perf_counter()
    seconds = (model.fit(train), time.perf_counter() - start)[1]
    scores = model.evaluate(test)
    scores |= {f"{key} of the unaries": value for key, value in scores.get("unaries", {}).items()}
    figures = (f"{key} {value:.4f}" for key, value in scores.items() if isinstance(value, float))
    print(f"{name}: trained in {seconds:.1f} s;", ", ".join(figures), flush=True)


def part(source: Path, indices: Iterable[int], folder: Path) -> Path:
    """A folder of links to some of a set's images and masks."""
    for name, index in ((name, index) for index in indices for name in ("images", "masks")):
        path = sorted((source / name).iterdir())[index]
        (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / name / path.name).symlink_to(path.resolve())
    return folder


def noisy(paths: Iterable[Path], flips: bool, folder: Path) -> Path:
    """Grey images with 15% of their pixels flipped, or with Gaussian noise of deviation 25."""
    random = np.random.default_rng(0)
    for path in paths:
        clean = np.array(Image.open(path).convert("L"))
        flipped = np.where(random.random(clean.shape) < 0.15, 255 - clean, clean)
        for name, image in ("clean", clean), ("noisy", flipped if flips else random.normal(clean, 25)):
            (folder / name).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image.clip(0, 255).astype(np.uint8)).save(folder / name / path.name)
    return folder


def cut_outs(data: Path) -> None:
    errors = []
    for name, *sides in np.genfromtxt(data / "boxes.tsv", dtype=str, skip_header=1):
        left, top, right, bottom = map(int, sides)
        photo = crfkit.read_photo(next(data.glob(f"images/{name}.*")))
        truth = np.array(Image.open(data / f"masks/{name}.png").convert("L"))
        errors.append(
            np.mean((crfkit.cut_out(photo, (top, left, bottom, right)) != (truth > 128))[truth != 128])
        )
    print(f"cut-out: pixel error {np.mean(errors):.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backbone", type=Path, help="DINOv2, to segment horses with it too")
    arguments = parse_arguments(parser)
    data = arguments.shared / "data/discrete"
    chunks = [data / f"conll2000/{name}.txt.gz" for name in ("train", "test")]
    trees = [data / f"ud-english-partut/en_partut-ud-{name}.conllu.gz" for name in ("train", "test")]
    rows = [data / "libsvm" / name for name in ("a1a", "a1a.t.gz")]
    show("chunks, l2=0.25", crfkit.Tagger(l2=0.25, all_transitions=True), *chunks)
    show("parts of speech, l2=0.1", crfkit.Tagger(l2=0.1, all_states=True, all_transitions=True), *trees)
    show("parsing", crfkit.Parser(), *trees)
    show("a1a", crfkit.FileClassifier(), *rows)
    train, test = ((X.toarray(), y) for X, y in (load_svmlight_file(path, n_features=123) for path in rows))
    print(f"a1a, LIBLINEAR: accuracy {LinearSVC().fit(*train).score(*test):.4f}")
    show("CamVid", crfkit.Segmenter(ignore=11), data / "camvid/train", data / "camvid/test")
    cut_outs(data / "grabcut")
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        for source, split, end in ("mitochondria", 12, 17), ("horses", 200, 307):
            folders = [
                part(data / source, each, root / f"{source}{each.start}")
                for each in (range(split), range(split, end))
            ]
            for loss in "hamming", "label-count", "overlap":
                show(f"{source}, {loss}", crfkit.Segmenter(loss=loss), *folders)
        if arguments.backbone:
            show("horses, backbone", crfkit.Segmenter(backbone=arguments.backbone), *folders)
        for kind in "masks", "images":
            paths = sorted((data / "horses" / kind).iterdir())
            folders = [
                noisy(paths[start : start + 10], kind == "masks", root / f"{kind}{start}")
                for start in (0, 200)
            ]
            for estimate in "mmse", "map":
                show(f"denoising {kind}, {estimate}", crfkit.Denoiser(estimate=estimate), *folders)


if __name__ == "__main__":
    main()
