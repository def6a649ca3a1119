import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile

from registra.core.analysis.eye_boundaries import eye_boundaries
from registra.core.analysis.thickness import measure_thickness
from registra.core.data.corrections import Correction
from registra.core.data.scan import Scan
from registra.core.data.source import Source
from registra.core.exports.retina.thickness import write_thickness
from registra.core.geometry.stages import Affine
from registra.core.geometry.transform import Transform
from registra.core.io.oct import open_scan
from registra.core.project.eye import Eye
from registra.core.project.project import Project
from registra.core.project.storage import load_project, save_project
from registra.core.retina.layers.phantom import draw_bscan


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def measure(scan, **fields):
    eye = Eye(id="a", source=Source(path=Path("a")), **fields)
    return measure_thickness(eye, scan, eye_boundaries(eye, scan))


def circle(side):
    """Nerve fibres 80 µm thick, but 160 in the upper right eighth of the picture."""
    turns = np.exp(2j * np.pi * (np.arange(360) + 0.5) / 360)[None]
    ilm = np.full((1, 360), 20.0)
    rnfl = ilm + 20 + 20 * ((turns.real > 0) & (-turns.imag > turns.real))
    return Scan(
        volume=np.zeros((1, 120, 360), np.uint8),
        pattern="circle",
        depth_um=4,
        side=side,
        on_localizer=np.dstack([turns.real, turns.imag]) * 50 + 100,
        layers={"ILM": ilm, "RNFL": rnfl, "BM": ilm + 80},
    )


@pytest.mark.parametrize(("side", "thick"), [("right", "superonasal"), ("left", "superotemporal")])
def test_the_nerve_fibres_sectors_follow_the_side(side, thick):
    means = {name: each.mean_um for name, each in measure(circle(side)).circles[0].sectors.items()}
    assert means == dict.fromkeys(means, 80) | {thick: 160, "superior": 120, "global": 90}


def test_a_circle_says_what_it_lacks():
    scan = circle("right")
    assert "which eye" in measure(replace(scan, side=None)).note
    assert "height of a voxel" in measure(replace(scan, depth_um=None)).note
    plain = replace(scan, layers={name: scan.layers[name] for name in ("ILM", "BM")})
    assert "no boundary of the nerve fibre layer" in measure(plain).note
    assert "median thickness is 3200 µm" in measure(scan, depth_um=40).verdict.message


def test_a_correction_moves_the_thickness_unless_it_was_drawn_on_another_crop():
    stroke = Correction(
        scan_shape=(1, 120, 360), boundary="ilm", bscan=0, points=[(0, 15), (359, 15)]
    )
    corrected = measure(circle("right"), layer_corrections=[stroke])
    assert corrected.circles[0].sectors["global"].mean_um == 110
    assert "the device (50%) and a person (50%)" in corrected.caption
    other = measure(circle("right"), layer_corrections=[stroke.replace(scan_shape=(1, 99, 360))])
    assert other.circles[0].sectors["global"].mean_um == 90 and other.verdict.status == "check"


def test_a_real_circle_is_thickest_above_and_below_the_disc(shared_data, tmp_path):
    path = shared_data / "formats" / "heidelberg" / "circle.vol"
    write_thickness(Project(eyes=[Eye(id="a", source=Source(path=path))]), tmp_path)
    means = {row["sector"]: float(row["mean_thickness_um"]) for row in rows(tmp_path / "rnfl.csv")}
    scan = open_scan(path)
    stored = (scan.layers["RNFL"] - scan.layers["ILM"]).mean() * scan.depth_um
    assert means["global"] == pytest.approx(stored, abs=0.1)
    assert min(means["superior"], means["inferior"]) > max(means["nasal"], means["temporal"])
    assert len(rows(tmp_path / "a_rnfl_profile.csv")) == 768


def test_a_plain_stack_gives_thickness_and_each_eye_without_says_why(tmp_path):
    phantom = draw_bscan(np.random.default_rng(1), (300, 384), 3.9, disease=0)
    tifffile.imwrite(tmp_path / "cube.tif", [phantom.pixels] * 5, photometric="minisblack")
    tifffile.imwrite(tmp_path / "flat.tif", phantom.pixels)
    flat = Source(path=tmp_path / "flat.tif")
    stage = Affine.of([[0.5, 0, 0], [0, 40, 20]])
    stroke = Correction(scan_shape=(5, 300, 384), boundary="bm", bscan=0, points=[(9, 250)])
    eye = Eye(
        id="a",
        source=Source(path=tmp_path / "cube.tif"),
        fundus=flat,
        size=(384, 5),
        manual=Transform(source="scan_px", target="fundus_px", stages=[stage]),
        scan_mm=(5.76, 6),
        depth_um=3.9,
        fovea=(96, 100),
        layer_corrections=[stroke],
    )
    eyes = [eye, eye.replace(id="b", depth_um=None), eye.replace(id="c", source=flat)]
    save_project(Project(eyes=eyes), tmp_path / "project.registra")
    write_thickness(load_project(tmp_path / "project.registra"), tmp_path / "out")
    centre, *_, no_depth, en_face = rows(tmp_path / "out" / "etdrs.csv")
    weights = np.sqrt((500**2 - (15 * (np.arange(384) - 192)) ** 2).clip(0))
    truth = 3.9 * np.average(phantom.depths[1] - phantom.depths[0], weights=weights)
    assert float(centre["mean_thickness_um"]) == pytest.approx(truth, abs=4)
    assert centre["boundaries_by"].startswith("Registra (99%) and a person")
    assert "height of a voxel" in no_depth["note"] and "no depth" in en_face["note"]
    assert rows(tmp_path / "out" / "a_boundaries.csv")[9]["bm"] == "250.00"
