"""The two methods that Pletscher's thesis leaves as future work, against plain max-margin. Nothing is
published."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

import crfkit

from .data import error, letters, tuned, yeast
from .result import Result, bars


def run(data: Path) -> Result:
    with np.load(data / "scene/scene.npz") as file:
        scene = [(file[f"X_{part}"], file[f"y_{part}"]) for part in ("train", "test")]
    sets: dict[str, tuple[Any, Any]] = {
        "OCR, fold 1": (crfkit.ChainCRF(), letters(data, [1])),
        "scene": (crfkit.MultiLabelCRF(), scene),
        "yeast": (crfkit.MultiLabelCRF(), yeast(data)),
    }
    errors: dict[str, list[float]] = {"bcfw": [], "direct": [], "lp": [], "lpqp": []}
    rows = []
    for name, (model, (train, test)) in sets.items():
        fitted = {"bcfw": tuned(model, train, (0.03, 0.1, 0.3, 1.0))}
        fitted["direct"] = tuned(clone(model).set_params(learner="direct"), train, (0.03, 0.1, 0.3, 1.0))
        # The relaxations approximate the same objective, so they keep its C.
        for learner in "lp", "lpqp":
            fitted[learner] = clone(fitted["bcfw"]).set_params(learner=learner, max_iter=20).fit(*train)
        for learner, found in errors.items():
            found.append(100 * error(fitted[learner], *test))
        shares = (f"{fitted[learner].integral_share_:.1%}" for learner in ("lp", "lpqp"))
        rows.append([name, *(f"{found[-1]:.2f}%" for found in errors.values()), *shares])
    return Result(
        "Test error with exact prediction, and the share of the oracle's last answers that were labellings.",
        ["set", "max-margin", "direct", "LP", "LPQP", "integral, LP", "LPQP"],
        rows,
        lambda figure: bars(figure.subplots(), list(sets), dict(errors), "test error (%)"),
    )
