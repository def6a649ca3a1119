"""The network that draws a blob on each cell's centre, and the reading of those blobs."""

import functools

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ...base.types import Array
from .weights import shipped_weights

BLOB_SPREAD = 1.4
"""The standard deviation of the blob that the network is taught to draw, in working pixels."""
REACH = 64
"""No pixel further away than this affects a centre."""
_WIDTHS = (16, 32, 32)
_SUPPRESSION = 2
"""Of two peaks within this many pixels along both axes, only the higher is a cell."""


class CellNet(nn.Module):
    """A small U-Net, from `measure_contrast` to the logit of a centre at each pixel.

    It works at half resolution and below, and gives four pixels from each position.
    """

    def __init__(self) -> None:
        super().__init__()
        fine, middle, coarse = _WIDTHS
        self.fine = nn.Sequential(_layer(2, fine, 4, 2), _layer(fine, fine))
        self.middle = nn.Sequential(_layer(fine, middle, 4, 2), _layer(middle, middle))
        self.coarse = nn.Sequential(
            _layer(middle, coarse, 2, 2), _layer(coarse, coarse), _layer(coarse, middle)
        )
        self.middle_up = nn.Sequential(_layer(middle, middle), _layer(middle, fine, 1))
        self.fine_up = _layer(fine, fine)
        self.head = nn.Conv2d(fine, 4, 3, padding=1)
        assert self.head.bias is not None
        nn.init.constant_(self.head.bias, -4)

    def forward(self, contrast: Tensor) -> Tensor:
        fine = self.fine(contrast.contiguous(memory_format=torch.channels_last))
        middle = self.middle(fine)
        middle = self.middle_up(_doubled(self.coarse(middle)).add_(middle))
        fine = self.fine_up(_doubled(middle).add_(fine))
        return functional.pixel_shuffle(self.head(fine), 2)[:, 0]


def _layer(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, (size - stride) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs, momentum=0.01), nn.ReLU(inplace=True))


def _doubled(values: Tensor) -> Tensor:
    return functional.interpolate(values, scale_factor=2.0)


def decode_network(content: bytes) -> CellNet:
    """Return the network with these weights, with its normalisations folded in for speed."""
    network = CellNet()
    network.load_state_dict(safetensors.torch.load(content))
    for layer in list(network.eval().modules()):
        if isinstance(layer, nn.Sequential) and isinstance(layer[0], nn.Conv2d):
            layer[0] = fuse_conv_bn_eval(layer[0], layer[1])  # type: ignore[arg-type]
            del layer[1]
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]


@functools.cache
def shipped_network() -> CellNet:
    """Return the network that comes with Registra."""
    return decode_network(shipped_weights())


@torch.inference_mode()
def find_centres(network: CellNet, contrast: Tensor, least_score: float) -> tuple[Array, Array]:
    """Return each peak's whole pixel as (n, 2), and its exact x, y and score as (n, 3)."""
    blobs = network(contrast[None])[0].sigmoid_()
    # A centre that is sure to exist but hard to place gets a low, wide blob. Summing restores it.
    summed = functional.pad(blobs[None], [1, 1, 1, 1], "replicate")[0]
    summed = summed[:-2] + summed[1:-1] + summed[2:]
    summed = summed[:, :-2] + summed[:, 1:-1] + summed[:, 2:]
    perfect = (1 + 2 * np.exp(-0.5 / BLOB_SPREAD**2)) ** 2
    scores = np.pad(summed.div_(perfect).numpy(), _SUPPRESSION)
    rows, columns = np.nonzero(scores >= least_score)
    steps = range(-_SUPPRESSION, _SUPPRESSION + 1)
    for down, right in sorted(((y, x) for y in steps for x in steps), key=np.linalg.norm)[1:]:
        # Of two equal neighbours, the first in reading order is kept.
        beats = np.greater if (down, right) < (0, 0) else np.greater_equal
        is_peak = beats(scores[rows, columns], scores[rows + down, columns + right])
        rows, columns = rows[is_peak], columns[is_peak]
    peak = scores[rows, columns]
    x = columns + _vertex(scores[rows, columns - 1], peak, scores[rows, columns + 1])
    y = rows + _vertex(scores[rows - 1, columns], peak, scores[rows + 1, columns])
    pixels = np.column_stack([columns, rows]) - _SUPPRESSION
    return pixels, np.column_stack([x - _SUPPRESSION, y - _SUPPRESSION, np.minimum(peak, 1)])


def _vertex(before: Array, peak: Array, after: Array) -> Array:
    """Return where a parabola through three values is highest, relative to the middle one."""
    offset: Array = 0.5 * (after - before) / np.maximum(2 * peak - before - after, 1e-9)
    return offset
