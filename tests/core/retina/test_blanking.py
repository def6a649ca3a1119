"""Synthetic names on scikit-image's retina, which the network was not trained on."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps
from skimage import data

from registra.core.retina.blanking.mask import blank, retina_mask, text_mask
from registra.core.retina.blanking.network import BlankingNetwork
from registra.core.retina.blanking.training import train_blanking
from registra.core.retina.images.field import field_mask, within_bars
from registra.core.retina.vessels.segmentation import segment_vessels

SIDE = 560
BARS = ["#1040c0", "#808080", "#d3d3d3", "white", "black", "#c8601e"]
INSIDE = np.hypot(*(np.indices((SIDE, SIDE)) - SIDE / 2)) < 0.47 * SIDE


@pytest.fixture(scope="module")
def photograph():
    return Image.fromarray(data.retina()).resize((SIDE, SIDE))


@pytest.fixture(scope="module")
def localizer():
    grain = np.random.default_rng(0).normal(0, 4, (SIDE, SIDE))
    return Image.fromarray((data.retina()[400:960, 250:810, 1] + grain).clip(0, 255).astype("u1"))


def lettered(image, at, ink="white", size=16):
    """Return the picture with a name on it, as a JPEG, and where the ink is."""
    image, where = image.copy(), Image.new("L", image.size)
    for layer, colour in ((image, ink), (where, 255)):
        ImageDraw.Draw(layer).text(at, "DOE, Jane 1951", colour, ImageFont.load_default(size))
    image.save(content := io.BytesIO(), "JPEG", quality=80)
    return np.asarray(Image.open(content)), np.asarray(where) > 0


@pytest.mark.parametrize("kind", ["photograph", "localizer"])
@pytest.mark.parametrize(("turns", "colour"), list(enumerate(BARS)))
def test_a_bar_of_any_colour_on_any_side_goes_and_the_retina_stays(kind, turns, colour, request):
    image = request.getfixturevalue(kind)
    barred = ImageOps.expand(image.convert("RGB"), (0, 48, 0, 0), colour)
    pixels, _ = lettered(barred, (150, 14), "black" if turns in (2, 3) else "white")
    kept = np.rot90(retina_mask(np.rot90(pixels, turns)), -turns)
    assert not kept[:44].any()
    assert kept[48:][INSIDE].mean() > 0.98


@pytest.mark.parametrize("kind", ["photograph", "localizer"])
@pytest.mark.parametrize(("turns", "colour"), list(enumerate(BARS)))
def test_a_bar_leaves_the_registrations_field_as_it_was(kind, turns, colour, request):
    image = request.getfixturevalue(kind).convert("RGB")
    pixels, _ = lettered(ImageOps.expand(image, (0, 48, 0, 0), colour), (150, 14), "yellow")
    field = np.rot90(field_mask(np.rot90(pixels, turns) / 255), -turns)
    assert not field[:46].any()
    assert (field[48:] == field_mask(np.asarray(image) / 255)).mean() > 0.98


def test_a_clean_picture_has_no_bars_and_keeps_its_retina(photograph, localizer):
    for pixels in map(np.asarray, (photograph, localizer)):
        assert pixels[within_bars(pixels)].shape == pixels.shape
        assert retina_mask(pixels)[INSIDE].all()
    assert not retina_mask(np.asarray(photograph))[:40, :40].any()


@pytest.mark.parametrize("colour", BARS)
def test_a_label_that_overlaps_the_field_goes(colour, photograph):
    image = photograph.copy()
    image.paste(colour, (0, 70, 190, 110))
    pixels, ink = lettered(image, (60, 80), "black" if colour in BARS[2:4] else "white")
    kept = retina_mask(pixels)
    assert not kept[ink].any()
    # Where a label has the retina's own colour, some of it may stay around the letters.
    assert kept[70:110, :190].mean() < 0.25
    assert kept[130:][INSIDE[130:]].mean() > 0.99


@pytest.mark.parametrize("kind", ["photograph", "localizer"])
@pytest.mark.parametrize(("at", "size"), [((4, 4), 11), ((20, 90), 18), ((120, 380), 44)])
def test_bare_text_goes_wherever_it_is(kind, at, size, request):
    pixels, ink = lettered(request.getfixturevalue(kind), at, size=size)
    kept = retina_mask(pixels)
    assert not kept[ink].any()
    assert kept[INSIDE].mean() > 0.8


def test_only_the_retina_of_a_screenshot_stays(photograph):
    screen = Image.new("RGB", (1400, 900), "#e8e8e8")
    screen.paste("#204080", (0, 0, 1400, 36))
    screen.paste("#c0c0c0", (0, 36, 260, 900))
    screen.paste(photograph, (500, 200))
    kept = retina_mask(lettered(screen, (500, 176), "black")[0])
    assert kept[200:760, 500:1060][INSIDE].mean() > 0.98
    assert kept.sum() == kept[196:764, 496:1064].sum()


def test_a_featureless_field_stays(photograph):
    hazy = Image.new("RGB", photograph.size)
    hazy.paste("#c87040", mask=Image.fromarray(INSIDE))
    pixels, ink = lettered(hazy.filter(ImageFilter.GaussianBlur(1)), (4, 4))
    kept = retina_mask(pixels)
    assert kept[INSIDE].mean() > 0.95
    assert not kept[ink].any()


def test_real_lesions_are_not_taken_for_text(shared_data):
    for name in ("17_A", "18_A", "19_A", "22_A", "25_A", "27_A"):
        pixels = np.asarray(Image.open(shared_data / "vessels/fives/images" / f"{name}.jpg"))
        assert retina_mask(pixels)[field_mask(pixels)].mean() > 0.99


def test_a_page_with_no_retina_goes_whole():
    assert not retina_mask(lettered(Image.new("L", (600, 400), 255), (50, 50), 0)[0]).any()


@pytest.mark.parametrize("shape", [(1, 1), (1, 700), (700, 2), (9, 9, 2), (40, 30, 4)])
def test_a_picture_of_any_shape_gets_a_mask(shape):
    pixels = np.random.default_rng(0).random(shape)
    assert retina_mask(pixels).shape == text_mask(pixels).shape == shape[:2]


def test_a_finer_mask_takes_every_pixel_that_it_touches():
    kept = np.ones((40, 40), bool)
    kept[21, 21] = False
    picture = blank(np.full((10, 10, 3), 7, np.uint8), kept)
    assert not picture[5, 5].any() and (picture[:4] == 7).all()


def test_a_vessel_mask_traces_no_letters(photograph):
    pixels, ink = lettered(photograph, (200, 400), "black", 22)
    vessels = segment_vessels(pixels / 255)
    assert not vessels[ink].any()
    assert vessels[:350].mean() > 0.03


def test_training_takes_a_step_for_each_loss(photograph):
    network = BlankingNetwork()
    losses = train_blanking(network, [np.asarray(photograph)], seconds=0.2)
    assert np.isfinite(losses).all()
    assert network.fine[0][1].num_batches_tracked == len(losses)
