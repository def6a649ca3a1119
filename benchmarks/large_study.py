"""A study of 40 specimens, 4,000 sections and 5 million cells, made from a few placed sections."""

from pathlib import Path

import numpy as np

from registra.core.analysis.tissue import tissue_pixels
from registra.core.data.verdict import Judgement
from registra.core.geometry.landmarks import Landmark
from registra.core.geometry.pixels import rescale_points
from registra.core.project.points import SavedPoints
from registra.core.project.project import Project
from registra.core.project.section import Section
from registra.core.project.specimen import Specimen

SECTIONS_A_SPECIMEN, CELLS_A_SECTION = 100, 1250
_CORRECTED_EVERY = 20


def large_study(placed: Project, folder: Path, specimens: int = 40) -> Project:
    """Repeat the sections, each in a plane of its own, with a link to its image and random cells.

    One in twenty also has a landmark, and has been accepted.
    """
    rng, sections = np.random.default_rng(0), []
    places = [_tissue_points(section) for section in placed.sections]
    for number in range(specimens * SECTIONS_A_SPECIMEN):
        original = placed.sections[index := number % len(places)]
        assert original.automatic and original.base
        path = folder / f"{number:04d}{original.source.path.suffix}"
        path.symlink_to(original.source.path)
        moved = original.base.mapped(np.column_stack([np.eye(3), rng.normal(0, 50, 3)]))
        cells = rng.choice(places[index], CELLS_A_SECTION) + rng.normal(size=(CELLS_A_SECTION, 2))
        section = original.replace(
            id=f"section-{number + 1:03d}",
            source=original.source.replace(path=path),
            specimen=f"animal {number // SECTIONS_A_SPECIMEN}",
            automatic=original.automatic.replace(transform=moved),
            point_sets=[SavedPoints.of("cells", cells)],
        )
        sections.append(section if (number + 1) % _CORRECTED_EVERY else _corrected(section))
    animals = [Specimen(name=f"animal {n}", group="ab"[n % 2]) for n in range(specimens)]
    return Project(atlas=placed.atlas, specimens=tuple(animals), sections=tuple(sections))


def _tissue_points(section: Section) -> np.ndarray:
    assert section.size is not None
    mask = tissue_pixels(section)
    return rescale_points(np.argwhere(mask)[:, ::-1], mask.shape[::-1], section.size)


def _corrected(section: Section) -> Section:
    x, y = section.point_sets[0].xy[0].tolist()
    pair = Landmark(source=(x, y), target=section.map([x + 3, y + 3]).tolist())
    bent = section.replace(landmarks=[pair], accepted=True)
    judgement = Judgement(
        verdict=section.verdict(),
        trust=section.trust,
        is_unfolded=True,
        mapping_hash=bent.mapping_hash,
    )
    return bent.replace(judgement=judgement)
