"""Marking an electrode's track, and outlining a site, on one section after another."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QComboBox
from skimage import measure

from ....core.analysis.reconstruction.sites import site_names
from ....core.analysis.reconstruction.tracks import fit_track, track_names
from ....core.atlas.volume import Atlas
from ....core.base.errors import RegistraError
from ....core.base.progress import Progress
from ....core.base.types import XY, Points
from ....core.project.annotation import Annotation
from ....core.project.points import SavedPoints, image_key
from ....core.project.section import Section
from ....core.project.specimen import known_spelling
from ....core.workflows.study.point_sets import saved_on, usable_name, with_saved
from ...panels.tab import Tab
from ...state.atlas_state import AtlasState
from ...state.layers import MARKS_Z, Layer
from ...tools import annotations
from ...tools.lasso import LassoTool
from ...tools.tool import Tool
from ...widgets.drawing.canvas import Canvas, Pointer
from ...widgets.drawing.changes import Changes

TRACKS = "Tracks"
_OUTLINE_TOLERANCE = 0.4  # screen pixels; more would cut a small outline's area


class NameBox(QComboBox):
    """The name under which a tool marks. Typing a new one starts another track or site."""

    def __init__(self, default: str, list_names: Callable[[], list[str]]) -> None:
        super().__init__(editable=True)
        self.setFixedWidth(100)
        self.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.setCompleter(None)  # type: ignore[arg-type]  # It would turn "probe" into "probe 2".
        self.setToolTip(f"The {default} to mark. Type another name to start a new one.")
        self._default, self._list_names = default, list_names
        self.setEditText(default)

    @property
    def name(self) -> str:
        """The name, as the project spells it."""
        return known_spelling(self.currentText().strip() or self._default, self._list_names())

    def refresh(self) -> None:
        """List the names in use, and keep what is typed."""
        names, typed = self._list_names(), self.currentText()
        if names != [self.itemText(row) for row in range(self.count())]:
            with QSignalBlocker(self):
                self.clear()
                self.addItems(names)
                self.setEditText(typed)


class TrackTool(Tool):
    """Adds, moves and removes a track's marks, and shows where its line passes the section."""

    name, icon, shortcut = "Mark a track", "track", "Shift+T"
    hint = "Click along the track on each section. Drag a mark to move it; Shift+click removes it."
    state: AtlasState

    def __init__(self, state: AtlasState) -> None:
        super().__init__(state)
        self.names = NameBox("track", lambda: track_names(state.items()))
        self.names.currentTextChanged.connect(lambda: state.update())
        self._changes = Changes()
        self._name, self._marks, self._index, self._step = "", np.empty((0, 2)), 0, ""
        state.layers.add(
            Layer(TRACKS, MARKS_Z, colour="track", tip="Marks along electrodes and fibres")
        )

    def chosen(self) -> None:
        self.state.layers.set(TRACKS, visible=True)

    def press(self, pointer: Pointer) -> bool:
        section = self.state.item
        if section is None or section.size is None:
            return False
        try:
            if pointer.canvas.image != "section":
                raise RegistraError("Mark the track on the section itself.")
            self._name = usable_name(self.state.document.committed, self.names.name, "track")
        except RegistraError as error:
            self.state.document.notify(str(error))
            return False
        saved = saved_on(section, self._name)
        marks = np.array(saved.xy) if saved else np.empty((0, 2))
        grabbed = pointer.canvas.nearest(marks, pointer.xy)
        if pointer.modifiers & Qt.KeyboardModifier.ShiftModifier:
            if grabbed is not None:
                self._commit("Remove a track's mark", np.delete(marks, grabbed, 0))
            return False
        if grabbed is None:
            self._marks, self._index = np.vstack([marks, pointer.xy]), len(marks)
        else:
            self._marks, self._index = marks, grabbed
        self._step = "Mark a track" if grabbed is None else "Move a track's mark"
        return True

    def move(self, pointer: Pointer) -> None:
        if self.state.item and pointer.dragged:
            self._marks[self._index] = pointer.xy
            self.state.document.preview(self.state.item.id, point_sets=self._sets(self._marks))

    def release(self, pointer: Pointer) -> None:
        self._commit(self._step, self._marks)

    def draw(self) -> None:
        state, section, canvas = self.state, self.state.item, self.canvases[0]
        tracks = [each for each in section.point_sets if each.kind == "track"] if section else []
        canvas.set_points(
            TRACKS, np.vstack([np.empty((0, 2)), *(t.xy for t in tracks)]), "track", 9
        )
        named = [each for each in tracks if len(each)]
        tops = [each.xy[each.xy[:, 1].argmin()] for each in named]
        canvas.set_labels(TRACKS, tops, [each.name for each in named], "track")
        if state.document.previewing:
            return
        sections = state.specimen_sections if self.is_chosen else ()
        name = self.names.name if self.is_chosen else ""
        if self._changes.any_in(TRACKS, sections, section, name, state.atlas):
            state.worker.forget(self)
            self._draw_line(np.empty((0, 2)))
            if section and state.atlas and name in track_names(sections):
                job = partial(_line_on, section, name, sections, state.atlas)
                state.worker.latest(self, job, self._draw_line)

    def _draw_line(self, pixels: Points) -> None:
        self.canvases[0].set_lines(f"{TRACKS}/line", [pixels], "track", 1.5)

    def _sets(self, marks: Points) -> list[SavedPoints]:
        section = self.state.item
        assert section is not None
        saved = SavedPoints.of(self._name, marks, kind="track", image=image_key(section.source))
        return [
            each
            for each in with_saved(section, saved).point_sets
            if each is not saved or len(marks)
        ]

    def _commit(self, step: str, marks: Points) -> None:
        if self.state.item:
            self.state.document.edit(step, self.state.item.id, point_sets=self._sets(marks))


