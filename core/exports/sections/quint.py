"""Files for QuickNII, VisuAlign, Nutil and PyNutil."""

import gzip
import io
import json
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import nibabel
import numpy as np
from PIL import Image

from ...analysis.local_status import off_plane_um
from ...atlas.volume import Atlas
from ...base.atomic import write_atomically
from ...base.errors import InputError
from ...base.paths import relative
from ...base.progress import Progress, portion, silent
from ...io.alignments.files import ANCHORING_KEYS
from ...io.alignments.quicknii import TARGET_SHAPES, Target, remove_shear, usual_target
from ...io.file_names import serial_number
from ...io.images import open_image
from ...project.project import Project
from ...project.section import Section
from .markers import markers_for
from .sampling import each_exported, geometry_of, labels_of, provenance, structure_ids

_ALIGNER = "Registra"
_CONVENTION = "corner-based voxels; x to the right, y to the front, z up; x, y, z = array axes {}"
_PICTURE_SIDE = 2000
_PICTURE_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}


def write_quicknii(
    project: Project,
    atlas: Atlas,
    out: Path,
    progress: Progress = silent,
    home: Path | None = None,
) -> list[Path]:
    """Write the alignment as JSON, with the warp as markers, and as XML, with the plane alone.

    The two take the name of `out`, and the pictures that QuickNII can show go beside them.
    `home` is the folder where they all go afterwards, if `out` is in a staging folder.
    """
    home = home or out.parent
    wants_xml = out.suffix.lower() == ".xml"
    # The user named only one of the two, and a file with the other's name may be their own.
    wanted = home / out.with_suffix(".json" if wants_xml else ".xml").name
    other = out.with_name(_free_name(wanted, lambda content: _ALIGNER.encode() in content[:1000]))
    json_path, xml_path = (other, out) if wants_xml else (out, other)
    target = usual_target(atlas)
    slices, pictures = _slices(project, target, out.parent, home, progress)
    _write_json(json_path, target, slices)
    header = {"name": out.stem, "target": target.name, "aligner": _ALIGNER}
    root = ElementTree.Element(
        "series", header | {"target-resolution": _join_numbers(target.shape)}
    )
    for section, entry in slices:
        transform, size = geometry_of(section)
        numbers = target.anchoring(transform.plane, size).ravel()
        query = "&".join(f"{key}={n:.6f}" for key, n in zip(ANCHORING_KEYS, numbers, strict=True))
        attributes = {key: str(entry[key]) for key in ("filename", "nr", "width", "height")}
        off_plane = {"registra_off_plane_um": f"{off_plane_um(section, with_warp=True):g}"}
        ElementTree.SubElement(root, "slice", attributes | {"anchoring": query} | off_plane)
    ElementTree.indent(root)
    write_atomically(xml_path, ElementTree.tostring(root, "UTF-8", xml_declaration=True))
    return [json_path, xml_path, *pictures]


def write_visualign(
    project: Project,
    atlas: Atlas,
    out: Path,
    progress: Progress = silent,
    home: Path | None = None,
) -> list[Path]:
    """Write VisuAlign's JSON and pictures, and the atlas's labels if VisuAlign lacks them."""
    target = usual_target(atlas)
    home = home or out.parent
    slices, pictures = _slices(project, target, out.parent, home, portion(progress, 0, 0.9))
    _write_json(out, target, slices)
    if target.name in TARGET_SHAPES or atlas.labels is None:
        return [out, *pictures]
    progress(0.9, "Writing the atlas for VisuAlign")
    folder = out.parent / target.name
    folder.mkdir(exist_ok=True)
    write_atomically(folder / "labels.nii.gz", _label_volume(target))
    write_atomically(folder / "labels.txt", _label_table(atlas))
    return [out, *pictures, folder / "labels.nii.gz", folder / "labels.txt"]


def write_flat_maps(
    project: Project, atlas: Atlas, out: Path, progress: Progress = silent
) -> list[Path]:
    """Write a `.flat` label map for each section, and `labels.txt`, whose rows its values count."""
    labels, target = labels_of(atlas), usual_target(atlas)
    out.mkdir(parents=True, exist_ok=True)
    depth = 1 if len(atlas.structures) < 256 else 2
    written = []
    for section, stem, _ in each_exported(project, progress):
        transform, size = geometry_of(section)
        edges = np.linalg.norm(target.anchoring(transform.plane, size)[1:], axis=1)
        width, height = (int(edge + 1e-6) + 1 for edge in edges.clip(max=8192))
        # VisuAlign samples each pixel of the map at its corner, and Nutil expects that.
        x, y = np.arange(width) * (size[0] / width), np.arange(height) * (size[1] / height)
        rows = atlas.nearest(labels, section.map(np.stack(np.meshgrid(x, y), axis=-1) - 0.5))
        written.append(out / f"{stem}_nl.flat")
        header = struct.pack(">Bii", depth, width, height)
        write_atomically(written[-1], header + rows.astype(f">u{depth}").tobytes())
    write_atomically(out / "labels.txt", _label_table(atlas))
    return [*written, out / "labels.txt"]


