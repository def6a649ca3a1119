"""Annotations as CSV and GeoJSON, with their sizes, structures and places in the other view."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np

from ...analysis import annotations
from ...atlas.volume import Atlas
from ...base.errors import InputError, RegistraError
from ...base.progress import Progress, silent
from ...base.types import Points
from ...io.oct import open_scan
from ...io.tables.csv_writing import write_records
from ...project.annotation import Annotation
from ...project.eye import Eye
from ...project.item import Item
from ...project.project import Project
from ...project.section import Section
from ...project.sources import reported_verdict
from ..item_files import write_for_each
from ..sections.sampling import provenance
from ..study_columns import study_cells, study_columns, time_cell

_NONE = "The project has no annotations."
_SHAPE = ("name", "shape", "image", "bscan", "colour", "note")
_SIZE = ("length", "area", "unit", "scale_from")
_GRADING = ("lesion", "class", "grader", "drawn_at", "made")
_IN_ATLAS = ("atlas_0_um", "atlas_1_um", "atlas_2_um", "structure_id", "structure", "structures")
_ON_RETINA = ("scan_x", "scan_y", "fundus_x", "fundus_y")


def describe_annotations(
    item: Item, atlas: Atlas | None, identified: bool = False
) -> list[dict[str, Any]]:
    """Return what is known of each of an item's annotations as a whole."""
    scan = None
    if isinstance(item, Eye) and any(each.image != "fundus" for each in item.annotations):
        with suppress(InputError):  # Sizes then come from the project, or are in pixels.
            scan = open_scan(item.source)
    records = []
    for number, annotation in enumerate(item.annotations, 1):
        size = annotations.Measurement()
        if not annotation.is_copy:
            size = annotations.measure(item, annotation, atlas, scan)
        record = {"item": item.id, "status": reported_verdict(item).status, "annotation": number}
        record |= annotation.model_dump(include={*_SHAPE, "grader"}) | {
            "size": "untouched copy" if annotation.is_copy else str(size),
            "lesion": annotation.lesion,
            "class": annotation.lesion_class,
            "drawn_at": time_cell(item, annotation.drawn_at, identified),
            "made": annotation.origin,
        }
        if size.length is not None:
            unit = size.unit.replace("µ", "u")
            record |= {"length": size.length, "area": size.area, "unit": unit}
            record["scale_from"] = size.scale_from
        if isinstance(item, Section) and atlas:
            found = annotations.structures(item, annotation, atlas)
            record |= {"structures": annotations.structures_text(found)} | provenance(atlas)
        records.append(record)
    return records


def write_annotations_csv(
    project: Project,
    atlas: Atlas | None,
    out: Path,
    progress: Progress = silent,
    identified: bool = False,
) -> list[Path]:
    """Write one table, with a row for each corner. Only a shape's first row has its size."""
    items = [item for item in project.items if item.annotations and not item.excluded]
    if not items:
        raise RegistraError(_NONE)
    columns = ["item", "status", *study_columns(items, identified), "annotation", *_SHAPE, *_SIZE]
    columns += ["corner", "x", "y"]
    if any(item.kind == "section" for item in items):
        columns += ["file", *_IN_ATLAS, *(provenance(atlas) if atlas else ())]
    if any(item.kind == "eye" for item in items):
        columns += _ON_RETINA
    columns += [*_GRADING, "hole"]
    rows = []
    for index, item in enumerate(items):
        progress(index / len(items), f"Exporting {item.id}")
        study = study_cells(project, item, identified)
        for annotation, about in zip(
            item.annotations, describe_annotations(item, atlas, identified), strict=True
        ):
            rest = about | dict.fromkeys(("length", "area"))
            for corner, cells in enumerate(_corners(item, annotation, atlas), 1):
                rows.append((about if corner == 1 else rest) | study | {"corner": corner} | cells)
    write_records(out, columns, rows)
    return [out]


