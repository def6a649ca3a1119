"""The paper's own networks, which it names but doesn't specify, and one loop to train them all."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy.spatial.distance import cdist
from scipy.special import softmax
from torch import Tensor, nn
from torch.nn import functional

from registra.core.atlas.learned.optimiser import Muon
from registra.core.atlas.synthetic.fields import unit_axis
from registra.core.base.compute import best_device, has_bfloat16
from registra.core.base.types import Array

from .dataset import HALF_RANGE, SIDE, encoded

Inputs = Callable[[Array], tuple[Tensor, ...]]
"""Returns a network's arguments for some rows of a data set."""

POSES = encoded(np.mgrid[-HALF_RANGE:HALF_RANGE:27j, 0:180:7.5].reshape(2, -1).T)
"""Every network chooses among these. Regression learns far more slowly, since it has to answer
with the mean of two poses that look alike."""

_BATCH = 48


class ImageNetwork(nn.Module):
    """The custom CNN. Given the number of structures, it is the feature-fusion CNN.

    It works in polar coordinates and averages round the circle, so it needn't learn each of the
    36 rotations separately.
    """

    polar: Tensor

    def __init__(self, structures: int = 0) -> None:
        super().__init__()
        radii, angles = (torch.arange(32) + 0.5) / 35, torch.arange(64) * (2 * torch.pi / 64)
        self.register_buffer("polar", torch.view_as_real(torch.polar(radii[:, None], angles)))
        layers: list[nn.Module] = []
        for inputs, outputs, stride in ((1, 32, 2), (32, 64, 2), (64, 64, 1), (64, 128, 2)):
            kernel = 5 if inputs == 1 else 3
            layers += [
                nn.CircularPad2d((kernel // 2, kernel // 2, 0, 0)),
                nn.Conv2d(inputs, outputs, kernel, stride, (kernel // 2, 0), bias=False),
                nn.BatchNorm2d(outputs),
                nn.ReLU(inplace=True),
            ]
        layers += [nn.CircularPad2d((1, 1, 0, 0)), nn.Conv2d(128, 192, (4, 3)), nn.ReLU()]
        self.features = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())
        self.head = _head(192 + structures)

    def forward(self, images: Tensor, *structures: Tensor) -> Tensor:
        """Return a logit for each of POSES."""
        with torch.autocast(images.device.type, enabled=False):
            profiles = torch.stack([images.sum(dim=2), images.sum(dim=3)], dim=-2)
            axis = torch.from_numpy(unit_axis(SIDE)).to(images.device)
            centres = profiles @ axis / (profiles.sum(dim=-1) + 1e-6)
            grid = self.polar + centres[:, None]
            polar = functional.grid_sample(images, grid, align_corners=False)
        features = self.features(polar).float()
        predictions: Tensor = self.head(torch.cat([features, *structures], dim=1))
        return predictions


def vector_network(length: int) -> nn.Module:
    """Return a one-dimensional CNN: the paper's text CNN and its CNN meta-learner."""
    convolutions = [nn.Conv1d(1, 16, 3, padding=1), nn.ReLU(), nn.Conv1d(16, 16, 3, padding=1)]
    return nn.Sequential(
        nn.Unflatten(1, (1, length)), *convolutions, nn.ReLU(), nn.Flatten(), _head(16 * length)
    )


def _head(features: int) -> nn.Module:
    hidden = [nn.Linear(features, 192), nn.ReLU(), nn.Linear(192, 128), nn.ReLU()]
    return nn.Sequential(nn.BatchNorm1d(features), *hidden, nn.Linear(128, len(POSES)))


def rows_of(*tensors: Any) -> Inputs:
    """Return the inputs of a data set that needs no augmenting."""
    return lambda rows: tuple(torch.as_tensor(tensor[rows]).float() for tensor in tensors)


def fit(
    network: nn.Module,
    inputs: Inputs,
    targets: Array,
    epochs: int,
    pretrained: bool = False,
    after_epoch: Callable[[int], None] = lambda epoch: None,
) -> None:
    """Train with soft labels.

    Pretrained layers get only Adam's small steps, which keep what they know.
    """
    device = best_device()
    network.to(device)
    *body, last = [weight for weight in network.parameters() if weight.ndim > 1]
    matrices = [] if pretrained else body
    others = [w for w in network.parameters() if not any(w is known for known in (*matrices, last))]
    rates = (2e-4 if pretrained else 3e-3, 3e-3)
    adam = torch.optim.AdamW([{"params": others}, {"params": [last]}], fused=True)
    muon = Muon(matrices, torch.bfloat16 if has_bfloat16(device) else torch.float32)
    rng = np.random.default_rng(0)
    batches = max(len(targets) // (16 if pretrained else _BATCH), 1)
    for epoch in range(epochs):
        network.train()
        for step, rows in enumerate(np.array_split(rng.permutation(len(targets)), batches)):
            network.zero_grad()
            wanted = torch.from_numpy(_nearness(targets[rows], 0.7)).to(device)
            functional.cross_entropy(_output(network, inputs(rows)), wanted).backward()
            pace = 1 - (epoch + step / batches) / epochs
            for group, rate in zip(adam.param_groups, rates, strict=True):
                group["lr"] = rate * pace
            adam.step()
            muon.step(0.02 * pace)
        after_epoch(epoch + 1)


def predicted(network: nn.Module, inputs: Inputs, count: int) -> Array:
    """Return the encoded poses of the first `count` rows, with a fifth column of confidence."""
    chances = softmax(outputs(network, inputs, count), axis=1)
    window = _nearness(POSES[chances.argmax(axis=1)], 2.5)
    chances *= window / window.max(axis=1, keepdims=True)
    confidence = chances.sum(axis=1, keepdims=True)
    return np.hstack([chances @ POSES / confidence, confidence])


def _nearness(poses: Array, steps: float) -> Array:
    """Spread each encoded pose over POSES, with a width in steps of their grid."""
    scale = np.array([6.5, 6.5, 3.8, 3.8]) / steps
    gaps = cdist(poses * scale, POSES * scale, "sqeuclidean")
    return np.asarray(softmax(-np.minimum(gaps / 2, 30), axis=1), np.float32)


@torch.no_grad()
def outputs(network: nn.Module, inputs: Inputs, count: int) -> Array:
    """Return a network's outputs for the first `count` rows."""
    network.to(best_device()).eval()
    batches = np.array_split(np.arange(count), count // 16 + 1)
    return np.concatenate([_output(network, inputs(rows)).cpu().numpy() for rows in batches])


def _output(network: nn.Module, arguments: tuple[Tensor, ...]) -> Tensor:
    device = best_device()
    with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
        output: Tensor = network(*(argument.to(device) for argument in arguments))
    return output.float()
