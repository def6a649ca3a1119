"""Points in QuPath's GeoJSON, and in ImageJ's ROI and Cell Counter files."""

import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from roifile import ROI_TYPE, ImagejRoi

from ...base.errors import InputError
from ...base.types import XY, Array
from ..tables.workbooks import check_unzipped_size
from ..text import read_json, read_xml
from .point_set import Planes, PointSet

_COLUMNS = ("x", "y", "class", "name")
_Row = tuple[float, float, str, str, int]
"""Those columns, then the plane of the stack, counted from 1."""
_CELLFINDERS_IMAGE = "placeholder.tif"  # cellfinder writes this name whatever the image was.
AREA_ROIS = (ROI_TYPE.POLYGON, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED)


def geojson_points(path: Path) -> PointSet:
    """Read points, and the centroids of cells. The outlines of annotations are not cells."""
    rows: list[_Row] = []

    def take(entry: dict[str, Any]) -> dict[str, Any] | None:
        # Each feature is dropped as it is parsed: a slide's outlines would fill the memory.
        if "geometry" not in entry:
            return entry
        rows.extend(_feature_rows(entry))
        return None

    content = read_json(path, take)
    if isinstance(content, dict):
        rows += _feature_rows({"geometry": content})
    if not rows:
        raise InputError(path, "it holds no points or cells. Outlines of regions do not count.")
    return _point_set(path, rows, "z plane")


def roi_points(path: Path) -> PointSet:
    """Read every point of ImageJ's point selections, and the centroid of each area selection."""
    rows = [row for content in roi_files(path) for row in _roi_rows(ImagejRoi.frombytes(content))]
    if not rows:
        raise InputError(path, "it holds no point or area selections.")
    return _point_set(path, rows, "stack position")


def cell_counter_points(path: Path) -> PointSet:
    """Read the markers of ImageJ's Cell Counter or of cellfinder, whose types are the classes."""
    root = read_xml(path)
    if root.tag != "CellCounter_Marker_File":
        raise InputError(path, "it is not a file from ImageJ's Cell Counter.")
    rows: list[_Row] = []
    for kind in root.iter("Marker_Type"):
        name = kind.findtext("Name", "").strip() or f"Type {kind.findtext('Type', '').strip()}"
        for marker in kind.iter("Marker"):
            x, y = (float(marker.findtext(f"Marker{axis}", "")) for axis in "XY")
            rows.append((x, y, name, "", round(float(marker.findtext("MarkerZ") or 1))))
    points = _point_set(path, rows, "MarkerZ")
    image = root.findtext("Image_Properties/Image_Filename", "").strip()
    if image == _CELLFINDERS_IMAGE:
        return replace(points, planes=points.planes and replace(points.planes, kind="numbered"))
    return replace(points, files=[image] * len(rows) if image else None)


def _point_set(path: Path, rows: list[_Row], plane_name: str) -> PointSet:
    xy = np.array([row[:2] for row in rows], float).reshape(-1, 2)
    planes = Planes.of(plane_name, np.array([row[4] for row in rows], float))
    return PointSet(
        path=path,
        xy=np.where(np.isfinite(xy), xy, np.nan),
        columns=_COLUMNS + ("z",) * bool(planes),
        rows=lambda: rows if planes else (row[:4] for row in rows),
        classes=[row[2] for row in rows],
        planes=planes,
        in_whole_file=True,
    )


def _feature_rows(feature: dict[str, Any]) -> list[_Row]:
    properties = feature.get("properties") or {}
    kind = properties.get("objectType") or properties.get("object_type") or feature.get("id")
    is_region = any(word in str(kind).lower() for word in ("annotation", "root", "tile", "tma"))
    geometry = feature["geometry"] or {}
    found = _positions(geometry, with_areas=not is_region)
    plane = int((geometry.get("plane") or {}).get("z", 0)) + 1
    # QuPath's pixel (0, 0) runs from 0 to 1.
    name = str(properties.get("name") or "")
    return [(x - 0.5, y - 0.5, class_in(properties), name, plane) for x, y in found]