class SiteTool(LassoTool):
    """Draws a site's outline freehand. It is an annotation, so it is edited as polygons are."""

    def __init__(self, state: AtlasState) -> None:
        super().__init__(state, "Outline a site", "site", "Shift+G", {"section"}, self._add)
        self.hint = "Draw around an injection site or a lesion on each section that shows it."
        self.names = NameBox("site", lambda: site_names(state.items()))

    def chosen(self) -> None:
        self.state.layers.set(annotations.LAYER, visible=True)

    def may_draw(self) -> bool:
        return self.state.item is not None

    def _add(self, canvas: Canvas, outline: tuple[XY, ...]) -> None:
        section = self.state.item
        corners = measure.approximate_polygon(
            np.array(outline), _OUTLINE_TOLERANCE * canvas.per_screen_pixel()
        )
        if section is None or len(corners) < 3:
            return
        shape = Annotation(
            name=self.names.name,
            shape="polygon",
            image="section",
            points=corners.tolist(),
            colour=self.state.annotation_colour,
            is_site=True,
        )
        self.state.document.edit(self.name, section.id, annotations=(*section.annotations, shape))
        self.state.selection.choose_mark("annotations", len(section.annotations))


def add_tracing_tools(tab: Tab[Section], state: AtlasState) -> tuple[TrackTool, SiteTool]:
    """Offer both tools. Each one's box of names is on the toolbar while it is chosen."""
    tools = TrackTool(state), SiteTool(state)
    for tool in tools:
        tab.toolbox.add(tool)
        place = tab.toolbar.addWidget(tool.names)
        place.setVisible(False)
        tab.toolbox.actions[tool].toggled.connect(place.setVisible)
        tab.drawers.append(partial(_list_names, tool))
    return tools


def _list_names(tool: TrackTool | SiteTool) -> None:
    if tool.is_chosen:
        tool.names.refresh()


def _line_on(
    section: Section, name: str, sections: Sequence[Section], atlas: Atlas, _: Progress
) -> Points:
    """Return the track's line, from its entry to its tip, as seen straight through a section."""
    track, transform = fit_track(name, sections, atlas), section.transform()
    if track.length_um is None or transform is None:
        return np.empty((0, 2))
    return transform.inverse()(track.at(np.linspace(0, track.length_um, 24)))
