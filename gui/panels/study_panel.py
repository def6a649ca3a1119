"""The panel of the study: its tree, the search, and the commands that rename and regroup."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

from PySide6.QtCore import QTimer
from PySide6.QtGui import QAction, Qt
from PySide6.QtWidgets import QHBoxLayout, QLineEdit, QMenu, QTreeWidgetItem, QVBoxLayout, QWidget

from ...core.base.errors import RegistraError
from ...core.project.locks import edit_items
from ...core.project.project import Project
from ...core.project.study_edits import move_beside
from ..state.grouping import name_in
from ..state.tab_state import TabState
from ..widgets import dialogs
from ..widgets.actions import action, button
from ..widgets.controls import choice_box, side_by_side
from ..widgets.labels import plain_label
from .study_tree import StudyTree
from .tree_rows import Row


class StudyPanel(QWidget):
    """Each change to the study is one undo step."""

    def __init__(
        self,
        state: TabState[Any],
        runs: tuple[QAction, QAction, QAction],
        review: Sequence[QAction | None],
    ) -> None:
        """`runs` add items, run the selected ones and run all. None in `review` is a separator."""
        super().__init__()
        self._state, owner = state, state.grouping.owner
        self.tree = StudyTree(state)
        self.search = QLineEdit(placeholderText="Search", clearButtonEnabled=True)
        self.search.setToolTip(f"By file, {owner}, group or status, such as “control check”")
        self.search.setFocusPolicy(
            Qt.FocusPolicy.ClickFocus
        )  # or it would take the one-key commands
        self.order = choice_box("How the tree is sorted. In order, rows can be dragged.")
        self.order.addItems(["In order", "Least confident first"])
        self.order.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._summary = plain_label(muted=True)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(3)
        run_buttons = side_by_side(button(runs[1]), button(runs[2]))
        self.adding = QHBoxLayout()
        self.adding.addWidget(button(runs[0]))
        column.addLayout(self.adding)
        for widget in (
            run_buttons,
            self.search,
            self.tree,
            self._summary,
            self.order,
        ):
            column.addWidget(widget)
        self.set_group = action(self, "Set the group…", self._ask_group)
        self.assign = action(self, f"Move to a {owner}…", self._ask_owner)
        self.menu, self.review_menu = QMenu("&Study", self), QMenu("Re&view", self)
        self.menu.addActions(
            [
                action(self, f"Rename the {owner} or group", self._start_renaming, shortcut="F2"),
                self.set_group,
                self.assign,
                action(self, "Fold all", lambda: self.tree.set_folded(True)),
                action(self, "Unfold all", lambda: self.tree.set_folded(False)),
                action(self, "Search", self.search.setFocus, shortcut="Ctrl+F"),
            ]
        )
        for command in review:
            self.review_menu.addAction(command) if command else self.review_menu.addSeparator()
        self.tree.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.tree.addActions(
            [*self.menu.actions()[:-1], self.menu.addSeparator(), *self.review_menu.actions()]
        )
        self.search.textChanged.connect(self._list)
        self.search.returnPressed.connect(self._show_first_match)
        self.order.currentIndexChanged.connect(self._list)
        self.tree.dropped.connect(self._drop)
        # Later, because the new name replaces the rows, and the editor is still in one of them.
        self.tree.painter.renamed.connect(
            lambda row, name: QTimer.singleShot(0, self, lambda: self._rename(row, name))
        )
        state.document.replaced.connect(self._clear_search)

    def refresh(self) -> None:
        """Show the tree, and how many items have each status."""
        state = self._state
        self.tree.refresh(unfolded=bool(self.search.text()))
        summary = state.statuses.summary(state.items()) or f"No {state.noun}s yet."
        if len(state.listed) < len(state.branches):
            summary = f"{len(state.listed):,} of {len(state.branches):,} match."
        self._summary.setText(summary)

    def _list(self) -> None:
        self._state.set_listing(self.search.text(), self.order.currentIndex() == 1)

    def _clear_search(self) -> None:
        QTimer.singleShot(0, self, self.search.clear)

    def _show_first_match(self) -> None:
        for item_id in self._state.selection.order[:1]:
            self._state.selection.choose(item_id)
            self.tree.setFocus()

    def _names(self, kind: str, ids: Iterable[str]) -> list[str]:
        """Return the names of the headings of one kind above these items."""
        names = (name_in(self._state.branches[item_id], kind) for item_id in ids)
        return [name for name in dict.fromkeys(names) if name]

    def _start_renaming(self) -> None:
        row: QTreeWidgetItem | None = self.tree.currentItem()
        while row is not None and not row.flags() & Qt.ItemFlag.ItemIsEditable:
            row = row.parent()
        if row is not None:
            self.tree.scrollToItem(row)
            self.tree.editItem(row)

    def _rename(self, row: Row, name: str) -> None:
        (kind, old), state = row.branch[-1], self._state
        if kind == "group":
            # A search may hide some of the group's members.
            members = (key for key, branch in state.branches.items() if branch[:1] == row.branch)
            self._regroup(members, name, "Rename the group")
        elif name != old:
            state.document.try_commit(
                f"Rename the {kind}", lambda project: state.grouping.rename(project, old, name)
            )

    def _regroup(self, ids: Iterable[str], group: str, step: str = "Set the group") -> None:
        grouping = self._state.grouping
        owners = self._names(grouping.owner, ids)
        self._state.document.try_commit(
            step, lambda project: grouping.set_group(project, owners, group)
        )

    def _ask_group(self) -> None:
        state, owner = self._state, self._state.grouping.owner
        ids = [item.id for item in state.selection.items]
        if not (owners := self._names(owner, ids)):
            state.document.notify(f"A group holds {owner}s. Select one first.")
            return
        named = owners[0] if len(owners) == 1 else f"these {len(owners)} {owner}s"
        groups = dict.fromkeys([*self._names("group", ids), *self._names("group", state.branches)])
        group = dialogs.ask_name(self, f"The group of {named}, or nothing for none:", list(groups))
        if group is not None:
            self._regroup(ids, group)

    def _ask_owner(self) -> None:
        state, owner = self._state, self._state.grouping.owner
        if ids := state.selection.ids:
            question = f"The {owner} of the {len(ids)} selected. Choose one, or type a new name:"
            name = dialogs.ask_name(self, question, self._names(owner, state.branches))
            if name is not None:
                state.document.try_commit(
                    f"Move to a {owner}", lambda p: state.grouping.assign(p, ids, name)
                )

    def _drop(self, dragged: list[Row], target: Row | None, below: bool) -> None:
        state, owner = self._state, self._state.grouping.owner
        ids = {item_id for row in dragged for item_id in row.ids}
        if self.order.currentIndex():
            state.document.notify("Rows can be dragged while the tree is sorted “In order”.")
        elif any(row.is_heading and row.branch[-1].kind != "eye" for row in dragged):
            self._regroup(ids, name_in(target.branch, "group") if target else "")
        elif target is None or (target.is_heading and target.branch[-1].kind == "group"):
            state.document.notify(f"Drop {state.noun}s on a {owner}, or between two others.")
        else:
            state.document.try_commit(
                f"Move {state.noun}s", partial(self._move_items, ids, target, below)
            )

    def _move_items(self, ids: set[str], target: Row, below: bool, project: Project) -> Project:
        state = self._state
        project = state.grouping.assign(project, ids, name_in(target.branch, state.grouping.owner))
        project, refused = edit_items(project, state.side_edits(ids, target.branch))
        if refused:
            raise RegistraError(f"{state.label(refused[0])} is locked, so its side cannot change.")
        return project if target.is_heading else move_beside(project, ids, target.ids[0], below)
