"""Measuring a whole study. Each section's sums are cached by all that they depend on."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial, reduce
from operator import add, call

from ...analysis.groups.section_sums import SectionSums, sum_areas, sum_cells, sum_stains
from ...analysis.groups.study import MeasuredSection, Study
from ...analysis.tissue import with_tissue
from ...atlas.volume import Atlas
from ...base.compute import one_blas_thread
from ...base.errors import RegistraError
from ...base.progress import Progress, portion, silent
from ...base.record_cache import RecordCache, open_records
from ...base.version import engine_hash
from ...base.workers import cores_for
from ...data.stains import Stain
from ...exports.sections.sampling import is_exported, labels_of
from ...project.item import Item
from ...project.points import SavedPoints
from ...project.project import Project
from ...project.section import Section
from ...project.sources import file_stamp, is_missing, source_problem

# Listing what does not matter keeps the cache right when a section gains a field.
_NOT_MEASURED = {"id", "source", "specimen", "scripted_specimen", "scripted", "number", "locked"}
_NOT_MEASURED |= {"annotations", "looks", "contrast", "point_sets"}
_MOST_THREADS = 8
_LEAST_COUNTED = 1 / 3

_Job = tuple[str, Callable[[], SectionSums]]
"""A key that names all that some sums depend on, and how to compute them."""


def measure_study(
    project: Project,
    atlas: Atlas,
    progress: Progress = silent,
    earlier: Study | None = None,
    stains: Mapping[str, Stain] | None = None,
) -> Study:
    """Measure the placed sections. `earlier` spares even the look-up of those that are unchanged.

    An image is decoded only to find a tissue mask that the project lacks, or for `stains`.
    """
    labels_of(atlas)
    stains, known = stains or {}, {}
    if earlier and (earlier.atlas.identity, earlier.stains) == (atlas.identity, stains):
        # `earlier` keeps its sections alive, so no other object can have the id of one.
        known = {id(each.section): each for each in earlier.sections}
    new = [s for s in project.sections if id(s) not in known and is_exported(s)]
    for section, sums in zip(new, _sum_sections(new, atlas, stains, progress), strict=True):
        known[id(section)] = MeasuredSection(section, sums)
    sections = [known[id(each)] for each in project.sections if id(each) in known]
    if not sections:
        raise RegistraError("No section is placed yet, so there are no results.")
    naming = project.naming.of(atlas)
    return Study(naming.apply(atlas), project.specimens, sections, naming.regions, stains)


def measure_ahead(sections: Iterable[Item], atlas: Atlas | None, progress: Progress) -> None:
    """Put the sums of newly placed or changed sections in the cache, for a later table.

    A section that cannot be measured is left for that table to report.
    """
    # Without a mask, the sums would be outdated as soon as one is stored.
    placed = (each for each in sections if isinstance(each, Section) and is_exported(each))
    ready = [each for each in placed if each.tissue or is_missing(each.source)]
    if ready and atlas and atlas.labels is not None:
        with suppress(RegistraError):
            _sum_sections(ready, atlas, {}, progress)


def study_warnings(project: Project, study: Study) -> list[str]:
    """Return what a reader of the results should know about the sections behind them."""
    measured = {each.section.id for each in study.sections}
    doubts = {
        "are not placed, and are left out": [
            each for each in project.sections if not (each.excluded or each.id in measured)
        ],
        "are not ok, and are doubtful throughout": [
            each.section for each in study.sections if each.sums.doubtful_share == 1
        ],
        "have neither a tissue mask nor an image, and so include bare glass": [
            each.section for each in study.sections if each.sums.lacks_mask
        ],
        "were replaced after their cells were saved, and are not counted": [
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
    for name in study.stains:
        doubts[f'have no image, or no channel "{name}"'] = [
            each.section for each in study.sections if ("share", name) not in each.sums.sums
        ]
    warnings = [
        f"Sections that {text}: {len(found)}, such as {found[0].source.path.name} of "
        f"{found[0].specimen}."
        for text, found in doubts.items()
        if found
    ]
    ungrouped = [each.name for each in study.specimens if not each.group]
    if 0 < len(ungrouped) < len(study.specimens):
        warnings.append(f"These are in no group, so in no test: {', '.join(ungrouped[:8])}.")
    return warnings


def _is_mostly_uncounted(sums: SectionSums) -> bool:
    counted = sum(
        part[0].sum() for key, part in sums.sums.items() if key[0] == "count" and len(key) == 2
    )
    return bool(sums.points >= 10 and counted < _LEAST_COUNTED * sums.points)


def _sum_sections(
    sections: Sequence[Section], atlas: Atlas, stains: Mapping[str, Stain], progress: Progress
) -> list[SectionSums]:
    with open_records(f"section-sums-{engine_hash()}") as records:
        problems, keys, jobs = [], [], list[_Job]()
        for section in sections:
            progress(0, "Looking up the sections")
            problems.append(_file_problem(section, records))
            keys.append(_geometry_key(section, atlas, problems[-1]))
            jobs.append((keys[-1], partial(_with_mask, sum_areas, section, atlas)))
        end = 0.3 if stains else 0.9
        areas = _run_or_recall(jobs, records, portion(progress, 0, end))
        extras: list[list[_Job]] = [[] for _ in sections]
        for section, problem, key, area, own in zip(
            sections, problems, keys, areas, extras, strict=True
        ):
            if sets := _countable(section):
                count = partial(_with_mask, sum_cells, section, atlas, sets, area)
                own.append((_hash(key, *(each.model_dump_json() for each in sets)), count))
            if stains and not problem:
                read = partial(_with_mask, sum_stains, section, atlas, stains)
                own.append((_hash(key, repr(stains), file_stamp(section.source)), read))
        jobs = [job for own in extras for job in own]
        found = iter(_run_or_recall(jobs, records, portion(progress, end, 1)))
    return [
        reduce(add, [next(found) for _ in own], area)
        for area, own in zip(areas, extras, strict=True)
    ]


def _run_or_recall(
    jobs: Sequence[_Job], records: RecordCache, progress: Progress
) -> list[SectionSums]:
    found, missing = {}, {}
    for key, job in dict(jobs).items():
        if content := records.get(key):
            found[key] = SectionSums.from_bytes(content)
        else:
            missing[key] = job
    with one_blas_thread():
        pool = ThreadPoolExecutor(min(cores_for(len(missing)), _MOST_THREADS))
        try:
            measured = pool.map(call, missing.values())
            for done, (key, sums) in enumerate(zip(missing, measured, strict=True), 1):
                found[key] = sums
                records.put(key, sums.to_bytes())
                progress(done / len(missing), f"Measured {done} of {len(missing)} sections")
        finally:
            pool.shutdown(cancel_futures=True)
    return [found[key] for key, _ in jobs]


def _with_mask(measure: Callable[..., SectionSums], section: Section, *rest: object) -> SectionSums:
    return measure(with_tissue(section), *rest)


def _countable(section: Section) -> list[SavedPoints]:
    return [s for s in section.point_sets if s.kind == "cells" and s.is_of(section.source)]


def _geometry_key(section: Section, atlas: Atlas, problem: str) -> str:
    fields = section.model_dump_json(exclude=_NOT_MEASURED)
    # With no mask stored, it is found in the image.
    image = "" if section.tissue else file_stamp(section.source)
    # A missing image casts no doubt, but a changed one does.
    change = "" if is_missing(section.source) else problem
    return _hash(f"{atlas.identity} {atlas.symmetric} {atlas.is_brain}", fields, image, change)


def _file_problem(section: Section, records: RecordCache) -> str:
    """Say whether the image is missing or changed. It is read again only if its times change."""
    key = _hash("problem", file_stamp(section.source), repr(section.size))
    if (content := records.get(key)) is None:
        content = source_problem(section).encode(errors="replace")
        records.put(key, content)
    return content.decode()


def _hash(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()
