"""A study in the window: its tree, its specimens and its subjects."""

import datetime

import pytest
from PIL import Image
from PySide6.QtCore import QEvent
from PySide6.QtGui import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLineEdit

from registra.benchmarks.window_input import LEFT, drag_row
from registra.core.data.source import Source
from registra.core.project.project import Project
from registra.core.project.section import Section
from registra.core.project.specimen import Specimen
from registra.gui.retina.files.add_dialog import AddEyeDialog
from registra.gui.state.grouping import Heading

A, B, C = (Heading("specimen", name) for name in "ABC")
CONTROL = Heading("group", "control")


@pytest.fixture
def tab(window, settle):
    sections = [
        Section(id=f"{name}{n}", source=Source(path=f"/{name}/s{n}.png"), specimen=name, number=n)
        for name in "ABC"
        for n in (1, 2)
    ]
    window.document.reset(
        Project(sections=sections, specimens=[Specimen(name="A", group="control")])
    )
    settle()
    return window.pages.tab


def click_row(tree, key):
    QTest.mouseClick(tree.viewport(), LEFT, pos=tree.visualItemRect(tree.rows[key]).center())


def type_into(editor, text):
    editor.selectAll()
    QTest.keyClicks(editor, text)
    QTest.keyClick(editor, Qt.Key.Key_Return)


def test_dragging_regroups_specimens_and_moves_sections_with_undo(tab, window, keys):
    tree, start = tab.study.tree, window.document.project
    drag_row(tree, (C,), (CONTROL,))
    assert tab.state.selection.order == ["A1", "A2", "C1", "C2", "B1", "B2"]
    drag_row(tree, "B2", "A2")
    first = window.document.project.specimens[0]
    assert [s.id for s in window.document.project.sections_of(first)] == ["A1", "B2", "A2"]
    assert window.document.project.find("B2").number == 1.5
    keys("Ctrl+Z", "Ctrl+Z")
    assert window.document.project == start and (C,) in tree.rows


def test_renaming_in_place_never_pools_two_specimens(tab, window, keys, settle):
    for name, expected in (("a", "B"), ("<b>M2", "<b>M2")):
        click_row(tab.study.tree, (B,))
        assert tab.state.selection.ids == {"B1", "B2"}
        keys("F2")
        type_into(tab.study.tree.findChild(QLineEdit), name)
        for _ in range(3):
            settle()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        assert window.document.project.find("B1").specimen == expected
    assert window.document.history.undo_name == "Rename the specimen"


def test_search_narrows_the_tree_and_folds_outlast_an_edit(tab, asked):
    tree = tab.study.tree
    QTest.keyClicks(tab.study.search, "CONTROL s2")
    assert list(tree.rows) == [(CONTROL,), (CONTROL, A), "A2"]
    tab.study.search.clear()
    tree.set_folded(True)
    click_row(tree, (B,))
    asked.name = "Control"
    tab.study.set_group.trigger()
    assert (CONTROL, B) in tree.rows and not tree.rows[C,].isExpanded()


def test_each_dropped_folder_is_a_specimen(window, settle, tmp_path):
    for name in ("m1/s_s004.png", "m2/s_s004.png", "m2/s_s008.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.linear_gradient("L").save(tmp_path / name)
    window.open_paths([tmp_path / "m1", tmp_path / "m2"])
    settle()
    found = [(section.specimen, section.number) for section in window.document.project.sections]
    assert found == [("m1", 4), ("m2", 4), ("m2", 8)]


def test_a_visit_is_entered_when_adding_and_edited_later(
    retina, window, example_eye, keys, settle, asked, monkeypatch
):
    monkeypatch.setattr(retina.state, "register", lambda eyes: None)
    keys("Ctrl+I")
    dialog = window.findChild(AddEyeDialog)
    dialog.scan.setText(str(example_eye.source.path))
    dialog.photograph.setText(str(example_eye.fundus.path))
    for name, text in {"subject": "S01", "group": "sham", "date": "2024-03-31"}.items():
        QTest.keyClicks(dialog.visit.editors[name], text)
    dialog.ok.click()
    settle()
    type_into(retina.visit_page.editors["visit"], "month 6")
    type_into(retina.visit_page.editors["date"], "03/04/2024")
    first, added = retina.state.items()
    assert (first.subject, added.subject, added.visit) == ("", "S01", "month 6")
    assert added.date == datetime.date(2024, 3, 31) and "day/month" in asked[0]
    drag_row(retina.study.tree, first.id, retina.state.branches[added.id][:2])
    assert [window.document.project.group_of(eye) for eye in retina.state.items()] == ["sham"] * 2
