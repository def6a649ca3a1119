"""An annotation's path in the other views, its size, and the structures that it covers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from ..atlas.structures import Structure
from ..atlas.volume import Atlas
from ..base.types import XY, Array, Points
from ..project.annotation import Annotation
from ..project.eye import Eye
from ..project.item import Item
from ..project.section import Section
from .tissue import measurable_at

if TYPE_CHECKING:
    from ..io.oct import Scan

_PATH_POINTS = 240
_AREA_SAMPLES = 96
_CAVEATS = {"atlas": " in the atlas", "disc": " (rough)"}


@dataclass(frozen=True)
class Measurement:
    """A line's length, or a polygon's perimeter and area.

    Attributes
    ----------
    unit
        `µm`, or `px` where no scale is known. An area is in its square.
    scale_from
        What gave the scale: the `specimen`, the `atlas`, or an eye's source. Empty for pixels.
    """

    length: float | None = None
    area: float | None = None
    unit: str = "px"
    scale_from: str = ""

    def __str__(self) -> str:
        value, power = (self.length, 1) if self.area is None else (self.area, 2)
        if value is None:
            return ""
        unit = self.unit
        if unit == "µm" and value >= (1e3, 1e5)[power - 1]:
            value, unit = value / 1000**power, "mm"
        number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        return f"{number} {unit}{'²' * (power - 1)}{_CAVEATS.get(self.scale_from, '')}"


def outline(annotation: Annotation) -> Points:
    """Return points close enough together to follow a warp. A polygon's are a closed ring."""
    corners = np.array(annotation.points, float)
    if annotation.shape == "point" or len(corners) == 1:
        return corners
    if annotation.shape == "polygon":
        corners = np.vstack([corners, corners[:1]])
    edges = np.diff(corners, axis=0)
    lengths = np.linalg.norm(edges, axis=1)
    counts = np.ceil(_PATH_POINTS * lengths / (lengths.sum() or 1)).astype(int)
    edge = np.repeat(np.arange(len(edges)), counts)
    shares = (np.arange(len(edge)) - (counts.cumsum() - counts)[edge]) / counts[edge]
    return np.vstack([corners[edge] + shares[:, None] * edges[edge], corners[-1:]])


def split_rings(annotation: Annotation) -> list[Annotation]:
    """Return the shape without its holes, and then each hole as a polygon of its own."""
    if not annotation.holes:
        return [annotation]
    rings = (annotation.points, *annotation.holes)
    return [annotation.model_copy(update={"points": ring, "holes": ()}) for ring in rings]


def rings(annotation: Annotation) -> list[Points]:
    """Return the shape's `outline`, and then that of each hole."""
    return [outline(ring) for ring in split_rings(annotation)]


def join_paths(paths: Sequence[Points]) -> Points:
    """Return paths as one, with a row of NaN where the pen lifts."""
    gap = np.full((1, paths[0].shape[1]), np.nan)
    return np.vstack([part for path in paths for part in (gap, path)][1:])


def in_source(item: Item, annotation: Annotation) -> Points | None:
    """Return the outline in section pixels, or as A-scans and B-scans. NaN marks no result."""
    points = outline(annotation)
    if annotation.image == "bscan":
        return np.column_stack([points[:, 0], np.full(len(points), annotation.bscan or 0)])
    if annotation.image != "fundus":
        return points
    transform = item.transform()
    return transform.inverse()(points) if transform else None


def in_target(item: Item, annotation: Annotation) -> Points | None:
    """Return the outline in atlas micrometres or fundus pixels. NaN marks no result."""
    if annotation.image == "fundus":
        return outline(annotation)
    points = in_source(item, annotation)
    return None if points is None or item.transform() is None else item.map(points)


