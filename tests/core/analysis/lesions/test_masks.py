import json

import numpy as np
import pytest
import roifile
import tifffile
from PIL import Image
from pytest import approx
from scipy import ndimage

from registra.core.analysis.lesions.polygons import area_of
from registra.core.base.errors import RegistraError
from registra.core.workflows.grading.masks import add_masks

_y, _x = np.indices((800, 1000))
RING = (np.hypot(_x - 600, _y - 300) < 80) & (np.hypot(_x - 610, _y - 300) > 25)
BOX = (abs(_x - 200) <= 20) & (abs(_y - 500) <= 10)
BOTH = RING | BOX


@pytest.fixture
def add(study, tmp_path):
    """Write pixels as a mask, add it, and keep the result."""
    study.add(365)

    def write_and_add(pixels, name="doe 1_mask.png", **options):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        if isinstance(pixels, np.ndarray):
            tifffile.imwrite(path, pixels) if ".tif" in name else Image.fromarray(pixels).save(path)
        elif pixels:
            path.write_bytes(pixels)
        added = add_masks(study.project, [path], **options)
        study.eyes[:] = added.project.eyes
        return added

    return write_and_add


def found(study, number=1):
    return [(a.lesion_class, area_of(a).area) for a in study.eyes[number].annotations]


@pytest.mark.parametrize(
    ("pixels", "suffix", "tolerance"),
    [
        (BOTH, "png", 0),
        (np.uint8(BOTH), "png", 0),
        (np.uint8(~BOTH * 255), "bmp", 0),
        (np.uint8(BOTH + 1), "tif", 0),
        (np.uint8(BOTH[..., None] * [255, 0, 0]), "png", 0),
        (np.uint8(BOTH[..., None] * [255, 0, 0, 128]), "png", 0),
        (np.uint8(BOTH * 255), "jpg", 0.01),
        (ndimage.gaussian_filter(np.float32(BOTH), 1), "tif", 0.01),
        (np.uint8(BOTH[1::2, 1::2] * 255), "png", 0.1),
    ],
    ids=["bits", "ones", "inverted", "ilastik", "red", "clear", "jpeg", "soft", "halved"],
)
def test_a_binary_mask_keeps_its_pixels_area_place_and_hole(study, add, pixels, suffix, tolerance):
    add(pixels, f"Doe 1_mask.{suffix}")
    ring, box = study.eyes[1].annotations
    assert area_of(ring).area == approx(RING.sum(), rel=tolerance / 10)
    assert area_of(box).area == approx(BOX.sum(), rel=tolerance)
    assert area_of(box).centroid.coords[0] == approx((200, 500), abs=6 * tolerance + 1e-9)
    assert (len(ring.holes), ring.lesion_class, ring.origin) == (1, "", "imported")
    assert "doe" not in ring.model_dump_json().lower()


def test_values_are_classes_and_can_be_named_or_left_out(study, add):
    add(np.uint16(RING + 300 * BOX))
    assert found(study) == [("Label 1", RING.sum()), ("Label 300", BOX.sum())]
    add(np.uint8(RING), "doe 0.png")
    assert found(study, 0) == [("Label 1", RING.sum())]
    colours = np.uint8(RING[..., None] * [255, 0, 0] + BOX[..., None] * [0, 128, 0])
    added = add(colours, "eye-002.png", lesion_class={"#FF0000": "atrophy"})
    assert found(study)[2:] == [("atrophy", RING.sum())] and "#008000" in added.warnings[0]
    assert study.eyes[1].annotations[2].colour == "#ff0000"


