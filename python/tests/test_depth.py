import json
import pickle
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.model_selection import GridSearchCV

import crfkit
from crfkit import DepthEstimator

QUICK = {"features": "texture", "grid": (12, 16), "learner": "least-absolute"}
SAVED = Path(__file__).parents[2] / "crates/crfkit/tests/format-1"


def rooms(seeds):
    return tuple(map(list, zip(*(crfkit.render_scene(seed, (48, 64)) for seed in seeds), strict=True)))


def command(*words):
    line = [sys.executable, "-m", "crfkit", *map(str, words), "--json"]
    return json.loads(subprocess.check_output(line))


def test_arrays_folders_and_the_command_give_one_model(tmp_path):
    X, y = rooms(range(8))
    (pairs := tmp_path / "pairs").mkdir()
    for index, (photo, depth) in enumerate(zip(X, y, strict=True)):
        Image.fromarray(photo).save(pairs / f"{index}.png")
        np.save(pairs / f"{index}.npy", depth)
    options = [word for name in ("features", "learner") for word in (f"--{name}", QUICK[name])]
    command("depth", "train", pairs, "-o", tmp_path / "command.crf", "--grid", "12,16", *options)
    for data in (X, y), (pairs,), (sorted(pairs.glob("*.png")), sorted(pairs.glob("*.npy"))):
        DepthEstimator(**QUICK).fit(*data).save(tmp_path / "python.crf")
        assert (tmp_path / "python.crf").read_bytes() == (tmp_path / "command.crf").read_bytes()

    model = DepthEstimator.load(tmp_path / "command.crf")
    command("depth", "predict", tmp_path / "python.crf", pairs / "0.png", "-o", tmp_path)
    assert np.array_equal(np.load(tmp_path / "0.npy"), model.predict(X[:1])[0])
    rel = np.mean([np.mean(abs(p - t) / t) for p, t in zip(model.predict(X), y, strict=True)])
    assert command("depth", "eval", tmp_path / "python.crf", pairs)["rel"] == pytest.approx(rel, rel=1e-5)
    assert model.evaluate(X, y)["rel"] == pytest.approx(rel, rel=1e-5)


def test_it_follows_scikit_learn():
    X, y = rooms(range(12))
    search = GridSearchCV(DepthEstimator(**QUICK), {"C": [1e-9, 0.01]}, cv=2).fit(X, y)
    assert search.best_params_ == {"C": 0.01}
    model = search.best_estimator_
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(X[:2]), model.predict(X[:2]))
    same = [
        X[0],
        X[0] / 255,
        X[0].astype(np.uint16) * 257,
        np.dstack([X[0], X[0][..., 0]]),
        Image.fromarray(X[0]),
    ]
    assert all(np.array_equal(depth, model.predict(X[:1])[0]) for depth in model.predict(same))


def test_a_backbone_comes_from_a_folder_or_by_name(monkeypatch):
    asked = []
    hub = types.SimpleNamespace(snapshot_download=lambda name, **_: asked.append(name) or SAVED / "backbone")
    monkeypatch.setitem(sys.modules, "huggingface_hub", hub)
    for backbone in SAVED / "backbone", "someone/tiny":
        model = pickle.loads(pickle.dumps(DepthEstimator.load(SAVED / "backbone.crf", backbone)))
        assert model.predict([SAVED / "photo.png"])[0] == pytest.approx(
            np.load(SAVED / "backbone.npy"), rel=5e-3
        )
    assert asked == ["someone/tiny"]
    with pytest.raises(ValueError, match="hf download"):
        DepthEstimator.load(SAVED / "backbone.crf").predict([SAVED / "photo.png"])


def test_bad_input_names_place_and_cause(tmp_path):
    X, y = rooms(range(2))
    for data, words in [
        ((X, y[:1]), "2 photos.*1"),
        ((X, [y[0], y[1].T]), "pair 1.*orientation"),
        ((X, [y[0], (y[1] * 1000).astype(np.uint16)]), r"y\[1\].*depth_scale"),
        (([X[0], X[1].astype(float)], y), r"X\[1\].*0 to 1"),
    ]:
        with pytest.raises(ValueError, match=words):
            DepthEstimator(**QUICK).fit(*data)
    with pytest.raises(FileNotFoundError, match="absent"):
        DepthEstimator().fit(tmp_path / "absent")


def test_refining_removes_outliers_and_upsamples_in_any_unit():
    photo, truth = crfkit.render_scene(0)
    random = np.random.default_rng(0)
    spoiled = np.where(random.random(truth.shape) < 0.05, random.uniform(1, 9, truth.shape), truth)
    spoiled[random.random(truth.shape) < 0.3] = 0
    for measured in spoiled, truth.reshape(48, 4, 64, 4).mean((1, 3)):
        refined = crfkit.refine_depth(measured, photo)
        assert np.mean(abs(refined - truth) / truth) < 0.007
        assert np.mean(abs(crfkit.refine_depth(measured * 1000, photo) / 1000 - refined)) < 1e-3


def test_files_agree_with_pillow_and_numpy(tmp_path):
    depth = np.array([[1.5, np.nan], [65.535, 0.001]])
    crfkit.write_depth(tmp_path / "d.png", depth, 1000)
    assert np.asarray(Image.open(tmp_path / "d.png")).tolist() == [[1500, 0], [65535, 1]]
    assert crfkit.read_depth(tmp_path / "d.png", 1000) == pytest.approx(depth, nan_ok=True)
    assert np.array_equal(crfkit.read_photo(SAVED / "photo.png"), Image.open(SAVED / "photo.png"))
    crfkit.write_point_cloud(tmp_path / "d.ply", depth, (1, 1, 0, 0))
    assert b"element vertex 3\n" in (tmp_path / "d.ply").read_bytes()
    with pytest.raises(ValueError, match="scale"):
        crfkit.write_depth(tmp_path / "far.png", depth, 5000)
    assert not (tmp_path / "far.png").exists()
    assert crfkit.texture_features(np.zeros((8, 12), np.uint8)).shape == (2, 3, 102)
