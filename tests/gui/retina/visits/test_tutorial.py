"""docs/visits-tutorial.md, followed with the mouse on the synthetic eye."""

import csv

import numpy as np
import pytest

from registra.core.workflows import examples
from registra.core.workflows.example_visits import LESIONS, VISITS
from registra.gui.panels.export_dialog import ExportDialog
from registra.gui.widgets import dialogs


def edge(name, visit):
    """Where a lesion's edge is on the screen's picture, whose pixels are the first photograph's."""
    return VISITS[0].camera.to_pixels(LESIONS[name].outline_mm(VISITS[visit].years, 40))


def test_the_tutorial_leads_to_the_true_growth(
    example_visits, show_visits, window, click, mouse, settle, asked, monkeypatch, tmp_path
):
    monkeypatch.setattr(examples, "_folder", lambda: example_visits.eyes[0].source.path.parents[1])
    board = show_visits()
    click(board.images.example)
    assert [row.text(1) for row in board.images.rows.values() if row.parent()] == ["✓ ok"] * 6
    assert window.minimumSizeHint().width() <= 1366 and window.size().toTuple() == (1366, 768)

    canvas, lesions = board.pictures.first, board.lesions
    mouse.click(canvas, edge("growing", 0).mean(axis=0))
    click(board.timeline, board.timeline.box_of(2).center().toPoint())
    assert board.bscans.canvases[1].title.startswith("year 2: cut along baseline's line")

    click(board.choices.buttons[board.choices.views["Thickness change"]])
    changes = {row.texts[0]: float(row.texts[3]) for row in board.thickness.table.rows}
    assert changes["Inner temporal"] < -8 and abs(changes["Inner nasal"]) < 1.5

    click(board.timeline, board.timeline.box_of(0).center().toPoint())
    click(board.panels.tabBar(), board.panels.tabBar().tabRect(1).center())
    click(lesions.buttons[lesions.draw])
    mouse.drag(canvas, *edge("growing", 0))
    mouse.drag(canvas, *edge("stable", 0))
    for visit in (1, 2):
        click(lesions.buttons[lesions.copy])
        assert (board.state.current.visit, lesions.table.rows[visit].texts[1]) == (visit, "–")
        mouse.drag(canvas, *edge("growing", visit))
        click(lesions.buttons[lesions.confirm])

    years = [visit.years for visit in VISITS]
    true = [sum(each.area_mm2(year) for each in LESIONS.values()) for year in years]
    assert lesions.plot.isVisible() and lesions.plot.getAxis("bottom").autoSIPrefixScale == 1
    assert not board.panels.currentWidget().verticalScrollBar().isVisible()
    assert lesions.plot.points == pytest.approx(np.column_stack([years, true]), rel=0.02)
    assert float(lesions.growth.text().split()[1]) == pytest.approx(
        np.polyfit(years, true, 1)[0], rel=0.03
    )

    monkeypatch.setattr(dialogs, "choose_folder", lambda *_: tmp_path)
    monkeypatch.setattr(dialogs, "choose_new_file", lambda *_: tmp_path / "lesions.csv")
    click(lesions.export)
    click(window.findChild(ExportDialog).ok)
    table = next(tmp_path.rglob("lesions.csv")).read_text("utf-8").splitlines()
    assert [(row["status"], row["grader"]) for row in csv.DictReader(table)] == [("ok", "AB")] * 6
