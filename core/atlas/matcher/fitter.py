"""Gauss-Newton fitting of many candidate planes at once, flat or bent.

A candidate is a (3, terms) matrix that takes a section point's terms (x, y, 1, bends...) to a
position in the field. Its score adds these:

- texture: correlation within small patches, of either sign, so that any stain will do and a
  fold or a bubble spoils only its own patch. The patches steer the fit, but the agreement of
  gradient orientations ranks better, since it gives a smooth atlas region no head start;
- outline: how much of the section's edge lies on the atlas's surface. A torn edge adds
  nothing to the score, and missing tissue costs little;
- in an atlas of labels alone, how much of the stain its structures explain;
- priors against stretch, shear, tilt and bending, and against missing a person's landmarks.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ...base.types import Array, Points
from ...geometry.fuzzy import Rules
from ...geometry.stages import Affine
from .field import Field
from .labels import explained_by_labels
from .samples import SampledSection

_SHARED_SIGN = 0.3
"""How far a patch's correlation is drawn towards the section's, since most stains keep one sign."""
_BEST_FIT = 0.98
_FLAT_ATLAS = 0.01
_STRETCH_SD, _TILT_SD, _SCALE_SD = 0.10, 0.12, 0.07
_PIN_SD = 0.01  # radii
_MATCH_SHARE = 0.7
_MISSING_COST = 0.5
_LABEL_WEIGHT = 200
_BLOCK_POINTS = 40_000


@dataclass(frozen=True)
class Detail:
    """How closely one round of fitting looks. Lengths are in section radii."""

    blur: float
    patches: int
    per_patch: int
    bends: int = 0
    """The number of fuzzy rules that let the section bend."""
    stiffness: tuple[float, float] = (0.04, 0.04)
    """The usual displacement of a rule, within the plane and out of it."""


@dataclass(frozen=True)
class Pins:
    """Pixels of the section, and the atlas positions to which a fit must take them."""

    pixels: Points
    targets_um: Points


@dataclass(frozen=True)
class Scores:
    """How well each candidate fits. `total` is on the scale of a log-likelihood."""

    total: Tensor
    correlations: Tensor
    """(candidates, patches)."""
    texture: Tensor
    """The patches' mean log-likelihood ratio."""
    gradient_match: Tensor
    """The correlation of the two images' gradient orientations, which is 0 by chance."""
    missing: Tensor
    """The share of the section's surroundings where the atlas has tissue."""
    outline: Tensor
    """The share of the section's edge that lies on the atlas's surface."""
    spill: Tensor
    """The share of the section that lies outside the atlas's tissue."""
    penalty: Tensor
    """The priors' penalty."""
    label_fit: Tensor
    """The share of the stain's variance that the labels explain, in an atlas of labels alone."""

    def of(self, rows: Sequence[int]) -> "Scores":
        """Return the scores of some of the candidates."""
        return Scores(**{name: values[list(rows)] for name, values in vars(self).items()})


