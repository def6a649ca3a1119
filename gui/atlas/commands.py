"""The Atlas tab's actions, with their menus and keys."""

from functools import partial

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QToolBar

from ..state.atlas_state import AtlasState
from ..widgets.actions import action
from ..widgets.settings import settings
from .editing.corrections import MOST_CANDIDATES, Corrections
from .editing.placing import PlacementJobs
from .files.importing import SectionImporter
from .views.section_views import SSIM, SectionViews
from .views.structure_layers import COLOURS, OUTLINES

_STEPS = (
    ("Greater {}", "W", "distance", 1),
    ("Smaller {}", "S", "distance", -1),
    ("More {}", "Shift+W", "pitch", 1),
    ("Less {}", "Shift+S", "pitch", -1),
    ("More {}", "Shift+E", "yaw", 1),
    ("Less {}", "Shift+Q", "yaw", -1),
    ("Turn clockwise", "E", "roll", 1),
    ("Turn anticlockwise", "Q", "roll", -1),
)
_NUDGES = {"Left": (-1, 0), "Right": (1, 0), "Up": (0, -1), "Down": (0, 1)}


class Commands(QObject):
    """Fills the tab's menu and toolbar, and enables what applies."""

    def __init__(
        self,
        state: AtlasState,
        views: SectionViews,
        corrections: Corrections,
        placing: PlacementJobs,
        importing: SectionImporter,
        menu: QMenu,
        toolbar: QToolBar,
    ) -> None:
        super().__init__(menu)
        self._state, self._views, self._menu, self._toolbar = state, views, menu, toolbar
        self._corrections, self._placing, self._importing = corrections, placing, importing
        self._file_commands()
        self._menu.addSeparator()
        self._view_commands()
        self._menu.addSeparator()
        self._correction_commands()
        self._step_commands()

    def refresh(self) -> None:
        """Enable and tick the actions for the section on show."""
        state, section, atlas = self._state, self._state.item, self._state.atlas
        free = self._corrections.possible and section is not None and not section.locked
        for command in (self.refine, self.flip, self.quarter_turn):
            command.setEnabled(free)
        transform = state.transform
        if section and state.piece is not None:
            transform = section.pieces[state.piece].transform
        self.remove_warp.setEnabled(free and transform is not None and len(transform.stages) > 1)
        self.reset.setEnabled(free and section is not None and section.edited)
        self.rejoin.setEnabled(free and state.piece is not None)
        for command in (self.swap, self.swap_all):
            command.setVisible(bool(atlas and atlas.symmetric and atlas.axes))
        self.fit_series.setEnabled(state.specimen.series and atlas is not None)
        for command in (self.split_slide, self.import_points):
            command.setEnabled(section is not None)
        for command in (self.train, self.voxel_size, self.axes, self.labels, self.import_alignment):
            command.setEnabled(atlas is not None)
        self.blend.setChecked(self._views.blended)
        self.blend.setEnabled(state.browsed is None)
        self.colours.setChecked(state.layers.shown(COLOURS))
        names = self._corrections.part_names()
        for command, (text, _, name, _) in zip(self._steps, _STEPS, strict=True):
            command.setText(text.format(names[name]))
        self.outlines.setChecked(state.layers.shown(OUTLINES))
        self.heat_map.setChecked(state.layers.shown(SSIM))

    def _add(self, command: QAction) -> QAction:
        self._menu.addAction(command)
        return command

    def _file_commands(self) -> None:
        files, atlases = self._importing, self._importing.atlases
        self.add_folder = self._add(
            action(
                self,
                "Add a folder of sections…",
                files.choose_folder,
                icon="open",
                tip="One animal's folder, or a folder that holds one for each animal",
            )
        )
        self.split_slide = self._add(
            action(
                self,
                "Split the slide into sections",
                files.split_slides,
                icon="crop",
                tip="For a picture that holds several sections",
            )
        )
        self.import_alignment = self._add(
            action(self, "Import an alignment…", files.choose_alignment)
        )
        self.import_points = self._add(action(self, "Import points…", files.points.choose_files))
        self._menu.addSeparator()
        self.get_atlas = action(self, "Get an atlas…", self._show_atlas_guide, icon="atlas")
        self.labels = action(self, "Choose the atlas's labels…", atlases.choose_labels)
        self.voxel_size = action(self, "Set the voxel size…", atlases.ask_voxel_size)
        self.axes = action(self, "Name the atlas's axes…", atlases.ask_axes)
        self.train = action(self, "Train a model for this atlas…", atlases.train)
        self.atlas_menu = QMenu(self._menu)
        for command in (
            self.get_atlas,
            action(self, "Open an atlas folder…", atlases.choose_folder),
            action(self, "Open an atlas volume…", atlases.choose_volume),
        ):
            self.atlas_menu.addAction(self._add(command))
        advanced = self._menu.addMenu("Advanced")
        advanced.addActions([self.labels, self.voxel_size, self.axes, self.train])
        self.atlas_menu.addMenu(advanced)

    def _show_atlas_guide(self) -> None:
        from .files.get_atlas import GetAtlasDialog

        GetAtlasDialog(self._importing.atlases, self._views).open()

    def _view_commands(self) -> None:
        state = self._state

        def toggle(layer: str) -> None:
            state.layers.set(layer, visible=not state.layers.shown(layer))

        self.blend = action(
            self,
            "Blend",
            lambda: self._views.set_blended(not self._views.blended),
            shortcut="T",
            icon="blend",
            tip="Lay the cut over the section, or else beside it",
            checkable=True,
        )
        self.outlines = action(
            self,
            "Outlines",
            partial(toggle, OUTLINES),
            shortcut="O",
            icon="outlines",
            checkable=True,
        )
        self.heat_map = action(
            self,
            "Likeness map (SSIM)",
            partial(toggle, SSIM),
            shortcut="H",
            icon="heat-map",
            tip="Yellow where the section looks like the cut, and purple where it does not",
            checkable=True,
        )
        self.colours = action(
            self,
            "Atlas colours",
            partial(toggle, COLOURS),
            shortcut="Shift+O",
            icon="colours",
            tip="Fill each structure with its colour",
            checkable=True,
        )
        self.upright = action(
            self,
            "Show upright",
            self._turn_upright,
            shortcut="Shift+U",
            icon="upright",
            tip="Turn each placed section on the screen. Its file and its coordinates stay.",
            checkable=True,
        )
        self._views.upright = bool(settings().value("upright", False, bool))
        self.upright.setChecked(self._views.upright)
        shown = [self.blend, self.outlines, self.colours, self.heat_map, self.upright]
        self._toolbar.addActions(shown)
        level = self._views.level
        self._menu.addMenu("Show").addActions(
            [
                *shown,
                action(self, "Fewer, larger structures", partial(level.step, -1), shortcut=","),
                action(self, "More, smaller structures", partial(level.step, 1), shortcut="."),
            ]
        )

    def _turn_upright(self) -> None:
        settings().setValue("upright", self.upright.isChecked())
        self._views.set_upright(self.upright.isChecked())

    def _correction_commands(self) -> None:
        corrections = self._corrections
        swapping = "Reflect the placement through the midline. The fit stays as it is."
        self.refine = action(
            self,
            "Refine from here",
            self._placing.refine,
            shortcut="R",
            icon="refine",
            tip="Snap a rough placement to the best fit nearby",
        )
        self.flip = action(
            self,
            "Flip the cut",
            corrections.flip,
            shortcut="Shift+F",
            icon="flip",
            tip="Mirror the cut over a section that was mounted face down",
        )
        self.quarter_turn = action(
            self,
            "Turn the cut by 90°",
            partial(corrections.turn, 90),
            shortcut="Shift+R",
            icon="turn",
        )
        self.remove_warp = action(
            self,
            "Keep the cut flat",
            corrections.remove_warp,
            tip="Remove the warp that bends the atlas to the tissue, and switch the landmarks off",
        )
        self.reset = action(
            self,
            "Reset to automatic",
            corrections.reset,
            tip="Drop your placement and pieces, and switch the landmarks off",
        )
        self.rejoin = action(self, "Rejoin the piece", corrections.rejoin)
        self.swap = action(self, "Swap left and right", corrections.swap_sides, tip=swapping)
        self.swap_all = action(
            self,
            "Swap left and right in the specimen",
            partial(corrections.swap_sides, True),
            tip=swapping,
        )
        self.fit_series = action(
            self,
            "Refit the series",
            lambda: self._placing.fit_series([self._state.specimen.name]),
            shortcut="U",
            tip="Let the other sections follow those that you corrected, accepted or locked",
        )
        self._menu.addActions([self.refine, self.flip, self.quarter_turn, self.remove_warp])
        self._menu.addActions([self.reset, self.rejoin, self.swap, self.swap_all, self.fit_series])

    def _step_commands(self) -> None:
        corrections = self._corrections
        steps = self._menu.addMenu("Adjust the plane")
        self._steps = [
            action(self, text.format(name), partial(corrections.step, name, sign), shortcut=key)
            for text, key, name, sign in _STEPS
        ]
        steps.addActions(self._steps)
        for key, shift in _NUDGES.items():
            text = f"Move the cut {key.lower()}"
            nudge = action(self, text, partial(corrections.nudge, *shift), shortcut=key)
            # Only after a click on the images, since lists and fields need the arrows too.
            nudge.setShortcutContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
            self._views.addAction(nudge)
            steps.addAction(nudge)
        candidates = self._menu.addMenu("Take a candidate")
        for index in range(MOST_CANDIDATES):
            take = partial(corrections.choose_candidate, index)
            candidates.addAction(
                action(self, f"Candidate {index + 1}", take, shortcut=str(index + 1))
            )
