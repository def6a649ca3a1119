"""Overlapping fields of one eye as one picture, with soft seams."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ...base.types import Array, Points
from .brightness import Matching
from .grid import Grid, shared_bounds
from .placing import FieldPicture, Placed

_MATCHING_SIDE = 128
_VISITS_DEGREE = 4
_FIELDS_DEGREE = 1  # Fields share only a rim, from which a bent gain would not carry over.
_SEAM_WEIGHTS = (np.arange(256, dtype=np.float32) / 255) ** 4
"""Steep, so that vessels which are slightly apart show double only in a narrow seam."""


@dataclass(frozen=True, eq=False)
class Mosaic:
    """Pictures that can be drawn as one on any grid, always with the same brightness.

    Attributes
    ----------
    fields
        Each picture, and what matches its brightness to that of the earlier ones.
    matching
        What matches the whole to another mosaic.
    """

    fields: tuple[tuple[Placed, Matching | None], ...]
    matching: Matching | None = None

    @classmethod
    def of(cls, pictures: Sequence[Placed]) -> Self:
        """Start from the first picture, and each time add the one that overlaps most."""
        mosaic, waiting = cls(((pictures[0], None),)), list(pictures[1:])
        while waiting:
            nearest = max(waiting, key=mosaic._overlap)
            waiting.remove(nearest)
            matching = cls(((nearest, None),))._matching_to(mosaic, _FIELDS_DEGREE)
            mosaic = cls((*mosaic.fields, (nearest, matching)))
        return mosaic

    @cached_property
    def bounds(self) -> Points:
        """The top left and bottom right, in the frame."""
        corners = np.vstack([placed.bounds for placed, _ in self.fields])
        return np.array([corners.min(axis=0), corners.max(axis=0)])

    @property
    def parts(self) -> list[FieldPicture]:
        """The pixels that it keeps in memory."""
        return [placed.picture for placed, _ in self.fields]

    @property
    def step(self) -> float:
        """The width in the frame of its finest picture's pixels."""
        return min(placed.step for placed, _ in self.fields)

    def matched_to(self, other: "Mosaic") -> Self:
        """Return the mosaic with the brightness of another, if the two overlap."""
        return replace(
            self, matching=replace(self, matching=None)._matching_to(other, _VISITS_DEGREE)
        )

    def render(self, grid: Grid) -> Array:
        """Return uint8 RGBA, which is clear wherever no picture shows retina."""
        pixels = self.fields[0][0].resample(grid) if len(self.fields) == 1 else self._blend(grid)
        if self.matching:
            pixels = self.matching.apply(pixels, grid)
        is_covered = pixels[..., 3] > 0
        pixels[..., 3] = 255
        pixels *= is_covered[..., None]
        return pixels

    def _blend(self, grid: Grid) -> Array:
        sums = np.zeros((*grid.size[::-1], 3), np.float32)
        total = np.zeros(grid.size[::-1], np.float32)
        for placed, matching in self.fields:
            pixels = placed.resample(grid)
            weights = _SEAM_WEIGHTS[pixels[..., 3]]
            if weights.any():
                pixels = matching.apply(pixels, grid) if matching else pixels
                sums += pixels[..., :3] * weights[..., None]
                total += weights
        sums /= np.maximum(total, 1e-20)[..., None]
        return np.dstack([(sums + 0.5).astype(np.uint8), total > 0])

    def _overlap(self, picture: Placed) -> float:
        boxes = (shared_bounds(picture.bounds, placed.bounds) for placed, _ in self.fields)
        return max(0.0 if box is None else float(np.ptp(box, axis=0).prod()) for box in boxes)

    def _matching_to(self, other: "Mosaic", degree: int) -> Matching | None:
        if (bounds := shared_bounds(self.bounds, other.bounds)) is None:
            return None
        grid = Grid.around(bounds, _MATCHING_SIDE)
        own, wanted = self.render(grid), other.render(grid)
        return Matching.fit(own, wanted, (own[..., 3] & wanted[..., 3]) > 0, grid, degree)
