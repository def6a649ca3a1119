import math

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from registra.core.analysis import annotations
from registra.core.analysis.lesions.agreement import compare_graders, pool_comparisons
from registra.core.analysis.lesions.carrying import carry_outline, copy_outlines
from registra.core.analysis.lesions.drawing import Pen, add_extent
from registra.core.analysis.lesions.growth import fit_growth
from registra.core.analysis.lesions.sectors import sector_areas
from registra.core.base.errors import RegistraError

YEARS_4 = 1461


def areas(series):
    return [row.area_mm2 and round(row.area_mm2, 3) for row in series.visits]


def test_a_lesion_is_followed_through_turned_and_scaled_pictures(study):
    study.draw(0, (1, -0.5, 2, 0.5))
    study.draw(study.add(YEARS_4), shapely.box(0.5, -1, 2.5, 1) - shapely.box(1, 0, 1.5, 0.5))
    (lesion,) = study.measure().lesions
    first, last = lesion.visits
    assert (lesion.name, areas(lesion), lesion.status) == ("Lesion 1", [1, 3.75], "ok")
    assert (first.growth, first.status, last.status, last.day) == (None, "ok", "ok", YEARS_4)
    assert last.growth.mm2_per_year == approx(2.75 / 4, abs=1e-4)
    assert last.growth.sqrt_mm_per_year == approx((3.75**0.5 - 1) / 4, abs=1e-4)
    assert (first.fovea_distance_mm, last.fovea_distance_mm) == approx((1, 0.5), abs=1e-4)
    assert first.sectors_mm2["inner nasal"] + first.sectors_mm2["outer nasal"] == approx(1)
    assert first.area_error_mm2 == 0 < last.growth.mm2_error
    shown = study.project.with_shared_facts().eyes[1]
    size = annotations.measure(shown, shown.annotations[0])
    assert (size.area, size.scale_from) == (approx(3.75e6, rel=1e-4), "typed")


def test_sectors_have_their_textbook_areas_and_follow_the_side():
    whole = sector_areas(shapely.box(-4, -4, 4, 4), "left")
    expected = [math.pi / 4, *[math.pi / 2] * 4, *[math.pi * 6.75 / 4] * 4, 64 - 9 * math.pi]
    assert list(whole.values()) == approx(expected, rel=1e-4)
    assert sector_areas(shapely.box(2, 0, 2.5, 0.4), "left")["outer temporal"] == approx(0.2)
    assert sector_areas(shapely.box(0, -1.2, 0.2, -0.7), "left")["inner superior"] == approx(0.1)
    assert [*sector_areas(shapely.box(0, 0, 1, 1), None)][1:3] == [
        "inner superior",
        "inner inferior",
    ]
    assert [*sector_areas(shapely.box(0, 0, 1, 1), "left", False)] == ["centre", "outside grid"]


def test_foci_that_merge_are_one_lesion_at_every_visit(study):
    study.draw(0, (0, 0, 1, 1), name="A")
    study.draw(0, (1.5, 0, 2, 1), name="B")
    study.draw(0, (-2, -2, -1, -1))
    later = study.add(365)
    study.draw(later, (0, 0, 2, 1), name="A")
    study.draw(later, (-3, 1, -2.5, 2))
    measured = study.measure()
    assert {each.name: areas(each) for each in measured.lesions} == {
        "A + B": [1.5, 2],
        "Lesion 1": [1],
        "Lesion 2": [0.5],
    }
    assert [row.focus_count for row in measured.lesions[0].visits] == [2, 1]
    total = measured.totals[0]
    assert areas(total) == [2.5, 2.5] and total.status == "check"
    assert total.visits[1].message == "Outlined earlier, but not here: Lesion 1."


def test_a_name_joins_foci_and_a_class_keeps_overlapping_ones_apart(study):
    study.draw(0, (0, 0, 1, 1), lesion="GA")
    study.draw(0, (2, 0, 3, 1), name="ga ")
    study.draw(0, (0, 0, 0.5, 1), lesion_class="drusen")
    assert [(s.name, s.lesion_class, areas(s)) for s in study.measure().lesions] == [
        ("GA", "", [2]),
        ("Lesion 1", "drusen", [0.5]),
    ]


