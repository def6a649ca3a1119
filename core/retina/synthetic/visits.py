"""Synthetic visits: one real photograph stands for the retina, and each visit pictures it anew.

Places on the retina are that photograph's pixels, so every area and thickness is known exactly.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from ...base.types import XY, Array, Points, Size
from ...geometry.pixels import pixel_grid, rotation
from ...geometry.resampling import interpolate_at
from .simulation import KnownWarp, pit_profile, shadow_map, simulate_volume, smooth_noise

SCAN_MM = 6.0
SCAN_SIZE = (256, 96)
DEPTH, DEPTH_UM = 160, 7.0
THICKNESS_UM, THINNING_UM = 290.0, 50.0
"""From the ILM to Bruch's membrane away from the pit, and what atrophy takes from that."""
_TO_BRUCHS_MEMBRANE = 1.08  # `simulate_volume` counts from the middle of the RPE.
_ATROPHY_RGB = np.array([1.1, 1.55, 1.6], np.float32)


@dataclass(frozen=True)
class PlantedLesion:
    """A patch of atrophy with a wavy edge, whose area's square root grows steadily.

    Attributes
    ----------
    centre_mm
        From the fovea, right and down.
    waves
        The height, as a share of the radius, and the phase of the edge's harmonics from the second.
    """

    centre_mm: XY
    first_mm2: float
    sqrt_mm_per_year: float
    waves: tuple[XY, ...] = ()

    def area_mm2(self, years: float) -> float:
        """Return the true area."""
        return (math.sqrt(self.first_mm2) + self.sqrt_mm_per_year * years) ** 2

    def depth_mm(self, places_mm: Points, years: float) -> Array:
        """Return how far inside the edge (..., 2) places lie. Outside it is negative."""
        x, y = np.moveaxis(places_mm - self.centre_mm, -1, 0)
        depth = np.full(x.shape, -np.inf)
        near = x**2 + y**2 < self.area_mm2(years) + 1  # Most of a picture is far from it.
        x, y = x[near], y[near]
        depth[near] = self._radius(np.arctan2(y, x), years) - np.hypot(x, y)
        return depth

    def outline_mm(self, years: float, corners: int = 180) -> Points:
        """Return points along the edge, from the fovea."""
        angles = np.linspace(0, 2 * np.pi, corners, endpoint=False)
        ways = np.column_stack([np.cos(angles), np.sin(angles)])
        return np.asarray(self.centre_mm + self._radius(angles, years)[:, None] * ways)

    def _radius(self, angles: Array, years: float) -> Array:
        unit_area = math.pi * (1 + sum(height**2 for height, _ in self.waves) / 2)
        shape = np.ones_like(angles)
        for order, (height, phase) in enumerate(self.waves, 2):
            shape += height * np.cos(order * angles + phase)
        return math.sqrt(self.area_mm2(years) / unit_area) * shape


@dataclass(frozen=True)
class Camera:
    """How one visit's photograph lies on the retina, and how it looks.

    Attributes
    ----------
    field_mm, aim_mm
        The diameter of its round field, and where that is centred, from the fovea.
    distortion
        By what share the field's edge lies further out than a flat picture would put it.
    """

    size: Size
    field_mm: float
    aim_mm: XY = (0, 0)
    degrees: float = 0
    distortion: float = 0
    gains: tuple[float, float, float] = (1, 1, 1)
    gamma: float = 1
    blur_px: float = 0.5

    @classmethod
    def random(cls, rng: Generator, field_mm: float, aim_mm: XY) -> Self:
        """Draw a camera with a field of up to `field_mm`, aimed near `aim_mm`."""
        height = int(rng.uniform(640, 1100))
        return cls(
            size=(int(height * rng.choice([1, 4 / 3, 1.5])), height),
            field_mm=field_mm * rng.uniform(0.8, 1),
            aim_mm=(aim_mm[0] + rng.normal(0, 0.4), aim_mm[1] + rng.normal(0, 0.4)),
            degrees=rng.uniform(-10, 10),
            distortion=rng.uniform(-0.02, 0.02),
            gains=(rng.uniform(0.8, 1.1), rng.uniform(0.8, 1.2), rng.uniform(0.6, 1.4)),
            gamma=rng.uniform(0.8, 1.25),
            blur_px=rng.uniform(0.4, 1.4),
        )

    @property
    def pixel_um(self) -> float:
        """The size of a pixel in the middle of the field."""
        return 1000 * self.field_mm / min(self.size)

    def to_retina_mm(self, pixels: Points) -> Points:
        """Map (..., 2) pixels to places on the retina, from the fovea."""
        at = self.in_field(pixels)
        at = at * (1 + self.distortion * _squared(at))
        turn = rotation(math.radians(self.degrees))
        return np.asarray(at @ turn.T * self.field_mm / 2 + self.aim_mm)

    def to_pixels(self, places_mm: Points) -> Points:
        """Map (..., 2) places on the retina to pixels."""
        turn = rotation(math.radians(self.degrees))
        at = bent = (places_mm - self.aim_mm) @ turn / (self.field_mm / 2)
        for _ in range(8):
            at = bent / (1 + self.distortion * _squared(at))
        return np.asarray(at * min(self.size) / 2 + np.subtract(self.size, 1) / 2)

    def in_field(self, pixels: Points) -> Points:
        """Return (..., 2) pixels from the field's centre, in its radii."""
        return np.asarray((pixels - np.subtract(self.size, 1) / 2) / (min(self.size) / 2))


