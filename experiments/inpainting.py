"""Binary inpainting with a decision tree field (Nowozin et al., 2011), solved by LPQP and by TRW-S (Pletscher
and Wulff, 2012). Horse silhouettes stand in for the Chinese characters.

The nodes are the pixels of a hidden square. A tree sorts each node, and each edge of each offset, by the
visible pixels around it, and its leaf is its one feature.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier

import crfkit

from .data import silhouettes
from .result import Result, bars

SIDE, HOLE, REACH, TRAINING, TEST = 48, 20, 18, 200, 30
OFFSETS = [(0, 1), (1, 0), (1, 1), (1, -1), (0, 3), (3, 0), (3, 3), (3, -3), (0, 7), (7, 0), (7, 7), (7, -7)]
SOLVERS = {"lpqp": "0.84", "local-search": "0.74 (annealing)", "trws": "0.21"}
Array = NDArray[Any]
rows, columns = np.divmod(np.arange(HOLE * HOLE), HOLE)


def hide(mask: Array, random: np.random.Generator) -> tuple[Array, Array, Array]:
    """The image with 0 in a random square and ±1 elsewhere, what each node sees of it, and the nodes'
    labels."""
    top, left = random.integers(6, SIDE - HOLE - 6, 2)
    image = 2 * mask - 1
    image[top : top + HOLE, left : left + HOLE] = 0
    steps = np.arange(0, 2 * REACH + 1, 3)
    padded = np.pad(image, REACH, constant_values=-1)
    seen = padded[top + rows[:, None, None] + steps[:, None], left + columns[:, None, None] + steps]
    return image, seen.reshape(HOLE * HOLE, -1), mask[top + rows, left + columns]


def edges(down: int, across: int) -> Array:
    first = np.flatnonzero((rows + down < HOLE) & (columns + across >= 0) & (columns + across < HOLE))
    return np.column_stack([first, first + down * HOLE + across])


def leaves(seen: Array, labels: Array, depth: int) -> list[Any]:
    """The indicators of each image's leaves, in a tree grown on the training images."""
    tree = DecisionTreeClassifier(max_depth=depth, min_samples_leaf=200, max_features=40, random_state=0)
    tree.fit(np.concatenate(seen[:TRAINING]), np.concatenate(labels[:TRAINING]))
    identity = sparse.identity(tree.tree_.node_count, format="csr")
    return [identity[tree.apply(each)] for each in seen]


def run(data: Path) -> Result:
    random = np.random.default_rng(0)
    hidden = [hide(mask, random) for mask in silhouettes(data, SIDE)[: TRAINING + TEST]]
    images, seen, labels = (np.array(part) for part in zip(*hidden, strict=True))
    groups = [edges(*offset) for offset in OFFSETS]
    parts = [leaves(seen[:, ends[:, 0]], labels[:, ends] @ [2, 1], 6) for ends in groups]
    ends = np.concatenate(groups)
    X = [
        (own, ends, sparse.block_diag(each, "csr"))
        for own, *each in zip(leaves(seen, labels, 10), *parts, strict=True)
    ]
    model = crfkit.GraphCRF(learner="pseudo-likelihood", C=0.1).fit(X[:TRAINING], labels[:TRAINING])

    solved = [[crfkit.minimize(model.energy(x), solver=solver) for solver in SOLVERS] for x in X[TRAINING:]]
    energies = np.array([[solution.energy for solution in each] for each in solved])
    found = np.array([[solution.labels for solution in each] for each in solved])
    spread = np.ptp(energies, axis=1, keepdims=True)
    differs = spread[:, 0] > 1e-6
    scores = np.mean((energies.max(1, keepdims=True) - energies)[differs] / spread[differs], axis=0)
    best = np.sum(energies <= energies.min(1, keepdims=True) + 1e-6, axis=0)
    wrong = np.mean(found != labels[TRAINING:, None], axis=(0, 2))
    table = [
        [
            solver,
            f"{energies[:, k].mean():.2f}",
            str(best[k]),
            f"{scores[k]:.2f}",
            published,
            f"{wrong[k]:.1%}",
        ]
        for k, (solver, published) in enumerate(SOLVERS.items())
    ]

    def draw(figure: Any) -> None:
        chart, gallery = figure.subfigures(1, 2)
        bars(chart.subplots(), list(SOLVERS), {"score": scores.tolist()}, "score")
        for line, index in zip(gallery.subplots(3, 4), np.argsort(-spread[:, 0]), strict=False):
            shown = {"truth": labels[TRAINING + index]} | dict(zip(SOLVERS, found[index], strict=True))
            for axes, (name, filling) in zip(line, shown.items(), strict=True):
                image = images[TRAINING + index] / 2
                image[image == 0] = 2 * filling - 1
                axes.imshow(image, cmap="gray")
                axes.set(title=name, xticks=[], yticks=[])

    title = (
        f"{TEST} test images. The score runs from 0 for the worst energy to 1 for the best, over the "
        f"{differs.sum()} on which the solvers differ."
    )
    return Result(
        title, ["solver", "mean energy", "times best", "score", "published", "pixel error"], table, draw
    )
