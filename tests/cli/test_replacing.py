"""No command replaces an input, nor without --replace-files a file that Registra did not write."""

import csv
import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from registra.core import api
from registra.core.base.written_record import RECORD_NAME
from registra.core.project.storage import load_project, save_project
from registra.core.retina.synthetic import example
from registra.core.retina.vessels import segmentation as vessels
from registra.core.workflows import example_atlas
from registra.core.workflows import vessel_training as training

PLACE = "place sections --atlas atlas/reference.tif --voxel-um 10 --out out"
IMPORT = "import sections/a.json --atlas atlas/reference.tif --voxel-um 10 --out"
BATCH = "batch study/pairs.csv --out eyes"
FLAG = "--replace-files"
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs links and pipes")


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def as_the_first_release_left_them():
    """Remove the records, and the summaries' columns after `folder`."""
    for record in Path().rglob(RECORD_NAME):
        record.unlink()
    for summary in Path().rglob("summary.csv"):
        lines = list(csv.reader(summary.read_text("utf-8").splitlines()))
        with summary.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(line[: lines[0].index("folder") + 1] for line in lines)


@pytest.fixture
def refused(registra):
    """Run a command that must be refused for a reason, and must change and create nothing."""

    def call(reason, *line):
        before = snapshot()
        done = registra(*line)
        assert (done.status, reason in done.errors) == (2, True), done.errors
        assert snapshot() == before

    return call


@pytest.fixture
def study(lab, registra, picture, monkeypatch):
    """Placed sections with points and an alignment, and two eyes of which one has failed."""
    monkeypatch.setattr(vessels, "segment_vessels", lambda pixels, network: pixels[..., 0] < 0.5)
    assert registra(PLACE).status == 0
    Path("points").mkdir()
    Path("points/a.csv").write_text("x,y,file\n14,3,s2.png\n")
    entry = {"filename": "s1.png", "nr": 1, "width": 30, "height": 20}
    entry["anchoring"] = [0, 0, 5, 12, 0, 0, 0, 20, 0]
    Path("sections/a.json").write_text(json.dumps({"slices": [entry]}))
    for number in range(3):
        picture(f"study/Smith/Smith_OD/b{number}.png", number)
    picture("study/Smith/Smith.png", 9)
    Path("study/pairs.csv").write_text(
        "oct,fundus\nSmith/Smith_OD,Smith/Smith.png\nJones/Jones.vol,Jones/Jones.png\n"
    )
    assert registra(BATCH).status == 1
    return lab


@pytest.mark.parametrize(
    ("line", "output"),
    [
        (PLACE + "2", "out2/summary.csv"),
        (PLACE + "2", "out2/overlays/section-002_s2.png"),
        (IMPORT + " new", "new/summary.csv"),
        ("register study/Smith/Smith_OD study/Smith/Smith.png --out new", "new/summary.csv"),
        (BATCH + "2", "eyes2/overlays/eye-001.png"),
        ("map-points out points --out m.csv", "m.csv"),
        ("export out --format geojson --out cells", "cells/s2.geojson"),
        ("export out --format quicknii --out sections/a.json", "sections/a.json"),
        ("export out --format summary --out .", "summary.csv"),
        ("export eyes --format ascans --out new", "new/ascans_index.csv"),
        ("vessels sections --out labels", "labels/s10.png"),
    ],
)
def test_only_the_flag_replaces_a_users_file(study, registra, refused, line, output):
    Path(output).parent.mkdir(parents=True, exist_ok=True)
    Path(output).write_text("the user's")
    work = len(study)
    refused(Path(output).name, line)
    if not line.startswith(("map", "export", "vessels")):
        refused(FLAG, line, "--overwrite")
    assert len(study) == work
    assert registra(line, FLAG).status < 2
    written = Path(output).read_bytes()
    assert written != b"the user's"
    assert registra(line).status < 2
    Path(output).write_bytes(written + b"a note")
    refused(Path(output).name, line)


