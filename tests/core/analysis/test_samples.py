"""The fast grid over a section gives what mapping each of its samples gives."""

from pathlib import Path

import numpy as np
import pytest

from registra.core.analysis.local_status import doubtful_at
from registra.core.analysis.samples import sample_tissue, zones_at
from registra.core.analysis.tissue import measurable_at
from registra.core.data.placement import Piece, Placement
from registra.core.data.source import Source
from registra.core.data.strokes import Stroke
from registra.core.data.verdict import Verdict
from registra.core.geometry.landmarks import Landmark
from registra.core.geometry.pixels import pixel_grid
from registra.core.geometry.sheet import DenseWarp, Sheet, Spline
from registra.core.geometry.stages import PiecewiseAffine, Plane
from registra.core.geometry.transform import flat_section
from registra.core.geometry.trust import LocalTrust
from registra.core.project.section import Section
from registra.core.project.tissue_mask import TissueMask

SIZE = (211, 97)
PLANE = Plane(origin=(901.3, -50.7, 33.1), across=(0.7, 0.4, 6.1), down=(-0.9, 9.3, 0.2))


def spline(rng, height):
    """It covers only a part of the picture, so that some samples lie beyond its grid."""
    return Spline.of(rng.normal(0, height, (4, 7)), (20, 10), (25, 21), height / 100)


def warped_section(seed):
    rng, source = np.random.default_rng(seed), Source(path=Path("absent.png").absolute())
    sheet = Sheet.over(PLANE, spline(rng, 60), PLANE.normal())
    warp = DenseWarp(x=spline(rng, 3), y=spline(rng, 3))
    placement = Placement(
        transform=flat_section(sheet).replace(stages=(warp, sheet)),
        verdict=Verdict(status="ok"),
        trust=LocalTrust(doubt=spline(rng, 2), doubtful_share=0.1),
    )
    mask = TissueMask.of(rng.random((9, 20)) < 0.7, source, None)
    damage = [Stroke(points=[(30, 30), (90, 50)], radius=6)]
    return Section(
        id="a", source=source, size=SIZE, automatic=placement, tissue=mask, damage_strokes=damage
    )


def with_landmark(section):
    pair = Landmark(source=(100, 50), target=section.map([104, 47]).tolist())
    return section.replace(landmarks=[pair])


def with_piece(section):
    piece = Piece(name="a", outline=[(5, 5), (150, 20), (70, 90)], transform=warped_section(9).base)
    return section.replace(pieces=[piece])


def with_triangles(section):
    corners = [(10, 10), (190, 5), (200, 90), (15, 80)]
    warp = PiecewiseAffine(sources=[*corners, (100, 50)], targets=[*corners, (120, 40)])
    return section.replace(manual=flat_section(PLANE).replace(stages=(warp, PLANE)))


@pytest.mark.parametrize("change", [Section.replace, with_landmark, with_piece, with_triangles])
def test_each_sample_has_the_zone_area_and_doubt_of_its_pixel(change, toy_atlas):
    section = change(warped_section(0))
    on_tissue, samples = sample_tissue(section, toy_atlas)
    grid = pixel_grid(SIZE, on_tissue.shape[::-1])
    assert (on_tissue == measurable_at(section, grid)).all()
    pixels, cell = grid[on_tissue], np.divide(SIZE, on_tissue.shape[::-1])
    here = section.map(pixels)
    assert (samples.zones == zones_at(toy_atlas, here)).all()
    assert len(np.unique(samples.zones // 3)) > 2
    assert (samples.is_doubtful == doubtful_at(section, pixels)).all()
    across, down = ((section.map(pixels + 1e-4 * step) - here) / 1e-4 for step in np.diag(cell))
    areas = np.nan_to_num(np.linalg.norm(np.cross(across, down), axis=-1))
    assert np.isclose(samples.areas, areas, rtol=1e-3).mean() > 0.9999  # A few straddle an edge.
