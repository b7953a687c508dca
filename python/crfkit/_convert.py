"""Turning what users pass into the exact types that the compiled half takes."""

import json
import operator
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Path = str | os.PathLike[str]
GridWeights = ArrayLike | Sequence[ArrayLike]
Matrix = NDArray[Any] | tuple[int, NDArray[np.uint32], NDArray[np.uint32], NDArray[np.float32]]
Float = TypeVar("Float", np.float32, np.float64)
_FLOATS = np.dtype(np.float64), np.dtype(np.float32)


def real(name: str, values: ArrayLike, dtype: type[Float], ndim: int | None = None) -> NDArray[Float]:
    """A C-contiguous array of any real input. Masked values become NaN."""
    array = np.asanyarray(values)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    if ndim is not None and array.ndim != ndim:
        raise ValueError(f"{name} has shape {array.shape}, but needs {ndim} axes")
    if type(array) is not np.ndarray:
        array = np.ma.filled(array.astype(dtype), np.nan)
    result: NDArray[Float] = np.asarray(array, dtype, order="C")
    return result if result.flags.aligned else result.copy()


def is_sparse(values: Any) -> bool:
    """Whether it is one of SciPy's sparse arrays or matrices."""
    return hasattr(values, "tocsr")


def matrix(name: str, values: Any) -> Matrix:
    """Rows of features: an array of floats in any order, or the parts of a sparse matrix."""
    if type(values) is np.ndarray and values.ndim == 2 and values.dtype in _FLOATS and values.flags.aligned:
        return values
    if not is_sparse(values):
        return real(name, values, np.float32, 2)
    if values.ndim != 2 or values.nnz >= 2**32 or values.shape[1] >= 2**32:
        raise ValueError(f"{name} needs 2 axes, and fewer than 2**32 columns and entries")
    rows = values.tocsr()
    starts, columns = rows.indptr.astype(np.uint32), rows.indices[: rows.nnz].astype(np.uint32)
    return rows.shape[1], starts, columns, real(name, rows.data[: rows.nnz], np.float32)


def diagonals(neighbours: int | None, axes: int, subject: str) -> bool:
    """Whether a grid with this many neighbours has diagonal edges."""
    if neighbours not in (None, 2 * axes) and (axes, neighbours) != (2, 8):
        choices = "4 or 8" if axes == 2 else 2 * axes
        raise ValueError(f"neighbours is {neighbours}, but {subject} allows {choices}")
    return (axes, neighbours) == (2, 8)


