import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import tifffile
from PIL import Image

from registra.core.data.placement import Ticks
from registra.core.geometry.landmarks import Landmark
from registra.core.project.annotation import Annotation
from registra.core.project.storage import load_project, save_project
from registra.core.workflows import sections as section_jobs

PLACE = "place sections --atlas atlas/reference.tif --voxel-um 10 --out out"
ALL = ["s1.png", "s2.png", "s10.png"]
LANDMARK = Landmark(source=(5, 5), target=(10, 55, 55))


def edit(index, **changes):
    """Change a section as a person would in the window."""
    project = load_project("out")
    section = project.sections[index].replace(**changes)
    save_project(project.with_items([section]), "out/project.registra")
    return section


def depths(rows):
    return {row["file"]: abs(float(row["distance"])) for row in rows() if row["distance"]}


def test_bad_files_get_a_sentence_and_the_others_go_on(lab, registra, rows):
    Path("sections/empty.png").touch()
    Path("sections/=cut.png").write_bytes(Path("sections/s1.png").read_bytes()[:30])
    Path("sections/._s1.png").touch()
    Path("nothing").mkdir()
    done = registra(PLACE, "missing.tif", "nothing")
    assert done.status == 1
    statuses = {row["file"]: row["status"] for row in rows()}
    bad = ["'=cut.png", "empty.png", "missing.tif", "nothing"]
    assert statuses == dict.fromkeys(ALL, "ok") | dict.fromkeys(bad, "failed")
    assert all(f"failed: {name.lstrip(chr(39))}: " in done.errors for name in bad)
    assert done.out.startswith("3 ok, 4 failed.")
    assert len(list(Path("out/overlays").glob("*.png"))) == 3

    for name in ("empty.png", "=cut.png"):
        Path("sections", name).unlink()
    assert registra(PLACE).status == 0
    assert [row["file"] for row in rows()] == ALL


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (f"{PLACE} --atlas nowhere", "nowhere: no such file"),
        (f"{PLACE} --plane oblique", "coronal"),
        (f"{PLACE} --voxel-um nan", "not a positive number"),
        (f"{PLACE} --structures spleen", 'no structure "spleen"'),
        (f"{PLACE} --structures 7 --absent 7", "cannot be present"),
        (f"{PLACE} --out sections/s1.png", "s1.png: it is a file"),
        (f"{PLACE} --out sections/s1.png/out", "s1.png"),
        ("place atlas/../empty --atlas atlas/reference.tif --out out", "holds no images"),
        ("place --atlas atlas --out out", "Missing argument"),
        ("plaice", "No such command"),
    ],
)
def test_an_unusable_call_exits_with_2_and_writes_nothing(lab, registra, line, reason):
    Path("empty").mkdir()
    done = registra(line)
    assert (done.status, done.out, lab) == (2, "", [])
    assert reason in done.errors
    assert not Path("out").exists()


def test_an_unreadable_project_is_not_overwritten(lab, registra):
    Path("out").mkdir()
    Path("out/project.registra").write_text('{"format": "registra-project", "version": 99}')
    done = registra(PLACE, "--overwrite")
    assert (done.status, "newer Registra" in done.errors) == (2, True)
    assert Path("out/project.registra").read_text().endswith("99}")


