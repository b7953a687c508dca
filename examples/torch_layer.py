"""Trains a small network, through exact inference, to set the edge weights that denoise depth best."""

import numpy as np
import torch

import crfkit
from crfkit.torch import LaplacianLayer


def rooms(seeds: range) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Photos, noisy log-depth and true log-depth."""
    photos, depths = zip(*(crfkit.render_scene(seed, (48, 64)) for seed in seeds), strict=True)
    truth = torch.tensor(np.log(depths))
    noise = torch.distributions.Laplace(0, 0.1).sample(truth.shape)
    return torch.tensor(np.array(photos)).permute(0, 3, 1, 2) / 255, truth + noise, truth


def train(steps: int) -> tuple[float, float]:
    """The mean absolute error on unseen rooms, before and after training."""
    torch.manual_seed(0)
    network = torch.nn.Sequential(
        torch.nn.Conv2d(3, 8, 3, padding=1), torch.nn.ReLU(), torch.nn.Conv2d(8, 2, 3, padding=1)
    )
    layer, optimizer = LaplacianLayer(), torch.optim.Adam(network.parameters(), 0.01)

    def error(photo: torch.Tensor, noisy: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
        down, across = (network(photo) - 1.5).exp().unbind(1)
        return (layer(noisy, down[:, :-1], across[:, :, :-1]) - truth).abs().mean()

    unseen = rooms(range(8))
    before = error(*unseen).item()
    for step in range(2, 2 + steps):
        optimizer.zero_grad()
        error(*rooms(range(4 * step, 4 * step + 4))).backward()
        optimizer.step()
    return before, error(*unseen).item()


if __name__ == "__main__":
    print("error on unseen rooms: {:.4f} before training, {:.4f} after".format(*train(200)))
