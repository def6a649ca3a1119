"""From marks on sections to the tables and the 3D view, with the mouse."""

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from registra.core.atlas.synthetic import phantom
from registra.core.data.probe import Probe
from registra.core.data.stains import Stain
from registra.core.geometry.transform import flat_section
from registra.core.project.points import SavedPoints
from registra.core.project.storage import load_project, save_project
from registra.core.project.tissue_mask import TissueMask
from registra.core.workflows.exporting.export import ExportOptions, export
from registra.gui.widgets import dialogs

LEFT, SHIFT = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ShiftModifier
MARKS = np.array([(450.0, 200), (450, 300), (450, 400)])
SQUARE = [(400, 300), (500, 300), (500, 400), (400, 400), (400, 300)]


@pytest.fixture
def sections(section_at, show):
    """Three parallel sections, 60 µm apart."""
    plane = phantom.example_plane()
    made = []
    for index in range(3):
        moved = plane.mapped(np.c_[np.eye(3), 60 * index * plane.normal()])
        section = section_at(id=f"s{index}", manual=flat_section(moved), accepted=True)
        tissue = TissueMask.of(np.ones((2, 2), bool), section.source, None)
        made.append(section.replace(tissue=tissue, point_sets=[SavedPoints.of("cells", MARKS + 9)]))
    show(*made)
    return made


@pytest.fixture
def open_view(window, tab, settle):
    def click(tabs, title):
        index = [tabs.tabText(each) for each in range(tabs.count())].index(title)
        QTest.mouseClick(tabs.tabBar(), LEFT, pos=tabs.tabBar().tabRect(index).center())

    def show(title):
        click(window.pages, "Atlas results")
        click(tab.results.board.views, title)
        settle()
        return tab.results.board.view

    return show


def test_a_track_is_marked_across_sections_and_tabulated(
    sections, tab, mouse, keys, settle, open_view, tmp_path
):
    canvas = tab.views.section_canvas
    keys("Shift+T")
    for section, mark in zip(sections, MARKS, strict=True):
        tab.state.selection.choose(section.id)
        settle()
        mouse.click(canvas, mark + np.array([0, 40]))
        mouse.drag(canvas, mark + np.array([0, 40]), mark)
    mouse.click(canvas, (200, 200))
    mouse.click(canvas, (200, 200), SHIFT)
    assert tab.state.item.point_sets[1].xy == pytest.approx(MARKS[2:])
    keys("Ctrl+Z")
    assert len(tab.state.item.point_sets[1]) == 2
    keys("Ctrl+Z")
    settle()
    assert canvas.drawn("Tracks/line").getData()[0][:-1] == pytest.approx(450, abs=1)
    tab.track_tool.names.setEditText("cells")
    mouse.click(canvas, (200, 200))
    assert [len(each) for each in tab.state.item.point_sets] == [3, 1]

    view = open_view("Tracks")
    assert "Marks: 3. Residual: 0 µm" in view.summary.text() and view.canvas.rendering
    ends = [each.map([mark]) for each, mark in zip(sections[::2], MARKS[::2], strict=True)]
    names = {tab.state.atlas.structures.at(tab.state.atlas.labels_at(end)[0]).name for end in ends}
    rows = map(view.table.topLevelItem, range(view.table.topLevelItemCount()))
    assert names <= {row.text(3) for row in rows}
    view.spacing.setValue(100)
    view.count.setValue(4)
    settle()
    assert [view.table.topLevelItem(row).text(0) for row in range(4)] == ["4", "3", "2", "1"]
    save_project(tab.state.document.committed, tmp_path / "probe.registra")
    saved = load_project(tmp_path / "probe.registra")
    assert saved.probes == {"track": Probe(100, 0, 4)}
    export(saved, "tracks", tmp_path / "tracks", ExportOptions())
    assert len((tmp_path / "tracks/probe_sites.csv").read_text().splitlines()) == 1 + 4
    keys("Ctrl+Z")
    settle()
    assert view.spacing.value() == 0


def test_a_site_is_outlined_and_a_domain_built(
    sections, window, tab, mouse, keys, settle, open_view
):
    keys("Shift+G")
    for section in sections:
        tab.state.selection.choose(section.id)
        settle()
        mouse.drag(tab.views.section_canvas, *SQUARE)
    plane = phantom.example_plane()
    volume = np.linalg.norm(np.cross(plane.across, plane.down)) * 100**2 * 180 / 1e9
    summary = open_view("Sites").summary.text()
    assert float(summary.split()[4]) == pytest.approx(volume, rel=0.02)
    assert "Check: It reaches the end of the series" in summary
    view = open_view("Domains")
    assert "No channel has a threshold" in view.summary.text()
    stains = {"Red": Stain(150, True), "Green": Stain(150, True)}
    window.document.commit("Threshold", window.document.project.replace(stains=stains))
    window.worker.cancel()
    settle()
    assert not view.table.topLevelItemCount()
    open_view("Sites")
    open_view("Domains")
    assert view.table.topLevelItemCount() and view.overlaps.topLevelItem(0).text(0).startswith(
        "Green"
    )


def test_the_3d_view_is_turned_and_saved(sections, open_view, settle, monkeypatch, tmp_path):
    view = open_view("3D")
    canvas = view.canvas
    QTest.keyClicks(view.more, "liver")
    QTest.keyClick(view.more, Qt.Key.Key_Return)
    view.sections.setCurrentIndex(3)
    settle()
    legend = [title for title, _ in canvas.scene.legend()]
    assert {"liver", "cells", "sections"} <= set(legend)
    before = canvas.grab().toImage()
    QTest.mousePress(canvas, LEFT, pos=QPoint(200, 200))
    QTest.mouseMove(canvas, QPoint(300, 225))
    QTest.mouseRelease(canvas, LEFT, pos=QPoint(300, 225))
    assert (canvas.camera.azimuth, canvas.camera.elevation) == (15, 35)
    assert canvas.grab().toImage() != before and view.direction.currentText() == "As turned"
    monkeypatch.setattr(dialogs, "choose_new_file", lambda *_: tmp_path / "scene.png")
    QTest.mouseClick(view.save, LEFT)
    settle()
    saved = Image.open(tmp_path / "scene.png")
    assert max(saved.size) == 2000 and 0.05 < (np.asarray(saved) < 250).mean() < 0.6
