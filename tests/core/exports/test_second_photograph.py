import numpy as np
import pytest
from PIL import Image
from skimage import data

from registra.core.data.registration import Registration
from registra.core.data.source import Source
from registra.core.data.verdict import Verdict
from registra.core.exports.figures.eye_overlay import overlay
from registra.core.exports.retina.images import write_retina_images
from registra.core.geometry.stages import Affine
from registra.core.geometry.transform import Transform
from registra.core.project.eye import Eye
from registra.core.project.project import Project


def test_it_keeps_its_colours_and_its_surround_covers_nothing(tmp_path):
    orange = np.asarray(Image.fromarray(data.retina()).resize((400, 400)))
    green = orange[..., [1, 0, 2]]
    for name, pixels in (("orange", orange), ("green", green)):
        Image.fromarray(pixels).save(tmp_path / f"{name}.png")
    halved = Affine(matrix=((0.5, 0, 100), (0, 0.5, 100)))
    transform = Transform(source="scan_px", target="fundus_px", stages=(halved,))
    eye = Eye(
        id="a",
        source=Source(path=tmp_path / "orange.png"),
        fundus=Source(path=tmp_path / "green.png"),
        size=(400, 400),
        automatic=Registration(transform=transform, verdict=Verdict(status="ok")),
    )
    write_retina_images(Project(eyes=[eye]), tmp_path / "out")
    laid = np.asarray(Image.open(tmp_path / "out" / "a_en_face_on_photograph.png"))
    assert laid[220, 220].tolist() == pytest.approx(orange[240, 240].tolist(), abs=1)
    assert laid[110, 110].tolist() == pytest.approx(green[110, 110].tolist(), abs=1)

    drawn = overlay(eye)
    rim = np.argwhere((drawn == 255).all(axis=2)) / 1100 * 400
    radii = np.hypot(*(rim - 200).T)  # The frame's corners would lie at 141.
    assert np.median(radii) == pytest.approx(98, abs=3) and radii.max() < 112
    assert np.median(np.ptp(drawn[400:700, 400:700], axis=2)) == 0
