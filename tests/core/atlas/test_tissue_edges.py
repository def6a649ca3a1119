"""Synthetic pictures whose tissue is known exactly, and a few places on real ones."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from registra.core.analysis.tissue import detect_tissue, measurable_at, with_tissue
from registra.core.atlas.tissue.edges import outline_tissue
from registra.core.atlas.tissue.segmentation import find_tissue
from registra.core.data.source import Source
from registra.core.project.section import Section
from registra.core.workflows.items import inspect

Y, X = np.mgrid[:260, :400]
VENTRICLE = np.hypot((X - 150) / 9, (Y - 120) / 22) < 1
TEAR = (np.abs(Y - 160 - 0.2 * (X - 250)) < 3) & (X > 250)
TISSUE = (np.hypot((X - 200) / 130, (Y - 130) / 85) < 1) & ~VENTRICLE & ~TEAR
TRACT = (np.abs(Y - 95) < 9) & (X > 190) & (X < 280)
NOISE = np.random.default_rng(0).normal(0, 0.004, TISSUE.shape)
TEXTURE = ndimage.gaussian_filter(np.random.default_rng(1).normal(0, 1, TISSUE.shape), 4)


def stain(in_tract):
    return ndimage.gaussian_filter(np.where(TRACT, in_tract, 1.0) * TISSUE, 0.7)


def cells(share, radius=1):
    centres = (np.random.default_rng(2).random(TISSUE.shape) < share) & TISSUE
    return ndimage.binary_dilation(centres, iterations=radius).astype(float)


def outlined(picture):
    return outline_tissue(np.atleast_3d(picture), find_tissue(picture).mask)


FRAME = (
    (np.hypot(X % 6 - 2.5, Y % 6 - 2.5) < 2.4) & (np.abs(X - 41.5) < 12) & (np.abs(Y - 130) < 99)
)
PICTURES = {
    "bright field": np.dstack([0.95 - dye * stain(0.15) + NOISE for dye in (0.2, 0.5, 0.7)]),
    "dark field": 0.05 + 0.6 * stain(0.27) + NOISE,
    "glow": 0.05 + 0.6 * stain(0.27) + 0.08 * ndimage.gaussian_filter(stain(1), 12) + NOISE,
    "a frame of dots": 0.9 - 0.5 * stain(0.2) - 0.4 * FRAME + NOISE,
}


@pytest.mark.parametrize("name", PICTURES)
def test_pale_tissue_is_kept_and_glass_is_not(name):
    mask = outlined(PICTURES[name])
    assert mask[TRACT].all()
    assert mask[ndimage.binary_erosion(TISSUE)].all()
    assert not mask[~ndimage.binary_dilation(TISSUE, np.ones((3, 3)))].any()
    assert mask.sum() == pytest.approx(TISSUE.sum(), rel=0.005)


def test_a_section_that_the_frame_cuts_is_still_outlined():
    mask = outlined(PICTURES["dark field"][:, 130:])
    assert np.mean(mask == TISSUE[:, 130:]) > 0.995


def test_the_space_between_nuclei_is_tissue():
    mask = outlined(0.02 + cells(0.12) / 2 + NOISE)
    assert mask[TISSUE].mean() > 0.97
    assert not mask[~ndimage.binary_dilation(TISSUE, iterations=12)].any()


@pytest.mark.parametrize(
    "picture", [np.ones((50, 60)), 0.5 + TEXTURE, cells(0.001, 3), 0.02 + cells(0.05) / 2 + NOISE]
)
def test_a_picture_without_tissue_on_glass_has_no_outline(picture):
    """It is blank, all tissue, or cells too sparse to join. Nothing is then left out."""
    assert outlined(picture) is None


@pytest.mark.parametrize(
    ("name", "tissue", "glass"),
    [
        # The places are model-labelled, as shares of the picture's width and height.
        ("immunostain/641_2002_2568_NM01_s184.jpg", [(0.43, 0.385), (0.5, 0.37)], [(0.2, 0.8)]),
        ("immunostain/641_2002_2567_NM01_s104.jpg", [(0.5, 0.27)], [(0.505, 0.35)]),
        ("fluorescence/entry_s011.jpg", [(0.5, 0.27)], [(0.4, 0.35), (0.63, 0.35)]),
        ("visium/frozen-half.png", [(0.4, 0.5)], [(x / 200, 0.5) for x in range(6, 30)]),
    ],
)
def test_real_tracts_are_tissue_and_ventricles_are_not(shared_data, name, tissue, glass):
    section = Section(id="a", source=Source(path=shared_data / "sections" / name))
    section = with_tissue(inspect(section))
    assert measurable_at(section, np.multiply(tissue, section.size)).all()
    assert not measurable_at(section, np.multiply(glass, section.size)).any()
    assert len(section.tissue.model_dump_json()) < 6000


def test_a_real_crop_with_no_glass_around_it_is_all_tissue(shared_data, tmp_path):
    with Image.open(shared_data / "sections/immunostain/641_2002_2568_NM01_s094.jpg") as whole:
        whole.crop((300, 100, 720, 440)).save(tmp_path / "crop.png")
    assert detect_tissue(Section(id="a", source=Source(path=tmp_path / "crop.png"))).pixels().all()
