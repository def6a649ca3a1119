from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage.draw import ellipse

from registra.core.base.errors import InputError
from registra.core.data.source import Source
from registra.core.io.images import group_channel_files, list_images, open_image, split_slide


def test_a_folder_lists_naturally_without_system_files(tmp_path):
    for name in ("s10.PNG", "S2.tif", "._s1.png", "Thumbs.db", ".DS_Store", "notes.txt", "s1.jpg"):
        (tmp_path / name).touch()
    (tmp_path / "overlays.png").mkdir()
    found = list_images([tmp_path, tmp_path / "S2.tif", tmp_path / "gone.png"])
    assert [path.name for path in found] == ["s1.jpg", "S2.tif", "s10.PNG", "gone.png"]


def test_a_folder_without_images_is_named(tmp_path):
    with pytest.raises(InputError, match=f"{tmp_path.name}: the folder holds no images"):
        list_images([tmp_path])


@pytest.mark.parametrize(
    ("names", "sizes"),
    [
        ("a_s1_ch00 a_s1_ch01 a_s2_ch00 a_s2_ch01", [2, 2]),
        ("C1-brain C2-brain C1-other", [2, 1]),
        ("m_DAPI m_GFP m_Cy5 n_dapi", [3, 1]),
        ("C57_1_c1 C57_1_c2 C58_1_c1", [2, 1]),
        ("w1_s1c1 w1_s1c2 w2_s1c1", [2, 1]),
        ("sec1 sec2 fred1 fred2", [1, 1, 1, 1]),
    ],
)
def test_channel_files_are_grouped(names, sizes):
    sources = group_channel_files(Path(f"{name}.tif") for name in names.split())
    assert [1 + len(source.channel_files) for source in sources] == sizes


def test_grouped_files_are_channels_even_in_false_colour(greys, tmp_path):
    Image.fromarray(greys).save(tmp_path / "a_ch0.png")
    Image.fromarray(greys[::-1, :, None] * np.uint8([0, 1, 0])).save(tmp_path / "a_ch1.png")
    (source,) = group_channel_files(list_images([tmp_path]))
    np.testing.assert_array_equal(open_image(source).values(), np.dstack([greys, greys[::-1]]))
    Image.fromarray(greys.T).save(tmp_path / "a_ch1.png")
    with pytest.raises(InputError, match=r"a_ch1\.png: its size differs"):
        open_image(source)


@pytest.mark.parametrize("glass", [10, 240])
def test_a_slide_is_split_in_reading_order(glass, tmp_path):
    random = np.random.default_rng(0)
    slide = np.full((700, 1500), float(glass))
    centres = [(260, 190), (740, 150), (1220, 180), (280, 520), (760, 540)]
    for (x, y), stain in zip(centres, (0.6, 0.25, 0.5, 0.6, 0.4), strict=True):
        slide[ellipse(y, x, 110, 170)] += (250 - 2 * glass) * stain
    slide[ellipse(600, 1300, 8, 8)] = 128
    slide[:, 738:743] = glass
    Image.fromarray(np.uint8(slide + random.normal(0, 2, slide.shape))).save(tmp_path / "s.png")
    crops = [source.crop for source in split_slide(Source(path=tmp_path / "s.png"))]
    assert len(crops) == 5
    for (left, top, width, height), (x, y) in zip(crops, centres, strict=True):
        assert left < x - 170 and x + 170 < left + width < x + 240
        assert top < y - 110 and y + 110 < top + height < y + 180


def test_real_sections_that_nearly_touch_are_split(shared_data, tmp_path):
    paths = list_images([shared_data / "sections/fluorescence"])[2::4]
    slide = Image.new("RGB", (2700, 1360))
    for number, path in enumerate(paths):
        with Image.open(path) as section:
            slide.paste(section.resize((900, 680)), (number % 3 * 900, number // 3 * 680))
    slide.save(tmp_path / "slide.bmp")
    assert len(split_slide(tmp_path / "slide.bmp")) == len(paths) == 6


def test_real_single_sections_are_not_split(shared_data):
    for folder in ("fluorescence", "immunostain", "nissl-upside-down"):
        for path in list_images([shared_data / "sections" / folder])[3::14]:
            assert split_slide(path) == [Source(path=path)]


def test_sections_that_touch_are_split(tmp_path):
    slide = np.zeros((300, 1000), np.uint8)
    for x in (170, 485, 800):
        slide[ellipse(150, x, 110, 160)] = 150
    Image.fromarray(slide).save(tmp_path / "s.png")
    crops = np.array([source.crop for source in split_slide(tmp_path / "s.png")])
    np.testing.assert_allclose(crops[:, 0] + crops[:, 2] / 2, (170, 485, 800), atol=5)


def test_a_real_crowded_slide_holds_nine(shared_data):
    assert len(split_slide(shared_data / "sections/slide/slide.jpg")) == 9
