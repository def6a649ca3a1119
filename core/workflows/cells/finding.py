"""Finding the cells of many images, a few tiles to a task, so that any task can run anywhere."""

import functools
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...atlas.cells.search import Search
from ...atlas.cells.weights import shipped_name
from ...base.caches import cached_arrays
from ...base.errors import InputError, RegistraError
from ...base.progress import Progress, silent
from ...base.types import Array, Region
from ...base.version import engine_hash
from ...base.workers import Workers
from ...data.pictures.picture import Picture
from ...data.pictures.raster import Box
from ...data.source import Source
from ...data.stains import CellSettings
from ...project.sources import content_digest

DIAMETERS_PX = (2, 500)
_COARSE_PX = 4
_TILES_A_TASK = 4
_SKEW_SIDE_PX = 1024
_CLEAR_SKEW = 1.0
_opening = threading.Lock()


class NoPixelSize(InputError):
    """A diameter in µm cannot be used on an image."""


@dataclass(frozen=True, eq=False)
class FoundCells:
    """What became of one image.

    Attributes
    ----------
    cells
        (n, 3): each cell's x and y in the image's pixels, and its score from 0 to 1.
    error
        Why the image could not be searched, or "".
    doubts
        Sentences on why the cells may be wrong.
    """

    source: Source
    cells: Array = field(default_factory=lambda: np.empty((0, 3)))
    diameter_px: float = 0
    error: str = ""
    doubts: tuple[str, ...] = ()
    lacks_pixel_size: bool = False


@dataclass(frozen=True)
class _Task:
    image: int
    source: Source
    version: str
    search: Search
    boxes: tuple[Box, ...]
    is_cached: bool


def plan_search(picture: Picture, settings: CellSettings, pixel_um: float | None = None) -> Search:
    """Return the search for a picture, whose pixel size may be known better than its file says."""
    diameter = settings.diameter_in(pixel_um or picture.pixel_um)
    if diameter is None:
        advice = "Give it (--pixel-um), or give the cells' diameter in pixels (--diameter-px)."
        raise NoPixelSize(picture.path, f"its pixel size is not known. {advice}")
    least, most = DIAMETERS_PX
    if not least <= diameter <= most:
        reason = f"a cell would be {diameter:.3g} pixels wide, and it must be {least} to {most}."
        raise InputError(picture.path, f"{reason} Check the pixel size and the diameter.")
    return Search(picture.size, diameter, settings.channel, settings.dark)


def find_cells(
    images: Sequence[tuple[Source, float | None]],
    settings: CellSettings,
    workers: Workers,
    progress: Progress = silent,
) -> Iterator[tuple[int, FoundCells]]:
    """Yield the index and the cells of each image, given with its pixel size, as it is finished.

    A large image's tiles are cached at every sensitivity, so a run that was stopped carries on.
    """
    tasks: list[_Task] = []
    expected: dict[int, int] = {}
    for index, (source, pixel_um) in enumerate(images):
        progress(0, f"Opening {source.path.name}")
        try:
            own = _plan_tasks(index, source, pixel_um, settings)
        except RegistraError as error:
            lacks_size = isinstance(error, NoPixelSize)
            yield index, FoundCells(source, error=str(error), lacks_pixel_size=lacks_size)
        else:
            tasks += own
            expected[index] = len(own)
    parts: dict[int, list[dict[str, Array] | RegistraError]] = defaultdict(list)
    try:
        for task, part in workers.run(_run, tasks, "Finding cells", progress, in_threads=True):
            parts[task.image].append(part)
            if len(parts[task.image]) == expected[task.image]:
                yield task.image, _join(task, parts.pop(task.image), settings)
    finally:
        _opened.cache_clear()


def preview_cells(picture: Picture, search: Search, region: Region, progress: Progress) -> Array:
    """Return the cells that a whole run would find in a region, at the highest sensitivity."""
    from ...atlas.cells.tiles import find_cells_in

    progress(0, "")
    return find_cells_in(picture, _with_channel(picture, search), search.box_around(region))


