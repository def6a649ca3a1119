import numpy as np
import pytest
import tifffile
from PIL import Image

from registra.core.analysis.annotations import measure
from registra.core.base.errors import Cancelled
from registra.core.base.progress import silent
from registra.core.data.registration import Registration
from registra.core.data.source import Source
from registra.core.data.strokes import Stroke
from registra.core.exports.figures.eye_overlay import overlay
from registra.core.geometry.landmarks import Landmark
from registra.core.geometry.pixels import corners, pixel_grid
from registra.core.geometry.resampling import interpolate_at
from registra.core.geometry.stages import Affine
from registra.core.io.images import Picture
from registra.core.io.oct import Scan, open_scan
from registra.core.project import eye_images
from registra.core.project.annotation import Annotation
from registra.core.project.eye import Eye
from registra.core.project.eye_images import eye_maps
from registra.core.retina.images.working_images import WorkingImage
from registra.core.retina.search.macula import search_macula
from registra.core.retina.search.sparse import fit_sparse
from registra.core.retina.synthetic.example import example_warp
from registra.core.retina.synthetic.simulation import KnownWarp
from registra.core.retina.trust.support import clusters, support_map
from registra.core.workflows.eyes import register, register_eye

EXAMPLE_UM = 6000 / 660


def registered(eye):
    return eye.replace(automatic=register_eye(eye))


def errors(eye, truth):
    points = pixel_grid(eye.size, (24, eye.size[1]))
    return np.linalg.norm(eye.map(points) - truth(points), axis=-1)


def known(size, centre, extent, degrees, **shape):
    return KnownWarp.random(size, centre, extent, degrees, np.random.default_rng(1), **shape)


def test_the_example_lands_on_its_known_warp(retina_example):
    assert retina_example.verdict().status == "ok"
    assert errors(retina_example, example_warp()).mean() * EXAMPLE_UM < 12
    assert not len(retina_example.transform().folded_points(retina_example.size))
    result = retina_example.automatic
    assert Registration.model_validate_json(result.model_dump_json()) == result


def test_the_saccade_is_found_at_its_bscan(retina_example):
    truth = example_warp()
    shifts = np.array(retina_example.transform().stages[0].shifts) / truth.size
    jumps = np.diff(shifts, axis=0)
    row = np.linalg.norm(jumps, axis=1).argmax()
    assert abs(row - truth.saccade_row) <= 1
    assert jumps[row] == pytest.approx(truth.saccade, abs=0.004)


def test_micrometres_need_the_scans_size(retina_example):
    assert retina_example.automatic.error_um is None
    assert retina_example.fundus_um is None
    assert retina_example.replace(scan_mm=(6, 6)).fundus_um == pytest.approx(EXAMPLE_UM, rel=0.03)


def test_the_disc_and_fovea_tell_the_side(retina_example):
    assert retina_example.disc_px == pytest.approx((225, 645), abs=35)
    assert retina_example.fovea_px == pytest.approx((706, 700), abs=25)
    assert retina_example.known_side == ("left", "the disc's side")


def test_a_file_that_disagrees_with_the_disc_needs_a_person(retina_example):
    eye = retina_example.replace(automatic=retina_example.automatic.replace(file_side="right"))
    assert eye.verdict().status == "check"
    assert "says right" in eye.verdict().message
    assert eye.replace(side="left").verdict().status == "check"
    assert eye.replace(disc=(1200, 650)).verdict().status == "ok"


def test_a_turned_flipped_oblong_overhanging_angiogram_is_found(en_face_eye):
    warp = known((400, 300), (480, 330), (-760, 570), 68, jump=0)
    eye = registered(en_face_eye(warp, lambda pixels: 255 - pixels))
    inside = np.linalg.norm(warp(pixel_grid(warp.size, (24, 300))) - 705, axis=-1) < 650
    assert eye.verdict().status == "ok"
    assert errors(eye, warp)[inside].mean() < 1.5


