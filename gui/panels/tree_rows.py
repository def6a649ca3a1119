"""Painting the tree's rows: an item with its thumbnail and status, or a heading."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from PySide6.QtCore import (
    QAbstractItemModel,
    QModelIndex,
    QPersistentModelIndex,
    QRect,
    QSize,
    Signal,
)
from PySide6.QtGui import QColor, QHelpEvent, QImage, QPainter, QPalette, QPixmap, Qt
from PySide6.QtWidgets import (
    QAbstractItemView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QToolTip,
    QTreeWidget,
    QWidget,
)

from ...core.base.types import Array
from ...core.project.history import pixels_of
from ...core.project.item import Item
from ..state.grouping import Branch, Heading
from ..state.tab_state import TabState
from ..widgets import theme
from ..widgets.labels import plain_tip, shorten

KEY = Qt.ItemDataRole.UserRole
"""A row's number. `RowPainter.contents` says what the row holds."""
STATUS_WORDS = {"ok": "✓ ok", "check": "! check", "failed": "× failed", "waiting": "not run"}
"""Each status has a sign, so that colour is never the only cue."""

_THUMBNAIL = QSize(52, 42)
_Index = QModelIndex | QPersistentModelIndex


class Row(NamedTuple):
    """An item's row, which has one id, or a heading's, which has those of all its items."""

    branch: Branch
    ids: list[str]
    is_heading: bool


