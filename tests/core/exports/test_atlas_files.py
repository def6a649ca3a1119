import csv
import json
import re
import struct

import nibabel
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from roifile import roiread
from skimage.measure import points_in_poly

from registra.core.base.errors import RegistraError
from registra.core.data.placement import Piece
from registra.core.exports.sections.masks import write_label_masks
from registra.core.exports.sections.outlines import write_geojson_outlines, write_imagej_rois
from registra.core.exports.sections.quint import write_flat_maps, write_quicknii, write_visualign
from registra.core.exports.sections.resampled import write_resampled
from registra.core.exports.sections.woolz import woolz_angles, write_woolz_views
from registra.core.geometry.pixels import pixel_grid
from registra.core.geometry.stages import Affine, Plane
from registra.core.geometry.transform import flat_section
from registra.core.io.atlases import open_atlas
from registra.core.io.atlases.names import read_structures
from registra.core.project.imported_alignments import read_alignment
from registra.core.project.project import Project

GRID = pixel_grid((200, 150))


def ids_at(atlas, section, pixels=GRID):
    return atlas.structures.ids[atlas.labels_at(section.map(pixels))]


def exported(write, atlas, out, *sections):
    return write(Project(sections=sections), atlas, out)


@pytest.mark.parametrize("axes", ["asr", "asl", "ria", "lpi"])
def test_no_round_trip_swaps_left_and_right(tmp_path, write_toy, toy_section, axes):
    """ABBA-Python 21 and allenCCF 76: untested axes, mirrors and planes that are not coronal."""
    atlas = open_atlas(write_toy(tmp_path / "toy", orientation=axes))
    section = toy_section(warped=True)
    json_file, xml_file, _ = exported(write_quicknii, atlas, tmp_path / "out" / "a.json", section)
    (back,) = read_alignment(json_file, atlas)
    assert back.source == section.source
    assert np.abs(back.map(GRID) - section.map(GRID)).max() < 5
    assert (ids_at(atlas, back) == ids_at(atlas, section)).mean() > 0.995
    (flat,) = read_alignment(xml_file, atlas)
    assert flat.manual.plane.array() == pytest.approx(section.manual.plane.array(), abs=1e-3)


def test_visualign_would_find_our_structures_in_the_exported_atlas(
    tmp_path, toy_atlas, toy_section
):
    section = toy_section("é.png")
    out, _, volume, table = exported(write_visualign, toy_atlas, tmp_path / "out/a.json", section)
    text = out.read_text("utf-8")
    assert "[]" not in text and "\\u" not in text  # VisuAlign's parser can read neither
    series = json.loads(text)
    assert volume.parent.name == series["target"]
    corner, top, left = np.reshape(series["slices"][0]["anchoring"], (3, 3))
    assert top == pytest.approx([40, 0, 0])  # image right is the animal's right
    inner = GRID[20:130, 30:170]
    shares = (inner + 0.5) / (200, 150)
    voxels = np.floor(corner + shares[..., :1] * top + shares[..., 1:] * left).astype(int)
    theirs = np.asarray(nibabel.load(volume).dataobj)[tuple(np.moveaxis(voxels, 2, 0))]
    assert np.array_equal(theirs, ids_at(toy_atlas, section, inner))
    assert [s.id for s in read_structures(table)] == [s.id for s in toy_atlas.structures]


def test_anchorings_are_square_and_imported_markers_survive(tmp_path, toy_atlas, toy_section):
    first, *_ = exported(write_visualign, toy_atlas, tmp_path / "a.json", toy_section(warped=True))
    second, *_ = exported(
        write_visualign, toy_atlas, tmp_path / "b.json", *read_alignment(first, toy_atlas)
    )
    before, after = (json.loads(path.read_text())["slices"][0] for path in (first, second))
    assert np.dot(before["anchoring"][3:6], before["anchoring"][6:]) == pytest.approx(0, abs=1e-5)
    assert np.array(after["markers"]) == pytest.approx(np.array(before["markers"]), abs=1e-3)