def test_a_strong_warp_is_followed_into_the_corners(en_face_eye):
    warp = known((400, 400), (620, 690), (800, 800), -4, bend=0.025, jump=0.04)
    eye = registered(en_face_eye(warp).replace(window=warp(corners(warp.size)).tolist()))
    assert np.percentile(errors(eye, warp), 90) < 4
    assert not len(eye.transform().folded_points(eye.size))


def test_a_photograph_is_found_on_a_small_part_of_itself(en_face_eye):
    warp = known((300, 300), (520, 420), (380, 380), 5, bend=0.003, jump=0)
    part = en_face_eye(warp)
    eye = registered(part.replace(source=part.fundus, fundus=part.source, size=(1411, 1411)))
    points = pixel_grid(warp.size, (12, 12))
    assert eye.verdict().status == "ok"
    assert "beyond the photograph" in eye.verdict().message
    assert np.linalg.norm(eye.map(warp(points)) - points, axis=-1).mean() < 1
    assert eye.error_px < 1
    assert Registration.model_validate_json(eye.automatic.model_dump_json()) == eye.automatic
    moved = eye.replace(landmarks=[Landmark(source=(520, 420), target=(153, 150))])
    assert moved.map((520, 420)) == pytest.approx((153, 150), abs=0.3)


def test_texture_places_a_scan_whose_vessels_were_not_traced(retina_example, retina_green):
    warp = known((256, 256), (720, 680), (340, -340), 4, bend=0, jump=0)
    image = interpolate_at(retina_green, warp(pixel_grid(warp.size)))
    image += np.random.default_rng(0).normal(0, 8, image.shape)
    scan = WorkingImage(image, image > 0, 0 * image, warp.size, Affine.of(np.eye(3)))
    photo = eye_maps(retina_example).photo
    found = Affine.of(search_macula(scan, photo, (690, 720)).matrix)
    points = pixel_grid(warp.size, (8, 8)).reshape(-1, 2)
    misses = np.linalg.norm(photo.to_full(found.forward(points)) - warp(points), axis=1)
    assert misses.mean() * EXAMPLE_UM < 70


def test_a_small_scan_on_a_real_widefield_photograph(shared_data):
    folder = shared_data / "retina" / "widefield"
    scan, fundus = (Source(path=folder / name) for name in ("5-macula-6mm.png", "5-colour.jpg"))
    eye = register(Eye(id="wide", source=scan, fundus=fundus, scan_mm=(6, 6)))
    table = np.loadtxt(folder / "5-macula-6mm.csv", delimiter=",", skiprows=1)
    assert eye.verdict().status == "ok"
    assert np.linalg.norm(eye.map(table[:, :2]) - table[:, 2:], axis=1).mean() < 10

    def line_at(x):
        line = Annotation(
            name="", shape="line", image="fundus", points=[(x, 1550), (x + 220, 1550)]
        )
        return measure(eye, line, scan=open_scan(scan))

    assert eye.uniform_fundus_um is None
    assert line_at(1880).length == pytest.approx(3000, rel=0.1)
    assert line_at(500).unit == "px"


def test_a_real_line_on_its_own_localizer_is_ok(shared_data):
    source = Source(path=shared_data / "formats/heidelberg/Linescan_1.vol")
    assert register(Eye(id="line", source=source)).verdict().status == "ok"


def test_another_eye_is_not_ok(en_face_eye):
    def shuffled(pixels):
        tiles = pixels.reshape(6, 64, 6, 64).swapaxes(1, 2).reshape(36, 64, 64)
        tiles = [np.rot90(tile, turns) for turns, tile in enumerate(tiles[np.arange(36) * 11 % 36])]
        return np.reshape(tiles, (6, 6, 64, 64)).swapaxes(1, 2).reshape(384, 384)

    eye = registered(en_face_eye(known((384, 384), (600, 600), (700, 700), 0), shuffled))
    assert eye.verdict().status != "ok"
    assert eye.verdict().message


@pytest.mark.parametrize("shape", [(32, 40, 64), (9, 3, 5)])
def test_a_blank_scan_fails_in_words(retina_example, tmp_path, shape):
    tifffile.imwrite(tmp_path / "blank.tif", np.zeros(shape, np.uint8), photometric="minisblack")
    result = register_eye(retina_example.replace(source=Source(path=tmp_path / "blank.tif")))
    assert (result.verdict.status, result.transform) == ("failed", None)
    assert "No vessels" in result.verdict.message


