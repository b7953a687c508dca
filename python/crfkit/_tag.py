"""Tagging sequences."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from . import _convert, _native
from ._convert import Path

Self = TypeVar("Self", bound="Tagging")
Text = Path | Iterable[Sequence[Any]]
_RENAMED = {"tol": "tolerance", "max_iter": "max_passes", "n_shards": "shards", "random_state": "seed"}
_OWN = ("template", "embeddings", "warm_start", "n_jobs", "verbose")


def _text(X: Text) -> Any:
    return X if isinstance(X, str | os.PathLike) else list(X)


def _names(Y: Iterable[Sequence[Any]], unknown: str | None) -> list[list[Any]]:
    """The labels as strings."""
    rows = list(Y)
    for index, row in enumerate(rows):
        if isinstance(row, str):
            raise TypeError(f"y[{index}] is a string, but needs a list of labels")
    return [[unknown if label is None else str(label) for label in row] for row in rows]


def score_tags(
    truths: Iterable[Sequence[Any]], predicted: Iterable[Sequence[Any]], strict: bool = False
) -> dict[str, Any]:
    """``accuracy``, and for IOB or IOBES labels the ``precision``, ``recall`` and ``f1`` of chunks as
    conlleval counts them. With ``strict`` a chunk counts only if it keeps to IOB2 or IOBES."""
    scores: dict[str, Any] = json.loads(
        _native.Tagger.score(_names(truths, "_"), _names(predicted, "_"), strict)
    )
    return scores


class Tagging(BaseEstimator):
    """What :class:`Tagger` and the stand-in for sklearn-crfsuite share."""

    n_jobs: int | None
    verbose: bool

    def _train(
        self: Self, X: Text, y: Iterable[Sequence[Any]] | None, options: dict[str, Any], warm: bool
    ) -> Self:
        text, rows = _text(X), [] if y is None else list(y)
        if isinstance(text, list) == (y is None):
            raise ValueError("give sentences with their labels, or a file alone")
        if isinstance(text, list) and len(text) != len(rows):
            raise ValueError(f"X has {len(text)} sentences, but y has {len(rows)}")
        names, kinds = _names(rows, None), {type(label) for row in rows for label in row} - {type(None)}
        notes = {
            "whole_numbers": bool(kinds)
            and all(issubclass(kind, int | np.integer) and kind is not bool for kind in kinds)
        }
        settings = _convert.settings(options | {"notes": notes | options["notes"]})
        start, threads = getattr(self, "_model", None) if warm else None, _convert.threads(self.n_jobs)
        return self._adopt(_native.Tagger.fit(text, names, settings, start, threads, bool(self.verbose)))

    def _adopt(self: Self, model: _native.Tagger) -> Self:
        about, self._model = json.loads(model.about()), model
        are_numbers = (about["notes"] or {}).get("whole_numbers") and all(
            name.removeprefix("-").isdigit() for name in about["labels"]
        )
        self.classes_: list[Any] = [int(name) if are_numbers else name for name in about["labels"]]
        self.objective_: float = about["objective"]
        self.gap_: float | None = about["gap"]
        self.status_: str = about["status"]
        self.n_iter_: int = about["passes"]
        return self

    def _fitted(self) -> _native.Tagger:
        if not hasattr(self, "_model"):
            check_is_fitted(self, "_model")
        return self._model

    def _tag(
        self, X: Text, allowed: Iterable[Sequence[Any] | None] | None = None, **decoding: Any
    ) -> list[Any]:
        model, text = self._fitted(), _text(X)
        limits = [
            (
                index,
                token,
                [str(each) for each in labels] if isinstance(labels, list | tuple | set) else [str(labels)],
            )
            for index, row in enumerate(() if allowed is None else allowed)
            for token, labels in enumerate(() if row is None else row)
            if labels is not None
        ]
        if limits and not isinstance(text, list):
            raise ValueError("allowed needs sentences, not a file")
        return model.tag(
            self.classes_,
            text,
            limits,
            _convert.settings(decoding) if decoding else "{}",
            _convert.threads(self.n_jobs),
        )

    def predict(
        self, X: Text, allowed: Iterable[Sequence[Any] | None] | None = None, well_formed: bool = False
    ) -> list[list[Any]]:
        """The labels of each sentence. ``allowed`` has for each token a label, a list of labels, or None for
        any. With ``well_formed`` the labels keep to IOB2 or IOBES."""
        return [
            tags[0][0] for tags in self._tag(X, allowed, **({"well_formed": True} if well_formed else {}))
        ]

    def predict_proba(
        self, X: Text, allowed: Iterable[Sequence[Any] | None] | None = None
    ) -> list[NDArray[np.float64]]:
        """For each sentence, the probability of each of ``classes_`` at each token."""
        return [tags[2] for tags in self._tag(X, allowed, marginals=True)]

    def predict_n_best(self, X: Text, n: int) -> list[list[tuple[list[Any], float]]]:
        """For each sentence its ``n`` best labellings, in order, each with its energy."""
        tagged = self._tag(X, runners_up=max(_convert.count("n", n) - 1, 1))
        return [list(zip(labellings, energies, strict=True))[:n] for labellings, energies, _ in tagged]

    def evaluate(
        self, X: Text, y: Iterable[Sequence[Any]] | None = None, strict: bool = False
    ) -> dict[str, Any]:
        """The scores of :func:`score_tags`, on sentences with their labels or on a file."""
        if y is not None:
            return score_tags(y, self.predict(X), strict)
        scores: dict[str, Any] = json.loads(
            self._fitted().evaluate(_text(X), strict, _convert.threads(self.n_jobs))
        )
        return scores

    def score(self, X: Text, y: Iterable[Sequence[Any]] | None = None) -> float:
        """The share of the tokens that are right."""
        return float(self.evaluate(X, y)["accuracy"])

    def _weights(self, of_transitions: bool) -> dict[tuple[Any, Any], float]:
        weights, labels = (
            self._fitted().weights(of_transitions),
            {str(label): label for label in self.classes_},
        )
        return {
            (labels[first] if of_transitions else first, labels[second]): weight
            for first, second, weight in weights
        }

    @property
    def state_features_(self) -> dict[tuple[str, Any], float]:
        """The weight of each attribute and label, strongest first."""
        return self._weights(of_transitions=False)

    @property
    def transition_features_(self) -> dict[tuple[Any, Any], float]:
        """The weight of each label and the one after it, strongest first."""
        return self._weights(of_transitions=True)

    @property
    def attributes_(self) -> list[str]:
        """The names of the attributes."""
        return self._fitted().attributes()

    def save(self, path: Path) -> None:
        """Writes the model file, whole or not at all."""
        self._fitted().save(path)


@dataclass(eq=False, repr=False)
class Tagger(Tagging):
    """A chain CRF on text, which minimises ``Σ ℓ + l1 ‖w‖₁ + l2 ‖w‖²``.

    ``X`` is a file of CoNLL columns, CoNLL-U or CRFsuite's attributes, or a list of sentences. With a
    ``template`` each token is a word or a tuple of columns. Without, it is a dict or a list of features:
    strings, numbers, vectors and nested dicts. A label of None is unknown.

    The parameters are the options of ``crfkit tag train``, and ``warm_start`` goes on from the last ``fit``.
    """

    template: Path | None = None
    _: KW_ONLY
    embeddings: Path | None = None
    learner: str = "likelihood"
    l1: float = 0.0
    l2: float = 1.0
    all_states: bool = False
    all_transitions: bool = False
    min_count: int = 1
    tol: float | None = None
    max_iter: int | None = None
    n_shards: int = 1
    xpos: bool = False
    warm_start: bool = False
    random_state: int = 0
    n_jobs: int | None = None
    verbose: bool = False

    def fit(self, X: Text, y: Iterable[Sequence[Any]] | None = None) -> Tagger:
        """Learns from sentences and their labels, or from a file."""
        if self.embeddings is not None and self.template is None and y is not None:
            raise ValueError("embeddings need a template; without one, put the vectors among the features")
        settings = {
            _RENAMED.get(name, name): value for name, value in self.get_params().items() if name not in _OWN
        }
        paths = {
            name: None if (path := getattr(self, name)) is None else os.fspath(path) for name in _OWN[:2]
        }
        return self._train(X, y, paths | {"settings": settings, "notes": {"paths": paths}}, self.warm_start)

    @classmethod
    def load(cls, path: Path) -> Tagger:
        """Reads and checks a model file, which holds its template and any word vectors."""
        model, names = _native.Tagger.load(path), {library: own for own, library in _RENAMED.items()}
        about = json.loads(model.about())
        settings = {names.get(name, name): value for name, value in about["settings"].items()}
        return cls(**settings, **(about["notes"] or {}).get("paths", {}))._adopt(model)
