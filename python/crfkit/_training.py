"""What all estimators of discrete models share: the learner's parameters, and its report."""

from __future__ import annotations

import json
import warnings
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

from . import _convert

# The parameters that the library knows by another name.
_RENAMED = {
    "C": "c",
    "tol": "tolerance",
    "max_iter": "max_passes",
    "n_shards": "shards",
    "n_forests": "forests",
    "random_state": "seed",
    "warm_start": "keep_duals",
}
_OWN = ("n_jobs", "verbose")


@dataclass(eq=False, repr=False)
class Trainable(BaseEstimator):
    """Every learner minimises ``(1 − r) ‖w‖² / 2 + r ‖w‖₁ + C Σ ℓₙ(w)``, where ``r`` is ``l1_ratio``.

    Parameters
    ----------
    learner : for max-margin ``bcfw``, ``cutting-plane``, ``subgradient``, ``lp`` or ``lpqp``. For the
        log-loss ``likelihood`` or ``sgd``, and on graphs with cycles ``part-and-clamp``,
        ``part-and-clamp-online``, ``spanning-trees``, ``pseudo-likelihood``, ``composite-likelihood`` or
        ``contrastive-divergence``. Between the two, ``softmax-margin`` and ``direct``.
    tol : the relative duality gap at which to stop; 0.01 for max-margin and 0.001 otherwise.
    max_iter : the most passes over the examples; 100 for stochastic learners and 2000 otherwise.
    bounds : the least and greatest value of every weight, either of which may be None.
    n_shards : into how many parts BCFW splits the examples, to run them side by side.
    line_search, averaging, gap_sampling, pairwise_steps, proximal, cache : the options of BCFW.
    beta : the inverse temperature of softmax-margin.
    n_forests : the spanning trees, or feedback vertex sets, of each example.
    warm_start : whether ``fit`` goes on from the last one.
    random_state, n_jobs, verbose : the seed, the threads (all by default; they never change the model), and
        whether to draw progress on a terminal.

    Attributes
    ----------
    objective_, dual_objective_ : the objective, and a lower bound on it or None.
    gap_ : the proved relative distance from the optimum, or None. With an inexact solver it uses that
        solver's bounds, and may be far above ``1 − dual_objective_ / objective_``.
    status_ : ``optimal`` if ``gap_`` is within ``tol``, ``converged`` if training ended without that proof,
        or ``iteration_limit``.
    n_iter_, passes_curve_, objective_curve_, dual_objective_curve_ : the passes made, and the objectives
        after some of them.
    """

    _: KW_ONLY
    learner: str = "bcfw"
    C: float = 1.0
    l1_ratio: float = 0.0
    tol: float | None = None
    max_iter: int | None = None
    bounds: tuple[float | None, float | None] = (None, None)
    n_shards: int = 1
    line_search: bool = True
    averaging: bool = True
    gap_sampling: bool = True
    pairwise_steps: bool = True
    proximal: bool = True
    cache: bool | None = None
    beta: float = 1.0
    n_forests: int = 1
    warm_start: bool = False
    random_state: int | np.random.RandomState | None = 0
    n_jobs: int | None = None
    verbose: bool = False

    def _training(self) -> dict[str, Any]:
        names = (field.name for field in fields(Trainable) if field.name not in _OWN)
        settings = {_RENAMED.get(name, name): getattr(self, name) for name in names}
        for name in "C", "l1_ratio", "tol", "beta":
            if (value := getattr(self, name)) is not None and not np.isfinite(value):
                raise ValueError(f"{name} is {value}; it must be a finite number")
        for name in "max_iter", "n_shards", "n_forests":
            _convert.limit(name, getattr(self, name))
        seed = self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = int(seed.randint(2**31))
        low, high = self.bounds
        bounds = [None if low == -np.inf else low, None if high == np.inf else high]
        return settings | {"seed": _convert.count("random_state", seed or 0), "bounds": bounds}

    @staticmethod
    def _training_parameters(settings: dict[str, Any]) -> dict[str, Any]:
        """The inverse of :meth:`_training`."""
        names = {library: own for own, library in _RENAMED.items()}
        return {names.get(name, name): value for name, value in settings.items()} | {
            "bounds": tuple(settings["bounds"])
        }

    def _start(self) -> Any:
        """The fitted model to go on from."""
        return getattr(self, "_model", None) if self.warm_start else None

    def _adopt_report(self, model: Any) -> dict[str, Any]:
        about: dict[str, Any] = json.loads(model.about())
        report, self._model = about["report"], model
        self.objective_: float = report["objective"]
        self.dual_objective_: float | None = report["dual_objective"]
        self.gap_: float | None = about["gap"]
        self.status_: str = report["status"]
        self.passes_curve_, self.objective_curve_, self.dual_objective_curve_ = (
            np.array([step[name] for step in report["history"]], kind)
            for name, kind in (("passes", int), ("objective", float), ("dual_objective", float))
        )
        self.n_iter_ = int(self.passes_curve_.max(initial=0))
        return about

    def _warn_if_unfinished(self) -> None:
        if self.status_ == "iteration_limit" and self.dual_objective_ is not None:
            gap = 1 - self.dual_objective_ / self.objective_
            message = f"{self.learner} stopped at a gap of {gap:.2%}; raise max_iter, or scale the features"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
