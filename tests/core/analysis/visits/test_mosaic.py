"""Synthetic fields, cut from one photograph under known transforms and lighting."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import data

from registra.core.analysis.visits.difference import Difference
from registra.core.analysis.visits.grid import Grid
from registra.core.analysis.visits.mosaic import Mosaic
from registra.core.analysis.visits.placing import FieldPicture, Placed
from registra.core.base.errors import RegistraError
from registra.core.geometry.pixels import pixel_grid, rotation
from registra.core.geometry.resampling import interpolate_at

SIZE = (360, 300)
MIDDLE = np.array([179.5, 149.5])


@pytest.fixture(scope="module")
def retina():
    return ndimage.gaussian_filter(data.retina().astype(np.float32), (1.5, 1.5, 0))


def seen_at(retina, points):
    return np.dstack([interpolate_at(retina[..., channel], points) for channel in range(3)])


def photographed(retina, centre, degrees=0, scale=2.0, light=lambda pixels, at: pixels):
    """A round field on black. Its frame is the whole photograph's pixels."""
    linear = scale * rotation(np.radians(degrees))

    def to_frame(points):
        return (points - MIDDLE) @ linear.T + centre

    def from_frame(points):
        return (points - centre) @ np.linalg.inv(linear).T + MIDDLE

    at = pixel_grid(SIZE)
    pixels = light(seen_at(retina, to_frame(at)), (at - MIDDLE) / 140)
    pixels = pixels * (np.linalg.norm(at - MIDDLE, axis=2) < 140)[..., None]
    picture = FieldPicture.of(np.clip(pixels + 0.5, 0, 255).astype(np.uint8), SIZE)
    return Placed(picture, to_frame, from_frame)


@pytest.mark.parametrize("step", [0.4, 2, 7])
def test_a_point_lands_where_its_transform_puts_it(step):
    at, spot = pixel_grid((300, 200)), np.array([170.0, 60.0])
    pixels = 250 * np.exp(-np.square(at - spot).sum(axis=2) / 200)
    linear = rotation(0.4) * (1.3, 0.8)
    reduced = pixels.reshape(100, 2, 150, 2).mean(axis=(1, 3)).astype(np.uint8)
    placed = Placed(
        FieldPicture.of(reduced, (300, 200), np.ones((2, 2), bool)),
        lambda points: points @ linear.T - 90,
        lambda points: (points + 90) @ np.linalg.inv(linear).T,
    )
    grid = Grid.around(placed.bounds, np.ptp(placed.bounds, axis=0).max() / step)
    weights = Mosaic.of([placed]).render(grid)[..., :1].astype(float)
    found = (grid.points() * weights).sum(axis=(0, 1)) / weights.sum()
    assert found == pytest.approx(placed.to_frame(spot), abs=0.1)


def test_fields_join_with_no_surround_and_no_step(retina):
    centres = np.array([(560, 700), (860, 640)])
    first = photographed(retina, centres[0])
    second = photographed(retina, centres[1], 12, light=lambda pixels, at: 0.6 * pixels)
    mosaic = Mosaic.of([first, second])
    grid = Grid.around(mosaic.bounds, 400)
    pixels, points = mosaic.render(grid), grid.points()
    nearest = np.linalg.norm(points[..., None, :] - centres, axis=-1).min(axis=-1)
    assert pixels[nearest < 268, 3].all()
    assert not pixels[nearest > 282].any()
    errors = np.abs(pixels[..., :3] - seen_at(retina, points))[pixels[..., 3] > 0]
    assert np.percentile(errors, 99) < 8  # Unmatched, the second field is 80 too dark.
    assert errors.max() < 25


def test_a_zoomed_part_has_the_brightness_of_the_whole(retina):
    dim = photographed(retina, (860, 640), light=lambda pixels, at: 0.6 * pixels)
    mosaic = Mosaic.of([photographed(retina, (560, 700)), dim])
    whole, part = Grid(300, 400, 2, (400, 280)), Grid(900, 600, 2, (60, 50))
    apart = mosaic.render(whole)[100:150, 300:360].astype(int) - mosaic.render(part)
    assert np.abs(apart).max() <= 1


def test_only_a_new_lesion_differs_under_other_lighting(retina):
    def relit(pixels, at):
        return 255 * (pixels / 255) ** 0.8 * (0.75 + 0.15 * at[..., :1] - 0.15 * at[..., 1:] ** 2)

    lesion = np.linalg.norm(pixel_grid((1411, 1411)) - (760, 650), axis=2) < 70
    earlier = photographed(retina, (700, 700))
    later = photographed(retina * (1 - 0.4 * lesion[..., None]), (720, 680), -7, 2.2, relit)
    difference = Difference.of(Mosaic.of([earlier]), Mosaic.of([later]))
    grid = Grid.around(difference.bounds, 280)
    change, distance = difference.render(grid), np.linalg.norm(grid.points() - (760, 650), axis=2)
    assert difference.verdict.status == "ok"
    assert np.nanpercentile(np.abs(change[distance > 85]), 95) < 4
    assert np.median(change[distance < 60]) == pytest.approx(-46, abs=8)


def test_matching_does_not_run_wild_beyond_what_two_visits_share(retina):
    def vignetted(pixels, at):
        return pixels * (1 - 0.3 * np.square(at).sum(axis=2, keepdims=True) ** 2)

    earlier = Mosaic.of([photographed(retina, (560, 600), light=vignetted)])
    later = Mosaic.of([photographed(retina, (780, 800))])
    grid = Grid.around(later.bounds, 140)
    plain, matched = later.render(grid), later.matched_to(earlier).render(grid)
    gains = matched[plain[..., 3] > 0, 1] / plain[plain[..., 3] > 0, 1]
    assert gains.min() > 0.55 and gains.max() < 1.2


def test_unlike_pictures_are_doubted_and_distant_ones_refused(retina):
    first = Mosaic.of([photographed(retina, (450, 700), scale=1.5)])
    negative = photographed(retina, (450, 700), light=lambda pixels, at: 280 - pixels)
    assert Difference.of(first, Mosaic.of([negative])).verdict.status == "check"
    with pytest.raises(RegistraError, match="different parts"):
        Difference.of(first, Mosaic.of([photographed(retina, (1000, 700), scale=1.5)]))


def test_a_map_that_is_undefined_outside_the_picture_loses_no_edge():
    def from_frame(points):
        return np.where(((points >= 0) & (points <= 99)).all(-1, keepdims=True), points, np.nan)

    picture = FieldPicture.of(np.full((100, 100), 90, np.uint8), (100, 100), np.ones((2, 2), bool))
    pixels = Mosaic.of([Placed(picture, lambda points: points, from_frame)]).render(
        Grid(-10.5, -10.5, 1, (120, 120))
    )
    assert (pixels[..., 3] > 0).sum() == 100 * 100
