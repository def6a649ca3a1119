import json
import shutil

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from registra.core.atlas.pose import Pose, plane_at, standard_views
from registra.core.atlas.synthetic.phantom import example_plane, phantom_atlas
from registra.core.atlas.synthetic.phantom_anatomy import STRUCTURES
from registra.core.data.placement import Ticks
from registra.core.data.source import Source
from registra.core.geometry.pixels import pixel_grid

TRUTH = example_plane()
HEART = STRUCTURES.find("heart")
LEFT = Qt.MouseButton.LeftButton


def heart_pixels():
    pixels = pixel_grid((900, 760), (90, 76)).reshape(-1, 2)
    return pixels[
        STRUCTURES.covered_by([HEART.id])[phantom_atlas().labels_at(TRUTH.forward(pixels))]
    ]


def click_box(tree, row, column):
    cell = tree.visualRect(tree.indexFromItem(row, column))
    QTest.mouseClick(tree.viewport(), LEFT, pos=cell.adjusted(0, 0, 20 - cell.width(), 0).center())


def test_hovering_names_the_structure_in_both_views(tab, show, section_at, mouse):
    show(section_at(TRUTH))
    for canvas in (tab.views.section_canvas, tab.views.cut_canvas):
        mouse.move(canvas, np.median(heart_pixels(), axis=0))
        assert HEART.name in canvas.pointed_at
    assert "synthetic" in tab.views.cut_canvas.title


def test_a_drag_is_cut_in_a_hurry_and_its_end_with_care(tab, show, section_at):
    show(section_at(TRUTH))
    slider = tab.plane_page.controls["pitch"].slider
    slider.setSliderDown(True)
    slider.setValue(slider.value() + 40)
    assert tab.views.cut.preview
    slider.setSliderDown(False)
    assert not tab.views.cut.preview
    drawn = tab.views.section_canvas.drawn("Outlines").segments
    assert len(drawn) > 100 and np.array_equal(drawn, tab.views.cut.outlines)


def test_the_views_zoom_together_and_blend(tab, show, section_at, mouse, keys, settle):
    show(section_at(TRUTH))
    section, cut = tab.views.section_canvas, tab.views.cut_canvas
    before = cut.per_screen_pixel()
    mouse.wheel(section, (300, 300), 3)
    assert cut.per_screen_pixel() < 0.6 * before
    np.testing.assert_allclose(cut.to_screen([300, 300]), section.to_screen([300, 300]), atol=2)
    keys("T", "H")
    assert not cut.isVisible()
    assert "synthetic" in section.title
    assert section.drawn("Blended atlas").opacity() == 0.5
    assert section.colour_bar
    assert section.score == f"Likeness (SSIM) {tab.views.score:.2f}"
    assert section.drawn("SSIM map").image[..., 3].mean() > 20
    keys("I")
    settle()
    assert section.width() * section.height() > 0.7 * 1366 * 768


def test_a_searched_structure_is_ticked_present_absent_or_unknown(tab, show, section_at, settle):
    show(section_at(manual=section_at(TRUTH).base))
    page = tab.ticks_page
    tab.pages.show_page(page)
    QTest.keyClicks(page.search, "HEAR")
    assert page.tree.topLevelItemCount() == 1
    for column, expected in (
        (1, Ticks(present=[HEART.id])),
        (2, Ticks(absent=[HEART.id])),
        (2, Ticks()),
        (1, Ticks(present=[HEART.id])),
    ):
        click_box(page.tree, page.rows[HEART.id], column)
        settle()
        assert tab.state.item.ticks == expected
    assert page.rows[HEART.id].checkState(2) == Qt.CheckState.Unchecked
    lit = tab.views.section_canvas.drawn("Ticked structures").image[..., 3] > 0
    centre = (np.argwhere(lit).mean(axis=0)[::-1] + 0.5) * 900 / lit.shape[1]
    np.testing.assert_allclose(centre, heart_pixels().mean(axis=0), atol=4)


def test_left_and_right_swap_for_one_section_or_all(tab, show, section_at, example, tmp_path):
    folder = shutil.copytree(example[0], tmp_path / "symmetric")
    metadata = json.loads((folder / "metadata.json").read_text())
    (folder / "metadata.json").write_text(json.dumps(metadata | {"symmetric": True}))
    coronal = plane_at(Pose(standard_views(phantom_atlas())[0], 1500), phantom_atlas(), (900, 760))
    show(section_at(coronal, accepted=True), section_at(coronal, id="t"), atlas=folder)

    def leftmost():
        return min(tab.views.section_canvas.sides, key=lambda mark: mark[0][0])[1]

    assert leftmost() == "L"
    tab.commands.swap.trigger()
    assert (leftmost(), tab.state.item.accepted) == ("R", True)
    tab.commands.swap_all.trigger()
    assert [section.flipped for section in tab.state.items()] == [False, True]


def test_contrast_and_pixel_size_are_set_once_for_a_series(tab, show, section_at, settle):
    show(section_at(TRUTH), section_at(id="t"))
    page = tab.image_page
    tab.pages.show_page(page)
    page.channels.together.white.setValue(100)
    page.pixel_size.selectAll()
    QTest.keyClicks(page.pixel_size, "5.4\r")
    settle()
    for section in tab.state.items():
        assert (section.contrast, section.channel, section.pixel_um) == ((0, 0.25), None, 5.4)
    assert np.median(tab.state.loader.pixels) == 255


def test_an_unreadable_section_is_named_and_blocks_no_other(
    tab, show, section_at, keys, settle, tmp_path
):
    (tmp_path / "cut-off.png").write_bytes(b"\x89PNG\r\n")
    show(section_at(TRUTH, source=Source(path=tmp_path / "cut-off.png")), section_at(TRUTH, id="t"))
    assert "cut-off.png" in tab.state.loader.problem
    assert tab.views.cut_canvas.drawn("Outlines") is not None
    keys("PgDown")
    settle()
    assert tab.views.score > 0.3
