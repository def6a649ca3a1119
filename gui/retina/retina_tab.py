"""The Retina tab: OCT scans on fundus photographs."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtGui import QActionGroup

from ...core.base.types import XY
from ...core.data.strokes import Stroke
from ...core.project.eye import Eye
from ..panels.tab import Tab
from ..state.document import Document
from ..state.retina_state import GUIDANCE, RetinaState
from ..state.worker import Worker
from ..tools.brush import BrushTool
from ..tools.landmarks import LandmarkTool
from ..tools.lasso import LassoTool
from ..widgets.actions import action
from ..widgets.drawing.canvas import Canvas
from .editing.anatomy_tool import AnatomyTool
from .editing.boundary_tool import BoundaryTool
from .editing.window_tool import WindowTool
from .grading.grade_page import GradePage
from .grading.outline_overlay import OutlineOverlay
from .grading.outline_tools import ExtentTool, FreehandTool, GradingTool, OutlineBrush
from .pages.eye_page import EyePage
from .pages.image_page import ImagePage
from .pages.thickness_page import ThicknessPage
from .views import eye_layers as layers
from .views.eye_views import EyeViews
from .visits.page import VisitsPage

_RETINAL_NAME = re.compile(
    r"\.(fda|fds|vol|e2e|img|dcm|mat|np[yz])$"
    r"|(?<![a-z])(oct|dicom|dicomdir|fundus|b-?scans?|localizer|pairs|visits?)(?![a-z])"
)
_ARROWS = {"Down": (0, 1), "Up": (0, -1), "Left": (-1, 0), "Right": (1, 0)}
_VIEW_ICONS = {"Thickness": "heat-map"}


class RetinaTab(Tab[Eye]):
    """A study of eyes, each an OCT scan with its photograph."""

    title = "Retina"
    run_text = "Register"
    mouse_help = (
        ("Show a B-scan and an A-scan", "Click the photograph or the en face image"),
        ("Go through the B-scans", "Wheel over the B-scan, or the arrow keys"),
        ("Zoom the B-scan", "Ctrl+wheel"),
    )
    state: RetinaState

    def __init__(self, document: Document, worker: Worker) -> None:
        state = RetinaState(document, worker)
        views = EyeViews(state)
        super().__init__(state, views, views.canvases)
        self.views = views
        self.window_tool = WindowTool(state, views.photograph)
        self._match_tools = (
            self.window_tool,
            _VesselBrush(state, "Paint vessels", "brush", "B", erase=False, radius=3),
            _VesselBrush(state, "Erase vessels", "eraser", "E", erase=True, radius=12),
            LassoTool(state, "Reject mapped points", "lasso", "R", ["fundus"], self._reject),
        )
        anatomy, boundary = AnatomyTool(state, views), BoundaryTool(state)
        grading = [
            make(state, self._prepare_to_grade) for make in (FreehandTool, OutlineBrush, ExtentTool)
        ]
        self._bscan_tools = boundary, grading[-1]
        for tool in (*self._match_tools, anatomy, boundary, *grading):
            self.toolbox.add(tool)
        chooser = self.toolbox.actions
        for tool in (boundary, *grading):  # Their pages have buttons with words for them.
            self.toolbar.removeAction(chooser[tool])
        self.page, self.eye_page = ImagePage(state), EyePage(state, chooser[anatomy])
        self.visit_page = self.page.visit
        self.grade_page = GradePage(
            state, [*map(chooser.__getitem__, grading)], self.annotations_page
        )
        self.thickness_page = ThicknessPage(state, chooser[boundary])
        self.add_page("Image", self.page, self.page.refresh)
        self.add_page("Eye", self.eye_page, self.eye_page.refresh)
        self.add_page("Grade", self.grade_page, self.grade_page.refresh)
        self.add_page("Thickness", self.thickness_page, self.thickness_page.refresh)
        for typed in (self.page.typed, self.eye_page.scale.typed, self.grade_page.typed):
            typed.connect(views.photograph.setFocus)
        self._add_commands()
        self.own_pages["Visits"] = self.visits = VisitsPage(state)
        self.visits.tab_requested.connect(self.show_requested)
        self.beginnings["visits"] = self._add_visits
        state.visits_requested.connect(lambda: self.page_requested.emit(self.visits))
        self.live_drawers.append(views.refresh)
        self.drawers += [OutlineOverlay(state, views.canvases).draw, self._offer_what_applies]

    def choose_files(self) -> None:
        from .files.adding import ask_for_eye

        ask_for_eye(self.state, self.views)

    def open_paths(self, paths: list[Path]) -> None:
        from .files.adding import add_paths

        add_paths(self.state, self.views, paths, to_visits=self.visits.isVisible())

    def recognises(self, paths: list[Path]) -> bool:
        return any(_RETINAL_NAME.search(p.name.lower()) or (p / "DICOMDIR").exists() for p in paths)

    def run_automatic(self, items: Sequence[Eye]) -> None:
        loose = [eye.id for eye in items if eye.joins and eye.base is None]
        if placed := [eye for eye in items if eye.id not in loose]:
            self.state.register(placed)
        if loose:
            from .files.joining import join_in_background

            join_in_background(self.state, "Join the images", loose, extends_last_step=False)

    def remarks(self) -> str:
        if (eye := self.state.item) and eye.accepted_by and eye.accepted_at:
            return f"That was {eye.accepted_by}, on {eye.accepted_at:%Y-%m-%d at %H:%M}."
        if self.state.is_on_itself and self.state.transform:
            return "The eye's other images are matched to this picture."
        return "" if self.page.error_text == "–" else f"Error {self.page.error_text}."

    def _add_visits(self) -> None:
        from .files.adding import ask_for_images

        self.state.visits_requested.emit()
        ask_for_images(self.state, self.visits)

    def _offer_what_applies(self) -> None:
        """Grey out the tools and views, and hide the layers, that this image has no use for."""
        state, pictures = self.state, self.state.loader.pictures
        self.both_eyes.setEnabled(state.transform is not None)
        self.add_files_action.setEnabled(not state.grader.is_blind)
        if pictures is None:
            return
        has_match, has_volume = not state.is_on_itself, pictures.scan.volume is not None
        for tool, chooser in self.toolbox.actions.items():
            if tool in self._match_tools or isinstance(tool, LandmarkTool):
                chooser.setEnabled(has_match)
            elif tool in self._bscan_tools:
                chooser.setEnabled(has_volume)
        for name, chooser in self.view_actions.items():
            chooser.setEnabled(has_volume if name == "Thickness" else has_match or name == "Plain")
        for names, applies in ((layers.OF_A_MATCH, has_match), (layers.OF_A_VOLUME, has_volume)):
            for widget in (each for name in names for each in self.layers_page.rows[name]):
                widget.setVisible(applies)
        if not self.toolbox.actions[self.toolbox.tool].isEnabled():
            self.toolbox.choose(next(iter(self.toolbox.actions)))

    def _prepare_to_grade(self, tool: GradingTool) -> None:
        """Clear the vessel maps off the lesions, and enlarge the view that takes the drawing."""
        if self.views.view_name != "Thickness":
            self.view_actions["Plain"].trigger()
        if isinstance(tool, ExtentTool):
            self.views.enlarge(self.views.bscan)
        elif self.state.item and self.state.item.joins:
            self.views.enlarge(self.views.en_face)
        elif self.views.large is self.views.bscan:
            self.views.enlarge(self.views.photograph)

    def _reject(self, canvas: Canvas, outline: tuple[XY, ...]) -> None:
        if self.state.item:
            self.state.edit_and_refit(
                "Reject mapped points", rejected=(*self.state.item.rejected, outline)
            )

    def _discard_corrections(self) -> None:
        fields = (*GUIDANCE, "manual", "landmarks", "landmarks_alone")
        self.state.edit_and_refit(
            "Discard corrections", **{f: Eye.model_fields[f].default for f in fields}
        )

    def _choose_view(self, name: str) -> None:
        self.views.choose_view(name)
        if name == "Thickness":
            self.pages.show_page(self.thickness_page)

    def _zoom_to_scan(self) -> None:
        if self.state.transform and self.state.loader.pictures:
            self.views.photograph.frame(self.state.transform(self.state.loader.pictures.corners))

    def _compare_eyes(self) -> None:
        from .pages.both_eyes_dialog import show_both_eyes

        show_both_eyes(self.state, self.views)

    def _add_commands(self) -> None:
        make = partial(action, self)
        views = QActionGroup(self)
        for key, name in enumerate(layers.VIEWS, 1):
            choose = partial(self._choose_view, name)
            action(
                views,
                name,
                choose,
                shortcut=str(key),
                checkable=True,
                icon=_VIEW_ICONS.get(name, ""),
            )
        self.view_actions = dict(zip(layers.VIEWS, views.actions(), strict=True))
        self.menu.addActions(views.actions())
        self.toolbar.addActions(views.actions())
        views.actions()[0].trigger()
        self.toolbar.addSeparator()
        self.menu.addSeparator()
        self.both_eyes = make(
            "Compare both eyes…",
            self._compare_eyes,
            icon="both-eyes",
            tip="This eye and its fellow, mirrored onto one grid",
        )
        self.menu.addAction(self.both_eyes)
        self.menu.addAction(make("Zoom to the scan", self._zoom_to_scan, shortcut="Z"))
        self.menu.addSeparator()
        large = make("Large B-scan or picture", self.views.swap, shortcut="S")
        true_scale = self.state.toggle_true_scale
        self.menu.addActions(
            [large, make("B-scan at true scale", true_scale, shortcut="T", checkable=True)]
        )
        cursor = self.menu.addMenu("Move the cursor")
        for arrow, (right, down) in _ARROWS.items():
            step = partial(self.views.bscan.step, right, down)
            cursor.addAction(make(f"{arrow} on the photograph", step, shortcut=arrow))
        self.menu.addSeparator()
        self.menu.addAction(
            make("Flip the ROI window", self.window_tool.flip, shortcut="M", icon="flip")
        )
        self.menu.addAction(make("Fit from here", self.window_tool.restart, shortcut="Shift+R"))
        self.menu.addAction(make("Discard my corrections", self._discard_corrections))


class _VesselBrush(BrushTool):
    """Paints in either vessel map, and refits after each stroke."""

    state: RetinaState

    def __init__(
        self, state: RetinaState, name: str, icon: str, shortcut: str, erase: bool, radius: float
    ) -> None:
        fields = {"en_face": "en_face_strokes", "fundus": "fundus_strokes"}
        super().__init__(state, name, icon, shortcut, fields, erase, radius)

    def chosen(self) -> None:
        for layer in (layers.FUNDUS_VESSELS, layers.EN_FACE_VESSELS):
            self.state.layers.set(layer, visible=True)

    def commit(self, item_id: str, fields: dict[str, tuple[Stroke, ...]]) -> None:
        self.state.edit_and_refit(self.name, **fields)
