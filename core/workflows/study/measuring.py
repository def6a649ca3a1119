"""Measuring a whole study. Each section's sums are cached by all that they depend on."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from ...analysis.groups.section_sums import SectionSums, sum_section
from ...analysis.groups.study import MeasuredSection, Study
from ...analysis.tissue import with_tissue
from ...atlas.volume import Atlas
from ...base.errors import RegistraError
from ...base.progress import Progress, silent
from ...base.record_cache import open_records
from ...base.version import engine_hash
from ...exports.sections.sampling import is_exported, labels_of
from ...project.project import Project
from ...project.section import Section
from ...project.sources import is_missing
from .point_sets import locate_saved_points

# Listing what does not matter keeps the cache right when a section gains a field.
_NOT_MEASURED = {"id", "source", "specimen", "scripted_specimen", "scripted", "number", "locked"}
_NOT_MEASURED |= {"annotations", "shown_channel", "contrast", "point_sets"}
_MOST_THREADS = 8
_LEAST_COUNTED = 1 / 3


def measure_study(
    project: Project, atlas: Atlas, progress: Progress = silent, earlier: Study | None = None
) -> Study:
    """Measure the placed sections. `earlier` spares even the look-up of those that are unchanged.

    An image is read only to find a tissue mask that the project lacks.
    """
    labels_of(atlas)
    is_same_atlas = earlier is not None and earlier.atlas.identity == atlas.identity
    # `earlier` keeps its sections alive, so no other object can have the id of one.
    known = (
        {id(each.section): each for each in earlier.sections} if earlier and is_same_atlas else {}
    )
    new = [s for s in project.sections if id(s) not in known and is_exported(s)]
    for section, sums in zip(new, _sum_sections(new, atlas, progress), strict=True):
        known[id(section)] = MeasuredSection(section, sums, section.verdict().status != "ok")
    sections = [known[id(each)] for each in project.sections if id(each) in known]
    if not sections:
        raise RegistraError("No section is placed yet, so there are no results.")
    naming = project.naming.of(atlas)
    return Study(naming.apply(atlas), project.specimens, sections, naming.regions)


def study_warnings(project: Project, study: Study) -> list[str]:
    """Return what a reader of the results should know about the sections behind them."""
    measured = {each.section.id for each in study.sections}
    doubts = {
        "are not placed, and are left out": [
            each for each in project.sections if not (each.excluded or each.id in measured)
        ],
        "are not ok, so all their tissue is doubtful": [
            each.section for each in study.sections if each.is_doubtful
        ],
        "have no tissue mask and no image to find one in, so bare glass is measured too": [
            each.section for each in study.sections if not each.sums.has_mask
        ],
        "have cells from an image that was since replaced, which are left out": [
            each.section
            for each in study.sections
            if not all(saved.is_of(each.section.source) for saved in each.section.point_sets)
        ],
        "have most of their points off the tissue or outside the atlas": [
            each.section for each in study.sections if _is_mostly_uncounted(each.sums)
        ],
    }
    for name in study.classes:
        doubts[f'were not searched for "{name}", and add no area to its densities'] = [
            each.section for each in study.sections if ("count", name) not in each.sums.sums
        ]
    warnings = [
        f"{len(found)} of the sections, such as {found[0].source.path.name} of "
        f"{found[0].specimen}, {text}."
        for text, found in doubts.items()
        if found
    ]
    ungrouped = [each.name for each in study.specimens if not each.group]
    if 0 < len(ungrouped) < len(study.specimens):
        warnings.append(f"These are in no group, so in no test: {', '.join(ungrouped[:8])}.")
    return warnings


def _is_mostly_uncounted(sums: SectionSums) -> bool:
    counted = sum(part[0].sum() for key, part in sums.sums.items() if len(key) == 2)
    return bool(sums.points >= 10 and counted < _LEAST_COUNTED * sums.points)


def _sum_sections(
    sections: Sequence[Section], atlas: Atlas, progress: Progress
) -> list[SectionSums]:
    from joblib import cpu_count

    found: dict[str, SectionSums] = {}
    keys = []
    with open_records(f"section-sums-{engine_hash()}") as records:
        for section in sections:
            progress(0, "Looking up the sections")
            keys.append(key := _cache_key(section, atlas))
            if content := records.get(key):
                found[key] = SectionSums.from_bytes(content)
        missing = {key: each for key, each in zip(keys, sections, strict=True) if key not in found}
        pool = ThreadPoolExecutor(min(cpu_count(), _MOST_THREADS))
        try:
            measured = pool.map(lambda section: _sum_section(section, atlas), missing.values())
            for done, (key, sums) in enumerate(zip(missing, measured, strict=True), 1):
                found[key] = sums
                records.put(key, sums.to_bytes())
                progress(done / len(missing), f"Measured {done} of {len(missing)} sections")
        finally:
            pool.shutdown(cancel_futures=True)
    return [found[key] for key in keys]


def _sum_section(section: Section, atlas: Atlas) -> SectionSums:
    section = with_tissue(section)
    cells = {name: locate_saved_points([section], [name]) for name in _countable(section)}
    return sum_section(section, atlas, {name: each for name, each in cells.items() if each})


def _countable(section: Section) -> list[str]:
    return [s.name for s in section.point_sets if s.kind == "cells" and s.is_of(section.source)]


def _cache_key(section: Section, atlas: Atlas) -> str:
    digest = hashlib.sha256(f"{atlas.identity} {atlas.symmetric} {atlas.is_brain}".encode())
    digest.update(section.model_dump_json(exclude=_NOT_MEASURED).encode())
    if section.tissue is None:  # The mask will then be found in the image, if that is at hand.
        digest.update(f"{section.source!r} {is_missing(section.source)}".encode(errors="replace"))
    names = _countable(section)
    for saved in section.point_sets:
        if saved.name in names:
            digest.update(saved.model_dump_json().encode())
    return digest.hexdigest()
