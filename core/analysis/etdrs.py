"""The ETDRS grid, centred on the fovea, and the thickness of layers in its nine sectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from scipy import ndimage

from ..base.errors import RegistraError
from ..base.types import XY, Array, Points
from ..data.scan import Scan
from ..geometry.pixels import pixel_grid
from ..project.eye import Eye
from ..retina.layers.boundaries import Boundaries

RADII_UM = (500, 1500, 3000)
GRID_MM2 = np.pi * (RADII_UM[2] / 1000) ** 2
WHOLE_RETINA = "ILM to BM"
_SAMPLES = 200
LEAST_COVERAGE = 0.5
MOST_DOUBTFUL = 0.25
"""Of a sector's scanned part. Doubts gather in lesions, so leaving many out biases the mean."""
_LEAST_COVERAGE_FOR_VOLUME = 0.85


@dataclass(frozen=True)
class SectorThickness:
    """A layer's mean thickness in one sector.

    Attributes
    ----------
    coverage
        The share of the sector that was measured. None without a confirmed fovea.
    volume_mm3
        The mean times the sector's whole area. None unless nearly all of it was measured.
    note
        Why the mean or the volume is missing.
    """

    layer: str
    sector: str
    mean_um: float | None = None
    coverage: float | None = None
    volume_mm3: float | None = None
    note: str = ""


def grid_centre(eye: Eye) -> XY | None:
    """Return the fovea if it is confirmed, so that thickness may be measured about it."""
    return eye.known_fovea.confirmed


def centre_text(eye: Eye) -> str:
    """Say where the grid is centred and who set it, or why no thickness is given."""
    fovea = eye.known_fovea
    if fovea.confirmed is None:
        reason = f"No thickness is given: the fovea is not confirmed. {fovea.evidence}"
        return f"{reason} You can mark it in the window."
    x, y = fovea.confirmed
    return f"The grid is centred at x {x:.0f}, y {y:.0f} on the photograph, set by {fovea.source}."


def grid_lines(eye: Eye) -> list[Points]:
    """Return the circles and spokes in fundus pixels, or none without a fovea and a scale."""
    fovea, pixel_um = eye.fovea_px, eye.fundus_um
    if fovea is None or pixel_um is None:
        return []
    return [line / pixel_um + fovea for line in grid_lines_um()]


def grid_lines_um() -> list[Points]:
    """Return the circles and spokes, from the fovea."""
    circle = np.exp(1j * np.linspace(0, 2 * np.pi, 97))
    lines = [radius * circle for radius in RADII_UM]
    lines += [np.array(RADII_UM[::2]) * diagonal for diagonal in circle[12::24]]
    return [np.column_stack([line.real, line.imag]) for line in lines]


def sector_names(eye: Eye) -> list[str]:
    """Name the sectors: the centre, then each ring clockwise on the photograph from the top."""
    sides = {"right": ("nasal", "temporal"), "left": ("temporal", "nasal")}
    right, left = sides.get(eye.known_side[0] or "", ("image right", "image left"))
    top, bottom = ("superior", "inferior") if eye.is_upright else ("image top", "image bottom")
    quadrants = (top, right, bottom, left)
    return ["centre", *(f"{ring} {part}" for ring in ("inner", "outer") for part in quadrants)]


def sector_thickness(eye: Eye, scan: Scan, boundaries: Boundaries) -> list[SectorThickness]:
    """Measure the whole retina, and then between each two neighbours among the file's boundaries.

    Raises `RegistraError`, saying what is missing, if the file or the result does not allow it.
    Without a confirmed fovea every sector is empty, and its note says why.
    """
    transform, fovea, pixel_um = eye.transform(), grid_centre(eye), eye.fundus_um
    depth_um = eye.depth_um or scan.depth_um
    if scan.pattern != "raster":
        raise RegistraError(f"A {scan.pattern} scan does not cover the ETDRS sectors.")
    if transform is None:
        raise RegistraError("The eye is not registered yet.")
    if pixel_um is None or depth_um is None:
        raise RegistraError("The scan's size in millimetres is not known.")
    ilm, bm = np.where(boundaries.doubts, np.nan, boundaries.depths)
    depths = {**scan.layers, "ILM": ilm, "BM": bm}
    stored = list(scan.layers)
    outermost = [(stored[0], stored[-1])] if stored[1:] else []
    pairs = dict.fromkeys([("ILM", "BM"), *outermost, *pairwise(stored)])
    maps = {f"{a} to {b}": np.abs(depths[b] - depths[a]) * depth_um for a, b in pairs}
    names = sector_names(eye)
    if fovea is None:
        note = centre_text(eye)
        return [SectorThickness(layer, name, note=note) for layer in maps for name in names]
    offsets, sectors = sector_samples()
    a_scans = transform.inverse()(offsets / pixel_um + fovea)
    return [
        each for layer in maps for each in _means(layer, maps[layer], scan, a_scans, sectors, names)
    ]


