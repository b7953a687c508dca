"""Learns to find an object's box. The images are generated: a reddish patch among patches of other
colours."""

import numpy as np
from numpy.typing import NDArray

import crfkit

SIDE = 48
random = np.random.default_rng(0)


def scene() -> tuple[NDArray[np.float64], tuple[int, ...] | None]:
    """Colours with a constant beside them, which lets a box pay for its area, and the box if there is one."""
    image, box = np.full((SIDE, SIDE, 3), 0.4), None
    for colour in [0.2, 0.7, 0.3], [0.3, 0.3, 0.8], [0.8, 0.8, 0.7], [0.8, 0.3, 0.2]:
        (top, left), (height, width) = random.integers(0, SIDE - 20, 2), random.integers(8, 20, 2)
        box = (top, left, top + height, left + width) if random.random() < 0.85 else None
        if box is not None:
            image[top : top + height, left : left + width] = colour
    return np.dstack([random.normal(image, 0.2), np.ones((SIDE, SIDE))]), box


X, Y = zip(*(scene() for _ in range(80)), strict=True)
model = crfkit.BoxLocalizer(C=0.01).fit(X[:40], Y[:40])
print("found", model.predict(X[40:41])[0], "for", Y[40] and tuple(map(int, Y[40])))
print(f"mean intersection over union on new images: {model.score(X[40:], Y[40:]):.2f}")
assert model.score(X[40:], Y[40:]) > 0.8
