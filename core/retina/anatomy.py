"""Finding the optic disc and the fovea on a photograph.

Retinal vessels leave the disc and arch round the fovea, much like the field lines from a source
to a weaker sink. That pattern is matched at every position, on either side and at several sizes,
and so does not depend on the disc being bright.
"""

import numpy as np
from scipy import fft, ndimage

from ..types import XY, Array
from .field import field_diameter, resized, scaled_size
from .views import View

_CELLS = 72
_GRID = 144
_SPANS = (0.25, 0.31, 0.39, 0.5)
"""From the disc to the fovea, as a share of the field: from 60 to 30 degree cameras."""
_TILTS = (-0.15, 0.1, 0.35)
_LEAST_MATCH = 0.4
_LEAST_SIDE_MARGIN = 0.04


def disc_and_fovea(photo: View) -> tuple[XY | None, XY | None]:
    """Return both in full-size pixels, or None for one that the picture leaves in doubt."""
    lines = photo.lines
    if len(lines) < 300:
        return None, None
    cell = field_diameter(photo.field) / _CELLS
    origin = lines.points.min(axis=0)
    columns, rows = np.rint((lines.points - origin) / cell).astype(int).T
    mass = lines.weights * np.minimum(lines.widths, 12)
    flow, bulk = np.zeros((2, _GRID, _GRID), np.complex64)
    np.add.at(flow, (rows, columns), mass * (lines.tangents @ (1, 1j)) ** 2)
    np.add.at(bulk, (rows, columns), mass)
    spectra = fft.fft2(flow), fft.fft2(bulk)
    offsets = fft.fftfreq(_GRID, 1 / _GRID).astype(np.float32)
    z = offsets + 1j * offsets[:, None] + np.complex64(0.01)
    best: dict[int, tuple[float, complex, complex]] = {}
    for span in np.multiply(_SPANS, _CELLS):
        window = 1 / (1 + np.square(np.abs(z) / np.float32(0.7 * span)))
        near = fft.ifft2(spectra[1] * fft.fft2(window).conj()).real
        for side in (1, -1):
            for tilt in _TILTS:
                to_fovea = complex(side * np.cos(tilt), np.sin(tilt)) * float(span)
                course = np.conj(1 / z - 0.55 / (z - to_fovea))
                pattern = window * np.square(course / np.abs(course))
                match = fft.ifft2(spectra[0] * fft.fft2(pattern).conj()).real
                match = match[:_CELLS, :_CELLS] / (near[:_CELLS, :_CELLS] + 0.3 * near.max())
                row, column = np.unravel_index(match.argmax(), match.shape)
                if side not in best or match.max() > best[side][0]:
                    best[side] = float(match.max()), complex(column, row), to_fovea
    (rival, *_), (score, at, to_fovea) = sorted(best.values(), key=lambda entry: entry[0])
    disc_and_fovea.debug = score, rival, abs(to_fovea) / _CELLS
    if score < _LEAST_MATCH:
        return None, None
    disc, fovea = (origin + cell * np.array([p.real, p.imag]) for p in (at, at + to_fovea))
    disc, fovea = _sharpened(photo, disc, fovea)
    (disc_x, disc_y), (fovea_x, fovea_y) = photo.to_full(np.array([disc, fovea])).tolist()
    return (disc_x, disc_y), (fovea_x, fovea_y) if score - rival > _LEAST_SIDE_MARGIN else None


def _sharpened(photo: View, disc: Array, fovea: Array) -> tuple[Array, Array]:
    """Move the disc to the nearby bright patch, and the fovea to the dark one without vessels."""
    span = float(np.linalg.norm(fovea - disc))
    zoom = 40 / span
    size = scaled_size(photo.size, zoom)
    clear = photo.field * (1 - photo.probability)
    image, clear, field, vessels = (
        resized(layer, size)
        for layer in (np.abs(photo.image) * clear, clear, photo.field, photo.probability)
    )

    def mean(values: Array, weights: Array, sigma: float) -> Array:
        sums, totals = (ndimage.gaussian_filter(v, sigma) for v in (values, weights))
        return np.asarray(sums / (totals + 1e-4))

    def peak(score: Array, start: Array, reach: float) -> Array:
        y, x = np.indices(score.shape)
        away = np.hypot(x - start[0] * zoom, y - start[1] * zoom) / reach
        if not (allowed := (away < 2) & (field > 0.9)).any():
            return start
        score = np.where(allowed, score / (score[allowed].std() + 1e-9) - away**2, -np.inf)
        centre = ndimage.center_of_mass(np.exp(6 * (score - score.max())))
        return np.asarray((np.array(centre[::-1]) + 0.5) / zoom - 0.5)

    surround = mean(image, clear, 12)
    disc = peak(mean(image, clear, 4) - surround, disc, 4)
    darkness = (surround - mean(image, clear, 2.5)) / (surround + 1e-4)
    crowding = mean(vessels, field, 5) / (vessels.sum() / field.sum())
    return disc, peak(np.minimum(darkness, 0.3) - 0.25 * crowding, fovea, 8)
