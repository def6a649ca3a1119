"""A section as a curved sheet: a dense warp within its plane, and a relief out of it.

A section's transform is then `DenseWarp`, the person's landmarks, and `Sheet`. Both stages are
tied to the section's pixels, so they ride along when the plane is moved.
"""

import base64
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Annotated, Literal, Self

import numpy as np
import scipy  # loads `spatial` on first use, which keeps it out of the window's start-up
from pydantic import Field, model_validator

from ..base.types import XY, Array, Frozen, Points, Triple
from .stages import Plane, Warp

MAX_NODES = 512
_Count = Annotated[int, Field(ge=1, le=MAX_NODES)]
_Length = Annotated[float, Field(gt=0)]
_LARGEST_LEVEL = 32767
_MARGIN = 2
_PIECES = np.array([[1, 1, 0], [-2, 2, 0], [1, -2, 1]]) / 2
"""The weights of a cell's three nodes, as polynomials in the way across it: (power, node)."""
_PATCHES = np.kron(_PIECES, _PIECES)


class GridValues:
    """Values on a grid, whose rows are mixed from a few lines only when they are asked for."""

    def __init__(self, weights: Array, lines: Array) -> None:
        self._weights, self._lines = weights, lines

    def __getitem__(self, rows: slice) -> Array:
        used = np.flatnonzero(self._weights[rows].any(axis=0))
        return np.asarray(self._weights[rows, used] @ self._lines[used])


class Spline(Frozen):
    """A smooth function of x and y: a quadratic B-spline, which is held beyond its grid.

    Attributes
    ----------
    origin, spacing
        The first node, and the steps from one node to the next.
    nodes
        The number of columns and of rows.
    quantum
        Every coefficient is a whole multiple of this, so saving loses nothing.
    packed
        Those multiples as little-endian int16, differenced down the columns and along the rows,
        with all the low bytes before the high ones, compressed with zlib and written in Base64.
    """

    origin: XY
    spacing: tuple[_Length, _Length]
    nodes: tuple[_Count, _Count]
    quantum: _Length
    packed: str = Field(repr=False)

    @model_validator(mode="after")
    def _unpacks(self) -> Self:
        _inflate(self.packed, self.nodes)
        return self

    @classmethod
    def of(cls, coefficients: Array, origin: XY, spacing: XY, quantum: float) -> Self:
        """Make the spline from (rows, columns) coefficients, rounding them to `quantum`."""
        quantum = max(quantum, float(np.abs(coefficients).max()) / _LARGEST_LEVEL)
        levels = np.rint(coefficients / quantum).astype(np.int16)
        for axis in (0, 1):
            levels = np.diff(levels, axis=axis, prepend=np.int16(0))
        planes = levels.astype("<i2").reshape(-1, 1).view(np.uint8).T
        packed = base64.b64encode(zlib.compress(planes.tobytes(), 9)).decode()
        rows, columns = coefficients.shape
        return cls(
            origin=origin, spacing=spacing, nodes=(columns, rows), quantum=quantum, packed=packed
        )

    def __call__(self, points: Points) -> Array:
        """Return the value at each of (n, 2) points, and NaN at an undefined one."""
        terms, s, t = self._terms(points[:, 0], points[:, 1])
        a, b, c = (constant + (linear + square * s) * s for constant, linear, square in terms)
        return np.asarray((a + (b + c * t) * t) * self.quantum)

    def on_grid(self, x: Array, y: Array) -> tuple[GridValues, GridValues, GridValues]:
        """Return the values on a (y, x) grid, and their slopes along x and along y."""
        (columns, across), (rows, down) = self._weights(x, 0), self._weights(y, 1)
        nodes = _padded(self.packed, self.nodes) * self.quantum
        lines = nodes @ columns.T
        return GridValues(rows, lines), GridValues(rows, nodes @ across.T), GridValues(down, lines)

    def with_slopes(self, x: Array, y: Array) -> tuple[Array, Array, Array]:
        """Return the values at points, and their slopes along x and along y."""
        terms, s, t = self._terms(x, y)
        by_power, slope_by_power = [], []
        for constant, linear, square in terms:
            square *= s
            linear += square
            by_power.append(constant + linear * s)
            slope_by_power.append(linear + square)
        (a, b, c), (d, e, f) = by_power, slope_by_power
        c *= t
        b += c
        along_x, along_y = np.divide(self.quantum, self.spacing)
        return (a + b * t) * self.quantum, (d + (e + f * t) * t) * along_x, (b + c) * along_y

    def _terms(self, x: Array, y: Array) -> tuple[Iterator[Array], Array, Array]:
        """Return each point's polynomial, a power of y at a time, and its way across its cell."""
        (column, s), (row, t) = self._cells(x, 0), self._cells(y, 1)
        cells = row * (self.nodes[0] + 2 * _MARGIN - 2) + column
        polynomials = _polynomials(self.packed, self.nodes)
        return (terms.take(cells, axis=1, mode="clip") for terms in polynomials), s, t

    def _cells(self, values: Array, axis: int) -> tuple[Array, Array]:
        """Return the first of the three padded nodes under each value, and the way across."""
        places = ((values - self.origin[axis]) / self.spacing[axis]).clip(-1, self.nodes[axis])
        places += _MARGIN - 0.5
        first = np.floor(places)
        with np.errstate(invalid="ignore"):  # An undefined place has any node, and stays NaN.
            return first.astype(np.intp), places - first

    def _weights(self, values: Array, axis: int) -> tuple[Array, Array]:
        """Return each padded node's weight at each value, and that weight's slope."""
        first, way = self._cells(values, axis)
        weights, slopes = np.zeros((2, len(values), self.nodes[axis] + 2 * _MARGIN))
        nodes: Array = first[:, None] + np.arange(3)
        at, powers = (np.arange(len(values))[:, None], nodes), np.vander(way, 3)
        weights[at] = powers @ _PIECES[::-1]
        slopes[at] = powers[:, 1:] @ (_PIECES[:0:-1] * [[2], [1]]) / self.spacing[axis]
        return weights, slopes

    @property
    def extent(self) -> Array:
        """The width and height of the grid."""
        return np.multiply(self.nodes, self.spacing)

    def lattice(self, per_cell: int) -> Points:
        """Return (n, 2) points that cover all the area in which the spline varies."""
        x, y = (np.linspace(-1, count, (count + 1) * per_cell + 1) for count in self.nodes)
        indices = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
        return np.asarray(indices * self.spacing + self.origin)


