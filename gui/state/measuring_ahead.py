"""Measuring each changed section in the background, so that a study's table is soon ready."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

from PySide6.QtCore import QObject, QTimer

from ...core.atlas.volume import Atlas
from ...core.base.progress import Progress
from ...core.project.section import Section
from .document import Document
from .section_loading import AtlasLoader
from .worker import Worker

_QUIET_MS = 4000
_BATCH = 4


class MeasureAhead(QObject):
    """Fills the cache of sections' sums once the edits pause. It changes nothing on show."""

    def __init__(self, document: Document, worker: Worker, atlases: AtlasLoader) -> None:
        super().__init__(atlases)
        self._document, self._worker, self._atlases = document, worker, atlases
        self._quiet = QTimer(self, singleShot=True, interval=_QUIET_MS)
        self._quiet.timeout.connect(self.measure_next)
        self._take_as_measured()
        document.replaced.connect(self._take_as_measured)
        document.changed.connect(self._wait)

    def measure_next(self) -> None:
        """Measure a few of the sections that have changed, and then the next few."""
        atlas, sections = self._atlases.atlas, self._document.committed.sections
        changed = (each for each in sections if self._measured.get(each.id) is not each)
        if self._worker.working:
            self._wait()
        elif atlas and not self._quiet.isActive() and (batch := list(islice(changed, _BATCH))):
            self._measured |= {each.id: each for each in batch}
            job = partial(_measure, batch, atlas)
            self._worker.latest(self, job, lambda _: self.measure_next(), lane="measuring")

    def _wait(self) -> None:
        self._quiet.start()

    def _take_as_measured(self) -> None:
        """Only looking at a project should not keep the computer busy."""
        self._measured = {each.id: each for each in self._document.committed.sections}


def _measure(sections: Sequence[Section], atlas: Atlas, progress: Progress) -> None:
    from ...core.workflows.study.measuring import measure_ahead

    measure_ahead(sections, atlas, progress)
