"""The Visits page, on the synthetic eye with three visits."""

import shutil

import numpy as np
import pytest
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialog, QTreeWidget
from scipy import ndimage

from registra.core.data.verdict import Verdict
from registra.core.workflows.example_visits import LESIONS, VISITS, with_true_outlines
from registra.gui.panels.export_dialog import ExportDialog
from registra.gui.retina.pages.scale_controls import ScaleControls
from registra.gui.widgets import dialogs

GROWING = VISITS[0].camera.to_pixels(np.array(LESIONS["growing"].centre_mm))
SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])


def doubted(project, item_id):
    image = project.find(item_id)
    verdict = Verdict(status="check", message="Few vessels.")
    return project.with_items([image.replace(automatic=image.automatic.replace(verdict=verdict))])


def choose_row(board, click, key):
    tree = board.images.tree
    click(tree.viewport(), tree.visualItemRect(board.images.rows[key]).center())


def test_a_step_shows_a_sharp_picture_at_once_and_keeps_the_view(board, keys, mouse, settle, qtbot):
    canvas = board.pictures.first
    with qtbot.waitSignal(canvas.rested):
        mouse.wheel(canvas, GROWING, 8)
    for name in ("year 1", "year 2"):
        settle()
        view, before = canvas.to_screen(GROWING), canvas.drawn("Pictures/detail").image
        keys("Right")
        assert canvas.title.startswith(name)
        assert canvas.drawn("Pictures/detail").image is not before
        assert canvas.drawn("Pictures/detail").image.shape[0] >= canvas.height()
        assert len(board.bscans.panes) == 2
        assert canvas.to_screen(GROWING) == pytest.approx(view)


def test_one_cursor_runs_through_the_pictures_and_the_bscans(board, keys, mouse, settle):
    keys("3")
    settle()
    mouse.click(board.pictures.second, GROWING)
    assert len(board.bscans.panes) == 2
    for canvas, (visit, pane) in board.bscans.panes.items():
        column = round(canvas.drawn("Cursor").xData[0])
        assert pane.cut.line[column] == pytest.approx(GROWING, abs=3)
        surface = (ndimage.gaussian_filter(pane.cut.pixels, 1.5) > 45).argmax(axis=0)[20:-20]
        drop = ndimage.gaussian_filter1d(surface.astype(float), 2, order=1).argmax() + 20
        places = VISITS[0].camera.to_retina_mm(pane.cut.line)
        inside = LESIONS["growing"].depth_mm(places, VISITS[visit].years) > 0
        assert drop == pytest.approx(inside.argmax(), abs=3)  # The retina thins at the true edge.
    keys("Down")
    assert 1 < board.state.cursor[1] - GROWING[1] < 8
    mouse.click(board.bscans.canvases[1], (20, 70))
    assert board.state.cursor[0] < 320
    mouse.click(board.pictures.first, (420, 60))
    assert not board.bscans.panes


def test_a_doubtful_picture_is_marked_and_left_out_of_a_difference(
    example_visits, show_visits, keys, click, settle
):
    board = show_visits(doubted(example_visits, "eye-003"))
    canvas = board.pictures.first
    keys("Right")
    assert "Few vessels." in board.verdict_bar.message.text()
    assert board.images.rows["eye-003"].text(1) == "! check"
    keys("4")
    settle()
    assert canvas.drawn("Change map") is None
    board.choices.switches["with_doubtful"].trigger()
    settle()
    assert canvas.drawn("Change map") and "Few vessels." in board.verdict_bar.message.text()
    click(board.timeline, board.timeline.box_of(2).center().toPoint())
    assert board.verdict_bar.badge.isHidden()
    shift = Qt.KeyboardModifier.ShiftModifier
    click(board.timeline, board.timeline.box_of(1).center().toPoint(), shift)
    assert canvas.title.startswith("Change from year 1 to year 2")


def test_another_reference_keeps_the_cursor_and_the_outlines_in_place(
    example_visits, show_visits, window, mouse, click, keys
):
    board = show_visits(with_true_outlines(example_visits))
    mouse.click(board.pictures.first, GROWING)
    choose_row(board, click, "eye-005")
    click(board.images.make_reference)
    camera, lesion = VISITS[2].camera, LESIONS["growing"]
    assert board.images.rows["eye-005"].text(2) == "★ reference"
    assert board.images.rows["eye-002"].text(2) == "synthetic-baseline-colour.jpg"
    assert board.state.cursor == pytest.approx(camera.to_pixels(np.array(lesion.centre_mm)), abs=2)
    assert (
        np.abs(lesion.depth_mm(camera.to_retina_mm(board.overlays.outlines[0].rings[0]), 0)).max()
        < 0.02
    )
    keys("Ctrl+Z")
    assert board.isVisible() and board.images.rows["eye-001"].text(2) == "★ reference"


