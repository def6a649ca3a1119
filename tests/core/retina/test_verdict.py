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


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({}, "ok"),
        ({"significance": 8.5}, "check"),  # the best that a wrong eye has done
        ({"significance": 4}, "failed"),
        ({"uncertainty": 3}, "ok"),
        # A scan that was 176 µm out, with each measure just within its own limit.
        ({"mismatch_share": 0.106, "uncertainty": 3.03, "distortion": 0.023}, "check"),
    ],
)
def test_doubts_add_up(changes, status):
    verdict = replace(SOUND, **changes).verdict()
    assert verdict.status == status
    assert bool(verdict.message) == (status != "ok")