class DenseWarp(Warp):
    """Moves each pixel by a smooth displacement, whose two components are in pixels."""

    kind: Literal["dense"] = "dense"
    x: Spline
    y: Spline

    def forward(self, points: Points) -> Points:
        return np.asarray(points + np.column_stack([self.x(points), self.y(points)]))

    def _first_guess(self, points: Points) -> Points:
        """Start from the nearest node's image, since a closed gap would mislead Newton's method."""
        nodes, guess = self.x.lattice(1), points.copy()
        defined = np.isfinite(points).all(axis=1)
        mapped = self.forward(nodes)
        nearest = scipy.spatial.KDTree(mapped).query(points[defined])[1]
        guess[defined] += (nodes - mapped)[nearest]
        return guess


class Sheet(Plane):
    """A plane with a relief: `origin + x * across + y * down + relief(x, y) * lift`.

    `lift` is a unit normal when the sheet is made. It is stored because a mirror reverses
    `across x down`, and would otherwise turn the relief inside out.
    """

    kind: Literal["sheet"] = "sheet"  # type: ignore[assignment]
    lift: Triple
    relief: Spline

    @model_validator(mode="after")
    def _leaves_the_plane(self) -> Self:
        if not self.normal() @ self.lift:
            raise ValueError("a sheet's relief must point out of its plane")
        return self

    @classmethod
    def over(cls, plane: Plane, relief: Spline, lift: Array) -> Self:
        """Make the sheet that lies `relief` micrometres along `lift` from a plane."""
        directions = plane.model_dump(include={"origin", "across", "down"})
        return cls(**directions, lift=lift.tolist(), relief=relief)

    def flatten(self) -> Plane:
        """Return the plane without the relief."""
        return Plane.of(self.array())

    def move_to(self, plane: Plane) -> "Sheet":
        """Return the same relief on another plane, rising to the side nearer its present one."""
        normal = plane.normal()
        height = np.copysign(self.normal() @ self.lift, normal @ self.lift)
        return Sheet.over(plane, self.relief, normal * height)

    def mapped(self, matrix: Array) -> "Sheet":
        """Return the sheet carried through a 3 x 4 affine map of the atlas."""
        return Sheet.over(super().mapped(matrix), self.relief, matrix[:, :3] @ self.lift)

    def forward(self, points: Points) -> Points:
        return np.asarray(super().forward(points) + self.relief(points)[:, None] * self.lift)

    def backward(self, points: Points) -> Points:
        """Return the pixel at which the sheet lies straight above or below each point."""
        to_pixels = np.linalg.inv(np.transpose([self.across, self.down, self.lift]))[:2]
        pixels: Points = (points - self.origin) @ to_pixels.T
        return pixels


def _inflate(packed: str, nodes: tuple[int, int]) -> bytes:
    length = 2 * nodes[0] * nodes[1]
    with suppress(ValueError, zlib.error):
        data = zlib.decompressobj().decompress(base64.b64decode(packed), length + 1)
        if len(data) == length:
            return data
    raise ValueError("a warp's coefficients are damaged")


def _unpack(packed: str, nodes: tuple[int, int]) -> Array:
    columns, rows = nodes
    levels = np.frombuffer(_inflate(packed, nodes), np.uint8).reshape(2, -1).T.copy().view("<i2")
    return levels.reshape(rows, columns).cumsum(0, dtype=np.int16).cumsum(1, dtype=np.int16)


@lru_cache(maxsize=64)
def _padded(packed: str, nodes: tuple[int, int]) -> Array:
    return np.pad(_unpack(packed, nodes).astype(float), _MARGIN, "edge")


@lru_cache(maxsize=32)
def _polynomials(packed: str, nodes: tuple[int, int]) -> Array:
    """Return the spline within each cell, as (power of y, power of x, cell)."""
    cells = np.lib.stride_tricks.sliding_window_view(_padded(packed, nodes), (3, 3))
    return np.ascontiguousarray(_PATCHES @ cells.reshape(-1, 9).T).reshape(3, 3, -1)
