"""Discrete energies: building, reading and writing them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _convert, _native
from ._convert import GridWeights, Path

Factors = Iterable[tuple[Sequence[int], ArrayLike]]


def _is_ragged(arrays: Any) -> bool:
    return isinstance(arrays, list | tuple) and len({np.shape(array) for array in arrays}) > 1


def _unary(values: ArrayLike) -> NDArray[np.float64]:
    unary = _convert.real("unary", values, np.float64)
    if unary.shape == (0,):
        return unary.reshape(0, 0)
    if unary.ndim > 1 and unary.shape[-1] == 1 and unary.size:
        raise ValueError(
            f"unary has shape {unary.shape}, which is one label, not two; for the probability p of label 1, "
            "pass -np.log(np.concatenate([1 - p, p], axis=-1))"
        )
    return unary


def _pairwise(pairwise: str | ArrayLike, truncate: float | None) -> tuple[str, float] | NDArray[np.float64]:
    if truncate is not None and not (isinstance(pairwise, str) and pairwise != "potts"):
        raise ValueError('truncate applies only to pairwise="linear" and "quadratic"')
    if isinstance(pairwise, str):
        return pairwise, math.inf if truncate is None else truncate
    return _convert.real("pairwise", pairwise, np.float64)


class DiscreteEnergy:
    """A sum of costs of labels at nodes, on edges and in larger factors. Call it on a labelling.

    Build one with a class method; it never changes afterwards. An infinite cost forbids its labels.
    """

    def __init__(self, native: _native.DiscreteEnergy) -> None:
        self._native = native
        self.shape = tuple(native.shape())
        """The shape of a labelling."""

    @classmethod
    def grid(
        cls,
        unary: ArrayLike,
        pairwise: str | ArrayLike = "potts",
        edge_weights: GridWeights = 1.0,
        *,
        truncate: float | None = None,
        neighbours: int | None = None,
    ) -> DiscreteEnergy:
        """On a grid with any number of axes. ``unary`` is ``(..., L)``.

        An edge costs its weight times ``pairwise``: ``"potts"``, ``"linear"`` or ``"quadratic"`` in the
        difference of the labels and at most ``truncate``, one ``(L, L)`` table, or ``(E, L, L)`` tables in
        the order of :attr:`edges`. The weights are one number, or one array or number per axis:
        ``(H-1, W)`` then ``(H, W-1)``. With ``neighbours=8`` two of ``(H-1, W-1)`` follow, for the diagonals
        down to the right and down to the left.
        """
        costs = _unary(unary)
        axes = costs.ndim - 1
        diagonals = _convert.diagonals(neighbours, axes, f"unary of shape {costs.shape}")
        weights = _convert.per_axis(edge_weights, 4 if diagonals else axes)
        return cls(_native.DiscreteEnergy.grid(costs, _pairwise(pairwise, truncate), weights, diagonals))

    @classmethod
    def graph(
        cls,
        unary: ArrayLike | Sequence[ArrayLike],
        edges: ArrayLike,
        pairwise: str | ArrayLike | Sequence[ArrayLike] = "potts",
        edge_weights: ArrayLike = 1.0,
        *,
        truncate: float | None = None,
    ) -> DiscreteEnergy:
        """On an ``(E, 2)`` list of node numbers, counted in row-major order; see :meth:`grid`.

        For nodes with different numbers of labels, ``unary`` is a list of vectors, and ``pairwise`` a name
        or a list of tables. A table's rows are the labels of its edge's first node.
        """
        rows: Any = unary
        if _is_ragged(rows):
            rows = [_convert.real(f"unary[{node}]", row, np.float64, 1) for node, row in enumerate(rows)]
            native = _native.DiscreteEnergy([len(row) for row in rows])
            native.set_unary(np.concatenate(rows))
        else:
            native = _native.DiscreteEnergy.independent(_unary(rows))
        ends = _convert.edges(edges, math.prod(native.shape()))
        weights = _convert.shaped("edge_weights", edge_weights, (len(ends),))
        tables: Any = pairwise
        if not _is_ragged(tables):
            if len(ends) or isinstance(tables, str) or np.size(tables):
                native.add_edges(ends.ravel(), _pairwise(tables, truncate), weights)
            return cls(native)
        if len(tables) != len(ends):
            raise ValueError(f"pairwise has {len(tables)} tables for {len(ends)} edges")
        for edge, table in enumerate(tables):
            with _convert.located(f"edge {edge}", "edge 0: "):
                native.add_edges(ends[edge], _pairwise(table, truncate), weights[edge : edge + 1])
        return cls(native)

    @classmethod
    def factors(cls, label_counts: ArrayLike, factors: Factors) -> DiscreteEnergy:
        """From each node's number of labels, and pairs of some nodes and a table with an axis for each."""
        counts = _convert.indices("label_counts", label_counts).ravel().tolist()
        return cls(_native.DiscreteEnergy(counts)).with_factors(factors)

    def with_factors(self, factors: Factors) -> DiscreteEnergy:
        """A copy with more terms; see :meth:`factors`."""
        native = self._native.copy()
        for index, (scope, table) in enumerate(factors):
            with _convert.located(f"factor {index}"):
                nodes = _convert.indices("scope", scope).ravel().tolist()
                native.add_factor(nodes, _convert.real("table", table, np.float64))
        return type(self)(native)

    def with_unary(self, unary: ArrayLike) -> DiscreteEnergy:
        """A copy with other unary costs, shaped like :attr:`unary`. They replace any evidence."""
        present, costs = self.unary, _convert.real("unary", unary, np.float64)
        if costs.shape != present.shape:
            raise ValueError(f"unary has shape {costs.shape}, but needs {present.shape}")
        native, mask = self._native.copy(), self._mask()
        native.set_unary(costs if mask.all() else costs[mask])
        return type(self)(native)

    def with_evidence(self, evidence: Mapping[int, int] | ArrayLike) -> DiscreteEnergy:
        """A copy in which some nodes are known: ``{node: label}``, or a labelling with -1 where unknown."""
        if isinstance(evidence, Mapping):
            nodes, labels = np.array(list(evidence)), np.array(list(evidence.values()))
        else:
            known = _convert.shaped("evidence", evidence, self.shape).ravel()
            nodes, labels = np.flatnonzero(known != -1), known[known != -1]
        if nodes.ndim != 1:
            raise ValueError("the keys of evidence must be node numbers, counted in row-major order")
        native = self._native.copy()
        native.observe(_convert.indices("evidence nodes", nodes), _convert.indices("evidence labels", labels))
        return type(self)(native)

    @property
    def label_counts(self) -> NDArray[np.int64]:
        """The number of labels of each node."""
        return self._native.label_counts().reshape(self.shape)

    @property
    def unary(self) -> NDArray[np.float64]:
        """A copy of the unary costs as ``(..., L)``, infinite beyond a node's last label."""
        return self._padded(self._native.unary(), np.inf)

    @property
    def edges(self) -> NDArray[np.int64]:
        """``(E, 2)`` node numbers. A grid's go axis by axis, and in row-major order within each."""
        return self._native.edges().reshape(-1, 2).astype(np.int64)

    def _mask(self) -> NDArray[np.bool_]:
        counts = self.label_counts
        return np.arange(counts.max(initial=0)) < counts[..., None]

    def _padded(self, values: NDArray[np.float64], padding: float) -> NDArray[np.float64]:
        mask = self._mask()
        if values.size == mask.size:
            return values.reshape(mask.shape)
        padded = np.full(mask.shape, padding)
        padded[mask] = values
        return padded

    def _flat(self, name: str, labels: ArrayLike) -> NDArray[np.uint32]:
        array = _convert.indices(name, labels)
        if array.shape != self.shape:
            raise ValueError(f"{name} has shape {array.shape}, but needs {self.shape}")
        return array.ravel()

    def _shaped(self, labels: NDArray[np.uint32]) -> NDArray[np.int32]:
        return labels.view(np.int32).reshape(self.shape)

    def __call__(self, labels: ArrayLike) -> float:
        return self._native.evaluate(self._flat("labels", labels))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._native.to_bytes(),)

    def __repr__(self) -> str:
        return f"<DiscreteEnergy over shape {self.shape}>"


def _unpickle(state: bytes) -> DiscreteEnergy:
    return DiscreteEnergy(_native.DiscreteEnergy.from_bytes(state))


def read_energy(path: Path, evidence: Path | Mapping[int, int] | None = None) -> DiscreteEnergy:
    """A UAI, WCSP, CFN, OpenGM or DIMACS file, with a UAI evidence file or ``{node: label}``."""
    if isinstance(evidence, Mapping):
        return read_energy(path).with_evidence(evidence)
    return DiscreteEnergy(_native.DiscreteEnergy.read(path, evidence))


def write_energy(energy: DiscreteEnergy, path: Path) -> None:
    """Writes a UAI model: ``.uai``, or ``.LG``, which holds logarithms and so any cost exactly."""
    native(energy).write(path)


def native(energy: DiscreteEnergy) -> _native.DiscreteEnergy:
    """The compiled half of an argument that must be a discrete energy."""
    if not isinstance(energy, DiscreteEnergy):
        raise TypeError(f"energy must be a DiscreteEnergy, not {type(energy).__name__}")
    return energy._native
