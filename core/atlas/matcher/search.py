"""A coarse-to-fine search, from thousands of rough candidate planes to a few fitted ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from ...base.progress import Progress, silent
from ...base.types import Array
from ...geometry.stages import Plane
from ..normals import project_into
from ..sides import assumed_face
from ..tissue.segmentation import Tissue, without_haze
from ..volume import Atlas
from .bank import bank_of, spread_normals, torn_guesses, whole_guesses
from .field import Field, field_of
from .fitter import Detail, Fitter, Pins, Scores, normal_of, radius_of
from .samples import SampledSection

Proposals = tuple[Array, Array]
"""Planes that another model suggests: (n, 3) normals, and `normal . point` in micrometres."""

RIVAL_RADII = 0.25
"""Candidates that put the tissue this far apart are different answers, not variants of one."""

_STIFF, _FLEXIBLE = (0.05, 0.015), (0.2, 0.2)
_SAGITTAL = (0.11, 0.025)
"""A sagittal section bends at the brainstem."""
_FLEXIBLE_DETAIL = Detail(0.08, 6, 32, 6, _FLEXIBLE)
_CLEAR_MATCH, _CLEAR_LEAD = 0.62, 30
_FLAWLESS_MATCH = 0.85
_FAIR_MATCH, _FAIR_LEAD = 0.22, 4


@dataclass(frozen=True)
class Round:
    """Fit for `steps` at a `detail`, then keep the best `keep` that lie `apart` radii apart.

    The best few `rivals` that lie far apart are kept too, so that variants of one answer do not
    replace all the others.
    """

    detail: Detail
    steps: int
    keep: int
    apart: float
    rivals: int = 0


@dataclass(frozen=True)
class Matches:
    """Fitted candidates, best first, with the fitter whose terms they use."""

    candidates: Tensor
    scores: Scores
    fitter: Fitter

    def of(self, rows: Sequence[int]) -> "Matches":
        """Return some of the matches."""
        return Matches(self.candidates[list(rows)], self.scores.of(rows), self.fitter)

    def planes(self) -> list[Plane]:
        """Return the plane that fits each candidate best, from section pixels to micrometres."""
        return _planes(self.fitter.field, self.fitter.section, self.candidates)


class Matcher:
    """Finds and fits sections in one atlas, across one of its axes or, with none, in any plane.

    Every fit is drawn to the `pins`, if there are any. A search that `is_brief` supposes that the
    section is whole.
    """

    def __init__(
        self,
        atlas: Atlas,
        axis: int | None,
        progress: Progress = silent,
        pins: Pins | None = None,
        is_brief: bool = False,
    ) -> None:
        self.field = field_of(atlas, progress)
        self.axis, self.pins, self._is_brief = axis, pins, is_brief
        # A brain is cut as one firm block, whereas an embryo's pose differs from its atlas's.
        self.stiff = atlas.is_brain
        is_sagittal = atlas.is_brain and axis is not None and axis == atlas.axis_of("lr")
        stiffness = _SAGITTAL if is_sagittal else _STIFF if self.stiff else _FLEXIBLE
        self._face = None if axis is None or is_sagittal else assumed_face(atlas)
        self.rounds = [
            Round(Detail(0.09, 8, 20), 3, 120, 0.08, 50),
            Round(Detail(0.06, 12, 28, 6, stiffness), 4, 30, 0.06, 18),
            Round(Detail(0.04, 20, 36, 12, stiffness), 5, 9, 0.05, 8),
            Round(Detail(0.025, 32, 56, 20, stiffness), 6, 6, 0.04, 6),
        ]

    def search(
        self,
        tissue: Tissue,
        proposals: Sequence[Proposals] = (),
        suggested: Sequence[Plane] = (),
        progress: Progress = silent,
    ) -> Matches:
        """Find the best few distinct planes, trying harder until one of them clearly wins.

        Each `suggested` plane, and the best fit near each proposal, is among those returned.
        """
        section = SampledSection(tissue)
        found = {section: list(self._fit_suggestions(section, proposals, suggested))}
        expected = self.starts(section, suggested[:1]) if suggested else None
        attempts = self._attempts(section, bool(suggested), progress)
        for attempt, (section, starts, rounds) in enumerate(attempts):
            progress(1 - 0.7**attempt, "Fitting planes")
            pool = [self.refine(section, starts, rounds), *found.get(section, ())]
            found[section] = [self.merge(pool)]
            best = max(
                (pooled[0] for pooled in found.values()), key=lambda m: float(m.scores.total[0])
            )
            if self._is_clear(best, expected if len(found) == 1 else None):
                break
        else:
            best = best if self.stiff else self._restart_nearby(best)
        return (
            best
            if self.stiff or best.scores.gradient_match[0] > _FLAWLESS_MATCH
            else self._try_mirrors(best)
        )

    def starts_near(self, section: SampledSection, proposals: Proposals) -> Tensor:
        """Return the likeliest ways for a section, whole or torn, to lie near some planes."""
        bank = bank_of(self.field, self.axis)
        normals, offsets_um = proposals
        offsets = (offsets_um - normals @ self.field.origin_um) / self.field.cell_um
        near = bank.near(normals, offsets, 4)
        guesses = whole_guesses(section), torn_guesses(section)
        return torch.cat([bank.search(section, each, 30, near) for each in guesses])

    def fit_within(self, section: SampledSection, proposals: Proposals, like: Plane) -> Matches:
        """Find how a section lies best in each of some planes, without leaving them.

        A poor fit may shrink into a corner, so each plane also comes unfitted, laid out `like`.
        """
        rounds = [replace(each, keep=max(each.keep // 8, 1), rivals=0) for each in self.rounds]
        found = []
        for normal, offset in zip(*proposals, strict=True):
            near = self.planes(section, self.starts_near(section, (normal[None], offset[None])))
            starts = self.starts(section, [project_into(plane, normal, offset) for plane in near])
            found.append(self.refine(section, starts, rounds, in_plane=True))
            unfitted = self.starts(section, [project_into(like, normal, offset)])
            found.append(self.refine(section, unfitted, [replace(rounds[-1], steps=0)]))
        return self.merge(found)

    def refine(
        self,
        section: SampledSection,
        candidates: Tensor,
        rounds: Sequence[Round],
        fitter: Fitter | None = None,
        in_plane: bool = False,
    ) -> Matches:
        """Run rounds on flat candidates, or on those of an earlier `fitter`.

        With `in_plane`, each candidate may only slide and bend within its own plane.
        """
        direction = None if self.axis is None else np.eye(3)[self.axis]
        if fitter is None and not in_plane:
            candidates = self._turn_face_up(candidates)
        for current in rounds:
            previous, fitter = (
                fitter,
                Fitter(self.field, section, current.detail, direction, in_plane, self.pins),
            )
            candidates, scores = fitter.fit(fitter.adopt(candidates, previous), current.steps)
            matches = self._best_distinct(Matches(candidates, scores, fitter), current)
            candidates = matches.candidates
        return matches

    def starts(self, section: SampledSection, planes: Sequence[Plane]) -> Tensor:
        """Return planes as flat candidates."""
        matrices = np.array([plane.array() for plane in planes]) @ np.linalg.inv(section.from_full)
        matrices[..., 2] -= self.field.origin_um
        return torch.tensor(matrices / self.field.cell_um).float().to(self.field.table.device)

    def planes(self, section: SampledSection, candidates: Tensor) -> list[Plane]:
        """Return candidates as planes."""
        return _planes(self.field, section, candidates)

    def around(
        self, section: SampledSection, start: Tensor, keep_tilt: bool, keep_depth: bool = False
    ) -> Matches:
        """Fit from one flat candidate and from many near it, and stay near it."""
        starts = torch.cat([start, _jitter(start.repeat(150, 1, 1), 0.09)])
        rounds = self.rounds
        if keep_tilt:  # the starts' own depths are then the only ones tried, so keep them apart
            normal = normal_of(start).T
            starts[..., :2] -= normal @ normal.T @ starts[..., :2]
            if keep_depth:
                starts[..., 2:] -= normal @ normal.T @ (starts - start)[..., 2:]
            rounds = [replace(each, apart=0.005) for each in rounds]
        matches = self.refine(section, starts, rounds, in_plane=keep_tilt)
        strayed = self.separations(start, matches.candidates, mirrors_count=False)[0]
        return matches.of([int((matches.scores.total - 60 * strayed.square()).argmax())])

    def merge(self, groups: Sequence[Matches]) -> Matches:
        """Pool finished matches of one section, without duplicates."""
        if len(groups) == 1:
            return groups[0]
        fitter = groups[0].fitter
        candidates, scores = fitter.fit(torch.cat([group.candidates for group in groups]), 0)
        everything = Round(fitter.detail, 0, len(candidates), self.rounds[-1].apart)
        return self._best_distinct(Matches(candidates, scores, fitter), everything)

    def separations(
        self, candidates: Tensor, others: Tensor | None = None, mirrors_count: bool = True
    ) -> Tensor:
        """Return how far each candidate puts the tissue from where each other does, in radii.

        In a symmetric atlas, a plane and its mirror image count as one, if `mirrors_count`.
        """

        def moments(each: Tensor) -> Tensor:
            flat = each[..., :3] * each.new_tensor([0.5**0.5, 0.5**0.5, 1])
            flat[..., 2] -= flat.new_tensor(self.field.middle)
            return flat

        own, theirs = moments(candidates), moments(candidates if others is None else others)
        distances = torch.cdist(own.flatten(1), theirs.flatten(1))
        if mirrors_count and self.field.mirror_axis is not None:
            theirs[:, self.field.mirror_axis] *= -1
            distances = distances.minimum(torch.cdist(own.flatten(1), theirs.flatten(1)))
        return distances / radius_of(candidates)[:, None]

    def _turn_face_up(self, candidates: Tensor) -> Tensor:
        """Mirror, in the tissue's midline, the flat candidates that are not on the assumed face."""
        if self._face is None:
            return candidates
        sideways = int(np.abs(self._face).argmin())
        mirrored = candidates.clone()
        mirrored[:, sideways] *= -1
        mirrored[:, sideways, 2] += self.field.tissue.shape[sideways] - 1
        is_up = normal_of(candidates) @ candidates.new_tensor(self._face) > 0
        return candidates.where(is_up[:, None, None], mirrored)

    def _fit_suggestions(
        self, section: SampledSection, proposals: Sequence[Proposals], suggested: Sequence[Plane]
    ) -> Iterator[Matches]:
        """Fit other models' planes apart from the bank's, so that they reach the final ranking."""
        if suggested:
            starts = self.starts(section, suggested)
            starts = torch.cat([starts, _jitter(starts[:1].repeat(12, 1, 1), 0.04)])
            rounds = [replace(each, keep=3, rivals=len(suggested)) for each in self.rounds[1:]]
            yield self.refine(section, starts, rounds)
        for planes in proposals:
            rounds = [replace(each, keep=max(each.keep // 8, 2), rivals=2) for each in self.rounds]
            yield self.refine(section, self.starts_near(section, planes), rounds)

    def _attempts(
        self, section: SampledSection, guided: bool, progress: Progress
    ) -> Iterator[tuple[SampledSection, Tensor, list[Round]]]:
        """Yield starts and their rounds, from the likeliest kind of section to the least likely."""
        bank = bank_of(self.field, self.axis, progress)
        anywhere = self.axis is None
        whole = bank.search(section, whole_guesses(section), 3000 if anywhere else 500)
        if guided:
            brief = [
                replace(each, keep=each.keep // 3, rivals=max(each.rivals // 2, 4))
                for each in self.rounds
            ]
            yield section, whole[:200], brief
        yield section, whole[:700], self.rounds
        if self._is_brief:
            return
        # A brain's outline includes its pale fibre tracts, so its mask must stay generous.
        generous = None
        if not self.stiff and (strong := without_haze(section.tissue)) is not None:
            generous, section = section, SampledSection(strong)
            whole = bank.search(section, whole_guesses(section), 3000)
            yield section, whole[:700], self.rounds
        torn = bank.search(section, torn_guesses(section), 6000 if anywhere else 900)
        yield section, torn[:1500], self.rounds
        if not self.stiff:
            # A bent section's right start looks poor until it is allowed to bend.
            flexible = replace(self.rounds[0], detail=_FLEXIBLE_DETAIL, steps=4)
            yield section, whole, [flexible, *self.rounds[1:]]
        if len(torn) > 1500:
            yield section, torn[1500:], self.rounds
        if generous and section.tissue.mask.sum() < 0.7 * generous.tissue.mask.sum():
            yield generous, bank.search(generous, torn_guesses(generous), 1000), self.rounds

    def _is_clear(self, matches: Matches, expected: Tensor | None) -> bool:
        """Tell whether to stop: the best is excellent, or good and what another model expected."""
        scores = matches.scores
        rivals = scores.total[self.separations(matches.candidates)[0] > RIVAL_RADII]
        lead = scores.total[0] - rivals.max() if len(rivals) else torch.inf
        if expected is not None:
            gap = self.separations(matches.candidates[:1], expected)
            if gap < RIVAL_RADII and scores.gradient_match[0] > _FAIR_MATCH and lead > _FAIR_LEAD:
                return True
        return bool(scores.gradient_match[0] > _CLEAR_MATCH and lead > _CLEAR_LEAD)

    def _restart_nearby(self, matches: Matches) -> Matches:
        """Restart from around the best few, while that helps: a bent fit often stops half right."""
        section = matches.fitter.section
        flexible = Fitter(self.field, section, _FLEXIBLE_DETAIL)
        rounds = [Round(_FLEXIBLE_DETAIL, 6, 40, 0.06, 10), *self.rounds[1:]]
        for seed in range(3):
            leaders = flexible.adopt(matches.candidates[:5], matches.fitter).repeat(50, 1, 1)
            perturbed = _jitter(leaders, 0.12, seed)
            perturbed[..., 3:] = _jitter(leaders, 0.4, seed)[..., 3:]
            before = matches.scores.total[0]
            matches = self.merge([self.refine(section, perturbed, rounds, flexible), matches])
            if matches.scores.total[0] < before + 3 or self._is_clear(matches, None):
                break
        return matches

    def _try_mirrors(self, matches: Matches) -> Matches:
        """Try the best plane's mirror images: an embryo's other side can pass for the right one.

        A curled body has no single midline, so many mirrors near the section are tried.
        """
        best = matches.candidates[0, :, :3]
        offsets = torch.linspace(-1.3, 1.3, 14).to(best) * radius_of(best[None])
        normals = best.new_tensor(spread_normals(None)).repeat_interleave(len(offsets), dim=0)
        heights = normals @ best
        heights[:, 2] = offsets.repeat(len(normals) // len(offsets))
        mirrors = best - 2 * normals[:, :, None] * heights[:, None]
        # Mirrors in the section's own plane give the same plane back.
        mirrors = mirrors[self.separations(best[None], mirrors)[0] > RIVAL_RADII]
        screening = replace(self.rounds[0], steps=0, keep=400, rivals=0)
        rounds = [screening, *(replace(each, keep=each.keep // 2) for each in self.rounds)]
        return self.merge([matches, self.refine(matches.fitter.section, mirrors, rounds)])

    def _best_distinct(self, matches: Matches, current: Round) -> Matches:
        totals = matches.scores.total.nan_to_num(-1e9)
        order = totals.argsort(descending=True, stable=True)[:700]
        gaps = self.separations(matches.candidates[order]).cpu().numpy()
        kept = distinct(gaps, current.apart)[: current.keep]
        kept += distinct(gaps, RIVAL_RADII)[: current.rivals]
        return matches.of(order[sorted(set(kept))].tolist())


def _jitter(candidates: Tensor, radii: float, seed: int = 0) -> Tensor:
    noise = torch.randn(candidates.shape, generator=torch.Generator().manual_seed(seed))
    return candidates + radii * radius_of(candidates)[:, None, None] * noise.to(candidates.device)


def _planes(field: Field, section: SampledSection, candidates: Tensor) -> list[Plane]:
    matrices = candidates[..., :3].double().cpu().numpy() * field.cell_um
    matrices[..., 2] += field.origin_um
    return [Plane.of(matrix @ section.from_full) for matrix in matrices]


def distinct(separations: Array, apart: float) -> list[int]:
    """Return, in order, the candidates that lie `apart` from all those returned before them."""
    covered = np.zeros(len(separations), bool)
    kept = []
    for rank, row in enumerate(separations):
        if not covered[rank]:
            kept.append(rank)
            covered |= row < apart
    return kept
