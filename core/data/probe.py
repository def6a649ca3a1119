"""The layout of a probe's recording sites."""

import math
from dataclasses import dataclass

from ..base.errors import RegistraError

MOST_SITES = 10_000


class InvalidProbe(RegistraError, ValueError):
    """Being a ValueError too, it marks a project's file as damaged when it is read from one."""


@dataclass(frozen=True)
class Probe:
    """A row of evenly spaced recording sites. Site 1 is the nearest to the tip.

    Attributes
    ----------
    first_um
        The distance from the tip to site 1.
    count
        The number of sites. None takes as many as lie below the surface.
    """

    spacing_um: float
    first_um: float = 0
    count: int | None = None

    def __post_init__(self) -> None:
        if not (0 < self.spacing_um < math.inf and 0 <= self.first_um < math.inf):
            raise InvalidProbe("A probe's sites need a spacing above 0, and lie behind its tip.")
        if self.count is not None and not 1 <= self.count <= MOST_SITES:
            raise InvalidProbe(f"A probe has from 1 to {MOST_SITES:,} sites.")
