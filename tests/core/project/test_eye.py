import csv
from itertools import product
from pathlib import Path

import pytest

from registra.core.data.registration import Anatomy, Registration
from registra.core.data.source import Source
from registra.core.data.verdict import Verdict
from registra.core.exports.tables.summary import write_summary
from registra.core.geometry.landmarks import Landmark
from registra.core.geometry.stages import Affine
from registra.core.geometry.transform import Transform
from registra.core.project.eye import Eye
from registra.core.project.history import with_changes, with_result
from registra.core.project.project import Project

SHIFT = Affine.of([[1, 0, 100], [0, 1, 100]])
ROUGH = Anatomy(fovea=(400, 400), disc=(870, 380), side="right", status="check", span_px=470)
FOUND = Registration(
    transform=Transform(source="scan_px", target="fundus_px", stages=(SHIFT,)),
    verdict=Verdict(status="ok", confidence=0.9),
    in_photograph=ROUGH,
)
"""A right eye on 10 µm pixels, if its scan is 6 mm."""
EYE = Eye(id="a", source=Source(path=Path("a")), size=(600, 600), scan_mm=(6, 6), automatic=FOUND)


def found(**changes):
    return EYE.replace(automatic=FOUND.replace(**changes))


@pytest.mark.parametrize(
    "changes",
    [
        {"fovea": (410, 400)},
        {"disc": (880, 380)},
        {"side": "right"},
        {"scan_mm": (6.2, 6.2)},
        {"depth_um": 3.9},
    ],
)
@pytest.mark.parametrize("accepted", [False, True])
def test_a_persons_change_is_neither_automatic_nor_accepted(changes, accepted):
    changed = with_changes(EYE.replace(accepted=accepted), changes)
    assert (changed.origin, changed.verdict()) == ("edited", FOUND.verdict)
    assert not changed.is_held
    rerun = changed.replace(automatic=FOUND.replace(rules=6))
    assert with_result(changed, changed, rerun).origin == "edited"
    assert with_changes(changed, {"accepted": True}).origin == "accepted"
    assert with_changes(changed, dict.fromkeys(changes)).origin == "automatic"


def test_a_setting_given_with_the_files_or_given_again_is_no_edit():
    assert with_changes(EYE, {"scan_mm": (6, 6)}).origin == "automatic"
    assert with_changes(EYE.replace(accepted=True), {"scan_mm": (6, 6)}).accepted


def test_a_rerun_that_moves_the_fovea_ends_an_acceptance():
    accepted = EYE.replace(accepted=True)
    rerun = accepted.replace(automatic=FOUND.replace(pit=(305, 300)))
    assert not with_result(accepted, accepted, rerun).accepted


def test_any_two_sources_that_differ_about_the_side_give_check():
    for person, in_file, tag, disc in product((None, "left", "right"), repeat=4):
        x = {"right": 870, "left": -70}.get(disc)
        seen = ROUGH.replace(disc=x and (x, 380), side=disc)
        eye = found(file_side=in_file, photograph_side=tag, in_photograph=seen)
        eye = eye.replace(side=person)
        sides = [side for side in (person, in_file, tag, disc) if side]
        assert eye.verdict().status == ("check" if len(set(sides)) > 1 else "ok")
        assert eye.known_side[0] == (sides[0] if sides else None)
    message = found(photograph_side="left").verdict().message
    assert "The photograph's file says left, but the disc's side says right." in message


@pytest.mark.parametrize(("mm", "status"), [(3, "check"), (5, "ok"), (7, "ok"), (12, "check")])
@pytest.mark.parametrize("pit", [None, (300, 300)])
def test_the_scale_must_put_the_disc_at_a_plausible_distance(mm, status, pit):
    verdict = found(pit=pit).replace(scan_mm=(mm, mm)).verdict()
    assert verdict.status == status
    assert (f"{4.7 * mm / 6:.1f} mm from the fovea" in verdict.message) == (status == "check")


def test_the_files_scale_is_doubted_only_on_a_known_fovea():
    assert found(scan_mm=(3, 3)).replace(scan_mm=None).verdict().status == "ok"
    assert found(scan_mm=(3, 3), pit=(300, 300)).replace(scan_mm=None).verdict().status == "check"


def test_a_stated_size_must_agree_with_the_files():
    assert found(scan_mm=(5.7, 5.8)).verdict().status == "ok"
    verdict = found(scan_mm=(6, 4.3), in_photograph=None).verdict()
    assert verdict.status == "check" and "its file says 6 x 4.3 mm" in verdict.message


def test_an_unconfirmed_pair_of_marks_gives_no_side():
    eye = found(in_photograph=ROUGH.replace(side=None))
    assert eye.fovea_px and eye.disc_px and eye.known_side[0] is None
    assert eye.replace(fovea=(400, 400)).known_side[0] == "right"


def test_only_an_octs_middle_confirms_the_photographs_fovea():
    sure = ROUGH.replace(status="ok", message="")
    assert found(in_photograph=sure).known_fovea.confirmed is None
    assert found(in_photograph=sure, is_aimed=True).known_fovea.confirmed == (400, 400)
    aside = sure.replace(fovea=(400, 450))
    assert found(in_photograph=aside, is_aimed=True).known_fovea.confirmed is None


def test_a_disputed_pit_puts_the_fovea_in_doubt_and_not_the_registration():
    eye = found(pit=(490, 300), in_photograph=ROUGH.replace(status="ok"))
    assert (eye.known_fovea.status, eye.verdict().status) == ("check", "ok")


def test_the_pit_moves_with_the_scan():
    eye = found(pit=(300, 300), in_photograph=ROUGH.replace(fovea=(350, 350)))
    assert (eye.fovea_px, eye.known_fovea.source) == ((400, 400), "the pit in the layers")
    moved = eye.replace(landmarks=[Landmark(source=(300, 300), target=(420, 390))])
    assert moved.fovea_px == pytest.approx((420, 390))


def test_the_summary_gives_the_fovea_a_status_of_its_own(tmp_path):
    eyes = [EYE, found(pit=(305, 300)).replace(id="b"), found(in_photograph=None).replace(id="c")]
    write_summary(Project(eyes=eyes), None, tmp_path / "summary.csv")
    rows = csv.DictReader((tmp_path / "summary.csv").read_text(encoding="utf-8").splitlines())
    assert [
        (row["status"], row["fovea_status"], row["fovea_x"], row["disc_x"]) for row in rows
    ] == [
        ("ok", "check", "400", "870"),
        ("ok", "ok", "405", "870"),
        ("ok", "failed", "", ""),
    ]