def test_pictures_never_replace_another_file(tmp_path, toy_atlas, toy_section):
    (tmp_path / "out").mkdir()
    for name in ("a.png", "s.xml"):
        (tmp_path / "out" / name).write_text("the user's")
    sections = [toy_section("a.tif"), toy_section("b.png", excluded=True), toy_section("c.png")]
    sections[2].source.path.unlink()
    for _ in range(2):
        out, xml, picture = exported(write_quicknii, toy_atlas, tmp_path / "out/s.json", *sections)
    assert (tmp_path / "out" / "a.png").read_text() == "the user's"
    assert xml.name == "copy2-s.xml"
    with Image.open(picture) as opened:
        assert opened.mode == "RGB"
    slices = json.loads(out.read_text())["slices"]
    assert [(s["filename"], s["nr"]) for s in slices] == [("copy2-a.png", 1), ("c.png", 3)]


def test_flat_values_are_rows_of_the_label_file(tmp_path, toy_atlas, toy_section):
    flat, table = exported(write_flat_maps, toy_atlas, tmp_path / "out", toy_section())
    content = flat.read_bytes()
    assert struct.unpack_from(">Bii", content) == (1, 41, 27)
    rows = np.frombuffer(content, "u1", offset=9).reshape(27, 41)
    names = ["", *(structure.name for structure in read_structures(table))]
    assert (names[rows[17, 29]], names[rows[17, 11]]) == ("right-only nucleus", "whole brain")


def test_a_mask_agrees_with_the_points_at_every_pixel(tmp_path, toy_atlas, toy_section):
    """PyNutil 38: separate geometry for display, export and counting disagreed."""
    small = toy_section(warped=True)
    shrink = Affine(matrix=((1 / 3, 0, 0), (0, 1 / 3, 0)))
    stages = (shrink, *small.manual.stages[:-1], Affine(matrix=((3, 0, 0), (0, 3, 0))))
    large = small.replace(
        size=(600, 450),
        manual=small.manual.replace(stages=(*stages, small.manual.plane.after(shrink))),
    )
    mask, _ = exported(write_label_masks, toy_atlas, tmp_path / "out", large)
    ids = tifffile.imread(mask)
    assert ids.shape == (450, 600) and 614_454_277 in ids
    assert (ids == ids_at(toy_atlas, large, pixel_grid((600, 450)))).mean() > 0.9999


def test_a_mask_that_would_take_hours_is_refused(tmp_path, toy_atlas, toy_section):
    huge = toy_section().replace(size=(1_000_000, 1_000_000))
    with pytest.raises(RegistraError, match="1,000,000 × 1,000,000 pixels is past the limit"):
        exported(write_label_masks, toy_atlas, tmp_path / "out", huge)


def inside(rings):
    return np.sum([points_in_poly(GRID.reshape(-1, 2) + 0.5, ring) for ring in rings], axis=0) % 2


def test_outlines_enclose_their_structures(tmp_path, toy_atlas, toy_section):
    section = toy_section(warped=True)
    truth = ids_at(toy_atlas, section).ravel()
    (geojson,) = exported(write_geojson_outlines, toy_atlas, tmp_path / "out", section)
    (rois,) = exported(write_imagej_rois, toy_atlas, tmp_path / "out", section)
    features = json.loads(geojson.read_text())["features"]
    drawn = np.zeros_like(truth)
    for feature, roi in zip(features, roiread(rois), strict=True):
        area = inside(
            [np.array(r) for polygon in feature["geometry"]["coordinates"] for r in polygon]
        )
        assert (area == inside(roi.coordinates(multi=True))).mean() > 0.999
        assert roi.name == feature["properties"]["classification"]["name"]
        drawn += area * feature["properties"]["structure_id"]
    assert (drawn == truth).mean() > 0.98
    assert [
        f["properties"]["hemisphere"] for f in features if "nucleus" in f["properties"]["name"]
    ] == ["right"]


