import datetime
import re

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QHelpEvent
from PySide6.QtWidgets import QApplication, QToolTip, QWidget

from registra.core.data.source import Source
from registra.core.geometry.stages import Affine
from registra.core.project.annotation import Annotation
from registra.core.project.project import Project
from registra.gui.retina.grading.agreement_dialog import AgreementDialog
from registra.gui.retina.views import eye_layers as layers
from registra.gui.state.grader import Grader
from registra.gui.widgets import dialogs
from registra.gui.widgets.drawing.canvas import Canvas
from registra.gui.widgets.grader_name import remember_grader

SHIFT = Qt.KeyboardModifier.ShiftModifier


def square(left, top, side):
    return [(left, top), (left + side, top), (left + side, top + side), (left, top + side)]


def sizes(tab):
    table = tab.annotations_page.table
    rows = (row for row in range(table.rowCount()) if not table.isRowHidden(row))
    return [table.item(row, 1).text() for row in rows]


def enter(qtbot, field, text):
    field.selectAll()
    qtbot.keyClicks(field, text)
    qtbot.keyClick(field, Qt.Key.Key_Return)


@pytest.fixture
def visits(example_eye, tmp_path):
    """Three pictures of 20 µm a pixel. The later ones lie 10 and 20 pixels to the right."""
    (folder := tmp_path / "Jane Doe").mkdir()
    picture, images = Image.open(example_eye.fundus.path).resize((400, 400)), []
    for year in range(3):
        picture.save(path := folder / f"Doe-{year}.png")
        stage = Affine(matrix=((1, 0, 10 * year), (0, 1, 0)))
        transform = example_eye.automatic.transform.replace(stages=[stage])
        images.append(
            example_eye.replace(
                id=f"eye-00{year + 1}",
                source=Source(path=path),
                fundus=Source(path=folder / "Doe-0.png"),
                automatic=example_eye.automatic.replace(transform=transform, error_px=0.5),
                size=(400, 400),
                fundus_size=(400, 400),
                scan_mm=None,
                typed_um=None if year else 20,
                joins=True,
                is_picture=True,
                subject="S1",
                side="left",
                visit=f"year {year}",
                date=datetime.date(2020 + year, 1, 1),
            )
        )
    return images


def test_loops_and_strokes_add_cut_holes_and_undo(
    show_eyes, visits, window, mouse, keys, qtbot, asked, settle
):
    tab = show_eyes(visits[0])
    window.document.grader.is_asked, asked.name = False, "AB"
    picture = tab.views.photograph
    assert tab.views.en_face.isHidden() and picture.drawn(layers.POINTS) is None
    keys("H")
    assert tab.grade_page.isVisible()
    enter(qtbot, tab.grade_page.lesion_class.lineEdit(), "atrophy")
    mouse.drag(picture, *square(100, 100, 100))
    mouse.drag(picture, *square(120, 120, 50), modifiers=SHIFT)
    mouse.drag(picture, *square(300, 300, 5))
    first = tab.state.item.annotations[0]
    assert (first.image, first.grader, first.lesion_class) == ("en_face", "AB", "atrophy")
    assert len(first.holes) == 1 and first.drawn_at and sizes(tab) == ["3 mm²", "0.01 mm²"]
    asked.name = "never asked again"
    keys("U")
    radius = tab.toolbox.tool.radii(picture)[0]
    mouse.drag(picture, (190, 150), (260, 150))
    settle()
    added = (2 * radius * 60 + np.pi * radius**2 / 2) * 0.02**2
    assert tab.state.outlines.totals[0].area_mm2 == pytest.approx(3.01 + added, abs=0.002)
    assert (
        f"atrophy: {tab.state.outlines.totals[0].area_mm2:.3f} mm²" in tab.grade_page.totals.text()
    )
    keys("A")
    assert tab.state.item.accepted_by == "AB" and tab.state.item.accepted_at
    keys(*["Ctrl+Z"] * 4)
    assert sizes(tab) == ["4 mm²"]
    remember_grader(next_run := Grader(Project), window)
    assert next_run.name == "AB"


