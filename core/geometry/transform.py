"""Transforms: chains of stages that know the frames at their two ends."""

from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from ..base.types import Frozen, Points, Size
from .fuzzy import FuzzyWarp
from .pixels import pixel_grid
from .stages import Affine, LandmarkWarp, PiecewiseAffine, Plane, RowShift, Stage
from .tracks import Tracks

Frame = Literal["section_px", "atlas_um", "scan_px", "localizer_px", "fundus_px"]
"""`scan_px` is (A-scan, B-scan). See docs/coordinates.md."""

_BasicStage = Affine | Plane | RowShift | Tracks | PiecewiseAffine | LandmarkWarp | FuzzyWarp
_CHUNK = 16_384  # bounds the (points, rules) temporaries, and keeps them in the CPU's cache


class Inverted(Stage):
    """Another stage, run backwards."""

    kind: Literal["inverted"] = "inverted"
    stage: Annotated[_BasicStage, Field(discriminator="kind")]

    def forward(self, points: Points) -> Points:
        return self.stage.backward(points)

    def backward(self, points: Points) -> Points:
        return self.stage.forward(points)


AnyStage = Annotated[_BasicStage | Inverted, Field(discriminator="kind")]


class Transform(Frozen):
    """Maps points from the `source` frame to the `target` frame, one stage after another.

    A registration ends with its global placement, an `Affine` or a `Plane`.
    """

    source: Frame
    target: Frame
    stages: tuple[AnyStage, ...] = Field(min_length=1)

    def __call__(self, points: ArrayLike) -> Points:
        """Map an array whose last axis holds coordinates. Undefined points come back as NaN."""
        given = np.asarray(points, float)
        flat = given.reshape(-1, given.shape[-1])
        chunks = []
        for start in range(0, max(len(flat), 1), _CHUNK):
            chunk = flat[start : start + _CHUNK]
            for stage in self.stages:
                chunk = stage.forward(chunk)
            chunks.append(chunk)
        return np.concatenate(chunks).reshape(*given.shape[:-1], chunks[0].shape[1])

    def then(self, following: "Transform") -> "Transform":
        """Return the transform that applies this one first."""
        if following.source != self.target:
            raise ValueError(f"cannot follow a map to {self.target} by one from {following.source}")
        return self.replace(target=following.target, stages=self.stages + following.stages)

    def inverse(self) -> "Transform":
        """Return the transform in the other direction. It is numerical for smooth warps."""
        stages = [s.stage if isinstance(s, Inverted) else Inverted(stage=s) for s in self.stages]
        return Transform(source=self.target, target=self.source, stages=tuple(reversed(stages)))

    @property
    def plane(self) -> Plane:
        """The plane in which a section's transform ends."""
        last = self.stages[-1]
        if not isinstance(last, Plane):
            raise ValueError(f"a map to {self.target} has no plane")
        return last

    def in_plane(self, plane: Plane) -> "Transform":
        """Return a section's transform with the same warp, ending in another plane."""
        return self.replace(stages=(*self.stages[:-1], plane))

    def warp(self, points: ArrayLike) -> Points:
        """Map section pixels to the pixels of the flat cut: every stage but the plane."""
        if len(self.stages) == 1:
            return np.array(points, float)
        return self.replace(target=self.source, stages=self.stages[:-1])(points)

    def folded_points(self, size: Size, samples: int = 64) -> Points:
        """Return the points of a grid over a source image at which a warp folds over."""
        points = pixel_grid(size, (samples, samples)).reshape(-1, 2)
        # Landmarks close together can fold between the grid's points, so look at them too.
        for index, stage in enumerate(self.stages):
            if isinstance(stage, LandmarkWarp):
                centres = np.array(stage.centres)
                gaps = np.linalg.norm(centres[:, None] - centres, axis=2)
                np.fill_diagonal(gaps, np.inf)
                probes = np.vstack([centres, (centres + centres[gaps.argmin(axis=1)]) / 2])
                for earlier in reversed(self.stages[:index]):
                    probes = earlier.backward(probes)
                points = np.vstack([points, probes])
        folded = np.zeros(len(points), bool)
        moved = points
        for stage in self.stages:
            mapped = stage.forward(moved)
            # A mirror in an affine stage is no fold, nor is a saccade that revisits a row.
            if isinstance(stage, FuzzyWarp | LandmarkWarp | PiecewiseAffine):
                along_x, along_y = (stage.forward(moved + d) - mapped for d in np.eye(2) * 1e-3)
                folded |= along_x[:, 0] * along_y[:, 1] <= along_x[:, 1] * along_y[:, 0]
            moved = mapped
        return points[folded]


def flat_section(plane: Plane) -> Transform:
    """Return the transform of a section that lies in `plane`, with no warp."""
    return Transform(source="section_px", target="atlas_um", stages=(plane,))
