"""Numbering and fitting one specimen's sections, for the window and the commands alike."""

from collections.abc import Sequence
from contextlib import suppress

from ...atlas.volume import Atlas
from ...base.errors import InputError
from ...base.progress import Progress, portion, silent
from ...data.placement import Placement
from ...io.section_numbers import section_numbers
from ...project import provenance
from ...project.section import Section
from ...project.sources import source_problem


def number_sections(sections: Sequence[Section]) -> list[Section]:
    """Number a specimen's sections by their names, or by their order if several share a name.

    A number that a person typed, or that came with an imported alignment, stays.
    """
    names = [section.source.path.name for section in sections]
    numbers: Sequence[float | None] = (
        section_numbers(names) if len(set(names)) == len(names) else range(1, len(names) + 1)
    )
    return [_with_number(*pair) for pair in zip(sections, numbers, strict=True)]


def needs_fit(sections: Sequence[Section]) -> bool:
    """Whether anything that a specimen's series depends on has changed since it was fitted."""
    members = _members(sections)
    whole = _series_hash(members)
    free = [each.automatic for each in members if not provenance.is_settled(each)]
    return any(result and result.series_hash != whole for result in free)


def fit_series(
    sections: Sequence[Section], atlas: Atlas, progress: Progress = silent
) -> list[Section]:
    """Fit one specimen's sections together, and return all of them, numbered.

    Sections that a person has edited, accepted or locked stay, and the others follow them. One
    whose image is missing or has changed takes no part, and keeps its result.
    """
    sections = number_sections(sections)
    members = [section for section in _members(sections) if not source_problem(section)]
    if all(map(provenance.is_settled, members)):
        return sections
    series_hash = _series_hash(members)
    fitted = {
        section.id: section.replace(
            automatic=placement.replace(input_hash=section.input_hash, series_hash=series_hash)
        )
        for section, placement in zip(members, place_series(members, atlas, progress), strict=True)
        if not provenance.is_settled(section)
    }
    return [fitted.get(section.id, section) for section in sections]


def place_series(
    sections: Sequence[Section], atlas: Atlas, progress: Progress = silent
) -> list[Placement]:
    """Read the sections and fit them jointly. One that cannot be read keeps its placement."""
    from ...analysis.section_tissue import tissue_to_fit
    from ...atlas.series.joint_fit import SeriesSection, fit_jointly

    results = {each.id: each.automatic or Placement(verdict=each.verdict()) for each in sections}
    inputs = {}
    for index, each in enumerate(sections):
        progress(0.1 * index / len(sections), "Reading the series")
        if (transform := each.transform()) and not each.excluded:
            anchor = transform.plane if each.is_held else None
            with suppress(InputError):
                inputs[each.id] = SeriesSection(
                    tissue_to_fit(each),
                    results[each.id],
                    each.number,
                    each.hints,
                    anchor,
                    each.edited,
                )
    fitted = fit_jointly(list(inputs.values()), atlas, portion(progress, 0.1, 1))
    return list((results | dict(zip(inputs, fitted, strict=True))).values())


def _with_number(section: Section, number: float | None) -> Section:
    personal = provenance.set_by_a_person(section)
    is_imported = section.manual is not None and "manual" not in personal
    if section.number == number or "number" in personal:
        return section
    if is_imported and section.number is not None:
        return section
    return provenance.mark_as_scripted(section.replace(number=number), but=personal)


def _members(sections: Sequence[Section]) -> list[Section]:
    """Return the sections that take part, in an order that ignores when each was added."""
    members = [each for each in sections if each.base and each.size and not each.excluded]
    return sorted(members, key=lambda each: (each.number is None, each.number or 0))


def _series_hash(members: Sequence[Section]) -> str:
    return provenance.fingerprint(
        [
            (each.mapping_hash if provenance.is_settled(each) else each.input_hash, each.number)
            for each in members
        ]
    )