def test_extents_join_into_an_area_on_the_photograph(retina, mouse, keys, settle):
    keys("Y")
    settle()
    bscan = retina.views.bscan
    for _ in range(4):
        mouse.drag(bscan.canvas, (128, 60), (224, 70))
        keys("Down")
    keys("Up")
    mouse.click(bscan.canvas, (150, 60), SHIFT)
    settle()
    assert sizes(retina) == ["1.5 mm"] * 3
    x, y = retina.views.photograph.drawn(f"{layers.EXTENTS}/#00e5ff").getData()
    assert (np.nanmin(x), np.nanmax(y)) == pytest.approx((360 + 1.7 * 128, 370 + 5 * 66.5))
    assert retina.state.outlines.totals[0].area_mm2 == pytest.approx(1.5 * 3 * 6 / 128, rel=0.001)


def test_an_outline_shows_on_the_next_visit_and_a_copy_counts_once_confirmed(
    show_eyes, visits, window, mouse, keys, settle
):
    tab = show_eyes(*visits)
    keys("H")
    mouse.drag(tab.views.photograph, *square(100, 100, 50))
    tab.grade_page.copy.click()
    settle()
    assert tab.state.item.id == "eye-002" and tab.views.large is tab.views.en_face
    x, _ = tab.views.en_face.drawn(f"{layers.OTHER_VISITS}/#00e5ff").getData()
    (copy,) = tab.state.item.annotations
    assert np.nanmin(x) == pytest.approx(90) == min(copy.points)[0]
    assert "not measured" in tab.grade_page.totals.text()
    tab.grade_page.confirm.click()
    settle()
    assert "1.000 mm²" in tab.grade_page.totals.text()
    mouse.drag(tab.views.photograph, *square(200, 200, 50))
    assert len(tab.state.item.annotations) == 1 and "matched to" in window.status.text.text()


def everything_shown(window, tab):
    texts = [window.windowTitle()]
    for widget in window.findChildren(QWidget):
        texts += [widget.toolTip()]
        if isinstance(widget, Canvas):
            texts += [widget.title, widget._message]
        elif callable(getattr(widget, "text", None)) and not widget.isWindow():
            texts += [widget.text()]
    tree, table = tab.study.tree, tab.annotations_page.table
    spot = tree.visualItemRect(tree.rows[tab.state.item.id]).center()
    QApplication.sendEvent(tree.viewport(), QHelpEvent(QEvent.Type.ToolTip, spot, spot))
    cells = (table.item(r, c) for r in range(table.rowCount()) for c in range(table.columnCount()))
    labels = map(tab.state.label, tab.state.items())
    return " ".join([*texts, QToolTip.text(), *(cell.text() for cell in cells), *labels])


def test_a_blind_grader_sees_no_outline_or_file_name_and_is_then_compared(
    show_eyes, visits, window, mouse, keys, asked, settle, tmp_path
):
    first = Annotation(
        name="Secret", shape="polygon", image="en_face", points=square(100, 100, 100), grader="AB"
    )
    lost = visits[2].replace(id="eye-004", source=Source(path=tmp_path / "Jane Doe" / "Doe-9.png"))
    tab = show_eyes(*(each.replace(annotations=[first]) for each in visits), lost)
    window.document.mark_saved(tmp_path / "Jane Doe" / "Doe.registra")
    assert all(word in everything_shown(window, tab) for word in ("Doe", "Secret", "4.000 mm²"))
    asked.name = "CD"
    tab.grade_page.blind.click()
    for image, width in zip((*visits, lost), (100, 90, 80, None), strict=True):
        tab.state.selection.choose(image.id)
        window.document.edit("Lock", image.id, locked=True)
        keys("H", "O")
        settle()
        canvas = tab.views.large
        mouse.click(canvas, (50, 50))
        assert "locked" in window.status.text.text()
        shown = everything_shown(window, tab)
        assert not re.findall(".{0,40}(?:Doe|Secret|4.000 mm²).{0,20}", shown)
        assert not canvas.drawn("Annotations/0")
        assert all(each.outline.grader == "CD" for each in tab.state.outlines.carried)
        if width:
            keys("H")
            mouse.drag(canvas, (100, 100), (100 + width, 100), (100 + width, 200), (100, 200))
            assert tab.state.item.annotations[0] == first and len(sizes(tab)) == 1
    assert not window.menus.export.isEnabled() and not tab.grade_page.compare.isEnabled()
    tab.grade_page.blind.click()
    tab.grade_page.compare.click()
    settle()
    summary = window.findChild(AgreementDialog).summary.text()
    assert f"Dice: {(1 + 180 / 190 + 160 / 180) / 3:.3f}" in summary
    assert "-0.400 mm² on average" in summary and "-1.184 to +0.384" in summary