def test_a_resampled_section_lands_on_its_structures(tmp_path, toy_atlas, toy_section):
    stained = ids_at(toy_atlas, toy_section(warped=True)) == 5
    section = toy_section(warped=True, pixels=np.where(stained, 200, 20).astype(np.uint8))
    elsewhere = flat_section(Plane(origin=(300, 0, 0), across=(0, 0, 5), down=(0, 5, 0)))
    limb = Piece(name="limb", outline=[(0, 0), (40, 0), (40, 40), (0, 40)], transform=elsewhere)
    image, _, volume, planes = exported(
        write_resampled, toy_atlas, tmp_path / "o", section.replace(pieces=[limb])
    )
    voxels, ids = tifffile.imread(volume), toy_atlas.structures.ids[toy_atlas.labels]
    assert (ids[voxels > 140] == 5).mean() > 0.95 and (voxels > 140).sum() > 30
    assert voxels[6, :5, :8].all() and not voxels[6, 7:].any()
    row = next(csv.DictReader(planes.read_text().splitlines()))
    plane = Plane(
        **{key: [row[f"{key}_{i}"] for i in range(3)] for key in ("origin", "across", "down")}
    )
    bright = np.argwhere(tifffile.imread(image) > 110)[:, ::-1]
    assert (toy_atlas.nearest(ids, plane.forward(bright)) == 5).mean() > 0.95


def woolz_rotation(pitch, yaw, roll):
    (cp, ct, cz), (sp, st, sz) = (f(np.radians([pitch, yaw, roll])) for f in (np.cos, np.sin))
    return np.array(
        [
            [cz * cp * ct - sz * st, cz * cp * st + sz * ct, -cz * sp],
            [-sz * cp * ct - cz * st, -sz * cp * st + cz * ct, sz * sp],
            [sp * ct, sp * st, cp],
        ]
    )


@given(st.sampled_from([0, 180]) | st.floats(0, 180), st.floats(0, 360), st.floats(0, 360))
def test_woolz_angles_give_back_the_rotation(pitch, yaw, roll):
    rotation = woolz_rotation(pitch, yaw, roll)
    angles = woolz_angles(3 * rotation[0], 2 * rotation[1] + rotation[0])
    assert woolz_rotation(*angles) == pytest.approx(rotation, abs=1e-5)


def test_woolz_parameters_describe_the_plane(tmp_path, toy_atlas, toy_section):
    assert woolz_angles(np.array([0.0, 1, 0]), np.array([0.0, 0, 1])) == (90, 0, 90)
    section = toy_section(warped=True)
    table, record = exported(write_woolz_views, toy_atlas, tmp_path / "out", section)
    points = section.map(GRID[::30, ::30].reshape(-1, 2))
    (row,) = csv.DictReader(table.read_text().splitlines())
    normal = woolz_rotation(*(float(row[key]) for key in ("pitch", "yaw", "roll")))[2]
    fixed = np.multiply([float(row[f"fixed_{axis}"]) for axis in "xyz"], toy_atlas.voxel_um)
    assert (points - fixed) @ normal == pytest.approx(float(row["distance"]), abs=0.01)
    fields = dict(re.findall(r"(\w+) = \{(.*)\}", record.read_text()))
    normal = woolz_rotation(*(float(fields[key]) for key in ("Pitch", "Yaw", "Roll")))[2]
    fixed = np.array(fields["FixedPoint"].split(","), float)
    assert (points / toy_atlas.voxel_um - fixed) @ normal == pytest.approx(0, abs=0.001)


def test_sections_with_one_name_get_their_own_files(tmp_path, toy_atlas, toy_section):
    files = exported(
        write_imagej_rois, toy_atlas, tmp_path / "o", toy_section("a.png"), toy_section("A.tif")
    )
    assert len({file.name.lower() for file in files}) == 2
    with pytest.raises(RegistraError, match="no placed section"):
        exported(write_imagej_rois, toy_atlas, tmp_path / "o", toy_section(manual=None))
