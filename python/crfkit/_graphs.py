"""Discrete CRFs on chains, grids and any graph."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from . import _convert, _labels, _native
from ._convert import Matrix
from ._structured import DiscreteCRF, Shapes, items


@dataclass(eq=False, repr=False)
class _NodesCRF(DiscreteCRF):
    _: KW_ONLY
    unary: str = "per-label"

    def _form(self, names: NDArray[Any]) -> dict[str, Any]:
        return {"unary": self.unary}

    def _classes(self, labels: NDArray[Any]) -> NDArray[Any]:
        if self.unary == "shared" and self.classes is None:
            return _labels.classes(max(self._labels_per_node // self.n_states, 1), labels, is_ordinal=True)
        return super()._classes(labels)

    def _nodes(
        self, index: int, values: Any, axes: int | None, is_training: bool
    ) -> tuple[tuple[int, ...], Matrix]:
        """The shape of the nodes, which have this many axes if it is not None, and their features."""
        if _convert.is_sparse(values) and axes == 1 and self.unary != "shared":
            return values.shape[:1], _convert.matrix(f"X[{index}]", values)
        array = values if type(values) is np.ndarray else _convert.real(f"X[{index}]", values, np.float64)
        extra = 2 if self.unary == "shared" else 1
        if array.shape == (0,):
            array = array.reshape((0,) * (1 + extra))
        if array.ndim <= extra or (axes is not None and array.ndim != axes + extra):
            wanted = f"({'nodes' if axes else '...'}, {'labels, ' * (extra - 1)}features)"
            raise ValueError(f"X[{index}] has shape {array.shape}, but needs {wanted}")
        if extra == 2 and is_training and array.size:
            self._labels_per_node: int = array.shape[-2]
        rows = array.reshape(math.prod(array.shape[:-1]), array.shape[-1])
        return array.shape[:-extra], _convert.matrix(f"X[{index}]", rows)


@dataclass(eq=False, repr=False)
class ChainCRF(_NodesCRF):
    """A CRF on sequences. Each item of ``X`` is a dense or sparse ``(length, features)`` matrix.

    It takes the parameters of :class:`DiscreteCRF` and :class:`Trainable`. With ``unary="binary"`` there is
    one vector of weights for two labels. With ``unary="shared"`` there is one for all, and the items are
    ``(length, labels, features)``. ``start_`` and ``end_`` are the scores of the first and last label.
    """

    def _form(self, names: NDArray[Any]) -> dict[str, Any]:
        return {"unary": self.unary, "ends": bool(self.fit_intercept)}

    def _inputs(self, X: Any, is_training: bool) -> tuple[_native.Inputs, Shapes, bool]:
        inputs, shapes = _native.Inputs(), []
        for index, item in enumerate(items(X)):
            shape, nodes = self._nodes(index, item, 1, is_training)
            inputs.add_grid(shape, False, False, nodes, None)
            shapes.append(shape)
        return inputs, shapes, True


@dataclass(eq=False, repr=False)
class GraphCRF(_NodesCRF):
    """A CRF on any graph. Each item of ``X`` is ``(node_features, edges)`` or ``(node_features, edges,
    edge_features)``, with dense or sparse matrices and ``(E, 2)`` node numbers.

    The parameters are those of :class:`ChainCRF`. By default ``pairwise`` is ``full`` with edge features, and
    ``symmetric`` without.
    """

    def _inputs(self, X: Any, is_training: bool) -> tuple[_native.Inputs, Shapes, bool]:
        inputs, shapes, has_features = _native.Inputs(), [], False
        for index, item in enumerate(items(X)):
            if not isinstance(item, tuple | list) or len(item) not in (2, 3):
                raise ValueError(
                    f"X[{index}] must be (node_features, edges) or (node_features, edges, edge_features)"
                )
            shape, nodes = self._nodes(index, item[0], 1, is_training)
            with _convert.located(f"X[{index}]"):
                ends = _convert.edges(item[1], shape[0])
                edges = _convert.matrix("edge_features", item[2]) if len(item) == 3 and len(ends) else None
            inputs.add_graph(shape[0], ends.ravel(), nodes, edges)
            shapes.append(shape)
            has_features |= edges is not None
        return inputs, shapes, has_features


@dataclass(eq=False, repr=False)
class GridCRF(_NodesCRF):
    """A CRF on grids of any dimension. Each item of ``X`` is an array ``(..., features)``, or a tuple of one
    and a list of edge features for each direction: ``(H-1, W, d)``, ``(H, W-1, d)``, and with
    ``neighbours=8`` two of ``(H-1, W-1, d)`` for the diagonals down to the right and down to the left.

    The other parameters are those of :class:`ChainCRF`. With ``directional`` each direction has weights of
    its own. By default ``pairwise`` is ``full`` if it does or the edges have features, and otherwise
    ``symmetric``.
    """

    _: KW_ONLY
    neighbours: int | None = None
    directional: bool = False

    _NOTED: ClassVar[tuple[str, ...]] = (*DiscreteCRF._NOTED, "neighbours", "directional")

    def _edges(self, index: int, arrays: Any, shape: tuple[int, ...], diagonals: bool) -> Matrix:
        arrays = [_convert.real(f"the edge features of X[{index}]", array, np.float32) for array in arrays]
        extents = [tuple(max(n - (a == axis), 0) for a, n in enumerate(shape)) for axis in range(len(shape))]
        extents += [tuple(max(n - 1, 0) for n in shape)] * (2 * diagonals)
        found = [array.shape for array in arrays]
        if not found or found != [extent + found[0][-1:] for extent in extents]:
            raise ValueError(
                f"X[{index}] has edge features of shapes {found}, not {extents} and one more axis"
            )
        parts = [array.reshape(math.prod(array.shape[:-1]), array.shape[-1]) for array in arrays]
        if self.directional:
            width = parts[0].shape[1]
            parts = [
                np.pad(part, [(0, 0), (k * width, (len(parts) - 1 - k) * width)])
                for k, part in enumerate(parts)
            ]
        return np.concatenate(parts)

    def _inputs(self, X: Any, is_training: bool) -> tuple[_native.Inputs, Shapes, bool]:
        inputs, shapes, has_features = _native.Inputs(), [], bool(self.directional)
        for index, item in enumerate(items(X)):
            values, arrays = item if isinstance(item, tuple) and len(item) == 2 else (item, None)
            shape, nodes = self._nodes(index, values, None, is_training)
            diagonals = _convert.diagonals(self.neighbours, len(shape), f"X[{index}]")
            edges = None if arrays is None else self._edges(index, arrays, shape, diagonals)
            inputs.add_grid(shape, diagonals, bool(self.directional), nodes, edges)
            shapes.append(shape)
            has_features |= edges is not None
        return inputs, shapes, has_features
