"""Whether a fit can be trusted, judged on stretches of vessel that it did not see."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from ...base.types import XY, Array, Size
from ...data.verdict import Verdict
from ...geometry.pixels import corners, pixel_grid
from ...geometry.resampling import interpolate_at
from ...geometry.transform import Transform
from ..nonrigid.solver import WarpFit
from ..search.shadows import MOST_ROWS, shadow_evidence

# Chosen on mismatched and true pairs: see docs/retina-method.md.
_SURE_SIGNIFICANCE = 11.5
LEAST_SIGNIFICANCE = 7.5
_SURE_AGREEMENT = 0.2
_MOST_MISMATCH = 0.12
_MOST_UNCERTAINTY = 4.0
_MOST_DISTORTION = 0.035
_MOST_COMBINED_DOUBT = 1.15  # the three above together, each as a share of its limit
LEAST_OVERLAP = 0.2
_SHAPE_TOLERANCE = 0.18  # the log of the found shape over the stated one
_REGIONS_ACROSS = 5


@dataclass(frozen=True)
class FitQuality:
    """How a fit fares on held-out vessels.

    Attributes
    ----------
    agreement
        The share that land on a like-directed vessel, beyond chance: 0 for a wrong eye.
    significance
        The agreement times the root of the vessels' length: how unlikely it is to be luck.
        Shadows too faint for the vessel map add to it, which is what vouches for a sparse scan.
    mismatch_share
        The share of the scan's vessels in regions that do no better than chance.
    uncertainty
        The standard error, in working pixels, that nine tenths of the overlap stay below.
    distortion
        How far the mapping departs from an affine one, as a share of the scan's side.
    overlap
        The share of the smaller image that lies on the other.
    error
        The mean distance, in the photograph's working image, from matched points to their vessels.
    """

    agreement: float
    significance: float
    mismatch_share: float
    uncertainty: float
    distortion: float
    overlap: float
    error: float

    @classmethod
    def of(cls, fit: WarpFit) -> Self:
        """Cross-validate a fit."""
        points, tangents = fit.on_photo(fit.held_out())
        tolerance = 1.2 * fit.coarse_px * fit.zoom
        matches = fit.photo.index.match(points, tangents)
        weights = fit.lines.weights * matches.inside
        chance = fit.photo.index.chance(points, tangents, tolerance, 12)
        gained, possible = weights * (matches.hits(tolerance) - chance), weights * (1 - chance)
        agreement = float(gained.sum() / (possible.sum() + 1e-9))
        length = weights.sum() * len(fit.scan.lines) / len(fit.lines) / fit.coarse_px

        mismatch_share = mismatch_share_of(
            fit.lines.points / fit.scan.size, gained, possible, weights * chance
        )

        grid = pixel_grid(fit.scan.size, (16, 16)).reshape(-1, 2)
        placed = grid @ fit.placement[:2, :2].T + fit.placement[:2, 2]
        shared = (interpolate_at(fit.photo.field, placed, 0) > 0.5) & (
            interpolate_at(fit.scan.field, grid) > 0.5
        )
        errors: Array = fit.uncertainty(grid[shared] if shared.any() else grid) / fit.coarse_px
        bends = fit.model.basis(grid[shared] if shared.sum() > 3 else grid)
        moves = bends @ fit.solution
        bends = moves - bends[:, :3] @ np.linalg.lstsq(bends[:, :3], moves)[0]
        matched = weights * matches.similarity * (matches.distances < 3 * tolerance)
        significance = agreement * float(np.sqrt(length))
        if significance < 2 * _SURE_SIGNIFICANCE:
            significance += max(_faint_shadows(fit) - 2, 0)
        smaller_area = min(fit.scan.field.sum(), fit.photo.field.sum() / fit.zoom**2)
        return cls(
            agreement=agreement,
            significance=significance,
            mismatch_share=mismatch_share,
            uncertainty=float(np.percentile(errors, 90)),
            distortion=float(np.sqrt(bends.var(axis=0).sum() / np.prod(fit.scan.size))),
            overlap=float(shared.mean() * fit.scan.field.size / smaller_area),
            error=float(matched @ matches.distances / (matched.sum() + 1e-9)),
        )

    @property
    def doubts_of_limits(self) -> Array:
        """The mismatch_share, uncertainty and distortion, each as a share of its limit."""
        return np.divide(
            (self.mismatch_share, self.uncertainty, self.distortion),
            (_MOST_MISMATCH, _MOST_UNCERTAINTY, _MOST_DISTORTION),
        )

    @property
    def is_ok(self) -> bool:
        return self.verdict().status == "ok"

    @property
    def is_certain(self) -> bool:
        return self.is_ok and self.is_overwhelming

    @property
    def is_overwhelming(self) -> bool:
        """Whether the match is so complete that no other placement could better it."""
        complete = self.agreement > 0.55 or (self.agreement > 0.4 and self.significance > 30)
        return (
            complete
            and self.significance > 20
            and self.mismatch_share < 0.05
            and (self.distortion < 0.02 or self.agreement > 0.65)
        )

    def verdict(self) -> Verdict:
        """Return the status, with every reason for doubt."""
        confidence = float(np.clip(self.significance / (2 * _SURE_SIGNIFICANCE), 0, 1))
        if self.significance < LEAST_SIGNIFICANCE:
            message = (
                "The scan's vessels match the photograph's no better than chance. Check that both "
                "show the same eye, or place the window by hand."
            )
            return Verdict(status="failed", confidence=confidence / 2, message=message)
        doubts = []
        if self.significance < _SURE_SIGNIFICANCE or self.agreement < _SURE_AGREEMENT:
            doubts.append("Too few vessels match to rule out another eye or another place.")
        if self.mismatch_share > _MOST_MISMATCH:
            doubts.append(
                f"About {self.mismatch_share:.0%} of the scan does not match the photograph."
            )
        if self.uncertainty > _MOST_UNCERTAINTY:
            doubts.append("Part of the scan is far from any matched vessel: see the support map.")
        if self.distortion > _MOST_DISTORTION:
            doubts.append("The scan had to be bent more than an eye usually bends it.")
        if (
            self.doubts_of_limits.max()
            <= 1
            < np.linalg.norm(self.doubts_of_limits) / _MOST_COMBINED_DOUBT
        ):
            doubts.append("The scan is bent, and parts of it match poorly: see the support map.")
        if self.overlap < LEAST_OVERLAP:
            doubts.append("Little of the scan lies on the photograph.")
        if doubts:
            return Verdict(status="check", confidence=confidence / 2, message=" ".join(doubts))
        beyond = f"About {1 - self.overlap:.0%} of the scan lies beyond the photograph."
        return Verdict(status="ok", confidence=confidence, message=beyond * (self.overlap < 0.85))


def describe_wrong_shape(transform: Transform, size: Size, scan_mm: XY | None) -> str:
    """Say what shape a scan has on the photograph, or return "" if that is the stated one."""
    a, b, c, d = transform(corners(size))
    width, height = np.linalg.norm([b + c - a - d, c + d - a - b], axis=1)
    if scan_mm is None or abs(np.log(height / width * scan_mm[0] / scan_mm[1])) <= _SHAPE_TOLERANCE:
        return ""
    found_mm = f"{scan_mm[0]:.3g} x {scan_mm[0] * height / width:.2g} mm"
    return f"The scan's shape is nearer {found_mm} than its stated size."


def mismatch_share_of(places: Array, gained: Array, possible: Array, by_chance: Array) -> float:
    """Return the share of vessels in regions that do no better than chance.

    `places` run from 0 to 1 over the scan. The rest are each point's weighted matches.
    """
    agreement = gained.sum() / (possible.sum() + 1e-9)
    cells = (places * _REGIONS_ACROSS).astype(int)
    region = np.clip(cells, 0, _REGIONS_ACROSS - 1) @ (1, _REGIONS_ACROSS)
    gain, stake, crowding = (np.bincount(region, v) for v in (gained, possible, by_chance))
    # A region counts against the fit only if the photograph shows vessels there too.
    seen = crowding / (stake + 1e-9) > 0.5 * crowding.sum() / (stake.sum() + 1e-9)
    return float(stake[seen & (gain < 0.3 * agreement * stake)].sum() / (stake.sum() + 1e-9))


def _faint_shadows(fit: WarpFit) -> float:
    """Return the evidence of the scan's pixels that lie away from every vessel that was fitted."""
    scan = fit.scan
    width, height = scan.full_size
    grid = pixel_grid(scan.full_size, (min(width, scan.size[0]), height))[
        :: 1 + height // MOST_ROWS
    ]
    at = scan.from_full(grid.reshape(-1, 2)).reshape(grid.shape)
    traced = np.zeros_like(scan.field)
    columns, rows = np.rint(scan.lines.points).astype(int).T
    traced[rows.clip(0, len(traced) - 1), columns.clip(0, traced.shape[1] - 1)] = True
    unused = scan.field & ~ndimage.maximum_filter(traced, 11)
    points = fit.photo.scaling.forward(fit.transform()(grid))
    return shadow_evidence(
        interpolate_at(scan.image, at), points, fit.photo, interpolate_at(unused, at) > 0.9
    )
