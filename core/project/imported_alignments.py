"""Other programs' alignments as sections that can be corrected here."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from ..atlas.volume import Atlas
from ..base.errors import InputError
from ..base.paths import absolute
from ..base.progress import Progress, silent
from ..base.types import Array, Size
from ..data.placement import Placement
from ..data.source import Source
from ..data.verdict import Verdict
from ..geometry.pixels import resizing
from ..geometry.transform import AnyStage, Transform
from ..io.alignments.files import Series, Slice, read_series
from ..io.alignments.quicknii import TARGET_SHAPES, Target, marker_warp, remove_shear, usual_target
from ..io.file_names import name_parts, stem_of
from ..io.images import SUFFIXES, open_image
from .section import Section
from .sources import is_missing

_ESTIMATED = "The file gave no anchoring, so this is estimated from the other sections."


def read_alignment(
    path: Path, atlas: Atlas, images: Path | None = None, progress: Progress = silent
) -> list[Section]:
    """Return a QuickNII, DeepSlice or VisuAlign file's sections, with ids from `section-001`.

    Images are looked for beside the file, or in the folder `images`, under any extension. A
    section's pixels are those of its image, or without one, the size that the file gives.
    """
    series = read_series(path)
    target = _target(series, atlas, path)
    folder = absolute(images or path.parent)
    by_stem = defaultdict(list)
    for file in sorted(folder.glob("[!.]*")):
        if file.suffix.lower() in SUFFIXES:
            by_stem[stem_of(name_parts(file.name)[-1])].append(file)
    estimates = _estimates(series.slices)
    sections = []
    for index, entry in enumerate(series.slices):
        progress(index / len(series.slices), f"Importing {entry.filename}")
        source = _source(entry, folder, by_stem)
        section = Section(id=f"section-{index + 1:03d}", source=source, number=entry.nr)
        with suppress(InputError):
            picture = open_image(source)
            section = section.replace(size=picture.size, pixel_um=picture.pixel_um)
        sections.append(_aligned(section, entry, estimates.get(index), target))
    return sections


def _target(series: Series, atlas: Atlas, path: Path) -> Target:
    shape = series.shape or TARGET_SHAPES.get(series.target.removesuffix(".cutlas") + ".cutlas")
    if shape is None:
        return usual_target(atlas)
    target = Target(atlas, series.target, shape)
    if len(shape) != 3 or not target.fits():
        theirs, ours = (" × ".join(f"{n:g}" for n in sides) for sides in (shape, target.own_shape))
        made_for = f"it was made for {series.target or 'an atlas'} of {theirs} voxels"
        raise InputError(path, f"{made_for}, which {atlas.name} ({ours}) is not.")
    return target


def _source(entry: Slice, folder: Path, by_stem: dict[str, list[Path]]) -> Source:
    def beside(file: Path | str) -> Path:
        return absolute(folder / str(file).replace("\\", "/").replace("\0", ""))

    sources = [Source(path=beside(entry.filename))]
    if original := entry.registra_source:
        channels = [beside(file) for file in original.channel_files]
        sources.insert(0, original.replace(path=beside(original.path), channel_files=channels))
    others = [
        Source(path=file) for file in by_stem.get(stem_of(name_parts(entry.filename)[-1]), [])
    ]
    return next((source for source in sources + others if not is_missing(source)), sources[-1])


def _aligned(section: Section, entry: Slice, estimate: Array | None, target: Target) -> Section:
    def failed(reason: str) -> Section:
        return section.replace(
            automatic=Placement(verdict=Verdict(status="failed", message=reason))
        )

    listed = (round(entry.width), round(entry.height))
    size = section.size or listed
    if min(size) < 1 or (entry.markers and min(listed) < 1):
        return failed(f"The alignment gives no size for {entry.filename}. Put the image beside it.")
    listed = listed if min(listed) >= 1 else size
    section = section.replace(size=size)
    anchoring = np.reshape(entry.anchoring, (3, 3)) if entry.anchoring else estimate
    if anchoring is None:
        return failed("The file gave no anchoring, and too few to estimate one from.")
    if not _spans_a_plane(anchoring):
        return failed("The anchoring in the file spans no plane.")
    stages: list[AnyStage] = []
    if entry.markers:
        anchoring = remove_shear(anchoring)
        stages = _warp(np.array(entry.markers), listed, size)
    stages.append(target.plane(anchoring, size))
    transform = Transform(source="section_px", target="atlas_um", stages=tuple(stages))
    if entry.anchoring:
        return section.replace(manual=transform)
    verdict = Verdict(status="check", message=_ESTIMATED)
    return section.replace(automatic=Placement(transform=transform, verdict=verdict))


def _spans_a_plane(anchoring: Array) -> bool:
    return bool(np.linalg.norm(np.cross(anchoring[1], anchoring[2])) > 1e-3)


def _warp(markers: Array, listed: Size, size: Size) -> list[AnyStage]:
    warp = marker_warp(markers, listed)
    if size == listed:
        return [warp]
    # The triangles must be found in the file's pixels: a stretched copy could give others.
    return [resizing(size, listed), warp, resizing(listed, size)]


def _estimates(slices: Sequence[Slice]) -> dict[int, Array]:
    """Return anchorings for the slices that have none, from their numbers, as QuickNII does."""
    usable = {
        index: entry
        for index, entry in enumerate(slices)
        if entry.nr is not None and min(entry.width, entry.height) >= 1
    }
    known = {
        entry.nr or 0: _parameters(entry)
        for entry in usable.values()
        if entry.anchoring and _spans_a_plane(np.reshape(entry.anchoring, (3, 3)))
    }
    wanted = {index: entry for index, entry in usable.items() if not entry.anchoring}
    if len(known) < 2 or not wanted:
        return {}
    design = np.column_stack([list(known), np.ones(len(known))])
    slope, intercept = np.linalg.lstsq(design, np.array(list(known.values())))[0]
    numbers = [entry.nr or 0 for entry in usable.values()]
    for end in (min(numbers), max(numbers)):
        known.setdefault(end, intercept + slope * end)
    order = sorted(known)
    columns = np.array([known[number] for number in order]).T
    estimates = {}
    for index, entry in wanted.items():
        values = np.array([np.interp(entry.nr or 0, order, column) for column in columns])
        centre, across, down = values[:9].reshape(3, 3)
        if _spans_a_plane(values[:9].reshape(3, 3)):
            top = across / np.linalg.norm(across) * values[9] * entry.width
            left = down / np.linalg.norm(down) * values[10] * entry.height
            estimates[index] = remove_shear(np.array([centre - (top + left) / 2, top, left]))
    return estimates


def _parameters(entry: Slice) -> Array:
    """Return the eleven numbers that are interpolated: centre, two directions and two scales."""
    corner, *edges = np.reshape(entry.anchoring, (3, 3))
    lengths = np.linalg.norm(edges, axis=1)
    directions = edges / lengths[:, None]
    scales = lengths / (entry.width, entry.height)
    return np.concatenate([corner + np.sum(edges, axis=0) / 2, *directions, scales])
