import numpy as np
import pytest
from PySide6.QtCore import Qt

from registra.core.geometry.landmarks import Landmark

LEFT = Qt.MouseButton.LeftButton


def add_pair(tab, mouse, source, target):
    mouse.click(tab.views.en_face, source)
    mouse.click(tab.views.photograph, target)


def click_cell(qtbot, table, row, column):
    cell = table.visualItemRect(table.item(row, column))
    spot = cell.center()
    spot.setX(cell.left() + 9)
    qtbot.mouseClick(table.viewport(), LEFT, pos=spot)


def test_the_warp_follows_a_drag_and_the_drag_is_one_step(retina, mouse, keys):
    keys("L")
    add_pair(retina, mouse, (100, 40), (540, 560))
    assert retina.state.transform((100, 40)) == pytest.approx((540, 560), abs=0.01)
    photograph = retina.views.photograph
    mouse.press(photograph, (540, 560))
    for x in (560, 570):
        mouse.move(photograph, (x, 555), LEFT)
        assert retina.state.transform((100, 40)) == pytest.approx((x, 555), abs=0.01)
    mouse.release(photograph, (570, 555))
    mouse.drag(retina.views.en_face, (100, 40), (115, 42))
    assert retina.state.transform((115, 42)) == pytest.approx((570, 555), abs=0.01)
    assert retina.state.transform((383, 127)) == pytest.approx(retina.state.item.base((383, 127)))
    keys("Ctrl+Z", "Ctrl+Z")
    assert retina.state.item.landmarks[0].target == pytest.approx((540, 560))
    assert retina.state.document.history.undo_name == "Add landmark"


def test_dragging_the_overlay_makes_a_pair_and_escape_takes_it_back(retina, mouse, keys):
    keys("L")
    mouse.press(retina.views.photograph, (700, 570))
    mouse.move(retina.views.photograph, (720, 590), LEFT)
    assert retina.state.item.landmarks[0].source == pytest.approx((200, 40))
    keys("Esc")
    mouse.release(retina.views.photograph, (720, 590))
    assert not retina.state.item.landmarks and not retina.state.document.history.modified


def test_pairs_are_switched_pinned_visited_and_deleted_in_the_table(retina, mouse, keys, qtbot):
    keys("L")
    add_pair(retina, mouse, (100, 40), (533, 574))
    add_pair(retina, mouse, (300, 100), (870, 870))
    table = retina.landmarks_page.table
    pixel_um = 6000 / np.sqrt(1.7 * 384 * 5 * 128)
    before, residual = (float(table.item(0, column).text().split()[0]) for column in (2, 3))
    assert before == pytest.approx(5 * pixel_um, rel=0.02) and residual == 0
    click_cell(qtbot, table, 1, 1)
    mouse.drag(retina.views.photograph, (870, 870), (900, 900))
    assert retina.state.item.landmarks[1].pinned
    assert retina.state.item.landmarks[1].target == pytest.approx((870, 870))
    click_cell(qtbot, table, 0, 0)
    assert retina.state.transform((100, 40)) == pytest.approx((530, 570), abs=0.1)
    click_cell(qtbot, table, 0, 2)
    centre = retina.views.photograph.view.viewRect().center()
    assert (centre.x(), centre.y()) == pytest.approx((533, 574))
    keys("Del")
    assert [pair.pinned for pair in retina.state.item.landmarks] == [True]


def test_a_fold_shows_during_the_drag_and_cannot_be_accepted(retina, mouse, keys):
    keys("L")
    add_pair(retina, mouse, (100, 40), (530, 570))
    add_pair(retina, mouse, (130, 40), (581, 570))
    photograph = retina.views.photograph
    assert photograph.drawn("Folds") is None
    mouse.press(photograph, (581, 570))
    mouse.move(photograph, (480, 570), LEFT)
    assert photograph.drawn("Folds") and retina.views.en_face.drawn("Folds")
    mouse.release(photograph, (480, 570))
    keys("A")
    assert "check" in retina.verdict_bar.badge.text()
    assert "folds" in retina.verdict_bar.message.text()