def _plan_tasks(
    index: int, source: Source, pixel_um: float | None, settings: CellSettings
) -> list[_Task]:
    from ...io.images import open_image

    search = plan_search(open_image(source), settings, pixel_um)
    # A large file's digest is only a sample of it.
    version = f"{content_digest(source)} {source.path.stat().st_mtime_ns}"
    tiles = search.tiles()
    runs = (tuple(tiles[at : at + _TILES_A_TASK]) for at in range(0, len(tiles), _TILES_A_TASK))
    return [_Task(index, source, version, search, boxes, len(tiles) > 1) for boxes in runs]


def _run(task: _Task, progress: Progress) -> dict[str, Array]:
    if not task.is_cached:
        return _search(task, progress)
    image = (task.version, task.source.scene, task.source.crop)
    key = f"cell tiles {image} {task.search} {task.boxes} {shipped_name()} {engine_hash()}"
    stored = cached_arrays(key, functools.partial(_search, task, progress), progress)
    return {name: np.array(array) for name, array in stored.items()}  # Each map holds a file open.


def _search(task: _Task, progress: Progress) -> dict[str, Array]:
    from ...atlas.cells.channels import measure_skew
    from ...atlas.cells.tiles import find_cells_in

    with _opening:
        picture = _opened(task.source, task.version)
        search = _with_channel(picture, task.search)
    cells, skew = [], np.zeros(3)
    for done, box in enumerate(task.boxes):
        progress(done / len(task.boxes), "Finding cells")
        cells.append(find_cells_in(picture, search, box))
        middle = np.add(box[:2], box[2:]) / 2 * search.steps
        left, top = np.maximum(middle - _SKEW_SIDE_PX // 2, 0).astype(int).tolist()
        sample = (left, top, left + _SKEW_SIDE_PX, top + _SKEW_SIDE_PX)
        skew += measure_skew(picture, search.channel, sample, search.diameter_px)
    channels = np.array([len(picture.channel_names), picture.is_colour])
    return {"cells": np.concatenate(cells), "skew": skew, "channels": channels}


@functools.lru_cache(maxsize=1)
def _opened(source: Source, version: str) -> Picture:
    """Keep a picture open between its tasks, since a PNG or a JPEG is decoded whole."""
    from ...io.images import open_image

    picture = open_image(source)
    picture.value_range  # noqa: B018  (it is measured now, by one thread)
    return picture


def _with_channel(picture: Picture, search: Search) -> Search:
    count = len(picture.channel_names)
    if search.channel is None:
        return search if picture.is_colour else replace(search, channel=0)
    if search.channel >= count:
        raise InputError(picture.path, f"it has no channel {search.channel + 1}, only {count}.")
    return search


def _join(
    task: _Task, outputs: list[dict[str, Array] | RegistraError], settings: CellSettings
) -> FoundCells:
    parts = [each for each in outputs if not isinstance(each, RegistraError)]
    if len(parts) < len(outputs):
        error = next(each for each in outputs if isinstance(each, RegistraError))
        reason = str(error).removeprefix(f"{task.source.path.name}: ")
        return FoundCells(task.source, error=f"{task.source.path.name}: {reason}")
    cells = np.concatenate([part["cells"] for part in parts])
    cells = cells[cells[:, 2] >= settings.least_score]
    cells = cells[np.lexsort(cells[:, :2].T)]
    return FoundCells(task.source, cells, task.search.diameter_px, "", _doubts(task.search, parts))


def _doubts(search: Search, parts: list[dict[str, Array]]) -> tuple[str, ...]:
    count, squares, cubes = np.sum([part["skew"] for part in parts], axis=0)
    skewness = cubes * count**0.5 / squares**1.5 if squares else 0
    channels, is_colour = parts[0]["channels"]
    doubts = []
    if search.diameter_px < _COARSE_PX:
        doubts.append(f"A cell is under {_COARSE_PX} pixels wide, so many will be missed.")
    if (skewness if search.dark else -skewness) > _CLEAR_SKEW:
        seen, sought = ("bright", "dark") if search.dark else ("dark", "bright")
        doubts.append(f"The spots look {seen}, but {sought} cells were sought.")
    if search.channel is None and channels > 1 and not (is_colour and search.dark):
        used = "the mean" if is_colour else "the first"
        doubts.append(f"No channel was chosen, so {used} of {channels} was searched.")
    return tuple(doubts)
