"""One command's work on the items that it named. No result goes before its replacement exists."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from ...atlas.volume import Atlas
from ...base.errors import RegistraError
from ...base.progress import Progress
from ...base.workers import Workers
from ...data.registration import Side
from ...project import provenance
from ...project.eye import Eye
from ...project.item import Item
from ...project.project import Project
from ...project.section import Section
from ...project.sources import has_changed, source_problem
from ..items import inspect
from ..judging import judge_all
from . import jobs
from .output_folder import OutputFolder

_FELLOWS: dict[Side, Side] = {"left": "right", "right": "left"}

Solved = tuple[Item, bytes | None]
"""An item with its new result, and its overlay as a PNG file."""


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
    not_redone
        By id, why an item could not be done again. It keeps its earlier result and settings.
    """

    project: Project
    items: tuple[Item, ...]
    reused: int = 0
    notes: tuple[str, ...] = ()
    not_redone: Mapping[str, str] = field(default_factory=dict)


class Run:
    """Solves, stores and draws the named items, given by id with the settings of each."""

    def __init__(
        self, folder: OutputFolder, named: Mapping[str, jobs.Settings], workers: Workers
    ) -> None:
        workers.check()
        self._folder, self._named = folder, named
        self._settings = dict(named)  # It also covers other sections that a series' fit moved.
        self._reused: set[str] = set()
        self._not_redone: dict[str, str] = {}
        # Sections share one atlas. An eye takes two cores by itself, and much memory.
        is_eyes = not any(settings.atlas for settings in named.values())
        self._run = partial(workers.run, in_threads=not is_eyes, cores_a_job=2 if is_eyes else 1)

    def plan(
        self, project: Project, wanted: Project, progress: Progress
    ) -> tuple[Project, list[Item]]:
        """Return the project to start from, and those of the `wanted` items that need solving."""
        ready, pending = [], []
        earlier = {image.id: image for image in project.eyes}
        marked = {key for image in project.eyes for key in _marked_pictures(image)}
        for index, item in enumerate(_pick(wanted, self._named)):
            if provenance.is_settled(item):
                ready.append(item)
                continue
            # One that is started afresh has no size, and takes its files as they are.
            if item.size and (change := _change_under_marks(earlier.get(item.id), marked)):
                self._not_redone[item.id] = change
                continue
            if item.input_hash:
                progress(index / len(self._named), "Checking earlier results")
                item = inspect(item)
                if jobs.is_up_to_date(item, self._named[item.id]):
                    self._reused.add(item.id)
                    ready.append(item)
                    continue
            if _is_mismatch(item) and item.base is None:
                ready.append(inspect(item))  # Joining tries it again if anything has changed.
                continue
            pending.append(item.replace(automatic=None))
        return project.with_items(ready), pending

    def solve(
        self, items: Sequence[Item], step: str, progress: Progress, draw: bool = True
    ) -> Iterator[Solved]:
        """Yield each item with a new result, as it is finished."""
        tasks = [(item, replace(self._named[item.id], draw=draw)) for item in items]
        for (item, _), output in self._run(jobs.solve, tasks, step, progress):
            if isinstance(output, RegistraError):
                yield item.with_failure(f"{item.source.path.name}: {output}"), None
            else:
                yield output

    def join(self, pending: Sequence[Item], progress: Progress) -> Iterator[Solved]:
        """Yield the images that joining changes, eye by eye."""
        study_eyes = self._folder.project.with_items(pending).study_eyes()
        stored = {(e.subject, e.side): [i.alone() for i in e.images] for e in study_eyes}
        tasks = [
            (stored[each.subject, each.side], stored.get((each.subject, _FELLOWS[each.side]), []))
            for each in study_eyes
            if each.side and not self._named.keys().isdisjoint(each.ids) and not each.is_joined
        ]
        ids = {item.id for item in pending}
        for (images, _), output in self._run(jobs.join, tasks, "Joining eyes", progress):
            if isinstance(output, RegistraError):
                yield from ((i.with_failure(str(output)), None) for i in images if i.id in ids)
            else:
                yield from output

    def store(self, solved: Iterable[Solved]) -> None:
        """Save new results. A failure replaces no earlier result."""
        has_result = {item.id for item in self._folder.project.items if item.base}
        for item, overlay in solved:
            if item.base is None and item.id in has_result and not _is_mismatch(item):
                self._not_redone[item.id] = item.verdict().message
            else:
                self._folder.store_overlay(item, overlay)
                self._folder.store([item])

    def store_series(self, sections: Sequence[Section], settings: jobs.Settings) -> None:
        """Save the sections that a series' fit changed, named by the command or not."""
        before = {section.id: section for section in self._folder.project.sections}
        changed = [section for section in sections if section != before[section.id]]
        for section in changed:
            if section.base != before[section.id].base:
                self._folder.store_overlay(section, None)
                self._settings.setdefault(section.id, settings)
                self._reused.discard(section.id)
        self._folder.store(changed)

    def find_tissue(self, progress: Progress) -> None:
        """Store the masks that imported sections, and those of format version 1, still lack."""
        lacking = [
            item
            for item in self._folder.project.sections
            if item.id in self._named and item.base and not item.tissue and not source_problem(item)
        ]
        found = self._run(jobs.find_tissue, lacking, "Finding the tissue", progress)
        self._folder.store(
            section for _, section in found if not isinstance(section, RegistraError)
        )

    def judge(self, atlas: Atlas | None, progress: Progress) -> None:
        """Judge every correction that has not been judged, since the summary lists them all."""
        self._folder.store(judge_all(self._folder.project.items, atlas, progress))

    def draw(self, progress: Progress, again: bool = False) -> None:
        """Draw the overlays that are absent, or that a person's edits may have outdated."""
        tasks = [
            (item, self._settings[item.id])
            for item in _pick(self._folder.project, self._settings)
            if item.base and not source_problem(item)
            if again or provenance.is_settled(item) or not self._folder.overlay_path(item).exists()
        ]
        for (item, _), png in self._run(jobs.draw, tasks, "Drawing overlays", progress):
            self._folder.store_overlay(item, None if isinstance(png, RegistraError) else png)

    def outcome(self, notes: list[str]) -> Outcome:
        """Say what became of the named items."""
        project = self._folder.project
        items = tuple(_pick(project.with_shared_facts(), self._named))
        return Outcome(project, items, len(self._reused), tuple(notes), self._not_redone)


def _marked_pictures(image: Eye) -> Iterator[str]:
    """Yield the keys of the pixels in which a person outlined, marked or typed something."""
    for shape in image.annotations:
        yield image.photograph_key if shape.image == "fundus" else image.own_key
    if image.fovea or image.disc:
        yield image.photograph_key
    if image.typed_um:
        yield image.typed_key


def _change_under_marks(image: Eye | None, marked: Container[str]) -> str:
    """Say which file was replaced under a person's marks, which need not fit the new picture."""
    if image is None:
        return ""
    for key, source in ((image.own_key, image.source), (image.photograph_key, image.fundus)):
        if source and key in marked and has_changed(source):
            return (
                f"{source.path.name} has changed since it was outlined, marked or given a scale. "
                "Bring the old file back, or use --overwrite and check that work."
            )
    return ""


def _is_mismatch(item: Item) -> bool:
    """Whether an image was read, and matches none of its eye's. That is its result."""
    return isinstance(item, Eye) and bool(item.mismatches and item.size)


def _pick(project: Project, ids: Iterable[str]) -> list[Item]:
    by_id = {item.id: item for item in project.items}
    return [by_id[item_id] for item_id in ids]
