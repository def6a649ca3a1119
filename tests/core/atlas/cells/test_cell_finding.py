import io

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from registra.benchmarks.cells_planted import count_matches, draw_cells, plant_cells
from registra.core.atlas.cells import network
from registra.core.atlas.cells.channels import values_in_cells
from registra.core.atlas.cells.search import Search
from registra.core.atlas.cells.tiles import find_cells_in
from registra.core.atlas.cells.training_examples import Field, vary_field
from registra.core.data.pictures.picture import Picture
from registra.core.data.stains import CellSettings

USUAL = CellSettings().least_score


def find(pixels, diameter, dark=False, side=2048, least=USUAL):
    picture = Picture.of_array(pixels)
    search = Search(picture.size, diameter, dark=dark)
    found = np.concatenate([find_cells_in(picture, search, b, least) for b in search.tiles(side)])
    return found[np.lexsort(found[:, :2].round(1).T)]


@pytest.mark.parametrize(("diameter", "given"), [(5, 5), (9, 7), (9, 11.5), (23, 23)])
def test_planted_cells_are_found_from_a_rough_diameter(diameter, given):
    size = (37 * diameter, 25 * diameter)
    truth = plant_cells(size, diameter)
    found = find(draw_cells(size, truth, diameter), given)
    assert count_matches(found, truth, diameter / 5) == len(found) == len(truth) == 54


def test_neither_the_gain_nor_the_polarity_matters():
    pixels = draw_cells((200, 150), plant_cells((200, 150), 8), 8)
    found = find(pixels, 8)
    assert find(255 - pixels, 8, dark=True) == pytest.approx(found, abs=0.02)
    assert find(pixels.astype(np.uint16) * 16 + 900, 8) == pytest.approx(found, abs=0.02)


def test_tiles_give_the_whole_pictures_cells_even_the_faintest():
    size = (1290, 333)
    pixels = draw_cells(size, plant_cells(size, 9.3, spacing=1.6), 9.3)
    pixels = (pixels * np.linspace(0.3, 1, size[0])).astype(np.uint8)
    pixels[:, 800:900] = 0
    whole = find(pixels, 9.3, least=0.05)
    assert len(whole) > 1000
    assert find(pixels, 9.3, side=213, least=0.05) == pytest.approx(whole, abs=1e-3)


def test_noise_and_the_edge_of_tissue_are_not_cells():
    tissue = draw_cells((300, 300), np.empty((0, 2)), 8)
    assert not len(find(tissue, 8))
    tissue[np.hypot(*np.ogrid[-150:150, -150:150]) > 110] = 0
    assert not len(find(tissue, 8))


def test_mottle_and_a_jpegs_blocks_are_not_cells():
    noise = np.random.default_rng(0).normal(size=(300, 300))
    assert len(find(100 + ndimage.gaussian_filter(60 * noise, 3) + 2 * noise.T, 10)) <= 1
    Image.fromarray((240 + noise).astype(np.uint8)).save(file := io.BytesIO(), "JPEG", quality=60)
    assert not len(find(np.asarray(Image.open(file)), 10, dark=True))


def test_bare_glass_never_reaches_the_network(monkeypatch):
    monkeypatch.setattr(network, "find_centres", None)
    glass = np.random.default_rng(0).normal(240, 1, (400, 400)).astype(np.uint8)
    assert not len(find(glass, 12, dark=True))


@pytest.mark.parametrize("shape", [(1, 1), (3, 70), (33, 9)])
def test_a_tiny_picture_is_searched(shape):
    found = find(np.random.default_rng(0).integers(255, size=shape).astype(np.uint8), 8, least=0.05)
    assert ((found[:, :2] >= 0) & (found[:, :2] < shape[::-1])).all()


def test_a_cell_is_measured_at_its_middle_in_any_tile():
    pixels = np.zeros((30, 4200), np.uint8)
    pixels[5:16, 2043:2054], pixels[20, 100] = 90, 255
    xy = np.array([[2048, 10], [100, 20], [-9, 3], [4199, 29], [2047.4, 10]])
    values = values_in_cells(Picture.of_array(pixels), 0, xy, 10)
    np.testing.assert_array_equal(values, [90, 0, np.nan, 0, 90])


def test_a_example_keeps_its_marks_on_its_cells():
    truth = plant_cells((260, 180), 12)
    field = Field(draw_cells((260, 180), truth, 12).astype(np.float32), (9, 16), [(1, truth)])
    for seed in range(4):
        _, contrast, target = vary_field(field, np.random.default_rng(seed)).planes
        shifted = {
            (down, right): np.sum(np.roll(contrast, (down, right), (0, 1)) * target)
            for down in (-1, 0, 1)
            for right in (-1, 0, 1)
        }
        assert max(shifted, key=shifted.get) == (0, 0)
