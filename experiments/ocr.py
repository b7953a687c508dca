"""BCFW against the baselines (Lacoste-Julien, Jaggi, Schmidt and Pletscher, 2013; Osokin et al., 2016)."""

from pathlib import Path
from typing import Any

import crfkit

from .data import error, letters
from .result import Result

PLAIN: dict[str, Any] = {"gap_sampling": False, "pairwise_steps": False, "proximal": False}
METHODS: dict[str, dict[str, Any]] = {
    "subgradient": {"learner": "subgradient", "averaging": False},
    "subgradient, averaged": {"learner": "subgradient"},
    "1-slack cutting plane": {"learner": "cutting-plane"},
    "BCFW": PLAIN | {"averaging": False},
    "BCFW, averaged": PLAIN,
    "+ gap sampling": PLAIN | {"gap_sampling": True},
    "+ pairwise steps": {"proximal": False},
    "+ proximal term (default)": {},
}
LAMBDAS, PASSES = (0.01, 0.001), 50


def run(data: Path) -> Result:
    train, test = letters(data, range(1, 10))

    def fit(weight: float, options: dict[str, Any]) -> crfkit.ChainCRF:
        C = 1 / (weight * len(train[0]))
        return crfkit.ChainCRF(C=C, normalize_loss=True, tol=0, max_iter=PASSES, **options).fit(*train)

    models = {weight: {name: fit(weight, options) for name, options in METHODS.items()} for weight in LAMBDAS}
    rows = []
    for name in METHODS:
        cells = [
            (weight * fitted[name].objective_, error(fitted[name], *test))
            for weight, fitted in models.items()
        ]
        rows.append([name, *(text for value, wrong in cells for text in (f"{value:.4f}", f"{wrong:.1%}"))])

    def draw(figure: Any) -> None:
        for axes, (weight, fitted) in zip(figure.subplots(1, 2), models.items(), strict=True):
            bound = max(model.dual_objective_ or 0 for model in fitted.values())
            for name, model in fitted.items():
                axes.loglog(model.passes_curve_, weight * (model.objective_curve_ - bound), label=name)
            axes.set(title=f"λ = {weight}", xlabel="passes", ylabel="objective above the best bound")
        axes.legend(fontsize="small")

    header = [
        "method",
        *(text for weight in LAMBDAS for text in (f"objective, λ = {weight}", "letter error")),
    ]
    title = (
        f"OCR, folds 1-9, after {PASSES} passes. The paper gives curves only: averaged BCFW leads, BCFW "
        "beats the cutting plane, and plain subgradient steps are poor at small λ."
    )
    return Result(title, header, rows, draw)
