"""The Laplacian CRF on the user's own features."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from . import _convert, _native
from ._energy import Smoothness

Item = ArrayLike | tuple[ArrayLike, Smoothness | Sequence[Smoothness]]

# The parameters that the library knows by another name.
_RENAMED = {
    "C": "c",
    "C1": "c1",
    "C2": "c2",
    "tol": "tolerance",
    "n_shards": "shards",
    "random_state": "seed",
}
_OWN = ("smoothing", "fit_intercept", "n_jobs", "verbose")


def _split(item: Any) -> tuple[Any, list[Smoothness] | None]:
    """The features of an item of X, and its smoothness terms if it brings any."""
    if isinstance(item, tuple | list) and len(item) == 2:
        terms = item[1] if isinstance(item[1], tuple | list) else [item[1]]
        if terms and all(isinstance(term, Smoothness) for term in terms):
            return item[0], list(terms)
    return item, None


def _inputs(X: Sequence[Item], constant: float | None) -> Iterator[tuple[Any, list[_native.Smoothness]]]:
    for index, item in enumerate(X):
        values, terms = _split(item)
        features = _convert.real(f"X[{index}]", values, np.float32)
        if features.ndim < 2:
            raise ValueError(
                f"X[{index}] has shape {features.shape}, but needs (..., features), as (H, W, k)"
            )
        shape, width = features.shape[:-1], features.shape[-1]
        terms = terms or [Smoothness.grid(shape)]
        if terms[0].shape != shape:
            raise ValueError(
                f"X[{index}] has features for shape {shape}, and smoothness for {terms[0].shape}"
            )
        rows = features.reshape(int(np.prod(shape)), width)
        if constant is not None:
            rows = np.column_stack([rows, np.full(len(rows), constant, np.float32)])
        yield rows, [term._native for term in terms]


def _shape(item: Item) -> tuple[int, ...]:
    return tuple(np.shape(_split(item)[0])[:-1])


def _truths(X: Sequence[Item], Y: Iterable[ArrayLike]) -> list[NDArray[np.float64]]:
    truths = [_convert.real(f"Y[{index}]", y, np.float64) for index, y in enumerate(Y)]
    if len(X) != len(truths):
        raise ValueError(f"X has {len(X)} examples, but Y has {len(truths)}")
    for index, (item, truth) in enumerate(zip(X, truths, strict=True)):
        if truth.shape != _shape(item):
            raise ValueError(f"Y[{index}] has shape {truth.shape}, but X[{index}] needs {_shape(item)}")
    return truths


class LaplacianCRF(BaseEstimator):
    """Learns ``E(y) = ‖y − Xθ‖₁ + Σ β_b ‖Q_b y‖₁`` and predicts its minimiser.

    Each item of ``X`` is an array of features ``(..., k)`` over a grid, such as ``(H, W, k)``, or a pair of
    such an array and one or several :class:`Smoothness` terms. Each item of ``Y`` has the shape of its nodes,
    with NaN or infinity where the truth is unknown.

    Parameters
    ----------
    learner : ``least-squares``, ``least-absolute``, ``max-margin``, ``hinge`` or ``direct``.
    C, C1, C2 : the costs of slack, of the distance to the truth (30 C) and of that to each cut (1.1 C).
        A lower ``C`` regularises every learner more.
    sharing : ``shared``, or ``rows`` for one weight vector per index of the first axis.
    smoothing : a factor on the smoothness terms. By default it is 1 for terms that come with ``X``, and for
        plain grids it is chosen to predict the training examples best.
    learn_edges : whether max-margin, hinge and direct learn β.
    fit_intercept : whether a constant is learned too.
    risk, max_cuts : the margin of max-margin (``zero-one`` or ``absolute``) and its most rounds of cuts.
    tol : the relative duality gap at which the convex programs stop.
    n_shards, consensus, max_rounds : into how many parts least-absolute and max-margin split the examples,
        how those agree (``admm`` or ``dual-decomposition``), and in how many rounds at most.
    loss : what direct minimises: ``absolute`` or ``squared``; for labels that are logarithms also ``rel``,
        ``rms`` or ``delta1``.
    epochs, random_state : the passes of hinge and direct, and the seed of their order.
    reweighting : as in :func:`minimize`, for training and prediction.
    n_jobs, verbose : the threads (all by default), and whether to draw progress on a terminal.

    Attributes
    ----------
    coef_, intercept_ : θ as ``(k,)`` and a number, or ``(rows, k)`` and ``(rows,)``.
    edge_scales_ : β, with the smoothing in it.
    objective_, dual_objective_, objective_curve_, status_ : how training went. The dual objective is a lower
        bound, or None for hinge and direct.
    """

    def __init__(
        self,
        learner: str = "max-margin",
        *,
        C: float = 1.0,
        C1: float | None = None,
        C2: float | None = None,
        sharing: str = "shared",
        smoothing: float | None = None,
        learn_edges: bool = False,
        fit_intercept: bool = True,
        risk: str = "zero-one",
        max_cuts: int = 5,
        tol: float = 1e-4,
        n_shards: int = 1,
        consensus: str = "admm",
        max_rounds: int = 100,
        loss: str = "absolute",
        epochs: int = 4,
        random_state: int | None = 0,
        reweighting: tuple[int, float] | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.learner = learner
        self.C = C
        self.C1 = C1
        self.C2 = C2
        self.sharing = sharing
        self.smoothing = smoothing
        self.learn_edges = learn_edges
        self.fit_intercept = fit_intercept
        self.risk = risk
        self.max_cuts = max_cuts
        self.tol = tol
        self.n_shards = n_shards
        self.consensus = consensus
        self.max_rounds = max_rounds
        self.loss = loss
        self.epochs = epochs
        self.random_state = random_state
        self.reweighting = reweighting
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _settings(self) -> dict[str, Any]:
        return _convert.library_settings(self.get_params(), _RENAMED, _OWN)

    def fit(self, X: Iterable[Item], Y: Iterable[ArrayLike], client: None = None) -> LaplacianCRF:
        """Learns the weights. Shards run on this machine's threads, so ``client`` must be None."""
        if client is not None:
            raise ValueError("shards run on threads only; pass client=None")
        items = list(X)
        truths = _truths(items, Y)
        # A feature this large needs only a small weight, so the intercept is hardly regularised.
        size = max((np.abs(y[np.isfinite(y)]).max(initial=1.0) for y in truths), default=1.0)
        constant = float(np.float32(10 * size)) if self.fit_intercept else None
        brings_terms = any(_split(item)[1] for item in items)
        smoothing = 1.0 if self.smoothing is None and brings_terms else self.smoothing
        notes = {"constant": constant, "smoothing": self.smoothing}
        options = _convert.settings([self._settings(), smoothing, notes])
        threads = _convert.threads(self.n_jobs)
        return self._adopt(
            _native.Crf.fit(_inputs(items, constant), truths, options, threads, bool(self.verbose))
        )

    def _adopt(self, model: _native.Crf) -> LaplacianCRF:
        about = json.loads(model.about())
        notes = about["notes"] if isinstance(about["notes"], dict) else {}
        self._model, self._constant = model, notes.get("constant")
        weights, self.edge_scales_ = model.weights()
        if self._constant is None:
            coef, intercept = weights, np.zeros(len(weights))
        else:
            coef, intercept = weights[:, :-1], weights[:, -1] * self._constant
        is_shared = about["settings"]["sharing"] == "shared"
        self.coef_: NDArray[np.float64] = coef[0] if is_shared else coef
        self.intercept_: float | NDArray[np.float64] = intercept[0] if is_shared else intercept
        self.n_features_in_ = coef.shape[1]
        report = about["report"]
        self.objective_, self.dual_objective_ = report["objective"], report["lower_bound"]
        self.objective_curve_, self.status_ = report["history"], report["status"]
        return self

    def predict(self, X: Iterable[Item]) -> list[NDArray[np.float64]]:
        """The labelling of least energy for each item."""
        check_is_fitted(self)
        items = list(X)
        for index, item in enumerate(items):
            if (shape := np.shape(_split(item)[0]))[-1:] != (self.n_features_in_,):
                raise ValueError(f"X[{index}] has shape {shape}, but needs (..., {self.n_features_in_})")
        labels = self._model.predict(_inputs(items, self._constant), _convert.threads(self.n_jobs))
        return [y.reshape(_shape(item)) for y, item in zip(labels, items, strict=True)]

    def score(self, X: Iterable[Item], Y: Iterable[ArrayLike]) -> float:
        """R² over all nodes that have a truth."""
        items = list(X)
        truth, predicted = (
            np.concatenate([y.ravel() for y in ys]) for ys in (_truths(items, Y), self.predict(items))
        )
        known = np.isfinite(truth)
        return float(r2_score(truth[known], predicted[known]))

    def save(self, path: _convert.Path) -> None:
        """Writes the model file, whole or not at all."""
        check_is_fitted(self)
        self._model.save(path)

    @classmethod
    def load(cls, path: _convert.Path) -> LaplacianCRF:
        """Reads and checks a model file."""
        model = _native.Crf.load(path)
        about = json.loads(model.about())
        crf = cls(**_convert.parameters(about["settings"], _RENAMED))._adopt(model)
        if isinstance(about["notes"], dict):
            crf.smoothing = about["notes"].get("smoothing")
        crf.fit_intercept = crf._constant is not None
        return crf