def shaped(name: str, values: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """An array of exactly this shape, from one or from a single number."""
    array = real(name, values, np.float64)
    if array.shape == shape:
        return array
    if array.ndim == 0:
        return np.full(shape, array)
    raise ValueError(f"{name} has shape {array.shape}, but needs {shape}")


def per_axis(weights: GridWeights, axes: int) -> list[NDArray[np.float64]]:
    """The edge weights of a grid, one array or number per axis."""
    arrays: Sequence[Any] = weights if isinstance(weights, list | tuple) else [weights]
    if axes == 1 and len(arrays) != 1 and all(np.ndim(weight) == 0 for weight in arrays):
        arrays = [arrays]
    converted = [real("edge_weights", array, np.float64) for array in arrays]
    is_one_number = not isinstance(weights, list | tuple) and converted[0].ndim == 0
    return converted * axes if is_one_number else converted


def _are_below(name: str, array: NDArray[Any], limit: int) -> NDArray[np.bool_]:
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold whole numbers, not {array.dtype}")
    valid: NDArray[np.bool_] = (array >= 0) & (array < np.int64(limit))
    return valid & (array == np.floor(array)) if array.dtype.kind == "f" else valid


def indices(name: str, values: ArrayLike) -> NDArray[np.uint32]:
    """Labels or node numbers."""
    array = np.asarray(values)
    if not (valid := _are_below(name, array, 2**31)).all():
        place = np.argwhere(~valid)[0].tolist()
        raise ValueError(
            f"{name}{place} is {array[tuple(place)]}; it must be a whole number from 0 to 2**31 - 1"
        )
    return np.asarray(array, np.uint32, order="C")


def edges(values: ArrayLike, nodes: int) -> NDArray[np.uint32]:
    """An (E, 2) array of node numbers."""
    ends = np.asarray(values)
    ends = np.empty((0, 2), int) if ends.size == 0 else ends
    if ends.ndim != 2 or ends.shape[1] != 2:
        raise ValueError(f"edges has shape {ends.shape}, but needs (number of edges, 2)")
    if not (valid := _are_below("edges", ends, min(nodes, 2**32))).all():
        edge = int(np.argmin(valid.all(axis=1)))
        i, j = ends[edge].tolist()
        raise ValueError(f"edge {edge} joins nodes {i} and {j}, but there are {nodes}, numbered from 0")
    return np.ascontiguousarray(ends, np.uint32)


@contextmanager
def located(place: str, instead_of: str = "") -> Iterator[None]:
    """Says where a ``ValueError`` arose."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {str(error).removeprefix(instead_of)}") from None


def channels(name: str, values: ArrayLike) -> NDArray[np.float32]:
    """An (H, W, channels) image, from one or from an (H, W) plane."""
    array = real(name, values, np.float32)
    if array.ndim not in (2, 3):
        raise ValueError(f"{name} has shape {array.shape}, but needs (height, width, channels)")
    return array if array.ndim == 3 else array[..., None]


def photo(name: str, values: ArrayLike) -> NDArray[np.uint8]:
    """RGB bytes from a grey, RGB or RGBA image."""
    array = np.asarray(values)
    if array.dtype != np.uint8:
        top = 65535 if array.dtype == np.uint16 else 255 if array.dtype.kind in "iu" else 1
        array = real(name, array, np.float64)
        if array.size and not (array.min() >= 0 and array.max() <= top):
            raise ValueError(
                f"{name} has values from {array.min()} to {array.max()}, but its type needs 0 to {top}"
            )
        array = np.rint(array * (255 / top)).astype(np.uint8)
    if array.ndim == 2:
        array = array[..., None]
    if array.ndim != 3 or array.shape[2] not in (1, 3, 4):
        raise ValueError(f"{name} has shape {array.shape}, but needs (height, width, 3)")
    return np.ascontiguousarray(array.repeat(3, 2) if array.shape[2] == 1 else array[..., :3])


def count(name: str, value: int) -> int:
    """A whole number of zero or more."""
    if not 0 <= operator.index(value) < 2**63:
        raise ValueError(f"{name} is {value}; it must be zero or more, and below 2**63")
    return value


def limit(name: str, value: int | None) -> int | None:
    """A count, or None."""
    return None if value is None else count(name, value)


def threads(count: int | None) -> int | None:
    """A number of threads, where None and -1 mean one per core."""
    if count is None or count == -1:
        return None
    if not 1 <= operator.index(count) <= 1024:
        raise ValueError(
            f"the number of threads is {count}; it must be from 1 to 1024, or None or -1 for all"
        )
    return count


def settings(value: object) -> str:
    """JSON, with NumPy's scalars and arrays as plain numbers."""

    def plain(item: Any) -> Any:
        if isinstance(item, np.generic | np.ndarray):
            return item.tolist()
        if isinstance(item, range):
            return list(item)
        raise TypeError(f"{item!r} cannot be a setting")

    return json.dumps(value, default=plain, allow_nan=False)


def library_settings(params: dict[str, Any], renamed: dict[str, str], own: tuple[str, ...]) -> dict[str, Any]:
    """An estimator's parameters, other than its ``own``, as the library names and spells them."""
    result = {renamed.get(name, name): value for name, value in params.items() if name not in own}
    if result["reweighting"] is not None:
        result["reweighting"] = dict(zip(("rounds", "epsilon"), result["reweighting"], strict=True))
    return result | {"seed": result["seed"] or 0}


def parameters(stored: dict[str, Any], renamed: dict[str, str]) -> dict[str, Any]:
    """The inverse of :func:`library_settings`."""
    names = {library: own for own, library in renamed.items()}
    result = {names.get(name, name): value for name, value in stored.items()}
    if (reweighting := result["reweighting"]) is not None:
        result["reweighting"] = reweighting["rounds"], reweighting["epsilon"]
    return result