def test_the_fit_starts_from_a_persons_window(retina_example):
    true = example_warp()(corners(retina_example.size))
    rough = registered(retina_example.replace(window=(true + np.array([40, -30])).tolist()))
    assert errors(rough, example_warp()).mean() < 1.5
    assert rough.map(corners(rough.size)) == pytest.approx(true, abs=6)
    wrong = registered(retina_example.replace(window=(true[::-1] + np.array([250, 0])).tolist()))
    assert wrong.verdict().status == "check"
    assert errors(wrong, example_warp()).mean() > 100
    flat = register_eye(retina_example.replace(window=[(0, 0), (9, 9), (20, 20), (5, 5)]))
    assert "no area" in flat.verdict.message


def test_a_rejected_area_stops_pulling(en_face_eye):
    def displaced(pixels):
        pixels[:130, :130] = pixels[3:133, 3:133].copy()
        return pixels

    warp = known((384, 384), (690, 690), (760, 760), 0, bend=0, jump=0)
    eye = en_face_eye(warp, displaced).replace(window=warp(corners(warp.size)).tolist())
    outline = warp(corners((150, 150)) - 10).tolist()
    pulled, spared = registered(eye), registered(eye.replace(rejected=[outline]))
    assert errors(pulled, warp)[:110, :7].mean() > 3
    assert errors(spared, warp)[:110, :7].mean() < 1.5
    support = support_map(spared.transform(), eye_maps(spared), spared.rejected)
    assert support[:60, :60].max() < 0.1 < 0.7 < np.median(support[-120:])


def test_strokes_paint_and_erase_vessels_in_both_maps(retina_example):
    plain = eye_maps(retina_example)
    edited = eye_maps(
        retina_example.replace(
            fundus_strokes=[Stroke(points=[(0, 400), (1411, 400)], radius=150, erase=True)],
            en_face_strokes=[Stroke(points=[(170, 62), (215, 62)], radius=1.5)],
        )
    )
    band = slice(*(int(y / 1411 * len(plain.fundus_vessels)) for y in (260, 540)))
    assert plain.fundus_vessels[band].any()
    assert not edited.fundus_vessels[band].any()

    def on_stroke(maps):
        return (np.abs(maps.vessel_points - (192, 62)) < (15, 1)).all(axis=1).sum()

    assert on_stroke(plain) < 5 < 20 < on_stroke(edited)


def test_a_sparse_scan_is_placed_by_its_shadows(retina_example, retina_green):
    warp = known((512, 19), (640, 700), (700, -700), 4, jump=0)
    rows = interpolate_at(retina_green, warp(pixel_grid(warp.size)))
    maps = eye_maps(retina_example)
    scan = WorkingImage.of_en_face(rows, rows > 0, np.arange(19.0), (384, 384), maps.network)
    found = fit_sparse([rows], scan, maps.photo, [1], silent)
    assert found.verdict.status == "ok"
    assert errors(retina_example.replace(manual=found.transform, size=warp.size), warp).mean() < 2
    assert fit_sparse([rows[np.arange(19) * 7 % 19]], scan, maps.photo, [1], silent) is None


def test_gaps_between_bscans_stay_open(retina_example, monkeypatch):
    kept = np.r_[0:30, 42:80, 81:128]
    scan = Scan(volume=open_scan(retina_example.source).volume[kept], positions=kept.astype(float))
    monkeypatch.setattr(eye_images, "open_scan", lambda *_: scan)
    eye = registered(retina_example.replace(size=scan.size))

    def truth(points):
        return example_warp()(np.stack([points[..., 0], kept[points[..., 1].astype(int)]], -1))

    assert errors(eye, truth).mean() < 1.5


