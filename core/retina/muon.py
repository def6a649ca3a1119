"""The optimiser that trains the retinal networks."""

import torch
from torch import Tensor, nn

_MOMENTUM = 0.9
_WEIGHT_DECAY = 0.05


class Muon:
    """Takes steps as long in every direction for a network's kernels, and Adam's for the rest.

    torch's own Muon takes no kernels, and needs bfloat16 to be quick.
    """

    def __init__(self, network: nn.Module, kernel_rate: float, other_rate: float) -> None:
        self._rates = kernel_rate, other_rate
        self._kernels = [each for each in network.parameters() if _is_kernel(each)]
        self._momenta = [torch.zeros_like(kernel) for kernel in self._kernels]
        others = [each for each in network.parameters() if not _is_kernel(each)]
        self._adam = torch.optim.Adam(others, betas=(0.9, 0.98), fused=True)

    @torch.no_grad()
    def step(self, share: float) -> None:
        """Follow the gradients, at a share of the full rates."""
        kernel_rate, other_rate = (share * rate for rate in self._rates)
        self._adam.param_groups[0]["lr"] = other_rate
        self._adam.step()
        for kernel, momentum in zip(self._kernels, self._momenta, strict=True):
            assert kernel.grad is not None
            momentum.lerp_(kernel.grad, 1 - _MOMENTUM)
            change = _orthogonalise(kernel.grad.lerp(momentum, _MOMENTUM).flatten(1))
            kernel.mul_(1 - kernel_rate * _WEIGHT_DECAY)
            kernel.sub_(change.view(kernel.shape), alpha=kernel_rate)


def _is_kernel(weights: Tensor) -> bool:
    return weights.dim() == 4 and weights.shape[-2:].numel() > 1


def _orthogonalise(rows: Tensor) -> Tensor:
    powers, axes = torch.linalg.eigh(rows @ rows.T)
    scales = (powers.clamp(min=0) + 1e-4 * powers[-1] + 1e-20).rsqrt()
    orthogonal: Tensor = axes * scales @ axes.T @ rows
    return orthogonal
