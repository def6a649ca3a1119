"""Two eyes on one grid, with their foveas and discs aligned and a left eye mirrored."""

from dataclasses import dataclass

import numpy as np

from ..base.errors import RegistraError
from ..base.progress import Progress, portion, silent
from ..base.types import Array, Mask, Points
from ..geometry.pixels import corners, pixel_grid, resizing
from ..geometry.resampling import interpolate_at
from ..geometry.stages import Affine
from ..project.eye import Eye
from ..project.eye_images import eye_maps
from ..retina.images.maps import EyeMaps
from ..retina.images.projection import epithelium_depth
from .etdrs import was_scanned
from .shown_eye import ShownEye

_SIDE = 384
_PHOTOGRAPH_SIDE = 2048
_RPE_DEPTH = 0.65


@dataclass(frozen=True, eq=False)
class AlignedEyes:
    """Two eyes as a right eye would look, with the disc level with the fovea and to its right.

    Attributes
    ----------
    volumes
        uint8 (rows, depth, columns), with the RPE levelled at one depth. None for an eye whose
        scan is an en face image.
    en_faces, photographs
        uint8 grey and RGB.
    covered
        Where each eye was scanned.
    pixel_um, depth_um
        The grid's spacing in the first eye, if known.
    first_from_grid, second_from_grid
        From the grid's pixels to each photograph's.
    """

    volumes: tuple[Array | None, Array | None]
    en_faces: tuple[Array, Array]
    photographs: tuple[Array, Array]
    covered: tuple[Mask, Mask]
    pixel_um: float | None
    depth_um: float | None
    first_from_grid: Affine
    second_from_grid: Affine


def align_eyes(first: Eye, second: Eye, progress: Progress = silent) -> AlignedEyes:
    """Resample two registered eyes onto one grid, which has the fovea at its centre."""
    frames = [_anatomical_frame(eye) for eye in (first, second)]
    maps = [
        eye_maps(eye, portion(progress, 0.4 * n, 0.4 * (n + 1)))
        for n, eye in enumerate((first, second))
    ]
    if any(m.scan.pattern != "raster" for m in maps):
        raise RegistraError("Only raster scans can be resampled onto a grid.")
    reach = max(
        np.abs(frame.backward(eye.map(corners(m.scan.size)))).max()
        for frame, eye, m in zip(frames, (first, second), maps, strict=True)
    )
    step = 2 * reach / _SIDE
    centring = np.array([[step, 0, step / 2 - reach], [0, step, step / 2 - reach], [0, 0, 1]])
    placements = [Affine.of(frame.array() @ centring) for frame in frames]
    progress(0.8, "Resampling both eyes")
    a, b = (
        _resample_eye(*each, maps[0], _depth_um(first, maps[0]))
        for each in zip((first, second), maps, placements, strict=True)
    )
    grid_px = float(np.linalg.norm(placements[0].array()[:2, 0]))
    return AlignedEyes(
        volumes=(a[0], b[0]),
        en_faces=(a[1], b[1]),
        photographs=(a[2], b[2]),
        covered=(a[3], b[3]),
        pixel_um=first.fundus_um and first.fundus_um * grid_px,
        depth_um=_depth_um(first, maps[0]),
        first_from_grid=placements[0],
        second_from_grid=placements[1],
    )


def _depth_um(eye: Eye, maps: EyeMaps) -> float | None:
    return eye.depth_um or maps.scan.depth_um


def _anatomical_frame(eye: Eye) -> Affine:
    """Return the map to the photograph from a frame with the fovea at 0, 0 and the disc at 1, 0."""
    if eye.transform() is None:
        raise RegistraError(f"{eye.id} is not registered yet.")
    if eye.fovea_px is None or eye.disc_px is None or eye.fovea_px[0] == eye.disc_px[0]:
        raise RegistraError(f"Mark the fovea and the disc on the photograph of {eye.id}.")
    x, y = np.subtract(eye.disc_px, eye.fovea_px)
    # Down stays down, so an eye whose disc lies to the left is mirrored.
    return Affine.of(np.column_stack([(x, y), np.sign(x) * np.array([-y, x]), eye.fovea_px]))


def _resample_eye(
    eye: Eye, maps: EyeMaps, placement: Affine, first: EyeMaps, grid_um: float | None
) -> tuple[Array | None, Array, Array, Mask]:
    transform = eye.transform()
    assert transform is not None
    on_photo = placement.forward(pixel_grid((_SIDE, _SIDE)))
    on_scan = transform.inverse()(on_photo)
    covered = was_scanned(maps.scan, on_scan)
    shown = ShownEye(maps, _PHOTOGRAPH_SIDE)
    size = shown.photograph.shape[1], shown.photograph.shape[0]
    on_display = resizing(maps.picture.size, size).forward(on_photo)
    channels = [interpolate_at(shown.photograph[..., c], on_display, 0) for c in range(3)]
    en_face = (interpolate_at(shown.en_face, on_scan) * covered).astype(np.uint8)
    own_um = _depth_um(eye, maps)
    step = grid_um / own_um if grid_um and own_um else None
    volume = _flatten_volume(shown, np.where(covered[..., None], on_scan, 0), first, step)
    if volume is not None:
        volume *= covered[:, None]
    return volume, en_face, np.stack(channels, axis=2).astype(np.uint8), covered


def _flatten_volume(
    shown: ShownEye, on_scan: Points, first: EyeMaps, step: float | None
) -> Array | None:
    """Gather the nearest A-scans, levelled so that those of different B-scans line up."""
    scan, volume = shown.maps.scan, shown.volume
    if volume is None:
        return None
    depth = (volume if first.scan.volume is None else first.scan.volume).shape[1]
    step = step or volume.shape[1] / depth
    # A parabola for each B-scan removes the eye's curvature and motion, but not drusen.
    terms = np.vander(np.linspace(-1, 1, scan.size[0]), 3)
    level = (terms @ np.linalg.lstsq(terms, epithelium_depth(volume).T)[0]).T
    below = (np.arange(depth) - _RPE_DEPTH * depth)[:, None] * step
    result = np.zeros((_SIDE, depth, _SIDE), np.uint8)
    for out, points in zip(result, on_scan, strict=True):
        x, y = np.clip(np.rint(points), 0, np.subtract(scan.size, 1)).astype(int).T
        z = np.rint(level[y, x] + below).astype(int)
        out[:] = volume[y, z.clip(0, volume.shape[1] - 1), x] * ((z >= 0) & (z < volume.shape[1]))
    return result
