"""The tree that an eye's registrations form, and how far each path through it can be trusted."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ...base.types import Mask, Points, Size
from ...data.verdict import Status, Verdict
from ...geometry.pixels import pixel_grid
from ...geometry.stages import Affine
from ...geometry.transform import Transform
from ..eye import CrossCheck, Eye

NOT_JOINED = Verdict(status="failed", message="The two images are not joined to each other.")

_OPEN_LOOP = 0.01
"""Of a picture's width: about 130 µm, and three times what two right registrations leave."""
_ZOOM_SAMPLES = (9, 9)
_RANKS = {"failed": 0, "check": 1, "ok": 2}
_IDENTITY = Affine.of(np.eye(3))


@dataclass(frozen=True, eq=False)
class Link:
    """An image's registration on its photograph, which can be crossed either way."""

    image: Eye
    forwards: Transform

    @cached_property
    def backwards(self) -> Transform:
        return self.forwards.inverse()

    @cached_property
    def verdict(self) -> Verdict:
        return self.image.fit_verdict()


@dataclass(frozen=True)
class Step:
    """One crossing of a link."""

    link: Link
    is_forwards: bool

    @property
    def transform(self) -> Transform:
        return self.link.forwards if self.is_forwards else self.link.backwards

    @property
    def end(self) -> str:
        image = self.link.image
        return image.photograph_key if self.is_forwards else image.own_key


class Links:
    """Images that are joined to each other. Their pixels are named by keys, as `Eye.own_key`."""

    def __init__(self, images: Sequence[Eye], links: Iterable[Link]) -> None:
        self.images = tuple(images)
        self.sizes: dict[str, Size] = {}
        for image in images:
            if image.fundus_size and image.base:
                self.sizes[image.photograph_key] = image.fundus_size
            if image.size:
                self.sizes[image.own_key] = image.size
        self._steps: dict[str, list[Step]] = defaultdict(list)
        for link in links:
            self._steps[link.image.own_key].append(Step(link, True))
            self._steps[link.image.photograph_key].append(Step(link, False))
        self._paths: dict[str, dict[str, tuple[Step, ...]]] = {}

    @property
    def included(self) -> tuple[Eye, ...]:
        """The images that may give the fovea and the scale: those not excluded, unless all are."""
        return tuple(image for image in self.images if not image.excluded) or self.images

    def path(self, start: str, end: str) -> tuple[Step, ...] | None:
        """Return the steps from one image's pixels to another's, or None if they are not joined."""
        if start not in self._paths:
            paths: dict[str, tuple[Step, ...]] = {start: ()}
            reached = [start]
            for key in reached:
                for step in self._steps.get(key, ()):
                    if step.end not in paths:
                        paths[step.end] = (*paths[key], step)
                        reached.append(step.end)
            self._paths[start] = paths
        return self._paths[start].get(end)

    def transform(self, start: str, end: str) -> Transform | None:
        """Return the map from one image's pixels to another's, or None if they are not joined."""
        if (path := self.path(start, end)) is None:
            return None
        stages = [stage for step in path for stage in step.transform.stages]
        return Transform(source="scan_px", target="fundus_px", stages=(*stages, _IDENTITY))

    def carry(self, points: ArrayLike, start: str, end: str) -> Points:
        """Carry (..., 2) points from one image's pixels to another's. NaN marks no result."""
        carried = np.array(points, float)
        if (path := self.path(start, end)) is None:
            return np.full(carried.shape, np.nan)
        for step in path:
            carried = step.transform(carried)
        return carried

    def is_inside(self, points: Points, key: str) -> Mask:
        """Say which of (..., 2) points lie within an image's edges."""
        size = self.sizes.get(key, (0, 0))
        return np.asarray(((points >= -0.5) & (points <= np.subtract(size, 0.5))).all(axis=-1))

    def verdict(self, start: str, end: str) -> Verdict:
        """Return the status of the weakest link between two images."""
        if (path := self.path(start, end)) is None:
            return NOT_JOINED
        verdicts = [self.link_verdict(step.link) for step in path]
        return weakest(verdicts) if verdicts else Verdict(status="ok", confidence=1)

    def fit_between(self, start: str, end: str) -> Status:
        """Return the same status by the registrations alone, whatever the loops say."""
        if (path := self.path(start, end)) is None:
            return "failed"
        return weakest(step.link.verdict for step in path).status if path else "ok"

    def link_verdict(self, link: Link) -> Verdict:
        """Return a link's own status, which is doubtful if it lies on a loop that stays open."""
        gap = self._open_loops.get(link.image.id)
        if gap is None or link.image.accepted:
            return link.verdict
        message = (
            f"Carried round three or more pictures, a point misses its start by {gap:.0f} px. "
            f"One of their registrations is wrong. {link.verdict.message}"
        )
        confidence = min(link.verdict.confidence, 0.5)
        return Verdict(status="check", confidence=confidence, message=message.strip())

    def loop_gap_px(self, image: Eye, check: CrossCheck) -> float | None:
        """Return how far the tree puts an image from where a second registration put it."""
        carried = self.carry(check.sources, image.own_key, check.onto)
        if self.path(image.own_key, check.onto) is None:
            return None
        gaps = np.linalg.norm(carried - check.targets, axis=1)
        return float(np.median(np.nan_to_num(gaps, nan=check.width_px)))

    @cached_property
    def _open_loops(self) -> dict[str, float]:
        """The gap of the loop that each suspect lies on. A closed loop clears all its links."""
        suspects: dict[str, float] = {}
        cleared: set[str] = set()
        for image in self.images:
            for check in image.cross_checks:
                if (gap := self.loop_gap_px(image, check)) is None:
                    continue
                ids = [step.link.image.id for step in self.path(image.own_key, check.onto) or ()]
                if gap <= _OPEN_LOOP * check.width_px:
                    cleared.update(ids)
                else:
                    suspects |= dict.fromkeys(ids, gap)
        return {each: gap for each, gap in suspects.items() if each not in cleared}


