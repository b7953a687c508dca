"""Users' labels, of any type, as the numbers that the library takes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

UNLABELLED = 2**32 - 1
_MAX_ORDINAL = 2**20


def join(arrays: Sequence[NDArray[Any]], ignore: Any) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The labels of all arrays that are known, and which they are. Masked ones, NaN and None are not."""
    parts = [array.ravel() for array in arrays if array.size] or [np.empty(0, int)]
    is_masked = any(np.ma.isMaskedArray(part) for part in parts)
    concatenate: Any = np.ma.concatenate if is_masked else np.concatenate
    joined = concatenate(parts)
    known, labels = ~np.ma.getmaskarray(joined), np.ma.getdata(joined)
    if labels.dtype.kind in "fO":
        known &= (labels == labels) & np.not_equal(labels, np.array(None))
    if ignore is not None:
        known &= labels != ignore
    labels = labels[known]
    labels = np.array(labels.tolist()) if labels.dtype.kind == "O" else labels
    if (
        labels.dtype.kind == "f"
        and (fractional := labels[~np.isfinite(labels) | (labels != np.floor(labels))]).size
    ):
        raise ValueError(f"Y holds {fractional[0]}, but labels must be whole numbers or names")
    return labels, known


def classes(declared: int | ArrayLike | None, labels: NDArray[Any], is_ordinal: bool) -> NDArray[Any]:
    """The declared classes, or those seen. Ordinal ones are all whole numbers from 0 to the greatest."""
    if isinstance(declared, int | np.integer):
        if not 1 <= declared <= _MAX_ORDINAL:
            raise ValueError(f"classes is {declared}; it must be from 1 to {_MAX_ORDINAL}")
        return np.arange(declared)
    if declared is not None:
        names = np.asarray(declared)
        if names.ndim != 1 or not 0 < len(np.unique(names)) == len(names):
            raise ValueError("classes must be a number, or a list of labels without repeats")
        return names
    if not labels.size:
        raise ValueError("Y has no labels, so there is nothing to learn from")
    if not is_ordinal:
        return np.unique(labels)
    if labels.dtype.kind not in "biuf" or labels.min() < 0 or labels.max() >= _MAX_ORDINAL:
        raise ValueError(
            "this model compares labels as numbers from 0; for others, list them in order as classes"
        )
    return np.arange(int(labels.max()) + 1)


def encode(
    labels: NDArray[Any], known: NDArray[np.bool_], names: NDArray[Any], sizes: Sequence[int]
) -> NDArray[np.uint32]:
    """The place of each label in `names`. The examples have `sizes` nodes."""
    order = np.argsort(names)
    places = order[np.searchsorted(names, labels, sorter=order).clip(max=len(names) - 1)]
    if (unknown := np.flatnonzero(names[places] != labels)).size:
        example = np.searchsorted(np.cumsum(sizes), np.flatnonzero(known)[unknown[0]], side="right")
        raise ValueError(
            f"Y[{example}] has the label {labels[unknown[0]].item()!r}, which is not among the classes"
        )
    codes = np.full(len(known), UNLABELLED, np.uint32)
    codes[known] = places
    return codes


def class_weights(
    weights: str | Mapping[Any, float] | None, names: NDArray[Any], codes: NDArray[np.uint32]
) -> list[float]:
    """A weight for each class, as in scikit-learn, or none."""
    if weights is None:
        return []
    if isinstance(weights, Mapping):
        return [float(weights.get(name, 1.0)) for name in names.tolist()]
    if weights != "balanced":
        raise ValueError(f'class_weight is {weights!r}; it must be "balanced", a dict or None')
    counts = np.bincount(codes[codes != UNLABELLED], minlength=len(names))
    return [float(counts.sum() / np.count_nonzero(counts) / max(count, 1)) for count in counts]
