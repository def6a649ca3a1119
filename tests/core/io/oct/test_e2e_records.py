"""Synthetic .e2e files, with the records laid out as LibOctData and private_eye read them."""

import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from registra.core.io.oct import open_scan
from registra.core.io.oct.heidelberg_alignment import Alignment

DEPTH, WIDTH, SIDE = 64, 80, 96
COLUMNS = np.arange(WIDTH)
BAND, SHADOW = 30, 50


def alignment_record(scale, right, slope, down):
    terms = [scale, 0, right, 0, 0, 0, slope, 1, down, 0, 0, 0]
    return struct.pack("<I24f", 7, *terms, 1, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0)


def layer_record(depths, version=0):
    return struct.pack("<4I20x", version, 0, 0, len(depths)) + np.float32(depths).tobytes()


def field_record(degrees):
    return struct.pack("<2x2s8x2H8xH33x", b"L", SIDE, SIDE, degrees)


def bscan(row, scale=1, right=0, slope=0, down=0, pattern=1):
    """A flat band with one vessel's shadow, stored as an eye that had moved would leave it."""
    aligned = (COLUMNS - WIDTH / 2 - right) / scale
    band = BAND + down + slope * aligned
    is_bright = (np.abs(np.arange(DEPTH)[:, None] - band) < 3) & (
        np.abs(aligned + WIDTH / 2 - SHADOW) > 2.5
    )
    pixels = np.where(is_bright, 62 << 10, 40 << 10).astype("<u2").tobytes()
    line = (-5, row, 5, row)
    meta = struct.pack(
        "<4x2I4f8xf20x4I2f", DEPTH, WIDTH, *line, 0.004, WIDTH, 0, row, pattern, 0, row
    )
    image = struct.pack("<5I", len(pixels), 35652097, DEPTH * WIDTH, DEPTH, WIDTH)
    return [
        (1, 2 * row, 10004, meta.ljust(428, b"\0"), 1),
        (1, 2 * row, 2**30, image + pixels, 1),
        (1, 2 * row, 10019, layer_record(band, version=2), 1),
        (1, 2 * row, 10012, alignment_record(scale, right, slope, down), 1),
    ]


LOCALIZER = (
    1,
    -1,
    2**30,
    struct.pack("<5I", SIDE**2, 33620481, SIDE**2, SIDE, SIDE) + bytes(SIDE**2),
)


def test_bscans_and_layers_are_aligned(made, written):
    moves = [(1, 0, 0, 0), (1, 7, 0, -9), (1, -5.5, 0.12, 6), (1.1, 3, -0.1, 4.5)]
    entries = [entry for row, move in enumerate(moves) for entry in bscan(row, *move)]
    scan = open_scan(written("a.e2e", made.e2e_of(entries)))
    inside = scan.volume[..., 10:40].astype(float)
    centres = (inside * np.arange(DEPTH)[:, None]).sum(axis=1) / inside.sum(axis=1)
    np.testing.assert_allclose(centres, BAND, atol=0.6)
    darkness = scan.volume[:, BAND, 10:70].max() - scan.volume[:, BAND, 10:70].astype(float)
    np.testing.assert_allclose(darkness @ COLUMNS[10:70] / darkness.sum(axis=1), SHADOW, atol=0.6)
    np.testing.assert_allclose(scan.layers["ILM"][:, 10:70], BAND, atol=1e-3)
    assert np.isnan(scan.layers["ILM"][1, -7:]).all() and not scan.volume[1, :, -7:].any()


@given(st.floats(0.9, 1.1), st.floats(-8, 8), st.floats(-0.2, 0.2), st.floats(-8, 8))
def test_a_layer_stays_on_its_pixels(scale, right, slope, down):
    depths = BAND + 4 * np.sin(COLUMNS / 15)
    stored = np.exp(-((np.arange(DEPTH)[:, None] - depths) ** 2) / 8)
    alignment = Alignment(scale, right, slope, down)
    pixels = alignment.align_pixels(stored)[:, 15:65]
    found = np.arange(DEPTH) @ pixels / pixels.sum(axis=0)
    np.testing.assert_allclose(alignment.align_layer(depths)[15:65], found, atol=0.05)


def test_an_unknown_depth_is_not_blended_into_its_neighbours():
    stored = np.float32([10, 10, np.finfo(np.float32).max, 10, 10, 10])
    depths = Alignment(1, 0.5, 0, 0).align_layer(stored)
    np.testing.assert_array_equal(depths, [10, np.nan, np.nan, 10, 10, np.nan])


def test_a_damaged_alignment_is_reported(made, written):
    entries = [*bscan(0), (1, 0, 10012, alignment_record(1, np.nan, 0, 0), 1)]
    scan = open_scan(written("a.e2e", made.e2e_of(entries)))
    assert "alignment of 1 of its B-scans is damaged" in " ".join(scan.notes)


@pytest.mark.parametrize("degrees", [15, 20, 30, 55])
def test_the_field_is_the_one_stated_for_the_localizer(degrees, made, written):
    fields = [(1, 0, 5, field_record(degrees), 0), (1, 0, 5, field_record(10), 0xFFFF)]
    scan = open_scan(written("a.e2e", made.e2e_of([LOCALIZER, *bscan(0), *bscan(1), *fields])))
    left = SIDE * (0.5 + (-5 + 5 / WIDTH) / degrees) - 0.5
    np.testing.assert_allclose(scan.on_localizer[1, 0], (left, SIDE * (0.5 + 1 / degrees) - 0.5))
    assert scan.side == "left" and "field" not in " ".join(scan.notes)


def test_empty_and_outdated_records_are_passed_over(made, written):
    empty = [(1, 0, 2**30, b""), (1, 0, 10019, layer_record([]))]
    outdated = (1, 0, 10019, layer_record(np.full(WIDTH, 5), version=1), 1)
    scan = open_scan(written("a.e2e", made.e2e_of([*empty, *bscan(0), outdated])))
    assert scan.size == (WIDTH, 1) and (scan.layers["ILM"] == BAND).all()


def test_a_circle_among_lines_keeps_its_own_shape(made, written):
    entries = [LOCALIZER, *bscan(0), *bscan(1, pattern=2), (1, 0, 5, field_record(30))]
    scan = open_scan(written("a.e2e", made.e2e_of(entries)))
    centre = np.array([0.5, 0.5 + 1 / 30]) * SIDE - 0.5
    np.testing.assert_allclose(np.linalg.norm(scan.on_localizer[1] - centre, axis=1), 16)
    assert scan.pattern == "radial" and np.ptp(scan.on_localizer[0, :, 1]) == 0
