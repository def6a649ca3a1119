from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest

from registra.core.atlas.pose import pose_of, with_pose
from registra.core.atlas.synthetic.phantom import example_plane, phantom_atlas
from registra.core.project import section_edits as edits
from registra.core.project.storage import load_project, save_project

TRUTH = example_plane()
Key = Qt.KeyboardModifier
LEFT = Qt.MouseButton.LeftButton


def off_by(**offsets):
    pose = pose_of(TRUTH, phantom_atlas())
    changed = {name: getattr(pose, name) + offset for name, offset in offsets.items()}
    return with_pose(TRUTH, replace(pose, **changed), phantom_atlas())


def type_into(field, text):
    field.setFocus()
    field.selectAll()
    QTest.keyClicks(field, text + "\r")


def test_a_wrong_result_is_put_right_undone_redone_and_reopened(
    window, tab, show, section_at, mouse, keys, settle, error_um, tmp_path
):
    nearly = edits.move(section_at(off_by(distance=-75, pitch=6, yaw=-1)), (-60, 35)).base.plane
    show(section_at(off_by(distance=700, roll=120), nearly))
    canvas, start, wrong_score = tab.views.section_canvas, window.document.project, tab.views.score
    assert error_um() > 1000

    strip = tab.evidence.candidates
    QTest.mouseClick(strip.viewport(), LEFT, pos=strip.visualItemRect(strip.item(1)).center())
    assert strip.in_force == 1
    true_pitch = pose_of(TRUTH, phantom_atlas()).pitch
    type_into(tab.plane_page.controls["pitch"].field, f"{true_pitch:.1f}")
    mouse.click(canvas, (450, 380))
    mouse.wheel(canvas, (450, 380), 2, Key.AltModifier)
    keys("W", "W", "W", "M")
    mouse.drag(canvas, (450, 380), (480, 360), (510, 345))
    assert error_um() < 5
    assert tab.views.score > wrong_score + 0.3
    assert (tab.state.item.origin, tab.state.item.verdict().status) == ("edited", "check")
    keys("A")
    corrected = window.document.project

    steps = []
    while name := window.document.history.undo_name:
        steps.insert(0, name)
        keys("Ctrl+Z")
    changes = ["Change pitch", "Change yaw", "Change distance"]
    assert steps == ["Choose a candidate", *changes, "Move the cut", "Accept"]
    assert window.document.project == start
    for _ in steps:
        window.document.redo()
    assert window.document.project == corrected

    save_project(corrected, tmp_path / "p.registra")
    window.document.reset(load_project(tmp_path / "p.registra"))
    settle()
    assert error_um() < 5
    assert tab.state.item.verdict().status == "ok"


