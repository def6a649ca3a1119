"""What a click may change, and what it may not."""

import numpy as np
import pytest
import tifffile
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from registra.core.atlas.synthetic import phantom
from registra.core.atlas.ticks import visible_structures
from registra.core.data.placement import Ticks
from registra.core.data.source import Source
from registra.core.io.atlases import open_atlas
from registra.core.project.section import Section
from registra.core.workflows.sections import place
from registra.gui.atlas.pages.ticks_page import PRESENT

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture(scope="module")
def section(example):
    return place(Section(id="s", source=Source(path=example[1])), open_atlas(example[0]), None)


def choose(box, row):
    QTest.mouseClick(box, LEFT)
    view = box.view()
    at = view.visualRect(box.model().index(row, 0)).center()
    QTest.mouseMove(view.viewport(), at + QPoint(20, 0))
    QTest.mouseMove(view.viewport(), at)
    QTest.mouseClick(view.viewport(), LEFT, pos=at)
    assert box.currentIndex() == row


def tick(tab, name):
    page = tab.ticks_page
    tab.pages.show_page(page)
    page.search.setText(name)
    index = page.tree.indexFromItem(page.rows[phantom.STRUCTURES.find(name).id], PRESENT)
    cell = page.tree.visualRect(index)
    QTest.mouseClick(page.tree.viewport(), LEFT, pos=QPoint(cell.left() + 9, cell.center().y()))
    QApplication.processEvents()


def test_looking_at_a_channel_leaves_the_next_series_fit_alone(tab, show, section, keys, settle):
    def refitted(hidden):
        show(section.replace(number=1), section.replace(id="t", number=2), series=True)
        tab.pages.show_page(tab.image_page)
        for row in tab.image_page.channels.rows[:hidden]:
            row.switch.click()
        keys("Shift+U", "Shift+O", ",")
        keys("PgDown", "PgUp")
        settle()
        tab.commands.fit_series.trigger()
        settle()
        assert tab.state.item.automatic != section.automatic
        return [each.automatic for each in tab.state.items()]

    assert refitted(0) == refitted(2)
    assert [look.shown for look in tab.state.item.looks] == [False, False, True]


def test_placing_by_a_channel_places_again_in_one_step(tab, show, section, keys, settle):
    show(section, section.replace(id="t", accepted=True))
    tab.pages.show_page(tab.image_page)
    choose(tab.image_page.channel, 2)
    settle()
    free, accepted = tab.state.items()
    assert free.base != section.base
    assert free.base == place(section.replace(channel=1), tab.state.atlas, None).base
    assert accepted.automatic == section.automatic
    keys("Ctrl+Z")
    assert tab.state.item == section


def test_the_status_follows_the_pixel_size(tab, show, section, settle):
    show(section)
    tab.pages.show_page(tab.image_page)
    for typed, status in (("20", "check"), ("5.4", "ok")):
        tab.image_page.pixel_size.selectAll()
        QTest.keyClicks(tab.image_page.pixel_size, typed + "\r")
        settle()
        assert (tab.state.item.verdict().status, tab.state.item.base) == (status, section.base)


def test_a_look_gives_a_result_no_pixel_size(tab, show, section, tmp_path):
    path, pixels = tmp_path / "scaled.tif", phantom.example_section()
    tifffile.imwrite(path, pixels, resolution=(500, 500), resolutionunit="CENTIMETER")
    show(section.replace(source=Source(path=path)))
    assert (tab.state.loader.picture.pixel_um, tab.state.item.pixel_um) == (20, None)


def test_a_contradicting_tick_ends_ok_at_once_and_survives_a_look(tab, show, section, settle):
    show(section.replace(accepted=True))
    tick(tab, "eye")
    assert tab.state.item.verdict().status == "check"
    QTest.keyClick(tab.image_page.channels.together.white, Qt.Key.Key_Left)
    settle()
    (eye,) = tab.state.item.ticks.present
    assert "lacks what is ticked as present: eye" in tab.state.item.verdict().message
    assert "lacks" in tab.ticks_page.summary.text()
    assert eye in visible_structures(tab.state.atlas, tab.evidence.candidates.cards[1].offer.plane)
    QTest.mouseClick(tab.ticks_page.clear_button, LEFT)
    settle()
    # A search that ticks start has no input hash, so that a command places the section again.
    assert tab.state.item.automatic == section.automatic.replace(input_hash="")


def test_a_dragged_landmark_is_judged(tab, show, section, keys, mouse, settle):
    show(section)
    ssim = tab.views.score
    keys("L")
    for pixels, status in ((8, "ok"), (93, "check")):
        mouse.drag(tab.views.section_canvas, (450, 380), (450 + pixels, 380))
        settle()
        assert tab.state.item.judgement and status in tab.verdict_bar.badge.text()
        assert tab.views.score < ssim
        assert "before your corrections" in tab.evidence.title.text()
        keys("Ctrl+Z")
        assert "ok" in tab.verdict_bar.badge.text()


def test_refine_keeps_and_honours_landmarks_and_ticks(tab, show, section, keys, mouse, settle):
    ticks = Ticks(present=(phantom.STRUCTURES.find("heart").id,))
    show(section.replace(ticks=ticks))
    keys("W", "W", "W", "W", "L")
    mouse.drag(tab.views.section_canvas, (450, 380), (460, 385))
    (pair,) = tab.state.item.landmarks
    before = tab.state.item.manual
    keys("R")
    settle()
    assert tab.state.item.manual != before
    assert (tab.state.item.landmarks, tab.state.item.ticks) == ((pair,), ticks)
    np.testing.assert_allclose(tab.state.item.map([pair.source])[0], pair.target, atol=1)
