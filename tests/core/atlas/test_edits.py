import numpy as np
import pytest

from registra.core.atlas.volume import Atlas
from registra.core.base.errors import FitError
from registra.core.data.placement import Candidate, Placement
from registra.core.data.source import Source
from registra.core.data.verdict import Verdict
from registra.core.geometry.landmarks import Landmark
from registra.core.geometry.stages import Affine, Plane
from registra.core.geometry.transform import flat_section
from registra.core.project import section_edits as edits
from registra.core.project.section import Section

PLANE = Plane(origin=(200, 10, 580), across=(0.1, 0.2, -1.9), down=(0.3, 2.1, 0.2))
OTHER = PLANE.replace(origin=(90, 10, 580))
POINTS = np.array([[20.0, 30], [150, 100], [260, 170]])
BRAIN = Atlas("b", np.zeros((41, 21, 31), np.uint8), "b", (10, 30, 20), axes="asr", symmetric=True)


def placed(warp=()):
    transform = flat_section(PLANE).replace(stages=(*warp, PLANE))
    return Section(
        id="s",
        source=Source(path="s.png"),
        size=(300, 200),
        automatic=Placement(
            transform=transform,
            verdict=Verdict(status="ok", confidence=0.9),
            candidates=[Candidate(plane=p, probability=0.5, image_score=0) for p in (PLANE, OTHER)],
        ),
    )


def with_landmark(section):
    target = PLANE.forward(np.array([[160.0, 95]]))[0].tolist()
    return section.replace(landmarks=[Landmark(source=(150, 100), target=target)])


@pytest.mark.parametrize(
    ("edit", "lands_at"),
    [
        (lambda s: edits.move(s, (7, -4)), POINTS + np.array([7, -4])),
        (lambda s: edits.turn(s, 90, (150, 100)), [[220, -30], [150, 100], [80, 210]]),
        (lambda s: edits.scale(s, (2, 0.5), (150, 100)), [[-110, 65], [150, 100], [370, 135]]),
        (lambda s: edits.flip(s, (150, 100)), [[280, 30], [150, 100], [40, 170]]),
    ],
)
def test_the_cut_goes_where_it_is_dragged(edit, lands_at):
    edited = edit(placed())
    np.testing.assert_allclose(edited.map(lands_at), placed().map(POINTS))
    assert edited.automatic == placed().automatic
    assert edited.origin == "edited"


@pytest.mark.parametrize("alone", [False, True])
def test_landmarks_ride_with_the_plane(alone):
    section = with_landmark(placed()).replace(landmarks_alone=alone)
    plane = section.transform().plane
    deeper = edits.with_plane(section, plane.replace(origin=np.add(plane.origin, (50, 8, 0))))
    np.testing.assert_allclose(deeper.map(POINTS), section.map(POINTS) + np.array([50, 8, 0]))


def test_choosing_the_best_candidate_again_brings_back_its_warp():
    section = with_landmark(placed(warp=[Affine(matrix=((1, 0, 3), (0, 1, 0)))]))
    second = edits.with_candidate(section, 1)
    np.testing.assert_allclose(second.map(POINTS), OTHER.forward(POINTS))
    assert [pair.active for pair in second.landmarks] == [False]
    assert edits.with_candidate(second, 0).transform() == section.automatic.transform


def test_a_piece_moves_alone_and_can_rejoin():
    split = edits.split_off(placed(), [(0, 0), (80, 0), (0, 120)])
    moved = edits.move(split, (5, 0), piece=0)
    np.testing.assert_allclose(moved.map(POINTS[:1] + np.array([5, 0])), split.map(POINTS[:1]))
    np.testing.assert_allclose(moved.map(POINTS[1:]), split.map(POINTS[1:]))
    assert edits.rejoin(moved, 0) == placed()
    assert edits.split_off(split, [(0, 0), (8, 0), (0, 9)]).pieces[1].name == "Piece 2"


def test_swapping_sides_reflects_every_point_and_keeps_the_status():
    section = edits.split_off(with_landmark(placed()), [(0, 0), (80, 0), (0, 120)])
    swapped = edits.swap_sides(section, BRAIN)
    expected = section.map(POINTS) * np.array([1, 1, -1]) + np.array([0, 0, 600])
    np.testing.assert_allclose(swapped.map(POINTS), expected)
    assert swapped.flipped
    assert swapped.automatic.candidates[1].plane.origin == (90, 10, 20)
    plain = edits.swap_sides(placed(), BRAIN)
    assert (plain.verdict().status, plain.manual) == ("ok", None)
    assert edits.swap_sides(plain, BRAIN) == placed()


def test_sides_are_not_swapped_in_an_asymmetric_atlas():
    with pytest.raises(FitError, match="symmetric"):
        edits.swap_sides(placed(), Atlas("e", BRAIN.grey, "e", axes="asr"))


@pytest.mark.parametrize(
    ("order", "moved", "expected"),
    [
        ([10, 40, 20, 30], 40, [10, 15, 20, 30]),
        ([40, 10, 20, 30], 40, [0, 10, 20, 30]),
        ([30, 20, 10, 40], 40, [30, 20, 10, 0]),
        ([10, 12, 30, 40], 12, [10, 12, 30, 40]),
    ],
)
def test_a_moved_section_gets_a_number_between_its_neighbours(order, moved, expected):
    sections = [placed().replace(id=str(number), number=number) for number in order]
    assert [s.number for s in edits.renumber(sections, {str(moved)})] == expected
