"""An eye's frame, on images whose true places on the retina are known."""

import csv
import datetime
from pathlib import Path

import numpy as np
import pytest

from registra.core.data.registration import Anatomy, Registration
from registra.core.data.source import Source
from registra.core.data.verdict import Verdict
from registra.core.exports.tables.summary import write_summary
from registra.core.geometry.stages import Affine
from registra.core.geometry.transform import Transform
from registra.core.project.eye import CrossCheck, Eye
from registra.core.project.frame import edits
from registra.core.project.locks import edit_items
from registra.core.project.project import Project
from registra.core.project.storage import load_project, save_project

SIZE = (1000, 1000)
OK, CHECK = Verdict(status="ok", confidence=0.9), Verdict(status="check", message="Few vessels.")


def pose(pixel_um=10.0, turn=0.0, centre=(0, 0), size=SIZE):
    """Return the matrix from an image's pixels to µm on the retina."""
    cos, sin = np.cos(np.radians(turn)), np.sin(np.radians(turn))
    linear = np.array([[cos, -sin], [sin, cos]]) * pixel_um
    return np.vstack([np.c_[linear, centre - linear @ (np.subtract(size, 1) / 2)], (0, 0, 1)])


def apply(matrix, points):
    return np.asarray(points, float) @ matrix[:2, :2].T + matrix[:2, 2]


def image(name, own, on, onto, verdict=OK, result=None, **fields):
    stage = Affine.of(np.linalg.inv(onto) @ own)
    transform = Transform(source="scan_px", target="fundus_px", stages=[stage])
    defaults = {"size": SIZE, "fundus_size": SIZE, "is_picture": True, "joins": True}
    return Eye(
        id=name,
        source=Source(path=Path("/pictures", name), digest=name),
        fundus=Source(path=Path("/pictures", on), digest=on),
        automatic=Registration(transform=transform, verdict=verdict, error_px=1, **(result or {})),
        **{"subject": "S", "side": "right", **defaults, **fields},
    )


POSES = {"a": pose(), "b": pose(8, 10, (900, 0)), "c": pose(12, -20, (0, 700))}


def chain(middle=OK, **changes):
    """`c` lies on `b`, which lies on the root `a`."""
    links = (("a", "a", OK), ("b", "a", middle), ("c", "b", OK))
    return Project(
        eyes=[
            image(name, POSES[name], on, POSES[on], verdict, **changes.get(name, {}))
            for name, on, verdict in links
        ]
    )


def statuses(project):
    return [eye.verdict().status for eye in project.with_shared_facts().eyes]


def edited(project, edit, name, *values):
    eye = project.find(name)
    return edit_items(project, edit(project.study_eye_of(eye), eye, *values))[0]


@pytest.mark.parametrize("seed", range(5))
def test_any_point_reaches_its_true_place_in_any_image_whatever_the_reference(seed):
    rng = np.random.default_rng(seed)
    poses = [pose(rng.uniform(6, 14), rng.uniform(0, 360), rng.normal(0, 900, 2)) for _ in range(7)]
    parents = [0, *(rng.integers(number) for number in range(1, 7))]
    eyes = [image(str(n), poses[n], str(up), poses[up]) for n, up in enumerate(parents)]
    project = Project(eyes=[eyes[at] for at in rng.permutation(7)])
    start, end, reference = rng.integers(7, size=3)
    project = edited(project, edits.set_reference, str(reference))
    frame, points = project.frame_of(eyes[0]), rng.uniform(0, 1000, (20, 2))
    assert frame.reference.id == str(reference)
    for target in (end, reference):
        truth = apply(np.linalg.inv(poses[target]) @ poses[start], points)
        keys = eyes[start].own_key, eyes[target].own_key
        assert frame.carry(points, *keys) == pytest.approx(truth)
        assert frame.transform(*keys)(points) == pytest.approx(truth)
    shared = project.with_shared_facts().find(str(start))
    assert shared.map_to_reference(points) == pytest.approx(truth)


def test_a_chain_is_no_more_trusted_than_its_weakest_link():
    project = edited(chain(middle=CHECK), edits.set_reference, "a")
    assert statuses(project) == ["ok", "check", "check"]
    assert "through b" in project.with_shared_facts().find("c").verdict().message
    # Accepting the far end does not vouch for the link before it.
    assert statuses(project.with_items([project.find("c").replace(accepted=True)]))[2] == "check"
    assert statuses(project.with_items([project.find("b").replace(accepted=True)])) == ["ok"] * 3
    assert statuses(edited(project, edits.set_reference, "c")) == ["check", "check", "ok"]


