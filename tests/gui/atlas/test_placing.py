import threading

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest

from registra.cli.main import run
from registra.core.atlas.display.cut import cut_through
from registra.core.atlas.synthetic.phantom import example_plane
from registra.core.atlas.synthetic.phantom_anatomy import STRUCTURES
from registra.core.data.placement import Ticks
from registra.core.geometry.transform import flat_section
from registra.core.io.atlases import open_atlas
from registra.core.project import section_edits as edits
from registra.core.project.storage import load_project
from registra.core.workflows.study import series

TRUTH = example_plane()


def deeper(by):
    return TRUTH.replace(origin=np.add(TRUTH.origin, (0, 0, by)))


@pytest.fixture
def fits(monkeypatch):
    """Stand in for the series' fit: every section takes the first corrected one's plane."""
    calls = []

    def place_series(sections, atlas, progress):
        progress(0, "")
        calls.append([section.number for section in sections])
        manual = next((section.manual for section in sections if section.manual), None)
        return [s.automatic.replace(transform=manual or s.base) for s in sections]

    monkeypatch.setattr(series, "place_series", place_series)
    return calls


def test_place_finds_the_plane_ticks_rerank_and_refine_snaps(
    window, tab, show, section_at, keys, settle, mouse, error_um
):
    show(section_at())
    keys("Ctrl+R")
    settle()
    assert error_um() < 75
    assert tab.evidence.candidates.in_force == 0
    assert "matcher" in tab.evidence.candidates.cards[0].offer.opinions

    tab.placing.set_ticks("Tick a structure", Ticks(present=[STRUCTURES.find("heart").id]))
    settle()
    assert "ticks" in tab.evidence.candidates.cards[0].offer.opinions
    keys("Ctrl+Z")
    assert (window.document.history.undo_name, tab.state.item.ticks) == ("Place", Ticks())

    keys("W", "W", "W", "E", "E", "E", "M")
    mouse.drag(tab.views.section_canvas, (450, 380), (470, 365))
    assert error_um() > 140
    keys("R")
    settle()
    assert error_um() < 75


def test_a_series_follows_once_a_correction_is_finished(tab, show, section_at, keys, settle, fits):
    sections = [section_at(deeper(50 * n), id=f"s{n}", number=n) for n in range(4)]
    sections[3] = sections[3].replace(locked=True)
    show(*sections, series=True)
    keys("S", "S")
    settle()
    assert not fits
    keys("A")
    settle()
    assert fits == [[0, 1, 2, 3]]
    first, *followers, locked = tab.state.items()
    assert first.automatic == sections[0].automatic
    assert [section.base for section in followers] == [first.manual] * 2
    assert locked == sections[3]
    keys("Ctrl+Z", "PgDown")
    settle()
    assert len(fits) == 1
    assert tab.state.items()[1].replace(tissue=None) == sections[1]


def test_a_moved_section_is_renumbered_and_the_plot_leads_to_sections(tab, show, section_at, keys):
    show(*(section_at(deeper(10 * n), id=f"s{n}", number=n) for n in (10, 20, 40)))
    plot = tab.evidence.series
    plot.grab()
    numbers, distances = plot.points.getData()
    np.testing.assert_allclose(np.diff(distances), (100, 200))
    at = plot.mapFromScene(plot.plotItem.vb.mapViewToScene(QPointF(numbers[2], distances[2])))
    QTest.mouseClick(plot.viewport(), Qt.MouseButton.LeftButton, pos=at)
    assert tab.state.item.id == "s40"
    keys("Ctrl+PgUp")
    assert [(s.id, s.number) for s in tab.state.items()] == [("s10", 10), ("s40", 15), ("s20", 20)]


def test_a_result_lands_on_its_own_section_and_spares_edits_made_meanwhile(
    tab, show, section_at, keys, settle, monkeypatch
):
    go_on = threading.Event()

    def placed(section, atlas, orientation, progress):
        go_on.wait(60)
        return section.replace(automatic=section_at(deeper(200)).automatic)

    monkeypatch.setattr("registra.core.workflows.sections.place", placed)
    show(section_at(TRUTH), section_at(TRUTH, id="t"))
    keys("Ctrl+R", "W", "PgDown")
    go_on.set()
    settle()
    first, second = tab.state.items()
    assert first.automatic.transform.plane == deeper(200)
    np.testing.assert_allclose(edits.plane_of(first).array(), deeper(25).array(), atol=1e-6)
    assert second.replace(tissue=None) == section_at(TRUTH, id="t")


def test_refining_in_a_series_keeps_the_cutting_angle(tab, show, section_at, keys, settle):
    show(section_at(deeper(50)), series=True)
    keys("Shift+W", "Shift+W", "Shift+W")
    before = tab.corrections.pose()
    keys("R")
    settle()
    after = tab.corrections.pose()
    assert (after.pitch, after.yaw) == pytest.approx((before.pitch, before.yaw), abs=0.01)
    assert after.distance == pytest.approx(before.distance - 50, abs=20)


def test_the_window_and_the_command_give_one_series_of_unnumbered_files(
    window, tab, example, keys, settle, tmp_path
):
    (folder := tmp_path / "embryo").mkdir()
    for name, depth in (("first", -100), ("second", 0)):
        cut = cut_through(
            open_atlas(example[0]), flat_section(deeper(depth)), (900, 760), (450, 380)
        )
        Image.fromarray(cut.grey).save(folder / f"{name}.png")
    window.open_paths([example[0], folder])
    settle()
    QTest.mouseClick(tab.evidence.is_series, Qt.MouseButton.LeftButton, pos=QPoint(8, 10))
    keys("Ctrl+Shift+R")
    settle()
    run(
        [
            "place",
            str(folder),
            "--atlas",
            str(example[0]),
            "--series",
            "--jobs",
            "1",
            "--out",
            str(tmp_path / "out"),
        ]
    )
    for ours, theirs in zip(
        tab.state.items(), load_project(tmp_path / "out").sections, strict=True
    ):
        assert ours.automatic.series_hash
        assert (ours.specimen, ours.number) == (theirs.specimen, theirs.number)
        assert ours.verdict().status == theirs.verdict().status
        np.testing.assert_allclose(
            ours.map([(99, 99), (300, 250)]), theirs.map([(99, 99), (300, 250)]), atol=1
        )


def test_only_the_corrected_specimen_is_fitted_and_plotted(
    window, tab, show, section_at, keys, settle, fits
):
    show(
        *(
            section_at(deeper(10 * n), id=f"s{n}", number=n, specimen="ab"[n // 10])
            for n in (1, 2, 11, 12)
        )
    )
    project = window.document.project
    window.document.commit(
        "Series", project.with_specimens(s.replace(series=True) for s in project.specimens)
    )
    assert tab.evidence.series.points.getData()[0].tolist() == [1, 2]
    keys("S", "A")
    settle()
    assert fits == [[1, 2]]
