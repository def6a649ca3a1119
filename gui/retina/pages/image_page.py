"""The side page with the current image's files, visit, size and match."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QPushButton, QWidget

from ....core.base.errors import RegistraError
from ....core.data.scan import Scan
from ....core.data.source import Source
from ....core.project.eye import Eye
from ...state.retina_state import RetinaState
from ...widgets import dialogs
from ...widgets.controls import Advanced
from ...widgets.labels import ElidedLabel, heading, plain_label
from .choices import NumberField, choices, choose, form_of
from .visit_page import VisitPage

_PROJECTIONS = {
    "auto": "Automatic",
    "std": "Standard deviation",
    "mean": "Average of all depths",
    "max": "Brightest depth",
    "min": "Darkest depth",
    "rpe": "Slab at the RPE",
    "shadow": "RPE less inner retina",
}
_METHODS = {
    "fuzzy": "Standard (fuzzy warp)",
    "paper": "Fuzzy warp, as published",
    "rigid": "Shift and turn (RANSAC)",
    "similarity": "Also resize (RANSAC)",
    "affine": "Also stretch (RANSAC)",
    "tps-rpm": "Spline warp (TPS-RPM)",
}
_NETWORKS = {"shipped": "Built in", "own": "Your own…"}


class ImagePage(QWidget):
    """Changing its size or a method matches the image again.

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
        self._about, self.visit = plain_label(muted=True), VisitPage(state)
        self.match, self._fit = plain_label(), plain_label()
        self.scan_mm = QLineEdit()
        self.scan_mm.setToolTip("The width, then the height, such as 6x6. The width is a B-scan's.")
        self.depth_um = NumberField("The height of a B-scan's pixel, such as 3.87")
        self.projection = choices(_PROJECTIONS, "How the volume is flattened to an en face image")
        self.method = choices(_METHODS, "The first is the best. The others are there to compare.")
        self.network = choices(_NETWORKS, "The network that finds vessels")
        self.crop = QPushButton("Crop the frames…")
        self.crop.setToolTip("For exported frames with a localizer or text beside the B-scan")
        self._methods = form_of(
            methods := QWidget(),
            ("Projection", self.projection),
            ("Method", self.method),
            ("Vessel finder", self.network),
            ("Used", self._fit),
        )
        self._methods.setContentsMargins(0, 0, 0, 0)
        self.visit.form.setContentsMargins(0, 0, 0, 0)
        self.visit.form.setVerticalSpacing(5)
        self.advanced = Advanced(methods)
        self._form = form_of(
            self,
            ("File", self._scan),
            ("Match to", self._photograph),
            self._about,
            ("Size, mm", self.scan_mm),
            ("Pixel depth, µm", self.depth_um),
            self.crop,
            heading("Match"),
            self.match,
            heading("Subject and visit"),
            self.visit,
            self.advanced,
        )
        self.scan_mm.editingFinished.connect(self._size_typed)
        self.depth_um.editingFinished.connect(self._depth_typed)
        for field, box in (("projection", self.projection), ("method", self.method)):
            box.activated.connect(lambda _, f=field, b=box: self._set(f, b.currentData()))
        self.network.activated.connect(self._network_chosen)
        self.crop.clicked.connect(self._choose_crop)

    def refresh(self) -> None:
        """Show the tab's image."""
        eye, pictures = self._state.item, self._state.loader.pictures
        scan = pictures.scan if pictures else None
        self.setEnabled(eye is not None)
        self.visit.refresh()
        eye = eye or Eye(id="", source=Source(path=Path()))
        has_volume = scan is not None and scan.volume is not None
        self._show_files(eye, scan)
        self._show_size(eye, scan)
        choose(self.projection, eye.projection)
        choose(self.method, eye.method)
        choose(self.network, "own" if eye.vessel_weights else "shipped")
        self._methods.setRowVisible(self.projection, has_volume)
        self.projection.setEnabled(scan is not None and scan.pattern == "raster")
        self.advanced.setEnabled(not self._state.is_on_itself)
        self._show_result(eye, has_volume)

    def _show_files(self, eye: Eye, scan: Scan | None) -> None:
        is_blind = self._state.grader.is_blind
        self._scan.set_path(Path() if is_blind else eye.source.path)
        self._photograph.set_path(Path() if is_blind else (eye.fundus or eye.source).path)
        self._form.setRowVisible(self._scan, not is_blind)
        self._form.setRowVisible(self._photograph, not (is_blind or eye.is_on_itself))
        self._about.setText(eye.id)
        has_volume = scan is not None and scan.volume is not None
        if scan:
            bscans = "{1} B-scan" + "s" * (scan.size[1] > 1) + " of {0} A-scans"
            counts = bscans if has_volume else "a picture of {} × {} pixels"
            self._about.setText(f"{eye.id}: {counts.format(*scan.size)}")
        is_frames = eye.source.path.suffix.lower() in (".tif", ".tiff") or eye.source.path.is_dir()
        self._form.setRowVisible(self.crop, has_volume and is_frames and not is_blind)

    def _show_size(self, eye: Eye, scan: Scan | None) -> None:
        if eye.id != self._shown_id or not self.scan_mm.isModified():
            self.scan_mm.setText(_millimetres(eye.scan_mm))
        self._shown_id = eye.id
        in_file = _millimetres(scan.scan_mm if scan else None)
        self.scan_mm.setPlaceholderText(f"{in_file} (file)" if in_file else "unknown")
        self.scan_mm.setEnabled(scan is None or scan.pattern == "raster")
        self.depth_um.show_value(eye.depth_um, eye.id)
        in_file = f"{scan.depth_um:.3g} (file)" if scan and scan.depth_um else "unknown"
        self.depth_um.setPlaceholderText(in_file)
        self._form.setRowVisible(self.depth_um, scan is not None and scan.volume is not None)

    def _show_result(self, eye: Eye, has_volume: bool) -> None:
        result = eye.automatic
        self.error_text = fit = "–"
        match = "It is not matched yet." if eye.id and eye.base is None else "–"
        if eye.is_root:
            match = "It needs none: the eye's other images are matched to it."
        elif (error := eye.error_px) is not None:
            scale, unit = self._state.geometry.target_unit()
            self.error_text = f"{error * scale:.{int(unit == 'px')}f} {unit}"
            if eye.is_corrected:
                self.error_text += ", after corrections"
            elif result and result.verdict.status != "ok":
                self.error_text += ", if the match is right"
            match = f"The vessels of the two images lie apart by about {self.error_text}."
        if eye.manual or eye.landmarks_alone:
            fit = "placed by a person"
        elif result and result.transform:
            parts = f"A warp in {result.rules} part{'s' * (result.rules != 1)} (fuzzy rules)"
            rules = parts if result.rules else ""
            named = has_volume and result.rules and result.projection != "auto"
            projection = _PROJECTIONS[result.projection] if named else ""
            fit = "\n".join(filter(None, (rules, projection))) or fit
        self.match.setText(match)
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
            depth = self.depth_um.take_value()
            self._state.document.edit("Change the pixel depth", self._state.item.id, depth_um=depth)
            self.typed.emit()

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


def _millimetres(size: tuple[float, float] | None) -> str:
    return f"{size[0]:.4g} × {size[1]:.4g}" if size else ""
