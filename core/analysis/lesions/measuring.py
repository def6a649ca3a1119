"""An eye's lesions at each visit: their areas, their places and their growth."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

import shapely

from ...data.verdict import Status
from ...project.frame.study_eye import StudyEye
from ...project.specimen import name_key
from .foci import Focus, collect_foci
from .growth import Growth, fit_growth, scale_error, stretch_error_mm2
from .matching import choose_foci, group_by, match_lesions
from .polygons import Area, parts_of
from .sectors import sector_areas

ALL_LESIONS = "All lesions"
_COPY = "It is an untouched copy from {}. Change or confirm it to have it measured."
_NO_SCALE = "Nothing gives the scale of {}. Give one with `registra scale`, or in the window."
_BEYOND_SCALE = "The eye's scale does not hold where it lies on {}."
_UNJOINED = "{} is not joined to this visit's other outlined picture, so it could count twice."
_NO_FOVEA = "The fovea is not confirmed, so there are no sectors and no distance."
_NO_SIDE = "Which eye it is, or which way is up, is not known, so quadrants are left out."
_NO_ERROR = "A registration's error has not been measured, so no uncertainty is given."


@dataclass(frozen=True, eq=False)
class LesionVisit:
    """A lesion at one visit, as one grader outlined it. What is not known is None.

    Attributes
    ----------
    foci
        The outlines that are measured.
    visit, day
        The visit's name, and the days since the eye's first.
    region
        What it covers, in mm from the fovea.
    own_error_mm2, shared_error
        What registration may add: to this visit's area, and as a share of every visit's.
    growth
        Since the first visit at which it was measured.
    area_doubts, doubts, notes
        What speaks against the area, what against the other numbers, and what else to know.
    """

    foci: tuple[Focus, ...]
    visit: str
    day: int | None
    region: Area | None = None
    own_error_mm2: float | None = None
    shared_error: float = 0
    sectors_mm2: dict[str, float] = field(default_factory=dict)
    fovea_distance_mm: float | None = None
    growth: Growth | None = None
    area_doubts: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def index(self) -> int:
        """The visit's place among the eye's visits."""
        return self.foci[0].visit

    @property
    def grader(self) -> str:
        """Who outlined it."""
        return self.foci[0].outline.grader

    @property
    def images(self) -> tuple[str, ...]:
        """The ids of the images that it is outlined on."""
        return tuple(dict.fromkeys(focus.image.id for focus in self.foci))

    @property
    def area_mm2(self) -> float | None:
        """The area of all its foci, with overlaps counted once."""
        return self.region.area if self.region else None

    @property
    def area_error_mm2(self) -> float | None:
        """The 95% half-width that registration adds to the area."""
        if self.area_mm2 is None or self.own_error_mm2 is None:
            return None
        return math.hypot(self.own_error_mm2, self.shared_error * self.area_mm2)

    @property
    def focus_count(self) -> int | None:
        """How many separate patches it has."""
        return len(parts_of(self.region)) if self.region else None

    @property
    def status(self) -> Status:
        """`failed` if it has no area, and `check` if any number is doubtful or missing."""
        return "failed" if not self.region else "check" if self.area_doubts or self.doubts else "ok"

    @property
    def message(self) -> str:
        """Why the status is not `ok`, and what else to know."""
        return " ".join(dict.fromkeys((*self.area_doubts, *self.doubts, *self.notes)))


@dataclass(frozen=True, eq=False)
class Series:
    """One lesion, or all of a class, over the visits. Its `growth` is fitted over all of them.

    Attributes
    ----------
    grader
        Whose reading it is, or "" if the graders took turns or gave no name.
    """

    name: str
    lesion_class: str
    grader: str
    visits: tuple[LesionVisit, ...]
    growth: Growth | None

    @property
    def colour(self) -> str:
        """The colour of its first outline."""
        return self.visits[0].foci[0].outline.colour

    @property
    def status(self) -> Status:
        """The status of `growth`."""
        return "failed" if self.growth is None else "check" if self.message else "ok"

    @property
    def message(self) -> str:
        """What speaks against `growth`, or why there is none."""
        if self.growth is None:
            return "Growth needs an area on two different dates."
        doubts = (each for v in self.visits for each in (*v.area_doubts, *v.doubts))
        return " ".join(each for each in dict.fromkeys(doubts) if each not in (_NO_FOVEA, _NO_SIDE))


@dataclass(frozen=True)
class EyeLesions:
    """An eye's lesions, and for each class and grader their total."""

    lesions: list[Series]
    totals: list[Series]


