import numpy as np
import tifffile
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from registra.core.atlas.synthetic import phantom
from registra.core.io.atlases import open_atlas
from registra.gui.atlas.files.axes_dialog import AxesDialog


def test_naming_the_axes_offers_the_standard_planes_and_moves_nothing(
    tab, show, section_at, settle, tmp_path
):
    voxels = np.random.default_rng(7).integers(50, 250, (30, 20, 24), "u1")
    tifffile.imwrite(cube := tmp_path / "cube.tif", np.pad(voxels, 4))
    show(section := section_at(phantom.example_plane()), atlas=cube)
    assert not tab.evidence.orientation.isEnabled()

    tab.commands.axes.trigger()
    dialog = tab.findChild(AxesDialog)
    for box, letter in zip(dialog.directions, "lpa", strict=True):
        box.setCurrentIndex(box.findData(letter))
    assert not dialog.confirm.isEnabled()
    dialog.directions[2].setCurrentText("From bottom to top")
    QTest.mouseClick(dialog.confirm, Qt.MouseButton.LeftButton)
    settle()

    assert tab.state.atlas.axes == open_atlas(cube).axes == "lpi"
    assert tab.state.item.transform() == section.transform()
    assert tab.evidence.orientation.isEnabled()
    assert tab.evidence.orientation.currentText() == "Direction: automatic"
