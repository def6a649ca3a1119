"""How the CNN sees a section: centred on its tissue, at one size, and turned a given way."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...base.types import Array, Mask
from ..synthetic.fields import blur_image, unit_axis
from .network import CELLS, VIEW_SIDE

CANVAS_SIDE = 128
CANVAS_RADII = 1.95
"""The canvas reaches this many radii of gyration from the tissue's centre."""
_VIEW_RADII = 1.75


@dataclass(frozen=True, eq=False)
class Canvas:
    """A section on a square from -1 to 1, as the CNN's two channels.

    They are the stain, which is 0 outside the tissue and above 0.6 in it, and its local contrast.
    """

    channels: Array
    centre: Array
    radius: float

    @classmethod
    def of(cls, grey: Array, mask: Mask) -> "Canvas":
        """Prepare a square image whose tissue spans about CANVAS_RADII."""
        inside = mask.astype(np.float32)
        centre, radius = centre_and_radius(inside, unit_axis(len(mask)), unit_axis(len(mask)))
        grey = grey * inside
        # The logarithm shows pale tissue beside a dense layer or an expression domain.
        level = np.log(grey / float(grey.sum() / inside.sum() + 1e-9) + 0.25) * inside
        reach = max(3, round(0.085 * radius * len(mask)))
        share = blur_image(inside, reach) + 1e-3
        detail = (level - blur_image(level, reach) / share) * inside
        detail /= np.sqrt(blur_image(detail * detail, reach) / share + 0.002)
        return cls(np.array([level + 2 * inside, detail.clip(-3, 3)]), centre, radius)

    def frame(self, turn: Array) -> Array:
        """Return the 2 x 3 map from a view, -1 to 1, to the canvas. `turn` is its 2 x 2 part."""
        return np.column_stack([turn * (_VIEW_RADII * self.radius), self.centre])


def centre_and_radius(inside: Array, x: Array, y: Array) -> tuple[Array, float]:
    """Return the centroid and the radius of gyration of a mask, given its axes' coordinates."""
    columns, rows = inside.sum(axis=0), inside.sum(axis=1)
    centre = np.array([columns @ x, rows @ y]) / rows.sum()
    spread = columns @ np.square(x - centre[0]) + rows @ np.square(y - centre[1])
    return centre, float(np.sqrt(spread / rows.sum()))


def cell_grid(side: int = CELLS) -> Array:
    """Return the (side * side, 3) homogeneous centres of a view's cells or pixels."""
    x, y = np.meshgrid(unit_axis(side), unit_axis(side))
    return np.column_stack([x.ravel(), y.ravel(), np.ones(x.size, np.float32)])


def sample_squares(images: Tensor, frames: Tensor, side: int) -> Tensor:
    """Resample (n, channels, h, w) images through (n, 2, 3) frames onto squares of `side`."""
    grid = frames @ torch.from_numpy(cell_grid(side).T).to(frames.device)
    grid = grid.transpose(1, 2).reshape(len(frames), side, side, 2)
    return functional.grid_sample(images, grid, align_corners=False)


def views_of(canvases: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
    """Return the network's inputs: the views, and which of their cells hold tissue."""
    views = sample_squares(canvases, frames, VIEW_SIDE)
    inside = (views[:, 0, 1::4, 1::4] > 0.3).float()
    return views, functional.avg_pool2d(inside, VIEW_SIDE // CELLS // 4) > 0.35
