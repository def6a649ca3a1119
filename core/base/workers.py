"""Running one job over many inputs: in this process, on this machine's cores, or on Dask.

Each way has a reason. Staying in this process gives progress within a job. Threads share one copy
of the atlas and models, where each process needs its own. Processes use more than two cores, and
survive a reader's crash. Dask uses other machines. joblib and Dask do the scheduling; the code here
adds cancelling, and turns a crash into the failure of one task. They are imported when a job
runs, so that the window starts without them.
"""

import contextlib
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar

from .errors import Cancelled, RegistraError, describe_error, silence_libraries
from .progress import Progress, portion, silent

_Task = TypeVar("_Task")
_Output = TypeVar("_Output")
_Job = Callable[[Any, Progress], Any]
_Finished = Generator[tuple[int, Any], None, None]

_BYTES_PER_WORKER = 2**30
_TASKS_PER_WORKER = 3  # With fewer, starting a process takes longer than it saves.
_MOST_THREADS = 2  # More would mostly wait for the GIL.
_CONNECT_TIMEOUT_S = 10
_DIED = "The process that worked on it died, perhaps for lack of memory."


@dataclass(frozen=True)
class Workers:
    """Where jobs run.

    Attributes
    ----------
    jobs
        How many items to work on at once. None chooses by the cores, the free memory and the work.
    scheduler
        The address of a Dask scheduler, whose workers must see the files under the same paths.
    """

    jobs: int | None = None
    scheduler: str | None = None

    def check(self) -> None:
        """Raise if the scheduler does not answer, before a command has changed anything."""
        if self.scheduler:
            _client(self.scheduler).close()

    def run(
        self,
        job: Callable[[_Task, Progress], _Output],
        tasks: Sequence[_Task],
        step: str,
        progress: Progress = silent,
        in_threads: bool = False,
        cores_a_job: int = 1,
    ) -> Iterator[tuple[_Task, _Output | RegistraError]]:
        """Yield each task with its output as it finishes, or with the error that stopped it.

        `in_threads` says that the job is safe in threads, and that this process has already loaded
        what it needs. Two cores are then used without a second and third copy of that.
        `cores_a_job` says how many cores the job keeps busy by itself.
        """
        if not tasks:
            return
        cores = min(self.jobs, len(tasks)) if self.jobs else cores_for(len(tasks), cores_a_job)
        processes = cores
        if cores > 1 and not self.jobs:
            processes = min(cores, _processes_worth_starting(len(tasks)))
        if self.scheduler:
            finished = _run_on_dask(job, tasks, self.scheduler)
        elif in_threads and processes <= _MOST_THREADS <= cores:
            finished = _run_in_threads(job, tasks)
        elif processes > 1:
            finished = _run_in_processes(job, tasks, processes)
        else:
            finished = _run_here(job, tasks, step, progress)
        progress(0, f"{step}: 0 of {len(tasks)}")
        with contextlib.closing(finished):
            for done, (index, output) in enumerate(finished, 1):
                yield tasks[index], output
                progress(done / len(tasks), f"{step}: {done} of {len(tasks)}")


