"""The layout of the Visits page."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QScrollArea, QSplitter, QVBoxLayout, QWidget

from ...panels.relink import Relinker
from ...panels.verdict_bar import VerdictBar
from ...state.retina_state import RetinaState
from ...widgets.actions import action
from ...widgets.drawing.changes import Changes
from ...widgets.side_pages import SidePages
from .bscans_view import BScansView
from .choice_bar import ChoiceBar
from .images_panel import ImagesPanel
from .lesions_panel import LesionsPanel
from .outlining import Outlining
from .overlays import Overlays
from .pictures_view import PicturesView
from .thickness_panel import ThicknessPanel
from .timeline import Timeline
from .visits_state import VisitsState

_ABOUT = {
    "One visit": "Every picture is laid on the reference, so a place holds still at each visit.",
    "Flicker": "The two visits take turns. What moves or blinks has changed.",
    "Side by side": "The two pictures zoom and move together.",
    "Difference": "Brightness is matched first. Haze, reflections and focus also show as colour.",
    "Thickness change": "The numbers are each sector's mean change in µm, about the eye's fovea.",
}


class VisitsBoard(QWidget):
    """Draws every part of the page from one `VisitsState`."""

    def __init__(self, tab: RetinaState) -> None:
        super().__init__()
        self.state = state = VisitsState(tab, self)
        self.choices, self.timeline = ChoiceBar(state), Timeline(state)
        self.pictures, self.bscans = PicturesView(state), BScansView(state)
        self.canvases = (*self.pictures.canvases, *self.bscans.canvases)
        self.overlays = Overlays(state, self.pictures, self.bscans)
        self.outlining = Outlining(state, self.pictures)
        self.images, self.thickness = ImagesPanel(state), ThicknessPanel(state)
        self.lesions = LesionsPanel(state, self.outlining)
        self.relink = action(self, "Relink…", self._relink, icon="open", tip="Choose the file")
        self.relink.setVisible(False)
        self._relinker = Relinker(tab, self)
        self.verdict_bar, self.panels = VerdictBar([self.relink]), SidePages()
        self._changes = Changes()
        self._lay_out()
        self.addActions([*self.choices.commands, *self.lesions.commands])
        for text, key, slot in (
            ("Next visit", "Right", lambda: state.step(1)),
            ("Previous visit", "Left", lambda: state.step(-1)),
            ("The B-scan below", "Down", lambda: self.bscans.step(1)),
            ("The B-scan above", "Up", lambda: self.bscans.step(-1)),
        ):
            self.addAction(action(self, text, slot, shortcut=key))
        state.changed.connect(self._draw)
        self.panels.currentChanged.connect(state.update)

    def _draw(self) -> None:
        state = self.state
        if self._changes.any_in("view", state.view):
            self._arrange()
        if self._changes.any_in("tool", self.outlining.mode) and self.outlining.mode:
            self.panels.show_page(self.lesions)
        if state.view not in ("One visit", "Side by side") and self.outlining.mode:
            self.outlining.set_mode(None)
        for part in (self.choices, self.pictures, self.bscans, self.overlays, self.timeline):
            part.refresh()
        self.lesions.refresh_commands()
        area = self.panels.currentWidget()
        assert isinstance(area, QScrollArea)
        area.widget().refresh()  # type: ignore[union-attr]
        doubts = state.tab.grader.masked(" ".join(dict.fromkeys(self.pictures.doubts)))
        about = _ABOUT[state.view] if state.pictures else ""
        self.verdict_bar.show_status("check" if doubts else None, doubts or about)
        self.relink.setVisible(bool(self._lost_ids()) and not state.tab.grader.is_blind)
        self.pictures.load_ahead()
        self.bscans.load_ahead()

    def _lost_ids(self) -> list[str]:
        """Return the images of the visit on show whose files are missing or changed."""
        state = self.state
        images = state.visits[state.current.visit].images if state.visits else ()
        return [image.id for image in images if state.status_of(image)[1]]

    def _relink(self) -> None:
        for image_id in self._lost_ids()[:1]:
            self.state.tab.selection.choose(image_id)
            self._relinker.refresh()
            self._relinker.relink.trigger()

    def _arrange(self) -> None:
        """Put each B-scan under its picture if those are side by side, and else both beside it."""
        across, down = Qt.Orientation.Horizontal, Qt.Orientation.Vertical
        is_beside = self.state.view == "Side by side"
        if (self._views.orientation() == down) != is_beside:
            self._views.setOrientation(down if is_beside else across)
            self.bscans.setOrientation(across if is_beside else down)
            self._views.setSizes([5800, 4200] if is_beside else [5000, 5000])
            for splitter in (self.pictures, self.bscans):
                splitter.setSizes([5000, 5000])
        if self.state.view == "Thickness change":
            self.panels.show_page(self.thickness)

    def _lay_out(self) -> None:
        for index, (title, panel) in enumerate(
            (("Images", self.images), ("Lesions", self.lesions), ("Thickness", self.thickness))
        ):
            self.panels.insert_page(index, title, panel)
        self._views, halves, left = QSplitter(), QSplitter(childrenCollapsible=False), QWidget()
        self._views.addWidget(self.pictures)
        self._views.addWidget(self.bscans)
        self._views.setSizes([5000, 5000])
        for holder, widgets, widest in (
            (left, (self._views, self.timeline, self.verdict_bar), self._views),
            (self, (self.choices, halves), halves),
        ):
            column = QVBoxLayout(holder)
            column.setContentsMargins(0, 0, 0, 0)
            column.setSpacing(2)
            for widget in widgets:
                column.addWidget(widget, int(widget is widest))
        halves.addWidget(left)
        halves.addWidget(self.panels)
        halves.setStretchFactor(0, 1)
        halves.setSizes([1020, 340])
