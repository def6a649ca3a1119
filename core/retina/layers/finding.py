"""Finds the inner limiting membrane and Bruch's membrane in B-scans from any device."""

from collections.abc import Callable
from concurrent.futures import Executor

import numpy as np
from scipy import ndimage

from ...base.compute import helpers
from ...base.errors import RegistraError
from ...base.progress import Progress, portion, silent
from ...base.types import Array, Mask
from .boundaries import REGISTRA, Boundaries
from .flattening import Band, band_around
from .neighbours import expect_depths
from .paths import SLACK, as_costs, trace
from .tones import find_glare
from .views import SURVEY_ROW_UM, View, choose_view, see_chances, survey

_SMALLEST_SIDE = 32
_COLUMNS = 256
_ROW_UM = 7.5
"""The height of a row at which the network works best."""
_FEW_BSCANS = 32
"""So few have no close neighbours to learn from, and leave time to look in several ways."""
_CHUNK = 16
_LEAST_CONFIDENCE = 0.7
_UNSEEN = 0.15
_LEAST_SURE_SHARE = 0.25
_SHORTEST_SURE_RUN = 7
_LEAST_HEADROOM = 16
_GREATEST_DISAGREEMENT = np.array([8, 3.5])[:, None]
"""With the neighbouring B-scans, in rows. The ILM really does change fast, at the pit and disc."""


def find_layers(
    volume: Array,
    depth_um: float | None = None,
    use_neighbours: bool = False,
    progress: Progress = silent,
) -> Boundaries:
    """Find the inner limiting membrane (ILM) and Bruch's membrane in every A-scan.

    A network trained on synthetic B-scans gives each boundary's chance at each depth, as in [1]_,
    and the cheapest continuous path through those chances is the boundary. It surveys each whole
    B-scan, and then looks closely at the flattened retina.

    Parameters
    ----------
    volume
        uint8, as (B-scan, depth, A-scan), with the vitreous at the top. The tissue may be bright
        or dark.
    depth_um
        The height of a pixel in µm. Without it, the scale is judged from the retina's thickness.
    use_neighbours
        Whether the B-scans are a dense raster, in order.
    progress
        Called with the fraction done.

    Returns
    -------
    Boundaries
        In the disc, a blink or a picture of something else they are marked doubtful.

    Raises
    ------
    RegistraError
        If a B-scan is less than 32 pixels high or wide.

    References
    ----------
    .. [1] Y. He et al., "Structured layer surface segmentation for retina OCT using fully
       convolutional regression networks", Medical Image Analysis 68, 101856 (2021).

    Examples
    --------
    >>> from registra.core.retina.layers.phantom import draw_bscan
    >>> phantom = draw_bscan(np.random.default_rng(1), (400, 512), depth_um=3.9, disease=0)
    >>> found = find_layers(phantom.pixels[None])
    >>> found.ilm.shape
    (1, 512)
    >>> bool(np.median(np.abs(found.bm - phantom.depths[1])) < 1.5)
    True
    """
    _check_size(volume)
    count = len(volume)
    with helpers(2) as pool:
        view = choose_view(volume, depth_um)
        rough, confidence = _by_chunk(
            lambda part: survey(volume[part], view), count, pool, portion(progress, 0, 0.4)
        )
        rows = round(view.rows * SURVEY_ROW_UM / _ROW_UM)
        band = band_around((rough + 0.5) * rows / view.rows - 0.5, confidence, rows)
        tops = band.tops(_COLUMNS)[:, None]
        costs = np.empty((count, 2, band.rows, _COLUMNS), np.uint8)

        glare = np.empty((count, band.rows, _COLUMNS), bool)

        def look_closely(part: slice) -> tuple[Array, Array]:
            for index in range(count)[part]:
                costs[index], glare[index] = _look_at(volume, index, view, band)
            return trace(costs[part])

        depths, confidence = _by_chunk(look_closely, count, pool, portion(progress, 0.4, 1))
        if use_neighbours:
            expected = expect_depths(depths + tops, confidence) - tops
            at_odds = np.flatnonzero((np.abs(depths - expected) > SLACK).any(axis=(1, 2)))
            for start in range(0, len(at_odds), _CHUNK):
                again = at_odds[start : start + _CHUNK]
                depths[again], confidence[again] = trace(costs[again], expected[again])
            confidence[np.abs(depths - expected) > _GREATEST_DISAGREEMENT] = 0
    _bridge(depths[:, 1], confidence[:, 1] < _UNSEEN)
    at = np.rint(depths[:, 1:]).astype(int).clip(0, band.rows - 1)
    confidence[:, 1:][np.take_along_axis(glare, at, axis=1)] = 0
    return _at_full_size(depths + tops, confidence, rows, volume.shape)