def test_landmarks_alone_give_a_result_or_say_what_is_lacking(show_eyes, example_eye, mouse, keys):
    tab = show_eyes(example_eye.replace(automatic=None))
    truth = np.array([[1.5, 0.3], [0.4, -4.5], [400, 950]])
    keys("L")
    for source in ((50, 20), (200, 60), (350, 100)):
        add_pair(tab, mouse, source, np.r_[source, 1] @ truth)
        if source[0] < 350:
            assert tab.state.transform(source) == pytest.approx(np.r_[source, 1] @ truth, abs=0.01)
    assert tab.state.transform is None and "one line" in tab.verdict_bar.message.text()
    add_pair(tab, mouse, (60, 110), (60, 110, 1) @ truth)
    assert tab.state.transform((300, 10)) == pytest.approx((300, 10, 1) @ truth, abs=0.01)
    assert "check" in tab.verdict_bar.badge.text()


def test_a_locked_item_takes_no_landmarks(retina, window, mouse, keys):
    keys("K", "L")
    add_pair(retina, mouse, (100, 40), (540, 560))
    retina.state.document.edit(
        "Sneak", "eye-001", landmarks=[Landmark(source=(1, 1), target=(2, 2))]
    )
    assert not retina.state.item.landmarks and "locked" in window.status.text.text()


def test_annotations_are_measured_named_and_shown_in_the_other_views(retina, mouse, keys, qtbot):
    views, page = retina.views, retina.annotations_page
    keys("G")
    for corner in ((64, 32), (192, 32), (192, 96)):
        mouse.click(views.en_face, corner)
    mouse.double_click(views.en_face, (64, 96))
    assert page.table.item(0, 1).text() == "6 mm²"  # a third of 6 mm by half of 6 mm
    x, y = views.photograph.drawn("Annotations/0").getData()
    assert (np.nanmin(x), np.nanmax(y)) == pytest.approx((360 + 1.7 * 64, 370 + 5 * 96))
    x, _ = views.bscan.canvas.drawn("Annotations/0").getData()
    assert (np.nanmin(x), np.nanmax(x)) == pytest.approx((64, 192))
    page.name.setFocus()
    page.name.selectAll()
    qtbot.keyClicks(page.name, "<b>GA")
    assert retina.state.item.annotations[0].name == "<b>GA" and not retina.state.item.accepted
    mouse.drag(views.en_face, (64, 96), (64, 110))
    assert retina.state.item.annotations[0].points[3] == pytest.approx((64, 110))
    keys("Ctrl+Z", "Ctrl+Z")
    assert retina.state.item.annotations[0].name == "Polygon 1"


def test_a_shape_on_a_b_scan_stays_on_it_and_its_row_leads_back(retina, mouse, keys, qtbot):
    bscan = retina.views.bscan
    keys("N")
    mouse.drag(bscan.canvas, (100, 50), (160, 90))
    assert (retina.state.item.annotations[0].image, retina.state.item.annotations[0].bscan) == (
        "bscan",
        64,
    )
    qtbot.keyClicks(retina.page.depth_um, "7,5")
    qtbot.keyClick(retina.page.depth_um, Qt.Key.Key_Return)
    assert retina.annotations_page.table.item(0, 1).text() == "984 µm"  # 937.5 across, 300 down
    assert bscan.canvas.title == "B-scan 65 of 128, depth × 3"
    keys("Down", "Down")
    retina.state.selection.choose_mark("annotations", None)
    assert bscan.canvas.drawn("Annotations/0") is None
    click_cell(qtbot, retina.annotations_page.table, 0, 0)
    assert bscan.row == 64 and bscan.canvas.drawn("Annotations/0")


def test_the_hint_asks_for_the_second_click_only_until_it_comes(retina, window, mouse, keys):
    keys("L")
    usual = window.status.text.text()
    for ending in (lambda: mouse.click(retina.views.photograph, (540, 560)), lambda: keys("Esc")):
        mouse.click(retina.views.en_face, (100 + 99 * len(retina.state.item.landmarks), 40))
        assert window.status.text.text().startswith("Now click the same feature")
        ending()
        assert window.status.text.text() == usual


def test_landmarks_that_imply_a_mirror_image_offer_it(retina, mouse, keys):
    base, mirror = retina.state.transform, retina.landmarks_page.mirror
    keys("L")
    for x, y in ((40, 20), (340, 30), (120, 110)):
        assert not mirror.isVisible()
        add_pair(retina, mouse, (x, y), base((383 - x, y)))
    assert mirror.isVisible() and "mirror image" in retina.verdict_bar.message.text()
    mirror.trigger()
    assert retina.state.transform((0, 64)) == pytest.approx(base((383, 64)), abs=0.01)
    assert not mirror.isVisible()


def test_images_only_mode_names_the_item(retina, keys):
    name = retina.verdict_bar.name
    assert not name.isVisible()
    keys("I")
    assert name.isVisible() and name.text() == retina.state.label(retina.state.item)
