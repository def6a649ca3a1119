from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from registra.core.io.oct import open_scan
from registra.core.retina.layers.phantom import draw_bscan


@pytest.fixture
def phantom(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    drawn = draw_bscan(np.random.default_rng(1), (300, 384), 3.9, disease=0)
    Image.fromarray(drawn.pixels).save("one.png")
    return drawn


def column(table, name):
    return np.array([float(row[name] or "nan") for row in table])


def test_a_picture_is_one_bscan_and_a_folder_is_a_volume(registra, rows, phantom):
    Path("one").mkdir()
    for y in range(2):
        Image.fromarray(np.roll(phantom.pixels, 9 * y, axis=0)).save(f"one/{y}.png")
    assert registra("layers one.png one --out out --depth-um 3.9").status == 0
    picture, volume = rows("out/one.csv"), rows("out/one-2.csv")
    assert column(picture, "x").tolist() == list(range(384))
    assert np.median(np.abs(column(picture, "ilm") - phantom.depths[0])) < 1
    truth = np.r_[phantom.depths[1], phantom.depths[1] + 9]
    assert np.median(np.abs(column(volume, "bm") - truth)) < 1 and volume[-1]["y"] == "1"
    thickness = column(picture, "thickness_um") - 3.9 * np.diff(phantom.depths, axis=0)
    assert np.nanmedian(np.abs(thickness)) < 4
    assert {row["boundaries_by"] for row in rows("out/layers_summary.csv")} == {"Registra"}


def test_bad_files_fail_alone_and_a_doubtful_ascan_keeps_its_depths(registra, rows, phantom):
    Path("bad.vol").write_bytes(b"nothing")
    Image.new("L", (80, 60)).save("black.png")
    ran = registra("layers bad.vol black.png gone.tif one.png --out out --depth-um 3.9")
    assert ran.status == 1 and "1 ok, 3 failed" in ran.out
    assert "bad.vol: it does not begin" in ran.errors and "black.png: No retina" in ran.errors
    table = rows("out/black.csv")
    assert all(row["status"] == "check" and row["bm"] and not row["thickness_um"] for row in table)


def test_a_users_table_is_not_replaced(registra, phantom):
    Path("one.csv").write_text("mine")
    assert registra("layers one.png --out .").status == 2
    assert Path("one.csv").read_text() == "mine"
    assert registra("layers one.png --out . --replace-files").status == 0


def test_the_devices_boundaries_are_written_unless_ignored(registra, rows, phantom, shared_data):
    path = shared_data / "formats" / "heidelberg" / "circle.vol"
    stored = open_scan(path).layers["BM"][0]
    for option, author, within in (
        ("", "the device", 0.01),
        ("--ignore-file-layers", "Registra", 1.5),
    ):
        assert registra(f"layers --out out {option}", str(path)).status == 0
        table = rows("out/circle.csv")
        assert {row["bm_by"] for row in table} == {author}
        assert np.abs(column(table, "bm") - stored).mean() < within


def test_a_real_cube_gets_its_central_subfield_about_the_pit(registra, rows, phantom, shared_data):
    volume = open_scan(shared_data / "retina" / "spectralis" / "bscans").volume
    np.save("cube.npy", volume[::4])
    assert registra("layers cube.npy --out out --depth-um 3.872 --scan-mm 5.73x4.38").status == 0
    (summary,), table = rows("out/layers_summary.csv"), rows("out/cube.csv")
    x, y = (column(table, axis) - float(summary[f"fovea_{axis}"]) for axis in "xy")
    distances, thickness = np.hypot(11.19 * x, 118.4 * y), column(table, "thickness_um")
    assert np.nanmean(thickness[distances < 150]) < np.nanmean(thickness[distances < 1000]) - 40
    centre = np.nanmean(thickness[distances < 500])
    assert float(summary["centre_um"]) == pytest.approx(centre, abs=2)
    assert not summary["grid_volume_mm3"] and "too little for a volume" in summary["note"]
