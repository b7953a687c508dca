"""What the estimators of discrete CRFs share."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from . import _convert, _labels, _native
from ._discrete import DiscreteEnergy
from ._training import Trainable

Self = TypeVar("Self", bound="DiscreteCRF")
Weights = tuple[NDArray[np.float64] | None, NDArray[np.float64] | None, list[float]]
Shapes = list[tuple[int, ...]]

# The parameters of the model, and of its loss, with the library's names for them.
_MODEL = {
    "n_states": "states",
    "fit_intercept": "intercept",
    "unlabelled": "unlabelled",
    "solver": "solver",
    "solver_iterations": "solver_iterations",
    "predictor": "predictor",
}
_LOSS = {"loss": "kind", "normalize_loss": "normalize", "count_auxiliary": "auxiliary"}


@dataclass(eq=False, repr=False)
class DiscreteCRF(Trainable):
    """A CRF with the energy ``−⟨w, φ(x, y)⟩``. It also takes the parameters of :class:`Trainable`.

    Parameters
    ----------
    classes : all labels, or their number. By default they are those in ``Y``.
    ignore_label : the label of nodes without a truth. NaN, None and masked labels always mean that.
    unlabelled : whether such nodes are left out (``ignore``) or are ``hidden`` variables.
    n_states : the hidden states of each label.
    pairwise : ``full``, ``symmetric``, ``distance``, ``potts`` or ``submodular``.
    fit_intercept : whether each label has a weight of its own, and on a chain one for each end.
    loss : ``hamming``, ``squared``, ``label-count``, ``f1``, ``overlap`` or ``auc``.
    normalize_loss : whether to divide it by the number of nodes.
    class_weight : ``balanced``, or a dict, to weigh the nodes in the first two losses.
    count_points, count_auxiliary : the convex function of the label-count loss, and whether it takes one cut.
    solver, solver_iterations : any solver of :func:`minimize`, and its limit.
    predictor : ``map``, ``mpm``, ``mmse`` or ``vote``. It and the solver may be changed after ``fit``.

    Attributes
    ----------
    classes_ : the labels.
    coef_, intercept_ : the scores of each label, as ``(L, features)`` and ``(L,)``.
    pairwise_ : the weights of each edge feature; ``(features, L, L)`` scores if ``pairwise`` is ``full``.
    edge_scales_ : the factor on each in prediction, which is 1 unless the learner is spanning trees.
    """

    _: KW_ONLY
    classes: int | ArrayLike | None = None
    ignore_label: Any = None
    unlabelled: str = "ignore"
    n_states: int = 1
    pairwise: str | None = None
    fit_intercept: bool = True
    loss: str = "hamming"
    normalize_loss: bool = False
    class_weight: str | Mapping[Any, float] | None = None
    count_points: ArrayLike | None = None
    count_auxiliary: bool = False
    solver: str = "auto"
    solver_iterations: int | None = None
    predictor: str = "auto"

    # The parameters that only Python knows, which are saved in the file's notes.
    _NOTED: ClassVar[tuple[str, ...]] = ("classes", "ignore_label", "pairwise", "count_points")

    def _inputs(self, X: Any, is_training: bool) -> tuple[_native.Inputs, Shapes, bool]:
        """The inputs, the shape of each one's labels, and whether their edges have features or directions."""
        raise NotImplementedError

    def _form(self, names: NDArray[Any]) -> dict[str, Any]:
        """What this kind of estimator sets in the library's model."""
        raise NotImplementedError

    def _truths(self, Y: Any, shapes: Shapes) -> list[NDArray[Any]]:
        truths = [np.asanyarray(y) for y in Y]
        if len(truths) != len(shapes):
            raise ValueError(f"X has {len(shapes)} examples, but Y has {len(truths)}")
        for index, (truth, shape) in enumerate(zip(truths, shapes, strict=True)):
            if truth.shape != shape:
                raise ValueError(f"Y[{index}] has shape {truth.shape}, but X[{index}] needs {shape}")
        return truths

    def _weigh(
        self, weights: Any, shapes: Shapes, classes: list[float], codes: NDArray[np.uint32]
    ) -> Weights:
        """The weights of the nodes, of the examples and of the classes."""
        if weights is None:
            return None, None, classes
        weights = list(weights)
        if len(weights) != len(shapes):
            raise ValueError(f"X has {len(shapes)} examples, but sample_weight has {len(weights)}")
        if all(np.ndim(weight) == 0 for weight in weights):
            return None, _convert.real("sample_weight", weights, np.float64), classes
        pairs = enumerate(zip(weights, shapes, strict=True))
        parts = [_convert.shaped(f"sample_weight[{index}]", *pair).ravel() for index, pair in pairs]
        return np.concatenate(parts), None, classes

    def _classes(self, labels: NDArray[Any]) -> NDArray[Any]:
        if self.classes is None and self._start() is not None:
            return self.classes_
        is_ordinal = self.loss == "squared" or self.pairwise == "distance"
        return _labels.classes(self.classes, labels, is_ordinal)

    def _split(self, values: NDArray[Any], shapes: Shapes) -> Any:
        """The values of all nodes, shaped like Y."""
        ends = np.cumsum([0, *map(math.prod, shapes)]).tolist()
        parts = zip(shapes, ends, ends[1:], strict=False)
        return [values[start:end].reshape(shape + values.shape[1:]) for shape, start, end in parts]

    def _train(self, X: Any, Y: Any, sample_weight: Any, last: float | None) -> list[_native.DiscreteCrf]:
        inputs, shapes, has_edge_features = self._inputs(X, is_training=True)
        if not shapes:
            raise ValueError("X is empty, so there is nothing to learn from")
        labels, known = _labels.join(self._truths(Y, shapes), self.ignore_label)
        names = self._classes(labels)
        codes = _labels.encode(labels, known, names, [math.prod(shape) for shape in shapes])
        by_class = _labels.class_weights(self.class_weight, names, codes)
        by_node, by_example, in_loss = self._weigh(sample_weight, shapes, by_class, codes)

        loss = {library: getattr(self, own) for own, library in _LOSS.items()}
        loss["class_weights"] = in_loss
        if self.count_points is not None:
            loss["count_points"] = self.count_points
        model = {library: getattr(self, own) for own, library in _MODEL.items()}
        coupling = self.pairwise or ("full" if has_edge_features else "symmetric")
        model |= {"labels": len(names), "loss": loss, "coupling": coupling} | self._form(names)
        notes = {
            "estimator": type(self).__name__,
            "classes": names,
            "dtype": names.dtype.str,
            "parameters": {name: getattr(self, name) for name in self._NOTED},
            "class_weight": by_class if isinstance(self.class_weight, Mapping) else self.class_weight,
        }
        options = _convert.settings([model, self._training(), notes, last])
        threads, verbose = _convert.threads(self.n_jobs), bool(self.verbose)
        return _native.DiscreteCrf.fit(
            inputs, (codes, by_node, by_example), options, self._start(), threads, verbose
        )

    def fit(self: Self, X: Any, Y: Any, sample_weight: Any = None) -> Self:
        """Learns the weights. ``sample_weight`` has a number for each example, which multiplies its term in
        the objective, or an array shaped like its labels, which weighs the nodes in the loss."""
        self._adopt(self._train(X, Y, sample_weight, None)[0])
        self._warn_if_unfinished()
        return self

    def path(self: Self, X: Any, Y: Any, C_max: float, sample_weight: Any = None) -> list[Self]:
        """Fitted copies for growing ``C``, from this one's on. Each is within ``tol`` up to the next one's
        ``C``, and the last up to ``C_max``. The learner must be BCFW."""
        path = [clone(self)._adopt(model) for model in clone(self)._train(X, Y, sample_weight, C_max)]
        return [each.set_params(C=json.loads(each._model.about())["settings"]["c"]) for each in path]

    def _adopt(self: Self, model: _native.DiscreteCrf) -> Self:
        about = self._adopt_report(model)
        form, notes = about["model"], about["notes"] if isinstance(about["notes"], dict) else {}
        self.classes_: NDArray[Any] = np.array(
            notes.get("classes", range(form["labels"])), notes.get("dtype")
        )
        self._prediction = form["solver"], form["solver_iterations"], form["predictor"]
        self._is_calibrated = model.is_probabilistic(about["settings"]["learner"])
        nodes, edges, self.edge_scales_ = model.weights()
        self.n_features_in_ = len(nodes) - form["intercept"] - 2 * form["ends"]
        self.coef_, constants = nodes[: self.n_features_in_].T, nodes[self.n_features_in_ :]
        self.intercept_ = constants[0] if form["intercept"] else np.zeros(nodes.shape[1])
        if form["ends"]:
            self.start_, self.end_ = constants[-2:]
        states = form["labels"] * form["states"]
        self.pairwise_ = edges.reshape(len(edges), states, states) if form["coupling"] == "full" else edges
        self.integral_share_: float | None = about["report"]["integral_share"]
        return self

    def _fitted(self) -> _native.DiscreteCrf:
        """The model, with today's solver and predictor."""
        if not hasattr(self, "_model"):
            check_is_fitted(self, "_model")
        model: _native.DiscreteCrf = self._model
        if self._prediction == (self.solver, self.solver_iterations, self.predictor):
            return model
        names = "solver", "solver_iterations", "predictor"
        return model.predicting(_convert.settings({name: getattr(self, name) for name in names}))

    def predict(self, X: Any) -> Any:
        """The labels, shaped like ``Y``."""
        model, (inputs, shapes, _) = self._fitted(), self._inputs(X, is_training=False)
        return self._split(self.classes_[model.predict(inputs, _convert.threads(self.n_jobs))], shapes)

    def _marginals(self, X: Any) -> Any:
        model, (inputs, shapes, _) = self._fitted(), self._inputs(X, is_training=False)
        marginals = model.marginals(inputs, _convert.threads(self.n_jobs))
        return self._split(marginals.reshape(-1, len(self.classes_)), shapes)

    def _has_probabilities(self) -> bool:
        if hasattr(self, "_model"):
            return self._is_calibrated
        return _native.DiscreteCrf.is_probabilistic(str(self.learner))

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Any:
        """The probability of each of ``classes_`` at each node. Only likelihood learners have this method."""
        return self._marginals(X)

    def energy(self, x: Any) -> DiscreteEnergy:
        """The energy of one item of ``X``, for :func:`minimize`, :func:`marginals` and :func:`n_best`."""
        return DiscreteEnergy(self._fitted().energies(self._inputs([x], is_training=False)[0])[0])

    def score(self, X: Any, Y: Any) -> float:
        """The share of the labelled nodes that are predicted right."""
        model, (inputs, shapes, _) = self._fitted(), self._inputs(X, is_training=False)
        labels, known = _labels.join(self._truths(Y, shapes), self.ignore_label)
        if not labels.size:
            raise ValueError("Y has no labels to score")
        predicted = self.classes_[model.predict(inputs, _convert.threads(self.n_jobs))]
        return float(np.mean(predicted[known] == labels))

    def save(self, path: _convert.Path) -> None:
        """Writes the model file, whole or not at all."""
        self._fitted().save(path)

    @classmethod
    def load(cls: type[Self], path: _convert.Path) -> Self:
        """Reads and checks a model file."""
        model = _native.DiscreteCrf.load(path)
        about = json.loads(model.about())
        form, notes = about["model"], about["notes"] if isinstance(about["notes"], dict) else {}
        if (saved := notes.get("estimator", cls.__name__)) != cls.__name__:
            raise ValueError(f"{path}: this is a {saved}, not a {cls.__name__}")
        parameters = cls._training_parameters(about["settings"])
        parameters |= {own: form[library] for own, library in _MODEL.items()}
        parameters |= {own: form["loss"][library] for own, library in _LOSS.items()}
        parameters |= {"pairwise": form["coupling"], "unary": form["unary"]} | notes.get("parameters", {})
        crf = cls(**{name: parameters[name] for name in cls._get_param_names() if name in parameters})._adopt(
            model
        )
        if weights := notes.get("class_weight", form["loss"]["class_weights"]):
            is_named = isinstance(weights, str)
            crf.class_weight = weights if is_named else dict(zip(crf.classes_.tolist(), weights, strict=True))
        return crf


def items(X: Iterable[Any]) -> Sequence[Any]:
    """The examples of X, which may be a generator."""
    if _convert.is_sparse(X):
        raise TypeError("X must be a list with an item for each example, not one sparse matrix")
    return X if isinstance(X, list) else list(X)
