"""From the log-loss to max-margin (Pletscher, Ong and Buhmann, "Entropy and Margin Maximization for
Structured Output Learning", 2010), with and without hidden states."""

from pathlib import Path
from typing import Any

from sklearn.base import clone

import crfkit

from .data import error, letters, tuned
from .result import Result

BETAS = 0.1, 1.0, 10.0, 100.0


def run(data: Path) -> Result:
    train, test = letters(data, [1])
    models = {"log-loss": crfkit.ChainCRF(learner="likelihood")}
    models |= {f"β = {beta:g}": crfkit.ChainCRF(learner="softmax-margin", beta=beta) for beta in BETAS}
    models["max-margin"] = crfkit.ChainCRF()
    rows, errors = [], []
    for name, model in models.items():
        best = tuned(model, train, (0.03, 0.1, 0.3, 1.0, 3.0))
        hidden = clone(best).set_params(n_states=2).fit(*train)
        errors.append([100 * error(best, *test), 100 * error(hidden, *test)])
        rows.append([name, f"{best.C:g}", *(f"{value:.1f}%" for value in errors[-1])])

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        axes.plot(list(models), errors, "o-", label=["one state for each letter", "two"])
        axes.set_ylabel("test letter error (%)")
        axes.legend()

    title = "OCR, trained on fold 1. No published figure is at hand to compare with."
    return Result(title, ["loss", "C", "letter error", "with two hidden states"], rows, draw)
