import numpy as np
import pytest
import skimage.data
import xgboost
from PIL import Image
from scipy import ndimage

from registra.benchmarks.atlas_cases import embryo_cut
from registra.core.atlas.placing import stack
from registra.core.atlas.placing.placement import place_tissue
from registra.core.atlas.placing.stack_training import fit_trees
from registra.core.atlas.pose import Pose, plane_at, pose_of, standard_views
from registra.core.atlas.synthetic.phantom import phantom_atlas
from registra.core.atlas.ticks import visible_structures
from registra.core.atlas.tissue.segmentation import find_tissue
from registra.core.base.errors import Cancelled
from registra.core.data.placement import Ticks
from registra.core.data.source import Source
from registra.core.geometry.pixels import pixel_grid
from registra.core.geometry.stages import Affine
from registra.core.io.atlases import open_atlas
from registra.core.project.section import Section
from registra.core.workflows.sections import place_section, refine_from, rerank
from registra.core.workflows.study.series import place_series

SIZE = (250, 210)
GRID = pixel_grid(SIZE)


@pytest.fixture(scope="module")
def atlas():
    return phantom_atlas()


@pytest.fixture(scope="module")
def allen(shared_data):
    return open_atlas(shared_data / "atlases" / "allen_mouse_50um")


def plane_of(atlas, view=1, offset=0, pixel_um=22, **angles):
    chosen = standard_views(atlas)[view]
    pose = Pose(chosen, atlas.centre_um[chosen.axis] + offset, **angles)
    return plane_at(pose, atlas, SIZE, pixel_um)


def cut(atlas, points_um):
    at = np.moveaxis(points_um / atlas.voxel_um, -1, 0)
    return ndimage.map_coordinates(atlas.grey, at, float, order=1) / 255


def saved(folder, pixels, name="section", **fields):
    path = folder / f"{name}.png"
    Image.fromarray(np.uint8(255 * np.clip(pixels, 0, 1))).save(path)
    return Section(id=name, source=Source(path=path), size=pixels.shape[1::-1], **fields)


def error_um(transform, truth, grey):
    return np.linalg.norm(transform(GRID) - truth, axis=2)[grey > 0.1].mean()


@pytest.mark.parametrize("trained", [True, False])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_known_plane_is_found_from_either_face(atlas, tmp_path, mirrored, trained):
    truth = plane_of(atlas, 1, 150, pitch=12, yaw=-20, roll=130, mirrored=mirrored).forward(GRID)
    grey = cut(atlas, truth)
    pixels = 1 - 0.8 * grey**0.7 if mirrored else grey
    result = place_tissue(find_tissue(pixels), atlas, trained=trained)
    assert error_um(result.transform, truth, grey) < 12
    assert result.verdict.status == "ok"
    assert ("no trained model" in result.verdict.message) != trained
    assert result.candidates[0].plane == result.transform.plane
    assert len(result.candidates) > 2


def test_a_torn_and_warped_section_is_found_and_the_warp_does_not_fold(atlas, tmp_path):
    truth = plane_of(atlas, 1, -100, yaw=8, roll=40).forward(
        GRID + 3 * np.sin(GRID[..., ::-1] / 30)
    )
    grey = cut(atlas, truth)
    grey[:, int(np.percentile(np.nonzero(grey > 0.1)[1], 65)) :] = 0
    result = place_section(saved(tmp_path, grey), atlas)
    assert [stage.kind for stage in result.transform.stages] == ["dense", "sheet"]
    assert error_um(result.transform, truth, grey) < 25
    assert not len(result.transform.folded_points(SIZE))


def test_a_part_that_does_not_belong_is_marked(atlas, tmp_path):
    grey = cut(atlas, plane_of(atlas).forward(GRID))
    edge = np.argwhere(grey > 0.1)[np.nonzero(grey > 0.1)[1].argmax()][::-1]
    limb = np.linalg.norm((GRID - edge - (18, 0)) / (26, 13), axis=2) < 1
    result = place_section(saved(tmp_path, np.maximum(grey, 0.5 * limb)), atlas)
    doubtful = result.trust.is_doubtful(GRID)
    assert doubtful[limb & (grey < 0.1)].mean() > 0.7
    assert doubtful[(grey > 0.1) & ~limb].mean() < 0.1


