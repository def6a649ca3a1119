"""Vessel masks for images on their own."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..errors import InputError, RegistraError
from ..io.encoding import png_bytes
from ..io.images import open_image
from ..paths import absolute
from ..progress import Progress, silent
from ..project.atomic import write_atomically
from ..workers import Workers

_Task = tuple[Path, Path, Path | None]


def write_vessel_masks(
    images: Sequence[Path],
    out: Path,
    weights: Path | None,
    workers: Workers,
    progress: Progress = silent,
) -> dict[Path, Path | RegistraError]:
    """Write each image's mask. Return, by image, its mask's path or why there is none."""
    if out.exists() and any(out.samefile(each.parent) for each in images if each.exists()):
        raise InputError(out, "it holds the images, which masks would replace. Choose another.")
    out.mkdir(parents=True, exist_ok=True)
    tasks = [
        (image, out / name, weights) for image, name in zip(images, _names(images), strict=True)
    ]
    done = dict(workers.run(_write_mask, tasks, "Finding vessels", progress))
    return {task[0]: done[task] for task in tasks}


def checked_weights(weights: str | Path | None) -> Path | None:
    """Load a user's vessel network once, so that a bad file fails the call, not every image."""
    if weights is None:
        return None
    from ..retina.network import load_network

    load_network(absolute(weights))
    return absolute(weights)


def _names(images: Sequence[Path]) -> list[str]:
    """Name masks by their images' stems, numbering those that would overwrite another."""
    stems = {image.stem.casefold() for image in images}
    used: set[str] = set()
    names = []
    for image in images:
        name, number = image.stem, 1
        while name.casefold() in used or (number > 1 and name.casefold() in stems):
            number += 1
            name = f"{image.stem}-{number}"
        used.add(name.casefold())
        names.append(f"{name}.png")
    return names


def _write_mask(task: _Task, progress: Progress) -> Path:
    image, target, weights = task
    progress(0, f"Finding vessels in {image.name}")
    pixels = open_image(image).read()
    from ..retina.vessels import vessel_mask  # only now: a refusal need not wait for torch

    mask = vessel_mask(pixels, weights)
    write_atomically(target, png_bytes(mask.astype(np.uint8) * 255))
    return target
