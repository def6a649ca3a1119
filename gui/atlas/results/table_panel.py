"""The table with its search, and the commands that name and regroup structures."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QVBoxLayout,
    QWidget,
)

from ....core.atlas.volume import Atlas
from ....core.project.naming import Naming, Relabelling
from ...widgets import dialogs
from ...widgets.actions import action, button
from ...widgets.controls import choice_box
from ...widgets.labels import heading
from .results_state import ResultsState
from .table import StructureTable


class TablePanel(QWidget):
    """Each change to the names is one undo step, and is saved in the project."""

    def __init__(self, state: ResultsState) -> None:
        super().__init__()
        self._state = state
        self.table, self._title = StructureTable(state), heading("")
        self.search = QLineEdit(placeholderText="Find a structure", clearButtonEnabled=True)
        self.search.textChanged.connect(self.table.search)
        self.rename = action(
            self, "Rename…", self._rename, tip="Name the structure, or make it a part of another"
        )
        self.make_region = action(
            self,
            "Make a region…",
            self._make_region,
            tip="Count the chosen structures together. Ctrl+click chooses several.",
        )
        self.remove_region = action(self, "Remove the region", self._remove_region)
        commands = [self.rename, self.make_region, self.remove_region]
        self.table.addActions(commands)
        self.table.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        row, column = QHBoxLayout(), QVBoxLayout(self)
        row.addWidget(self.search, 1)
        for command in commands:
            row.addWidget(button(command))
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self._title)
        column.addWidget(self.table, 1)
        column.addLayout(row)

    def refresh(self) -> None:
        """Show the table, and enable what applies to its chosen rows."""
        state = self._state
        self.table.refresh()
        self._title.setText(state.results.measure_name if state.results else state.message)
        ids = state.chosen_ids if state.is_current else ()
        self.rename.setEnabled(len(ids) == 1 and ids[0] > 0)
        self.make_region.setEnabled(bool(ids))
        self.remove_region.setEnabled(len(ids) == 1 and ids[0] < 0)

    def _naming(self) -> tuple[Naming, Atlas]:
        atlas = self._state.tab.atlas
        assert atlas is not None
        return self._state.document.committed.naming.of(atlas), atlas

    def _rename(self) -> None:
        naming, atlas = self._naming()
        dialog = RenameDialog(self, atlas, naming, self._state.chosen_ids[0])
        dialog.accepted.connect(lambda: self._relabel(atlas, dialog.change()))
        dialog.open()

    def _relabel(self, atlas: Atlas, change: Relabelling) -> None:
        self._state.document.try_commit(
            "Rename the structure", lambda p: p.replace(naming=p.naming.relabel(atlas, [change]))
        )

    def _make_region(self) -> None:
        naming, atlas = self._naming()
        members = [
            member
            for each in self._state.chosen_ids
            for member in (naming.regions[-each - 1].members if each < 0 else [each])
        ]
        question = "The region's name. One that exists gets these structures in place of its own."
        known = ["", *(each.name for each in naming.regions)]
        if (name := dialogs.ask_name(self, question, known)) is not None:
            self._set_region("Make a region", atlas, name, members)

    def _remove_region(self) -> None:
        naming, atlas = self._naming()
        name = naming.regions[-self._state.chosen_ids[0] - 1].name
        self._set_region("Remove the region", atlas, name, [])

    def _set_region(self, step: str, atlas: Atlas, name: str, members: list[int]) -> None:
        state = self._state
        state.document.try_commit(
            step, lambda p: p.replace(naming=p.naming.with_region(atlas, name, members))
        )
        names = [each.name for each in self._naming()[0].regions]
        state.choose([-names.index(name) - 1] if name in names else [])
        if name in names and isinstance(state.question.level, int):
            state.ask(level="all")


class RenameDialog(QDialog):
    """Asks for one structure's name, acronym and parent. What is left empty is the atlas's own."""

    def __init__(self, parent: QWidget, atlas: Atlas, naming: Naming, structure_id: int) -> None:
        super().__init__(parent)
        self.setWindowTitle("Rename the structure")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        own, tree = atlas.structures.by_id(structure_id), naming.apply(atlas).structures
        self._id = structure_id
        now = next((s for s in naming.structures if s.id == own.id), Relabelling(id=own.id))
        self.name = QLineEdit(now.name, placeholderText=own.name)
        self.name.setMinimumWidth(320)
        self.acronym = QLineEdit(now.acronym, placeholderText=own.acronym)
        self.part_of: QComboBox = choice_box("Its figures are added to this structure's totals")
        is_inside = tree.covered_by([own.id])
        others = [each for each in tree if not is_inside[tree.index(each.id)]]
        others.sort(key=lambda each: each.name.casefold())
        self._parents = [None, *(each.id for each in others)]
        self.part_of.addItems(["As in the atlas", *(each.name for each in others)])
        self.part_of.setCurrentIndex(
            self._parents.index(now.parent) if now.parent in self._parents else 0
        )
        form = QFormLayout(self)
        form.addRow("Name", self.name)
        form.addRow("Acronym", self.acronym)
        form.addRow("Part of", self.part_of)
        buttons, self.ok = dialogs.ok_and_cancel(self, "Rename")
        form.addRow(buttons)

    def change(self) -> Relabelling:
        """Return what was entered."""
        name, acronym = self.name.text().strip(), self.acronym.text().strip()
        parent = self._parents[self.part_of.currentIndex()]
        return Relabelling(id=self._id, name=name, acronym=acronym, parent=parent)
