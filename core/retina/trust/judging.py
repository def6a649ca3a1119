"""Judging the transform in force again, after a person has corrected it.

A landmark bends only its own neighbourhood, which hardly changes an overall measure. So wherever a
landmark moves the scan noticeably, the vessels there must support the move.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from ...base.compute import one_thread
from ...base.types import Array, Mask, Points
from ...data.registration import Registration
from ...data.verdict import Judgement, Verdict
from ...geometry.landmarks import Landmark
from ...geometry.pixels import pixel_grid
from ...geometry.resampling import interpolate_at
from ...geometry.transform import Transform
from ..images.maps import EyeMaps
from ..images.working_images import WorkingImage
from ..vessels.centrelines import VesselMatches
from .support import map_vessels
from .verdict import LEAST_OVERLAP, describe_wrong_shape, mismatch_share_of

_SMALL_MOVE = 5.0
"""A move of this many working pixels (about 16 µm each) is within an `ok` fit's own error."""
_SMALL_MOVE_PX = 3.0
_LOCAL_AGREEMENT = 0.2
_LOCAL_SIGNIFICANCE = 3.0
_CLEAR_AGREEMENT = 0.4
# No vessels are held out from a person, so an automatic fit's model does not apply.
_LEAST_SIGNIFICANCE = 7.5
_SURE_AGREEMENT = 0.3
_SURE_SIGNIFICANCE = 15.0
_MOST_MISMATCH = 0.06
_FARTHEST_SUPPORT = 0.12
_LEAST_IMPROVEMENT = 0.25


@dataclass(frozen=True, eq=False)
class _Overlay:
    """The scan's vessel points under one transform, matched with the photograph's.

    Attributes
    ----------
    points
        In the photograph's working image.
    coarse_px
        The coarser of the two working images' pixels, in the photograph's.
    unit
        The length of vessel that a point stands for, in those coarser pixels.
    gained, possible, by_chance
        Each point's weighted match beyond chance, the most that could be, and chance itself.
    matched
        Each point's weight if it lies on or beside a vessel, and otherwise 0.
    """

    points: Points
    matches: VesselMatches
    coarse_px: float
    unit: float
    gained: Array
    possible: Array
    by_chance: Array
    matched: Array

    @classmethod
    def of(cls, scan: WorkingImage, photo: WorkingImage, transform: Transform) -> Self:
        points, tangents = map_vessels(scan, photo, transform)
        zoom = float(np.median(np.linalg.norm(tangents, axis=1)))
        coarse_px = max(zoom, 1)
        tolerance = 1.2 * coarse_px
        matches = photo.index.match(points, tangents)
        weights = scan.lines.weights * matches.inside
        chance = photo.index.chance(points, tangents, tolerance, 12)
        return cls(
            points=points,
            matches=matches,
            coarse_px=coarse_px,
            unit=zoom / coarse_px,
            gained=weights * (matches.hits(tolerance) - chance),
            possible=weights * (1 - chance),
            by_chance=weights * chance,
            matched=weights * matches.similarity * (matches.distances < 3 * tolerance),
        )

    def agreement(self, chosen: Mask | slice = slice(None)) -> float:
        return float(self.gained[chosen].sum() / (self.possible[chosen].sum() + 1e-9))

    def significance(self, chosen: Mask | slice = slice(None)) -> float:
        length = (self.possible + self.by_chance)[chosen].sum() * self.unit
        return self.agreement(chosen) * float(np.sqrt(length))

    def moved_by(self, moves: "list[_Move]") -> Mask:
        none = np.zeros(len(self.points), bool)
        return np.asarray(np.any([none, *(move.vessels for move in moves)], axis=0))

    def error(self) -> float:
        return float(self.matched @ self.matches.distances / (self.matched.sum() + 1e-9))


@dataclass(frozen=True, eq=False)
class _Move:
    """How far a landmark takes the scan in fundus pixels, and the vessel points that go along."""

    number: int
    pixels: float
    vessels: Mask


