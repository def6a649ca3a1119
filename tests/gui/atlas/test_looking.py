"""What changes the picture, and so must change nothing else."""

import numpy as np
import pytest
import tifffile
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from registra.core.atlas.pose import Pose, plane_at, pose_of, standard_views
from registra.core.atlas.synthetic.phantom import example_plane, phantom_atlas
from registra.core.atlas.synthetic.phantom_anatomy import STRUCTURES
from registra.core.data.source import Source
from registra.core.geometry.transform import flat_section
from registra.core.project.storage import load_project, save_project

TRUTH = example_plane()
HEART = STRUCTURES.find("heart")
LEFT = Qt.MouseButton.LeftButton


def seen(canvas, xy):
    x, y = canvas.to_screen(xy).astype(int).tolist()
    return canvas.grab().toImage().pixelColor(x, y).getRgb()[:3]


@pytest.fixture
def three_channels(tmp_path):
    """Each channel lights one third of a picture, at a half and at all of its range."""
    pixels = np.zeros((3, 120, 300), np.uint16)
    for index, channel in enumerate(pixels):
        channel[20:60, 100 * index + 10 : 100 * index + 90] = 1000
        channel[60:100, 100 * index + 10 : 100 * index + 90] = 2000
    tifffile.imwrite(tmp_path / "three.tif", pixels, imagej=True, metadata={"axes": "CYX"})
    return {"source": Source(path=tmp_path / "three.tif"), "size": (300, 120)}


def test_each_channel_has_its_own_colour_contrast_and_switch(
    tab, show, section_at, three_channels, settle, keys, tmp_path
):
    show(section_at(**three_channels), section_at(id="t", **three_channels))
    tab.pages.show_page(tab.image_page)
    first, second, third = tab.image_page.channels.rows
    QTest.mouseClick(first.switch, LEFT, pos=first.switch.rect().topLeft() + 8 * QPoint(1, 1))
    next(each for each in second.colour.menu().actions() if each.text() == "Red").trigger()
    third.levels.white.setValue(141)
    keys("PgDown")
    settle()
    off, red, bright = (seen(tab.views.section_canvas, (x, 40)) for x in (50, 150, 250))
    assert off == (0, 0, 0) and bright == pytest.approx((0, 128, 255), abs=2)
    assert red == pytest.approx((128, 0, 0), abs=2)
    save_project(tab.state.document.committed, tmp_path / "p.registra")
    assert load_project(tmp_path / "p.registra").sections[0].looks == tab.state.item.looks
    QTest.mouseClick(tab.image_page.channels.reset, LEFT)
    settle()
    assert seen(tab.views.section_canvas, (50, 80)) == (255, 0, 255)


def test_an_upright_section_keeps_its_coordinates_and_its_tools(tab, show, section_at, keys, mouse):
    show(section_at(TRUTH))
    canvas, atlas, before = tab.views.section_canvas, tab.state.atlas, tab.state.item
    keys("O")
    colour = seen(canvas, (500, 130))
    keys("O", "Shift+U")
    assert tab.state.item is before and not tab.state.document.history.modified
    view = pose_of(TRUTH, atlas).view
    down = np.linalg.pinv(TRUTH.array()[:, :2]) @ view.down
    across, along = np.diff(canvas.to_screen([(0, 0), down]), axis=0)[0]
    assert abs(across) < 0.03 * along and abs(canvas.turn) > 20
    keys("O")
    assert seen(canvas, (500, 130)) == pytest.approx(colour, abs=40)
    keys("O", "P")
    mouse.click(canvas, (400, 300))
    assert tab.state.item.annotations[0].points[0] == pytest.approx((400, 300))
    assert tab.views.cut_canvas.to_screen((400, 300)) == pytest.approx(
        canvas.to_screen((400, 300)), abs=2
    )

    def on_screen():
        """Where some points of the atlas are drawn."""
        places = TRUTH.forward(np.array([(300.0, 250), (600, 250), (450, 550)]))
        return canvas.to_screen(tab.state.transform.inverse()(places))

    start = on_screen()
    keys("M")
    tab.corrections.nudge(0, 10)
    assert on_screen() - start == pytest.approx(np.tile((0, 10), (3, 1)), abs=0.1)
    box = tab.move_tool._visible_box()
    side = np.array([box[1, 0], box[:, 1].mean()])
    mouse.drag(canvas, *canvas.from_upright([side, side - (60, 0)]))
    moved = on_screen() - start - (0, 10)
    assert np.abs(moved[:, 1]).max() < 0.1 and (moved[:, 0] < -3).all()


def test_a_turned_view_pans_and_reads_its_detail_where_the_mouse_is(tab, show, section_at, mouse):
    show(section_at(TRUTH))
    canvas = tab.views.section_canvas
    tab.commands.upright.trigger()
    spot = canvas.to_screen((700, 200))
    mouse.wheel(canvas, (700, 200), 9)
    assert canvas.to_screen((700, 200)) == pytest.approx(spot, abs=0.1)
    goal = canvas.to_screen((690, 215))
    mouse.press(canvas, (700, 200))
    mouse.move(canvas, (690, 215), LEFT)
    assert canvas.to_screen((700, 200)) == pytest.approx(goal, abs=0.1)
    left, top, width, height = canvas.visible_region((900, 760))
    assert left < 700 < left + width and top < 200 < top + height and width < 300


