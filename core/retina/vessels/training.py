"""Training a vessel network on labelled images."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch.nn import functional

from ...base.compute import best_device, has_bfloat16
from ...base.progress import Progress, silent
from ...base.types import Array
from ..muon import Muon
from .augmentation import TrainingImage, augment
from .network import UNet, normalise_contrast

_CHECKPOINT_SECONDS = 60
_KERNEL_RATE_RATIO = 6


@dataclass(frozen=True)
class Recipe:
    """A network's shape and how it is trained.

    Attributes
    ----------
    zooms
        The range of sizes at which images are shown, relative to `field_px`.
    rates
        The learning rate is drawn from this range, once.
    epochs
        With None, Muon trains for a given time, at a falling rate. Otherwise Adam does.
    robust
        Whether to imitate other cameras, disease and OCT, and add a Dice term to the loss.
    """

    widths: tuple[int, ...]
    field_px: int
    patch: int
    batch: int
    zooms: tuple[float, float]
    rates: tuple[float, float]
    epochs: int | None
    robust: bool


RECIPES = {
    "small": Recipe((16, 32, 48, 64), 640, 96, 8, (0.68, 1.7), (4e-3, 4e-3), None, True),
    "paper": Recipe((64, 128, 256, 512, 1024), 256, 256, 1, (0.9, 1.2), (5e-7, 5e-4), 500, False),
}


def train_network(
    network: UNet,
    examples: Sequence[TrainingImage],
    plan: Recipe,
    minutes: float | None,
    rng: Generator,
    checkpoint: Callable[[], None],
    progress: Progress = silent,
) -> None:
    """Train a network in place, and call `checkpoint` every minute and at the end.

    A network that was loaded goes on at half the learning rate.
    """
    # Drawn by area, so that hundreds of small angiograms do not crowd out the photographs.
    chances = np.minimum([np.prod(each.layers.size) / 1e6 for each in examples], 1) ** 1.3
    chances /= chances.sum()
    device = best_device()
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    rate = float(np.exp(rng.uniform(*np.log(plan.rates)))) * (0.5 if network.name else 1)
    muon = Muon(network, _KERNEL_RATE_RATIO * rate, rate)
    adam = torch.optim.Adam(network.parameters(), rate, (0.5, 0.999), fused=True)
    steps = plan.epochs * len(examples) / plan.batch if plan.epochs and not minutes else np.inf
    seconds = 60 * (minutes or (np.inf if plan.epochs else 20))

    # The thread's CPU time is counted, so that a busy machine does not shorten the training.
    start = saved = time.thread_time()
    step, done, smoothed = 0, 0.0, 1.0
    while done < 1:
        chosen = rng.choice(len(examples), plan.batch, p=chances)
        patches = np.stack([_patch(examples[i], plan, network.field_px, rng) for i in chosen])
        images, labels, fields = torch.from_numpy(patches).to(device).split(1, dim=1)
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
            inputs = normalise_contrast(images, fields).contiguous(
                memory_format=torch.channels_last
            )
            logits = network(inputs).float()
        loss = functional.binary_cross_entropy_with_logits(logits, labels * fields)
        if plan.robust:
            found, wanted = logits.sigmoid(), labels * fields
            loss = loss + 0.5 * (found - wanted).square().sum() / (
                found.square().sum() + wanted.square().sum() + 1
            )
        network.zero_grad()
        loss.backward()
        if plan.epochs:
            adam.step()
        else:
            muon.step(min(done / 0.02 + 0.02, 1, (1 - done) / 0.9))
        step += 1
        now = time.thread_time()
        done = max(step / steps, (now - start) / seconds)
        smoothed += (loss.item() - smoothed) * max(0.005, 1 / step)
        if now - saved > _CHECKPOINT_SECONDS or done >= 1:
            checkpoint()
            saved = now
        progress(min(done, 1), f"Step {step}, loss {smoothed:.3f}")


def _patch(example: TrainingImage, plan: Recipe, field_px: int, rng: Generator) -> Array:
    zoomed = field_px * float(np.exp(rng.uniform(*np.log(plan.zooms))))
    if plan.robust:
        return augment(example.crop(plan.patch, zoomed, rng), rng)
    return example.crop(plan.patch, zoomed, rng, spread=0.05)[1:]
