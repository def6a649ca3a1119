"""docs/study-tutorial.md, followed with the mouse from the folders to the three pictures.

To be quick it takes one section of six animals, and their true planes stand in for the search.
"""

import warnings

import numpy as np
from PIL import Image
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest

from registra.core.atlas.synthetic.phantom_study import CELL_UM, CELLS_PER_MM2, EFFECTS
from registra.core.data.placement import Placement
from registra.core.data.verdict import Verdict
from registra.core.io.atlases import open_atlas
from registra.core.workflows import sections as section_jobs
from registra.core.workflows.example_study import write_study
from registra.gui.atlas.results.groups_dialog import GroupsDialog
from registra.gui.widgets import dialogs

LEFT, KEYS = Qt.MouseButton.LeftButton, Qt.KeyboardModifier
HINDBRAIN, LIVER = 16, 42


def drop(qapp, target, paths):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
    details = Qt.DropAction.CopyAction, data, LEFT, KEYS.NoModifier
    with warnings.catch_warnings(action="ignore"):  # Older Qt has only this deprecated form.
        qapp.sendEvent(target, QDragEnterEvent(target.rect().center(), *details))
    qapp.sendEvent(target, QDropEvent(QPointF(target.rect().center()), *details))


def click_tab(tabs, title):
    index = [tabs.tabText(each) for each in range(tabs.count())].index(title)
    QTest.mouseClick(tabs.tabBar(), LEFT, pos=tabs.tabBar().tabRect(index).center())


def click_row(tree, row, keys=KEYS.NoModifier):
    tree.scrollToItem(row)
    QTest.mouseClick(tree.viewport(), LEFT, keys, tree.visualItemRect(row).center())


def place(tab, settle):
    (place_all,) = (
        each for each in tab.run_all_action.associatedObjects() if each.inherits("QToolButton")
    )
    QTest.mouseClick(place_all, LEFT)
    settle()


def detect_cells(tab, settle):
    page = tab.cells_page
    click_tab(tab.pages, "Cells")
    settle()
    QTest.keyClick(page.channel, Qt.Key.Key_Down)
    for field, text in ((page.name.lineEdit(), "c-Fos"), (page.diameter, f"{CELL_UM:g}")):
        field.selectAll()
        QTest.keyClicks(field, text)
        QTest.keyClick(field, Qt.Key.Key_Return)
    QTest.mouseClick(page.detect["Study"], LEFT)
    settle()


def test_from_folders_to_a_bar_chart_a_heat_map_and_a_3d_picture(
    window, tab, example, qapp, settle, asked, monkeypatch, tmp_path
):
    truth = write_study(tmp_path / "study", open_atlas(example[0]))
    planes = {each.source.path.name: each.manual for each in truth.sections}
    for path in {*tmp_path.glob("study/*/*_s01.tif"), *tmp_path.glob("study/*-4/*")}:
        path.unlink()
    monkeypatch.setattr(
        section_jobs,
        "place_section",
        lambda section, *_: Placement(
            transform=planes[section.source.path.name], verdict=Verdict(status="ok")
        ),
    )
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)
    monkeypatch.setattr(dialogs, "choose_new_file", lambda _, __, name: tmp_path / name)
    monkeypatch.setattr(dialogs, "choose_folder", lambda *_: tmp_path / "study")

    window.show_welcome()
    QTest.mouseClick(window.welcome.buttons["Atlas", "folder"], LEFT)
    settle()
    drop(qapp, tab.canvases[0].viewport(), [example[0]])
    settle()
    place(tab, settle)
    detect_cells(tab, settle)
    click_tab(window.pages, "Atlas results")
    settle()

    board = tab.results.board
    QTest.mouseClick(board.choices.set_groups, LEFT)
    dialog = board.findChild(GroupsDialog)
    for specimen, box in dialog.boxes.items():
        QTest.keyClicks(box.lineEdit(), specimen.split("-")[0])
    QTest.mouseClick(dialog.ok, LEFT)
    settle()
    click_row(board.panel.table, board.panel.table.rows[HINDBRAIN])
    settle()
    results, bars = board.state.results, board.view.canvas.rendering.figure.axes[0].patches
    planted = np.array([1, EFFECTS["hindbrain"]]) * CELLS_PER_MM2
    np.testing.assert_allclose([bar.get_height() for bar in bars], planted, rtol=0.25)
    q = {key: results.comparison.q[results.regions.row_of(key), 0] for key in (HINDBRAIN, LIVER)}
    assert q[HINDBRAIN] < 0.05 < q[LIVER] and results.measure_name == "c-Fos per mm²"
    QTest.mouseClick(board.view.save_buttons["png"], LEFT)

    click_row(board.panel.table, board.panel.table.rows[LIVER])
    click_tab(board.views, "Heat map")
    settle()
    canvas = board.view.canvas
    difference = 2 * len(canvas.request.slices)
    pixels = np.asarray(canvas.rendering.figure.axes[difference].images[0].get_array(), int)
    reddest = np.argwhere((pixels[..., 1] < 40) & (pixels[..., 0] > 90)).mean(axis=0)[::-1]
    QTest.mouseClick(canvas, LEFT, pos=canvas.position_of(difference, reddest).toPoint())
    assert board.state.chosen_ids == (HINDBRAIN,)
    QTest.mouseClick(board.view.save_buttons["png"], LEFT)

    click_tab(board.views, "3D")
    settle()
    QTest.mousePress(board.view.canvas, LEFT, pos=QPoint(200, 200))
    QTest.mouseMove(board.view.canvas, QPoint(260, 210))
    QTest.mouseRelease(board.view.canvas, LEFT, pos=QPoint(260, 210))
    assert {"hindbrain", "c-Fos, control", "c-Fos, treated"} <= {
        title for title, _ in board.view.canvas.scene.legend()
    }
    QTest.mouseClick(board.view.save, LEFT)
    settle()
    pictures = list(tmp_path.glob("*.png"))
    assert not asked and len(pictures) == 3
    for path in pictures:
        with Image.open(path) as picture:
            assert np.asarray(picture.convert("L")).std() > 10
