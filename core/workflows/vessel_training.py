"""Training a vessel network on folders of labelled images."""

from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import torch

from ..base.atomic import write_atomically
from ..base.errors import InputError, RegistraError
from ..base.progress import Progress, silent
from ..base.types import Mask
from ..io.images import list_images, open_image
from ..io.vessel_weights import read_vessel_network
from ..retina.vessels.augmentation import TrainingImage
from ..retina.vessels.network import UNet, encode_network
from ..retina.vessels.training import RECIPES, train_network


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
    plan, examples = RECIPES[recipe], []
    for image, label in (pair for folder in folders for pair in labelled_files(folder)):
        if not any(fnmatch(image.stem, pattern) for pattern in leave_out):
            progress(0, f"Reading {image.name}")
            pixels, marked = open_image(image).read(), read_label(label)
            if marked.shape != pixels.shape[:2]:
                raise InputError(label, f"its size differs from that of {image.name}.")
            examples.append(TrainingImage.of(pixels, marked))
    if not examples:
        raise RegistraError("There are no images left to train on.")
    torch.manual_seed(seed)
    network = read_vessel_network(start_from) if start_from else UNet(plan.widths, plan.field_px)
    out.parent.mkdir(parents=True, exist_ok=True)

    def save() -> None:
        write_atomically(out, encode_network(network))

    train_network(network, examples, plan, minutes, np.random.default_rng(seed), save, progress)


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