def test_ctrl_c_keeps_what_was_finished_and_a_rerun_does_the_rest(lab, registra, rows, monkeypatch):
    place_section = section_jobs.place_section

    def interrupted(section, *arguments):
        if section.source.path.name == "s10.png":
            raise KeyboardInterrupt
        return place_section(section, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(section_jobs, "place_section", interrupted)
        assert registra(PLACE).status == 130
    assert [row["status"] for row in rows()] == ["ok", "ok", "failed"]
    assert "2 of 3 were done already" in registra(PLACE).errors
    assert lab == ALL
    resumed = load_project("out")
    registra(PLACE, "--out", "fresh")
    assert resumed == load_project("fresh")


def test_a_series_that_was_stopped_before_its_fit_says_so(lab, registra, rows, monkeypatch):
    def interrupted(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("registra.core.workflows.study.series.place_series", interrupted)
        assert registra(PLACE, "--series").status == 130
    assert {row["message"] for row in rows()} == {"Placed alone: the series has not been fitted."}
    registra(PLACE, "--series")
    assert {row["message"] for row in rows()} == {"In a series."}


@pytest.mark.parametrize(
    "option",
    ["--plane sagittal", "--voxel-um 20", "--structures 7", "--pixel-um 3", "--channel 1"],
)
def test_another_setting_redoes_everything_and_so_does_leaving_it_out(lab, registra, option):
    registra(PLACE)
    first = load_project("out")
    for line in (f"{PLACE} {option}", f"{PLACE} {option}", PLACE):
        assert registra(line).status == 0
    assert lab == ALL * 3
    assert load_project("out") == first


def test_another_picture_atlas_or_model_is_noticed(lab, registra, rows, picture, monkeypatch):
    registra(PLACE)
    picture("sections/s2.png", 5)
    registra(PLACE)
    assert lab[3:] == ["s2.png"]
    assert depths(rows) == {"s1.png": 10, "s2.png": 50, "s10.png": 100}
    tifffile.imwrite("atlas/reference.tif", tifffile.imread("atlas/reference.tif")[::-1])
    registra(PLACE)
    trained = SimpleNamespace(name="newly trained")
    monkeypatch.setattr("registra.core.atlas.learned.model.model_for", lambda atlas: trained)
    registra(PLACE)
    assert lab[4:] == ALL * 2


def test_moved_and_renamed_files_keep_their_items(lab, registra, rows):
    registra(PLACE)
    edit(0, landmarks=[LANDMARK])
    Path("sections").rename("moved")
    Path("moved/s1.png").rename("moved/z.png")
    registra(PLACE.replace("sections", "moved"))
    assert lab == ALL
    assert [(row["file"], row["origin"]) for row in rows()][:2] == [
        ("z.png", "edited"),
        ("s2.png", "automatic"),
    ]
    assert len(list(Path("out/overlays").iterdir())) == 3


def test_manual_work_is_overwritten_only_when_told(lab, registra):
    registra(PLACE)
    note = Annotation(name="injection", shape="point", image="section", points=[(1, 2)])
    corrected = edit(0, landmarks=[LANDMARK], annotations=[note])
    edit(1, ticks=Ticks(present=[9]))

    done = registra(PLACE, "--structures", "7")
    assert "Kept the manual work on s1.png" in done.errors
    assert "Kept the settings that a person gave s2.png" in done.errors
    registra(PLACE)
    first, second, third = load_project("out").sections
    assert first.replace(judgement=None) == corrected
    assert (second.ticks.present, third.ticks.present) == ((9,), ())

    before = Path("out/project.registra").read_bytes()
    assert registra(PLACE, "--voxel-um", "20").status == 2
    assert Path("out/project.registra").read_bytes() == before

    registra(PLACE, "--overwrite")
    first, second, _ = load_project("out").sections
    assert (first.landmarks, first.annotations, second.ticks) == ((), (note,), Ticks())


def test_manual_work_on_a_changed_picture_is_no_longer_ok(lab, registra, rows, picture):
    registra(PLACE)
    edit(0, accepted=True)
    picture("sections/s1.png", 4)
    registra(PLACE)
    assert (rows()[0]["status"], rows()[0]["origin"]) == ("check", "accepted")
    assert "s1.png has changed" in rows()[0]["message"]


def test_a_save_from_the_window_during_a_run_is_not_overwritten(lab, registra, monkeypatch):
    place_section = section_jobs.place_section

    def meanwhile(*arguments):
        edit(0, locked=True)
        return place_section(*arguments)

    monkeypatch.setattr(section_jobs, "place_section", meanwhile)
    done = registra(PLACE)
    assert (done.status, "changed it since" in done.errors) == (2, True)
    assert load_project("out").sections[0].locked


def test_a_series_is_fitted_again_only_when_it_changes(lab, registra, rows, picture):
    for _ in range(2):
        registra(PLACE, "--series")
    assert lab == [*ALL, [1, 2, 10]]
    assert {row["message"] for row in rows()} == {"In a series."}
    assert len(list(Path("out/overlays").iterdir())) == 3

    picture("sections/s4.png", 4)
    registra(PLACE, "--series")
    assert lab[-1] == [1, 2, 4, 10]
    anchor = edit(0, landmarks=[LANDMARK])
    lab.clear()
    registra(PLACE, "--series")
    assert lab[-1] == [1, 2, 4, 10]
    assert load_project("out").sections[0].replace(judgement=None) == anchor

    registra(PLACE)
    assert {(row["message"], row["number"]) for row in rows()[1:]} == {("", "")}


def test_later_commands_add_to_the_project(lab, registra, rows, picture):
    registra(PLACE.replace("sections", "sections/s1.png"))
    picture("other/s1.png", 3)
    registra("register sections/s2.png sections/s10.png --out out")
    assert registra(PLACE.replace("sections", "other")).out.startswith("1 ok.")
    assert [row["item"] for row in rows()] == ["section-001", "section-002", "eye-001"]


def test_with_no_voxel_size_the_outputs_say_so(lab, registra, rows):
    done = registra("place sections --atlas atlas/reference.tif --out out")
    assert "a voxel counts as 1" in done.errors
    assert all("a voxel counts as 1" in row["message"] for row in rows())
    Path("p.csv").write_text("file,x,y\ns2.png,4,3\n")
    assert "a voxel counts as 1" in registra("map-points out p.csv --out m.csv").errors
    assert (float(rows("m.csv")[0]["atlas_2_um"]), rows("m.csv")[0]["units"][:6]) == (4, "voxels")


def test_import_needs_no_images_and_replaces_only_its_own_work(lab, registra, rows):
    registra(PLACE)
    registra("export out --format quicknii --out exported/a.json")
    placed = load_project("out").sections
    shutil.rmtree("out"), shutil.rmtree("sections")
    for image in Path("exported").glob("*.png"):
        image.unlink()
    line = "import exported/a.json --atlas atlas/reference.tif --voxel-um 10 --out out"
    assert registra(line).status == 0
    for old, new in zip(placed, load_project("out").sections, strict=True):
        assert new.map([[3, 17]]) == pytest.approx(old.map([[3, 17]]), abs=0.01)

    corrected = edit(0, landmarks=[LANDMARK])
    alignment = json.loads(Path("exported/a.json").read_text())
    for entry in alignment["slices"]:
        entry["anchoring"][:3] = [value + 1 for value in entry["anchoring"][:3]]
    Path("exported/a.json").write_text(json.dumps(alignment))
    assert "Kept the manual work" in registra(line).errors
    first, second, _ = load_project("out").sections
    assert first == corrected
    assert abs(second.map([[3, 17]]) - placed[1].map([[3, 17]]))[0] == pytest.approx([10] * 3)


def test_images_that_turn_up_after_an_import_join_their_sections(lab, registra, rows):
    registra(PLACE, "--out", "first")
    registra("export first --format quicknii --out exported/a.json")
    shutil.rmtree("sections")
    Path("large").mkdir()
    for image in Path("exported").glob("*.png"):
        with Image.open(image) as small:
            small.resize((90, 60)).save(Path("large", image.name))
        image.unlink()
    line = "import exported/a.json --atlas atlas/reference.tif --voxel-um 10 --out out"
    registra(line)
    registra(PLACE.replace("sections", "large"))
    assert ["not the size" in row["message"] for row in rows()] == [True] * 3
    registra(line, "--images", "large")
    first, _, _ = load_project("out").sections
    assert first.map([[4, 4]])[0] == pytest.approx([10, 10, 10], abs=0.01)