def test_a_mask_that_numbers_its_lesions_has_one_class(study, add):
    add(np.uint8((_x // 50 + 1) * (_x % 50 < 10) * (abs(_y - 99.5) < 5)))
    assert found(study) == [("", 100)] * 20


def test_adding_again_doubles_nothing_and_keeps_a_persons_changes(study, add):
    add(BOTH, lesion_class="GA", grader="A")
    again = add(None, lesion_class="ga", grader="a")
    assert (again.added, again.unchanged, again.changed) == (0, 2, [])
    assert add(BOTH, "eye-002 renamed.png", lesion_class="atrophy", grader="A").replaced == 2
    assert add(RING, "eye-002 renamed.png", lesion_class="atrophy", grader="A").replaced == 2
    add(BOX, "b/eye-002 renamed.png", lesion_class="drusen", grader="A")
    add(RING, "eye-002 renamed.png", lesion_class="atrophy", grader="B")
    assert [name for name, _ in found(study)] == ["atrophy", "drusen", "atrophy"]
    first, *others = study.eyes[1].annotations
    study.change(1, annotations=[first.shift(5, 0).sign(), *others])
    options = {"name": "eye-002 renamed.png", "lesion_class": "atrophy", "grader": "A"}
    assert "a person has changed" in add(BOTH, **options).warnings[0] and len(found(study)) == 3
    emptied = add(BOTH & False, overwrite=True, **options)
    assert (emptied.replaced, len(found(study))) == (1, 2) and "is empty" in emptied.warnings[0]


def test_folders_tell_images_of_one_name_apart(study, add):
    for number, folder in enumerate(("first", "second")):
        study.change(number, source={"path": f"{folder}/faf.png"})
    assert [eye.id for eye in add(BOX, "second/FAF_seg2.png").changed] == ["eye-002"]
    with pytest.raises(RegistraError, match="may be of eye-001 or eye-002"):
        add(BOX, "faf.png")
    assert [eye.id for eye in add(BOX, "other.png", item="eye-001").changed] == ["eye-001"]


@pytest.mark.parametrize(
    ("pixels", "name", "words"),
    [
        (BOX, "doe 10.png", "named after no image"),
        (BOX, "doe 1 visit 2.png", "named after no image"),
        (BOX[:512, :512], "doe 1.png", "no scaled copy of eye-002"),
        (np.uint8(np.random.default_rng(0).normal(_x / 8 + 50, 5)), "doe 1.png", "not a mask"),
        (np.random.default_rng(0).random(_x.shape) < 0.1, "doe 1.png", "too ragged"),
        (b"\x89PNG", "doe 1.png", "doe 1.png"),
        (b"[3]", "doe 1.geojson", "doe 1.geojson"),
        (b"Iout", "doe 1.roi", "doe 1.roi"),
        (b'{"type":"Polygon","coordinates":[[[0,0],[9e3,0],[0,9],[0,0]]]}', "doe 1.json", "within"),
        (None, "doe 1.png", "no such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_a_pictures_mask_is_refused(add, pixels, name, words):
    with pytest.raises(RegistraError, match=words):
        add(pixels, name)


def test_qupaths_and_imagejs_shapes_count_from_the_corner(study, add):
    rings = [
        [[10, 10], [50, 10], [50, 40], [10, 40], [10, 10]],
        [[20, 20], [30, 20], [20, 30], [20, 20]],
    ]
    about = {"name": "nasal", "classification": {"name": "GA"}}
    feature = {"geometry": {"type": "Polygon", "coordinates": rings}, "properties": about}
    add(json.dumps({"features": [feature]}).encode(), "doe 1.geojson")
    add(roifile.ImagejRoi.frompoints(rings[0][:4]).tobytes(), "doe 1.roi")
    oval = roifile.ImagejRoi(roitype=roifile.ROI_TYPE.OVAL, left=0, top=0, right=40, bottom=20)
    add(oval.tobytes(), "doe 1 oval.roi")
    assert found(study) == [("GA", 1150), ("", 1200), ("", approx(200 * np.pi, rel=1e-3))]
    first, second, _ = study.eyes[1].annotations
    assert area_of(first).bounds == area_of(second).bounds == (9.5, 9.5, 49.5, 39.5)
    assert (first.lesion_name, second.lesion_name) == ("nasal", "")