def class_in(properties: dict[str, Any]) -> str:
    classification = properties.get("classification") or properties.get("class") or ""
    if isinstance(classification, dict):
        return str(classification.get("name") or ": ".join(classification.get("names", ())))
    return str(classification)


def _positions(geometry: dict[str, Any], with_areas: bool) -> list[XY]:
    kind, coordinates = geometry.get("type"), geometry.get("coordinates", [])
    if kind in ("Point", "MultiPoint"):
        points = [coordinates] if kind == "Point" else coordinates
        return [(float(point[0]), float(point[1])) for point in points]
    if kind == "GeometryCollection":
        return [xy for part in geometry["geometries"] for xy in _positions(part, with_areas)]
    if kind in ("Polygon", "MultiPolygon") and with_areas:
        polygons = [coordinates] if kind == "Polygon" else coordinates
        rings = [np.array(ring, float)[:, :2] for polygon in polygons for ring in polygon]
        holes = [index > 0 for polygon in polygons for index in range(len(polygon))]
        return [_centroid(rings, holes)]
    return []


def _centroid(rings: Sequence[Array], holes: Sequence[bool]) -> XY:
    """Return the centre of an area, which the mean of unevenly spaced corners is not."""
    origin, area, moment = rings[0][0], 0.0, np.zeros(2)
    for ring, is_hole in zip(rings, holes, strict=True):
        here = ring - origin
        after = np.concatenate([here[1:], here[:1]])
        twice_areas = here[:, 0] * after[:, 1] - here[:, 1] * after[:, 0]
        twice_areas *= np.sign(twice_areas.sum()) * (-1 if is_hole else 1)
        area, moment = area + twice_areas.sum(), moment + twice_areas @ (here + after) / 3
    x, y = origin + moment / area if area > 1e-9 else rings[0].mean(axis=0)
    return float(x), float(y)


def roi_files(path: Path) -> Iterator[bytes]:
    if path.suffix.lower() != ".zip":
        yield path.read_bytes()
        return
    with zipfile.ZipFile(path) as archive:
        check_unzipped_size(path, archive)
        for name in archive.namelist():
            if name.lower().endswith(".roi") and not Path(name).name.startswith("._"):
                yield archive.read(name)


def _roi_rows(roi: ImagejRoi) -> list[_Row]:
    plane = roi.z_position or roi.position
    if roi.roitype == ROI_TYPE.POINT:
        # ImageJ puts points at pixel centres, as Registra does, and outlines at pixel corners.
        points = np.asarray(roi.coordinates(), float).tolist()
        counters = [None] * len(points) if roi.counters is None else roi.counters.tolist()
        classes = ["" if counter is None else f"Counter {counter}" for counter in counters]
        planes = [0] * len(points) if roi.counter_positions is None else roi.counter_positions
        return [
            (x, y, kind, roi.name, int(own or plane or 1))
            for (x, y), kind, own in zip(points, classes, planes, strict=True)
        ]
    if roi.multi_coordinates is not None or roi.roitype in AREA_ROIS:
        rings = [np.asarray(ring, float) for ring in roi.coordinates(multi=True)]
        # In a composite selection, holes run the other way round from the outline.
        turns = [np.sum(ring[:-1, 0] * ring[1:, 1] - ring[:-1, 1] * ring[1:, 0]) for ring in rings]
        x, y = _centroid(rings, [turn * max(turns, key=abs) < 0 for turn in turns])
    elif roi.roitype in (ROI_TYPE.RECT, ROI_TYPE.OVAL) and roi.subpixelrect:
        x, y = roi.xd + roi.widthd / 2, roi.yd + roi.heightd / 2
    elif roi.roitype in (ROI_TYPE.RECT, ROI_TYPE.OVAL):
        x, y = (roi.left + roi.right) / 2, (roi.top + roi.bottom) / 2
    else:
        return []
    return [(x - 0.5, y - 0.5, f"Group {roi.group}" if roi.group else "", roi.name, plane or 1)]
