import subprocess
import sys
import threading

import numpy as np
import pytest

from registra.core.base import caches
from registra.core.base.caches import cache_size, cached_arrays, clear_caches, scratch_array
from registra.core.base.errors import Cancelled


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("REGISTRA_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


class Builder:
    def __init__(self):
        self.calls = 0

    def __call__(self):
        self.calls += 1
        return {"ramp": np.arange(5000.0), "a/b": np.eye(2, dtype=np.uint8), "none": np.zeros(0)}


def test_builds_once_and_maps_read_only():
    build = Builder()
    cached_arrays("key", build)
    arrays = cached_arrays("key", build)
    assert build.calls == 1
    assert arrays["ramp"][-1] == 4999 and arrays["a/b"].dtype == np.uint8
    assert not arrays["ramp"].flags.writeable


@pytest.mark.parametrize("file", ["0.npy", "checksums.json"])
@pytest.mark.parametrize("damage", ["cut", "altered", "deleted"])
def test_a_damaged_entry_is_rebuilt(cache, file, damage):
    build = Builder()
    cached_arrays("key", build)
    (path,) = cache.glob(f"arrays/*/{file}")
    content, middle = path.read_bytes(), path.stat().st_size // 2
    path.unlink()
    if damage != "deleted":
        rest = b"" if damage == "cut" else b"\x07" + content[middle + 1 :]
        path.write_bytes(content[:middle] + rest)
    assert np.array_equal(cached_arrays("key", build)["ramp"], np.arange(5000))
    assert build.calls == 2


def test_two_processes_share_one_build(tmp_path):
    script = f"""
import time, numpy as np
from registra.core.base.caches import cached_arrays
def build():
    print("built", file=open({str(tmp_path / "builds")!r}, "a"), flush=True)
    time.sleep(0.5)
    return {{"a": np.arange(9)}}
assert cached_arrays("key", build)["a"].sum() == 36
"""
    children = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(2)]
    assert [child.wait() for child in children] == [0, 0]
    assert (tmp_path / "builds").read_text() == "built\n"


def test_waiting_for_another_build_can_be_cancelled():
    building, finish = threading.Event(), threading.Event()

    def slow():
        building.set()
        finish.wait()
        return Builder()()

    def cancel(fraction, step):
        raise Cancelled

    other = threading.Thread(target=cached_arrays, args=("key", slow))
    other.start()
    building.wait()
    try:
        with pytest.raises(Cancelled):
            cached_arrays("key", Builder(), cancel)
    finally:
        finish.set()
        other.join()


def test_the_least_recently_used_entry_goes_first(cache, monkeypatch):
    monkeypatch.setattr(caches, "MAX_CACHE_BYTES", 100_000)
    builders = {key: Builder() for key in "abc"}
    for key in "ab":
        cached_arrays(key, builders[key])
    for entry in cache.glob("arrays/*/"):
        caches.os.utime(entry, (0, 0))
    for key in "acab":
        cached_arrays(key, builders[key])
    assert [builders[key].calls for key in "abc"] == [1, 2, 1]
    assert 80_000 < cache_size() < 100_000


def test_clearing_frees_everything():
    cached_arrays("key", Builder())
    size = cache_size()
    assert clear_caches() == size > 40_000
    assert cache_size() == 0


def test_an_unwritable_cache_still_gives_the_arrays(cache):
    cache.write_text("a file where the folder should be")
    assert cached_arrays("key", Builder())["ramp"][7] == 7


def test_a_large_scratch_array_leaves_no_file(cache, monkeypatch):
    monkeypatch.setattr(caches, "_MAX_SCRATCH_IN_MEMORY", 0)
    array = scratch_array((3, 4), np.uint16)
    array[1] = 2
    assert array.sum() == 8 and isinstance(array.base, np.memmap)
    del array
    assert not list(cache.iterdir())
