from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from registra.core.privacy import title_of, within_field, without_names
from registra.core.project.eye import Eye
from registra.core.project.item import Source
from registra.core.project.section import Section

EYE = Eye(id="eye-004", source=Source(path="/Doe/scan"), fundus=Source(path="/Doe/J. Doe (1).jpg"))


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("J. Doe (1).jpg: it is empty.", "The photograph: it is empty."),
        ("scan is missing. Relink it.", "The OCT scan is missing. Relink it."),
        ("scan: the folder holds no images.", "The OCT scan: the folder holds no images."),
        ("Dr. Jane doe, OD 017.tif: it is cut off.", "A file: it is cut off."),
        (f"No {Path('/Doe/scan')} here.", "No The OCT scan here."),
        (
            "Half of the scan is 0.5 mm off. Why: gaps.",
            "Half of the scan is 0.5 mm off. Why: gaps.",
        ),
    ],
)
def test_messages_call_an_eyes_files_by_their_roles(message, expected):
    assert without_names(message, EYE) == expected
    assert without_names(message, EYE, identified=True) == message


def test_only_eyes_go_by_their_ids():
    assert title_of(EYE) == "eye-004"
    assert title_of(Section(id="s", source=Source(path="m1.png"))) == "s: m1.png"


def retina(shape):
    return np.random.default_rng(0).integers(130, 170, shape, np.uint8)


def lettered(pixels, at, ink):
    image = Image.fromarray(pixels)
    ImageDraw.Draw(image).text(at, "DOE, JANE\n1951-02-03", ink, ImageFont.load_default(13))
    return np.asarray(image)


@pytest.mark.parametrize(("border", "ink"), [(0, 255), (80, 255), (255, 0)])
def test_text_right_beside_a_round_field_is_blanked(border, ink):
    radius = np.hypot(*(np.mgrid[:400, :480] - np.array([200, 240])[:, None, None]))
    picture = lettered(
        np.where(radius < 225, retina(radius.shape), border).astype(np.uint8), (2, 2), ink
    )
    blanked = within_field(picture)
    assert (picture[:40, :80] == ink).any() and not blanked[:40, :80].any()
    assert not blanked[radius > 225 + 8].any()
    np.testing.assert_array_equal(blanked[radius < 190], picture[radius < 190])


@pytest.mark.parametrize("turns", range(4))
def test_a_text_bar_beside_a_square_localizer_is_blanked(turns):
    picture = lettered(np.pad(retina((300, 300)), ((0, 50), (0, 0))), (4, 308), 255)
    blanked = np.rot90(within_field(np.rot90(picture, turns)), -turns)
    assert not blanked[300:].any()
    np.testing.assert_array_equal(blanked[:300], picture[:300])
