"""What every atlas export shares: which sections it takes, their names and their grids.

All of it goes through `Section.map`, so masks, outlines, areas and counts cannot disagree.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path
from unicodedata import normalize

import numpy as np

from ...atlas.volume import AXIS_STARTS, Atlas
from ...base.errors import RegistraError
from ...base.progress import Progress, portion
from ...base.types import Array, Size
from ...geometry.transform import Transform
from ...project.project import Project
from ...project.section import Section

_MAX_SAMPLES_A_SIDE = 1536
_SAMPLES_A_VOXEL = 3


def is_exported(section: Section) -> bool:
    """Whether a section has a placement and is not excluded."""
    return not section.excluded and section.size is not None and section.transform() is not None


def each_exported(project: Project, progress: Progress) -> Iterator[tuple[Section, str, Progress]]:
    """Yield the sections to export, each with the stem of its files and its share of progress."""
    sections, stems = list(filter(is_exported, project.sections)), export_stems(project)
    if not sections:
        raise RegistraError("The project has no placed section to export.")
    for index, section in enumerate(sections):
        share = portion(progress, index / len(sections), (index + 1) / len(sections))
        share(0, f"Exporting {section.source.path.name}")
        yield section, stems[section.id], share


def geometry_of(section: Section) -> tuple[Transform, Size]:
    """Return the transform and size of a section that `is_exported`."""
    transform = section.transform()
    assert transform is not None and section.size is not None
    return transform, section.size


def export_stems(project: Project) -> dict[str, str]:
    """Return, by id, each image's name, with the id added if another section has that name."""
    stems = {section.id: _safe_stem(section.source.path) for section in project.sections}
    uses = Counter(stem.casefold() for stem in stems.values())
    # The id goes in front, because Nutil fails on a second `_s`, as in `_section-001`.
    return {
        key: stem if uses[stem.casefold()] == 1 else f"{key}-{stem}" for key, stem in stems.items()
    }


def specimen_stems(project: Project) -> dict[str, str]:
    """Return, by name, a stem for each specimen that is safe and distinct on any file system."""
    stems: dict[str, str] = {}
    for name in dict.fromkeys(section.specimen for section in project.sections):
        stem = re.sub(r"[^\w-]", "_", normalize("NFKC", name))[:50]
        taken = {each.casefold() for each in stems.values()}
        candidates = chain([stem], (f"{stem}-{number}" for number in count(2)))
        stems[name] = next(each for each in candidates if each.casefold() not in taken)
    return stems


def labels_of(atlas: Atlas) -> Array:
    """Return the atlas's labels, or raise if it has none."""
    if atlas.labels is None:
        raise RegistraError(f"The atlas {atlas.name} has no labels, which this export needs.")
    return atlas.labels


def structure_ids(atlas: Atlas) -> Array:
    """Return the id of each label index, as 16-bit integers if they fit."""
    largest = atlas.structures.ids.max()
    return atlas.structures.ids.astype(np.promote_types(np.uint16, np.min_scalar_type(largest)))


def pixels_a_voxel(section: Section, atlas: Atlas) -> float:
    """Return the fewest section pixels that one voxel spans."""
    steps = geometry_of(section)[0].plane.array()[:, :2].T / atlas.voxel_um
    return float(1 / np.linalg.norm(steps, axis=1).max())


def sample_size(section: Section, atlas: Atlas) -> Size:
    """Return the size of a grid over the section that resolves the atlas's voxels."""
    size = geometry_of(section)[1]
    scale = min(_SAMPLES_A_VOXEL / pixels_a_voxel(section, atlas), _MAX_SAMPLES_A_SIDE / max(size))
    width, height = (max(round(side * min(scale, 1)), 2) for side in size)
    return width, height


def provenance(atlas: Atlas) -> dict[str, str]:
    """Return the columns by which a table names its atlas, version, frame and units."""
    starts = "/".join(AXIS_STARTS[start] for start in atlas.axes or "")
    return {
        "atlas": atlas.name,
        "atlas_version": f"{atlas.version} #{atlas.identity[:8]}".strip(),
        "frame": f"array axes from {starts}" if starts else "array axes",
        "units": "um" if atlas.calibrated else "voxels (size unknown)",
    }


def _safe_stem(path: Path) -> str:
    return re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", path.stem.removesuffix(".ome"))[:100]
