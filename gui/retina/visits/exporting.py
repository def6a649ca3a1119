"""Exporting the eye on show."""

from PySide6.QtWidgets import QWidget

from .visits_state import VisitsState


def export_eye(state: VisitsState, parent: QWidget, format: str) -> None:
    """Open the Export dialog at a format, with this eye's images chosen."""
    from ...panels.export_dialog import ExportDialog

    images = state.study_eye.images if state.study_eye else ()
    ExportDialog(state.tab, parent.window(), format, images).open()
