"""Every outline of an eye, laid in the eye's frame, with what speaks against its area."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from ...base.types import Array, Points
from ...project.annotation import Annotation
from ...project.eye import Eye
from ...project.frame.eye_frame import EyeFrame
from ...project.frame.study_eye import StudyEye
from ...project.sources import reported_verdict
from ...project.specimen import name_key
from .carrying import carry_area, image_key
from .extents import join_extents
from .field_edge import meets_field_edge
from .polygons import Area, area_of, move_area, rings_of

_NEAR_EDGE_PX = 1.5
_FEWEST_STEPS = 11
"""An outline with this many edges, all level or upright, follows a mask's pixels."""


@dataclass(frozen=True, eq=False)
class Focus:
    """One outline.

    Attributes
    ----------
    holder, image
        The image that stores it, and the one whose picture it is drawn on.
    visit
        The index of that picture's visit.
    step
        For extents that were joined, how many B-scans apart they lie. Otherwise 0.
    reads_files
        Whether its doubts include those that only the picture's file can tell.
    """

    outline: Annotation
    holder: Eye
    image: Eye
    frame: EyeFrame
    visit: int
    step: int = 0
    reads_files: bool = False

    @property
    def key(self) -> str:
        """The key of the pixels that it is drawn in."""
        return image_key(self.holder, self.outline)

    @property
    def grader_key(self) -> str:
        """What all spellings of its grader's name share."""
        return name_key(self.outline.grader)

    @property
    def modality(self) -> str:
        """What kind of picture it is drawn on, or "" if nobody has said."""
        is_pairs_photograph = self.outline.image == "fundus" and self.key != self.image.own_key
        return "B-scans" if self.step else "" if is_pairs_photograph else self.image.modality

    @cached_property
    def on_reference(self) -> Area | None:
        """What it encloses, in the pixels of its frame's reference."""
        return carry_area(self.frame, self.holder, self.outline, self.frame.key)

    @cached_property
    def on_plane(self) -> Area | None:
        """What it encloses in mm, counted from the fovea if the frame has one."""
        origin = self._origin_um
        return move_area(
            area_of(self.outline),
            lambda points: (self.frame.to_um(points, self.key) - origin) / 1e3,
        )

    @property
    def is_about_fovea(self) -> bool:
        """Whether `on_plane` counts from the fovea, so that unjoined pictures can be compared."""
        return bool(self._origin_um.any())

    @property
    def error_um(self) -> float | None:
        """The error of the registrations between its picture and the plane that is measured on."""
        scale = self.frame.scale
        return self.frame.error_um(self.key, scale.key) if scale else None

    @property
    def grain_error(self) -> float:
        """The share by which a mask's pixels may miss the area, 95% of the time. Else 0."""
        edges = np.abs(np.diff(self.outline.points, axis=0))
        if self.step or len(edges) < _FEWEST_STEPS or edges.min(axis=1).any() or not edges.any():
            return 0
        # Each pixel on the edge is in or out by up to half of itself.
        pixel, area = edges[edges > 0].min(), area_of(self.outline)
        return float(1.96 * pixel**2 * np.sqrt(area.length / pixel / 12) / area.area)

    @cached_property
    def doubts(self) -> list[str]:
        """What speaks against its area. No sentence names a file."""
        doubts = [*self._doubts_of_links(), *self._doubts_of_outline()]
        scale = self.frame.scale
        if scale and scale.verdict.status != "ok":
            doubts.append(scale.verdict.message)
        verdict = reported_verdict(self.image) if self.reads_files else self.image.verdict()
        if verdict.status == "check" and not doubts:
            doubts.append(f"The status of {self.image.id} is check. The summary says why.")
        return doubts

    @cached_property
    def _origin_um(self) -> Array:
        place = self.frame.fovea.place
        return np.nan_to_num(self.frame.to_um([place], self.frame.key)[0]) if place else np.zeros(2)

    def _doubts_of_links(self) -> Iterator[str]:
        links, scale = self.frame.links, self.frame.scale
        points = np.vstack(rings_of(area_of(self.outline)))
        for step in (links.path(self.key, scale.key) if scale else None) or ():
            linked, points = step.link.image.id, step.transform(points)
            if links.link_verdict(step.link).status != "ok":
                yield f"It rests on the registration of {linked}, which is doubtful."
            elif (_margin_px(points, links.sizes.get(step.end)) < 0).any():
                yield f"It lies beyond the picture that {linked} is matched with."

    def _doubts_of_outline(self) -> Iterator[str]:
        size = self.holder.fundus_size if self.outline.image == "fundus" else self.holder.size
        corners = np.array(self.outline.points)
        is_cut = (_margin_px(corners, size) < (0.5 if self.step else _NEAR_EDGE_PX)).any()
        if is_cut or (self.reads_files and meets_field_edge(self.holder, self.outline)):
            yield f"It reaches the edge of {self.image.id}, so the lesion may be larger."
        if self.step > 1:
            yield f"Its extents on {self.image.id} are {self.step} B-scans apart."


def collect_foci(study_eye: StudyEye, reads_files: bool = False) -> list[Focus]:
    """Return the outlines on all images that are not excluded, by visit and largest first."""
    visits = {each.id: n for n, visit in enumerate(study_eye.visits) for each in visit.images}
    owners = {each.own_key: each for each in reversed(study_eye.images) if each.is_picture}
    foci = []
    for holder in study_eye.images:
        outlines = [(each, 0) for each in holder.annotations if each.is_outline]
        outlines += [(each.outline, each.step) for each in join_extents(holder)]
        areas = shapely.area([area_of(outline) for outline, _ in outlines])
        for index in np.argsort(-areas, kind="stable")[: np.count_nonzero(areas)]:
            outline, step = outlines[index]
            # The photograph of a joined image is another image, perhaps of another visit.
            is_borrowed = holder.joins and outline.image == "fundus"
            image = owners.get(holder.photograph_key, holder) if is_borrowed else holder
            if not (holder.excluded or image.excluded):
                frame = study_eye.frame_of(holder)
                foci.append(
                    Focus(outline, holder, image, frame, visits[image.id], step, reads_files)
                )
    return sorted(foci, key=lambda focus: focus.visit)


def _margin_px(points: Points, size: tuple[int, int] | None) -> Array:
    """Return how far inside a picture each point lies. One of unknown size has no edge."""
    if size is None:
        return np.full(len(points), np.inf)
    return np.asarray(np.minimum(points + 0.5, np.subtract(size, 0.5) - points).min(axis=1))