@pytest.mark.parametrize(
    "target",
    [
        "points/a.csv",
        "sections/s10.png",
        "atlas/annotation.tif",
        "out/project.registra",
        "eyes/project.registra",
        "another.REGISTRA",
    ],
)
@pytest.mark.parametrize(
    "link", [None, *(pytest.param(make, marks=posix) for make in (os.symlink, os.link))]
)
def test_not_even_the_flag_replaces_an_input(study, refused, target, link):
    if link is os.link and not target.startswith(("points", "sections", "atlas", "out")):
        link = None  # Replacing one name of another project's file does it no harm.
    if link:
        link(Path(target).absolute(), target := "link.csv")
    refused(Path(target).name, "map-points out points --item section-002 --out", target, FLAG)


def test_each_commands_own_inputs_are_safe(study, registra, refused):
    Path("study/pairs.csv").rename("study/summary.csv")
    refused("an input", "batch study/summary.csv --out study", FLAG)
    Path("new").mkdir()
    os.link("sections/a.json", "new/summary.csv")
    refused("an input", IMPORT, "new", FLAG)
    refused("an input", "export eyes --format summary --out study/Smith/Smith_OD/b1.png", FLAG)
    refused("an input", "vessels sections --out sections", FLAG)
    refused("an input", "place out/overlays/section-001_s1.png", *PLACE.split()[2:], FLAG)
    shutil.copy("out/project.registra", "out/project.json")
    refused("an input", "export out/project.json --format quicknii --out out/project.json", FLAG)


@pytest.mark.parametrize("name", ["structures.json", "metadata.json", "annotation.tiff"])
def test_every_file_of_an_atlas_is_an_input(study, registra, refused, name):
    Path("bg").mkdir()
    for stem in ("reference", "annotation"):
        shutil.copy(f"atlas/{stem}.tif", f"bg/{stem}.tiff")
    Path("bg/metadata.json").write_text('{"name": "toy", "resolution": [10, 10, 10]}')
    table = [{"id": n, "name": f"n{n}", "acronym": "n", "structure_id_path": [n]} for n in (7, 9)]
    Path("bg/structures.json").write_text(json.dumps(table))
    assert registra("place sections --atlas bg --out new").status == 0
    refused("an input", f"export new --format quicknii --out bg/{name}", FLAG)


@pytest.mark.parametrize(
    "line",
    [
        "export out --format masks --out atlas",
        "export out --format structures --points points --out points",
        "export eyes --format summary --out study/Smith/Smith_OD/b9.png",
        "vessels study/Smith/Smith_OD/b1.png sections/s1.png --out study/Smith/Smith_OD",
    ],
)
def test_an_output_may_not_become_an_input(study, refused, line):
    refused("input" if line.startswith("vessels") else "read as one of them", line, FLAG)


def test_pictures_exported_among_sections_are_not_placed(study, registra, rows):
    tifffile.imwrite("sections/s3.tif", np.full((20, 30), 3, np.uint8))
    registra(PLACE)
    for options in ("quicknii --out sections/q.json", "masks --out sections", "masks --out apart"):
        assert registra(f"export out --format {options}").status == 0
    assert Path("sections/s3.png").exists() and Path("sections/s1_labels.tif").exists()
    slices = json.loads(Path("sections/q.json").read_text())["slices"]
    assert [each["registra_source"]["path"] for each in slices[:2]] == ["s1.png", "s2.png"]
    registra(PLACE)
    assert {row["file"] for row in rows()} == {"s1.png", "s2.png", "s3.tif", "s10.png"}
    assert len(api.vessels("apart", "masks")) == 4


def test_a_mask_does_not_stand_in_for_a_persons_label(study, registra, picture):
    for path in ("x/images/a.png", "x/images/b.png", "x/labels/a.bmp"):
        picture(path, 1)
    assert registra("vessels x/images --out x/labels").status == 0
    assert [label.name for _, label in training.labelled_files(Path("x"))] == ["a.bmp", "b.png"]


