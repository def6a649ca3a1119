from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from registra.core.io import oct as scans
from registra.core.project.storage import load_project, save_project
from registra.core.retina.vessels import segmentation as vessels


@pytest.fixture
def cohort(lab, picture):
    for number, patient in enumerate(("Smith", "Müller")):
        picture(f"study/{patient}/OD.png", number)
        picture(f"study/{patient}/photo.png", 9 + number)
    Path("study/pairs.csv").write_text(
        "oct,fundus,scan_mm\nSmith/OD.png,Smith/photo.png,6x4.5\n"
        "gone.vol,,\nMüller/OD.png,Müller/photo.png,\n",
        encoding="utf-8",
    )
    return lab


def test_a_batch_goes_past_a_bad_pair_resumes_and_keeps_manual_work(cohort, registra, rows):
    line = "batch study/pairs.csv --out out --scan-mm 3x3"
    assert registra(line).status == 1
    assert [(row["item"], row["file"], row["status"]) for row in rows()] == [
        ("eye-001", "OD.png", "ok"),
        ("eye-002", "gone.vol", "failed"),
        ("eye-003", "OD.png", "ok"),
    ]
    assert {path.name for path in Path("out/overlays").iterdir()} == {"eye-001.png", "eye-003.png"}
    project = load_project("out")
    assert [eye.scan_mm for eye in project.eyes] == [(6, 4.5), (3, 3), (3, 3)]
    registra(line, "--depth-um", "3,9")
    assert (len(cohort), load_project("out").eyes[0].depth_um) == (2, 3.9)

    accepted = project.eyes[0].replace(accepted=True)
    save_project(project.with_items([accepted]), "out/project.registra")
    registra(line, "--method", "affine")
    first, _, third = load_project("out").eyes
    assert (len(cohort), first, third.method) == (3, accepted, "affine")

    Path("p.csv").write_text("item,x,y\neye-003,10,4.5\n")
    assert registra("map-points out p.csv --out m.csv").status == 0
    assert [float(rows("m.csv")[0][name]) for name in ("fundus_x", "fundus_y")] == [21, 13.5]


def test_a_scan_without_a_picture_fails_in_words(cohort, registra):
    done = registra("register study/Smith/OD.png --out out")
    assert (done.status, "OD.png: it holds no photograph" in done.errors) == (1, True)


def test_no_series_of_a_file_is_dropped_silently(cohort, registra, rows, monkeypatch):
    monkeypatch.setattr(scans, "list_series", lambda path: ["OD", "OS"])
    line = "register study/Smith/OD.png study/Smith/photo.png --out"
    registra(line, "out")
    registra(line, "one", "--oct-series", "2")
    assert [row["scene"] for row in rows() + rows("one/summary.csv")] == ["1", "2", "2"]


def test_vessel_masks_never_replace_each_other_or_an_image(cohort, registra, monkeypatch):
    monkeypatch.setattr(vessels, "segment_vessels", lambda pixels, network: pixels[..., 0] < 0.5)
    done = registra("vessels study/Smith study/Müller/OD.png missing.png --out masks")
    assert (done.status, "failed: missing.png" in done.errors) == (1, True)
    assert {path.name for path in Path("masks").glob("[!.]*")} == {
        "OD.png",
        "OD-2.png",
        "photo.png",
    }
    with Image.open("masks/OD.png") as mask:
        assert (mask.size, np.unique(mask).tolist()) == ((30, 20), [0, 255])
    assert registra("vessels study/Smith --out study/Smith").status == 2
    done = registra("vessels study/Smith --out masks --weights study/pairs.csv")
    assert (done.status, "pairs.csv" in done.errors) == (2, True)


def test_an_unusable_scheduler_costs_no_results(cohort, registra):
    registra("batch study/pairs.csv --out out")
    before = load_project("out")
    done = registra("batch study/pairs.csv --out out --method affine --scheduler no-such://address")
    assert (done.status, "Dask" in done.errors, load_project("out")) == (2, True, before)
