"""MAP against MMSE under a right and a wrong model (Pletscher, Nowozin, Kohli and Rother, "Putting MAP back
on the Map", 2011). Generated signals stand in for the paper's images, so that inference is exact."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import crfkit

from .result import Result, bars

LEVELS, LENGTH, TRAINING, TEST, RUNS = 8, 40, 200, 2000, 6
COLUMNS = ["likelihood, MAP", "MPM", "MMSE", "MMSE, rounded", "max-margin, MAP"]
Signals = NDArray[np.int64]
levels = np.arange(LEVELS)


def observe(clean: Signals, random: np.random.Generator) -> Signals:
    return np.asarray(np.rint(random.normal(clean, 1.5)).clip(0, LEVELS - 1), np.int64)


def sample(unary: NDArray[np.float64], random: np.random.Generator) -> Signals:
    """Exact draws from chains with these costs and the true edges, by filtering forward and sampling
    backward."""
    table, beliefs = np.exp(-np.minimum(3.0 * np.abs(levels[:, None] - levels), 4)), np.exp(-unary)
    for t in range(1, LENGTH):
        beliefs[:, t] *= (beliefs[:, t - 1] / beliefs[:, t - 1].sum(1, keepdims=True)) @ table
    drawn, ahead = np.zeros(unary.shape[:2], np.int64), np.ones(LEVELS)
    for t in reversed(range(LENGTH)):
        sums = np.cumsum(beliefs[:, t] * ahead, axis=1)
        drawn[:, t] = (sums < random.random((len(sums), 1)) * sums[:, -1:]).sum(1)
        ahead = table[drawn[:, t]]
    return drawn


def right(random: np.random.Generator) -> tuple[Signals, Signals]:
    observed = observe(sample(np.zeros((TRAINING + TEST, LENGTH, LEVELS)), random), random)
    return observed, sample((levels - observed[..., None]) ** 2 / 4.5, random)


def wrong(random: np.random.Generator) -> tuple[Signals, Signals]:
    rate, phase = random.uniform([0.1, 0], [0.4, 2 * np.pi], (TRAINING + TEST, 2)).T[..., None]
    clean = np.rint(3.5 + 3.5 * np.sin(rate * np.arange(LENGTH) + phase)).astype(np.int64)
    return observe(clean, random), clean


def errors(observed: Signals, clean: Signals) -> list[float]:
    X = np.eye(LEVELS, dtype=np.float32)[np.abs(levels - observed[..., None])]
    form: dict[str, Any] = {
        "unary": "shared",
        "pairwise": "distance",
        "fit_intercept": False,
        "C": 1000 / TRAINING,
    }
    likelihood = crfkit.ChainCRF(learner="likelihood", **form).fit(X[:TRAINING], clean[:TRAINING])
    margin = crfkit.ChainCRF(loss="squared", normalize_loss=True, **form).fit(X[:TRAINING], clean[:TRAINING])
    shares = np.array(likelihood.predict_proba(X[TRAINING:]))
    means = shares @ levels
    found = (
        likelihood.predict(X[TRAINING:]),
        shares.argmax(-1),
        means,
        np.rint(means),
        margin.predict(X[TRAINING:]),
    )
    return [float(np.mean((np.array(each) - clean[TRAINING:]) ** 2)) for each in found]


def run(_: Path) -> Result:
    means = {
        name: np.mean([errors(*draw(np.random.default_rng(seed))) for seed in range(RUNS)], axis=0).tolist()
        for name, draw in (("right", right), ("wrong", wrong))
    }
    return Result(
        f"Test mean squared error, the mean of {RUNS} runs. Published: under a wrong model, max-margin with "
        "MAP beats likelihood with any predictor.",
        ["model", *COLUMNS],
        [[name, *(f"{value:.2f}" for value in values)] for name, values in means.items()],
        lambda figure: bars(figure.subplots(), COLUMNS, means, "test mean squared error"),
    )
