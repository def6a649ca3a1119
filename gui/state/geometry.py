"""How a tab's canvases relate to its item, for the tools and panels that both tabs share."""

from abc import ABC, abstractmethod
from typing import Any, Generic

import numpy as np

from ...core.analysis import annotations
from ...core.base.types import XY, Points
from ...core.geometry.transform import Transform
from ...core.project.annotation import Annotation
from .selection import ItemT, Selection

Surface = tuple[Any, int | None]
"""An annotation's `image` and `bscan`."""


class CanvasGeometry(ABC, Generic[ItemT]):
    """Converts between the canvases, named by their `image`, and the frames of the item on show.

    Attributes
    ----------
    source_image, target_image
        The canvases that show landmarks' sources and targets.
    refusal
        What to tell a user who draws on a canvas that has no `surface`.
    """

    source_image: str
    target_image: str
    refusal = "Draw on the image itself. The shape then appears here too."

    def __init__(self, selection: Selection[ItemT]) -> None:
        self._selection = selection

    @abstractmethod
    def starting_transform(self, item: ItemT) -> Transform | None:
        """Return a rough transform for landmarks to move, where the automatic step gave none."""

    @abstractmethod
    def target_unit(self) -> tuple[float, str]:
        """Return the factor and the unit with which to show a distance in the target frame."""

    @abstractmethod
    def measure(self, annotation: Annotation) -> annotations.Measurement:
        """Return the length or area of one of the item's annotations."""

    @abstractmethod
    def measured_by(self) -> object:
        """Return what measures depend on, besides the item."""

    @abstractmethod
    def describe(self, annotation: Annotation) -> str:
        """Return where an annotation lies."""

    def target_at(self, xy: Points) -> Points:
        """Map (..., 2) positions on the target canvas to the transform's target frame."""
        return xy

    def target_position(self, targets: Points) -> Points:
        """Map points of the transform's target frame to the target canvas."""
        return targets

    def doubtful_spot(self) -> XY | None:
        """Return where, on the source's canvas, the item on show is most in doubt."""
        return None

    def landmark_circle(self, centre: Points, radius: float) -> Points:
        """Return a circle on the target canvas, whose radius is in the target frame's units."""
        angles = np.linspace(0, 2 * np.pi, 49)
        return np.asarray(centre + radius * np.column_stack([np.cos(angles), np.sin(angles)]))

    def surface(self, image: str) -> Surface | None:
        """Return what a shape drawn on a canvas lies on, or None if none can be drawn there."""
        return (image, None) if image == self.source_image else None

    def annotation_paths(self, annotation: Annotation, image: str) -> list[Points]:
        """Return the lines that show an annotation on a canvas: its own, and then its holes'."""
        rings = (
            self.annotation_points(ring, image) for ring in annotations.split_rings(annotation)
        )
        paths = [ring for ring in rings if ring is not None and np.isfinite(ring).all(axis=1).any()]
        is_closed = annotation.shape == "polygon"
        return [np.vstack([path, path[:1]]) for path in paths] if is_closed else paths

    def annotation_points(self, annotation: Annotation, image: str) -> Points | None:
        """Return an annotation's path on a canvas, or None if it does not appear there."""
        item = self._selection.item
        if (annotation.image, annotation.bscan) == self.surface(image):
            return np.array(annotation.points)
        if item and image == self.target_image:
            points = annotations.in_target(item, annotation)
            return None if points is None else self.target_position(points)
        if item and image == self.source_image:
            return annotations.in_source(item, annotation)
        return None
