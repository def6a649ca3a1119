"""Extreme pixels set neither a picture's range nor its look."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from registra.core.atlas.tissue.segmentation import find_tissue
from registra.core.io.images import Picture, open_image


@pytest.fixture(scope="module")
def section():
    """A synthetic 12-bit section on dark glass."""
    random = np.random.default_rng(0)
    y, x = np.mgrid[-1:1:300j, -1:1:400j]
    texture = ndimage.gaussian_filter(random.normal(size=x.shape), 4)
    tissue = (x**2 + y**2 < 0.5) * np.clip(2000 + 600 * texture / texture.std(), 500, 3900)
    return (tissue + random.normal(100, 8, x.shape)).astype(np.uint16)


def painted(pixels, where, value):
    pixels = pixels.astype(np.result_type(pixels, np.min_scalar_type(value)))
    pixels[where] = value
    return pixels


def specks(pixels, share, values):
    hit = np.random.default_rng(1).random(pixels.shape) < share
    return np.where(hit, values, pixels).astype(np.uint16)


BAR, BORDER = np.s_[280:290, 260:390], np.s_[:, :50]
SPOILED = {
    "scale bar": lambda a: painted(a, BAR, 65535),
    "thin bar": lambda a: painted(a, np.s_[285, 300:390], 65535),
    "14-bit bar": lambda a: painted(a, BAR, 16383),
    "bar and a hotter pixel": lambda a: painted(painted(a, BAR, 30000), (5, 5), 65535),
    "one hot pixel": lambda a: painted(a, (151, 201), 65535),
    "saturated specks": lambda a: specks(a, 0.01, 65535),
    "uneven specks": lambda a: specks(a, 0.001, np.linspace(2e4, 6e4, 400)),
    "white fill": lambda a: painted(a, BORDER, 65535),
    "negative fill": lambda a: painted(a, BORDER, -9999),
    "float fill": lambda a: painted(a, BORDER, -3.3e38),
    "fill and bar": lambda a: painted(painted(a, BORDER, -32768), BAR, 65535),
    "negative fill in a corner": lambda a: painted(a, np.s_[:3, :3], -32768),
}


@pytest.mark.parametrize("way", SPOILED)
def test_the_range_the_look_and_the_tissue_are_the_clean_pictures(way, section, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", pixels := SPOILED[way](section))
    spoiled, clean, same = (
        open_image(tmp_path / "a.tif"),
        Picture.of_array(section),
        ndimage.minimum_filter(pixels == section, 3),
    )
    np.testing.assert_allclose(spoiled.read()[same], clean.read()[same], atol=0.01)
    np.testing.assert_allclose(spoiled.rgb()[same], clean.rgb()[same], atol=8)
    np.testing.assert_array_equal(spoiled.values()[..., 0], pixels)
    found, expected = (find_tissue(picture.read(200)).mask for picture in (spoiled, clean))
    assert np.mean(found != expected) < 0.003


def test_a_scale_bar_is_shown_but_is_no_tissue(section):
    picture = Picture.of_array(painted(section, BAR, 65535))
    assert picture.rgb()[BAR].min() == 255
    assert picture.read()[BAR].max() < 0.05
    soft = painted(painted(section, np.s_[279:291, 259:391], 2000), BAR, 65535)
    assert Picture.of_array(soft).read()[275:].max() < 0.05


def test_specks_with_halos_do_not_darken_the_picture(section):
    halos = ndimage.gaussian_filter(specks(section * 0, 2e-4, 1).astype(float), 2) * 4e6
    spoiled = Picture.of_array(np.minimum(section + halos, 65535).astype(np.uint16))
    clear = halos < 1
    assert spoiled.rgb()[clear].mean() > 0.8 * Picture.of_array(section).rgb()[clear].mean()


def test_a_bar_in_a_dim_channel_does_not_hide_it(section):
    channels = np.dstack([section * 15, painted(section, BAR, 65535)])
    assert np.median(Picture.of_array(channels).rgb(channel=1)[120:180, 170:230]) > 100


def test_bright_things_on_blank_glass_are_the_picture(section):
    noise = np.random.default_rng(2).normal(100, 8, (1500, 1500)).astype(np.uint16)
    small = noise.copy()
    small[:50, :50] = section[125:175, 175:225]
    silhouette = np.where(section > 300, 65535, noise[:300, :400]).astype(np.uint16)
    dim = (ndimage.gaussian_filter((section > 2600) * 30.0, 1) + section / 400).astype(np.uint8)
    for pixels in (small, silhouette, dim, (section > 3000).astype(np.uint8)):
        read = Picture.of_array(pixels).read()[..., 0]
        np.testing.assert_allclose(read, pixels / pixels.max(), atol=1e-6)


@pytest.mark.parametrize("channels", [1, 4, 12])
def test_channels_on_a_high_background_are_not_white(channels, section):
    pixels = np.dstack([np.roll(section, 9 * c, axis=1) + 32768 for c in range(channels)])
    grey = Picture.of_array(pixels).rgb().mean(axis=2)
    assert np.percentile(grey, 90) - np.percentile(grey, 10) > 60
    assert np.mean(grey == 255) < 0.02


def test_a_real_nd2_shows_its_cells(shared_data):
    pytest.importorskip("nd2")
    shown = open_image(shared_data / "formats/microscopes/example-pbmc.nd2").rgb()
    assert np.mean(shown == 255) < 0.02 and shown.std(axis=(0, 1)).min() > 20


def test_a_photograph_whose_red_is_saturated_is_no_mark(section):
    dim = 10 * ndimage.gaussian_filter(np.random.default_rng(2).random(section.shape), 3) ** 0.5
    red = np.where(section > 400, 255, 20 * (dim - dim.min()))
    pixels = np.dstack([red, section / 30, section / 90]).astype(np.uint8)
    assert Picture.of_array(pixels).read() == pytest.approx(pixels / 255, abs=1e-3)