class Fitter:
    """Fits and scores candidates for one section at one level of detail.

    `axis` is the direction that the plane's normal should be near, if there is one. With
    `in_plane`, candidates never leave the planes in which they start.
    """

    def __init__(
        self,
        field: Field,
        section: SampledSection,
        detail: Detail,
        axis: Array | None = None,
        in_plane: bool = False,
        pins: Pins | None = None,
    ) -> None:
        self.field, self.section, self.detail = field, section, detail
        self.samples = section.samples(detail.blur, detail.patches, detail.per_patch)
        self.rules = None
        if detail.bends:
            centres = section.clusters(detail.bends)
            self.rules = Rules(centres=centres.tolist(), spacing=2.4 / np.sqrt(detail.bends))
        points = np.vstack([self.samples.inner.reshape(-1, 2), self.samples.outline])
        self._points = points
        self._inner = self.samples.texture.size
        own = self._own_terms = self._raw_terms(points)
        # Without their affine part, the bends leave the first three columns as the best plane.
        flat = own[:, :3]
        self._affine_part = np.linalg.lstsq(flat.T @ flat, flat.T @ own[:, 3:])[0]
        own[:, 3:] -= flat @ self._affine_part
        self.terms = self._tensor(own)
        self._gram = self._tensor(own.T @ own / len(own))
        self._texture = self._tensor(self.samples.texture)
        self._trends = self._tensor(self.samples.trends)
        self._orientations = self._tensor(
            self.samples.orientations / np.linalg.norm(self.samples.orientations)
        )
        self._around = self._tensor(self.terms_at(section.surroundings))
        self._outward = self._tensor(self.samples.outward.T)
        self._in_plane = in_plane
        self._axis = None if axis is None else self._tensor(axis)
        self._pins = None
        if pins is not None:
            pinned = self.terms_at(Affine.of(section.from_full).forward(pins.pixels))
            cells = (pins.targets_um - field.origin_um) / field.cell_um
            self._pins = self._tensor(pinned), self._tensor(cells.T)
        # Neighbouring samples are far from independent. These are their effective numbers.
        self._texture_weight = 6.0 / detail.blur
        self._crop_radius = section.crop_radius(field.cell_um)
        self._outline_weight = 0.0 if self._crop_radius else 40.0

    def terms_at(self, points: Points) -> Array:
        """Return the (points, terms) values that a candidate multiplies."""
        terms = self._raw_terms(points)
        terms[:, 3:] -= terms[:, :3] @ self._affine_part
        return terms

    def adopt(self, candidates: Tensor, previous: "Fitter | None" = None) -> Tensor:
        """Express flat candidates, or those of a previous fitter, in this one's terms."""
        own = self._own_terms
        given = own[:, :3] if previous is None else previous.terms_at(self._points)
        ridge = 1e-4 * len(own) * np.diag([0, 0, 0] + [1] * (own.shape[1] - 3))
        return candidates @ self._tensor(np.linalg.solve(own.T @ own + ridge, own.T @ given).T)

    @torch.inference_mode()
    def fit(self, candidates: Tensor, steps: int) -> tuple[Tensor, Scores]:
        """Improve candidates by `steps` steps, and score them."""
        fitted, scores = [], []
        for block in candidates.split(max(1, _BLOCK_POINTS // len(self.terms))):
            levels = self.field.level_for(self.detail.blur * radius_of(block))
            for _ in range(steps):
                block = self._step(block, levels)
            fitted.append(block)
            scores.append(self._score(block, levels))
        return torch.cat(fitted), Scores(*(torch.cat(parts) for parts in zip(*scores, strict=True)))

    def _raw_terms(self, points: Points) -> Array:
        bends = [self.rules.firing(points)] if self.rules else []
        return np.column_stack([points, np.ones(len(points)), *bends])

    def _tensor(self, array: Array) -> Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self.field.table.device)

    def _compare(self, candidates: Tensor, levels: Tensor) -> tuple[Tensor, ...]:
        """Sample the atlas under each candidate, and compare texture and outline."""
        grey, surface = self.field.sample(candidates.transpose(0, 1) @ self.terms.T, levels)
        grey = grey[..., : self._inner].unflatten(2, self._texture.shape)
        gradient = grey[1:].flatten(2)
        trend = torch.einsum("ckpn,pnt->ckpt", grey, self._trends)
        grey = grey - torch.einsum("ckpt,pnt->ckpn", trend, self._trends)
        energy = grey[0].square().sum(dim=2, keepdim=True)
        grey *= (energy + self.detail.per_patch * _FLAT_ATLAS**2).rsqrt()
        correlations = (grey[0] * self._texture).sum(dim=2)

        radius = radius_of(candidates)[:, None]
        edge = surface[..., self._inner :]
        slope = torch.einsum("ikn,kij->jkn", edge[1:], candidates[..., :2]) / radius
        steepness = (slope.square().sum(dim=0) + 1e-4).sqrt()
        facing = ((slope * self._outward[:, None]).sum(dim=0) / steepness).clamp_(min=0).square_()
        # A plane that grazes the surface is near it everywhere: measure within the plane.
        edge = edge / (steepness.clamp(min=0.4) * radius * (0.015 + 1.2 * self.detail.blur))
        return grey, correlations, edge, facing, surface[0, :, : self._inner] / radius, gradient

    def _score(self, candidates: Tensor, levels: Tensor) -> tuple[Tensor, ...]:
        _, correlations, edge, facing, depth, gradient = self._compare(candidates, levels)
        explained = (1 - _SHARED_SIGN) * correlations.square()
        explained += _SHARED_SIGN * correlations.mean(dim=1, keepdim=True).square()
        texture = -0.5 * (1 - _BEST_FIT * explained).log().mean(dim=1)
        outline = (facing / (1 + edge[0].square())).mean(dim=1)
        spill = (depth / 0.1 - 0.3).clamp(0, 1).mean(dim=1)
        residuals, _ = self._shape_prior(candidates)
        bends = candidates[..., 3:]
        penalty = 0.5 * residuals.square().sum(dim=1)
        penalty += 0.5 * (bends * (self._bend_precision(candidates) @ bends)).sum(dim=(1, 2))
        for _, precision, misses in self._pin_springs(candidates):
            penalty += 0.5 * (misses * (precision @ misses)).sum(dim=(1, 2))
        across, down = (
            torch.einsum("ikn,kij->jkn", gradient, candidates[..., :2]) * self.detail.blur
        )
        steepness = across.square() + down.square()
        softness = steepness.mean(dim=1, keepdim=True) * 0.3 + 1e-6
        doubled = torch.stack([across.square() - down.square(), 2 * across * down], dim=1)
        doubled /= (steepness + softness)[:, None]
        gradient_match = (doubled * self._orientations).sum(dim=(1, 2)) / (
            doubled.norm(dim=(1, 2)) + 1e-9
        )
        around = self.field.sample(candidates.transpose(0, 1) @ self._around.T, levels)
        missing = (around[1, 0] < 0).float().mean(dim=1)
        total = self._texture_weight * (
            (1 - _MATCH_SHARE) * texture + _MATCH_SHARE * gradient_match
        )
        total += self._outline_weight * (outline - spill - _MISSING_COST * missing) - penalty
        label_fit = torch.zeros_like(total)
        if self.field.labels is not None:
            terms, stain = self._stain_samples
            label_fit = explained_by_labels(self.field.labels, candidates @ terms.T, stain)
            total += _LABEL_WEIGHT * label_fit
        return (
            total,
            correlations,
            texture,
            gradient_match,
            missing,
            outline,
            spill,
            penalty,
            label_fit,
        )

    @cached_property
    def _stain_samples(self) -> tuple[Tensor, Tensor]:
        points, stain = self.section.stain_samples
        return self._tensor(self.terms_at(points)), self._tensor(stain)

    def _step(self, candidates: Tensor, levels: Tensor) -> Tensor:
        grey, correlations, edge, facing, _, _ = self._compare(candidates, levels)
        count, _, terms = candidates.shape
        slopes = torch.lerp(correlations, correlations.mean(dim=1, keepdim=True), _SHARED_SIGN)
        weights = self._texture_weight / self.detail.patches / (1 - _BEST_FIT * slopes.square())
        root = weights.sqrt()[..., None]
        edge_root = (2 * self._outline_weight / facing.shape[1] * facing).sqrt() / (
            1 + edge[0].square()
        )
        # Rows of the least-squares problem, by position in the field.
        gradients = torch.cat(
            [(grey[1:] * (root * slopes[..., None])).flatten(2), edge[1:] * edge_root], dim=2
        )
        misses = (self._texture - correlations[..., None] * grey[0]) * root
        misses = torch.cat([misses.flatten(1), -edge[0] * edge_root], dim=1)

        pairs = self._weighted_grams(torch.cat([gradients[a] * gradients[a:] for a in range(3)]))
        normal = pairs[[0, 1, 2, 1, 3, 4, 2, 4, 5]].view(3, 3, count, terms, terms)
        normal = normal.permute(2, 0, 3, 1, 4).contiguous()
        right_side = ((gradients * misses) @ self.terms).transpose(0, 1).contiguous()

        residuals, jacobian = self._shape_prior(candidates)
        normal[:, :, :2, :, :2] += torch.einsum("kria,krjb->kiajb", jacobian, jacobian)
        right_side[..., :2] -= torch.einsum("kria,kr->kia", jacobian, residuals)
        if terms > 3:
            precision = self._bend_precision(candidates)
            normal.diagonal(dim1=2, dim2=4)[..., 3:] += precision[..., None]
            right_side[..., 3:] -= precision @ candidates[..., 3:]
        for pinned, precision, gaps in self._pin_springs(candidates):
            normal += torch.einsum("kij,ab->kiajb", precision, pinned.T @ pinned)
            right_side += precision @ gaps @ pinned
        if self._in_plane:
            unit = normal_of(candidates)
            across_plane = unit[:, :, None] * unit[:, None]
            normal.diagonal(dim1=2, dim2=4).add_(1e3 * across_plane[..., None])
        reach = self.detail.blur * radius_of(candidates)
        damping = (1.0 / reach.square())[:, None, None, None] * self._gram[..., None]
        normal.diagonal(dim1=1, dim2=3).add_(damping)
        step = torch.linalg.solve_ex(normal.view(count, 3 * terms, -1), right_side.view(count, -1))[
            0
        ]
        step = step.nan_to_num(0, 0, 0).view_as(candidates)
        if self._in_plane:
            step = step - across_plane @ step
        length = (step * (step @ self._gram)).sum(dim=(1, 2)).clamp(min=1e-12).sqrt()
        return candidates.addcmul(step, (1.5 * reach / length).clamp(max=1.3)[:, None, None])

    def _weighted_grams(self, weights: Tensor) -> Tensor:
        """Sum the products of each two terms under (6, candidates, points) weights."""
        if weights.shape[1] == 1:  # for one candidate, the table costs more than it saves
            return (weights * self.terms.T) @ self.terms
        # Every candidate has the same terms, so one product gives all the normal matrices.
        products, places = self._products
        return (weights @ products)[..., places]

    @cached_property
    def _products(self) -> tuple[Tensor, Tensor]:
        """Each distinct product of two terms at every point, and which of them is each pair's."""
        count = self.terms.shape[1]
        first, second = torch.triu_indices(count, count, device=self.terms.device)
        places = first.new_empty(count, count)
        places[first, second] = places[second, first] = torch.arange(len(first)).to(first)
        rows = self.terms.T.contiguous()
        return (rows[first] * rows[second]).T, places

    def _shape_prior(self, candidates: Tensor) -> tuple[Tensor, Tensor]:
        """Return residuals for stretch, shear, tilt and scale, and their (k, r, 3, 2) Jacobian."""
        radius = radius_of(candidates)[:, None]
        across, down = (candidates[..., column] / radius for column in range(2))
        stretch = (across.square() - down.square()).sum(dim=1) / 2
        residuals = [stretch / _STRETCH_SD, (across * down).sum(dim=1) / _STRETCH_SD]
        rows = [
            (across / _STRETCH_SD, -down / _STRETCH_SD),
            (down / _STRETCH_SD, across / _STRETCH_SD),
        ]
        if self._crop_radius:
            residuals.append((radius[:, 0] / self._crop_radius).log() / _SCALE_SD)
            rows.append((across / (2 * _SCALE_SD), down / (2 * _SCALE_SD)))
        if self._axis is not None:
            axis = self._axis.expand_as(across) / _TILT_SD
            residuals += [(across * axis).sum(dim=1), (down * axis).sum(dim=1)]
            rows += [(axis, 0 * axis), (0 * axis, axis)]
        jacobian = torch.stack([torch.stack(row, dim=2) for row in rows], dim=1)
        return torch.stack(residuals, dim=1), jacobian / radius[..., None, None]

    def _pin_springs(self, candidates: Tensor) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Yield the pins' terms, (k, 3, 3) stiffness and (k, 3, pins) misses, in and off the plane.

        A result keeps no bend out of its plane, so there the flat terms alone must reach them.
        """
        if self._pins is None:
            return
        bent, targets = self._pins
        flat = torch.nn.functional.pad(bent[:, :3], (0, bent.shape[1] - 3))
        normal = normal_of(candidates)
        across = normal[:, :, None] * normal[:, None]
        within = torch.eye(3, device=candidates.device) - across
        variance = (_PIN_SD * radius_of(candidates)).square()[:, None, None]
        for terms, directions in ((bent, within), (flat, across)):
            yield terms, directions / variance, targets - candidates @ terms.T

    def _bend_precision(self, candidates: Tensor) -> Tensor:
        """Return the (k, 3, 3) inverse covariance of each rule's displacement."""
        normal = normal_of(candidates)
        out_of_plane = normal[:, :, None] * normal[:, None]
        within, out = self.detail.stiffness
        identity = torch.eye(3, device=candidates.device)
        precision = (identity - out_of_plane) / within**2 + out_of_plane / out**2
        return precision / radius_of(candidates).square()[:, None, None]


def radius_of(candidates: Tensor) -> Tensor:
    """Return the section's radius under each candidate, in cells."""
    return (candidates[..., :2].square().sum(dim=(1, 2)) / 2).sqrt().clamp(min=1)


def normal_of(candidates: Tensor) -> Tensor:
    """Return each candidate's unit normal."""
    normal = torch.linalg.cross(candidates[..., 0], candidates[..., 1])
    return torch.nn.functional.normalize(normal, dim=1)
