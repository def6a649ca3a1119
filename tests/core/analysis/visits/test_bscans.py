"""Synthetic volumes of one retina, whose rasters lie differently."""

import numpy as np
import pytest

from registra.core.analysis.visits.bscans import PlacedVolume, Volume, nearest_bscan
from registra.core.data.scan import Scan
from registra.core.geometry.pixels import pixel_grid, rotation

SIZE = (128, 64)
BUMP = np.array([10.0, -6.0])


def scanned(degrees, mirrored=False, motion=0.0):
    """A flat epithelium at depth 100, under a surface at 60 that rises by 25 over a bump."""
    linear = rotation(np.radians(degrees)) * (-1 if mirrored else 1, 2)
    middle = (np.array(SIZE) - 1) / 2

    def to_frame(points):
        return (points - middle) @ linear.T

    surface = 60 - 25 * np.exp(-np.square(to_frame(pixel_grid(SIZE)) - BUMP).sum(axis=2) / 60)
    shifts = np.random.default_rng(1).normal(0, motion, (SIZE[1], 1, 1))
    depth = np.arange(160)[None, :, None] - shifts
    inner = np.clip(depth - surface[:, None] + 0.5, 0, 1) * (depth < 100)
    pixels = 70 * inner + 170 * np.exp(-np.square(depth - 100) / 12)
    volume = Volume(Scan(volume=pixels.astype(np.uint8)))
    return PlacedVolume(volume, to_frame, lambda at: at @ np.linalg.inv(linear).T + middle)


def line_through_bump(placed):
    row = nearest_bscan(placed.volume.scan, placed.to_frame, placed.from_frame, BUMP)
    return placed.bscan(row)


@pytest.mark.parametrize("degrees", [8, 90])
def test_a_turned_raster_is_cut_along_the_same_line(degrees):
    first = line_through_bump(scanned(0))
    cut = scanned(degrees, motion=5).cut_along(first.line)
    reached = np.isfinite(cut.epithelium)
    epithelium = cut.pixels.argmax(axis=0)[reached]
    assert not cut.is_one_bscan
    assert np.ptp(epithelium) <= 3  # The B-scans themselves jump by 20.
    heights = epithelium - (cut.pixels > 35).argmax(axis=0)[reached]
    wanted = 100 - (first.pixels > 35).argmax(axis=0)[reached]
    assert np.abs(heights - wanted).max() <= 3
    assert heights.max() > 60


def test_a_raster_on_the_same_line_gives_its_own_bscan_the_right_way_round():
    first = line_through_bump(scanned(0, mirrored=True))
    cut = scanned(0.2).cut_along(first.line)
    assert cut.is_one_bscan
    assert first.line[0, 0] < first.line[-1, 0]
    assert abs(cut.pixels[45].argmax() - first.pixels[45].argmax()) <= 1
    assert first.line[first.column_at(BUMP)] == pytest.approx(BUMP, abs=1)


def test_what_a_volume_does_not_reach_stays_black():
    placed = scanned(0)
    line = np.linspace((0, 0), (127, 0), 128)
    cut = placed.cut_along(line)
    assert cut.pixels[:, :64].any(axis=0).all()
    assert not cut.pixels[:, 65:].any()
    assert placed.cut_along(line + 500) is None
    assert nearest_bscan(placed.volume.scan, placed.to_frame, placed.from_frame, line[-1]) is None
