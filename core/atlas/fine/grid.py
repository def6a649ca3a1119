"""A quadratic B-spline grid over a raster, and the Gauss-Newton system of a displacement on it."""

from functools import cached_property

import numpy as np
from scipy import linalg, ndimage

from ...base.types import Array

_REACH = 2
"""Two nodes share pixels if they are at most this many steps apart."""
_LEAST_AREA_SCALE = 0.06
_PAIRS = ((0, 0), (1, 0), (2, 0), (1, 1), (2, 1), (2, 2))
DIAGONAL = (0, 3, 5)
"""Where each component's own square lies among the images of `outer_products`."""
_DIFFERENCES = ((0, 1), (1, 0), (0, 2), (2, 0), (1, 1))
"""The orders, down and across, of the differences that an elastic energy squares."""


def basis(positions: Array, count: int, spacing: float) -> Array:
    """Return the (n, count) weights of nodes at `(index - 0.5) * spacing`."""
    distance = np.abs(positions[:, None] / spacing + 0.5 - np.arange(count))
    outer = 0.5 * np.maximum(1.5 - distance, 0) ** 2
    return np.asarray(np.where(distance < 0.5, 0.75 - distance**2, outer), np.float32)


class Grid:
    """Nodes `spacing` units apart, over a raster of `shape` whose pixels are `step` units wide."""

    def __init__(self, shape: tuple[int, ...], step: int, spacing: float) -> None:
        self.step, self.spacing = step, spacing
        self.shape = tuple(int(np.ceil(side * step / spacing)) + 2 for side in shape)
        self.rows, self.columns = (
            basis((np.arange(side) + 0.5) * step, count, spacing)
            for side, count in zip(shape, self.shape, strict=True)
        )

    @cached_property
    def nodes(self) -> Array:
        """The (2, rows, columns) x and y of the nodes."""
        return np.asarray((np.indices(self.shape)[::-1] - 0.5) * self.spacing)

    def evaluate(self, coefficients: Array) -> Array:
        """Return the (..., height, width) images of (..., rows, columns) coefficients."""
        return np.asarray(self.rows @ coefficients.astype(np.float32) @ self.columns.T)

    def gather(self, images: Array) -> Array:
        """Sum images onto the nodes, by each node's weights."""
        return np.asarray(self.rows.T @ images @ self.columns)

    def local_mean(self, images: Array, weights: Array) -> Array:
        """Return smooth weighted means of images, over about three spacings."""
        return self.evaluate(self.gather(images * weights) / (self.gather(weights) + 1e-3))

    def adopt(self, coefficients: Array, other: "Grid") -> Array:
        """Return this grid's coefficients for the function that has these on another grid."""
        transfers = []
        for count, other_count in zip(self.shape, other.shape, strict=True):
            places = np.linspace(0, (count - 2) * self.spacing, 3 * count)
            held = np.minimum(places, (other_count - 2) * other.spacing)
            ours = basis(places, count, self.spacing)
            theirs = basis(held, other_count, other.spacing)
            transfers.append(np.linalg.solve(ours.T @ ours, ours.T @ theirs))
        return np.asarray(transfers[0] @ coefficients @ transfers[1].T, float)

    def affine_part(self, coefficients: Array, weights: Array) -> Array:
        """Return the planes that best fit (n, rows, columns) coefficients, by weighted nodes."""
        terms = np.vstack([self.nodes.reshape(2, -1), np.ones(weights.size)])
        weighted = terms * (weights.ravel() + 1e-6)
        values = coefficients.reshape(len(coefficients), -1).T
        fitted = np.linalg.solve(weighted @ terms.T, weighted @ values)
        return np.asarray((fitted.T @ terms).reshape(coefficients.shape))

    def solve(self, curvature: Array, slope: Array, elastic: Array) -> Array:
        """Return the (3, rows, columns) step that minimises a quadratic model.

        `curvature` holds the six images of `outer_products`, `slope` is the downhill gradient at
        the nodes, and `elastic` holds an `Elasticity.hessian` for each of the three components.
        """
        order = self._order
        band = np.zeros((3 * order.size, 3 * _REACH * (min(self.shape) + 1) + 3))
        products = (self._row_products.T @ curvature @ self._column_products).astype(float)
        products[DIAGONAL, ...] += elastic
        sources, targets = self._layout
        band.ravel()[targets] = products.ravel()[sources]
        # Rounding in float32 can leave the matrix just short of positive definite.
        band[:, 0] = band[:, 0] * (1 + 1e-4) + 1e-6
        downhill = np.empty((order.size, 3))
        downhill[order.ravel()] = slope.reshape(3, -1).T
        step = linalg.solveh_banded(
            band.T, downhill.ravel(), overwrite_ab=True, lower=True, check_finite=False
        )
        return np.asarray(np.moveaxis(step.reshape(-1, 3)[order], -1, 0))

    @cached_property
    def _order(self) -> Array:
        """Each node's number. They run along the shorter side, which keeps the band narrow."""
        numbers = np.arange(np.prod(self.shape))
        return numbers.reshape(self.shape, order="C" if self.shape[1] <= self.shape[0] else "F")

    @cached_property
    def _row_products(self) -> Array:
        return _neighbour_products(self.rows)

    @cached_property
    def _column_products(self) -> Array:
        return _neighbour_products(self.columns)

    @cached_property
    def _layout(self) -> tuple[Array, Array]:
        """Where each entry of the lower band lies in the gathered products, and in the band."""
        rows, columns = self.shape
        width = 3 * _REACH * (min(self.shape) + 1) + 3
        numbers = np.arange(6 * 9 * rows * columns).reshape(6, 3, rows, 3, columns)
        sources, targets = [], []
        for down, across in np.ndindex(2 * _REACH + 1, 2 * _REACH + 1):
            down, across = down - _REACH, across - _REACH
            spans = [(down, rows), (across, columns)]
            here = tuple(slice(max(-by, 0), count - max(by, 0)) for by, count in spans)
            there = tuple(slice(max(by, 0), count - max(-by, 0)) for by, count in spans)
            column = 3 * self._order[here].ravel()
            apart = 3 * int(self._order[there].flat[0]) - int(column[0])
            for first, second in np.ndindex(3, 3):
                if (below := apart + second - first) >= 0:
                    pair = _PAIRS.index((max(first, second), min(first, second)))
                    block = numbers[pair, abs(down), : rows - abs(down), abs(across)]
                    sources.append(block[:, : columns - abs(across)].ravel())
                    targets.append((column + first) * width + below)
        return np.concatenate(sources), np.concatenate(targets)


