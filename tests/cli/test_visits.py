"""`batch` with a table of images, `join`, `set-eye` and `map-points --to`."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import data, transform

from registra.core.api import load_project, save_project
from registra.core.data.registration import Registration
from registra.core.data.verdict import Verdict
from registra.core.geometry.stages import Affine
from registra.core.geometry.transform import Transform
from registra.core.io.images import open_image
from registra.core.workflows import eyes
from registra.core.workflows.visits import strangers


@pytest.fixture
def clinic(lab, monkeypatch):
    """Write 100 px pictures of a person at a place. The stand-in matches those that overlap.

    It lists its registrations, and `wrong` shifts those of the pairs of names in it.
    """

    def write(name, person, x):
        pixels = np.full((100, 100), len(list(Path().glob("*.png"))), np.uint8)
        pixels[0, :2] = person, x
        Image.fromarray(pixels).save(f"{name}.png")

    def register_eye(eye, progress):
        names = eye.source.path.stem, eye.fundus.path.stem
        lab.append(names)
        (person, x), (other, onto) = (
            open_image(each).values()[0, :2, 0].astype(int) for each in (eye.source, eye.fundus)
        )
        if person != other or abs(x - onto) > 60:
            return Registration(verdict=Verdict(status="failed", message="No match."))
        stage = Affine(matrix=[(1, 0, x - onto), (0, 1, write.wrong.get(names, 0))])
        mapping = Transform(source="scan_px", target="fundus_px", stages=[stage])
        return Registration(transform=mapping, verdict=Verdict(status="ok", confidence=0.9))

    write.wrong, write.calls = {}, lab
    monkeypatch.setattr(eyes, "register_eye", register_eye)
    monkeypatch.setattr(strangers, "_pictured_side", lambda image: None)
    return write


def table(*lines, header="image,subject,eye,visit"):
    Path("t.csv").write_text("\n".join([header, *lines]), encoding="utf-8")


def column(rows, name):
    return [row[name] for row in rows()]


def test_a_far_field_joins_through_a_nearer_one(clinic, registra, rows):
    for name, x in (("a", 0), ("far", 100), ("near", 50)):
        clinic(name, 1, x)
    table("a.png,S,OD,1", "far.png,S,OD,1", "near.png,S,OD,2")
    assert registra("batch t.csv --out out").status == 0
    assert column(rows, "status") == ["ok"] * 3
    assert column(rows, "registered_on") == ["", "eye-003", "eye-001"]
    Path("p.csv").write_text("item,x,y\neye-002,5,7\neye-002,70,7\neye-001,60,7")
    assert registra("map-points out p.csv --out m.csv --to eye-003").status == 0
    mapped = [(r["fundus_x"], r["to_x"], r["to_y"], r["local_status"]) for r in rows("m.csv")]
    assert mapped == [
        ("105.000", "55.000", "7.000", "ok"),
        ("170.000", "120.000", "7.000", "check"),
        ("60.000", "10.000", "7.000", "ok"),
    ]
    assert "no eye's image" in registra("map-points out p.csv --out m.csv --to eye-9").errors

    assert registra("set-eye out eye-002 --reference --pixel-um 12 --fovea 10 20").status == 0
    assert column(rows, "reference") == ["eye-002"] * 3
    assert column(rows, "fovea_x") == ["10"] * 3
    assert column(rows, "reference_pixel_um") == ["12"] * 3
    assert "outside" in registra("set-eye out eye-002 --disc 500 20").errors


@pytest.mark.parametrize("place", range(4))
def test_a_stranger_is_never_ok_wherever_it_is_listed(clinic, registra, rows, place):
    lines = []
    for number in range(4):
        clinic(f"p{number}", 1 + (number == place), number)
        lines.append(f"p{number}.png,S,OD,{number}")
    table(*lines)
    assert registra("batch t.csv --out out").status == 1
    assert column(rows, "status") == ["failed" if n == place else "ok" for n in range(4)]
    assert "another person's" in rows()[place]["message"]
    before = rows()
    clinic.calls.clear()
    registra("batch t.csv --out out")
    assert clinic.calls == [] and rows() == before


def test_the_fellow_eye_is_named_and_joins_its_own_once_the_table_is_mended(clinic, registra, rows):
    for name, person in (("r1", 1), ("r2", 1), ("l1", 2), ("l2", 2)):
        clinic(name, person, 0)
    table("r1.png,S,OD,1", "r2.png,S,OD,2", "l1.png,S,OS,1", "l2.png,S,OD,2")
    registra("batch t.csv --out out")
    assert "matches this subject's left eye" in rows()[3]["message"]
    registra("export out --format summary --out shared.csv")
    assert rows("shared.csv")[3]["message"] == rows()[3]["message"]
    table("r1.png,S,OD,1", "r2.png,S,OD,2", "l1.png,S,OS,1", "l2.png,S,OS,2")
    assert registra("batch t.csv --out out").status == 0
    assert column(rows, "reference") == ["eye-001", "eye-001", "eye-003", "eye-003"]


def test_a_loop_exposes_a_wrong_registration(clinic, registra, rows):
    for number in range(3):
        clinic(f"p{number}", 1, 5 * number)
    clinic.wrong["p2", "p0"] = 9
    table(*(f"p{number}.png,S,OD,{number}" for number in range(3)))
    registra("batch t.csv --out out")
    assert rows()[2]["status"] == "check" and rows()[2]["loop_error_px"] == "9"


def test_a_new_visit_redoes_no_old_one_and_work_is_linear(clinic, registra, rows):
    lines = []
    for number in range(12):
        clinic(f"p{number}", 1, number)
        lines += [f"p{number}.png,{subject},OD,V{number}" for subject in "ST"]
    table(*lines[:-2])
    registra("batch t.csv --out out")
    assert len(clinic.calls) <= 2 * 22
    before = rows()
    for listed in (lines[-2:], lines):
        clinic.calls.clear()
        table(*listed)
        assert registra("batch t.csv --out out").status == 0
        assert {name for name, _ in clinic.calls} == ({"p11"} if len(listed) == 2 else set())
        assert rows()[:22] == before and len(rows()) == 24


def test_moved_files_and_a_new_reference_keep_every_result_and_edit(clinic, registra, rows):
    clinic("a", 1, 0), clinic("b", 1, 20)
    header = "image,subject,eye,reference"
    table("a.png,S,R,yes", "b.png,S,R,", header=header)
    registra("batch t.csv --out out")
    project = load_project("out")
    save_project(
        project.with_items([project.eyes[1].replace(fovea=(30, 40))]), "out/project.registra"
    )
    Path("moved").mkdir()
    for name in ("a.png", "b.png"):
        shutil.move(name, "moved")
    clinic.calls.clear()
    table("moved/a.png,S,R,b.png", "moved/b.png,S,R,b.png", header=header)
    assert registra("batch t.csv --out out").status == 0
    assert clinic.calls == [] and column(rows, "reference") == ["eye-002"] * 2
    assert column(rows, "fovea_x") == ["10"] * 2
    assert {eye.fundus.path.parent.name for eye in load_project("out").eyes} == {"moved"}


def test_pairs_of_one_eye_join_through_their_photographs(clinic, registra, rows):
    for visit in (1, 2):
        clinic(f"scan{visit}", 1, 10 * visit + 3), clinic(f"photo{visit}", 1, 10 * visit)
        registra(f"register scan{visit}.png photo{visit}.png --out out --subject S --side left")
    assert len(rows()) == 2 and registra("join out").status == 0
    assert column(rows, "status") == ["ok"] * 4
    Path("p.csv").write_text("item,x,y\neye-002,5,7")
    registra("map-points out p.csv --out m.csv --to eye-001")
    assert [(row["fundus_x"], row["to_x"]) for row in rows("m.csv")] == [("8.000", "15.000")]
    assert registra("join out").status == 0 and len(rows()) == 4
    assert registra("join elsewhere").status == 2 and not Path("elsewhere").exists()


@pytest.mark.parametrize(
    ("header", "line", "cause"),
    [
        ("image,subject", "a.png,S", "no column eye"),
        ("image,eye", "a.png,OD", "subject"),
        ("image,subject,eye", "a.png,,OD", "line 2, the subject cell is empty"),
        ("image,subject,eye", "a.png,S,both", '"both" is not a side'),
        ("image,subject,eye,reference", "a.png,S,OD,x\nb.png,s,R,1", "both the reference"),
        ("image,subject,eye,reference", "a.png,S,OD,maybe", "Write yes"),
    ],
)
def test_an_unclear_table_is_refused_with_its_cause(clinic, registra, header, line, cause):
    table(line, header=header)
    result = registra("batch t.csv --out out")
    assert result.status == 2 and cause in result.errors and not Path("out").exists()


def test_a_modality_called_oct_is_no_header(clinic, registra, rows):
    clinic("a", 1, 0)
    table("a.png;S;OD;OCT", header="Study 7\n\nImage File;Subject ID;Eye;Modality")
    assert registra("batch t.csv --out out").status == 0 and column(rows, "modality") == ["OCT"]


def test_real_pictures_join_and_a_mirror_image_is_doubted(tmp_path, monkeypatch, registra, rows):
    monkeypatch.chdir(tmp_path)
    pixels = data.retina()[::2, ::2]
    move = transform.SimilarityTransform(scale=0.95, rotation=0.08, translation=(40, -15))
    later = transform.warp(pixels, move, preserve_range=True).astype(np.uint8)
    for name, picture in (("a", pixels), ("b", later), ("mirrored", later[:, ::-1])):
        Image.fromarray(picture).save(f"{name}.png")
    table("a.png,S,OS,1", "b.png,S,OS,2", "mirrored.png,S,OS,3")
    registra("batch t.csv --out out")
    assert column(rows, "status") == ["ok", "ok", "check"]
    assert "fellow eye" in rows()[2]["message"]
    Path("p.csv").write_text("item,x,y\neye-002,250,300\neye-002,450,420")
    registra("map-points out p.csv --out m.csv --to eye-001")
    carried = np.array([(row["to_x"], row["to_y"]) for row in rows("m.csv")], float)
    assert carried == pytest.approx(move([(250, 300), (450, 420)]), abs=0.7)
