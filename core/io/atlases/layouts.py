"""Folders that say what they hold: Registra's imports, and BrainGlobe's two layouts."""

import re
from pathlib import Path
from typing import Any

from ...data.pictures.refusals import reading
from ..text import read_json
from .files import AtlasFiles, stage_in
from .pyramids import level_at

MANIFEST = "registra-atlas.json"
"""Lists the files of an imported atlas, and what the user said about it."""


def read_folder_layout(folder: Path) -> AtlasFiles | None:
    """Return the atlas in a folder that has one of the layouts, or else None."""
    if (folder / MANIFEST).is_file():
        with reading(folder / MANIFEST, "a list of an atlas's files"):
            files = AtlasFiles.model_validate(read_json(folder / MANIFEST))
        moved = {key: folder / value for key, value in files if isinstance(value, Path)}
        return files.replace(**moved, domains=[folder / domain for domain in files.domains])
    if (folder / "manifest.json").is_file() and folder.parent.parent.name == "atlases":
        with reading(folder / "manifest.json", "BrainGlobe's manifest"):
            return _brainglobe_3(folder)
    has_volume = any((folder / name).exists() for name in ("reference.tiff", "annotation.tiff"))
    if (folder / "metadata.json").is_file() and has_volume:
        with reading(folder / "metadata.json", "BrainGlobe's metadata"):
            return _brainglobe_2(folder)
    return None


def _brainglobe_2(folder: Path) -> AtlasFiles:
    hemispheres = folder / "hemispheres.tiff"
    return _from_metadata(read_json(folder / "metadata.json")).replace(
        grey=folder / "reference.tiff",
        labels=folder / "annotation.tiff",
        table=folder / "structures.json",
        hemispheres=hemispheres if hemispheres.exists() else None,
    )


def _brainglobe_3(folder: Path) -> AtlasFiles:
    """Read `atlases/NAME/VERSION`, whose manifest points into a tree that atlases share."""
    manifest = read_json(folder / "manifest.json")
    annotation = manifest["annotation_set"]
    template, labels, terms = (
        folder.parents[2] / part["location"].lstrip("/")
        for part in (annotation["template"], annotation, manifest["terminology"])
    )
    files = _from_metadata(manifest | {"name": folder.parent.name})
    assert files.voxel_um is not None
    sides = labels / "hemispheres.ome.zarr"
    return files.replace(
        grey=level_at(template / "template.ome.zarr", files.voxel_um),
        labels=level_at(labels / "annotations_compressed.ome.zarr", files.voxel_um),
        table=terms / "terminology.csv",
        hemispheres=None
        if files.symmetric or not sides.exists()
        else level_at(sides, files.voxel_um),
    )


def _from_metadata(metadata: dict[str, Any]) -> AtlasFiles:
    name, resolution = str(metadata["name"]), metadata["resolution"]
    return AtlasFiles(
        name=name if name.endswith("um") else f"{name}_{float(resolution[0]):g}um",
        voxel_um=resolution,
        axes=metadata.get("orientation", "asr"),
        symmetric=metadata.get("symmetric", False),
        # An atlas in this layout is a brain, unless it is a spinal cord or is not BrainGlobe's.
        is_brain=not re.search("cord|embryo|phantom|body|ema[0-9]", name, re.IGNORECASE),
        version=str(metadata.get("version", "")),
        stage=str(metadata.get("stage") or stage_in(name)),
    )