@pytest.mark.parametrize(("miss_px", "expected"), [(2, "ok"), (30, "check")])
def test_a_loop_that_stays_open_puts_all_its_links_in_doubt(miss_px, expected):
    sources = [(400, 400), (600, 500), (500, 700)]
    targets = apply(np.linalg.inv(POSES["a"]) @ POSES["c"], sources) + np.array([miss_px, 0])
    onto = chain().find("a").own_key
    check = CrossCheck(onto=onto, width_px=1000, sources=sources, targets=targets.tolist())
    project = chain(c={"cross_checks": [check]})
    assert statuses(project) == ["ok", expected, expected]
    if expected == "check":
        assert "misses its start by 30 px" in project.with_shared_facts().eyes[2].verdict().message


def test_of_two_strangers_neither_is_ok_until_a_person_chooses():
    stray = chain().find("b").with_failure("No match.")
    project = Project(eyes=[chain().find("a"), stray])
    assert statuses(project) == ["check", "failed"]
    assert statuses(edited(project, edits.set_reference, "a")) == ["ok", "failed"]


def test_images_that_match_only_each_other_have_no_place_on_the_reference():
    project = chain().with_items([image(name, pose(), "x", pose()) for name in "xy"])
    assert statuses(project) == ["ok"] * 3 + ["check"] * 2
    assert np.isnan(project.with_shared_facts().find("y").map_to_reference([(5, 5)])).all()
    assert statuses(project.without("c")) == ["check"] * 4


def test_a_mark_is_stored_once_and_seen_from_every_image():
    project = edited(chain(), edits.set_mark, "b", "fovea", (100, 100))
    project = edited(project, edits.set_mark, "c", "fovea", (400, 450))
    assert [eye.fovea for eye in project.eyes] == [None, None, (400, 450)]
    on_a = apply(np.linalg.inv(POSES["a"]) @ POSES["b"], (400, 450))
    fovea = project.with_shared_facts().find("b").known_fovea
    assert fovea.confirmed == pytest.approx(on_a) and fovea.source == "a person"


def square_mm2(project, name):
    corners = project.frame_of(eye := project.find(name)).to_um(
        [(400, 400), (500, 400), (400, 500)], eye.own_key
    )
    return abs(np.linalg.det(corners[1:] - corners[0])) / 1e6


def test_one_scale_holds_on_every_picture_and_says_where_it_is_from(tmp_path):
    project = chain(b={"own_file_um": 8.4})
    assert project.frame_of(project.eyes[0]).scale.source == "file"
    assert square_mm2(project, "c") == pytest.approx(1.44 * 1.05**2)

    size = (500, 100)
    own = pose(1, 5, size=size) @ np.array([[12, 0, -2744.5], [0, 60, -2920.5], [0, 0, 1]])
    scan = image("oct", own, "b", POSES["b"], size=size, is_picture=False, scan_mm=(6, 6))
    project = project.with_items([scan])
    assert project.frame_of(scan).scale.text == "Scale from the scan oct."
    assert [square_mm2(project, name) for name in "abc"] == pytest.approx([1, 0.64, 1.44])

    project = edited(project, edits.set_scale, "c", "typed", 13.2)
    assert square_mm2(project, "a") == pytest.approx(1.21)
    longer = edit_items(project, edits.set_axial_length(project.study_eyes()[0], 26.724))[0]
    save_project(longer.without(["oct"]), tmp_path / "p.registra")
    opened = load_project(tmp_path / "p.registra")
    assert square_mm2(opened, "a") == pytest.approx(1.21 * 1.1**2)
    assert "axial length of 26.724" in opened.frame_of(opened.eyes[0]).scale.text


def test_the_disc_gives_a_scale_that_is_trusted_only_once_chosen():
    seen = Anatomy(fovea=(300, 500), disc=(770, 500), status="ok", message="", span_px=470)
    project = chain(b={"result": {"in_photograph": seen, "in_scan_picture": seen}})
    assert project.frame_of(project.eyes[0]).scale.verdict.status == "check"
    assert square_mm2(project, "b") == pytest.approx(0.64)
    assert project.with_shared_facts().eyes[0].fundus_um is None
    project = edited(project, edits.set_scale, "a", "disc")
    assert project.with_shared_facts().eyes[0].fundus_um == pytest.approx(10)
    # A scale that puts the disc 9.4 mm from the fovea is not believed.
    assert statuses(edited(project, edits.set_scale, "a", "typed", 20)) == ["check"] * 3


def test_a_doubtful_scan_lends_its_scale_to_no_other_picture():
    scan = image("oct", pose(6), "a", POSES["a"], CHECK, is_picture=False, scan_mm=(6, 6))
    project = chain().with_items([scan])
    assert project.frame_of(scan).scale.verdict.status == "check"
    assert statuses(project) == ["ok", "ok", "ok", "check"]
    sizes = [eye.fundus_um for eye in project.with_shared_facts().eyes]
    assert sizes == [None, None, None, pytest.approx(10)]


