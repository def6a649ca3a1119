"""Pairs a scan with a photograph: likely placements first, then ever wider searches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...base.errors import FitError
from ...base.progress import Progress, portion
from ...base.types import Array, Points
from ...data.registration import Projection
from ...geometry.stages import Affine
from ...geometry.transform import Transform
from ..images.working_images import WorkingImage
from ..nonrigid.annealing import fit_warp
from ..nonrigid.solver import WarpFit
from ..trust.verdict import FitQuality
from .global_search import RoughPlacement, SearchRange, search, search_near

_FEWEST_POINTS = 60
_PROMISING = 25.0  # A placement with a lower score is fitted only if there is no other.
_UPRIGHT = (-12, -6, 0, 6, 12, 168, 174, 180, 186, 192)
_ROUGHLY_UPRIGHT = (350, 0, 10, 170, 180, 190)
_TURNED = tuple(turn for turn in range(0, 360, 10) if turn not in _ROUGHLY_UPRIGHT)
_SHARES = np.geomspace(0.17, 2.4, 38)
_SMALL, _USUAL, _LARGE = np.split(_SHARES, np.searchsorted(_SHARES, (0.33, 1.2)))
_COARSE_SHARES = np.geomspace(0.175, 2.3, 24)
_ANY_ASPECT = np.geomspace(0.26, 2, 13).tolist()
_STRETCHES = np.geomspace(0.71, 1.41, 5)

Guess = tuple[Points, Points]
"""Full-size pixels of the scan, and about where they lie on the photograph."""


@dataclass(frozen=True, eq=False)
class ImagePair:
    """One choice of working images to register.

    Attributes
    ----------
    scan_at
        Gives the scan at an aspect, or with None at its likeliest.
    aspects
        The scan's likely ratios of height to width, the likeliest first.
    is_scanned
        Whether the eye could move between the scan's rows.
    is_reversed
        Whether two pictures have changed roles, so that a fit must be inverted.
    """

    scan_at: Callable[[float | None], WorkingImage]
    photo: WorkingImage
    aspects: Sequence[float]
    is_scanned: bool = False
    projection: Projection = "auto"
    is_reversed: bool = False

    @classmethod
    def of_pictures(
        cls, moving: WorkingImage, fixed: WorkingImage, is_reversed: bool = False
    ) -> "ImagePair":
        """Pair two pictures whose pixels are probably square."""
        scan = moving.as_scan()
        return cls(lambda _: scan, fixed, [scan.size[1] / scan.size[0]], is_reversed=is_reversed)


Round = tuple[ImagePair, SearchRange | Guess]


@dataclass(frozen=True, eq=False)
class Pairing:
    """A fit and its cross-validated quality."""

    images: ImagePair
    fit: WarpFit
    quality: FitQuality

    @property
    def error_px(self) -> float:
        """The held-out error, in the photograph's full-size pixels."""
        if self.images.is_reversed:
            return self.quality.error / self.fit.zoom / self.fit.scan.scaling.matrix[0][0]
        return self.quality.error / self.fit.photo.scaling.matrix[0][0]

    def transform(self) -> Transform:
        """Return the map from the scan's pixels to the photograph's."""
        fitted = self.fit.transform()
        if not self.images.is_reversed:
            return fitted
        stages = fitted.inverse().stages
        # Every registration ends in a plain affine map.
        last = Affine.of(np.linalg.inv(self.fit.scan.scaling.array()))
        return fitted.replace(stages=(*stages[:-1], last))


def better(first: Pairing | None, second: Pairing) -> Pairing:
    """Return the more significant match, unless only the other is `ok`."""
    return max(
        filter(None, (first, second)), key=lambda p: (p.quality.is_ok, p.quality.significance)
    )


def placement_through(
    scan: WorkingImage, photo: WorkingImage, sources: Points, targets: Points
) -> Array:
    """Return the matrix between two working images that best fits pairs of full-size pixels."""
    matrix = Affine.through(scan.from_full(sources), photo.from_full(targets)).array()
    longer, shorter = np.linalg.svd(matrix[:2, :2], compute_uv=False)
    if shorter < max(0.02, 0.03 * longer):
        raise FitError("The scan's window has no area. Drag its corners apart.")
    return matrix


