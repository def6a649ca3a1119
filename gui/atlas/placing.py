"""The tab's automatic jobs: placing, refining, re-ranking, and fitting a series."""

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING

from ...core.atlas.placing.doubts import scale_doubts
from ...core.atlas.volume import Atlas
from ...core.base.progress import Progress
from ...core.data.atlas_link import AtlasLink
from ...core.data.placement import Ticks
from ...core.project import section_edits as edits
from ...core.project.section import Section
from ...core.project.section_edits import change_settings
from .. import dialogs
from .loading import opened

if TYPE_CHECKING:
    from .tab import AtlasTab

Results = list[tuple[Section, Section]]
"""Sections before and after a job."""
_Job = Callable[[Atlas, Progress], Results]


class _Overtaken(Exception):
    """A later fit of the series has made this one pointless."""


class Placing:
    """Runs the engine in the worker. Nothing here discards a person's edits."""

    def __init__(self, tab: "AtlasTab") -> None:
        self._tab = tab
        self._followed: dict[str, Hashable] | None = None
        self._turn: object = None  # stands for the fit of the series that is still wanted
        tab.document.replaced.connect(self._forget)

    def place(
        self, sections: Sequence[Section], name: str = "Place", step: Hashable = None
    ) -> None:
        """Place sections one by one, and then, in a series, together."""
        tab, project = self._tab, self._tab.document.committed
        if (link := project.atlas) is None:
            dialogs.warn(tab, "Open an atlas first. “Get an atlas” in the Atlas menu helps.")
            return
        step = step or object()

        def job(item_id: str, progress: Progress) -> Results:
            from ...core.workflows.sections import place

            section = tab.document.committed.find(item_id)
            if not isinstance(section, Section) or section.locked:
                return []
            atlas = self._atlas(link, progress)
            orientation = project.specimen_of(section).orientation
            return [(section, place(section, atlas, orientation, progress))]

        ids = [section.id for section in sections]
        tab.worker.run_each(name, ids, job, self._receiver(name, link, step))
        if any(project.specimen_of(section).series for section in sections):
            self.fit_series(name, step)
        if any(section.manual for section in sections):
            tab.document.notify("Your own placement stays in force. Reset takes the automatic one.")

    def refine(self) -> None:
        """Snap the plane on show, or the chosen piece's, to the best fit nearby.

        The fit honours the section's landmarks and ticks.
        """
        tab, piece = self._tab, self._tab.piece
        section = tab.editable_item()
        start = section and (section.base or tab.starting_transform(section))
        if section is None or start is None:
            return
        plane = edits.plane_of(section.replace(manual=start), piece)
        within = None if piece is None else section.pieces[piece].outline
        # A series follows this section, and so must get no tilt that the person did not choose.
        keep_tilt = tab.specimen.series and piece is None and section.base is not None

        def job(atlas: Atlas, progress: Progress) -> Results:
            from ...core.workflows.sections import refine_from

            found = refine_from(section, atlas, plane, progress, within, keep_tilt=keep_tilt)
            return [(section, edits.with_transform(section, found, piece))]

        self._run_first("Refine from here", job)

    def set_ticks(self, name: str, ticks: Ticks) -> None:
        """Change the section's ticks, and place it by them within the same undo step."""
        document, item, atlas = self._tab.document, self._tab.editable_item(), self._tab.atlas
        if item is None or atlas is None:
            return
        step, orientation = object(), self._tab.specimen.orientation
        ticked = change_settings(item, atlas, ticks=ticks)
        document.commit(name, document.committed.with_items([ticked]), step)

        def still_ticked() -> Section | None:
            now = document.committed.find(item.id)
            return now if isinstance(now, Section) and now.ticks == ticks else None

        def job(atlas: Atlas, progress: Progress) -> Results:
            from ...core.workflows.sections import rerank

            section = still_ticked()
            if section is None or section.automatic is None:
                return []
            after = section.replace(automatic=rerank(section, atlas, progress, orientation))
            return [(section, after)] if still_ticked() else []

        def rejoin_series() -> None:
            now = still_ticked()
            if now and document.committed.specimen_of(now).series and now.base != ticked.base:
                self.fit_series(name, step)

        if ticked.automatic and not ticked.accepted:
            self._run_first(name, job, step)
            self._tab.worker.after_jobs(name, rejoin_series)

    def set_channel(self, sections: Sequence[Section], channel: int | None) -> None:
        """Choose the channel to place by, and redo the results that rest on another.

        Left alone, they would be mixed with the new channel by the next fit of the series.
        """
        name, document = "Place by a channel", self._tab.document
        changed = [section for section in sections if section.channel != channel]
        document.edit_many(name, {section.id: {"channel": channel} for section in changed})
        self._place_again(name, changed)

    def set_pixel_size(self, sections: Sequence[Section], pixel_um: float | None) -> None:
        """Set the pixel size, and redo the results whose status it changes."""
        name, document, atlas = "Set the pixel size", self._tab.document, self._tab.atlas
        fields: dict[str, dict[str, object]] = {}
        outdated = []
        for section in sections:
            fields[section.id] = {"pixel_um": pixel_um}
            if atlas and section.base:
                changed = change_settings(section, atlas, pixel_um=pixel_um)
                fields[section.id] = {k: v for k, v in changed if v != getattr(section, k)}
                if scale_doubts(section.hints, atlas, section.base.plane):
                    outdated.append(section)
        document.edit_many(name, fields, merge=True)
        self._place_again(name, outdated)

    def _place_again(self, name: str, sections: Sequence[Section]) -> None:
        if free := [
            each for each in sections if each.automatic and not (each.is_held or each.excluded)
        ]:
            self.place(free, name, self._tab.document.history.last_step)

    def set_series(self, series: bool) -> None:
        """Say whether the sections are one specimen. If so, those already placed are fitted."""
        document, step = self._tab.document, object()
        name = "Treat as a series" if series else "Treat as single sections"
        document.commit(
            name,
            document.committed.with_specimens([self._tab.specimen.replace(series=series)]),
            step,
        )
        if series:
            self.fit_series(name, step)

    def fit_series(self, name: str = "Follow the corrections", step: Hashable = None) -> None:
        """Fit the series. Edited, accepted and locked sections stay, and the others follow them."""
        self._followed = self._anchors()
        turn = self._turn = object()
        self._tab.worker.after_jobs(name, lambda: self._fit(name, step, turn))

    def follow_corrections(self, current: Section | None) -> None:
        """Refit a series once a person has finished with a section that they corrected."""
        document = self._tab.document
        if not self._tab.specimen.series or document.previewing:
            return
        anchors = self._anchors()
        if self._followed is None or document.history.redo_name:  # a fit would end the redo
            self._followed = anchors
        unfinished = current.id if current and not (current.accepted or current.locked) else None
        if any(self._followed.get(key) != at for key, at in anchors.items() if key != unfinished):
            self.fit_series()

    def _fit(self, name: str, step: Hashable, turn: object) -> None:
        project = self._tab.document.committed

        def job(atlas: Atlas, progress: Progress) -> Results:
            from ...core.workflows.study.series import fit_series

            def unless_overtaken(fraction: float, text: str) -> None:
                if self._turn is not turn:
                    raise _Overtaken
                progress(fraction, text)

            results: Results = []
            try:
                for specimen in project.specimens:
                    if specimen.series:
                        before = project.sections_of(specimen)
                        after = fit_series(before, atlas, unless_overtaken)
                        results += zip(before, after, strict=True)
            except _Overtaken:
                return []
            finally:
                if self._turn is turn:
                    self._turn = None
            return results

        self._run(name, job, step)

    def _run_first(self, name: str, job: _Job, step: Hashable = None) -> None:
        """Run a short job without waiting for a series' fit, which then starts again."""
        fitting = self._turn is not None and self._tab.worker.working
        self._run(name, job, step)
        if fitting:
            self.fit_series()

    def _anchors(self) -> dict[str, Hashable]:
        sections = self._tab.document.committed.sections
        return {s.id: s.manual.plane for s in sections if s.manual and not s.excluded}

    def _forget(self) -> None:
        self._followed = self._turn = None

    def _atlas(self, link: AtlasLink, progress: Progress) -> Atlas:
        atlas = self._tab.atlas
        return atlas if atlas and atlas.identity == link.identity else opened(link, progress)

    def _run(self, name: str, job: _Job, step: Hashable = None) -> None:
        if link := self._tab.document.committed.atlas:
            self._tab.worker.run(
                name,
                lambda progress: job(self._atlas(link, progress), progress),
                self._receiver(name, link, step),
            )

    def _receiver(self, name: str, link: AtlasLink, step: Hashable) -> Callable[[Results], None]:
        def receive(results: Results) -> None:
            if self._tab.document.committed.atlas == link:
                self._tab.document.apply_results(name, results, step)

        return receive
