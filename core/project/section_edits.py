"""A person's corrections to a section's placement, as pure functions.

Each returns a new section. With `piece`, the index of one of its pieces, it changes that piece
and leaves the rest of the section alone.
"""

from collections.abc import Collection, Sequence

import numpy as np

from ..atlas.placing.doubts import DOUBTFUL, hint_doubts
from ..atlas.sides import midline_mirror
from ..atlas.volume import Atlas
from ..base.errors import FitError
from ..base.types import XY, Array
from ..data.placement import Piece, Placement
from ..data.verdict import Verdict
from ..geometry.pixels import rotation
from ..geometry.stages import Affine, Plane
from ..geometry.transform import Transform, flat_section
from .section import Section

_SAME_PLANE = 0.03  # of the image's diagonal
_SAME_ANGLE = np.cos(np.radians(15))


def transform_of(section: Section, piece: int | None = None) -> Transform:
    """Return the transform that an edit starts from."""
    if piece is not None:
        return section.pieces[piece].transform
    transform = section.transform() or section.base
    if transform is None:
        raise FitError("The section has no plane yet. Place it, or start from a standard plane.")
    return transform


def plane_of(section: Section, piece: int | None = None) -> Plane:
    """Return that transform's plane, without fitting the landmarks unless they set it."""
    if piece is None and section.base and not section.landmarks_alone:
        return section.base.plane
    return transform_of(section, piece).plane


def with_transform(section: Section, transform: Transform, piece: int | None = None) -> Section:
    """Put a transform in place of the present one. Landmarks go on refining it."""
    if piece is None:
        return section.replace(manual=transform, landmarks_alone=False)
    pieces = list(section.pieces)
    pieces[piece] = pieces[piece].replace(transform=transform)
    return section.replace(pieces=pieces)


def with_plane(section: Section, plane: Plane, piece: int | None = None) -> Section:
    """Change the plane and keep the warp. Landmarks ride along, so the cut moves as a whole."""
    if piece is not None:
        return with_transform(section, transform_of(section, piece).in_plane(plane), piece)
    if section.base is None:
        return section.replace(manual=flat_section(plane))
    alone = section.landmarks_alone
    before = (transform_of(section) if alone else section.base).surface
    after = before.move_to(plane)
    landmarks = [
        pair.replace(target=after.forward(before.backward(np.array([pair.target])))[0].tolist())
        for pair in section.landmarks
    ]
    return section.replace(manual=section.base.in_plane(plane), landmarks=landmarks)


def move(section: Section, shift: XY, piece: int | None = None) -> Section:
    """Drag the cut over the section by `shift` pixels."""
    return _carry(section, np.eye(2), (0, 0), shift, piece)


def turn(section: Section, degrees: float, about: XY, piece: int | None = None) -> Section:
    """Turn the cut clockwise about a pixel."""
    return _carry(section, rotation(np.radians(degrees)), about, (0, 0), piece)


def scale(section: Section, factors: XY, about: XY, piece: int | None = None) -> Section:
    """Enlarge the cut about a pixel, by one factor along x and one along y."""
    return _carry(section, np.diag(factors), about, (0, 0), piece)


def flip(section: Section, about: XY, piece: int | None = None) -> Section:
    """Mirror the cut in the vertical line through a pixel, as for a section mounted face down."""
    return scale(remove_warp(section, piece), (-1, 1), about, piece)


def remove_warp(section: Section, piece: int | None = None) -> Section:
    """Keep the plane alone. Landmarks are switched off, not deleted."""
    flat = flat_section(plane_of(section, piece))
    return with_transform(section if piece is not None else _landmarks_off(section), flat, piece)


def with_candidate(section: Section, index: int) -> Section:
    """Take one of the automatic candidates. Landmarks, set for another plane, are switched off."""
    automatic = section.automatic
    if automatic is None:
        raise FitError("The section has no candidates yet. Place it first.")
    is_automatic = candidate_in_force(section.replace(manual=None)) == index
    manual = None if is_automatic else flat_section(automatic.candidates[index].plane)
    if manual == section.manual:
        return section
    return _landmarks_off(section).replace(manual=manual, landmarks_alone=False)


def candidate_in_force(section: Section) -> int | None:
    """Return the candidate that the section's plane is, give or take a refinement."""
    if not (section.automatic and section.automatic.candidates and section.base and section.size):
        return None
    plane, middle = section.base.plane, np.array([section.size]) / 2
    reach = _SAME_PLANE * np.linalg.norm(plane.array()[:, :2] @ section.size)
    gaps = {
        index: np.linalg.norm(candidate.plane.forward(middle) - plane.forward(middle))
        for index, candidate in enumerate(section.automatic.candidates)
        if ((_directions(candidate.plane) * _directions(plane)).sum(axis=0) > _SAME_ANGLE).all()
    }
    return min((index for index in gaps if gaps[index] < reach), key=gaps.__getitem__, default=None)