def write_annotations_geojson(
    project: Project,
    atlas: Atlas | None,
    out: Path,
    progress: Progress = silent,
    identified: bool = False,
) -> list[Path]:
    """Write a file for each image, with every annotation that appears on it, as QuPath reads it."""

    def files_of(item: Item, share: Progress) -> Mapping[str, bytes]:
        images: dict[str, list[dict[str, Any]]] = {}
        study = {key: cell for key, cell in study_cells(project, item, identified).items() if cell}
        for annotation, about in zip(
            item.annotations, describe_annotations(item, atlas, identified), strict=True
        ):
            outer, *holes = (
                _appearances(item, ring) for ring in annotations.split_rings(annotation)
            )
            for ending, (shape, points) in outer.items():
                inner = [ring for hole in holes if _is_whole(ring := hole[ending][1])]
                if _is_whole(points):
                    feature = _feature(shape, points, inner, about | study)
                    images.setdefault(ending, []).append(feature)
        return {
            f"{ending}.geojson": json.dumps({"type": "FeatureCollection", "features": f}).encode()
            for ending, f in images.items()
        }

    items = [item for item in project.items if item.annotations]
    if not items:
        raise RegistraError(_NONE)
    return write_for_each(
        project, items, out / "annotations_index.csv", files_of, progress, identified
    )


def _corners(item: Item, annotation: Annotation, atlas: Atlas | None) -> Iterator[dict[str, Any]]:
    """Yield the place of each corner of a shape and its holes, in every view."""
    rings = (annotation.points, *annotation.holes)
    points = [(hole, point) for hole, ring in enumerate(rings) for point in ring]
    dots = annotation.replace(shape="point", points=[point for _, point in points], holes=())
    source, target = annotations.in_source(item, dots), annotations.in_target(item, dots)
    labels = (
        atlas.labels_at(target) if atlas and target is not None and item.kind == "section" else None
    )
    for index, (hole, (x, y)) in enumerate(points):
        cells: dict[str, Any] = {"x": x, "y": y, "hole": hole or None}
        if isinstance(item, Eye):
            pairs = [
                np.full(2, np.nan) if each is None else each[index] for each in (source, target)
            ]
            yield cells | dict(zip(_ON_RETINA, np.concatenate(pairs).round(3), strict=True))
            continue
        cells["file"] = item.source.path.name
        if target is not None:
            cells |= dict(zip(_IN_ATLAS, target[index].round(3), strict=False))
        if atlas and labels is not None and (structure := atlas.structures.at(int(labels[index]))):
            cells |= {"structure_id": structure.id, "structure": structure.name}
        yield cells


def _appearances(item: Item, annotation: Annotation) -> dict[str, tuple[str, Points | None]]:
    """Return the kind of shape and its points on each image, by the ending of the image's file."""
    corners = np.array(annotation.points)
    if isinstance(item, Section):
        return {"": (annotation.shape, corners + np.array(item.source.crop or (0, 0))[:2])}
    own = f"_bscan_{annotation.bscan}" if annotation.image == "bscan" else f"_{annotation.image}"
    flat = annotation
    if annotation.image == "bscan" and annotation.shape != "point":
        # Seen from the front, a shape on a B-scan is the stretch of A-scans that it spans.
        ends = [(corners[:, 0].min(), 0), (corners[:, 0].max(), 0)]
        flat = annotation.replace(shape="line", points=ends)
    elsewhere = {
        "_en_face": (str(flat.shape), annotations.in_source(item, flat)),
        "_fundus": (str(flat.shape), annotations.in_target(item, flat)),
    }
    return elsewhere | {own: (annotation.shape, corners)}


def _is_whole(points: Points | None) -> TypeGuard[Points]:
    return points is not None and bool(np.isfinite(points).all())


def _feature(
    shape: str, points: Points, holes: list[Points], about: dict[str, Any]
) -> dict[str, Any]:
    """QuPath counts from the image's corner, half a pixel from our origin."""
    corners = (points + 0.5).round(3).tolist()
    if len(corners) == 1:
        geometry = {"type": "Point", "coordinates": corners[0]}
    elif shape == "point":
        geometry = {"type": "MultiPoint", "coordinates": corners}
    elif shape == "polygon" and len(corners) > 2:
        rings = [corners, *((hole + 0.5).round(3).tolist() for hole in holes)]
        closed = [ring if ring[0] == ring[-1] else [*ring, ring[0]] for ring in rings]
        geometry = {"type": "Polygon", "coordinates": closed}
    else:
        geometry = {"type": "LineString", "coordinates": corners}
    colour = list(bytes.fromhex(about["colour"][1:]))
    properties = {key: value for key, value in about.items() if value is not None}
    properties = {key: value for key, value in properties.items() if value or key not in _GRADING}
    if about["class"]:
        properties["classification"] = {"name": about["class"]}
    return {
        "type": "Feature",
        "geometry": geometry,
        "properties": {"objectType": "annotation", "color": colour, **properties},
    }
