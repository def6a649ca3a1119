"""The fine warp's entry points: fitting it, and judging any transform point by point."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ...base.compute import one_blas_thread, one_thread
from ...base.progress import Progress, silent
from ...base.types import Points
from ...geometry.landmarks import Landmark
from ...geometry.stages import Plane
from ...geometry.transform import Transform
from ...geometry.trust import LocalTrust
from ..tissue.segmentation import Tissue
from ..volume import Atlas
from .assembly import Assembly
from .fit import MIDDLE, Fit
from .neighbours import Survey, follow_neighbours
from .raster import rasterise
from .result import build_transform
from .sampler import Sampler
from .trust import assess, measure_match

_SURVEY_ROUNDS = 3
_sampler_of = lru_cache(maxsize=2)(Sampler)


@dataclass(frozen=True)
class Warped:
    """A section's finished transform, and where it can be trusted."""

    transform: Transform
    trust: LocalTrust


@one_thread()
def fit_warp(
    tissue: Tissue,
    atlas: Atlas,
    start: Transform,
    assembly: Assembly | None = None,
    landmarks: Sequence[Landmark] = (),
    keep_tilt: bool = False,
    neighbours: Sequence[Survey] = (),
    progress: Progress = silent,
) -> Warped:
    """Lay a placed section on the atlas's anatomy, as a curved sheet that does not fold.

    The atlas is painted in the section's own stain, and a B-spline displacement is fitted to the
    painting and to the outline by robust Gauss-Newton, from coarse to fine [1]_.

    Parameters
    ----------
    tissue : Tissue
        The section's (rows, columns) stain and masks, as `find_tissue` returns them.
    atlas : Atlas
        The volume that it was placed in. It may lack labels, or real grey values.
    start : Transform
        From full-resolution pixels to µm, right to within about 3% of the atlas's width.
    assembly : Assembly, optional
        The section with its loose parts put back. `start` then maps that picture's pixels.
    landmarks : sequence of Landmark, optional
        Pairs of a pixel and a position in µm. The sheet is drawn to the active ones.
    keep_tilt : bool, optional
        Whether the sheet stays around the plane of `start`, as a section of a series must.
    neighbours : sequence of Survey, optional
        What nearby sections of the series tell of the stain and of the relief.
    progress : callable, optional
        Called with the share done and a text. It may raise `Cancelled`.

    Returns
    -------
    Warped
        The transform from (..., 2) pixels to (..., 3) µm, and the trust at each pixel.

    References
    ----------
    .. [1] docs/atlas-warp.md.

    Examples
    --------
    >>> from registra.core.atlas.synthetic import phantom
    >>> from registra.core.atlas.tissue.segmentation import find_tissue
    >>> from registra.core.geometry.transform import flat_section
    >>> true = phantom.example_plane()
    >>> rough = flat_section(true.replace(origin=np.add(true.origin, 40).tolist()))
    >>> warped = fit_warp(find_tissue(phantom.example_section()), phantom.phantom_atlas(), rough)
    >>> bool(np.linalg.norm(warped.transform([450, 380]) - flat_section(true)([450, 380])) < 25)
    True
    """
    fit = start_fit(assembly.tissue if assembly else tissue, atlas, start, keep_tilt)
    if pairs := [pair for pair in landmarks if pair.active]:
        sources = np.array([pair.source for pair in pairs])
        sources = assembly.warp.forward(sources) if assembly else sources
        fit.landmarks = sources, np.array([pair.target for pair in pairs])
    follow_neighbours(fit, neighbours)
    for index, scale in enumerate(fit.scales):
        progress(index / len(fit.scales), "Warping")
        fit.run([scale])
    transform = build_transform(fit)
    if assembly is None:
        return Warped(transform, assess(fit, transform))
    transform = transform.replace(stages=(assembly.warp, *transform.stages))
    return Warped(transform, assess_mapping(tissue, atlas, transform.plane, transform))


@one_thread()
def survey_section(tissue: Tissue, atlas: Atlas, start: Transform) -> Survey:
    """Fit a section of a series coarsely, to learn what it can tell its neighbours."""
    fit = start_fit(tissue, atlas, start, keep_tilt=True)
    fit.run(fit.coarse, _SURVEY_ROUNDS)
    return Survey.of(fit)


@one_blas_thread()
def assess_mapping(
    tissue: Tissue, atlas: Atlas, plane: Plane, mapping: Callable[[Points], Points]
) -> LocalTrust:
    """Return where a map from (n, 2) pixels to the atlas, which lies near `plane`, fits."""
    return assess(Fit(rasterise(tissue, plane, atlas), _sampler_of(atlas), plane, False), mapping)


@one_thread()
def match_when_warped(tissue: Tissue, atlas: Atlas, start: Transform) -> float:
    """Return how well stain and edges match the atlas after a quick warp, from about 0 to 2."""
    fit = start_fit(tissue, atlas, start)
    fit.run((*fit.coarse, MIDDLE))
    return measure_match(fit)


def start_fit(tissue: Tissue, atlas: Atlas, start: Transform, keep_tilt: bool = False) -> Fit:
    """Return a fit that lies where a transform does."""
    fit = Fit(rasterise(tissue, start.plane, atlas), _sampler_of(atlas), start.plane, keep_tilt)
    fit.coefficients = fit.displacements(start, fit.level.grid.nodes)
    return fit
