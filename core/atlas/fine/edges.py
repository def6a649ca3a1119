"""The tissue's outline, and how far the atlas's surface lies from each point of it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ...base.types import Array, Mask
from .raster import blur
from .sampler import Sampler

_RAY_SAMPLES = 33


@dataclass(frozen=True)
class Edge:
    """The pixels along the outline.

    Attributes
    ----------
    at
        Their rows and columns.
    outward
        (2, n) unit normals, as x and y.
    inset
        How many pixels each lies within the true outline.
    """

    at: tuple[Array, ...]
    outward: Array
    inset: Array


def find_edge(cover: Array, unknown: Mask) -> Edge:
    """Return the outline of the tissue, apart from where it borders on the unknown."""
    smooth = blur(cover, 0.7)
    inside = smooth > 0.5
    rim = inside & ~ndimage.binary_erosion(inside, border_value=1)
    rim &= ~ndimage.maximum_filter(unknown, 5)
    rise = np.array(np.gradient(blur(cover, 3))[::-1])
    rim &= np.hypot(*rise) > 0.05
    at = np.nonzero(rim)
    outward = -rise[:, rim] / np.hypot(*rise[:, rim])
    steepness = np.hypot(*(each[at] for each in np.gradient(smooth)))
    return Edge(at, outward, np.minimum((smooth[at] - 0.5) / (steepness + 1e-3), 1))


def surface_distances(sampler: Sampler, voxels: Array, outward: Array, reach: float) -> Array:
    """Return how far along each ray the atlas's tissue ends, or NaN if not within `reach`.

    Rays start at (3, ..., n) voxels, and run both ways along (3, n) directions.
    """
    steps = np.linspace(-reach, reach, _RAY_SAMPLES, dtype=np.float32)
    rays = voxels[..., None] + outward.reshape(3, *[1] * (voxels.ndim - 2), -1, 1) * steps
    inside = sampler.is_tissue(*sampler(rays))
    middles = (steps[1:] + steps[:-1]) / 2
    distances = np.where(inside[..., :-1] & ~inside[..., 1:], np.abs(middles), np.inf)
    return np.where(np.isfinite(distances.min(axis=-1)), middles[distances.argmin(axis=-1)], np.nan)
