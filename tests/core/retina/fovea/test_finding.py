"""Nothing here was trained on. Places are model-labelled, from enlarged pictures."""

import math

import numpy as np
import pytest
from skimage import data
from skimage.transform import ProjectiveTransform

from registra.core.data.pictures.picture import Picture
from registra.core.data.registration import SPAN_UM
from registra.core.geometry.resampling import resize_image
from registra.core.io.images import open_image
from registra.core.retina.fovea.finding import find_anatomy
from registra.core.retina.images.field import field_mask
from registra.core.retina.images.working_images import WorkingImage
from registra.core.retina.vessels.segmentation import shipped_network
from registra.core.workflows.anatomy import find_in_picture

FOVEA, DISC = np.array([700, 696]), np.array([225, 645])
PIXEL_UM = SPAN_UM / math.dist(FOVEA, DISC)


@pytest.fixture(scope="module")
def layers():
    """The example's green channel, field and vessels, each at a third of its size."""
    pixels = data.retina()[1::3, 1::3]
    working = WorkingImage.of_picture(Picture.of_array(pixels), shipped_network())
    return pixels[..., 1] / 255, field_mask(pixels), resize_image(working.probability, (470, 470))


def error_um(place, truth):
    return math.dist(3 * np.array(place) + 1, truth) * PIXEL_UM


def test_a_mirrored_eye_is_the_other_eye(layers):
    left, right = find_anatomy(*layers), find_anatomy(*map(np.fliplr, layers))
    assert (left.side, left.status, right.side, right.status) == ("left", "ok", "right", "ok")
    assert error_um(left.fovea, FOVEA) < 200 and error_um(left.disc, DISC) < 250
    assert right.fovea == pytest.approx((469 - left.fovea[0], left.fovea[1]), abs=1.5)


def test_what_is_cropped_away_is_unset(layers):
    macula = find_anatomy(*(layer[120:340, 140:360] for layer in layers))
    assert (macula.disc, macula.side, macula.status) == (None, None, "ok")
    assert error_um(np.add(macula.fovea, (140, 120)), FOVEA) < 200
    disc = find_anatomy(*(layer[110:320, :170] for layer in layers))
    assert (disc.fovea, disc.status) == (None, "failed") and disc.side != "right"
    assert error_um(np.add(disc.disc, (0, 110)), DISC) < 250


@pytest.mark.parametrize(
    "pixels",
    [
        np.zeros((200, 300), np.uint8),
        np.random.default_rng(0).integers(0, 255, (200, 300), np.uint8),
        np.random.default_rng(0).integers(0, 255, (8, 900), np.uint8),
        data.coins(),
    ],
    ids=["blank", "noise", "a strip", "coins"],
)
def test_nothing_is_found_in_what_is_no_retina(pixels):
    found = find_in_picture(Picture.of_array(pixels))
    assert (found.fovea, found.disc, found.side, found.status) == (None, None, None, "failed")


@pytest.mark.parametrize("name", ["faf048", "faf086"])
def test_infrared_and_autofluorescence_agree(shared_data, name):
    stem = shared_data / "retina" / "modalities" / name
    infrared, glow = (
        find_in_picture(open_image(stem.with_name(f"{name}-{role}.png")))
        for role in ("fixed", "moving")
    )
    points = np.loadtxt(f"{stem}-points.csv", delimiter=",", skiprows=1)
    glow = glow.carry(ProjectiveTransform.from_estimate(points[:, :2], points[:, 2:]))
    assert (glow.status, infrared.side) == ("ok", "left")
    apart_um = math.dist(infrared.fovea, glow.fovea) / infrared.span_px * SPAN_UM
    assert apart_um < (600 if infrared.status == "ok" else 1000)


def test_a_fork_of_a_vessel_is_no_disc(shared_data):
    found = find_in_picture(open_image(shared_data / "retina/modalities/octa124-fixed.png"))
    assert (found.disc, found.side) == (None, None)


def test_eyelashes_are_no_disc(shared_data):
    picture = open_image(shared_data / "retina/widefield/1-colour.jpg")
    found = find_in_picture(picture)
    assert np.divide(found.disc, picture.size[0]) == pytest.approx((0.406, 0.394), abs=0.015)
    assert found.side == "left"
