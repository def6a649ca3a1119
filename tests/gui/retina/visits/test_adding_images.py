"""Adding the synthetic eye's files. Its registrations are looked up, as other tests check them."""

import shutil

import pytest
from PySide6.QtTest import QTest

from registra.core.project.eye import Eye
from registra.core.project.project import Project
from registra.core.workflows import eyes
from registra.gui.retina.files.images_dialog import ImagesDialog


@pytest.fixture
def registered(example_visits, monkeypatch):
    """The names of the files that were registered on the first photograph, in order."""
    results = {eye.source.path.name: eye.automatic for eye in example_visits.eyes}
    names = []

    def look_up(eye, progress):
        if eye.fundus.path.name != example_visits.eyes[0].source.path.name:
            return eye.with_failure("Not looked up.").automatic
        names.append(eye.source.path.name)
        return results[eye.source.path.name]

    monkeypatch.setattr(eyes, "register_eye", look_up)
    return names


@pytest.fixture
def patient(example_visits, tmp_path):
    """A folder for each visit, under a patient's name."""
    for eye in example_visits.eyes:
        (folder := tmp_path / "Doe Jane" / str(eye.date)).mkdir(parents=True, exist_ok=True)
        shutil.copy(eye.source.path, folder)
    return sorted((tmp_path / "Doe Jane").iterdir())


def test_dropped_folders_are_joined_and_a_new_visit_leaves_them_alone(
    patient, registered, show_visits, window, settle, click, keys
):
    board = show_visits()
    window.open_paths(patient[:2])
    settle()
    dialog = window.findChild(ImagesDialog)
    click(dialog.ok)
    assert "subject's id" in dialog.problem.text()
    QTest.keyClicks(dialog.editors["subject"], "S01")
    QTest.keyClicks(dialog.editors["side"], "l")
    QTest.keyClicks(dialog.editors["scan_mm"], "6x6")
    assert not dialog.editors["date"].isEnabled()
    for row, date in ((0, "2020-01-06"), (3, "11.1.2021")):
        click(dialog.list.viewport(), dialog.list.visualItemRect(dialog.rows[row]).center())
        QTest.keyClicks(dialog.editors["date"], date)
    click(dialog.ok)
    before = window.document.committed
    assert [(v.name, v.day, len(v.images)) for v in board.state.visits] == [
        ("Visit 1", 0, 2),
        ("Visit 2", 371, 2),
    ]
    assert {(e.subject, e.side, e.verdict().status) for e in before.eyes} == {("S01", "left", "ok")}
    assert {(e.modality, e.scan_mm) for e in before.eyes} == {("Colour", None), ("OCT", (6, 6))}
    assert board.pictures.first.drawn("Pictures") and not board.choices.join.isEnabled()

    registered.clear()
    window.open_paths([patient[0].parent])
    settle()
    assert "has 4 of the images already" in window.findChildren(ImagesDialog)[-1].problem.text()
    click(window.findChildren(ImagesDialog)[-1].ok)
    assert board.state.visits[2].name == "Visit 3"
    assert set(registered) == {file.name for file in patient[2].iterdir()}
    assert window.document.committed.eyes[:4] == before.eyes
    window.document.undo()
    assert window.document.committed.eyes == before.eyes


def test_a_table_adds_each_image_once_and_opens_the_page(
    example_visits, registered, show_eyes, window, settle, asked
):
    tab = show_eyes()
    for _ in range(2):
        window.open_paths([example_visits.eyes[0].source.path.with_name("images.csv")])
        settle()
    assert [eye.verdict().status for eye in tab.state.items()] == ["ok"] * 6
    assert window.pages.currentWidget() is tab.visits and not asked


def test_a_patients_folder_on_the_retina_tab_is_not_taken_for_bscans(
    patient, show_eyes, window, settle
):
    show_eyes()
    window.open_paths([*patient[0].iterdir(), min(patient[1].iterdir())])
    settle()
    dialog = window.findChild(ImagesDialog)
    assert [row.text(5) for row in dialog.rows] == ["Colour", "OCT", "Colour"]
    assert not any(row.text(1) for row in dialog.rows)


def test_pairs_are_joined_with_one_button(example_visits, registered, show_visits, window, click):
    pairs = [
        Eye(**dict(scan) | {"joins": False, "fundus": photograph.source})
        for photograph, scan in (example_visits.eyes[:2], example_visits.eyes[2:4])
    ]
    board = show_visits(Project(eyes=pairs))
    assert len(board.state.study_eye.frames) == 2
    click(board.choices.buttons[board.choices.join])
    assert len(board.state.study_eye.frames) == 1
    assert window.document.committed.eyes[:2] == tuple(pairs)
    window.document.undo()
    assert window.document.committed.eyes == tuple(pairs)


def test_a_real_macular_and_disc_scan_are_shown_together(
    shared_data, show_visits, window, settle, click, mouse
):
    board, folder = show_visits(), shared_data / "formats" / "heidelberg"
    window.open_paths([folder / "Linescan_1.vol", folder / "Peripapillary_1.vol"])
    settle()
    dialog = window.findChild(ImagesDialog)
    QTest.keyClicks(dialog.editors["subject"], "S01")
    QTest.keyClicks(dialog.editors["side"], "r")
    click(dialog.ok)
    for _ in range(2):
        board.choices.own_pictures.trigger()
        settle()
    assert len(window.document.committed.eyes) == 3
    assert board.pictures.first.title.endswith("Scan's own picture, 2 fields")
    for scan in board.state.scans:
        mouse.click(board.pictures.first, scan.paths[0, 30])
        settle()
        assert [pane.image.id for _, pane in board.bscans.panes.values()] == [scan.image.id]