@dataclass(frozen=True, eq=False)
class SyntheticEye:
    """An RGB photograph taken as the retina, with its fovea, its scale and planted lesions."""

    retina: Array
    fovea: XY
    pixel_um: float
    lesions: tuple[PlantedLesion, ...]

    def photograph(self, camera: Camera, years: float, rng: Generator) -> Array:
        """Return what a camera sees after some years, as uint8 RGB."""
        grid = pixel_grid(camera.size)
        places = camera.to_retina_mm(grid)
        at = self._to_pixels(places)
        picture = np.dstack([interpolate_at(self.retina[..., c], at, 0) for c in range(3)]) / 255
        picture *= 1 + (_ATROPHY_RGB - 1) * self.atrophy(places, years)[..., None]
        light = 1 + 0.04 * smooth_noise(picture.shape[:2], min(camera.size) / 2, rng)
        picture = np.clip(picture * camera.gains * light[..., None], 0, 1) ** camera.gamma
        picture = ndimage.gaussian_filter(picture, (camera.blur_px, camera.blur_px, 0))
        picture += 0.006 * rng.standard_normal(picture.shape, np.float32)
        picture *= _squared(camera.in_field(grid)) < 1
        return np.asarray(np.clip(255 * picture + 0.5, 0, 255), np.uint8)

    def mask(self, camera: Camera, years: float) -> Array:
        """Return the lesions as a camera sees them: 255 inside, and 0 outside."""
        inside = self.atrophy(camera.to_retina_mm(pixel_grid(camera.size)), years) > 0.5
        return np.asarray(inside * 255, np.uint8)

    def aim_scan(self, rng: Generator, bend: float = 0.001, jump: float = 0.002) -> KnownWarp:
        """Return where a 6 mm raster lies. By default the device tracks the eye's motion."""
        x, y = self._to_pixels(rng.normal(0, 0.1, 2)).tolist()
        side = 1000 * SCAN_MM / self.pixel_um
        degrees = rng.uniform(-6, 6)
        return KnownWarp.random(SCAN_SIZE, (x, y), (side, side), degrees, rng, bend, jump)

    def volume(self, warp: KnownWarp, years: float, rng: Generator) -> Array:
        """Return a uint8 (B-scan, depth, A-scan) volume whose voxels are `DEPTH_UM` high."""
        places = (warp(pixel_grid(warp.size)) - self.fovea) * self.pixel_um / 1000
        thickness = self.thickness_um(places, years) / (_TO_BRUCHS_MEMBRANE * DEPTH * DEPTH_UM)
        atrophy = self.atrophy(places, years)
        return simulate_volume(self._shadows, warp, DEPTH, rng, 0.25, thickness, atrophy)

    def thickness_um(self, places_mm: Points, years: float) -> Array:
        """Return the retina's true thickness at (..., 2) places."""
        whole = THICKNESS_UM * pit_profile((places_mm**2).sum(axis=-1) / SCAN_MM**2)
        return np.asarray(whole - THINNING_UM * self.atrophy(places_mm, years, edge_mm=0.15))

    def atrophy(self, places_mm: Points, years: float, edge_mm: float = 0.04) -> Array:
        """Return 1 within the lesions and 0 outside, with a soft edge."""
        depth = np.max([each.depth_mm(places_mm, years) for each in self.lesions], axis=0)
        return np.asarray(np.clip(0.5 + depth / edge_mm, 0, 1), np.float32)

    @cached_property
    def _shadows(self) -> Array:
        return shadow_map(self.retina)

    def _to_pixels(self, places_mm: Points) -> Points:
        return np.asarray(places_mm * 1000 / self.pixel_um + self.fovea)


def _squared(points: Points) -> Array:
    return points[..., :1] ** 2 + points[..., 1:] ** 2
