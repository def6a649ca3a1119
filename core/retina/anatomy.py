"""Finding the optic disc and the fovea on a photograph.

Retinal vessels leave the disc and arch round the fovea, much like the field lines from a source
to a weaker sink. That pattern is matched at every position, on either side and at several sizes,
so nothing depends on the disc being bright. The fovea is then the dark, empty spot on which the
thin vessels converge.

A fork in a vessel can match the pattern too, so the disc must also stand out from the retina
around it. The fovea must be dark, empty and without a rival, or only its rough place is given.

Positions are complex numbers, in the cells of a coarse grid.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import fft, ndimage

from ..base.types import XY, Array
from ..geometry.pixels import pixel_grid, scaled_size
from ..geometry.resampling import resize_image
from .images.field import field_diameter
from .images.working_images import WorkingImage

_FIELD_CELLS = 80
_GRID = 144
_MARGIN = 6
_SPANS = (0.27, 0.36, 0.5)
"""From the disc to the fovea, as a share of the field: from 60 to 30 degree cameras."""
_TILTS = (-0.2, 0, 0.2, 0.4)
_LEAST_MATCH = 0.33
_LEAST_HUB = 0.03
_SIDE_MARGIN = 0.04
_LEAST_DISC_CONTRAST = 0.15
_MOST_MACULAR_CROWDING = 1.0
_MOST_FOVEAL_CROWDING = 0.35
_LEAST_DARKNESS = 2.0
_LEAST_LEAD = 1.0
_DISC_RADIUS = 0.06
_DISC_CROWDING = 1.5
_STEPS = fft.fftfreq(_GRID, 1 / _GRID).astype(np.float32)
_OFFSETS = _STEPS + 1j * _STEPS[:, None] + np.complex64(0.01)
_PLACES = np.arange(_GRID) + 1j * np.arange(_GRID)[:, None]


@dataclass(frozen=True)
class Anatomy:
    """What a photograph shows, in its full-size pixels. What is in doubt is None.

    Attributes
    ----------
    macula
        Where the arcades put the fovea. It may be a millimetre out, but tells the side.
    """

    disc: XY | None = None
    macula: XY | None = None
    fovea: XY | None = None


def find_anatomy(photo: WorkingImage) -> Anatomy:
    """Find the disc, and from it the macula and the fovea."""
    lines = photo.lines
    if len(lines) < 300:
        return Anatomy()
    cell = field_diameter(photo.field) / _FIELD_CELLS
    corner = np.array([photo.field.any(axis=axis).argmax() for axis in (0, 1)])
    origin = corner + (0.5 - _MARGIN) * cell - 0.5
    columns, rows = np.rint((lines.points - origin) / cell).astype(int).clip(0, _GRID - 1).T

    def spectrum(values: Array) -> Array:
        grid = np.zeros((_GRID, _GRID), np.complex64)
        np.add.at(grid, (rows, columns), values)
        return np.asarray(fft.fft2(grid))

    def on_grid(layer: Array) -> Array:
        cropped = layer[corner[1] :, corner[0] :]
        small = resize_image(cropped, scaled_size(cropped.shape[::-1], 1 / cell))
        return np.pad(small, (_MARGIN, _GRID))[:_GRID, :_GRID]

    directions = (lines.tangents @ (1, 1j)) ** 2
    mass = lines.weights * np.minimum(lines.widths, 2.5 * np.median(lines.widths)) ** 2
    (rival, *_), (match, disc, to_fovea) = _arcades(spectrum(mass * directions), spectrum(mass))
    # Trunks run both up and down from a disc, unlike from a bend in one large vessel.
    near = np.exp(-np.square(np.abs(columns + 1j * rows - disc) / 10)) * mass
    hub = min(near[rows < disc.imag].sum(), near[rows > disc.imag].sum()) / mass.sum()
    inwards = (np.nonzero(photo.field)[1].mean() - origin[0]) / cell - disc.real
    looks_inwards = inwards * np.sign(to_fovea.real) > 0.15 * _FIELD_CELLS
    margin = (match - rival) / _SIDE_MARGIN
    if match < _LEAST_MATCH or margin < (2.5 if hub < _LEAST_HUB else 0.25 if looks_inwards else 1):
        return Anatomy()

    tissue = photo.field * (1 - photo.probability)
    light, tissue, field = map(on_grid, (np.abs(photo.image) * tissue, tissue, photo.field))
    surround = _local_mean(light, tissue, 8) + 1e-4
    # The disc is bright in colour, but dark in infrared.
    contrast = np.abs(_local_mean(light, tissue, 2.5) / surround - 1) * (field > 0.5)
    disc = _peak(3 * contrast / (contrast.max() + 1e-9) - np.square(np.abs(_PLACES - disc) / 4))

    ring = np.exp(-np.square((np.abs(_OFFSETS) - 8) / 5))
    inward = _correlated(spectrum(lines.weights * directions), ring * _OFFSETS / _OFFSETS.conj())
    around = _correlated(spectrum(lines.weights), ring)
    convergence = inward / (around + 0.15 * around.max())
    vessels = on_grid(photo.probability)
    crowding = _local_mean(vessels, field, 2.5) / (vessels.sum() / field.sum())
    darkness = np.arcsinh(np.maximum(1 - _local_mean(light, tissue, 1.5) / surround, -0.02) / 0.05)
    darkness *= ndimage.minimum_filter(field, 7) > 0.5  # the rim is dark too
    ray = (_PLACES - disc) + 1e-6
    expected = np.square(np.log(np.abs(ray) / (0.36 * _FIELD_CELLS)) / 0.22)
    expected += np.square(np.angle(ray / to_fovea) / 0.4)
    expected += np.square(np.angle(ray / complex(np.sign(to_fovea.real), 0.12)) / 0.2)
    score = 6 * convergence + 2.5 * darkness - 2 * crowding - expected - 3 * (field < 0.9)
    fovea = _peak(score)
    at_disc, at_fovea = ((round(place.imag), round(place.real)) for place in (disc, fovea))
    is_macula = field[at_fovea] > 0.9 and crowding[at_fovea] < _MOST_MACULAR_CROWDING
    if contrast[at_disc] < _LEAST_DISC_CONTRAST or not is_macula:
        return Anatomy()
    lead = score[at_fovea] - score[np.abs(_PLACES - fovea) > 4].max()
    is_plain = darkness[at_fovea] > _LEAST_DARKNESS and crowding[at_fovea] < _MOST_FOVEAL_CROWDING
    found = photo.to_full(origin + cell * np.array([(p.real, p.imag) for p in (disc, fovea)]))
    disc_px, macula = ((x, y) for x, y in found.tolist())
    return Anatomy(disc_px, macula, macula if is_plain and lead > _LEAST_LEAD else None)


def is_among_trunks(photo: WorkingImage, point: Array) -> bool:
    """Say whether vessels crowd a full-size point as they do the disc, and never the fovea."""
    near = np.linalg.norm(pixel_grid(photo.size) - photo.from_full(point[None]), axis=2)
    near = (near < _DISC_RADIUS * field_diameter(photo.field)) & photo.field
    usual = photo.probability[photo.field].mean()
    return bool(near.any() and photo.probability[near].mean() > _DISC_CROWDING * usual)


def _arcades(flow: Array, bulk: Array) -> list[tuple[float, complex, complex]]:
    """Return each side's best match, its disc, and the way to its fovea. The better is last."""
    best: dict[int, tuple[float, complex, complex]] = {}
    inside = slice(_FIELD_CELLS + 2 * _MARGIN)
    for span in np.multiply(_SPANS, _FIELD_CELLS).tolist():
        near = _correlated(bulk, _window(span))
        for side in (1, -1):
            for tilt in _TILTS:
                to_fovea = span * complex(side * np.cos(tilt), np.sin(tilt))
                match = fft.ifft2(flow * _pattern(to_fovea)).real / (near + 0.3 * near.max())
                at = np.unravel_index(match[inside, inside].argmax(), (inside.stop,) * 2)
                if side not in best or match[at] > best[side][0]:
                    best[side] = float(match[at]), complex(_PLACES[at]), to_fovea
    return sorted(best.values(), key=lambda entry: entry[0])


def _window(span: float) -> Array:
    return np.asarray(1 / (1 + np.square(np.abs(_OFFSETS) / span)))


@cache
def _pattern(to_fovea: complex) -> Array:
    """Return the conjugate spectrum of the vessels' doubled directions about a disc."""
    course = np.conj(1 / _OFFSETS - 0.6 / (_OFFSETS - to_fovea))
    return np.asarray(fft.fft2(_window(abs(to_fovea)) * course / course.conj()).conj())


def _correlated(spectrum: Array, kernel: Array) -> Array:
    return np.asarray(fft.ifft2(spectrum * fft.fft2(kernel).conj()).real)


def _local_mean(sums: Array, weights: Array, sigma: float) -> Array:
    values, totals = (ndimage.gaussian_filter(layer, sigma) for layer in (sums, weights))
    return np.asarray(values / (totals + 1e-4))


def _peak(score: Array) -> complex:
    """Return the highest point, to a fraction of a cell."""
    near = np.abs(_PLACES - _PLACES.flat[score.argmax()]) < 3
    return complex(np.average(_PLACES[near], weights=np.exp(3 * (score[near] - score.max()))))
