"""The page of results, on a part of the synthetic study with its planted cells."""

import csv

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from registra.core.io.atlases import open_atlas
from registra.core.project.project import Project
from registra.core.project.tissue_mask import TissueMask
from registra.core.workflows.example_study import write_study
from registra.gui.atlas.results.groups_dialog import GroupsDialog
from registra.gui.atlas.results.highlight import LAYER
from registra.gui.atlas.results.table_panel import RenameDialog
from registra.gui.widgets import dialogs

LEFT = Qt.MouseButton.LeftButton
HINDBRAIN, HEART, LIVER = 16, 41, 42


@pytest.fixture(scope="module")
def study(example, tmp_path_factory):
    project = write_study(tmp_path_factory.mktemp("study"), open_atlas(example[0]))
    return project.with_only(
        each.replace(tissue=TissueMask.of(np.ones((2, 2), bool), each.source, None))
        for each in project.sections
        if each.number == 2 and not each.specimen.endswith("4")
    )


def click_tab(tabs, title):
    index = [tabs.tabText(each) for each in range(tabs.count())].index(title)
    QTest.mouseClick(tabs.tabBar(), LEFT, pos=tabs.tabBar().tabRect(index).center())


def click_row(table, key, keys=Qt.KeyboardModifier.NoModifier):
    table.scrollToItem(table.rows[key])
    QTest.mouseClick(table.viewport(), LEFT, keys, table.visualItemRect(table.rows[key]).center())


def cells_of(table, key):
    titles = map(table.headerItem().text, range(table.columnCount()))
    return {title: table.rows[key].text(index) for index, title in enumerate(titles)}


@pytest.fixture
def board(window, tab, study, settle):
    window.document.reset(study)
    click_tab(window.pages, "Atlas results")
    settle()
    return tab.results.board


def test_the_table_leads_to_the_plot_and_to_the_structure_on_a_section(board, tab, window, settle):
    table = board.panel.table
    assert 22 not in table.rows and table.rows[HINDBRAIN].parent().text(0) == "brain"
    assert not tab.menu.menuAction().isVisible()  # Its keys would move a section unseen.
    click_row(table, HEART)
    settle()
    assert cells_of(table, HEART)["Difference"].startswith("−")
    assert board.view.canvas.rendering.figure.get_suptitle() == "heart"
    assert board.strip.count() == 6
    at = board.strip.visualItemRect(board.strip.item(1)).center()
    QTest.mouseClick(board.strip.viewport(), LEFT, pos=at)
    QTest.mouseDClick(board.strip.viewport(), LEFT, pos=at)
    settle()
    assert window.pages.currentWidget() is tab and tab.state.item.specimen == "treated-1"
    assert tab.views.section_canvas.drawn(LAYER).isVisible()


def test_a_dot_leads_to_its_animal_and_the_figures_follow_edits(board, window, study, settle):
    table, canvas, section = board.panel.table, board.view.canvas, study.sections[3]
    click_row(table, HINDBRAIN)
    settle()
    (dot,) = (d for d in canvas.rendering.figure.axes[0].lines if d.get_label() == "treated-1")
    QTest.mouseClick(canvas, LEFT, pos=canvas.position_of(0, dot.get_xydata()[0]).toPoint())
    atlas = board.state.atlas
    labels = atlas.labels_at(section.map(section.point_sets[0].xy))
    planted = (atlas.structures.ids[labels] == HINDBRAIN).sum()
    assert cells_of(table, HINDBRAIN)["Cells"] == str(planted)
    window.document.edit("Doubt it", section.id, accepted=False)
    settle()
    assert cells_of(table, HINDBRAIN)["Doubtful"] == "100%" and "not ok" in board.notes.text()
    board.choices.without_doubtful.click()
    board.choices.specimen.setCurrentIndex(0)
    settle()
    assert cells_of(table, HINDBRAIN)["treated (n)"].endswith("(2)")


