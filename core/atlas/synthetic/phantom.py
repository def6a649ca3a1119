"""The built-in example: a synthetic mouse embryo, and a stained section of it.

The embryo is drawn from tubes and balls. It resembles a specimen of about ten days, but it is
no anatomical reference. Its structures are the twenty that the atlas paper lists.
"""

import hashlib
from functools import cache

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from ...base.types import Array
from ...geometry.pixels import pixel_grid
from ...geometry.stages import Plane
from ..volume import Atlas
from .phantom_anatomy import STRUCTURES, draw_embryo

NAME = "synthetic_embryo"
SECTION_SIZE = (900, 760)
_VOXEL_UM = 25.0
_SECTION_PIXEL_UM = 5.4
_HAEMATOXYLIN = np.array([0.80, 1.15, 0.42])
_EOSIN = np.array([0.07, 0.62, 0.26])


@cache
def phantom_atlas() -> Atlas:
    """Return the synthetic embryo. Its arrays are shared between callers, and read-only."""
    grey, labels = draw_embryo()
    grey.flags.writeable = labels.flags.writeable = False
    return Atlas(
        name=NAME,
        grey=grey,
        identity=hashlib.sha256(grey.tobytes() + labels.tobytes()).hexdigest()[:32],
        voxel_um=(_VOXEL_UM,) * 3,
        calibrated=True,
        labels=labels,
        structures=STRUCTURES,
        axes="sar",
        version="1.0",
        stage="synthetic, like E10.5",
    )


def example_plane() -> Plane:
    """Return the true plane of the example section: a tilted sagittal cut, rolled by 28°."""
    turn = Rotation.from_euler("zxy", [28, 5, -4], degrees=True)
    down, across = turn.apply(np.eye(3)[:2]) * _SECTION_PIXEL_UM
    centre = np.array([82, 64, 51]) * _VOXEL_UM
    middle_x, middle_y = (np.array(SECTION_SIZE) - 1) / 2
    return Plane.of(np.column_stack([across, down, centre - middle_x * across - middle_y * down]))


def example_section() -> Array:
    """Return the example section as RGB uint8, stained like haematoxylin and eosin."""
    atlas = phantom_atlas()
    rng = np.random.default_rng(1)
    points = example_plane().forward(pixel_grid(SECTION_SIZE).reshape(-1, 2))
    shape = SECTION_SIZE[::-1]
    cut = ndimage.map_coordinates(atlas.grey, points.T / _VOXEL_UM, np.float32, order=1)
    density = ndimage.gaussian_filter(cut.reshape(shape) / 255, 1.2)
    tissue = np.clip((density - 0.12) / 0.1, 0, 1)

    # Nuclei are dots whose number follows the atlas's grey; cytoplasm differs by structure.
    nuclei = ndimage.gaussian_filter((rng.random(shape) < 0.5 * density**2).astype(float), 0.9)
    pink = rng.uniform(0.35, 0.75, len(STRUCTURES) + 1)
    pink[[STRUCTURES.index(STRUCTURES.find(name).id) for name in ("heart", "liver")]] = 1.5
    cytoplasm = ndimage.gaussian_filter(pink[atlas.labels_at(points)].reshape(shape), 3)
    blue = tissue * (1.9 * nuclei + 0.55 * density**2)
    absorbed = blue[..., None] * _HAEMATOXYLIN + (tissue * cytoplasm)[..., None] * _EOSIN
    light = np.array([247, 245, 243]) * np.exp(-absorbed) + rng.normal(0, 1.2, (*shape, 1))
    return np.asarray(light.clip(0, 255), np.uint8)
