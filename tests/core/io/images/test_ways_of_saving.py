"""Every way of saving one picture gives the engine the same pixels."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from registra.core.io.images import open_image


def pillow(convert, kind, **options):
    return lambda path, a: convert(Image.fromarray(a)).save(path, kind, **options)


def tiff(change, **options):
    return lambda path, a: tifffile.imwrite(path, change(a), **options)


def png(change):
    return lambda path, a: path.write_bytes(imagecodecs.png_encode(change(a)))


def same(picture):
    return picture


def opaque(a, full=255):
    return np.dstack([a, np.full(a.shape[:2], full, a.dtype)])


def palette(image):
    return image.quantize(64)


def mode(name):
    return lambda image: image.convert(name)


COLOUR = {
    "png": pillow(same, "PNG"),
    "bmp": pillow(same, "BMP"),
    "webp": pillow(same, "WEBP", lossless=True),
    "jpeg 2000": pillow(same, "JPEG2000"),
    "palette png": pillow(palette, "PNG"),
    "palette tiff": pillow(palette, "TIFF"),
    "palette gif": pillow(palette, "GIF"),
    "cmyk tiff": pillow(mode("CMYK"), "TIFF"),
    "alpha png": pillow(mode("RGBA"), "PNG"),
    "alpha tiff": pillow(mode("RGBA"), "TIFF", compression="tiff_lzw"),
    "12-bit png": png(lambda a: a.astype(np.uint16) * 16),
    "16-bit alpha png": png(lambda a: opaque(a.astype(np.uint16) * 257, 65535)),
    "planar": tiff(lambda a: a.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"),
    "planar tiles": tiff(
        lambda a: a.transpose(2, 0, 1),
        photometric="rgb",
        planarconfig="separate",
        tile=(16, 16),
        compression="zlib",
    ),
    "strips": tiff(same, rowsperstrip=5, compression="lzw", predictor=True),
    "big-endian": tiff(lambda a: a.astype(np.uint16) * 257, byteorder=">", bigtiff=True),
    "float": tiff(lambda a: a / 255, photometric="rgb"),
    "three pages": tiff(lambda a: a.transpose(2, 0, 1), photometric="minisblack", metadata=None),
    "imagej": tiff(lambda a: a.transpose(2, 0, 1), imagej=True, metadata={"axes": "CYX"}),
    "ome z-stack": tiff(
        lambda a: np.stack([a * 0, a]).transpose(0, 3, 1, 2),
        ome=True,
        photometric="minisblack",
        metadata={"axes": "ZCYX"},
        compression="zlib",
    ),
    "rgb z-stack": tiff(lambda a: np.stack([a, a]), photometric="rgb", metadata=None),
}
GREY = {
    "png": pillow(same, "PNG"),
    "as rgb": pillow(mode("RGB"), "PNG"),
    "as rgba tiff": pillow(mode("RGBA"), "TIFF"),
    "with alpha": pillow(mode("LA"), "PNG"),
    "with alpha tiff": pillow(mode("LA"), "TIFF"),
    "palette": pillow(mode("P"), "BMP"),
    "16-bit png": png(lambda a: a.astype(np.uint16) * 257),
    "12-bit in 16": tiff(lambda a: a.astype(np.uint16) * 16),
    "packed 12-bit": tiff(lambda a: a.astype(np.uint16) * 16, bitspersample=12),
    "int32": tiff(lambda a: a.astype(np.int32) * 1000),
    "float 0-255": tiff(lambda a: a.astype(np.float32)),
    "tiny float": tiff(lambda a: a * 1e-6),
    "min-is-white": tiff(lambda a: 255 - a, photometric="miniswhite"),
    "min-is-white float": tiff(lambda a: 1 - a / 255, photometric="miniswhite"),
    "imagej green": tiff(
        same, imagej=True, colormap=np.outer([0, 257, 0], np.arange(256)).astype(np.uint16)
    ),
    "bio-formats green": tiff(
        same, ome=True, colormap=np.outer([0, 257, 0], np.arange(256)).astype(np.uint16)
    ),
    "unnamed stack": tiff(lambda a: np.stack([a] * 6), metadata=None),
    "later times": tiff(lambda a: np.stack([a, a[::-1]]), imagej=True, metadata={"axes": "TYX"}),
}


@pytest.mark.parametrize("way", COLOUR)
def test_colour(way, colours, tmp_path):
    COLOUR[way](path := tmp_path / "wrong extension.jpg", colours)
    picture = open_image(path)
    assert picture.size == (53, 37)
    assert picture.read().dtype == np.float32
    np.testing.assert_allclose(picture.read(), colours / colours.max(), atol=1e-5)
    np.testing.assert_allclose(picture.read(region=(17, 9, 30, 11)), picture.read()[9:20, 17:47])


@pytest.mark.parametrize("way", GREY)
def test_grey(way, greys, tmp_path):
    GREY[way](path := tmp_path / "grey", greys)
    picture = open_image(path)
    assert (picture.is_colour, picture.channel_names) == (False, ("Grey",))
    np.testing.assert_allclose(picture.read(), greys[..., None] / greys.max(), atol=1e-5)


@pytest.mark.parametrize("space", ["RGB", "CMYK"])
@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
def test_lossy_colour_is_not_inverted_or_swapped(space, kind, tmp_path):
    orange = np.full((32, 48, 3), (240, 120, 30), np.uint8)
    Image.fromarray(orange).convert(space).save(tmp_path / "a", kind, compression="jpeg")
    np.testing.assert_allclose(open_image(tmp_path / "a").values(), orange, atol=4)


def test_a_slides_jpeg_tiles_are_rgb(tmp_path):
    orange = np.full((40, 56, 3), (240, 120, 30), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", orange, tile=(32, 32), compression="jpeg")
    values = open_image(tmp_path / "a.tif").values()
    np.testing.assert_array_equal(values, tifffile.imread(tmp_path / "a.tif"))
    np.testing.assert_allclose(values[20, 30], orange[20, 30], atol=2)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "JPEG"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_that_of_viewers(orientation, kind, colours, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(colours).save(path := tmp_path / "turned", kind, exif=exif)
    with Image.open(path) as image:
        seen = np.asarray(ImageOps.exif_transpose(image))
    picture = open_image(path)
    assert picture.size == seen.shape[1::-1]
    np.testing.assert_array_equal(picture.values(region=(3, 5, 20, 11)), seen[5:16, 3:23])


@pytest.mark.parametrize("glass", [5, 230])
def test_holes_in_the_glass_become_glass(glass, greys, tmp_path):
    section = np.pad(greys, 30, constant_values=glass)
    hole = np.zeros(section.shape, bool)
    hole[:12, :20] = True
    tifffile.imwrite(tmp_path / "nan.tif", np.where(hole, np.nan, section))
    hidden = np.dstack([np.where(hole, 255, section), ~hole * 255]).astype(np.uint8)
    Image.fromarray(hidden).save(tmp_path / "clear.png")
    for name in ("nan.tif", "clear.png"):
        np.testing.assert_allclose(open_image(tmp_path / name).values()[..., 0], section, atol=1e-3)


def test_cut_out_tissue_keeps_its_outline(greys, tmp_path):
    tissue = np.dstack([greys // 2 + 120, np.full_like(greys, 255)])
    Image.fromarray(np.pad(tissue, ((9, 9), (9, 9), (0, 0)))).save(tmp_path / "cut.png")
    assert open_image(tmp_path / "cut.png").read()[0, 0, 0] == pytest.approx(1)


def test_negative_values_are_kept(greys, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", greys.astype(np.int16) - 1000)
    picture = open_image(tmp_path / "a.tif")
    np.testing.assert_array_equal(picture.values()[..., 0], greys - 1000.0)
    assert (picture.read().min(), picture.read().max()) == (0, 1)
