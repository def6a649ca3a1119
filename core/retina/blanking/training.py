"""Training the network that finds retina and text. `resources/blanking.md` has the recipe."""

import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch.nn import functional

from ...base.atomic import write_atomically
from ...base.compute import has_bfloat16, one_thread
from ...base.types import Array
from .captions import Captioner
from .network import CELL, BlankingNetwork, load_blanking_network

_BATCH, _NEW_SCENES, _KEPT_SCENES = 12, 4, 1500


@one_thread()
def train_blanking(
    pictures: Sequence[Array],
    out: Path,
    seconds: float,
    rate: float = 6e-3,
    start_from: Path | None = None,
    seed: int = 0,
) -> list[float]:
    """Train on uint8 RGB retinas that bear no text, and return the loss at each step."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    captioner = Captioner(pictures, rng)
    network = load_blanking_network(start_from) if start_from else BlankingNetwork()
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), rate, (0.9, 0.98), fused=True)
    # A scene takes longer to draw than to learn from, so each is used a few times.
    scenes = deque((captioner.scene() for _ in range(20 * _BATCH)), _KEPT_SCENES)
    losses: list[float] = []
    start = time.monotonic()
    while (done := (time.monotonic() - start) / seconds) < 1:
        optimiser.param_groups[0]["lr"] = rate * min((len(losses) + 1) / 20, 1, 2.5 * (1 - done))
        scenes.extend(captioner.scene() for _ in range(_NEW_SCENES))
        batch = [scenes[index] for index in rng.integers(len(scenes), size=_BATCH)]
        images, retina, text, judged = (
            torch.from_numpy(np.array(part)) for part in zip(*batch, strict=True)
        )
        images, truth = images.permute(0, 3, 1, 2) / 255, torch.stack([retina, text], 1) / 255
        if rng.random() < 0.35:
            images, truth = (each.rot90(len(losses) % 3 + 1, (2, 3)) for each in (images, truth))
        with torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16(torch.device("cpu"))):
            logits = network(images)
        errors = functional.binary_cross_entropy_with_logits(
            logits.float(), functional.avg_pool2d(truth, CELL), reduction="none"
        )
        loss = (errors[:, 0] * judged[:, None, None]).mean() + 2 * errors[:, 1].mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    tensors = {name: value.contiguous() for name, value in network.state_dict().items()}
    write_atomically(out, safetensors.torch.save(tensors))
    return losses
