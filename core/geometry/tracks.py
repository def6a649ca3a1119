"""The stage for line, radial and circle scans, whose B-scans are not the rows of a grid."""

from typing import Literal, Self

import numpy as np
import scipy  # loads `spatial` on first use, which keeps it out of the window's start-up
from pydantic import Field, model_validator

from ..base.types import XY, Array, Points
from .stages import Stage

_KNOTS = 65
_REACH_OF_LENGTH = 0.02


class Tracks(Stage):
    """Lays each B-scan along its own path. Nothing is defined between two B-scans.

    Attributes
    ----------
    paths
        For each B-scan, evenly spaced points from its first A-scan to its last.
    """

    kind: Literal["tracks"] = "tracks"
    paths: tuple[tuple[XY, ...], ...] = Field(min_length=1)
    a_scans: int = Field(ge=2, le=100_000)

    @model_validator(mode="after")
    def _paths_alike(self) -> Self:
        if len({len(path) for path in self.paths}) > 1 or len(self.paths[0]) < 2:
            raise ValueError("every path needs the same number of points, and at least two")
        return self

    @classmethod
    def through(cls, positions: Array) -> Self:
        """Make the stage from the (B-scan, A-scan, 2) position of every A-scan."""
        whole = cls.model_construct(paths=positions, a_scans=positions.shape[1])
        x, y = np.meshgrid(np.linspace(0, whole.a_scans - 1, _KNOTS), np.arange(len(positions)))
        knots = whole.forward(np.column_stack([x.ravel(), y.ravel()])).reshape(-1, _KNOTS, 2)
        return cls.model_validate({"paths": knots.tolist(), "a_scans": whole.a_scans})

    def forward(self, points: Points) -> Points:
        paths = np.asarray(self.paths, float)
        defined = np.isfinite(points).all(axis=1)
        defined &= np.abs(points[:, 1] - (len(paths) - 1) / 2) <= len(paths) / 2
        x, y = np.where(defined[:, None], points, 0).T
        row = np.clip(np.rint(y), 0, len(paths) - 1).astype(int)
        along = x * (paths.shape[1] - 1) / (self.a_scans - 1)
        knot = np.clip(along, 0, paths.shape[1] - 2).astype(int)
        before, after = paths[row, knot], paths[row, knot + 1]
        mapped = before + (along - knot)[:, None] * (after - before)
        return np.where(defined[:, None], mapped, np.nan)

    def backward(self, points: Points) -> Points:
        """Return the nearest A-scan, or NaN for a point that is not close to any B-scan."""
        x, y = np.meshgrid(np.arange(self.a_scans, dtype=float), np.arange(len(self.paths)))
        a_scans = np.column_stack([x.ravel(), y.ravel()])
        length = np.linalg.norm(np.diff(self.paths[0], axis=0), axis=1).sum()
        defined = np.isfinite(points).all(axis=1)
        nearest = np.full(len(points), len(a_scans))
        nearest[defined] = scipy.spatial.KDTree(self.forward(a_scans)).query(
            points[defined], distance_upper_bound=_REACH_OF_LENGTH * length
        )[1]
        found: Points = np.vstack([a_scans, (np.nan, np.nan)])[nearest]
        return found