@pytest.mark.parametrize(("pixel_um", "given"), [(10, "10"), (40, "")])
def test_the_summary_gives_a_pixel_size_only_if_it_holds_all_over(tmp_path, pixel_um, given):
    own = pose(pixel_um)
    scan = image("oct", pose(6), "a", own, is_picture=False, scan_mm=(6, 6))
    write_summary(Project(eyes=[image("a", own, "a", own), scan]), None, tmp_path / "s.csv")
    rows = csv.DictReader((tmp_path / "s.csv").read_text(encoding="utf-8").splitlines())
    assert [(row["status"], row["reference_pixel_um"]) for row in rows] == [("ok", given)] * 2


def test_a_widefield_is_measured_only_under_its_scan():
    wide, own = pose(40), pose(6)
    scan = image("oct", own, "wide", wide, is_picture=False, scan_mm=(6, 6))
    project = Project(eyes=[root := image("wide", wide, "wide", wide), scan])
    near, beside, far = project.frame_of(root).to_um(
        [(500, 500), (525, 500), (800, 500)], root.own_key
    )
    assert beside - near == pytest.approx((1000, 0), abs=1e-6) and np.isnan(far).all()


@pytest.mark.parametrize(
    "visits",
    [
        [("Baseline", None), ("week 6", None), ("M3", None), ("1 year", None)],
        [("V1", None), ("V2", None), ("V10", None), ("v11", None)],
        [("z", 1), ("V9", 2), ("", 3), ("baseline", 4)],
    ],
)
def test_visits_come_in_order_of_time(visits):
    eyes = [
        image(str(n), pose(), "0", pose(), visit=name, date=day and datetime.date(2024, 3, day))
        for n, (name, day) in enumerate(visits)
    ]
    (study_eye,) = Project(eyes=[eyes[at] for at in (2, 0, 3, 1)]).study_eyes()
    assert [visit.name for visit in study_eye.visits] == [name for name, _ in visits]
    assert [visit.day for visit in study_eye.visits] == [day and day - 1 for _, day in visits]


def test_a_name_used_months_later_is_another_visit():
    given = [("extra", 1, 5), ("Extra", 1, 9), ("", 1, 9), ("extra", 6, 1)]
    eyes = [
        image(str(n), pose(), "0", pose(), visit=name, date=datetime.date(2024, month, day))
        for n, (name, month, day) in enumerate(given)
    ]
    visits = Project(eyes=eyes).study_eyes()[0].visits
    assert [(visit.day, len(visit.images)) for visit in visits] == [(0, 3), (148, 1)]


def test_an_edit_leaves_the_other_eyes_worked_out():
    other = image("x", pose(), "x", pose(), subject="T")
    project = chain().with_items([other])
    changed = project.with_items([project.eyes[0].replace(visit="V1")])
    assert changed.study_eye_of(other) is project.study_eye_of(other)
    assert [visit.name for visit in changed.study_eyes()[0].visits] == ["V1", ""]


def test_an_excluded_image_gives_no_scale_or_fovea_and_casts_no_doubt():
    seen = Anatomy(fovea=(300, 500), disc=(770, 500), status="ok", message="", span_px=470)
    found = {"in_photograph": seen, "in_scan_picture": seen}
    bad, good = (
        image(name, pose(6), "a", POSES["a"], result=result, is_picture=False, scan_mm=(mm, mm))
        for name, mm, result in (("bad", 6.6, found), ("good", 6, None))
    )
    project = chain().with_items([bad, good])
    assert square_mm2(project, "a") == pytest.approx(1.21, rel=0.01)
    assert project.frame_of(good).fovea.place == (300, 500)
    project = project.with_items([bad.replace(excluded=True)])
    assert square_mm2(project, "a") == pytest.approx(1, rel=0.01)
    assert project.frame_of(good).fovea.place is None
    stray = chain().find("b").with_failure("No match.").replace(excluded=True)
    assert statuses(Project(eyes=[chain().find("a"), stray]))[0] == "ok"


def test_of_two_links_between_the_same_pictures_a_persons_is_used():
    wrong = image("a", pose(centre=(500, 0)), "b", POSES["b"])
    right = chain().find("b")
    project = Project(eyes=[wrong, right.replace(manual=right.base, accepted=True)])
    carried = project.frame_of(right).carry([(5, 5)], right.own_key, wrong.own_key)
    assert carried == pytest.approx(apply(np.linalg.inv(POSES["a"]) @ POSES["b"], [(5, 5)]))
