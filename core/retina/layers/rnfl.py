"""The nerve fibre layer's thickness around the disc, from a circle scan's own boundaries.

Angles are in degrees: 0 is temporal, 90 superior, 180 nasal and 270 inferior, in either eye.
"""

from dataclasses import dataclass

import numpy as np

from ...base.errors import RegistraError
from ...base.types import Array
from ...data.registration import Side
from ...data.scan import Scan
from .boundaries import Boundaries

QUADRANTS = {
    "temporal": (315, 45),
    "superior": (45, 135),
    "nasal": (135, 225),
    "inferior": (225, 315),
}
SIX_SECTORS = {
    "temporal": (315, 45),
    "superotemporal": (45, 90),
    "superonasal": (90, 135),
    "nasal": (135, 225),
    "inferonasal": (225, 270),
    "inferotemporal": (270, 315),
}
"""Those of Heidelberg's report on a single circle, which halves the upper and lower quadrants."""
_LEAST_COVERAGE = 0.8


@dataclass(frozen=True)
class RnflSector:
    """A sector's mean, or None if less than 80% of it was measured, and that share."""

    mean_um: float | None
    coverage: float

    @property
    def note(self) -> str:
        """Why the mean is missing, or ""."""
        return f"Only {self.coverage:.0%} of the sector was measured." * (self.mean_um is None)


@dataclass(frozen=True, eq=False)
class RnflProfile:
    """The nerve fibre layer along one circle.

    Attributes
    ----------
    row
        Which B-scan the circle is.
    degrees, thickness_um
        For each A-scan. NaN is unknown.
    sectors
        "global", and the names in `QUADRANTS` and `SIX_SECTORS`.
    """

    row: int
    diameter_mm: float | None
    degrees: Array
    thickness_um: Array
    sectors: dict[str, RnflSector]

    @property
    def name(self) -> str:
        """What to call the circle among the scan's others."""
        size = f" ({self.diameter_mm:.1f} mm)" if self.diameter_mm else ""
        return f"RNFL, B-scan {self.row + 1}{size}"


def circle_rows(scan: Scan) -> list[int]:
    """Return the B-scans that are circles. A glaucoma pattern has some among its star's lines."""
    if scan.pattern == "circle":
        return list(range(scan.size[1]))
    if scan.pattern != "radial" or scan.on_localizer is None:
        return []
    spans = np.linalg.norm(scan.on_localizer[:, -1] - scan.on_localizer[:, 0], axis=1)
    return np.flatnonzero(spans < np.ptp(scan.on_localizer, axis=1).max(axis=1) / 2).tolist()


def measure_circles(
    scan: Scan, boundaries: Boundaries, depth_um: float, side: Side | None
) -> list[RnflProfile]:
    """Measure from the ILM to the device's outer boundary of the nerve fibres, on each circle."""
    if "RNFL" not in scan.layers:
        raise RegistraError("The file holds no boundary of the nerve fibre layer.")
    if scan.on_localizer is None:
        raise RegistraError("The file does not say where the circle starts, or which way it runs.")
    if side is None:
        raise RegistraError("It is not known which eye this is, and so which side is temporal.")
    pixel_um, profiles = scan.localizer and scan.localizer.pixel_um, []
    for row in circle_rows(scan):
        pixels = scan.layers["RNFL"][row].astype(float) - boundaries.ilm[row]
        thickness = np.where((pixels >= 0) & ~boundaries.doubts[0, row], pixels * depth_um, np.nan)
        x, y = (scan.on_localizer[row] - scan.on_localizer[row].mean(axis=0)).T
        # The macula, which is temporal to the disc, is on the picture's left in a right eye.
        # Rounding puts an A-scan that lies on a border in the same sector in both eyes.
        degrees = np.degrees(np.arctan2(-y, -x if side == "right" else x)).round(4) % 360
        sectors = {"global": _mean(thickness)}
        for name, (start, end) in (QUADRANTS | SIX_SECTORS).items():
            sectors[name] = _mean(thickness[(degrees - start) % 360 < (end - start) % 360])
        diameter_mm = float(np.hypot(x, y).mean()) * pixel_um / 500 if pixel_um else None
        profiles.append(RnflProfile(row, diameter_mm, degrees, thickness, sectors))
    return profiles


def _mean(thickness: Array) -> RnflSector:
    known = thickness[np.isfinite(thickness)]
    coverage = len(known) / max(len(thickness), 1)
    return RnflSector(float(known.mean()) if coverage >= _LEAST_COVERAGE else None, coverage)
