"""The interface of sklearn-crfsuite: ``from crfkit import crfsuite as sklearn_crfsuite``."""

from . import metrics
from ._crf import CRF

__all__ = ["CRF", "metrics"]
