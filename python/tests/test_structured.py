"""The estimators of discrete models."""

import _thread
import pickle
import threading
import time

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import crfkit


def blobs(shape=(8,), labels=3, count=24, seed=0):
    """Labels in runs of two along each axis, and a noisy indicator of each."""
    random = np.random.default_rng(seed)
    Y = [
        np.kron(random.integers(labels, size=[n // 2 for n in shape]), np.ones([2] * len(shape), int))
        for _ in range(count)
    ]
    return [np.eye(labels)[y] + random.normal(0, 0.4, (*shape, labels)) for y in Y], Y


def graphs():
    X, Y = blobs()
    ring = np.column_stack([np.arange(8), (np.arange(8) + 1) % 8])
    return [(x, ring, np.eye(2)[np.arange(8) % 2]) for x in X], Y


def boxes():
    random = np.random.default_rng(0)
    Y = [(top, left, top + 3, left + 4) for top, left in random.integers(5, size=(12, 2)).tolist()] + [None]
    X = [random.normal(-1, 0.2, (9, 9, 1)) for _ in Y]
    for x, (top, left, bottom, right) in zip(X, Y[:-1], strict=False):
        x[top:bottom, left:right] += 2
    return X, Y


def rows(**options):
    return make_classification(200, 8, n_informative=5, random_state=0, class_sep=1.5, **options)


CASES = {
    "chain": (crfkit.ChainCRF(learner="likelihood", classes=4), blobs()),
    "graph": (crfkit.GraphCRF(class_weight={0: 2.0, 1: 1.0, 2: 1.0}), graphs()),
    "grid": (crfkit.GridCRF(neighbours=8, directional=True, learner="spanning-trees"), blobs((4, 6))),
    "volume": (crfkit.GridCRF(pairwise="submodular", unary="binary"), blobs((2, 4, 4), 2)),
    "classifier": (crfkit.Classifier(class_weight="balanced", bounds=(-2.0, None)), rows()),
    "labels": (crfkit.MultiLabelCRF(C=0.1), make_multilabel_classification(200, n_classes=4, random_state=0)),
    "boxes": (crfkit.BoxLocalizer(), boxes()),
}


def same(first, second):
    return all(np.array_equal(a, b) for a, b in zip(first, second, strict=True))


@pytest.mark.parametrize("name", CASES)
def test_estimators_clone_pickle_save_and_search(name, tmp_path):
    blank, (X, Y) = CASES[name]
    with pytest.raises(NotFittedError):
        clone(blank).predict(X)
    model = clone(blank).fit(X, Y)
    assert model.score(X, Y) > 0.8 and model.status_ == "optimal" and type(model).__name__ in repr(model)
    assert model.objective_curve_[-1] == model.objective_ >= model.dual_objective_curve_[-1]
    model.save(tmp_path / "one.crf")
    clone(blank).set_params(n_jobs=1).fit(X, Y).save(tmp_path / "other.crf")
    assert (tmp_path / "one.crf").read_bytes() == (tmp_path / "other.crf").read_bytes()
    assert crfkit.inspect(tmp_path / "one.crf")["settings"]["learner"] == model.learner
    for copy in pickle.loads(pickle.dumps(model)), type(model).load(tmp_path / "one.crf"):
        assert copy.get_params() == model.get_params() and same(copy.predict(X), model.predict(X))
    assert GridSearchCV(blank, {"C": [1e-7, 1.0]}, cv=2, error_score="raise").fit(X, Y).best_score_ > 0.7


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [crfkit.Classifier(tol=1e-3), crfkit.Classifier(learner="likelihood")],
    expected_failed_checks=lambda _: dict.fromkeys(
        [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")],
        "training stops at a tolerance",
    ),
)
def test_the_classifier_passes_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_classifier_matches_liblinear_and_logistic_regression(classes):
    X, y = rows(n_classes=classes)
    svm = {"loss": "hinge"} if classes == 2 else {"multi_class": "crammer_singer"}
    peers = {
        "bcfw": LinearSVC(C=0.1, fit_intercept=False, tol=1e-9, max_iter=10**6, **svm),
        "likelihood": LogisticRegression(C=0.1, fit_intercept=False, tol=1e-9),
    }
    for learner, peer in peers.items():
        ours = crfkit.Classifier(learner=learner, C=0.1, fit_intercept=False, tol=1e-7, max_iter=10**4).fit(
            X, y
        )
        np.testing.assert_allclose(ours.coef_, peer.fit(X, y).coef_, atol=2e-3)
        np.testing.assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=2e-2)
    np.testing.assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-3)
    lasso = {"C": 0.03, "l1_ratio": 1.0, "fit_intercept": False, "tol": 1e-9, "max_iter": 10**4}
    ours, peer = crfkit.Classifier(learner="likelihood", **lasso), LogisticRegression(solver="saga", **lasso)
    np.testing.assert_allclose(ours.fit(X, y).coef_, peer.fit(X, y).coef_, atol=1e-3)
    assert np.array_equal(ours.coef_ == 0, peer.coef_ == 0) and (ours.coef_ == 0).any()


def test_training_for_f1_and_auc_helps_on_rare_classes():
    X, y = make_classification(2000, 10, weights=[0.93], class_sep=0.6, random_state=1)
    plain, f1, auc = (crfkit.Classifier(loss=loss).fit(X, y) for loss in ("hamming", "f1", "auc"))
    assert f1_score(y, f1.predict(X)) > f1_score(y, plain.predict(X)) + 0.1
    assert roc_auc_score(y, auc.decision_function(X)) > roc_auc_score(y, plain.decision_function(X))
    assert auc.predict(X).sum() == y.sum() and f1.status_ == auc.status_ == "optimal"


def test_sparse_dense_and_strided_features_and_any_labels_give_one_model():
    X, Y = blobs()
    X = [np.where(x > 0.3, x, 0) for x in X]
    wanted, names = crfkit.ChainCRF().fit(X, Y), np.array(["a", "b", "ç"])
    for form in sparse.csr_array, sparse.coo_matrix, np.asfortranarray, np.ndarray.tolist, np.float32:
        model = crfkit.ChainCRF().fit((form(x) for x in X), [names[y].tolist() for y in Y])
        np.testing.assert_allclose(model.coef_, wanted.coef_, atol=1e-9)
        assert same(model.predict(X), [names[y] for y in wanted.predict(X)])
    assert set(np.concatenate(crfkit.ChainCRF().fit(X, [y - 1 for y in Y]).predict(X))) == {-1, 0, 1}


def test_unlabelled_nodes_can_be_marked_in_four_ways():
    X, Y = blobs()
    hidden = np.arange(8) == 3
    wanted = crfkit.ChainCRF(ignore_label=255).fit(X, [np.where(hidden, 255, y) for y in Y])
    for mark in (
        lambda y: np.where(hidden, np.nan, y),
        lambda y: np.where(hidden, None, y),
        lambda y: np.ma.array(y, mask=hidden),
    ):
        model = crfkit.ChainCRF().fit(X, [mark(y) for y in Y])
        assert np.array_equal(model.coef_, wanted.coef_) and model.score(X, [mark(y) for y in Y]) > 0.85


def test_the_attributes_give_the_energy_and_the_probabilities():
    X, Y = blobs()
    model = crfkit.ChainCRF(learner="likelihood").fit(X, Y)
    x, y = X[0], Y[0]
    nodes = (
        (x @ model.coef_.T + model.intercept_)[np.arange(8), y].sum() + model.start_[y[0]] + model.end_[y[-1]]
    )
    assert model.energy(x)(y) == pytest.approx(-nodes - model.pairwise_[0, y[:-1], y[1:]].sum(), abs=1e-5)
    np.testing.assert_allclose(model.predict_proba([x])[0], crfkit.marginals(model.energy(x)).marginals)
    assert same(model.set_params(predictor="mpm").predict(X), [p.argmax(1) for p in model.predict_proba(X)])
    assert not hasattr(crfkit.ChainCRF(), "predict_proba") and model.predict([x[:0]])[0].shape == (0,)
    assert crfkit.ChainCRF(fit_intercept=False).fit(X, Y).pairwise_.shape == (1, 3, 3)


def test_a_grid_with_edge_features_is_the_same_graph():
    X, Y = blobs((4, 4), 2, 6)
    random, ends = np.random.default_rng(0), crfkit.DiscreteEnergy.grid(X[0], neighbours=8).edges
    edges = [[random.random((*shape, 2)) for shape in ((3, 4), (4, 3), (3, 3), (3, 3))] for _ in X]
    flat = [
        (x.reshape(16, 2), ends, np.concatenate([e.reshape(-1, 2) for e in each]))
        for x, each in zip(X, edges, strict=True)
    ]
    grid = crfkit.GridCRF(neighbours=8, learner="likelihood").fit(list(zip(X, edges, strict=True)), Y)
    assert np.array_equal(
        grid.pairwise_, crfkit.GraphCRF(learner="likelihood").fit(flat, [y.ravel() for y in Y]).pairwise_
    )


def test_pipelines_warm_starts_and_paths():
    X, Y = blobs(count=100)
    assert (
        make_pipeline(FunctionTransformer(lambda X: [-x for x in X]), crfkit.ChainCRF()).fit(X, Y).score(X, Y)
        > 0.9
    )
    assert make_pipeline(StandardScaler(), crfkit.Classifier()).fit(*rows()).score(*rows()) > 0.8
    model = crfkit.ChainCRF(warm_start=True, tol=1e-3, max_iter=3)
    with pytest.warns(ConvergenceWarning, match="stopped at a gap"):
        model.fit(X, Y)
    passes = model.set_params(max_iter=None).fit(X, Y).n_iter_
    assert model.fit(X, Y).n_iter_ < passes / 2 and model.fit(X[:1], [Y[0] * 0]).classes_.tolist() == [
        0,
        1,
        2,
    ]
    path = crfkit.ChainCRF(C=0.01, tol=0.2).path(X, Y, 1.0)
    assert path[0].C == 0.01 < path[-1].C < 1 and path[-1].score(X, Y) > 0.9


def test_a_sparse_problem_needs_no_table_of_examples_by_weights():
    # Such a table would take 640 GB.
    count, width = 20_000, 4_000_000
    columns = np.column_stack([np.arange(count) % 2, np.random.default_rng(0).integers(2, width, count)])
    X = sparse.csr_array((np.ones(2 * count), columns.ravel(), np.arange(count + 1) * 2), (count, width))
    for steps in True, False:
        assert (
            crfkit.Classifier(pairwise_steps=steps, tol=0.1).fit(X, columns[:, 0]).score(X, columns[:, 0])
            == 1
        )


def test_training_lets_other_threads_run_and_stops_on_ctrl_c():
    X, Y = blobs((40,), 8, 500)
    threading.Timer(0.3, _thread.interrupt_main).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        crfkit.ChainCRF(learner="subgradient", max_iter=10**9).fit(X, Y)
    assert time.monotonic() - start < 20


class Ranks:
    """A model of one's own: three classes."""

    size_joint_feature, exact = 24, True

    def joint_feature(self, x, y):
        return sparse.csr_array(np.outer(np.arange(3) == y, x).reshape(1, -1))

    def loss(self, y, found):
        return y != found

    def inference(self, x, w):
        return np.argmax(w.reshape(3, 8) @ x)

    def loss_augmented_inference(self, x, y, w):
        return np.argmax(w.reshape(3, 8) @ x + (np.arange(3) != y))

    def log_partition(self, x, w):
        log_z = np.logaddexp.reduce(scores := w.reshape(3, 8) @ x)
        return log_z, np.outer(np.exp(scores - log_z), x).ravel()


@pytest.mark.parametrize("learner", ["bcfw", "cutting-plane", "likelihood"])
def test_a_python_model_reaches_the_optimum_of_the_built_in_one(learner, tmp_path):
    X, y = (part[:40] for part in rows(n_classes=3))
    own = crfkit.StructuredEstimator(Ranks(), learner=learner, C=0.1).fit(X, y)
    built_in = crfkit.Classifier(learner=learner, C=0.1, fit_intercept=False).fit(X, y)
    assert own.status_ == "optimal" and own.objective_ == pytest.approx(built_in.objective_, rel=0.011)
    own.save(tmp_path / "own.crf")
    for copy in (
        pickle.loads(pickle.dumps(own)),
        crfkit.StructuredEstimator.load(tmp_path / "own.crf", Ranks()),
    ):
        assert copy.predict(X) == own.predict(X) and copy.score(X, y) > -0.4


def test_a_python_model_has_bounds_and_its_exceptions_pass():
    X, y = (part[:20] for part in rows(n_classes=3))
    model = Ranks()
    model.bounds, model.exact = (0.0, np.inf), False
    fitted = clone(crfkit.StructuredEstimator(model, C=0.1)).fit(X, y)
    assert fitted.coef_.min() == 0 and (fitted.status_, fitted.gap_) == ("converged", None)
    model.loss = lambda *_: 1 / 0
    with pytest.raises(ZeroDivisionError):
        crfkit.StructuredEstimator(model).fit(X, y)


X2, Y2 = blobs(count=2)
RING = [[0, 1], [1, 2], [2, 0]]


@pytest.mark.parametrize(
    ("model", "X", "Y", "message"),
    [
        (crfkit.ChainCRF(), X2, Y2[:1], "X has 2 examples, but Y has 1"),
        (crfkit.ChainCRF(), X2, [Y2[0], Y2[1][:5]], r"Y\[1\] has shape \(5,\), but X\[1\] needs \(8,\)"),
        (crfkit.ChainCRF(), [X2[0], X2[1] * np.nan], Y2, r"X\[1\]: features\[0, 0\] is NaN"),
        (crfkit.ChainCRF(), [X2[0], X2[1][:, :2]], Y2, "example 1: there are 2 node features"),
        (crfkit.ChainCRF(), X2[0], Y2[0], r"X\[0\] has shape \(3,\), but needs \(nodes, features\)"),
        (crfkit.ChainCRF(), [], [], "X is empty"),
        (crfkit.ChainCRF(), X2, [y + 0.5 for y in Y2], "whole numbers"),
        (crfkit.ChainCRF(classes=2), X2, [Y2[0] * 0, Y2[1] * 0 + 2], r"Y\[1\] has the label 2"),
        (crfkit.ChainCRF(C=-1), X2, Y2, "C is -1"),
        (crfkit.ChainCRF(C=np.nan), X2, Y2, "C is nan"),
        (crfkit.ChainCRF(l1_ratio=-1), X2, Y2, "l1_ratio is -1"),
        (crfkit.ChainCRF(learner="svm"), X2, Y2, "choose from bcfw"),
        (crfkit.ChainCRF(loss="f1"), X2, Y2, "needs 2 labels"),
        (crfkit.GraphCRF(), X2, Y2, r"X\[0\] must be \(node_features, edges\)"),
        (crfkit.GraphCRF(), [(X2[0], [[0, 8]])], Y2[:1], r"X\[0\]: edge 0 joins nodes 0 and 8"),
        (crfkit.GraphCRF(), [(X2[0], RING, np.ones((2, 1)))], Y2[:1], "2 rows of edge features for 3 edges"),
        (
            crfkit.GraphCRF(pairwise="submodular"),
            [(X2[0], RING, -np.eye(3))],
            Y2[:1],
            "example 0: feature 0 of edge 0",
        ),
        (
            crfkit.GridCRF(learner="likelihood"),
            *blobs((6, 6), count=1),
            "example 0: the learner likelihood needs",
        ),
        (crfkit.MultiLabelCRF(), np.eye(2), [[0, 2], [1, 0]], "has the label 2"),
        (crfkit.BoxLocalizer(), [np.ones((3, 3, 1))], [(0, 0, 4, 2)], "example 0: the box"),
    ],
)
def test_bad_input_is_named(model, X, Y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y)