def test_results_may_lie_in_the_folder_of_the_b_scans(study, registra):
    line = "register study/Smith/Smith_OD study/Smith/Smith.png --out study/Smith/Smith_OD"
    assert [registra(line, "--method", method).status for method in ("rigid", "affine")] == [0, 0]


def test_an_edited_overlay_is_not_deleted(study, refused):
    Path("out/overlays/section-001_s1.png").write_bytes(b"with arrows")
    Path("sections/s1.png").write_bytes(b"no longer a picture")
    refused("section-001_s1.png", PLACE)


def test_a_failed_export_leaves_the_earlier_one_whole(study, registra, refused):
    registra("export out --format resampled --out planes")
    project = load_project("out")
    save_project(project.without(["section-001"]), "out/project.registra")
    Path("sections/s10.png").unlink()
    refused("s10.png", "export out --format resampled --out planes")
    refused("s10.png", "export out --format resampled --out new/planes")


@posix
def test_a_table_may_go_to_a_pipe(study, registra):
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    assert registra("map-points out points --out pipe").status == 0
    assert os.read(reader, 8) == b"x,y,file"
    os.close(reader)


def test_training_is_refused_first_and_publishes_each_checkpoint(
    lab, registra, refused, monkeypatch
):
    def train(folders, out, progress, **settings):
        for checkpoint in (b"first", b"second"):
            lab.append(checkpoint)
            out.write_bytes(checkpoint)
            progress(0.5, "")
            assert Path("w.safetensors").read_bytes() == checkpoint
        raise KeyboardInterrupt

    monkeypatch.setattr(training, "train_vessels", train)
    line = "train-vessels x --out w.safetensors"
    Path("w.safetensors").write_bytes(b"a colleague's")
    refused(FLAG, line)
    refused("an input", line, "--start-from", "w.safetensors", FLAG)
    assert not lab
    assert [registra(line, *more).status for more in ([FLAG], [])] == [130, 130]
    assert Path("w.safetensors").read_bytes() == b"second"


@pytest.mark.parametrize("has_record", [True, False])
def test_an_installed_atlas_takes_no_users_file_with_it(lab, registra, monkeypatch, has_record):
    monkeypatch.setenv("REGISTRA_DATA", str(Path("home").absolute()))
    line = "atlas import atlas/reference.tif --name mine --overwrite"
    registra(line)
    if not has_record:
        Path("home/atlases/mine", RECORD_NAME).unlink()
    assert registra(line).status == 0
    (notes := Path("home/atlases/mine/notes.txt")).write_text("the user's")
    done = registra(line)
    assert (done.status, "notes.txt" in done.errors, notes.exists()) == (2, True, True)
    assert (registra(line, FLAG).status, notes.exists()) == (0, False)


@pytest.mark.parametrize("has_record", [True, False])
def test_the_demo_renews_only_its_own_examples(
    lab, registra, refused, picture, monkeypatch, has_record
):
    def write_section(folder):
        picture(folder / "section.png", version)
        return shutil.copytree("atlas", folder / "atlas"), folder / "section.png"

    def write_eye(folder):
        for name in ("oct.png", "fundus.png"):
            picture(folder / name, version)
        return folder / "oct.png", folder / "fundus.png"

    monkeypatch.setattr(example_atlas, "write_example", write_section)
    monkeypatch.setattr(example, "write_example", write_eye)
    monkeypatch.setattr("registra.core.api.publish_visits", lambda *_: None)
    for version in (1, 2):  # noqa: B007
        assert registra("demo --out demo").status == 0
        if not has_record:
            as_the_first_release_left_them()
    assert load_project("demo").sections[0].map([[0, 0]])[0, 0] == 2
    picture("demo/synthetic-examples/fundus.png", 7)
    refused("fundus.png", "demo --out demo --overwrite")
    assert registra("demo --out demo", FLAG).status == 0
    picture("new/overlays/eye-001.png", 7)
    refused("eye-001.png", "demo --out new")


