"""Which of an eye's joined pictures another image is tried on, and in what order."""

from collections.abc import Sequence

import numpy as np

from ...base.types import Points
from ...geometry.pixels import corners
from ...project.eye import Eye
from ...project.frame.links import Links

_MOST_TRIES = 10
_TRIES_A_VIEW = 2
"""A second picture of one view may be clearer than the first. A third seldom helps."""
_SAME_VIEW = 0.15
"""The share of their width by which two pictures' corners may differ."""


def anchors_alike(image: Eye, joined: Sequence[Eye]) -> list[Eye]:
    """Return the other pictures, each once: those of its modality first, then its visit's."""
    anchors: dict[str, Eye] = {}
    for each in joined:
        if each.is_anchor and each.id != image.id and not each.excluded:
            anchors.setdefault(each.picture_key, each)
    return sorted(
        anchors.values(),
        key=lambda anchor: (
            anchor.modality.casefold() != image.modality.casefold(),
            (anchor.visit, anchor.date) != (image.visit, image.date),
        ),
    )


def anchors_to_try(image: Eye, reference: Eye, joined: Sequence[Eye], tree: Links) -> list[Eye]:
    """Return the reference, and then pictures that each offer another modality or field."""
    home = reference.picture_key
    alike = sorted(anchors_alike(image, joined), key=lambda anchor: anchor.picture_key != home)
    chosen: list[tuple[Eye, Points]] = []
    for anchor in alike:
        key = anchor.picture_key
        outline = tree.carry(corners(tree.sizes[key]), key, home)
        repeats = sum(
            other.modality.casefold() == anchor.modality.casefold() and _is_same_view(outline, seen)
            for other, seen in chosen
        )
        if repeats < _TRIES_A_VIEW:
            chosen.append((anchor, outline))
        if len(chosen) == _MOST_TRIES:
            break
    return [anchor for anchor, _ in chosen]


def _is_same_view(first: Points, second: Points) -> bool:
    return bool(np.abs(first - second).max() <= _SAME_VIEW * np.ptp(first, axis=0).max())
