import tracemalloc
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

from registra.core.base.errors import InputError
from registra.core.data.pictures import raster
from registra.core.data.source import Source
from registra.core.io.images import open_image, scenes


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.5, "PhysicalSizeY": 2.0}}, 1.0),
        ({"ome": True, "metadata": {"PhysicalSizeX": 650, "PhysicalSizeXUnit": "nm"}}, 0.65),
        ({"ome": True}, None),
        ({"imagej": True, "resolution": (0.4, 0.4), "metadata": {"unit": "micron"}}, 2.5),
        ({"imagej": True, "resolution": (0.4, 0.4), "metadata": {"unit": "\\u00B5m"}}, 2.5),
        ({"imagej": True, "resolution": (50, 50), "metadata": {"unit": "mm"}}, 20),
        ({"imagej": True, "resolution": (300, 300), "metadata": {"unit": "inch"}}, None),
        ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": "pixel"}}, None),
        ({"resolution": (20_000, 20_000), "resolutionunit": "CENTIMETER"}, 0.5),
        ({"resolution": (118.11, 118.11), "resolutionunit": "CENTIMETER"}, None),
        ({"resolution": (300, 300), "resolutionunit": "INCH"}, None),
        ({"resolution": (2, 2), "resolutionunit": "NONE"}, None),
        ({"description": "Aperio Image Library|MPP = 0.25|", "metadata": None}, 0.25),
    ],
)
def test_pixel_size(options, expected, greys, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", greys, **options)
    assert open_image(tmp_path / "a.tif").pixel_um == pytest.approx(expected)


def test_print_dpi_of_a_png_is_no_calibration(greys, tmp_path):
    Image.fromarray(greys).save(tmp_path / "a.png", dpi=(2540, 2540))
    assert open_image(tmp_path / "a.png").pixel_um is None


def test_every_scene_is_reached_but_not_the_label(colours, greys, tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "slide.ome.tif") as file:
        file.write(greys, metadata={"Name": "first", "PhysicalSizeX": 2})
        file.write(colours[:9], metadata={"Name": "label"})
        names = {"Name": ["DAPI", "GFP"]}
        second = {"Name": "second", "PhysicalSizeX": 3, "axes": "CYX", "Channel": names}
        file.write(np.stack([greys.T, greys.T // 2]), metadata=second)
    assert scenes(path) == ["first", "second"]
    picture = open_image(Source(path=path, scene=1))
    assert (picture.size, picture.pixel_um, picture.channel_names) == ((37, 53), 3, ("DAPI", "GFP"))
    with pytest.raises(InputError, match="no scene 3"):
        open_image(Source(path=path, scene=2))


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    """A 600-megapixel pyramid. One finest tile is real; the others would fail to decode."""
    path = tmp_path_factory.mktemp("slide") / "slide.tif"
    detail = np.random.default_rng(0).integers(0, 250, (512, 512), np.uint8)
    coarse = np.add.outer(np.arange(1250) // 10, np.arange(1875) // 15).astype(np.uint8)
    tiles = (zlib.compress(detail) if i == 59 * 7 + 11 else b"broken" for i in range(40 * 59))
    with tifffile.TiffWriter(path) as file:
        layout = {"tile": (512, 512), "compression": "zlib"}
        file.write(tiles, shape=(20_000, 30_000), dtype=np.uint8, subifds=1, **layout)
        file.write(coarse, subfiletype=1, **layout)
    return path, detail, coarse


def test_a_slide_is_read_at_the_level_and_place_needed(slide):
    path, detail, coarse = slide
    tracemalloc.start()
    picture = open_image(path)
    overview = picture.values(max_side=375)
    zoomed = picture.values(max_side=600, region=(11 * 512 + 20, 7 * 512 + 30, 400, 300))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert picture.size == (30_000, 20_000)
    np.testing.assert_allclose(overview[..., 0], coarse[2::5, 2::5], atol=1)
    np.testing.assert_array_equal(zoomed[..., 0], detail[30:330, 20:420])
    assert peak < 40e6


def test_reading_a_whole_slide_at_full_size_is_refused(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "vast.tif") as file:
        layout = {"tile": (4096, 4096), "compression": "zlib"}
        file.write(iter([b"x"] * 225), shape=(60_000, 60_000), dtype=np.uint8, subifds=1, **layout)
        file.write(np.ones((60, 60), np.uint8), subfiletype=1)
    with pytest.raises(InputError, match="the limit is"):
        open_image(path).read()


@pytest.mark.parametrize("options", [{}, {"compression": "zlib", "rowsperstrip": 3000}])
def test_bands_leave_no_seams_and_no_shift(options, tmp_path, monkeypatch):
    y, x = np.mgrid[:2100, :90]
    tifffile.imwrite(path := tmp_path / "ramp.tif", (3 * x + y).astype(np.uint16), **options)
    monkeypatch.setattr(raster, "_BAND_SAMPLES", 9000)
    reduced = open_image(Source(path=path, crop=(10, 50, 70, 2000))).values(max_side=400)
    rows, columns = (np.mgrid[:400, :14] + 0.5) * 5 - 0.5
    np.testing.assert_allclose(reduced[..., 0], 3 * (columns + 10) + rows + 50, atol=0.01)


@pytest.mark.parametrize("options", [{"imagej": True}, {"metadata": None, "compression": "zlib"}])
def test_a_stack_that_lost_planes_is_refused(options, greys, tmp_path):
    tifffile.imwrite(path := tmp_path / "stack.tif", np.stack([greys] * 8), **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="cut off"):
        open_image(path).read()


def test_real_sections(shared_data):
    path = shared_data / "sections/16bit-two-channel/Section-06.tif"
    picture = open_image(path)
    assert (picture.size, picture.pixel_um) == ((655, 459), 20)
    np.testing.assert_array_equal(picture.values(), tifffile.imread(path).transpose(1, 2, 0))
    assert open_image(shared_data / "sections/horizontal/horizontal.tiff").pixel_um is None