def split_off(section: Section, outline: Sequence[XY]) -> Section:
    """Give the tissue within an outline a plane of its own, at first the section's."""
    names = {piece.name for piece in section.pieces}
    name = next(n for i in range(len(names) + 1) if (n := f"Piece {i + 1}") not in names)
    piece = Piece(name=name, outline=tuple(outline), transform=transform_of(section))
    return section.replace(pieces=(*section.pieces, piece))


def rejoin(section: Section, piece: int) -> Section:
    """Return a piece to the section's own plane."""
    return section.replace(pieces=section.pieces[:piece] + section.pieces[piece + 1 :])


def reset_corrections(section: Section) -> Section:
    """Return to the automatic result. Landmarks are switched off, not deleted."""
    return _landmarks_off(section).replace(manual=None, landmarks_alone=False, pieces=())


def clear_placement(section: Section) -> Section:
    """Drop all that holds in one atlas only. Settings, masks and annotations stay."""
    lost = {"automatic", "manual", "landmarks", "landmarks_alone", "pieces", "ticks", "flipped"}
    lost |= {"accepted", "locked"}
    return Section(**{name: value for name, value in section if name not in lost})


def swap_sides(section: Section, atlas: Atlas) -> Section:
    """Reflect everything through a symmetric atlas's midline.

    The fit is as good as before, so the status stays. `flipped` records the choice, and later
    placements keep to it.
    """
    return in_new_frame(section, midline_mirror(atlas)).replace(flipped=not section.flipped)


def in_new_frame(section: Section, matrix: Array) -> Section:
    """Carry all of a section's atlas positions through a 3 x 4 affine matrix."""
    return section.replace(
        automatic=section.automatic and _map_placement(section.automatic, matrix),
        manual=section.manual and _map_transform(section.manual, matrix),
        landmarks=[
            pair.replace(target=(matrix @ (*pair.target, 1)).tolist()) for pair in section.landmarks
        ],
        pieces=[p.replace(transform=_map_transform(p.transform, matrix)) for p in section.pieces],
    )


def setting_doubts(section: Section, atlas: Atlas) -> list[str]:
    """Return what the pixel size and the ticks say against the transform in force."""
    transform, size = section.transform(), section.size
    return hint_doubts(section.hints, atlas, transform, size) if transform and size else []


def change_settings(section: Section, atlas: Atlas, **settings: object) -> Section:
    """Set ticks or a pixel size. If they contradict the placement, it stops being `ok`."""
    changed = section.replace(**settings)
    doubts = setting_doubts(changed, atlas)
    if set(doubts) <= set(setting_doubts(section, atlas)):
        return changed
    automatic = changed.automatic
    if automatic and (automatic.verdict.status == "ok" or _is_only_partly_doubtful(automatic)):
        verdict = Verdict(status="check", confidence=DOUBTFUL, message=" ".join(doubts))
        automatic = automatic.replace(verdict=verdict)
    return changed.replace(automatic=automatic, accepted=False, judgement=None)


def renumber(sections: Sequence[Section], moved_ids: Collection[str]) -> list[Section]:
    """Give the sections that were moved in a series numbers between their new neighbours'."""
    fixed = {
        place: section.number
        for place, section in enumerate(sections)
        if section.id not in moved_ids and section.number is not None
    }
    if len(fixed) < 2:
        return list(sections)
    places, numbers = list(fixed), list(fixed.values())
    beyond = len(sections) * np.median(np.diff(numbers) / np.diff(places))
    places = [places[0] - len(sections), *places, places[-1] + len(sections)]
    numbers = [numbers[0] - beyond, *numbers, numbers[-1] + beyond]
    result = list(sections)
    for place, section in enumerate(sections):
        if section.id in moved_ids and section.number is not None:
            after = int(np.searchsorted(places, place))
            low, high = sorted(numbers[after - 1 : after + 1])
            if not low < section.number < high:
                result[place] = section.replace(number=float(np.interp(place, places, numbers)))
    return result


def _map_placement(placement: Placement, matrix: Array) -> Placement:
    return placement.replace(
        transform=placement.transform and _map_transform(placement.transform, matrix),
        candidates=[
            candidate.replace(plane=candidate.plane.mapped(matrix))
            for candidate in placement.candidates
        ],
    )


def _map_transform(transform: Transform, matrix: Array) -> Transform:
    return transform.mapped(matrix)


def _is_only_partly_doubtful(placement: Placement) -> bool:
    return placement.trust is not None and placement.trust.sole_message is not None


def _directions(plane: Plane) -> Array:
    steps = plane.array()[:, :2]
    return np.asarray(steps / np.linalg.norm(steps, axis=0))


def _landmarks_off(section: Section) -> Section:
    return section.replace(landmarks=[pair.replace(active=False) for pair in section.landmarks])


def _carry(section: Section, linear: Array, about: XY, shift: XY, piece: int | None) -> Section:
    """Move what the cut shows at each pixel `p` to `linear @ (p - about) + about + shift`."""
    back = np.linalg.inv(linear)
    undo = Affine.of(np.column_stack([back, about - back @ np.add(about, shift)]))
    return with_plane(section, plane_of(section, piece).after(undo), piece)
