"""No exported picture of an eye, nor the vessels drawn on it, shows a burnt-in name."""

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageDraw
from skimage import data

from registra.core.analysis.both_eyes import align_eyes
from registra.core.data.registration import Registration
from registra.core.data.source import Source
from registra.core.data.verdict import Verdict
from registra.core.exports.figures.eye import eye_figure
from registra.core.exports.figures.eye_overlay import overlay
from registra.core.exports.retina.images import write_en_face_map, write_retina_images
from registra.core.geometry.stages import Affine
from registra.core.geometry.transform import Transform
from registra.core.project.eye import Eye
from registra.core.project.eye_images import eye_maps
from registra.core.project.project import Project

# The scan lies at 130, 130 on the photograph, and each has a name of its own.
ON_PHOTOGRAPH, ON_SCAN = np.s_[334:350, 200:310], np.s_[24:40, 20:130]
SCAN_NAME_ON_PHOTOGRAPH = np.s_[154:170, 150:260]


def named(image, at, ink):
    ImageDraw.Draw(image).text(at, "DOE, JANE 51", ink, font_size=18, stroke_width=0.4)
    return image


@pytest.fixture(scope="module")
def eye(tmp_path_factory):
    folder = tmp_path_factory.mktemp("named")
    photograph = Image.fromarray(data.retina()).resize((550, 550))
    en_face = photograph.getchannel("G").crop((130, 130, 420, 420))
    named(en_face, (20, 20), 0).save(folder / "scan.png")
    named(photograph, (200, 330), "black").save(folder / "photograph.png")
    shift = Affine(matrix=((1, 0, 130), (0, 1, 130)))
    transform = Transform(source="scan_px", target="fundus_px", stages=(shift,))
    return Eye(
        id="eye-001",
        source=Source(path=folder / "scan.png"),
        fundus=Source(path=folder / "photograph.png"),
        size=(290, 290),
        fovea=(275, 275),
        disc=(400, 275),
        automatic=Registration(transform=transform, verdict=Verdict(status="ok")),
    )


def count_in(points, box):
    rows, columns = box
    low, high = (columns.start, rows.start), (columns.stop, rows.stop)
    return ((points > low) & (points < high)).all(axis=1).sum()


def test_an_overlay_shows_neither_the_letters_nor_the_vessels_traced_on_them(eye):
    assert count_in(eye_maps(eye).vessel_points, ON_SCAN) > 10
    picture = overlay(eye)[::2, ::2]
    yellow = (picture == (255, 230, 0)).all(axis=2)
    assert yellow.any() and not yellow[SCAN_NAME_ON_PHOTOGRAPH].any()
    assert not picture[ON_PHOTOGRAPH][~yellow[ON_PHOTOGRAPH]].any()


@pytest.mark.parametrize("identified", [False, True])
def test_a_figure_shows_letters_only_if_asked(eye, identified):
    left, right = eye_figure(eye, 550, identified).axes
    assert left.images[0].get_array()[ON_PHOTOGRAPH].any() == identified
    assert right.images[1].get_array()[SCAN_NAME_ON_PHOTOGRAPH][..., :3].any() == identified
    assert bool(count_in(left.lines[0].get_xydata(), SCAN_NAME_ON_PHOTOGRAPH)) == identified


def test_the_images_hold_neither_name(eye, tmp_path):
    write_retina_images(Project().with_items([eye]), tmp_path)
    for name, box in [
        ("en_face", ON_SCAN),
        ("en_face_on_photograph", SCAN_NAME_ON_PHOTOGRAPH),
        ("photograph_on_scan", np.s_[204:220, 70:180]),
    ]:
        pixels = np.asarray(Image.open(tmp_path / f"eye-001_{name}.png"))
        assert pixels.any() and not pixels[box].any()


def test_a_map_that_a_viewer_saved_loses_its_name_and_keeps_its_values(eye, tmp_path):
    values = (np.indices((290, 290)).sum(axis=0) // 4).astype(np.uint8)
    named(Image.fromarray(values.copy()), (20, 20), 255).save(path := tmp_path / "map.png")
    write_en_face_map(Project().with_items([eye]), path, tmp_path)
    carried = tifffile.imread(tmp_path / "eye-001_map_on_photograph.tif")
    assert np.isnan(carried[SCAN_NAME_ON_PHOTOGRAPH]).all()
    np.testing.assert_allclose(carried[230:420, 130:420], values[100:], atol=0.01)


def test_both_eyes_volumes_hold_no_name_from_the_b_scans(eye, tmp_path):
    volume = np.random.default_rng(0).integers(10, 50, (12, 160, 290), np.uint8)
    volume[:, 95:115] += 140
    frames = [named(Image.fromarray(bscan), (20, 20), 255) for bscan in volume]
    tifffile.imwrite(path := tmp_path / "scan.tif", np.array(frames), photometric="minisblack")
    stages = (Affine(matrix=((1, 0, 130), (0, 24, 140))),)
    result = eye.automatic.replace(transform=eye.transform().replace(stages=stages))
    source = Source(path=path, crop=(0, 0, 290, 160))
    eye = eye.replace(source=source, size=(290, 12), projection="mean", automatic=result)
    assert 150 < align_eyes(eye, eye).volumes[0].max() < 190
