"""The Retina tab: OCT scans on fundus photographs."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PySide6.QtGui import QActionGroup

from ...core.analysis import annotations
from ...core.base.progress import Progress
from ...core.base.types import XY, Array, Points
from ...core.data.strokes import Stroke
from ...core.geometry.transform import Transform
from ...core.project.eye import Eye
from ...core.project.item import Annotation, Item
from ..panels.tab import Surface, Tab
from ..state.document import Document
from ..state.eye_loading import EyeLoader
from ..state.worker import Worker
from ..tools import BrushTool, LassoTool
from ..widgets.actions import action
from ..widgets.drawing.canvas import Canvas
from .editing.anatomy_tool import AnatomyTool
from .editing.window_tool import WindowTool, central_window, window_transform
from .pages.eye_page import EyePage
from .views import eye_layers as layers
from .views.eye_views import Views

if TYPE_CHECKING:
    from ...core.workflows.pairs import Pair

_RETINAL_NAME = re.compile(
    r"\.(fda|fds|vol|e2e|img|dcm|mat|np[yz])$"
    r"|(?<![a-z])(oct|dicom|dicomdir|fundus|b-?scans?|localizer|pairs)(?![a-z])"
)
_GUIDANCE = {"window", "en_face_strokes", "fundus_strokes", "rejected"}
_FIT_INPUTS = _GUIDANCE | {"method", "projection", "scan_mm", "vessel_weights"}


class RetinaTab(Tab[Eye]):
    """A study of eyes, each an OCT scan with its photograph."""

    title = "Retina"
    noun = "eye"
    run_text = "Register"
    source_image = "en_face"
    target_image = "fundus"
    mouse_help = (
        ("Show a B-scan and an A-scan", "Click the photograph or the en face image"),
        ("Go through the B-scans", "Wheel over the B-scan"),
        ("Zoom the B-scan", "Ctrl+wheel"),
    )

    def __init__(self, document: Document, worker: Worker) -> None:
        super().__init__(document, worker)
        self.loader = EyeLoader(document, worker, self.redraw)
        self.fundus_um: float | None = None
        for layer in layers.retina_layers():
            self.layers.add(layer)
        self.views = Views(self)
        self.set_views(self.views)
        self.page = EyePage(self)
        self.add_page("Eye", self.page)
        self.window_tool = WindowTool(self)
        self.add_tool(self.window_tool)
        self.add_tool(_VesselBrush(self, "Paint vessels", "brush", "B", erase=False, radius=3))
        self.add_tool(_VesselBrush(self, "Erase vessels", "eraser", "E", erase=True, radius=12))
        self.add_tool(
            LassoTool(self, "Reject mapped points", "lasso", "R", ["fundus"], self._reject)
        )
        self.add_tool(AnatomyTool(self))
        self._add_commands()

    def items(self) -> tuple[Eye, ...]:
        return self.document.project.eyes

    def refresh(self) -> None:
        self.loader.follow(self.item)
        if not self.document.previewing:
            self.fundus_um = self.item.fundus_um if self.item else None
            self.page.refresh()
            self.both_eyes.setEnabled(self.transform is not None)
        self.views.refresh()

    def choose_files(self) -> None:
        from .files.add_dialog import AddEyeDialog

        AddEyeDialog(self).open()

    def open_paths(self, paths: list[Path]) -> None:
        from .files.adding import add_paths

        add_paths(self, paths)

    def add_pairs(self, pairs: "Sequence[Pair]") -> None:
        """Add an eye for each pair, and register them."""
        from .files.adding import add

        add(self, pairs)

    def recognises(self, paths: list[Path]) -> bool:
        return any(_RETINAL_NAME.search(p.name.lower()) or (p / "DICOMDIR").exists() for p in paths)

    def run_automatic(self, items: Sequence[Eye]) -> None:
        self.run_each("Register", items, _registered)
        if any(eye.landmarks_alone for eye in items):
            self.document.notify("Your landmarks stay in force. See Discard my corrections.")

    def guide(self, step: str, **fields: Any) -> None:
        """Change what the current eye's fit goes by, and fit again. Both undo as one step."""
        if self.item is None:
            return
        document, earlier = self.document, self.document.history.last_step
        document.edit(step, self.item.id, False, **fields)
        eye, series = document.committed.find(self.item.id), document.history.last_step
        if not isinstance(eye, Eye) or series is earlier:
            return

        def still_wanted() -> bool:
            now = document.committed.find(eye.id)
            return all(getattr(now, name, None) == getattr(eye, name) for name in _FIT_INPUTS)

        def refit(progress: Progress) -> list[tuple[Item, Item]]:
            return [(eye, _registered(eye, progress))] if still_wanted() else []

        def land(results: list[tuple[Item, Item]]) -> None:
            if still_wanted():
                document.apply_results(step, results, series)

        self.worker.run("Refitting", refit, land)

    def thumbnail(self, item: Eye) -> Array:
        from ...core.io.oct import open_photograph

        return open_photograph(item).rgb(128)

    def starting_transform(self, item: Eye) -> Transform | None:
        pictures = self.loader.pictures
        if pictures is None or pictures.scan.pattern != "raster":
            return None
        return window_transform(pictures, central_window(pictures, self.scan_shape()))

    def scan_shape(self) -> float:
        """Return the scan's height over its width: by its size, or else as its pixels suggest."""
        if self.item is None or self.loader.pictures is None:
            return 1.0
        scan = self.loader.pictures.scan
        width, height = self.item.scan_mm or scan.scan_mm or scan.size
        return height / width if self.item.scan_mm or scan.scan_mm or scan.volume is None else 1.0

    def target_unit(self) -> tuple[float, str]:
        return (self.fundus_um, "µm") if self.fundus_um else (1.0, "px")

    def label(self, item: Eye) -> str:
        path, series = item.source.path, item.source.scene
        # A folder of B-scans tends to have the same name for every eye.
        name = path.name if path.suffix else f"{path.parent.name}/{path.name}"
        return f"{name} #{series + 1}" if series else name

    def remarks(self) -> str:
        return "" if self.page.error_text == "–" else f"Error {self.page.error_text}."

    def measure(self, annotation: Annotation) -> str:
        scan = self.loader.pictures.scan if self.loader.pictures else None
        return str(annotations.measure(self.item, annotation, scan=scan)) if self.item else ""

    def describe(self, annotation: Annotation) -> str:
        if annotation.image == "bscan":
            return f"On B-scan {(annotation.bscan or 0) + 1}."
        return "On the photograph." if annotation.image == "fundus" else "On the en face image."

    def surface(self, canvas: Canvas) -> Surface | None:
        if self.loader.pictures is None:
            return None
        return canvas.image, self.views.bscan.row if canvas.image == "bscan" else None

    def reveal(self, annotation: Annotation) -> None:
        points = annotations.in_source(self.item, annotation) if self.item else None
        if points is not None and np.isfinite(points).any():
            self.views.bscan.go_to(np.nanmean(points, axis=0))

    def annotation_points(self, annotation: Annotation, canvas: Canvas) -> Points | None:
        if self.item is None or self.loader.pictures is None:
            return None
        if canvas.image != "bscan" or annotation.image == "bscan":
            return super().annotation_points(annotation, canvas)
        if canvas.extent is None or self.loader.pictures.scan.volume is None:
            return None
        # A flat shape has no depth, so it brackets the A-scans that it covers.
        top, bottom = 0.12 * canvas.extent[1], 0.92 * canvas.extent[1]
        path: list[XY] = []
        for first, last in annotations.on_bscan(self.item, annotation, self.views.bscan.row):
            path += [(first, bottom), (first, top), (last, top), (last, bottom), (np.nan, np.nan)]
        return np.array(path) if path else None

    def _reject(self, canvas: Canvas, outline: tuple[XY, ...]) -> None:
        if self.item:
            self.guide("Reject mapped points", rejected=(*self.item.rejected, outline))

    def _discard_corrections(self) -> None:
        fields = (*_GUIDANCE, "manual", "landmarks", "landmarks_alone")
        self.guide("Discard corrections", **{f: Eye.model_fields[f].default for f in fields})

    def _zoom_to_scan(self) -> None:
        if self.transform and self.loader.pictures:
            self.views.photograph.frame(self.transform(self.loader.pictures.corners))

    def _compare_eyes(self) -> None:
        from .pages.both_eyes_dialog import show_both_eyes

        show_both_eyes(self)

    def _add_commands(self) -> None:
        make = partial(action, self)
        views = QActionGroup(self)
        for key, name in enumerate(layers.VIEWS, 1):
            choose = partial(self.views.choose_view, name)
            self.add_action(action(views, name, choose, shortcut=str(key), checkable=True), True)
        views.actions()[0].trigger()
        self.toolbar.addSeparator()
        self.menu.addSeparator()
        self.both_eyes = make(
            "Compare both eyes…",
            self._compare_eyes,
            icon="both-eyes",
            tip="This eye and its fellow, mirrored onto one grid",
        )
        self.add_action(self.both_eyes, toolbar=True)
        self.add_action(make("Zoom to the scan", self._zoom_to_scan, shortcut="Z"))
        self.add_action(make("Next B-scan", lambda: self.views.bscan.step(1), shortcut="Down"))
        self.add_action(make("Previous B-scan", lambda: self.views.bscan.step(-1), shortcut="Up"))
        self.menu.addSeparator()
        self.add_action(
            make("Flip the ROI window", self.window_tool.flip, shortcut="M", icon="flip")
        )
        self.add_action(make("Fit from here", self.window_tool.restart, shortcut="Shift+R"))
        self.add_action(make("Discard my corrections", self._discard_corrections))


class _VesselBrush(BrushTool):
    """Paints in either vessel map, and refits after each stroke."""

    tab: RetinaTab

    def __init__(
        self, tab: RetinaTab, name: str, icon: str, shortcut: str, erase: bool, radius: float
    ) -> None:
        fields = {"en_face": "en_face_strokes", "fundus": "fundus_strokes"}
        super().__init__(tab, name, icon, shortcut, fields, erase, radius)

    def chosen(self) -> None:
        for layer in (layers.FUNDUS_VESSELS, layers.EN_FACE_VESSELS):
            self.tab.layers.set(layer, visible=True)

    def commit(self, item_id: str, fields: dict[str, tuple[Stroke, ...]]) -> None:
        self.tab.guide(self.name, **fields)


def _registered(eye: Eye, progress: Progress) -> Eye:
    """Register an eye. A window that a person placed gives way to the fit that starts from it."""
    from ...core.workflows.items import register

    eye = register(eye, progress)
    fitted = eye.automatic and eye.automatic.transform
    placed_by_window = eye.window and eye.manual and not eye.landmarks_alone
    return eye.replace(manual=None) if fitted and placed_by_window else eye