def test_naming_the_output_folder_as_an_image_fails_only_that_item(study, registra):
    line = PLACE.replace("sections", "sections out")
    assert [registra(line).status for _ in "12"] == [1, 1]


@pytest.fixture
def first_release(study):
    as_the_first_release_left_them()


def test_the_first_releases_summaries_and_overlays_are_ours(first_release, registra, rows):
    project = load_project("out")
    accepted = project.sections[0].replace(accepted=True)
    save_project(project.with_items([accepted]).without(["section-003"]), "out/project.registra")
    assert registra(PLACE, "--pixel-um", "10").status == 0
    assert rows()[0]["origin"] == "accepted"
    assert registra(BATCH, "--method", "affine").status == 1
    assert rows("eyes/summary.csv")[0]["method"] == "affine"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"\r\n", b",notes\r\n"),
        (b"\r\n", b"\n"),
        (b",ok,0.9,,", b",ok,0.9,torn,"),
        (b",ok,", b",check,"),
        (b"section-", b"slice-"),
        (b"section-002", b"a note\r\nsection-002"),
    ],
)
def test_an_edited_summary_of_the_first_release_is_the_users(first_release, refused, old, new):
    summary = Path("out/summary.csv")
    summary.write_bytes(summary.read_bytes().replace(old, new))
    refused("summary.csv", PLACE)


def test_an_edited_overlay_of_the_first_release_is_the_users(first_release, refused):
    with Image.open(path := "eyes/overlays/eye-001.png") as overlay:
        overlay.point(lambda value: 255).save(path)
    refused("eye-001.png", BATCH)


def test_an_exported_summary_names_eyes_by_their_ids(study, registra, rows):
    project = load_project("eyes")
    result = project.eyes[0].automatic.replace(error_px=1.25, fundus_um=16.4)
    measured = project.eyes[0].replace(automatic=result)
    save_project(project.with_items([measured]), "eyes/project.registra")
    assert registra("export eyes --format summary --out s.csv").status == 1
    text = Path("s.csv").read_text()
    assert not any(name in text for name in ("Smith", "Jones", "study", Path.cwd().name))
    good, failed = rows("s.csv")
    assert (good["item"], good["error_px"], good["error_um"]) == ("eye-001", "1.25", "20.5")
    reason = rows("eyes/summary.csv")[1]["message"].removeprefix("Jones.vol")
    assert (failed["status"], failed["message"]) == ("failed", f"The OCT scan{reason}")
    registra("export eyes --format summary --out s.csv --identified")
    assert [row["file"] for row in rows("s.csv")] == ["Smith_OD", "Jones.vol"]


@pytest.mark.parametrize(
    "line",
    [
        "export eyes --format summary --out eyes",
        "export eyes --format summary --out eyes/summary.csv --identified --item eye-001",
        "export out --format summary --out eyes",
        "map-points out points --out eyes/summary.csv",
    ],
)
def test_the_key_to_the_files_is_never_lost(study, registra, refused, line):
    refused("the key", line, FLAG)
    assert registra("export eyes --format summary --out eyes --identified").status == 1
    assert registra("export out --format summary --out out").status == 0


def test_a_project_with_no_key_takes_a_summary_without_names(study, registra):
    Path("eyes/summary.csv").unlink()
    assert [registra("export eyes --format summary --out eyes").status for _ in "12"] == [1, 1]
    assert "Smith" not in Path("eyes/summary.csv").read_text()


def test_points_can_be_mapped_into_their_own_folder_twice(study, registra, rows):
    assert [registra("map-points out points --out points/m.csv").status for _ in "12"] == [0, 0]
    assert len(rows("points/m.csv")) == 1
