from pathlib import Path

import pytest

from registra.core.project.storage import load_project

ATLAS = "--atlas atlas/reference.tif --voxel-um 10 --out out"


@pytest.fixture
def second(lab, picture):
    for depth in (1, 3, 5):
        picture(f"second/s{depth}.png", depth)


def members(rows):
    found = {}
    for row in rows():
        found.setdefault((row["specimen"], row["group"]), []).append(row["file"][:-4])
    return found


def test_each_specimen_is_fitted_alone_and_leaves_the_others(lab, second, registra, rows):
    registra(f"place sections {ATLAS} --series --specimen A --group Control")
    first = load_project("out").sections
    registra(f"place second {ATLAS} --series --specimen B --group control --plane sagittal")
    assert [call for call in lab if isinstance(call, list)] == [[1, 2, 10], [1, 3, 5]]
    project = load_project("out")
    assert project.sections[:3] == first
    assert [each.orientation for each in project.specimens] == [None, "sagittal"]
    assert members(rows) == {
        ("A", "Control"): ["s1", "s2", "s10"],
        ("B", "Control"): ["s1", "s3", "s5"],
    }
    lab.clear()
    registra(f"place sections {ATLAS} --series --specimen a --group treated")
    registra(f"place sections {ATLAS} --series")
    assert (lab, [*members(rows)]) == ([], [("A", "treated"), ("B", "Control")])


def test_another_folder_is_another_specimen_until_it_is_named(lab, second, registra, rows):
    registra(f"place sections {ATLAS}")
    assert 'a new specimen, "second"' in registra(f"place second {ATLAS}").errors
    assert [*members(rows)] == [("sections", ""), ("second", "")]
    registra(f"place sections second {ATLAS} --specimen mouse")
    assert ([*members(rows)], len(lab)) == ([("mouse", "")], 6)
    assert len(load_project("out").specimens) == 1


def test_a_named_specimen_keeps_its_sections(lab, registra, rows):
    registra(f"place sections {ATLAS} --specimen A")
    assert '"A" holds the same images' in registra(f"place sections {ATLAS} --specimen B").errors
    assert [len(files) for files in members(rows).values()] == [3, 3]
    registra("remove out --specimen b")
    assert [*members(rows)] == [("A", "")]


def test_an_empty_name_is_refused(lab, registra):
    assert registra(f"place sections {ATLAS} --specimen", " ").status == 2
    assert not Path("out").exists()
