"""scikit-learn's metrics over the tokens of all sentences."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

from sklearn import metrics

Sentences = Sequence[Sequence[Any]]


def _flat(metric: Callable[..., Any]) -> Callable[..., Any]:
    def flat(y_true: Sentences, y_pred: Sentences, **options: Any) -> Any:
        return metric(list(chain.from_iterable(y_true)), list(chain.from_iterable(y_pred)), **options)

    flat.__name__ = flat.__qualname__ = f"flat_{metric.__name__}"
    return flat


flat_accuracy_score = _flat(metrics.accuracy_score)
flat_precision_score = _flat(metrics.precision_score)
flat_recall_score = _flat(metrics.recall_score)
flat_f1_score = _flat(metrics.f1_score)
flat_fbeta_score = _flat(metrics.fbeta_score)


def flat_classification_report(
    y_true: Sentences, y_pred: Sentences, labels: Any = None, **options: Any
) -> Any:
    """The scores of each label."""
    return _flat(metrics.classification_report)(y_true, y_pred, labels=labels, **options)


def sequence_accuracy_score(y_true: Sentences, y_pred: Sentences) -> float:
    """The share of the sentences that are wholly right."""
    return sum(list(a) == list(b) for a, b in zip(y_true, y_pred, strict=True)) / max(len(y_true), 1)
