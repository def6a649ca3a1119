"""The paper's data: clean cuts by distance and pitch, each with its binary structure vector."""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from registra.core.atlas.display.cut import Cut, background_level, cut_through
from registra.core.atlas.learned.network_input import cell_grid
from registra.core.atlas.synthetic.block import block_of
from registra.core.atlas.volume import Atlas
from registra.core.base.errors import RegistraError
from registra.core.base.types import Array
from registra.core.geometry.stages import Plane
from registra.core.geometry.transform import flat_section

SIDE = 128
HALF_RANGE = 257
"""Distances are in the paper's units: the atlas's tissue spans 515 of them."""
TOLERANCE = 10
_LEAST_TISSUE = 0.005


@dataclass(frozen=True, eq=False)
class Cuts:
    """Cuts of distinct planes.

    Attributes
    ----------
    images
        (n, SIDE, SIDE) uint8, with the tissue bright.
    structures
        (n, structures): 1 for those that the cut shows.
    poses
        (n, 2): distance, and pitch in degrees from 0 to 179.
    """

    images: Array
    structures: Array
    poses: Array

    def __len__(self) -> int:
        return len(self.poses)

    def __getitem__(self, rows: slice | Array) -> "Cuts":
        return Cuts(*(getattr(self, field.name)[rows] for field in fields(self)))

    @cached_property
    def targets(self) -> Array:
        """What every model learns to predict: see `encoded`."""
        return encoded(self.poses)


class Slicer:
    """Cuts with no yaw or roll. Pitch turns the plane about the left-right or the last axis."""

    def __init__(self, atlas: Atlas, structure_count: int) -> None:
        self.atlas = atlas
        hinge = atlas.axis_of("lr")
        self._axes = np.roll(np.eye(3), -(2 if hinge is None else hinge), axis=0)
        block = block_of(atlas)
        self._centre = (block.cloud.min(axis=1) + block.cloud.max(axis=1)) / 2
        offsets = self._axes @ (block.cloud - self._centre[:, None])
        self._reach = float(np.linalg.norm(offsets, axis=0).max())
        self.unit_um = float(np.linalg.norm(offsets[1:], axis=0).max()) / HALF_RANGE
        sizes = np.bincount(block.voxels["label"].ravel())
        sizes[0] = 0
        self.labels = np.argsort(-sizes, kind="stable")[: min(structure_count, (sizes > 0).sum())]
        if not self.labels.size:
            raise RegistraError(f"{atlas.name} has no labels, and the text models need them.")

    def cut(self, distance: float, pitch: float) -> Cut:
        """Return the cut, cropped to its tissue with room to turn."""
        hinge, first, second = self._axes
        cos, sin = np.cos(np.radians(pitch)), np.sin(np.radians(pitch))
        spans = np.array([hinge, cos * second - sin * first])
        centre = self._centre + (cos * first + sin * second) * distance * self.unit_um
        whole = self._square(centre, spans * self._reach, SIDE // 2)
        if whole.tissue.mean() < _LEAST_TISSUE:
            return self._square(centre, spans * self._reach, SIDE)
        places = (np.argwhere(whole.tissue)[:, ::-1] + 0.5) / (SIDE // 4) - 1
        middle = places.mean(axis=0)
        reach = 1.1 * np.linalg.norm(places - middle, axis=1).max() + 0.03
        return self._square(
            centre + middle @ spans * self._reach, spans * reach * self._reach, SIDE
        )

    def image(self, cut: Cut) -> Array:
        """Return a cut's grey values with its background at 0."""
        return np.asarray(np.abs(cut.grey.astype(int) - background_level(self.atlas)), np.uint8)

    def random_cuts(self, count: int, rng: np.random.Generator) -> Cuts:
        """Draw from the paper's grid of whole distances and pitches, each plane at most once.

        As in the paper, a cut that shows none of the structures is dropped.
        """
        rows = []
        for plane in rng.permutation((2 * HALF_RANGE + 1) * 180):
            pose = (plane // 180 - HALF_RANGE, plane % 180)
            cut = self.cut(*pose)
            shown = np.isin(self.labels, cut.labels)
            if shown.any() and cut.tissue.mean() > 4 * _LEAST_TISSUE:
                rows.append((self.image(cut), shown.astype(np.float32), pose))
            if len(rows) == count:
                break
        return Cuts(*map(np.array, zip(*rows, strict=True)))

    def _square(self, centre: Array, spans: Array, side: int) -> Cut:
        origin = centre - spans.sum(axis=0) * (1 - 1 / side)
        plane = Plane.of(np.column_stack([*(spans * 2 / side), origin]))
        return cut_through(self.atlas, flat_section(plane), (side, side), (side, side))


def augmented(images: Array, rng: np.random.Generator) -> Tensor:
    """Return (n, 1, SIDE, SIDE) images from 0 to 1: turned to one of 36 angles, skewed, shifted."""
    count = len(images)
    angles = np.radians(10 * rng.integers(36, size=count))
    warps = np.zeros((count, 3, 3), np.float32)
    warps[:, 0, 0] = warps[:, 1, 1] = np.cos(angles)
    warps[:, 0, 1], warps[:, 1, 0] = -np.sin(angles), np.sin(angles)
    warps[:, :2, 2] = rng.uniform(-0.06, 0.06, (count, 2))
    # The paper's skew tilts the image towards its left, right, top or bottom.
    warps[np.arange(count), 2, rng.integers(2, size=count)] = rng.uniform(-0.08, 0.08, count)
    warps[:, 2, 2] = 1
    places = torch.from_numpy(warps @ _PIXELS)
    grid = (places[:, :2] / places[:, 2:]).transpose(1, 2).reshape(count, SIDE, SIDE, 2)
    return functional.grid_sample(
        torch.from_numpy(images)[:, None] / 255, grid, align_corners=False
    )


_PIXELS = np.ascontiguousarray(cell_grid(SIDE).T)


def encoded(poses: Array) -> Array:
    """Return four numbers that are the same for (d, 0°) and (-d, 180°), which are one plane."""
    distance, pitch = poses[:, 0] / HALF_RANGE * 2, np.radians(poses[:, 1])
    parts = [
        distance * np.cos(pitch),
        distance * np.sin(pitch),
        np.cos(2 * pitch),
        np.sin(2 * pitch),
    ]
    return np.column_stack(parts).astype(np.float32)


def decoded(predictions: Array) -> Array:
    """Return (distance, pitch) from predictions of `encoded`."""
    pitch = np.arctan2(predictions[:, 3], predictions[:, 2]) / 2 % np.pi
    distance = predictions[:, 0] * np.cos(pitch) + predictions[:, 1] * np.sin(pitch)
    return np.column_stack([distance * HALF_RANGE / 2, np.degrees(pitch)])


def distance_errors(predictions: Array, targets: Array) -> Array:
    """Return the absolute errors of distance, taking the pitch the short way round."""
    found, true = decoded(predictions), decoded(targets)
    sign = np.where(np.abs(found[:, 1] - true[:, 1]) > 90, -1, 1)
    return np.asarray(np.abs(sign * found[:, 0] - true[:, 0]))


def accuracy(predictions: Array, targets: Array) -> float:
    """Return the paper's accuracy: the share of distances within 10 units."""
    return float((distance_errors(predictions, targets) <= TOLERANCE).mean())