def test_another_graders_outline_cannot_be_changed(show_eyes, visits, window, mouse, keys):
    theirs = Annotation(
        name="A", shape="polygon", image="en_face", points=square(100, 100, 100), grader="AB"
    )
    tab = show_eyes(visits[0].replace(annotations=[theirs]))
    window.document.grader.set("CD", False)
    tab.annotations_page.table.selectRow(0)
    keys("Del", "H")
    mouse.drag(tab.views.photograph, *square(90, 90, 50), modifiers=SHIFT)
    keys("N")
    mouse.drag(tab.views.photograph, (100, 100), (50, 50))
    assert tab.state.item.annotations[0] == theirs and tab.state.item.annotations[1].shape == "line"


def test_one_scale_serves_every_image_and_says_what_it_is(
    show_eyes, visits, window, mouse, keys, qtbot, settle
):
    outline = Annotation(name="A", shape="polygon", image="en_face", points=square(100, 100, 50))
    tab = show_eyes(visits[0], visits[1].replace(annotations=[outline]))
    tab.state.selection.choose("eye-002")
    settle()
    scale = tab.eye_page.scale
    assert sizes(tab) == ["1 mm²"] and "typed 20 µm" in tab.grade_page.scale.text()
    tab.pages.show_page(scale)
    scale.source.setCurrentIndex(scale.source.findData("typed"))
    scale.source.activated.emit(scale.source.currentIndex())
    enter(qtbot, scale.pixel_um, "30")
    assert sizes(tab) == ["2.25 mm²"] and [e.typed_um for e in tab.state.items()] == [None, 30]
    enter(qtbot, scale.axial_mm, "245")
    assert "was not used" in window.status.text.text() and sizes(tab) == ["2.25 mm²"]
    enter(qtbot, scale.axial_mm, "26,724")  # 10% more than the usual eye, behind the nodal point
    assert sizes(tab) == ["2.72 mm²"] and "axial length of 26.724" in scale.summary.text()
    keys("Ctrl+Z", "O")
    scale.source.setCurrentIndex(scale.source.findData("disc"))
    scale.source.activated.emit(scale.source.currentIndex())
    assert sizes(tab) == ["2,500 px²"] and "Press O" in scale.summary.text()
    mouse.click(tab.views.photograph, (300, 200))
    mouse.click(tab.views.photograph, (65, 200), SHIFT)
    assert sizes(tab)[0].endswith("mm² (rough)")
    tab.state.selection.choose("eye-001")
    settle()
    mouse.drag(tab.views.photograph, (300, 200), (310, 200))
    assert [each.fovea for each in tab.state.items()] == [pytest.approx((310, 200)), None]


def test_a_mask_becomes_an_outline_with_its_hole(
    show_eyes, visits, keys, settle, tmp_path, monkeypatch
):
    mask = np.zeros((400, 400), np.uint8)
    mask[100:200, 100:200], mask[120:170, 120:170] = 255, 0
    Image.fromarray(mask).save(path := tmp_path / "mask.png")
    monkeypatch.setattr(dialogs, "choose_files", lambda *_: [path])
    tab = show_eyes(visits[0])
    tab.grade_page.masks.click()
    settle()
    assert sizes(tab) == ["3 mm²"] and tab.state.item.annotations[0].origin == "imported"
    keys("Ctrl+Z")
    assert not sizes(tab)
