"""The sections that show the chosen structure, each cropped to it and with its outline."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, groupby, islice, zip_longest
from typing import TypeVar

import numpy as np
from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QIcon, QImage, QPixmap, QResizeEvent
from PySide6.QtWidgets import QListWidget, QListWidgetItem

from ....core.analysis.groups.study import MeasuredSection
from ....core.atlas.volume import Atlas
from ....core.base.progress import Progress
from ....core.base.types import Array, Mask
from ....core.exports.figures.close_up import close_up
from ....core.project.section import Section
from ...widgets.drawing.changes import Changes
from ...widgets.labels import plain_tip, shorten
from .results_state import ResultsState

_SIZE = (170, 135)
_MOST_SECTIONS = 400
_T = TypeVar("_T")


class SectionStrip(QListWidget):
    """Draws only the sections in view, one at a time, since a study may have thousands."""

    opened = Signal(str, object)
    """A section was double-clicked: its id, and whether each label index is chosen."""

    def __init__(self, state: ResultsState) -> None:
        super().__init__()
        self._state, self._changes = state, Changes()
        self._sections: list[Section] = []
        self._labels: Mask = np.zeros(1, bool)
        self._undrawn: set[int] = set()
        self.setViewMode(QListWidget.ViewMode.IconMode)
        self.setMovement(QListWidget.Movement.Static)
        self.setWrapping(False)
        self.setIconSize(QSize(*_SIZE))
        self.setGridSize(QSize(_SIZE[0] + 6, _SIZE[1] + 24))
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumHeight(_SIZE[1] + 44)
        self.horizontalScrollBar().valueChanged.connect(self._draw_next)
        self.horizontalScrollBar().rangeChanged.connect(self._draw_next)
        self.itemDoubleClicked.connect(
            lambda item: self.opened.emit(self._sections[self.row(item)].id, self._labels)
        )

    def refresh(self) -> None:
        """List the sections with most of the structure first, taking the specimens in turn."""
        state, results, row = self._state, self._state.results, self._state.row
        if not self._changes.any_in("sections", results, row, state.specimen):
            return
        state.worker.forget(self)
        self._sections, self._undrawn = [], set()
        self.clear()
        if results is None or row is None:
            return
        showing = sorted(results.sections_showing(row), key=lambda each: -each[1])
        groups = [[*each] for _, each in groupby(results.specimens, lambda each: each.group)]
        by_specimen: dict[str, list[MeasuredSection]] = {s.name: [] for s in _take_turns(groups)}
        for each, _ in showing:
            if state.specimen in ("", each.section.specimen):
                by_specimen[each.section.specimen].append(each)
        blank = QPixmap(*_SIZE)
        blank.fill(Qt.GlobalColor.black)
        for each in islice(_take_turns(by_specimen.values()), _MOST_SECTIONS):
            section, doubt = each.section, " (doubtful)" * (each.sums.doubtful_share == 1)
            name = state.tab.label(section) if state.specimen else section.specimen
            text = shorten(name + doubt, self.fontMetrics(), _SIZE[0] - 6)
            item = QListWidgetItem(QIcon(blank), text, self)
            item.setToolTip(plain_tip(f"{section.source.path.name}\nDouble-click to open it."))
            self._sections.append(section)
        self._labels, self._undrawn = results.regions.labels_in(row), set(range(self.count()))
        self.doItemsLayout()
        self._draw_next()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._draw_next()

    def _draw_next(self) -> None:
        state, view = self._state, self.viewport().rect()
        waiting = (
            i for i in sorted(self._undrawn) if self.visualItemRect(self.item(i)).intersects(view)
        )
        if state.results and (index := next(waiting, None)) is not None:
            shown = self._sections[index], state.results.study.atlas, self._labels, state.cells
            done, failed = partial(self._keep, index), partial(self._fail, index)
            state.worker.latest(self, partial(_draw, *shown), done, failed)

    def _keep(self, index: int, pixels: Array) -> None:
        height, width, _ = pixels.shape
        image = QImage(
            pixels.tobytes(), width, height, 3 * width, QImage.Format.Format_RGB888
        ).copy()
        icon = QIcon(QPixmap.fromImage(image))
        icon.addPixmap(QPixmap.fromImage(image), QIcon.Mode.Selected)
        self.item(index).setIcon(icon)
        self._undrawn.discard(index)
        self._draw_next()

    def _fail(self, index: int, error: Exception) -> None:
        self.item(index).setToolTip(plain_tip(self._state.worker.reason(error)))
        self.item(index).setText(f"{self._sections[index].specimen} (no image)")
        self._undrawn.discard(index)
        self._draw_next()


def _take_turns(lists: Iterable[list[_T]]) -> Iterator[_T]:
    return filter(None, chain.from_iterable(zip_longest(*lists)))


def _draw(section: Section, atlas: Atlas, labels: Mask, cells: str, progress: Progress) -> Array:
    return close_up(section, atlas, labels, cells, (2 * _SIZE[0], 2 * _SIZE[1]))
