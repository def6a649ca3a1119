import shutil
from pathlib import Path

import pytest
import tifffile

from registra.core.project.storage import load_project

MAP = "map-points out points.csv --out mapped.csv"


@pytest.fixture
def placed(lab, registra):
    Path("sections/bad.png").touch()
    registra("place sections --atlas atlas/reference.tif --voxel-um 10 --out out")
    Path("points.csv").write_text("x,y,file\n14.4,3,s2.png\n")


def test_points_keep_their_rows_and_need_no_images(placed, registra, rows):
    shutil.rmtree("sections")
    Path("points.csv").write_text(
        "note,x,y,file\n=sum,14.4,3,s10.png\n-2,1,1,bad.png\nc,14.6,19,s2.png\nd,,,s2.png\n"
    )
    done = registra(MAP)
    assert (done.status, "bad.png) has no result" in done.errors) == (1, True)
    columns = ["note", "status", "atlas_0_um", "atlas_1_um", "atlas_2_um", "structure_id"]
    assert [[row[name].removesuffix(".000") for name in columns] for row in rows("mapped.csv")] == [
        ["'=sum", "ok", "100", "30", "144", "7"],
        ["-2", "failed", "", "", "", ""],
        ["c", "ok", "20", "190", "146", "9"],
        ["d", "ok", "", "", "", ""],
    ]


def test_a_name_that_two_images_share_is_an_error(placed, registra, rows, picture):
    picture("other/s2.png", 8)
    registra("place other --atlas atlas/reference.tif --voxel-um 10 --out out")
    done = registra(MAP)
    assert (done.status, "ambiguous" in done.errors) == (2, True)
    assert registra(MAP, "--item", rows()[-1]["item"]).status == 0
    assert float(rows("mapped.csv")[0]["atlas_0_um"]) == 80


def test_a_moved_atlas_is_relinked_with_its_voxel_size_but_another_is_refused(
    placed, registra, rows
):
    Path("atlas").rename("elsewhere")
    assert "Relink" in registra(MAP).errors
    shutil.copytree("elsewhere", "other")
    tifffile.imwrite("other/annotation.tif", tifffile.imread("other/annotation.tif")[..., ::-1])
    done = registra(MAP, "--atlas", "other/reference.tif")
    assert (done.status, "its content is not that of" in done.errors) == (2, True)
    assert registra(MAP, "--atlas", "elsewhere/reference.tif").status == 0
    assert registra(MAP).status == 0
    assert float(rows("mapped.csv")[0]["atlas_2_um"]) == 144


@pytest.mark.parametrize("target", ["points.csv", "out/project.registra", "sections/s1.png"])
def test_an_export_never_replaces_what_it_is_made_from(placed, registra, target):
    before = Path(target).read_bytes()
    assert registra(MAP, "--out", target).status == 2
    assert Path(target).read_bytes() == before


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("--format points", "needs --points"),
        ("--format ascans", "no eye"),
        ("--format masks --item section-9", 'no item "section-9"'),
        ("--format pdf", "visualign"),
    ],
)
def test_an_impossible_export_says_why(placed, registra, options, reason):
    done = registra(f"export out --out exported {options}")
    assert (done.status, reason in done.errors) == (2, True)


def test_an_export_warns_of_a_changed_image(placed, registra, picture):
    picture("sections/s1.png", 6)
    done = registra("export out --format masks --out masks --item section-002")
    assert (done.status, "s1.png has changed" in done.errors) == (0, True)
    assert tifffile.imread("masks/s1_labels.tif")[0, 14:16].tolist() == [7, 9]


def test_relink_finds_moved_images(placed, registra):
    Path("disk").mkdir()
    Path("sections").rename("disk/moved")
    Path("disk/moved/s1.png").unlink()
    done = registra("relink out disk")
    assert (done.status, "s1.png is missing" in done.errors) == (1, True)
    assert load_project("out").sections[-1].source.path == Path("disk/moved/s10.png").absolute()
