"""Asking the page's loads for mosaics, differences, volumes and changes in thickness."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Generic, NamedTuple, TypeVar

from ....core.analysis.thickness import NO_DEPTH
from ....core.analysis.visits.bscans import PlacedVolume, Volume
from ....core.analysis.visits.colours import in_colour
from ....core.analysis.visits.difference import Difference
from ....core.analysis.visits.grid import Grid
from ....core.analysis.visits.mosaic import Mosaic
from ....core.analysis.visits.pictures import EyePicture
from ....core.analysis.visits.thickness_change import (
    ThicknessChange,
    measure_change,
    rasters_of,
    read_thickness,
)
from ....core.base.errors import RegistraError
from ....core.base.progress import Progress
from ....core.base.types import Array
from ....core.data.source import Source
from ....core.io.oct import open_scan
from ....core.project.eye import Eye
from .visits_state import Choice, Shown, VisitsState

T = TypeVar("T")
DIFFERENCE_RANGE = 50
"""Per cent, at either end of the colours."""
_NO_DEPTH = (
    "The scan's file does not give the height of a voxel. Click the scan under Images, press "
    "Check it, and type the height on the Thickness page."
)
_OVERVIEW_SIDE = 1024
_SHARP_ENOUGH = 1.15


class Keyed(NamedTuple, Generic[T]):
    """A loaded value, with the key from which those of its own renders are made."""

    key: Hashable
    value: T


class Render(NamedTuple):
    """RGBA pixels on a grid."""

    grid: Grid
    pixels: Array


def mosaic_of(state: VisitsState, pictures: Sequence[EyePicture]) -> Keyed[Mosaic] | None:
    """Return some pictures as one, or None while they load."""
    read = [state.loads.get(each.content, each.read) for each in pictures]
    placed = [each.place(pixels) for each, pixels in zip(pictures, read, strict=True) if pixels]
    if len(placed) < len(pictures):
        return None
    key = tuple((each.content, each.placement) for each in pictures)
    mosaic = state.loads.get(key, lambda _: Mosaic.of(placed))
    return Keyed(key, mosaic) if mosaic else None


def matched_mosaic(state: VisitsState, shown: Shown) -> Keyed[Mosaic] | None:
    """Return a choice's mosaic, as bright as the first visit's of its kind."""
    own = mosaic_of(state, shown.pictures)
    if (first := brightness_anchor(state, shown)) is None:
        return own
    try:
        anchor = mosaic_of(state, first.pictures)
    except RegistraError:  # The first visit says so itself.
        return own
    if own is None or anchor is None:
        return None
    key = "matched", own.key, anchor.key
    matched = state.loads.get(key, lambda _: own.value.matched_to(anchor.value))
    return Keyed(key, matched) if matched else None


def brightness_anchor(state: VisitsState, shown: Shown) -> Shown | None:
    """Return the first sure pictures of the same kind, if they are an earlier visit's."""
    if not state.is_matched or shown.is_doubtful or not shown.pictures:
        return None
    for earlier in (state.shown(Choice(visit)) for visit in range(shown.choice.visit)):
        if not earlier.is_doubtful and {p.kind for p in earlier.pictures} == {
            shown.pictures[0].kind
        }:
            return earlier
    return None


def difference_of(state: VisitsState, earlier: Shown, later: Shown) -> Keyed[Difference] | None:
    """Return the difference between two choices, or None while it loads."""
    before, after = (mosaic_of(state, each.pictures) for each in (earlier, later))
    if before is None or after is None:
        return None
    key = "difference", before.key, after.key
    difference = state.loads.get(key, lambda _: Difference.of(before.value, after.value))
    return Keyed(key, difference) if difference else None


def renders_of(
    state: VisitsState, source: Keyed[Mosaic] | Keyed[Difference], seen: Grid | None
) -> tuple[Render | None, Render | None]:
    """Return the whole of something, and the part that is `seen` if that needs finer pixels."""
    value = source.value

    def draw(grid: Grid, progress: Progress) -> Array:
        pixels = value.render(grid)
        return in_colour(pixels, DIFFERENCE_RANGE) if isinstance(value, Difference) else pixels

    def on(grid: Grid) -> Render | None:
        pixels = state.loads.get((source.key, grid), partial(draw, grid))
        return None if pixels is None else Render(grid, pixels)

    whole = Grid.around(value.bounds, _OVERVIEW_SIDE)
    is_coarse = seen is not None and whole.step > _SHARP_ENOUGH * seen.step
    return on(whole), on(seen) if seen and is_coarse else None


def volume_of(state: VisitsState, image: Eye) -> PlacedVolume | None:
    """Return an image's B-scans with their place in the frame, or None while they load."""
    assert state.frame is not None
    volume = state.loads.get(("volume", image.source), partial(_read_volume, image.source))
    carry, key = state.frame.carry, state.frame.key
    if volume is None:
        return None
    return PlacedVolume(
        volume,
        partial(carry, start=image.own_key, end=key),
        partial(carry, start=key, end=image.own_key),
    )


def thickness_change_of(state: VisitsState, pair: Sequence[Choice]) -> ThicknessChange | None:
    """Return the change between two visits, or None while it loads."""
    frame, numbers = state.frame, sorted({each.visit for each in pair})
    if frame is None or len(numbers) < 2:
        raise RegistraError("A change in thickness needs OCT volumes from two visits.")
    visits, keys = [], []
    for number in numbers:
        scans, problem = [], f"{state.name_of(number)} has no OCT volume that is joined."
        for image in rasters_of(state.visits[number], frame):
            key = "thickness", image.source, image.depth_um, image.layer_corrections
            try:
                scans.append((image, state.loads.get(key, partial(read_thickness, image))))
                keys.append(key)
            except RegistraError as error:
                problem = f"{state.name_of(number)}: {error}".replace(NO_DEPTH, _NO_DEPTH)
        if not scans:
            raise RegistraError(problem)
        visits.append(scans)
    earlier, later = ([(image, read) for image, read in scans if read] for scans in visits)
    if len(earlier) + len(later) < len(keys):
        return None
    # The frame stands for every registration, the fovea and the scale.
    return state.loads.get((frame, *keys), lambda _: measure_change(frame, earlier, later))


def _read_volume(source: Source, progress: Progress) -> Volume:
    scan = open_scan(source, progress)
    if scan.volume is None:
        raise RegistraError("This is a flat picture, with no B-scans.")
    volume = Volume(scan)
    volume.shifts  # noqa: B018 - found now, and not on the window's thread
    return volume
