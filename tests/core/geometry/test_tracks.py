import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from registra.core.geometry.tracks import Tracks

RINGS = np.array([[80], [120]]) * np.exp(1j * np.linspace(0, 6, 300))
POSITIONS = np.stack([RINGS.real + 200, 0.7 * RINGS.imag + 150], axis=-1)
STAGE = Tracks.through(POSITIONS)


@given(st.integers(0, 299), st.integers(0, 1))
def test_an_ascan_goes_to_its_position_and_back(a_scan, b_scan):
    mapped = STAGE.forward(np.array([[a_scan, b_scan]], float))
    assert mapped[0] == pytest.approx(POSITIONS[b_scan, a_scan], abs=0.15)
    assert STAGE.backward(mapped).tolist() == [[a_scan, b_scan]]


def test_nothing_lies_between_or_beyond_bscans():
    assert STAGE.forward(np.array([[0, 0.4]]))[0] == pytest.approx((280, 150))
    assert np.isnan(STAGE.forward(np.array([[0, 2], [np.nan, 0]]))).all()
    assert np.isnan(STAGE.backward(np.array([[300, 150], [np.nan, 0]]))).all()
