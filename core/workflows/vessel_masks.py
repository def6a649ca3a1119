"""Vessel masks for images on their own, and the user's own network to find them with."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..base.atomic import write_atomically
from ..base.destination import Consent, Destination, Input
from ..base.errors import InputError, RegistraError
from ..base.paths import absolute
from ..base.progress import Progress, silent
from ..base.workers import Workers
from ..exports.encoding import png_bytes
from ..io.file_names import distinct_stems
from ..io.images import open_image
from .inputs import is_picture, searched_for_pictures

_Task = tuple[Path, Path | None]


def write_vessel_masks(
    images: Sequence[Path],
    out: Path,
    weights: Path | None,
    workers: Workers,
    progress: Progress = silent,
    replace_files: Consent = False,
) -> dict[Path, Path | RegistraError]:
    """Write each image's mask. Return, by image, its mask's path or why there is none."""
    if out.is_file():
        raise InputError(out, "it is a file, and the masks need a folder.")
    folders = searched_for_pictures({image.parent for image in images}, "the images")
    inputs: list[Input] = [*images, *filter(None, [weights]), *folders]
    destination = Destination(out, lambda: inputs, replace_files)
    stems = distinct_stems([image.stem for image in images])
    targets = {image: out / f"{stem}.png" for image, stem in zip(images, stems, strict=True)}
    destination.check(targets.values())
    rivals = _stems_of_other_pictures(out, {*targets.values()})
    out.mkdir(parents=True, exist_ok=True)
    masks: dict[Path, Path | RegistraError] = {**targets}
    tasks = [(image, weights) for image in images]
    for (image, _), png in workers.run(_find_mask, tasks, "Finding vessels", progress):
        if isinstance(png, RegistraError):
            masks[image] = png
        else:
            target = targets[image]
            destination.claim(target, png, aside=target.stem.casefold() in rivals)
            write_atomically(target, png)
    return masks


def write_trained_network(
    folders: Sequence[Path],
    out: Path,
    replace_files: Consent = False,
    start_from: Path | None = None,
    progress: Progress = silent,
    **settings: Any,
) -> None:
    """Train a vessel network, and publish each of its checkpoints as `out`."""
    inputs: list[Input] = [*filter(None, [start_from])]
    for part in (folder / name for folder in folders for name in ("images", "labels")):
        inputs += [
            *filter(is_picture, part.glob("*")),
            *searched_for_pictures([part], "the images"),
        ]
    destination = Destination(out.parent, lambda: inputs, replace_files)
    destination.check([out])
    from .vessel_training import train_vessels  # A refusal need not wait for torch to load.

    with destination.staging() as staging:
        checkpoint = staging / out.name

        def report(fraction: float, step: str) -> None:
            if checkpoint.exists():
                destination.publish(staging)
                checkpoint.unlink(missing_ok=True)
            progress(fraction, step)

        train_vessels(folders, checkpoint, start_from=start_from, progress=report, **settings)
        destination.publish(staging)


def checked_weights(weights: str | Path | None) -> Path | None:
    """Load a user's vessel network once, so that a bad file fails the call, not every image."""
    if weights is None:
        return None
    from ..io.vessel_weights import open_vessel_network

    open_vessel_network(absolute(weights))
    return absolute(weights)


def _stems_of_other_pictures(folder: Path, masks: set[Path]) -> set[str]:
    """List the stems under which a mask would be taken for a person's label, as in training."""
    others = (file for file in folder.glob("*") if file not in masks)
    return {file.stem.casefold() for file in others if is_picture(file)}


def _find_mask(task: _Task, progress: Progress) -> bytes:
    image, weights = task
    progress(0, f"Finding vessels in {image.name}")
    pixels = open_image(image).read()
    # These load torch, for which a refusal need not wait.
    from ..io.vessel_weights import open_vessel_network
    from ..retina.vessels.segmentation import segment_vessels

    mask = segment_vessels(pixels, open_vessel_network(weights))
    return png_bytes(mask.astype(np.uint8) * 255)
