import os
import signal
import subprocess
import sys
import threading
import time

import pytest

from registra.core.base.errors import Cancelled, InputError, RegistraError
from registra.core.base.workers import Workers


def squaring(dies_on=None, marker=None):
    """Return a job that travels by value, since workers cannot import this module."""

    def square(number, progress):
        if number == dies_on and not (marker and marker.exists()):
            if marker:
                marker.touch()
            os._exit(1)
        if number == 1:
            raise InputError("one.png", "it is cut off.")
        return 1 / 0 if number == 2 else number**2

    return square


def outputs(workers, job):
    done = workers.run(job, range(6), "Squaring")
    return {task: str(out) if isinstance(out, RegistraError) else out for task, out in done}


def check_all_but_the_fourth(found):
    assert [found[number] for number in (0, 1, 4, 5)] == [0, "one.png: it is cut off.", 16, 25]
    assert found[2].startswith("Unexpected ZeroDivisionError")


def test_errors_stop_only_their_own_task():
    check_all_but_the_fourth(found := outputs(Workers(jobs=1), squaring()))
    assert found[3] == 9


def test_jobs_that_use_two_cores_stay_in_this_process_on_two(monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    done = Workers().run(lambda task, progress: os.getpid(), range(9), "Working", cores_a_job=2)
    assert {process for _, process in done} == {os.getpid()}


def test_a_task_that_kills_its_process_fails_alone():
    check_all_but_the_fourth(found := outputs(Workers(jobs=2), squaring(dies_on=3)))
    assert "died" in found[3]


def test_threads_share_the_work_and_none_runs_on_after_a_stop():
    both, running = threading.Barrier(2, timeout=60), set()

    def job(number, progress):
        running.add(number)
        try:
            if number < 2:
                both.wait()
            while number:
                progress(0, "Working")
                time.sleep(0.01)
        finally:
            running.remove(number)

    finished = Workers(jobs=2).run(job, range(9), "Working", in_threads=True)
    assert next(finished) == (0, None)
    finished.close()
    assert not running


def test_cancelling_keeps_what_was_finished():
    def progress(fraction, step):
        if fraction > 0.5:
            raise Cancelled

    finished = []
    with pytest.raises(Cancelled):
        finished.extend(Workers(jobs=1).run(squaring(), [4, 5, 6], "Squaring", progress))
    assert finished == [(4, 16), (5, 25)]


def test_dask_finishes_the_work_of_a_killed_worker(tmp_path):
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster:
        workers = Workers(scheduler=cluster.scheduler_address)
        found = outputs(workers, squaring(dies_on=3, marker=tmp_path / "died"))
    check_all_but_the_fourth(found)
    assert found[3] == 9
    assert (tmp_path / "died").exists()


SLEEPERS = """
import os, signal, time
from registra.core.base.workers import Workers

def job(seconds, progress):
    os.write(1, b"%d\\n" % os.getpid())
    time.sleep(seconds)

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits none
try:
    list(Workers(jobs=2).run(job, [600] * 4, "Sleeping"))
except KeyboardInterrupt:
    pass
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
@pytest.mark.parametrize("stop", ["ctrl-c", "kill"])
def test_no_worker_outlives_its_command(stop):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", SLEEPERS], start_new_session=True, **pipes) as run:
        assert run.stdout.readline() != run.stdout.readline()  # two workers have begun
        if stop == "kill":
            run.kill()
        else:
            os.killpg(run.pid, signal.SIGINT)
        errors = run.communicate(timeout=120)[1]  # returns once no process holds the pipes
    assert "Traceback" not in errors
