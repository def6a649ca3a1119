import pytest
from PySide6.QtWidgets import QComboBox

from registra.benchmarks.window_input import drag_row
from registra.core.data.source import Source
from registra.core.data.verdict import Verdict

VERDICTS = [("ok", 0.9), ("check", 0.5), ("ok", 0.8), ("check", 0.2), ("check", 0.4)]


@pytest.fixture
def study(show_eyes, example_eye):
    def eye(number, status, confidence):
        verdict = Verdict(status=status, confidence=confidence)
        automatic = example_eye.automatic.replace(verdict=verdict)
        return example_eye.replace(id=str(number), automatic=automatic)

    return show_eyes(*(eye(number, *verdict) for number, verdict in enumerate(VERDICTS)))


def test_one_key_settles_a_result_and_goes_to_the_next_doubtful(study, window, keys):
    visited = []
    for key in "DAKXDD":
        keys(key)
        visited.append(study.state.item.id)
    assert visited == ["1", "3", "4", "4", "4", "4"]
    assert "No other eye" in window.status.text.text()
    eyes = study.state.items()
    assert eyes[1].origin == "accepted" and eyes[3].locked and eyes[4].excluded
    assert study.state.statuses.summary(eyes) == "3 ok, 1 to check, 1 excluded"
    keys("Ctrl+Z", "Ctrl+Z")
    assert study.state.item.id == "3" and not study.state.item.locked
    keys("Ctrl+Shift+Z", "Ctrl+Shift+Z")
    ran = []
    study.run_automatic = ran.extend
    keys("Ctrl+Shift+R")
    assert [eye.id for eye in ran] == ["0", "2"]


def test_sorting_changes_the_list_and_reordering_the_project(study, keys, settle):
    order = next(box for box in study.findChildren(QComboBox) if box.currentText() == "In order")
    order.setCurrentIndex(1)
    assert study.state.selection.order == list("34120") and study.state.item.id == "0"
    assert not study.state.document.history.modified
    order.setCurrentIndex(0)
    keys("Ctrl+PgDown")
    drag_row(study.study.tree, "4", "1")
    study.state.selection.choose("0")
    settle()
    assert [eye.id for eye in study.state.items()] == study.state.selection.order == list("41023")
    keys("Ctrl+Del")
    assert study.state.selection.order == list("4123") and study.state.item.id == "2"
    keys("Ctrl+Z", "Ctrl+Z", "Ctrl+Z")
    assert study.state.selection.order == list("01234")


def test_a_thousand_items_open_without_reading_their_files(
    window, show_eyes, example_eye, monkeypatch, qtbot
):
    read = []
    monkeypatch.setattr(window.pages.tabs[1].state, "read_thumbnail", read.append)
    monkeypatch.setattr(window.pages.tabs[1].study.tree.painter, "_pixmap", lambda _: None)
    others = [example_eye.replace(id=str(n), source=Source(path=f"/{n}.tif")) for n in range(999)]
    tab = show_eyes(example_eye, *others)
    qtbot.waitUntil(lambda: len(read) > 5 and not window.worker.busy)
    assert len(tab.study.tree.rows) == 1000 and len(read) < 20
