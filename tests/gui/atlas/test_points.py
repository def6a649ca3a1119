from openpyxl import Workbook

from registra.core.atlas.synthetic.phantom import example_plane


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
