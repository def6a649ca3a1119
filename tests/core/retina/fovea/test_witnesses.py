from dataclasses import replace

import numpy as np
import pytest
from skimage import data

from registra.core.data.pictures.picture import Picture
from registra.core.data.registration import Anatomy, Registration
from registra.core.data.scan import Scan
from registra.core.data.verdict import Verdict
from registra.core.geometry.pixels import pixel_grid
from registra.core.geometry.stages import Affine
from registra.core.geometry.transform import Transform
from registra.core.retina.fovea.witnesses import Witnesses
from registra.core.retina.images.maps import prepare_maps

FOVEA, DISC = np.array([233, 232]), np.array([75, 215])


@pytest.fixture(scope="module")
def maps():
    """A localizer with a small raster whose pixels are 2 x 8 of its own, and a blank photograph."""
    localizer = Picture.of_array(data.retina()[::3, ::3, 1])
    volume = np.random.default_rng(0).integers(0, 255, (16, 40, 64), np.uint8)
    scan = Scan(volume, localizer=localizer, on_localizer=pixel_grid((64, 16)) * (2, 8) + 170)
    return prepare_maps(scan, Picture.of_array(np.zeros((64, 64), np.uint8)))


@pytest.mark.parametrize("mirror", [1, -1])
def test_the_localizers_findings_are_carried_to_the_photograph(maps, mirror):
    stages = (Affine.of([[4 * mirror, 0, 500], [0, 16, 30]]),)
    transform = Transform(source="scan_px", target="fundus_px", stages=stages)
    result = Registration(transform=transform, verdict=Verdict(status="ok"))
    witnesses = Witnesses(None, Anatomy())
    seen = witnesses.add_to(result, maps).in_scan_picture
    for place, truth in ((seen.fovea, FOVEA), (seen.disc, DISC)):
        assert place == pytest.approx((truth - 170) * (2 * mirror, 2) + (500, 30), abs=18)
    doubtful = result.replace(verdict=Verdict(status="check"))
    assert witnesses.add_to(doubtful, maps).in_scan_picture is None
    assert (
        witnesses.add_to(result, replace(maps, picture=maps.scan.localizer)).in_scan_picture is None
    )
