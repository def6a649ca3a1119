"""The dialog that offers every format of `registra export`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QDoubleSpinBox,
    QFormLayout,
    QHBoxLayout,
    QListWidget,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from ...core.base.destination import ForeignFiles
from ...core.project.item import Item
from ...core.workflows.exporting.export import FORMATS, Exported, ExportOptions, Format, export
from ..widgets import dialogs
from ..widgets.labels import plain_label, plain_tip
from .tab import Tab

_UNITS = {"auto": "As the file says", "px": "Pixels", "um": "Micrometres"}
_ELSEWHERE, _REPLACE = "Export elsewhere…", "Replace"


class ExportDialog(QDialog):
    """Asks for a format of one tab, its options and a place, and then exports in the worker."""

    def __init__(self, tab: Tab[Any], format: str = "", items: Sequence[Item] = ()) -> None:
        super().__init__(tab)
        self.setWindowTitle("Export")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._tab = tab
        self._formats = [f for f in FORMATS.values() if f.tab in (tab.title.lower(), "both")]
        self.list = QListWidget()
        self.list.setSpacing(2)
        self.list.addItems([each.title for each in self._formats])
        self._scopes = [list(tab.items()), list(items or tab.selected)]
        self.scope = QComboBox()
        self.scope.addItem(f"All {tab.noun}s ({len(self._scopes[0])})")
        self.scope.addItem(f"The selected {tab.noun}s ({len(self._scopes[1])})")
        self.scope.setCurrentIndex(bool(items))
        self.points = _Files("Points", "CSV, QuPath, ImageJ or Visium files", several=True)
        self.en_face_map = _Files("En face map", "A picture, a .npy array or a CSV grid")
        self.units = QComboBox()
        for unit, text in _UNITS.items():
            self.units.addItem(text, unit)
        self.scale = _number("the same image", "How many times wider their copy of the image was")
        self.pixel_um = _number("from the image", "For points in µm on an uncalibrated image")
        self.threshold = _number(
            "none", "Pixels beyond this value, in the file's units, are stained"
        )
        self.dark_stain = QCheckBox("The stain is darker than the threshold")
        self.identified = QCheckBox("Keep file names and photographs' borders")
        self.identified.setToolTip(
            "These can identify a patient, so they are left out unless asked"
        )
        self._rows: dict[str, tuple[str, QWidget]] = {
            "points": ("Points", self.points),
            "units": ("Their units", self.units),
            "scale": ("Their scale", self.scale),
            "pixel_um": ("Pixel size, µm", self.pixel_um),
            "threshold": ("Stain threshold", self.threshold),
            "dark_stain": ("", self.dark_stain),
            "en_face_map": ("Map", self.en_face_map),
            "identified": ("", self.identified),
        }
        self._form, self._note = QFormLayout(), plain_label(muted=True)
        self._form.addRow("Export", self.scope)
        for row in self._rows.values():
            self._form.addRow(*row)
        buttons, self.ok = dialogs.ok_and_cancel(self, "Export…")
        right = QVBoxLayout()
        right.addLayout(self._form)
        right.addStretch()
        right.addWidget(self._note)
        right.addWidget(buttons)
        row_layout = QHBoxLayout(self)
        row_layout.addWidget(self.list, 1)
        row_layout.addLayout(right, 1)
        self.resize(800, 380)
        self.list.setCurrentRow([each.name for each in self._formats].index(format or "report"))
        self.list.currentRowChanged.connect(self._refresh)
        for signal in (self.scope.activated, self.points.clicked, self.en_face_map.clicked):
            signal.connect(self._refresh)
        self._refresh()

    @property
    def format(self) -> Format:
        """The chosen format."""
        return self._formats[self.list.currentRow()]

    def options(self) -> ExportOptions:
        """Return the choices that the chosen format takes."""
        values: dict[str, Any] = {
            "points": self.points.paths,
            "units": self.units.currentData(),
            "scale": self.scale.value() or None,
            "pixel_um": self.pixel_um.value() or None,
            "threshold": self.threshold.value() or None,
            "dark_stain": self.dark_stain.isChecked(),
            "en_face_map": next(iter(self.en_face_map.paths), None),
            "identified": self.identified.isChecked(),
        }
        ids = [item.id for item in self._scopes[self.scope.currentIndex()]]
        return ExportOptions(ids, **{name: values[name] for name in self.format.options})

    def accept(self) -> None:
        tab, chosen, options = self._tab, self.format, self.options()
        out = _choose_place(self, chosen)
        if out is None:
            return
        super().accept()
        tab.worker.after_jobs("Exporting", lambda: _export(tab, chosen, out, options))

    def _refresh(self) -> None:
        chosen, items = self.format, self._scopes[self.scope.currentIndex()]
        for name, (_, widget) in self._rows.items():
            private = name == "identified" and self._tab.noun != "eye"
            self._form.setRowVisible(widget, name in chosen.options and not private)
        self.ok.setEnabled(
            bool(items and (not chosen.needs or getattr(self.options(), chosen.needs)))
        )
        writes = f"a {chosen.suffix} file" if chosen.suffix else "a folder"
        self._note.setText(
            f"Writes {writes}. Statuses: {self._tab.review.summary(items) or 'none'}."
        )


class _Files(QPushButton):
    """A button that asks for files, and then names them."""

    def __init__(self, title: str, tip: str, several: bool = False) -> None:
        super().__init__("Choose…", autoDefault=False)
        self.setToolTip(tip)
        self.paths: list[Path] = []
        self._title, self._several = title, several
        self.clicked.connect(self._choose)

    def _choose(self) -> None:
        if self._several:
            paths = dialogs.choose_files(self, self._title)
        else:
            paths = list(filter(None, [dialogs.choose_file(self, self._title)]))
        if paths:
            self.paths = paths
            name = self.fontMetrics().elidedText(paths[0].name, Qt.TextElideMode.ElideMiddle, 200)
            self.setText(f"{len(paths)} files" if paths[1:] else name.replace("&", "&&"))
            self.setToolTip(plain_tip("\n".join(map(str, paths[:20]))))


def _choose_place(parent: QWidget, chosen: Format) -> Path | None:
    name, suffix = chosen.name, chosen.suffix
    if suffix:
        return dialogs.choose_new_file(parent, "Export", Path(name + suffix))
    above = dialogs.choose_folder(parent, f"Where should the folder “{name}” go?")
    # Always a new folder, so that nothing is overwritten and no stale file is mixed in.
    names = (name + f"-{number}" * (number > 1) for number in count(1))
    return above and next(above / each for each in names if not (above / each).exists())


def _export(
    tab: Tab[Any], chosen: Format, out: Path, options: ExportOptions, agreed: Sequence[Path] = ()
) -> None:
    """Export in the worker. Of the files that are not Registra's, only `agreed` are replaced."""
    project, project_file = tab.document.committed, tab.document.path
    consenting = replace(options, replace_files=agreed)

    def failed(error: Exception) -> None:
        if not isinstance(error, ForeignFiles):
            tab.worker.failed.emit(error)
            return
        question = f"{error.problem}\n\nWhat is replaced cannot be brought back."
        answer = dialogs.ask(tab, question, [_ELSEWHERE, _REPLACE])
        if answer == _REPLACE:
            _export(tab, chosen, out, options, [*agreed, *error.paths])
        elif answer == _ELSEWHERE and (other := _choose_place(tab, chosen)):
            _export(tab, chosen, other, options)

    tab.worker.run(
        "Exporting",
        lambda progress: export(
            project, chosen.name, out, consenting, None, progress, project_file
        ),
        lambda exported: _report(tab, exported, out),
        failed,
    )


def _number(unset: str, tip: str) -> QDoubleSpinBox:
    number = QDoubleSpinBox(maximum=1e9, decimals=4)
    number.setSpecialValueText(unset)
    number.setToolTip(tip)
    return number


def _report(tab: Tab[Any], exported: Exported, out: Path) -> None:
    files = len(exported.files)
    done = f"Wrote {files} file{'s' * (files != 1)}: {out}"
    tab.document.notify(done)
    doubts = list(exported.warnings)
    if exported.failed:
        doubts.append("No result to export for " + ", ".join(map(tab.label, exported.failed[:8])))
        doubts[-1] += f" and {len(exported.failed) - 8} more." if exported.failed[8:] else "."
    if doubts:
        dialogs.warn(tab, "\n\n".join([done, *doubts]))