def cores_for(tasks: int, cores_a_job: int = 1) -> int:
    """Return how many of so many tasks this machine can work on at once."""
    if tasks <= 1:
        return 1
    import joblib

    return int(min(max(joblib.cpu_count() // cores_a_job, 1), tasks))


def _processes_worth_starting(tasks: int) -> int:
    import psutil

    fit_in_memory: int = psutil.virtual_memory().available // _BYTES_PER_WORKER
    return min(fit_in_memory, tasks // _TASKS_PER_WORKER)


def attempt(job: _Job, index: int, task: Any, progress: Progress = silent) -> tuple[int, Any]:
    """Run one job. An error becomes its output, so that the other jobs continue."""
    try:
        return index, job(task, progress)
    except Cancelled:
        raise
    except Exception as error:
        return index, RegistraError(describe_error(error))


def _run_here(job: _Job, tasks: Sequence[Any], step: str, progress: Progress) -> _Finished:
    for index, task in enumerate(tasks):
        yield attempt(job, index, task, _task_progress(progress, step, index, len(tasks)))


def _task_progress(progress: Progress, step: str, index: int, count: int) -> Progress:
    part = portion(progress, index / count, (index + 1) / count)
    if count == 1:
        return part
    return lambda fraction, _: part(fraction, f"{step}: {index} of {count}")


def _run_in_threads(job: _Job, tasks: Sequence[Any]) -> _Finished:
    import joblib

    stop, idle = threading.Event(), threading.Semaphore(_MOST_THREADS)

    def check(fraction: float = 0, step: str = "") -> None:
        if stop.is_set():
            raise Cancelled

    def work(index: int) -> tuple[int, Any]:
        with idle:
            check()
            return attempt(job, index, tasks[index], check)

    pool = joblib.Parallel(_MOST_THREADS, backend="threading", return_as="generator_unordered")
    try:
        with _closing(pool(map(joblib.delayed(work), range(len(tasks))))) as results:
            for finished in results:  # noqa: UP028  (`yield from` would close it, with a warning)
                yield finished
    finally:
        # joblib abandons its threads, and one that is inside torch at exit aborts the process.
        stop.set()
        for _ in range(_MOST_THREADS):
            idle.acquire()
        idle.release(_MOST_THREADS)


@contextlib.contextmanager
def _closing(results: _Finished) -> Iterator[_Finished]:
    try:
        yield results
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib warns of the tasks it cancels.
            results.close()


def _run_in_processes(job: _Job, tasks: Sequence[Any], processes: int) -> _Finished:
    from concurrent.futures.process import BrokenProcessPool

    pending = dict(enumerate(tasks))
    while pending:
        try:
            yield from _run_in_pool(job, pending, list(pending), processes)
        except BrokenProcessPool:
            # A crash takes the pool with it. Run alone each task that may have been under way.
            for suspect in list(pending)[:processes]:
                try:
                    yield from _run_in_pool(job, pending, [suspect], processes)
                except BrokenProcessPool:
                    del pending[suspect]
                    yield suspect, RegistraError(_DIED)


def _run_in_pool(
    job: _Job, pending: dict[int, Any], indices: list[int], processes: int
) -> _Finished:
    """Run some pending tasks, and take each out of `pending` as it finishes."""
    import joblib

    pool = joblib.Parallel(
        processes,
        backend="loky",
        return_as="generator_unordered",
        batch_size=1,
        initializer=_start_worker,
        initargs=(os.getpid(),),
    )
    calls = [joblib.delayed(attempt)(job, index, pending[index]) for index in indices]
    with _ignoring_ctrl_c():
        results = pool(calls)
    with _closing(results):
        for index, output in results:
            del pending[index]
            yield index, output


@contextlib.contextmanager
def _ignoring_ctrl_c() -> Iterator[None]:
    """Make the processes started here ignore Ctrl-C, even while they import. We stop them."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    silence_libraries()
    threading.Thread(target=_exit_with_parent, args=(parent,), daemon=True).start()


def _exit_with_parent(parent: int) -> None:
    """End this worker when its parent is killed, instead of holding its memory for minutes."""
    import psutil

    with contextlib.suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)


def _dask() -> ModuleType:
    try:
        return import_module("distributed")
    except ImportError as error:
        raise RegistraError('A scheduler needs Dask: pip install "dask[distributed]"') from error


def _client(address: str) -> Any:
    try:
        return _dask().Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RegistraError(f"No Dask scheduler answers at {address}.") from error


def _run_on_dask(job: _Job, tasks: Sequence[Any], address: str) -> _Finished:
    dask = _dask()
    with _client(address) as client:
        # Dask hands a dead worker's tasks to the others, and gives up on one that keeps killing.
        indices = {
            client.submit(attempt, job, index, task, pure=False): index
            for index, task in enumerate(tasks)
        }
        for future in dask.as_completed(indices, loop=client.loop):
            index = indices.pop(future)
            try:
                yield future.result()
            except dask.KilledWorker:
                yield index, RegistraError(_DIED)
