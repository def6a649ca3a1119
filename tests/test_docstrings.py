"""The examples in the source's docstrings."""

import doctest
import importlib
from pathlib import Path

import pytest

from registra.core import api

ROOT = Path(__file__).resolve().parents[1]
WITH_EXAMPLES = sorted(
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in (ROOT / "core").rglob("*.py")
    if ">>> " in path.read_text(encoding="utf-8")
)


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = importlib.import_module(f"registra.{name}")
    names = dict(vars(module))
    if module is api:
        api.demo("demo")
    runner = doctest.DocTestRunner()
    # A module's examples run in the order of its source, and share their names.
    for example in sorted(doctest.DocTestFinder().find(module), key=lambda each: each.lineno or 0):
        example.globs = names
        runner.run(example, clear_globs=False)
    assert runner.tries and not runner.failures
