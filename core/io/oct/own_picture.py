"""The picture that stands for a scan when other images are registered on it."""

import numpy as np

from ...base.types import Size
from ...data.pictures.picture import Picture
from ...data.scan import Scan
from ...geometry.resampling import resize_image
from ...retina.images.projection import project


def picture_of(scan: Scan, size: Size) -> Picture:
    """Return a scan's photograph or localizer, or else its en face image at this size."""
    if own := scan.fundus or scan.localizer or scan.picture:
        return own
    image = scan.en_face if scan.volume is None else project(scan.volume, "rpe")
    assert image is not None
    if scan.volume is not None:
        # Steps in the B-scans' brightness would pass for vessels.
        image = image - np.median(image, axis=1, keepdims=True)
        order = np.argsort(scan.row_positions)
        rows = np.arange(round(scan.row_positions.max()) + 1)
        image = image[
            order[np.interp(rows, scan.row_positions[order], range(len(order))).round().astype(int)]
        ]
    low, high = np.percentile(image, (0.2, 99.8))
    # Black would be taken for the surround of a camera's field.
    shades = np.interp(resize_image(image, size), (low, high + 1e-9), (48, 255))
    return Picture.of_array(shades.astype(np.uint8))
