"""Discrete CRFs with one row of features for each example."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from . import _convert, _native
from ._convert import Matrix
from ._discrete import DiscreteEnergy
from ._structured import DiscreteCRF, Shapes, Weights

_NO_EDGES = np.empty(0, np.uint32)


@dataclass(eq=False, repr=False)
class _RowsCRF(DiscreteCRF):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        return tags

    def _rows(self, X: Any, is_training: bool) -> tuple[int, Matrix]:
        X = check_array(
            X, accept_sparse="csr", dtype=(np.float64, np.float32), ensure_all_finite=False, estimator=self
        )
        if not is_training and X.shape[1] != self.n_features_in_:
            name, wanted = type(self).__name__, self.n_features_in_
            raise ValueError(
                f"X has {X.shape[1]} features, but {name} is expecting {wanted} features as input"
            )
        return X.shape[0], _convert.matrix("X", X)

    def _split(self, values: NDArray[Any], shapes: Shapes) -> Any:
        return values.reshape(shapes[0] + values.shape[1:])

    def _truths(self, Y: Any, shapes: Shapes) -> list[NDArray[Any]]:
        truth = np.asanyarray(Y.toarray() if _convert.is_sparse(Y) else Y)
        if truth.shape != shapes[0]:
            raise ValueError(f"Y has shape {truth.shape}, but X needs {shapes[0]}")
        return [truth]

    def energy(self, x: Any) -> DiscreteEnergy:
        """The energy of one row of ``X``."""
        row = x if _convert.is_sparse(x) else [x]
        return DiscreteEnergy(self._fitted().energies(self._inputs(row, is_training=False)[0])[0])


@dataclass(eq=False, repr=False)
class Classifier(ClassifierMixin, _RowsCRF):
    """A linear classifier of the rows of a dense or sparse matrix: an SVM under a max-margin learner, and
    logistic regression under a likelihood learner.

    It takes the parameters of :class:`DiscreteCRF` and :class:`Trainable`. Two classes have one vector of
    weights. The losses ``f1``, ``overlap``, ``auc`` and ``label-count`` are of the whole training set, with
    the second class as the positive one. ``class_weight`` multiplies the weights of the rows.
    """

    def _form(self, names: NDArray[Any]) -> dict[str, Any]:
        return {"unary": "binary" if len(names) * self.n_states == 2 == len(names) else "per-label"}

    def _inputs(self, X: Any, is_training: bool) -> tuple[_native.Inputs, Shapes, bool]:
        (count, rows), inputs = self._rows(X, is_training), _native.Inputs()
        pooled = not is_training or self._is_pooled()
        inputs.add_rows(count if pooled else 1, _NO_EDGES, rows, pooled)
        return inputs, [(count,)], False

    def _truths(self, Y: Any, shapes: Shapes) -> list[NDArray[Any]]:
        truth = column_or_1d(Y, warn=True)
        check_classification_targets(truth)
        return super()._truths(truth, shapes)

    def _is_pooled(self) -> bool:
        return self.loss not in ("hamming", "squared")

    def _weigh(
        self, weights: Any, shapes: Shapes, classes: list[float], codes: NDArray[np.uint32]
    ) -> Weights:
        if weights is None and not classes:
            return None, None, []
        rows = _convert.shaped("sample_weight", 1.0 if weights is None else weights, shapes[0])
        rows = rows * np.take(classes or [1.0], codes, mode="clip")
        return (rows, None, []) if self._is_pooled() else (None, rows, [])

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Classifier:
        """Learns the weights."""
        return super().fit(X, y, sample_weight)

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """The score of each class, or with two classes the second's less the first's."""
        energy = self._fitted().energies(self._inputs(X, is_training=False)[0])[0]
        scores = -energy.unary().reshape(-1, len(self.classes_), self.n_states)
        best = scores.max(axis=2) if not self._is_calibrated else np.logaddexp.reduce(scores, axis=2)
        result: NDArray[np.float64] = best[:, 1] - best[:, 0] if len(self.classes_) == 2 else best
        return result


@dataclass(eq=False, repr=False)
class MultiLabelCRF(_RowsCRF):
    """Several yes-or-no labels for each row of a dense or sparse matrix. ``Y`` is ``(rows, labels)`` of 0 and
    1.

    It takes the parameters of :class:`DiscreteCRF` and :class:`Trainable`. ``edges`` joins the labels:
    ``full``, None, or ``(E, 2)`` label numbers. Each edge has a table of its own. ``predict_proba`` is
    ``(rows, labels, 2)``.
    """

    _: KW_ONLY
    edges: str | ArrayLike | None = "full"

    _NOTED: ClassVar[tuple[str, ...]] = (*DiscreteCRF._NOTED, "edges")

    def _form(self, names: NDArray[Any]) -> dict[str, Any]:
        return {"unary": "binary"}

    def _classes(self, labels: NDArray[Any]) -> NDArray[Any]:
        return np.arange(2) if self.classes is None else super()._classes(labels)

    def _weigh(
        self, weights: Any, shapes: Shapes, classes: list[float], codes: NDArray[np.uint32]
    ) -> Weights:
        return super()._weigh(weights, [shapes[0][1:]] * shapes[0][0], classes, codes)

    def _train(self, X: Any, Y: Any, sample_weight: Any, last: float | None) -> list[_native.DiscreteCrf]:
        if len(shape := np.shape(Y)) != 2 or not shape[1]:
            raise ValueError(f"Y has shape {shape}, but needs (rows, labels)")
        return super()._train((X, shape[1]), Y, sample_weight, last)

    def _inputs(self, X: Any, is_training: bool) -> tuple[_native.Inputs, Shapes, bool]:
        X, labels = X if is_training else (X, len(self.coef_))
        (count, rows), inputs = self._rows(X, is_training), _native.Inputs()
        if isinstance(self.edges, str) and (self.edges != "full" or labels > 2**12):
            raise ValueError(
                f'edges is {self.edges!r}; give None, pairs of labels, or "full" for up to 4096 labels'
            )
        ends = np.transpose(np.triu_indices(labels, 1)) if isinstance(self.edges, str) else self.edges
        inputs.add_rows(labels, _convert.edges([] if ends is None else ends, labels).ravel(), rows, False)
        return inputs, [(count, labels)], True
