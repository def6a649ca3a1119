"""Placing, registering or importing many items into an output folder, and resuming there."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ..atlas.volume import NO_VOXEL_SIZE, Atlas
from ..errors import RegistraError
from ..folders import RESOURCES
from ..io.atlases import link_to, open_linked
from ..progress import Progress, portion, silent
from ..project.eye import Eye, Registration
from ..project.item import Item, Source
from ..project.project import Project
from ..project.section import IN_SERIES, Orientation, Placement, Section
from ..project.sources import content_digest, with_digests
from ..workers import Workers
from . import jobs, provenance
from .items import failure, inspected
from .merging import merged
from .outputs import OutputFolder


@dataclass(frozen=True)
class Outcome:
    """What a command did.

    Attributes
    ----------
    items
        Those that the command named. The project also holds what earlier commands left.
    reused
        How many had a result already, from the same files and settings.
    notes
        What the user should know, such as which manual work was kept.
    """

    project: Project
    items: tuple[Item, ...]
    reused: int = 0
    notes: tuple[str, ...] = ()


def place_all(
    sections: Sequence[Section],
    atlas: Atlas,
    out: str | Path,
    orientation: Orientation | None,
    series: bool,
    overwrite: bool,
    workers: Workers,
    progress: Progress = silent,
) -> Outcome:
    """Place sections, one by one or as a series, and write the output folder."""
    from ..atlas.learned.model import model_for

    folder = OutputFolder(out)
    link = link_to(atlas)
    atlas = jobs.linked_atlas(link)
    merge = merged(folder.project, sections, overwrite, link)
    model = model_for(atlas)
    context = (link.identity, atlas.voxel_um, atlas.calibrated, orientation, model and model.name)
    run = _Run(folder, merge.items, jobs.Settings(link, orientation, context), workers)
    project = run.without_stale_results(merge.project, series, portion(progress, 0, 0.02))
    with folder.working_on(project.replace(orientation=orientation, series=series), atlas):
        if any(inspected(section).size for section in run.pending()):
            from ..atlas.placement import prepare_atlas  # a refusal need not wait for torch

            prepare_atlas(atlas, orientation, portion(progress, 0.02, 0.05))
        if series:
            run.solve(run.pending(), "Placing", portion(progress, 0.05, 0.6), draw=False)
            run.place_as_series(atlas, portion(progress, 0.6, 0.9))
        else:
            run.solve(run.pending(), "Placing", portion(progress, 0.05, 1))
        run.store_tissue(portion(progress, 0.9 if series else 1, 0.9 if series else 1))
        run.draw(portion(progress, 0.9 if series else 1, 1))
    return run.outcome(merge.notes + _atlas_notes(atlas))


def register_all(
    eyes: Sequence[Eye],
    out: str | Path,
    overwrite: bool,
    workers: Workers,
    progress: Progress = silent,
) -> Outcome:
    """Register eyes, and write the output folder."""
    folder = OutputFolder(out)
    merge = merged(folder.project, eyes, overwrite)
    run = _Run(folder, merge.items, jobs.Settings(context=_vessel_networks()), workers)
    project = run.without_stale_results(merge.project, False, portion(progress, 0, 0.02))
    with folder.working_on(project, _atlas_if_at_hand(project)):
        run.solve(run.pending(), "Registering", portion(progress, 0.02, 1))
        run.draw(portion(progress, 1, 1))
    return run.outcome(merge.notes)


def import_all(
    sections: Sequence[Section],
    atlas: Atlas,
    out: str | Path,
    overwrite: bool,
    workers: Workers,
    progress: Progress = silent,
) -> Outcome:
    """Write the output folder for sections that another program has placed."""
    folder = OutputFolder(out)
    link = link_to(atlas)
    sections = [with_digests(section) for section in sections]
    merge = merged(folder.project, sections, overwrite, link, _with_alignment)
    run = _Run(folder, merge.items, jobs.Settings(link), workers)
    with folder.working_on(merge.project, atlas):
        run.store_tissue(portion(progress, 0, 0.5))
        run.draw(portion(progress, 0.5, 1), again=True)
    return run.outcome(merge.notes + _atlas_notes(atlas))


def _with_alignment(earlier: Section, imported: Section) -> Section | None:
    """Give a section its imported alignment, unless a person has corrected or settled it."""
    placement = ("manual", "landmarks", "pieces", "flipped", "accepted", "locked", "excluded")
    if provenance.set_by_a_person(earlier, placement):
        return None
    personal = provenance.set_by_a_person(earlier)
    given = {"source", "size", "pixel_um", "number", "manual", "landmarks"} - personal
    if imported.automatic and not earlier.recipe:  # the file has no anchoring
        given.add("automatic")
    changes = {name: value for name, value in imported if name in given}
    return provenance.scripted(earlier.replace(**changes), but=personal)


def _vessel_networks() -> list[str]:
    """Identify the shipped networks without importing torch, which only the workers need."""
    shipped = sorted(RESOURCES.glob("*.safetensors"))
    return [content_digest(Source(path=path)) for path in shipped]


def _atlas_notes(atlas: Atlas) -> list[str]:
    return [] if atlas.calibrated else [NO_VOXEL_SIZE]


def _atlas_if_at_hand(project: Project) -> Atlas | None:
    with suppress(RegistraError):
        return open_linked(project.atlas) if project.atlas and project.sections else None
    return None


class _Run:
    """One command's work on the items that it named."""

    def __init__(
        self, folder: OutputFolder, items: Sequence[Item], settings: jobs.Settings, workers: Workers
    ) -> None:
        workers.check()
        self._folder, self._settings = folder, settings
        self._ids = [item.id for item in items]
        self._reused: set[str] = set()
        # Sections share one atlas. An eye takes two cores by itself, and much memory.
        is_eyes = settings.atlas is None
        self._run = partial(workers.run, in_threads=not is_eyes, cores_a_job=2 if is_eyes else 1)

    def items(self, project: Project | None = None) -> list[Item]:
        by_id = {item.id: item for item in (project or self._folder.project).items}
        return [by_id[item_id] for item_id in self._ids]

    def pending(self) -> list[Item]:
        items = self.items()
        return [item for item in items if not (item.automatic or provenance.is_settled(item))]

    def without_stale_results(self, project: Project, series: bool, progress: Progress) -> Project:
        """Clear at the start what will be redone, so that no interruption leaves it standing."""
        items = [item for item in self.items(project) if not provenance.is_settled(item)]
        checked = []
        for index, item in enumerate(items):
            made_by = item.recipe
            if made_by:
                progress(index / len(items), "Checking earlier results")
                item = provenance.scripted(inspected(item), but=provenance.set_by_a_person(item))
                own = made_by.partition(IN_SERIES)[0] if series else made_by
                if own == provenance.recipe(item, self._settings.context):
                    self._reused.add(item.id)
            checked.append(item if item.id in self._reused else item.replace(automatic=None))
        return project.with_items(checked)

    def solve(self, items: list[Item], step: str, progress: Progress, draw: bool = True) -> None:
        tasks = [(item, replace(self._settings, draw=draw)) for item in items]
        finished = self._run(jobs.solve, tasks, step, progress)
        for (item, _), output in finished:
            if isinstance(output, RegistraError):
                result = Placement if isinstance(item, Section) else Registration
                verdict = failure(f"{item.source.path.name}: {output}")
                output = item.replace(automatic=result(verdict=verdict)), None
            self._reused.discard(item.id)
            self._folder.store_overlay(*output)
            self._folder.store([output[0]])

    def place_as_series(self, atlas: Atlas, progress: Progress) -> None:
        """Fit the series, unless it was fitted to these very sections and anchors."""
        members, free = self._series()
        whole = _series_recipe(members)
        if all(section.recipe.endswith(IN_SERIES + whole) for section in free):
            return
        from ..atlas.series import place_series

        # The fit starts from single placements, which an earlier fit has replaced.
        fitted: list[Item] = [each for each in free if IN_SERIES in each.recipe]
        self.solve(fitted, "Placing", portion(progress, 0, 0.5), draw=False)
        members, free = self._series()
        placements = place_series(members, atlas, portion(progress, 0.5 if fitted else 0, 1))
        by_id = dict(zip((section.id for section in members), placements, strict=True))
        finished = []
        for section in free:
            made_by = section.recipe + IN_SERIES + whole
            self._folder.store_overlay(section, None)
            finished.append(section.replace(automatic=by_id[section.id].replace(recipe=made_by)))
        self._reused.clear()
        self._folder.store(finished)

    def store_tissue(self, progress: Progress) -> None:
        """Find the masks that imported sections, and those of format version 1, still lack."""
        sections = [item for item in self.items() if isinstance(item, Section) and item.base]
        lacking = [each for each in sections if not each.tissue and each.source.path.exists()]
        found = self._run(jobs.find_tissue, lacking, "Finding the tissue", progress)
        if masked := [section for _, section in found if isinstance(section, Section)]:
            self._folder.store(masked)

    def draw(self, progress: Progress, again: bool = False) -> None:
        """Draw the overlays that are absent, or that a person's edits may have outdated."""
        tasks = [
            (item, self._settings)
            for item in self.items()
            if item.base and item.source.path.exists()
            if again or provenance.is_settled(item) or not self._folder.overlay_path(item).exists()
        ]
        drawn = self._run(jobs.draw, tasks, "Drawing overlays", progress)
        for (item, _), png in drawn:
            self._folder.store_overlay(item, None if isinstance(png, RegistraError) else png)

    def outcome(self, notes: list[str]) -> Outcome:
        return Outcome(self._folder.project, tuple(self.items()), len(self._reused), tuple(notes))

    def _series(self) -> tuple[list[Section], list[Section]]:
        """Return the sections that take part in the series, and those of them that it may move."""
        sections = [item for item in self.items() if isinstance(item, Section)]
        members = [section for section in sections if section.base and not section.excluded]
        return members, [section for section in members if not provenance.is_settled(section)]


def _series_recipe(members: Sequence[Section]) -> str:
    return provenance.fingerprint(
        [
            section.model_dump(include={"number", "manual", "automatic", "landmarks"})
            if provenance.is_settled(section)
            else (section.recipe.partition(IN_SERIES)[0], section.number)
            for section in members
        ]
    )
