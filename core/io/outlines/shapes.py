"""The areas in GeoJSON, as QuPath writes it, and in ImageJ's ROI files."""

import re
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from roifile import ROI_TYPE, ImagejRoi
from shapely.geometry import shape

from ...base.errors import InputError
from ...data.pictures.refusals import reading
from ..points.shapes import AREA_ROIS, class_in, roi_files
from ..text import read_json
from .regions import MOST_FOCI, Region, Regions

_AUTOMATIC_NAME = re.compile(r"[\d-]*|[\da-f-]{36}")


def read_geojson(path: Path) -> Regions:
    """Read every polygon, with its class and name."""
    content = read_json(path)
    with reading(path, "GeoJSON"):
        return _checked(path, list(_features(content)))


def read_rois(path: Path) -> Regions:
    """Read every area selection. Its group is its class."""
    regions = []
    with reading(path, "ImageJ's selections"):
        for roi in map(ImagejRoi.frombytes, roi_files(path)):
            name = "" if _AUTOMATIC_NAME.fullmatch(roi.name) else roi.name
            group = f"Group {roi.group}" if roi.group else ""
            regions.append(Region(_from_corner(_roi_area(roi)), group, name))
        return _checked(path, regions)


def _checked(path: Path, regions: list[Region]) -> Regions:
    regions = [each for each in regions if each.area.area > 0]
    if not regions:
        raise InputError(path, "it holds no outline of an area.")
    if sum(shapely.get_num_geometries(each.area) for each in regions) > MOST_FOCI:
        raise InputError(path, f"it has more outlines than the limit, {MOST_FOCI:,}.")
    return Regions(regions)


def _features(content: Any) -> Iterator[Region]:
    if isinstance(content, list) or "features" in content:
        for feature in content if isinstance(content, list) else content["features"]:
            yield from _features(feature)
    elif geometry := content.get("geometry", content):
        properties = content.get("properties") or {}
        name = str(properties.get("lesion") or properties.get("name") or "")
        if geometry["type"] in ("Polygon", "MultiPolygon", "GeometryCollection"):
            yield Region(_from_corner(shape(geometry)), class_in(properties), name)


def _roi_area(roi: ImagejRoi) -> shapely.Geometry:
    if roi.multi_coordinates is not None or roi.roitype in AREA_ROIS:
        rings = [ring for ring in roi.coordinates(multi=True) if len(ring) > 2]
        # A ring within another is a hole.
        areas = (_valid(shapely.Polygon(ring)) for ring in rings)
        return reduce(shapely.symmetric_difference, areas, shapely.Polygon())
    box = (roi.left, roi.top, roi.right - roi.left, roi.bottom - roi.top)
    left, top, width, height = (
        (roi.xd, roi.yd, roi.widthd, roi.heightd) if roi.subpixelrect else box
    )
    if roi.roitype == ROI_TYPE.OVAL:
        disc = shapely.Point(0.5, 0.5).buffer(0.5, quad_segs=45)
        return shapely.transform(disc, lambda points: points * (width, height) + (left, top))
    is_box = roi.roitype == ROI_TYPE.RECT
    return shapely.box(left, top, left + width, top + height) if is_box else shapely.Polygon()


def _from_corner(area: shapely.Geometry) -> shapely.Geometry:
    """Both programs count from the image's corner, half a pixel from our origin."""
    if not np.isfinite(shapely.get_coordinates(area)).all():
        raise ValueError("a corner is not a number")
    return _valid(shapely.transform(area, lambda points: points - 0.5))


def _valid(area: shapely.Geometry) -> shapely.Geometry:
    return shapely.make_valid(area, method="structure", keep_collapsed=False)
