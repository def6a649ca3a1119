"""Structures' outlines on each section, for QuPath and ImageJ."""

import io
import json
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import contourpy
import numpy as np
from roifile import ROI_TYPE, ImagejRoi
from scipy import ndimage

from ...atlas.sides import HEMISPHERES, hemispheres_at
from ...atlas.structures import Structure
from ...atlas.volume import Atlas
from ...base.atomic import write_atomically
from ...base.progress import Progress, silent
from ...base.types import Array
from ...geometry.pixels import pixel_grid
from ...project.project import Project
from ...project.section import Section
from .sampling import each_exported, geometry_of, labels_of, provenance, sample_size

_MOVE_TO, _LINE_TO, _CLOSE = 0, 1, 4  # the steps of a Java path


@dataclass(frozen=True, eq=False)
class StructureOutline:
    """A structure on one side of a section.

    Each polygon is its closed outer ring, then its holes. As in QuPath and ImageJ, coordinates
    count from the corner of the image file, so that pixel (0, 0) runs from 0 to 1.
    """

    structure: Structure
    hemisphere: str
    polygons: list[list[Array]]

    @property
    def title(self) -> str:
        """The side and the short name."""
        return f"{self.hemisphere} {self.structure.acronym or self.structure.name}".strip()


def trace_outlines(section: Section, atlas: Atlas) -> Iterator[StructureOutline]:
    """Trace the structures that a section shows."""
    size, samples = geometry_of(section)[1], sample_size(section, atlas)
    points_um = section.map(pixel_grid(size, samples))
    labels = atlas.nearest(labels_of(atlas), points_um).astype(np.int32)
    codes = np.where(labels > 0, 3 * labels + hemispheres_at(atlas, points_um), 0)
    scale, corner = np.divide(size, samples), (section.source.crop or (0, 0))[:2]
    for code, box in enumerate(ndimage.find_objects(codes), 1):
        if box and (structure := atlas.structures.at(code // 3)):
            inside = np.pad(codes[box] == code, 1).astype(float)
            tracer = contourpy.contour_generator(z=inside, fill_type="OuterOffset")
            start = np.array([box[1].start, box[0].start]) - 0.5
            traced: Any = tracer.filled(0.501, 2)  # Above a half, rings never touch at a corner.
            polygons = [
                [(_corners(ring) + start) * scale + corner for ring in np.split(points, ends[1:-1])]
                for points, ends in zip(*traced, strict=True)
            ]
            yield StructureOutline(structure, HEMISPHERES[code % 3], polygons)


def write_geojson_outlines(
    project: Project, atlas: Atlas, out: Path, progress: Progress = silent
) -> list[Path]:
    """Write each section's structures as QuPath annotations."""
    out.mkdir(parents=True, exist_ok=True)
    about = {key: provenance(atlas)[key] for key in ("atlas", "atlas_version")}
    written = []
    for section, stem, _ in each_exported(project, progress):
        features = [_feature(region, about) for region in trace_outlines(section, atlas)]
        written.append(out / f"{stem}.geojson")
        collection = {"type": "FeatureCollection", "features": features}
        write_atomically(written[-1], json.dumps(collection, separators=(",", ":")).encode())
    return written


def write_imagej_rois(
    project: Project, atlas: Atlas, out: Path, progress: Progress = silent
) -> list[Path]:
    """Write each section's structures as a set for ImageJ's ROI Manager."""
    out.mkdir(parents=True, exist_ok=True)
    written = []
    for section, stem, _ in each_exported(project, progress):
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
            for region in trace_outlines(section, atlas):
                name = f"{region.structure.id}-{region.hemisphere}".rstrip("-")
                archive.writestr(f"{name}.roi", _roi(region).tobytes())
        written.append(out / f"{stem}_rois.zip")
        write_atomically(written[-1], content.getvalue())
    return written


def _corners(ring: Array) -> Array:
    """Drop the points of a closed ring that lie within a straight stretch."""
    steps = np.diff(ring, axis=0)
    turns = np.abs(np.diff(steps, axis=0)).max(axis=1) > 1e-6
    return np.asarray(ring[np.r_[True, turns, True]])


def _feature(region: StructureOutline, about: dict[str, str]) -> dict[str, Any]:
    structure = region.structure
    rings = [[ring.round(3).tolist() for ring in polygon] for polygon in region.polygons]
    return {
        "type": "Feature",
        "geometry": {"type": "MultiPolygon", "coordinates": rings},
        "properties": {
            "objectType": "annotation",
            "name": structure.name,
            "classification": {"name": region.title, "color": structure.colour},
            "isLocked": True,
            "structure_id": structure.id,
            "hemisphere": region.hemisphere,
            **about,
        },
    }


def _roi(region: StructureOutline) -> ImagejRoi:
    rings = [ring[:-1] for polygon in region.polygons for ring in polygon]
    roi = ImagejRoi.frompoints(np.concatenate(rings), name=region.title)
    roi.stroke_color = bytes([255, *region.structure.colour])
    roi.roitype = ROI_TYPE.POLYGON
    if len(rings) == 1:
        return roi
    path = []
    for ring in rings:
        steps = np.column_stack([np.full(len(ring), _LINE_TO), ring])
        steps[0, 0] = _MOVE_TO
        path += [steps.ravel(), np.array([_CLOSE])]
    composite = np.concatenate(path).astype(np.float32)
    return ImagejRoi(
        roitype=ROI_TYPE.RECT,
        name=roi.name,
        stroke_color=roi.stroke_color,
        left=roi.left,
        top=roi.top,
        right=roi.right,
        bottom=roi.bottom,
        shape_roi_size=len(composite),
        multi_coordinates=composite,
    )
