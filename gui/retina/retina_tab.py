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
from ..tools.lasso import LassoTool
from ..widgets.actions import action
from ..widgets.drawing.canvas import Canvas
from .editing.anatomy_tool import AnatomyTool
from .editing.boundary_tool import BoundaryTool
from .editing.window_tool import WindowTool
from .pages.eye_page import EyePage
from .pages.thickness_page import ThicknessPage
from .pages.visit_page import VisitPage
from .views import eye_layers as layers
from .views.eye_views import EyeViews

_RETINAL_NAME = re.compile(
    r"\.(fda|fds|vol|e2e|img|dcm|mat|np[yz])$"
    r"|(?<![a-z])(oct|dicom|dicomdir|fundus|b-?scans?|localizer|pairs)(?![a-z])"
)
_ARROWS = {"Down": (0, 1), "Up": (0, -1), "Left": (-1, 0), "Right": (1, 0)}
_VIEW_ICONS = {"Thickness": "heat-map"}


class RetinaTab(Tab[Eye]):
    """A study of eyes, each an OCT scan with its photograph."""

    title = "Retina"
    run_text = "Register"
    mouse_help = (
        ("Show a B-scan and an A-scan", "Click the photograph or the en face image"),
        ("Go through the B-scans", "Wheel over the B-scan"),
        ("Zoom the B-scan", "Ctrl+wheel"),
    )
    state: RetinaState

    def __init__(self, document: Document, worker: Worker) -> None:
        state = RetinaState(document, worker)
        views = EyeViews(state)
        super().__init__(state, views, views.canvases)
        self.views, self.page, self.visit_page = views, EyePage(state), VisitPage(state)
        self.add_page("Eye", self.page, self.page.refresh)
        self.add_page("Visit", self.visit_page, self.visit_page.refresh)
        self.thickness_page = ThicknessPage(state)
        self.add_page("Thickness", self.thickness_page, self.thickness_page.refresh)
        self.page.typed.connect(views.photograph.setFocus)
        self.window_tool = WindowTool(state, views.photograph)
        for tool in (
            self.window_tool,
            _VesselBrush(state, "Paint vessels", "brush", "B", erase=False, radius=3),
            _VesselBrush(state, "Erase vessels", "eraser", "E", erase=True, radius=12),
            LassoTool(state, "Reject mapped points", "lasso", "R", ["fundus"], self._reject),
            AnatomyTool(state, views),
            BoundaryTool(state),
        ):
            self.toolbox.add(tool)
        self._add_commands()
        self.live_drawers.append(views.refresh)
        self.drawers.append(lambda: self.both_eyes.setEnabled(state.transform is not None))

    def choose_files(self) -> None:
        from .files.adding import ask_for_eye

        ask_for_eye(self.state, self.views)

    def open_paths(self, paths: list[Path]) -> None:
        from .files.adding import add_paths

        add_paths(self.state, self.views, paths)

    def recognises(self, paths: list[Path]) -> bool:
        return any(_RETINAL_NAME.search(p.name.lower()) or (p / "DICOMDIR").exists() for p in paths)

    def run_automatic(self, items: Sequence[Eye]) -> None:
        self.state.register(items)

    def remarks(self) -> str:
        return "" if self.page.error_text == "–" else f"Error {self.page.error_text}."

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
        self.toolbar.addAction(self.both_eyes)
        self.menu.addAction(self.both_eyes)
        self.menu.addAction(make("Zoom to the scan", self._zoom_to_scan, shortcut="Z"))
        self.menu.addSeparator()
        large = make("Large B-scan", self.views.swap_large_view, shortcut="S", checkable=True)
        self.views.rearranged.connect(large.setChecked)
        true_scale = self.state.toggle_true_scale
        self.menu.addActions(
            [large, make("B-scan at true scale", true_scale, shortcut="T", checkable=True)]
        )
        cursor = self.menu.addMenu("Move the cursor")
        for key, (right, down) in _ARROWS.items():
            step = partial(self.views.bscan.step, right, down)
            cursor.addAction(make(f"{key} on the photograph", step, shortcut=key))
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
