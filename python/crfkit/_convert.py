"""Turning what users pass into the exact types that the compiled half takes."""

import json
import operator
import os
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Path = str | os.PathLike[str]
Float = TypeVar("Float", np.float32, np.float64)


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


def shaped(name: str, values: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """An array of exactly this shape, from one or from a single number."""
    array = real(name, values, np.float64)
    if array.shape == shape:
        return array
    if array.ndim == 0:
        return np.full(shape, array)
    raise ValueError(f"{name} has shape {array.shape}, but needs {shape}")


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
