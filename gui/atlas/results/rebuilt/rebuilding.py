"""Rebuilding the specimens on show in the worker, for all the views that need it."""

from collections.abc import Callable
from functools import partial
from typing import Any, Generic, Self, TypeVar

from PySide6.QtCore import QObject, QTimer

from .....core.analysis.reconstruction.domains import Domain
from .....core.atlas.volume import Atlas
from .....core.base.progress import Progress
from .....core.project.project import Project
from .....core.workflows.study.reconstructing import Reconstructor
from ....state.worker import Job
from ....widgets.drawing.changes import Changes
from ..results_state import ResultsState

_T = TypeVar("_T")


class Answer(Generic[_T]):
    """The result of a job on the specimens on show, which is run again when they change.

    Attributes
    ----------
    value
        None until the job has answered for the project as it is now.
    """

    def __init__(self, state: ResultsState, slow_title: str = "") -> None:
        """With a `slow_title`, the job shows its progress and can be cancelled."""
        self._state, self._title, self._changes = state, slow_title, Changes()
        self._job: Job | None = None
        self._problem = ""
        self.value: _T | None = None

    @property
    def message(self) -> str:
        """Why there is no value."""
        is_stopped = self._job and not self._state.worker.is_pending(self._job)
        return self._problem or (
            "Stopped. Open this view again to go on." if is_stopped else "Working…"
        )

    def ask(self, work: Callable[[Project, Atlas, Progress], _T], *inputs: object) -> _T | None:
        """Start `work`, unless it was started for this project and these inputs. Return `value`."""
        state, atlas, project = self._state, self._state.atlas, self._state.document.committed
        if not self._changes.any_in("", project, atlas, state.specimen, *inputs):
            return self.value
        self.value, self._problem = None, ""
        state.worker.forget(self)
        if self._job:
            self._job.cancelled = True
        if atlas is None:
            self._problem = state.message
            return None
        if state.specimen:
            project = project.with_only(s for s in project.sections if s.specimen == state.specimen)
        job = partial(work, project, atlas)
        if self._title:
            self._job = state.worker.run_each(self._title, [job], lambda each: each, self._keep)
        else:
            state.worker.latest(self, job, self._keep, self._fail)
        return None

    def resume(self) -> None:
        """Let the next `ask` start a job again that was cancelled."""
        if self.value is None and not (self._job and self._state.worker.is_pending(self._job)):
            self._changes.clear()

    def _keep(self, value: _T) -> None:
        self.value = value
        self._state.update()

    def _fail(self, error: Exception) -> None:
        self._problem = self._state.worker.reason(error)
        self._state.update()


class Rebuilding(QObject):
    """What the views share, so that a domain is built once for its table and for the 3D view."""

    def __init__(self, state: ResultsState) -> None:
        super().__init__(state)
        self.reconstructor = Reconstructor()
        self.domains = Answer[list[Domain]](state, "Building the domains")
        state.document.replaced.connect(self._forget)
        # The worker reports that it is idle just before it delivers the last job's result.
        state.worker.finished.connect(lambda: QTimer.singleShot(0, self, state.update))

    @classmethod
    def of(cls, state: ResultsState) -> Self:
        """Return the page's own, which is made when it is first needed."""
        found: Any = state.findChild(cls)
        return found or cls(state)

    def ask_domains(self) -> list[Domain] | None:
        """Return the domains of the specimens on show, or None until they are built."""
        made = self.reconstructor
        return self.domains.ask(
            lambda project, atlas, progress: made.domains(project, atlas, project.stains, progress)
        )

    def _forget(self) -> None:
        self.reconstructor, self.domains.value = Reconstructor(), None
