"""Training on disguised photographs. `benchmarks.retina_anatomy_training` runs it."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..muon import Muon
from .disguises import Disguiser, Source, Tile
from .network import (
    LOG_SPAN,
    RIGHT_EYE,
    STRIDE,
    USUAL_SPAN_PX,
    AnatomyNetwork,
    log_chances,
    network_input,
)
from .patterns import TILE

_BATCH = 12
_WARM_STEPS = 30
_ADAM_RATE, _KERNEL_RATE = 4e-3, 0.015
_TARGET_BLUR_PX = 1.1
_CELLS = (torch.arange(TILE // STRIDE) + 0.5) * STRIDE - 0.5


def train_steps(
    network: AnatomyNetwork, sources: Sequence[Source], steps: range
) -> Iterator[float]:
    """Train a network in place, and yield each step's loss.

    The rate falls to zero at `steps.stop`. To resume, start the range at the steps already done.
    """
    network.train().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    disguiser = Disguiser(sources, seed=steps.start)
    optimiser = Muon(network, _KERNEL_RATE, _ADAM_RATE)
    for step in steps:
        warming, cooling = (step - steps.start + 1) / _WARM_STEPS, (1 - step / steps.stop) / 0.7
        rate = min(warming, 1) * min(cooling, 1)
        tiles = [disguiser.make_tile() for _ in range(_BATCH)]
        layers = np.array([(tile.image, tile.field, tile.vessels) for tile in tiles], np.float32)
        loss = _loss(network(network_input(*torch.from_numpy(layers).split(1, 1))), tiles)
        network.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5)
        optimiser.step(rate)
        yield loss.item()


def _loss(maps: Tensor, tiles: Sequence[Tile]) -> Tensor:
    """Return the cross-entropy of both places, plus the errors in the side and the span at each."""
    places = torch.tensor([(tile.fovea, tile.disc) for tile in tiles])
    shown = torch.tensor([[float(t.shows(at)) for at in (t.fovea, t.disc)] for t in tiles])
    across, down = (
        (-0.5 * ((_CELLS - at[..., None]) / _TARGET_BLUR_PX).square()).clamp(min=-25).softmax(-1)
        for at in (places.real, places.imag)
    )
    targets = down[..., None] * across[..., None, :]
    cells, unseen = log_chances(maps.contiguous())
    placing = -shown * (targets * cells.clamp(min=-30)).sum((2, 3)) - 2 * (1 - shown) * unseen
    side, log_span = ((targets * maps[:, [c]]).sum((2, 3)) for c in (RIGHT_EYE, LOG_SPAN))
    axis = (places[:, 1:] - places[:, :1]).expand(-1, 2)
    is_level = axis.real.abs() > axis.imag.abs()
    is_right = torch.where(is_level, (axis.real > 0).float(), 0.5)
    siding = functional.binary_cross_entropy_with_logits(side, is_right, reduction="none")
    sizing = (log_span - (axis.abs() / USUAL_SPAN_PX).log()).abs()
    return (placing + shown * (0.5 * siding + sizing)).mean()
