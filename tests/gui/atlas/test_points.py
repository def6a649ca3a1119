from openpyxl import Workbook

from registra.core.atlas.synthetic.phantom import example_plane
from registra.gui.panels.export_dialog import ExportDialog
from registra.gui.widgets import dialogs


def test_a_workbook_draws_only_the_sections_own_points(
    window, tab, show, section_at, example, settle, asked, tmp_path
):
    show(section_at(example_plane()))
    workbook = Workbook()
    workbook.active.append(["FileName_DNA", "AreaShape_Center_X", "AreaShape_Center_Y"])
    workbook.active.append([example[1].name, 450, 380])
    workbook.active.append(["another.png", 500, 400])
    workbook.save(tmp_path / "cells.xlsx")
    window.open_paths([tmp_path / "cells.xlsx"])
    settle()
    assert tab.state.item.point_sets[0].xy.tolist() == [[450, 380]] and not asked

    (tmp_path / "Results.csv").write_text("X,Y,Slice\n450,380,1\n500,400,2\n")
    window.open_paths([tmp_path / "Results.csv"])
    settle()
    assert "Slice runs from 1 to 2" in str(window.errors.pop())


def test_points_are_saved_exported_without_their_file_and_removed(
    window, tab, show, section_at, settle, asked, keys, tmp_path, monkeypatch
):
    show(section_at(example_plane()))
    (file := tmp_path / "spots.csv").write_text("x,y\n450,380\n460,390\n")
    asked.name = "c-Fos"
    window.open_paths([file])
    settle()
    file.unlink()
    monkeypatch.setattr(dialogs, "choose_new_file", lambda *_: tmp_path / "mapped.csv")
    ExportDialog(tab.state, tab, "points").ok.click()
    settle()
    assert (tmp_path / "mapped.csv").read_text().count("c-Fos") == 2
    tab.points_page.remove.click()
    assert not tab.state.item.point_sets and not tab.views.section_canvas.drawn("Points/c-Fos")
    keys("Ctrl+Z")
    assert tab.views.section_canvas.drawn("Points/c-Fos").points.tolist() == [
        [450, 380],
        [460, 390],
    ]
