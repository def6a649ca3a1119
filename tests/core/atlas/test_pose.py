import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from registra.core.atlas.pose import (
    Pose,
    distance_range,
    plane_at,
    pose_of,
    standard_views,
    with_pose,
)
from registra.core.atlas.volume import Atlas
from registra.core.geometry.stages import Plane

AXES = st.sampled_from(["asr", "lip", "sal", "prs", None])


def box(axes):
    return Atlas("box", np.zeros((41, 21, 31), np.uint8), "box", (10, 30, 20), axes=axes)


def any_plane(seed):
    random = np.random.default_rng(seed)
    steps = Rotation.random(rng=random).as_matrix()[:, :2] @ [[3, 0.4], [0, 2]]
    return Plane.of(np.column_stack([steps, random.uniform(0, 400, 3)]))


def test_an_upright_coronal_section_has_the_animals_left_on_the_left():
    # The third axis of `asr` runs from right to left.
    plane = Plane(origin=(120, 0, 600), across=(0, 0, -2), down=(0, 2, 0))
    pose = pose_of(plane, box("asr"))
    assert (pose.view.name, pose.mirrored) == ("coronal", False)
    assert (pose.distance, pose.pitch, pose.yaw, pose.roll) == pytest.approx((120, 0, 0, 0))


def test_the_signs_of_the_angles():
    atlas, slope = box("asr"), np.tan(np.radians(10))
    bottom_deeper = Plane(origin=(120, 300, 300), across=(0, 0, -1), down=(slope, 1, 0))
    right_deeper = Plane(origin=(120, 300, 300), across=(slope, 0, -1), down=(0, 1, 0))
    # Tissue turned a quarter clockwise has its top towards the image's right.
    clockwise = Plane(origin=(120, 300, 300), across=(0, -1, 0), down=(0, 0, -1))
    assert pose_of(bottom_deeper, atlas).pitch == pytest.approx(10)
    assert pose_of(right_deeper, atlas).yaw == pytest.approx(10)
    assert pose_of(clockwise, atlas).roll == pytest.approx(90)
    assert pose_of(bottom_deeper, atlas).distance == pytest.approx(120)


@given(AXES, st.integers(0, 10_000))
def test_every_plane_is_far_from_gimbal_lock_and_survives_a_round_trip(axes, seed):
    atlas, plane = box(axes), any_plane(seed)
    pose = pose_of(plane, atlas)
    assert max(abs(pose.pitch), abs(pose.yaw)) <= 45.001
    elsewhere = with_pose(plane, Pose(pose.view, 55, -20, 31, 140, not pose.mirrored), atlas)
    moved = pose_of(elsewhere, atlas, pose.view)
    assert (moved.distance, moved.pitch, moved.yaw, moved.roll) == pytest.approx((55, -20, 31, 140))
    assert moved.mirrored != pose.mirrored
    np.testing.assert_allclose(with_pose(elsewhere, pose, atlas).array(), plane.array(), atol=1e-6)


@given(AXES, st.integers(0, 10_000))
def test_mirroring_the_image_changes_neither_distance_nor_tilt(axes, seed):
    atlas, plane = box(axes), any_plane(seed)
    pose = pose_of(plane, atlas)
    other = pose_of(Plane.of(plane.array() * [-1, 1, 1]), atlas)
    assert other.mirrored != pose.mirrored
    assert (other.distance, other.pitch, other.yaw, other.roll) == pytest.approx(
        (pose.distance, pose.pitch, pose.yaw, -pose.roll)
    )


def test_a_standard_plane_fits_the_cut_into_the_image():
    atlas = box("asr")
    sagittal = standard_views(atlas)[1]
    plane = plane_at(Pose(sagittal, 250), atlas, (200, 63))
    assert plane.across == pytest.approx((10, 0, 0))
    assert plane.down == pytest.approx((0, 10, 0))
    assert plane.forward(np.array([[99.5, 31]]))[0] == pytest.approx((200, 300, 250))
    assert distance_range(Pose(sagittal, 250), atlas) == pytest.approx((0, 600))