def test_colours_outlines_and_names_follow_the_chosen_level(tab, show, section_at, keys, mouse):
    show(section_at(TRUTH))
    canvas, cut = tab.views.cut_canvas, tab.views.cut
    finest = max((STRUCTURES.at(i) for i in np.unique(cut.labels)[1:]), key=depth)
    rows, columns = np.nonzero(cut.labels == STRUCTURES.index(finest.id))
    row, column = rows[len(rows) // 2], columns[len(rows) // 2]
    spot = (np.array([column, row]) + 0.5) * 900 / cut.labels.shape[1] - 0.5
    keys("Shift+O")
    assert tuple(canvas.drawn("Atlas colours").image[row, column]) == (*finest.colour, 255)
    assert canvas.drawn("Atlas colours").image[0, 0, 3] == 0
    keys(*"," * depth(finest))
    coarse = STRUCTURES.lineage(finest.id)[1]
    assert tuple(canvas.drawn("Atlas colours").image[row, column, :3]) == coarse.colour
    assert len(canvas.drawn("Outlines").segments) < len(cut.outlines)
    mouse.move(tab.views.section_canvas, spot)
    name, atlas, *_, pixel = tab.views.section_canvas.pointed_at.split("\n")
    assert coarse.name in name and pixel == "Image: x {:.0f}, y {:.0f}".format(*spot)
    assert atlas == "Atlas: {:.0f}, {:.0f}, {:.0f} µm".format(*TRUTH.forward(spot[None])[0])


def depth(structure):
    return len(STRUCTURES.lineage(structure.id))


def test_an_atlas_is_browsed_with_no_section(tab, show, keys, mouse, settle):
    show()
    atlas, canvas, start = tab.state.atlas, tab.views.cut_canvas, tab.state.browsed.distance
    keys("W", "W")
    assert tab.plane_page.controls["distance"].field.value() == pytest.approx(start + 50, abs=0.5)
    tab.pages.show_page(tab.ticks_page)
    tab.ticks_page.tree.setCurrentItem(tab.ticks_page.rows[HEART.id])
    settle()
    inside = STRUCTURES.covered_by([HEART.id])[atlas.labels]
    axis = tab.state.browsed.view.axis
    areas = inside.sum(axis=tuple({0, 1, 2} - {axis}))
    assert tab.state.browsed.distance == 25 * areas.argmax()
    lit = np.argwhere(canvas.drawn("Ticked structures").image[..., 3])
    mouse.move(
        canvas, lit[len(lit) // 2, ::-1] * canvas.extent[0] / tab.views.flat_cut.grey.shape[1]
    )
    assert "heart" in canvas.pointed_at and canvas.isVisible()
    assert not tab.state.document.history.modified


def test_a_plane_has_one_distance_on_its_card_its_page_and_the_series_plot(tab, show, section_at):
    atlas = phantom_atlas()
    coronal = plane_at(Pose(standard_views(atlas)[0], 1500, 30, 20), atlas, (900, 760))
    fitted = section_at(coronal)
    shifted = flat_section(coronal.replace(origin=np.add(coronal.origin, 20).tolist()))
    fitted = fitted.replace(automatic=fitted.automatic.replace(transform=shifted))
    show(fitted, section_at(TRUTH, id="t"), section_at(TRUTH, id="u"))
    distance = pose_of(shifted.plane, atlas).distance
    assert abs(distance - 1500) > 1
    (card,) = tab.evidence.candidates.cards
    assert card.title == f"{distance:.0f} µm" == tab.plane_page.controls["distance"].field.text()
    assert tab.evidence.series.points.getData()[1][0] == pytest.approx(distance)
    assert card.offer.chance == fitted.verdict().confidence


def test_a_setting_goes_to_every_selected_specimen(tab, show, section_at, settle):
    show(*(section_at(id=name, specimen=name[0]) for name in ("a1", "a2", "b1", "b2", "c1")))
    tab.state.selection.choose("a1", ["b1"])
    tab.image_page.pixel_size.setValue(5)
    tab.evidence.is_series.click()
    tab.state.worker.cancel()
    settle()
    project = tab.state.document.committed
    assert [section.pixel_um for section in project.sections] == [5, 5, 5, 5, None]
    assert [each.name for each in project.specimens if each.series] == ["a", "b"]


def test_a_diameter_in_pixels_is_given_in_micrometres_too(tab, show, section_at, settle):
    show(section_at(TRUTH))
    tab.pages.show_page(tab.cells_page)
    for pixels, note in ((2, "about 11 µm"), (20, "Cells are smaller")):
        tab.cells_page.choices.change(diameter_px=pixels)
        assert note in tab.cells_page.size_note.text()


def test_a_new_project_keeps_no_numbers_of_the_last(tab, show, section_at, keys, mouse):
    show(section_at(TRUTH, pixel_um=5.4, number=7))
    mouse.move(tab.views.section_canvas, (450, 380))
    keys("Ctrl+N")
    assert {each.field.value() for each in tab.plane_page.controls.values()} == {0}
    assert (tab.image_page.pixel_size.text(), tab.image_page.facts.text()) == ("unknown", "")
    assert not (tab.views.section_canvas.pointed_at or tab.views.section_canvas.score)
    assert "Get an atlas" in tab.verdict_bar.message.text()


def test_a_new_window_starts_with_a_diameter_that_can_be_searched_for(window):
    choices = window.pages.tabs[0].cells_page.choices
    assert (choices.diameter_px, choices.previews_cells) == (10, False)
