from dataclasses import replace

import pytest

from registra.core.retina.trust.verdict import FitQuality

SOUND = FitQuality(
    agreement=0.55,
    significance=25,
    mismatch_share=0,
    uncertainty=1,
    distortion=0.01,
    overlap=1,
    error=0.6,
)
WRONG_EYE = {"agreement": 0.15, "mismatch_share": 0.15, "uncertainty": 4}


@pytest.mark.parametrize(
    ("changes", "status", "reason"),
    [
        ({}, "ok", ""),
        (WRONG_EYE | {"significance": 5}, "failed", "do not match"),
        (WRONG_EYE | {"significance": 9.5}, "check", "Too few vessels"),
        (WRONG_EYE | {"significance": 16, "mismatch_share": 0, "uncertainty": 2}, "check", "few"),
        # One short vessel matches well in many places.
        ({"agreement": 0.7, "significance": 7.9, "uncertainty": 6}, "check", "Too few vessels"),
        ({"uncertainty": 12}, "check", "no matching vessel nearby"),
        ({"distortion": 0.05}, "check", "bent"),
        ({"mismatch_share": 0.5}, "check", "do not line up"),
        ({"overlap": 0.1}, "check", "overlap"),
        # This scan was 176 µm out, though no one measure was very poor.
        ({"mismatch_share": 0.106, "uncertainty": 3.03, "distortion": 0.023}, "check", "bent"),
    ],
)
def test_the_status_and_its_reason(changes, status, reason):
    verdict = replace(SOUND, **changes).verdict()
    assert verdict.status == status
    assert reason in verdict.message
    assert bool(verdict.message) == (status != "ok")


@pytest.mark.parametrize(
    "worse",
    [{"significance": 15}, {"mismatch_share": 0.1}, {"uncertainty": 2}, {"distortion": 0.02}],
)
def test_a_worse_measure_lowers_the_confidence(worse):
    assert replace(SOUND, **worse).verdict().confidence < SOUND.verdict().confidence
