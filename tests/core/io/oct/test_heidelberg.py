import shutil

import numpy as np
import pytest
from scipy import ndimage

from registra.core.base.errors import InputError
from registra.core.data.source import Source
from registra.core.io.oct import list_series, open_scan


def test_a_vol_keeps_order_gaps_and_its_off_centre_position(made, written):
    scan = open_scan(written("a.vol", made.vol(made.raster_lines([0, 1, 2, 5, 6]))))
    assert (scan.size, scan.side, scan.pattern) == ((22, 5), "left", "raster")
    assert scan.row_positions.tolist() == [0, 1, 2, 5, 6]
    assert scan.scan_mm == pytest.approx((0.44, 0.35))
    assert scan.pixel_um() == pytest.approx((20, 50))
    np.testing.assert_allclose(scan.on_localizer[[0, 3], [0, 21]], [(10.5, 39.5), (52.5, 14.5)])
    assert np.corrcoef(scan.volume[:, 10:18].ravel(), made.volume[:5, 10:18].ravel())[0, 1] > 0.98
    assert np.isnan(scan.layers["ILM"][0, 0]) and scan.layers["BM"][0, 0] == 18


def test_uneven_spacing_is_kept(made, written):
    rows = np.array([0, 1, 2.5, 3.5, 4.2])
    scan = open_scan(written("a.vol", made.vol(made.raster_lines(rows))))
    np.testing.assert_allclose(scan.row_positions * scan.pixel_um()[1], rows * 50)


def test_a_star_is_no_cube_whatever_its_header_says(made, written):
    spokes = [(np.cos(a), np.sin(a), -np.cos(a), -np.sin(a)) for a in np.arange(6) * np.pi / 6]
    scan = open_scan(written("a.vol", made.vol(spokes, pattern=0, eye=b"")))
    assert (scan.pattern, scan.scan_mm, scan.side) == ("radial", None, None)


def test_e2e_series_are_listed_and_kept_apart(made, written):
    path = written("a.e2e", made.e2e())
    assert list_series(path) == ["Series 1: right eye, 7 B-scans", "Series 2: left eye, 6 B-scans"]
    scan = open_scan(Source(path=path, scene=1))
    assert (scan.side, scan.scan_mm, scan.localizer.pixel_um) == ("left", None, None)
    assert scan.row_positions.tolist() == scan.layers["ILM"][:, 0].tolist() == [0, 1, 2, 4, 5, 6]
    assert (np.diff(scan.volume[:, 0, 0].astype(int)) > 0).all()
    assert "It holds 6 of the 7 B-scans that were taken." in scan.notes
    np.testing.assert_allclose(scan.on_localizer[0, 0], (32 - 2 * 3.2, 23.5 + 3 * 3.2), atol=1e-4)
    with pytest.raises(InputError, match="no series 3"):
        open_scan(Source(path=path, scene=2))


@pytest.mark.parametrize("name", ["test_volume.vol", "xml-export", "xml-export/test_dummy.xml"])
def test_volumes_agree_with_eyepy(name, shared_data):
    import eyepy

    path = shared_data / "formats/heidelberg" / name
    theirs = (eyepy.import_heyex_vol if name.endswith(".vol") else eyepy.import_heyex_xml)(path)
    scan = open_scan(path)
    np.testing.assert_array_equal(scan.volume, theirs.data)
    assert scan.pixel_um() == pytest.approx((theirs.scale_x * 1000, theirs.scale_z * 1000))
    assert scan.side == "right"


def test_a_lost_file_of_an_xml_export_leaves_a_gap(shared_data, tmp_path):
    export = shared_data / "formats/heidelberg/xml-export"
    shutil.copytree(export, tmp_path / "export", ignore=shutil.ignore_patterns("B4.tif"))
    scan = open_scan(tmp_path / "export")
    assert (scan.size[1], scan.row_positions[-1]) == (9, 9)
    assert scan.notes == ("The files of 1 of its 10 B-scans are missing.",)


def test_a_real_circle_follows_the_vessels_of_its_localizer(shared_data):
    scan = open_scan(shared_data / "formats/heidelberg/Peripapillary_1.vol")
    assert (scan.pattern, scan.scan_mm, list(scan.layers)) == (
        "circle",
        None,
        ["ILM", "RNFL", "BM"],
    )
    bottom = np.nan_to_num(scan.layers["BM"][0], nan=260).astype(int)
    shadows = np.array([scan.volume[0, z - 15 : z, x].mean() for x, z in enumerate(bottom)])
    vessels = ndimage.map_coordinates(scan.localizer.values()[..., 0], scan.on_localizer[0].T[::-1])
    details = [v - ndimage.gaussian_filter1d(v, 15) for v in (shadows, vessels)]
    assert np.corrcoef(details)[0, 1] > 0.4


def test_a_real_line(shared_data):
    scan = open_scan(shared_data / "formats/heidelberg/Linescan_1.vol")
    assert (scan.pattern, scan.size, scan.side) == ("line", (768, 1), "right")
    np.testing.assert_allclose(scan.on_localizer[0, [0, -1]], [(0, 383.5), (767, 383.5)], atol=0.01)
