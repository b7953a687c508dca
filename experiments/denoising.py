"""Part & Clamp and spanning trees against their baselines (Pletscher and Ong, 2012; Pletscher, Ong and
Buhmann, 2009). Horse silhouettes stand in for the four drawings of Kumar and Hebert, under that paper's kinds
of noise."""

from pathlib import Path
from typing import Any

import numpy as np

import crfkit

from .data import error, select, silhouettes
from .result import Result, bars

# For each noise, the means and deviations of two equally likely components of each label.
NOISES = {
    "bimodal": ([[0.08, 0.46], [0.55, 0.42]], [[0.03, 0.03], [0.02, 0.10]]),
    "unimodal": ([[0.0, 0.0], [1.0, 1.0]], [[0.6, 0.6], [0.6, 0.6]]),
}
# The published errors in percent: bimodal MAP and MPM, then unimodal.
PUBLISHED = {
    "pseudo-likelihood": [15.58, 11.86, 5.28, 4.13],
    "composite-likelihood": [12.02, 9.33, 4.43, 3.66],
    "contrastive-divergence": [7.01, 6.72, 2.39, 2.37],
    "part-and-clamp": [6.14, 5.32, 2.40, 2.40],
    "part-and-clamp-online": [5.16, 5.20, 2.40, 2.42],
    "spanning-trees": [5.69, 5.26, 2.33, 2.53],
}


def noisy(clean: Any, noise: str, random: np.random.Generator) -> Any:
    """The intensity at the nodes; a constant and the difference of the intensities at the edges."""
    component = random.integers(2, size=clean.shape)
    means, deviations = (np.array(values)[clean, component] for values in NOISES[noise])
    image = random.normal(means, deviations)
    differences = [np.abs(np.diff(image, axis=axis)) for axis in (0, 1)]
    return image[..., None], [np.dstack([np.ones_like(part), part]) for part in differences]


def run(data: Path) -> Result:
    masks, random = silhouettes(data, 64)[:60], np.random.default_rng(0)
    errors: dict[str, list[float]] = {learner: [] for learner in PUBLISHED}
    votes = []
    for noise in NOISES:
        pairs = [noisy(mask, noise, random) for mask in masks], masks
        train, test = select(pairs, range(10)), select(pairs, range(10, 60))
        for learner, found in errors.items():
            model = crfkit.GridCRF(learner=learner, C=0.1, unary="binary", pairwise="potts").fit(*train)
            found.append(100 * error(model, *test))
            found.append(100 * error(model.set_params(predictor="mpm", solver_iterations=60), *test))
        votes.append(100 * error(model.set_params(predictor="vote"), *test))
    rows = [
        [
            learner,
            *(f"{ours:.2f} ({theirs:.2f})" for ours, theirs in zip(found, PUBLISHED[learner], strict=True)),
        ]
        for learner, found in errors.items()
    ]
    rows.append(["spanning-trees, by vote", f"{votes[0]:.2f} (5.23)", "", f"{votes[1]:.2f} (2.63)", ""])

    def draw(figure: Any) -> None:
        for index, (axes, noise) in enumerate(zip(figure.subplots(1, 2), NOISES, strict=True)):
            series = {
                name: [found[2 * index + k] for found in errors.values()]
                for k, name in enumerate(["MAP", "MPM"])
            }
            bars(axes, list(errors), dict(series), f"test error (%), {noise} noise")

    header = ["learner", *(f"{noise}, {predictor}" for noise in NOISES for predictor in ("MAP", "MPM"))]
    title = "Error in percent on 50 images of 64×64, after training on 10. Published figures are in brackets."
    return Result(title, header, rows, draw)
