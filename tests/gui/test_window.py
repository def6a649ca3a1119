from collections import Counter

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMenu, QMessageBox, QTreeWidget

from registra.benchmarks.random_user import RandomUser
from registra.benchmarks.window_input import settle as settled
from registra.benchmarks.window_random import small_study, undo_all
from registra.core.io.tables.reading import read_table
from registra.core.project.annotation import Annotation
from registra.core.project.project import Project
from registra.core.project.storage import load_project, save_project
from registra.core.workflows.examples import example_project
from registra.gui.panels.export_dialog import ExportDialog
from registra.gui.retina.retina_tab import RetinaTab
from registra.gui.widgets import dialogs, theme
from registra.gui.window import help
from registra.gui.window.main_window import MainWindow


def test_the_welcome_offers_own_files_and_recent_projects(
    window, example_eye, settle, keys, tmp_path, monkeypatch
):
    path, welcome = tmp_path / "eyes.registra", window.welcome
    monkeypatch.setattr(dialogs, "choose_new_file", lambda *_: path)
    window.document.commit("Add", Project(eyes=[example_eye]))
    keys("Ctrl+S", "Ctrl+N")
    window.start([])
    settle()
    assert welcome.isVisible() and not window.document.project.items
    row = welcome.recent.visualItemRect(welcome.recent.topLevelItem(0))
    QTest.mouseClick(welcome.recent.viewport(), Qt.MouseButton.LeftButton, pos=row.center())
    settle()
    assert window.pages.tabs[1].isVisible() and window.document.path == path

    window.menus.welcome.trigger()
    QTest.mouseClick(welcome.back, Qt.MouseButton.LeftButton)
    assert window.pages.tabs[1].isVisible()
    window.menus.welcome.trigger()
    for title, beginning in welcome.buttons:
        tab = next(tab for tab in window.pages.tabs if tab.title == title)
        assert beginning == "example" or beginning in tab.beginnings
    asked = []
    monkeypatch.setattr(dialogs, "choose_folder", lambda _, title: asked.append(title))
    QTest.mouseClick(welcome.buttons["Atlas", "folder"], Qt.MouseButton.LeftButton)
    assert window.pages.tabs[0].isVisible() and asked == ["Add a folder of sections"]


def test_the_first_window_is_no_larger_than_its_screen(window):
    first = MainWindow(list)
    room = first.screen().availableSize()
    assert first.width() <= room.width() and first.height() <= room.height() - 30
    first.shut_down()
    first.deleteLater()


def test_the_examples_are_no_work_and_random_actions_on_them_undo(window, settle, tmp_path):
    window.files.example()
    settle()
    for tab in window.pages.tabs:
        window.pages.setCurrentWidget(tab)
        settle()
        assert (
            "synthetic" in tab.state.label(tab.state.item)
            and tab.state.item.verdict().status == "ok"
        )
    assert window.windowTitle() == "Synthetic examples – Registra"
    assert window.document.history.undo_name is None
    assert example_project() == window.document.committed  # the next start solves nothing

    start = small_study(window.document.committed, window.document.committed.with_only(()))
    window.document.reset(start, saved=False)
    user = RandomUser(window, seed=1)
    for done in range(400):
        if done >= 60 and window.document.history.undo_count > 8:  # Few controls make an edit.
            break
        user.act()
        window.worker.cancel()  # the benchmark lets jobs run, which takes minutes
    user.stop()
    save_project(window.document.committed, tmp_path / "end.registra")
    assert load_project(tmp_path / "end.registra") == window.document.committed
    assert len(undo_all(window)) > 5 and window.document.committed == start


@pytest.mark.parametrize("index", [0, 1])
def test_no_key_has_two_meanings_and_the_sheet_lists_each(window, keys, index):
    keys(f"Ctrl+{index + 1}")
    menus = [entry.menu() for entry in window.menuBar().actions() if entry.isVisible()]
    listed = [key for menu in menus if isinstance(menu, QMenu) for _, key in help.shortcuts(menu)]
    assert [key for key, count in Counter(listed).items() if count > 1] == []
    keys("L", "F1")
    assert [tab.toolbox.tool.name == "Landmarks" for tab in window.pages.tabs] == [
        not index,
        bool(index),
    ]
    sheet = window.findChildren(QTreeWidget)[-1]
    groups = map(sheet.topLevelItem, range(1, sheet.topLevelItemCount()))
    assert [
        group.child(row).text(1) for group in groups for row in range(group.childCount())
    ] == listed


def test_the_about_box_says_what_it_is_not(window):
    help.show_about(window)
    assert "not a medical device" in window.findChild(QMessageBox).text()


def test_theme_colours_and_layout_are_remembered(retina, window, settle):
    window.appearance.themes["dark"].trigger()
    window.appearance.colour_blind.trigger()
    settle()
    assert window.palette().window().color().lightness() < 60
    vessels = retina.views.photograph.drawn("Photograph's vessels")
    assert tuple(vessels.lut[255]) == (0x56, 0xB4, 0xE9, 255)
    retina.views.setSizes([300, 100])
    window.close()
    theme.apply("light", False)
    again = MainWindow([RetinaTab])
    again.show()
    again.document.reset(window.document.committed)
    settled(again)
    left, right = again.pages.tab.views.sizes()
    assert left > right and theme.colour("ok") == "#0072b2"
    assert again.palette().window().color().lightness() < 60
    again.close()
    again.deleteLater()


def test_the_export_dialog_writes_the_selected_items_and_overwrites_no_folder(
    show_eyes, example_eye, window, keys, settle, tmp_path, monkeypatch
):
    mark = Annotation(name="drusen", shape="point", image="en_face", points=[(10, 20)])
    tab = show_eyes(*(example_eye.replace(id=name, annotations=[mark]) for name in "ab"))
    monkeypatch.setattr(dialogs, "choose_new_file", lambda *_: tmp_path / "marks.csv")
    monkeypatch.setattr(dialogs, "choose_folder", lambda *_: tmp_path)
    keys("PgDown", "Ctrl+E")
    dialog = window.findChild(ExportDialog)
    assert dialog.format.name == "report" and not dialog.options().identified
    dialog.list.setCurrentRow(0)
    assert dialog.format.needs and not dialog.ok.isEnabled()
    dialog.reject()
    (tmp_path / "annotations-geojson").mkdir()
    for name in ("annotations", "annotations-geojson"):
        ExportDialog(tab.state, tab, name, tab.state.selection.items).ok.click()
    settle()
    table = read_table(tmp_path / "marks.csv", "item", described="item")
    assert table.texts(table.find("item")) == ["b"]
    assert not any((tmp_path / "annotations-geojson").iterdir())
    assert any((tmp_path / "annotations-geojson-2").glob("*.geojson"))
