"""Batches of views of synthetic sections, with the answers that the CNN should give."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...base.types import Array
from ...geometry.pixels import rotation
from ..synthetic.block import Block
from ..synthetic.sections import stained_cut
from .network import CELLS
from .network_input import CANVAS_RADII, CANVAS_SIDE, Canvas, sample_squares, views_of
from .space import Space, normal_of, upright_turn

_KEPT_SECTIONS = 768
_ROLL_DEGREES = 20
_ASKEW_SHARE = 0.12
_POINT_STRIDE = 4


@dataclass(frozen=True, eq=False)
class Batch:
    """Views, and the answers.

    Attributes
    ----------
    cells
        The cells that hold tissue, in upright views only.
    bins
        (those cells, 3): their fractional bins.
    weights
        (those cells, 3): how much each coordinate matters. Depth matters most.
    """

    views: Tensor
    cells: Tensor
    bins: Tensor
    weights: Tensor
    upright: Tensor


@dataclass(frozen=True, eq=False)
class _Face:
    """One right way to look at a section. A symmetric atlas has two for most planes."""

    turn: Array
    bins: Array
    normal: Array


class TrainingBatches:
    """Keeps the latest synthetic sections, so that each can be seen in several views.

    Making a section costs more than learning from it.
    """

    def __init__(self, block: Block, space: Space, rng: np.random.Generator) -> None:
        self._block, self._space, self._rng = block, space, rng
        self._sections: list[tuple[Canvas, list[_Face]]] = []

    def add(self, count: int) -> None:
        """Make new sections, and forget the oldest."""
        self._sections += [self._section() for _ in range(count)]
        del self._sections[:-_KEPT_SECTIONS]

    def batch(self, size: int, device: torch.device) -> Batch:
        """Draw random views of the kept sections."""
        rng = self._rng
        upright = rng.random(size) > _ASKEW_SHARE
        rolls = np.where(
            upright,
            rng.uniform(-_ROLL_DEGREES, _ROLL_DEGREES, size),
            rng.uniform(_ROLL_DEGREES + 15, 345 - _ROLL_DEGREES, size),
        )
        jitter = np.eye(2) * np.exp(rng.normal(0, 0.045, (size, 1, 1)))
        jitter += rng.normal(0, 0.025, (size, 2, 2))
        channels, faces, frames = [], [], []
        for i, index in enumerate(rng.integers(len(self._sections), size=size)):
            canvas, choices = self._sections[index]
            faces.append(choices[int(rng.random() * len(choices))])
            turn = faces[-1].turn @ rotation(np.radians(rolls[i]))
            if not upright[i] and len(choices) == 1 and rng.random() < 0.5:
                turn = faces[-1].turn @ rotation(rng.vonmises(0, 1)) * (-1, 1)
            channels.append(canvas.channels)
            frames.append(canvas.frame(turn @ jitter[i]))
            frames[-1][:, 2] += rng.normal(0, 0.04 * canvas.radius, 2)

        def tensor(arrays: object) -> Tensor:
            return torch.from_numpy(np.asarray(arrays, np.float32)).to(device)

        views, cells = views_of(tensor(channels), tensor(frames))
        cells &= tensor(upright).bool()[:, None, None]
        # The last channel is 1 on the canvas, and undoes the fading at its edge.
        bins = sample_squares(tensor([face.bins for face in faces]), tensor(frames), CELLS)
        bins = bins.permute(0, 2, 3, 1)[cells]
        weights = 0.5 + 1.5 * tensor([face.normal for face in faces]).square()
        weights = weights[cells.nonzero()[:, 0]]
        return Batch(views, cells, bins[:, :3] / (bins[:, 3:] + 1e-6), weights, tensor(upright))

    def _section(self) -> tuple[Canvas, list[_Face]]:
        space = self._space
        cut = stained_cut(self._block, self._rng, side=CANVAS_SIDE, margin=CANVAS_RADII)
        # Averaging the two middle pixels of each block gives its centre.
        middle = _POINT_STRIDE // 2
        points = sum(
            cut.points_um[:, start::_POINT_STRIDE, start::_POINT_STRIDE] / 2
            for start in (middle - 1, middle)
        )
        sides = [(cut.matrix, np.asarray(points))]
        if (axis := space.mirror_axis) is not None:
            reflected = np.array(points)
            reflected[axis] = 2 * space.mirror_um - reflected[axis]
            sides.append((space.mirror(cut.matrix), reflected))
            if np.abs(normal_of(cut.matrix)).argmax() == axis:
                # Nothing shows which half a sagittal section is from: always answer the first.
                sides = [min(sides, key=lambda side: side[1][axis].mean())]
        low, width = (np.array(v, "f4")[:, None, None] for v in (space.low_um, space.bin_um))
        faces = [
            _Face(
                upright_turn(matrix),
                np.concatenate([(where - low) / width, np.ones_like(where[:1])]),
                normal_of(matrix),
            )
            for matrix, where in sides
        ]
        return Canvas.of(cut.grey, cut.mask), faces
