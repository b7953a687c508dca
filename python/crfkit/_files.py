"""Photos, depth maps, point clouds and model files. A file's format is its extension."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _convert, _native
from ._convert import Path


def read_photo(path: Path, exif: bool = True) -> NDArray[np.uint8]:
    """A JPEG or PNG as (H, W, 3) RGB, turned as its EXIF orientation says unless ``exif`` is false."""
    return _native.read_photo(path, exif)


def read_depth(path: Path, depth_scale: float | None = None) -> NDArray[np.float32]:
    """Metres, with NaN at holes. Integer files need ``depth_scale``, their counts per metre."""
    return _native.read_depth(path, depth_scale)


def write_depth(path: Path, depth: ArrayLike, depth_scale: float | None = None) -> None:
    """Writes metres, whole or not at all. A PNG needs ``depth_scale``, and refuses what it cannot hold."""
    _native.write_depth(path, _convert.real("depth", depth, np.float32, 2), depth_scale)


def write_point_cloud(
    path: Path, depth: ArrayLike, intrinsics: Sequence[float], photo: ArrayLike | None = None
) -> None:
    """Writes a coloured PLY for a camera with ``intrinsics = (fx, fy, cx, cy)`` in pixels."""
    colours = None if photo is None else _convert.photo("photo", photo)
    _native.write_point_cloud(path, _convert.real("depth", depth, np.float32, 2), colours, intrinsics)


def inspect(path: Path) -> dict[str, Any]:
    """Checks a model file, and returns its task, settings, record of training and tensor shapes."""
    summary: dict[str, Any] = json.loads(_native.inspect(path))
    return summary