def test_names_and_regions_reach_the_table_and_its_export_and_undo(
    board, window, settle, asked, keys, monkeypatch, tmp_path
):
    table = board.panel.table
    click_row(table, HEART)
    board.panel.rename.trigger()
    dialog = window.findChild(RenameDialog)
    QTest.keyClicks(dialog.name, "<b>pump")
    QTest.mouseClick(dialog.ok, LEFT)
    settle()
    click_row(table, LIVER, Qt.KeyboardModifier.ControlModifier)
    asked.name = "organs"
    board.panel.make_region.trigger()
    settle()
    assert [table.rows[key].text(0) for key in (HEART, -1)] == ["<b>pump", "organs"]
    monkeypatch.setattr(dialogs, "choose_folder", lambda *_: tmp_path)
    QTest.mouseClick(board.choices.export, LEFT)
    settle()
    with (tmp_path / "groups" / "groups.csv").open(encoding="utf-8") as file:
        row = next(row for row in csv.DictReader(file) if row["structure"] == "organs")
    assert float(cells_of(table, -1)["q"]) == pytest.approx(float(row["q"]), rel=0.05)
    window.activateWindow()
    window.menus.undo.trigger(), window.menus.undo.trigger()
    settle()
    assert table.rows[HEART].text(0) == "heart" and -1 not in table.rows


def test_sorting_by_q_lists_the_planted_effect_first(board):
    table, header = board.panel.table, board.panel.table.header()
    at = header.rect().center()
    at.setX(header.sectionViewportPosition([*cells_of(table, HEART)].index("q")) + 12)
    QTest.mouseClick(header.viewport(), LEFT, pos=at)
    listed = [float(cells_of(table, key)["q ▴"].replace("–", "2")) for key in table.rows]
    assert listed == sorted(listed) and table.topLevelItemCount() == len(listed)
    assert HINDBRAIN in [*table.rows][:3]


def test_the_figure_is_previewed_as_it_is_saved(board, settle, monkeypatch, tmp_path):
    click_tab(board.views, "Section figure")
    view = board.view
    view.labels.setCurrentText("No names")
    view.cells.click()
    settle()
    axes = view.canvas.rendering.figure.axes[0]
    assert [text.get_text() for text in axes.texts] == ["500 µm"] and len(axes.lines) == 1
    monkeypatch.setattr(dialogs, "choose_new_file", lambda *_: tmp_path / "figure.svg")
    QTest.mouseClick(view.save_buttons["svg"], LEFT)
    settle()
    assert ">planted cells<" in (tmp_path / "figure.svg").read_text("utf-8")


def test_a_cancelled_measurement_leaves_no_old_figure_and_can_go_on(board, window, study, settle):
    window.document.edit("Exclude", study.sections[0].id, excluded=True)
    window.worker.cancel()
    settle(), settle()
    assert not board.panel.table.rows and "stopped" in board.notes.text()
    for title in ("Atlas", "Atlas results"):
        click_tab(window.pages, title)
    settle()
    assert cells_of(board.panel.table, HEART)["control (n)"].endswith("(2)")
    window.document.reset(Project())
    settle()
    assert not board.panel.table.rows and "Place sections" in board.notes.text()


def test_a_study_with_no_groups_says_so_and_gets_them_in_one_step(board, window, settle):
    grouped = window.document.committed
    window.document.commit(
        "Ungroup", grouped.with_specimens(each.replace(group="") for each in grouped.specimens)
    )
    settle()
    assert "Set the groups" in board.next_step.text()
    QTest.mouseClick(board.choices.set_groups, LEFT)
    dialog = board.findChild(GroupsDialog)
    for name, box in dialog.boxes.items():
        group = name.split("-")[0]
        QTest.keyClicks(box.lineEdit(), group if name.endswith("1") else f" {group.upper()}")
    QTest.mouseClick(dialog.ok, LEFT)
    settle()
    assert window.document.committed == grouped and not board.next_step.isVisible()
    assert window.document.history.undo_name == "Set the groups"