def measure_lesions(
    study_eye: StudyEye, grader: str | None = None, reads_files: bool = False
) -> EyeLesions:
    """Measure every grader's lesions, or one's.

    With `reads_files`, it also notices a changed file, and an outline at a round field's edge.
    """
    foci = collect_foci(study_eye, reads_files)
    foci = [focus for focus in foci if grader is None or focus.grader_key == name_key(grader)]
    measured = EyeLesions([], [])
    taken = {name_key(focus.outline.lesion_name) for focus in foci}
    numbered = (name for n in count(1) if name_key(name := f"Lesion {n}") not in taken)
    for of_class in group_by(foci, lambda focus: name_key(focus.outline.lesion_class)):
        lesions = match_lesions(of_class)
        names = _name_lesions(lesions, numbered)
        readings = {(focus.visit, focus.grader_key) for focus in of_class}
        # Graders who took turns make one series. Once two have read a visit, each has their own.
        took_turns = len(readings) == len({visit for visit, _ in readings})
        for own in [of_class] if took_turns else group_by(of_class, lambda f: f.grader_key):
            members = set(own)
            theirs = ([focus for focus in lesion if focus in members] for lesion in lesions)
            found = [(name, each) for name, each in zip(names, theirs, strict=True) if each]
            homes = {each[0].visit: _home_of(each) for each in group_by(own, lambda f: f.visit)}
            series = [_follow(name, [*_measure(study_eye, each, homes)]) for name, each in found]
            measured.lesions.extend(series)
            measured.totals.append(_follow(ALL_LESIONS, [*_add_up(study_eye, series)]))
    return measured


def _name_lesions(lesions: Sequence[Sequence[Focus]], numbered: Iterator[str]) -> list[str]:
    names, seen = [], Counter[str]()
    for lesion in lesions:
        name = " + ".join(_given_names(lesion)) or next(numbered)
        seen[name_key(name)] += 1  # Two graders may give one name to different lesions.
        names.append(name if seen[name_key(name)] == 1 else f"{name} ({seen[name_key(name)]})")
    return names


def _given_names(foci: Sequence[Focus]) -> list[str]:
    names = filter(None, (focus.outline.lesion_name for focus in foci))
    return [first for first, *_ in group_by(names, name_key)]


def _home_of(reading: Sequence[Focus]) -> Focus:
    """Return a focus in the one frame whose outlines count at a visit."""
    return min(reading, key=lambda f: (f.on_plane is None, f.outline.is_copy, -len(f.frame.images)))


def _measure(
    study_eye: StudyEye, lesion: Sequence[Focus], homes: dict[int, Focus]
) -> Iterator[LesionVisit]:
    merged = "Lesions that overlap at any visit are measured as one. Classes keep them apart."
    for reading in group_by(lesion, lambda focus: focus.visit):
        visit, home = study_eye.visits[reading[0].visit], homes[reading[0].visit].frame
        foci = choose_foci([focus for focus in reading if focus.frame is home] or reading, lesion)
        notes = [merged] if len(_given_names(lesion)) > 1 else []
        unused = {f.image.id for f in reading if f not in foci and not f.outline.is_copy}
        if unused:
            notes.append(f"Its other outlines, on {', '.join(sorted(unused))}, are not counted.")
        row = LesionVisit(tuple(foci), visit.name, visit.day, notes=tuple(notes))
        if reason := _why_unmeasured(foci, is_at_home=foci[0].frame is home):
            yield replace(row, area_doubts=(reason,))
        else:
            yield _with_area(study_eye, row)


def _why_unmeasured(foci: Sequence[Focus], is_at_home: bool) -> str:
    for focus in foci:
        if focus.outline.is_copy:
            return _COPY.format(focus.outline.came_from or "another visit")
        if focus.on_plane is None:
            return (_BEYOND_SCALE if focus.frame.scale else _NO_SCALE).format(focus.image.id)
    return "" if is_at_home else _UNJOINED.format(foci[0].image.id)


