"""The data sets, and choosing C without the test set."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from sklearn.base import clone
from sklearn.datasets import load_svmlight_file
from sklearn.preprocessing import MultiLabelBinarizer

Pairs = tuple[Any, Any]


def letters(data: Path, folds: Iterable[int]) -> tuple[Pairs, Pairs]:
    """The OCR words in these folds, and the others."""
    table = np.loadtxt(data / "ocr-letters/letter.data.gz", dtype=str, usecols=range(134))
    ends = np.flatnonzero(table[:, 2] == "-1") + 1
    X, Y = np.split(table[:, 6:].astype(np.float32), ends[:-1]), np.split(table[:, 1], ends[:-1])
    chosen = np.isin(table[ends - 1, 5].astype(int), list(folds))
    return select((X, Y), np.flatnonzero(chosen)), select((X, Y), np.flatnonzero(~chosen))


def yeast(data: Path) -> list[Pairs]:
    """The training and the test set."""
    names = "yeast_train.svm.gz", "yeast_test.svm.gz"
    parts = [load_svmlight_file(data / "libsvm" / name, multilabel=True) for name in names]
    binarizer = MultiLabelBinarizer().fit(parts[0][1])
    return [(X.toarray(), binarizer.transform(Y)) for X, Y in parts]


def picture(path: Path, mode: str, size: tuple[int, int] | int) -> NDArray[np.float64]:
    """Values from 0 to 1, at this width and height, or with this many pixels on the longer side."""
    image = Image.open(path).convert(mode)
    if isinstance(size, int):
        size = round(image.width * size / max(image.size)), round(image.height * size / max(image.size))
    return np.asarray(image.resize(size, Image.Resampling.BOX), np.float64) / 255


def silhouettes(data: Path, side: int) -> list[NDArray[np.int64]]:
    """The horses' masks, as squares."""
    paths = sorted((data / "horses/masks").glob("*.png"))
    return [(picture(path, "L", (side, side)) > 0.5).astype(np.int64) for path in paths]


def select(pairs: Pairs, indices: Iterable[int]) -> Pairs:
    chosen = list(indices)
    return [pairs[0][index] for index in chosen], [pairs[1][index] for index in chosen]


def error(model: Any, X: Any, Y: Any) -> float:
    """The share of wrong nodes."""
    return 1 - float(model.score(X, Y))


def tuned(model: Any, pairs: Pairs, costs: Iterable[float], loss: Callable[..., float] = error) -> Any:
    """The model trained on all pairs, with the C that does best on a held-out third of them."""
    order = np.random.default_rng(0).permutation(len(pairs[0]))
    held, kept = select(pairs, order[: len(order) // 3]), select(pairs, order[len(order) // 3 :])
    best = min(costs, key=lambda C: loss(clone(model).set_params(C=C).fit(*kept), *held))
    return clone(model).set_params(C=best).fit(*pairs)
