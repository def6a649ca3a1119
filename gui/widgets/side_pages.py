"""The narrow column of pages beside the images."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import (
    QScrollArea,
    QStyle,
    QStyleOptionTab,
    QStylePainter,
    QTabBar,
    QTabWidget,
    QWidget,
)

_PADDING = 14


class _NarrowTabs(QTabBar):
    def tabSizeHint(self, index: int) -> QSize:
        width = self.fontMetrics().horizontalAdvance(self.tabText(index)) + _PADDING
        return QSize(width, super().tabSizeHint(index).height())

    def minimumTabSizeHint(self, index: int) -> QSize:
        return self.tabSizeHint(index)

    def paintEvent(self, event: object) -> None:
        # The style's own labels keep their wide padding, and would be clipped.
        painter = QStylePainter(self)
        with painter:
            for index in sorted(range(self.count()), key=lambda i: i == self.currentIndex()):
                self.initStyleOption(option := QStyleOptionTab(), index)
                painter.drawControl(QStyle.ControlElement.CE_TabBarTabShape, option)
                painter.drawText(option.rect, Qt.AlignmentFlag.AlignCenter.value, option.text)


class SidePages(QTabWidget):
    """Tabs whose titles always fit, over pages that scroll when the window is too low."""

    def __init__(self) -> None:
        super().__init__()
        self.setTabBar(_NarrowTabs())
        self.setDocumentMode(True)
        self.setUsesScrollButtons(False)
        self.tabBar().setExpanding(True)

    def insert_page(self, index: int, title: str, page: QWidget) -> None:
        """Add a page at a position, and go back to the first."""
        area = QScrollArea(widgetResizable=True)
        area.setFrameShape(QScrollArea.Shape.NoFrame)
        area.setWidget(page)
        self.insertTab(index, area, title)
        self.setCurrentIndex(0)

    def show_page(self, page: QWidget) -> None:
        """Bring the page that holds a widget to the front."""
        for index in range(self.count()):
            holder = self.widget(index)
            if holder is not None and holder.isAncestorOf(page):
                self.setCurrentIndex(index)