def plan_search(main: Sequence[ImagePair], others: Iterable[ImagePair] = ()) -> Iterator[Round]:
    """Yield the rounds of a search, the likeliest first. `others` are tried only upright.

    Upright scans of a likely shape get a fine search. Other turns and shapes are many more, so
    they get a coarse one.
    """
    for shares in (_USUAL, np.r_[_SMALL, _LARGE]):
        for images in main:
            yield images, SearchRange(_UPRIGHT, images.aspects[:1], shares)
    for images in main:
        if _differ(images.aspects):
            yield images, SearchRange(_UPRIGHT, images.aspects[1:], _USUAL)
    for images in main:
        # A scan can be any shape, but a camera's picture has at most been stretched a little.
        shapes = _ANY_ASPECT if images.is_scanned else (images.aspects[0] * _STRETCHES).tolist()
        yield images, SearchRange(_ROUGHLY_UPRIGHT, shapes, _COARSE_SHARES, is_coarse=True)
    for images in others:
        yield images, SearchRange(_UPRIGHT, images.aspects[:1], np.r_[_SMALL, _USUAL])
        if _differ(images.aspects):
            yield images, SearchRange(_UPRIGHT, images.aspects[1:], _USUAL)
    for images in main:
        first = images.aspects[0]
        turned = SearchRange(_TURNED, [first], _COARSE_SHARES, is_coarse=True)
        yield images, turned
        if images.is_scanned and (aspects := [a for a in (1, 0.8) if _differ([first, a])]):
            yield images, replace(turned, aspects=aspects)


def pair(rounds: Iterable[Round], progress: Progress) -> Pairing:
    """Return the best pairing of some rounds, stopping at one that is almost certainly right."""
    best: Pairing | None = None
    leaders: dict[ImagePair, RoughPlacement] = {}
    for number, (images, start) in enumerate(rounds):
        scan, photo = images.scan_at(None), images.photo
        if blank := [
            name for name, each in (("scan", scan), ("photograph", photo)) if _is_blank(each)
        ]:
            if number:
                continue
            raise FitError(
                f"No vessels were found in the {blank[0]}. Paint some, or add landmarks."
            )
        # Most scans are found in the first round, so it gets the largest part of the bar.
        step = portion(progress, 1 - 0.6**number, 1 - 0.6 ** (number + 1))
        if isinstance(start, SearchRange):
            found = search(scan, photo, start, portion(step, 0, 0.5))
        else:
            matrix = placement_through(scan, photo, *start)
            found = search_near(scan, photo, matrix, portion(step, 0, 0.5))
        if images in leaders and found.score <= leaders[images].score:
            continue
        leaders[images] = found
        if found.score > _PROMISING:
            best = better(best, fit_placement(images, found.matrix, portion(step, 0.5, 1)))
            if best.quality.is_certain:
                break
    images = max(leaders, key=lambda each: leaders[each].score)
    return best or fit_placement(images, leaders[images].matrix, portion(progress, 0.99, 1))


def fit_placement(images: ImagePair, matrix: Array, progress: Progress) -> Pairing:
    """Fit the warp from a rough placement, and cross-validate it."""
    scan = images.scan_at(None)
    across, down = np.linalg.norm(matrix[:2, :2], axis=0)
    if abs(np.log(down / across)) > 0.15:
        # The scan's true shape is now known, and vessels are found best when it is undistorted.
        aspect = float(np.exp(round(np.log(down / across * scan.size[1] / scan.size[0]), 1)))
        if not _is_blank(reshaped := images.scan_at(aspect)):
            matrix = matrix @ scan.scaling.array() @ np.linalg.inv(reshaped.scaling.array())
            scan = reshaped
    fit = fit_warp(scan, images.photo, matrix, images.is_scanned, progress)
    return Pairing(images, fit, FitQuality.of(fit))


def _is_blank(image: WorkingImage) -> bool:
    return bool((image.lines.weights > 0.3).sum() < _FEWEST_POINTS)


def _differ(aspects: Sequence[float]) -> bool:
    return max(aspects) > 1.06 * min(aspects)