def test_a_masked_grader_sees_no_name_and_harms_no_other_outline(
    example_visits, show_visits, window, mouse, keys, click, settle
):
    outlined = with_true_outlines(example_visits)
    board = show_visits(outlined)
    window.document.grader.set("CD", True)
    choose_row(board, click, "eye-001")
    texts = [row.text(column) for row in board.images.rows.values() for column in range(3)]
    texts += [board.images.reason.text(), board.pictures.first.title]
    texts += map(board.choices.other.itemText, range(board.choices.other.count()))
    assert not board.overlays.outlines and ".jpg" not in " ".join(texts)
    keys("D")
    mouse.drag(board.pictures.first, *GROWING + 40 * SQUARE)
    keys("E")
    mouse.drag(board.pictures.first, *GROWING + 20 * SQUARE)
    *theirs, own = window.document.committed.find("eye-001").annotations
    assert tuple(theirs) == outlined.find("eye-001").annotations
    assert (own.grader, len(own.holes)) == ("CD", 1)
    true_mm2 = (80**2 - 40**2) * (VISITS[0].camera.pixel_um / 1000) ** 2
    assert board.lesions.plot.points[:, 1] == pytest.approx([true_mm2], rel=0.02)


def test_a_wrong_side_or_date_is_corrected_for_all_that_shares_it(board, window, click):
    choose_row(board, click, "eye-003")
    fields = board.images.fields
    fields.editors["date"].selectAll()
    QTest.keyClicks(fields.editors["date"], "2020-12-31\r")
    QTest.keyClicks(fields.side, "r")
    assert [visit.day for visit in board.state.visits] == [0, 360, 728]
    assert window.document.committed.find("eye-004").date.day == 31
    assert (board.state.study_eye.side, len(board.state.study_eye.images)) == ("right", 6)


def test_a_missing_file_is_named_and_the_other_visits_still_show(
    example_visits, show_visits, keys, settle, tmp_path
):
    image = example_visits.find("eye-003")
    gone = image.replace(source=image.source.replace(path=tmp_path / "gone.jpg"))
    board = show_visits(example_visits.with_items([gone]))
    keys("Right")
    settle()
    assert board.pictures.first.drawn("Pictures") is None
    assert "gone.jpg" in board.verdict_bar.message.text()
    keys("Right")
    settle()
    assert board.pictures.first.drawn("Pictures")


def test_a_project_opens_from_the_welcome_onto_this_page(example_visits, window, settle):
    page = window.pages.tabs[1].visits
    with QSignalBlocker(window.pages):  # As when the page is remembered, and the welcome stays.
        window.pages.setCurrentWidget(page)
    window.document.reset(example_visits)
    settle()
    assert page.board.choices.eye.currentText() == f"{example_visits.eyes[0].subject}, left eye"


def test_a_typed_pixel_size_is_of_the_picture_on_show(board, window, keys, click, settle):
    choose_row(board, click, "eye-001")
    keys("Right")
    board.panels.show_page(board.lesions)
    click(board.lesions.set_scale)
    controls = board.lesions.findChild(QDialog).findChild(ScaleControls)
    QTest.keyClicks(controls.source, "A p")
    QTest.keyClicks(controls.pixel_um, "9\r")
    settle()
    typed = {each.id: each.typed_um for each in window.document.committed.eyes if each.typed_um}
    assert typed == {"eye-003": 9}


def test_a_moved_file_is_relinked_here(
    example_visits, show_visits, keys, settle, tmp_path, monkeypatch
):
    image = example_visits.find("eye-003")
    moved = shutil.copy(image.source.path, tmp_path / "moved.jpg")
    monkeypatch.setattr(dialogs, "choose_file", lambda *_: moved)
    gone = image.replace(source=image.source.replace(path=tmp_path / "gone.jpg"))
    board = show_visits(example_visits.with_items([gone]))
    keys("Right")
    settle()
    assert board.relink.isVisible()
    board.relink.trigger()
    settle()
    assert board.pictures.first.drawn("Pictures") and not board.relink.isVisible()


def test_a_doubtful_image_is_not_called_joined(example_visits, show_visits, click):
    board = show_visits(doubted(example_visits, "eye-003"))
    choose_row(board, click, "eye-003")
    assert "may not fit on the reference" in board.images.reason.text()


def test_lesions_say_what_their_numbers_are_and_export_images(
    example_visits, show_visits, window, click
):
    board = show_visits(with_true_outlines(example_visits))
    board.panels.show_page(board.lesions)
    click(board.lesions.export)
    assert board.lesions.numbers.isVisible()
    assert window.findChild(ExportDialog).scope.currentText() == "The selected images (6)"


def test_the_sheet_lists_this_pages_keys(board, window, keys):
    keys("F1")
    sheet = window.findChildren(QTreeWidget)[-1]
    rows = sheet.findItems("", Qt.MatchFlag.MatchContains | Qt.MatchFlag.MatchRecursive)
    listed = {row.text(0): row.text(1) for row in rows}
    assert [listed[name] for name in ("Next visit", "Flicker", "Draw")] == ["Right", "2", "D"]
    assert "Swap painting and erasing" not in listed
