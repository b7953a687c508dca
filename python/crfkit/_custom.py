"""Estimators of linear models other than CRFs: the user's own, and boxes."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from . import _convert, _native
from ._training import Trainable

Self = TypeVar("Self", bound="_Linear")
Entries = tuple[NDArray[np.uint32], NDArray[np.float64]]


def _pairs(X: Iterable[Any], Y: Iterable[Any]) -> list[tuple[Any, Any]]:
    inputs, outputs = list(X), list(Y)
    if len(inputs) != len(outputs):
        raise ValueError(f"X has {len(inputs)} examples, but Y has {len(outputs)}")
    return list(zip(inputs, outputs, strict=True))


@dataclass(eq=False, repr=False)
class _Linear(Trainable):
    def _adopt(self: Self, model: _native.Learned) -> Self:
        self._adopt_report(model)
        self.coef_ = model.weights()
        return self

    def _fitted(self) -> _native.Learned:
        check_is_fitted(self, "_model")
        model: _native.Learned = self._model
        return model

    def save(self, path: _convert.Path) -> None:
        """Writes the weights and how they were learned, whole or not at all."""
        self._fitted().save(path)


class _Adapter:
    """The user's model, with vectors as indices and values."""

    def __init__(self, model: Any) -> None:
        self.itself, self._model = self, model
        self.size = _convert.count("size_joint_feature", model.size_joint_feature)
        self.exact = bool(getattr(model, "exact", False))
        bounds = getattr(model, "bounds", None)
        limits = () if bounds is None else (_convert.shaped("bounds", side, (self.size,)) for side in bounds)
        self.bounds = list(zip(*limits, strict=True))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def _entries(self, vector: Any) -> Entries:
        if np.shape(vector) not in ((self.size,), (1, self.size)):
            raise ValueError(f"a joint feature has shape {np.shape(vector)}, but needs ({self.size},)")
        if _convert.is_sparse(vector):
            entries = vector.tocoo()
            return entries.col.astype(np.uint32), entries.data.astype(np.float64)
        dense = _convert.real("a joint feature", vector, np.float64).ravel()
        indices = np.flatnonzero(dense)
        return indices.astype(np.uint32), dense[indices]

    def joint_feature(self, x: Any, y: Any) -> Entries:
        return self._entries(self._model.joint_feature(x, y))

    def log_partition(self, x: Any, w: NDArray[np.float64]) -> tuple[float, Entries]:
        log_z, expected = self._model.log_partition(x, w)
        return float(log_z), self._entries(expected)


@dataclass(eq=False, repr=False)
class StructuredEstimator(_Linear):
    """Learns the weights ``coef_`` of your own model, whose score is ``w @ joint_feature(x, y)``.

    ``model`` has ``size_joint_feature`` and the methods ``joint_feature(x, y)``, which may return a sparse
    vector, ``loss(y, y_hat)`` and ``inference(x, w)``, which maximises the score. The learners ``bcfw``,
    ``cutting-plane`` and ``subgradient`` need ``loss_augmented_inference(x, y, w)``, and prove their gap only
    if the model has ``exact = True``. ``likelihood`` and ``sgd`` need ``log_partition(x, w)``, which returns
    ``ln Z`` and the expected joint feature. An attribute ``bounds = (low, high)`` limits the weights.

    The other parameters are those of :class:`Trainable`. The model is called from one thread.
    """

    model: Any

    def fit(self, X: Iterable[Any], Y: Iterable[Any]) -> StructuredEstimator:
        """Learns the weights."""
        adapter, settings = _Adapter(self.model), _convert.settings(self._training())
        self._adopt(_native.Learned.fit(adapter, _pairs(X, Y), settings, self._start(), bool(self.verbose)))
        self._warn_if_unfinished()
        return self

    def predict(self, X: Iterable[Any]) -> list[Any]:
        """The model's ``inference`` on each input."""
        return self._fitted().predict(_Adapter(self.model), list(X))

    def score(self, X: Iterable[Any], Y: Iterable[Any]) -> float:
        """Minus the mean loss."""
        return -float(np.mean([self.model.loss(y, found) for found, y in _pairs(self.predict(X), Y)]))

    @classmethod
    def load(cls, path: _convert.Path, model: Any) -> StructuredEstimator:
        """Reads and checks the weights of ``model``."""
        learned = _native.Learned.load(path)
        return cls(model, **cls._training_parameters(json.loads(learned.about())["settings"]))._adopt(learned)


def _box(index: int, box: ArrayLike | None) -> list[int] | None:
    if box is None:
        return None
    if np.shape(box) != (4,):
        raise ValueError(f"Y[{index}] must be (top, left, bottom, right) or None")
    return [int(side) for side in _convert.indices(f"Y[{index}]", box)]


@dataclass(eq=False, repr=False)
class BoxLocalizer(_Linear):
    """Finds the box whose cells score most, and is trained for the box's overlap with the true one.

    Each item of ``X`` is ``(H, W, features)``. Each of ``Y`` is ``(top, left, bottom, right)``, without the
    last row and column, or None for no object; None is predicted only if ``Y`` has one. The parameters are
    those of :class:`Trainable`, with a max-margin learner. The last of ``coef_`` is the score of having a
    box.
    """

    @staticmethod
    def _images(X: Iterable[ArrayLike]) -> list[NDArray[np.float32]]:
        return [_convert.channels(f"X[{index}]", image) for index, image in enumerate(X)]

    def fit(self, X: Iterable[ArrayLike], Y: Iterable[ArrayLike | None]) -> BoxLocalizer:
        """Learns the weights."""
        examples = _pairs(self._images(X), (_box(index, box) for index, box in enumerate(Y)))
        features = examples[0][0].shape[2] if examples else 0
        model = {"features": features, "may_be_absent": any(box is None for _, box in examples)}
        options, threads = _convert.settings([model, self._training()]), _convert.threads(self.n_jobs)
        self._adopt(_native.Learned.fit_boxes(examples, options, self._start(), threads, bool(self.verbose)))
        self._warn_if_unfinished()
        return self

    def predict(self, X: Iterable[ArrayLike]) -> list[tuple[int, ...] | None]:
        """The best box of each image, or None."""
        boxes = self._fitted().predict_boxes(self._images(X), _convert.threads(self.n_jobs))
        return [None if box is None else tuple(box) for box in boxes]

    def score(self, X: Iterable[ArrayLike], Y: Iterable[ArrayLike | None]) -> float:
        """The mean intersection over union. An absent object that is predicted absent scores 1."""
        pairs = enumerate(_pairs(self.predict(X), Y))
        return 1 - float(np.mean([_native.Learned.box_loss(_box(n, y), found) for n, (found, y) in pairs]))

    @classmethod
    def load(cls, path: _convert.Path) -> BoxLocalizer:
        """Reads and checks a model file."""
        learned = _native.Learned.load(path)
        about = json.loads(learned.about())
        if not isinstance(about["notes"], dict) or "may_be_absent" not in about["notes"]:
            raise ValueError(f"{path}: this is not a BoxLocalizer")
        return cls(**cls._training_parameters(about["settings"]))._adopt(learned)
