"""Bringing users' files into the tab: sections, slides, and other programs' alignments."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from ....core.base.progress import Progress
from ....core.data.source import Source
from ....core.project.project import Project
from ....core.project.section import Section
from ....core.project.sources import is_missing
from ....core.workflows.study.series import number_sections
from ....core.workflows.study.specimens import SpecimenOptions, assign_specimens, new_specimen_name
from ...state.atlas_state import AtlasState
from ...widgets import dialogs
from .atlas_chooser import AtlasChooser
from .dropped import Dropped, classify_paths, specimen_folders
from .point_files import PointImporter

Then = Callable[[], None]


class SectionImporter:
    """Reads in the worker, asks what it must, and then makes one step."""

    def __init__(self, state: AtlasState, atlases: AtlasChooser, parent: QWidget) -> None:
        self._state = state
        self.atlases = atlases
        self._parent = parent
        self.points = PointImporter(state, parent)

    def choose_files(self) -> None:
        """Ask for images."""
        if paths := dialogs.choose_files(self._parent, "Add sections"):
            self.add_sections(paths)

    def choose_folder(self) -> None:
        """Ask for a folder of images."""
        if folder := dialogs.choose_folder(self._parent, "Add a folder of sections"):
            self.add_sections([folder])

    def choose_alignment(self) -> None:
        """Ask for a QuickNII, DeepSlice or VisuAlign file."""
        kinds = "QuickNII, DeepSlice or VisuAlign (*.json *.xml *.csv *.waln *.wwrp);;All files (*)"
        if path := dialogs.choose_file(self._parent, "Import an alignment", kinds):
            self.import_alignment(path)

    def open_paths(self, paths: list[Path]) -> None:
        """Take whatever was dropped: the atlas first, then sections, an alignment and points."""
        state = self._state

        def points(found: Dropped) -> None:
            if found.points:
                self.points.read(found.points)

        def start(found: Dropped) -> None:
            then: Then = partial(points, found)
            for alignment in found.alignments:
                then = partial(self.import_alignment, alignment, then)
            if found.sections:
                then = partial(self.add_sections, found.sections, then)
            if found.atlases:
                then = partial(self.atlases.open, found.atlases[0], then=then)
            then()

        state.worker.run("Looking at the files", lambda p: classify_paths(paths, p), start)

    def add_sections(self, paths: list[Path], then: Then = lambda: None) -> None:
        """Add every scene of these images, and of the images in these folders.

        Each folder is a specimen, and so are the loose files together. A folder that holds only
        other folders stands for those.
        """
        state = self._state
        state.document.leave_example()

        def look(progress: Progress) -> tuple[list[Path], int, int]:
            from ....core.io.images import group_channel_files
            from ....core.workflows.listing import image_paths

            listed = [each for path in paths for each in specimen_folders(path)]
            files = image_paths(listed)
            return listed, len(files), len(group_channel_files(files))

        def ask(looked: tuple[list[Path], int, int]) -> None:
            listed, *counts = looked
            together, apart = "Combine the channels", "Keep the files apart"
            answer: str | None = apart
            if counts[1] < counts[0]:
                found = f"{counts[1]} section{'s' * (counts[1] > 1)}"
                text = f"By their names, these {counts[0]} files are the channels of {found}."
                answer = dialogs.ask(self._parent, text, [together, apart])
            if answer:
                job = partial(_list_sources, listed, answer == together)
                state.worker.run("Adding sections", job, add)

        def add(found: dict[Path | None, list[Source]]) -> None:
            before = project = state.document.committed
            for folder, sources in found.items():
                project = _with_new_sections(project, sources, is_own_specimen=folder is not None)
            fresh = project.sections[len(before.sections) :]
            self._commit("Add sections", project, fresh)
            if not fresh:
                state.document.notify("The project has those sections already.")
            elif len(fresh) > 1 and not state.specimen.series:
                state.document.notify(
                    "If a specimen was cut as one series, tick Series under the images."
                )
            then()

        state.worker.run("Adding sections", look, ask)

    def split_slides(self) -> None:
        """Replace each selected slide by the sections on it."""
        state = self._state
        slides = [slide for slide in state.selection.items if state.document.is_unlocked(slide)]

        def job(progress: Progress) -> dict[str, list[Source]]:
            from ....core.io.images import split_slide

            parts = {}
            for index, slide in enumerate(slides):
                progress(index / len(slides), slide.source.path.name)
                parts[slide.id] = split_slide(slide.source)
            return {slide: sources for slide, sources in parts.items() if len(sources) > 1}

        def done(parts: dict[str, list[Source]]) -> None:
            if not parts:
                state.document.notify("There is only one section on this slide.")
                return
            project = state.document.committed
            worked = any(s.edited or s.annotations for s in project.sections if s.id in parts)
            text = "Your corrections and annotations on the whole slide will not carry over."
            if worked and not dialogs.ask(self._parent, text, ["Split"]):
                return
            ids, sections = iter(project.new_ids("section", sum(map(len, parts.values())))), []
            for section in project.sections:
                sections += _parts(section, parts.get(section.id, ()), ids) or [section]
            state.document.commit("Split the slide", project.replace(sections=sections))

        state.worker.run("Splitting the slide", job, done)

    def import_alignment(
        self, path: Path, then: Then = lambda: None, images: Path | None = None
    ) -> None:
        """Give sections the planes and warps of an alignment, adding those that are new."""
        state = self._state
        state.document.leave_example()
        link, existing = state.document.committed.atlas, state.document.committed.sections
        if link is None:
            dialogs.warn(
                self._parent, f"Open the atlas that {path.name} was made for, then import it."
            )
            return

        def job(progress: Progress) -> list[Section]:
            from ....core.analysis.tissue import with_tissue
            from ....core.io.atlases import open_linked
            from ....core.project.imported_alignments import read_alignment

            atlas, found = open_linked(link, progress), []
            in_use = [section.source.path.parent for section in existing[:1]]
            for folder in [images] if images else [*in_use, path.parent]:
                found = read_alignment(path, atlas, folder, progress)
                if not all(is_missing(section.source) for section in found):
                    break
            for index, section in enumerate(found):
                progress(index / len(found), f"Finding the tissue in {section.source.path.name}")
                found[index] = with_tissue(section)
            return found

        def done(found: list[Section]) -> None:
            if images is None and all(is_missing(section.source) for section in found):
                choose, without = "Choose their folder…", "Import without them"
                answer = dialogs.ask(
                    self._parent, f"The images are not beside {path.name}.", [choose, without]
                )
                if answer == choose and (
                    folder := dialogs.choose_folder(self._parent, "The images")
                ):
                    self.import_alignment(path, then, folder)
                if answer != without:
                    return
            if state.document.committed.atlas == link:
                self._merge(found)
                then()

        state.worker.run("Importing the alignment", job, done)

    def _merge(self, imported: list[Section]) -> None:
        state = self._state
        known = {_picture(section.source): section for section in state.document.committed.sections}
        pairs = [(known.get(_picture(section.source)), section) for section in imported]
        settled = {old.id for old, _ in pairs if old and (old.edited or old.accepted)}
        if settled:
            text = f"You have corrected or accepted {len(settled)} of these sections."
            answer = dialogs.ask(self._parent, text, ["Keep my work", "Replace it"])
            if answer is None:
                return
            settled = settled if answer == "Keep my work" else set()
        replaced = [
            old.replace(
                size=new.size,
                tissue=old.tissue or new.tissue,
                manual=new.manual,
                automatic=new.automatic or old.automatic,
                number=old.number if new.number is None else new.number,
                landmarks=(),
                landmarks_alone=False,
                pieces=(),
                accepted=False,
            )
            for old, new in pairs
            if old and not old.locked and old.id not in settled
        ]
        project = state.document.committed.with_items(replaced)
        added = _with_ids(project, _in_order([new for old, new in pairs if old is None]))
        assigned = assign_specimens(project, added, SpecimenOptions())
        project = assigned.project.with_items(assigned.sections)
        self._commit("Import an alignment", project, [*replaced, *added])

    def _commit(self, step: str, project: Project, sections: Sequence[Section]) -> None:
        self._state.document.commit(step, project)
        if sections:
            self._state.selection.choose(sections[0].id)


def _with_ids(project: Project, sections: Sequence[Section]) -> list[Section]:
    ids = project.new_ids("section", len(sections))
    return [section.replace(id=new) for section, new in zip(sections, ids, strict=True)]


def _picture(source: Source) -> object:
    return source.path, source.scene, source.crop


def _list_sources(
    paths: list[Path], group_channels: bool, progress: Progress
) -> dict[Path | None, list[Source]]:
    """Return the pictures in each folder, and under None those of the loose files."""
    from ....core.io.images.folders import is_zarr
    from ....core.workflows.listing import section_sources

    batches: dict[Path | None, list[Path]] = {}
    for path in paths:
        batches.setdefault(path if path.is_dir() and not is_zarr(path) else None, []).append(path)
    return {
        folder: section_sources(batch, group_channels=group_channels, progress=progress)
        for folder, batch in batches.items()
    }


def _with_new_sections(project: Project, sources: list[Source], is_own_specimen: bool) -> Project:
    """Add the pictures that the project lacks, each to its specimen, numbered and in order."""
    known = {_picture(section.source) for section in project.sections}
    fresh = [Section(id="", source=source) for source in sources if _picture(source) not in known]
    if not fresh:
        return project
    folders = {source.path.parent for source in sources}
    if is_own_specimen and not any(s.source.path.parent in folders for s in project.sections):
        name = new_specimen_name(project, [source.path for source in sources])
        fresh = [section.replace(specimen=name) for section in fresh]
    else:
        fresh = assign_specimens(project, fresh, SpecimenOptions()).sections
    for name in dict.fromkeys(section.specimen for section in fresh):
        earlier = [section for section in project.sections if section.specimen == name]
        numbered = number_sections(earlier + [s for s in fresh if s.specimen == name])
        added = _with_ids(project, _in_order(numbered[len(earlier) :]))
        project = project.with_items([*numbered[: len(earlier)], *added])
    return project


def _parts(slide: Section, sources: Sequence[Source], ids: Iterator[str]) -> list[Section]:
    """Return the sections on a slide, with its settings, and numbers that follow its own."""
    kept = slide.model_dump(include={"specimen", "looks", "pixel_um", "channel", "contrast"})
    return [
        Section(
            id=next(ids),
            source=source,
            number=None if slide.number is None else slide.number + index / len(sources),
            **kept,
        )
        for index, source in enumerate(sources)
    ]


def _in_order(sections: list[Section]) -> list[Section]:
    if any(section.number is None for section in sections):
        return sections
    return sorted(sections, key=lambda section: section.number or 0)