def on_bscan(eye: Eye, annotation: Annotation, bscan: int) -> list[tuple[float, float]]:
    """Return the first and last A-scan of each stretch of a B-scan that a flat shape meets."""
    points = in_source(eye, annotation)
    if points is None or annotation.image == "bscan":
        return []
    x, y = (points - (0, bscan)).T
    if annotation.shape == "point":
        return [(at, at) for at in x[np.abs(y) <= 0.5].tolist()]
    crossings = _crossings(points, bscan)
    for hole in split_rings(annotation)[1:]:
        if (ring := in_source(eye, hole)) is not None and np.isfinite(ring).all():
            crossings = sorted(crossings + _crossings(ring, bscan))
    if annotation.shape == "polygon" and np.isfinite(y).all():
        return list(zip(crossings[::2], crossings[1::2], strict=True))
    if not crossings and (near := x[np.abs(y) <= 0.5]).size:
        return [(float(near.min()), float(near.max()))]
    return [(at, at) for at in crossings]


def measure(
    item: Item, annotation: Annotation, atlas: Atlas | None = None, scan: "Scan | None" = None
) -> Measurement:
    """Measure in micrometres where anything gives a scale, and else in the image's pixels."""
    if annotation.shape == "point":
        return Measurement()
    if annotation.holes:
        whole, *holes = (measure(item, ring, atlas, scan) for ring in split_rings(annotation))
        length = sum(each.length or 0 for each in (whole, *holes))
        area = (whole.area or 0) - sum(each.area or 0 for each in holes)
        return Measurement(length, max(area, 0), whole.unit, whole.scale_from)
    if annotation.shape == "extent":  # Only its width counts, at whatever depths it was drawn.
        annotation = annotation.replace(points=[(x, 0) for x, _ in annotation.points])
    points, scale_from = None, ""
    if isinstance(item, Eye):
        points, scale_from = _measured_on_retina(item, annotation, scan)
    elif item.source_pixel_um:
        points, scale_from = outline(annotation) * item.source_pixel_um, "specimen"
    elif atlas and atlas.calibrated and (transform := item.transform()):
        # Pieces are ignored, or a shape across two planes would include the jump between them.
        points, scale_from = transform(outline(annotation)), "atlas"
    if points is None or not np.isfinite(points).all():
        points, scale_from = outline(annotation), ""
    length = float(np.linalg.norm(np.diff(points, axis=0), axis=1).sum())
    enclosed = _area(points) if annotation.shape == "polygon" else None
    return Measurement(length, enclosed, "µm" if scale_from else "px", scale_from)


def structures(
    section: Section, annotation: Annotation, atlas: Atlas
) -> list[tuple[Structure, float]]:
    """Return the structures under a shape, each with its share of it, largest first.

    Glass and damage count for no structure. A point has its structure even off the tissue.
    """
    points = outline(annotation)
    if annotation.shape == "polygon" and len(
        inside := _interior(np.array(annotation.points), annotation.holes)
    ):
        points = inside
    kept = points if annotation.shape == "point" else points[measurable_at(section, points)]
    indices, counts = np.unique(atlas.labels_at(section.map(kept)), return_counts=True)
    found = [
        (structure, count / len(points))
        for index, count in zip(indices.tolist(), counts.tolist(), strict=True)
        if (structure := atlas.structures.at(index))
    ]
    return sorted(found, key=lambda pair: -pair[1])


def structures_text(found: list[tuple[Structure, float]], most: int | None = None) -> str:
    """Name structures with their shares: `Liver 80%; Heart 20%`."""
    if len(found) == 1 and found[0][1] == 1:
        return found[0][0].name
    parts = [f"{s.name} {f'{share:.0%}' if share >= 0.005 else '<1%'}" for s, share in found[:most]]
    left_out = len(found) - len(parts)
    return "; ".join(parts) + (f"; and {left_out} more" if left_out else "")


def _crossings(path: Points, bscan: int) -> list[float]:
    """Return the A-scans at which a path crosses a B-scan, in order."""
    x, y = (path - (0, bscan)).T
    edges = np.flatnonzero((y[:-1] <= 0) & (y[1:] > 0) | (y[:-1] > 0) & (y[1:] <= 0))
    return sorted((x[edges] - y[edges] * np.diff(x)[edges] / np.diff(y)[edges]).tolist())


