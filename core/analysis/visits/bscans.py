"""The B-scan at a place in the eye, and the same line in a volume whose raster lies otherwise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from ...base.types import Array, Points
from ...data.scan import Scan
from ...geometry.pixels import pixel_grid
from ...retina.images.projection import epithelium_depth
from ..etdrs import was_scanned
from .placing import Carry

_SAME_LINE = 0.25
"""A line that stays this share of the spacing from a B-scan is shown as that B-scan."""
_SAME_LINE_UM = 15
_TRACK_SAMPLES = 96


@dataclass(frozen=True, eq=False)
class Cut:
    """A picture through the retina's depth, along a line in the frame.

    Attributes
    ----------
    pixels
        uint8 (depth, column). Columns that the volume does not reach are black.
    line
        (column, 2) points of the frame.
    epithelium
        About how deep the pigment epithelium lies in each column, or NaN beyond the volume.
    rows
        The first and the last B-scan that it was taken from.
    """

    pixels: Array
    line: Points
    epithelium: Array
    rows: tuple[int, int]

    @property
    def is_one_bscan(self) -> bool:
        """Whether it is a B-scan as taken, and not computed from several."""
        return self.rows[0] == self.rows[1]

    def column_at(self, point: Points) -> int:
        """Return the column nearest to a point of the frame."""
        return int(np.nan_to_num(np.hypot(*(self.line - point).T), nan=np.inf).argmin())


@dataclass(frozen=True, eq=False)
class Volume:
    """A scan that has B-scans, with how deep its retina lies in each."""

    scan: Scan

    @property
    def pixels(self) -> Array:
        """uint8 (B-scan, depth, A-scan)."""
        assert self.scan.volume is not None
        return self.scan.volume

    @property
    def nbytes(self) -> int:
        """The memory that it takes."""
        return int(self.pixels.nbytes)

    @cached_property
    def epithelium(self) -> Array:
        """(B-scan, A-scan) rough depths."""
        return epithelium_depth(self.pixels)

    @cached_property
    def shifts(self) -> Array:
        """How far each A-scan lies below its place in a steady volume.

        The eye moves in depth between B-scans. Each gets one shift and one tilt, which leave the
        shape of a lesion as it is.
        """
        above = self.epithelium - np.median(self.epithelium, axis=0)
        width = above.shape[1]
        halves = above[:, : -(-width // 2)], above[:, width // 2 :]
        left, right = (np.median(half, axis=1, keepdims=True) for half in halves)
        return np.asarray(left + (right - left) * (2 * (np.arange(width) + 0.5) / width - 0.5))


@dataclass(frozen=True, eq=False)
class PlacedVolume:
    """A volume, with the maps between its (A-scan, B-scan) and the frame."""

    volume: Volume
    to_frame: Carry
    from_frame: Carry

    def bscan(self, row: int) -> Cut:
        """Return a B-scan as it was taken, mirrored if it runs leftwards in the frame."""
        width = self.volume.scan.size[0]
        line = self.to_frame(np.column_stack([np.arange(width), np.full(width, row)]))
        run = np.nan_to_num(line[-1] - line[0])
        is_straight = self.volume.scan.pattern != "circle"
        order = slice(None, None, -1 if is_straight and run[0] < -abs(run[1]) else 1)
        pixels = np.ascontiguousarray(self.volume.pixels[row, :, order])
        return Cut(pixels, line[order], self.volume.epithelium[row, order], (row, row))

    def cut_along(self, line: Points, spacing_um: float | None = None) -> Cut | None:
        """Cut a raster along (n, 2) points of the frame, unless they all lie outside it.

        `spacing_um` is the distance between its B-scans.
        """
        scan, at = self.volume.scan, self.from_frame(line)
        if scan.pattern != "raster" or not (reached := was_scanned(scan, at)).any():
            return None
        x, y = np.clip(at[reached], 0, np.subtract(scan.size, 1)).T
        middle = np.rint(np.median(y))
        slack = min(max(_SAME_LINE, _SAME_LINE_UM / (spacing_um or np.inf)), 0.5)
        if np.abs(y - middle).max() <= slack:
            y = np.full_like(y, middle)
        pixels = np.zeros((self.volume.pixels.shape[1], len(line)), np.uint8)
        epithelium = np.full(len(line), np.nan)
        pixels[:, reached], epithelium[reached] = self._interpolate(x, y)
        return Cut(pixels, line, epithelium, (int(y.min()), int(np.ceil(y.max()))))

    def _interpolate(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Return the (depth, n) A-scans at some places, and the epithelium's depth in each."""
        volume = self.volume
        columns, upper = np.rint(x).astype(int), y.astype(int)
        lower = np.minimum(upper + 1, len(volume.pixels) - 1)
        # The middle B-scan's shift is put back, so that the cut keeps its depth and its tilt.
        kept = volume.shifts[round(float(np.median(y))), columns]
        depths = np.arange(volume.pixels.shape[1])[:, None]
        pixels, epithelium = np.zeros((len(depths), len(x)), np.float32), np.zeros(len(x))
        for rows, share in ((upper, 1 - (y - upper)), (lower, y - upper)):
            shift = volume.shifts[rows, columns] - kept
            a_scans = volume.pixels[rows, :, columns].T
            at = np.broadcast_arrays(depths + shift, np.arange(len(x)))
            pixels += share * ndimage.map_coordinates(a_scans, at, np.float32, order=1)
            epithelium += share * (volume.epithelium[rows, columns] - shift)
        return (pixels + 0.5).astype(np.uint8), epithelium


def nearest_bscan(scan: Scan, to_frame: Carry, from_frame: Carry, point: Points) -> int | None:
    """Return the B-scan nearest to a point of the frame, or None if a raster does not reach it."""
    if scan.pattern == "raster":
        at = from_frame(point[None])[0]
        is_within = ((at >= -0.5) & (at < np.subtract(scan.size, 0.5))).all()
        return int(at[1] + 0.5) if is_within else None
    tracks = to_frame(pixel_grid(scan.size, (_TRACK_SAMPLES, scan.size[1])))
    distances = np.nan_to_num(np.linalg.norm(tracks - point, axis=-1), nan=np.inf)
    return int(distances.min(axis=1).argmin())
