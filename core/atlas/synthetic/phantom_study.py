"""A synthetic study in the synthetic embryo: two groups of animals, with cells planted in them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ...base.types import Array, Points
from ...geometry.pixels import pixel_grid
from ...geometry.resampling import resize_image
from ...geometry.stages import Plane
from ..volume import Atlas

GROUPS = ("control", "treated")
CHANNELS = ("nuclei", "c-Fos")
SIZE = (640, 760)
PIXEL_UM = 6.0
CELL_UM = 24.0
CELLS_PER_MM2 = 100
EFFECTS = {"hindbrain": 3.0, "heart": 0.3}
"""How many times as dense the treated group's cells are. Elsewhere the groups are alike."""
_ANIMALS_A_GROUP = 4
_DEPTHS_UM = (1010, 1270)
_ANIMALS_SPREAD = 0.08
_SPACING = 6  # Cells lie on a grid this many pixels wide, so that few of them touch.


@dataclass(frozen=True, eq=False)
class PlantedSection:
    """A section's (channel, row, column) uint8 picture, its true plane and its cells' pixels."""

    group: str
    specimen: str
    number: int
    pixels: Array
    plane: Plane
    cells: Points


def planted_sections(atlas: Atlas) -> Iterator[PlantedSection]:
    """Yield the study's sections, animal by animal. They are the same every time."""
    rng = np.random.default_rng(4)
    for group in GROUPS:
        density = np.full(len(atlas.structures) + 1, float(CELLS_PER_MM2))
        for name, factor in EFFECTS.items() if group == "treated" else ():
            density[atlas.structures.covered_by([atlas.structures.find(name).id])] *= factor
        for animal in range(1, _ANIMALS_A_GROUP + 1):
            own = density * rng.lognormal(0, _ANIMALS_SPREAD)
            tilt = rng.uniform(-2, 2, 2)
            for number, depth in enumerate(_DEPTHS_UM, 1):
                plane = _sagittal_plane(atlas, depth + rng.uniform(-25, 25), tilt, rng)
                pixels, cells = _draw_section(atlas, plane, own, rng)
                yield PlantedSection(group, f"{group}-{animal}", number, pixels, plane, cells)


def _sagittal_plane(atlas: Atlas, depth_um: float, tilt: Array, rng: np.random.Generator) -> Plane:
    turn = Rotation.from_euler("zxy", [rng.uniform(-8, 8), *tilt], degrees=True)
    down, across = turn.apply(np.eye(3)[:2]) * PIXEL_UM
    centre = np.array([*atlas.centre_um[:2], depth_um])
    return Plane.of(
        np.column_stack([across, down, centre - (SIZE[0] * across + SIZE[1] * down) / 2])
    )


def _draw_section(
    atlas: Atlas, plane: Plane, density: Array, rng: np.random.Generator
) -> tuple[Array, Points]:
    samples = SIZE[0] // 3, SIZE[1] // 3
    voxels = plane.forward(pixel_grid(SIZE, samples).reshape(-1, 2)) / atlas.voxel_um
    cut = ndimage.map_coordinates(atlas.grey, voxels.T, np.float32, order=1) / 255
    grey = resize_image(cut.reshape(samples[::-1]), SIZE)
    tissue = np.clip((grey - 0.12) / 0.1, 0, 1)

    sites = np.mgrid[2 : SIZE[0] - 2 : _SPACING, 2 : SIZE[1] - 2 : _SPACING].reshape(2, -1).T
    sites += rng.integers(-1, 2, sites.shape)
    labels = atlas.labels_at(plane.forward(sites.astype(float)))
    chance = density[labels] * (_SPACING * PIXEL_UM / 1000) ** 2
    cells = sites[(rng.random(len(sites)) < chance) & (tissue[sites[:, 1], sites[:, 0]] == 1)]
    spots = np.zeros(grey.shape, np.float32)
    spots[cells[:, 1], cells[:, 0]] = rng.uniform(130, 200, len(cells))
    sigma = CELL_UM / PIXEL_UM / 3.2
    spots = ndimage.gaussian_filter(spots, sigma) * 2 * np.pi * sigma**2

    noise = rng.standard_normal((2, *grey.shape), np.float32) * tissue
    channels = np.stack([230 * tissue * grey, 25 * tissue + spots]) + 3 * noise + 4
    return channels.clip(0, 255).astype(np.uint8), cells.astype(float)
