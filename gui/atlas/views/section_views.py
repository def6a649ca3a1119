"""The section and the atlas's cut, side by side or blended, with their layers.

The section's canvas shows the atlas through the whole transform. The cut's canvas shows the sheet
unwarped, as the atlas is, so that a landmark's two ends show how far the warp moves it.
"""

import time
from functools import partial

import numpy as np
from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QPushButton, QSplitter, QVBoxLayout

from ....core.analysis.tissue import measurable_on_grid
from ....core.atlas.display.cut import Cut, cut_through, voxel_samples
from ....core.atlas.pose import Pose, plane_at, pose_of
from ....core.atlas.structures import Structure
from ....core.atlas.volume import Atlas
from ....core.base.types import Array, Points, Size
from ....core.exports.figures.section_overlay import is_light, misfits, side_marks
from ....core.geometry.pixels import grid_axes, samples_for
from ....core.geometry.transform import Transform, flat_section
from ....core.project.section import Section
from ...state.atlas_state import AtlasState
from ...state.layers import Layer
from ...widgets import theme
from ...widgets.drawing.changes import Changes
from ..wording import atlas_facts, place_name
from .pictures import heat_map, tint_mask
from .section_canvas import SectionCanvas
from .structure_layers import COLOURS, OUTLINES, TICKED, StructureLayers
from .tree_level import TreeLevel

SECTION, BLEND, PIECES, POINTS = "Section", "Blended atlas", "Pieces", "Points"
SSIM, DOUBTS, TISSUE, DAMAGE = "SSIM map", "Doubtful parts", "Tissue mask", "Damage"
_CUT = "cut"
_LAYERS = (
    (SECTION, 0, True, 1.0, None, "The section's own picture"),
    (BLEND, 2, True, 0.5, None, "The atlas over the section, in the blended view"),
    (OUTLINES, 10, True, 0.75, "outline", "The borders of the atlas's structures"),
    (COLOURS, 2.5, False, 0.5, None, "Each structure, filled with the atlas's own colour"),
    (TICKED, 5, True, 0.4, "highlight", "The structures ticked as present"),
    (SSIM, 3, False, 0.7, None, "Where the section looks like the cut, whatever its stain"),
    (DOUBTS, 9, True, 1.0, "check", "Tissue whose place in the atlas cannot be trusted"),
    (TISSUE, 6, False, 0.35, "ok", "The tissue that is measured, and in which points are counted"),
    (DAMAGE, 7, True, 0.45, "failed", "Left out of the fit and of all counts"),
    (PIECES, 13, True, 1.0, "landmark", "Parts with a plane of their own"),
    (POINTS, 20, True, 1.0, "mapped_points", "The cells or spots that are saved in the project"),
)
_SSIM_SHARE = 0.06  # of the time, during a drag
_DRAG_DETAIL = 0.8  # samples a screen pixel
_COARSEST = 240
_SHADE_SIDE = 400
_LINGER_MS = 250
_BROWSED_SIDE = 1000
_STEADY_DEGREES = 20
"""An upright view ignores a smaller correction, so that the section stays still under the tools."""


