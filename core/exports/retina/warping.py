"""Warps images between a scan and its photograph, through the eye's one transform."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from ...analysis.etdrs import was_scanned
from ...base.errors import RegistraError
from ...base.progress import Progress, silent
from ...base.types import Array, Size
from ...geometry.pixels import pixel_grid, rescale_points
from ...geometry.resampling import interpolate_at
from ...geometry.transform import Transform
from ...io.oct import Scan
from ...project.eye import Eye

_BAND_PIXELS = 200_000


def transform_of(eye: Eye) -> Transform:
    """Return an eye's transform, or raise if it has none."""
    if (transform := eye.transform()) is None:
        raise RegistraError("It has no registration.")
    return transform


@dataclass(frozen=True, eq=False)
class Footprint:
    """Where each pixel of a photograph lies in the scan.

    Attributes
    ----------
    covered
        The pixels that the scan covers. Those in a gap between B-scans are not among them.
    positions
        (n, 2) A-scan and B-scan of each covered pixel.
    """

    covered: Array
    positions: Array
    scan_size: Size

    @classmethod
    def of(
        cls, eye: Eye, scan: Scan, size: Size, samples: Size, progress: Progress = silent
    ) -> Self:
        """Find the footprint on a photograph of `size`, resized to `samples`."""
        transform, scale = transform_of(eye), np.divide(samples, size)
        x, y = (np.linspace(-0.5, side - 0.5, 65) for side in scan.size)
        reached = (transform(np.stack(np.meshgrid(x, y), axis=-1)).reshape(-1, 2) + 0.5) * scale
        margin = 0.03 * max(samples)
        bounds = [np.nanmin(reached, axis=0) - margin, np.nanmax(reached, axis=0) + margin]
        (left, top), (right, bottom) = np.clip(bounds, 0, samples).astype(int)
        covered = np.zeros(samples[::-1], bool)
        found: list[Array] = [np.empty((0, 2))]
        inverse, rows = transform.inverse(), _BAND_PIXELS // max(right - left, 1) + 1
        for start in range(top, bottom, rows):
            progress((start - top) / (bottom - top), "Laying the scan on the photograph")
            band = slice(start, min(start + rows, bottom)), slice(left, right)
            positions = inverse(
                rescale_points(np.moveaxis(np.mgrid[band][::-1], 0, -1), samples, size)
            )
            covered[band] = was_scanned(scan, positions)
            found.append(positions[covered[band]])
        return cls(covered, np.concatenate(found), scan.size)

    def warp_map(self, en_face_map: Array, smooth: bool = True) -> Array:
        """Return a 2D map of the whole scan, of any resolution, as float32 with NaN beyond it."""
        at = rescale_points(self.positions, self.scan_size, en_face_map.shape[::-1])
        values = np.full(self.covered.shape, np.nan, np.float32)
        values[self.covered] = ndimage.map_coordinates(
            en_face_map.astype(np.float32), at.T[::-1], order=int(smooth), mode="nearest"
        )
        return values

    def warp_sheet(self, sheet: Array) -> Array:
        """Return uint8 channels that end in an opacity, carried over and clear beyond the scan."""
        carried = [self.warp_map(channel) for channel in np.moveaxis(sheet, -1, 0)]
        return np.asarray(np.nan_to_num(np.dstack(carried)) + 0.5, np.uint8)


def photograph_on_scan(eye: Eye, scan_size: Size, photograph: Array, size: Size) -> Array:
    """Return the colour at each A-scan, from uint8 RGB that covers a photograph of `size`."""

    mapped = transform_of(eye)(pixel_grid(scan_size))
    at = rescale_points(mapped, size, photograph.shape[1::-1])
    channels = [interpolate_at(photograph[..., channel], at, outside=0) for channel in range(3)]
    return np.asarray(np.dstack(channels) + 0.5, np.uint8)
