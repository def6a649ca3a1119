from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt

from registra.core.data.registration import Anatomy
from registra.core.data.source import Source
from registra.core.io import oct
from registra.core.project.eye import Eye
from registra.core.project.storage import load_project
from registra.gui.retina.views import eye_layers as layers
from registra.gui.retina.views.bscan_view import BOUNDARIES
from registra.gui.widgets import dialogs


@pytest.fixture
def layered(show_eyes, example_eye, monkeypatch):
    """Shows a retina that is 250 µm thick on the scan's left, and 300 on its right."""
    depths = {"ILM": np.full((128, 384), 40.0), "BM": np.full((128, 384), 90.0)}
    depths["BM"][:, 192:] += 10
    scan = replace(oct.open_scan(example_eye.source), layers=depths, depth_um=5)
    monkeypatch.setattr(oct, "open_scan", lambda *_: scan)
    return lambda **fields: show_eyes(example_eye.replace(**fields))


def table(tab):
    page = tab.thickness_page
    return dict(zip(page.names.text().split("\n"), page.means.text().split("\n"), strict=True))


def test_the_map_and_the_sectors_lie_on_the_photograph(layered, keys, settle):
    tab = layered(fovea=(686, 688), side="right")
    keys("7")
    settle()
    assert (table(tab)["Inner nasal"], table(tab)["Inner temporal"]) == ("300", "250")
    assert "Boundaries by the device" in tab.thickness_page.caption.text()
    photograph = tab.views.photograph
    values, scale = photograph.values, photograph.colour_scale
    assert dict(zip(values.points, values.texts, strict=True))[max(values.points)] == "300"
    assert "Volume 7.7" in values.summary and (scale.low, scale.high, scale.unit) == (
        200,
        400,
        "µm",
    )
    drawn = photograph.drawn(layers.THICKNESS)
    for x, expected in ((500, 250), (900, 300)):
        at = drawn.mapFromParent(x, 700)
        shade = drawn.image[int(at.y()), int(at.x())]
        assert 200 + (int(shade) - 1) / 254 * 200 == pytest.approx(expected, abs=1)
    assert not photograph.grab().isNull()
    assert tab.views.bscan.canvas.title.endswith("depth × 3")
    keys("T")
    across, down = np.diff(tab.views.bscan.canvas.to_screen([(0, 0), (1, 1)]), axis=0)[0]
    assert down / across == pytest.approx(5 / (6000 / 384), rel=0.01)
    keys("1")
    assert photograph.colour_scale is None


def test_thickness_waits_for_a_persons_fovea_which_ends_an_acceptance(
    layered, example_eye, mouse, keys, settle
):
    seen = Anatomy(fovea=(700, 640), status="ok", message="", span_px=480)
    tab = layered(automatic=example_eye.automatic.replace(in_photograph=seen), accepted=True)
    assert tab.eye_page.fovea.text().startswith("Not confirmed. Set by the photograph. No pit")
    assert table(tab)["Centre"] == "–" and "not confirmed" in tab.thickness_page.caption.text()
    keys("O")
    mouse.click(tab.views.photograph, (600, 688))
    settle()
    assert table(tab)["Centre"] == "250" and tab.state.item.origin == "edited"
    assert tab.eye_page.fovea.text() == "Confirmed. Set by a person."


def test_a_drag_moves_the_neighbours_and_is_undone_saved_and_reopened(
    layered, window, mouse, keys, settle, tmp_path, monkeypatch
):
    tab = layered(fovea=(600, 688), accepted=True)
    canvas, loader = tab.views.bscan.canvas, tab.state.thickness
    keys("C")
    mouse.click(canvas, (141, 42))
    assert not tab.state.item.layer_corrections
    mouse.drag(canvas, (141, 42), (141, 10))
    settle()
    assert canvas.drawn(BOUNDARIES).getData()[1][141] == pytest.approx(10, abs=0.1)
    assert 10 < loader.boundaries.ilm[66, 141] < 20 and loader.boundaries.ilm[72, 141] == 40
    centre = table(tab)["Centre"]
    assert int(centre) > 270 and tab.state.item.origin == "edited"
    assert "a person" in tab.thickness_page.caption.text()
    keys("Ctrl+Z")
    settle()
    assert table(tab)["Centre"] == "250" and tab.state.item.accepted
    monkeypatch.setattr(dialogs, "choose_new_file", lambda *_: tmp_path / "study.registra")
    keys("Ctrl+Shift+Z", "Ctrl+S", "Ctrl+N")
    assert len(load_project(tmp_path / "study.registra").eyes[0].layer_corrections) == 1
    window.open_paths([tmp_path / "study.registra"])
    settle()
    assert table(tab)["Centre"] == centre
    tab.thickness_page.discard.click()
    settle()
    assert table(tab)["Centre"] == "250"


def test_a_stroke_can_stay_on_its_bscan_and_a_lock_or_escape_stops_it(layered, mouse, keys):
    tab = layered()
    canvas = tab.views.bscan.canvas
    tab.thickness_page.follow.click()
    keys("C")
    mouse.drag(canvas, (50, 100), (150, 120), modifiers=Qt.KeyboardModifier.ShiftModifier)
    bm = tab.state.thickness.boundaries.bm
    assert bm[64, [50, 100, 150]] == pytest.approx([100, 110, 120], abs=0.2) and bm[65, 100] == 90
    mouse.press(canvas, (300, 40))
    mouse.move(canvas, (300, 10), Qt.MouseButton.LeftButton)
    keys("Esc")
    mouse.release(canvas, (300, 10))
    keys("K")
    mouse.drag(canvas, (300, 40), (300, 10))
    assert len(tab.state.item.layer_corrections) == 1


def test_an_eye_without_thickness_says_why(show_eyes, example_eye):
    tab = show_eyes(example_eye.replace(source=example_eye.fundus, size=None, automatic=None))
    assert "An en face image has no depth" in tab.thickness_page.caption.text()


def test_a_circle_scan_shows_its_profile_and_sectors(show_eyes, shared_data):
    path = shared_data / "formats" / "heidelberg" / "circle.vol"
    tab = show_eyes(Eye(id="a", source=Source(path=path)))
    degrees, thickness = tab.views.rnfl.curve.getData()
    assert tab.views.rnfl.isVisible() and table(tab)["Global"] == f"{thickness.mean():.0f}" == "89"
    assert 270 < degrees[thickness.argmax()] < 315
