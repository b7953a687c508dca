"""Training for the label count against training for Hamming loss (Pletscher and Kohli, 2012).

The paper's 151 GrabCut images and its mitochondria are not public, so three other sets stand in.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import gaussian_filter
from sklearn.mixture import GaussianMixture

import crfkit

from .data import Pairs, error, picture, select, tuned
from .result import Result, bars

Array = NDArray[np.float64]
SIDE, COSTS = 64, (0.1, 1.0, 10.0, 100.0, 1000.0)


def item(image: Array, extra: list[Array]) -> Any:
    """Colours and other planes at the nodes; a constant and the likeness of the colours at the edges."""
    differences = [np.square(np.diff(image, axis=axis)).sum(-1) for axis in (0, 1)]
    scale = 2 * np.mean([part.mean() for part in differences])
    edges = [np.dstack([np.ones_like(part), np.exp(-part / scale)]) for part in differences]
    return np.dstack([image - 0.5, *extra]), edges


def posteriors(inside: Array, outside: Array) -> Any:
    """A function from a colour image to the log-odds and the posterior of two colour mixtures."""
    mixtures = [
        GaussianMixture(5, random_state=0, reg_covar=1e-3).fit(pixels[:: len(pixels) // 5000 + 1])
        for pixels in (inside, outside)
    ]

    def planes(image: Array) -> list[Array]:
        near, far = (each.score_samples(image.reshape(-1, 3)).reshape(image.shape[:2]) for each in mixtures)
        odds = np.clip(near - far, -5, 5)
        return [odds / 5, np.tanh(odds / 2)]

    return planes


def horses(data: Path) -> list[tuple[Pairs, Pairs]]:
    paths = sorted((data / "horses/images").glob("*.png"))
    images = [picture(path, "RGB", SIDE) for path in paths]
    masks = [(picture(data / "horses/masks" / path.name, "L", SIDE) > 0.5).astype(int) for path in paths]
    pixels = [np.concatenate([images[n][masks[n] == label] for n in range(200)]) for label in (1, 0)]
    colours = posteriors(*pixels)

    def describe(image: Array) -> Any:
        rows, columns = np.meshgrid(*(np.linspace(-1, 1, n) for n in image.shape[:2]), indexing="ij")
        return item(image, [*colours(image), rows, rows**2, columns**2])

    pairs = [describe(image) for image in images], masks
    return [(select(pairs, range(200)), select(pairs, range(200, len(paths))))]


def mitochondria(data: Path) -> list[tuple[Pairs, Pairs]]:
    """Sections at half size, each cut into four."""
    pairs: Pairs = [], []
    for path in sorted((data / "mitochondria/images").glob("*.png")):
        grey, mask = picture(path, "L", 256), picture(data / "mitochondria/masks" / path.name, "L", 256) > 0.5
        grey = (grey - grey.mean()) / grey.std()
        means = [gaussian_filter(grey, sigma) for sigma in (1, 2, 4, 8)]
        spreads = [np.sqrt(gaussian_filter((grey - means[0]) ** 2, sigma)) for sigma in (2, 4)]
        planes = np.dstack([*means, *(mean**2 for mean in means), *(4 * spread - 1.5 for spread in spreads)])
        for tile in (np.s_[top : top + 128, left : left + 128] for top in (0, 128) for left in (0, 128)):
            pairs[0].append(item(means[0][tile][..., None] / 4 + 0.5, [planes[tile]]))
            pairs[1].append(mask[tile].astype(int))
    return [(select(pairs, range(48)), select(pairs, range(48, len(pairs[0]))))]


def grabcut(data: Path) -> list[tuple[Pairs, Pairs]]:
    """Each image's colour mixtures come from inside and outside its box. There are four random splits."""
    pairs: Pairs = [], []
    boxes = np.genfromtxt(data / "grabcut/boxes.tsv", dtype=str, skip_header=1)
    for name, sides in zip(boxes[:, 0], boxes[:, -4:].astype(float), strict=True):
        path = next((data / "grabcut/images").glob(f"{Path(name).stem}.*"))
        image, mask = (
            picture(path, "RGB", SIDE),
            picture(data / "grabcut/masks" / f"{path.stem}.png", "L", SIDE),
        )
        left, top, right, bottom = np.round(sides * SIDE / max(Image.open(path).size)).astype(int)
        inside = np.zeros(mask.shape, bool)
        inside[max(top, 1) : min(bottom, len(mask) - 1), max(left, 1) : min(right, mask.shape[1] - 1)] = True
        pairs[0].append(item(image, [*posteriors(image[inside], image[~inside])(image), 1.0 - inside]))
        pairs[1].append((mask > 0.5).astype(int))
    orders = (np.random.default_rng(seed).permutation(len(boxes)) for seed in range(4))
    return [(select(pairs, order[:25]), select(pairs, order[25:])) for order in orders]


def count_errors(model: Any, X: Any, Y: Any) -> Array:
    return np.array([abs(found.mean() - y.mean()) for found, y in zip(model.predict(X), Y, strict=True)])


def count_error(model: Any, X: Any, Y: Any) -> float:
    return float(count_errors(model, X, Y).mean())


def run(data: Path) -> Result:
    sets, rows = {"horses": horses, "mitochondria": mitochondria, "GrabCut": grabcut}, []
    means: dict[str, list[float]] = {"hamming": [], "label-count": []}
    for name, load in sets.items():
        splits, counts, wrong = load(data), {}, {}
        for loss, measure in ("hamming", error), ("label-count", count_error):
            model = crfkit.GridCRF(
                unary="binary", pairwise="submodular", loss=loss, normalize_loss=True, max_iter=50
            )
            fitted = [(tuned(model, train, COSTS, measure), *test) for train, test in splits]
            counts[loss] = np.concatenate([count_errors(*each) for each in fitted])
            wrong[loss] = np.mean([error(*each) for each in fitted])
            means[loss].append(100 * counts[loss].mean())
        wins = np.mean(counts["label-count"] < counts["hamming"])
        shares = *(errors.mean() for errors in counts.values()), *wrong.values(), wins
        rows.append([name, *(f"{share:.1%}" for share in shares)])
    header = [
        "set",
        "count error, Hamming-trained",
        "count-trained",
        "pixel error, Hamming-trained",
        "count-trained",
    ]
    title = (
        "Test errors as shares of an image. Published: the count-trained model wins on 66.2% of the images."
    )
    return Result(
        title,
        [*header, "images won by count training"],
        rows,
        lambda figure: bars(figure.subplots(), list(sets), dict(means), "test count error (% of the image)"),
    )
