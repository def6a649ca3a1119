"""A result goes only when its replacement exists, or a person removes it."""

import errno
import os
import shutil
from pathlib import Path

import pytest

from registra.core.base.errors import FitError
from registra.core.project.storage import load_project, save_project
from registra.core.workflows import sections as section_jobs

ATLAS = "--atlas atlas/reference.tif --voxel-um 10"
PLACE = f"place sections {ATLAS} --out out"
FILES = "sections/s1.png sections/s2.png sections/s10.png"


def results():
    return {item.id: item.automatic for item in load_project("out").items}


def accept_first():
    project = load_project("out")
    accepted = project.sections[0].replace(accepted=True)
    save_project(project.with_items([accepted]), "out/project.registra")


@pytest.mark.parametrize("overwrite", ["", "--overwrite"])
@pytest.mark.parametrize("named", ["sections/typo.png", "sections/s1.png"])
def test_another_atlas_must_replace_every_result(lab, registra, named, overwrite):
    registra(PLACE)
    accept_first()
    before = Path("out/project.registra").read_bytes()
    done = registra(f"place {named} {ATLAS} --voxel-um 20 --out out {overwrite}")
    assert (done.status, "name every section" in done.errors) == (2, True)
    assert Path("out/project.registra").read_bytes() == before
    assert len(list(Path("out/overlays").glob("*.png"))) == 3


@pytest.mark.parametrize("fault", [KeyboardInterrupt, FitError("No fit.")])
def test_a_change_of_atlas_is_whole_or_not_at_all(lab, registra, rows, monkeypatch, fault):
    registra(PLACE)
    before, place_section = load_project("out"), section_jobs.place_section

    def last_fails(*arguments, **keywords):
        if len(lab) == 5:
            raise fault
        return place_section(*arguments, **keywords)

    with monkeypatch.context() as patch:
        patch.setattr(section_jobs, "place_section", last_fails)
        assert registra(PLACE, "--voxel-um", "20").status in (2, 130)
    assert load_project("out") == before
    assert registra(PLACE, "--voxel-um", "20").status == 0
    assert [abs(float(row["distance"])) for row in rows()] == [20, 40, 200]


@pytest.mark.parametrize("options", ["", "--overwrite", "--pixel-um 3", "--series"])
@pytest.mark.parametrize("named", [FILES, "sections"])
def test_an_absent_drive_costs_no_result(lab, registra, rows, named, options):
    registra(PLACE)
    before = results()
    Path("sections").rename("unplugged")
    done = registra(f"place {named} {ATLAS} --out out {options}")
    assert done.status == (2 if named == "sections" else 1)
    assert results() == before
    assert [row["status"] for row in rows()] == ["ok"] * 3
    assert len(list(Path("out/overlays").glob("*.png"))) == 3


def test_an_absent_drive_costs_no_eye_its_result(lab, registra, rows):
    Path("pairs.csv").write_text("oct,fundus\nsections/s1.png,sections/s2.png\n")
    registra("batch pairs.csv --out out")
    before = results()
    Path("sections").rename("unplugged")
    done = registra("batch pairs.csv --out out")
    assert (done.status, "earlier result is kept" in done.errors) == (1, True)
    assert (results(), rows()[0]["status"]) == (before, "ok")


@pytest.mark.parametrize("writes_left", range(4))
def test_a_disk_that_fills_up_costs_no_result(lab, registra, monkeypatch, writes_left):
    registra(PLACE)
    allowed = iter(range(writes_left))

    def fsync(file):
        if next(allowed, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    assert registra(PLACE, "--pixel-um", "3").status == 2
    assert [each.verdict().status for each in load_project("out").sections] == ["ok"] * 3


def test_a_stopped_rerun_leaves_each_result_with_its_own_settings(lab, registra, monkeypatch):
    registra(PLACE)
    place_section = section_jobs.place_section

    def stopped(*arguments, **keywords):
        if len(lab) == 4:
            raise KeyboardInterrupt
        return place_section(*arguments, **keywords)

    monkeypatch.setattr(section_jobs, "place_section", stopped)
    assert registra(PLACE, "--pixel-um", "3").status == 130
    sections = load_project("out").sections
    assert [(s.pixel_um, s.verdict().status) for s in sections] == [(3, "ok"), *[(None, "ok")] * 2]


def test_images_moved_into_a_subfolder_keep_their_results(lab, registra, rows):
    registra(PLACE)
    before = results()
    Path("sections/done").mkdir()
    shutil.move("sections/s2.png", "sections/done")
    assert "s2.png are missing, and their results are kept" in registra(PLACE).errors
    assert results() == before
    registra(PLACE.replace("sections", "sections/done"))
    assert (results(), len(lab)) == (before, 3)
    assert len({row["specimen"] for row in rows()}) == 1


@pytest.mark.parametrize("folder", ["sections", "late"])
@pytest.mark.parametrize("flag", ["", "--series"])
def test_one_section_is_placed_within_its_series(lab, registra, rows, picture, folder, flag):
    registra(PLACE, "--series", "--plane", "sagittal")
    picture(f"{folder}/s4.png", 4)
    lab.clear()
    registra(f"place {folder}/s4.png {ATLAS} --out out {flag}")
    assert lab == ["s4.png", [1, 2, 4, 10]]
    registra(f"place sections/s2.png {ATLAS} --out out {flag}")
    assert len(lab) == 2
    (specimen,) = load_project("out").specimens
    assert (specimen.series, specimen.orientation) == (True, "sagittal")
    assert {row["message"] for row in rows()} == {"In a series."}


def test_a_second_photograph_makes_a_second_pair(lab, registra, rows):
    registra("register sections/s1.png sections/typo.png --out out")
    for photograph in ("s2.png", "s10.png", "s2.png"):
        registra(f"register sections/s1.png sections/{photograph} --out out")
    pairs = [(row["item"], row["fundus"], row["status"]) for row in rows()]
    assert pairs == [("eye-001", "s2.png", "ok"), ("eye-002", "s10.png", "ok")]


def test_an_id_is_never_given_out_twice(lab, registra, rows):
    registra("register sections/s1.png sections/s2.png --out out")
    assert registra("remove out eye-001").status == 0
    assert (rows(), list(Path("out/overlays").glob("*.png"))) == ([], [])
    registra("register sections/s10.png sections/s2.png --out out")
    assert [row["item"] for row in rows()] == ["eye-002"]
    assert registra("remove out eye-002 eye-007").status == 2
    assert len(load_project("out").eyes) == 1


def test_a_replaced_image_is_doubtful_in_every_export(lab, registra, rows, picture):
    registra(PLACE)
    picture("sections/s1.png", 4)
    Path("p.csv").write_text("file,x,y\ns1.png,4,3\ns2.png,4,3\n")
    registra("map-points out p.csv --out m.csv")
    registra("export out --format summary --out s.csv")
    assert [row["status"] for row in rows("m.csv")] == ["check", "ok"]
    assert [row["status"] for row in rows("s.csv")] == ["check", "ok", "ok"]
    assert "has changed" in rows("s.csv")[0]["message"]