def _with_area(study_eye: StudyEye, row: LesionVisit) -> LesionVisit:
    frame, region = row.foci[0].frame, shapely.union_all([focus.on_plane for focus in row.foci])
    assert frame.scale is not None
    doubts = dict.fromkeys(doubt for focus in row.foci for doubt in focus.doubts)
    row = replace(row, region=region, area_doubts=(*row.area_doubts, *doubts))
    errors = [focus.error_um for focus in row.foci]
    to_ruler = frame.error_um(frame.scale.ruler.key, frame.scale.key)
    if to_ruler is None or None in errors:
        row = replace(row, notes=(*row.notes, _NO_ERROR))
    else:
        worst = max(error or 0 for error in errors)
        own = sum(stretch_error_mm2(part.area, worst) for part in parts_of(region))
        own = math.hypot(own, *(f.grain_error * f.on_plane.area for f in row.foci if f.on_plane))
        row = replace(row, own_error_mm2=own, shared_error=scale_error(to_ruler))
    if not (frame.fovea.confirmed and row.foci[0].is_about_fovea):
        return replace(row, doubts=(*row.doubts, _NO_FOVEA))
    is_oriented = study_eye.side and frame.is_upright
    return replace(
        row,
        sectors_mm2=sector_areas(region, study_eye.side, frame.is_upright),
        fovea_distance_mm=region.distance(shapely.Point(0, 0)),
        doubts=row.doubts if is_oriented else (*row.doubts, _NO_SIDE),
    )


def _add_up(study_eye: StudyEye, lesions: Sequence[Series]) -> Iterator[LesionVisit]:
    rows = sorted((row for lesion in lesions for row in lesion.visits), key=lambda row: row.index)
    for parts in group_by(rows, lambda row: row.index):
        first = parts[0]
        total = LesionVisit((*(f for row in parts for f in row.foci),), first.visit, first.day)
        if unmeasured := [row for row in parts if not row.region]:
            reason = f"One of its lesions has no area. {unmeasured[0].area_doubts[0]}"
            yield replace(total, area_doubts=(reason,))
            continue
        gone = [
            each.name
            for each in lesions
            if each.visits[0].index < first.index and not any(v in parts for v in each.visits)
        ]
        if gone:
            names = ", ".join(gone[:3]) + (f" and {len(gone) - 3} more" if gone[3:] else "")
            total = replace(total, area_doubts=(f"Outlined earlier, but not here: {names}.",))
        yield _with_area(study_eye, total)


def _follow(name: str, rows: Sequence[LesionVisit]) -> Series:
    """Add each visit's growth since the first, and fit the growth over all."""
    measured = [row for row in rows if row.region]
    dated = [row for row in measured if row.day is not None]
    visits = []
    for row in rows:
        if row.region and row.day is None and len(measured) > 1:
            row = replace(
                row, doubts=(*row.doubts, "The visit has no date, so no growth is given.")
            )
        elif row in dated[1:]:
            growth = _fit([dated[0], row])
            doubts = _growth_doubts(dated[0], row) if growth else ["It has the first visit's date."]
            row = replace(row, growth=growth, doubts=(*row.doubts, *doubts))
        visits.append(row)
    graders = {name_key(row.grader) for row in rows}
    grader = rows[0].grader if len(graders) == 1 else ""
    return Series(name, rows[0].foci[0].outline.lesion_class, grader, tuple(visits), _fit(dated))


def _fit(rows: Sequence[LesionVisit]) -> Growth | None:
    # Pictures that are not joined each have a scale of their own.
    is_one_frame = len({id(row.foci[0].frame) for row in rows}) == 1
    return fit_growth(
        [row.day or 0 for row in rows],
        [row.area_mm2 or 0 for row in rows],
        [row.own_error_mm2 if is_one_frame else row.area_error_mm2 for row in rows],
        rows[0].shared_error if is_one_frame else 0,
    )


def _growth_doubts(first: LesionVisit, later: LesionVisit) -> Iterator[str]:
    before, after = first.foci[0], later.foci[0]
    if set(first.area_doubts) - set(later.area_doubts):
        yield "Growth is from a first area that is doubtful."
    if before.frame is not after.frame:
        yield "Its picture is not joined to the first visit's, so each has its own scale."
    if before.grader_key != after.grader_key:
        yield "Another grader outlined the first visit."
    kinds = {name_key(before.modality), name_key(after.modality)}
    if len(kinds) > 1 and ("" not in kinds or before.step or after.step):
        yield "The first visit was outlined on another kind of picture."
