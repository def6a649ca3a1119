"""A project that the first release's commands and window made, with every kind of edit.

Its images are copies of the built-in examples. `expected.json` holds what that release said of
each item. Neither file may ever be rewritten.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from registra.cli.main import run
from registra.core.project import provenance
from registra.core.project.storage import load_project, save_project
from registra.core.workflows.examples import write_examples

KEPT = Path(__file__).parent / "formats" / "version-1-study"
EXPECTED = json.loads((KEPT / "expected.json").read_text())


@pytest.fixture
def study(tmp_path, monkeypatch):
    """A working folder that holds the project, with its images made again."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(KEPT / "project.registra", tmp_path)
    examples = write_examples(tmp_path / "synthetic-examples")
    for folder in ("sections", "scans", "aligned"):
        Path(folder).mkdir()
    for item in load_project(tmp_path).items:
        original = examples.sections[0] if item.id.startswith("section") else examples.eyes[0]
        if not item.source.path.exists():
            shutil.copy(original.source.path, item.source.path)
    return tmp_path


def assert_maps_as_it_did(item):
    expected = EXPECTED[item.id]
    np.testing.assert_allclose(item.map(expected["pixels"]), expected["positions"], atol=1e-5)
    assert item.origin == expected["origin"]


def test_it_opens_whole_and_saves_again(tmp_path):
    project = load_project(KEPT)
    assert [item.id for item in project.items] == list(EXPECTED)
    for item in project.items:
        assert_maps_as_it_did(item)
        assert sorted(provenance.set_by_a_person(item)) == EXPECTED[item.id]["set_by_a_person"]
    save_project(project, tmp_path / "again.registra")
    assert load_project(tmp_path / "again.registra") == project


def test_a_rerun_with_other_options_keeps_a_persons_work(study):
    before = load_project(study)
    atlas = "synthetic-examples/synthetic_embryo"
    assert run(["place", "sections", "--atlas", atlas, "--series", "--out", "."]) == 0
    Path("pairs.csv").write_text(
        "oct,fundus\n"
        + "".join(f"scans/scan{n}.tif,synthetic-examples/example-fundus.png\n" for n in (2, 3))
    )
    assert run(["batch", "pairs.csv", "--out", "."]) == 0

    after = load_project(study)
    assert [item.id for item in after.items] == list(EXPECTED)
    for item in after.items:
        if item.origin != "automatic":
            assert_maps_as_it_did(item)
        assert item.annotations == before.find(item.id).annotations
    typed, painted, untouched = map(after.find, ("section-005", "section-006", "section-008"))
    assert (typed.pixel_um, typed.number, typed.channel) == (5.4, 4.5, 1)
    assert typed.ticks == before.find("section-005").ticks
    assert painted.damage_strokes == before.find("section-006").damage_strokes != ()
    assert (untouched.pixel_um, untouched.ticks.present) == (None, ())
    eye = after.find("eye-003")
    assert (eye.scan_mm, eye.depth_um, eye.method) == ((6.1, 5.9), 3.87, "affine")
