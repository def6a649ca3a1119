"""The Atlas tab: it ties the views, pages and jobs to the section on show."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSizePolicy, QSlider, QSplitter, QToolButton, QWidget

from ...core.base.types import XY
from ...core.project.section import Section
from ..panels.tab import Tab
from ..state.atlas_state import AtlasState
from ..state.document import Document
from ..state.worker import Worker
from ..tools.brush import BrushTool
from ..tools.lasso import LassoTool
from ..widgets import theme
from ..widgets.actions import button
from ..widgets.drawing.canvas import Canvas
from ..widgets.labels import plain_tip, shorten
from .cells.cells_page import CellsPage
from .commands import Commands
from .editing.corrections import Corrections
from .editing.move_tool import MoveTool
from .editing.placing import PlacementJobs
from .editing.tracing_tools import add_tracing_tools
from .files.atlas_chooser import AtlasChooser
from .files.importing import SectionImporter
from .pages.evidence import EvidenceStrip
from .pages.image_page import ImagePage
from .pages.level_box import LevelBox
from .pages.plane_page import PlanePage
from .pages.points_page import PointsPage
from .pages.ticks_page import TicksPage
from .results.highlight import Highlight
from .results.page import ResultsPage
from .views.section_views import BLEND, DAMAGE, TISSUE, SectionViews
from .wording import atlas_facts

_LONGEST_NAME = 170  # screen pixels


class AtlasTab(Tab[Section]):
    """Places sections in the project's atlas."""

    title = "Atlas"
    run_text = "Place"
    mouse_help = (
        ("Distance", "Ctrl+wheel"),
        ("Tilt from top to bottom", "Shift+wheel"),
        ("Tilt from side to side", "Alt+wheel"),
        ("Turn the cut", "Ctrl+Shift+wheel"),
        ("Find a structure in the tree", "Click it"),
    )
    state: AtlasState

    def __init__(self, document: Document, worker: Worker) -> None:
        state, rows = AtlasState(document, worker), QSplitter(Qt.Orientation.Vertical)
        views = SectionViews(state)
        super().__init__(state, rows, views.canvases)
        self.views = views
        self.corrections = corrections = Corrections(state, views)
        self.placing = placing = PlacementJobs(state, views)
        self.importing = SectionImporter(state, AtlasChooser(state, views), views)
        self._add_tools()
        self.commands = commands = Commands(
            state, views, corrections, placing, self.importing, self.menu, self.toolbar
        )
        self.evidence = EvidenceStrip(state, corrections, placing, commands, views.section_canvas)
        self.plane_page = PlanePage(state, views, corrections, commands)
        self.ticks_page = TicksPage(state, views, placing)
        self.image_page = ImagePage(state, placing, commands)
        self.points_page = PointsPage(state, commands.import_points)
        self.level_box = LevelBox(views.level)
        self.layers_page.set_header(self.level_box)
        self._has_panels = True
        self.live_drawers += [views.refresh, self.plane_page.refresh]
        self.drawers += [
            commands.refresh,
            self.evidence.refresh,
            self.points_page.refresh,
            self.level_box.refresh,
            self._draw_frame,
        ]
        self.add_page("Plane", self.plane_page, self.plane_page.refresh_sides)
        self.add_page("Ticks", self.ticks_page, self.ticks_page.refresh)
        self.add_page("Image", self.image_page, self.image_page.refresh)
        self.cells_page = CellsPage(state, views, self.toolbox)
        self.add_page("Cells", self.cells_page, self.cells_page.refresh)
        self.toolbox.actions[self.cells_page.tool].triggered.connect(
            lambda: self.pages.show_page(self.cells_page)
        )
        self.marks.addWidget(self.points_page)
        self._fill_middle(rows)
        self._add_results()
        for canvas in views.canvases:
            canvas.wheeled.connect(corrections.step)
        views.structure_clicked.connect(self.ticks_page.reveal)
        views.get_atlas.clicked.connect(commands.get_atlas.trigger)
        self.study.adding.addWidget(button(commands.add_folder, "Folder"))
        self.beginnings |= {"folder": commands.add_folder.trigger}
        self.beginnings |= {"atlas": commands.get_atlas.trigger}
        state.interrupted.connect(self.plane_page.end_drag)

    def show_panels(self, shown: bool) -> None:
        super().show_panels(shown)
        self._has_panels = shown
        self._draw_frame()

    def first_step(self) -> str:
        state = self.state
        if state.browsed:
            return (
                "Move through the atlas on the Plane page, and find a structure on the Ticks page. "
                "To place your own images, press Add sections or Folder."
            )
        if state.document.project.atlas is None:
            then = "press Place all" if state.item else "add your sections"
            return f"First press Get an atlas. Then {then}."
        return "Press Place for this section, or Place all." if state.item else ""

    def remarks(self) -> str:
        """Once every section is settled, say where the way goes on."""
        state = self.state
        sections = [each for each in state.items() if not each.excluded]
        if not sections or state.worker.working or any(each.point_sets for each in sections):
            return ""
        is_settled = all(state.statuses.status(each)[0] == "ok" for each in sections)
        return "Next, find cells on the Cells page, or open Atlas results." * is_settled

    def choose_files(self) -> None:
        self.importing.choose_files()

    def open_paths(self, paths: list[Path]) -> None:
        self.importing.open_paths(paths)

    def run_automatic(self, items: Sequence[Section]) -> None:
        self.placing.place(items)

    def _add_results(self) -> None:
        self.own_pages["Atlas results"] = self.results = ResultsPage(self.state)
        self._highlight = Highlight(self.state, self.views)
        self.live_drawers.append(self._highlight.refresh)
        self.results.section_requested.connect(self._highlight.show)
        self.results.section_requested.connect(lambda: self.show_requested.emit())

    def _add_tools(self) -> None:
        self.move_tool = MoveTool(self.state, self.corrections, self.views.section_canvas)
        self.toolbox.add(self.move_tool)
        for name, icon, key, field, layer in (
            ("Paint out damage", "eraser", "B", "damage_strokes", DAMAGE),
            ("Correct the tissue mask", "brush", "Shift+B", "tissue_strokes", TISSUE),
        ):
            brush = BrushTool(self.state, name, icon, key, {"section": field})
            self.toolbox.add(brush)
            chooser = self.toolbox.actions[brush]
            if layer == TISSUE:  # the mask hides the picture, so it shows only while it is painted
                chooser.toggled.connect(lambda on: self.state.layers.set(TISSUE, visible=on))
            else:
                chooser.triggered.connect(lambda: self.state.layers.set(DAMAGE, visible=True))
        self.toolbox.add(
            LassoTool(self.state, "Split off a piece", "lasso", "C", {"section"}, self._split)
        )
        self.track_tool, self.site_tool = add_tracing_tools(self, self.state)

    def _split(self, canvas: Canvas, outline: tuple[XY, ...]) -> None:
        self.corrections.split_off(outline)
        if self.state.piece is not None:
            self.toolbox.choose(self.move_tool)
            self.pages.show_page(self.plane_page)
            self.state.document.notify("Now move the piece's own plane, or press Refine from here.")

    def _fill_middle(self, rows: QSplitter) -> None:
        rows.addWidget(self.views)
        rows.addWidget(self.evidence)
        rows.setStretchFactor(0, 1)
        rows.setCollapsible(0, False)
        rows.setSizes([450, 160])
        spacer = QWidget()
        spacer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.atlas_button = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        self.atlas_button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.atlas_button.setMenu(self.commands.atlas_menu)
        self.fader = QSlider(Qt.Orientation.Horizontal)
        self.fader.setRange(0, 100)
        self.fader.setMaximumWidth(90)
        self.fader.setToolTip("Fade from the section to the atlas")
        self.fader.valueChanged.connect(
            lambda value: self.state.layers.set(BLEND, opacity=value / 100)
        )
        self._fader_place = self.toolbar.addWidget(self.fader)
        self.toolbar.addWidget(spacer)
        self.toolbar.addWidget(self.atlas_button)

    def _draw_frame(self) -> None:
        self.evidence.setVisible(self._has_panels and self.state.item is not None)
        self._fader_place.setVisible(self.views.blended and not self.state.browsed)
        if blend := self.state.layers.get(BLEND):
            self.fader.setValue(round(100 * blend.opacity))
        link, atlas = self.state.document.project.atlas, self.state.atlas
        name = link.name if link else "Choose an atlas"
        name = shorten(name, self.fontMetrics(), _LONGEST_NAME)
        self.atlas_button.setText(name.replace("&", "&&") + "  ")
        self.atlas_button.setIcon(theme.icon("atlas"))
        facts = [link.name, str(link.path)] if link else []
        if atlas:
            sides = " × ".join(f"{side:g}" for side in atlas.voxel_um)
            facts += [", ".join(atlas_facts(atlas)), f"Voxels of {sides} µm" * atlas.calibrated]
        self.atlas_button.setToolTip(plain_tip("\n".join(filter(None, facts))))
