"""The tab's automatic jobs: placing, refining, re-ranking, and fitting a series."""

from collections.abc import Callable, Collection, Hashable, Sequence
from functools import partial

from PySide6.QtWidgets import QWidget

from ....core.atlas.placing.doubts import scale_doubts
from ....core.atlas.volume import Atlas
from ....core.base.progress import Progress
from ....core.data.placement import Orientation, Ticks
from ....core.project import section_edits as edits
from ....core.project.section import Section
from ....core.project.section_edits import change_settings
from ....core.project.specimen import Specimen
from ...state.atlas_state import AtlasState
from ...state.section_loading import open_project_atlas
from ...state.worker import Job, Work
from ...widgets import dialogs

Results = list[tuple[Section, Section]]
"""Sections before and after a job."""
_Request = Callable[[Atlas, Progress], Results]
"""Work that holds all its inputs but the atlas."""


class PlacementJobs:
    """Runs the engine in the worker. Nothing here discards a person's edits."""

    def __init__(self, state: AtlasState, parent: QWidget) -> None:
        self._state = state
        self._parent = parent
        self._followed: dict[str, Hashable] | None = None
        self._fits: dict[str, Job] = {}
        state.document.replaced.connect(self._forget)
        state.changed.connect(self._follow_corrections)

    def place(
        self, sections: Sequence[Section], name: str = "Place", step: Hashable = None
    ) -> None:
        """Place sections one by one, and then each specimen that is a series together."""
        state, project = self._state, self._state.document.committed
        if project.atlas is None:
            dialogs.warn(
                self._parent, "Open an atlas first. “Get an atlas” in the Atlas menu helps."
            )
            return
        step = step or object()

        def prepare(item_id: str) -> _Request | None:
            section = self._section(item_id)
            if section is None or section.locked:
                return None
            return partial(_place, section, state.document.committed.specimen_of(section))

        self._run(name, [section.id for section in sections], prepare, step)
        self.fit_series({section.specimen for section in sections}, name, step)
        if any(section.manual for section in sections):
            state.document.notify(
                "Your own placement stays in force. Reset takes the automatic one."
            )

    def refine(self) -> None:
        """Snap the plane on show, or the chosen piece's, to the best fit nearby.

        The fit honours the section's landmarks and ticks.
        """
        state, piece = self._state, self._state.piece
        section = state.editable_item()
        start = section and (section.base or state.geometry.starting_transform(section))
        if section is None or start is None:
            return
        plane = edits.plane_of(section.replace(manual=start), piece)
        within = None if piece is None else section.pieces[piece].outline
        # A series follows this section, and so must get no tilt that the person did not choose.
        keep_tilt = state.specimen.series and piece is None and section.base is not None

        def job(atlas: Atlas, progress: Progress) -> Results:
            from ....core.workflows.sections import refine_from

            found = refine_from(section, atlas, plane, progress, within, keep_tilt=keep_tilt)
            return [(section, edits.with_transform(section, found, piece))]

        self._run_first("Refine from here", lambda _: job)

    def set_ticks(self, name: str, ticks: Ticks) -> None:
        """Change the section's ticks, and place it by them within the same undo step."""
        document, item, atlas = self._state.document, self._state.editable_item(), self._state.atlas
        if item is None or atlas is None:
            return
        step, orientation = object(), self._state.specimen.orientation
        ticked = change_settings(item, atlas, ticks=ticks)
        document.commit(name, document.committed.with_items([ticked]), step)

        def is_wanted() -> bool:
            now = self._section(item.id)
            return now is not None and now.ticks == ticks

        def prepare(_: str) -> _Request | None:
            now = self._section(item.id)
            return (
                partial(_rerank, now, orientation)
                if now and now.automatic and is_wanted()
                else None
            )

        def rejoin_series() -> None:
            if (now := self._section(item.id)) and is_wanted() and now.base != ticked.base:
                self.fit_series([now.specimen], name, step)

        if ticked.automatic and not ticked.accepted:
            self._run_first(name, prepare, step, is_wanted)
            self._state.worker.after_jobs(name, rejoin_series)

    def set_channel(self, sections: Sequence[Section], channel: int | None) -> None:
        """Choose the channel to place by, and redo the results that rest on another.

        Left alone, they would be mixed with the new channel by the next fit of the series.
        """
        name, document = "Place by a channel", self._state.document
        changed = [section for section in sections if section.channel != channel]
        document.edit_many(name, {section.id: {"channel": channel} for section in changed})
        self._place_again(name, changed)

    def set_pixel_size(self, sections: Sequence[Section], pixel_um: float | None) -> None:
        """Set the pixel size, and redo the results that it could change. A crop is found by it."""
        name, document, atlas = "Set the pixel size", self._state.document, self._state.atlas
        fields: dict[str, dict[str, object]] = {}
        outdated = []
        for section in sections:
            fields[section.id] = {"pixel_um": pixel_um}
            if atlas and section.base:
                changed = change_settings(section, atlas, pixel_um=pixel_um)
                fields[section.id] = {k: v for k, v in changed if v != getattr(section, k)}
                is_doubtful = pixel_um is not None and section.verdict().status != "ok"
                if is_doubtful or scale_doubts(section.hints, atlas, section.base.plane):
                    outdated.append(section)
        document.edit_many(name, fields, merge=True)
        self._place_again(name, outdated)

    def _place_again(self, name: str, sections: Sequence[Section]) -> None:
        if free := [
            each for each in sections if each.automatic and not (each.is_held or each.excluded)
        ]:
            self.place(free, name, self._state.document.history.last_step)

    def set_series(self, series: bool) -> None:
        """Say whether each selected specimen is a series. If so, its placed sections are fitted."""
        document, step = self._state.document, object()
        name = "Treat as a series" if series else "Treat as single sections"
        specimens = [each.replace(series=series) for each in self._state.selected_specimens]
        document.commit(name, document.committed.with_specimens(specimens), step)
        self.fit_series([each.name for each in specimens], name, step)

    def fit_series(
        self,
        specimens: Collection[str],
        name: str = "Follow the corrections",
        step: Hashable = None,
    ) -> None:
        """Fit each of these specimens that is a series. Its settled sections lead the others."""
        document, step = self._state.document, step or object()

        def prepare(specimen: str) -> _Request | None:
            project = document.committed
            now = next((s for s in project.specimens if s.name == specimen and s.series), None)
            return partial(_fit_series, project.sections_of(now)) if now else None

        anchors = self._anchors()
        self._followed = anchors if self._followed is None else self._followed
        for specimen in document.committed.specimens:
            if specimen.series and specimen.name in specimens:
                members = document.committed.sections_of(specimen)
                self._followed |= {s.id: anchors[s.id] for s in members if s.id in anchors}
                if earlier := self._fits.pop(specimen.name, None):
                    earlier.cancelled = True
                if job := self._run(name, [specimen.name], prepare, step):
                    self._fits[specimen.name] = job

    def _follow_corrections(self) -> None:
        """Refit a series once a person has finished with a section that they corrected."""
        document, current = self._state.document, self._state.item
        if document.previewing:
            return
        anchors = self._anchors()
        if self._followed is None or document.history.redo_name:  # a fit would end the redo
            self._followed = anchors
        unfinished = current.id if current and not (current.accepted or current.locked) else None
        moved = [key for key, plane in anchors.items() if self._followed.get(key) != plane]
        by_id = self._state.selection.by_id
        if specimens := {by_id[key].specimen for key in moved if key != unfinished}:
            self.fit_series(specimens)

    def _anchors(self) -> dict[str, Hashable]:
        project = self._state.document.committed
        series = {specimen.name for specimen in project.specimens if specimen.series}
        corrected = (s for s in project.sections if s.specimen in series and not s.excluded)
        return {section.id: section.manual.plane for section in corrected if section.manual}

    def _forget(self) -> None:
        self._followed, self._fits = None, {}

    def _section(self, item_id: str) -> Section | None:
        return next((s for s in self._state.document.committed.sections if s.id == item_id), None)

    def _run_first(
        self,
        name: str,
        prepare: Callable[[str], _Request | None],
        step: Hashable = None,
        is_wanted: Callable[[], bool] = lambda: True,
    ) -> None:
        """Run a short job without waiting for the fits of series, which then start again."""
        waiting = [name for name, job in self._fits.items() if self._state.worker.is_pending(job)]
        self._run(name, [name], prepare, step, is_wanted)
        self.fit_series(waiting)

    def _run(
        self,
        name: str,
        inputs: Sequence[str],
        prepare: Callable[[str], _Request | None],
        step: Hashable,
        is_wanted: Callable[[], bool] = lambda: True,
    ) -> Job | None:
        """Queue a request for each input. Results in an atlas since left are dropped."""
        state = self._state
        if (link := state.document.committed.atlas) is None:
            return None

        def with_atlas(value: str) -> Work[Results] | None:
            request, atlas = prepare(value), state.atlas
            if request is None or state.document.committed.atlas != link:
                return None
            return lambda progress: request(atlas or open_project_atlas(link, progress), progress)

        def receive(results: Results) -> None:
            if state.document.committed.atlas == link and is_wanted():
                state.document.apply_results(name, results, step)

        return state.worker.run_each(name, inputs, with_atlas, receive)


def _place(section: Section, specimen: Specimen, atlas: Atlas, progress: Progress) -> Results:
    from ....core.workflows.sections import place

    return [(section, place(section, atlas, specimen.orientation, progress))]


def _rerank(
    section: Section, orientation: Orientation | None, atlas: Atlas, progress: Progress
) -> Results:
    from ....core.workflows.sections import rerank

    return [(section, section.replace(automatic=rerank(section, atlas, progress, orientation)))]


def _fit_series(sections: Sequence[Section], atlas: Atlas, progress: Progress) -> Results:
    from ....core.workflows.study.series import fit_series

    return list(zip(sections, fit_series(sections, atlas, progress), strict=True))
