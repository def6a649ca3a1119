"""Trains the boundary network, on synthetic B-scans alone."""

import time
from collections import deque
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from scipy import ndimage

from ...base.atomic import write_atomically
from ...base.compute import one_thread
from ...base.types import Array
from ..muon import Muon
from .network import BoundaryNet, log_chances
from .phantom import draw_bscan
from .tones import find_wedges, normalise

_BATCH, _NEW_EXAMPLES, _KEPT_EXAMPLES = 6, 3, 600
"""Drawing a B-scan costs about as much as learning from it, so each is used twice."""
_SHAPE = (128, 160)
_LENGTHS_UM = (2400, 3750, 3750, 3750, 5600, 5600, 7500, 9000, 12000)
_WARM_UP_STEPS = 20
_SAVE_EVERY = 500
_KERNEL_RATE_RATIO = 4
_TARGET_SPREAD = 0.55


@one_thread()
def train_layers(
    out: Path, seconds: float, rate: float, seed: int, start_from: Path | None = None
) -> list[float]:
    """Train for some CPU-seconds, with a rate that falls to zero. Return the losses."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    network = BoundaryNet()
    if start_from:
        network.load_state_dict(safetensors.torch.load_file(start_from))
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = Muon(network, _KERNEL_RATE_RATIO * rate, rate)
    examples = deque((_make_example(rng) for _ in range(15 * _BATCH)), _KEPT_EXAMPLES)
    losses: list[float] = []
    start = time.thread_time()
    while (done := (time.thread_time() - start) / seconds) < 1 or not losses:
        examples.extend(_make_example(rng) for _ in range(_NEW_EXAMPLES))
        chosen = [examples[index] for index in rng.integers(len(examples), size=_BATCH)]
        way = rng.choice([-1, 1])
        bscans, targets = (
            torch.from_numpy(np.stack([each[..., ::way] for each in part]))
            for part in zip(*chosen, strict=True)
        )
        logits = network(bscans[:, None].contiguous(memory_format=torch.channels_last))
        loss = -(targets * log_chances(logits.contiguous())).sum(dim=2).mean()
        network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2)
        optimiser.step(min((len(losses) + 1) / _WARM_UP_STEPS, 1) * max(1 - done, 0.01))
        losses.append(loss.item())
        if not len(losses) % _SAVE_EVERY:
            _save(network, out)
    _save(network, out)
    return losses


def _save(network: BoundaryNet, out: Path) -> None:
    tensors = {name: value.contiguous() for name, value in network.state_dict().items()}
    write_atomically(out, safetensors.torch.save(tensors))


def _make_example(rng: np.random.Generator) -> tuple[Array, Array]:
    """Return a normalised B-scan, and the chances that `log_chances` should give for it."""
    length = rng.choice(_LENGTHS_UM)
    # The close look is at flattened B-scans, and the survey at whole ones, more coarsely.
    is_survey = length > 7500 or rng.random() < 0.2
    depth_um = rng.uniform(8, 14) if is_survey else rng.uniform(5.5, 10)
    phantom = draw_bscan(rng, _SHAPE, depth_um, curve=1 if is_survey else 0.2, length_um=length)
    pixels, exists = phantom.pixels.copy(), phantom.exists.copy()
    kind = rng.random()
    if kind < 0.015:  # The wrong polarity must find nothing, so that the right one can be chosen.
        pixels, exists[:] = 255 - pixels, False
    elif kind < 0.035:  # An upside-down retina must not be measured the wrong way round.
        pixels, exists[:] = pixels[::-1], False
    elif kind < 0.045:  # A blink, or a picture of something else.
        noise = ndimage.gaussian_filter(rng.normal(size=_SHAPE), rng.exponential(2, 2))
        pixels, exists[:] = (100 + 30 * noise / noise.std()).clip(0, 255).astype(np.uint8), False
    elif kind < 0.12:  # A margin at one side.
        margin = rng.integers(2, 30)
        pixels[:, :margin], exists[:, :margin] = rng.choice([0, 255]), False
    elif kind < 0.17:  # Overexposure.
        dark, bright = np.percentile(pixels, (15, 99))
        gain = rng.uniform(1.1, 2.2) * (255 - dark) / max(bright - dark, 10)
        pixels = (dark + gain * (pixels - dark)).clip(0, 255).astype(np.uint8)
    offsets = (np.arange(_SHAPE[0])[:, None] - phantom.depths[:, None]) / _TARGET_SPREAD
    target = np.exp(-0.5 * np.square(offsets.astype(np.float32)).clip(0, 40)) * exists[:, None]
    target = np.concatenate([target, ~exists[:, None]], axis=1)
    bscan = normalise(pixels, find_wedges(pixels)) * np.float32(rng.uniform(0.85, 1.15))
    return bscan, (target / target.sum(axis=1, keepdims=True)).astype(np.float32)
