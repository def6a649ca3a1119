"""Training a vessel network on folders of labelled images."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch.nn import functional

from ...base.compute import best_device, has_bfloat16
from ...base.errors import InputError, RegistraError
from ...base.progress import Progress, silent
from ...base.types import Array, Mask
from ...io.images import list_images, open_image
from .augmentation import Labelled, disguised
from .network import UNet, flattened, load_network, save_network

_CHECKPOINT_SECONDS = 60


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
        With None, training runs for a given time, and the rate decays over it.
    robust
        Whether to imitate other cameras, disease and OCT, and add a Dice term to the loss.
    """

    widths: tuple[int, ...]
    field_px: int
    patch: int
    batch: int
    zooms: tuple[float, float]
    rates: tuple[float, float]
    betas: tuple[float, float]
    epochs: int | None
    robust: bool


RECIPES = {
    "small": Recipe(
        (16, 32, 48, 64), 640, 96, 8, (0.68, 1.7), (4e-3, 4e-3), (0.9, 0.99), None, True
    ),
    "paper": Recipe(
        (64, 128, 256, 512, 1024), 256, 256, 1, (0.9, 1.2), (5e-7, 5e-4), (0.5, 0.999), 500, False
    ),
}


def train_vessels(
    folders: Sequence[Path],
    out: Path,
    recipe: str = "small",
    minutes: float | None = None,
    leave_out: Sequence[str] = (),
    start_from: Path | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> None:
    """Train a vessel network and write it to `out`, which holds a usable checkpoint throughout.

    Parameters
    ----------
    folders
        Each holds `images/` and `labels/`, whose files share stems.
    recipe
        A key of `RECIPES`.
    minutes
        Of computing time. By default `small` takes 20, and `paper` its 500 epochs.
    leave_out
        Patterns, such as `15_*`, of the stems not to train on.
    start_from
        Weights to go on from. Their shape overrides the recipe's.
    """
    plan = RECIPES[recipe]
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    examples, chances = _examples(folders, leave_out, progress)
    network = load_network(start_from) if start_from else UNet(plan.widths, plan.field_px)
    device = best_device()
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    rate = float(np.exp(rng.uniform(*np.log(plan.rates)))) * (0.5 if start_from else 1)
    decay = 0.02 if plan.robust else 0
    optimiser = torch.optim.AdamW(
        network.parameters(), rate, plan.betas, weight_decay=decay, fused=True
    )
    steps = plan.epochs * len(examples) / plan.batch if plan.epochs and not minutes else np.inf
    seconds = 60 * (minutes or (np.inf if plan.epochs else 20))
    out.parent.mkdir(parents=True, exist_ok=True)

    # The main thread's own time, so that other programs do not eat the budget.
    start = saved = time.thread_time()
    step, done, smoothed = 0, 0.0, 1.0
    while done < 1:
        if plan.epochs is None:
            optimiser.param_groups[0]["lr"] = rate * min(done / 0.02 + 0.02, 1, (1 - done) / 0.6)
        chosen = rng.choice(len(examples), plan.batch, p=chances)
        patches = np.stack([_patch(examples[i], plan, network.field_px, rng) for i in chosen])
        images, labels, fields = torch.from_numpy(patches).to(device).split(1, dim=1)
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
            inputs = flattened(images, fields).contiguous(memory_format=torch.channels_last)
            logits = network(inputs).float()
        loss = functional.binary_cross_entropy_with_logits(logits, labels * fields)
        if plan.robust:
            found, wanted = logits.sigmoid(), labels * fields
            loss = loss + 0.5 * (found - wanted).square().sum() / (
                found.square().sum() + wanted.square().sum() + 1
            )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        step += 1
        now = time.thread_time()
        done = max(step / steps, (now - start) / seconds)
        smoothed += (loss.item() - smoothed) * max(0.005, 1 / step)
        if now - saved > _CHECKPOINT_SECONDS or done >= 1:
            save_network(network, out)
            saved = now
        progress(min(done, 1), f"Step {step}, loss {smoothed:.3f}")


def _patch(example: Labelled, plan: Recipe, field_px: int, rng: Generator) -> Array:
    zoomed = field_px * float(np.exp(rng.uniform(*np.log(plan.zooms))))
    if plan.robust:
        return disguised(example.crop(plan.patch, zoomed, rng), rng)
    return example.crop(plan.patch, zoomed, rng, spread=0.05)[1:]


def _examples(
    folders: Sequence[Path], leave_out: Sequence[str], progress: Progress
) -> tuple[list[Labelled], Array]:
    """Read the images, with each one's chance of being drawn."""
    examples: list[Labelled] = []
    chances: list[float] = []
    for folder in folders:
        pairs = [
            (image, label)
            for image, label in labelled_files(folder)
            if not any(fnmatch(image.stem, pattern) for pattern in leave_out)
        ]
        for image, label in pairs:
            progress(0, f"Reading {image.name}")
            pixels, marked = open_image(image).read(), read_label(label)
            if marked.shape != pixels.shape[:2]:
                raise InputError(label, f"its size differs from that of {image.name}.")
            examples.append(Labelled.of(pixels, marked))
            # By area, so that hundreds of small angiograms do not crowd out the photographs.
            chances.append(min(marked.size / 1e6, 1) ** 1.3)
    if not examples:
        raise RegistraError("There are no images left to train on.")
    return examples, np.array(chances) / sum(chances)


def labelled_files(folder: Path) -> list[tuple[Path, Path]]:
    """Return each image of a training folder with its label."""
    if not ((folder / "images").is_dir() and (folder / "labels").is_dir()):
        raise InputError(folder, "a training folder must hold the folders images and labels.")
    labels = {path.stem.casefold(): path for path in list_images([folder / "labels"])}
    images = list_images([folder / "images"])
    for image in images:
        if image.stem.casefold() not in labels:
            raise InputError(image, "no file in the labels folder has its name.")
    return [(image, labels[image.stem.casefold()]) for image in images]


def read_label(path: Path) -> Mask:
    """Return the vessels of a label image: the fewer of its bright and its dark pixels."""
    values = open_image(path).values()[..., :3].max(axis=2)
    marked: Mask = values > values.max() / 2
    return marked if marked.mean() < 0.5 else ~marked