class Elasticity:
    """The energy of stretching and bending one component of a displacement on a grid."""

    def __init__(self, grid: Grid, stiffness: Array, stretching: float, bending: float) -> None:
        self._terms = []
        self.hessian = np.zeros(np.multiply(grid.shape, _REACH + 1))
        for orders in _DIFFERENCES:
            down, across = (
                np.diff(np.eye(count), order, axis=0)
                for count, order in zip(grid.shape, orders, strict=True)
            )
            # A gap weakens every link across it, as the softest of springs in a row does.
            weights = 2 ** sum(orders) / (np.abs(down) @ (1 / stiffness) @ np.abs(across).T)
            weights *= stretching if sum(orders) == 1 else bending / grid.spacing**2
            weights *= 1 + (orders == (1, 1))
            self._terms.append((down, weights, across))
            self.hessian += _neighbour_products(down).T @ weights @ _neighbour_products(across)

    def gradient(self, coefficients: Array) -> Array:
        """Return the energy's gradient at (..., rows, columns) coefficients."""
        forces = [y.T @ (weights * (y @ coefficients @ x.T)) @ x for y, weights, x in self._terms]
        return np.asarray(np.sum(forces, axis=0))


def area_scales(coefficients: Array, spacing: float) -> tuple[Array, Array]:
    """Return the least and greatest area scale of the control net's corners at each node."""
    padded = np.pad(coefficients[:2], ((0, 0), (1, 1), (1, 1)), "edge") / spacing
    across, down = np.diff(padded[:, 1:-1], axis=2), np.diff(padded[:, :, 1:-1], axis=1)
    scales = [
        (1 + a) * (1 + d) - b * c
        for a, c in (across[:, :, 1:], across[:, :, :-1])
        for b, d in (down[:, 1:], down[:, :-1])
    ]
    return np.min(scales, axis=0), np.max(scales, axis=0)


def unfold(shifts: Array, spacing: float) -> Array:
    """Smooth a control net where it folds, as it may where two parts were brought together."""
    rounds = 0
    while (folding := area_scales(shifts, spacing)[0] < _LEAST_AREA_SCALE).any():
        near = ndimage.maximum_filter(folding, 1 + 2 * (rounds // 15))
        smooth = ndimage.uniform_filter(shifts, (1, 3, 3), mode="nearest")
        shifts = np.where(near, (shifts + smooth) / 2, shifts)
        rounds += 1
    return shifts


def outer_products(gradients: Array, weights: Array) -> Array:
    """Return the six distinct weighted products of (3, channels, ...) gradients, summed."""
    weighted = gradients * weights
    return np.stack([np.einsum("c...,c...->...", weighted[i], gradients[j]) for i, j in _PAIRS])


def _neighbour_products(weights: Array) -> Array:
    """Return each node's weights times its own, its next and its second next neighbour's."""
    padded = np.pad(weights, ((0, 0), (0, _REACH)))
    return np.hstack([weights * padded[:, by : by + weights.shape[1]] for by in range(_REACH + 1)])
