"""Choosing an eye's reference, and finding for each other image a picture that it matches."""

import datetime
from collections.abc import Generator, Iterable, Iterator, Sequence
from itertools import chain, groupby
from pathlib import Path

from ...base.paths import absolute
from ...base.progress import Progress, portion, silent
from ...base.types import XY
from ...data.registration import Side
from ...project import provenance
from ...project.eye import Eye
from ...project.frame.links import Links, join_into_trees
from ...project.frame.study_eye import StudyEye
from ...project.project import Project
from ...project.sources import has_changed, is_missing
from ..eyes import register
from ..listing import listed_eyes
from ..pairs import Pair
from ..study.subjects import with_known_subjects
from .anchors import anchors_alike, anchors_to_try
from .loops import cross_check
from .pictures import as_photograph, has_marks_on_photograph, rank_as_reference, register_on
from .strangers import explain_mismatch

_ROUNDS = 4
_MOST_REFERENCES_TRIED = 3
"""These keep the work for each image bounded, however many the eye has."""
_FAILURES_OF_A_STRAY = 2
"""A reference that so many images fail to match, and none matches, gives way to another."""
_NOTHING_TO_JOIN = (
    "The pictures that it could join are missing, or have changed. Bring them back, or relink them."
)


def new_images(
    project: Project,
    paths: Iterable[str | Path],
    *,
    subject: str,
    side: Side,
    visit: str = "",
    date: datetime.date | None = None,
    modality: str = "",
    scan_mm: XY | None = None,
) -> list[Eye]:
    """Make images of one eye with unused ids, one for each series. They are not joined yet."""
    rows = [
        Pair(absolute(path), None, scan_mm, None, side, subject, "", visit, date, modality, True)
        for path in paths
    ]
    return _with_new_ids(project, with_known_subjects(project, listed_eyes(rows, None)))


def photographs_as_images(project: Project, study_eye: StudyEye) -> list[Eye]:
    """Make an image of each photograph that only pairs name, so that the pairs can be joined."""
    listed = {image.picture_key for image in study_eye.images if image.joins}
    pairs = [image for image in study_eye.images if not image.joins and image.fundus_size]
    firsts = {pair.photograph_key: pair for pair in reversed(pairs)}
    return _with_new_ids(
        project,
        [
            Eye(
                id="",
                source=pair.fundus or pair.source.replace(picture_size=pair.fundus_size),
                joins=True,
                subject=pair.subject,
                side=study_eye.side,
                visit=pair.visit,
                date=pair.date,
                vessel_weights=pair.vessel_weights,
            )
            for pair in pairs
            if firsts[pair.photograph_key] is pair and pair.photograph_key not in listed
        ],
    )


def join_images(
    images: Sequence[Eye], progress: Progress = silent, fellow: Sequence[Eye] = ()
) -> list[Eye]:
    """Join the images of one eye, and return those that changed.

    Images that are surely joined already, pairs, and all that a person has worked on stay as they
    are. `fellow` are the images of the subject's other eye, which help to explain a mismatch.
    """
    return [*{image.id: image for image in join_one_by_one(images, progress, fellow)}.values()]


def join_one_by_one(
    images: Sequence[Eye], progress: Progress = silent, fellow: Sequence[Eye] = ()
) -> Iterator[Eye]:
    """Yield each image of `join_images` whenever it changes, while its pictures are at hand."""
    return _Joining([image.alone() for image in images], fellow, progress).run()


