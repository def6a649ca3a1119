"""A scan and a photograph at working scale, with square pixels, dark vessels and a vessel map."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from scipy import ndimage
from skimage.measure import points_in_poly

from ...base.types import XY, Array, Mask, Points, Size
from ...data.pictures.picture import Picture
from ...data.strokes import Stroke, painted
from ...geometry.pixels import pixel_grid, resizing, scaled_size
from ...geometry.resampling import interpolate_at, resize_image
from ...geometry.stages import Affine, RowShift
from ..vessels.centrelines import Centrelines, VesselIndex
from ..vessels.network import UNet
from ..vessels.segmentation import clarity, dark_vessels, polarity, working_zoom
from .field import field_diameter, field_mask, vessel_channel

_READ_SIDE = 1280
_HAZY = 0.03  # below this clarity, vessels show better at a smaller scale
_THIN_TRUNK = 0.0058  # of the field's diameter
_LEAST_WIDEFIELD_PX = 560
_LONGEST_GAP = 0.06  # of the scan's height: across a longer gap, vessels would be invented


@dataclass(frozen=True, eq=False)
class WorkingImage:
    """An image as the registration sees it.

    Attributes
    ----------
    full_size
        The size of the photograph, or the scan's A-scans and B-scans.
    scaling
        From full-size pixels, with the gaps between B-scans opened, to the working image's.
    positions
        Where each B-scan lies, in steps. None for a photograph.
    polarity
        -1 for a picture whose vessels were bright.
    """

    image: Array
    field: Mask
    probability: Array
    full_size: Size
    scaling: Affine
    positions: Array | None = None
    polarity: int = 1

    @classmethod
    def of_picture(cls, picture: Picture, network: UNet) -> Self:
        """Prepare a photograph, an infrared picture or an angiogram."""
        pixels = picture.read(max_side=_READ_SIDE)
        field = field_mask(pixels)
        size = scaled_size(field.shape[::-1], working_zoom(field, network))
        field = resize_image(field, size) > 0.9
        image = resize_image(vessel_channel(pixels), size)
        # In colour, vessels are nearly always dark, and a clear map is proof enough.
        probability = dark_vessels(image, field, network) if picture.is_colour else 0 * image
        sign = 1
        if clarity(probability) < _HAZY * field.mean():
            sign = polarity(image, field, network)
            image *= sign
            probability = dark_vessels(image, field, network)
        if clarity(probability) < _HAZY * field.mean():
            small = scaled_size(size, 0.7)
            coarse = dark_vessels(
                resize_image(image, small), resize_image(field, small) > 0.9, network
            )
            probability = np.maximum(probability, resize_image(coarse, size))
        return cls(
            image, field, probability, picture.size, resizing(picture.size, size), polarity=sign
        )

    @classmethod
    def of_en_face(
        cls, en_face: Array, field: Mask, positions: Array, size: Size, network: UNet
    ) -> Self:
        """Prepare a (B-scan, A-scan) image with dark vessels, bridging its missing B-scans."""
        scaling = resizing((en_face.shape[1], positions.max() + 1), size)
        present = np.flatnonzero(field.any(axis=1)) if field.any() else np.arange(len(field))
        present = present[np.argsort(positions[present])]
        # Where B-scans are denser than the working rows, averaging them reduces the speckle.
        fine = size[1] * max(1, int(np.ceil(len(positions) / size[1])))
        y = (np.arange(fine) + 0.5) * (positions.max() + 1) / fine - 0.5
        row = np.interp(y, positions[present], np.arange(len(present)))
        before, after = present[np.floor(row).astype(int)], present[np.ceil(row).astype(int)]
        share = (row % 1)[:, None]
        image = resize_image((1 - share) * en_face[before] + share * en_face[after], size)
        to_nearest = np.minimum(abs(y - positions[before]), abs(y - positions[after]))
        bridged = to_nearest <= max(1, _LONGEST_GAP / 2 * positions.max())
        inside = resize_image(field[before] & field[after] & bridged[:, None], size) > 0.9
        probability = dark_vessels(image, inside, network)
        return cls(image, inside, probability, en_face.shape[::-1], scaling, positions)

    @property
    def size(self) -> Size:
        """The working image's own width and height."""
        return self.image.shape[1], self.image.shape[0]

    @property
    def rows(self) -> Array:
        """The working image's y of each B-scan."""
        assert self.positions is not None
        return self.scaling.forward(np.column_stack([self.positions, self.positions]))[:, 1]

    @cached_property
    def gaps(self) -> RowShift:
        """The stage that opens the gaps between B-scans."""
        assert self.positions is not None
        return RowShift.to_positions(self.positions)

    @cached_property
    def lines(self) -> Centrelines:
        """The vessels' centrelines. Between B-scans they are guesses, and weigh less."""
        lines = Centrelines.of(self.probability, self.field)
        if self.positions is None or not len(lines):
            return lines
        rows, y = np.sort(self.rows), lines.points[:, 1]
        nearest = rows[np.rint(np.interp(y, rows, np.arange(len(rows)))).astype(int)]
        return replace(lines, weights=lines.weights / (1 + np.square((y - nearest) / 3)))

    @cached_property
    def index(self) -> VesselIndex:
        """The look-up of the nearest vessel."""
        return VesselIndex(self.lines, self.field)

    @cached_property
    def centre(self) -> XY:
        """The middle of the field, in full-size pixels."""
        x, y = self.to_full(np.array([ndimage.center_of_mass(self.field)[::-1]]))[0].tolist()
        return x, y

    @cached_property
    def is_widefield(self) -> bool:
        """Whether even the widest vessels are so thin that the field may span over 100 degrees."""
        lines, diameter = self.lines, field_diameter(self.field)
        if not len(lines) or diameter < _LEAST_WIDEFIELD_PX:
            return False
        # Eyelashes pass for wide vessels, but they stay near the rim.
        away = np.linalg.norm(lines.points - self.from_full(np.array([self.centre])), axis=1)
        widths = lines.widths[(away < 0.25 * diameter) & (lines.weights > 0.3)]
        return len(widths) > 200 and bool(np.percentile(widths, 97) < _THIN_TRUNK * diameter)

    def covers(self, points: Points) -> Mask:
        """Return which of (n, 2) full-size pixels lie in the field."""
        return np.asarray(interpolate_at(self.field, self.from_full(points), 0) > 0.5)

    def as_scan(self) -> Self:
        """Return a picture's working image in the role of the scan."""
        return replace(self, positions=np.arange(self.full_size[1], dtype=float))

    def from_full(self, points: Points) -> Points:
        """Map (n, 2) full-size pixels to the working image's."""
        if self.positions is not None:
            points = self.gaps.forward(points)
        return self.scaling.forward(points)

    def to_full(self, points: Points) -> Points:
        """Map (n, 2) of the working image's pixels to full-size ones."""
        points = self.scaling.backward(points)
        if self.positions is not None:
            points = self.gaps.backward(points)
        return points

    def on_full(self, layer: Array) -> Array:
        """Return a working layer stretched evenly over the full-size image, gaps closed."""
        grid = pixel_grid(self.full_size, self.size)
        return interpolate_at(layer, self.from_full(grid.reshape(-1, 2)).reshape(grid.shape))

    def with_strokes(self, strokes: Sequence[Stroke]) -> Self:
        """Return the working image with vessels painted in or erased."""
        if not strokes:
            return self
        grid = pixel_grid(self.size)
        even = resizing(self.full_size, self.size).forward(self.to_full(grid.reshape(-1, 2)))
        added, kept = (
            interpolate_at(painted(blank, strokes, self.full_size), even.reshape(grid.shape))
            for blank in (np.zeros_like(self.field), np.ones_like(self.field))
        )
        return replace(self, probability=np.clip(self.probability, added, kept))

    def without(self, outlines: Sequence[Sequence[XY]]) -> Self:
        """Return a copy with the areas inside full-size outlines cut out of its field."""
        if not outlines:
            return self
        field = self.field.copy()
        grid = pixel_grid(self.size)
        for outline in (self.from_full(np.array(o, float)) for o in outlines if len(o) > 2):
            near = ((grid >= outline.min(axis=0)) & (grid <= outline.max(axis=0))).all(axis=2)
            field[near] &= ~points_in_poly(grid[near], outline)
        return replace(self, field=field, probability=self.probability * field)


prepare_picture = lru_cache(maxsize=4)(WorkingImage.of_picture)
