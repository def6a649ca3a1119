import os
import sys

import pytest

from registra.core.base.atomic import write_atomically
from registra.core.base.errors import InputError

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs links, modes and pipes")


@posix
def test_links_and_modes_are_kept(tmp_path):
    (tmp_path / "real").write_bytes(b"old")
    (tmp_path / "real").chmod(0o660)
    (tmp_path / "link").symlink_to("real")
    write_atomically(tmp_path / "link", b"new")
    assert (tmp_path / "real").read_bytes() == b"new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o660


@posix
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_atomically(tmp_path / "pipe", b"rows")
    assert os.read(reader, 9) == b"rows"
    os.close(reader)


def test_a_read_only_file_is_not_replaced(tmp_path, monkeypatch):
    (tmp_path / "kept").write_bytes(b"old")
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # root may write to any file
    with pytest.raises(InputError, match="read-only"):
        write_atomically(tmp_path / "kept", b"new")
    assert (tmp_path / "kept").read_bytes() == b"old"


def test_only_old_drafts_are_cleared_away(tmp_path):
    for name in (".registra-draft-old", ".registra-draft-young"):
        (tmp_path / name).touch()
    os.utime(tmp_path / ".registra-draft-old", (0, 0))
    write_atomically(tmp_path / "file", b"")
    assert sorted(path.name for path in tmp_path.iterdir()) == [".registra-draft-young", "file"]