def ring_thickness(scan: Scan, map_um: Array, pit: XY) -> list[SectorThickness]:
    """Measure the centre and each whole ring in a raster of known size, with no photograph."""
    spacing, rows = scan.pixel_um(), np.arange(scan.size[1])
    assert spacing is not None
    offsets, sectors = sector_samples()
    x, y = (offsets / spacing + (pit[0], np.interp(pit[1], rows, scan.row_positions))).T
    order = np.argsort(scan.row_positions)
    positions = scan.row_positions[order]
    row = np.interp(y, positions, order)
    row[(y < positions[0] - 0.5) | (y > positions[-1] + 0.5)] = np.nan
    names = ("centre", "inner ring", "outer ring")
    return _means(WHOLE_RETINA, map_um, scan, np.column_stack([x, row]), (sectors + 3) // 4, names)


def grid_volume_mm3(sectors: Sequence[SectorThickness]) -> float | None:
    """Return one layer's volume within the 6 mm circle, if each of its sectors has one."""
    volumes = [each.volume_mm3 for each in sectors if each.volume_mm3 is not None]
    return sum(volumes) if volumes and len(volumes) == len(sectors) else None


def sector_middles_um() -> Points:
    """Return a point in each sector, from the fovea, in the order of `sector_names`."""
    ways = np.array([(0, -1), (1, 0), (0, 1), (-1, 0)])
    return np.vstack([(0, 0), *(ways * np.mean(ring) for ring in pairwise(RADII_UM))])


@cache
def sector_samples() -> tuple[Points, Array]:
    """Return even points over the grid, in µm from its centre, and the sector of each."""
    offsets = ((pixel_grid((_SAMPLES,) * 2) + 0.5) / _SAMPLES * 2 - 1).reshape(-1, 2) * RADII_UM[2]
    offsets = offsets[np.hypot(*offsets.T) < RADII_UM[2]]
    ring = np.searchsorted(RADII_UM, np.hypot(*offsets.T))
    # The slight turn shares the points on the diagonals evenly among the quadrants.
    turns = np.arctan2(offsets[:, 0], -offsets[:, 1]) / (np.pi / 2) + 1e-9
    return offsets, np.where(ring == 0, 0, 4 * ring - 3 + np.rint(turns).astype(int) % 4)


def thickness_at(map_um: Array, scan: Scan, a_scans: Points) -> tuple[Array, Array]:
    """Read a map at (n, 2) scan pixels, with NaN where it is unknown. Say which were scanned."""
    scanned = was_scanned(scan, a_scans)
    at = np.where(scanned[:, None], a_scans, 0).T[::-1]
    # A doubtful B-scan must cost its own strip only, which interpolating NaN would double.
    sums, weights = (
        ndimage.map_coordinates(each, at, float, order=1, mode="nearest")
        for each in (np.nan_to_num(map_um), np.isfinite(map_um).astype(float))
    )
    return np.where(scanned & (weights >= 0.5), sums / np.maximum(weights, 0.5), np.nan), scanned


def _means(
    layer: str, map_um: Array, scan: Scan, a_scans: Points, sectors: Array, names: Sequence[str]
) -> list[SectorThickness]:
    values, scanned = thickness_at(map_um, scan, a_scans)
    known, table = np.isfinite(values), []
    for number, name in enumerate(names):
        inside = sectors == number
        coverage, reached = float(known[inside].mean()), float(scanned[inside].mean())
        mean = volume = None
        if reached < LEAST_COVERAGE:
            note = "Less than half of the sector was scanned."
        elif coverage < max((1 - MOST_DOUBTFUL) * reached, LEAST_COVERAGE):
            note = f"The boundaries are doubtful in {reached - coverage:.0%} of the sector."
        else:
            mean, note = float(values[known & inside].mean()), ""
            if coverage >= _LEAST_COVERAGE_FOR_VOLUME:
                volume = mean * float(inside.mean()) * GRID_MM2 / 1000
            else:
                note = f"Only {coverage:.0%} of the sector was measured, too little for a volume."
        table.append(SectorThickness(layer, name, mean, coverage, volume, note))
    return table


def was_scanned(scan: Scan, points: Points) -> Array:
    """Say which (..., 2) scan pixels lie within a raster, and not in a gap between B-scans."""
    within = ((points >= -0.5) & (points <= np.subtract(scan.size, 0.5))).all(axis=-1)
    rows, y = np.arange(scan.size[1]), np.where(within, points[..., 1], 0)
    position, nearest = (np.interp(at, rows, scan.row_positions) for at in (y, np.rint(y)))
    return np.asarray(within & (np.abs(position - nearest) <= 0.75))
