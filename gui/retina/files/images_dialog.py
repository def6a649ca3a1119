"""The dialog that adds any number of scans and pictures to the eyes of a study."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QIcon, QImage, QPixmap
from PySide6.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QGridLayout,
    QHeaderView,
    QLabel,
    QPushButton,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from ....core.base.errors import RegistraError
from ....core.base.paths import absolute
from ....core.base.types import Array
from ....core.data.registration import Side
from ....core.io.tables.dates import day_comes_first, parse_date
from ....core.io.tables.reading import TABLE_SUFFIXES
from ....core.project.frame.study_eye import StudyEye
from ....core.project.specimen import name_key
from ....core.workflows.pairs import Pair, parse_scan_mm
from ...state.retina_state import RetinaState
from ...widgets import dialogs, drops
from ...widgets.controls import choice_box
from ...widgets.labels import plain_label, plain_tip
from .finding import Found, find_images

_FIELDS = {
    "subject": ("Subject", "Your study's id, never a name"),
    "side": ("Eye", ""),
    "visit": ("Visit", "Such as baseline"),
    "date": ("Date", "Such as 2024-03-31"),
    "modality": ("Modality", "Such as FAF"),
    "scan_mm": ("Size, mm", "Such as 6x6"),
}
_COLUMNS = {field: column for column, field in enumerate(_FIELDS, 1)}
_SIDES: dict[str, Side] = {"right": "right", "left": "left"}
_MODALITIES = ("Colour", "Infrared", "FAF", "Red-free", "FA", "ICGA", "OCT", "OCTA", "Widefield")
_HOW = (
    "Drop files or folders here. Then select some rows, and fill in the boxes below for them. "
    "Growth needs each visit's date."
)


class ImagesDialog(QDialog):
    """Lists what was found, and asks whose eye each image shows, and when."""

    rows_chosen = Signal(object)
    """A `Pair` for each image."""
    table_chosen = Signal(object)

    def __init__(self, state: RetinaState, parent: QWidget, beside: StudyEye | None = None) -> None:
        super().__init__(parent.window())
        self.setWindowTitle("Add images")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setAcceptDrops(True)
        self._state, self._searches = state, 0
        self._beside = None if state.document.is_example else beside
        self.found: list[Found] = []
        self.list = QTreeWidget()
        self.list.setRootIsDecorated(False)
        self.list.setIconSize(QSize(44, 36))
        self.list.setHeaderLabels(["File", *(title for title, _ in _FIELDS.values())])
        self.list.setSelectionMode(QTreeWidget.SelectionMode.ExtendedSelection)
        self.list.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.list.header().setStretchLastSection(False)
        self.list.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.editors = {field: self._editor(field) for field in _FIELDS}
        self.problem = plain_label()
        self._lay_out()
        self.list.itemSelectionChanged.connect(self._show_selected)
        self._show_selected()

    @property
    def rows(self) -> list[QTreeWidgetItem]:
        """One for each of `found`."""
        return [*filter(None, map(self.list.topLevelItem, range(len(self.found))))]

    def add_paths(self, paths: Sequence[Path]) -> None:
        """Look through files and folders in the background, and list their images."""
        if not paths:
            return
        self.problem.setText("Looking at the files…")
        self.ok.setEnabled(False)
        # A job in the queue could wait for minutes, behind the joining of another eye.
        self._searches += 1
        search = partial(find_images, paths)
        self._state.worker.latest((self, self._searches), search, self._list, self._fail)

    def accept(self) -> None:
        try:
            pairs = self._pairs()
        except RegistraError as error:
            self.problem.setText(str(error))
            return
        super().accept()
        self.rows_chosen.emit(pairs)

    def done(self, result: int) -> None:
        for number in range(self._searches):
            self._state.worker.forget((self, number + 1))
        super().done(result)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        drops.welcome_files(event)

    def dropEvent(self, event: QDropEvent) -> None:
        drops.take_files(event, self, self.add_paths)

    def _list(self, found: list[Found]) -> None:
        known = {(each.path, each.scene) for each in self.found}
        unread = [each.problem for each in found if each.problem]
        new = [each for each in found if not each.problem and (each.path, each.scene) not in known]
        images = self._beside.images if self._beside else ()
        held = {(image.source.path, image.source.scene) for image in images}
        repeated = [each for each in new if (absolute(each.path), each.scene) in held]
        new = [each for each in new if (absolute(each.path), each.scene) not in held]
        last = self.rows[-1] if self.found else None
        subject, side = (self._beside.subject, self._beside.side) if self._beside else ("", None)
        if last:
            subject, side = last.text(_COLUMNS["subject"]), _SIDES.get(last.text(_COLUMNS["side"]))
        self.list.clearSelection()
        home = _common_folder([each.path for each in new])
        for each, visit in zip(new, self._suggest_visits(new, home), strict=True):
            name = " ".join(filter(None, (str(each.path.relative_to(home)), each.series)))
            row = QTreeWidgetItem(self.list, [name, subject, each.side or side or "", visit])
            row.setText(_COLUMNS["modality"], each.modality)
            row.setToolTip(0, plain_tip(str(each.path)))
            row.setSizeHint(0, QSize(0, 38))
            if each.thumbnail is not None:
                row.setIcon(0, _icon(each.thumbnail))
            self.found.append(each)
            row.setSelected(True)
        more = f" And {len(unread) - 1} more." if unread[1:] else ""
        notes = [f"Left out: {unread[0]}{more}"] if unread else []
        notes += [f"This eye has {len(repeated)} of the images already."] if repeated else []
        self.problem.setText(" ".join(notes))
        self._show_selected()
        self.editors["date" if subject else "subject"].setFocus()

    def _suggest_visits(self, found: Sequence[Found], home: Path) -> list[str]:
        """Number a visit for each folder. A folder's own name may hold a patient's, or a date."""
        taken = {row.text(_COLUMNS["visit"]) for row in self.rows}
        taken |= {each.name for each in self._beside.visits} if self._beside else set()
        folders = [each.path.relative_to(home).parts[:-1][:1] for each in found]
        if () in folders:
            folders = [()] * len(found)
        numbers = {folder: n for n, folder in enumerate(dict.fromkeys(folders), len(taken) + 1)}
        return [f"Visit {numbers[folder]}" for folder in folders]

    def _fail(self, error: Exception) -> None:
        self.problem.setText(self._state.worker.reason(error))
        self._show_selected()

    def _pairs(self) -> list[Pair]:
        cells = [{f: row.text(c).strip() for f, c in _COLUMNS.items()} for row in self.rows]
        day_first, pairs = day_comes_first([each["date"] for each in cells]), []
        for found, row, each in zip(self.found, self.rows, cells, strict=True):
            try:
                pairs.append(_pair(found, each, day_first))
            except RegistraError as error:
                if not row.isSelected():
                    self.list.setCurrentItem(row)
                raise RegistraError(f"{found.path.name}: {error}") from error
        return pairs

    def _editor(self, field: str) -> QComboBox:
        editor, project = choice_box(""), self._state.document.committed
        is_own = not self._state.document.is_example
        known = {
            "subject": [each.id for each in project.subjects if is_own],
            "side": list(_SIDES),
            "visit": [each.visit for each in project.eyes if is_own],
            "modality": [*(each.modality for each in project.eyes if is_own), *_MODALITIES],
        }
        editor.addItems(list(dict.fromkeys(filter(None, known.get(field, ())))))
        editor.setEditable(field != "side")
        editor.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        editor.textActivated.connect(partial(self._fill, field))
        if typed := editor.lineEdit():
            editor.setCompleter(None)  # type: ignore[arg-type]  # It would turn S1 into S10.
            typed.setPlaceholderText(_FIELDS[field][1])
            typed.textEdited.connect(partial(self._fill, field))
        return editor

    def _fill(self, field: str, text: str) -> None:
        rows = self.list.selectedItems()
        if field == "date":
            visits = {_visit_of(row) for row in rows if row.text(_COLUMNS["visit"])}
            rows += [row for row in self.rows if _visit_of(row) in visits]
        if field == "scan_mm":  # A photograph that is selected with its scan has another size.
            rows = [r for r in rows if self.found[self.list.indexOfTopLevelItem(r)].is_scan] or rows
        for row in rows:
            row.setText(_COLUMNS[field], text)
        self._offer_date()

    def _offer_date(self) -> None:
        """Take a date for one visit at a time."""
        visits, editor = set(map(_visit_of, self.list.selectedItems())), self.editors["date"]
        editor.setEnabled(len(visits) == 1)
        if typed := editor.lineEdit():
            typed.setPlaceholderText("Select one visit" if len(visits) > 1 else _FIELDS["date"][1])

    def _show_selected(self) -> None:
        rows = self.list.selectedItems()
        for field, editor in self.editors.items():
            texts = {row.text(_COLUMNS[field]) for row in rows}
            text = texts.pop() if len(texts) == 1 else ""
            editor.setCurrentIndex(editor.findText(text))
            editor.setEditText(text)
            editor.setEnabled(bool(rows))
        self._offer_date()
        self.remove.setEnabled(bool(rows))
        self.ok.setEnabled(bool(self.found))
        self.ok.setDefault(True)

    def _remove_selected(self) -> None:
        for index in sorted(map(self.list.indexOfTopLevelItem, self.list.selectedItems()))[::-1]:
            del self.found[index]
            self.list.takeTopLevelItem(index)
        self._show_selected()

    def _choose_folder(self) -> None:
        if folder := dialogs.choose_folder(self, "A folder of scans and pictures"):
            self.add_paths([folder])

    def _choose_table(self) -> None:
        kinds = f"Tables (*{' *'.join(TABLE_SUFFIXES)})"
        if path := dialogs.choose_file(
            self, "A table with the columns image, subject and eye", kinds
        ):
            self.reject()
            self.table_chosen.emit(path)

    def _lay_out(self) -> None:
        buttons, self.ok = dialogs.ok_and_cancel(self, "Add and join")
        for text, slot in (
            ("Files…", lambda: self.add_paths(dialogs.choose_files(self, "Scans and pictures"))),
            ("Folder…", self._choose_folder),
            ("Table of images…", self._choose_table),
            ("Remove the selected", self._remove_selected),
        ):
            self.remove = buttons.addButton(text, QDialogButtonBox.ButtonRole.ResetRole)
            self.remove.clicked.connect(lambda _=False, slot=slot: slot())
        for button in buttons.findChildren(QPushButton):  # Enter must not cancel what was typed.
            button.setAutoDefault(button is self.ok)
        fields = QGridLayout()
        for place, (field, editor) in enumerate(self.editors.items()):
            fields.addWidget(QLabel(_FIELDS[field][0]), 0, place)
            fields.addWidget(editor, 1, place)
            fields.setColumnStretch(place, {"subject": 5, "side": 2, "date": 4}.get(field, 3))
        self.editors["scan_mm"].setToolTip("A scan's width and height, if its file does not say")
        column = QVBoxLayout(self)
        column.addWidget(plain_label(_HOW))
        column.addWidget(self.list, 1)
        column.addLayout(fields)
        column.addWidget(self.problem)
        column.addWidget(buttons)
        self.resize(1000, 580)


def _visit_of(row: QTreeWidgetItem) -> tuple[str, ...]:
    return tuple(name_key(row.text(_COLUMNS[field])) for field in ("subject", "visit"))


def _pair(found: Found, cells: dict[str, str], day_first: bool | None) -> Pair:
    if not cells["subject"]:
        raise RegistraError("give the subject's id in your study.")
    if cells["side"] not in _SIDES:
        raise RegistraError("choose the right or the left eye.")
    return Pair(
        found.path,
        scan_mm=parse_scan_mm(cells["scan_mm"]) if cells["scan_mm"] else None,
        series=found.scene + 1,
        side=_SIDES[cells["side"]],
        subject=cells["subject"],
        visit=cells["visit"],
        date=parse_date(cells["date"], day_first) if cells["date"] else None,
        modality=cells["modality"],
        joins=True,
    )


def _common_folder(paths: Sequence[Path]) -> Path:
    try:
        return Path(os.path.commonpath([path.parent for path in paths]))
    except ValueError:  # There are none, or they lie on several drives.
        return Path()


def _icon(rgb: Array) -> QIcon:
    pixels = np.ascontiguousarray(rgb)
    height, width = pixels.shape[:2]
    image = QImage(pixels.data, width, height, 3 * width, QImage.Format.Format_RGB888)
    icon = QIcon(pixmap := QPixmap.fromImage(image.copy()))
    icon.addPixmap(pixmap, QIcon.Mode.Selected)
    return icon