def test_an_implausible_pixel_size_forbids_ok(atlas, tmp_path):
    section = saved(tmp_path, cut(atlas, plane_of(atlas).forward(GRID)))
    right, wrong = (place_section(section.replace(pixel_um=size), atlas) for size in (22, 60))
    assert (right.verdict.status, wrong.verdict.status) == ("ok", "check")
    assert right.transform == wrong.transform


def test_a_wrong_tick_does_not_ruin_a_good_match(atlas, tmp_path):
    plane = plane_of(atlas)
    section = saved(tmp_path, cut(atlas, plane.forward(GRID)))
    section = section.replace(automatic=place_section(section, atlas))
    seen = visible_structures(atlas, plane)
    eye = atlas.structures.find("eye").id
    assert eye not in seen
    result = rerank(section.replace(ticks=Ticks(present=(*seen[:2], eye))), atlas)
    assert result.transform == section.automatic.transform
    assert "ticks" in result.candidates[0].opinions


@pytest.mark.parametrize("noise", [0, 1])
def test_ticks_alone_give_a_plane_that_holds_them(atlas, tmp_path, noise):
    present = [atlas.structures.find(name).id for name in ("eye", "liver", "ear")]
    pixels = noise * np.random.default_rng(0).random((90, 120))
    result = place_section(saved(tmp_path, pixels, ticks=Ticks(present=present)), atlas)
    assert result.verdict.status == "check"
    assert set(present) <= set(visible_structures(atlas, result.transform.plane))


def test_a_blank_fails(atlas, tmp_path):
    result = place_section(saved(tmp_path, np.ones((90, 120))), atlas)
    assert (result.verdict.status, result.transform) == ("failed", None)


def test_a_rough_placement_snaps(atlas, tmp_path):
    truth = plane_of(atlas, 1, 100, roll=20).forward(GRID)
    rough = plane_of(atlas, 1, 200, pitch=5, roll=29).after(Affine(matrix=((1, 0, 6), (0, 1, -4))))
    grey = cut(atlas, truth)
    assert error_um(refine_from(saved(tmp_path, grey), atlas, rough), truth, grey) < 12


def test_refining_can_keep_the_cutting_angle(atlas, tmp_path):
    grey = cut(atlas, plane_of(atlas, 1, 100, pitch=4).forward(GRID))
    rough = plane_of(atlas, 1, 180, pitch=3, roll=8)
    snapped = refine_from(saved(tmp_path, grey), atlas, rough, keep_tilt=True)
    pose = pose_of(snapped.plane, atlas)
    assert (pose.pitch, pose.yaw) == pytest.approx((3, 0), abs=0.01)
    assert pose.distance - atlas.centre_um[pose.view.axis] == pytest.approx(100, abs=20)
    assert pose.roll == pytest.approx(0, abs=1)


def test_placing_can_be_cancelled(atlas, tmp_path):
    def cancel(fraction, step):
        raise Cancelled

    with pytest.raises(Cancelled):
        place_section(
            saved(tmp_path, cut(atlas, plane_of(atlas).forward(GRID))), atlas, None, cancel
        )


def test_boosted_trees_read_as_arrays_learn_what_the_linear_model_lacks(monkeypatch):
    boosters, train = [], xgboost.train
    monkeypatch.setattr(xgboost, "train", lambda *a: boosters.append(train(*a)) or boosters[0])
    features = np.random.default_rng(0).random((3000, len(stack.FEATURES)))
    whole = features[:, list(stack.FEATURES).index("missing")] < 0.5
    trees = fit_trees(features, whole, sections=400)
    gain = stack.predict_trees(trees, features)
    assert gain[whole].mean() > gain[~whole].mean() + 3
    plain = xgboost.DMatrix(features, base_margin=np.zeros(len(features)))
    np.testing.assert_allclose(gain, boosters[0].predict(plain, output_margin=True), atol=1e-4)


@pytest.mark.parametrize("name", ["astronaut", "coins", "immunohistochemistry", "retina"])
def test_a_picture_of_something_else_is_never_ok(allen, tmp_path, name):
    section = saved(tmp_path, getattr(skimage.data, name)() / 255)
    assert place_section(section, allen).verdict.status != "ok"


