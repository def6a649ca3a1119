"""Two eyes resampled onto one grid."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ...analysis.both_eyes import align_eyes
from ...base.atomic import write_atomically
from ...base.progress import Progress, portion, silent
from ...project.eye import Eye
from ...project.project import Project
from ..encoding import png_bytes, tiff_bytes
from ..item_files import Content, write_for_each
from .images import only_eyes


def write_both_eyes(project: Project, out: Path, progress: Progress = silent) -> list[Path]:
    """Write each eye's volume, en face image and photograph on the grid, and both side by side."""
    eyes = only_eyes(project, 2)
    aligned = align_eyes(eyes[0], eyes[1], portion(progress, 0, 0.7))

    def files_of(eye: Eye, share: Progress) -> Mapping[str, Content]:
        which = [each.id for each in eyes].index(eye.id)
        opacity = aligned.covered[which] * np.uint8(255)
        placement = (aligned.first_from_grid, aligned.second_from_grid)[which]
        grid = {
            "fundus_from_grid": placement.matrix,
            "fovea_set_by": eye.known_fovea.source,
            "fovea_status": eye.known_fovea.status,
            "pixel_um": aligned.pixel_um,
            "depth_um": aligned.depth_um,
        }
        files = {
            "_aligned_en_face.png": png_bytes(np.dstack([aligned.en_faces[which], opacity])),
            "_aligned_photograph.png": png_bytes(aligned.photographs[which]),
            "_aligned_grid.json": json.dumps(grid, indent=1).encode(),
        }
        if (volume := aligned.volumes[which]) is not None:
            files["_aligned_volume.tif"] = tiff_bytes(volume)
        return files

    written = write_for_each(
        project, eyes, out / "aligned_index.csv", files_of, portion(progress, 0.7, 1)
    )
    en_faces = np.hstack(aligned.en_faces)[..., None].repeat(3, axis=2)
    side_by_side = np.vstack([np.hstack(aligned.photographs), en_faces])
    write_atomically(out / "side_by_side.png", png_bytes(side_by_side))
    return [*written, out / "side_by_side.png"]
