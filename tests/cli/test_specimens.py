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


@pytest.fixture
def namesakes(lab, registra, picture):
    """Two specimens whose images have the same names."""
    for depth in (1, 2):
        picture(f"twin/s{depth}.png", depth + 4)
    for folder, name in (("sections", "A"), ("twin", "B")):
        options = f"--atlas atlas/reference.tif --voxel-um 10 --specimen {name} --group g{name}"
        registra(f"place {folder} {options} --out out")


def test_a_specimen_column_tells_namesakes_apart(namesakes, registra, rows):
    lines = ["Animal ID,file,x,y,group", "b,s1.png,1,1,x", "A,s1.png,1,1,y", "C,s1.png,1,1,z"]
    Path("p.csv").write_text("\n".join(lines))
    registra("map-points out p.csv --out m.csv")
    found = [(r["item"], r["specimen"], r["group"], r["study_group"]) for r in rows("m.csv")]
    assert found == [
        ("section-004", "B", "x", "gB"),
        ("section-001", "A", "y", "gA"),
        ("", "", "z", ""),
    ]


def test_a_table_of_namesakes_needs_its_specimen(namesakes, registra, rows):
    Path("p.csv").write_text("file,x,y\ns1.png,1,1\ns2.png,1,1")
    assert "--specimen" in registra("add-points out p.csv").errors
    assert "It has: A, B" in registra("add-points out p.csv --specimen C").errors
    assert registra("add-points out p.csv --specimen b").status == 0
    registra("export out --format points --out m.csv")
    assert [row["item"] for row in rows("m.csv")] == ["section-004", "section-005"]
    registra("export out --format summary --specimen A --out a.csv")
    assert {row["specimen"] for row in rows("a.csv")} == {"A"}
