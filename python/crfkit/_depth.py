"""Depth from one photo."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from . import _convert, _native
from ._backbone import WithBackbone
from ._convert import Path

Image = ArrayLike | Path

# The parameters that the library knows by another name.
_RENAMED = {"C": "c", "n_shards": "shards", "random_state": "seed"}
_PROTOCOL = ("preset", "crop", "max_depth", "cap")
_OWN = ("backbone", "depth_scale", "exif", "n_jobs", "verbose")


class DepthEstimator(WithBackbone):
    """Learns to predict depth in metres from one photo.

    ``X`` is a list of photos, as arrays or paths, and ``y`` a list of depth maps, as arrays of metres or
    paths, in which 0, negative, NaN and infinite values are holes. Alternatively ``X`` is a folder of pairs
    and ``y`` is left out. ``extra`` lists your own ``(H, W, k)`` features for each photo.

    Parameters
    ----------
    learner : ``hinge``, ``direct``, ``max-margin``, ``least-absolute`` or ``least-squares``.
    features : ``learned``, or ``texture`` for the paper's.
    backbone : a DINOv2 folder, or a hub name such as ``facebook/dinov2-small``.
    grid : the rows and columns of cells on which the CRF works.
    C, smoothing : the cost and the factor on the edge weights; chosen on held-out images by default.
    curvature : the weight of second differences beside first ones.
    sharing, learn_edges, loss, epochs, risk, max_cuts, n_shards, consensus, reweighting, random_state :
        as in :class:`LaplacianCRF`. None means the usual choice for the features and the learner.
    preset, crop, max_depth, cap : which true depths count, in fitting and in scoring.
    depth_scale, exif : the counts per metre of integer files, and whether photos are turned upright.
    n_jobs, verbose : the threads (all by default), and whether to draw progress on a terminal.

    Attributes
    ----------
    about_ : the settings chosen and the record of training.
    """

    def __init__(
        self,
        learner: str = "hinge",
        *,
        features: str = "learned",
        backbone: Path | None = None,
        grid: Sequence[int] | None = None,
        C: float | None = None,
        smoothing: float | None = None,
        curvature: float = 0.0,
        sharing: str | None = None,
        learn_edges: bool | None = None,
        loss: str = "absolute",
        epochs: int = 4,
        risk: str = "zero-one",
        max_cuts: int = 5,
        n_shards: int = 1,
        consensus: str = "admm",
        reweighting: tuple[int, float] | None = None,
        random_state: int | None = 0,
        preset: str = "none",
        crop: Sequence[int] | None = None,
        max_depth: float | None = None,
        cap: float | None = None,
        depth_scale: float | None = None,
        exif: bool = True,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.learner = learner
        self.features = features
        self.backbone = backbone
        self.grid = grid
        self.C = C
        self.smoothing = smoothing
        self.curvature = curvature
        self.sharing = sharing
        self.learn_edges = learn_edges
        self.loss = loss
        self.epochs = epochs
        self.risk = risk
        self.max_cuts = max_cuts
        self.n_shards = n_shards
        self.consensus = consensus
        self.reweighting = reweighting
        self.random_state = random_state
        self.preset = preset
        self.crop = crop
        self.max_depth = max_depth
        self.cap = cap
        self.depth_scale = depth_scale
        self.exif = exif
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _settings(self) -> dict[str, Any]:
        return _convert.library_settings(self.get_params(), _RENAMED, _OWN + _PROTOCOL)

    def _protocol(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _PROTOCOL}

    def _photos(self, X: Iterable[Image], extra: Iterable[ArrayLike] | None) -> Iterator[tuple[Any, Any]]:
        photos = list(X)
        features: list[Any] = [None] * len(photos) if extra is None else list(extra)
        if len(features) != len(photos):
            raise ValueError(f"X has {len(photos)} photos, but extra has {len(features)} arrays")
        for index, (photo, own) in enumerate(zip(photos, features, strict=True)):
            yield (
                _native.read_photo(photo, self.exif)
                if isinstance(photo, str | os.PathLike)
                else _convert.photo(f"X[{index}]", photo),
                None if own is None else _convert.channels(f"extra[{index}]", own),
            )

    def _depth(self, index: int, depth: Image) -> NDArray[np.float32]:
        if isinstance(depth, str | os.PathLike):
            return _native.read_depth(depth, self.depth_scale)
        metres = _convert.real(f"y[{index}]", depth, np.float32, 2)
        if np.asarray(depth).dtype.kind == "f":
            return metres
        if self.depth_scale is None:
            raise ValueError(f"y[{index}] holds integers; pass metres as floats, or set depth_scale")
        return metres / np.float32(self.depth_scale)

    def _pairs(
        self,
        X: Iterable[Image] | Path,
        y: Iterable[Image] | None,
        extra: Iterable[ArrayLike] | None,
        training: bool,
    ) -> _native.Pairs:
        if isinstance(X, str | os.PathLike):
            if y is not None or extra is not None:
                raise ValueError("a folder holds its own depth maps and features; leave out y and extra")
            return _native.Pairs.open(X, training, self.preset, self.depth_scale, self.exif)
        photos, depths = list(X), [] if y is None else list(y)
        if len(photos) != len(depths):
            raise ValueError(f"X has {len(photos)} photos, but y has {len(depths)} depth maps")
        items = enumerate(self._photos(photos, extra))
        return _native.Pairs((photo, self._depth(index, depths[index]), own) for index, (photo, own) in items)

    def fit(
        self,
        X: Iterable[Image] | Path,
        y: Iterable[Image] | None = None,
        extra: Iterable[ArrayLike] | None = None,
    ) -> DepthEstimator:
        """Learns from photos with true depth."""
        options = _convert.settings([self._protocol(), self._settings()])
        pairs, threads = self._pairs(X, y, extra, training=True), _convert.threads(self.n_jobs)
        return self._adopt(
            _native.DepthModel.train(pairs, options, self._open_backbone(), threads, bool(self.verbose))
        )

    def _adopt(self, model: _native.DepthModel) -> DepthEstimator:
        self._model, self.about_ = model, json.loads(model.about())
        return self

    def predict(
        self, X: Iterable[Image], extra: Iterable[ArrayLike] | None = None
    ) -> list[NDArray[np.float32]]:
        """The depth in metres at each pixel of each photo."""
        check_is_fitted(self)
        is_array = isinstance(X, np.ndarray) and X.ndim == 3 and X.shape[2] in (1, 3, 4)
        if is_array or isinstance(X, str | os.PathLike):
            raise ValueError("predict takes a list of photos; for one, use predict([photo])[0]")
        backbone, threads = self._open_backbone(), _convert.threads(self.n_jobs)
        return [self._model.predict(photo, own, backbone, threads) for photo, own in self._photos(X, extra)]

    def evaluate(
        self,
        X: Iterable[Image] | Path,
        y: Iterable[Image] | None = None,
        extra: Iterable[ArrayLike] | None = None,
    ) -> dict[str, float]:
        """``rel``, ``log10``, ``rms`` and ``delta1`` to ``delta3`` as means per image, and the counts."""
        check_is_fitted(self)
        pairs, protocol = self._pairs(X, y, extra, training=False), _convert.settings(self._protocol())
        backbone, threads = self._open_backbone(), _convert.threads(self.n_jobs)
        scores: dict[str, float] = json.loads(
            self._model.evaluate(pairs, protocol, backbone, threads, bool(self.verbose))
        )
        return scores

    def score(
        self,
        X: Iterable[Image] | Path,
        y: Iterable[Image] | None = None,
        extra: Iterable[ArrayLike] | None = None,
    ) -> float:
        """δ1: the share of pixels predicted within a factor of 1.25."""
        return self.evaluate(X, y, extra)["delta1"]

    def save(self, path: Path) -> None:
        """Writes the model file, whole or not at all. The ``crfkit`` command reads the same file."""
        check_is_fitted(self)
        self._model.save(path)

    @classmethod
    def load(cls, path: Path, backbone: Path | None = None) -> DepthEstimator:
        """Reads and checks a model file. Give the backbone that it was trained with, if any."""
        model = _native.DepthModel.load(path)
        about = json.loads(model.about())
        params = _convert.parameters(about["settings"], _RENAMED)
        return cls(backbone=backbone, **params, **about["protocol"])._adopt(model)
