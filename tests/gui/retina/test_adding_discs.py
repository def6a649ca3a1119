"""Adding synthetic DICOM files through the window."""

import numpy as np
import pytest
from pydicom import Dataset, FileMetaDataset, uid
from PySide6.QtWidgets import QDialog, QListWidget

from registra.gui.retina.files.add_dialog import AddEyeDialog
from registra.gui.state import retina_state

PIXELS = np.random.default_rng(0).integers(0, 255, (9, 40, 48), np.uint8)


@pytest.fixture
def disc(tmp_path, monkeypatch):
    """A folder for each eye, with a scan and a photograph whose names have no extension."""
    monkeypatch.setattr(retina_state, "_register", lambda eye, progress: eye)
    for side in "LR":
        (folder := tmp_path / "disc" / side).mkdir(parents=True)
        for name, pixels, sop_class in (
            ("IM1", PIXELS, uid.OphthalmicTomographyImageStorage),
            ("IM2", PIXELS[0], uid.OphthalmicPhotography8BitImageStorage),
        ):
            dataset = Dataset()
            dataset.file_meta = FileMetaDataset()
            dataset.set_pixel_data(pixels, "MONOCHROME2", 8)
            dataset.SOPClassUID, dataset.ImageLaterality = sop_class, side
            dataset.StudyInstanceUID = "1.7"
            dataset.save_as(folder / name, enforce_file_format=True)
    return tmp_path / "disc"


def test_a_dropped_disc_offers_its_series(show_eyes, window, disc, settle, monkeypatch):
    offered = []

    def choose_second(dialog):
        series = dialog.findChild(QListWidget)
        offered.extend(series.item(row).text() for row in range(series.count()))
        series.setCurrentRow(1)
        return True

    monkeypatch.setattr(QDialog, "exec", choose_second)
    tab = show_eyes()
    window.open_paths([disc])
    settle()
    window.findChild(AddEyeDialog).ok.click()
    settle()
    assert offered == ["Series 1: left eye, 9 B-scans", "Series 2: right eye, 9 B-scans"]
    scan = tab.state.loader.pictures.scan
    assert (scan.side, scan.localizer.path) == ("right", disc / "R/IM2")


def test_a_dropped_dicom_scan_and_photograph_make_one_eye(show_eyes, window, disc, settle):
    tab = show_eyes()
    window.open_paths([disc / "R/IM2", disc / "R/IM1"])
    settle()
    assert [(e.source.path.name, e.fundus.path.name) for e in tab.state.items()] == [("IM1", "IM2")]
