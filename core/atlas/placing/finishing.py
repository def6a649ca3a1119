"""From a placed plane to a finished result: the fine warp, and a verdict that answers for it."""

from collections.abc import Callable, Sequence

from ...base.progress import Progress, silent
from ...data.placement import Hints, Placement
from ...geometry.landmarks import Landmark
from ...geometry.transform import Transform, flat_section
from ..fine.assembly import Assembly
from ..fine.neighbours import Survey
from ..fine.warp import Warped, assess_mapping, fit_warp
from ..tissue.segmentation import Tissue
from ..volume import Atlas
from .doubts import count_broken, weigh_trust


def add_warp(
    placement: Placement,
    tissue: Tissue,
    atlas: Atlas,
    hints: Hints,
    assembly: Assembly | None = None,
    keep_tilt: bool = False,
    neighbours: Sequence[Survey] = (),
    progress: Progress = silent,
) -> Placement:
    """Return a placement, of the assembly if there is one, with its fine warp and its trust."""
    assert placement.transform is not None

    def broken(transform: Transform) -> int:
        return count_broken(hints, atlas, transform, tissue.size)

    warped = warp_within_ticks(
        tissue, atlas, placement.transform, broken, assembly, (), keep_tilt, neighbours, progress
    )
    verdict, trust = weigh_trust(placement.verdict, warped.trust)
    return placement.replace(
        transform=warped.transform, verdict=verdict, trust=trust, is_reassembled=bool(assembly)
    )


def warp_within_ticks(
    tissue: Tissue,
    atlas: Atlas,
    start: Transform,
    broken: Callable[[Transform], int],
    assembly: Assembly | None,
    landmarks: Sequence[Landmark],
    keep_tilt: bool,
    neighbours: Sequence[Survey] = (),
    progress: Progress = silent,
) -> Warped:
    """Fit the fine warp, unless it or its plane would contradict more ticks than `start` does."""
    rough = start.replace(stages=(assembly.warp, *start.stages)) if assembly else start
    for is_held in dict.fromkeys([keep_tilt, True]):
        warped = fit_warp(tissue, atlas, start, assembly, landmarks, is_held, neighbours, progress)
        planes = [broken(flat_section(each.plane)) for each in (warped.transform, rough)]
        if broken(warped.transform) <= broken(rough) and planes[0] <= planes[1]:
            return warped
    return Warped(rough, assess_mapping(tissue, atlas, rough.plane, rough))
