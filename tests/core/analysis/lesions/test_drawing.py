import math
from pathlib import Path

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from registra.core.analysis import annotations
from registra.core.analysis.lesions.drawing import (
    Pen,
    add_area,
    add_extent,
    brush_area,
    erase_area,
    loop_area,
)
from registra.core.analysis.lesions.extents import join_extents
from registra.core.analysis.lesions.polygons import area_of
from registra.core.project.annotation import Annotation
from registra.core.project.eye import Eye
from registra.core.project.history import with_changes
from registra.core.project.item import accept_as

PEN = Pen("en_face", grader="A", lesion_class="atrophy")
EYE = Eye(id="eye-001", source={"path": Path("scan.tif")}, size=(200, 128))


def square(left, top, side):
    return shapely.box(left, top, left + side, top + side)


def test_a_brush_covers_its_path_and_an_oblong_pixels_brush_is_round_on_the_retina():
    assert brush_area([(0, 0), (30, 0)], 5).area == pytest.approx(300 + 25 * math.pi, rel=1e-3)
    assert brush_area([(0, 0)], (8, 2)).bounds == pytest.approx((-8, -2, 8, 2))


def test_a_loop_that_crosses_itself_keeps_all_that_it_goes_round():
    assert loop_area([(0, 0), (10, 10), (10, 0), (0, 10)]).area == 50
    assert loop_area([(0, 0), (10, 0), (10, 10), (0, 10)] * 2).area == 100
    assert add_area((), loop_area([(0, 0), (5, 5), (9, 9)]), PEN) == ()


def test_erasing_makes_a_hole_that_sizes_and_b_scans_leave_out():
    (ring,) = erase_area(add_area((), square(10, 10, 40), PEN), square(20, 20, 10), PEN)
    assert (ring.grader, ring.lesion_class, len(ring.holes)) == ("A", "atrophy", 1)
    assert annotations.measure(EYE, ring).area == pytest.approx(1500)
    np.testing.assert_allclose(annotations.on_bscan(EYE, ring, 25), [(10, 20), (30, 50)])
    assert area_of(ring.shift(5, 0)).equals(square(15, 10, 40) - square(25, 20, 10))


def test_a_cut_outline_stays_one_lesion_and_a_stroke_joins_it_again():
    (whole,) = add_area((), square(0, 0, 40), PEN)
    cut = erase_area([whole.replace(name="temporal")], shapely.box(10, -5, 15, 45), PEN)
    assert [(each.lesion_name, area_of(each).area) for each in cut] == [
        ("temporal", 1000),
        ("temporal", 400),
    ]
    (joined,) = add_area(cut, square(8, 0, 9), PEN)
    assert area_of(joined).area == 1445


@pytest.mark.parametrize("other", [{"grader": "B"}, {"lesion_class": ""}, {"image": "fundus"}])
def test_a_pen_leaves_other_graders_classes_and_images_alone(other):
    theirs = add_area((), square(0, 0, 40), Pen(**vars(PEN) | other))
    assert erase_area(theirs, square(0, 0, 20), PEN) == theirs
    assert add_area(theirs, square(30, 30, 20), PEN)[:1] == theirs


def test_only_a_stroke_that_changes_a_copy_confirms_it():
    copies = [each.replace(origin="copied") for each in add_area((), square(0, 0, 40), PEN)]
    assert add_area(copies, square(5, 5, 5), PEN)[0].is_copy
    assert not add_area(copies, square(35, 5, 10), PEN)[0].is_copy
    assert not copies[0].sign().is_copy and copies[0].sign().grader == "A"


@given(st.lists(st.tuples(st.booleans(), *[st.integers(0, 20)] * 2, st.integers(1, 12))))
def test_any_strokes_leave_the_pixels_that_painting_would(strokes):
    shapes, pixels = (), np.zeros((32, 32), bool)
    for adds, left, top, side in strokes:
        shapes = (add_area if adds else erase_area)(shapes, square(left, top, side), PEN)
        pixels[top : top + side, left : left + side] = adds
    assert sum(area_of(each).area for each in shapes) == pytest.approx(pixels.sum())
    assert len({each.name for each in shapes}) == len(shapes)


def with_extents(spans):
    shapes = ()
    for row, first, last in spans:
        shapes = add_extent(shapes, (last, 40), (first, 55), Pen("bscan", bscan=row))
    return EYE.replace(annotations=shapes)


@pytest.mark.parametrize("step", [1, 4])
def test_extents_across_a_disc_join_into_its_area(step):
    halves = {row: math.sqrt(30**2 - (row - 60.5) ** 2) for row in range(31, 91, step)}
    (disc,) = join_extents(with_extents((r, 100 - h, 100 + h) for r, h in halves.items()))
    assert area_of(disc.outline).area == pytest.approx(math.pi * 30**2, rel=0.01)
    assert (disc.step, disc.outline.image, len(disc.extents)) == (step, "en_face", len(halves))


def test_extents_keep_an_island_and_do_not_bridge_unmarked_retina():
    ring = [(10, 0, 30), (11, 0, 10), (11, 20, 30), (11, 25, 30), (12, 0, 30)]
    joined = join_extents(with_extents([*ring, (15, 0, 10), (60, 0, 8)]))
    assert [area_of(each.outline).area for each in joined] == [80, 10, 8]
    assert len(joined[0].outline.holes) == 1


def test_an_extent_off_a_b_scan_is_refused():
    with pytest.raises(ValidationError, match="two points on a B-scan"):
        Annotation(name="", shape="extent", image="fundus", points=[(0, 0), (1, 1)])


def test_who_accepted_lapses_with_the_acceptance():
    accepted = with_changes(EYE, accept_as(" A "))
    assert accepted.accepted_by == "A" and accepted.accepted_at.tzinfo
    lapsed = with_changes(accepted, {"scan_mm": (6, 6)})
    assert (lapsed.accepted, lapsed.accepted_by, lapsed.accepted_at) == (False, "", None)
