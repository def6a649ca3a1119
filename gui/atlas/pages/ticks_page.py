"""The searchable tree in which a person ticks the structures that they see, or miss."""

from collections.abc import Hashable
from functools import partial

import numpy as np
from PySide6.QtCore import (
    QModelIndex,
    QPersistentModelIndex,
    QRect,
    QSignalBlocker,
    QSize,
    Qt,
    QTimer,
)
from PySide6.QtGui import QColor
from PySide6.QtWidgets import (
    QHeaderView,
    QLineEdit,
    QPushButton,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from ....core.atlas.display.locating import widest_cut
from ....core.atlas.placing.doubts import tick_doubts
from ....core.atlas.pose import Pose
from ....core.atlas.structures import Structure, StructureTree
from ....core.data.placement import Ticks
from ...state.atlas_state import AtlasState
from ...widgets.controls import choice_box, side_by_side
from ...widgets.labels import plain_label, plain_tip
from ..editing.placing import PlacementJobs
from ..views.section_views import SectionViews

PRESENT, ABSENT = 1, 2
"""The tree's columns. A structure with neither box ticked is unknown."""

_ID = Qt.ItemDataRole.UserRole
_ALL, _IN_CUT, _TICKED = "All structures", "In this cut", "Ticked"
_ROWS_OPEN_AT_FIRST = 30
_SWATCH_AND_MARGINS = 22  # screen pixels


class TicksPage(QWidget):
    """Shows the whole tree, or as a flat list, the structures that match."""

    def __init__(self, state: AtlasState, views: SectionViews, placing: PlacementJobs) -> None:
        super().__init__()
        self._state = state
        self._views = views
        self._placing = placing
        self.search = QLineEdit(
            placeholderText="Search names and acronyms", clearButtonEnabled=True
        )
        self.which = choice_box("Which structures to list")
        self.which.addItems([_ALL, _IN_CUT, _TICKED])
        self.clear_button = QPushButton("Clear")
        self.clear_button.setToolTip("Make every structure unknown again")
        self.tree = QTreeWidget()
        self.tree.setIndentation(8)
        self.tree.setWordWrap(True)
        self.tree.setItemDelegateForColumn(0, _Wrapping(self.tree))
        self.tree.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.tree.setIconSize(QSize(7, 12))
        self.tree.setHeaderLabels(["Structure", "Yes", "No"])
        self.tree.headerItem().setToolTip(PRESENT, "I can see it in this section")
        self.tree.headerItem().setToolTip(ABSENT, "I know that it is not in this section")
        header = self.tree.header()
        header.setStretchLastSection(False)
        header.setMinimumSectionSize(20)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        for column in (PRESENT, ABSENT):
            header.resizeSection(column, self.fontMetrics().horizontalAdvance("Yes") + 12)
        header.sectionResized.connect(lambda: self.tree.scheduleDelayedItemsLayout())
        self.summary = plain_label(muted=True)
        self.rows: dict[int, QTreeWidgetItem] = {}
        self._listed: Hashable = None
        self._shown = Ticks()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(6, 6, 6, 6)
        layout.addWidget(self.search)
        layout.addWidget(side_by_side(self.which, self.clear_button))
        layout.addWidget(self.tree, 1)
        layout.addWidget(self.summary)
        self.search.textChanged.connect(self.refresh)
        self.which.currentIndexChanged.connect(self.refresh)
        self.clear_button.clicked.connect(
            lambda: self._placing.set_ticks("Clear the ticks", Ticks())
        )
        self.tree.itemChanged.connect(self._ticked)
        self.tree.currentItemChanged.connect(self._seek)

    def refresh(self) -> None:
        """List the structures, and show the section's ticks."""
        if not self.isVisible():
            return
        state = self._state
        structures = state.atlas.structures if state.atlas else StructureTree()
        ticks = state.item.ticks if state.item else Ticks()
        with QSignalBlocker(self.tree):
            matches = self._matches(structures, ticks)
            listed = state.atlas and state.atlas.identity, matches
            if listed != self._listed:
                self._listed, self._shown = listed, Ticks()
                self._fill(structures, matches)
            self._show_ticks(ticks)
        self.tree.setEnabled(not (state.item and state.item.locked))
        for column in (PRESENT, ABSENT):
            self.tree.setColumnHidden(column, state.item is None)
        self.clear_button.setEnabled(ticks != Ticks())
        if not len(structures):
            self.summary.setText(
                "This atlas has no labels." if state.atlas else "No atlas is open."
            )
        elif state.item is None:
            self.summary.setText("Click a structure to go to it in the atlas.")
        elif ticks == Ticks():
            self.summary.setText(
                "If the plane is wrong, tick a few structures that you are sure of. "
                "Yes: I can see it. No: it is not in this section."
            )
        else:
            lines = [f"{len(ticks.present)} present, {len(ticks.absent)} absent."]
            if state.item and state.item.size and state.atlas and state.transform:
                lines += tick_doubts(
                    state.item.hints, state.atlas, state.transform, state.item.size
                )
            self.summary.setText(" ".join(lines))

    def reveal(self, structure: Structure) -> None:
        """Scroll to a structure, if it is listed."""
        if row := self.rows.get(structure.id):
            with QSignalBlocker(self.tree):
                self.tree.setCurrentItem(row)
            self.tree.scrollToItem(row, QTreeWidget.ScrollHint.PositionAtCenter)

    def showEvent(self, event: object) -> None:
        self.refresh()

    def _matches(self, structures: StructureTree, ticks: Ticks) -> tuple[Structure, ...] | None:
        """Return the structures to list, best first, or None for the whole tree."""
        text, which = self.search.text().casefold().strip(), self.which.currentText()
        found = list(structures)
        if which == _TICKED:
            found = [s for s in found if s.id in ticks.present or s.id in ticks.absent]
        elif which == _IN_CUT:
            cut = self._views.cut if self._state.item else self._views.flat_cut
            seen = structures.ids[np.unique(cut.labels)].tolist() if cut else []
            ids = {above.id for i in seen if i in structures for above in structures.lineage(i)}
            found = [s for s in found if s.id in ids]
        elif not text:
            return None
        if text:
            words = text.split()
            found = [
                s for s in found if all(w in f"{s.name} {s.acronym}".casefold() for w in words)
            ]
            found.sort(key=lambda s: (text != s.acronym.casefold(), len(s.name)))
        return tuple(found)

    def _fill(self, structures: StructureTree, matches: tuple[Structure, ...] | None) -> None:
        self.tree.clear()
        self.tree.setRootIsDecorated(matches is None)
        self.rows = {s.id: _row(s) for s in (structures if matches is None else matches)}
        level = [s.id for s in (structures.children(None) if matches is None else matches)]
        self.tree.addTopLevelItems([self.rows[i] for i in level])
        visible = len(level)
        while level and matches is None:
            children = {i: [child.id for child in structures.children(i)] for i in level}
            level = [child for below in children.values() for child in below]
            visible += len(level)
            for parent, below in children.items():
                self.rows[parent].addChildren([self.rows[child] for child in below])
                self.rows[parent].setExpanded(visible <= _ROWS_OPEN_AT_FIRST)

    def _show_ticks(self, ticks: Ticks) -> None:
        before = self._shown
        for structure_id in {*before.present, *before.absent, *ticks.present, *ticks.absent}:
            if row := self.rows.get(structure_id):
                for column, ids in ((PRESENT, ticks.present), (ABSENT, ticks.absent)):
                    on = structure_id in ids
                    row.setCheckState(
                        column, Qt.CheckState.Checked if on else Qt.CheckState.Unchecked
                    )
        self._shown = ticks

    def _seek(self, row: QTreeWidgetItem | None) -> None:
        """While the atlas is browsed, tint a structure and go to where it is largest."""
        state, atlas, pose = self._state, self._state.atlas, self._state.browsed
        if not (row and atlas and pose):
            return
        structure = atlas.structures.by_id(row.data(0, _ID))
        labels = atlas.structures.covered_by([structure.id])

        def go(distance: float | None) -> None:
            if distance is None:
                state.document.notify(f"This atlas names {structure.name}, but does not draw it.")
            elif state.browsed and state.atlas is atlas:
                state.sought = (structure.id,)
                state.browse(Pose(pose.view, distance))

        state.worker.latest(self, partial(widest_cut, atlas, labels, pose.view.axis), go)

    def _ticked(self, row: QTreeWidgetItem, column: int) -> None:
        structure_id, before = row.data(0, _ID), self._shown
        lists = {
            PRESENT: [other for other in before.present if other != structure_id],
            ABSENT: [other for other in before.absent if other != structure_id],
        }
        if row.checkState(column) == Qt.CheckState.Checked:
            lists[column].append(structure_id)
        ticks = Ticks(present=tuple(lists[PRESENT]), absent=tuple(lists[ABSENT]))
        self._shown = ticks
        # Later, because the edit may refill the tree, whose row is still handling the click.
        QTimer.singleShot(0, self, lambda: self._placing.set_ticks("Tick a structure", ticks))


class _Wrapping(QStyledItemDelegate):
    """Gives a row the height of its whole name, since neighbours differ only at the end."""

    def __init__(self, tree: QTreeWidget) -> None:
        super().__init__(tree)
        self._tree = tree

    def sizeHint(
        self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> QSize:
        tree, depth, above = self._tree, int(self._tree.rootIsDecorated()), index.parent()
        while above.isValid():
            depth, above = depth + 1, above.parent()
        width = tree.columnWidth(0) - depth * tree.indentation() - _SWATCH_AND_MARGINS
        room = QRect(0, 0, max(width, 20), 1000)
        text = option.fontMetrics.boundingRect(room, Qt.TextFlag.TextWordWrap, index.data())
        return QSize(width, text.height() + 4)


def _row(structure: Structure) -> QTreeWidgetItem:
    row = QTreeWidgetItem([structure.name])
    row.setData(0, _ID, structure.id)
    row.setData(0, Qt.ItemDataRole.DecorationRole, QColor(*structure.colour))
    row.setToolTip(0, plain_tip(f"{structure.name} ({structure.acronym or structure.id})"))
    for column in (PRESENT, ABSENT):
        row.setCheckState(column, Qt.CheckState.Unchecked)
    return row
