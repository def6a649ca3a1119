"""Training the CNN against the clock, with a checkpoint to resume from."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor
from torch.nn import functional

from ...base.compute import best_device, has_bfloat16
from ...base.progress import Progress
from ..synthetic.block import Block
from .network import PositionNetwork
from .optimiser import Muon
from .space import BINS, Space
from .training_batches import Batch, TrainingBatches

_NEW_SECTIONS_A_STEP = 13
_MUON_RATE = 0.03
_ADAM_RATE = 0.004
_WARM_UP_STEPS = 30
_SECONDS_BETWEEN_CHECKPOINTS = 30


@dataclass
class Effort:
    """How much training a network has had."""

    seconds: float = 0
    steps: int = 0
    views: int = 0

    @property
    def sections(self) -> int:
        """The number of synthetic sections made."""
        return self.steps * _NEW_SECTIONS_A_STEP


def train_network(
    block: Block,
    space: Space,
    seconds: float,
    checkpoint: bytes,
    save: Callable[[bytes], object],
    progress: Progress,
    seed: int = 0,
) -> tuple[PositionNetwork, Effort]:
    """Train until `seconds` have been spent in all, counting those in the checkpoint."""
    device = best_device()
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        network = PositionNetwork()
    effort = _restore(network, checkpoint)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    on_gpu = device.type == "cuda"
    fast_half = has_bfloat16(device)
    matrices = {
        name: weight
        for name, weight in network.named_parameters()
        if weight.ndim > 1 and not name.startswith(("place", "positions", "upright"))
    }
    muon = Muon(list(matrices.values()), torch.bfloat16 if fast_half else torch.float32)
    others = [weight for name, weight in network.named_parameters() if name not in matrices]
    adam = torch.optim.AdamW(others, betas=(0.9, 0.98), fused=True)

    batches = TrainingBatches(block, space, np.random.default_rng([seed, effort.steps]))
    started, first_step = time.monotonic() - effort.seconds, effort.steps
    saved = effort.seconds
    try:
        while effort.seconds < seconds:
            progress(effort.seconds / seconds, "Training the image model")
            batches.add(_NEW_SECTIONS_A_STEP)
            batch = batches.batch(256 if on_gpu else 64, device)
            with torch.autocast(device.type, torch.bfloat16, enabled=fast_half):
                positions, upright = network(batch.views, batch.cells)
            network.zero_grad()
            _loss(positions.float(), upright.float(), batch).backward()
            pace = min((effort.steps - first_step + 1) / _WARM_UP_STEPS, 1)
            pace *= min(1.25 * (1 - effort.seconds / seconds), 1)
            adam.param_groups[0]["lr"] = pace * _ADAM_RATE
            adam.step()
            muon.step(pace * _MUON_RATE)
            effort.seconds = time.monotonic() - started
            effort.steps += 1
            effort.views += len(batch.views)
            if effort.seconds - saved > _SECONDS_BETWEEN_CHECKPOINTS:
                save(_checkpoint(network, effort))
                saved = effort.seconds
    finally:
        save(_checkpoint(network, effort))
    return network.eval(), effort


def _loss(positions: Tensor, upright: Tensor, batch: Batch) -> Tensor:
    gaps = torch.arange(BINS, device=positions.device) - batch.bins.clamp(0, BINS - 1)[..., None]
    # The clamp keeps clear of subnormal numbers, which are very slow.
    wanted = (gaps.square_() * -0.8).clamp_(min=-20).softmax(dim=-1) * batch.weights[..., None]
    position_loss = -(wanted * positions.log_softmax(dim=-1)).sum() / max(3 * len(positions), 1)
    return position_loss + 0.5 * functional.binary_cross_entropy_with_logits(upright, batch.upright)


def _checkpoint(network: PositionNetwork, effort: Effort) -> bytes:
    tensors = {name: value.contiguous() for name, value in network.state_dict().items()}
    tensors["effort"] = torch.tensor(
        [effort.seconds, effort.steps, effort.views], dtype=torch.double
    )
    return safetensors.torch.save(tensors)


def _restore(network: PositionNetwork, checkpoint: bytes) -> Effort:
    """Load a checkpoint. Without a usable one, training starts afresh."""
    with suppress(SafetensorError, KeyError, RuntimeError):
        tensors = safetensors.torch.load(checkpoint)
        seconds, steps, views = tensors.pop("effort").tolist()
        network.load_state_dict(tensors)
        return Effort(seconds, int(steps), int(views))
    return Effort()