def survey_layers(
    volume: Array, depth_um: float | None = None, progress: Progress = silent
) -> Boundaries:
    """Find the boundaries as `find_layers` does, but in a third of the time and less exactly.

    Each B-scan stands alone, so any of a volume's may be given, such as `volume[::3]`.
    """
    _check_size(volume)
    with helpers(2) as pool:
        view = choose_view(volume, depth_um)
        depths, confidence = _by_chunk(
            lambda part: survey(volume[part], view), len(volume), pool, progress
        )
    _bridge(depths[:, 1], confidence[:, 1] < _UNSEEN)
    return _at_full_size(depths, confidence, view.rows, volume.shape)


def _check_size(volume: Array) -> None:
    count, height, width = volume.shape
    if not count or min(height, width) < _SMALLEST_SIDE:
        raise RegistraError(
            f"B-scans of {width} × {height} pixels are too small to show the retina's layers."
        )


def _by_chunk(
    job: Callable[[slice], tuple[Array, Array]], count: int, pool: Executor, progress: Progress
) -> tuple[Array, Array]:
    parts = [slice(start, start + _CHUNK) for start in range(0, count, _CHUNK)]
    results = []
    for result in pool.map(job, parts):
        results.append(result)
        progress(len(results) / len(parts), "Finding the retina's layers")
    depths, confidence = map(np.concatenate, zip(*results, strict=True))
    return depths, confidence


def _look_at(volume: Array, index: int, view: View, band: Band) -> tuple[Array, Mask]:
    """Return a flattened B-scan's costs, and where overexposure hides its layers."""
    bscan = view.bright(volume[index])
    whole = band.cut(bscan, index, _COLUMNS)
    if len(volume) > _FEW_BSCANS:
        return as_costs(see_chances([whole])[0]), find_glare(whole)
    chances = []
    for columns in (_COLUMNS * 5 // 8, _COLUMNS):
        strip = band.cut(bscan, index, columns)
        # The network's strides make it see each of these a little differently.
        plain, turned = np.exp(see_chances([strip, np.roll(strip, 1, axis=0)[:, ::-1]]))
        both = plain + np.roll(turned, -1, axis=1)[..., ::-1]
        chances.append(_at_columns(both / 2, _COLUMNS))
    return as_costs(np.log(np.mean(chances, axis=0) + 1e-9)), find_glare(whole)


def _bridge(lines: Array, unseen: Mask) -> None:
    """Draw lines across where nothing was seen, as across the disc."""
    for line, gap in zip(lines, unseen, strict=True):
        if not gap.all():
            line[gap] = np.interp(np.flatnonzero(gap), np.flatnonzero(~gap), line[~gap])


def _doubts(depths: Array, confidence: Array, rows: int) -> Mask:
    """Doubt what is unsure, out of order or out of the frame, and the scraps between such parts."""
    is_out = (depths < 2) | (depths > rows - 2) | (depths[:, :1] > depths[:, 1:])
    # With no room for a retina above it, the frame's top has cut it off or folded it over.
    is_out |= depths[:, 1:] < _LEAST_HEADROOM
    sure = ndimage.minimum_filter1d((confidence >= _LEAST_CONFIDENCE) & ~is_out, _SHORTEST_SURE_RUN)
    sure = ndimage.maximum_filter1d(sure, _SHORTEST_SURE_RUN)
    return np.asarray(~sure | (sure.mean(axis=2, keepdims=True) < _LEAST_SURE_SHARE))


def _at_full_size(
    depths: Array, confidence: Array, rows: int, shape: tuple[int, ...]
) -> Boundaries:
    _, height, width = shape
    doubts = _at_columns(_doubts(depths, confidence, rows).swapaxes(0, 1), width) > 0
    pixels = ((depths.swapaxes(0, 1) + 0.5) * height / rows - 0.5).astype(np.float32)
    ordered = np.maximum.accumulate(_at_columns(pixels, width).clip(0, height - 1))
    return Boundaries(ordered, doubts, np.full(ordered.shape, REGISTRA, np.uint8))


def _at_columns(values: Array, width: int) -> Array:
    """Interpolate along the last axis."""
    columns = values.shape[-1]
    at = ((np.arange(width) + 0.5) * columns / width - 0.5).clip(0, columns - 1)
    left = np.minimum(at.astype(int), columns - 2)
    share = (at - left).astype(np.float32)
    return np.asarray(values[..., left] * (1 - share) + values[..., left + 1] * share)
