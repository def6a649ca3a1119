"""Transforms: chains of stages that know the frames at their two ends."""

from functools import lru_cache
from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from ..base.types import Array, Frozen, Points, Size
from .fuzzy import FuzzyWarp
from .pixels import pixel_grid
from .sheet import DenseWarp, Sheet
from .stages import Affine, LandmarkWarp, PiecewiseAffine, Plane, RowShift, Stage
from .tracks import Tracks

Frame = Literal["section_px", "atlas_um", "scan_px", "localizer_px", "fundus_px"]
"""`scan_px` is (A-scan, B-scan). See docs/coordinates.md."""

_Warps = PiecewiseAffine | LandmarkWarp | FuzzyWarp | DenseWarp
_BasicStage = Affine | Plane | Sheet | RowShift | Tracks | _Warps
_CHUNK = 16_384  # bounds the (points, rules) temporaries, and keeps them in the CPU's cache
_MOST_REMEMBERED = 2048


class Inverted(Stage):
    """Another stage, run backwards."""

    kind: Literal["inverted"] = "inverted"
    stage: Annotated[_BasicStage, Field(discriminator="kind")]

    @property
    def is_warp(self) -> bool:
        return self.stage.is_warp

    def forward(self, points: Points) -> Points:
        if self.is_warp and len(points) <= _MOST_REMEMBERED and points.dtype == float:
            return _unwarped(self.stage, points.tobytes()).copy()
        return self.stage.backward(points)

    def backward(self, points: Points) -> Points:
        return self.stage.forward(points)


@lru_cache(maxsize=256)  # The window carries the same outlines back at each redraw.
def _unwarped(warp: Stage, points: bytes) -> Points:
    return warp.backward(np.frombuffer(points).reshape(-1, 2))


AnyStage = Annotated[_BasicStage | Inverted, Field(discriminator="kind")]


class Transform(Frozen):
    """Maps points from the `source` frame to the `target` frame, one stage after another.

    A registration ends with its global placement, an `Affine`, a `Plane` or a `Sheet`.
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
    def surface(self) -> Plane:
        """The plane or the curved sheet in which a section's transform ends."""
        last = self.stages[-1]
        if not isinstance(last, Plane):
            raise ValueError(f"a map to {self.target} has no plane")
        return last

    @property
    def plane(self) -> Plane:
        """The plane in which a section's transform ends, without any relief."""
        return self.surface.flatten()

    def in_plane(self, plane: Plane) -> "Transform":
        """Return a section's transform with the same warp and relief, on another plane."""
        return self.replace(stages=(*self.stages[:-1], self.surface.move_to(plane)))

    def mapped(self, matrix: Array) -> "Transform":
        """Return a section's transform carried through a 3 x 4 affine map of the atlas."""
        return self.replace(stages=(*self.stages[:-1], self.surface.mapped(matrix)))

    def warp(self, points: ArrayLike) -> Points:
        """Map section pixels to the pixels of the flat cut: every stage but the plane."""
        if len(self.stages) == 1:
            return np.array(points, float)
        return self.replace(target=self.source, stages=self.stages[:-1])(points)

    def folded_points(self, size: Size, samples: int = 64) -> Points:
        """Return the points of a grid over a source image at which a warp folds over."""
        return _folded_points(self.stages, (size[0], size[1]), samples).copy()


@lru_cache(maxsize=8)  # The status, the picture and the judge all ask after each edit.
def _folded_points(stages: tuple[Stage, ...], size: Size, samples: int) -> Points:
    points = pixel_grid(size, (samples, samples)).reshape(-1, 2)
    for index, stage in enumerate(stages):
        if len(probes := stage.fold_probes()):
            for earlier in reversed(stages[:index]):
                probes = earlier.backward(probes)
            points = np.vstack([points, probes])
    folded = np.zeros(len(points), bool)
    moved = points
    for stage in stages:
        folded |= stage.folds_at(moved)
        moved = stage.forward(moved)
    return points[folded]


def flat_section(plane: Plane) -> Transform:
    """Return the transform of a section that lies in a plane or a sheet, with no warp in it."""
    return Transform(source="section_px", target="atlas_um", stages=(plane,))
