from pathlib import Path

import numpy as np

from registra.core.data.placement import Piece, Placement
from registra.core.data.source import Source
from registra.core.data.strokes import Stroke, painted
from registra.core.data.verdict import Verdict
from registra.core.geometry.landmarks import Landmark
from registra.core.geometry.stages import Plane
from registra.core.geometry.transform import flat_section
from registra.core.project.section import Section


def at_depth(depth):
    return flat_section(Plane(origin=(depth, 0, 0), across=(0, 0, 1), down=(0, 1, 0)))


PLACED = Section(
    id="a",
    source=Source(path=Path("a.png")),
    size=(200, 100),
    automatic=Placement(transform=at_depth(5), verdict=Verdict(status="ok", confidence=0.9)),
)


def test_a_manual_result_is_not_ok_until_it_is_accepted():
    edited = PLACED.replace(manual=at_depth(9))
    states = [
        (s.origin, s.verdict().status) for s in (PLACED, edited, edited.replace(accepted=True))
    ]
    assert states == [("automatic", "ok"), ("edited", "check"), ("accepted", "ok")]


def test_a_fold_is_never_ok_even_when_accepted():
    crossed = [Landmark(source=(x, 50), target=(5, 50, 200 - x)) for x in (90, 110)]
    verdict = PLACED.replace(landmarks=crossed, accepted=True).verdict()
    assert verdict.status == "check"
    assert "folds" in verdict.message


def test_a_piece_maps_through_its_own_plane():
    piece = Piece(name="tail", outline=[(0, 0), (50, 0), (50, 20), (0, 20)], transform=at_depth(70))
    assert PLACED.replace(pieces=[piece]).map([(40, 10), (10, 40)]).tolist() == [
        [70, 10, 40],
        [5, 40, 10],
    ]


def test_an_item_with_no_result_maps_to_nothing():
    assert np.isnan(PLACED.replace(automatic=None).map([(1, 2)])).tolist() == [[True] * 3]


def test_strokes_land_on_a_reduced_mask_in_order():
    line = Stroke(points=[(40, 20), (160, 20)], radius=8)
    dab = Stroke(points=[(100, 20)], radius=12, erase=True)
    mask = painted(np.zeros((25, 50), bool), [line, dab], (200, 100))
    assert (mask[5, 12], mask[5, 25], mask[5, 38], mask[12, 12]) == (True, False, True, False)
