"""Segmenting and denoising, from Python and through the command."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import crfkit

BACKBONE = Path(__file__).parents[2] / "crates/crfkit/tests/format-1/backbone"
COLOURS = np.array([[90, 120, 90], [170, 90, 80], [80, 90, 170]])


def scene(seed, classes=2):
    """A noisy photo with a disc of each class, and its classes."""
    random, (rows, columns) = np.random.default_rng(seed), np.indices((40, 56))
    labels = np.zeros((40, 56), np.uint8)
    for label in range(1, classes):
        labels[
            np.hypot(rows - random.integers(14, 26), columns - random.integers(-3, 3) - 18 * label) < 9
        ] = label
    return random.normal(COLOURS[labels], 25).clip(0, 255).astype(np.uint8), labels


def folder(root, pairs, names=("images", "masks")):
    for index, pair in enumerate(pairs):
        for name, image in zip(names, pair, strict=True):
            (root / name).mkdir(parents=True, exist_ok=True)
            (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(
                root / name / f"{index}.png"
            )
    return root


def command(place, line):
    return subprocess.run(
        [sys.executable, "-m", "crfkit", *line.split(), "--json"], cwd=place, capture_output=True, text=True
    )


def palette(labels):
    image = Image.fromarray(labels).convert("P")
    image.putpalette([0, 0, 0, 200, 30, 30, 30, 30, 200])
    return image


def test_masks_of_any_kind_give_one_segmenter(tmp_path):
    scenes, (photo, truth) = [scene(seed) for seed in range(3)], scene(9)
    kinds = {
        "ones": lambda mask: mask,
        "bytes": lambda mask: mask * 255,
        "bits": lambda mask: mask > 0,
        "palette": palette,
        "rgb": lambda mask: np.dstack([mask * 255] * 3),
        "wide": lambda mask: mask.astype(np.uint16),
    }
    models = [
        crfkit.Segmenter().fit(folder(tmp_path / name, [(x, kind(y)) for x, y in scenes]))
        for name, kind in kinds.items()
    ]
    masks = [model.predict(photo) for model in models]
    assert all(np.array_equal(mask > 0, masks[0] > 0) for mask in masks) and masks[1].max() == 255
    assert np.mean(masks[0] == truth) > 0.98 and models[0].evaluate(tmp_path / "bytes") == models[1].evaluate(
        tmp_path / "ones"
    )


@pytest.mark.parametrize(
    ("classes", "options"),
    [(3, {}), (2, {"loss": "label-count"}), (2, {"loss": "overlap"}), (2, {"backbone": BACKBONE})],
)
def test_a_segmenter_learns_saves_and_scores(classes, options, tmp_path):
    pairs = [scene(seed, classes) for seed in range(4)]
    for _, labels in pairs:
        labels[:4] = 255
    model = crfkit.Segmenter(**options).fit(folder(tmp_path / "train", pairs[:3]))
    scores, found = (
        model.evaluate(folder(tmp_path / "test", pairs[3:], ("images", "labels"))),
        model.predict(pairs[3][0])[4:],
    )
    truth = pairs[3][1][4:]
    ious = [
        np.sum((found == k) & (truth == k)) / np.sum((found == k) | (truth == k))
        for k in range(classes == 2, classes)
    ]
    assert scores["iou"] == pytest.approx(np.mean(ious)) and scores["iou"] > 0.75
    assert scores["count_error"] == pytest.approx(abs(np.mean(found > 0) - np.mean(truth > 0)))
    model.save(tmp_path / "m.crf")
    for copy in (
        pickle.loads(pickle.dumps(model)),
        crfkit.Segmenter.load(tmp_path / "m.crf", backbone=model.backbone),
    ):
        assert copy.evaluate(tmp_path / "test") == scores


def test_the_command_segments_and_protects_the_truth(tmp_path):
    folder(tmp_path / "set", [scene(seed) for seed in range(2)])
    assert json.loads(command(tmp_path, "segment train set -o m.crf").stdout)["classes"] == [0, 1]
    assert json.loads(command(tmp_path, "segment eval m.crf set").stdout)["iou"] > 0.85
    assert command(tmp_path, "segment predict m.crf set/images/0.png -o out").returncode == 0
    mask = crfkit.Segmenter.load(tmp_path / "m.crf").predict(scene(0)[0])
    assert np.array_equal(Image.open(tmp_path / "out/0.png"), mask)
    assert np.array_equal(
        (np.array(Image.open(tmp_path / "out/0.overlay.png")) != scene(0)[0]).any(2), mask > 0
    )
    assert "its truth" in command(tmp_path, "segment predict m.crf set/images/0.png -o set/masks").stderr
    assert "without a backbone" in command(tmp_path, f"segment eval m.crf set --backbone {BACKBONE}").stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda mask: mask[:20], r"0\.png: the mask has shape \[20, 56\]"),
        (lambda mask: mask * 0, "need two classes"),
        (lambda mask: COLOURS[mask].astype(np.uint8), "row 0, column 0 is a colour"),
        (lambda mask: np.arange(mask.size).astype(np.uint8).reshape(mask.shape), "were they smoothed"),
    ],
)
def test_bad_masks_are_named(change, message, tmp_path):
    photo, mask = scene(0)
    with pytest.raises(ValueError, match=message):
        crfkit.Segmenter().fit(folder(tmp_path, [(photo, change(mask))]))


def test_an_object_is_cut_out_from_a_box_or_from_scribbles(tmp_path):
    photo, truth = scene(0)
    marks = np.zeros_like(truth)
    marks[:3], marks[18:22, 15:21] = 1, 2
    for found in crfkit.cut_out(photo, (3, 3, 37, 33)), crfkit.cut_out(photo, scribbles=marks):
        assert np.mean(found == truth) > 0.98
    with pytest.raises(ValueError, match="nothing is known to be background"):
        crfkit.cut_out(photo, (0, 0, 40, 56))
    Image.fromarray(photo).save(tmp_path / "a.png")
    assert command(tmp_path, "segment cut a.png --box 3,37,3,33 -o m.png").returncode == 0
    assert np.array_equal(np.array(Image.open(tmp_path / "m.png")) > 0, crfkit.cut_out(photo, (3, 3, 37, 33)))


@pytest.mark.parametrize("values", [(0, 255, 255), (60, 130, 200)])
def test_denoisers_learn_binary_and_grey_images(values, tmp_path):
    random = np.random.default_rng(0)
    clean = [np.array(values, np.uint8)[scene(seed, 3)[1]] for seed in range(3)]
    # The last is wider than a tile.
    clean[2] = np.tile(clean[2], 3)
    noisy = [
        random.normal(image, 120 if values[0] == 0 else 25).clip(0, 255).astype(np.uint8) for image in clean
    ]
    pairs, names = list(zip(noisy, clean, strict=True)), ("noisy", "clean")
    model = crfkit.Denoiser().fit(folder(tmp_path / "train", pairs[:2], names))
    folder(tmp_path / "test", pairs[2:], names)
    for estimate in "map", "mmse":
        scores = model.set_params(estimate=estimate).evaluate(tmp_path / "test")
        assert scores["psnr"] > scores["noisy_psnr"] + 6
    model.save(tmp_path / "m.crf")
    assert command(tmp_path, "denoise predict m.crf test/noisy/0.png -o out").returncode == 0
    found = model.predict(noisy[2])
    assert np.array_equal(Image.open(tmp_path / "out/0.png"), found)
    assert (set(found.ravel()) == {0, 255}) == (values[0] == 0)


def test_smoothing_removes_specks_and_keeps_edges():
    clean = np.kron(np.eye(2, dtype=np.uint8), np.full((10, 20), 200, np.uint8))
    noisy = clean.copy()
    noisy[3:7:2, 3:37:5] = 255
    assert np.array_equal(crfkit.smooth(noisy, 0.4), clean) and np.array_equal(crfkit.smooth(noisy, 0), noisy)
