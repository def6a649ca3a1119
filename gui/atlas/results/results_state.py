"""What the views of the results page share: the measured study, the question and the choice."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QObject, QTimer, Signal

from ....core.analysis.groups.regions import deepest_level
from ....core.analysis.groups.results import Results, compute_results, study_groups
from ....core.analysis.groups.statistics import SIGNIFICANT
from ....core.analysis.groups.study import Question, Study
from ....core.atlas.volume import Atlas
from ....core.base.progress import Progress
from ....core.data.stains import Stain
from ....core.project.project import Project
from ....core.workflows.study.measuring import measure_study, study_warnings
from ...state.atlas_state import AtlasState


class ResultsState(QObject):
    """Measures the study in the worker whenever it changes, for as long as the page is shown.

    Attributes
    ----------
    results
        The answer to the question, or None if there is none. See `message` for why.
    side, specimen
        The hemisphere on show, and the specimen, where "" is all. Neither changes any figure.
    chosen_ids
        The rows chosen in the table, the current one first. The user's regions have negative ids.
    """

    changed = Signal()

    def __init__(self, tab: AtlasState) -> None:
        super().__init__(tab)
        self.tab, self.document, self.worker = tab, tab.document, tab.worker
        self._is_shown = False
        self._reset()
        self.document.replaced.connect(self._reset)
        for signal in (self.document.changed, tab.atlas_loader.changed):
            signal.connect(self.update)
        self.worker.finished.connect(self._notice_cancel)

    def _reset(self) -> None:
        self.question, self.side, self.specimen = Question(), "both", ""
        self.chosen_ids: tuple[int, ...] = ()
        self._measured: Project | None = None
        self._measuring: Project | None = None
        self._drop("")

    def _drop(self, message: str) -> None:
        self.worker.forget(self)
        self.study: Study | None = None
        self.results: Results | None = None
        self.warnings: list[str] = []
        self.message = message
        self._asked: tuple[Study, Question] | None = None
        self._answered: tuple[Study, Question] | None = None

    @property
    def atlas(self) -> Atlas | None:
        """The project's atlas with the user's names, once it is open."""
        return self.tab.atlas and self.document.committed.naming.apply(self.tab.atlas)

    @property
    def cells(self) -> str:
        """The name of the set of cells on show, or ""."""
        return self.question.cells

    @property
    def is_current(self) -> bool:
        """Whether `results` answer the question on show, about the project as it is."""
        return self._measuring is None and self._answered == (self.study, self.question)

    @property
    def row(self) -> int | None:
        """The current structure's row in the results."""
        if self.results is None or not self.chosen_ids:
            return None
        return self.results.regions.row_of(self.chosen_ids[0])

    @property
    def side_index(self) -> int:
        """The index into the results of the side on show."""
        sides = self.results.sides if self.results else []
        return sides.index(self.side) if self.side in sides else 0

    def set_shown(self, shown: bool) -> None:
        """Say whether the page is on screen. Showing it again resumes a cancelled measurement."""
        self._is_shown = shown
        if shown and self.study is None:
            self._measured = None
        self.update()

    def ask(self, **changes: Any) -> None:
        """Change fields of the question."""
        self.question = replace(self.question, **changes)
        self.update()

    def show(self, side: str | None = None, specimen: str | None = None) -> None:
        """Choose the side or the specimen on show."""
        self.side = self.side if side is None else side
        self.specimen = self.specimen if specimen is None else specimen
        self.update()

    def choose(self, structure_ids: Sequence[int]) -> None:
        """Choose structures, the current one first."""
        self.chosen_ids = tuple(structure_ids)
        self.update()

    def update(self) -> None:
        """Start whatever the results lack, and have the page drawn."""
        if not self._is_shown or self.document.previewing:
            return
        project, atlas = self.document.committed, self.tab.atlas
        if self.question.measure == "stained" and self.cells not in project.stains:
            self.question = replace(self.question, measure="density")
        # Stains need every image at full resolution, so they are measured only when asked for.
        stains = project.stains if self.question.measure == "stained" else {}
        lacks_stains = bool(self.study and stains and self.study.stains != stains)
        if atlas is None:
            waiting = "Opening the atlas…" if project.atlas else "Place sections in an atlas first."
            self._drop(self.tab.atlas_loader.problem or waiting)
            self._measured = None
        elif self._measuring is None and (project is not self._measured or lacks_stains):
            self._measuring, self.message = project, "Measuring the sections…"
            job = partial(_measure, project, atlas, self.study, stains)
            self.worker.run("Measuring", job, self._keep_study, self._fail)
        if self.study and not lacks_stains and self._asked != (self.study, self.question):
            self.question = _fit_question(self.question, self.study)
            self._asked = self.study, self.question
            self.worker.latest(self, partial(_answer, *self._asked), self._keep_results)
        self.changed.emit()

    def _keep_study(self, found: tuple[Study, list[str]]) -> None:
        self._measured, self._measuring = self._measuring, None
        self.study, self.warnings = found
        self.update()

    def _keep_results(self, results: Results) -> None:
        self.results, self._answered = results, self._asked
        if self.specimen not in [each.name for each in results.specimens]:
            self.specimen = ""
        if self.row is None:
            self.chosen_ids = _first_choice(results)
        self.update()

    def _fail(self, error: Exception) -> None:
        self._stop(self.worker.reason(error))

    def _notice_cancel(self) -> None:
        # The worker reports that it is idle just before it delivers the last job's result.
        QTimer.singleShot(0, self, self._stop_if_cancelled)

    def _stop_if_cancelled(self) -> None:
        if self._measuring is not None and not self.worker.working:
            self._stop("Measuring was stopped. Open this page again to go on from there.")

    def _stop(self, message: str) -> None:
        self._measured, self._measuring = self._measuring, None
        self._drop(message)
        is_stain = self.question.measure == "stained"  # Else there would be no way back to cells.
        self.ask(measure="density" if is_stain else self.question.measure)


def _measure(
    project: Project,
    atlas: Atlas,
    earlier: Study | None,
    stains: dict[str, Stain],
    progress: Progress,
) -> tuple[Study, list[str]]:
    study = measure_study(project, atlas, progress, earlier, stains)
    return study, study_warnings(project, study)


def _answer(study: Study, question: Question, progress: Progress) -> Results:
    results = compute_results(study, question)
    _ = results.remainders  # The heat map would otherwise compute them on the window's thread.
    return results


def _first_choice(results: Results) -> tuple[int, ...]:
    """Return the surest finding, or else the top row: the best of many nulls looks like one."""
    rows = [
        row for row in results.most_significant(1) if results.comparison.q[row, 0] < SIGNIFICANT
    ]
    rows += np.flatnonzero(results.is_sampled[:, 0]).tolist()
    return tuple(results.regions.structures[row].id for row in rows[:1])


def _fit_question(question: Question, study: Study) -> Question:
    """Return the question without any choice that the study no longer offers."""
    known = study.stains if question.measure == "stained" else study.classes
    cells = question.cells if question.cells in known else next(iter(known), "")
    levels = ["all", *range(deepest_level(study.atlas.structures) + 1)]
    levels += ["regions"] * bool(study.own_regions)
    return replace(
        question,
        cells=cells,
        cell_class=question.cell_class * (question.cell_class in study.classes.get(cells, ())),
        level=question.level if question.level in levels else "all",
        groups=question.groups * ({*question.groups} <= {*study_groups(study)}),
    )