@given(
    st.lists(
        st.tuples(*[st.integers(-8, 4)] * 2, st.integers(1, 6), st.sampled_from("AB ")), min_size=1
    )
)
def test_no_sum_counts_a_place_twice(new_study, boxes):
    study, covered = new_study(), np.zeros((18, 18), bool)
    for left, top, side, name in boxes:
        study.draw(0, (*np.divide((left, top, left + side, top + side), 4),), lesion=name)
        covered[top + 8 : top + 8 + side, left + 8 : left + 8 + side] = True
    measured = study.measure()
    rows = [series.visits[0] for series in measured.lesions]
    assert sum(row.area_mm2 for row in rows) == approx(covered.sum() / 16)
    assert sum(sum(row.sectors_mm2.values()) for row in rows) == approx(covered.sum() / 16)
    assert measured.totals[0].visits[0].area_mm2 == approx(covered.sum() / 16)


def test_of_two_pictures_at_one_visit_the_kind_that_other_visits_have_counts(study):
    study.change(0, modality="colour")
    study.draw(0, (0, 0, 1, 1))
    study.draw(study.add(0, modality="FAF"), (0, 0, 1.2, 1))
    study.draw(study.add(365, modality="faf"), (0, 0, 1.5, 1))
    (lesion,) = study.measure().lesions
    assert (areas(lesion), lesion.status) == ([1.2, 1.5], "ok")
    assert lesion.visits[0].message == "Its other outlines, on eye-001, are not counted."
    study.change(1, excluded=True)
    assert "another kind of picture" in study.measure().lesions[0].visits[1].message


def test_an_untouched_copy_gives_no_area_and_no_growth(study):
    study.draw(0, shapely.box(0, 0, 2, 1) - shapely.box(0.5, 0.25, 1, 0.75), grader="A")
    study.add(365)
    first, later = study.eyes
    frame = study.project.frame_of(first)
    copied = copy_outlines(frame, first, first.annotations, later)
    study.change(1, annotations=copied)
    assert copy_outlines(frame, first, first.annotations, study.eyes[1]) == copied
    assert len(copy_outlines(frame, first, first.annotations, study.eyes[1], grader="B")) == 2
    outer, hole = carry_outline(frame, study.eyes[1], copied[0], first.own_key)
    assert (*outer.min(axis=0), *hole.min(axis=0)) == approx((500, 400, 550, 425), abs=0.01)
    for series in (*study.measure().lesions, *study.measure().totals):
        row = series.visits[1]
        assert (row.area_mm2, row.growth, row.status, series.growth) == (None, None, "failed", None)
        assert "untouched copy from eye-001" in row.message
    study.change(1, annotations=[copied[0].sign()])
    assert study.measure().lesions[0].growth.mm2_per_year == approx(0, abs=1e-4)
    study.change(1, annotations=copied)
    study.draw(1, (0, 0, 2, 1.5), grader="A")  # Drawn afresh, over the forgotten copy.
    assert areas(study.measure().lesions[0]) == [1.75, 3]


def test_an_outline_is_not_copied_to_a_picture_that_is_not_joined(study):
    study.draw(0, (0, 0, 1, 1))
    study.add(365, automatic=None)
    first, later = study.eyes
    with pytest.raises(RegistraError, match="cannot be carried from eye-001 to eye-002"):
        copy_outlines(study.project.frame_of(first), first, first.annotations, later)


@pytest.mark.parametrize(
    ("first", "later", "box", "status", "words"),
    [
        ({}, {"status": "check"}, None, "check", "registration of eye-002, which is doubtful"),
        ({}, {"date": None}, None, "check", "has no date"),
        ({"fovea": None}, {}, None, "check", "fovea is not confirmed"),
        ({"typed_um": None, "disc": (970, 400)}, {}, None, "check", "area can be 15% off"),
        ({"typed_um": None}, {}, None, "failed", "Nothing gives the scale of eye-002"),
        ({}, {"automatic": None}, None, "failed", "Nothing gives the scale of eye-002"),
        ({}, {"size": (590, 800)}, None, "check", "reaches the edge of eye-002"),
        ({}, {}, (4.5, 0, 5.2, 1), "check", "lies beyond the picture"),
    ],
)
def test_the_status_answers_for_every_number(study, first, later, box, status, words):
    study.change(0, **first)
    study.draw(0, (0, 0, 1, 1), name="GA")
    study.draw(study.add(365, **later), box or (0, 0, 1.1, 1), name="GA")
    row = study.measure().lesions[0].visits[1]
    assert row.status == status and words in row.message
    assert (row.area_mm2 is None) == (status == "failed")
    assert bool(row.sectors_mm2) == (status != "failed" and "fovea" not in first)