@pytest.mark.parametrize("offset", [-2000, 1000, 4500])
def test_a_section_blurred_past_use_is_never_ok(allen, tmp_path, offset):
    pixels = ndimage.gaussian_filter(cut(allen, plane_of(allen, 0, offset, 55).forward(GRID)), 12)
    assert place_section(saved(tmp_path, pixels), allen).verdict.status == "check"


def test_a_real_section_keeps_its_place_and_side_when_turned(allen, shared_data, tmp_path):
    path = shared_data / "sections" / "immunostain" / "641_2002_2568_NM01_s094.jpg"
    pixels = np.asarray(Image.open(path)) / 255
    height, width = pixels.shape[:2]
    x, y = width // 4, height // 2
    upright = place_section(saved(tmp_path, pixels), allen).transform([x, y])
    turned = place_section(saved(tmp_path, np.rot90(pixels)), allen).transform([y, width - 1 - x])
    flipped = place_section(saved(tmp_path, pixels, flipped=True), allen).transform([x, y])
    assert abs(upright[0] - 6723) < 300  # DeepSlice's depth
    assert upright[2] > allen.centre_um[2] > flipped[2]  # the last axis runs right to left
    assert np.linalg.norm(upright - turned) < 120


def test_a_series_shares_its_angle_and_flags_its_odd_sections(allen, tmp_path):
    offsets = {3: 2400, 4: 1800, 6: 600, 7: 0, 8: -600, 9: 3000, 10: -1800}
    sections = []
    for number, offset in offsets.items():
        plane = plane_of(allen, 0, offset, 48, pitch=4, yaw=6, mirrored=number == 6)
        section = saved(tmp_path, cut(allen, plane.forward(GRID)), f"s{number}", number=number)
        sections.append(section.replace(automatic=place_section(section, allen)))
    results = dict(zip(offsets, place_series(sections, allen), strict=True))
    for number, result in results.items():
        pose = pose_of(result.transform.plane, allen)
        assert pose.distance - allen.centre_um[0] == pytest.approx(offsets[number], abs=40)
        assert (pose.pitch, pose.yaw) == pytest.approx((4, 6), abs=1)
        assert pose.mirrored == (number == 6)
        assert result.verdict.status == ("check" if number in (6, 9) else "ok")
    assert "face down" in results[6].verdict.message
    assert "numbered" in results[9].verdict.message


def test_a_sagittal_series_crosses_the_midline(allen, tmp_path):
    offsets = [2600, 1800, 1000, 200, -600, -1400]
    sections = []
    for number, offset in enumerate(offsets):
        pixels = cut(allen, plane_of(allen, 1, offset, 58).forward(GRID))
        section = saved(tmp_path, pixels, f"s{number}", number=number)
        sections.append(section.replace(automatic=place_section(section, allen, "sagittal")))
    results = place_series(sections, allen)
    found = [pose_of(each.transform.plane, allen).distance - allen.centre_um[2] for each in results]
    assert found == pytest.approx(offsets, abs=60)
    assert {each.verdict.status for each in results} == {"ok"}


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_short_series_in_an_asymmetric_atlas(atlas, tmp_path, count):
    sections = []
    for number in range(count):
        plane = plane_of(atlas, 1, 150 * number - 100, yaw=5, mirrored=number == 2)
        section = saved(tmp_path, cut(atlas, plane.forward(GRID)), f"s{number}", number=number)
        sections.append(section.replace(automatic=place_section(section, atlas)))
    for number, result in enumerate(place_series(sections, atlas)):
        pose = pose_of(result.transform.plane, atlas)
        offset = pose.distance - atlas.centre_um[pose.view.axis]
        assert offset == pytest.approx(150 * number - 100, abs=15)
        assert ("face down" in result.verdict.message) == (number == 2)


def test_a_torn_embryo_is_not_taken_for_its_other_side(shared_data, tmp_path):
    embryo = open_atlas(shared_data / "atlases" / "embryo-grey" / "embryo.tif")
    rng = np.random.default_rng(2)
    torn = [embryo_cut(embryo, "torn", rng) for _ in range(5)][-1]
    found = place_tissue(find_tissue(torn.pixels), embryo).transform
    misses = found(np.argwhere(torn.tissue)[:, ::-1]) - torn.positions[torn.tissue]
    assert np.linalg.norm(misses, axis=1).mean() < 1
