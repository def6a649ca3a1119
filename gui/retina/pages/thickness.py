"""The table of layer thickness in the ETDRS sectors."""

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QGridLayout, QWidget

from ....core.project.eye import Eye
from ...state.worker import Worker
from ...widgets.labels import heading, plain_label

if TYPE_CHECKING:
    from ....core.analysis.etdrs import SectorThickness
    from ....core.io.oct import Scan


class ThicknessTable(QWidget):
    """The mean thickness of one layer, for a file that holds layer boundaries."""

    def __init__(self) -> None:
        super().__init__()
        self.layer, self.names, self.values = QComboBox(), plain_label(), plain_label()
        self.layer.setToolTip("The two boundaries, as the OCT file names them")
        self.values.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.values.setToolTip("A dash marks a sector with no fovea, or less than half measured")
        self._sectors: list[SectorThickness] = []
        self._eye: Eye | None = None
        self.caption = plain_label(muted=True)
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.addWidget(heading("Thickness in the ETDRS sectors"), 0, 0, 1, 2)
        grid.addWidget(self.layer, 1, 0, 1, 2)
        for column, label in enumerate((self.names, self.values)):
            label.setWordWrap(False)
            grid.addWidget(label, 2, column, Qt.AlignmentFlag.AlignTop)
        grid.addWidget(self.caption, 3, 0, 1, 2)
        self.layer.activated.connect(self._show_layer)

    def show_eye(self, worker: Worker, eye: Eye, scan: "Scan") -> None:
        """Measure an eye in the background, unless it is the one on show."""
        from ....core.analysis.etdrs import centre_text, sector_thickness
        from ....core.analysis.eye_boundaries import eye_boundaries

        if eye is not self._eye:
            self._eye = eye
            self.values.clear()
            self.caption.clear()
            worker.latest(
                self,
                lambda _: sector_thickness(eye, scan, eye_boundaries(eye, scan)),
                lambda sectors: self._show(sectors, centre_text(eye)),
                lambda error: self._show([], str(error)),
            )

    def _show(self, sectors: "list[SectorThickness]", caption: str) -> None:
        self._sectors, chosen = sectors, self.layer.currentText()
        self.layer.clear()
        self.layer.addItems(list(dict.fromkeys(sector.layer for sector in sectors)))
        self.layer.setCurrentText(chosen)
        self.layer.setVisible(bool(sectors))
        self.caption.setText(caption)
        self._show_layer()

    def _show_layer(self) -> None:
        rows = [sector for sector in self._sectors if sector.layer == self.layer.currentText()]
        self.names.setText("\n".join(row.sector.capitalize() for row in rows))
        means = ("–" if row.mean_um is None else f"{row.mean_um:.0f} µm" for row in rows)
        self.values.setText("\n".join(means))