def test_a_slider_recuts_while_it_is_dragged_and_makes_one_step(window, tab, show, section_at):
    show(section_at(TRUTH))
    slider, before, cut = (
        tab.plane_page.controls["distance"].slider,
        tab.corrections.pose(),
        tab.views.cut,
    )
    share = (slider.value() - slider.minimum()) / (slider.maximum() - slider.minimum())
    handle = QPoint(round(7 + share * (slider.width() - 14)), slider.height() // 2)
    QTest.mousePress(slider, LEFT, pos=handle)
    for pixels in (5, 10, 15):
        QTest.mouseMove(slider, handle + QPoint(pixels, 0))
    assert window.document.previewing
    assert tab.views.cut is not cut
    QTest.mouseRelease(slider, LEFT, pos=handle + QPoint(15, 0))
    after = tab.corrections.pose()
    assert after.distance > before.distance + 200
    assert (after.pitch, after.yaw, after.roll) == pytest.approx(
        (before.pitch, before.yaw, before.roll)
    )
    window.document.undo()
    assert tab.state.item.manual is None


def test_a_drag_ends_when_another_section_is_shown(window, tab, show, section_at, keys, settle):
    show(section_at(TRUTH), section_at(TRUTH, id="t"))
    slider = tab.plane_page.controls["roll"].slider
    slider.setSliderDown(True)
    slider.setValue(100)
    keys("PgDown")
    settle()
    slider.setValue(200)
    slider.setSliderDown(False)
    assert window.document.history.undo_name is None
    assert not window.document.previewing


def test_pitch_passes_from_one_standard_view_to_the_next(tab, show, section_at, keys):
    show(section_at(TRUTH))
    type_into(tab.plane_page.controls["pitch"].field, "59.8")
    normal = tab.state.transform.plane.normal()
    assert tab.plane_page.view.currentText() == "Sagittal"
    keys("Shift+W")
    assert tab.plane_page.view.currentText() == "Horizontal"
    turn = np.degrees(np.arccos(normal @ tab.state.transform.plane.normal()))
    assert turn == pytest.approx(0.5, abs=0.01)


def test_the_box_scales_and_turns_the_cut(tab, show, section_at, mouse, keys):
    show(section_at(TRUTH))
    canvas = tab.views.section_canvas
    keys("M")
    top_left, corner = tab.corrections.box()
    inward = top_left + 0.8 * (corner - top_left)
    mouse.drag(canvas, corner, inward)
    np.testing.assert_allclose(
        tab.state.item.map([top_left, inward]), TRUTH.forward(np.array([top_left, corner])), atol=1
    )
    roll, centre = tab.corrections.pose().roll, tab.corrections.box().mean(axis=0)
    mouse.drag(canvas, centre + np.array([100, 0]), centre + 70, modifiers=Key.ShiftModifier)
    assert tab.corrections.pose().roll == pytest.approx(roll + 45, abs=0.01)
    mirrored = tab.corrections.pose().mirrored
    keys("Shift+F")
    assert tab.corrections.pose().mirrored != mirrored


def test_the_locator_and_the_curve_set_the_distance(qtbot, tab, show, section_at):
    show(section_at(off_by(distance=300)))
    plot, true_distance = tab.plane_page.similarity, pose_of(TRUTH, phantom_atlas()).distance
    qtbot.waitUntil(lambda: len(plot.curve.getData()[0]) > 0, timeout=60_000)
    distances, scores = plot.curve.getData()
    assert distances[scores.argmax()] == pytest.approx(true_distance, abs=40)
    plot.grab()
    peak = plot.plotItem.vb.mapViewToScene(QPointF(true_distance, 0.1))
    QTest.mouseClick(plot.viewport(), LEFT, pos=plot.mapFromScene(peak))
    assert tab.corrections.pose().distance == pytest.approx(true_distance, abs=25)

    locator = tab.plane_page.locator
    QTest.mouseClick(locator, LEFT, pos=locator.placed_panels()[0][1].center().toPoint())
    assert tab.corrections.pose().distance == pytest.approx(tab.state.atlas.centre_um[2], abs=30)


def test_a_piece_gets_a_plane_of_its_own(tab, show, section_at, mouse, keys):
    show(section_at(TRUTH))
    keys("C")
    mouse.drag(tab.views.section_canvas, (300, 300), (420, 300), (420, 420), (300, 420))
    keys("W", "W")
    inside, outside = tab.state.item.map([[360, 360], [500, 360]]) - TRUTH.forward(
        np.array([[360, 360], [500, 360]])
    )
    np.testing.assert_allclose(inside, (0, 0, 50), atol=1e-6)
    np.testing.assert_allclose(outside, 0, atol=1e-6)
    mouse.click(tab.views.section_canvas, (500, 360))
    assert tab.state.piece is None


def test_landmarks_place_a_section_that_has_no_result(tab, show, section_at, mouse, keys):
    show(section_at())
    start = tab.state.geometry.starting_transform(tab.state.item)
    keys("L")
    mouse.click(tab.views.section_canvas, (400, 300))
    mouse.click(tab.views.cut_canvas, (450, 380))
    np.testing.assert_allclose(tab.state.item.map([[410, 300]]), start([[460, 380]]), atol=1)


def test_a_locked_section_does_not_move(window, tab, show, section_at, mouse, keys):
    show(section_at(TRUTH, off_by(distance=500), locked=True))
    keys("W", "2", "M", "Shift+F")
    mouse.drag(tab.views.section_canvas, (450, 380), (500, 400))
    assert window.document.history.undo_name is None


def test_painting_damage_and_tissue_changes_the_masks(tab, show, section_at, mouse, keys):
    show(section_at(TRUTH))
    canvas = tab.views.section_canvas
    tissue, _ = tab.state.loader.masks(tab.state.item)
    scale = tissue.shape[1] / 900
    on = np.argwhere(tissue)[tissue.sum() // 2][::-1] / scale
    keys("B")
    mouse.drag(canvas, on, on + 20)
    keys("Shift+B")
    mouse.click(canvas, (60, 380))
    tissue, damage = tab.state.loader.masks(tab.state.item)
    at = tuple((on[::-1] * scale).astype(int))
    assert (tissue[at], damage[at]) == (False, True)
    assert tissue[round(380 * scale), round(60 * scale)]
    assert canvas.drawn("Tissue mask").isVisible()
    keys("V")
    assert not canvas.drawn("Tissue mask").isVisible()
