"""Training tiles: labelled colour photographs, made to look like other kinds of picture.

Lengths are in spans, the distance from the disc to the fovea, unless they are named as pixels.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...base.types import Array, Mask
from .patterns import TILE, Patterns

Look = Literal["colour", "infrared", "autofluorescence", "angiogram", "oct angiogram"]
LOOKS: dict[Look, float] = {
    "colour": 0.36,
    "infrared": 0.29,
    "autofluorescence": 0.12,
    "angiogram": 0.16,
    "oct angiogram": 0.07,
}
"""Each look's share of the tiles."""
_PLACES = np.arange(TILE, dtype=np.float32) + 1j * np.arange(TILE, dtype=np.float32)[:, None]
_MIDDLE = (TILE - 1) / 2 * (1 + 1j)
_LARGEST_SPAN_PX = 125
_LEAST_FIELD_PX = 1800


@dataclass(frozen=True, eq=False)
class Source:
    """A picture to cut tiles from. Positions are x + iy, in its own pixels.

    Attributes
    ----------
    levels
        (1, 4, H, W) red, green, vessels and field, at a half, a quarter and an eighth of its size.
    is_retina
        If False, the two positions only guide the cutting.
    """

    levels: tuple[Tensor, ...]
    fovea: complex
    disc: complex
    is_retina: bool = True

    @classmethod
    def of(cls, halved: Array, fovea: complex, disc: complex, is_retina: bool = True) -> Self:
        """Complete the levels, from what `halved_layers` gives."""
        first = torch.from_numpy(halved).float()[None]
        levels = first, functional.avg_pool2d(first, 2), functional.avg_pool2d(first, 4)
        return cls(levels, fovea, disc, is_retina)


def halved_layers(colours: Array, field: Mask, vessels: Array) -> Array:
    """Return a source's first level, from (H, W, 3) colours and an (H, W) field and vessel map."""
    red, green = (colours[..., c] / (colours[..., c][field].mean() + 1e-6) for c in (0, 1))
    layers = np.stack([red, green, vessels, np.ones_like(red)]) * field
    return functional.avg_pool2d(torch.from_numpy(layers.astype(np.float32)), 2).half().numpy()


@dataclass(frozen=True, eq=False)
class Tile:
    """(TILE, TILE) layers, and where the fovea and the disc lie, in view or not.

    Attributes
    ----------
    is_findable
        False for a picture that is no retina, or one too much enlarged to be recognised.
    """

    image: Array
    field: Array
    vessels: Array
    fovea: complex
    disc: complex
    is_findable: bool

    def shows(self, place: complex) -> bool:
        """Say whether the network should find something at this place."""
        x, y = round(place.real), round(place.imag)
        return self.is_findable and 0 <= x < TILE and 0 <= y < TILE and self.field[y, x] > 0.5