class SectionViews(QSplitter):
    """Draws the tab's current section.

    Attributes
    ----------
    cut
        The atlas as it lies under the section, if the section has a placement.
    score
        Their SSIM, once it is known.
    blended
        Whether the cut lies over the section instead of beside it.
    upright
        Whether the section is shown turned as the atlas's standard view is.
    """

    structure_clicked = Signal(Structure)

    def __init__(self, state: AtlasState) -> None:
        super().__init__(childrenCollapsible=False, handleWidth=2)
        self._state = state
        self.section_canvas, self.cut_canvas = SectionCanvas("section"), SectionCanvas("cut")
        self.section_canvas.link(self.cut_canvas)
        self.canvases = self.section_canvas, self.cut_canvas
        for canvas in self.canvases:
            self.addWidget(canvas)
            canvas.hovered.connect(partial(self._hover, canvas))
            canvas.clicked.connect(partial(self._click, canvas))
        for name, z, visible, opacity, colour, tip in _LAYERS:
            state.layers.add(Layer(name, z, visible, opacity, colour, tip))
        self.setSizes([1000, 1000])
        self.get_atlas = QPushButton("Get an atlas…")
        under_message = QVBoxLayout(self.cut_canvas)
        under_message.setContentsMargins(0, 100, 0, 0)
        under_message.addWidget(self.get_atlas, alignment=Qt.AlignmentFlag.AlignCenter)
        self.cut: Cut | None = None
        self.flat_cut: Cut | None = None
        self.score: float | None = None
        self._changes = Changes()
        self._next_comparison = 0.0
        self._light = self._is_browsing = self.blended = self.upright = False
        self.level = TreeLevel(state)
        self._structures = {canvas: StructureLayers(canvas, self.level) for canvas in self.canvases}
        self._spot_wanted_on = ""
        state.spot_requested.connect(self._want_spot)
        self.tints_hovered = True
        # The last picture stays a moment while the next is read, so that stepping does not flash.
        self._linger = QTimer(self, singleShot=True, interval=_LINGER_MS)
        self._linger.timeout.connect(lambda: self._clear("Opening the section…"))

    def set_blended(self, blended: bool) -> None:
        """Switch between the two views."""
        self.blended = blended
        self._state.update()

    def set_upright(self, upright: bool) -> None:
        """Show placed sections upright, or as they were scanned."""
        self.upright = upright
        self._state.update()

    def structure_at(self, canvas: SectionCanvas, xy: Points) -> tuple[int, Points]:
        """Return the label index and the atlas position of a point on one of the canvases."""
        state = self._state
        position = np.full(3, np.nan)
        if state.item and canvas is self.section_canvas:
            position = state.item.map(xy[None])[0]
        elif state.item and (flat := self._without_warps(state.item)):
            position = flat.map(xy[None])[0]
        elif state.atlas and state.browsed:
            position = _browsed_cut(state.atlas, state.browsed)[0](xy)
        index = int(state.atlas.labels_at(position[None])[0]) if state.atlas else 0
        merging = self.level.merging
        return index if merging is None else int(merging[index]), position

    def refresh(self) -> None:
        """Redraw the layers whose content has changed."""
        state, section = self._state, self._state.item
        facts = atlas_facts(state.atlas) if state.atlas else []
        blend_title = " · ".join(["Section and atlas", *facts])
        self.section_canvas.title = blend_title if self.blended else "Section"
        self.cut_canvas.title = " · ".join(["Atlas", *facts])
        self.get_atlas.setVisible(state.document.project.atlas is None)
        self.section_canvas.setVisible(state.browsed is None)
        self.cut_canvas.setVisible(state.browsed is not None or not self.blended)
        if (state.browsed is None) == self._is_browsing:
            self._is_browsing = not self._is_browsing
            self._clear("")
        if state.atlas and state.browsed:
            self._draw_browsed(state.atlas, state.browsed)
        elif section is None:
            self._clear("Drop sections or folders of them here, or press Add sections.")
        elif state.loader.problem:
            self._clear(state.loader.problem)
            if section.size and section.base:
                self.section_canvas.set_extent(section.size)
                self._draw_atlas(section, section.size)
        elif state.loader.pixels is None or section.size is None:
            self.cut = self.flat_cut = self.score = None
            self._changes.clear()
            self._linger.start()
        else:
            self._linger.stop()
            self._draw_section(section, section.size, state.loader.pixels)
            self._draw_atlas(section, section.size)
        for canvas in self.canvases:
            canvas.view.update()

    def _clear(self, message: str) -> None:
        self._linger.stop()
        self._changes.clear()
        self.cut = self.flat_cut = self.score = None
        for canvas in self.canvases:
            canvas.clear()
            canvas.set_tissue_bounds(None)
            canvas.sides, canvas.score, canvas.pointed_at, canvas.colour_bar = (), "", "", False
        self.section_canvas.set_message(message)
        self.cut_canvas.set_message(self._atlas_message())

    def _atlas_message(self) -> str:
        state = self._state
        if state.document.project.atlas is None:
            return "Drop an atlas's folder or volume here."
        if state.atlas is None:
            problem = state.atlas_loader.problem
            return f"{problem}\nDrop the atlas here." if problem else "Opening the atlas…"
        return ""

    def _draw_browsed(self, atlas: Atlas, pose: Pose) -> None:
        canvas, (transform, size) = self.cut_canvas, _browsed_cut(atlas, pose)
        if self._changes.any_in("browsed", atlas, transform) or self.flat_cut is None:
            self.flat_cut = cut_through(atlas, transform, size)
        canvas.set_turn(0)
        for linked in self.canvases:
            linked.set_extent(size, transform.plane.pixel_um() if atlas.calibrated else None)
        canvas.set_image(_CUT, self.flat_cut.grey, size)
        canvas.sides = side_marks(transform.plane, atlas, size)
        self._structures[canvas].draw(self.flat_cut, self._state.sought, theme.colour("outline"))

    def _turn_upright(self, section: Section) -> None:
        state, canvas = self._state, self.section_canvas
        if state.document.previewing:
            return
        degrees = 0.0
        if self.upright and state.atlas and state.transform:
            degrees = -pose_of(state.transform.plane, state.atlas).roll
        is_new = self._changes.any_in("turn", section.id, section.automatic, not degrees)
        if is_new or abs((degrees - canvas.turn + 180) % 360 - 180) > _STEADY_DEGREES:
            canvas.set_turn(degrees)

    def _draw_section(self, section: Section, size: Size, pixels: Array) -> None:
        state, canvas = self._state, self.section_canvas
        canvas.set_message("")
        picture = state.loader.picture
        canvas.set_extent(size, section.pixel_um or (picture.pixel_um if picture else None))
        if picture and self._changes.any_in(SECTION, pixels):
            self._light = is_light(pixels)
            for view in (canvas, self.cut_canvas):
                view.set_tissue_bounds(state.loader.tissue_bounds)
            canvas.set_image(SECTION, pixels, size)
            canvas.show_detail(
                SECTION, state.worker, size, lambda r, side: picture.rgb(side, r, *section.look)
            )
        wanted = state.layers.shown(TISSUE) or section.damage_strokes
        if wanted and (masks := state.loader.masks(section)):
            canvas.set_image(TISSUE, tint_mask(masks[0], "ok"), size)
            canvas.set_image(DAMAGE, tint_mask(masks[1], "failed"), size)
        else:
            canvas.remove(TISSUE, DAMAGE)
        self._draw_doubts(section, size)
        outlines = [[*piece.outline, piece.outline[0]] for piece in section.pieces]
        for view in (canvas, self.cut_canvas):
            view.set_lines(PIECES, outlines, "landmark")
            chosen = [] if state.piece is None else [outlines[state.piece]]
            view.set_lines(f"{PIECES}/chosen", chosen, "landmark", 3)

    def _draw_doubts(self, section: Section, size: Size) -> None:
        canvas = self.section_canvas
        if self._spot_wanted_on:
            self._go_to_spot()
        if self._state.document.previewing:  # what was judged no longer holds
            canvas.remove(DOUBTS)
            self._changes.forget(DOUBTS)
            return
        trust = None if section.accepted else section.trust
        canvas.set_lines(f"{DOUBTS}/outline", misfits(section), "check", 2)
        masks = section.tissue, section.tissue_strokes, section.damage_strokes
        if self._changes.any_in(DOUBTS, trust, masks, theme.colour("check")):
            if trust and trust.doubtful_share:
                samples = samples_for(size, _SHADE_SIDE)
                doubtful = trust.doubtful_on_grid(*grid_axes(size, samples))
                doubtful &= measurable_on_grid(section, samples)
                canvas.set_image(f"{DOUBTS}/shade", tint_mask(doubtful, "check", 90), size)
            else:
                canvas.remove(f"{DOUBTS}/shade")

    def _want_spot(self) -> None:
        """Go to the doubtful spot once the section's picture is on show."""
        self._spot_wanted_on = self._state.item.id if self._state.item else ""
        self._state.update()

    def _go_to_spot(self) -> None:
        wanted, self._spot_wanted_on = self._spot_wanted_on, ""
        spot, item = self._state.geometry.doubtful_spot(), self._state.item
        if spot and item and item.id == wanted and self._state.statuses.status(item)[0] != "ok":
            self.section_canvas.centre_on(spot)

    def _draw_atlas(self, section: Section, size: Size) -> None:
        state, atlas = self._state, self._state.atlas
        flat = self._without_warps(section)
        self._turn_upright(section)
        self.cut_canvas.set_message(self._atlas_message())
        self.cut = self._recut("warped", self.cut, state.transform, section)
        if flat is None or self.blended:
            self.flat_cut = self._recut("flat", None, None, section)
        elif self.cut and flat.manual == state.transform and flat.pieces == section.pieces:
            self.flat_cut = self.cut
            self._changes.forget("flat")
        else:
            self.flat_cut = self._recut("flat", self.flat_cut, flat.manual, flat)

        ink = QColor(theme.colour("outline"))
        on_section = ink.darker(190) if self._light and not self.blended else ink
        ticked = section.ticks.present
        self._structures[self.section_canvas].draw(self.cut, ticked, on_section.name())
        self._structures[self.cut_canvas].draw(self.flat_cut, ticked, ink.name())
        if self.cut and self.blended and state.layers.shown(BLEND):
            self.section_canvas.set_image(BLEND, self.cut.grey, size)
        else:
            self.section_canvas.remove(BLEND)
        if self.flat_cut and atlas and flat and flat.manual:
            across = float(np.linalg.norm(flat.manual.plane.across))
            self.cut_canvas.set_extent(size, across if atlas.calibrated else None)
            self.cut_canvas.set_image(_CUT, self.flat_cut.grey, size)
        else:
            self.cut_canvas.set_extent(size)
            self.cut_canvas.remove(_CUT)
        self.cut_canvas.score = "not placed yet" if atlas and section.base is None else ""
        placed = state.transform and atlas and side_marks(state.transform.plane, atlas, size)
        self.section_canvas.sides = placed or ()
        self._draw_similarity(section, size)

    def _without_warps(self, section: Section) -> Section | None:
        """Return the section with no warps, as the cut's canvas shows it."""
        start = section.base or self._state.geometry.starting_transform(section)
        if start is None:
            return None
        pieces = [p.replace(transform=flat_section(p.transform.surface)) for p in section.pieces]
        return section.replace(
            manual=flat_section(start.surface), landmarks=(), landmarks_alone=False, pieces=pieces
        )

    def _recut(
        self, name: str, last: Cut | None, transform: Transform | None, section: Section
    ) -> Cut | None:
        atlas, size = self._state.atlas, section.size
        changed = self._changes.any_in(name, atlas, transform, section.pieces, size)
        if atlas is None or transform is None or size is None:
            return None
        samples = voxel_samples(atlas, transform.plane, size)
        preview = self._state.document.previewing
        if preview:  # a drag needs speed, not more than the screen can show
            on_screen = _DRAG_DETAIL * max(size) / self.section_canvas.per_screen_pixel()
            samples = min(samples, samples_for(size, max(on_screen, _COARSEST)))
        if last and not changed and (preview or not last.preview):
            return last
        return cut_through(atlas, transform, size, samples, section.pieces, preview)

    def _draw_similarity(self, section: Section, size: Size) -> None:
        state, canvas = self._state, self.section_canvas
        if state.document.previewing and time.monotonic() < self._next_comparison:
            return
        started = time.monotonic()
        comparison = state.loader.comparison(section)
        canvas.colour_bar = state.layers.shown(SSIM) and self.cut is not None
        if not self._changes.any_in(SSIM, self.cut, comparison, canvas.colour_bar):
            return
        self.score, canvas.score = None, ""
        canvas.remove(SSIM)
        if comparison and state.atlas and state.transform:
            cut = cut_through(
                state.atlas, state.transform, size, comparison.samples, section.pieces
            )
            similarity = comparison.to(cut)
            self.score, canvas.score = similarity.score, f"Likeness (SSIM) {similarity.score:.2f}"
            self._next_comparison = started + (time.monotonic() - started) / _SSIM_SHARE
            if canvas.colour_bar:
                canvas.set_image(SSIM, heat_map(similarity.map), size)

    def _click(self, canvas: SectionCanvas, xy: Points) -> None:
        atlas = self._state.atlas
        if atlas and (structure := atlas.structures.at(self.structure_at(canvas, xy)[0])):
            self.structure_clicked.emit(structure)

    def _hover(self, canvas: SectionCanvas, xy: Points | None) -> None:
        state = self._state
        if state.document.previewing:
            xy = None
        index, position = (0, np.full(3, np.nan)) if xy is None else self.structure_at(canvas, xy)
        atlas = state.atlas
        known = atlas is not None and bool(np.isfinite(position).all())
        named = atlas and state.document.project.naming.apply(atlas)
        name = place_name(named, index, position) if named and known else ""
        if xy is not None and canvas is self.section_canvas and state.loader.pixels is not None:
            name = f"{name}\nImage: x {xy[0]:z.0f}, y {xy[1]:z.0f}".strip()
        if name != canvas.pointed_at:
            canvas.pointed_at = name
            canvas.view.update()
        for layers in self._structures.values():
            layers.tint(index if self.tints_hovered else 0)


def _browsed_cut(atlas: Atlas, pose: Pose) -> tuple[Transform, Size]:
    """Return a cut that shows all of the atlas, at one scale for all poses of a view."""
    width, height = atlas.extent_um @ np.abs(np.column_stack([pose.view.right, pose.view.down]))
    size = samples_for((width, height), _BROWSED_SIDE)
    return flat_section(plane_at(pose, atlas, size, float(width / size[0]))), size