def weakest(verdicts: Iterable[Verdict]) -> Verdict:
    """Return the least trusted of some verdicts."""
    return min(verdicts, key=lambda verdict: (_RANKS[verdict.status], verdict.confidence))


def join_into_trees(images: Sequence[Eye]) -> list[Links]:
    """Split images into those that are joined to each other, each group in the given order."""
    links = [Link(image, transform) for image in images if (transform := image.transform())]
    groups: dict[str, str] = {}

    def group_of(key: str) -> str:
        while key in groups:
            key = groups[key]
        return key

    # Where links close a loop, the tree leaves out the least trusted, and a person's last.
    if len(links) > 1:
        links.sort(key=lambda link: (-_RANKS[link.verdict.status], not link.image.edited))
    tree = []
    for link in links:
        own, photograph = group_of(link.image.own_key), group_of(link.image.photograph_key)
        if own != photograph:
            groups[own] = photograph
            tree.append(link)
    members: dict[str, list[Eye]] = defaultdict(list)
    for image in images:
        # A pair with no result can still be drawn on, and its photograph may be joined.
        is_loose_pair = not image.joins and image.base is None
        members[group_of(image.photograph_key if is_loose_pair else image.own_key)].append(image)
    return [
        Links(joined, (link for link in tree if group_of(link.image.own_key) == group))
        for group, joined in members.items()
    ]


def zoom_between(links: Links, around: Points, start: str, end: str) -> float | None:
    """Return how many of `end`'s pixels one of `start`'s spans, within four corners on `start`.

    It is fitted over the whole area, since a warp is least sure at its corners.
    """
    shares = (pixel_grid(_ZOOM_SAMPLES).reshape(-1, 2) + 0.5) / _ZOOM_SAMPLES
    here = around[0] + shares * (around[2] - around[0])
    there = links.carry(here, start, end)
    known = np.isfinite(there).all(axis=1)
    if known.mean() < 0.5:
        return None
    slopes = np.linalg.lstsq(np.c_[here[known], np.ones(known.sum())], there[known])[0][:2]
    return math.sqrt(abs(np.linalg.det(slopes))) or None
