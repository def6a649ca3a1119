"""The ETDRS grid, centred on the fovea, and the thickness of layers in its nine sectors."""

from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from ..base.errors import RegistraError
from ..base.types import XY, Array, Points
from ..geometry.pixels import pixel_grid
from ..project.eye import Eye

if TYPE_CHECKING:
    from ..io.oct import Scan

RADII_UM = (500, 1500, 3000)
_SAMPLES = 200
_LEAST_COVERAGE = 0.5


@dataclass(frozen=True)
class SectorThickness:
    """A layer's mean thickness in one sector.

    Attributes
    ----------
    mean_um
        None if less than half of the sector was measured, or if nothing confirms the fovea.
    coverage
        The share of the sector that was measured. None without a confirmed fovea.
    """

    layer: str
    sector: str
    mean_um: float | None
    coverage: float | None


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
    circle = np.exp(1j * np.linspace(0, 2 * np.pi, 97))
    lines = [radius * circle for radius in RADII_UM]
    lines += [np.array(RADII_UM[::2]) * diagonal for diagonal in circle[12::24]]
    return [np.column_stack([line.real, line.imag]) / pixel_um + fovea for line in lines]


def sector_names(eye: Eye) -> list[str]:
    """Name the sectors: the centre, then each ring clockwise on the photograph from the top."""
    sides = {"right": ("nasal", "temporal"), "left": ("temporal", "nasal")}
    right, left = sides.get(eye.known_side[0] or "", ("image right", "image left"))
    quadrants = ("superior", right, "inferior", left)
    return ["centre", *(f"{ring} {part}" for ring in ("inner", "outer") for part in quadrants)]


def sector_thickness(eye: Eye, scan: "Scan") -> list[SectorThickness]:
    """Measure between the outermost boundaries, and between each two neighbours.

    Raises `RegistraError`, saying what is missing, if the file or the result does not allow it.
    Without a confirmed fovea every sector is empty, and `centre_text` says why.
    """
    transform, fovea, pixel_um = eye.transform(), grid_centre(eye), eye.fundus_um
    depth_um = eye.depth_um or scan.depth_um
    if len(scan.layers) < 2:
        raise RegistraError("The OCT file holds no layer boundaries.")
    if scan.pattern != "raster":
        raise RegistraError(f"A {scan.pattern} scan does not cover the ETDRS sectors.")
    if transform is None:
        raise RegistraError("The eye is not registered yet.")
    if pixel_um is None or depth_um is None:
        raise RegistraError("The scan's size in millimetres is not known.")
    names, parts = list(scan.layers), sector_names(eye)
    layers = dict.fromkeys([(names[0], names[-1]), *pairwise(names)])
    if fovea is None:
        return [
            SectorThickness(" to ".join(pair), part, None, None)
            for pair in layers
            for part in parts
        ]
    offsets = ((pixel_grid((_SAMPLES,) * 2) + 0.5) / _SAMPLES * 2 - 1).reshape(-1, 2) * RADII_UM[2]
    offsets = offsets[np.hypot(*offsets.T) < RADII_UM[2]]
    ring = np.searchsorted(RADII_UM, np.hypot(*offsets.T))
    quadrant = np.rint(np.arctan2(offsets[:, 0], -offsets[:, 1]) / (np.pi / 2)).astype(int) % 4
    sectors = np.where(ring == 0, 0, 4 * ring - 3 + quadrant)
    a_scans = transform.inverse()(offsets / pixel_um + fovea)
    scanned = was_scanned(scan, a_scans)
    at = np.where(scanned[:, None], a_scans, 0).T[::-1]
    table = []
    for inner, outer in layers:
        depths: Array = np.abs(scan.layers[outer] - scan.layers[inner]) * depth_um
        values = ndimage.map_coordinates(depths, at, float, order=1, mode="nearest")
        known = scanned & np.isfinite(values)
        for number, name in enumerate(parts):
            coverage = float(known[sectors == number].mean())
            measured = values[known & (sectors == number)]
            mean = float(measured.mean()) if coverage >= _LEAST_COVERAGE else None
            table.append(SectorThickness(f"{inner} to {outer}", name, mean, coverage))
    return table


def was_scanned(scan: "Scan", points: Points) -> Array:
    """Say which (..., 2) scan pixels lie within a raster, and not in a gap between B-scans."""
    within = ((points >= -0.5) & (points <= np.subtract(scan.size, 0.5))).all(axis=-1)
    rows, y = np.arange(scan.size[1]), np.where(within, points[..., 1], 0)
    position, nearest = (np.interp(at, rows, scan.row_positions) for at in (y, np.rint(y)))
    return np.asarray(within & (np.abs(position - nearest) <= 0.75))
