"""Sections drawn in the atlas: each one unwarped, and all of them in one volume on its grid."""

from pathlib import Path

import numpy as np
from skimage.measure import points_in_poly

from ...analysis.local_status import off_plane_um
from ...analysis.tissue import damaged_at
from ...atlas.volume import Atlas
from ...base.atomic import write_atomically
from ...base.caches import scratch_array
from ...base.progress import Progress, portion, silent
from ...base.types import Array
from ...geometry.pixels import rescale_points
from ...geometry.resampling import interpolate_at
from ...geometry.stages import Plane
from ...io.images import Picture, open_image
from ...io.tables.csv_writing import write_csv
from ...project.project import Project
from ...project.section import Section
from ...project.sources import reported_verdict
from ..encoding import tiff_bytes
from ..study_columns import SECTION_COLUMNS, study_cells
from .sampling import each_exported, geometry_of, pixels_a_voxel, provenance

_MAX_SIDE = 1536
_VECTORS = [f"{name}_{axis}" for name in ("origin", "across", "down") for axis in range(3)]


def write_resampled(
    project: Project, atlas: Atlas, out: Path, progress: Progress = silent
) -> list[Path]:
    """Write each section unwarped in its plane, `planes.csv` to place those, and `volume.tif`.

    A section's rows and columns follow the two atlas axes that its plane is nearest to, and its
    values are the file's own. The volume has the atlas's shape, and 8 bits of the placing channel.
    """
    out.mkdir(parents=True, exist_ok=True)
    volume = scratch_array(atlas.grey.shape, np.uint8)
    about, rows, written = provenance(atlas), [], []
    for section, stem, _ in each_exported(project, portion(progress, 0, 0.9)):
        picture = open_image(section.source)
        off_plane = off_plane_um(section)
        for piece in (None, *range(len(section.pieces))):
            finest = min(pixels_a_voxel(section, atlas), _MAX_SIDE / max(atlas.grey.shape))
            grid, _, values = _resample_section(
                section, piece, picture, atlas, max(int(finest), 1), True
            )
            written.append(out / f"{stem}{'' if piece is None else f'_piece{piece + 1}'}_atlas.tif")
            channels = np.moveaxis(np.nan_to_num(values), 2, 0)
            write_atomically(written[-1], tiff_bytes(channels, axes="CYX"))
            names = (section.id, written[-1].name, reported_verdict(section).status)
            study = study_cells(project, section).values()
            place = (*grid.origin, *grid.across, *grid.down)
            rows.append([*names, *study, *place, off_plane, *about.values()])
            _paint(
                volume,
                *_resample_section(section, piece, picture, atlas, 1, False)[1:],
                section,
                atlas,
            )
    progress(0.9, "Writing the volume")
    write_atomically(out / "volume.tif", tiff_bytes(volume))
    columns = ["item", "file", "status", *SECTION_COLUMNS, *_VECTORS, "off_plane_um", *about]
    write_csv(out / "planes.csv", columns, rows)
    return [*written, out / "volume.tif", out / "planes.csv"]


def _resample_section(
    section: Section,
    piece: int | None,
    picture: Picture,
    atlas: Atlas,
    fineness: int,
    own_units: bool,
) -> tuple[Plane, Array, Array]:
    """Return a grid in the plane, the sheet's points over it, and the values there, or NaN."""
    transform = geometry_of(section)[0] if piece is None else section.pieces[piece].transform
    size = geometry_of(section)[1]
    grid, shape = _grid(transform.plane, atlas, fineness)
    points_um = grid.forward(np.indices(shape, float)[::-1].reshape(2, -1).T)
    points_um = transform.surface.forward(transform.surface.backward(points_um))
    # Only points near the image are worth inverting the warp for.
    near = np.abs(transform.plane.backward(points_um) / size - 0.5).max(axis=1) < 0.7
    pixels = np.full((len(points_um), 2), np.nan)
    pixels[near] = transform.inverse()(points_um[near])
    shown = (np.abs((pixels + 0.5) / size - 0.5) <= 0.5).all(axis=1) & ~damaged_at(section, pixels)
    for index, other in enumerate(section.pieces):
        shown[shown] = points_in_poly(pixels[shown], other.outline) == (index == piece)
    side = max(round(max(size) * min(1.5 * fineness / pixels_a_voxel(section, atlas), 1)), 2)
    image = picture.values(side) if own_units else picture.read(side)
    at = rescale_points(pixels[shown], size, image.shape[1::-1])
    values = np.full((len(pixels), image.shape[2]), np.nan, np.float32)
    for channel in range(image.shape[2]):
        values[shown, channel] = interpolate_at(image[..., channel], at)
    return grid, points_um, values.reshape(*shape, -1)


def _grid(plane: Plane, atlas: Atlas, fineness: int) -> tuple[Plane, tuple[int, int]]:
    """Return the plane with `fineness` pixels a voxel along two array axes, and its shape."""
    normal, voxel_um = plane.normal(), np.array(atlas.voxel_um)
    through = int(np.abs(normal * voxel_um).argmax())
    row_axis, column_axis = (axis for axis in range(3) if axis != through)
    vectors = np.zeros((3, 3))
    vectors[[column_axis, row_axis], [0, 1]] = voxel_um[[column_axis, row_axis]] / fineness
    vectors[:, 2] = vectors[:, :2].sum(axis=1) * (1 - fineness) / 2
    # Slide each along the third axis until it lies in the plane.
    heights = np.array([0, 0, normal @ plane.origin]) - normal @ vectors
    vectors[through] = heights / normal[through]
    rows, columns = (atlas.grey.shape[axis] * fineness for axis in (row_axis, column_axis))
    return Plane.of(vectors), (rows, columns)


def _paint(volume: Array, points_um: Array, values: Array, section: Section, atlas: Atlas) -> None:
    channel = section.channel if (section.channel or 0) < values.shape[2] else None
    grey = (values.mean(axis=2) if channel is None else values[..., channel]).ravel()
    voxels = np.floor(points_um / atlas.voxel_um + 0.5).astype(np.intp)
    shown = np.isfinite(grey) & ((voxels >= 0) & (voxels < volume.shape)).all(axis=1)
    volume[tuple(voxels[shown].T)] = 1.5 + 254 * grey[shown]  # 0 is kept for "no section here"
