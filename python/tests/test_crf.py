import json
import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

import crfkit
from crfkit import LaplacianCRF, Smoothness

LEARNERS = ["least-squares", "least-absolute", "max-margin", "hinge", "direct"]


def terraces(seed, count=8):
    """Two flat levels per example, seen through one noisy feature beside a useless one."""
    random = np.random.default_rng(seed)
    Y = [np.tile(np.repeat(random.normal(5, 2, 2), 6), (10, 1)) for _ in range(count)]
    X = [np.dstack([(y - 3) / 2 + random.laplace(0, 0.15, y.shape), random.normal(size=y.shape)]) for y in Y]
    return X, Y


@pytest.mark.parametrize("learner", LEARNERS)
def test_each_learner_finds_the_weights_and_gains_from_inference(learner):
    crf = LaplacianCRF(learner).fit(*terraces(0))
    assert [*crf.coef_, crf.intercept_] == pytest.approx([2, 0, 3], abs=0.25)
    X, Y = terraces(1)
    alone = np.abs(np.array(X) @ crf.coef_ + crf.intercept_ - Y).mean()
    assert np.abs(np.array(crf.predict(X)) - Y).mean() < 0.6 * alone


@pytest.mark.parametrize("consensus", ["admm", "dual-decomposition"])
def test_shards_reach_the_joint_optimum(consensus):
    data = terraces(0)
    whole = LaplacianCRF("least-absolute").fit(*data)
    split = LaplacianCRF("least-absolute", n_shards=4, consensus=consensus).fit(*data, client=None)
    assert split.dual_objective_ <= whole.objective_ == pytest.approx(split.objective_, rel=1e-3)


def test_it_learns_on_graphs_with_holes_in_the_truth():
    X, Y = terraces(0)
    columns = Smoothness.graph((10, 12), [(i, i + 12) for i in range(108)], 3.0)
    holed = [np.where(np.eye(10, 12), np.nan, y) for y in Y]
    items = [(x, columns) for x in X]
    assert LaplacianCRF("direct", learn_edges=True).fit(items, holed).score(items, holed) > 0.99


def test_it_follows_scikit_learn(tmp_path):
    X, Y = terraces(0)
    with pytest.raises(NotFittedError):
        LaplacianCRF().predict(X)
    search = GridSearchCV(LaplacianCRF(fit_intercept=False), {"C": np.array([1e-9, 1.0])}, cv=2).fit(X, Y)
    assert search.best_params_ == {"C": 1.0}

    crf = LaplacianCRF(sharing="rows", reweighting=(1, 0.5), random_state=3).fit(X, Y)
    assert crf.coef_.shape == (10, 2) and "sharing='rows'" in repr(crf)
    crf.save(tmp_path / "m.crf")
    assert crfkit.inspect(tmp_path / "m.crf")["task"] == "laplacian-crf"
    for twin in LaplacianCRF.load(tmp_path / "m.crf"), pickle.loads(pickle.dumps(crf)), clone(crf).fit(X, Y):
        assert twin.get_params() == crf.get_params()
        assert np.array_equal(twin.predict(X), crf.predict(X))


def test_defaults_are_the_librarys():
    defaults = json.loads(crfkit._native.defaults())
    assert LaplacianCRF()._settings() == defaults["crf"]
    assert crfkit.DepthEstimator()._settings() == defaults["depth"]
    assert crfkit.refine_depth.__kwdefaults__ == defaults["refine"] | {"threads": None}
    assert crfkit.minimize.__kwdefaults__["tolerance"] == defaults["tolerance"]


def test_bad_input_names_place_and_cause(tmp_path):
    X, Y = terraces(0, 2)
    for crf, data, words in [
        (LaplacianCRF(), (X, Y[:1]), "2 examples.*1"),
        (LaplacianCRF(), ([], []), "no examples"),
        (LaplacianCRF(), (X, [Y[0], Y[1].T]), r"Y\[1\].*\(12, 10\)"),
        (LaplacianCRF(), ([X[0], X[1] * np.nan], Y), r"X\[1\].*NaN"),
        (LaplacianCRF("best"), (X, Y), "max-margin"),
        (LaplacianCRF(C=-1), (X, Y), "C is -1"),
        (LaplacianCRF(C2=0.5), (X, Y), "must exceed C"),
        (LaplacianCRF(smoothing=-1), (X, Y), "-1"),
    ]:
        with pytest.raises(ValueError, match=words):
            crf.fit(*data)
    crf = LaplacianCRF().fit(X, Y)
    with pytest.raises(ValueError, match=r"X\[0\]"):
        crf.predict([X[0][..., :1]])
    with pytest.raises(FileNotFoundError, match="absent"):
        crf.save(tmp_path / "absent" / "m.crf")
