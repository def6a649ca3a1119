"""What the network learns from: labelled fields as other microscopes might show them."""

import io
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from scipy import ndimage

from ...base.types import Array
from ...geometry.resampling import resize_image
from .contrast import measure_contrast, pad_to_grid
from .network import BLOB_SPREAD
from .search import DIAMETER

_LARGEST_SIDE = 384
_DRAWN_SIDE = 192


@dataclass(frozen=True, eq=False)
class Field:
    """A picture with bright cells, and people's marks on it.

    Attributes
    ----------
    diameters_px
        The least and the most that a user might give as these cells' diameter.
    marks
        For each set of marks, its weight and its (n, 2) centres. The weights sum to 1.
    """

    pixels: Array
    diameters_px: tuple[float, float]
    marks: list[tuple[float, Array]]


@dataclass(frozen=True, eq=False)
class Example:
    """(3, rows, columns) of the network's two inputs and its target.

    `centres` are the rows and columns of the cells, and `decoys` those of other bright things.
    """

    planes: Array
    centres: Array
    decoys: Array


def vary_field(field: Field, rng: np.random.Generator) -> Example:
    """Return part of a field at the working scale, with other optics, tones and noise."""
    diameter = np.exp(rng.uniform(*np.log(field.diameters_px)))
    steps = diameter / DIAMETER * np.exp(rng.normal(0, 0.05, 2))
    whole = np.array(field.pixels.shape[::-1])
    size = np.minimum(whole // steps, _LARGEST_SIDE).astype(int)
    corner = rng.uniform(0, whole - size * steps)
    box = (*corner, *np.minimum(corner + size * steps, whole))
    pixels = resize_image(field.pixels, (int(size[0]), int(size[1])), box)
    pixels = pixels / field.pixels.max()
    if rng.random() < 0.12:
        pixels = ndimage.gaussian_filter(pixels, rng.uniform(0.4, 1.1))
    if rng.random() < 0.2:
        pixels = pixels.clip(0) ** np.float32(np.exp(rng.normal(0, 0.3)))
    if rng.random() < 0.25:
        pixels = np.minimum(pixels, np.float32(np.percentile(pixels, rng.uniform(99.3, 99.95))))
    if rng.random() < 0.12:
        grain = np.median(np.abs(np.diff(pixels[::4])))
        pixels += rng.standard_normal(pixels.shape, np.float32) * grain * rng.uniform(0.2, 0.9)
    if rng.random() < 0.12:
        pixels *= np.exp(0.2 * _clouds(pixels.shape, rng.uniform(20, 80), rng))
    marks = [(weight, (xy + 0.5 - corner) / steps - 0.5) for weight, xy in field.marks]
    return _make_example(pixels, marks, rng)


def draw_field(rng: np.random.Generator) -> Example:
    """Return a synthetic field, for what the real ones lack: crowds, clean or empty ground."""
    side = _DRAWN_SIDE
    if rng.random() < 0.12:  # Bare glass in a JPEG, which has finer pixels than the working ones.
        fine = (int(side * rng.uniform(0.9, 2.5)),) * 2
        glass = _compressed(rng.normal(rng.uniform(20, 22), rng.uniform(0.7, 3.5), fine), 1, rng)
        return _make_example(resize_image(glass, (side, side)), [(1, np.empty((0, 2)))], rng)
    pixels = np.zeros((side + 32, side + 32), np.float32)
    typical = DIAMETER / 2 * np.exp(rng.normal(0, 0.2))
    count = 0 if rng.random() < 0.2 else int(np.exp(rng.uniform(1.5, 6.3)))
    centres = np.empty((0, 2))
    for xy in rng.uniform(0, side - 1, (count, 2)):
        if (np.hypot(*(centres - xy).T) > max(1.7 * typical, 4.5)).all():
            centres = np.vstack([centres, xy])
    edge, hollow = rng.choice([2, 2, 3, 5, 10]), rng.uniform(0, 0.7) * (rng.random() < 0.15)
    dimmest, variety = rng.uniform(0.3, 1), rng.uniform(0, 0.15)
    offsets = np.arange(-12, 13)
    for xy in centres:
        column, row = np.round(xy).astype(int)
        turn = np.exp(1j * rng.uniform(0, np.pi))
        around = (offsets + column - xy[0] + 1j * (offsets + row - xy[1])[:, None]) * turn
        radii = typical * np.exp(rng.normal(0, variety) + rng.normal(0, variety, 2))
        distance = np.hypot(around.real / radii[0], around.imag / radii[1])
        cell = np.exp(-np.minimum(distance**edge * (0.7 + 2 / edge**2), 30))
        cell *= (1 - hollow * np.exp(-3 * distance**2)) * rng.uniform(dimmest, 1)
        patch = pixels[row + 4 : row + 29, column + 4 : column + 29]
        patch += cell - 0.6 * np.minimum(patch, cell)
    pixels = pixels[16:-16, 16:-16].copy()
    pixels *= 1 + rng.uniform(0, 0.12) * _clouds(pixels.shape, 2, rng)
    noise = dimmest * np.exp(rng.uniform(np.log(0.003), np.log(0.2)))
    pixels += noise * _clouds(pixels.shape, rng.choice([1, 1, 1, 1.5, 2]), rng)
    pixels += rng.uniform(0, 0.3) ** 2 * _clouds(pixels.shape, rng.uniform(15, 50), rng)
    if rng.random() < 0.4:  # Mottle at a cell's own scale, whose peaks are no cells.
        mottle = ndimage.gaussian_filter(rng.normal(size=pixels.shape), rng.uniform(1.2, 3))
        pixels += dimmest * rng.uniform(0.02, 0.15) * mottle / mottle.std()
    if rng.random() < 0.4:  # Unstained cells, which glow a little.
        pixels += dimmest * rng.uniform(0.02, 0.08) * _clouds(pixels.shape, 4, rng).clip(0)
    if rng.random() < 0.3:  # Fibres and vessels.
        ridges = np.exp(
            -np.square(_clouds(pixels.shape, 40, rng) * rng.uniform(15, 40)).clip(0, 30)
        )
        pixels += rng.uniform(-0.3, 0.8) * ridges * _clouds(pixels.shape, 40, rng).clip(0, 1)
    if rng.random() < 0.3:  # Hot pixels and dust.
        pixels[tuple(rng.integers(side, size=(2, 20)))] += rng.uniform(0.2, 1.5, 20)
    pixels += np.float32(rng.uniform(0.1, 1))
    if rng.random() < 0.25:
        pixels = _compressed(pixels, max(rng.uniform(0.7, 3) / noise, 25), rng)
    return _make_example(pixels, [(1, centres)], rng)


def _compressed(pixels: Array, gain: float, rng: np.random.Generator) -> Array:
    """Return pixels as a JPEG gives them back, where faint noise has turned into blocks."""
    grey = Image.fromarray((pixels * min(gain, 250 / pixels.max())).clip(0, 255).astype(np.uint8))
    grey.save(file := io.BytesIO(), "JPEG", quality=int(rng.integers(50, 92)))
    return np.asarray(Image.open(file), np.float32) / 255


def _make_example(
    pixels: Array, marks: list[tuple[float, Array]], rng: np.random.Generator
) -> Example:
    target = np.sum([weight * _blobs(pixels.shape, xy) for weight, xy in marks], axis=0)
    if rng.random() < 0.25:
        pixels, target = _cut_tissue(pixels, target, rng)
    contrast = measure_contrast(pad_to_grid(torch.from_numpy(pixels.astype(np.float32)))).numpy()
    rows, columns = pixels.shape
    planes = np.concatenate([contrast[:, :rows, :columns], [target]], dtype=np.float32)
    is_decoy = (planes[1, ::2, ::2] > 0.6) & (planes[2, ::2, ::2] == 0)
    return Example(planes, np.argwhere(planes[2] > 0.25), 2 * np.argwhere(is_decoy))


def _cut_tissue(pixels: Array, target: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """End the tissue at a ragged edge, often a glowing one, since no labelled field has an edge."""
    height = _clouds(pixels.shape, 120, rng) + rng.uniform(0, 0.1) * _clouds(pixels.shape, 8, rng)
    depth = (height - np.percentile(height[::4, ::4], rng.uniform(10, 40))) * rng.uniform(30, 90)
    tissue = np.clip(depth + 0.5, 0, 1)
    level = np.median(pixels[::4, ::4])
    glow = (
        rng.choice([0, 1]) * rng.uniform(0, 1.5) * level * np.exp(-np.square(depth / 3).clip(0, 30))
    )
    glass = level * rng.choice([0, rng.uniform(0, 0.7), rng.uniform(0, 0.7), rng.uniform(1, 3)])
    grain = rng.choice([0, 0.01]) * level * rng.standard_normal(pixels.shape, np.float32)
    return tissue * (pixels + glow) + (1 - tissue) * (glass + grain), target * tissue


def _clouds(shape: tuple[int, ...], size: float, rng: np.random.Generator) -> Array:
    """Return smooth noise with a spread of about 1 and features of about `size` pixels."""
    coarse = torch.from_numpy(rng.standard_normal([int(n / size) + 2 for n in shape], np.float32))
    return torch.nn.functional.interpolate(coarse[None, None], shape, mode="bicubic")[0, 0].numpy()


def _blobs(shape: tuple[int, ...], centres: Array) -> Array:
    offsets = np.arange(-4, 5)
    columns, rows = (np.round(centres).astype(int).T[..., None] + offsets).reshape(2, -1, 9)
    squares = np.square(rows - centres[:, 1:])[..., None]
    squares = squares + np.square(columns - centres[:, :1])[:, None]
    rows, columns = np.broadcast_arrays(rows[..., None], columns[:, None])
    inside = (rows >= 0) & (rows < shape[0]) & (columns >= 0) & (columns < shape[1])
    blobs = np.zeros(shape, np.float32)
    heights = np.exp(-0.5 * squares[inside] / BLOB_SPREAD**2).astype(np.float32)
    np.maximum.at(blobs, (rows[inside], columns[inside]), heights)
    return blobs
