"""Writing the synthetic study as files: a folder for each animal, and what was planted."""

from pathlib import Path

import tifffile

from ..atlas.synthetic import phantom_study
from ..atlas.synthetic.phantom import phantom_atlas
from ..atlas.volume import Atlas
from ..data.source import Source
from ..geometry.transform import flat_section
from ..io.atlases import link_to
from ..io.tables.csv_writing import write_csv
from ..project.points import SavedPoints
from ..project.project import Project
from ..project.section import Section
from ..project.specimen import Specimen

PLANTED = "planted cells"


def write_study(folder: Path, atlas: Atlas) -> Project:
    """Write the images and `planted-cells.csv`. Return a project of the true planes and cells.

    The project links to `atlas`, which is the synthetic embryo as opened from its files.
    """
    sections: list[Section] = []
    groups, rows = {}, []
    for planted in phantom_study.planted_sections(phantom_atlas()):
        path = folder / planted.specimen / f"{planted.specimen}_s{planted.number:02d}.tif"
        path.parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(
            path,
            planted.pixels,
            imagej=True,
            resolution=(1 / phantom_study.PIXEL_UM,) * 2,
            metadata={"axes": "CYX", "unit": "um", "Labels": list(phantom_study.CHANNELS)},
            compression="zlib",
            compressionargs={"level": 1},
        )
        groups[planted.specimen] = planted.group
        rows += [(path.name, x, y) for x, y in planted.cells.tolist()]
        sections.append(
            Section(
                id=f"section-{len(sections) + 1:03d}",
                source=Source(path=path),
                size=phantom_study.SIZE,
                specimen=planted.specimen,
                number=planted.number,
                pixel_um=phantom_study.PIXEL_UM,
                manual=flat_section(planted.plane),
                accepted=True,
                point_sets=(SavedPoints.of(PLANTED, planted.cells),),
            )
        )
    write_csv(folder / "planted-cells.csv", ("file", "x", "y"), rows)
    specimens = [Specimen(name=name, group=group) for name, group in groups.items()]
    return Project(atlas=link_to(atlas), specimens=tuple(specimens), sections=tuple(sections))
