"""Spanning trees on multi-label classification (Pletscher, Ong and Buhmann, 2009)."""

from pathlib import Path
from typing import Any

import crfkit

from .data import error, tuned, yeast
from .result import Result, bars

METHODS: dict[str, tuple[dict[str, Any], str]] = {
    "3 spanning trees, MPM": ({"learner": "spanning-trees", "n_forests": 3, "predictor": "mpm"}, "19.98%"),
    "3 spanning trees, vote": ({"learner": "spanning-trees", "n_forests": 3, "predictor": "vote"}, ""),
    "3 spanning trees, MAP": ({"learner": "spanning-trees", "n_forests": 3}, ""),
    "pseudo-likelihood, MPM": ({"learner": "pseudo-likelihood", "predictor": "mpm"}, "21.27%"),
    "exact likelihood, MPM": ({"learner": "likelihood", "predictor": "mpm"}, ""),
    "exact max-margin": ({}, "20.23%"),
    "no edges, likelihood": ({"learner": "likelihood", "edges": None}, ""),
}


def run(data: Path) -> Result:
    (train, test), rows, errors = yeast(data), [], []
    for name, (options, published) in METHODS.items():
        model = tuned(crfkit.MultiLabelCRF(**options), train, (0.1, 0.3, 1.0, 3.0))
        errors.append(100 * error(model, *test))
        rows.append([name, f"{model.C:g}", f"{errors[-1]:.2f}%", published])
    return Result(
        "Yeast, with all pairs of the 14 labels joined.",
        ["method", "C", "label error", "published"],
        rows,
        lambda figure: bars(figure.subplots(), list(METHODS), {"error": errors}, "test label error (%)"),
    )
