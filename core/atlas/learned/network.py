"""The product's CNN: it says, for each patch of a section, where in the atlas that patch lies.

A tear then costs only the patches that it takes away, and every patch is a training example.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .space import BINS

VIEW_SIDE = 96
CELLS = 12
"""The network answers for a grid of this many cells a side."""


def _layer(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - stride + 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class PositionNetwork(nn.Module):
    """Takes (n, 2, VIEW_SIDE, VIEW_SIDE) views of sections that are roughly upright."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(_layer(2, 32, 4, 8), _layer(32, 32))
        self.to_cells = _layer(32, 64, 2)
        self.place = nn.Parameter(torch.zeros(1, 64, CELLS, CELLS))
        self.fine = _layer(64, 64)
        self.to_coarse = _layer(64, 128, 2)
        self.coarse = _layer(128, 128)
        self.overview = nn.Sequential(_layer(128, 64, 2), nn.Flatten(), nn.Linear(576, 128))
        self.informed = _layer(128, 128)
        self.to_fine = nn.Conv2d(128, 64, 1, bias=False)
        self.merged = _layer(64, 64)
        self.context = nn.Linear(128, 128)
        self.hidden = nn.Linear(64, 128)
        self.positions = nn.Linear(128, 3 * BINS)
        self.upright = nn.Linear(128, 1)

    def forward(self, views: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
        """Return logits: (chosen cells, 3, BINS) of position, and (n,) of being upright.

        `cells` is (n, CELLS, CELLS), true where an answer is wanted.
        """
        fine = self.to_cells(self.stem(views))
        fine = fine + self.place.to(fine.dtype)
        fine = fine + self.fine(fine)
        coarse = self.to_coarse(fine)
        coarse = coarse + self.coarse(coarse)
        coarse = coarse + self.overview(coarse)[..., None, None]
        coarse = coarse + self.informed(coarse)
        whole = coarse.mean(dim=(2, 3))
        fine = self.merged(fine + functional.interpolate(self.to_fine(coarse), scale_factor=2))
        chosen = cells.flatten().nonzero()[:, 0]
        hidden = self.hidden(fine.permute(0, 2, 3, 1).flatten(0, 2).index_select(0, chosen))
        hidden = hidden + self.context(whole).index_select(0, chosen // CELLS**2)
        return self.positions(hidden.relu()).view(-1, 3, BINS), self.upright(whole)[:, 0]