def test_growth_from_a_doubtful_first_area_is_doubtful(study):
    study.draw(study.add(10, status="check"), (0, 0, 1, 1))
    study.draw(study.add(365), (0, 0, 1.1, 1))
    row = study.measure().lesions[0].visits[1]
    assert (row.status, row.message) == ("check", "Growth is from a first area that is doubtful.")


def test_pairs_that_were_never_joined_are_matched_about_their_foveae_and_flagged(study):
    for day, side in ((0, 1), (0, 1.1), (YEARS_4, 2)):
        own = {"fundus": {"path": f"{side}.png"}, "fovea": (500, 400), "scan_mm": (10, 8)}
        number = study.add(day, joins=False, is_picture=False, **own)
        unit = 100 * (1 + 0.1 * number)  # The scan's 10 µm A-scans give its photograph's scale.
        corners = 500 + unit * side * np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) - (0, 100)
        shape = {"name": "Polygon 1", "shape": "polygon", "image": "fundus"}
        study.change(number, annotations=[shape | {"points": corners.tolist()}])
    (lesion,) = study.measure().lesions
    assert areas(lesion) == [1, 4] and lesion.growth.mm2_per_year == approx(0.75)
    assert lesion.status == "check" and "not joined to the first visit's" in lesion.message


def test_extents_on_b_scans_become_an_area_in_mm(study):
    extents = ()
    for row in range(300, 350):
        extents = add_extent(extents, (600, 9), (700, 9), Pen("bscan", bscan=row))
    study.add(0, is_picture=False, annotations=extents)
    (row,) = study.measure().lesions[0].visits
    assert (row.area_mm2, row.foci[0].modality) == (approx(1.1**2 * 0.5), "B-scans")


def test_a_rates_uncertainty_is_that_of_its_least_squares_slope():
    days, errors = [0, 200, 800], np.array([0.01, 0.03, 0.02])
    noisy = 4 + errors * np.random.default_rng(0).standard_normal((4000, 3))
    growth = fit_growth(days, [4, 4, 4], errors.tolist())
    for values, stated in ((noisy, growth.mm2_error), (noisy**0.5, growth.sqrt_error)):
        assert np.polyfit(np.divide(days, 365.25), values.T, 1)[0].std() == approx(stated, rel=0.05)


def test_two_graders_each_have_a_series_and_are_compared(study):
    for day, more in ((0, 0.1), (100, 0.2), (200, 0.6)):
        number = study.add(day)
        study.draw(number, (0, 0, 1 + more, 1), grader="bea")
        study.draw(number, (0, 0, 1, 1), grader="Al")
    measured = study.measure()
    assert {s.grader: areas(s) for s in measured.lesions} == {"Al": [1] * 3, "bea": [1.1, 1.2, 1.6]}
    assert [each.grader for each in study.measure(grader="AL").lesions] == ["Al"]
    comparisons = list(compare_graders(measured))
    assert [each.dice for each in comparisons] == approx([2 / 2.1, 2 / 2.2, 2 / 2.6], abs=1e-4)
    (agreement,) = pool_comparisons(comparisons)
    reach = 1.96 * math.sqrt(0.07)
    assert [*vars(agreement.limits()).values()] == approx([0.3, 0.3 - reach, 0.3 + reach], abs=1e-3)
    assert (agreement.status, agreement.message) == (
        "check",
        "Limits from only 3 visits are rough.",
    )


def test_graders_who_take_turns_make_one_flagged_series(study):
    study.draw(0, (0, 0, 1, 1), grader="A")
    study.draw(study.add(365), (0, 0, 2, 1), grader="B")
    (lesion,) = study.measure().lesions
    assert (areas(lesion), lesion.message) == ([1, 2], "Another grader outlined the first visit.")
