from pathlib import Path

import pytest

from registra.core.project.storage import load_project

PLACE = "place sections --atlas atlas/reference.tif --voxel-um 10 --out out"


@pytest.fixture
def saved(lab, registra):
    """A placed project with the set `fos`: two cells on s1 and one on s2."""
    registra(PLACE)
    Path("cells.csv").write_text("file,x,y,class\ns1.png,4,3,a\ns1.png,20,5,b\ns2.png,6.5,7,a\n")
    assert "Saved 3 points on 2 images." in registra("add-points out cells.csv --name fos").out


def exported(registra, rows, *options):
    assert registra("export out --format points --out mapped.csv", *options).status == 0
    return [(row["item"], float(row["x"]), row["structure_id"]) for row in rows("mapped.csv")]


def test_saved_points_map_as_their_file_did(saved, registra, rows):
    registra("map-points out cells.csv --out direct.csv")
    Path("cells.csv").unlink()
    expected = [("section-001", 4, "7"), ("section-001", 20, "9"), ("section-002", 6.5, "7")]
    assert exported(registra, rows) == expected
    for direct, again in zip(rows("direct.csv"), rows("mapped.csv"), strict=True):
        assert all(direct[f"atlas_{axis}_um"] == again[f"atlas_{axis}_um"] for axis in range(3))


def test_a_name_is_replaced_only_on_the_sections_given(saved, registra, rows):
    Path("more.csv").write_text("file,x,y\ns1.png,9,9\n")
    assert "in place of 2" in registra("add-points out more.csv --name FOS").out
    assert exported(registra, rows) == [("section-001", 9, "7"), ("section-002", 6.5, "7")]
    registra("add-points out more.csv --name pv")
    assert len(exported(registra, rows)) == 3
    assert exported(registra, rows, "--name", "pv") == [("section-001", 9, "7")]


def test_points_outlast_a_fresh_start_and_go_only_when_removed(saved, registra, rows):
    registra(PLACE, "--overwrite")
    assert len(exported(registra, rows)) == 3
    assert "There are: fos" in registra("remove out --points fso").errors
    assert registra("remove out --points fos").status == 0
    assert not any(section.point_sets for section in load_project("out").sections)


def test_points_are_not_counted_on_an_image_that_replaced_theirs(saved, registra, rows, picture):
    picture("sections/s1.png", 5)
    registra(PLACE)
    done = registra("export out --format points --out mapped.csv")
    assert '"fos" on section-001 are left out' in done.errors
    assert [row["item"] for row in rows("mapped.csv")] == ["section-002"]

    picture("sections/s1.png", 1)
    registra(PLACE)
    assert len(exported(registra, rows)) == 3


def test_a_track_cannot_take_the_name_of_cells(saved, registra):
    before = Path("out/project.registra").read_bytes()
    assert registra("add-points out cells.csv --name fos --track").status == 2
    assert Path("out/project.registra").read_bytes() == before


def test_a_table_leaves_the_points_of_images_that_it_does_not_name(saved, registra, rows, picture):
    for depth in (3, 4, 5):
        picture(f"other/t{depth}.png", depth)
    registra(PLACE.replace("sections", "other"))
    Path("more.csv").write_text("file,x,y\ns2.png,1,1\ns10.png,2,2\n")
    registra("add-points out more.csv --name fos")
    counts = [
        [len(each) for each in section.point_sets] for section in load_project("out").sections
    ]
    assert counts == [[2], [1], [1], [], [], []]

    Path("other.csv").write_text("file,x,y\nt3.png,1,1\nt4.png,2,2\n")
    registra("add-points out other.csv --name fos")
    counts = [
        [len(each) for each in section.point_sets] for section in load_project("out").sections
    ]
    assert counts == [[2], [1], [1], [1], [1], [0]]
