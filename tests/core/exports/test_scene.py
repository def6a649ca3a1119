"""The renderer and the meshes, against geometry that is known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.measure import points_in_poly

from registra.core.exports.scene import files
from registra.core.exports.scene.camera import VIEWS, Camera
from registra.core.exports.scene.meshes import atlas_mesh, enclose
from registra.core.exports.scene.parts import Cloud, Scene, Surface
from registra.core.exports.scene.raster import rasterise
from registra.core.exports.scene.render import render
from registra.core.exports.scene.sheets import section_sheet
from registra.core.project.tissue_mask import TissueMask

RED, BLUE, SIZE = (255, 0, 0), (0, 0, 255), (300, 240)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 2**32))
def test_a_triangle_covers_the_pixels_within_it_and_interpolates(seed):
    corners = np.random.default_rng(seed).uniform(-10, 40, (3, 2))
    vertices = np.vstack([corners.T, corners @ (2, -3)]).astype(np.float32)
    pixels, (values,) = rasterise(vertices, np.array([[0, 1, 2]]), (30, 20))
    grid = np.indices((20, 30))[::-1].reshape(2, -1).T
    assert sorted(pixels) == np.flatnonzero(points_in_poly(grid, corners)).tolist()
    assert values == pytest.approx(grid[pixels] @ (2, -3), abs=0.01)


def test_a_mesh_and_its_draft_enclose_the_volume_with_outward_normals():
    voxel, centre = (10, 20, 15), np.array([1500, 480, 400])
    points = np.moveaxis(np.indices((100, 50, 60)), 0, -1) * voxel + (1000, 0, 0)
    fine = enclose(np.linalg.norm(points - centre, axis=-1) < 380, voxel, (1000, 0, 0))
    assert len(fine.draft.faces) < len(fine.faces) / 2
    for mesh in (fine, fine.draft):
        volume = np.sum(mesh.face_vectors * (mesh.vertices[mesh.faces[:, 0]] - centre)) / 6
        assert volume == pytest.approx(4 / 3 * np.pi * 380**3, rel=0.03)
        assert mesh.vertices.mean(axis=0) == pytest.approx(centre, abs=8)


def middle_of(picture, channel):
    """Return the mean x and y of the pixels of one colour, from the picture's middle."""
    pixels = np.asarray(picture).astype(int)
    rows, columns = np.nonzero(2 * pixels[..., channel] - pixels.sum(axis=2) > 60)
    return (columns.mean() - 149.5, rows.mean() - 119.5) if len(rows) else None


def cloud(colour, *points):
    return Cloud("cells", "", "", "", colour, False, np.array(points, float))


@pytest.mark.parametrize("axes", ["asr", "asl"])
@pytest.mark.parametrize(
    ("view", "seen"),
    [("front", (-200, -300)), ("left", (-500, -300)), ("right", (500, -300)), ("top", (200, -500))],
)
def test_a_cell_to_the_front_top_and_right_appears_there(toy_atlas, axes, view, seen):
    atlas = replace(toy_atlas, axes=axes)
    point = atlas.centre_um + np.array([-500, -300, -200 if axes == "asr" else 200])
    picture = render(Scene(atlas, (cloud(RED, point),)), VIEWS[view], SIZE)
    scale = VIEWS[view].pixels_a_um(atlas, SIZE)
    assert middle_of(picture, 0) == pytest.approx(np.multiply(seen, scale), abs=1)


def test_near_things_hide_far_ones_and_solids_are_seen_through(toy_atlas):
    near, far = cloud(RED, (100, 620, 190)), cloud(BLUE, (1000, 620, 190))
    for parts in ((near, far), (far, near)):
        picture = render(Scene(toy_atlas, parts), Camera(0, 0, 4), SIZE)
        assert middle_of(picture, 0) and not middle_of(picture, 2)
    nucleus = Surface("structure", "", "", "", (0, 255, 0), False, atlas_mesh(toy_atlas, 5))
    greens = []
    for cells in (near, replace(far, colour=RED)):
        alone, together = (
            np.asarray(render(Scene(toy_atlas, parts), Camera(0, 0, 4), SIZE, fineness=1), int)
            for parts in ((cells,), (cells, nucleus))
        )
        on_cell = alone[..., 0] - alone[..., 1] > 100
        assert (together[on_cell, 0] > 100).all()
        greens.append((together - alone)[on_cell, 1].mean())
    assert greens[0] == 0 and greens[1] > 30


def test_a_sections_picture_lies_where_its_pixels_map(toy_atlas, toy_section):
    pixels = np.full((150, 200, 3), (200, 200, 200), np.uint8)
    pixels[30:51, 140:161], pixels[100:, :50] = RED, BLUE
    section = toy_section(warped=True, pixels=pixels)
    tissue = TissueMask.of(pixels[..., 0] > 0, section.source, None)
    scene = Scene(toy_atlas, (replace(section_sheet(section.replace(tissue=tissue)), title=""),))
    for camera in (Camera(20, 10, 2), Camera(150, -20, 2)):
        picture = render(scene, camera, SIZE)
        seen = camera.axes(toy_atlas)[:2] @ (section.map([(150, 40)])[0] - toy_atlas.centre_um)
        expected = seen * camera.pixels_a_um(toy_atlas, SIZE)
        assert middle_of(picture, 0) == pytest.approx(expected, abs=1.5)
        assert middle_of(picture, 2) is None


def test_exported_positions_are_in_brainglobes_axes(toy_atlas, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_PICTURE_SIZE", SIZE)
    atlas = replace(toy_atlas, axes="lpi")
    nucleus = Surface("structure", "n", "", "", BLUE, False, atlas_mesh(atlas, 5))
    files.write_scene(Scene(atlas, (cloud(RED, (100, 200, 300)), nucleus)), tmp_path, "top")
    assert np.load(tmp_path / "001-cells.npy").tolist() == [[920 - 200, 775 - 300, 1950 - 100]]
    lines = [line.split() for line in (tmp_path / "002-structure-n.obj").read_text().splitlines()]
    vertices, faces = (np.array([x[1:] for x in lines if x[0] == key], float) for key in "vf")
    volume = np.linalg.det(vertices[faces.astype(int) - 1]).sum() / 6
    assert volume == pytest.approx(1100 * 240 * 150, rel=0.1)
