import numpy as np
import pytest
import tifffile
from PIL import Image

from registra.core.analysis.both_eyes import align_eyes
from registra.core.base.errors import RegistraError
from registra.core.data.source import Source
from registra.core.geometry.stages import Affine


def test_a_mirrored_smaller_twin_lands_on_the_same_grid(retina_example, tmp_path):
    left = retina_example.replace(scan_mm=(6, 6))
    photograph = Image.open(left.fundus.path).transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    photograph.reduce(2).save(tmp_path / "twin.png", compress_level=0)
    # The twin's retina also lies deeper in its B-scans.
    deeper = np.roll(tifffile.imread(left.source.path), 12, axis=1)
    tifffile.imwrite(tmp_path / "twin.tif", deeper, photometric="minisblack")
    mirror = Affine.of([[-0.5, 0, 704.75], [0, 0.5, -0.25]])
    fovea, disc = mirror.forward(np.array([left.fovea_px, left.disc_px])).tolist()
    right = left.replace(
        source=Source(path=tmp_path / "twin.tif"),
        fundus=Source(path=tmp_path / "twin.png"),
        manual=left.transform().replace(stages=(*left.transform().stages, mirror)),
        fovea=fovea,
        disc=disc,
    )
    aligned = align_eyes(left, right)
    for first, second in (aligned.photographs, aligned.en_faces):
        assert np.abs(first.astype(int) - second).mean() < 3
    first, second = (volume.mean(axis=2) for volume in aligned.volumes)
    assert np.abs(first - second)[:, 20:140].mean() < 2
    middle = (len(aligned.en_faces[0]) - 1) / 2
    on_grid = aligned.first_from_grid.backward(np.array([left.fovea_px, left.disc_px]))
    assert on_grid[0] == pytest.approx((middle, middle))
    assert on_grid[1, 0] > middle == pytest.approx(on_grid[1, 1])
    assert aligned.covered[0].sum() * aligned.pixel_um**2 == pytest.approx(36e6, rel=0.04)


def test_an_unregistered_eye_is_named(retina_example):
    with pytest.raises(RegistraError, match="other is not registered"):
        align_eyes(retina_example, retina_example.replace(id="other", automatic=None))
