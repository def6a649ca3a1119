import errno
import os
import shutil
import warnings

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent

from registra.core.data.source import Source
from registra.core.project.project import Project
from registra.core.project.sources import with_digests
from registra.core.project.storage import load_project, save_project
from registra.gui.state.autosave import Autosave, find_abandoned
from registra.gui.state.document import Document
from registra.gui.state.worker import Worker
from registra.gui.widgets import dialogs
from registra.gui.window.project_files import recent_projects


@pytest.fixture
def path(tmp_path, monkeypatch):
    path = tmp_path / "étude [*].registra"
    monkeypatch.setattr(dialogs, "choose_new_file", lambda *_: path)
    return path


def drop(window, qapp, *paths):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
    details = Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier(0)
    target = window.pages.tab.canvases[0].viewport()
    with warnings.catch_warnings(action="ignore"):  # older Qt has only this deprecated form
        qapp.sendEvent(target, QDragEnterEvent(target.rect().center(), *details))
    qapp.sendEvent(target, QDropEvent(QPointF(target.rect().center()), *details))


def test_unsaved_work_shows_in_the_title_and_closing_asks(retina, window, keys, asked, path):
    assert "*" not in window.windowTitle()
    keys("A")
    assert window.windowTitle() == "Untitled* – Registra"
    asked.answers = [None, None, "Save"]
    keys("Ctrl+N")
    assert not window.close() and retina.state.item.accepted
    assert window.close()
    assert load_project(path).eyes[0].accepted and recent_projects() == [path]
    assert not find_abandoned()


def test_a_dropped_project_opens_in_its_tab(window, qapp, settle, example_eye, path):
    save_project(Project(eyes=[example_eye]), path)
    drop(window, qapp, path)
    settle()
    assert window.pages.tab.state.item == example_eye and window.document.path == path


def test_a_cut_off_project_leaves_the_open_one_alone(retina, window, settle, asked, path):
    save_project(window.document.project, path)
    path.write_bytes(cut := path.read_bytes()[:200])
    window.open_paths([path])
    settle()
    assert "cut off" in asked[0] and retina.state.item and path.read_bytes() == cut
    window.errors.clear()


def test_saving_over_another_programs_change_asks_first(retina, keys, asked, path):
    keys("Ctrl+S", "A")
    save_project(Project(specimens=[{"name": "a"}]), path)
    asked.answers = [None, "Overwrite"]
    keys("Ctrl+S")
    assert load_project(path).specimens and retina.state.document.history.modified
    keys("Ctrl+S")
    assert load_project(path).eyes[0].accepted and not retina.state.document.history.modified


def test_a_full_disk_keeps_the_old_file_and_the_window(
    retina, window, keys, asked, path, monkeypatch
):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    keys("Ctrl+S", "A")
    old = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    asked.answers = ["Save"]
    assert not window.close()
    assert "still in the window" in asked[-1]
    assert path.read_bytes() == old and retina.state.item.accepted


def test_work_is_recovered_only_from_a_window_that_died(
    window, qtbot, settle, asked, example_eye, path
):
    document, worker = Document(), Worker()
    autosave = Autosave(document, worker)
    document.reset(Project(), path)
    document.commit("Add", Project(eyes=[example_eye]))
    with qtbot.waitCallback() as written:
        autosave.write(written)
    assert not find_abandoned()
    worker.close()
    autosave.close()
    asked.answers = ["Recover"]
    window.start([])
    settle()
    assert window.pages.tab.state.item == example_eye and window.document.path == path
    assert window.document.history.modified and not path.exists()
    assert not find_abandoned()  # the dead window's copy has given way to this one's


def test_a_missing_file_is_flagged_and_relinked_with_its_neighbours(
    show_eyes, example_eye, tmp_path, monkeypatch, settle
):
    eye = with_digests(example_eye)
    lost = {
        name: s.replace(path=tmp_path / "old" / s.path.name)
        for name, s in eye
        if hasattr(s, "path")
    }
    tab = show_eyes(eye.replace(locked=True, **lost), eye.replace(id="eye-002"))
    assert "synthetic-oct.tif is missing" in tab.verdict_bar.message.text()
    assert "check" in tab.verdict_bar.badge.text()
    monkeypatch.setattr(dialogs, "choose_file", lambda *_: eye.source.path)
    tab.relinker.relink.trigger()
    settle()
    assert tab.state.item == eye.replace(locked=True) and tab.state.loader.pictures
    assert not tab.relinker.relink.isVisible()


def test_a_changed_file_is_flagged_until_it_is_taken_as_it_is(
    show_eyes, example_eye, tmp_path, settle
):
    copy = shutil.copy(example_eye.fundus.path, tmp_path / "photo.png")
    eye = with_digests(example_eye.replace(fundus=example_eye.fundus.replace(path=copy)))
    copy.write_bytes(copy.read_bytes() + b"\0")
    tab = show_eyes(eye.replace(accepted=True))
    assert "photo.png has changed" in tab.verdict_bar.message.text()
    assert tab.state.statuses.summary(tab.state.items()) == "1 to check"
    tab.run_automatic = (ran := []).extend
    tab.relinker.keep.trigger()
    settle()
    assert (
        not tab.state.statuses.file_problem(tab.state.item)
        and not tab.state.item.accepted
        and not tab.state.item.automatic
        and ran
    )


def test_a_changed_or_missing_image_shows_on_items_that_were_never_on_show(
    show_eyes, example_eye, tmp_path
):
    eyes = [example_eye]
    for name in ("changed", "gone"):
        copy = shutil.copy(example_eye.fundus.path, tmp_path / f"{name}.png")
        eyes.append(with_digests(example_eye.replace(id=name, fundus=Source(path=copy))))
    (tmp_path / "changed.png").write_bytes(b"another picture")
    (tmp_path / "gone.png").unlink()
    state = show_eyes(*eyes).state
    assert [state.statuses.status(eye)[0] for eye in state.items()] == ["ok", "check", "check"]
    assert "changed.png has changed" in state.statuses.file_problem(state.items()[1])
