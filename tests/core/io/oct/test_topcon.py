import numpy as np
import pytest

from registra.core.base.errors import InputError
from registra.core.data.source import Source
from registra.core.io.oct import open_photograph, open_scan


@pytest.mark.parametrize("raw", [False, True])
def test_a_cube_under_the_wrong_extension(raw, made, written):
    scan = open_scan(written("scan.fda" if raw else "scan.fds", made.topcon(raw=raw)))
    np.testing.assert_array_equal(scan.volume, made.volume)
    assert (scan.pattern, scan.side, scan.scan_mm) == ("raster", "left", (6, 4.5))
    assert scan.depth_um == pytest.approx(2.6)
    np.testing.assert_array_equal(scan.fundus.values(), made.photograph)
    np.testing.assert_allclose(scan.on_fundus[[0, -1], [0, -1]], [(10.5, 7.5), (52.5, 31.5)])
    assert list(scan.layers) == ["ILM", "BM"]
    assert scan.layers["BM"][:, 0].tolist() == [19, 20, 21, 22, 23, 24, 25]


def test_one_boundary_is_enough(made, written):
    scan = open_scan(written("a.fda", made.topcon(contours=[b"RETINA_1"])))
    assert list(scan.layers) == ["ILM"]


def test_a_vertical_raster_runs_down_the_photograph(made, written):
    track = open_scan(written("a.fda", made.topcon(mode=6))).on_fundus[0]
    assert np.ptp(track[:, 0]) == 0 and track[-1, 1] > track[0, 1] + 20


@pytest.mark.parametrize(("mode", "pattern"), [(3, "radial"), (4, "radial"), (11, "line")])
def test_other_patterns_are_no_cubes(mode, pattern, made, written):
    scan = open_scan(written("a.fda", made.topcon(mode=mode)))
    assert (scan.pattern, scan.scan_mm, scan.on_fundus) == (pattern, None, None)


def test_the_photograph_comes_from_the_file_unless_one_is_given(made, written, tmp_path):
    topcon = Source(path=written("a.fda", made.topcon()))
    np.save(tmp_path / "bare.npy", made.volume)
    bare = Source(path=tmp_path / "bare.npy")
    assert open_photograph(topcon).size == (64, 48)
    assert open_photograph(bare, topcon).is_colour
    with pytest.raises(InputError, match=r"bare\.npy: it holds no photograph"):
        open_photograph(bare)


@pytest.mark.parametrize("raw", [False, True])
def test_a_header_of_twelve_bytes(raw, made, written):
    scan = open_scan(written("a.fds", made.topcon(raw=raw, kind=b"")))
    np.testing.assert_array_equal(scan.volume, made.volume)
    assert (scan.side, scan.scan_mm) == ("left", (6, 4.5))


@pytest.mark.parametrize("name", ["minimized.fda", "minimized.fds"])
def test_a_real_file_reads_the_same_under_the_short_header(name, shared_data, written):
    whole = shared_data / "formats/topcon" / name
    content = whole.read_bytes()
    short = open_scan(written(name, content[:12] + content[15:]))
    np.testing.assert_array_equal(short.volume, open_scan(whole).volume)


def test_a_whole_file_with_no_scan_is_not_called_cut_off(made, written):
    with pytest.raises(InputError, match="no OCT scan that Registra can read") as refusal:
        open_scan(written("a.fda", made.topcon().replace(b"@IMG_JPEG", b"@IMG_NONE")))
    assert "cut off" not in str(refusal.value)
