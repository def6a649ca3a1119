"""All thickness here is synthetic, but for the tests that take `shared_data`."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from registra.core.analysis.etdrs import sector_thickness
from registra.core.data.registration import Registration
from registra.core.data.source import Source
from registra.core.data.verdict import Verdict
from registra.core.geometry.pixels import pixel_grid
from registra.core.geometry.stages import Affine
from registra.core.geometry.transform import Transform
from registra.core.io.oct import Scan, open_scan
from registra.core.project import eye_images
from registra.core.project.eye import Eye
from registra.core.retina.fovea.pit import find_pit, survey_pit
from registra.core.retina.layers.of_scans import scan_boundaries
from registra.core.retina.synthetic.example import example_warp
from registra.core.workflows.eyes import register_eye

DEPTH_UM = 4


def normal(r):
    return np.interp(r, (0, 0.15, 0.5, 0.8, 1.2, 2, 3.5), (220, 228, 305, 340, 350, 315, 280))


def bump(r, width):
    return np.exp(-np.square(r / width))


def distances(size, centre, scan_mm=(6, 6)):
    return np.linalg.norm((pixel_grid(size) - centre) * np.divide(scan_mm, size), axis=2)


def scan_of(thickness_um, scan_mm=(6, 6), **facts):
    rows, width = thickness_um.shape
    noise = np.random.default_rng(0).normal(0, 3, thickness_um.shape)
    floor = 200 + np.linspace(-40, 40, width) * np.ones((rows, 1))
    layers = {"ILM": floor - (thickness_um + noise) / DEPTH_UM, "BM": floor}
    volume = np.zeros((rows, 1, width), np.uint8)
    return Scan(volume, scan_mm=scan_mm, depth_um=DEPTH_UM, layers=layers, **facts)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.sampled_from([19, 25, 49, 128]), st.floats(0.2, 0.8), st.floats(0.2, 0.8))
def test_the_pit_is_found_anywhere_even_between_bscans(rows, x, y):
    size = np.array([256, rows])
    pit = find_pit(scan_of(normal(distances(tuple(size), size * (x, y)))))
    assert np.linalg.norm((pit / size - (x, y)) * 6000) < 70


def test_a_narrow_raster_and_a_star_give_the_bscan_through_the_pit():
    narrow = scan_of(normal(distances((256, 7), (100, 3), (6, 1))), (6, 1))
    assert find_pit(narrow) == pytest.approx((100, 3), abs=1)
    along = (np.arange(256) - 140) * 6 / 256
    star = scan_of(normal(np.hypot(along, np.c_[[0.3, 0, 0.2]])), None, pattern="radial")
    assert find_pit(star) == pytest.approx((140, 1), abs=0.9)
    assert find_pit(replace(star, pattern="circle")) is None


R = distances((256, 61), (128, 30))
NO_PIT = {
    "flat": 0 * R + 300,
    "oedema": normal(R) + 250 * bump(R, 1),
    "a dimple in oedema": normal(R) + 250 * bump(R, 2),
    "between two swellings": 280 + 300 * bump(R - 1, 0.5),
    "off the macula": normal(distances((256, 61), (330, 30))),
    "a pit just beyond the edge": normal(distances((256, 61), (259, 30))),
    "the disc's cup": 300 + 120 * bump(R - 0.9, 0.5) - 300 * bump(R, 0.5),
    "two hollows": np.minimum(*(normal(distances((256, 61), (x, 30))) for x in (60, 196))),
    "a slip of the segmentation": 300 - 120 * (R < 0.06),
    "unsegmented at the pit": np.where(R < 0.4, np.nan, normal(R)),
    "unsegmented": R * np.nan,
}


@pytest.mark.parametrize("case", NO_PIT)
def test_no_pit_is_invented(case):
    assert find_pit(scan_of(NO_PIT[case])) is None
    assert find_pit(scan_of(NO_PIT[case][30:31], None, pattern="line")) is None


def test_gaps_are_allowed_for_unless_the_pit_is_in_one():
    def without(gap):
        kept = np.delete(np.arange(61), gap)
        return scan_of(normal(R)[kept], positions=kept.astype(float))

    assert find_pit(without(range(3, 12))) == pytest.approx((128, 21), abs=0.5)
    assert find_pit(without(range(26, 33))) is None


@pytest.mark.parametrize(("pit", "is_macular"), [((215, 70), True), ((45, 25), False)])
def test_the_pit_outranks_the_photograph_but_only_in_the_macula(
    retina_example, monkeypatch, pit, is_macular
):
    layered = scan_of(normal(distances((384, 128), pit)))
    scan = replace(layered, volume=open_scan(retina_example.source).volume)
    assert find_pit(scan) == pytest.approx(pit, abs=1)
    monkeypatch.setattr(eye_images, "open_scan", lambda *_: scan)
    eye = retina_example.replace(automatic=register_eye(retina_example))
    centre = sector_thickness(eye, scan, scan_boundaries(scan))[0].mean_um
    if is_macular:
        assert eye.fovea_px == pytest.approx(example_warp()(np.array(pit)), abs=4)
        assert centre == pytest.approx(normal(R[R < 0.5]).mean(), abs=4)
    else:
        assert eye.known_fovea.source == "the photograph"
        assert eye.fovea_px == pytest.approx((700, 696), abs=20)


def test_a_real_line_and_a_cube_turned_from_it(shared_data):
    source = Source(path=shared_data / "formats/heidelberg/Linescan_1.vol")
    line, eye = open_scan(source), Eye(id="real", source=source, size=(768, 1))
    eye = eye.replace(automatic=register_eye(eye))
    assert eye.fovea_px == pytest.approx(line.on_localizer[0, 376], abs=50 / line.ascan_um())
    assert eye.known_side == ("right", "the file and the disc's side") and not eye.doubts

    profile = (line.layers["BM"] - line.layers["ILM"])[0] * line.depth_um
    r = distances((256, 61), (110, 35)) * 1000 / line.ascan_um()
    turned = sum(np.interp(376 + way * r, np.arange(768), profile) for way in (1, -1)) / 2
    cube = scan_of(turned)
    stages = (Affine.of([[600 / 256, 0, 0], [0, 600 / 61, 0]]),)
    transform = Transform(source="scan_px", target="fundus_px", stages=stages)
    result = Registration(transform=transform, verdict=Verdict(status="ok"), pit=find_pit(cube))
    eye = eye.replace(size=cube.size, scan_mm=(6, 6), automatic=result)
    radii = np.abs(np.arange(768) - 376) * line.ascan_um()
    by_area = np.average(profile[radii < 500], weights=radii[radii < 500])
    assert sector_thickness(eye, cube, scan_boundaries(cube))[0].mean_um == pytest.approx(
        by_area, abs=3
    )


def test_real_bscans_of_another_device(shared_data):
    with (shared_data / "retina/layers/boundaries.csv").open() as file:
        rows = list(csv.DictReader(file))
    for name in {row["file"] for row in rows}:
        ilm, bm = np.array(
            [(row["ilm"], row["bm"]) for row in rows if row["file"] == name], float
        ).T
        layers = {"ILM": ilm[None], "BM": bm[None]}
        pit = find_pit(Scan(np.zeros((1, 1, len(ilm))), pattern="line", layers=layers))
        assert np.interp(pit[0], np.arange(len(ilm)), bm - ilm) <= (bm - ilm).min() + 3


@pytest.mark.parametrize(
    ("name", "scan_mm", "pit"),
    [("spectralis", (5.73, 4.29), (251, 72)), ("macula-6mm", (6, 6), (191, 198))],
)
def test_real_cubes_without_layers_give_their_pit(shared_data, name, scan_mm, pit):
    """The pits are model-labelled, from B-scans and cuts across them."""
    scan = open_scan(Source(path=shared_data / "retina" / name / "bscans"))
    for stated in (scan_mm, None):
        error = np.subtract(survey_pit(scan, stated), pit) * scan.pixel_um(scan_mm)
        assert np.linalg.norm(error) < 100
    above = replace(scan, volume=scan.volume[: scan.size[1] // 3])
    assert survey_pit(above, (scan_mm[0], scan_mm[1] / 3)) is None
