"""`make run`, with stand-ins for Pythons of several versions."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(os.name == "nt" or not shutil.which("make"), reason="needs make")

# A Python that claims a version. Like the real `venv`, it keeps an interpreter that is there.
PYTHON = """#!/bin/sh
case "$1 $2" in
"-m venv")
    [ "$3" = --clear ] && rm -rf .venv
    mkdir -p .venv/bin && [ -e .venv/bin/python ] || cp "$0" .venv/bin/python;;
"-m pip") [ ! -e offline ] && echo {version} >> installs;;
"-c import pip") ;;
-c*) exec "{real}" -S -c "import sys; sys.version_info = ({version}); $2";;
*) echo "ran with {version}";;
esac
"""


@pytest.fixture
def make(tmp_path, monkeypatch):
    (checkout := tmp_path / "a checkout").mkdir()
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy2(Path(__file__).parents[1] / name, checkout)
    for name, version in {"python3": "3,9", "python3.12": "3,12", "python3.13": "3,13"}.items():
        (tmp_path / name).write_text(PYTHON.format(version=version, real=sys.executable))
        (tmp_path / name).chmod(0o755)
    monkeypatch.chdir(checkout)

    def run(*arguments):
        environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
        done = subprocess.run(["make", "run", *arguments], env=environment, capture_output=True)
        return done.returncode == 0, (done.stdout + done.stderr).decode()

    return run


def test_an_old_or_missing_python_is_refused_in_words(make):
    for python, found in {"python3": "3.9", "absent-python": "not found"}.items():
        succeeded, output = make(f"PYTHON={python}")
        assert not succeeded and f"3.11 or later, but {python} is {found}" in output
        assert not Path(".venv").exists()


def test_a_stale_environment_is_replaced_and_a_good_one_kept(make):
    subprocess.run(["../python3", "-m", "venv", ".venv"], check=True)
    Path(".venv/installed").touch()
    assert "ran with 3,12" in make("PYTHON=python3.12")[1]
    assert "ran with 3,12" in make()[1]
    assert "ran with 3,13" in make("PYTHON=python3.13")[1]
    assert Path("installs").read_text().split() == ["3,12", "3,13"]


def test_a_failed_install_is_tried_again_and_keeps_what_was_installed(make):
    Path("offline").touch()
    succeeded, output = make("PYTHON=python3.12")
    assert not succeeded and "The install failed" in output
    Path("offline").rename(".venv/torch")
    assert make("PYTHON=python3.12")[0] and Path(".venv/torch").exists()
    assert Path("installs").read_text().split() == ["3,12"]
