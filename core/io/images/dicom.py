"""DICOM pictures, such as fundus photographs. No field that names a person is ever copied."""

from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pydicom
from pydicom.encaps import generate_frames
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import pixel_array
from pydicom.uid import JPEGLossless, JPEGLosslessSV1, JPEGLSTransferSyntaxes

from ...types import Array
from .limits import MAX_DECODED_SAMPLES, MAX_VOXELS, Unreadable, check_size
from .raster import Raster, array_level, pixel_size
from .refusals import BoundedFile, chosen

# pydicom's complaints about a field quote its value.
pydicom.config.settings.reading_validation_mode = pydicom.config.IGNORE

_ZEISS = "Zeiss scrambles the pixels of this kind of DICOM file. Export the scan as .img instead."


def scene_names(path: Path) -> list[str]:
    """Return the one scene that a DICOM picture holds."""
    return [""]


def open_raster(path: Path, scene: int) -> Raster:
    """Read the header of a single picture."""
    chosen(scene, 1, "scene")
    header = header_of(path)
    if frame_count(header) > 1:
        raise Unreadable(f"it holds {frame_count(header):,} frames, not one picture.")
    is_rgb = not header.PhotometricInterpretation.startswith("MONOCHROME")
    size, channels = (int(header.Columns), int(header.Rows)), 3 if is_rgb else 1
    check_size((*size, channels), MAX_DECODED_SAMPLES)
    height_mm, width_mm = map(float, header.get("PixelSpacing") or (0, 0))
    level = array_level(size, cache(lambda: decoded(path, header)[0]))
    pixel_um = pixel_size(width_mm * 1e3, height_mm * 1e3)
    return Raster([level], [""] * channels, is_rgb, pixel_um=pixel_um, side=side_of(header))


def side_of(header: Any) -> Literal["right", "left"] | None:
    """Return the eye that the image's own tag names, or else its series' tag."""
    letter = header.get("ImageLaterality") or header.get("Laterality")
    return "right" if letter == "R" else "left" if letter == "L" else None


def dataset_of(path: Path, with_pixels: bool = False) -> Any:
    """Parse a DICOM file."""
    with BoundedFile(path) as file:
        return pydicom.dcmread(file, stop_before_pixels=not with_pixels)


def header_of(path: Path) -> Any:
    """Return a file's data set without its pixels, if it has any."""
    header = dataset_of(path)
    if "Rows" not in header:
        raise Unreadable(_ZEISS if _is_zeiss(header) else "it is a DICOM file with no image in it.")
    return header


def frame_count(header: Any) -> int:
    """Return how many frames a file holds."""
    return int(header.get("NumberOfFrames") or 1)


def decoded(path: Path, header: Any) -> Array:
    """Return (frames, rows, columns, samples), as RGB or as grey with black at zero."""
    shape = (frame_count(header), int(header.Rows), int(header.Columns))
    check_size((*shape, header.SamplesPerPixel), MAX_VOXELS)
    try:
        pixels = _stored(path, header)
    except Exception:
        if _is_zeiss(header) and header.file_meta.TransferSyntaxUID.is_compressed:
            raise Unreadable(_ZEISS) from None
        raise
    if header.PhotometricInterpretation == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, header)
    elif header.PhotometricInterpretation == "MONOCHROME1":
        pixels = (2 ** min(header.BitsStored, 32) - 1) - pixels.astype(np.float32)
    return pixels.reshape(*shape, -1)


def _stored(path: Path, header: Any) -> Array:
    syntax = header.file_meta.TransferSyntaxUID
    if syntax not in (JPEGLossless, JPEGLosslessSV1, *JPEGLSTransferSyntaxes):
        return pixel_array(dataset_of(path, with_pixels=True))
    # pydicom's decoders for these are under the GPL, or are further installs.
    import imagecodecs

    decode: Any = (
        imagecodecs.jpegls_decode if syntax in JPEGLSTransferSyntaxes else imagecodecs.jpeg_decode
    )
    frames = generate_frames(
        dataset_of(path, with_pixels=True).PixelData, number_of_frames=frame_count(header)
    )
    return np.stack([decode(frame) for frame in frames])


def _is_zeiss(header: Any) -> bool:
    return "zeiss" in str(header.get("Manufacturer", "")).lower()
