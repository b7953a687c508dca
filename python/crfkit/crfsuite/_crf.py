"""sklearn-crfsuite's estimator, on crfkit's tagger."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from .. import _native
from .._convert import Path
from .._tag import Tagging

_LEARNERS = {"lbfgs": "likelihood", "l2sgd": "sgd", "ap": "bcfw", "pa": "bcfw", "arow": "bcfw"}


@dataclass(eq=False, repr=False)
class CRF(Tagging):
    """A chain CRF on lists of feature dicts, with the parameters of ``sklearn_crfsuite.CRF``.

    ``lbfgs`` and ``l2sgd`` minimise the same objective as there. ``ap``, ``pa`` and ``arow`` all become
    max-margin training. The parameters from ``num_memories`` to ``gamma`` tune CRFsuite's own optimisers, and
    have no effect.
    """

    algorithm: str | None = None
    min_freq: float | None = None
    all_possible_states: bool | None = None
    all_possible_transitions: bool | None = None
    c1: float | None = None
    c2: float | None = None
    max_iterations: int | None = None
    num_memories: Any = None
    epsilon: Any = None
    period: Any = None
    delta: Any = None
    linesearch: Any = None
    max_linesearch: Any = None
    calibration_eta: Any = None
    calibration_rate: Any = None
    calibration_samples: Any = None
    calibration_candidates: Any = None
    calibration_max_trials: Any = None
    pa_type: Any = None
    c: Any = None
    error_sensitive: Any = None
    averaging: Any = None
    variance: Any = None
    gamma: Any = None
    verbose: bool = False
    model_filename: Path | None = None
    keep_tempfiles: Any = False
    trainer_cls: Any = None
    n_jobs: int | None = None

    def fit(
        self, X: Iterable[Sequence[Any]], y: Iterable[Sequence[Any]], X_dev: Any = None, y_dev: Any = None
    ) -> CRF:
        """Learns the weights, and saves them if there is a ``model_filename``. The held-out set is not
        used."""
        if (learner := _LEARNERS.get(self.algorithm or "lbfgs")) is None:
            raise ValueError(f"unknown algorithm {self.algorithm!r}; choose from {', '.join(_LEARNERS)}")
        settings = {
            "learner": learner,
            "l1": self.c1 or 0.0,
            "l2": 1.0 if self.c2 is None else self.c2,
            "all_states": bool(self.all_possible_states),
            "all_transitions": bool(self.all_possible_transitions),
            "min_count": max(math.ceil(self.min_freq or 0), 1),
            "max_passes": self.max_iterations,
        }
        self._train(X, y, {"settings": settings, "notes": {}}, warm=False)
        if self.model_filename is not None:
            self.save(self.model_filename)
        return self

    def _fitted(self) -> _native.Tagger:
        if (
            not hasattr(self, "_model")
            and self.model_filename is not None
            and os.path.exists(self.model_filename)
        ):
            self._adopt(_native.Tagger.load(self.model_filename))
        return super()._fitted()

    def predict_single(self, xseq: Sequence[Any]) -> list[Any]:
        """The labels of one sentence."""
        return self.predict([xseq])[0]

    def predict_marginals(self, X: Iterable[Sequence[Any]]) -> list[list[dict[Any, float]]]:
        """For each token of each sentence, the probability of each label."""
        return [
            [dict(zip(self.classes_, row, strict=True)) for row in each.tolist()]
            for each in self.predict_proba(X)
        ]

    def predict_marginals_single(self, xseq: Sequence[Any]) -> list[dict[Any, float]]:
        """The same for one sentence."""
        return self.predict_marginals([xseq])[0]

    @property
    def num_attributes_(self) -> int:
        """The number of attributes."""
        return len(self.attributes_)