class _Joining:
    """Grows a tree from the likeliest reference, and from another if most images fail to join."""

    def __init__(self, images: Sequence[Eye], fellow: Sequence[Eye], progress: Progress) -> None:
        ordered = StudyEye("", None, images).images
        self._images = {image.id: image.alone() for image in ordered}
        self._fellow, self._progress = fellow, progress
        self._to_do = sum(image.joins and image.base is None for image in images) or 1
        self._tried: set[str] = set()
        self._seeds: set[str] = set()
        self._earlier_roots = {image.id for image in images if image.is_root}
        self._trees: list[Links] | None = None
        # A file that is away, or is another picture now, says nothing about what matches it.
        self._out_of_reach = {
            image.id
            for image in images
            if image.joins
            and image.base
            and (is_missing(image.source) or has_changed(image.source))
        }

    def run(self) -> Iterator[Eye]:
        yield from self._restore()
        best: Eye | None = None
        for _ in range(_MOST_REFERENCES_TRIED):
            settled = self._surely_joined(best) if best else []
            left = self._free(settled)
            if best and (best.is_reference or len(left) <= len(settled)):
                break
            seed = yield from self._seed(left if best else list(self._images.values()))
            if seed is None:
                break
            yield from self._grow(seed, settled, is_on_trial=not seed.is_reference)
            if len(self._surely_joined(seed)) > len(settled):
                best = seed
        if best:
            yield from self._grow(best, [])
            yield from self._join_to_fixed_roots(best)
            yield from self._explain_the_rest(best)

    def _restore(self) -> Iterator[Eye]:
        """Register on its earlier photograph each image that work, or other images, rest on.

        Joined afresh, it might come to lie on an image that lies on it.
        """
        # One that is restored rests on its own photograph in turn.
        while image := next(filter(self._needs_restoring, self._images.values()), None):
            yield (image := self._keep(register(image, self._step(image))))
            if image.base is None and image.size and not _is_tied(image):
                yield self._keep(register_on(image, None, self._step(image)))

    def _needs_restoring(self, image: Eye) -> bool:
        if not image.joins or image.automatic or image.locked:
            return False
        return _is_tied(image) or any(i.base or _is_tied(i) for i in self._lying_on(image))

    def _seed(self, among: Sequence[Eye]) -> Generator[Eye, None, Eye | None]:
        """Return the image to join the others to. One that is not joined is laid on itself."""
        trees = {each.id: self._surely_joined(each) if each.base else [] for each in among}
        # Scans whose photograph was removed or excluded offer nothing to join.
        sizes = {each.id: len(trees[each.id]) * _has_anchor(trees[each.id]) for each in among}

        def standing(image: Eye) -> tuple[bool, bool, int, bool]:
            is_new = image.id not in self._earlier_roots
            is_top = image.is_on_itself and image.size
            return not image.is_reference, is_new, -sizes[image.id], not is_top

        fit = [i for i in among if i.joins and not i.excluded and i.id not in self._seeds]
        # Ranking opens the files, so it is done only among equals, and only if it comes to that.
        ties = (list(equals) for _, equals in groupby(sorted(fit, key=standing), standing))
        ranked = (sorted(each, key=rank_as_reference) if each[1:] else each for each in ties)
        for image in chain.from_iterable(ranked):
            self._seeds.add(image.id)
            is_joined = sizes[image.id] > 1 or image.is_root
            if not is_joined and not self._is_fixed(image):
                image = self._keep(register_on(image, None, self._step(image)))
                yield image
            if image.base:
                return image
        return None

    def _grow(self, seed: Eye, taken: Sequence[Eye], is_on_trial: bool = False) -> Iterator[Eye]:
        """Join each free image to a picture in the seed's tree. A new picture may admit more."""
        for _ in range(_ROUNDS):
            joined = self._surely_joined(seed)
            before = len(joined)
            for failures, image in enumerate(self._free([*joined, *taken])):
                if is_on_trial and len(joined) == 1 and failures == _FAILURES_OF_A_STRAY:
                    return
                if _is_among(image, joined):
                    continue  # It came along with the picture that it lies on.
                result = self._join(image, seed)
                if result is image:
                    continue
                yield self._keep(result)
                if _is_among(result, joined := self._surely_joined(seed)):
                    others = anchors_alike(result, self._at_hand(joined))
                    checked = cross_check(result, others, self._tree_of(seed), self._step(image))
                    yield self._keep(checked)
            if len(joined) == before:
                break

    def _join_to_fixed_roots(self, best: Eye) -> Iterator[Eye]:
        """Join the tree to a picture that cannot move to it, such as an accepted one."""
        for other in list(self._images.values()):
            tree = self._tree_of(best).images
            if not other.is_root or _is_among(other, tree) or not self._is_fixed(other):
                continue
            for root in (each for each in tree if each.is_root and not self._is_fixed(each)):
                if (result := self._join(root, other)) is not root:
                    yield self._keep(result)
                    yield from self._grow(best, [])

    def _join(self, image: Eye, seed: Eye) -> Eye:
        """Return the image on the first picture that it surely matches, or else on the best."""
        joined = self._at_hand(self._surely_joined(seed))
        anchors = anchors_to_try(image, seed, joined, self._tree_of(seed))
        if not anchors and image.automatic is None:
            return image.with_failure(_NOTHING_TO_JOIN)
        untried = [each for each in anchors if _attempt(image, each) not in image.mismatches]
        best, mismatches = image, list(image.mismatches)
        for anchor in untried:
            tried = register_on(image, as_photograph(anchor), self._step(image))
            if tried.size is None:  # Its own file cannot be read, which is no mismatch.
                return image if image.base else tried.replace(fundus=image.fundus, mismatches=())
            if tried.fit_verdict().status == "ok":
                return tried.replace(mismatches=())
            mismatches.append(_attempt(tried, anchor))
            if _merit(tried) > _merit(best) and not best.is_root:
                best = tried
        is_same = best is image and len(mismatches) == len(image.mismatches)
        return image if is_same else best.replace(mismatches=mismatches)

    def _explain_the_rest(self, reference: Eye) -> Iterator[Eye]:
        """Say of each image that was tried in vain whose it seems to be."""
        joined = self._surely_joined(reference)
        anchors = [each for each in self._at_hand([reference, *joined]) if each.is_anchor]
        if not anchors:
            return
        for image in self._free(joined):
            if image.id not in self._tried or image.size is None:
                continue
            is_in_use = len(self._tree_of(image).images) > 1 or has_marks_on_photograph(image)
            if image.is_root and is_in_use:
                continue
            if image.is_root:
                # It was tried as the reference. A person may still place it on the true one.
                stray = register_on(image, as_photograph(anchors[0]), self._step(image))
                image = stray.replace(mismatches=image.mismatches)
            if image.fit_verdict().status != "ok":
                image = explain_mismatch(image, reference, self._fellow, self._step(image))
            yield self._keep(image)

    def _surely_joined(self, seed: Eye) -> list[Eye]:
        seed, tree = self._images[seed.id], self._tree_of(seed)
        verdicts = ((i, tree.fit_between(i.own_key, seed.picture_key)) for i in tree.images)
        return [image for image, status in verdicts if status == "ok" or image.id == seed.id]

    def _tree_of(self, image: Eye) -> Links:
        if self._trees is None:
            self._trees = join_into_trees(list(self._images.values()))
        return next(t for t in self._trees if _is_among(image, t.images))

    def _free(self, taken: Sequence[Eye]) -> list[Eye]:
        ids = {image.id for image in taken}
        others = (each for each in self._images.values() if each.joins and each.id not in ids)
        return [each for each in others if not self._is_fixed(each)]

    def _is_fixed(self, image: Eye) -> bool:
        """Whether it must stay on its photograph. A scan that moves takes its own picture away."""
        if image.id in self._out_of_reach or _is_tied(image):
            return True
        return image.is_root and not image.is_picture and any(map(_is_tied, self._lying_on(image)))

    def _lying_on(self, image: Eye) -> list[Eye]:
        """Return the other images that name its file, which need not have been read yet."""
        file = image.source.path, image.source.scene
        others = (each for each in self._images.values() if each.joins and not each.is_on_itself)
        return [
            each
            for each in others
            if each.fundus and (each.fundus.path, each.fundus.scene) == file and each.id != image.id
        ]

    def _at_hand(self, images: Iterable[Eye]) -> list[Eye]:
        return [image for image in images if image.id not in self._out_of_reach]

    def _keep(self, image: Eye) -> Eye:
        self._images[image.id], self._trees = image, None
        return image

    def _step(self, image: Eye) -> Progress:
        self._tried.add(image.id)
        done = min(len(self._tried) - 1, self._to_do - 1) / self._to_do
        part = portion(self._progress, done, done)
        return lambda fraction, _: part(fraction, f"Matching {image.id}")


def _attempt(image: Eye, anchor: Eye) -> str:
    """Name a try, so that it is not made again unless a file, a setting or the engine changes."""
    return provenance.input_hash(image.replace(fundus=None), anchor.picture_key)


def _merit(image: Eye) -> tuple[bool, bool, float]:
    confidence = image.automatic.verdict.confidence if image.automatic else 0
    return image.automatic is not None and image.size is not None, bool(image.base), confidence


def _is_among(image: Eye, images: Iterable[Eye]) -> bool:
    return any(each.id == image.id for each in images)


def _is_tied(image: Eye) -> bool:
    """Whether a person's work lies in its photograph's pixels, or they have settled it."""
    takes_marks_along = image.is_root and image.is_picture
    is_marked = has_marks_on_photograph(image) and not takes_marks_along
    return image.is_held or image.excluded or is_marked


def _has_anchor(images: Iterable[Eye]) -> bool:
    return any(image.is_anchor and not image.excluded for image in images)


def _with_new_ids(project: Project, images: Sequence[Eye]) -> list[Eye]:
    ids = project.new_ids("eye", len(images))
    return [image.replace(id=new) for image, new in zip(images, ids, strict=True)]
