"""What one picture shows of an eye's anatomy."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...project.eye import Side
from ...project.item import Status
from ...types import XY, Points

SPAN_UM = 4700
"""The usual span: the distance from the centre of the disc to the fovea."""
NOT_FOUND = "Neither the fovea nor the disc was found."


@dataclass(frozen=True)
class Anatomy:
    """The fovea and the optic disc in one picture. What is not in view is None.

    Attributes
    ----------
    fovea, disc
        Their centres, as x, y in pixels.
    side
        Which eye it is, if the picture is upright and not mirrored.
    status, message
        The fovea's: `ok`, `check` if its place is rough, or `failed` if it has none.
    span_px
        The distance from the disc to the fovea. With only one of them in view, it is estimated
        from the size of the vessels. It sets tolerances, and is too rough to measure by.
    """

    fovea: XY | None = None
    disc: XY | None = None
    side: Side | None = None
    status: Status = "failed"
    message: str = NOT_FOUND
    span_px: float | None = None

    def carry(self, transform: Callable[[Points], Points]) -> Self:
        """Return the same in another frame. `transform` maps (n, 2) points, NaN where it cannot."""

        def carry_point(point: XY | None) -> XY | None:
            if point is None:
                return None
            x, y = transform(np.array([point], float))[0].tolist()
            return (x, y) if math.isfinite(x + y) else None

        fovea, disc, span = carry_point(self.fovea), carry_point(self.disc), None
        anchor = self.fovea if fovea else self.disc if disc else None
        if anchor and self.span_px:
            origin, *beside = transform(np.add(anchor, [(0.0, 0.0), (1.0, 0.0), (0.0, 1.0)]))
            (a, b), (c, d) = (np.array(beside) - origin).tolist()
            zoom = math.sqrt(abs(a * d - b * c))
            span = self.span_px * zoom if zoom > 0 else None
        carried = replace(self, fovea=fovea, disc=disc, span_px=span)
        if self.fovea and not fovea:
            return replace(carried, status="failed", message="The fovea lies outside this picture.")
        return carried