@one_thread()
def judge_transform(
    maps: EyeMaps,
    transform: Transform,
    result: Registration | None = None,
    landmarks: Sequence[Landmark] = (),
    pixel_um: float | None = None,
) -> Judgement:
    """Judge a transform that a person made or corrected, by the vessels of both images.

    Parameters
    ----------
    maps : EyeMaps
        From `prepare_maps`.
    transform : Transform
        From scan pixels to the photograph's.
    result : Registration, optional
        The automatic result that `landmarks` corrected. Without it, the vessels alone decide.
    landmarks : sequence of Landmark, optional
        The message names the worst by its number, counted from 1.
    pixel_um : float, optional
        The size of a photograph's pixel, for errors in µm.

    Returns
    -------
    judgement : Judgement
        `ok` or `check`, and the mean distance between matched vessels. `mapping_hash` is empty.

    References
    ----------
    .. [1] "After landmarks" in docs/retina-method.md gives the rules.

    Examples
    --------
    >>> from skimage import data
    >>> from registra.core.data.pictures.picture import Picture
    >>> from registra.core.data.scan import Scan
    >>> from registra.core.geometry.stages import Affine
    >>> from registra.core.retina.images.maps import prepare_maps
    >>> pixels = data.retina()[::2, ::2]
    >>> scan = Scan(en_face=pixels[150:500, 100:450, 1] / np.float32(255))
    >>> maps = prepare_maps(scan, Picture.of_array(pixels))
    >>> for left in (100, 120):
    ...     shift = Affine(matrix=[(1, 0, left), (0, 1, 150)])
    ...     transform = Transform(source="scan_px", target="fundus_px", stages=[shift])
    ...     print(judge_transform(maps, transform).verdict.status)
    ok
    check
    """
    photo = maps.magnify_under(transform) or maps.photo.without(maps.settings.rejected)
    start = result.transform if result else None
    now = before = None
    if maps.scan.pattern == "raster" and len(maps.scan_image.lines) and len(photo.lines):
        now = _Overlay.of(maps.scan_image, photo, transform)
        before = _Overlay.of(maps.scan_image, photo, start) if start else None
    working_px = 1 / photo.scaling.matrix[0][0]
    small_move = max(_SMALL_MOVE * (now.coarse_px if now else 1) * working_px, _SMALL_MOVE_PX)
    moves = _find_moves(maps, landmarks, start, transform, small_move) if start else []
    wrong = _unsupported_moves(moves, before, now) if before and now else moves
    is_trusted = result is not None and result.verdict.status == "ok"
    if before and now and not is_trusted:
        # A small move away from a doubtful fit counts as wrong only if it worsens the match.
        wrong = [
            move for move in wrong if move.pixels > 2 * small_move or _worsens(move, before, now)
        ]

    error = None
    if now and before and result and result.error_px is not None:
        # The fit saw these vessels, so what it lost on held-out ones is added back.
        optimism = max(result.error_px - before.error() * working_px, 0)
        error = _error(before, now, wrong) * working_px + optimism
    elif now and now.significance() > _LEAST_SIGNIFICANCE:
        error = now.error() * working_px
    if wrong:
        verdict = Verdict(
            status="check", confidence=0.3, message=_describe_worst(wrong, error, pixel_um)
        )
    elif result and is_trusted:
        verdict = result.verdict
    elif now and _is_improved(moves, before, now) and _is_sure(maps, now, transform):
        message = " ".join(("The vessels confirm the corrected placement.", *maps.scan.notes))
        confidence = min(now.significance() / (2 * _SURE_SIGNIFICANCE), 1)
        verdict = Verdict(status="ok", confidence=confidence, message=message)
    else:
        reasons = result.verdict.message if result else ""
        message = f"The vessels do not confirm the corrected placement. {reasons}".strip()
        verdict = Verdict(status="check", confidence=0.4, message=message)
    error_um = error * pixel_um if error is not None and pixel_um else None
    return Judgement(verdict=verdict, error_px=error, error_um=error_um)


