"""Each section's plane as Woolz section parameters, for EMAP's viewer and programs.

Woolz's x, y and z are the atlas's axes 0, 1 and 2. Its sections have no stretch and no warp.
"""

from pathlib import Path

import numpy as np

from ...analysis.local_status import off_plane_um
from ...atlas.volume import Atlas
from ...base.atomic import write_atomically
from ...base.progress import Progress, silent
from ...base.types import Array, Triple
from ...io.atlases import OpenedAtlas
from ...io.tables.csv_writing import write_csv
from ...project.project import Project
from ...project.sources import reported_verdict
from ..study_columns import SECTION_COLUMNS, study_cells
from .sampling import each_exported, geometry_of, provenance

_COLUMNS = (
    *("item", "file", "status", *SECTION_COLUMNS, "pitch", "yaw", "roll", "distance"),
    *("fixed_x", "fixed_y", "fixed_z", "mode", "server_query", "off_plane_um"),
)


def write_woolz_views(
    project: Project, atlas: Atlas, out: Path, progress: Progress = silent
) -> list[Path]:
    """Write `woolz.csv` for the web viewer, and a `.bib` record of each section for Woolz's tools.

    The viewer scales by the voxel size and the tools do not, so the two differ in distance, and
    with anisotropic voxels in their angles too.
    """
    out.mkdir(parents=True, exist_ok=True)
    origin = np.array((isinstance(atlas, OpenedAtlas) and atlas.woolz_origin) or (0, 0, 0))
    voxel_um, middle = np.array(atlas.voxel_um), np.array(atlas.grey.shape) // 2
    about = provenance(atlas) | {"frame": "Woolz: x, y, z = array axes 0, 1, 2; angles in degrees"}
    fixed = (origin + middle).tolist()
    rows, written = [], []
    for section, stem, _ in each_exported(project, progress):
        transform, size = geometry_of(section)
        plane = transform.plane
        across, down = plane.array()[:, :2].T
        centre_um = plane.forward((np.array([size]) - 1) / 2)[0]
        pitch, yaw, roll = woolz_angles(across, down)
        distance = round(float(plane.normal() @ (centre_um - middle * voxel_um)), 4)
        point = ",".join(map(str, fixed))
        query = f"MOD=ZETA&FXP={point}&PIT={pitch}&YAW={yaw}&ROL={roll}&DST={distance}&SCL=1"
        names = [section.id, section.source.path.name, reported_verdict(section).status]
        names += study_cells(project, section).values()
        off_plane = off_plane_um(section, with_warp=True)
        view = [pitch, yaw, roll, distance, *fixed, "absolute", query]
        rows.append([*names, *view, off_plane, *about.values()])
        written.append(out / f"{stem}.bib")
        angles = woolz_angles(across / voxel_um, down / voxel_um)
        write_atomically(written[-1], _record(origin + centre_um / voxel_um, angles))
    write_csv(out / "woolz.csv", [*_COLUMNS, *about], rows)
    return [out / "woolz.csv", *written]


def woolz_angles(across: Array, down: Array) -> Triple:
    """Return the pitch, yaw and roll, in degrees, of a section whose image has these directions."""
    right, normal = across / np.linalg.norm(across), np.cross(across, down)
    normal /= np.linalg.norm(normal)
    below = np.cross(normal, right)
    if np.hypot(normal[0], normal[1]) > 1e-7:
        yaw, roll = np.arctan2(normal[1], normal[0]), np.arctan2(below[2], -right[2])
    else:  # Along z only one turn is defined, so roll takes it all.
        yaw, roll = 0, np.arctan2(right[1], below[1])
    degrees = np.degrees([np.arccos(normal[2].clip(-1, 1)), yaw, roll]).round(5) % 360
    pitch, yaw, roll = degrees.round(5).tolist()
    return pitch, yaw, roll


def _record(fixed_point: Array, angles: Triple) -> bytes:
    fields = {
        "FixedPoint": ", ".join(f"{coordinate:.4f}" for coordinate in fixed_point),
        "Distance": 0,
        **dict(zip(("Pitch", "Yaw", "Roll"), angles, strict=True)),
        "Scale": 1,
        "UpVector": "0, 0, -1",
        "ViewMode": "absolute",
    }
    body = ",\n".join(f"  {name} = {{{value}}}" for name, value in fields.items())
    return f"@Wlz3DSectionViewParams{{0,\n{body}\n}}\n".encode()
