"""Muon: momentum whose update is orthogonalised. It learns in far fewer steps than Adam."""

from collections.abc import Sequence

import torch
from torch import Tensor

_MOMENTUM = 0.9
_DECAY = 0.03


class Muon:
    """Updates weight matrices and convolution kernels, as Jordan et al. (2024) describe."""

    def __init__(self, weights: Sequence[Tensor], precision: torch.dtype) -> None:
        self._weights = weights
        self._velocities = [torch.zeros_like(weight) for weight in weights]
        self._precision = precision

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Move each weight against its gradient."""
        for weight, velocity in zip(self._weights, self._velocities, strict=True):
            assert weight.grad is not None
            velocity.lerp_(weight.grad, 1 - _MOMENTUM)
            update = weight.grad.lerp(velocity, _MOMENTUM).flatten(1).to(self._precision)
            update = _orthogonalise(update).reshape(weight.shape)
            weight.mul_(1 - rate * _DECAY).add_(update, alpha=-rate)


def _orthogonalise(matrix: Tensor) -> Tensor:
    """Push the singular values towards 1 by a Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix
