import numpy as np
import pytest
from PIL import Image
from skimage import data

from registra.core.data.source import Source
from registra.core.geometry.pixels import pixel_grid
from registra.core.geometry.resampling import interpolate_at
from registra.core.project.eye import Eye
from registra.core.retina.synthetic.example import write_example
from registra.core.workflows.eyes import register_eye


@pytest.fixture(scope="session")
def retina_example(tmp_path_factory):
    """The built-in example, registered without being told its size."""
    scan, fundus = write_example(tmp_path_factory.mktemp("retina"))
    eye = Eye(id="example", source=Source(path=scan), fundus=Source(path=fundus), size=(384, 128))
    return eye.replace(automatic=register_eye(eye))


@pytest.fixture(scope="session")
def retina_green():
    return data.retina()[..., 1].astype(np.float32)


@pytest.fixture
def en_face_eye(retina_example, retina_green, tmp_path):
    """Make an unregistered eye whose scan is the example's photograph under a known warp."""

    def make(warp, change=lambda pixels: pixels):
        noise = np.random.default_rng(0).normal(0, 2, warp.size[::-1])
        pixels = change(interpolate_at(retina_green, warp(pixel_grid(warp.size))) + noise)
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path := tmp_path / "scan.png")
        return retina_example.replace(source=Source(path=path), size=warp.size, automatic=None)

    return make
