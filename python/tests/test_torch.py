import runpy
from pathlib import Path

import numpy as np
import pytest

import crfkit

torch = pytest.importorskip("torch", reason="the PyTorch layer needs `scripts/test --torch`")
LaplacianLayer = pytest.importorskip("crfkit.torch").LaplacianLayer


def inputs():
    torch.manual_seed(0)
    return [
        torch.rand(shape, dtype=torch.float64, requires_grad=True) for shape in [(2, 5, 6), (4, 6), (2, 5, 5)]
    ]


def test_the_forward_pass_is_the_exact_solve():
    target, down, across = (tensor.detach() for tensor in inputs())
    expected = crfkit.minimize(crfkit.LaplacianEnergy.grid(target[1], [down, across[1]])).labels
    assert np.array_equal(LaplacianLayer()(target, down, across)[1], expected)
    assert LaplacianLayer()(target.float(), 1.0, 1.0).dtype == torch.float32


def test_without_softness_the_gradients_equal_finite_differences():
    assert torch.autograd.gradcheck(LaplacianLayer(softness=0), inputs())


def test_the_gradient_strengthens_an_edge_that_should_be_flat():
    weights = torch.full((3,), 0.1, requires_grad=True)
    labels = LaplacianLayer()(torch.tensor([0.0, 0.0, 1.0, 1.0]), weights)
    (labels[2] - labels[1]).backward()
    assert weights.grad[1] < 0


def test_the_example_trains():
    before, after = runpy.run_path(str(Path(__file__).parents[2] / "examples/torch_layer.py"))["train"](60)
    assert after < 0.7 * before
