import gc
from functools import cache, partial

import pytest
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication

from registra.benchmarks import window_input
from registra.core.data.registration import Registration
from registra.core.data.source import Source
from registra.core.data.verdict import Verdict
from registra.core.geometry.stages import Affine
from registra.core.geometry.transform import Transform
from registra.core.io import oct
from registra.core.project.eye import Eye
from registra.core.project.project import Project
from registra.gui.atlas.atlas_tab import AtlasTab
from registra.gui.retina.retina_tab import RetinaTab
from registra.gui.widgets import dialogs
from registra.gui.window.main_window import MainWindow


@pytest.fixture
def mouse():
    return window_input.Mouse()


@pytest.fixture
def window(qtbot, tmp_path, monkeypatch):
    """An empty window at 1366 x 768, with settings of its own. A job's fault fails the test."""
    monkeypatch.setenv("REGISTRA_DATA", str(tmp_path / "data"))
    gc.disable()  # as in the program: Qt objects must be collected on this thread
    window = MainWindow([AtlasTab, RetinaTab])
    window.document.grader.is_asked = True
    window.errors = []
    window.worker.failed.connect(window.errors.append)
    window.resize(1366, 768)
    with qtbot.waitActive(window):
        window.show()
    yield window
    window.document.history.mark_saved()
    window.close()
    window.deleteLater()
    QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.enable()
    assert not window.errors


@pytest.fixture
def settle(window):
    """Wait until the worker has nothing left to do."""
    return partial(window_input.settle, window)


@pytest.fixture
def keys(window):
    """Press keys such as `Ctrl+Z`, one after another."""
    return partial(window_input.press_keys, window)


@pytest.fixture
def asked(monkeypatch):
    """Answers the window's questions from `.answers`, and keeps them and its warnings."""

    class Asked(list):
        answers = ()
        name = "cells"

    def ask(parent, text, answers):
        seen.append(text)
        answer, *seen.answers = seen.answers
        assert answer is None or answer in answers
        return answer

    seen = Asked()
    monkeypatch.setattr(dialogs, "ask", ask)
    monkeypatch.setattr(dialogs, "ask_name", lambda parent, text, known: seen.name)
    monkeypatch.setattr(dialogs, "warn", lambda parent, text: seen.append(text))
    return seen


@pytest.fixture(scope="session")
def example_eye(tmp_path_factory):
    """The synthetic eye, with a rough result that needs no fitting: x * 1.7 + 360, y * 5 + 370."""
    from registra.core.retina.synthetic.example import write_example

    scan, photograph = write_example(tmp_path_factory.mktemp("eye"))
    placement = Affine(matrix=((1.7, 0, 360), (0, 5, 370)))
    result = Registration(
        transform=Transform(source="scan_px", target="fundus_px", stages=(placement,)),
        verdict=Verdict(status="ok", confidence=0.9),
        projection="mean",
    )
    return Eye(
        id="eye-001",
        source=Source(path=scan),
        fundus=Source(path=photograph),
        size=(384, 128),
        fundus_size=(1411, 1411),
        scan_mm=(6, 6),
        projection="mean",
        automatic=result,
    )


@pytest.fixture(scope="session")
def example_photograph(example_eye):
    """Decoded once, instead of in each test."""
    picture = oct.open_photograph(example_eye.source, example_eye.fundus)
    picture.rgb = cache(picture.rgb)
    return picture


@pytest.fixture
def show_eyes(window, settle, example_eye, example_photograph, monkeypatch):
    """Open some eyes as a project of their own, and return the Retina tab."""

    def opened(source, fundus=None, read=oct.open_photograph):
        return example_photograph if fundus == example_eye.fundus else read(source, fundus)

    monkeypatch.setattr(oct, "open_photograph", opened)

    def show(*eyes):
        window.pages.setCurrentIndex(1)
        window.document.reset(Project(eyes=eyes))
        settle()
        return window.pages.tab

    return show


@pytest.fixture
def retina(show_eyes, example_eye):
    return show_eyes(example_eye)
