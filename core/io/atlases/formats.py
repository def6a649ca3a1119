"""Choosing the reader for a volume."""

from pathlib import Path

from ...base.errors import InputError
from ...data.pictures.refusals import reading
from .pyramids import zarr_volume
from .volumes import Volume, nifti_volume, nrrd_volume, tiff_volume
from .woolz import woolz_volume

_READERS = {
    **dict.fromkeys((".tif", ".tiff"), tiff_volume),
    **dict.fromkeys((".nii", ".nii.gz"), nifti_volume),
    **dict.fromkeys((".nrrd", ".nhdr"), nrrd_volume),
    **dict.fromkeys((".wlz", ".wlz.gz"), woolz_volume),
}
VOLUME_SUFFIXES = tuple(_READERS)


def open_volume(path: Path) -> Volume:
    """Read the header of a volume in any of the formats."""
    with reading(path, "a 3D volume"):
        if (path / "zarr.json").is_file():
            return zarr_volume(path)
        if not volume_suffix(path):
            raise InputError(path, "an atlas is a folder, or a TIFF, NIfTI, NRRD or Woolz volume.")
        return _READERS[volume_suffix(path)](path)


def volume_stem(path: Path) -> str:
    """Return a file's name without a suffix such as `.nii.gz`."""
    return path.name[: -len(volume_suffix(path))] if volume_suffix(path) else path.stem


def volume_suffix(path: Path) -> str:
    """Return the suffix by which a file is a volume, or "" if it is none."""
    return next((suffix for suffix in _READERS if path.name.lower().endswith(suffix)), "")
