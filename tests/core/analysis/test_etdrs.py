import csv
from pathlib import Path

import numpy as np
import pytest

from registra.core.analysis.etdrs import (
    grid_lines,
    grid_volume_mm3,
    ring_thickness,
    sector_thickness,
)
from registra.core.analysis.eye_boundaries import eye_boundaries
from registra.core.base.errors import RegistraError
from registra.core.data.registration import Anatomy, Registration
from registra.core.data.source import Source
from registra.core.data.verdict import Verdict
from registra.core.exports.retina import thickness as retina_sectors
from registra.core.geometry.pixels import pixel_grid
from registra.core.geometry.stages import Affine, RowShift
from registra.core.geometry.transform import Transform
from registra.core.io.images import Picture
from registra.core.io.oct import Scan
from registra.core.project.eye import Eye
from registra.core.project.project import Project


def eye_and_scan(rows):
    """A 7 x 6.2 mm scan with its first B-scan at the bottom, on 10 µm pixels."""
    gaps = RowShift(shifts=[(0, at - row) for row, at in enumerate(rows)])
    transform = Transform(
        source="scan_px", target="fundus_px", stages=(gaps, Affine.of([[5, 0, 52], [0, -10, 705]]))
    )
    size = (140, len(rows))
    x, y = np.moveaxis(transform(pixel_grid(size)) - 400, 2, 0)
    thickness = 100 + 20 * (x > abs(y)) + 40 * (-y > abs(x)) * (np.hypot(x, y) > 150)
    scan = Scan(
        volume=np.zeros((len(rows), 200, 140), np.uint8),
        positions=np.array(rows, float),
        depth_um=2,
        scan_mm=(7, 6.2),
        layers={"ILM": 0 * x + 7, "BM": thickness + 7.0},
    )
    marks = {"fovea": (400, 400), "disc": (850, 380), "scan_mm": (7, 6.2)}
    return Eye(id="a", source=Source(path=Path("a")), size=size, manual=transform, **marks), scan


def measure(eye, scan):
    return sector_thickness(eye, scan, eye_boundaries(eye, scan))


def test_the_grid_is_1_3_and_6_mm_across():
    eye, _ = eye_and_scan(range(62))
    radii = [np.linalg.norm(line - 400, axis=1) for line in grid_lines(eye)]
    assert [r.mean() for r in radii[:3]] == pytest.approx([50, 150, 300])
    assert np.array(radii[3:]) == pytest.approx(np.array([[50, 300]] * 4))
    assert grid_lines(eye.replace(scan_mm=None)) == []


def test_sectors_follow_the_photograph_and_the_side():
    eye, scan = eye_and_scan(range(62))
    means = {row.sector: row.mean_um for row in measure(eye, scan)}
    expected = {"inner nasal": 240, "outer superior": 280, "outer inferior": 200}
    assert {name: means[name] for name in expected} == pytest.approx(expected, abs=3)
    left = {row.sector: row.mean_um for row in measure(eye.replace(side="left"), scan)}
    assert left["inner temporal"] == means["inner nasal"]


def test_a_gap_is_not_measured():
    eye, scan = eye_and_scan([*range(45), 61])
    table = {row.sector: row for row in measure(eye, scan)}
    assert table["outer superior"].mean_um is None
    assert table["outer inferior"].coverage == 1
    assert "scanned" in table["outer superior"].note


def test_the_volume_is_the_mean_times_the_area():
    eye, scan = eye_and_scan(range(62))
    # 200 µm everywhere, 40 more in the nasal quarter, and 80 more in the outer superior sector.
    expected = np.pi * (9 * 0.2 + 9 / 4 * 0.04 + 6.75 / 4 * 0.08)
    assert grid_volume_mm3(measure(eye, scan)) == pytest.approx(expected, rel=0.003)
    rings = ring_thickness(scan, 2 * eye_boundaries(eye, scan).thickness(), (69.6, 30.5))
    assert [ring.mean_um for ring in rings] == pytest.approx([210, 210, 230], abs=1.5)
    assert grid_volume_mm3(rings) == pytest.approx(expected, rel=0.003)


def test_doubtful_ascans_are_left_out_and_too_many_empty_a_sector():
    eye, scan = eye_and_scan(range(62))
    boundaries = eye_boundaries(eye, scan)
    for rows in (slice(3, 5), slice(28, 33)):
        boundaries.depths[1, rows], boundaries.doubts[1, rows] = 190, True
    table = {row.sector: row for row in sector_thickness(eye, scan, boundaries)}
    assert table["outer inferior"].mean_um == pytest.approx(200, abs=1)
    assert 0.8 < table["outer inferior"].coverage < 0.95
    assert table["centre"].mean_um is None and "doubtful in 6" in table["centre"].note
    assert grid_volume_mm3(list(table.values())) is None


def test_what_is_missing_is_named():
    eye, scan = eye_and_scan(range(62))
    with pytest.raises(RegistraError, match="size in millimetres"):
        measure(eye.replace(scan_mm=None), scan)


@pytest.mark.parametrize(
    "findings",
    [
        {},
        {"in_photograph": Anatomy(fovea=(400, 400), status="ok", span_px=470)},
        {"in_photograph": Anatomy(fovea=(500, 400), status="ok", span_px=470), "pit": (70, 30)},
    ],
    ids=["none", "the photograph's alone", "a disputed pit"],
)
def test_a_fovea_that_nothing_confirms_gives_no_value(findings, tmp_path, monkeypatch):
    eye, scan = eye_and_scan(range(62))
    found = Registration(verdict=Verdict(status="ok"), **findings)
    eye = eye.replace(fovea=None, automatic=found)
    rows = exported(eye, scan, tmp_path, monkeypatch)
    assert len(rows) == 9 and not any(row["mean_thickness_um"] for row in rows)
    assert all("is not confirmed" in row["note"] and not row["centre_set_by"] for row in rows)
    _, values, caption = retina_sectors.thickness_grid(eye, scan)
    assert not values and "is not confirmed" in caption


def test_the_table_says_where_its_centre_is_and_who_set_it(tmp_path, monkeypatch):
    eye, scan = eye_and_scan(range(62))
    eye = eye.replace(automatic=Registration(verdict=Verdict(status="ok"), pit=(70, 30)))
    columns = ("set_by", "fundus_x", "fundus_y", "scan_x", "scan_y")
    for fovea, cells in (
        (None, ["the pit in the layers", "402", "405", "70", "30"]),
        ((412, 385), ["a person", "412", "385", "72", "32"]),
    ):
        for row in exported(eye.replace(fovea=fovea), scan, tmp_path, monkeypatch):
            assert [row[f"centre_{name}"] for name in columns] == cells
        caption = retina_sectors.thickness_grid(eye.replace(fovea=fovea), scan)[2]
        assert f"x {cells[1]}, y {cells[2]} on the photograph, set by {cells[0]}" in caption


def exported(eye, scan, folder, monkeypatch):
    monkeypatch.setattr(retina_sectors, "open_scan", lambda _: scan)
    monkeypatch.setattr(retina_sectors, "open_photograph", lambda *_: Picture.of_array(np.eye(80)))
    retina_sectors.write_thickness(Project(eyes=[eye]), folder)
    with (folder / "etdrs.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
