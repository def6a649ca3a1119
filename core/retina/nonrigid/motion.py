"""Eye motion: saccades, which shift all later B-scans at once, and the drift between them."""

from dataclasses import dataclass

import numpy as np

from ...base.types import Array

_DRIFT_KNOTS = 20
_LEAST_INTERVAL = 10


@dataclass(frozen=True, eq=False)
class Motion:
    """Which shifts of whole B-scans a fit may make.

    Attributes
    ----------
    rows
        The y of each B-scan, ascending.
    saccades
        The B-scans after which the eye jumped.
    """

    rows: Array
    saccades: tuple[int, ...] = ()

    @property
    def drift_terms(self) -> int:
        """How many of the basis's columns, the first ones, are drift."""
        return min(_DRIFT_KNOTS, len(self.rows) - 1)

    def basis(self, y: Array) -> Array:
        """Return the (points, terms) share of each shift that has happened by each y."""
        knots = np.rint(np.linspace(0, len(self.rows) - 1, self.drift_terms + 1)).astype(int)
        first = np.r_[knots[:-1], self.saccades].astype(int)
        last = np.r_[knots[1:], np.add(self.saccades, 1)].astype(int)
        length = np.maximum(self.rows[last] - self.rows[first], 1e-6)
        shares: Array = np.clip((y[:, None] - self.rows[first]) / length, 0, 1)
        # Centred, so that the shifts of the middle B-scan are zero.
        return np.asarray(shares - (first < len(self.rows) // 2))


def likeliest_saccade(
    motion: Motion, y: Array, normals: Array, design: Array, residuals: Array, inverse: Array
) -> tuple[int, float]:
    """Return the B-scan after which one more jump would help most, and the squared error saved.

    `normals`, `design` and `residuals` are the weighted rows of a solved point-to-line fit, and
    `inverse` is its inverse normal matrix: the saving allows for every other term adapting.
    """
    order = np.argsort(-y)
    last_rows, starts = np.unique(-np.searchsorted(motion.rows, y[order]), return_index=True)
    after = -last_rows - 1
    terms = np.column_stack([normals, residuals, design])[order]
    later = np.stack(
        [np.add.reduceat(terms * n[:, None], starts).cumsum(axis=0) for n in normals[order].T], 1
    )
    own, pull, shared = later[..., :2], later[..., 2:3], later[..., 3:]
    unexplained = own - shared @ inverse @ shared.transpose(0, 2, 1) + 0.05 * np.eye(2)
    savings = (pull * np.linalg.solve(unexplained, pull)).sum(axis=(1, 2))
    savings[(after < 0) | (after >= len(motion.rows) - 1)] = 0
    # A vessel map smooths a jump over a few pixels, which must not be read as two jumps.
    for known in motion.rows[list(motion.saccades)]:
        savings[np.abs(motion.rows[after] - known) < _LEAST_INTERVAL] = 0
    return int(after[savings.argmax()]), float(savings.max())