def _slices(
    project: Project, target: Target, folder: Path, home: Path, progress: Progress
) -> tuple[list[tuple[Section, dict[str, Any]]], list[Path]]:
    """Describe the sections, and write their pictures in `folder`, which will become `home`."""
    folder.mkdir(parents=True, exist_ok=True)
    numbers = dict(zip((s.id for s in project.sections), _numbers(project), strict=True))
    slices, pictures = [], []
    for section, stem, _ in each_exported(project, progress):
        transform, size = geometry_of(section)
        # Both programs drop an anchoring's shear, so that goes into the markers with the warp.
        anchoring = remove_shear(target.anchoring(transform.plane, size))
        markers = markers_for(transform, size, target.plane(anchoring, size), target.atlas)
        picture = _picture(section, folder, home, stem)
        pictures += [picture] if picture and picture != section.source.path else []
        entry = {
            "filename": (picture or section.source.path).name,
            "nr": numbers[section.id],
            "width": size[0],
            "height": size[1],
            "anchoring": anchoring.ravel().round(8).tolist(),
            "markers": markers.tolist(),
            "registra_off_plane_um": off_plane_um(section),
            "registra_source": _relative_source(section, home),
        }
        # VisuAlign's parser fails on an empty list.
        slices.append((section, {key: value for key, value in entry.items() if value != []}))
    return slices, pictures


def _numbers(project: Project) -> list[int]:
    """Return distinct whole section numbers: the project's, or the names', or else 1, 2, 3."""
    given = [section.number for section in project.sections]
    named = [serial_number(section.source.path.name) for section in project.sections]
    for numbers in (given, named):
        whole = [int(n) for n in numbers if n is not None and n == int(n)]
        if len(set(whole)) == len(numbers):
            return whole
    return list(range(1, len(given) + 1))


def _picture(section: Section, folder: Path, home: Path, stem: str) -> Path | None:
    """Put a 24-bit copy of a section in the folder, never over another file."""
    source = section.source
    suffix = source.path.suffix if source.path.suffix.lower() in _PICTURE_FORMATS else ".png"
    if home / (stem + suffix) == source.path and not source.crop:
        return source.path
    try:
        pixels = open_image(source).rgb(_PICTURE_SIDE, None, section.channel, section.contrast)
    except InputError:
        return None
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, _PICTURE_FORMATS[suffix.lower()], quality=92)
    path = folder / _free_name(home / (stem + suffix), content.getvalue().__eq__)
    write_atomically(path, content.getvalue())
    return path


def _free_name(wanted: Path, is_export: Callable[[bytes], bool]) -> str:
    """Return a file's name, or a variant of it if it holds anything but an earlier export."""
    path, copies = wanted, 1
    while path.exists() and not (path.is_file() and is_export(path.read_bytes())):
        copies += 1
        path = wanted.with_name(f"copy{copies}-{wanted.name}")
    return path.name


def _relative_source(section: Section, folder: Path) -> dict[str, Any]:
    source = section.source
    path, *channels = (relative(p, folder).as_posix() for p in (source.path, *source.channel_files))
    described = source.model_dump(mode="json", exclude_defaults=True, exclude={"digest"})
    return described | {"path": path} | ({"channel_files": channels} if channels else {})


def _write_json(path: Path, target: Target, slices: list[tuple[Section, dict[str, Any]]]) -> None:
    about: dict[str, Any] = provenance(target.atlas)
    about |= {
        "frame": _CONVENTION.format(_join_numbers(target.axes)),
        "units": "voxels of the target",
    }
    if with_pieces := [entry["filename"] for section, entry in slices if section.pieces]:
        about["pieces_with_their_own_planes_are_lost_in"] = with_pieces
    content = {
        "name": path.stem,
        "target": target.name,
        "target-resolution": target.shape,
        "aligner": _ALIGNER,
        "registra": about,
        "slices": [entry for _, entry in slices],
    }
    # VisuAlign's parser misreads \u escapes.
    write_atomically(path, json.dumps(content, ensure_ascii=False).encode(errors="replace"))


def _join_numbers(numbers: Any) -> str:
    return " ".join(f"{number:g}" for number in numbers)


def _label_table(atlas: Atlas) -> bytes:
    lines = [f"# ITK-SNAP labels of {atlas.name}", '0\t0\t0\t0\t0\t0\t0\t"Clear Label"']
    for structure in atlas.structures:
        name = " ".join(structure.name.replace('"', "'").split())
        lines.append("\t".join(map(str, (structure.id, *structure.colour, 1, 1, 1, f'"{name}"'))))
    return "".join(f"{line}\n" for line in lines).encode(errors="replace")


def _label_volume(target: Target) -> bytes:
    """Return the ids as gzipped NIfTI along QuickNII's axes, converting a plane at a time."""
    labels = np.flip(labels_of(target.atlas), tuple(target.reversed_axes)).transpose(target.axes)
    ids = structure_ids(target.atlas)
    header = nibabel.Nifti1Header()
    header.set_data_shape(labels.shape)
    header.set_data_dtype(ids.dtype)
    header.set_zooms(np.take(target.atlas.voxel_um, target.axes))
    header.set_xyzt_units("micron" if target.atlas.calibrated else "unknown")
    content = io.BytesIO()
    with gzip.GzipFile(fileobj=content, mode="wb", compresslevel=3, mtime=0) as stream:
        header.write_to(stream)
        for plane in labels.T:
            stream.write(ids[plane].tobytes())
    return content.getvalue()
