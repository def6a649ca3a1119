"""Corrections and ticks against the synthetic embryo, whose true plane is known."""

import subprocess
import sys

import numpy as np
import pytest

from registra.benchmarks.atlas_landmarks import with_one_landmark
from registra.core.atlas.pose import pose_of
from registra.core.atlas.synthetic import phantom
from registra.core.atlas.ticks import visible_structures
from registra.core.data.placement import Ticks
from registra.core.data.source import Source
from registra.core.data.verdict import Verdict
from registra.core.exports.figures.section_overlay import misfits, overlay
from registra.core.geometry.landmarks import Landmark
from registra.core.geometry.transform import flat_section
from registra.core.io.atlases import open_atlas
from registra.core.project import section_edits as edits
from registra.core.project.section import Section
from registra.core.project.section_edits import change_settings
from registra.core.workflows import example_atlas
from registra.core.workflows.sections import (
    judge_section,
    place,
    place_section,
    refine_from,
    rerank,
)
from registra.core.workflows.study.series import place_series

TRUTH = phantom.example_plane()
SPOTS = np.array([[450.0, 380], [330, 250], [560, 520]])
LIMB = ((250, 150), (450, 150), (450, 350), (250, 350))


@pytest.fixture(scope="module")
def atlas():
    return phantom.phantom_atlas()


@pytest.fixture(scope="module")
def section(atlas, tmp_path_factory):
    path = example_atlas.write_example(tmp_path_factory.mktemp("example"))[1]
    return place(Section(id="s", source=Source(path=path)), atlas, None)


def landmark(source, wrong_um=0, plane=TRUTH):
    target = plane.forward(np.add([source], (wrong_um / plane.pixel_um(), 0)))[0]
    return Landmark(source=tuple(source), target=target.tolist())


def deeper(by_um):
    return TRUTH.replace(origin=(TRUTH.origin + by_um * TRUTH.normal()).tolist())


def ids(atlas, *names):
    return tuple(atlas.structures.find(name).id for name in names)


def still_ok(section, atlas, spots):
    kept = {}
    for case, corrected in with_one_landmark(section, np.random.default_rng(1), spots):
        kept.setdefault(case, []).append(judge_section(corrected, atlas).verdict.status == "ok")
    return {case: np.mean(each) for case, each in kept.items()}


def test_only_a_wrong_landmark_ends_ok(section, atlas):
    kept = still_ok(section, atlas, 2)
    assert kept["right"] == kept["nudged by 100 µm"] == 1
    assert kept["300 µm wrong"] == kept["500 µm wrong"] == 0


def test_a_landmark_that_mends_a_bend_is_not_blamed_for_what_is_left(section, atlas):
    # One landmark cannot undo so large a bend exactly: a fifth of the picture stays 50 µm off.
    for case, corrected in with_one_landmark(section, np.random.default_rng(1), 2):
        if case == "mends 500 µm":
            judgement = judge_section(corrected, atlas)
            assert "Landmark" not in judgement.verdict.message
            assert judgement.trust.doubtful_share < 0.2


def test_only_a_wrong_landmark_ends_ok_on_a_real_section(shared_data):
    allen = open_atlas(shared_data / "atlases" / "allen_mouse_50um")
    path = shared_data / "sections" / "immunostain" / "641_2002_2568_NM01_s094.jpg"
    kept = still_ok(place(Section(id="s", source=Source(path=path)), allen, None), allen, 2)
    assert (kept["right"], kept["nudged by 100 µm"], kept["500 µm wrong"]) == (1, 1, 0)


def test_the_wrong_landmark_among_right_ones_is_named(section, atlas):
    pairs = [landmark(SPOTS[1]), landmark(SPOTS[0], 500), landmark(SPOTS[2])]
    verdict = judge_section(section.replace(landmarks=pairs), atlas).verdict
    assert verdict.status == "check"
    assert verdict.confidence <= 0.5
    assert verdict.message.startswith("Landmark 2 moves the atlas by 5")
    pairs[1] = pairs[1].replace(active=False)
    judgement = judge_section(section.replace(landmarks=pairs), atlas)
    assert (judgement.verdict, judgement.mapping_hash) == (section.automatic.verdict, "")


def test_a_landmark_from_another_plane_is_named(section, atlas):
    stale = section.replace(landmarks=[landmark(SPOTS[0], plane=deeper(300))])
    assert "off this plane" in judge_section(stale, atlas).verdict.message


def test_a_harmless_landmark_lifts_no_doubt(section, atlas):
    doubt = Verdict(status="check", confidence=0.4, message="No plane matches clearly.")
    doubtful = section.replace(automatic=section.automatic.replace(verdict=doubt))
    for before in (doubtful, section.replace(manual=section.base), section.replace(pixel_um=20)):
        corrected = before.replace(landmarks=[landmark(SPOTS[0])])
        assert judge_section(corrected, atlas).verdict.status == "check"


