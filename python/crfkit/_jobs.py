"""Models that learn from files: the parser, the classifier, the segmenter and the denoiser."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from . import _convert, _native
from ._backbone import WithBackbone
from ._convert import Path

Self = TypeVar("Self", bound="Job")
_OWN = ("n_jobs", "verbose", "backbone", "estimate")
_RENAMED = {"C": "c", "max_iter": "max_passes", "random_state": "seed"}


@dataclass(eq=False, repr=False)
class Job(BaseEstimator):
    """A model that learns from files. Its parameters are the options of its command."""

    _: KW_ONLY
    n_jobs: int | None = None
    verbose: bool = False

    _NATIVE: ClassVar[Any]

    def fit(self: Self, path: Path) -> Self:
        """Learns from a file, or from a folder of images."""
        named = {_RENAMED.get(name, name): value for name, value in self.get_params().items()}
        settings = {name: value for name, value in named.items() if name not in _OWN}
        return self._adopt(
            self._NATIVE.fit(
                path, _convert.settings(settings), self._threads(), bool(self.verbose), *self._more()
            )
        )

    def _adopt(self: Self, model: Any) -> Self:
        self._model = model
        return self

    def _more(self) -> tuple[Any, ...]:
        """The arguments that each call of the model ends with."""
        return ()

    def _threads(self) -> int | None:
        return _convert.threads(self.n_jobs)

    def _fitted(self) -> Any:
        check_is_fitted(self, "_model")
        return self._model

    def evaluate(self, path: Path) -> dict[str, Any]:
        """The scores that the command ``eval`` prints."""
        scores: dict[str, Any] = json.loads(self._fitted().evaluate(path, self._threads(), *self._more()))
        return scores

    def save(self, path: Path) -> None:
        """Writes the model file, whole or not at all."""
        self._fitted().save(path)

    @classmethod
    def load(cls: type[Self], path: Path, **parameters: Any) -> Self:
        """Reads and checks a model file. ``parameters`` are those that it does not hold, such as a
        backbone."""
        model, names = cls._NATIVE.load(path), {library: own for own, library in _RENAMED.items()}
        settings = json.loads(model.about())["settings"]
        return cls(**{names.get(name, name): value for name, value in settings.items()}, **parameters)._adopt(
            model
        )


@dataclass(eq=False, repr=False)
class Parser(Job):
    """A dependency parser, which learns from a CoNLL-U file."""

    _: KW_ONLY
    C: float = 0.03
    max_iter: int = 8
    random_state: int = 0

    _NATIVE: ClassVar[Any] = _native.Parser

    def predict(self, X: Path | Iterable[Sequence[Sequence[str]]]) -> list[list[tuple[int, str]]]:
        """The head and the relation of each word, where the words count from 1 and 0 is the root. ``X`` is a
        CoNLL-U file, or sentences of ``(form, upos)`` or ``(form, upos, xpos)``."""
        if isinstance(X, str | os.PathLike):
            return list(self._fitted().predict(X, self._threads()))
        sentences = [list(sentence) for sentence in X]
        for index, sentence in enumerate(sentences):
            if any(isinstance(word, str) or len(word) not in (2, 3) for word in sentence):
                raise ValueError(f"X[{index}] needs (form, upos) or (form, upos, xpos) for each word")
        words = [[[*word, "_"][:3] for word in each] for each in sentences]
        return list(self._fitted().parse(words, self._threads()))


@dataclass(eq=False, repr=False)
class FileClassifier(Job):
    """A classifier of the rows of a LIBSVM or CSV file. For arrays, see :class:`Classifier`.

    ``classes_`` are its classes as strings, and ``C_`` is the ``C`` that was given or chosen.
    """

    _: KW_ONLY
    objective: str = "accuracy"
    learner: str = "bcfw"
    C: float | None = None
    l1_ratio: float = 0.0
    labels: Sequence[str] = ()
    positive: str | None = None
    random_state: int = 0

    _NATIVE: ClassVar[Any] = _native.FileClassifier

    def _adopt(self, model: Any) -> FileClassifier:
        about = json.loads(model.about())
        self.classes_, self.C_, self._is_multilabel = about["classes"], about["c"], about["is_multilabel"]
        return super()._adopt(model)

    def predict(self, path: Path) -> list[Any]:
        """The class of each row, or the list of its labels."""
        rows: list[Any] = self._fitted().predict(path, self._threads())[0]
        return rows if self._is_multilabel else [label for (label,) in rows]

    def decision_function(self, path: Path) -> NDArray[np.float64]:
        """Each row's score for the second of two classes."""
        if (scores := self._fitted().predict(path, self._threads())[1]) is None:
            raise ValueError("only a model of two classes has one score for each row")
        return np.array(scores)


@dataclass(eq=False, repr=False)
class Segmenter(Job, WithBackbone):
    """A segmenter of photos, which learns from a folder that holds ``images/`` with ``masks/`` or
    ``labels/``.

    ``backbone`` is as for :class:`DepthEstimator`.
    """

    _: KW_ONLY
    loss: str = "hamming"
    ignore: int | None = None
    backbone: Path | None = None

    _NATIVE: ClassVar[Any] = _native.Segmenter

    def _more(self) -> tuple[Any, ...]:
        return (self._open_backbone(),)

    def predict(self, photo: ArrayLike) -> NDArray[np.uint8]:
        """The mask of one photo, with the values of the training masks."""
        pixels = _convert.photo("photo", photo)
        mask: NDArray[np.uint8] = self._fitted().predict(pixels, self._threads(), *self._more())
        return mask


@dataclass(eq=False, repr=False)
class Denoiser(Job):
    """A denoiser of binary or grey images, which learns from a folder that holds ``noisy/`` and ``clean/``.

    ``estimate`` is ``mmse`` or ``map``, and may be changed after ``fit``.
    """

    _: KW_ONLY
    estimate: str = "mmse"

    _NATIVE: ClassVar[Any] = _native.Denoiser

    def _more(self) -> tuple[Any, ...]:
        return (self.estimate,)

    def predict(self, image: ArrayLike) -> NDArray[np.uint8]:
        """One image as bytes, grey or RGB as it came."""
        pixels = _convert.photo("image", image)
        clean: NDArray[np.uint8] = self._fitted().predict(pixels, self._threads(), *self._more())
        return clean if np.ndim(image) == 3 else clean[..., 0]
