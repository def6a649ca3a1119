import threading

import pytest
from PySide6.QtCore import Qt

from registra.core.base.errors import InputError
from registra.core.data.registration import Registration
from registra.core.data.source import Source
from registra.core.data.verdict import Verdict
from registra.core.geometry.stages import Affine
from registra.core.geometry.transform import Transform
from registra.core.project.project import Project
from registra.gui.window.faults import FaultDialog

SHIFT = Affine(matrix=((1.7, 0, 350), (0, 5, 360)))
RESULT = Registration(
    transform=Transform(source="scan_px", target="fundus_px", stages=(SHIFT,)),
    verdict=Verdict(status="check", message="from the job"),
)


class Gate:
    """A job that waits, reporting progress, until the test lets each item through."""

    def __init__(self):
        self.entered, self.permits = [], threading.Semaphore(0)

    def __call__(self, item, progress):
        self.entered.append(item.id)
        while not self.permits.acquire(timeout=0.005):
            progress(0.5, "waiting")
        return item.replace(automatic=RESULT)


@pytest.fixture
def two(show_eyes, example_eye):
    return show_eyes(example_eye, example_eye.replace(id="eye-002"))


def test_a_result_lands_on_its_own_item_and_keeps_edits_and_drags(two, qtbot, mouse, keys, settle):
    gate = Gate()
    two.state.run_each("Register", [two.state.item], gate)
    qtbot.waitUntil(lambda: bool(gate.entered))
    keys("P")
    mouse.click(two.views.photograph, (300, 400))
    keys("PgDown", "L")
    mouse.press(two.views.photograph, (700, 700))
    mouse.move(two.views.photograph, (730, 700), Qt.MouseButton.LeftButton)
    gate.permits.release()
    settle()
    mouse.release(two.views.photograph, (730, 700))
    first, second = two.state.document.project.eyes
    assert first.automatic == RESULT and len(first.annotations) == 1
    assert second.automatic != RESULT and second.landmarks[0].target == pytest.approx((730, 700))


def test_cancel_keeps_what_is_finished_and_a_batch_is_one_step(two, window, qtbot, settle, keys):
    before, gate = two.state.document.project, Gate()
    two.state.run_each("Register", two.state.items(), gate)
    gate.permits.release()
    qtbot.waitUntil(lambda: len(gate.entered) == 2)
    qtbot.mouseClick(window.status.cancel_button, Qt.MouseButton.LeftButton)
    settle()
    assert [eye.automatic == RESULT for eye in two.state.items()] == [True, False]
    assert not window.status.progress.isVisible()
    keys("Ctrl+Z")
    two.state.run_each(
        "Register", two.state.items(), lambda item, _: item.replace(automatic=RESULT)
    )
    settle()
    assert all(eye.automatic == RESULT for eye in two.state.items())
    keys("Ctrl+Z")
    assert two.state.document.project == before


def test_a_result_never_reaches_another_project_with_the_same_ids(two, qtbot, settle, example_eye):
    ran = threading.Event()
    two.state.run_each(
        "Register", [two.state.item], lambda e, _: (ran.set(), e.replace(automatic=RESULT))[1]
    )
    assert ran.wait(60)
    two.state.document.reset(Project(eyes=[example_eye]))
    settle()
    assert two.state.item == example_eye and not two.state.document.history.modified


def test_closing_during_a_job_ends_its_thread(two, window, qtbot):
    gate = Gate()
    two.state.run_each("Register", two.state.items(), gate)
    qtbot.waitUntil(lambda: bool(gate.entered))
    assert window.close()
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("registra")]
    assert gate.entered == ["eye-001"]


def test_only_the_latest_load_is_shown_even_during_a_long_job(window, qtbot):
    shown, release = [], threading.Event()
    window.worker.run("Long", lambda _: release.wait(60), shown.append)
    for number in range(3):
        window.worker.latest("picture", lambda _, number=number: number, shown.append)
    qtbot.waitUntil(lambda: bool(shown))
    assert shown == [2]
    release.set()


def test_errors_are_shown_and_the_work_survives(retina, window, settle, asked, qapp):
    def fail(error):
        def job(_):
            raise error

        window.worker.run("Job", job, print)
        settle()

    retina.state.document.edit("Side", "eye-001", side="left")
    fail(InputError("/data/<b>a.png", "it is empty."))
    assert asked == ["<b>a.png: it is empty."]
    fail(RuntimeError("as torch raises"))
    dialog = window.findChild(FaultDialog)
    dialog.copy.click()
    assert "RuntimeError: as torch raises" in qapp.clipboard().text()
    assert retina.state.item.side == "left" and not window.status.progress.isVisible()
    window.errors.clear()


def test_a_failed_rerun_keeps_the_earlier_result(
    show_eyes, example_eye, window, keys, settle, tmp_path
):
    (scan := tmp_path / "scan.tif").write_bytes(b"cut off")
    tab = show_eyes(example_eye.replace(source=Source(path=scan)))
    keys("Ctrl+R")
    settle()
    assert tab.state.item.automatic == example_eye.automatic
    assert "The earlier result is kept" in window.status.text.text()


def test_each_request_is_built_on_the_windows_thread_when_its_turn_comes(window, settle):
    results, threads = [], set()

    def prepare(number):
        threads.add(threading.current_thread())
        total = number + sum(results)
        return lambda progress: total

    window.worker.run_each("Sum", [1, 10, 100], prepare, results.append)
    settle()
    assert (results, threads) == ([1, 11, 112], {threading.main_thread()})
