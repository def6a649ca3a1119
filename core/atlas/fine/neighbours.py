"""What the sections of a series tell each other: how structures stain, and how the block bends.

One section may show too little of a thin layer to learn its stain. And a specimen differs from the
atlas by a smooth 3D deformation, so neighbours leave their planes in much the same way.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...base.types import Array
from ...geometry.sheet import Sheet
from .fit import Fit
from .grid import Grid
from .paint import StainEquations
from .result import build_transform

_STAIN_WEIGHT = 2.0
"""Of all the neighbours together, relative to the section's own."""


@dataclass(frozen=True)
class Survey:
    """A section's coarse fit: its stain's equations, in its own channels, and its sheet."""

    equations: StainEquations
    sheet: Sheet

    @classmethod
    def of(cls, fit: Fit) -> Self:
        """Sum up a fit."""
        own, sheet = fit.equations, build_transform(fit).surface
        assert isinstance(sheet, Sheet)
        return cls(StainEquations(own.gram, own.moments @ fit.raster.mixtures), sheet)


def follow_neighbours(fit: Fit, neighbours: Sequence[Survey]) -> None:
    """Give a fit its neighbours' stain to learn from, and their usual relief to rest on."""
    mixtures = fit.raster.mixtures
    alike = [n.equations for n in neighbours if n.equations.moments.shape[1] == mixtures.shape[1]]
    if alike:
        weight = _STAIN_WEIGHT / len(alike)
        fit.neighbours = StainEquations(
            weight * sum(each.gram for each in alike),
            weight * np.sum([each.moments for each in alike], axis=0) @ mixtures.T,
        )
    if neighbours:
        places = fit.finest.nodes.reshape(2, -1).T @ fit.axes[:, :2].T + fit.origin

        def heights(sheet: Sheet) -> Array:
            side = np.sign(fit.axes[:, 2] @ sheet.lift)
            return np.asarray(side * sheet.relief(sheet.backward(places)))

        # The plane itself has a vote, so that one neighbour alone is followed only halfway.
        usual = np.sum([heights(each.sheet) for each in neighbours], axis=0) / (len(neighbours) + 1)
        # The series has set the depth and the tilt, so only the bends are handed on.
        level = fit.level
        cover = Grid(level.tissue.shape, level.scale.step, fit.finest.spacing).gather(level.tissue)
        usual = usual.reshape(1, *fit.finest.shape) / fit.raster.unit_um
        fit.rest[2] = (usual - fit.finest.affine_part(usual, cover))[0]
