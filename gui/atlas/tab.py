"""The Atlas tab: it ties the views, pages and jobs to the section on show."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSizePolicy, QSlider, QSplitter, QToolButton, QWidget
from skimage.measure import points_in_poly

from ...core.analysis import annotations
from ...core.atlas.pose import Pose, StandardView, plane_at, standard_views
from ...core.atlas.volume import Atlas
from ...core.base.types import XY, Array, Points
from ...core.geometry.stages import Affine, Plane
from ...core.geometry.transform import Transform, flat_section
from ...core.project import section_edits as edits
from ...core.project.item import Annotation
from ...core.project.section import Section
from ...core.project.specimen import DEFAULT_SPECIMEN, Specimen
from .. import theme
from ..document import Document
from ..tab import Tab
from ..tools.brush import BrushTool
from ..tools.lasso import LassoTool
from ..widgets.canvas import Canvas
from ..widgets.labels import plain_tip
from ..worker import Worker
from .atlases import Atlases
from .commands import Commands
from .corrections import Corrections
from .evidence import EvidenceStrip
from .image_page import ImagePage
from .importing import Importing
from .loading import AtlasLoader, SectionLoader
from .move_tool import MoveTool
from .placing import Placing
from .plane_page import PlanePage
from .ticks_page import TicksPage
from .views import BLEND, DAMAGE, TISSUE, Views
from .wording import atlas_facts, length_unit

_LONGEST_NAME = 260  # screen pixels


class AtlasTab(Tab[Section]):
    """Places sections in the project's atlas.

    Attributes
    ----------
    points
        Points read from a file, by section id. They are on show only, and are not saved.
    """

    title = "Atlas"
    noun = "section"
    run_text = "Place"
    mouse_help = (
        ("Distance", "Ctrl+wheel"),
        ("Pitch", "Shift+wheel"),
        ("Yaw", "Alt+wheel"),
        ("Roll", "Ctrl+Shift+wheel"),
        ("Find a structure in the tree", "Click it"),
    )

    def __init__(self, document: Document, worker: Worker) -> None:
        super().__init__(document, worker)
        self.points: dict[str, Points] = {}
        self._piece: tuple[str, int] | None = None
        self.atlas_loader = AtlasLoader(document, worker, self)
        self.loader = SectionLoader(document, worker, self)
        self.corrections, self.placing = Corrections(self), Placing(self)
        self.atlases, self.importing = Atlases(self), Importing(self)
        self.views = Views(self)
        self._add_tools()
        self.commands = Commands(self)
        self.evidence = EvidenceStrip(self)
        self.plane_page, self.ticks_page = PlanePage(self), TicksPage(self)
        self.image_page = ImagePage(self)
        self._lay_out()
        for loader in (self.atlas_loader, self.loader):
            loader.changed.connect(self.redraw)
        for canvas in (self.views.section_canvas, self.views.cut_canvas):
            canvas.wheeled.connect(self.corrections.step)
        self.views.structure_clicked.connect(self.ticks_page.reveal)
        document.replaced.connect(self.points.clear)

    @property
    def atlas(self) -> Atlas | None:
        """The project's atlas, once it is open."""
        atlas, link = self.atlas_loader.atlas, self.document.project.atlas
        return atlas if atlas and link and atlas.identity == link.identity else None

    @property
    def specimen(self) -> Specimen:
        """The specimen of the section on show."""
        project = self.document.project
        return project.specimen_of(self.item) if self.item else Specimen(name=DEFAULT_SPECIMEN)

    @property
    def piece(self) -> int | None:
        """The index of the piece that corrections act on, or None for the section itself."""
        if self.item and self._piece and self._piece[0] == self.item.id:
            return self._piece[1] if self._piece[1] < len(self.item.pieces) else None
        return None

    def choose_piece(self, index: int | None) -> None:
        """Direct corrections at one of the section's pieces, or at the rest of it."""
        self._piece = (self.item.id, index) if self.item and index is not None else None
        self.redraw()

    def show_panels(self, shown: bool) -> None:
        super().show_panels(shown)
        self.evidence.setVisible(shown)

    def items(self) -> Sequence[Section]:
        return self.document.project.sections

    def refresh(self) -> None:
        self.loader.follow(self.item)
        self.views.refresh()
        if not self.document.previewing:
            self.evidence.refresh()
            self.commands.refresh()
            self.ticks_page.refresh()
            self.image_page.refresh()
            self._show_atlas()
            self._fader_place.setVisible(self.views.blended)
            if blend := self.layers.get(BLEND):
                self.fader.setValue(round(100 * blend.opacity))
            self.placing.follow_corrections(self.item)
        self.plane_page.refresh()

    def interrupt(self) -> None:
        self.plane_page.let_go()
        super().interrupt()

    def choose_files(self) -> None:
        self.importing.choose_files()

    def open_paths(self, paths: list[Path]) -> None:
        self.importing.open_paths(paths)

    def run_automatic(self, items: Sequence[Section]) -> None:
        self.placing.place(items)

    def thumbnail(self, item: Section) -> Array:
        from ...core.io.images import open_image

        return open_image(item.source).rgb(112)

    def label(self, item: Section) -> str:
        source = item.source
        part = f" at {source.crop[0]}, {source.crop[1]}" if source.crop else ""
        return source.path.stem + (f" #{source.scene + 1}" if source.scene else "") + part

    def reordered(self, items: list[Section]) -> list[Section]:
        return edits.renumber(items, self.list.selected_ids)

    def starting_transform(self, item: Section) -> Transform | None:
        if self.atlas is None or item.size is None:
            return None
        views = standard_views(self.atlas)
        view = next((v for v in views if v.name == self.specimen.orientation), views[0])
        return flat_section(self.standard_plane(view, item))

    def standard_plane(self, view: StandardView, section: Section) -> Plane:
        """Return the middle plane of a view, laid over the tissue of the section on show."""
        assert self.atlas and section.size
        tissue = self.loader.tissue_bounds
        corner, end = ((0, 0), section.size) if tissue is None else tissue + 0.5
        width, height = np.maximum(np.subtract(end, corner), 1).round().astype(int).tolist()
        pose = Pose(view, self.atlas.centre_um[view.axis])
        pixel_um = section.pixel_um if self.atlas.calibrated else None
        plane = plane_at(pose, self.atlas, (width, height), pixel_um)
        return plane.after(Affine(matrix=((1, 0, -corner[0]), (0, 1, -corner[1]))))

    def target_at(self, xy: Points) -> Points:
        flat = self._flat_transform()
        return flat(xy) if flat else np.full((*xy.shape[:-1], 3), np.nan)

    def target_position(self, targets: Points) -> Points:
        flat = self._flat_transform()
        return flat.inverse()(targets) if flat else np.full((*targets.shape[:-1], 2), np.nan)

    def target_unit(self) -> tuple[float, str]:
        return 1.0, length_unit(self.atlas) if self.atlas else "µm"

    def measure(self, annotation: Annotation) -> str:
        return str(annotations.measure(self.item, annotation, self.atlas)) if self.item else ""

    def describe(self, annotation: Annotation) -> str:
        if not (self.item and self.atlas):
            return ""
        return annotations.structures_text(
            annotations.structures(self.item, annotation, self.atlas), 3
        )

    def annotation_points(self, annotation: Annotation, canvas: Canvas) -> Points | None:
        positions = super().annotation_points(annotation, canvas)
        if positions is None or self.item is None or canvas.image == self.source_image:
            return positions
        path = annotations.outline(annotation)
        for piece in self.item.pieces:  # the cut's canvas shows each piece's own plane
            inside = points_in_poly(path, piece.outline)
            positions[inside] = piece.transform.warp(path[inside])
        return positions

    def _flat_transform(self) -> Transform | None:
        start = self.item and (self.item.base or self.starting_transform(self.item))
        return flat_section(start.plane) if start else None

    def _add_tools(self) -> None:
        self.move_tool = MoveTool(self)
        self.add_tool(self.move_tool)
        for name, icon, key, field, layer in (
            ("Paint out damage", "eraser", "B", "damage_strokes", DAMAGE),
            ("Correct the tissue mask", "brush", "Shift+B", "tissue_strokes", TISSUE),
        ):
            brush = BrushTool(self, name, icon, key, {"section": field})
            self.add_tool(brush)
            chooser = self.toolbox.actions[brush]
            if layer == TISSUE:  # the mask hides the picture, so it shows only while it is painted
                chooser.toggled.connect(lambda on: self.layers.set(TISSUE, visible=on))
            else:
                chooser.triggered.connect(lambda: self.layers.set(DAMAGE, visible=True))
        self.add_tool(LassoTool(self, "Split off a piece", "lasso", "C", {"section"}, self._split))

    def _split(self, canvas: Canvas, outline: tuple[XY, ...]) -> None:
        self.corrections.split_off(outline)
        if self.piece is not None:
            self.toolbox.choose(self.move_tool)
            self.show_page(self.plane_page)
            self.document.notify("Now move the piece's own plane, or press Refine from here.")

    def _lay_out(self) -> None:
        rows = QSplitter(Qt.Orientation.Vertical)
        rows.addWidget(self.views)
        rows.addWidget(self.evidence)
        rows.setStretchFactor(0, 1)
        rows.setCollapsible(0, False)
        rows.setSizes([450, 160])
        self.set_views(rows)
        self.add_page("Plane", self.plane_page)
        self.add_page("Ticks", self.ticks_page)
        self.add_page("Image", self.image_page)
        spacer = QWidget()
        spacer.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.atlas_button = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        self.atlas_button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.atlas_button.setMenu(self.commands.atlas_menu)
        self.fader = QSlider(Qt.Orientation.Horizontal)
        self.fader.setRange(0, 100)
        self.fader.setMaximumWidth(130)
        self.fader.setToolTip("Fade from the section to the atlas")
        self.fader.valueChanged.connect(lambda value: self.layers.set(BLEND, opacity=value / 100))
        self._fader_place = self.toolbar.addWidget(self.fader)
        self.toolbar.addWidget(spacer)
        self.toolbar.addWidget(self.atlas_button)

    def _show_atlas(self) -> None:
        link, atlas = self.document.project.atlas, self.atlas
        name = link.name if link else "Choose an atlas"
        name = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, _LONGEST_NAME)
        self.atlas_button.setText(name.replace("&", "&&") + "  ")
        self.atlas_button.setIcon(theme.icon("atlas"))
        facts = [str(link.path)] if link else []
        if atlas:
            sides = " × ".join(f"{side:g}" for side in atlas.voxel_um)
            facts += [", ".join(atlas_facts(atlas)), f"Voxels of {sides} µm" * atlas.calibrated]
        self.atlas_button.setToolTip(plain_tip("\n".join(filter(None, facts))))
