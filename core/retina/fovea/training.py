"""Training the network on disguised photographs. `benchmarks/retina_anatomy.py` runs it."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...compute import has_bfloat16, one_thread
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

_BATCH = 16
_LEARNING_RATE = 4e-3
_WEIGHT_DECAY = 0.05
_TARGET_BLUR_PX = 1.1
_CELLS = (torch.arange(TILE // STRIDE) + 0.5) * STRIDE - 0.5


@one_thread()
def train_network(
    sources: Sequence[Source],
    steps: int,
    seed: int = 0,
    start: AnatomyNetwork | None = None,
    on_step: Callable[[int, float, AnatomyNetwork], None] | None = None,
) -> AnatomyNetwork:
    """Train a new network, or `start` further. `on_step` gets the step, its loss and the network."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        network = (start or AnatomyNetwork()).train()
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    disguiser = Disguiser(sources, seed)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    for step in range(steps):
        rate = _LEARNING_RATE * min((step + 1) / 60, 1, (1 - step / steps) / 0.7)
        optimiser.param_groups[0]["lr"] = rate
        tiles = [disguiser.make_tile() for _ in range(_BATCH)]
        layers = np.array([(tile.image, tile.field, tile.vessels) for tile in tiles], np.float32)
        inputs = network_input(*torch.from_numpy(layers).split(1, 1))
        with torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16(inputs.device)):
            maps = network(inputs)
        loss = _loss(maps, tiles)
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5)
        optimiser.step()
        if on_step:
            on_step(step + 1, loss.item(), network)
    return network.eval()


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
