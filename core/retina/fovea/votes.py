"""Running the network on a part of a picture, and pooling what several such looks say.

Positions are x + iy, in the picture's pixels.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy import ndimage

from ...base.types import Array, Region
from ...geometry.pixels import pixel_grid, scaled_size
from ...geometry.resampling import resize_image
from .network import (
    LOG_SPAN,
    MULTIPLE,
    RIGHT_EYE,
    STRIDE,
    USUAL_SPAN_PX,
    AnatomyNetwork,
    log_chances,
    network_input,
)
from .patterns import TILE

_NEAR = 0.1
"""In spans, so about 470 µm."""
_AROUND = 0.3


@dataclass(frozen=True)
class Sighting:
    """The likeliest place of the fovea or the disc.

    Attributes
    ----------
    near, around
        The chance that it lies within about 0.5 mm of that place, and within about 1.4 mm.
    span
        The distance from the disc to the fovea that the network expects, by what it sees there.
    right_eye
        The log odds of a right eye, by the same.
    """

    place: complex
    near: float
    around: float
    span: float
    right_eye: float


@dataclass(frozen=True, eq=False)
class Votes:
    """The network's output at n cells.

    Attributes
    ----------
    chances
        (2, n): the fovea's and the disc's. What a row lacks of 1 is the chance of "not in view".
    densities
        (2, n): the same, smoothed and by area, so that the highest is the likeliest place.
    """

    places: Array
    chances: Array
    densities: Array
    spans: Array
    right_eye: Array

    @classmethod
    @torch.inference_mode()
    def collect(
        cls, network: AnatomyNetwork, layers: Array, region: Region, zoom: float, mirror: bool
    ) -> Self:
        """Look at a region of the (3, H, W) image, field and vessels, resized by `zoom`."""
        left, top, width, height = region
        size = scaled_size((width, height), zoom)
        part = layers[:, top : top + height, left : left + width]
        image, cover, vessels = (resize_image(layer * part[1], size) for layer in part)
        small = np.stack([image / cover.clip(0.05), cover > 0.9, vessels / cover.clip(0.05)])
        padded = np.maximum(-(-np.array(size) // MULTIPLE) * MULTIPLE, TILE)
        before, after = (padded - size) // 2, (padded - size + 1) // 2
        small = np.pad(small, ((0, 0), (before[1], after[1]), (before[0], after[0])))
        inputs = network_input(*torch.from_numpy(small).float()[None].split(1, 1))
        maps = network(inputs.flip(3)).flip(3) if mirror else network(inputs)
        chances = log_chances(maps)[0][0].clamp(min=-40).exp().numpy()
        cells = pixel_grid((padded[0], padded[1]), (padded[0] // STRIDE, padded[1] // STRIDE))
        cells = (cells - before + 0.5) * np.divide((width, height), size) - 0.5 + (left, top)
        return cls(
            (cells[..., 0] + 1j * cells[..., 1]).ravel(),
            chances.reshape(2, -1),
            ndimage.gaussian_filter(chances, (0, 1, 1)).reshape(2, -1) * zoom**2,
            maps[0, LOG_SPAN].clamp(-2, 2).exp().numpy().ravel() * USUAL_SPAN_PX / zoom,
            maps[0, RIGHT_EYE].numpy().ravel() * (-1 if mirror else 1),
        )

    @classmethod
    def pool(cls, looks: Sequence[Self]) -> Self:
        """Average several looks at one picture."""
        return cls(
            np.concatenate([look.places for look in looks]),
            np.hstack([look.chances for look in looks]) / len(looks),
            np.hstack([look.densities for look in looks]),
            np.concatenate([look.spans for look in looks]),
            np.concatenate([look.right_eye for look in looks]),
        )

    def count(self, target: int) -> Sighting:
        """Find the mode of `FOVEA` or `DISC`, between the cells, by mean shift."""
        start = self.densities[target].argmax()
        place, span = complex(self.places[start]), float(self.spans[start])
        close = np.abs(self.places - place) < 2 * _AROUND * span
        places, chances = self.places[close], self.chances[target, close]
        for _ in range(4):
            weights = chances * np.exp(-np.square(np.abs(places - place) / (_NEAR * span)))
            place = complex(np.average(places, weights=weights))
        span, right_eye = (
            float(np.average(values[close], weights=weights))
            for values in (self.spans, self.right_eye)
        )
        near, around = (
            float(chances[np.abs(places - place) < radius * span].sum())
            for radius in (_NEAR, _AROUND)
        )
        return Sighting(place, near, around, span, right_eye)
