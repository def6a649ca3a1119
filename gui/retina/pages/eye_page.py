"""The side page with the current eye's files, settings and figures."""

from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QRegularExpressionValidator, QWheelEvent
from PySide6.QtWidgets import QComboBox, QFormLayout, QLineEdit, QPushButton, QWidget

from ....core.base.errors import RegistraError
from ....core.data.source import Source
from ....core.project.eye import Eye
from ...state.retina_state import RetinaState
from ...widgets import dialogs
from ...widgets.labels import ElidedLabel, heading, plain_label
from ..views import eye_layers as layers

_SIDES = {None: "Automatic", "right": "Right (OD)", "left": "Left (OS)"}
_PROJECTIONS = {
    "auto": "Best of several",
    "std": "Standard deviation",
    "mean": "Mean",
    "max": "Maximum",
    "min": "Minimum",
    "rpe": "Slab at the RPE",
    "shadow": "RPE less inner retina",
}
_METHODS = {
    "fuzzy": "Fuzzy, validated",
    "paper": "Fuzzy, as published",
    "rigid": "RANSAC rigid",
    "similarity": "RANSAC similarity",
    "affine": "RANSAC affine",
    "tps-rpm": "TPS-RPM",
}
_FOVEA_STATUSES = {"ok": "Confirmed.", "check": "Not confirmed.", "failed": "Not found."}
_NETWORKS = {"shipped": "Built in", "own": "Your own…"}


