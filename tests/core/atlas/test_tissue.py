import numpy as np
import pytest
from scipy import ndimage

from registra.core.atlas.tissue.segmentation import find_tissue

Y, X = np.mgrid[:200, :300]
SHAPE = (np.hypot((X - 140) / 85, (Y - 100) / 55) < 1) | (np.hypot(X - 215, Y - 60) < 20)
DOMAIN = np.hypot(X - 110, Y - 100) < 22
NOISE = np.random.default_rng(0).normal(0, 0.004, SHAPE.shape)


def with_debris():
    stain = 0.4 * SHAPE
    stain[20:24, 30:34] = stain[170:173, 250:253] = 0.9
    stain[:14, 90:150] = 0.4
    return 0.95 - stain


def on_padding(colour, background=0.8, stain=-0.3):
    slide = (np.abs(X - 150 + 0.2 * (Y - 100)) < 120) & (np.abs(Y - 100 - 0.2 * (X - 150)) < 90)
    return np.where(slide, background + stain * SHAPE + NOISE, colour)


PICTURES = {
    "dark field": 0.05 + 0.5 * SHAPE + NOISE,
    "bright field": np.dstack([0.9 - shade * SHAPE + NOISE for shade in (0.1, 0.5, 0.3)]),
    "pale with a dark domain": 0.95 - 0.05 * SHAPE - 0.75 * DOMAIN + NOISE,
    "uneven light": 0.9 - 0.15 * SHAPE - 0.1 * ((X - 100) / 200) ** 2 + NOISE,
    "dust and a scrap": with_debris() + NOISE,
    "an empty channel": np.dstack([0.02 + NOISE, 0.1 * SHAPE + 0.01]),
    "black padding": on_padding(0),
    "black padding on a dim field": on_padding(0, 0.1, 0.4),
    "white padding": on_padding(1),
}


@pytest.mark.parametrize("name", PICTURES)
def test_the_mask_is_the_tissue(name):
    tissue = find_tissue(PICTURES[name])
    assert tissue.mask[ndimage.binary_erosion(SHAPE, iterations=2)].mean() > 0.995
    assert not tissue.mask[~ndimage.binary_dilation(SHAPE, iterations=3)].any()
    assert np.median(tissue.grey[SHAPE]) > 3 * np.median(tissue.grey[~SHAPE])


@pytest.mark.parametrize("pixels", [np.zeros((50, 60)), np.ones((50, 60, 3)), np.eye(3)])
def test_an_empty_picture_has_no_tissue(pixels):
    assert not find_tissue(pixels).mask.any()


def test_a_frame_of_dots_is_left_out():
    band = (np.abs(np.abs(X - 150) - 138) < 8) | (np.abs(np.abs(Y - 100) - 88) < 8)
    dots = band & (X % 5 < 4) & (Y % 5 < 4)
    mask = find_tissue(0.95 - 0.4 * (SHAPE | dots) + NOISE).mask
    assert mask[SHAPE].mean() > 0.99
    assert not mask[band].any()


@pytest.mark.parametrize("name", ["dark field", "bright field"])
def test_a_small_scan_on_a_large_black_canvas(name):
    padding = ((700, 300), (200, 1300))
    mask = find_tissue(np.pad(np.atleast_3d(PICTURES[name]), (*padding, (0, 0)))).mask
    true = np.pad(SHAPE, padding)
    assert np.sum(mask & true) / np.sum(mask | true) > 0.93
