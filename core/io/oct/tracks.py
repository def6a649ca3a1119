"""Works out a scan's pattern and spacing from where its B-scans start and end."""

from dataclasses import dataclass

import numpy as np

from ...base.types import XY, Array
from ...data.scan import Pattern

_PARALLEL = np.cos(np.radians(2))
_ON_GRID = 0.15
_PLAUSIBLE_MM = (0.2, 40)


@dataclass(frozen=True, eq=False)
class Layout:
    """A pattern and, for a raster, its B-scans' positions in steps and the length of a step."""

    pattern: Pattern
    positions: Array | None = None
    step: float = 0

    def scan_mm(self, width_mm: float, mm_per_unit: float = 1) -> XY | None:
        """Return a raster's size, unless the numbers cannot be those of an eye."""
        if self.positions is None:
            return None
        return plausible_mm(width_mm, self.step * mm_per_unit * (self.positions[-1] + 1))


def plausible_mm(width: float, height: float) -> XY | None:
    """Return a scan's size, or None for a converter's placeholder or a damaged field."""
    low, high = _PLAUSIBLE_MM
    return (float(width), float(height)) if low < width < high and low < height < high else None


def layout_of(starts: Array, ends: Array) -> Layout:
    """Tell a raster from crossing lines, and from lines that repeat or turn back."""
    lengths = np.linalg.norm(ends - starts, axis=1, keepdims=True)
    if len(starts) < 2 or not (np.isfinite(lengths) & (lengths > 0)).all():
        return Layout("line")
    directions = (ends - starts) / lengths
    if (directions @ directions[0]).min() < _PARALLEL:
        return Layout("radial")
    return raster_layout((starts + ends) / 2 @ np.array([-directions[0, 1], directions[0, 0]]))


def raster_layout(offsets: Array) -> Layout:
    """Return the layout of parallel B-scans at these offsets. Gaps between them are kept."""
    offsets = (offsets - offsets[0]) * np.sign(offsets[-1] - offsets[0])
    gaps = np.diff(offsets)
    if not gaps.size or not (np.isfinite(gaps) & (gaps > 0)).all():
        return Layout("line")
    # Headers round positions, so count whole steps gap by gap, and measure a step over them all.
    usual = np.quantile(gaps, 0.25, method="lower")
    steps = np.r_[0, np.cumsum(np.maximum(np.round(gaps / usual), 1))]
    step = offsets[-1] / steps[-1]
    on_grid = np.abs(offsets / step - steps).max() < _ON_GRID
    return Layout("raster", steps if on_grid else offsets / step, float(step))


def line_tracks(starts: Array, ends: Array, ascans: int) -> Array:
    """Return (B-scan, A-scan, 2) points, at the middles of equal parts of each line."""
    shares = (np.arange(ascans)[:, None] + 0.5) / ascans
    return np.asarray(starts[:, None] + shares * (ends - starts)[:, None])


def circle_tracks(starts: Array, centres: Array, ascans: int) -> Array:
    """Return the points of circles that start temporally and pass above the disc first."""
    radii = (starts - centres) @ np.array([1, 1j])
    turns = np.where(radii.real < 0, 1, -1)[:, None] * np.arange(ascans) / ascans
    around = radii[:, None] * np.exp(2j * np.pi * turns)
    return np.asarray(centres[:, None] + np.stack([around.real, around.imag], axis=-1))
