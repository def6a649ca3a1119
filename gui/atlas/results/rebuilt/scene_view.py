"""The 3D view of the atlas, the chosen structures, sections, cells, tracks, sites and domains."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtWidgets import QCheckBox, QHBoxLayout, QLineEdit, QPushButton, QVBoxLayout, QWidget

from .....core.analysis.reconstruction.domains import Domain
from .....core.atlas.volume import Atlas
from .....core.base.errors import RegistraError
from .....core.base.progress import Progress
from .....core.exports.encoding import png_bytes
from .....core.exports.scene.camera import VIEWS
from .....core.exports.scene.parts import Scene, Surface
from .....core.exports.scene.render import DARK, LIGHT, render
from .....core.project.project import Project
from .....core.workflows.exporting.export import FORMATS, ExportOptions
from .....core.workflows.exporting.pictures import save_picture
from .....core.workflows.study.reconstructing import Reconstructor
from .....core.workflows.study.scene import SceneChoice, build_scene
from ....panels.export_dialog import export_with
from ....widgets import dialogs, theme
from ....widgets.labels import plain_label
from ..choices import Choice
from ..results_state import ResultsState
from .rebuilding import Answer, Rebuilding
from .scene_canvas import SceneCanvas

_SAVED_SIDE = 2000
_MOST_STRUCTURES = 40
_FEW_SECTIONS = 6
_SECTIONS = {
    "none": "No sections",
    "selected": "Selected sections",
    "few": "A few sections",
    "all": "All sections",
}
_SWITCHES = {
    "Atlas": (True, "The atlas's outer surface"),
    "Cells": (True, "The cells that the table counts"),
    "Only in structures": (False, "Hide the cells that lie in none of the structures on show"),
    "Tracks": (True, "Each electrode's or fibre's line, with its marks"),
    "Sites": (True, "Outlined injection sites and lesions"),
    "Domains": (False, "The stained tissue of each channel that has a threshold"),
    "Dark": (False, "A dark background"),
}


class SceneView(QWidget):
    """Shows the structures that are chosen in the table, and the cells and specimens on show."""

    def __init__(self, state: ResultsState) -> None:
        super().__init__()
        self.state, self._rebuilding = state, Rebuilding.of(state)
        self._answer = Answer[Scene](state)
        self._typed: tuple[str, ...] = ()
        self.canvas, self.note = SceneCanvas(state.worker), plain_label(muted=True)
        self.switches = {name: QCheckBox(name) for name in _SWITCHES}
        for name, (is_on, tip) in _SWITCHES.items():
            self.switches[name].setChecked(is_on)
            self.switches[name].setToolTip(tip)
            self.switches[name].clicked.connect(self._switch)
        self.direction = Choice("The side to look from", self._look_from)
        self._show_direction("oblique")
        self.canvas.moved.connect(partial(self._show_direction, ""))
        self._sections = "none"
        self.sections = Choice("The sections whose pictures to show", self._show_sections)
        self.sections.offer(_SECTIONS, self._sections)
        self.more = QLineEdit(placeholderText="More structures")
        self.more.setToolTip("Names or acronyms, with ; between, besides the table's chosen rows")
        self.more.editingFinished.connect(self._add_typed)
        self.save = QPushButton(theme.icon("save"), "PNG…")
        self.save.setToolTip("Save the picture as it is turned now")
        self.save.clicked.connect(self._save)
        self.export = QPushButton(theme.icon("export"), "Files…")
        self.export.setToolTip("Write meshes and points for brainrender, Blender and others")
        self.export.clicked.connect(self._export)
        column = QVBoxLayout(self)
        column.setContentsMargins(2, 3, 0, 0)
        for widgets in (
            (self.direction, self.sections, self.more, self.save, self.export),
            self.switches.values(),
        ):
            column.addLayout(row := QHBoxLayout())
            for widget in widgets:
                row.addWidget(widget)
        column.addWidget(self.canvas, 1)
        column.addWidget(self.note)

    def refresh(self) -> None:
        """Show the scene. The last one stays while the next is made."""
        state, choice, notes = self.state, self._choice(), []
        domains = self._rebuilding.ask_domains() if self._is_on("Domains") else ()
        if domains is None:
            notes.append(f"Domains: {self._rebuilding.domains.message}")
        elif self._is_on("Domains") and not domains:
            notes.append("No channel has a threshold, so there is no domain.")
        work = partial(_build, choice, domains or (), self._rebuilding.reconstructor)
        scene = self._answer.ask(work, choice, domains)
        self.save.setEnabled(scene is not None)
        self.export.setEnabled(scene is not None)
        notes += scene.warnings if scene else [self._answer.message]
        if scene is None and self.canvas.scene and self.canvas.scene.atlas is state.atlas:
            scene = self.canvas.scene
        background = DARK if self._is_on("Dark") else LIGHT
        self.canvas.show_scene(scene, background, "" if scene else self._answer.message)
        hint = "Drag to turn, drag with the right button to move, and use the wheel to zoom."
        self.note.setText(" ".join(notes[:3]) or hint)

    def showEvent(self, event: object) -> None:
        self._rebuilding.domains.resume()

    def _is_on(self, switch: str) -> bool:
        return self.switches[switch].isChecked()

    def _structure_ids(self) -> Iterator[int]:
        state = self.state
        if state.atlas is None:
            return
        tree = state.atlas.structures
        for chosen in state.chosen_ids:
            if [chosen] == [root.id for root in tree.children(None)]:
                continue  # The whole atlas has its own, fainter surface.
            if chosen in tree:
                yield chosen
            elif state.results and (row := state.results.regions.row_of(chosen)) is not None:
                members = set(tree.ids[state.results.regions.labels_in(row)].tolist())
                yield from (s.id for s in tree if s.id in members and s.parent not in members)
        for text in self._typed:
            with suppress(RegistraError):  # The user was told when it was typed.
                yield tree.find(text).id

    def _choice(self) -> SceneChoice:
        state = self.state
        return SceneChoice(
            structures=tuple(dict.fromkeys(self._structure_ids()))[:_MOST_STRUCTURES],
            cells=(state.cells,) * bool(state.cells and self._is_on("Cells")),
            cell_class=state.question.cell_class,
            within_structures=self._is_on("Only in structures"),
            atlas=self._is_on("Atlas"),
            sections=self._section_ids(),
            without_doubtful=state.question.without_doubtful,
            tracks=self._is_on("Tracks"),
            sites=self._is_on("Sites"),
        )

    def _section_ids(self) -> tuple[str, ...]:
        tab, specimen = self.state.tab, self.state.specimen
        listed = [each for each in tab.items() if specimen in ("", each.specimen)]
        stride = -(-len(listed) // _FEW_SECTIONS) or 1
        shown = {
            "selected": tab.selection.items,
            "few": listed[stride // 2 :: stride],
            "all": listed,
        }
        return tuple(section.id for section in shown.get(self._sections, ()))

    def _show_sections(self, which: str) -> None:
        self._sections = which
        self.state.update()

    def _switch(self) -> None:
        self._rebuilding.domains.resume()
        self.state.update()

    def _add_typed(self) -> None:
        self._typed = tuple(filter(None, map(str.strip, self.more.text().split(";"))))
        if atlas := self.state.atlas:
            try:
                for text in self._typed:
                    atlas.structures.find(text)
            except RegistraError as error:
                self.state.document.notify(str(error))
        self.state.update()

    def _show_direction(self, name: str) -> None:
        texts = {each: f"From the {each}" for each in VIEWS} | {"oblique": "Oblique"}
        self.direction.offer(texts | ({} if name else {"": "As turned"}), name)

    def _look_from(self, name: str) -> None:
        if name:
            self.canvas.look(VIEWS[name])

    def _save(self) -> None:
        canvas, document = self.canvas, self.state.document
        scene, camera, background = canvas.scene, canvas.camera, canvas.background
        scale = _SAVED_SIDE / max(canvas.width(), canvas.height())
        size = round(scale * canvas.width()), round(scale * canvas.height())
        path = dialogs.choose_new_file(self, "Save the picture", Path("scene.png"))
        if scene and path:
            project = document.committed

            def save(progress: Progress) -> None:
                picture = render(scene, camera, size, background, 1.5, progress)
                save_picture(png_bytes(np.asarray(picture)), path, project)

            self.state.worker.run(
                "Saving the picture", save, lambda _: document.notify(f"Wrote {path}")
            )

    def _export(self) -> None:
        state, choice = self.state, self._choice()
        options = ExportOptions(
            specimens=[state.specimen] * bool(state.specimen),
            point_sets=[state.cells] * bool(state.cells),
            cell_class=choice.cell_class,
            structures=[str(each) for each in choice.structures],
            show_sections=bool(choice.sections),
            without_doubtful=choice.without_doubtful,
            show_domains=self._is_on("Domains"),
        )
        export_with(state.tab, self, FORMATS["scene"], options)


def _build(
    choice: SceneChoice,
    domains: Sequence[Domain],
    made: Reconstructor,
    project: Project,
    atlas: Atlas,
    progress: Progress,
) -> Scene:
    scene = build_scene(project, atlas, choice, domains, made, progress)
    for part in scene.parts:
        if isinstance(part, Surface):  # Or the first turn would stall the window to make them.
            _ = part.mesh.draft.normals
    return scene
