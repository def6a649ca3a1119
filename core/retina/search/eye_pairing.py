"""Chooses which of an eye's images to pair: the projection, the magnification and the order."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain

from ...base.errors import FitError
from ...base.progress import Progress, portion
from ...data.registration import Projection
from ...geometry.pixels import pixel_grid
from ..images.maps import EyeMaps, magnify, prepare_picture
from ..images.working_images import WorkingImage
from .pairing import Guess, ImagePair, Pairing, better, pair, plan_search


def pair_scan(
    maps: EyeMaps, photo: WorkingImage, guess: Guess | None, progress: Progress
) -> Pairing:
    """Pair an eye's scan with `photo`. A person's window is the only place that is tried."""
    en_faces, settings = maps.en_faces, maps.settings
    first, *second = en_faces.choices(settings.projection)[:2]

    def projected(projection: Projection, onto: WorkingImage) -> ImagePair:
        scan_at = partial(maps.prepare_scan, projection)
        return ImagePair(scan_at, onto, en_faces.aspects, en_faces.is_scanned, projection)

    main = _with_magnified(maps, projected(first, photo))
    others = [projected(projection, main[0].photo) for projection in second]
    rounds = plan_search(main, chain(others, _reverse_pictures(maps, photo)))
    if guess and settings.window:
        rounds = ((images, guess) for images in (*main, *others))
    elif guess:
        rounds = chain(((images, guess) for images in main), rounds)
    return _refine_magnified(
        maps, pair(rounds, portion(progress, 0, 0.9)), portion(progress, 0.9, 1)
    )


def pair_localizer(maps: EyeMaps, photo: WorkingImage, progress: Progress) -> Pairing:
    """Pair the scan's localizer with `photo`."""
    assert maps.scan.localizer is not None
    images = ImagePair.of_pictures(prepare_picture(maps.scan.localizer, maps.network), photo)
    return pair(plan_search(_with_magnified(maps, images)), progress)


def _with_magnified(maps: EyeMaps, images: ImagePair) -> list[ImagePair]:
    """Add the middle of an ultra-widefield photograph, on all of which a scan is too small."""
    if maps.settings.method != "fuzzy" or maps.settings.window or not maps.photo.is_widefield:
        return [images]
    middle = replace(images, photo=maps.magnify_photo(maps.photo.centre))
    return [images, middle] if images.scan_at(None).is_widefield else [middle, images]


def _reverse_pictures(maps: EyeMaps, photo: WorkingImage) -> Iterator[ImagePair]:
    """Yield two pictures in each other's roles, so that their order does not matter."""
    if maps.scan.en_face is None or maps.settings.method != "fuzzy":
        return
    scan, picture = maps.scan_image, maps.scan.picture
    if picture and scan.is_widefield and not photo.is_widefield:
        middle = magnify(picture, scan, scan.centre, maps.network)
        yield ImagePair.of_pictures(photo, middle.with_strokes(maps.settings.en_face_strokes), True)
    yield ImagePair.of_pictures(photo, scan, True)


def _refine_magnified(maps: EyeMaps, found: Pairing, progress: Progress) -> Pairing:
    """Fit again on a closer view, if a small scan was found on a whole widefield photograph."""
    is_placed = maps.settings.window or found.quality.verdict().status != "failed"
    is_whole = found.images.photo.scaling == maps.photo.scaling and not found.images.is_reversed
    if not (is_placed and is_whole and maps.settings.method == "fuzzy"):
        return found
    transform = found.transform()
    if (closer := maps.magnify_under(transform)) is None:
        return found
    points = pixel_grid(maps.scan.size, (4, 4)).reshape(-1, 2)
    rounds = [(replace(found.images, photo=closer), (points, transform(points)))]
    with suppress(FitError):
        return better(found, pair(rounds, progress))
    return found
