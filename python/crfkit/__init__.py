"""Learn and solve conditional random fields: discrete and Laplacian, for depth, images and text."""

from importlib import import_module
from typing import TYPE_CHECKING

from . import _native
from ._discrete import DiscreteEnergy, read_energy, write_energy
from ._energy import LaplacianEnergy, Smoothness
from ._files import inspect, read_depth, read_photo, write_depth, write_point_cloud
from ._images import Match, cut_out, refine_depth, render_scene, smooth, stereo, texture_features
from ._inference import Cut, Marginals, Solution, fuse, graph_cut, marginals, minimize, n_best

if TYPE_CHECKING:
    from ._classifiers import Classifier, MultiLabelCRF
    from ._crf import LaplacianCRF
    from ._custom import BoxLocalizer, StructuredEstimator
    from ._depth import DepthEstimator
    from ._graphs import ChainCRF, GraphCRF, GridCRF
    from ._jobs import Denoiser, FileClassifier, Parser, Segmenter
    from ._tag import Tagger, score_tags

__version__ = _native.VERSION
__all__ = [
    "BoxLocalizer",
    "ChainCRF",
    "Classifier",
    "Cut",
    "Denoiser",
    "DepthEstimator",
    "DiscreteEnergy",
    "FileClassifier",
    "GraphCRF",
    "GridCRF",
    "LaplacianCRF",
    "LaplacianEnergy",
    "Marginals",
    "Match",
    "MultiLabelCRF",
    "Parser",
    "Segmenter",
    "Smoothness",
    "Solution",
    "StructuredEstimator",
    "Tagger",
    "cut_out",
    "fuse",
    "graph_cut",
    "inspect",
    "marginals",
    "minimize",
    "n_best",
    "read_depth",
    "read_energy",
    "read_photo",
    "refine_depth",
    "render_scene",
    "score_tags",
    "smooth",
    "stereo",
    "texture_features",
    "write_depth",
    "write_energy",
    "write_point_cloud",
]

# scikit-learn takes a second to import, which the command and the solvers should not pay.
_ESTIMATORS = {
    "BoxLocalizer": "._custom",
    "ChainCRF": "._graphs",
    "Classifier": "._classifiers",
    "Denoiser": "._jobs",
    "DepthEstimator": "._depth",
    "FileClassifier": "._jobs",
    "GraphCRF": "._graphs",
    "GridCRF": "._graphs",
    "LaplacianCRF": "._crf",
    "MultiLabelCRF": "._classifiers",
    "Parser": "._jobs",
    "Segmenter": "._jobs",
    "StructuredEstimator": "._custom",
    "Tagger": "._tag",
    "score_tags": "._tag",
}


def __getattr__(name: str) -> object:
    if name in _ESTIMATORS:
        return getattr(import_module(_ESTIMATORS[name], __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
