"""A section's picture on a mesh that follows its placement, warp and pieces."""

import numpy as np
from skimage.measure import points_in_poly

from ...analysis.reconstruction.doubts import placement_doubt
from ...analysis.tissue import measurable_at, with_tissue
from ...geometry.pixels import pixel_grid
from ...io.images import open_image
from ...project.section import Section
from .meshes import Mesh
from .parts import Sheet

_PICTURE_SIDE = 512
_CELLS, _CELLS_WITH_PIECES = 16, 64


def section_sheet(section: Section) -> Sheet:
    """Read a placed section, and lay its tissue in the atlas."""
    assert section.size is not None
    rgb = open_image(section.source).rgb(_PICTURE_SIDE, None, *section.look)
    rows, columns, _ = rgb.shape
    tissue = measurable_at(with_tissue(section), pixel_grid(section.size, (columns, rows)))
    cells = _CELLS_WITH_PIECES if section.pieces else _CELLS
    places = np.indices((cells + 1, cells + 1))[::-1].reshape(2, -1).T / cells
    pixels = places * section.size - 0.5
    in_cell = (np.arange(rows) * cells // rows)[:, None] * (cells + 1)
    first = np.unique((in_cell + np.arange(columns) * cells // columns)[tissue])
    faces = (first[:, None] + (0, 1, cells + 2, 0, cells + 2, cells + 1)).reshape(-1, 3)
    vertices = section.map(pixels).astype(np.float32)
    kept = np.isfinite(vertices[faces]).all(axis=(1, 2))
    for piece in section.pieces:  # A triangle across a piece's edge would join two planes.
        inside = points_in_poly(pixels, piece.outline)[faces]
        kept &= inside.all(axis=1) | ~inside.any(axis=1)
    return Sheet(
        "section",
        section.source.path.stem,
        section.specimen,
        "sections",
        (150, 150, 150),
        bool(placement_doubt([section])),
        Mesh(np.nan_to_num(vertices), faces[kept]),
        np.dstack([rgb, 255 * tissue.astype(np.uint8)]),
        places,
    )
