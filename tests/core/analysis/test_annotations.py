import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from registra.core.analysis import annotations
from registra.core.atlas.structures import Structure, StructureTree
from registra.core.atlas.volume import Atlas
from registra.core.data.source import Source
from registra.core.geometry.stages import Affine, Plane, RowShift
from registra.core.geometry.transform import Transform, flat_section
from registra.core.io.oct import Scan
from registra.core.project.annotation import Annotation
from registra.core.project.eye import Eye
from registra.core.project.section import Section

BOX = [(10, 2), (40, 2), (40, 6), (10, 6)]
LABELS = np.zeros((4, 30, 20), np.uint16)
LABELS[:, :, :7], LABELS[:, :, 7:] = 1, 2
ATLAS = Atlas(
    name="halves",
    grey=LABELS.astype(np.uint8),
    identity="",
    voxel_um=(10, 10, 10),
    calibrated=True,
    labels=LABELS,
    structures=StructureTree([Structure(7, "Heart"), Structure(9, "Liver")]),
)
SECTION = Section(
    id="s",
    source=Source(path="s.png"),
    size=(60, 40),
    manual=flat_section(Plane(origin=(10, 0, 0), across=(0, 0, 2), down=(0, 5, 0))),
)
SCAN = Scan(
    volume=np.zeros((8, 20, 50), np.uint8),
    scan_mm=(0.5, 1.0),
    depth_um=4,
    positions=np.array([0, 1, 2, 3, 6, 7, 8, 9.0]),
)
EYE = Eye(
    id="e",
    source=Source(path="e.tif"),
    size=(50, 8),
    scan_mm=(0.5, 1.0),
    manual=Transform(
        source="scan_px",
        target="fundus_px",
        stages=(
            RowShift(shifts=[(0, 0)] * 4 + [(0, 2)] * 4),
            Affine(matrix=((2, 0, 100), (0, -20, 400))),
        ),
    ),
)


def drawn(shape, points, image="section", **fields):
    return Annotation(name="a", shape=shape, image=image, points=points, **fields)


def test_a_section_is_measured_by_its_pixel_size_then_the_atlas_then_in_pixels():
    box = drawn("polygon", BOX)
    assert str(annotations.measure(SECTION.replace(pixel_um=50), box, ATLAS)) == "0.3 mm²"
    assert str(annotations.measure(SECTION, box, ATLAS)) == "1,200 µm² in the atlas"
    assert str(annotations.measure(SECTION.replace(manual=None), box, ATLAS)) == "120 px²"
    assert annotations.measure(SECTION, box, ATLAS).length == pytest.approx(160)
    assert str(annotations.measure(SECTION, drawn("line", [(0, 0), (3, 4), (3, 9)]))) == "10 px"
    assert str(annotations.measure(SECTION, drawn("point", [(0, 0)]))) == ""


def test_a_bow_tie_has_the_area_of_both_halves():
    tie = drawn("polygon", [(0, 0), (20, 10), (20, 0), (0, 10)])
    assert annotations.measure(SECTION, tie).area == pytest.approx(100, rel=0.03)


def test_structures_are_shared_out_by_area():
    found = annotations.structures(SECTION, drawn("polygon", BOX), ATLAS)
    assert annotations.structures_text(found) == "Heart 75%; Liver 25%"
    assert annotations.structures_text(found, 1) == "Heart 75%; and 1 more"
    point = annotations.structures(SECTION, drawn("point", [(50, 3)]), ATLAS)
    assert annotations.structures_text(point) == "Liver"


def test_a_shape_across_a_gap_has_one_size_on_the_scan_and_on_the_photograph():
    on_scan = drawn("polygon", BOX, "en_face")
    on_photograph = drawn("polygon", EYE.map(BOX).tolist(), "fundus")
    for shape, scan in ((on_scan, SCAN), (on_scan, None), (on_photograph, SCAN)):
        assert annotations.measure(EYE, shape, scan=scan).area == pytest.approx(300 * 600)


def test_a_line_on_a_bscan_needs_both_scales():
    line = drawn("line", [(10, 0), (13, 10)], "bscan", bscan=5)
    assert str(annotations.measure(EYE, line, scan=SCAN)) == "50 µm"
    assert annotations.measure(EYE, line, scan=Scan(volume=SCAN.volume)).unit == "px"
    np.testing.assert_allclose(annotations.in_target(EYE, line)[[0, -1]], [(120, 260), (126, 260)])


def test_flat_shapes_show_where_they_meet_a_bscan():
    polygon = drawn("polygon", EYE.map(BOX).tolist(), "fundus")
    assert annotations.on_bscan(EYE, polygon, 4) == [pytest.approx((10, 40))]
    assert annotations.on_bscan(EYE, polygon, 7) == []
    assert annotations.on_bscan(EYE, drawn("line", [(5, 3), (9, 3)], "en_face"), 3) == [(5, 9)]
    assert annotations.on_bscan(EYE, drawn("point", [(5, 3.2)], "en_face"), 3) == [(5, 5)]
    assert annotations.in_source(EYE.replace(manual=None), polygon) is None


@given(st.lists(st.tuples(st.integers(0, 49), st.integers(0, 7)), min_size=1, max_size=6))
def test_any_outline_returns_from_the_other_view(points):
    shape = drawn("polygon", points, "en_face")
    back = EYE.transform().inverse()(annotations.in_target(EYE, shape))
    np.testing.assert_allclose(back, annotations.outline(shape), atol=1e-6)
    assert annotations.measure(EYE, shape, scan=SCAN).area <= 500 * 1000
