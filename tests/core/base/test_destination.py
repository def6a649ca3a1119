import errno
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registra.core.base.atomic import write_atomically
from registra.core.base.destination import Destination, ForeignFiles
from registra.core.base.errors import InputError
from registra.core.base.written_record import RECORD_NAME

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs links and modes")


def publish(folder, files, **settings):
    destination = Destination(folder, **settings)
    with destination.staging() as staging:
        for name, text in files.items():
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_text(text)
        destination.publish(staging)


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.is_file() and path.read_text()
        for path in folder.rglob("*")
    }


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["user", "registra", "forced"]),
            st.sets(st.sampled_from(["a", "b", "sub/a"]), min_size=1),
        ),
        max_size=8,
    )
)
def test_files_are_replaced_together_and_only_if_all_are_ours(steps):
    with TemporaryDirectory() as name:
        folder, expected, users = Path(name), {}, set()
        (folder / "sub").mkdir()
        for number, (who, names) in enumerate(steps):
            files = dict.fromkeys(names, f"version {number}")
            if who == "user":
                for each, text in files.items():
                    (folder / each).write_text(text)
                users |= names
            elif who == "registra" and users & names:
                with pytest.raises(ForeignFiles) as refusal:
                    publish(folder, files)
                assert {*refusal.value.paths} == {folder / each for each in users & names}
                continue
            else:
                publish(folder, files, replace_files=who == "forced")
                users -= names
            expected |= files
        found = contents(folder)
        found.pop(RECORD_NAME, None)
        assert found == expected | {"sub": False}


def test_the_record_travels_with_the_folder_and_names_nobody(tmp_path):
    publish(tmp_path / "first", {"Smith.png": "old"})
    moved = shutil.copytree(tmp_path / "first", tmp_path / "second")
    publish(moved, {"Smith.png": "new"})
    assert "smith" not in (moved / RECORD_NAME).read_text().lower()
    shutil.copy(moved / "Smith.png", moved / "kept.png")
    with pytest.raises(ForeignFiles, match=r"kept\.png"):
        publish(moved, {"kept.png": "newer"})


def test_consent_to_one_file_is_none_to_another(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text("the user's")
    with pytest.raises(ForeignFiles) as refusal:
        publish(tmp_path, {"a": "new", "b": "new"}, replace_files=[tmp_path / "a"])
    assert refusal.value.paths == [tmp_path / "b"]


def test_a_file_that_would_not_change_needs_no_consent(tmp_path):
    (tmp_path / "a").write_text("same")
    publish(tmp_path, {"a": "same"})
    publish(tmp_path, {"a": "new"})
    assert (tmp_path / "a").read_text() == "new"


def test_runs_that_share_a_folder_keep_each_others_records(tmp_path):
    def run(version):
        def write(number):
            publish(tmp_path, {f"{number}-{part}": version for part in range(10)})

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(write, range(12)))

    run("old")
    run("new")
    assert [*contents(tmp_path).values()].count("new") == 120


def test_a_damaged_record_loses_only_its_damaged_lines(tmp_path):
    publish(tmp_path, {"a": "1"})
    with (tmp_path / RECORD_NAME).open("ab") as record:
        record.write(b"\n\xff\0 cut sho")
    for version in "23":
        publish(tmp_path, {"a": version, "b": version})
    assert (tmp_path / "b").read_text() == "3"


@pytest.mark.parametrize("folder", [".", "new/deeper"])
def test_a_disk_that_fills_changes_nothing_and_leaves_nothing(tmp_path, monkeypatch, folder):
    publish(tmp_path, {"a": "old", "b": "old"})
    before, move = contents(tmp_path), shutil.move

    def move_one(source, target):
        if source.name != "a":
            raise OSError(errno.ENOSPC, "No space left on device")
        move(source, target)

    monkeypatch.setattr(shutil, "move", move_one)
    with pytest.raises(InputError, match=r"^b: .*No space"):
        publish(tmp_path / folder, {"a": "new", "b": "new"})
    assert contents(tmp_path) == before


def test_a_writers_error_names_the_real_folder(tmp_path):
    with pytest.raises(InputError) as error, Destination(tmp_path / "out").staging() as staging:
        write_atomically(staging / "absent" / "a.csv", b"")
    assert f"in {tmp_path / 'out' / 'absent'} " in str(error.value)


@posix
def test_links_and_modes_are_kept(tmp_path):
    publish(tmp_path / "out", {"a": "old"})
    real = (tmp_path / "out/a").rename(tmp_path / "real")
    real.chmod(0o660)
    (tmp_path / "out/a").symlink_to(real)
    publish(tmp_path / "out", {"a": "new"})
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("new", 0o660)


def test_only_old_staging_folders_are_cleared_away(tmp_path):
    for age in ("old", "young"):
        (tmp_path / f".registra-staging-{age}").mkdir()
    os.utime(tmp_path / ".registra-staging-old", (0, 0))
    publish(tmp_path, {})
    assert [*contents(tmp_path)] == [".registra-staging-young"]
