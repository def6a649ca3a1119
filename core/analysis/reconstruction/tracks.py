"""The straight line of an electrode or fibre through its marks, and the structures along it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ...atlas.body import body_at
from ...atlas.pose import direction
from ...atlas.volume import Atlas
from ...base.types import Array, Points
from ...data.verdict import Verdict
from ...project.section import Section
from .doubts import is_usable, name_sections, placement_doubt, verdict_of

# These are shares of the atlas's longest side. The comments give them for a mouse brain.
_SHORTEST_SPAN = 0.005  # 66 µm
_LEAST_MARK_ERROR = 0.002  # 26 µm
_LARGEST_RESIDUAL = 0.008  # 106 µm
_LARGEST_ENTRY_ERROR = 0.015  # 198 µm
_LEAST_DESCENT = np.sin(np.radians(20))
"""A probe that is steeper than this has entered a brain from above."""
_CLEARLY_NEARER = 0.7


@dataclass(frozen=True)
class Stretch:
    """A part of a track that lies in one structure, by its label index and its depths."""

    label: int
    from_um: float
    to_um: float


@dataclass(frozen=True, eq=False)
class Track:
    """One specimen's track, in atlas µm. What could not be found is None.

    Attributes
    ----------
    marks
        The (n, 3) marks that were used.
    sections
        The ids of the sections that they lie on.
    entry, direction
        Where the line meets the surface, and its unit vector from there inwards.
    tip
        The deepest mark, which may lie a little beside the line.
    residual_um
        The marks' root mean square distance from the line. Two marks have none.
    entry_error_um
        The standard error of the entry, across the line, from the marks' scatter and spread.
    """

    name: str
    specimen: str
    marks: Points
    sections: tuple[str, ...]
    verdict: Verdict
    entry: Points | None = None
    direction: Points | None = None
    tip: Points | None = None
    residual_um: float | None = None
    entry_error_um: float | None = None
    stretches: tuple[Stretch, ...] = ()

    @property
    def length_um(self) -> float | None:
        """The depth of the tip along the line."""
        return self.stretches[-1].to_um if self.stretches else None

    def at(self, depths_um: ArrayLike) -> Points:
        """Return the points of the line at these depths below the entry."""
        assert self.entry is not None and self.direction is not None
        return np.asarray(self.entry + np.multiply.outer(depths_um, self.direction))

    def angles(self, atlas: Atlas) -> tuple[float, float, float] | None:
        """Return the degrees from straight down: in all, forwards, and to the animal's right."""
        if self.direction is None or atlas.axes is None:
            return None
        down, front, right = np.array([direction(atlas, to) for to in "iar"]) @ self.direction
        total, forwards, sideways = np.degrees(
            np.arctan2([np.hypot(front, right), front, right], down)
        ).tolist()
        return total, forwards, sideways


def track_names(sections: Sequence[Section]) -> list[str]:
    """List the tracks that have marks on these sections."""
    saved = (each for section in sections for each in section.point_sets)
    return list(dict.fromkeys(each.name for each in saved if each.kind == "track" and len(each)))


def fit_track(name: str, sections: Sequence[Section], atlas: Atlas) -> Track:
    """Fit the track of this name to its marks on one specimen's sections."""
    parts: list[Points] = [np.empty((0, 3))]
    used, left_out = [], []
    pixels: dict[str, Points] = {}
    for section in sections:
        for saved in section.point_sets:
            if saved.name != name or not len(saved) or section.excluded:
                continue
            mapped = section.map(saved.xy)
            if is_usable(section) and saved.is_of(section.source) and np.isfinite(mapped).all():
                parts.append(mapped)
                used.append(section)
                pixels[section.id] = saved.xy
            else:
                left_out.append(section)
    doubts = [placement_doubt(used, lambda section: pixels[section.id])]
    if left_out:
        doubts.append(
            f"The marks on {name_sections(left_out)} are left out, since the section is not "
            "placed or its image was replaced."
        )
    ids = tuple(section.id for section in used)
    track = Track(name, sections[0].specimen, np.vstack(parts), ids, verdict_of(doubts))
    return _with_line(track, atlas, doubts)


