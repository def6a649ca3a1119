"""Trains the boundary network, on synthetic B-scans alone."""

import time
from collections import deque
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from scipy import ndimage
from torch import Tensor

from ...base.atomic import write_atomically
from ...base.compute import one_thread
from ...base.types import Array
from .network import BoundaryNet, log_chances
from .phantom import draw_bscan
from .tones import find_wedges, normalise

_BATCH, _NEW_EXAMPLES, _KEPT_EXAMPLES = 6, 3, 600
"""Drawing a B-scan costs about as much as learning from it, so each is used twice."""
_SHAPE = (128, 160)
_LENGTHS_UM = (2400, 3750, 3750, 3750, 5600, 5600, 7500, 9000, 12000)
_WARM_UP_STEPS = 20
_MOMENTUM = 0.92
_TARGET_SPREAD = 0.55


@one_thread()
def train_layers(
    out: Path, seconds: float, rates: tuple[float, float], seed: int, start_from: Path | None = None
) -> list[float]:
    """Train with a rate that goes from the first of `rates` to the last. Return the losses."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    network = BoundaryNet()
    if start_from:
        network.load_state_dict(safetensors.torch.load_file(start_from))
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    kernels = [each for each in network.parameters() if each.ndim == 4][1:-1]
    others = [each for each in network.parameters() if all(each is not one for one in kernels)]
    optimiser = torch.optim.Adam(others, betas=(0.9, 0.98), fused=True)
    momenta = [torch.zeros_like(kernel) for kernel in kernels]
    examples = deque((_make_example(rng) for _ in range(15 * _BATCH)), _KEPT_EXAMPLES)
    losses: list[float] = []
    start = time.monotonic()
    while (done := (time.monotonic() - start) / seconds) < 1 or not losses:
        rate = float(np.interp(done, (0, 1), rates)) * min((len(losses) + 1) / _WARM_UP_STEPS, 1)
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
        optimiser.param_groups[0]["lr"] = rate
        optimiser.step()
        for kernel, momentum in zip(kernels, momenta, strict=True):
            _step_orthogonally(kernel, momentum, rate)
        losses.append(loss.item())
    tensors = {name: value.contiguous() for name, value in network.state_dict().items()}
    write_atomically(out, safetensors.torch.save(tensors))
    return losses


@torch.no_grad()
def _step_orthogonally(kernel: Tensor, momentum: Tensor, rate: float) -> None:
    """Take a step of the Muon optimiser. torch's own needs bfloat16, and takes no kernels."""
    assert kernel.grad is not None
    momentum.lerp_(kernel.grad, 1 - _MOMENTUM)
    step = kernel.grad.lerp(momentum, _MOMENTUM).flatten(1)
    step /= step.norm() + 1e-12
    for _ in range(5):
        gram = step @ step.T
        step = 3.4445 * step + (2.0315 * gram @ gram - 4.775 * gram) @ step
    kernel.mul_(1 - 0.05 * rate).sub_(step.view_as(kernel), alpha=0.2 * rate * step.shape[1] ** 0.5)


def _make_example(rng: np.random.Generator) -> tuple[Array, Array]:
    """Return a normalised B-scan, and the chances that `log_chances` should give for it."""
    length = rng.choice(_LENGTHS_UM)
    # The close look is at flattened B-scans, and the survey at whole ones, more coarsely.
    is_survey = length > 7500 or rng.random() < 0.15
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
    offsets = (np.arange(_SHAPE[0])[:, None] - phantom.depths[:, None]) / _TARGET_SPREAD
    target = np.exp(-0.5 * np.square(offsets.astype(np.float32)).clip(0, 40)) * exists[:, None]
    target = np.concatenate([target, ~exists[:, None]], axis=1)
    bscan = normalise(pixels, find_wedges(pixels)) * np.float32(rng.uniform(0.85, 1.15))
    return bscan, (target / target.sum(axis=1, keepdims=True)).astype(np.float32)