class EyePage(QWidget):
    """Changing a setting here fits the eye again.

    Attributes
    ----------
    error_text
        The result's error with its unit, or a dash.
    """

    typed = Signal()
    """A value was entered, so the keys can go back to the images."""

    def __init__(self, state: RetinaState) -> None:
        super().__init__()
        self._state = state
        self.error_text = "–"
        self._shown_id = ""
        self._scan, self._photograph = ElidedLabel(), ElidedLabel()
        self._about, self._evidence = plain_label(muted=True), plain_label(muted=True)
        self._error, self._fit, self._etdrs = plain_label(), plain_label(), plain_label(muted=True)
        self.fovea = plain_label()
        self.fovea.setToolTip("Only a confirmed fovea gives thickness values. Press O to mark it.")
        self._error.setToolTip(
            "The mean distance to the photograph's vessels, where the fit did not look"
        )
        self.scan_mm = QLineEdit()
        self.scan_mm.setToolTip("In mm: the length along a B-scan, then across them, such as 6x6")
        self.depth_um = QLineEdit()
        self.depth_um.setToolTip("The height of a B-scan's pixel in µm, such as 3.87")
        self.depth_um.setValidator(QRegularExpressionValidator(r"(\d{0,3}([.,]\d+)?)?", self))
        self.side = _choices(_SIDES, "Which eye it is")
        self.projection = _choices(_PROJECTIONS, "How the volume is flattened to an en face image")
        self.method = _choices(_METHODS, "The first is the best. The others are there to compare.")
        self.network = _choices(_NETWORKS, "The network that finds vessels")
        self.crop = QPushButton("Crop the frames…")
        self.crop.setToolTip("For exported frames with a localizer or text beside the B-scan")
        self._form = form = QFormLayout(self)
        form.setVerticalSpacing(5)
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        rows: list[tuple[str, QWidget] | QWidget] = [
            ("OCT", self._scan),
            ("Fundus", self._photograph),
            self._about,
            ("Size, mm", self.scan_mm),
            ("Pixel depth", self.depth_um),
            ("Eye", self.side),
            self._evidence,
            self.crop,
            heading("Registration"),
            ("Projection", self.projection),
            ("Method", self.method),
            ("Vessels", self.network),
            ("Error", self._error),
            ("Fit", self._fit),
            ("Fovea", self.fovea),
            self._etdrs,
        ]
        for row in rows:
            form.addRow(*row) if isinstance(row, tuple) else form.addRow(row)
        self.scan_mm.editingFinished.connect(self._size_typed)
        self.depth_um.editingFinished.connect(self._depth_typed)
        self.side.activated.connect(self._side_chosen)
        for field, box in (("projection", self.projection), ("method", self.method)):
            box.activated.connect(lambda _, f=field, b=box: self._set(f, b.currentData()))
        self.network.activated.connect(self._network_chosen)
        self.crop.clicked.connect(self._choose_crop)

    def refresh(self) -> None:
        """Show the tab's eye."""
        eye, pictures = self._state.item, self._state.loader.pictures
        scan = pictures.scan if pictures else None
        self.setEnabled(eye is not None)
        eye = eye or Eye(id="", source=Source(path=Path()))
        if eye.id != self._shown_id:  # or half-typed text would be set on the next eye
            self._shown_id = eye.id
            self.scan_mm.setModified(False)
            self.depth_um.setModified(False)
        self._scan.set_path(eye.source.path)
        self._photograph.set_path((eye.fundus or eye.source).path)
        has_volume = scan is not None and scan.volume is not None
        self._about.setText(eye.id)
        if scan:
            bscans = "{1} B-scan" + "s" * (scan.size[1] > 1) + " of {0} A-scans"
            counts = bscans if has_volume else "en face, {} × {} pixels"
            self._about.setText(f"{eye.id}: {counts.format(*scan.size)}")
        if not self.scan_mm.isModified():
            self.scan_mm.setText(_millimetres(eye.scan_mm))
        in_file = _millimetres(scan.scan_mm if scan else None)
        self.scan_mm.setPlaceholderText(f"{in_file} (file)" if in_file else "unknown")
        if not self.depth_um.isModified():
            self.depth_um.setText(f"{eye.depth_um:g}" if eye.depth_um else "")
        in_file = f"{scan.depth_um:.3g} µm (file)" if scan and scan.depth_um else "unknown, µm"
        self.depth_um.setPlaceholderText(in_file)
        self._form.setRowVisible(self.depth_um, has_volume)
        side, evidence = eye.known_side
        self._evidence.setText(f"{(side or 'unknown').title()} eye: {evidence}." if eye.id else "")
        network = "own" if eye.vessel_weights else "shipped"
        for box, value in (
            (self.side, eye.side),
            (self.projection, eye.projection),
            (self.method, eye.method),
            (self.network, network),
        ):
            box.setCurrentIndex(max(box.findData(value), 0))
        is_raster = scan is not None and scan.pattern == "raster"
        self.projection.setEnabled(has_volume and is_raster)
        self.scan_mm.setEnabled(scan is None or is_raster)
        is_frames = eye.source.path.suffix.lower() in (".tif", ".tiff") or eye.source.path.is_dir()
        self._form.setRowVisible(self.crop, has_volume and is_frames)
        self._show_result(eye, has_volume)
        lacking = (
            "its size, above" if self._state.geometry.fundus_um is None else "the fovea: press O"
        )
        fovea = eye.known_fovea
        self.fovea.setText(f"{_FOVEA_STATUSES[fovea.status]} {fovea.evidence}" if eye.base else "–")
        self._etdrs.setText(f"The ETDRS grid needs the scan's result and {lacking}.")
        has_grid = self._state.geometry.fundus_um and fovea.place
        self._form.setRowVisible(
            self._etdrs, self._state.layers.shown(layers.ETDRS) and not has_grid
        )

    def _show_result(self, eye: Eye, has_volume: bool) -> None:
        result = eye.automatic
        self.error_text = fit = "–"
        if (error := eye.error_px) is not None:
            scale, unit = self._state.geometry.target_unit()
            self.error_text = f"{error * scale:.{int(unit == 'px')}f} {unit}"
            if eye.is_corrected:
                self.error_text += ", after corrections"
            elif result and result.verdict.status != "ok":
                self.error_text += ", if the match is right"
        if eye.manual or eye.landmarks_alone:
            fit = "placed by a person"
        elif result and result.transform:
            rules = f"{result.rules} fuzzy rule{'s' * (result.rules != 1)}" if result.rules else ""
            named = has_volume and result.rules and result.projection != "auto"
            projection = _PROJECTIONS[result.projection] if named else ""
            fit = "\n".join(filter(None, (rules, projection))) or fit
        self._error.setText(self.error_text)
        self._fit.setText(fit)

    def _set(self, field: str, value: object) -> None:
        self._state.edit_and_refit(f"Change the {field.replace('_', ' ')}", **{field: value})

    def _size_typed(self) -> None:
        from ....core.workflows.pairs import parse_scan_mm

        if not self.scan_mm.isModified():
            return
        self.scan_mm.setModified(False)
        text = self.scan_mm.text().strip()
        try:
            self._state.edit_and_refit(
                "Change the scan's size", scan_mm=parse_scan_mm(text) if text else None
            )
        except RegistraError as error:
            dialogs.warn(self, str(error))
        self.typed.emit()
        self.refresh()

    def _depth_typed(self) -> None:
        if self._state.item and self.depth_um.isModified():
            self.depth_um.setModified(False)
            depth = float(self.depth_um.text().replace(",", ".") or 0) or None
            self._state.document.edit("Change the pixel depth", self._state.item.id, depth_um=depth)
            self.typed.emit()

    def _side_chosen(self) -> None:
        if self._state.item:
            self._state.document.edit(
                "Say which eye", self._state.item.id, side=self.side.currentData()
            )

    def _network_chosen(self) -> None:
        if self.network.currentData() == "shipped":
            self._set("vessel_weights", None)
        elif path := dialogs.choose_file(
            self, "Choose a vessel network", "Weights (*.safetensors)"
        ):
            self._set("vessel_weights", Source(path=path))
        self.refresh()

    def _choose_crop(self) -> None:
        from ..editing.crop_dialog import choose_crop

        choose_crop(self._state, self)


class _Choice(QComboBox):
    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # scrolling the page must not change a setting and start a fit


def _choices(options: dict[Any, str], tip: str) -> QComboBox:
    box = _Choice()
    for value, text in options.items():
        box.addItem(text, value)
    box.setToolTip(tip)
    box.setMinimumContentsLength(8)
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # so that the arrow keys go on scrolling B-scans
    return box


def _millimetres(size: tuple[float, float] | None) -> str:
    return f"{size[0]:.4g} × {size[1]:.4g}" if size else ""
