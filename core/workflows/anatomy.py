"""A table of the fovea, the disc and the side in pictures on their own."""

from collections.abc import Sequence
from pathlib import Path

from ..base.destination import Consent, Destination, Input
from ..base.progress import Progress, silent
from ..base.workers import Workers
from ..data.registration import Anatomy
from ..io.images import Picture, open_image
from ..io.tables.csv_writing import write_csv
from .inputs import searched_for_pictures

COLUMNS = ("file", "fovea_x", "fovea_y", "disc_x", "disc_y", "eye", "status", "message")


def write_anatomy_table(
    images: Sequence[Path],
    out: Path,
    workers: Workers,
    progress: Progress = silent,
    replace_files: Consent = False,
) -> dict[Path, Anatomy]:
    """Write a row for each image, and return the same by image. An unreadable one is `failed`."""
    folders = searched_for_pictures({image.parent for image in images}, "the images")
    inputs: list[Input] = [*images, *folders]
    destination = Destination(out.parent, lambda: inputs, replace_files)
    destination.check([out])
    found = dict.fromkeys(images, Anatomy())
    for image, outcome in workers.run(_find_in_file, images, "Finding the fovea", progress):
        found[image] = outcome if isinstance(outcome, Anatomy) else Anatomy(message=str(outcome))
    with destination.staging() as staging:
        write_csv(staging / out.name, COLUMNS, map(_row, _names(images), found.values()))
        destination.publish(staging)
    return found


def find_in_picture(picture: Picture) -> Anatomy:
    """Find the anatomy as a registration does, and hold its side against the file's own."""
    # These come only now, because a refusal need not wait for torch.
    from ..base.compute import one_thread
    from ..retina.fovea.witnesses import find_in_working_image
    from ..retina.images.working_images import WorkingImage
    from ..retina.vessels.segmentation import shipped_network

    with one_thread():
        found = find_in_working_image(WorkingImage.of_picture(picture, shipped_network()))
    if not (picture.side and found.side) or picture.side == found.side:
        return found.replace(side=found.side or picture.side)
    dispute = f"The file says {picture.side} eye, but the picture shows a {found.side} one."
    message = f"{found.message} {dispute}".strip()
    return found.replace(side=None, status="check" if found.fovea else "failed", message=message)


def _find_in_file(image: Path, progress: Progress) -> Anatomy:
    progress(0, f"Finding the fovea in {image.name}")
    return find_in_picture(open_image(image))


def _names(images: Sequence[Path]) -> list[str]:
    """Name images by their file names, with as many folders as tell them all apart."""
    depth = 1
    while len({image.parts[-depth:] for image in images}) < len({*images}):
        depth += 1
    return [Path(*image.parts[-depth:]).as_posix() for image in images]


def _row(name: str, found: Anatomy) -> list[object]:
    places = (place or (None, None) for place in (found.fovea, found.disc))
    numbers = [None if at is None else round(at, 1) for place in places for at in place]
    return [name, *numbers, found.side, found.status, found.message]
