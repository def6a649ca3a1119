"""Where torch computes, and on how many threads. Importing this does not import torch."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from threadpoolctl import OpenBLASController, threadpool_limits

if TYPE_CHECKING:
    import torch


def best_device() -> "torch.device":
    """Return the GPU if there is one."""
    import torch

    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_bfloat16(device: "torch.device") -> bool:
    """Tell whether a device computes in bfloat16. Emulating it is slower than float32."""
    import torch

    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


class _Limit:
    """BLAS's limit holds for the whole process, so the first job sets it and the last lifts it."""

    lock = threading.Lock()
    jobs = 0
    blas: Any = None
    usual_threads = 0
    nesting = threading.local()


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep torch and BLAS to the calling thread. It nests, and several threads may be in it.

    A floating-point sum depends on how it is split between threads, and results must be repeatable.
    One thread is also twice as fast on these small matrices, where the two pools only compete.
    """
    import torch

    depth = getattr(_Limit.nesting, "depth", 0)
    with _Limit.lock:
        _Limit.usual_threads = _Limit.usual_threads or torch.get_num_threads()
    with one_blas_thread():
        with _Limit.lock:
            _keep_torch_to_this_thread()
        _Limit.nesting.depth = depth + 1
        try:
            yield
        finally:
            _Limit.nesting.depth = depth
            if not depth:
                with _Limit.lock:
                    torch.set_num_threads(_Limit.usual_threads)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The same for work that needs no torch, whose import would hold the window for a moment."""
    import scipy.linalg  # noqa: F401  (it has a BLAS of its own, which must be loaded to be limited)

    with _Limit.lock:
        if not _Limit.jobs:
            _Limit.blas = threadpool_limits(1, "blas")
            OpenBLASController.clear_controlling_thread()  # Another thread may finish last.
        _Limit.jobs += 1
    try:
        yield
    finally:
        with _Limit.lock:
            _Limit.jobs -= 1
            if not _Limit.jobs:
                _Limit.blas.restore_original_limits()
                OpenBLASController.clear_controlling_thread()


@contextmanager
def helpers(count: int) -> Iterator[ThreadPoolExecutor]:
    """Provide threads for independent parts of a job. Unstarted parts are cancelled on exit."""
    with one_thread():
        pool = ThreadPoolExecutor(count, initializer=_keep_torch_to_this_thread)
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def _keep_torch_to_this_thread() -> None:
    import torch

    torch.get_num_threads()  # A thread's first call resets it to the last number set anywhere.
    torch.set_num_threads(1)
