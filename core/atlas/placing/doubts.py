"""What a person's ticks and pixel size say against a placement, whatever its picture shows."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from ...base.types import Array, Size
from ...data.placement import Hints, Piece, Ticks
from ...data.verdict import Verdict
from ...geometry.stages import Plane
from ...geometry.transform import Transform
from ...geometry.trust import MOST_DOUBTFUL_SHARE, LocalTrust
from ..display.cut import cut_through
from ..ticks import drawn_structures, tick_tolerance_um
from ..volume import Atlas

DOUBTFUL = 0.5
"""The most confidence that a placement keeps once anything speaks against it."""

_PLAUSIBLE_SCALES = (0.6, 1.45)
"""A specimen's size over the atlas's. Paraffin shrinks tissue by a third; little swells it."""
_LEAST_SEEN = 12
"""A person may well overlook a structure that covers fewer samples of the cut than this."""
_MOST_NAMED = 3


def broken_ticks(
    atlas: Atlas,
    ticks: Ticks,
    transform: Transform,
    size: Size,
    pieces: Sequence[Piece] = (),
    exact: bool = False,
) -> Ticks:
    """Return the ticks that the cut through a transform contradicts.

    No plane is exact, so a tick holds if it does in any cut nearby, unless `exact`. But the cut
    itself must show one of the present structures. A tick on one that the atlas does not draw
    says nothing.
    """
    present, absent = drawn_structures(atlas, ticks.present), drawn_structures(atlas, ticks.absent)
    if not (present or absent):
        return Ticks()
    depths = [0.0] if exact else np.linspace(-1, 1, 5) * tick_tolerance_um(atlas)
    areas = np.array([_label_areas(atlas, transform, size, tuple(pieces), at) for at in depths])

    def area_of(structure_id: int) -> Array:
        return np.asarray(areas[:, atlas.structures.covered_by([structure_id])].sum(axis=1))

    shows_any = any(area_of(each)[len(depths) // 2] for each in present)
    return Ticks(
        present=tuple(each for each in present if not (shows_any and area_of(each).any())),
        absent=tuple(each for each in absent if area_of(each).min() >= _LEAST_SEEN),
    )


def count_broken(
    hints: Hints, atlas: Atlas, transform: Transform, size: Size, exact: bool = False
) -> int:
    """Return how many of a section's ticks it would contradict under a transform."""
    broken = broken_ticks(atlas, hints.ticks, transform, size, hints.pieces, exact)
    return len(broken.present) + len(broken.absent)


def tick_doubts(hints: Hints, atlas: Atlas, transform: Transform, size: Size) -> list[str]:
    """Name the ticked structures that a transform of the section contradicts."""
    broken = broken_ticks(atlas, hints.ticks, transform, size, hints.pieces)
    doubts = []
    for ids, verb, ticked in (
        (broken.present, "lacks", "present"),
        (broken.absent, "shows", "absent"),
    ):
        if ids:
            names = "; ".join(atlas.structures.by_id(each).name for each in ids[:_MOST_NAMED])
            more = f" and {len(ids) - _MOST_NAMED} more" if len(ids) > _MOST_NAMED else ""
            doubts.append(f"The plane {verb} what is ticked as {ticked}: {names}{more}.")
    return doubts


def scale_doubts(hints: Hints, atlas: Atlas, plane: Plane) -> list[str]:
    """Say so if the section's pixel size makes it much larger or smaller than the atlas."""
    if not (hints.pixel_um and atlas.calibrated):
        return []
    scale = hints.pixel_um / plane.pixel_um()
    if _PLAUSIBLE_SCALES[0] < scale < _PLAUSIBLE_SCALES[1]:
        return []
    return [
        f"At {hints.pixel_um:g} µm a pixel, the section would be {scale:.2g} times the "
        "atlas's size. Check the pixel size and the plane."
    ]


def hint_doubts(hints: Hints, atlas: Atlas, transform: Transform, size: Size) -> list[str]:
    """Return what the pixel size and the ticks say against a transform."""
    return scale_doubts(hints, atlas, transform.plane) + tick_doubts(hints, atlas, transform, size)


def weigh_trust(verdict: Verdict, trust: LocalTrust) -> tuple[Verdict, LocalTrust]:
    """Forbid `ok` unless nearly all the tissue fits, and note if that is the only doubt."""
    if trust.doubtful_share <= MOST_DOUBTFUL_SHARE:
        return verdict, trust
    doubt = f"{trust.doubtful_share:.0%} of the tissue does not fit the atlas."
    was_ok = verdict.status == "ok"
    message = " ".join([doubt, verdict.message][:: 1 if was_ok else -1]).strip()
    doubted = Verdict(status="check", confidence=min(verdict.confidence, DOUBTFUL), message=message)
    return doubted, trust.replace(sole_message=message if was_ok else None)


def shift_plane(transform: Transform, depth_um: float) -> Transform:
    """Return a section's transform, moved along its plane's normal."""
    plane = transform.plane
    return transform.in_plane(
        plane.replace(origin=(plane.origin + depth_um * plane.normal()).tolist())
    )


@lru_cache(256)
def _label_areas(
    atlas: Atlas, transform: Transform, size: Size, pieces: tuple[Piece, ...], depth_um: float
) -> Array:
    """Count each label's samples in the cut that lies `depth_um` from a placement."""
    shifted = [each.replace(transform=shift_plane(each.transform, depth_um)) for each in pieces]
    labels = cut_through(atlas, shift_plane(transform, depth_um), size, pieces=shifted).labels
    return np.bincount(labels.ravel(), minlength=len(atlas.structures) + 1)