class RowPainter(QStyledItemDelegate):
    """Only the rows in view ever read an image."""

    renamed = Signal(object, str)
    """A heading's row, and the name that was typed over it."""

    def __init__(self, state: TabState[Any], view: QTreeWidget) -> None:
        super().__init__(view)
        self.state, self._view = state, view
        self.contents: list[Row] = []
        self._thumbnails: dict[Hashable, QPixmap] = {}
        self._loading = False
        state.document.replaced.connect(self._forget_thumbnails)

    def sizeHint(self, option: QStyleOptionViewItem, index: _Index) -> QSize:
        line = option.fontMetrics.height()
        is_heading = self.contents[index.data(KEY)].is_heading
        return QSize(120, 8 + (line if is_heading else max(_THUMBNAIL.height(), 3 * line)))

    def helpEvent(
        self,
        event: QHelpEvent,
        view: QAbstractItemView,
        option: QStyleOptionViewItem,
        index: _Index,
    ) -> bool:
        if not index.isValid():
            return False
        row = self.contents[index.data(KEY)]
        lines = [f"{kind.title()}: {name}" for kind, name in self.state.branches[row.ids[0]]]
        item = self.state.selection.by_id[row.ids[0]]
        name = self.state.label(item) if self.state.grader.is_blind else str(item.source.path)
        lines = lines[: len(row.branch)] if row.is_heading else [*lines, name]
        QToolTip.showText(event.globalPos(), plain_tip("\n".join(lines)), view)
        return True

    def setModelData(self, editor: QWidget, model: QAbstractItemModel, index: _Index) -> None:
        self.renamed.emit(self.contents[index.data(KEY)], editor.property("text"))

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _Index) -> None:
        row, by_id = self.contents[index.data(KEY)], self.state.selection.by_id
        items = [by_id[item_id] for item_id in row.ids if item_id in by_id]
        painter.save()
        painter.fillRect(option.rect, option.palette.base())
        if option.state & QStyle.StateFlag.State_Selected:
            wash = option.palette.link().color()
            wash.setAlpha(60)
            painter.fillRect(option.rect, wash)
        if row.is_heading:
            self._paint_heading(painter, option, row.branch[-1], items)
        elif items:
            self._paint_item(painter, option, items[0])
        painter.restore()

    def thumbnail(self, item: Item) -> QPixmap | None:
        """Return an item's thumbnail, or start to load it."""
        key = pixels_of(item)
        # One at a time, so that the image on show never waits behind a queue of them.
        if key not in self._thumbnails and not self._loading:
            self._loading, read = True, self.state.read_thumbnail
            self.state.worker.latest(
                (id(self), "thumbnail"),
                lambda _: read(item),
                lambda pixels: self._keep(key, self._pixmap(pixels)),
                lambda _: self._keep(key, QPixmap()),  # opening the item tells why
            )
        return self._thumbnails.get(key)

    def _pixmap(self, pixels: Array) -> QPixmap:
        rgb = np.ascontiguousarray(np.broadcast_to(np.atleast_3d(pixels), (*pixels.shape[:2], 3)))
        height, width = rgb.shape[:2]
        image = QImage(rgb.data, width, height, 3 * width, QImage.Format.Format_RGB888)
        ratio = self._view.devicePixelRatioF()
        smooth = Qt.TransformationMode.SmoothTransformation
        small = image.scaled(_THUMBNAIL * ratio, Qt.AspectRatioMode.KeepAspectRatio, smooth).copy()
        small.setDevicePixelRatio(ratio)
        return QPixmap.fromImage(small)

    def _keep(self, key: Hashable, pixmap: QPixmap) -> None:
        self._thumbnails[key] = pixmap
        self._loading = False
        self._view.viewport().update()

    def _forget_thumbnails(self) -> None:
        self._thumbnails.clear()
        self._loading = False

    def _paint_heading(
        self, painter: QPainter, option: QStyleOptionViewItem, heading: Heading, items: list[Item]
    ) -> None:
        """Write the name, and how many items it holds. A folded one must not hide a doubt."""
        area, font = option.rect.adjusted(2, 0, -4, 0), option.font
        statuses = (self.state.statuses.status(item)[0] for item in items if not item.excluded)
        doubtful = sum(status in ("check", "failed") for status in statuses)
        count = f"! {doubtful} of {len(items)}" if doubtful else str(len(items))
        muted = option.palette.placeholderText().color()
        painter.setPen(QColor(theme.colour("check")).darker(115) if doubtful else muted)
        middle = Qt.AlignmentFlag.AlignVCenter
        painter.drawText(area, (middle | Qt.AlignmentFlag.AlignRight).value, count)
        width = area.width() - painter.fontMetrics().horizontalAdvance(count) - 6
        font.setBold(heading.kind != "eye")
        painter.setFont(font)
        painter.setPen(
            (option.palette.link() if heading.kind == "group" else option.palette.text()).color()
        )
        name = shorten(heading.name, painter.fontMetrics(), width)
        painter.drawText(area, middle.value, name)

    def _paint_item(self, painter: QPainter, option: QStyleOptionViewItem, item: Item) -> None:
        area, palette = option.rect, option.palette
        status, verdict = self.state.statuses.status(item)
        painter.setOpacity(0.4 if item.excluded else 1)
        ink = QColor(theme.colour(status))
        painter.fillRect(QRect(area.left(), area.top() + 1, 4, area.height() - 2), ink)
        top = area.top() + (area.height() - _THUMBNAIL.height()) // 2
        frame = QRect(area.left() + 8, top, _THUMBNAIL.width(), _THUMBNAIL.height())
        painter.fillRect(frame, QColor(theme.CANVAS_BACKGROUND))
        if pixmap := self.thumbnail(item):
            self._view.style().drawItemPixmap(painter, frame, Qt.AlignmentFlag.AlignCenter, pixmap)
        if item.locked:
            badge = QRect(frame.left(), frame.bottom() - 16, 17, 17)
            painter.fillRect(badge, QColor(0, 0, 0, 190))
            theme.icon("lock", "#ffffff").paint(painter, badge)
        ink = ink.lighter(150) if palette.base().color().lightness() < 128 else ink.darker(125)
        rating = self.state.rating(item, verdict) if status in ("ok", "check") else ""
        remark: str = "excluded" if item.excluded else item.origin if item.base else ""
        if details := self.state.details(item):
            remark = details if remark in ("", "automatic") else f"{remark}, {details}"
        if problem := self.state.statuses.file_problem(item):
            remark = "file missing" if " is missing" in problem else "file changed"
        lines = (
            (self.state.label(item), palette.text().color()),
            (f"{STATUS_WORDS[status]}  {rating}".strip(), ink),
            (remark, palette.color(QPalette.ColorRole.PlaceholderText)),
        )
        metrics = option.fontMetrics
        line = QRect(frame.right() + 7, area.top() + 4, 0, metrics.height())
        line.setRight(area.right() - 2)
        for text, pen in lines:
            painter.setPen(pen)
            fitted = shorten(text, metrics, line.width())
            painter.drawText(line, Qt.AlignmentFlag.AlignVCenter.value, fitted)
            line.translate(0, metrics.height())