@pytest.mark.parametrize(("misplaced", "status"), [(0, "ok"), (25, "check")])
def test_a_radial_scan_is_placed_through_its_localizer(
    retina_example, retina_green, monkeypatch, misplaced, status
):
    to_photo = known((480, 480), (640, 700), (900, 900), -6, bend=0.002, jump=0)
    localizer = interpolate_at(retina_green, to_photo(pixel_grid((480, 480))))
    rays = np.linspace(-200, 200, 400) * np.exp(1j * np.pi * np.arange(6) / 6)[:, None]
    tracks = np.stack([rays.real + 250, rays.imag + 230], axis=-1)
    profile = np.interp(np.arange(60), (15, 17, 38, 41, 44), (0, 0.6, 0.6, 1.6, 0))
    scan = Scan(
        volume=(interpolate_at(localizer, tracks)[:, None] * profile[:, None])
        .clip(0, 255)
        .astype("u1"),
        pattern="radial",
        localizer=Picture.of_array(localizer, pixel_um=17),
        on_localizer=tracks + misplaced,
    )
    monkeypatch.setattr(eye_images, "open_scan", lambda *_: scan)
    eye = registered(retina_example.replace(size=scan.size))
    assert eye.verdict().status == status
    mapped = eye.map(pixel_grid(scan.size))
    assert np.linalg.norm(mapped - to_photo(tracks + misplaced), axis=-1).mean() < 1.5
    assert eye.fundus_um == pytest.approx(17 * 480 / 900, rel=0.02)
    assert not len(eye_maps(eye).vessel_points)


def test_a_radial_scan_without_a_localizer_is_never_taken_for_a_cube(retina_example, monkeypatch):
    scan = Scan(volume=open_scan(retina_example.source).volume, pattern="radial")
    monkeypatch.setattr(eye_images, "open_scan", lambda *_: scan)
    result = register_eye(retina_example)
    assert result.transform is None
    assert "radial scan" in result.verdict.message


def test_a_wrong_position_in_the_file_is_only_a_guess(retina_example, monkeypatch):
    picture = Picture.of_array(np.asarray(Image.open(retina_example.fundus.path)))
    wrong = example_warp()(pixel_grid(retina_example.size))[::-1] + 90
    scan = Scan(volume=open_scan(retina_example.source).volume, fundus=picture, on_fundus=wrong)
    monkeypatch.setattr(eye_images, "open_scan", lambda *_: scan)
    monkeypatch.setattr(eye_images, "open_photograph", lambda _: picture)
    eye = registered(retina_example.replace(fundus=None))
    assert eye.verdict().status == "ok"
    assert errors(eye, example_warp()).mean() < 1.5


def test_a_baseline_is_judged_by_the_validated_fit(retina_example):
    eye = registered(retina_example.replace(method="rigid"))
    assert {stage.kind for stage in eye.transform().stages} == {"affine"}
    assert errors(eye, example_warp()).mean() > 3 * errors(retina_example, example_warp()).mean()
    assert eye.verdict().status == "check"


def test_the_displays_follow_the_result(retina_example):
    maps = eye_maps(retina_example)
    rules = clusters(retina_example.transform(), maps)
    assert rules.shape == (len(maps.vessel_points),)
    assert len(set(rules)) == retina_example.automatic.rules
    picture = overlay(retina_example)
    yellow = np.argwhere((picture == (255, 230, 0)).all(axis=2))[:, ::-1] * 1411 / len(picture)
    on_map = yellow * len(maps.fundus_vessels) / 1411
    assert (interpolate_at(maps.fundus_vessels, on_map) > 0.2).mean() > 0.75


def test_cancelling_stops_the_search(retina_example):
    def cancel(fraction, step):
        if "Searching" in step:
            raise Cancelled

    with pytest.raises(Cancelled):
        register_eye(retina_example, cancel)


def test_the_real_volume_of_unknown_shape(shared_data):
    folder = shared_data / "retina" / "spectralis"
    scan, fundus = Source(path=folder / "bscans"), Source(path=folder / "localizer.png")
    eye = registered(Eye(id="real", source=scan, fundus=fundus))
    table = np.loadtxt(folder / "reference-points.csv", delimiter=",", skiprows=1)
    assert eye.verdict().status == "ok"
    assert np.linalg.norm(eye.map(table[:, :2]) - table[:, 2:], axis=1).mean() * 9 < 15
    assert eye.known_side[0] is None
