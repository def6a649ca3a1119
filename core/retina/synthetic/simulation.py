"""Synthetic OCT scans, drawn from a photograph's vessels under a known warp."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

from ...base.types import XY, Array, Points, Size
from ...geometry.pixels import pixel_grid
from ...geometry.resampling import interpolate_at


@dataclass(frozen=True, eq=False)
class KnownWarp:
    """Scan pixels to fundus pixels: a saccade, smooth waves, then a placement.

    It shares no code with the transforms that are fitted to it. Lengths are shares of the scan.
    """

    size: Size
    centre: XY
    linear: Array
    waves: Array
    saccade_row: int
    saccade: Array

    @classmethod
    def random(
        cls,
        size: Size,
        centre: XY,
        extent: XY,
        degrees: float,
        rng: Generator,
        bend: float = 0.008,
        jump: float = 0.02,
    ) -> Self:
        """Draw a warp for a scan that spans `extent` fundus pixels. A negative extent flips it."""
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        waves = np.column_stack(
            [
                rng.uniform(-6, 6, (4, 2)),
                rng.uniform(0, 2 * np.pi, 4),
                rng.normal(0, bend / np.sqrt(2), (4, 2)),
            ]
        )
        heading = rng.uniform(0, 2 * np.pi)
        saccade = jump * np.array([np.cos(heading), np.sin(heading)])
        linear = np.array([[cos, -sin], [sin, cos]]) * extent
        return cls(size, centre, linear, waves, int(rng.uniform(0.15, 0.85) * size[1]), saccade)

    def __call__(self, points: Points) -> Points:
        at = (points + 0.5) / self.size - 0.5 + (points[..., 1:] > self.saccade_row) * self.saccade
        at = at + np.sin(at @ self.waves[:, :2].T + self.waves[:, 2]) @ self.waves[:, 3:]
        mapped: Points = at @ self.linear.T + self.centre
        return mapped


def simulate_volume(
    vessels: Array,
    warp: KnownWarp,
    depth: int,
    rng: Generator,
    speckle: float = 0.35,
    thickness: Array | None = None,
    atrophy: Array | None = None,
) -> Array:
    """Return a uint8 (B-scan, depth, A-scan) volume: layers, a pit, shadows and speckle.

    `vessels` runs from 0 to 1 over the photograph. `thickness` is a share of the depth, and
    `atrophy` runs from 0 to 1. Both are (B-scan, A-scan).
    """
    width, rows = warp.size
    grid = pixel_grid(warp.size)
    shadows = interpolate_at(ndimage.gaussian_filter(vessels, 1), warp(grid), 0)
    x, y = np.moveaxis((grid + 0.5) / warp.size - 0.5, 2, 0).astype(np.float32)
    rpe = 0.62 - 0.25 * (x**2 + y**2) + rng.uniform(-0.08, 0.08) * x
    rpe += np.cumsum(rng.normal(0, 0.002, (rows, 1)), axis=0, dtype=np.float32)
    if thickness is None:
        thickness = 0.26 * pit_profile(x**2 + y**2)
    mottle = 1 + sum(0.04 * smooth_noise((rows, width), blob_px, rng) for blob_px in (2, 6, 20))
    # Reflectivity against height above the RPE, in retinal thicknesses.
    heights = np.divide([-120, -50, -12, -5, 4, 10, 16, 22, 42, 50, 58, 70, 88, 97, 103], 100)
    layers = (0.06, 0.2, 0.4, 0.8, 0.8, 0.45, 0.68, 0.18, 0.16, 0.4, 0.24, 0.42, 0.35, 0.66, 0.06)
    levels = np.linspace(0, 1, depth, dtype=np.float32)[:, None]
    volume = np.empty((rows, depth, width), np.uint8)
    for row in range(rows):
        height = (rpe[row] - levels) / thickness[row]
        bscan = np.interp(height, heights, layers)
        bscan *= np.where(height < 0.65, mottle[row] * (1 - 0.45 * shadows[row]), 1)  # type: ignore[index]
        bscan += 0.15 * shadows[row] * (np.abs(height - 0.78) < 0.1)
        if atrophy is not None:  # More light reaches the choroid where the pigment is gone.
            bscan *= 1 + 0.7 * atrophy[row] * (height < -0.12)
        bscan *= rng.normal(1, 0.04) + speckle * rng.standard_normal(bscan.shape, np.float32)
        volume[row] = np.clip(220 * bscan, 0, 255)
    return volume


def pit_profile(squared_distance: Array) -> Array:
    """Return the share of the retina's thickness that is left near the fovea, in scan widths."""
    return np.asarray(1 - 0.4 * np.exp(-squared_distance / 0.006))


def shadow_map(photograph: Array) -> Array:
    """Return how strongly a vessel shades each pixel of an RGB photograph, from 0 to 1."""
    green = ndimage.gaussian_filter(photograph[..., 1].astype(np.float32), 1.5)
    # A closing fills in the vessels, so the scan owes nothing to the network that it tests.
    return np.asarray(np.clip(6 * (1 - green / (ndimage.grey_closing(green, 23) + 1)), 0, 1))


def smooth_noise(shape: tuple[int, ...], blob_px: float, rng: Generator) -> Array:
    """Return smooth noise with a spread of about 1, and blobs about `blob_px` pixels wide."""
    coarse = rng.standard_normal(
        (int(shape[0] / blob_px) + 2, int(shape[1] / blob_px) + 2), np.float32
    )
    return np.array(Image.fromarray(coarse).resize((shape[1], shape[0]), Image.Resampling.BICUBIC))
