"""What a canvas writes over its picture: its title, labels, a scale bar and messages."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter, QRegion

from ....core.geometry.scale_bars import scale_bar

_PLATE = QColor(0, 0, 0, 150)
_INK = QColor("#f2f3f5")
_MARGIN = 6
_CENTRED = Qt.AlignmentFlag.AlignCenter.value
_POINT_SIDE = 8
_LARGEST_SUBJECT = 150  # screen pixels; a label hides little of anything larger


class Label(NamedTuple):
    """A text, and the part of the screen that it names and must not cover."""

    subject: QRect
    text: str
    colour: QColor


def draw_tag(painter: QPainter, area: QRectF, corner: Qt.AlignmentFlag, text: str) -> None:
    """Write text on a dark plate in a corner of `area`, cut short if it does not fit."""
    if not text:
        return
    inner = area.adjusted(_MARGIN + 5, _MARGIN + 2, -_MARGIN - 5, -_MARGIN - 2)
    metrics, room = painter.fontMetrics(), int(inner.width())
    text = "\n".join(_fitted(line, metrics, room) for line in text.split("\n"))
    box = painter.boundingRect(inner, corner.value, text)
    painter.fillRect(box.adjusted(-5, -2, 5, 2), _PLATE)
    painter.setPen(_INK)
    painter.drawText(box, _CENTRED, text)


def draw_message(painter: QPainter, area: QRectF, text: str) -> None:
    """Write wrapped text in the middle of `area`."""
    flags = Qt.AlignmentFlag.AlignCenter.value | Qt.TextFlag.TextWordWrap.value
    inner = area.adjusted(24, 24, -24, -24)
    painter.fillRect(painter.boundingRect(inner, flags, text).adjusted(-10, -8, 10, 8), _PLATE)
    painter.setPen(QColor("#c4c9d1"))
    painter.drawText(inner, flags, text)


def draw_labels(painter: QPainter, area: QRectF, labels: Sequence[Label]) -> None:
    """Write each label on a plate beside its subject, clear of all subjects and other plates.

    One that finds no room is left out, until the user zooms in.
    """
    metrics, bounds = painter.fontMetrics(), area.toRect()
    height, taken = metrics.height(), QRegion()
    for label in labels:
        taken += label.subject
    for subject, text, colour in labels:
        width = metrics.horizontalAdvance(text) + 6
        before, after = subject.left() - width - 1, subject.right() + 2
        above, below = subject.top() - height - 1, subject.bottom() + 2
        x, y = subject.center().x() - width // 2, subject.center().y() - height // 2
        corners = (after, above), (before, above), (after, below), (before, below)
        sides = (x, above), (x, below), (after, y), (before, y)
        for place in (
            (*corners, *sides) if subject.width() <= _POINT_SIDE + 1 else (*sides, *corners)
        ):
            plate = QRect(*place, width, height)
            if bounds.contains(plate) and not taken.intersects(plate):
                taken += plate
                painter.fillRect(plate, _PLATE)
                painter.setPen(colour)
                painter.drawText(plate, _CENTRED, text)
                break


def label_of(outline: Sequence[Sequence[float]], text: str, colour: QColor) -> Label:
    """Return the label of some screen points. A large shape is named at its top."""
    xs, ys = zip(*outline, strict=True)
    left, top, right, bottom = min(xs), min(ys), max(xs), max(ys)
    if max(right - left, bottom - top) > _LARGEST_SUBJECT:
        left, top = right, bottom = outline[ys.index(top)]
    half = _POINT_SIDE / 2
    subject = QRectF(left, top, right - left, bottom - top).adjusted(-half, -half, half, half)
    return Label(subject.toRect(), text, colour)


def draw_key(painter: QPainter, area: QRectF, key: Sequence[tuple[str, str]]) -> None:
    """Write each colour's meaning beside its swatch, in rows under the title."""
    metrics = painter.fontMetrics()
    height, left = metrics.height() + 2, area.left() + _MARGIN
    x, y = left, area.top() + _MARGIN + height + 6
    for colour, words in key:
        width = metrics.horizontalAdvance(words) + 24
        if x > left and x + width > area.right() - _MARGIN:
            x, y = left, y + height
        painter.fillRect(QRectF(x, y, width, height), _PLATE)
        painter.fillRect(QRectF(x + 5, y + height / 2 - 4.5, 9, 9), QColor(colour))
        painter.setPen(_INK)
        painter.drawText(QRectF(x + 14, y, width - 16, height), _CENTRED, words)
        x += width


def draw_scale_bar(painter: QPainter, area: QRectF, per_screen_pixel: float, unit: str) -> float:
    """Draw a scale bar at the bottom left of `area`, and return the width that it takes."""
    length, text = scale_bar(per_screen_pixel, unit)
    height = painter.fontMetrics().height() + 4
    width = length + painter.fontMetrics().horizontalAdvance(text) + 16
    plate = QRectF(area.left() + _MARGIN, area.bottom() - _MARGIN - height, width, height)
    painter.fillRect(plate, _PLATE)
    painter.fillRect(QRectF(plate.left() + 5, plate.center().y() - 1.5, length, 3), _INK)
    painter.setPen(_INK)
    painter.drawText(plate.adjusted(length + 6, 0, 0, 0), _CENTRED, text)
    return width + _MARGIN


def _fitted(line: str, metrics: QFontMetrics, room: int) -> str:
    """Drop whole words from the end, since a caption begins with what matters most."""
    words = line.split(" ")
    while len(words) > 1 and metrics.horizontalAdvance(line) > room:
        words.pop()
        line = " ".join(words).rstrip(",.:") + "…"
    return metrics.elidedText(line, Qt.TextElideMode.ElideRight, room)
