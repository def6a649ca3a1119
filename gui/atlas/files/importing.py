"""Bringing users' files into the tab: sections, slides, and other programs' alignments."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ....core.base.progress import Progress
from ....core.data.source import Source
from ....core.project.section import Section
from ....core.project.sources import is_missing
from ...widgets import dialogs
from .dropped import Dropped, sort_out
from .point_files import show_points

if TYPE_CHECKING:
    from ..atlas_tab import AtlasTab

Then = Callable[[], None]


class Importing:
    """Reads in the worker, asks what it must, and then makes one step."""

    def __init__(self, tab: "AtlasTab") -> None:
        self._tab = tab

    def choose_files(self) -> None:
        """Ask for images."""
        if paths := dialogs.choose_files(self._tab, "Add sections"):
            self.add_sections(paths)

    def choose_folder(self) -> None:
        """Ask for a folder of images."""
        if folder := dialogs.choose_folder(self._tab, "Add a folder of sections"):
            self.add_sections([folder])

    def choose_alignment(self) -> None:
        """Ask for a QuickNII, DeepSlice or VisuAlign file."""
        kinds = "QuickNII, DeepSlice or VisuAlign (*.json *.xml *.csv *.waln *.wwrp);;All files (*)"
        if path := dialogs.choose_file(self._tab, "Import an alignment", kinds):
            self.import_alignment(path)

    def choose_points(self) -> None:
        """Ask for files of cells or spots."""
        from ....core.io.points import POINT_SUFFIXES

        kinds = f"Points (*{' *'.join(POINT_SUFFIXES)});;All files (*)"
        if paths := dialogs.choose_files(self._tab, "Show points", kinds):
            show_points(self._tab, paths)

    def open_paths(self, paths: list[Path]) -> None:
        """Take whatever was dropped: the atlas first, then sections, an alignment and points."""
        tab = self._tab

        def points(found: Dropped) -> None:
            if found.points:
                show_points(tab, found.points)

        def start(found: Dropped) -> None:
            then: Then = partial(points, found)
            for alignment in found.alignments:
                then = partial(self.import_alignment, alignment, then)
            if found.sections:
                then = partial(self.add_sections, found.sections, then)
            if found.atlases:
                then = partial(tab.atlases.open, found.atlases[0], then=then)
            then()

        tab.worker.run("Looking at the files", lambda p: sort_out(paths, p), start)

    def add_sections(self, paths: list[Path], then: Then = lambda: None) -> None:
        """Add every scene of these images, and of the images in these folders."""
        tab = self._tab
        tab.document.leave_example()

        def look(progress: Progress) -> tuple[int, int]:
            from ....core.io.images import group_channel_files
            from ....core.workflows.listing import image_paths

            files = image_paths(paths)
            return len(files), len(group_channel_files(files))

        def ask(counts: tuple[int, int]) -> None:
            together, apart = "Combine the channels", "Keep the files apart"
            answer: str | None = apart
            if counts[1] < counts[0]:
                found = f"{counts[1]} section{'s' * (counts[1] > 1)}"
                text = f"By their names, these {counts[0]} files are the channels of {found}."
                answer = dialogs.ask(tab, text, [together, apart])
            if answer:
                job = partial(_listed, paths, answer == together, tab.document.committed.sections)
                tab.worker.run("Adding sections", job, add)

        def add(found: list[Section]) -> None:
            project = tab.document.committed
            known = {_picture(section.source) for section in project.sections}
            fresh = [section for section in found if _picture(section.source) not in known]
            self._commit("Add sections", self._with_ids(fresh))
            if not fresh:
                tab.document.notify("The project has those sections already.")
            elif len(fresh) > 1 and not tab.specimen.series:
                tab.document.notify("If these sections are from one block, tick One specimen.")
            then()

        tab.worker.run("Adding sections", look, ask)

    def split_slides(self) -> None:
        """Replace each selected slide by the sections on it."""
        tab = self._tab
        slides = [slide for slide in tab.selected if tab.document.is_unlocked(slide)]

        def job(progress: Progress) -> dict[str, list[Source]]:
            from ....core.io.images import split_slide

            parts = {}
            for index, slide in enumerate(slides):
                progress(index / len(slides), slide.source.path.name)
                parts[slide.id] = split_slide(slide.source)
            return {slide: sources for slide, sources in parts.items() if len(sources) > 1}

        def done(parts: dict[str, list[Source]]) -> None:
            if not parts:
                tab.document.notify("There is only one section on this slide.")
                return
            project = tab.document.committed
            worked = any(s.edited or s.annotations for s in project.sections if s.id in parts)
            text = "Your corrections and annotations on the whole slide will not carry over."
            if worked and not dialogs.ask(tab, text, ["Split"]):
                return
            ids, sections = iter(project.new_ids("section", sum(map(len, parts.values())))), []
            for section in project.sections:
                sections += _parts(section, parts.get(section.id, ()), ids) or [section]
            tab.document.commit("Split the slide", project.replace(sections=sections))

        tab.worker.run("Splitting the slide", job, done)

    def import_alignment(
        self, path: Path, then: Then = lambda: None, images: Path | None = None
    ) -> None:
        """Give sections the planes and warps of an alignment, adding those that are new."""
        tab = self._tab
        tab.document.leave_example()
        link, existing = tab.document.committed.atlas, tab.document.committed.sections
        if link is None:
            dialogs.warn(tab, f"Open the atlas that {path.name} was made for, then import it.")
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
                    tab, f"The images are not beside {path.name}.", [choose, without]
                )
                if answer == choose and (folder := dialogs.choose_folder(tab, "The images")):
                    self.import_alignment(path, then, folder)
                if answer != without:
                    return
            if tab.document.committed.atlas == link:
                self._merge(found)
                then()

        tab.worker.run("Importing the alignment", job, done)

    def _merge(self, imported: list[Section]) -> None:
        tab = self._tab
        known = {_picture(section.source): section for section in tab.document.committed.sections}
        pairs = [(known.get(_picture(section.source)), section) for section in imported]
        settled = {old.id for old, _ in pairs if old and (old.edited or old.accepted)}
        if settled:
            text = f"You have corrected or accepted {len(settled)} of these sections."
            answer = dialogs.ask(tab, text, ["Keep my work", "Replace it"])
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
        added = self._with_ids(_in_order([new for old, new in pairs if old is None]))
        self._commit("Import an alignment", [*replaced, *added])

    def _with_ids(self, sections: Sequence[Section]) -> list[Section]:
        ids = self._tab.document.committed.new_ids("section", len(sections))
        for reused in self._tab.points.keys() & ids:
            del self._tab.points[reused]
        return [section.replace(id=new) for section, new in zip(sections, ids, strict=True)]

    def _commit(self, step: str, sections: Sequence[Section]) -> None:
        document = self._tab.document
        document.commit(step, document.committed.with_items(sections))
        if sections:
            self._tab.list.choose(sections[0].id)


def _picture(source: Source) -> object:
    return source.path, source.scene, source.crop


def _listed(
    paths: list[Path], group_channels: bool, earlier: Sequence[Section], progress: Progress
) -> list[Section]:
    """Return the sections that the project lacks, numbered and in order, but with no ids."""
    from ....core.workflows.listing import section_sources
    from ....core.workflows.study.series import number_sections

    known = {_picture(section.source) for section in earlier}
    sources = section_sources(paths, group_channels=group_channels, progress=progress)
    fresh = [Section(id="", source=source) for source in sources if _picture(source) not in known]
    return _in_order(number_sections([*earlier, *fresh])[len(earlier) :])


def _parts(slide: Section, sources: Sequence[Source], ids: Iterator[str]) -> list[Section]:
    """Return the sections on a slide, with its settings, and numbers that follow its own."""
    kept = slide.model_dump(include={"pixel_um", "channel", "contrast"})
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
