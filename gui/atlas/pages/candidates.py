"""The best few planes as thumbnails, each with what every model thought of it."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent, QPalette, QPen
from PySide6.QtWidgets import (
    QListWidget,
    QListWidgetItem,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from ....core.atlas.display.cut import cut_through
from ....core.atlas.pose import pose_of
from ....core.atlas.volume import Atlas
from ....core.base.types import Size
from ....core.data.placement import Candidate
from ....core.geometry.pixels import bounds, samples_for
from ....core.geometry.transform import flat_section
from ....core.project.section_edits import candidate_in_force
from ...state.atlas_state import AtlasState
from ...widgets.labels import plain_tip
from ..editing.corrections import MOST_CANDIDATES, Corrections
from ..views.pictures import grey_image
from ..wording import distance_text

_WIDTH = 112
_MODELS = {"cnn": "CNN"}


@dataclass(frozen=True)
class _Card:
    image: QImage
    title: str
    candidate: Candidate


class CandidateStrip(QListWidget):
    """A click, or a digit key, takes a candidate.

    Attributes
    ----------
    in_force
        The candidate whose plane the section has, if any.
    """

    def __init__(self, state: AtlasState, corrections: Corrections) -> None:
        super().__init__()
        self._state = state
        self._shown: tuple[object, ...] = (None, None)
        self.cards: list[_Card] = []
        self.in_force: int | None = None
        self.setItemDelegate(_Painter(self))
        self.setFlow(QListWidget.Flow.LeftToRight)
        self.setHorizontalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMinimumSize(_WIDTH + 4, 60)
        self.clicked.connect(lambda index: corrections.choose_candidate(index.row()))

    def refresh(self) -> None:
        """Show the current section's candidates."""
        section, atlas = self._state.item, self._state.atlas
        automatic = section.automatic if section else None
        if automatic is not self._shown[0] or atlas is not self._shown[1]:
            self._shown = automatic, atlas
            self.clear()
            self.cards = []
            if section and section.size and automatic and atlas:
                for candidate in automatic.candidates[:MOST_CANDIDATES]:
                    self._add(candidate, atlas, section.size)
        self.in_force = candidate_in_force(section) if section else None
        self.viewport().update()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.cards:
            with QPainter(self.viewport()) as painter:
                painter.setPen(self.palette().color(QPalette.ColorRole.PlaceholderText))
                flags = Qt.AlignmentFlag.AlignCenter.value | Qt.TextFlag.TextWordWrap.value
                painter.drawText(
                    self.viewport().rect(), flags, "Place offers its best planes here."
                )

    def _add(self, candidate: Candidate, atlas: Atlas, size: Size) -> None:
        cut = cut_through(atlas, flat_section(candidate.plane), size, samples_for(size, 240))
        corners = np.round(bounds(cut.tissue, cut.tissue.shape[::-1]) + 0.5).astype(int)
        (left, top), (right, bottom) = np.maximum(corners + np.array([[-3], [3]]), 0)
        pose = pose_of(candidate.plane, atlas)
        distance = distance_text(atlas, pose.distance)
        self.cards.append(_Card(grey_image(cut.grey[top:bottom, left:right]), distance, candidate))
        lines = [
            f"Candidate {len(self.cards)}: {candidate.probability:.0%} likely. Click to take it.",
            f"{pose.view.name.capitalize()} at {distance}{', mirrored' if pose.mirrored else ''}",
            f"Pitch {pose.pitch:.1f}°, yaw {pose.yaw:.1f}°, roll {pose.roll:.1f}°",
            *(f"{_model(name)}: {value:.0%}" for name, value in candidate.opinions.items()),
        ]
        QListWidgetItem(self).setToolTip(plain_tip("\n".join(lines)))


class _Painter(QStyledItemDelegate):
    def __init__(self, strip: CandidateStrip) -> None:
        super().__init__(strip)
        self._strip = strip

    def sizeHint(
        self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> QSize:
        viewport = self._strip.viewport()
        width = (viewport.width() - 1) // max(len(self._strip.cards), 1)
        return QSize(min(max(width, round(0.8 * _WIDTH)), 2 * _WIDTH), viewport.height())

    def paint(
        self,
        painter: QPainter,
        option: QStyleOptionViewItem,
        index: QModelIndex | QPersistentModelIndex,
    ) -> None:
        card, palette = self._strip.cards[index.row()], option.palette
        painter.save()
        if index.row() == self._strip.in_force:
            painter.setPen(QPen(palette.highlight(), 2))
            painter.drawRect(option.rect.adjusted(1, 1, -1, -1))
        font = option.font
        font.setPointSizeF(0.88 * font.pointSizeF())
        painter.setFont(font)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        area, height = option.rect.adjusted(4, 3, -4, -4), painter.fontMetrics().height()
        line = QRect(area.left(), area.top(), area.width(), height)
        painter.setPen(palette.text().color())
        _write(painter, line, card.title, f"{card.candidate.probability:.0%}")
        opinions = card.candidate.opinions
        frame = area.adjusted(0, height + 1, 0, -len(opinions) * (height + 1) - 1)
        painter.fillRect(frame, card.image.pixelColor(0, 0))
        fitted = card.image.size().scaled(frame.size(), Qt.AspectRatioMode.KeepAspectRatio)
        picture = QRectF(0, 0, fitted.width(), fitted.height())
        picture.moveCenter(QRectF(frame).center())
        painter.drawImage(picture, card.image)
        painter.setPen(QColor("white"))
        painter.drawText(frame.adjusted(3, 1, 0, 0), 0, str(index.row() + 1))
        painter.setPen(palette.text().color())
        bar = palette.highlight().color()
        bar.setAlpha(90)
        line.moveTop(frame.bottom() + 3)
        for name, value in opinions.items():
            painter.fillRect(QRectF(line.left(), line.top(), line.width() * value, height), bar)
            _write(painter, line.adjusted(2, 0, 0, 0), _model(name), f"{value:.0%}")
            line.translate(0, height + 1)
        painter.restore()


def _write(painter: QPainter, line: QRect, left: str, right: str) -> None:
    painter.drawText(line, Qt.AlignmentFlag.AlignLeft.value, left)
    painter.drawText(line, Qt.AlignmentFlag.AlignRight.value, right)


def _model(name: str) -> str:
    return _MODELS.get(name, name.capitalize())
