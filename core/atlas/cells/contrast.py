"""Turns a picture at the working scale into the network's input, whatever its lighting and gain.

Every measure is local, and is taken on a fixed grid. A tile with `REACH` pixels of margin, whose
corner lies on that grid, therefore gets the same values as the whole picture would.
"""

from functools import reduce

import torch
from torch import Tensor
from torch.nn import functional

GRID = 32
REACH = 6 * GRID
PATCH = 4
_LEAST_NOISE = 1e-4
"""As a share of the picture's range. Without it, one grey level on bare glass would be a cell."""
_GRAINS, _SURE_SIGNAL = 2.5, 0.005
"""A cell stands this many times above the grain between pixels, or by this share of the range."""
_FLAT_GRAIN, _LEAST_SHADE = 7.5e-4, 0.012
"""JPEG flattens glass into blocks a grey level or two apart. A dark cell there shows more."""


def measure_contrast(pixels: Tensor) -> Tensor:
    """Return (2, rows, columns): contrast against the tissue's mottle, and against bright cells.

    `pixels` has bright cells, a range of about 1, and sides that are multiples of `GRID`. In two
    labs' fields, experts marked what stood 4 to 6 times above the mottle at a cell's own scale.
    Against the grain between pixels, that figure ran from 3 to 19.
    """
    pixels = pixels[None, None]
    patches = _shrink(pixels, PATCH)
    detail = pixels - _enlarge(_background(patches), 2 * PATCH)
    # Medians and square roots follow the quiet majority, and fourth powers the brightest.
    deviations = functional.pixel_unshuffle((patches - _smooth(patches, 3)).abs_(), GRID // PATCH)
    mottle = _around(deviations.median(1, keepdim=True).values.sqrt()).square()
    peaks = _shrink(detail, PATCH).clamp_(min=0).double().square_().square_()
    bright = _around(_shrink(peaks, GRID // PATCH)).pow(0.25).float()
    noise = 8 * (mottle + 0.01 * bright + _LEAST_NOISE)
    contrast = _enlarge(1 / torch.cat([noise, 2 * bright + 0.2 * noise], 1), GRID).mul_(detail)[0]
    # A square root tames the brightest cells, at a fraction of the cost of asinh.
    return contrast.mul_(contrast.abs().add_(1).rsqrt_())


def find_promising(pixels: Tensor, is_brightfield: bool) -> Tensor:
    """Return, for each square of `PATCH` pixels, whether anything near it is more than grain."""
    halved = _shrink(pixels[None, None], 2)
    patches = _shrink(halved, 2)
    grain = _shrink((halved - _enlarge(patches, 2)).abs_(), 4)
    grain = _around(_shrink(grain.sqrt(), GRID // 8)).square()
    signal = _shrink(_smooth(halved, 3), 2) - _enlarge(_background(patches), 2)
    needed = (_GRAINS * grain).clamp_(max=_SURE_SIGNAL) + 10 * _LEAST_NOISE
    if is_brightfield:
        needed[grain < _FLAT_GRAIN] = _LEAST_SHADE
    excess = signal - _enlarge(needed, GRID // PATCH)
    return _smooth((excess > 0).float(), 3)[0, 0] > 0


def pad_to_grid(pixels: Tensor) -> Tensor:
    """Mirror (rows, columns) at the right and bottom, out to multiples of `GRID`."""
    for axis, length in enumerate(pixels.shape):
        if length % GRID:
            beyond = torch.arange(length + -length % GRID) % (2 * length)
            pixels = pixels.index_select(axis, torch.minimum(beyond, 2 * length - 1 - beyond))
    return pixels


def _background(patches: Tensor) -> Tensor:
    blocks = _shrink(patches, 2)
    # The second pass keeps bright cells from raising their own background.
    return _smooth(torch.minimum(blocks, _smooth(blocks, 5)), 3)


def _shrink(values: Tensor, factor: int) -> Tensor:
    if factor == 2:  # Slices are several times quicker than pooling here.
        rows = values[..., ::2, :] + values[..., 1::2, :]
        return (rows[..., ::2] + rows[..., 1::2]).mul_(0.25)
    return _shrink(_shrink(values, 2), factor // 2)


def _enlarge(values: Tensor, factor: int) -> Tensor:
    return functional.interpolate(values, scale_factor=float(factor), mode="bilinear")


def _smooth(values: Tensor, width: int) -> Tensor:
    rows, columns = values.shape[-2:]
    padded = functional.pad(values, [width // 2] * 4, "replicate")
    padded = reduce(torch.add, (padded[..., i : i + rows, :] for i in range(width)))
    return reduce(torch.add, (padded[..., i : i + columns] for i in range(width))) / width**2


def _around(values: Tensor) -> Tensor:
    return _smooth(_smooth(values, 5), 5)