def ascan_scale(eye: Eye, scan: "Scan", bscan: int) -> tuple[float | None, str]:
    """Return the µm between a B-scan's A-scans by the eye's one scale, and what gave that."""
    own_um, track = (
        scan.ascan_um(eye.scan_mm),
        np.linspace((0, bscan), (scan.size[0] - 1, bscan), 33),
    )
    if scan.pattern != "raster" or (on_plane := eye.to_um(track, eye.own_key)) is None:
        return own_um, "scan"
    points, source = on_plane
    # A scan knows its own shape best, so it is only enlarged to the eye's scale.
    if own_um and (shared := eye.fundus_um) and (alone := eye.alone().fundus_um):
        return own_um * shared / alone, source
    return float(np.linalg.norm(np.diff(points, axis=0), axis=1).sum()) / (scan.size[0] - 1), source


def _measured_on_retina(
    eye: Eye, annotation: Annotation, scan: "Scan | None"
) -> tuple[Points | None, str]:
    """Return a shape's outline in µm, and what gave the scale."""
    points = outline(annotation)
    if annotation.image != "bscan":
        key = eye.photograph_key if annotation.image == "fundus" else eye.own_key
        is_flat = annotation.image == "fundus" or scan is None or scan.pattern == "raster"
        on_plane = eye.to_um(points, key) if is_flat else None
        return on_plane or (_on_retina_um(eye, annotation, scan), "scan")
    ascan_um, source = ascan_scale(eye, scan, annotation.bscan or 0) if scan else (None, "")
    depth_um = eye.depth_um or (scan.depth_um if scan else None)
    if annotation.shape == "extent":
        depth_um = ascan_um
    return points * (ascan_um, depth_um) if ascan_um and depth_um else None, source


def _on_retina_um(eye: Eye, annotation: Annotation, scan: "Scan | None") -> Points | None:
    """Measure a flat shape by what the image alone knows."""
    points = outline(annotation)
    if annotation.image == "en_face" and scan:
        if scan.pattern != "raster":
            return None
        if scan.pixel_um(eye.scan_mm):
            return _on_scan_um(eye, points, scan)
    mapped, fundus_um = in_target(eye, annotation), eye.uniform_fundus_um
    if fundus_um is None and annotation.image == "fundus" and scan:
        # A widefield photograph's scale varies, so a shape is measured only on the scan.
        on_scan = in_source(eye, annotation)
        if on_scan is None or not (np.abs((on_scan + 0.5) / scan.size - 0.5) <= 0.5).all():
            return None
        return _on_scan_um(eye, on_scan, scan)
    return None if mapped is None or fundus_um is None else mapped * fundus_um


def _on_scan_um(eye: Eye, points: Points, scan: "Scan") -> Points | None:
    rows, pixel_um = np.arange(scan.size[1]), scan.pixel_um(eye.scan_mm)
    points[:, 1] += np.interp(points[:, 1], rows, scan.row_positions - rows)
    return points * pixel_um if pixel_um and scan.pattern == "raster" else None


def _area(ring: Points) -> float:
    """Return the area within a closed 2D or 3D outline. One that crosses itself is sampled."""
    centred = ring - ring.mean(axis=0)
    flat = centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T
    if flat.shape[1] < 2:
        return 0.0
    x, y = flat.T
    exact = abs(float(x[:-1] @ y[1:] - x[1:] @ y[:-1])) / 2
    sampled = _sampled_area(flat.astype(float).tobytes())
    return sampled if sampled > 1.1 * exact else exact


@lru_cache(maxsize=256)  # The window lists every outline's area again after each edit.
def _sampled_area(corners: bytes) -> float:
    flat = np.frombuffer(corners).reshape(-1, 2)
    return len(_interior(flat)) * float(np.ptp(flat, axis=0).prod()) / _AREA_SAMPLES**2


def _interior(corners: Array, holes: Sequence[Sequence[XY]] = ()) -> Points:
    from skimage.measure import points_in_poly

    shares = (np.indices((_AREA_SAMPLES, _AREA_SAMPLES)).reshape(2, -1).T + 0.5) / _AREA_SAMPLES
    grid = corners.min(axis=0) + shares * np.ptp(corners, axis=0)
    for hole in holes:
        grid = grid[~points_in_poly(grid, hole)]
    return np.asarray(grid[points_in_poly(grid, corners)])
