"""Chooses which of an eye's images to pair: the projection, the magnification and the order."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from ...base.errors import FitError
from ...base.progress import Progress, portion
from ...data.registration import Projection
from ...geometry.pixels import pixel_grid
from ...geometry.stages import Affine
from ...geometry.transform import Transform
from ..fovea.witnesses import find_in_working_image
from ..images.maps import EyeMaps, magnify
from ..images.working_images import WorkingImage, prepare_picture
from .macula import search_macula, settle_on_vessels
from .pairing import Guess, ImagePair, Pairing, better, fit_placement, pair, plan_search

_FEW_VESSELS_PX = 900  # A 6 mm scan usually shows 2000 to 4000 working pixels of centreline.
_LEAST_CORRELATION = 0.4


def pair_scan(
    maps: EyeMaps, photo: WorkingImage, guess: Guess | None, progress: Progress
) -> Pairing:
    """Pair an eye's scan with `photo`. A person's window is the only place that is tried."""
    first, *second = maps.en_faces.choices(maps.settings.projection)[:2]
    main = _with_magnified(maps, _project(maps, first, photo))
    others = [_project(maps, projection, main[0].photo) for projection in second]
    rounds = plan_search(main, chain(others, _reverse_pictures(maps, photo)))
    if guess and maps.settings.window:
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


def place_by_macula(
    maps: EyeMaps, photo: WorkingImage, progress: Progress
) -> Pairing | Transform | None:
    """Place whichever image has few vessels about the other's fovea. None if neither has.

    A fit from there is returned only if it is `ok`, since on few vessels it may wander off.
    """
    choices = [_project(maps, maps.projection, photo)]
    if maps.scan.en_face is not None:
        choices.append(ImagePair.of_pictures(photo, maps.scan_image, True))
    images = min(choices, key=lambda each: each.scan_at(None).lines.weights.sum())
    few, other = images.scan_at(None), images.photo
    if few.lines.weights.sum() > _FEW_VESSELS_PX:
        return None
    # A photograph is usually aimed where the scan is, which helps if its fovea is hidden.
    anchors = [*filter(None, [find_in_working_image(other).fovea]), other.centre]
    if other.is_widefield and not images.is_reversed:
        images = replace(images, photo=maps.magnify_photo(anchors[0]))
    progress(0, "Searching about the fovea")
    found = max((search_macula(few, images.photo, at) for at in anchors), key=lambda p: p.score)
    if found.score < _LEAST_CORRELATION:
        return None
    settled = settle_on_vessels(few, images.photo, found.matrix)
    if (fitted := fit_placement(images, settled, progress)).quality.is_ok:
        return fitted
    matrix = np.linalg.inv(images.photo.scaling.array()) @ settled @ few.scaling.array()
    stages = [few.gaps] * bool(np.any(few.gaps.shifts))
    placement = Affine.of(np.linalg.inv(matrix) if images.is_reversed else matrix)
    return Transform(source="scan_px", target="fundus_px", stages=(*stages, placement))


def _project(maps: EyeMaps, projection: Projection, photo: WorkingImage) -> ImagePair:
    scan_at, en_faces = partial(maps.prepare_scan, projection), maps.en_faces
    return ImagePair(scan_at, photo, en_faces.aspects, en_faces.is_scanned, projection)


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