def test_a_piece_is_judged_by_its_own_transform(section, atlas):
    split = edits.split_off(section, LIMB)
    assert judge_section(split, atlas).verdict.status == "ok"
    for wrong in (edits.move(split, (90, 0), 0), edits.with_plane(split, deeper(400), 0)):
        assert judge_section(wrong, atlas).verdict.message.startswith("Piece 1 moves the atlas")


def test_a_correction_to_a_lost_picture_is_not_ok(section, atlas, tmp_path):
    lost = section.replace(source=Source(path=tmp_path / "x.png"), landmarks=[landmark(SPOTS[0])])
    verdict = judge_section(lost, atlas).verdict
    assert verdict.status == "check"
    assert "x.png" in verdict.message


def test_judging_does_not_load_torch():
    code = "import sys, registra.core.atlas.placing.judging; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_misfit_is_outlined_only_while_it_stays_where_it_was(section):
    marked = section.replace(automatic=section.automatic.replace(misfits=[LIMB], trust=None))
    assert len(misfits(marked.replace(landmarks=[landmark((350, 250))]))) == 1
    assert not misfits(marked.replace(landmarks=[landmark((350, 250), 500)]))
    assert not misfits(edits.move(edits.split_off(marked, np.multiply(LIMB, 1.1)), (90, 0), 0))


def test_the_channels_looks_change_the_picture_and_not_the_result(section, atlas):
    shown = section.replace(looks=[{"shown": False}, {"contrast": (0, 0.3)}], contrast=(0.2, 0.6))
    assert place_section(shown, atlas) == section.automatic.replace(input_hash="")
    assert (overlay(shown, atlas) != overlay(shown.replace(looks=()), atlas)).any()


def test_one_contradicted_tick_ends_ok_until_it_is_cleared(section, atlas):
    seen = tuple(visible_structures(atlas, TRUTH)[:3])
    (eye,) = ids(atlas, "eye")
    assert rerank(section.replace(ticks=Ticks(present=seen)), atlas).verdict.status == "ok"
    for ticks in (Ticks(present=(*seen, eye)), Ticks(absent=seen[:1])):
        ticked = change_settings(section.replace(accepted=True), atlas, ticks=ticks)
        assert ticked.verdict().status == "check"
        result = rerank(section.replace(ticks=ticks), atlas)
        assert result.verdict.status == "check"
        assert "what is ticked" in result.verdict.message
        assert np.abs(result.transform(SPOTS) - TRUTH.forward(SPOTS)).max() < 40
    assert rerank(section.replace(automatic=result), atlas) == section.automatic.replace(
        input_hash=""
    )


def test_a_series_fit_that_contradicts_a_tick_is_not_ok(section, atlas):
    ticked = section.replace(id="t", number=2, ticks=Ticks(present=ids(atlas, "eye")))
    results = place_series([section.replace(number=1), ticked], atlas)
    assert [result.verdict.status for result in results] == ["ok", "check"]


def test_ticks_that_the_plane_lacks_start_a_new_search(section, atlas):
    eye, ear = ids(atlas, "eye", "ear")
    assert not {eye, ear} & set(visible_structures(atlas, TRUTH))
    one = rerank(section.replace(ticks=Ticks(present=(eye,))), atlas)
    assert one.candidates[0].opinions["ticks"] == 0
    assert eye in visible_structures(atlas, one.candidates[1].plane)
    two = rerank(section.replace(ticks=Ticks(present=(eye, ear))), atlas)
    assert {eye, ear} & set(visible_structures(atlas, two.transform.plane))
    assert two.verdict.status == "check"


@pytest.mark.parametrize("keep_tilt", [False, True])
@pytest.mark.parametrize("count", [1, 3])
def test_refining_goes_through_the_landmarks(section, atlas, count, keep_tilt):
    rough = deeper(100)
    pairs = [landmark(spot, plane=rough) for spot in SPOTS[:count]]
    given = section.replace(manual=flat_section(rough), landmarks=pairs)
    found = refine_from(given, atlas, rough, keep_tilt=keep_tilt)
    refined = edits.with_transform(given, found)
    assert refined.landmarks == given.landmarks
    np.testing.assert_allclose(refined.map(SPOTS[:count]), [p.target for p in pairs], atol=1)
    if keep_tilt:
        assert pose_of(found.plane, atlas).yaw == pytest.approx(pose_of(rough, atlas).yaw, abs=0.01)


def test_landmarks_lead_refining_from_a_start_that_is_far_off(section, atlas):
    far = edits.turn(edits.move(section, (200, 120)), 70, (450, 380))
    given = far.replace(landmarks=[landmark(spot) for spot in SPOTS])
    found = refine_from(given, atlas, edits.plane_of(given))
    probes = np.array([[300.0, 450], [600, 250]])
    assert np.linalg.norm(found(probes) - TRUTH.forward(probes), axis=1).max() < 40


def test_refining_keeps_what_is_ticked_in_the_plane(section, atlas):
    rough, (ear,) = deeper(-200), ids(atlas, "ear")
    ticked = section.replace(ticks=Ticks(present=(ear,)))
    assert ear not in visible_structures(atlas, refine_from(section, atlas, rough).plane)
    assert ear in visible_structures(atlas, refine_from(ticked, atlas, rough).plane)
