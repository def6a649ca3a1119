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
from ...core.workflows.study.point_sets import point_set_names
from ..state.tab_state import TabState
from ..widgets import dialogs
from ..widgets.labels import plain_label, plain_tip, shorten

_UNITS = {"auto": "As the file says", "px": "Pixels", "um": "Micrometres"}
_ELSEWHERE, _REPLACE = "Export elsewhere…", "Replace"


class ExportDialog(QDialog):
    """Asks for a format of one tab, its options and a place, and then exports in the worker."""

    def __init__(
        self, state: TabState[Any], parent: QWidget, format: str = "", items: Sequence[Item] = ()
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("Export")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._state, self._parent = state, parent
        tab = "retina" if state.noun == "eye" else "atlas"
        self._formats = [f for f in FORMATS.values() if f.tab in (tab, "both")]
        self.list = QListWidget()
        self.list.setSpacing(2)
        self.list.addItems([each.title for each in self._formats])
        self._scopes = [list(state.items()), list(items or state.selection.items)]
        self.scope = QComboBox()
        # One eye has many images that join it.
        noun = "image" if any(getattr(i, "joins", False) for i in state.items()) else state.noun
        self.scope.addItem(f"All {noun}s ({len(self._scopes[0])})")
        self.scope.addItem(f"The selected {noun}s ({len(self._scopes[1])})")
        self.scope.setCurrentIndex(bool(items))
        self.point_sets = QComboBox()
        saved = point_set_names(state.items())
        self.point_sets.addItems(["All saved points", *saved, "From files"] if saved else [])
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
        self.with_doubtful = QCheckBox("Include doubtful pictures")
        self._rows: dict[str, tuple[str, QWidget]] = {
            "point_sets": ("Points", self.point_sets),
            "points": ("Points' files", self.points),
            "units": ("Their units", self.units),
            "scale": ("Their scale", self.scale),
            "pixel_um": ("Pixel size, µm", self.pixel_um),
            "threshold": ("Stain threshold", self.threshold),
            "dark_stain": ("", self.dark_stain),
            "en_face_map": ("Map", self.en_face_map),
            "with_doubtful": ("", self.with_doubtful),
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
        self.point_sets.currentIndexChanged.connect(self._refresh)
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
            "with_doubtful": self.with_doubtful.isChecked(),
            "identified": self.identified.isChecked(),
        }
        ids = [item.id for item in self._scopes[self.scope.currentIndex()]]
        values["point_sets"] = [self.point_sets.currentText()] * (
            self.point_sets.currentIndex() > 0
        )
        return ExportOptions(ids, **{name: values[name] for name in self._asked()})

    def accept(self) -> None:
        if export_with(self._state, self._parent, self.format, self.options()):
            super().accept()

    def _asked(self) -> set[str]:
        """Return the options in use. Saved points need none of those that files of points do."""
        names = self._rows.keys() & {*self.format.options}
        if "points" in names and self.point_sets.currentIndex() < self.point_sets.count() - 1:
            names = names - {"points", "units", "scale", "pixel_um"} | {"point_sets"}
        else:
            names -= {"point_sets"}
        return names if self._state.noun == "eye" else names - {"identified"}

    def _refresh(self) -> None:
        chosen, items, asked = self.format, self._scopes[self.scope.currentIndex()], self._asked()
        for name, (_, widget) in self._rows.items():
            self._form.setRowVisible(widget, name in asked)
        has_saved = "points" in chosen.options and self.point_sets.count() > 0
        self._form.setRowVisible(self.point_sets, has_saved)
        is_complete = chosen.needs not in asked or getattr(self.options(), chosen.needs)
        self.ok.setEnabled(bool(items and is_complete))
        writes = f"a {chosen.suffix} file" if chosen.suffix else "a folder"
        self._note.setText(
            f"Writes {writes}. Statuses: {self._state.statuses.summary(items) or 'none'}."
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
            name = shorten(paths[0].name, self.fontMetrics(), 200)
            self.setText(f"{len(paths)} files" if paths[1:] else name.replace("&", "&&"))
            self.setToolTip(plain_tip("\n".join(map(str, paths[:20]))))


def export_with(
    state: TabState[Any], parent: QWidget, chosen: Format, options: ExportOptions
) -> bool:
    """Ask for a place, and export there after the jobs so far. Return whether one was given."""
    out = _choose_place(parent, chosen)
    if out is not None:
        state.worker.after_jobs("Exporting", lambda: _export(state, parent, chosen, out, options))
    return out is not None


def _choose_place(parent: QWidget, chosen: Format) -> Path | None:
    name, suffix = chosen.name, chosen.suffix
    if suffix:
        return dialogs.choose_new_file(parent, "Export", Path(name + suffix))
    above = dialogs.choose_folder(parent, f"Where should the folder “{name}” go?")
    # Always a new folder, so that nothing is overwritten and no stale file is mixed in.
    names = (name + f"-{number}" * (number > 1) for number in count(1))
    return above and next(above / each for each in names if not (above / each).exists())


def _export(
    state: TabState[Any],
    parent: QWidget,
    chosen: Format,
    out: Path,
    options: ExportOptions,
    agreed: Sequence[Path] = (),
) -> None:
    """Export in the worker. Of the files that are not Registra's, only `agreed` are replaced."""
    project, project_file = state.document.committed, state.document.path
    consenting = replace(options, replace_files=agreed)

    def failed(error: Exception) -> None:
        if not isinstance(error, ForeignFiles):
            state.worker.failed.emit(error)
            return
        question = f"{error.problem}\n\nWhat is replaced cannot be brought back."
        answer = dialogs.ask(parent, question, [_ELSEWHERE, _REPLACE])
        if answer == _REPLACE:
            _export(state, parent, chosen, out, options, [*agreed, *error.paths])
        elif answer == _ELSEWHERE and (other := _choose_place(parent, chosen)):
            _export(state, parent, chosen, other, options)

    state.worker.run(
        "Exporting",
        lambda progress: export(
            project, chosen.name, out, consenting, None, progress, project_file
        ),
        lambda exported: _report(state, parent, exported, out),
        failed,
    )


def _number(unset: str, tip: str) -> QDoubleSpinBox:
    number = QDoubleSpinBox(maximum=1e9, decimals=4)
    number.setSpecialValueText(unset)
    number.setToolTip(tip)
    return number


def _report(state: TabState[Any], parent: QWidget, exported: Exported, out: Path) -> None:
    files = len(exported.files)
    done = f"Wrote {files} file{'s' * (files != 1)}: {out}"
    state.document.notify(done)
    doubts = list(exported.warnings)
    if exported.failed:
        doubts.append("No result to export for " + ", ".join(map(state.label, exported.failed[:8])))
        doubts[-1] += f" and {len(exported.failed) - 8} more." if exported.failed[8:] else "."
    if doubts:
        dialogs.warn(parent, "\n\n".join([done, *doubts]))
