"""Ophthalmic DICOM: one file, or a disc by its folder or its DICOMDIR."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from ...base.errors import InputError
from ...base.progress import Progress
from ...base.types import Array
from ...data.pictures.limits import Unreadable
from ...data.pictures.raster import pixel_size
from ...data.pictures.refusals import check_index
from ...data.scan import Scan, describe_owners, describe_series
from ...data.source import Source
from ..images import open_image
from ..images.dicom import PICTURES, content_of, decode_frames, frame_count, header_of, refusal_of
from .dicom_disc import (
    Instance,
    instance_of,
    instances_in,
    is_dicomdir,
    neighbours_of,
    only_photograph,
    referenced_picture,
    scans_among,
)
from .dicom_geometry import geometry_of, referenced_uids
from .intensity import as_bytes, check_volume, en_face_of, shadow_agreement
from .tracks import plausible_mm

_SAME_DEPTH = 0.002
_REPEATS_LIKENESS = 0.4


def series_names(path: Path) -> list[str]:
    """Describe each scan. Patients and their studies are numbered, never named."""
    scans = _scans(path)[0]
    owners = describe_owners([(files[0].patient, files[0].study) for files in scans])
    return [
        owner + describe_series(files[0].side, sum(each.frames for each in files))
        if files[0].content not in PICTURES
        else ""
        for owner, files in zip(owners, scans, strict=True)
    ]


def read(source: Source, progress: Progress) -> Scan:
    """Read one scan, with the picture of its eye if that is among the files."""
    scans, damaged = _scans(source.path)
    files = scans[check_index(source.scene, len(scans), "series")]
    first = files[0]
    if first.content in PICTURES:
        return _en_face(first)
    header = header_of(first.path)
    check_volume(sum(each.frames for each in files), header.Rows, header.Columns)
    headers = [header_of(each.path) for each in files]
    parts = []
    for index, (each, header) in enumerate(zip(files, headers, strict=True)):
        progress(index / len(files), "Reading B-scans")
        parts.append(decode_frames(each.path, header).min(axis=-1))
    frames = [(header, index) for header in headers for index in range(frame_count(header))]
    uids = referenced_uids(frames[0])
    found = _picture_file(source.path, first, uids)
    volume = as_bytes(np.concatenate(parts))
    look_alike = shadow_agreement(volume) > _REPEATS_LIKENESS
    geometry = geometry_of(frames, found.uid if found else None, look_alike)
    if (np.diff(geometry.order) < 0).any():
        volume = volume[geometry.order]
    notes, depth_mm = list(geometry.notes), 0.0
    if geometry.depths_mm is not None:
        depth_mm = float(np.median(geometry.depths_mm))
        if np.abs((stretches := geometry.depths_mm / depth_mm) - 1).max() > _SAME_DEPTH:
            volume = _equalise_depth_scale(volume, stretches)
            notes.append(
                f"Its frames' pixels differ in height, and were made {1000 * depth_mm:.3g} µm."
            )
    picture = None
    with suppress(InputError):  # The scan can still be registered to another photograph.
        picture = open_image(found.path) if found else None
    is_referenced = picture is not None and found is not None and found.uid in uids
    if picture and not is_referenced:
        notes.append("Its own picture is taken to be that eye's photograph from the same study.")
    elif uids and not picture:
        notes.append("The picture that it refers to is not among the files given.")
    if damaged:
        notes.append(f"Damaged DICOM files were passed over: {damaged}.")
    scan = Scan(
        volume=volume,
        pattern=geometry.layout.pattern,
        scan_mm=geometry.scan_mm,
        depth_um=pixel_size(depth_mm * 1000, None),
        positions=geometry.layout.positions,
        side=first.side,
        notes=tuple(notes),
    )
    tracks = geometry.tracks if is_referenced else None
    if picture and picture.is_colour:
        return replace(scan, fundus=picture, on_fundus=tracks)
    return replace(scan, localizer=picture, on_localizer=tracks)


def _scans(path: Path) -> tuple[list[list[Instance]], int]:
    """Return the files of each scan, and how many files could not be read."""
    if not (path.is_dir() or is_dicomdir(path)):
        header = header_of(path)
        if content_of(header) not in ("scan", "stack", *PICTURES):
            raise refusal_of(header)
        instance = instance_of(path)
        if instance is None or instance.content == "damaged":
            raise Unreadable("its header is damaged.")
        if instance.content in PICTURES and instance.frames > 1:
            raise Unreadable(f"it holds {instance.frames:,} pictures of the fundus, not B-scans.")
        return [[instance]], 0
    instances = instances_in(path)
    if scans := scans_among(instances):
        return scans, sum(each.content == "damaged" for each in instances)
    kinds = sorted({each.content for each in instances} - {"other"})
    held = f" It holds these kinds: {', '.join(kinds)}." if kinds else ""
    advice = " An en face image can be opened by its own file." * ("en face image" in kinds)
    raise Unreadable(f"none of its DICOM files is an OCT scan.{held}{advice}")


def _en_face(instance: Instance) -> Scan:
    picture = open_image(instance.path)
    scan_mm = None
    if instance.content == "en face image":
        height_mm, width_mm = map(float, header_of(instance.path).get("PixelSpacing") or (0, 0))
        scan_mm = plausible_mm(width_mm * picture.size[0], height_mm * picture.size[1])
    return Scan(en_face=en_face_of(picture), picture=picture, scan_mm=scan_mm, side=instance.side)


def _picture_file(given: Path, scan: Instance, uids: list[str]) -> Instance | None:
    """Return the picture that a scan refers to, or else the only photograph of its eye."""
    photograph = None
    with suppress(
        Unreadable, InputError, OSError
    ):  # A fault in another file must not fail the scan.
        for instances in neighbours_of(given):
            for uid in uids:
                if found := referenced_picture(scan, uid, instances):
                    return found
            photograph = photograph or only_photograph(scan, instances)
    return photograph


def _equalise_depth_scale(volume: Array, stretches: Array) -> Array:
    """Stretch each B-scan downwards from its top edge, so that one depth scale serves them all."""
    count, depth, ascans = volume.shape
    rows = round(depth * stretches.max())
    check_volume(count, rows, ascans)
    return np.stack(
        [
            ndimage.affine_transform(
                bscan,
                (1 / by, 1),
                (0.5 / by - 0.5, 0),
                (rows, ascans),
                order=1,
                mode="grid-constant",
            )
            for bscan, by in zip(volume, stretches, strict=True)
        ]
    )