def _with_line(track: Track, atlas: Atlas, doubts: list[str]) -> Track:
    marks, scale = track.marks, float(atlas.extent_um.max())
    if len(marks) < 2 or np.linalg.norm(np.ptp(marks, axis=0)) < _SHORTEST_SPAN * scale:
        failure = "A line needs at least two marks, well apart, on placed sections."
        return replace(track, verdict=verdict_of(doubts, failure))
    centre = marks.mean(axis=0)
    inwards = np.linalg.svd(marks - centre, full_matrices=False)[2][0]
    edges = _voxel_edges(atlas, centre, inwards)
    inside = np.flatnonzero(body_at(atlas, centre + np.outer(_middles(edges), inwards)))
    failure = "The marks lie outside the atlas's surface, so the line has no entry."
    if not len(inside):
        return replace(track, verdict=verdict_of(doubts, failure))
    edges, along = edges[inside[0] : inside[-1] + 2], (marks - centre) @ inwards
    is_reversed, doubt = _choose_end(
        atlas, inwards, along.min() - edges[0], edges[-1] - along.max()
    )
    if is_reversed:
        inwards, edges, along = -inwards, -edges[::-1], -along
    if along.max() <= edges[0] or along.min() >= edges[-1]:
        return replace(track, verdict=verdict_of(doubts, failure))
    off_line = np.linalg.norm(marks - centre - np.outer(along, inwards), axis=1)
    residual = float(np.sqrt(np.mean(off_line**2)))
    scatter = max(np.sqrt(np.sum(off_line**2) / max(len(marks) - 2, 1)), _LEAST_MARK_ERROR * scale)
    entry_error = float(scatter * np.sqrt(1 / len(marks) + edges[0] ** 2 / np.sum(along**2)))
    checks = {
        "Two marks cannot show a mistake. Add a third.": len(marks) == 2,
        "The marks are far from one straight line. Look for a stray mark, or a section whose left "
        "and right are swapped.": residual > _LARGEST_RESIDUAL * scale
        or off_line.max() > 3 * _LARGEST_RESIDUAL * scale,
        "The marks span too little of the track to fix its entry.": entry_error
        > _LARGEST_ENTRY_ERROR * scale,
        "The tip lies beyond the far surface.": along.max() > edges[-1],
    }
    depths = np.append(edges[edges < along.max()], along.max())
    labels = atlas.labels_at(centre + np.outer(_middles(depths), inwards))
    return replace(
        track,
        verdict=verdict_of([*doubts, doubt, *(text for text, found in checks.items() if found)]),
        entry=centre + edges[0] * inwards,
        direction=inwards,
        tip=marks[along.argmax()],
        residual_um=residual if len(marks) > 2 else None,
        entry_error_um=entry_error,
        stretches=_runs(labels, depths - edges[0]),
    )


def _choose_end(atlas: Atlas, inwards: Array, before: float, beyond: float) -> tuple[bool, str]:
    """Return whether the probe came from the other end, and any doubt about that.

    `before` and `beyond` are the distances from the outermost marks to the two surfaces.
    """
    down = direction(atlas, "i") if atlas.is_brain else None
    if down is not None and abs(down @ inwards) > _LEAST_DESCENT:
        return bool(down @ inwards < 0), ""
    is_clear = max(min(before, beyond), 0) < _CLEARLY_NEARER * max(before, beyond)
    doubt = "Either end could be the entry. Add a mark near the surface where the probe went in."
    return beyond < before, "" if is_clear else doubt


def _voxel_edges(atlas: Atlas, centre: Array, unit: Array) -> Array:
    """Return, in order, the distances from `centre` at which a line passes into another voxel."""
    reach = np.linalg.norm(atlas.extent_um) + np.linalg.norm(centre - atlas.centre_um)
    edges = np.concatenate(
        [
            ((np.arange(count + 1) - 0.5) * side - start) / step
            for count, side, start, step in zip(
                atlas.grey.shape, atlas.voxel_um, centre, unit, strict=True
            )
            if abs(step) > 1e-9
        ]
    )
    return np.unique(edges[np.abs(edges) < reach].round(6))


def _middles(edges: Array) -> Array:
    return np.asarray((edges[:-1] + edges[1:]) / 2)


def _runs(labels: Array, depths: Array) -> tuple[Stretch, ...]:
    starts = np.flatnonzero(np.diff(labels.astype(int), prepend=-1))
    bounds = np.append(depths[starts], depths[-1]).round(3).tolist()
    return tuple(map(Stretch, labels[starts].tolist(), bounds, bounds[1:]))
