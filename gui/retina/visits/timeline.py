"""The row of visits under the pictures."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPen
from PySide6.QtWidgets import QWidget

from ...widgets import theme
from .visits_state import Choice, VisitsState

_DOT = 6
_WIDEST = 220


class Timeline(QWidget):
    """Each visit in the colour of its outlines. The one on show is framed, and its pair dotted."""

    def __init__(self, state: VisitsState) -> None:
        super().__init__(toolTip="Click a visit to show it. Shift+click one to compare with it.")
        self._state = state
        self._rows: list[tuple[str, str, bool]] = []
        self._current, self._compared = 0, -1
        self.setFixedHeight(2 * self.fontMetrics().height() + 2 * _DOT + 12)

    def refresh(self) -> None:
        """Take the visits as they now are."""
        state, self._rows = self._state, []
        for number, visit in enumerate(state.visits):
            statuses = [state.status_of(image)[0] for image in visit.images]
            doubts = sum(status in ("check", "failed") for status in statuses)
            when = "no date" if visit.day is None else f"day {visit.day}"
            details = f"{when}, {doubts} to check" if doubts else when
            self._rows.append((state.name_of(number), details, bool(doubts)))
        self._current = state.current.visit
        others = {each.visit for each in state.pair()} - {self._current} if self._rows else set()
        self._compared = others.pop() if others else -1
        self.update()

    def box_of(self, visit: int) -> QRectF:
        """Return where a visit is drawn."""
        width = min(self.width() / max(len(self._rows), 1), _WIDEST)
        left = (self.width() - width * len(self._rows)) / 2
        return QRectF(left + visit * width, 0, width, self.height()).adjusted(2, 1, -2, -1)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        is_other = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
        for visit in range(len(self._rows)):
            if self.box_of(visit).contains(event.position()):
                self._state.set(**{"other" if is_other else "current": Choice(visit)})

    def paintEvent(self, event: object) -> None:
        if not self._rows:
            return
        palette, line = self.palette(), self.fontMetrics().height()
        dots = [QPointF(self.box_of(n).center().x(), _DOT + 5) for n in range(len(self._rows))]
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for visit, style in (
                (self._compared, Qt.PenStyle.DotLine),
                (self._current, Qt.PenStyle.SolidLine),
            ):
                if visit >= 0:
                    painter.setPen(QPen(palette.highlight(), 2, style))
                    painter.drawRoundedRect(self.box_of(visit), 5, 5)
            painter.setPen(QPen(palette.placeholderText(), 1))
            painter.drawLine(dots[0], dots[-1])
            for visit, (name, details, is_doubtful) in enumerate(self._rows):
                painter.setPen(palette.text().color())
                painter.setBrush(QColor(self._state.colour_of(visit)))
                painter.drawEllipse(dots[visit], _DOT, _DOT)
                box = self.box_of(visit).adjusted(3, 2 * _DOT + 6, -3, 0)
                self._write(painter, box, name)
                muted = palette.placeholderText().color()
                painter.setPen(QColor(theme.colour("check")) if is_doubtful else muted)
                self._write(painter, box.translated(0, line), details)

    def _write(self, painter: QPainter, box: QRectF, text: str) -> None:
        short = self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, int(box.width()))
        painter.drawText(box, Qt.AlignmentFlag.AlignHCenter.value, short)
