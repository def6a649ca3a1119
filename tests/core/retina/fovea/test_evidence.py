"""Pixels here are 10 µm."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from registra.core.data.registration import Anatomy
from registra.core.retina.fovea.evidence import combine_evidence

PIT, PHOTOGRAPH, SCAN = "the pit in the layers", "the photograph", "the scan's picture"
DISC_ONLY = Anatomy(disc=(470, 0), span_px=470)


def seen(x, status="ok"):
    message = "" if status == "ok" else "It is rough."
    return Anatomy(fovea=(x, 0), disc=(470, 0), status=status, message=message, span_px=470)


@pytest.mark.parametrize(
    ("witnesses", "x", "status", "sources"),
    [
        ({}, None, "failed", ()),
        ({"aim": (0, 0), "photograph": DISC_ONLY}, None, "failed", ()),
        ({"pit": (5, 0)}, 5, "ok", (PIT,)),
        ({"pit": (5, 0), "photograph": seen(20)}, 5, "ok", (PIT, PHOTOGRAPH)),
        ({"pit": (5, 0), "photograph": seen(110)}, 5, "check", (PIT,)),
        ({"pit": (5, 0), "photograph": seen(110, "check")}, 5, "ok", (PIT,)),
        ({"pit": (40, 0), "photograph": seen(0), "aim": (5, 0)}, 40, "check", (PIT,)),
        ({"pit": (40, 0), "photograph": seen(0), "aim": (35, 0)}, 40, "ok", (PIT,)),
        ({"pit": (460, 0), "photograph": DISC_ONLY}, None, "failed", ()),
        ({"pit": (0, 300), "photograph": seen(0)}, 0, "check", (PHOTOGRAPH,)),
        ({"photograph": seen(0)}, 0, "check", (PHOTOGRAPH,)),
        ({"photograph": seen(0), "aim": (20, 0)}, 0, "ok", (PHOTOGRAPH, "the scan's aim")),
        ({"photograph": seen(0, "check"), "aim": (0, 0)}, 0, "check", None),
        ({"photograph": seen(0), "scan_picture": seen(20)}, 0, "ok", (PHOTOGRAPH, SCAN)),
        ({"photograph": seen(0), "scan_picture": seen(90), "aim": (0, 0)}, 0, "check", None),
        ({"photograph": seen(0, "check"), "scan_picture": seen(20)}, 20, "ok", (SCAN, PHOTOGRAPH)),
    ],
)
def test_the_witnesses_decide_the_place_and_the_status(witnesses, x, status, sources):
    fovea = combine_evidence(**witnesses)
    assert (fovea.place, fovea.status) == (None if x is None else (x, 0), status)
    assert sources is None or fovea.sources == sources
    assert bool(fovea.message) == (fovea.confirmed is None) == (status != "ok")


def test_a_wrongly_stated_scale_does_not_hide_a_dispute():
    fovea = combine_evidence((0, 0), seen(100), pixel_um=5)
    assert fovea.message == "The photograph puts it 1.0 mm away."


@given(st.floats(0.2, 5), st.floats(-3, 3), st.sampled_from([1, -1]))
def test_carrying_scales_the_span_with_the_places(zoom, angle, mirror):
    cos, sin = zoom * np.cos(angle), zoom * np.sin(angle)
    carried = seen(0).carry(lambda points: points @ [[cos, sin], [-sin * mirror, cos * mirror]] + 7)
    assert carried.fovea == pytest.approx((7, 7))
    assert carried.span_px == pytest.approx(np.hypot(*np.subtract(carried.disc, carried.fovea)))


def test_what_a_transform_cannot_carry_is_unset():
    carried = seen(0).carry(lambda points: np.where(points[:, :1] > 100, points, np.nan))
    assert (carried.fovea, carried.disc, carried.status) == (None, (470, 0), "failed")
