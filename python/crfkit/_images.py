"""Operations on images that need no training."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _convert, _native


def refine_depth(
    depth: ArrayLike,
    guide: ArrayLike | None = None,
    confidence: ArrayLike | None = None,
    *,
    smoothing: float = 1.0,
    remove_outliers: bool = True,
    threads: int | None = None,
) -> NDArray[np.float32]:
    """Denoises an (H, W) depth map, removes its outliers, and fills its holes. Any unit will do.

    0, negative, NaN and infinite depths are missing. ``guide`` is a picture of the same view with any number
    of channels; if it is larger than ``depth``, the result has its size. ``confidence`` weighs the depths
    against each other. ``smoothing`` scales the denoising that the measured noise calls for.
    """
    return _native.refine_depth(
        _convert.real("depth", depth, np.float32, 2),
        None if guide is None else _convert.channels("guide", guide),
        None if confidence is None else _convert.real("confidence", confidence, np.float32, 2),
        _convert.settings({"smoothing": smoothing, "remove_outliers": remove_outliers}),
        _convert.threads(threads),
    )


@dataclass(frozen=True, eq=False)
class Match:
    """What :func:`stereo` found."""

    disparity: NDArray[np.float32] = field(repr=False)
    """How many pixels further left each point of the left photo lies in the right one."""
    max_disparity: int
    """The largest disparity tried."""
    gap: float
    """At most this share of the energy could be saved by other whole disparities."""


def stereo(
    left: ArrayLike,
    right: ArrayLike,
    max_disparity: int | None = None,
    *,
    smoothing: float = 1.0,
    threads: int | None = None,
) -> Match:
    """The disparity of a rectified pair of photos. ``max_disparity`` is found from them unless given."""
    photos = _convert.photo("left", left), _convert.photo("right", right)
    limit = _convert.limit("max_disparity", max_disparity)
    return Match(*_native.stereo(*photos, limit, smoothing, _convert.threads(threads)))


def texture_features(photo: ArrayLike, patch: int = 4) -> NDArray[np.float32]:
    """Make3D's 102 texture features on square cells of ``patch`` pixels.

    ``patch`` must be a multiple of 4 that divides the photo's height and width.
    """
    return _native.texture(_convert.photo("photo", photo).astype(np.float32) / np.float32(255), patch)


def render_scene(
    seed: int, shape: tuple[int, int] = (192, 256)
) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """A photo of a rendered room and its exact depth in metres. The same seed gives the same room."""
    if not all(1 <= length <= 8192 for length in shape):
        raise ValueError(f"the shape is {shape}; each side must be from 1 to 8192")
    return _native.render_scene(seed, shape)


def cut_out(
    photo: ArrayLike,
    box: ArrayLike | None = None,
    scribbles: ArrayLike | None = None,
    *,
    threads: int | None = None,
) -> NDArray[np.bool_]:
    """Whether each pixel belongs to the object in ``box``, which is ``(top, left, bottom, right)``.

    In ``scribbles`` 1 marks the background, 2 the object, and 0 nothing. Without a box both marks are needed.
    """
    if box is not None and np.shape(box) != (4,):
        raise ValueError("box must be (top, left, bottom, right)")
    if scribbles is not None and np.ndim(scribbles) != 2:
        raise ValueError(f"scribbles has shape {np.shape(scribbles)}, but needs (height, width)")
    sides = None if box is None else _convert.indices("box", box).tolist()
    marks = (
        None if scribbles is None else _convert.indices("scribbles", scribbles).clip(max=2).astype(np.uint8)
    )
    return _native.cut_out(_convert.photo("photo", photo), sides, marks, _convert.threads(threads))


def smooth(
    image: ArrayLike, strength: float | None = None, *, threads: int | None = None
) -> NDArray[np.uint8]:
    """A grey or RGB image as bytes, denoised by a Laplacian CRF. More ``strength`` than 0.6 removes larger
    specks."""
    clean = _native.smooth(_convert.photo("image", image), strength, _convert.threads(threads))
    return clean if np.ndim(image) == 3 else clean[..., 0]
