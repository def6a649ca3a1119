import numpy as np
import pytest
from PIL import Image

from registra.core.atlas.volume import Atlas
from registra.core.data.source import Source
from registra.core.exports.figures.section_overlay import overlay, side_marks
from registra.core.geometry.stages import Plane
from registra.core.geometry.transform import flat_section
from registra.core.project.section import Section

CORONAL = Plane(origin=(50, 0, 390), across=(0, 0, -2), down=(0, 2, 0))


def block_atlas():
    labels = np.zeros((10, 20, 40), np.uint16)
    labels[:, 5:12, 22:34] = 1
    grey = (labels * 200).astype(np.uint8)
    return Atlas("b", grey, "b", (10, 10, 10), labels=labels, axes="asr", symmetric=True)


def test_outlines_are_drawn_where_the_structure_lies(tmp_path):
    Image.new("L", (200, 100)).save(tmp_path / "dark.png")
    section = Section(id="s", source=Source(path=tmp_path / "dark.png"), size=(200, 100))
    assert not overlay(section, block_atlas()).any()
    pixels = overlay(section.replace(manual=flat_section(CORONAL)), block_atlas()).astype(int)
    assert pixels.shape == (500, 1000, 3)
    y, x = np.nonzero(pixels[..., 2] - pixels[..., 0] > 60)
    # The block spans x from 27.5 to 87.5 and y from 22.5 to 57.5; the overlay is 5 times larger.
    assert (x.min(), x.max(), y.min(), y.max()) == pytest.approx((140, 440, 115, 290), abs=3)


def test_sides_follow_the_plane():
    def marks(plane):
        return {text: xy for xy, text in side_marks(plane, block_atlas(), (200, 100))}

    assert marks(CORONAL)["L"][0] < 10 < 190 < marks(CORONAL)["R"][0]
    turned = marks(Plane(origin=(50, 0, 0), across=(0, 2, 0), down=(0, 0, 2)))
    assert turned["R"][1] < 5 < 95 < turned["L"][1]
    assert list(marks(Plane(origin=(0, 0, 300), across=(1, 0, 0), down=(0, 1, 0)))) == ["Left side"]