def _find_moves(
    maps: EyeMaps,
    pairs: Sequence[Landmark],
    start: Transform,
    transform: Transform,
    small_move: float,
) -> list[_Move]:
    """Return the landmarks that move their part of the scan by more than `small_move`."""
    scan = maps.scan
    numbers = [number for number, pair in enumerate(pairs, 1) if pair.active]
    if not numbers:
        return []
    sources = np.array([pair.source for pair in pairs if pair.active])
    is_raster = scan.pattern == "raster"
    vessels = (
        maps.scan_image.to_full(maps.scan_image.lines.points) if is_raster else np.empty((0, 2))
    )
    grid = pixel_grid(scan.size, (24, 24 if is_raster else scan.size[1])).reshape(-1, 2)
    points = np.vstack([vessels, grid, sources])
    was = np.nan_to_num(start(points))
    shifts = np.linalg.norm(np.nan_to_num(transform(points)) - was, axis=1)
    _, nearest = KDTree(was[-len(sources) :]).query(was)
    moves = []
    for index, number in enumerate(numbers):
        own = shifts * (nearest == index)
        if own.max() > small_move:
            moved = own[: len(vessels)] > max(small_move, own.max()) / 2
            moves.append(_Move(number, float(own.max()), moved))
    return moves


def _unsupported_moves(moves: list[_Move], before: _Overlay, now: _Overlay) -> list[_Move]:
    """Return the moves whose vessels now match no better than chance, or worse than they did."""
    # Close landmarks have few vessels each, so those that match clearly pool theirs.
    clear = [move for move in moves if now.agreement(move.vessels) > _CLEAR_AGREEMENT]
    return [
        move
        for move in moves
        if _worsens(move, before, now)
        or now.agreement(move.vessels) < _LOCAL_AGREEMENT
        or now.significance(now.moved_by(clear if move in clear else [move])) < _LOCAL_SIGNIFICANCE
    ]


def _worsens(move: _Move, before: _Overlay, now: _Overlay) -> bool:
    return now.agreement(move.vessels) < before.agreement(move.vessels)


def _error(before: _Overlay, now: _Overlay, wrong: list[_Move]) -> float:
    """Return the mean distance of matched points from their vessels, in working pixels.

    Points that a wrong landmark pulled off their vessels match nothing now, and would drop out of
    the mean. They are measured from the vessels on which they lay.
    """
    pulled = now.moved_by(wrong)
    across = np.abs(((now.points - before.matches.targets) * before.matches.normals).sum(axis=1))
    weights = np.where(pulled, before.matched, now.matched)
    return float(weights @ np.where(pulled, across, now.matches.distances) / (weights.sum() + 1e-9))


def _is_improved(moves: list[_Move], before: _Overlay | None, now: _Overlay) -> bool:
    """Say whether the vessels that moved now match clearly better than before."""
    moved = now.moved_by(moves)
    return before is None or now.agreement(moved) > before.agreement(moved) + _LEAST_IMPROVEMENT


def _is_sure(maps: EyeMaps, now: _Overlay, transform: Transform) -> bool:
    """Say whether vessels match all over the scan, and it has the shape that was stated."""
    if now.agreement() < _SURE_AGREEMENT or now.significance() < _SURE_SIGNIFICANCE:
        return False
    if describe_wrong_shape(transform, maps.scan.size, maps.scan_mm):
        return False
    scan, photo = maps.scan_image, maps.photo
    places = scan.lines.points
    if (
        mismatch_share_of(places / scan.size, now.gained, now.possible, now.by_chance)
        > _MOST_MISMATCH
    ):
        return False
    grid = pixel_grid(scan.size, (16, 16)).reshape(-1, 2)
    seen = photo.covers(transform(scan.to_full(grid)))
    scanned = interpolate_at(scan.field, grid) > 0.5
    seen &= scanned
    if seen.sum() <= LEAST_OVERLAP * scanned.sum():
        return False
    supported = places[now.gained > 0.3 * now.possible + 1e-9]
    gaps, _ = KDTree(supported).query(grid[seen])
    return bool(np.percentile(gaps, 90) < _FARTHEST_SUPPORT * np.sqrt(np.prod(scan.size)))


def _describe_worst(wrong: list[_Move], error: float | None, pixel_um: float | None) -> str:
    def length(pixels: float) -> str:
        return f"{pixels * pixel_um:.0f} µm" if pixel_um else f"{pixels:.1f} px"

    worst = max(wrong, key=lambda move: move.pixels)
    message = (
        f"Landmark {worst.number} moves the scan by {length(worst.pixels)}, and the vessels "
        "there do not match. Move it or switch it off."
    )
    return message if error is None else f"{message} The error is now {length(error)}."
