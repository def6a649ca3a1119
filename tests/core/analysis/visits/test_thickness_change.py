"""Synthetic thickness maps, on rasters that lie differently on one photograph of 10 µm pixels."""

from dataclasses import replace

import numpy as np
import pytest

from registra.core.analysis.visits.thickness_change import ScanThickness, measure_change
from registra.core.base.errors import RegistraError
from registra.core.data.registration import Registration
from registra.core.data.scan import Scan
from registra.core.data.source import Source
from registra.core.data.verdict import Verdict
from registra.core.geometry.pixels import pixel_grid, rotation
from registra.core.geometry.stages import Affine
from registra.core.geometry.transform import Transform
from registra.core.project.eye import Eye
from registra.core.project.project import Project

SIZE, FOVEA, OK = (140, 70), np.array([600.0, 500.0]), Verdict(status="ok", confidence=1)


def sloping(um):
    """A slope of 20 µm a millimetre, which would pass for a change if the rasters were mixed up."""
    return 300 + 0.02 * um[..., 0]


def scanned(name, thickness=sloping, aim=(0, 0), degrees=0, verdict=OK, fovea=FOVEA, **fields):
    linear = rotation(np.radians(degrees)) * (5, 10)
    shift = FOVEA + aim - linear @ (np.array(SIZE) - 1) / 2
    stages = (Affine.of(np.column_stack([linear, shift])),)
    transform = Transform(source="scan_px", target="fundus_px", stages=stages)
    image = Eye(
        id=name,
        source=Source(path=f"/{name}.vol"),
        fundus=Source(path="/photograph.png"),
        size=SIZE,
        fundus_size=(1200, 1000),
        scan_mm=(7, 7),
        subject="S",
        side="left",
        fovea=None if fovea is None else tuple(fovea),
        automatic=Registration(transform=transform, verdict=verdict, error_px=5),
    )
    map_um = thickness(10 * (transform(pixel_grid(SIZE)) - FOVEA))
    return image, replace(
        ScanThickness(Scan(en_face=map_um, depth_um=4), OK, "Registra", 0), **fields
    )


def compared(earlier, *later):
    frame = Project(eyes=[image for image, _ in (earlier, *later)]).frame_of(earlier[0])
    shared = {image.id: image for image in frame.images}
    first, *others = [(shared[image.id], read) for image, read in (earlier, *later)]
    change = measure_change(frame, [first], others)
    return change, {each.sector: each for each in change.sectors}


def test_a_planted_thinning_is_found_in_its_sector_and_nowhere_else():
    def thinned(um):
        return sloping(um) - 40 * (np.linalg.norm(um - (2200, 0), axis=-1) < 500)

    change, sectors = compared(scanned("a"), scanned("b", thinned, (20, -15), 8))
    share = 0.5**2 / ((3**2 - 1.5**2) / 4)
    assert change.verdict.status == "ok"
    assert sectors.pop("outer temporal").change_um == pytest.approx(-40 * share, abs=0.15)
    assert max(abs(each.change_um) for each in sectors.values()) < 0.05
    assert sectors["centre"].registration_um == pytest.approx(0.02 * 50 * np.sqrt(2), abs=0.05)
    x, y = change.grid.from_frame(FOVEA + np.array([220, 0])).round().astype(int)
    assert change.map_um[y, x] == pytest.approx(-40, abs=0.1)


def test_a_sector_that_one_visit_misses_is_empty_and_a_second_scan_fills_it():
    aside = scanned("b", aim=(170, 0))
    change, sectors = compared(scanned("a"), aside)
    assert (sectors["outer nasal"].status, sectors["outer nasal"].change_um) == ("failed", None)
    assert "later visit covers" in sectors["outer nasal"].note
    assert (sectors["centre"].status, change.verdict.status) == ("ok", "check")
    assert compared(scanned("a"), aside, scanned("c", aim=(-400, 0)))[0].verdict.status == "ok"
    with pytest.raises(RegistraError, match="different parts"):
        compared(scanned("a", aim=(-300, 0)), scanned("b", aim=(450, 0)))


@pytest.mark.parametrize(("radius", "status"), [(100, "ok"), (220, "check"), (350, "failed")])
def test_doubtful_a_scans_count_at_neither_visit(radius, status):
    def holed(um):
        return np.where(np.linalg.norm(um - (100, 0), axis=-1) < radius, np.nan, sloping(um))

    centre = compared(scanned("a"), scanned("b", holed))[1]["centre"]
    assert centre.status == status
    assert centre.change_um == (None if status == "failed" else pytest.approx(0, abs=0.1))


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"verdict": Verdict(status="check", message="Few vessels.")}, "Few vessels."),
        ({"device_share": 1, "boundaries_by": "the device"}, "later by the device"),
        ({"scan": Scan(en_face=np.full(SIZE[::-1], 300.0), depth_um=2)}, "different devices"),
    ],
)
def test_a_doubt_about_the_comparison_reaches_every_sector(fields, words):
    change, sectors = compared(scanned("a"), scanned("b", **fields))
    assert words in change.verdict.message
    assert {(each.status, words in each.note) for each in sectors.values()} == {("check", True)}


def test_without_a_fovea_there_is_a_map_and_no_sector():
    change, sectors = compared(scanned("a", fovea=None), scanned("b", fovea=None))
    assert np.isfinite(change.map_um).mean() > 0.95
    assert {each.change_um for each in sectors.values()} == {None}
    assert "fovea is not confirmed" in change.verdict.message
