"""The planes that have a chance, as thumbnails. On request, the rest, and each model's opinion."""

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

from ....core.atlas.display.angle_names import angle_names
from ....core.atlas.display.candidates import Offer, list_offers
from ....core.atlas.display.cut import cut_through
from ....core.atlas.pose import pose_of
from ....core.atlas.volume import Atlas
from ....core.base.types import Size
from ....core.geometry.pixels import bounds, rotation, samples_for
from ....core.geometry.stages import Affine
from ....core.geometry.transform import flat_section
from ....core.project.section import Section
from ....core.project.section_edits import candidate_in_force
from ...state.atlas_state import AtlasState
from ...widgets.drawing.canvas import Canvas
from ...widgets.drawing.changes import Changes
from ...widgets.labels import plain_tip
from ..editing.corrections import MOST_CANDIDATES, Corrections
from ..views.pictures import grey_image
from ..wording import chance_text, distance_text

_WIDTH = 128
_MODELS = {"cnn": "CNN"}


@dataclass(frozen=True)
class _Card:
    image: QImage
    title: str
    view: str
    offer: Offer


class CandidateStrip(QListWidget):
    """A click, or a digit key, takes a candidate.

    Attributes
    ----------
    in_force
        The row of the card whose plane the section has, if any.
    is_advanced
        Whether every candidate is shown, with what each model thought of it.
    """

    def __init__(self, state: AtlasState, corrections: Corrections, canvas: Canvas) -> None:
        super().__init__()
        self._state, self._canvas, self._changes = state, canvas, Changes()
        self.cards: list[_Card] = []
        self.in_force: int | None = None
        self.is_advanced = False
        self.setItemDelegate(_Painter(self))
        self.setFlow(QListWidget.Flow.LeftToRight)
        self.setHorizontalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setResizeMode(QListWidget.ResizeMode.Adjust)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMinimumSize(_WIDTH + 4, 60)
        self.clicked.connect(
            lambda at: corrections.choose_candidate(self.cards[at.row()].offer.index)
        )

    def set_advanced(self, is_advanced: bool) -> None:
        """Show every candidate with the models' opinions, or only those that have a chance."""
        self.is_advanced = is_advanced
        self._state.update()

    def refresh(self) -> None:
        """Show the current section's candidates."""
        section, atlas = self._state.item, self._state.atlas
        taken = candidate_in_force(section) if section else None
        offers = [
            offer
            for offer in (_offers(section) if section else ())
            if offer.has_chance or self.is_advanced or offer.index == taken
        ]
        if self._changes.any_in("cards", offers, atlas, self._canvas.turn):
            self.clear()
            self.cards = []
            if section and section.size and atlas:
                for offer in offers:
                    self._add(offer, atlas, section.size)
        indices = [card.offer.index for card in self.cards]
        is_own = taken is None and section is not None and section.manual is not None
        self.in_force = indices.index(taken) if taken in indices and not is_own else None
        self.viewport().update()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if len(self.cards) > 1:
            return
        room, text = self.viewport().rect(), "Place offers its best planes here."
        if self.cards:
            room.setLeft(self.visualRect(self.model().index(0, 0)).right())
            text = "No other plane is likely."
        with QPainter(self.viewport()) as painter:
            painter.setPen(self.palette().color(QPalette.ColorRole.PlaceholderText))
            flags = Qt.AlignmentFlag.AlignCenter.value | Qt.TextFlag.TextWordWrap.value
            painter.drawText(room, flags, text)

    def _add(self, offer: Offer, atlas: Atlas, size: Size) -> None:
        back = rotation(-np.radians(self._canvas.turn))
        width, height = np.maximum(size @ np.abs(back), 1).round().astype(int).tolist()
        shift = np.divide(size, 2) - back @ (width / 2, height / 2)
        turned = flat_section(offer.plane.after(Affine.of(np.column_stack([back, shift]))))
        cut = cut_through(atlas, turned, (width, height), samples_for((width, height), 240))
        corners = np.round(bounds(cut.tissue, cut.tissue.shape[::-1]) + 0.5).astype(int)
        (left, top), (right, bottom) = np.maximum(corners + np.array([[-3], [3]]), 0)
        pose = pose_of(offer.plane, atlas)
        distance, view = distance_text(atlas, pose.distance), pose.view.name.capitalize()
        self.cards.append(
            _Card(grey_image(cut.grey[top:bottom, left:right]), distance, view, offer)
        )
        names = angle_names(atlas, pose.view).items()
        lines = [
            f"Confidence: {chance_text(offer.chance)}. Click to take this plane.",
            f"{view} at {distance}{', mirrored' if pose.mirrored else ''}",
            ", ".join(f"{name} {getattr(pose, key):z.1f}°" for key, name in names).capitalize(),
        ]
        QListWidgetItem(self).setToolTip(plain_tip("\n".join(lines)))


def _offers(section: Section) -> list[Offer]:
    if section.automatic is None:
        return []
    chosen = candidate_in_force(section.model_copy(update={"manual": None}))
    offers = list_offers(section.automatic, chosen)
    return [offer for offer in offers if (offer.index or 0) < MOST_CANDIDATES]


class _Painter(QStyledItemDelegate):
    def __init__(self, strip: CandidateStrip) -> None:
        super().__init__(strip)
        self._strip = strip

    def sizeHint(
        self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> QSize:
        viewport = self._strip.viewport()
        width = (viewport.width() - 1) // max(len(self._strip.cards), 1)
        return QSize(min(max(width, round(0.8 * _WIDTH)), round(1.4 * _WIDTH)), viewport.height())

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
        chance = chance_text(card.offer.chance)
        has_room = (
            painter.fontMetrics().horizontalAdvance(f"{card.title}  100% sure") < line.width()
        )
        _write(painter, line, card.title, f"{chance} sure" if has_room else chance)
        opinions = card.offer.opinions if self._strip.is_advanced else {}
        frame = area.adjusted(0, height + 1, 0, -len(opinions) * (height + 1) - 1)
        painter.fillRect(frame, card.image.pixelColor(0, 0))
        fitted = card.image.size().scaled(frame.size(), Qt.AspectRatioMode.KeepAspectRatio)
        picture = QRectF(0, 0, fitted.width(), fitted.height())
        picture.moveCenter(QRectF(frame).center())
        painter.drawImage(picture, card.image)
        painter.setPen(QColor("white"))
        painter.drawText(frame.adjusted(3, 1, 0, 0), 0, _name(card.offer))
        if any(each.view != card.view for each in self._strip.cards):
            painter.drawText(frame.adjusted(3, 0, 0, -1), Qt.AlignmentFlag.AlignBottom, card.view)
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


def _name(offer: Offer) -> str:
    return "Series" if offer.index is None else str(offer.index + 1)


def _model(name: str) -> str:
    return _MODELS.get(name, name.capitalize())
