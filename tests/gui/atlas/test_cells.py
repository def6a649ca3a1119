import numpy as np
import pytest
import tifffile
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from registra.benchmarks.cells_planted import count_matches, draw_cells, plant_cells
from registra.core.atlas.synthetic.phantom import example_plane
from registra.core.data.source import Source
from registra.core.data.stains import Stain
from registra.core.geometry.landmarks import Landmark
from registra.core.project.points import SavedPoints
from registra.gui.atlas.cells.previews import CELLS, STAIN

SIZE = (240, 160)
TRUTH = plant_cells(SIZE, 10)
IS_LEFT = TRUTH[:, 0] < 120


def click(widget):
    QTest.mouseClick(widget, Qt.MouseButton.LeftButton)


@pytest.fixture
def page(tab, show, section_at, settle, tmp_path):
    """Two sections with no pixel size. Channel 1 has cells, and channel 2 the left-hand ones."""
    planes = [draw_cells(SIZE, TRUTH, 10), draw_cells(SIZE, TRUTH[IS_LEFT], 10, 1)]
    tifffile.imwrite(tmp_path / "s.tif", np.stack(planes), imagej=True)
    section = section_at(example_plane(), source=Source(path=tmp_path / "s.tif"), size=SIZE)
    show(section, section.replace(id="t", specimen="other"))
    tab.pages.show_page(tab.cells_page)
    tab.views.section_canvas.frame([(0, 0), SIZE])
    settle()
    return tab.cells_page


def test_the_preview_follows_the_sensitivity_and_is_what_a_run_finds(tab, page, settle, keys):
    canvas = tab.views.section_canvas
    assert page.diameter.suffix() == " px"
    QTest.keyClick(page.sensitivity, Qt.Key.Key_Home)
    settle()
    strictest = len(canvas.drawn(CELLS).points) if canvas.drawn(CELLS) else 0
    for _ in range(5):  # A click on the groove moves it by ten.
        end = QPoint(page.sensitivity.width() - 9, page.sensitivity.height() // 2)
        QTest.mouseClick(page.sensitivity, Qt.MouseButton.LeftButton, pos=end)
    assert not tab.state.worker.busy
    previewed = canvas.drawn(CELLS).points
    assert count_matches(previewed, TRUTH, 2) == len(previewed) == len(TRUTH) > strictest

    click(page.detect["Specimen"])
    settle()
    assert [len(each.point_sets) for each in tab.state.items()] == [1, 0]
    assert count_matches(page.choices.saved.xy, previewed, 1e-3) == len(TRUTH)
    assert not canvas.drawn(CELLS) and tab.views.cut_canvas.drawn("Points/cells")
    keys("Ctrl+Z")
    assert not tab.state.item.point_sets and not canvas.drawn("Points/cells")


def test_clicks_and_lassos_are_undone_and_outlast_a_new_detection(tab, page, settle, keys, mouse):
    canvas, shift = tab.views.section_canvas, Qt.KeyboardModifier.ShiftModifier
    click(page.detect["Study"])
    settle()
    click(page.actions_by_name["add"])
    mouse.click(canvas, (160, 80))
    mouse.click(canvas, (-8, 80))
    mouse.click(canvas, TRUTH[-1] + 2, shift)
    click(page.actions_by_name["delete"])
    mouse.drag(canvas, (0, 0), (40, 0), (40, 160), (0, 160))
    assert len(page.choices.saved) == len(TRUTH) - 3
    keys("Ctrl+Z")
    assert len(canvas.drawn("Points/cells").points) == len(TRUTH)
    page.class_name.setFocus()
    QTest.keyClicks(page.class_name, "<b>glia")
    click(page.actions_by_name["classify"])
    mouse.drag(canvas, (0, 0), (40, 0), (40, 160), (0, 160))

    page.diameter.setValue(11)
    click(page.detect["Section"])
    settle()
    saved, expected = page.choices.saved, np.vstack([TRUTH[:-1], (160, 80)])
    assert saved.detection.diameter_px == 11 and len(saved.edits) == 3
    assert count_matches(saved.xy, expected, 2) == len(saved) == len(expected)
    assert "3&nbsp;&lt;b&gt;glia" in page.legend.text()


def test_a_threshold_is_previewed_saved_and_marks_cells(tab, page, settle):
    click(page.detect["Study"])
    page.stain_channel.textActivated.emit("Channel 2")
    page.threshold.setValue(65)
    settle()
    tinted = tab.views.section_canvas.drawn(STAIN).image[..., 3] > 0
    assert (tinted == (tifffile.imread(tab.state.item.source.path)[1] > 65)).all()
    click(page.mark)
    settle()
    assert tab.state.document.project.stains == {"Channel 2": Stain(65)}
    for saved in (each.point_sets[0] for each in tab.state.items()):
        names = np.array(saved.classes)[saved.values["class_index"]]
        assert ((names == "Channel 2+") == (saved.xy[:, 0] < 120)).all()
    tab.pages.setCurrentIndex(0)
    assert not tab.views.section_canvas.drawn(STAIN)


def test_cells_on_the_cut_follow_the_warp(tab, show, section_at, settle):
    corners = [(200, 200), (700, 200), (450, 600)]
    pins = [*zip(corners, corners, strict=True), ((450, 380), (470, 390))]
    plane = example_plane()
    landmarks = [Landmark(source=a, target=plane.forward(np.array([b]))[0]) for a, b in pins]
    show(section_at(plane, landmarks=landmarks, point_sets=[SavedPoints.of("a", [(450, 380)])]))
    assert tab.views.cut_canvas.drawn("Points/a").points[0] == pytest.approx([470, 390], abs=1)


@pytest.mark.parametrize("crowded", [30_000, 2000, 5])
def test_a_lone_cell_beside_a_crowd_is_drawn_at_any_zoom(tab, show, section_at, crowded):
    crowd = np.random.default_rng(0).uniform((450, 379), (452, 381), (crowded, 2))
    xy = np.vstack([(441, 380), (100, 100), (800, 700), crowd])
    cells = SavedPoints.of("a", xy, np.arange(len(xy)) == 0, classes=["", "lone"])
    show(section_at(point_sets=[cells]))
    canvas = tab.views.section_canvas
    for zoom in (1, 5, 4):
        canvas.zoom(zoom, about=(446, 380))
        shot = canvas.viewport().grab().toImage()
        x, y = canvas.to_screen(xy[0]).astype(int).tolist()
        reach = 3 + int(3 / canvas.per_screen_pixel())  # It is a ring when it is large enough.
        near = (shot.pixelColor(x + i, y + j) for i in range(-reach, 3) for j in range(-3, 4))
        assert any(each.red() > each.green() + 60 for each in near)
