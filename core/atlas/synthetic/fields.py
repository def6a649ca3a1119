"""Random fields and blurs for synthetic sections, fast enough to feed a network in training."""

from functools import cache, lru_cache

import numpy as np

from ...base.types import Array

_POOL_SIDE = 1024


def smooth_noise(rng: np.random.Generator, side: int, knots: int) -> Array:
    """Return a square field of unit variance that varies on a grid of `knots` a side."""
    basis = _basis(side, knots)
    return np.asarray(basis @ rng.standard_normal((knots, knots), np.float32) @ basis.T)


def white_noise(rng: np.random.Generator, side: int) -> Array:
    """Return a read-only square of standard normal noise, cut from a pool to save drawing it."""
    top, left = (int(rng.random() * (_POOL_SIDE - side)) for _ in range(2))
    return _pool()[top : top + side, left : left + side]


def ramp(rng: np.random.Generator, side: int) -> Array:
    """Return the signed distance from a random line through the middle, in half-widths."""
    angle = rng.uniform(0, 2 * np.pi)
    x = unit_axis(side)
    return np.asarray(float(np.cos(angle)) * x + float(np.sin(angle)) * x[:, None])


def distance_from(point: Array, side: int) -> Array:
    """Return the distance from a point, with the image running from -1 to 1."""
    x, y = (np.square(unit_axis(side) - along) for along in point.tolist())
    return np.asarray(np.sqrt(x + y[:, None]))


def blur_image(image: Array, sigma: float) -> Array:
    """Blur by a Gaussian, as matrix products: on small images they beat a filter severalfold."""
    sigma = max(round(sigma, 1), 0.1)
    rows, columns = (_blur_factors(side, sigma) for side in image.shape)
    for factor in rows:
        image = factor @ image
    for factor in columns:
        image = image @ factor.T
    return image


@cache
def unit_axis(side: int) -> Array:
    """Return the pixel centres of an axis that runs from -1 to 1."""
    return (np.arange(side, dtype=np.float32) * 2 + 1) / side - 1


@cache
def lattice(side: int) -> tuple[Array, Array]:
    """Return coarse (x, y) nodes over an image, and the matrix that interpolates one axis."""
    from scipy.interpolate import make_interp_spline  # Placing needs none of it.

    axis = np.linspace(-1, 1, 20)
    spread = make_interp_spline(axis, np.eye(len(axis)))(unit_axis(side))
    return np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2), spread.astype(np.float32)


@cache
def _pool() -> Array:
    pool = np.random.default_rng(0).standard_normal((_POOL_SIDE, _POOL_SIDE), np.float32)
    pool.flags.writeable = False
    return pool


@cache
def _basis(side: int, knots: int) -> Array:
    basis = _gaussians(np.linspace(0, knots - 1, side), np.arange(knots), 0.75)
    return np.asarray(basis / np.linalg.norm(basis, axis=1, keepdims=True), np.float32)


@lru_cache(256)
def _blur_factors(side: int, sigma: float) -> tuple[Array, ...]:
    """Return the blur's matrix, or for a wide blur its two thin factors."""
    pixels = np.arange(side)
    if sigma < 3:
        factors = [_gaussians(pixels, pixels, sigma)]
    else:
        knots = np.linspace(0, side - 1, int(side / sigma) + 2)
        factors = [_gaussians(a, b, sigma / 2**0.5) for a, b in ((knots, pixels), (pixels, knots))]
    return tuple((f / f.sum(axis=1, keepdims=True)).astype(np.float32) for f in factors)


def _gaussians(rows: Array, columns: Array, sigma: float) -> Array:
    # Cut off the tails, since subnormal numbers make matrix products very slow.
    spread = np.abs(rows[:, None] - columns) / sigma
    return np.asarray(np.exp(-np.square(spread) / 2) * (spread < 4))
