"""The nerve fibre layer's thickness around the disc, from a circle scan's own boundaries.

Angles are in degrees: 0 is temporal, 90 superior, 180 nasal and 270 inferior, in either eye.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ...base.errors import RegistraError
from ...base.types import Array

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


@dataclass(frozen=True, eq=False)
class RnflProfile:
    """Each A-scan's angle and thickness, by rising angle, and the means. NaN is unknown.

    `sectors` has "global", and the names in `QUADRANTS` and `SIX_SECTORS`.
    """

    degrees: Array
    thickness_um: Array
    sectors: dict[str, RnflSector]


def circle_degrees(track: Array, side: Literal["left", "right"]) -> Array:
    """Return the angles of a circle's (A-scan, 2) x and y on an upright picture of the fundus."""
    x, y = (track - track.mean(axis=0)).T
    # The macula, which is temporal to the disc, is on the picture's left in a right eye.
    return np.asarray(np.degrees(np.arctan2(-y, -x if side == "right" else x)) % 360)


def measure_rnfl(ilm: Array, rnfl: Array, depth_um: float, degrees: Array) -> RnflProfile:
    """Measure between the ILM and the nerve fibres' outer boundary, both (A-scan,) in pixels."""
    thickness = np.where(rnfl >= ilm, (rnfl - ilm) * depth_um, np.nan).astype(float)
    if not np.isfinite(thickness).any():
        raise RegistraError("The circle scan holds no boundary of the nerve fibre layer.")
    # Rounding puts an A-scan that lies on a border in the same sector in both eyes.
    degrees = np.round(degrees, 4) % 360
    sectors = {"global": _mean(thickness)}
    for name, (start, end) in (QUADRANTS | SIX_SECTORS).items():
        sectors[name] = _mean(thickness[(degrees - start) % 360 < (end - start) % 360])
    order = np.argsort(degrees)
    return RnflProfile(degrees[order], thickness[order], sectors)


def _mean(thickness: Array) -> RnflSector:
    known = thickness[np.isfinite(thickness)]
    coverage = len(known) / max(len(thickness), 1)
    return RnflSector(float(known.mean()) if coverage >= _LEAST_COVERAGE else None, coverage)
