"""Predicts and designs the side chains of a protein, each as one discrete energy with a proof of its optimum.

The protein is generated: a helix whose side chains are single beads, with a toy force field. For a real
instance in the UAI, WCSP or CFN format, use `crfkit.read_energy`.
"""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

import crfkit

RESIDUES, ROTAMERS = 30, 6
# Each amino acid's reach, radius and charge.
ACIDS = {"A": (1.5, 1.5, 0), "L": (2.6, 2.1, 0), "F": (3.4, 2.4, 0), "K": (3.8, 1.8, 1), "E": (3.2, 1.8, -1)}
random = np.random.default_rng(0)
turns = np.radians(100) * np.arange(RESIDUES)
outward = np.column_stack([np.cos(turns), np.sin(turns), np.zeros(RESIDUES)])
backbone = 2.3 * outward + np.outer(np.arange(RESIDUES), [0, 0, 1.5])
directions = outward[:, None] + random.normal(0, 0.5, (RESIDUES, ROTAMERS, 3))
directions /= np.linalg.norm(directions, axis=2, keepdims=True)


def beads(residue: int, acids: str) -> NDArray[np.float64]:
    """The position, radius and charge of each rotamer of each acid."""
    rows = [
        [*(backbone[residue] + reach * direction), radius, charge]
        for reach, radius, charge in map(ACIDS.__getitem__, acids)
        for direction in directions[residue]
    ]
    return np.array(rows)


def solve(choices: list[str]) -> tuple[str, float]:
    """The best sequence when each residue may be any of its `choices`, and its energy."""
    states = [beads(residue, acids) for residue, acids in enumerate(choices)]
    edges, tables = [(i, j) for i, j in combinations(range(RESIDUES), 2) if j - i <= 4], []
    for i, j in edges:
        first, second = states[i][:, None], states[j][None]
        distance = np.linalg.norm(first[..., :3] - second[..., :3], axis=2)
        closeness = ((first[..., 3] + second[..., 3]) / distance) ** 6
        tables.append(
            np.minimum(closeness**2 - 2 * closeness, 10) + 2 * first[..., 4] * second[..., 4] / distance
        )
    unary = [0.2 * each[:, 3] for each in states]
    solution = crfkit.minimize(crfkit.DiscreteEnergy.graph(unary, edges, tables), time_limit=30)
    print(f"  energy {solution.energy:.2f}, at least {solution.lower_bound:.2f}: {solution.status}")
    return "".join(
        acids[label // ROTAMERS] for acids, label in zip(choices, solution.labels, strict=True)
    ), solution.energy


print("prediction, for a given sequence")
native, predicted = solve(list(random.choice(list(ACIDS), RESIDUES)))
print("design, in which every third residue is free")
sequence, designed = solve(["".join(ACIDS) if place % 3 == 0 else acid for place, acid in enumerate(native)])
print(f"{native} became\n{sequence}")
assert designed <= predicted
