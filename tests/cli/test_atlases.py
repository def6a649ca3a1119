from pathlib import Path

from registra.core.io.atlases import open_linked
from registra.core.project.storage import load_project


def test_an_imported_atlas_is_listed_and_opens_by_name(lab, registra, rows, monkeypatch):
    for variable in ("REGISTRA_DATA", "HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(Path("home").absolute()))
    assert "allen_mouse_25um" in registra("atlas list").out
    line = "atlas import atlas/reference.tif --name mine --voxel-um 10x10x40 --stage TS21"
    assert "12 x 20 x 30 voxels, 2 structures" in registra(line).out
    assert registra(line).status == 2
    name, _, stage, _ = registra("atlas list").out.split("\t")
    assert (name, stage) == ("mine", "TS21")
    assert registra("place sections --atlas mine --out out").status == 0
    assert (rows()[0]["atlas"], rows()[0]["units"]) == ("mine", "um")


def test_a_newcomer_is_told_the_stage_of_an_embryonic_day(registra):
    assert registra("atlas list --embryonic-day 13").out.startswith("TS21")


def test_the_cache_can_be_found_and_cleared(lab, registra, monkeypatch):
    monkeypatch.setenv("REGISTRA_CACHE", str(cache := Path("cache").absolute()))
    registra("place sections --atlas atlas/reference.tif --out out")
    assert str(cache) in registra("cache list").out
    assert list(cache.rglob("*.npy"))
    registra("cache clear")
    assert not list(cache.rglob("*.npy"))


def test_axes_are_named_once_and_projects_keep_their_atlas(lab, registra, tmp_path, monkeypatch):
    monkeypatch.setenv("REGISTRA_DATA", str(tmp_path / "data"))
    files = sorted(Path("atlas").iterdir())
    registra("place sections --atlas atlas --out out")
    assert "Axis 0 (12 voxels) is not named" in registra("atlas axes atlas").out
    for wrong in ("aps", "as", "../"):
        assert "does not name three axes" in registra("atlas axes atlas", wrong).errors
    assert "Axis 1 (20 voxels) starts at the back" in registra("atlas axes atlas LPI").out
    assert open_linked(load_project("out").atlas).axes == "lpi"
    assert sorted(Path("atlas").iterdir()) == files
    assert registra("place sections --atlas atlas --out out").status == 0
    assert len(lab) == 6  # The planes to search have changed, so all are placed again.
    assert "is not named" in registra("atlas axes atlas --forget").out
    assert open_linked(load_project("out").atlas).axes == "lpi"
