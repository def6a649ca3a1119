"""Synthetic textures, vessels, eyelashes and pictures that are no retina, for training."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import fft

from ...base.types import Array

TILE = 128
"""The side of a training tile, in pixels."""
_NOISE_BLURS = (0.5, 1.2, 2.5, 5, 16)
_NOISE_SIDE = 768
_VARIANTS = 48


class Patterns:
    """Banks of patterns, drawn once. Each method returns random (TILE, TILE) pieces."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self._noises = [_blurred_noise(rng, _NOISE_SIDE, blur) for blur in _NOISE_BLURS]
        self._rays = [_draw_rays(rng) for _ in range(_VARIANTS)]
        self._eyelids = [_draw_eyelid(rng) for _ in range(4 * _VARIANTS)]

    def noise(self, coarseness: int | np.integer) -> Array:
        """Return noise of unit spread, from speckle at 0 to uneven lighting at 4."""
        top, left = self.rng.integers(_NOISE_SIDE - TILE, size=2)
        return self._noises[coarseness][top : top + TILE, left : left + TILE]

    def rays(self, disc: complex) -> Array:
        """Return peripheral vessels, which run away from a disc at x + iy."""
        top, left = (TILE - int(np.clip(at, 0, TILE)) for at in (disc.imag, disc.real))
        return self._rays[self.rng.integers(_VARIANTS)][top : top + TILE, left : left + TILE]

    def eyelid(self) -> tuple[Array, Array]:
        """Return the cover of a lid and that of its lashes."""
        layers = self._eyelids[self.rng.integers(len(self._eyelids))]
        lid, lashes = np.rot90(layers, self.rng.choice(4, p=(0.4, 0.1, 0.4, 0.1)), (1, 2))
        return lid, lashes


def draw_decoy(rng: np.random.Generator, side: int) -> Array:
    """Return a (side, side) picture from 0 to 1 of clouds, shapes and lines, but no retina."""
    clouds = sum(rng.random() ** 2 * _blurred_noise(rng, side, blur) for blur in (1, 3, 9, 30))
    folded = np.abs(clouds) if rng.random() < 0.4 else np.asarray(clouds)
    picture = Image.fromarray((0.5 + rng.uniform(-0.2, 0.2) * folded).astype(np.float32))
    pen = ImageDraw.Draw(picture)
    for _ in range(int(rng.choice((0, 3, 12, 80)))):
        corner = rng.uniform(-0.1, 1, 2) * side
        box = [*corner, *(corner + side * rng.uniform(0.15, 0.7) ** 2 * rng.uniform(0.7, 1.4, 2))]
        shape = pen.ellipse if rng.random() < 0.7 else pen.rectangle
        shape(box, fill=rng.random()) if rng.random() < 0.7 else shape(box, None, rng.random(), 3)
    bend, shade = rng.choice((0, 0.05, 0.3)), rng.random()
    for _ in range(int(rng.choice((0, 5, 20, 60)))):
        start = complex(*rng.uniform(0, side, 2))
        path = _wander(rng, start, rng.uniform(0, 2 * np.pi), side * rng.uniform(0.05, 0.8), bend)
        pen.line(path, shade, int(rng.integers(1, 7)))
    grain = rng.uniform(0, 0.08) * _blurred_noise(rng, side, rng.uniform(0.5, 4))
    return np.asarray((np.asarray(picture) + grain).clip(0, 1))


def _blurred_noise(rng: np.random.Generator, side: int, blur: float) -> Array:
    frequencies = np.hypot(fft.fftfreq(side)[:, None], fft.rfftfreq(side))
    gains = np.exp(-2 * np.square(np.pi * blur * frequencies))
    noise = fft.irfft2(fft.rfft2(rng.normal(size=(side, side))) * gains)
    return np.asarray(noise / noise.std(), np.float32)


def _wander(
    rng: np.random.Generator, start: complex, heading: float, length: float, bend: float
) -> list[tuple[float, float]]:
    steps = length / 12 * np.exp(1j * (heading + np.cumsum(rng.normal(0, bend, 12))))
    return [(place.real, place.imag) for place in (start, *(start + np.cumsum(steps)))]


def _draw_rays(rng: np.random.Generator) -> Array:
    picture = Image.new("F", (6 * TILE, 6 * TILE))
    pen = ImageDraw.Draw(picture)
    for heading in rng.uniform(0, 2 * np.pi, rng.integers(30, 110)):
        start = TILE * (3 + 3j + rng.uniform(0.3, 2) * np.exp(1j * heading))
        path = _wander(rng, start, heading + rng.normal(0, 0.35), TILE * rng.uniform(0.4, 2), 0.2)
        pen.line(path, rng.uniform(0.4, 1), int(rng.integers(1, 4)))
    return np.asarray(picture.reduce(3))


def _draw_eyelid(rng: np.random.Generator) -> Array:
    side = 3 * TILE
    across = np.linspace(-1, 1, side)
    edge = side * (rng.uniform(-0.05, 0.2) + rng.normal(0, 0.1) * across + 0.08 * across**2)
    lid = Image.fromarray((np.arange(side)[:, None] < edge).astype(np.float32))
    lashes = Image.new("F", (side, side))
    pen = ImageDraw.Draw(lashes)
    for root in rng.integers(side, size=rng.integers(2, 9)):
        for _ in range(rng.integers(2, 10)):
            start = complex(root + rng.normal(0, 10), edge[root])
            heading = np.pi / 2 + rng.normal(0.3 * across[root], 0.4)
            path = _wander(rng, start, heading, side * rng.uniform(0.1, 0.4), 0.06)
            pen.line(path, rng.uniform(0.5, 1), int(rng.integers(2, 7)))
    return np.stack([np.asarray(layer.reduce(3)) for layer in (lid, lashes)])
