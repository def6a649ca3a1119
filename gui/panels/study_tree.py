"""The list of sections or eyes: a filmstrip with each one's status."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QSize, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QPalette, QPixmap
from PySide6.QtWidgets import (
    QAbstractItemView,
    QListWidget,
    QListWidgetItem,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from ...core.base.types import Array
from ...core.project.history import pixels_of
from ...core.project.item import Item
from ...core.project.sources import source_problem
from ..widgets import theme
from ..widgets.labels import plain_tip

if TYPE_CHECKING:
    from .tab import Tab

_ID = Qt.ItemDataRole.UserRole
_THUMBNAIL = QSize(52, 42)
STATUS_WORDS = {"ok": "✓ ok", "check": "! check", "failed": "× failed", "waiting": "not run"}
"""Each status has a sign, so that colour is never the only cue."""


class ItemList(QListWidget):
    """Shows the tab's items. Only the rows in view ever read an image."""

    reordered = Signal(list)
    """The ids, in the order into which the user dragged them."""

    def __init__(self, tab: "Tab[Any]") -> None:
        super().__init__()
        self.tab = tab
        self.by_id: dict[str, Item] = {}
        self._thumbnails: dict[Hashable, QPixmap] = {}
        self._loading = False
        self.setItemDelegate(_Row(self))
        self.setUniformItemSizes(True)
        self.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.setDragDropMode(QAbstractItemView.DragDropMode.InternalMove)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.model().rowsMoved.connect(self._rows_moved, Qt.ConnectionType.QueuedConnection)
        tab.document.replaced.connect(self._forget_thumbnails)

    @property
    def ids(self) -> list[str]:
        """The items, from the top."""
        return [self.item(row).data(_ID) for row in range(self.count())]

    @property
    def current_id(self) -> str | None:
        """The item on show."""
        return self.currentItem().data(_ID) if self.currentItem() else None

    @property
    def selected_ids(self) -> list[str]:
        """The highlighted items, or else the one on show."""
        rows = sorted(self.selectedItems(), key=self.row)
        return [row.data(_ID) for row in rows] or [i for i in [self.current_id] if i]

    def show_items(self, items: Sequence[Item]) -> None:
        """List these items, keeping the selection. It emits no signal."""
        reordered = [item.id for item in items] != self.ids
        self.by_id = {item.id: item for item in items}
        if reordered:
            current, selected, row = self.current_id, set(self.selected_ids), self.currentRow()
            self.blockSignals(True)
            self.clear()
            for item in items:
                QListWidgetItem(self).setData(_ID, item.id)
            row = list(self.by_id).index(current) if current in self.by_id else row
            self.setCurrentRow(min(max(row, 0), len(items) - 1))
            for index, item in enumerate(items):
                if item.id in selected:
                    self.item(index).setSelected(True)
            self.blockSignals(False)
            in_use = {pixels_of(item) for item in items}
            self._thumbnails = {k: v for k, v in self._thumbnails.items() if k in in_use}
        if self.currentItem():
            path = self.by_id[self.currentItem().data(_ID)].source.path
            self.currentItem().setToolTip(plain_tip(str(path)))
        self.viewport().update()

    def choose(self, item_id: str) -> None:
        """Show an item, and select it alone."""
        if item_id in self.by_id:
            self.setCurrentRow(
                self.ids.index(item_id), self.selectionModel().SelectionFlag.ClearAndSelect
            )

    def thumbnail(self, item: Item) -> QPixmap | None:
        """Return an item's thumbnail, or start to load it."""
        key = pixels_of(item)
        # One at a time, so that the image on show never waits behind a queue of them.
        if key not in self._thumbnails and not self._loading:
            self._loading = True
            self.tab.worker.latest(
                (id(self), "thumbnail"),
                lambda _: self.tab.thumbnail(item),
                lambda pixels: self._keep(key, self._pixmap(pixels)),
                lambda _: self._keep(key, QPixmap()),  # opening the item tells why
            )
        return self._thumbnails.get(key)

    def _pixmap(self, pixels: Array) -> QPixmap:
        rgb = np.ascontiguousarray(np.broadcast_to(np.atleast_3d(pixels), (*pixels.shape[:2], 3)))
        height, width = rgb.shape[:2]
        image = QImage(rgb.data, width, height, 3 * width, QImage.Format.Format_RGB888)
        ratio = self.devicePixelRatioF()
        smooth = Qt.TransformationMode.SmoothTransformation
        small = image.scaled(_THUMBNAIL * ratio, Qt.AspectRatioMode.KeepAspectRatio, smooth).copy()
        small.setDevicePixelRatio(ratio)
        return QPixmap.fromImage(small)

    def _keep(self, key: Hashable, pixmap: QPixmap) -> None:
        self._thumbnails[key] = pixmap
        self._loading = False
        self.viewport().update()

    def _forget_thumbnails(self) -> None:
        self._thumbnails.clear()
        self._loading = False

    def _rows_moved(self) -> None:
        self.reordered.emit(self.ids)


class _Row(QStyledItemDelegate):
    def __init__(self, items: ItemList) -> None:
        super().__init__(items)
        self._list = items

    def sizeHint(
        self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> QSize:
        return QSize(120, max(_THUMBNAIL.height(), 3 * option.fontMetrics.height()) + 8)

    def paint(
        self,
        painter: QPainter,
        option: QStyleOptionViewItem,
        index: QModelIndex | QPersistentModelIndex,
    ) -> None:
        item = self._list.by_id[index.data(_ID)]
        status, verdict = self._list.tab.review.status(item)
        area, palette = option.rect, option.palette
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            wash = palette.highlight().color()
            wash.setAlpha(70)
            painter.fillRect(area, wash)
        painter.setOpacity(0.4 if item.excluded else 1)
        ink = QColor(theme.colour(status))
        painter.fillRect(QRect(area.left(), area.top() + 1, 4, area.height() - 2), ink)
        top = area.top() + (area.height() - _THUMBNAIL.height()) // 2
        frame = QRect(area.left() + 8, top, _THUMBNAIL.width(), _THUMBNAIL.height())
        painter.fillRect(frame, QColor(theme.CANVAS_BACKGROUND))
        if pixmap := self._list.thumbnail(item):
            self._list.style().drawItemPixmap(painter, frame, Qt.AlignmentFlag.AlignCenter, pixmap)
        if item.locked:
            badge = QRect(frame.left(), frame.bottom() - 16, 17, 17)
            painter.fillRect(badge, QColor(0, 0, 0, 190))
            theme.icon("lock", "#ffffff").paint(painter, badge)
        ink = ink.lighter(150) if palette.base().color().lightness() < 128 else ink.darker(125)
        rated = status in ("ok", "check") and item.origin == "automatic"
        remark: str = "excluded" if item.excluded else item.origin if item.base else ""
        if source_problem(item, read=False):
            remark = "file missing"
        lines = (
            (self._list.tab.label(item), palette.text().color()),
            (STATUS_WORDS[status] + (f"  {verdict.confidence:.0%}" if rated else ""), ink),
            (remark, palette.color(QPalette.ColorRole.PlaceholderText)),
        )
        metrics = option.fontMetrics
        line = QRect(frame.right() + 7, area.top() + 4, 0, metrics.height())
        line.setRight(area.right() - 2)
        for text, pen in lines:
            painter.setPen(pen)
            fitted = metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, line.width())
            painter.drawText(line, Qt.AlignmentFlag.AlignVCenter.value, fitted)
            line.translate(0, metrics.height())
        painter.restore()
