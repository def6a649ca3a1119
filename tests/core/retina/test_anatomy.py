import numpy as np
import pytest
from PIL import Image
from skimage import data

from registra.core.io.images import Picture
from registra.core.retina.anatomy import Anatomy, find_anatomy, is_among_trunks
from registra.core.retina.images.working_images import WorkingImage
from registra.core.retina.vessels.segmentation import shipped_network


def view_of(pixels):
    return WorkingImage.of_picture(
        Picture.of_array(np.ascontiguousarray(pixels)), shipped_network()
    )


def test_a_crop_without_the_disc_has_no_anatomy():
    assert find_anatomy(view_of(data.retina()[330:1070, 400:1140])) == Anatomy()


def test_trunks_crowd_the_disc_and_not_the_fovea():
    photo = view_of(data.retina())
    assert is_among_trunks(photo, np.array([225, 645]))
    assert not is_among_trunks(photo, np.array([706, 700]))


@pytest.mark.parametrize(
    "name",
    [
        "modalities/octa124-fixed.png",  # a fork of a vessel, on a crop with no disc
        "widefield/5-macula-6mm.png",
        "widefield/1-colour.jpg",  # eyelashes
        "modalities/fa070-moving.png",  # the arcades match best with the fovea off the picture
    ],
)
def test_real_pictures_that_mislead_the_arcades(shared_data, name):
    with Image.open(shared_data / "retina" / name) as image:
        assert find_anatomy(view_of(np.asarray(image))) == Anatomy()
