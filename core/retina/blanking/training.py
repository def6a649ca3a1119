"""Training the network that finds retina and text. `resources/blanking.md` has the commands."""

import time
from collections import deque
from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from ...base.compute import has_bfloat16, one_thread
from ...base.types import Array
from .captions import Captioner
from .network import CELL, BlankingNetwork

_BATCH, _NEW_SCENES, _KEPT_SCENES = 12, 4, 1500


@one_thread()
def train_blanking(
    network: BlankingNetwork,
    pictures: Sequence[Array],
    seconds: float,
    rate: float = 6e-3,
    seed: int = 0,
) -> list[float]:
    """Train in place on uint8 RGB retinas that bear no text, and return the loss at each step."""
    rng = np.random.default_rng(seed)
    captioner = Captioner(pictures, rng)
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
    return losses
