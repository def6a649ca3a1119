import numpy as np
import pytest

from registra.core.data.strokes import Stroke
from registra.core.data.verdict import Verdict
from registra.core.geometry.landmarks import Landmark
from registra.core.geometry.pixels import pixel_grid
from registra.core.io.oct import Scan, open_scan
from registra.core.project import eye_images
from registra.core.retina.synthetic.example import example_warp
from registra.core.workflows.eyes import judge_eye

EXAMPLE_UM = 6000 / 660
DOUBTFUL = Verdict(status="check", confidence=0.3, message="Part of the scan does not match.")


@pytest.fixture
def eye(retina_example):
    return retina_example.replace(scan_mm=(6, 6))


def landmark(source, off=(0, 0)):
    target = example_warp()(np.array(source, float)) + off
    return Landmark(source=tuple(source), target=target.tolist())


def judged(eye, *landmarks):
    eye = eye.replace(landmarks=landmarks)
    return eye.replace(judgement=judge_eye(eye).replace(mapping_hash=eye.mapping_hash))


@pytest.mark.parametrize("source", [(195, 65), (60, 20), (380, 125), (300, 40)])
@pytest.mark.parametrize("way", [(1, 0), (0, -1), (-0.6, 0.8)])
def test_a_wrong_landmark_is_named_and_a_nudge_is_not(eye, source, way):
    right = landmark((100, 100))
    wrong = judged(eye, right, landmark(source, np.multiply(way, 500 / EXAMPLE_UM)))
    assert wrong.verdict().status == "check"
    assert wrong.verdict().message.startswith("Landmark 2 moves the scan by")
    assert f"error is now {wrong.error_um:.0f} µm" in wrong.verdict().message
    assert wrong.error_um > eye.error_um
    assert judged(eye, right, landmark(source, np.multiply(way, 2))).verdict().status == "ok"


def test_the_error_is_that_of_the_transform_in_force(eye):
    still = Landmark(source=(60, 20), target=eye.map((60, 20)).tolist())
    assert judged(eye, still).error_px == pytest.approx(eye.error_px)
    assert eye.replace(landmarks=[still]).error_px is None
    moved = judged(eye, landmark((60, 20), (55, 0)))
    assert moved.error_um > 3 * eye.error_um
    assert moved.replace(landmarks=[still]).error_um is None


def test_only_landmarks_that_mend_a_doubtful_fit_earn_ok(eye):
    bent = eye.replace(landmarks=[landmark((100, 40), (30, 25))]).transform()
    doubtful = eye.replace(automatic=eye.automatic.replace(transform=bent, verdict=DOUBTFUL))
    mending = [landmark(at) for at in pixel_grid((260, 90), (5, 5)).reshape(-1, 2).round().tolist()]
    assert judged(doubtful, landmark((100, 40))).verdict().status == "ok"
    assert judged(doubtful, *mending).verdict().status == "ok"
    stray = landmark((330, 100), (0, 150 / EXAMPLE_UM))
    assert "Landmark 26" in judged(doubtful, *mending, stray).verdict().message
    assert judged(doubtful.replace(scan_mm=(7, 5)), *mending).verdict().status == "check"
    assert judged(doubtful, landmark((350, 110))).verdict().status == "check"
    sound = eye.replace(automatic=eye.automatic.replace(verdict=DOUBTFUL))
    assert DOUBTFUL.message in judged(sound, landmark((350, 110))).verdict().message


def test_a_persons_placement_gets_an_error_only_if_vessels_match(eye):
    assert judged(eye.replace(manual=eye.base)).error_px < 1
    corners = [landmark(at, (90, 70)) for at in ((0, 0), (383, 0), (0, 127))]
    assert judged(eye.replace(landmarks_alone=True), *corners).error_px is None


def test_without_vessels_only_a_nudge_passes(eye, monkeypatch):
    blank = eye.replace(fundus_strokes=[Stroke(points=[(700, 700)], radius=2000, erase=True)])
    assert judged(blank, landmark((60, 20), (55, 0))).verdict().status == "check"
    assert judged(blank, landmark((60, 20), (1, 0))).error_px is None
    scan = Scan(volume=open_scan(eye.source).volume, pattern="radial")
    monkeypatch.setattr(eye_images, "open_scan", lambda *_: scan)
    assert judged(eye, landmark((60, 20), (55, 0))).verdict().status == "check"
    assert judged(eye, landmark((60, 20), (2, 0))).verdict().status == "ok"
