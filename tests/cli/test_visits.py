"""`batch` with a table of images, `join`, `set-eye` and `map-points --to`."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import data, transform

from registra.core.analysis.lesions.carrying import image_key
from registra.core.api import load_project, save_project
from registra.core.data.registration import Registration
from registra.core.data.scan import describe_series
from registra.core.data.verdict import Verdict
from registra.core.geometry.stages import Affine
from registra.core.geometry.transform import Transform
from registra.core.io import oct
from registra.core.io.images import open_image
from registra.core.project.annotation import Annotation
from registra.core.workflows import eyes
from registra.core.workflows.listing import listed_eyes
from registra.core.workflows.pairs import Pair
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


def edit(item, **fields):
    project = load_project("out")
    save_project(project.with_items([project.find(item).replace(**fields)]), "out/project.registra")


def outline(image="fundus"):
    points = [(10, 10), (30, 10), (30, 30)]
    return [Annotation(name="Atrophy", shape="polygon", image=image, points=points)]


def carried_x(item, to):
    """Return where the pixel column 10 of one image lies on another."""
    project = load_project("out")
    start, end = project.find(item), project.find(to)
    return project.frame_of(start).carry([(10, 10)], start.own_key, end.own_key)[0, 0]


@pytest.fixture
def eye(clinic, registra):
    """A folder in which `far` lies on `near`, which lies on the reference `a`."""
    for name, x in (("a", 0), ("near", 50), ("far", 100), ("new", 20)):
        clinic(name, 1, x)
    lines = ["a.png,S,OD,1", "near.png,S,OD,2", "far.png,S,OD,3"]
    table(*lines)
    assert registra("batch t.csv --out out").status == 0
    return lines


@pytest.mark.parametrize("redone", [[0], [1], [0, 1]])
@pytest.mark.parametrize("how", ["overwritten", "removed"])
def test_an_image_done_again_never_lies_on_those_that_lie_on_it(eye, registra, rows, redone, how):
    if how == "removed":
        assert registra("remove out", *(f"eye-00{at + 1}" for at in redone)).status == 0
    table(*(eye[at] for at in redone))
    assert registra("batch t.csv --out out --overwrite").status == 0
    names = {row["item"]: row["file"] for row in rows()}
    under = {row["file"]: names.get(row["registered_on"]) for row in rows()}
    assert under.pop("far.png") == "near.png"
    assert under in ({"a.png": None, "near.png": "a.png"}, {"a.png": "near.png", "near.png": None})
    assert under["a.png"] is None or (how, redone) == ("removed", [0, 1])
    assert column(rows, "status") == ["ok"] * 3


def test_a_visit_added_while_the_old_files_are_away_joins_once_they_are_back(eye, registra, rows):
    before = rows()
    Path("drive").mkdir()
    for name in ("a.png", "near.png", "far.png"):
        shutil.move(name, "drive")
    table(*eye, "new.png,S,OD,4")
    registra("batch t.csv --out out")
    assert rows()[:3] == before and "are missing" in rows()[3]["message"]
    shutil.copytree("drive", ".", dirs_exist_ok=True)
    assert registra("batch t.csv --out out").status == 0
    assert carried_x("eye-004", "eye-001") == 30


@pytest.mark.parametrize(
    ("item", "work"),
    [
        ("eye-001", {"annotations": outline("en_face")}),
        ("eye-002", {"annotations": outline()}),
        ("eye-002", {"fovea": (60, 40)}),
        ("eye-001", {"typed_um": 12, "scale_source": "typed"}),
    ],
)
def test_a_file_replaced_under_a_persons_work_is_not_taken_silently(
    eye, clinic, registra, rows, item, work
):
    edit(item, **work)
    clinic("a", 1, 7)
    result = registra("batch t.csv --out out")
    assert result.status == 1 and "a.png has changed since it was outlined" in result.errors
    assert column(rows, "status")[:2] == ["check"] * 2 and carried_x("eye-002", "eye-001") == 60
    assert registra("batch t.csv --out out --overwrite").status == 0
    assert column(rows, "status") == ["ok"] * 3 and carried_x("eye-002", "eye-001") == 53


@pytest.mark.parametrize("wrong", ["T,OD", "S,OS"])
@pytest.mark.parametrize("accepted", [False, True])
def test_a_row_mended_after_grading_joins_with_its_marks_in_place(
    eye, registra, rows, wrong, accepted
):
    table(*eye, f"new.png,{wrong},4")
    registra("batch t.csv --out out")
    edit("eye-001", annotations=outline())
    edit("eye-004", annotations=outline(), fovea=(10, 40), accepted=accepted)
    table("new.png,S,OD,4")
    assert registra("batch t.csv --out out").status == 0
    assert column(rows, "status") == ["ok"] * 4 and carried_x("eye-004", "eye-003") == -70
    project = load_project("out")
    first, *_, new = project.eyes
    assert project.frame_of(new).fovea_on(new.own_key).confirmed == (10, 40)
    assert all(image_key(each, *each.annotations) == each.own_key for each in (first, new))


def test_an_image_that_changes_eye_leaves_that_eyes_length_and_picture(eye, clinic, registra):
    registra("set-eye out eye-001 --axial-length-mm 27")
    stray = load_project("out").find("eye-003").automatic
    edit("eye-003", automatic=stray.replace(verdict=Verdict(status="check")))
    table(*eye[:2], "far.png,T,OD,3")
    assert registra("batch t.csv --out out").status == 0
    images = load_project("out").eyes
    assert [image.axial_length_mm for image in images] == [27, 27, None] and images[2].is_root


def test_one_picture_under_two_visits_is_doubted(eye, registra, rows):
    shutil.copy("near.png", "copy.png")
    table(*eye, "copy.png,S,OD,4")
    registra("batch t.csv --out out")
    assert column(rows, "status") == ["ok", "ok", "ok", "check"]
    assert "same image as eye-002" in rows()[3]["message"]


def test_a_mark_is_refused_on_a_picture_that_may_lie_wrongly(eye, registra):
    result = load_project("out").find("eye-002").automatic
    edit("eye-002", automatic=result.replace(verdict=Verdict(status="check")))
    assert "not surely registered" in registra("set-eye out eye-002 --fovea 5 5").errors


def test_pairs_beside_a_table_of_images_cast_no_doubt_on_it(clinic, registra, rows):
    for x, name in enumerate(("photo", "macula", "disc", "later")):
        clinic(name, 1, x)
    table("macula.png,photo.png,S,OD", "disc.png,photo.png,S,OD", header="oct,fundus,subject,eye")
    registra("batch t.csv --out out")
    table("later.png,S,OD,2")
    registra("batch t.csv --out out")
    assert column(rows, "status") == ["ok"] * 3
    assert registra("join out").status == 0 and carried_x("eye-003", "eye-002") == 11


def test_a_file_of_both_eyes_gives_each_row_its_own_series(monkeypatch):
    sides = ["left", "right", None, "right"]
    monkeypatch.setattr(oct, "list_series", lambda path: [describe_series(s, 49) for s in sides])
    listed = [Pair(Path("both.e2e"), side=side, joins=True) for side in ("right", "left")]
    series = [(image.side, image.source.scene) for image in listed_eyes(listed, None)]
    assert series == [("right", 1), ("right", 2), ("right", 3), ("left", 0), ("left", 2)]


def test_a_file_that_cannot_be_read_is_on_no_picture(eye, registra, rows):
    Path("new.png").write_bytes(b"cut off")
    table("new.png,S,OD,4")
    assert registra("batch t.csv --out out").status == 1 and rows()[3]["fundus"] == ""
    assert column(rows, "status") == ["ok", "ok", "ok", "failed"]


def test_an_interrupted_overwrite_and_a_relink_lose_nothing(eye, registra, rows, monkeypatch):
    edit("eye-002", annotations=outline())
    before = load_project("out").eyes

    def interrupt(eye, progress):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(eyes, "register_eye", interrupt)
        assert registra("batch t.csv --out out --overwrite").status == 130
    assert load_project("out").eyes == before
    Path("near.png").rename("Doe 2024-03-04.png")
    assert registra("relink out .").status == 0
    table("new.png,S,OD,4")
    assert registra("batch t.csv --out out").status == 0
    assert carried_x("eye-003", "eye-004") == 90
    registra("export out --format summary --out shared.csv")
    assert len(rows("shared.csv")) == 4 and "Doe" not in Path("shared.csv").read_text()