class Disguiser:
    """Makes random tiles from sources."""

    def __init__(self, sources: Sequence[Source], seed: int) -> None:
        self.sources = sources
        self.rng = np.random.default_rng(seed)
        self.patterns = Patterns(self.rng)

    def make_tile(self) -> Tile:
        """Cut a tile from any source, at any scale, and disguise it."""
        source = self.sources[int(self.rng.integers(len(self.sources)))]
        is_wide = self._chance(0.14)
        limits = (20, 42) if is_wide else (130, 260) if self._chance(0.04) else (34, 105)
        span = float(np.exp(self.rng.uniform(*np.log(limits))))
        (red, green, vessels, cover), fovea, disc = self.cut(source, span)
        red, green, vessels = (layer / np.maximum(cover, 0.05) for layer in (red, green, vessels))
        field = (cover > 0.9).astype(np.float32)
        if is_wide or self._chance(0.15):
            red, green, vessels = self._extend(red, green, vessels, field, disc)
            field = np.ones_like(field)
        look = list(LOOKS)[self.rng.choice(len(LOOKS), p=list(LOOKS.values()))]
        image, vessels = self.imitate(look, red, green, vessels, fovea, disc)
        image, vessels = self._add_lesions(image, vessels, fovea, span)
        if is_wide and self._chance(0.7):
            image, vessels = self._add_eyelid(image, vessels, (fovea + disc) / 2, span)
        if not is_wide and self._chance(0.45):
            cropped = field * self._aperture(span)
            field = cropped if cropped.sum() > _LEAST_FIELD_PX else field
        image, vessels = self._degrade(image, vessels)
        return Tile(
            image, field, vessels, fovea, disc, source.is_retina and span < _LARGEST_SPAN_PX
        )

    def imitate(
        self, look: Look, red: Array, green: Array, vessels: Array, fovea: complex, disc: complex
    ) -> tuple[Array, Array]:
        """Return a tile's image and vessel map as another instrument might show them."""
        uniform, span = self.rng.uniform, abs(disc - fovea)
        if look == "colour":
            return _mix(green, red, uniform(0, 0.7) * self._chance(0.4)), vessels
        to_fovea = np.abs(_PLACES - fovea) / span
        to_disc = np.abs(_PLACES - disc) / (span * uniform(0.14, 0.23))
        to_disc *= 1 + 0.07 * self.patterns.noise(3)
        if self._chance(0.2):  # atrophy around the disc
            to_disc /= np.maximum(uniform(1.1, 1.6) + 0.25 * self.patterns.noise(3), 1)
        on_disc = _step(1 - to_disc, uniform(0.08, 0.4))
        pigment = _bell(to_fovea / uniform(0.08, 0.3))
        if look == "infrared":
            image = _mix(green, red, uniform(0.3, 1))
            # Infrared hardly shows the macular pigment, so the vessels must often tell alone.
            level = float(np.average(image, weights=_bell((to_fovea - 0.5) / 0.1) + 1e-6))
            image = _mix(image, level, _step(0.45 - to_fovea, 0.25) * min(1, uniform(0, 1.5)))
            if self._chance(0.8):
                image = _mix(image, uniform(0.4, 1.1) + 0.08 * self.patterns.noise(1), on_disc)
            image += uniform(0, 0.5) * self._chance(0.4) * _bell((to_disc - 1.1) / 0.25)
            image += uniform(0, 0.6) * self._chance(0.3) * _bell(to_disc / 0.35)
            image *= 1 - uniform(0, 0.35) * vessels
            if self._chance(0.25):  # the pit's own reflex
                image += uniform(0.02, 0.15) * _bell(to_fovea / uniform(0.015, 0.04))
            if self._chance(0.55):  # the lens's reflection
                centre = fovea + span * complex(*self.rng.normal(0, 0.4, 2))
                away = np.abs(_PLACES - centre) / (span * uniform(0.15, 0.5))
                image += uniform(0.1, 0.8) * _step(1 - away, uniform(0.2, 1))
        elif look == "autofluorescence":
            image = _mix(green, 1.0, uniform(0, 0.8)) * (1 - uniform(0.05, 0.7) * pigment)
            image = _mix(image, uniform(0.1, 0.6), on_disc) * (1 - uniform(0.2, 0.7) * vessels)
        elif look == "angiogram":
            image = _mix(green, 1.0, uniform(0, 0.8)) * (1 - uniform(0, 0.6) * pigment)
            image = _mix(image, uniform(0.4, 2), on_disc) + uniform(0.5, 3) * vessels
            image *= 1 + uniform(0, 0.15) * self.patterns.noise(2)
        else:
            radius = uniform(0.04, 0.11) * (1 + 0.15 * self.patterns.noise(2))
            perfused = _step(to_fovea - radius, 0.03)
            capillaries = self.patterns.noise(0)
            image = 0.3 + perfused * (0.7 + uniform(0.05, 0.3) * capillaries) + 2 * vessels
            vessels = np.maximum(vessels, perfused * uniform(0, 0.2) * (capillaries + 0.5))
        return image, vessels

    def _chance(self, share: float) -> bool:
        return bool(self.rng.random() < share)

    def cut(self, source: Source, span_px: float) -> tuple[Array, complex, complex]:
        """Return the source's layers, turned and mirrored at random, with its fovea and disc."""
        rng, axis = self.rng, source.disc - source.fovea
        step = abs(axis) / span_px
        angle = rng.uniform(-np.pi, np.pi) if self._chance(0.04) else rng.normal(0, 0.15)
        across = step * np.exp(1j * angle + rng.normal(0, 0.04)) * rng.choice((-1, 1))
        down = 1j * step * np.exp(1j * angle) * (-1 if self._chance(0.3) else 1)
        centre = source.fovea + axis * rng.choice((0, 0.4, 1), p=(0.5, 0.3, 0.2))
        centre += step * complex(*rng.normal(0, 42 if self._chance(0.3) else 14, 2))
        index = int(np.clip(np.log2(step) - 0.7, 0, len(source.levels) - 1))
        level = source.levels[index]
        offsets = _PLACES - _MIDDLE
        at = offsets.real * complex(across) + offsets.imag * complex(down)
        at += complex(centre + 0.5 + 0.5j)
        height, width = (side * 2**index for side in level.shape[2:])
        grid = torch.from_numpy(np.stack([at.real / width - 1, at.imag / height - 1], -1))
        layers = functional.grid_sample(level, grid[None], align_corners=False)[0].numpy()
        to_tile = np.linalg.inv([[across.real, down.real], [across.imag, down.imag]])
        fovea, disc = (
            complex(*to_tile @ (offset.real, offset.imag)) + _MIDDLE
            for offset in (source.fovea - centre, source.disc - centre)
        )
        return layers, fovea, disc

    def _extend(
        self, red: Array, green: Array, vessels: Array, field: Array, disc: complex
    ) -> tuple[Array, Array, Array]:
        """Continue the retina beyond the photograph's rim, so that the rim is no clue."""
        drawn = self.patterns.rays(disc) * self.rng.uniform(0.3, 1)
        texture = 1 + self.rng.uniform(0, 0.06) * self.patterns.noise(1) - 0.15 * drawn
        known = torch.from_numpy(np.stack([red * field, green * field, field]))[None]
        coarse = functional.avg_pool2d(known, 4)
        near = functional.avg_pool2d(coarse, 3, 1, 1)
        far = functional.avg_pool2d(near, 7, 1, 3) + 1e-3 * coarse.mean((2, 3), keepdim=True)
        smooth = torch.cat([far[:, :2] / (far[:, 2:] + 1e-9), near[:, 2:]], 1)
        *fills, inside = functional.interpolate(smooth, TILE, mode="bilinear")[0].numpy()
        outside = 1 - field * (2 * inside - 1).clip(0, 1)
        return (
            _mix(red, fills[0] * texture, outside),
            _mix(green, fills[1] * texture, outside),
            _mix(vessels, drawn, 1 - field),
        )

    def _add_lesions(
        self, image: Array, vessels: Array, fovea: complex, span: float
    ) -> tuple[Array, Array]:
        """Add bleeds, atrophy, drusen or leaks, which can pass for a fovea or a disc."""
        uniform = self.rng.uniform
        for _ in range(self.rng.choice(3, p=(0.5, 0.3, 0.2))):
            centre = fovea + span * complex(*self.rng.normal(0, self.rng.choice((0.2, 0.7)), 2))
            away = np.abs(_PLACES - centre) / (span * uniform(0.06, 0.45))
            ragged = uniform(0.05, 0.6) * self.patterns.noise(self.rng.integers(1, 4))
            patch = _step(1 - away + ragged, uniform(0.1, 0.8))
            if self._chance(0.3):
                patch *= _step(self.patterns.noise(1) - 0.6, 0.5)
            image = image * (1 + patch * uniform(-0.9, 0.9))
            if self._chance(0.5):
                false = uniform(0, 0.5) * (self.patterns.noise(1) - 0.8).clip(0, 1)
                vessels = _mix(vessels, false, patch)
        return image, vessels

    def _add_eyelid(
        self, image: Array, vessels: Array, pole: complex, span: float
    ) -> tuple[Array, Array]:
        """Add a lid at one edge, with lashes that fan out as vessels do from a disc."""
        lid, lashes = self.patterns.eyelid()
        if lid[np.abs(_PLACES - pole) < 0.8 * span].any():
            return image, vessels
        image = _mix(image, self.rng.uniform(0, 3), lid) * (
            1 - self.rng.uniform(-0.4, 0.9) * lashes
        )
        return image, np.maximum(vessels * (1 - lid), self.rng.uniform(0.4, 1) * lashes)

    def _aperture(self, span: float) -> Array:
        """Return a round or oblong field, from a 3 mm scan's to a 45 degree camera's."""
        half = max(26, span * self.rng.uniform(0.3, 1.2))
        offsets = _PLACES - _MIDDLE - complex(*self.rng.normal(0, 5, 2))
        aspect = self.rng.uniform(0.85, 1.35)
        oblong = np.maximum(np.abs(offsets.real), aspect * np.abs(offsets.imag))
        inside: Mask = (np.abs(offsets) if self._chance(0.3) else oblong) < half
        return inside.astype(np.float32)

    def _degrade(self, image: Array, vessels: Array) -> tuple[Array, Array]:
        """Vary the light, the noise, and how many of the vessels were found."""
        uniform, noise = self.rng.uniform, self.patterns.noise
        image = image * (1 + uniform(0, 0.15) * noise(4)) + 0.1 * uniform() ** 3 * noise(0)
        image = image.clip(0.01, uniform(1.3, 5)) ** uniform(0.6, 1.5)
        if self._chance(0.03):
            image = -image
        if self._chance(0.5):
            faintest = uniform(0, 0.25) * (1 + noise(4)).clip(0)
            vessels = (vessels - faintest).clip(0)
        if self._chance(0.3):
            vessels = np.maximum(vessels, uniform(0, 0.3) * (noise(0) + 0.5 * noise(3) - 1.2))
        return image, (vessels * uniform(0.7, 1.6)).clip(0, 1)


def _mix(first: Array, second: Array | float, share: Array | float) -> Array:
    return np.asarray(first + (second - first) * share, np.float32)


def _step(values: Array, softness: float) -> Array:
    return np.asarray((0.5 + values / (2 * softness)).clip(0, 1))


def _bell(values: Array) -> Array:
    # The limit avoids subnormal numbers, which are very slow.
    return np.asarray(np.exp(-np.minimum(values * values, 30)))
