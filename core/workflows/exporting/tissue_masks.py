"""Finding, before an export, the tissue masks that it needs and the project lacks."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from ...analysis.reconstruction.doubts import name_sections
from ...analysis.tissue import tissue_pixels, with_tissue
from ...atlas.volume import Atlas
from ...base.progress import Progress
from ...geometry.resampling import values_at
from ...project.locating.locate import Located
from ...project.project import Project
from ...project.section import Section

_SHOW_ANNOTATIONS = ("annotations", "annotations-geojson", "report")
_FEWEST_POINTS = 10
_MOST_OFF_TISSUE = 2 / 3
"""Points spread over the whole picture of one hemisphere stay below this share."""


def with_masks(
    project: Project, located: Located | None, atlas: Atlas | None, format: str, progress: Progress
) -> tuple[Project, Located | None, list[str]]:
    """Give a mask to each section that a format measures. Warn of absent and doubtful ones."""
    measured = _measured_ids(project, located, format)
    lacking = [
        section
        for section in project.sections
        if section.id in measured and not (section.tissue or section.excluded)
        if section.transform()
    ]
    found = []
    for index, section in enumerate(lacking):
        progress(index / len(lacking), f"Finding the tissue in {section.source.path.name}")
        found.append(with_tissue(section))
    if located:
        by_id = {section.id: section for section in found}
        located = replace(located, items=[by_id.get(item.id, item) for item in located.items])
    warnings = []
    if unmasked := [section for section in found if section.tissue is None]:
        warnings.append(
            f"The project has no tissue mask for {name_sections(unmasked)}, and the image cannot "
            "be read to find one. So bare glass within the atlas's outline is counted and measured "
            "too."
        )
    if located and atlas and (missed := _missed_by_points(located, atlas)):
        warnings.append(
            f"Most points of {name_sections(missed)} lie off the tissue mask, so are not counted. "
            "If the mask is wrong, correct it in the window."
        )
    return project.with_items(found), located, warnings


def _measured_ids(project: Project, located: Located | None, format: str) -> Collection[str]:
    if format == "structures":
        return {section.id for section in project.sections}
    if format in _SHOW_ANNOTATIONS:
        return {section.id for section in project.sections if section.annotations}
    return {item.id for item, _ in located.by_item()} if located else ()


def _missed_by_points(located: Located, atlas: Atlas) -> list[Section]:
    """Return the sections whose masks leave out most of the points that lie in a structure."""
    missed = []
    for item, members in located.by_item():
        if isinstance(item, Section) and item.tissue and item.size and not item.excluded:
            pixels = located.xy[members[~located.off_tissue[members]][:: len(members) // 500 + 1]]
            pixels = pixels[np.isfinite(pixels).all(axis=1)]
            pixels = pixels[atlas.labels_at(item.map(pixels)) > 0]
            off = ~values_at(tissue_pixels(item), item.size, pixels)
            if len(off) >= _FEWEST_POINTS and off.mean() > _MOST_OFF_TISSUE:
                missed.append(item)
    return missed
