import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from registra.core.data.corrections import Correction
from registra.core.retina.layers.boundaries import PERSON, REGISTRA, Boundaries
from registra.core.retina.layers.corrections import apply_corrections

SHAPE = (9, 160, 200)


def mistaken():
    """Nine B-scans that each sit at their own depth. In 3 to 5, BM climbs a lesion by 12 pixels."""
    true = np.array([40.0, 100])[:, None, None] + np.arange(9)[:, None] % 3 * 4 + np.zeros(200)
    found = true.astype(np.float32)
    found[1, 3:6, 80:120] -= 12
    return true, Boundaries(found, found != true, np.full(found.shape, REGISTRA, np.uint8))


def test_neighbours_follow_only_where_they_shared_the_error():
    true, found = mistaken()
    stroke = Correction(
        scan_shape=SHAPE, boundary="bm", bscan=4, points=[(75, 104), (125, 104)], reach=3
    )
    fixed = apply_corrections(found, [stroke], 160)
    assert np.abs(fixed.depths - true)[:, [0, 1, 2, 4, 6, 7, 8]].max() < 0.01
    assert np.abs(fixed.depths - true)[:, [3, 5]].max() < 1
    assert not fixed.doubtful[4].any() and fixed.doubtful[3, 80:120].all()
    assert (fixed.authors[1, 3:6, 80:120] == PERSON).all() and (fixed.authors[0] == REGISTRA).all()
    assert found.bm[4, 100] == 92


def test_a_later_correction_leaves_what_was_drawn_on_another_bscan():
    first = Correction(
        scan_shape=SHAPE, boundary="bm", bscan=4, points=[(80, 95), (120, 95)], reach=3
    )
    second = first.replace(bscan=5, points=[(80, 130), (120, 130)])
    assert apply_corrections(mistaken()[1], [first, second], 160).bm[4, 100] == pytest.approx(95)


@given(
    st.lists(
        st.builds(
            Correction,
            scan_shape=st.just(SHAPE),
            boundary=st.sampled_from(["ilm", "bm"]),
            bscan=st.integers(0, 8),
            points=st.lists(st.tuples(st.floats(-50, 250), st.floats(-50, 250)), min_size=1),
            blend=st.floats(0, 300),
            reach=st.integers(0, 12),
        ),
        min_size=1,
        max_size=4,
    )
)
def test_any_corrections_keep_the_boundaries_in_order_and_in_the_frame(corrections):
    fixed = apply_corrections(mistaken()[1], corrections, 160)
    assert ((fixed.ilm >= 0) & (fixed.ilm <= fixed.bm) & (fixed.bm <= 159)).all()
    last = corrections[-1]
    x, depth = last.points[-1]
    if 0 <= x <= 199:
        line = fixed.depths[int(last.boundary == "bm"), last.bscan]
        assert line[round(x)] == pytest.approx(np.clip(depth, 0, 159), abs=0.01)
