import _thread
import copy
import itertools
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sparse
from scipy.optimize import linprog

from crfkit import LaplacianEnergy, minimize


def grid_problem(seed, shape):
    """A target with holes, weights per axis, a confidence, and the same grid as an edge list."""
    random = np.random.default_rng(seed)
    target = np.where(random.random(shape) < 0.2, np.nan, random.laplace(size=shape))
    index = np.arange(target.size).reshape(shape)
    axes = range(len(shape))
    weights = [random.random(np.diff(index, axis=axis).shape) for axis in axes]
    ends = [np.stack([np.delete(index, end, axis).ravel() for end in (-1, 0)], 1) for axis in axes]
    return target, weights, random.random(shape) + 0.1, np.concatenate(ends)


def differences(edges, weights, nodes):
    rows = np.repeat(np.arange(len(edges)), 2)
    return sparse.coo_array((np.outer(weights, [1, -1]).ravel(), (rows, edges.ravel())), (len(edges), nodes))


def highs(target, confidence, Q):
    """The least energy, by the dual linear program."""
    limit = np.r_[np.where(np.isnan(target), 0, confidence).ravel(), np.ones(Q.shape[0])]
    cost = np.r_[-np.nan_to_num(target).ravel(), np.zeros(Q.shape[0])]
    balance = sparse.hstack([sparse.eye(target.size), -Q.T])
    return -linprog(cost, A_eq=balance, b_eq=np.zeros(target.size), bounds=np.c_[-limit, limit]).fun


@pytest.mark.parametrize(("seed", "shape"), list(itertools.product(range(3), [(30,), (9, 11), (4, 5, 3)])))
def test_grid_graph_and_filters_reach_the_optimum_of_highs(seed, shape):
    target, weights, confidence, edges = grid_problem(seed, shape)
    flat = np.concatenate([w.ravel() for w in weights])
    Q = differences(edges, flat, target.size)
    least = highs(target, confidence, Q)
    for energy in [
        LaplacianEnergy.grid(target, weights, confidence),
        LaplacianEnergy.graph(target, edges, flat, confidence),
        LaplacianEnergy.filters(target, Q, confidence),
    ]:
        solution = minimize(energy)
        assert solution.status == "optimal" and solution.labels.shape == shape
        assert (solution.energy, solution.lower_bound) == pytest.approx((least, least), rel=1e-7)
        assert energy(solution.labels) == solution.energy
        for twin in pickle.loads(pickle.dumps(energy)), copy.deepcopy(energy):
            assert twin(solution.labels) == solution.energy
        rough = minimize(energy, "first-order", tolerance=1e-3)
        assert rough.lower_bound - 1e-9 <= least <= rough.energy + 1e-9 <= 1.002 * least


def test_any_dtype_and_layout_gives_the_same_labels():
    target = np.random.default_rng(0).integers(0, 100, (7, 9))
    expected = minimize(LaplacianEnergy.grid(target.astype(float), 0.6)).labels
    views = [
        np.asfortranarray(target),
        target.repeat(2, 1)[:, ::2],
        target[::-1].copy()[::-1],
        target.tolist(),
    ]
    for variant in views + [target.astype(kind) for kind in ("u1", "f2", "f4", ">f8")]:
        assert np.array_equal(minimize(LaplacianEnergy.grid(variant, 0.6)).labels, expected)


def test_masked_values_are_missing():
    target = np.ma.array([1.0, 50.0, 1.0], mask=[0, 1, 0])
    assert minimize(LaplacianEnergy.grid(target, 0.1)).labels.tolist() == [1, 1, 1]


def test_second_differences_keep_a_slope_and_reweighting_keeps_a_peak():
    line = np.arange(9.0)
    holed = np.where((line > 2) & (line < 7), np.nan, line)
    assert minimize(LaplacianEnergy.second_differences(holed, 0, 1)).labels == pytest.approx(line, abs=1e-6)
    energy = LaplacianEnergy.grid([0, 0, 0, 5, 6, 5, 0, 0, 0], 0.7)
    plain, sharp = minimize(energy), minimize(energy, reweighting=(3, 1.0))
    assert sharp.status == "converged" and sharp.lower_bound <= plain.energy <= sharp.energy
    assert sharp.labels.max() >= 5 and sharp.labels.min() == 0


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: LaplacianEnergy.grid(np.ones((3, 4)), -1), "-1"),
        (lambda: LaplacianEnergy.grid(np.ones(3), [[1, np.nan]]), r"\[1\].*NaN"),
        (lambda: LaplacianEnergy.grid(np.ones((3, 4)), [np.ones((3, 3)), np.ones((2, 4))]), r"3, 3.*2, 4"),
        (lambda: LaplacianEnergy.grid(np.ones((3, 4)), 1, np.ones((4, 3))), r"\(4, 3\).*\(3, 4\)"),
        (lambda: LaplacianEnergy.grid([1, np.inf], 1), "inf"),
        (lambda: LaplacianEnergy.graph(np.ones(4), [[0, 1], [2, 4]], 1), "edge 1.*4"),
        (lambda: LaplacianEnergy.graph(np.ones(4), [[0, -1]], 1), "edge 0.*-1"),
        (lambda: LaplacianEnergy.graph(np.ones(4), [[0, 1], [1, 2]], [1]), "edge_weights"),
        (lambda: LaplacianEnergy.filters(np.ones(4), np.ones((2, 3))), "4 columns"),
        (lambda: minimize(LaplacianEnergy.graph([1, np.nan, np.nan], [[1, 2]], 1)), "no data"),
        (lambda: minimize(LaplacianEnergy.grid([1], 1), solver="best"), "first-order"),
        (lambda: minimize(LaplacianEnergy.grid([1], 1), threads=0), "threads"),
        (lambda: minimize(LaplacianEnergy.filters([1, 2], [[1, 1]]), solver="cuts"), "lp"),
    ],
)
def test_bad_input_names_place_and_cause(call, words):
    with pytest.raises(ValueError, match=words):
        call()


def endless():
    target = np.random.default_rng(0).laplace(size=(600, 600))
    return LaplacianEnergy.second_differences(target, 1, 30)


def test_a_time_limit_returns_the_best_so_far():
    solution = minimize(endless(), time_limit=0.05, tolerance=0)
    assert solution.status == "time_limit" and solution.lower_bound < solution.energy


def test_ctrl_c_stops_a_solve():
    energy = endless()
    # The timer can fire during the solve only if the interpreter's lock is released.
    threading.Timer(0.2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        minimize(energy, tolerance=0)


def test_one_energy_serves_many_threads():
    energy = LaplacianEnergy.grid(*grid_problem(0, (150, 200))[:3])
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda threads: minimize(energy, threads=threads).labels, [1, 2, 5])
    assert all(np.array_equal(first, labels) for labels in others)
