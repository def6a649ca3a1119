import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, map_coordinates

from registra.core.atlas.display.cut import cut_through
from registra.core.atlas.display.outlines import outline_segments
from registra.core.atlas.volume import Atlas
from registra.core.data.placement import Piece
from registra.core.data.source import Source
from registra.core.geometry.landmarks import Landmark
from registra.core.geometry.pixels import pixel_grid
from registra.core.geometry.stages import Plane
from registra.core.geometry.transform import flat_section
from registra.core.project.section import Section

SIZE = (300, 200)
PLANE = Plane(origin=(90, -40, -30), across=(0.4, 0.3, 2.2), down=(0.5, 3.1, -0.2))


def textured(order="C"):
    noise = gaussian_filter(np.random.default_rng(0).random((40, 20, 30)), 1.5)
    grey = np.interp(noise, (noise.min(), noise.max()), (0, 255)).astype(np.uint8, order=order)
    return Atlas("noise", grey, "noise", (10, 30, 20), labels=(grey // 40).astype(np.uint16))


@pytest.mark.parametrize("order", "CF")
def test_an_oblique_cut_agrees_with_scipy_and_with_the_label_lookup(order):
    atlas = textured(order)
    cut = cut_through(atlas, flat_section(PLANE), SIZE, (120, 90))
    points = flat_section(PLANE)(pixel_grid(SIZE, (120, 90)))
    voxels = np.moveaxis(points / atlas.voxel_um, 2, 0)
    expected = map_coordinates(atlas.grey.astype(float), voxels, order=1, cval=np.nan)
    inside = np.isfinite(expected)
    assert 0.3 < inside.mean() < 0.95
    assert np.abs(cut.grey - expected)[inside].max() < 0.51
    assert (cut.labels == atlas.labels_at(points)).mean() > 0.999


def test_a_preview_cut_takes_the_nearest_voxels_unless_they_would_show():
    atlas, flat = textured(), flat_section(PLANE)
    nearest = atlas.nearest(atlas.grey, flat(pixel_grid(SIZE, (36, 24))))
    coarse = cut_through(atlas, flat, SIZE, (36, 24), preview=True)
    assert (coarse.grey == nearest)[nearest > 0].mean() > 0.999
    fine, careful = (cut_through(atlas, flat, SIZE, SIZE, preview=h) for h in (True, False))
    assert np.array_equal(fine.grey, careful.grey)


def test_a_cut_follows_the_warp_and_the_pieces_as_points_do():
    atlas = textured()
    target = PLANE.forward(np.array([[165.0, 90.0]]))[0]
    section = Section(
        id="s",
        source=Source(path="s.png"),
        size=SIZE,
        manual=flat_section(PLANE),
        landmarks=[Landmark(source=(150, 100), target=target.tolist())],
        pieces=[
            Piece(
                name="limb",
                outline=[(30, 30), (120, 40), (50, 150)],
                transform=flat_section(PLANE.replace(origin=(10, 0, 0))),
            )
        ],
    )
    cut = cut_through(atlas, section.transform(), SIZE, (150, 100), section.pieces)
    exact = section.map(pixel_grid(SIZE, (150, 100))) / atlas.voxel_um
    assert np.abs(np.moveaxis(cut.voxels, 0, 2) - exact).max() < 0.06


def test_a_cut_that_misses_a_light_atlas_is_light_and_empty():
    atlas = Atlas("light", np.full((4, 5, 6), 250, np.uint8), "light")
    cut = cut_through(atlas, flat_section(PLANE.replace(origin=(9e3, 0, 0))), SIZE)
    assert (cut.grey == 250).all()
    assert cut.outlines.shape == (0, 2, 2)


def test_outlines_lie_on_the_border_in_full_size_pixels():
    x, y = np.moveaxis(pixel_grid((600, 300), (120, 60)), 2, 0)
    segments = outline_segments(np.hypot(x - 200, y - 140) < 100, (600, 300))
    radii = np.hypot(*(segments.reshape(-1, 2) - (200, 140)).T)
    assert np.abs(radii - 100).max() < 2.5
    length = np.linalg.norm(segments[:, 0] - segments[:, 1], axis=1).sum()
    assert length == pytest.approx(2 * np.pi * 100, rel=0.02)  # stairs would be 27% longer
