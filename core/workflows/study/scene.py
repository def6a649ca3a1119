"""Putting a study's 3D scene together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from ...analysis.counts import TALLIES, map_points
from ...analysis.local_status import doubtful_at
from ...analysis.reconstruction.doubts import MOST_DOUBTFUL, is_usable, name_sections
from ...analysis.reconstruction.solids import Solid
from ...atlas.volume import Atlas
from ...base.errors import InputError
from ...base.progress import Progress, portion, silent
from ...base.types import Mask, Points
from ...exports.scene.meshes import atlas_mesh, solid_mesh
from ...exports.scene.parts import Cloud, Colour, Part, Rod, Scene, Sheet, Surface
from ...exports.scene.sheets import section_sheet
from ...project.project import Project
from ...project.section import Section
from .point_sets import locate_saved_points, point_set_names
from .reconstructing import Reconstructor, each_specimen

MOST_SECTIONS = 60
_ATLAS_COLOUR = (140, 150, 168)
_COLOURS = (
    *((230, 97, 1), (30, 136, 229), (216, 27, 96), (0, 168, 120), (240, 180, 0)),
    *((142, 92, 220), (0, 188, 212), (141, 85, 36), (240, 130, 190), (124, 179, 66)),
)
"""They show on both black and white, and the first few stay apart for the colour-blind."""


@dataclass(frozen=True)
class SceneChoice:
    """What a scene shows.

    Attributes
    ----------
    structures
        The ids of the structures to show.
    cells, cell_class
        The names of the sets of cells to show, and the only class, if one is given.
    within_structures
        Whether to leave out the cells that lie in none of `structures`.
    sections
        The ids of the sections whose pictures to show.
    without_doubtful
        Whether to leave out the cells on doubtful tissue.
    """

    structures: tuple[int, ...] = ()
    cells: tuple[str, ...] = ()
    cell_class: str = ""
    within_structures: bool = False
    atlas: bool = True
    sections: tuple[str, ...] = ()
    without_doubtful: bool = False
    tracks: bool = True
    sites: bool = True


def build_scene(
    project: Project,
    atlas: Atlas,
    choice: SceneChoice,
    domains: Sequence[Solid] = (),
    reconstructor: Reconstructor | None = None,
    progress: Progress = silent,
) -> Scene:
    """Return the scene of a project's specimens. Each specimen's parts stay its own."""
    builder = _Builder(project, atlas, reconstructor or Reconstructor())
    parts: list[Part] = []
    progress(0, "Outlining the atlas")
    if choice.atlas and (mesh := atlas_mesh(atlas)):
        parts.append(Surface("atlas", atlas.name, "", "", _ATLAS_COLOUR, False, mesh))
    parts += builder.structures(choice.structures, portion(progress, 0.1, 0.3))
    parts += builder.clouds(choice, portion(progress, 0.3, 0.5))
    if choice.tracks:
        parts += builder.rods()
    if choice.sites:
        sites = builder.made.sites(project, atlas, portion(progress, 0.5, 0.7))
        parts += builder.solids("site", sites)
    parts += builder.solids("domain", domains)
    parts += builder.sheets(set(choice.sections), portion(progress, 0.7, 1))
    return Scene(atlas, tuple(parts), tuple(builder.warnings))


class _Builder:
    def __init__(self, project: Project, atlas: Atlas, made: Reconstructor) -> None:
        self.project, self.atlas, self.made = project, atlas, made
        self.warnings: list[str] = []
        # A part keeps its colour while others are switched on and off.
        self._colours = made.remember("colours", None, dict[tuple[str, str], Colour])
        self._atlas_key = atlas.identity, atlas.voxel_um
        self._is_study = len({section.specimen for section in project.sections}) > 1

    def structures(self, ids: Sequence[int], progress: Progress) -> Iterator[Part]:
        for index, structure in enumerate(map(self.atlas.structures.by_id, ids)):
            progress(index / len(ids), f"Outlining {structure.name}")
            if mesh := atlas_mesh(self.atlas, structure.id):
                name = structure.acronym or structure.name
                yield Surface("structure", name, "", structure.name, structure.colour, False, mesh)
            else:
                self.warnings.append(f"The atlas has no voxel of {structure.name}.")

    def clouds(self, choice: SceneChoice, progress: Progress) -> Iterator[Part]:
        wanted = self.atlas.structures.covered_by(choice.structures)
        for sections, _ in each_specimen(self.project, progress):
            specimen = self.project.specimen_of(sections[0])
            for name in choice.cells:
                having = [
                    section
                    for section in filter(is_usable, sections)
                    if any(s.name == name and s.is_of(section.source) for s in section.point_sets)
                ]
                if name not in point_set_names(having, "cells"):
                    continue
                points, doubtful = self.made.remember(
                    ("cells", specimen.name, name),
                    (self._atlas_key, having, choice.cell_class),
                    partial(_counted_cells, having, name, choice.cell_class, self.atlas),
                )
                shown = ~(doubtful & choice.without_doubtful)
                if choice.within_structures and choice.structures:
                    shown &= wanted[self.atlas.labels_at(points)]
                is_doubtful = bool(doubtful[shown].sum() > MOST_DOUBTFUL * shown.sum())
                title = ": ".join(filter(None, [name, choice.cell_class]))
                look = self._look("cells", title, specimen.group or specimen.name)
                yield Cloud("cells", name, specimen.name, *look, is_doubtful, points[shown])

    def rods(self) -> Iterator[Part]:
        for track in self.made.tracks(self.project, self.atlas):
            ends = track.at([0, track.length_um]) if track.length_um else np.empty((0, 3))
            look = self._look("track", track.name, track.specimen)
            is_doubtful = track.verdict.status != "ok"
            yield Rod("track", track.name, track.specimen, *look, is_doubtful, ends, track.marks)

    def solids(self, kind: Literal["site", "domain"], solids: Sequence[Solid]) -> Iterator[Part]:
        for solid in solids:
            key = ("mesh", kind, solid.specimen, solid.name)
            if mesh := self.made.remember(key, solid, partial(solid_mesh, solid)):
                look = self._look(kind, solid.name, solid.specimen)
                is_doubtful = solid.verdict.status != "ok"
                yield Surface(kind, solid.name, solid.specimen, *look, is_doubtful, mesh)
            else:
                self.warnings.append(f"The {kind} {solid.name} of {solid.specimen} is empty.")

    def sheets(self, ids: set[str], progress: Progress) -> Iterator[Part]:
        placed = [each for each in self.project.sections if each.id in ids and is_usable(each)]
        unread = []
        shown = placed[:: max(-(-len(placed) // MOST_SECTIONS), 1)]
        if len(shown) < len(placed):
            self.warnings.append(f"{len(shown)} of the {len(placed):,} sections are shown.")
        for index, section in enumerate(shown):
            progress(index / len(shown), f"Reading {section.source.path.name}")
            try:
                make = partial(section_sheet, section)
                sheet: Sheet = self.made.remember(("sheet", section.id), section, make)
            except InputError:
                unread.append(section)
            else:
                yield sheet
        if unread:
            self.warnings.append(f"These images cannot be read: {name_sections(unread)}.")

    def _look(self, kind: str, name: str, owner: str) -> tuple[str, Colour]:
        """Return a part's title and colour. They name its owner if there are several."""
        title = f"{name}, {owner}" if self._is_study else name
        unused = _COLOURS[len(self._colours) % len(_COLOURS)]
        return title, self._colours.setdefault((kind, title), unused)


def _counted_cells(
    sections: Sequence[Section], name: str, cell_class: str, atlas: Atlas
) -> tuple[Points, Mask]:
    """Return the positions of the cells that the tables count, and which are in doubt."""
    located = locate_saved_points(sections, [name])
    assert located is not None
    mapped = map_points(located, atlas, silent)
    shown = mapped.tallies == TALLIES.index("counted")
    if cell_class:
        names, codes = located.classes()
        shown &= np.equal(np.array(names, object), cell_class)[codes]
    doubtful = np.zeros(len(shown), bool)
    for section, members in located.by_item():
        doubtful[members] = doubtful_at(section, located.xy[members])
    return mapped.positions[shown].astype(np.float32), doubtful[shown]
