"""DICOM pictures, such as fundus photographs. No field that names a person is ever copied."""

from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pydicom
from pydicom import uid
from pydicom.encaps import generate_frames
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import pixel_array

from ...base.types import Array
from ...data.pictures.limits import MAX_DECODED_SAMPLES, MAX_VOXELS, Unreadable, check_size
from ...data.pictures.raster import Raster, array_level, pixel_size
from ...data.pictures.refusals import BoundedFile, check_index

# pydicom's complaints about a field quote its value.
pydicom.config.settings.reading_validation_mode = pydicom.config.IGNORE

_ZEISS = "Zeiss scrambles the pixels of this kind of DICOM file. Export the scan as .img instead."

Content = Literal[
    "scan", "stack", "photograph", "en face image", "picture", "flow volume", "height map",
    "thickness map", "segmentation", "report", "directory", "other", "damaged",
]  # fmt: skip
"""A `scan` has OCT's own class. A `stack` is grey frames in a general one, as converters write."""
PICTURES: tuple[Content, ...] = ("photograph", "en face image", "picture")

_CONTENTS: dict[str, Content] = {
    uid.MediaStorageDirectoryStorage: "directory",
    uid.OphthalmicPhotography8BitImageStorage: "photograph",
    uid.OphthalmicPhotography16BitImageStorage: "photograph",
    uid.WideFieldOphthalmicPhotographyStereographicProjectionImageStorage: "photograph",
    uid.WideFieldOphthalmicPhotography3DCoordinatesImageStorage: "photograph",
    uid.OphthalmicOpticalCoherenceTomographyEnFaceImageStorage: "en face image",
    uid.OphthalmicOpticalCoherenceTomographyBscanVolumeAnalysisStorage: "flow volume",
    "1.2.840.10008.5.1.4.1.1.66.8": "height map",
    uid.OphthalmicThicknessMapStorage: "thickness map",
    uid.SegmentationStorage: "segmentation",
    uid.SurfaceSegmentationStorage: "segmentation",
    "1.2.840.10008.5.1.4.1.1.66.7": "segmentation",
    uid.ParametricMapStorage: "other",
    uid.EncapsulatedPDFStorage: "report",
    uid.MacularGridThicknessAndVolumeReportStorage: "report",
}
_STRUCTURED_REPORTS = "1.2.840.10008.5.1.4.1.1.88."
# pydicom's decoders for these are under the GPL, or are further installs.
_CODECS = {
    **dict.fromkeys((uid.JPEGLossless, uid.JPEGLosslessSV1, uid.JPEGExtended12Bit), "jpeg_decode"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys((uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K), "jpeg2k_decode"),
}


def scene_names(path: Path) -> list[str]:
    """Return the one scene that a DICOM picture holds."""
    return [""]


def open_raster(path: Path, scene: int) -> Raster:
    """Read the header of a single picture."""
    check_index(scene, 1, "scene")
    header = header_of(path)
    if content_of(header) not in (*PICTURES, "scan", "stack", "report", "other"):
        raise refusal_of(header)
    if frame_count(header) > 1:
        raise Unreadable(f"it holds {frame_count(header):,} frames, not one picture.")
    is_rgb = not header.PhotometricInterpretation.startswith("MONOCHROME")
    size, channels = (int(header.Columns), int(header.Rows)), 3 if is_rgb else 1
    check_size((*size, channels), MAX_DECODED_SAMPLES)
    level = array_level(size, cache(lambda: decode_frames(path, header)[0]))
    pixel_um, globe_um = _scale_of(header)
    side = side_of(header)
    return Raster([level], [""] * channels, is_rgb, pixel_um=pixel_um, side=side, globe_um=globe_um)


def _scale_of(header: Any) -> tuple[float | None, float | None]:
    """Return the middle pixel's size, and the eye's diameter if the picture is stereographic."""
    angles = [float(header.get(f"{axis}CoordinatesCenterPixelViewAngle") or 0) for axis in "XY"]
    globe_um = 1e3 * float(header.get("OphthalmicAxialLength") or 0)
    if all(angles) and globe_um:
        # The angles are seen from the eye's centre (DICOM PS3.3 C.8.17.11.1.1).
        return pixel_size(*(np.radians(angles) * globe_um / 2).tolist()), globe_um
    height_mm, width_mm = map(float, header.get("PixelSpacing") or (0, 0))
    return pixel_size(width_mm * 1e3, height_mm * 1e3), None


def content_of(header: Any) -> Content:
    """Tell what a file holds by its SOP class. Flow volumes and height maps have frames too."""
    sop_class, modality = _sop_class(header), header.get("Modality")
    if sop_class in _CONTENTS:
        return _CONTENTS[sop_class]
    if sop_class.startswith(_STRUCTURED_REPORTS) or modality == "DOC":
        return "report"
    # Some converters give photographs the OCT class.
    if modality == "OP" or "LOCALIZER" in (header.get("ImageType") or ()):
        return "photograph"
    is_grey, is_single = header.get("SamplesPerPixel", 1) == 1, frame_count(header) == 1
    if sop_class == uid.OphthalmicTomographyImageStorage:
        return "scan" if is_grey or not is_single else "photograph"
    is_capture = sop_class.startswith(uid.SecondaryCaptureImageStorage)
    if is_capture and (header.get("BurnedInAnnotation") == "YES" or not (is_grey or is_single)):
        return "report"
    if "Rows" in header and is_single:
        return "picture"
    may_be_oct = is_capture or sop_class.is_private or modality in ("OPT", "OCT")
    return "stack" if "Rows" in header and is_grey and may_be_oct else "other"


def refusal_of(header: Any) -> Unreadable:
    """Say what a file is that holds neither B-scans nor a picture, and what to open instead."""
    content, sop_class = content_of(header), _sop_class(header)
    if content == "directory":
        return Unreadable("it is a DICOM disc's table of contents, not a picture.")
    if content != "other":
        return Unreadable(
            f"it is a DICOM {content}, not a structural OCT scan or a photograph. Give the folder"
            " that it came in as the OCT, and the scans there will be found."
        )
    if _is_zeiss(header) and (sop_class.is_private or sop_class == uid.RawDataStorage):
        return Unreadable(_ZEISS)
    if "Rows" not in header:
        return Unreadable("it is a DICOM file with no image in it.")
    # The name is the standard's. An unknown class has none, and its UID is the header's own text.
    kind = f' of the class "{sop_class.name}"' if sop_class.keyword else ""
    return Unreadable(f"it is a DICOM file{kind}, not an OCT scan.")


def side_of(header: Any) -> Literal["right", "left"] | None:
    """Return the eye that the image's own tags name, or else its series' tag."""
    anatomy = next(iter(functional_group(header, 0, "FrameAnatomySequence")), header)
    named = header.get("ImageLaterality") or anatomy.get("FrameLaterality")
    letters = str(named or header.get("Laterality")).strip().upper()
    return "right" if letters in ("R", "OD") else "left" if letters in ("L", "OS") else None


def functional_group(header: Any, frame: int, name: str) -> Any:
    """Return the items of a frame's own functional group, or else of the one that all share."""
    own = header.get("PerFrameFunctionalGroupsSequence") or ()
    for groups in (*own[frame : frame + 1], *(header.get("SharedFunctionalGroupsSequence") or ())):
        if items := groups.get(name):
            return items
    return ()


def dataset_of(path: Path, with_pixels: bool = False) -> Any:
    """Parse a DICOM file."""
    with BoundedFile(path) as file:
        return pydicom.dcmread(file, stop_before_pixels=not with_pixels)


def header_of(path: Path) -> Any:
    """Return a file's data set without its pixels, if it has any."""
    header = dataset_of(path)
    if "Rows" not in header:
        is_image = content_of(header) in ("scan", *PICTURES)
        raise Unreadable("it has no pixels, so is incomplete.") if is_image else refusal_of(header)
    return header


def frame_count(header: Any) -> int:
    """Return how many frames a file holds."""
    return int(header.get("NumberOfFrames") or 1)


def decode_frames(path: Path, header: Any) -> Array:
    """Return (frames, rows, columns, samples), as RGB or as grey with black at zero."""
    shape = (frame_count(header), int(header.Rows), int(header.Columns))
    check_size((*shape, header.SamplesPerPixel), MAX_VOXELS)
    try:
        pixels = _stored_frames(path, header)
    except Exception:
        if _is_zeiss(header) and header.file_meta.TransferSyntaxUID.is_compressed:
            raise Unreadable(_ZEISS) from None
        raise
    if header.PhotometricInterpretation == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, header)
    elif header.PhotometricInterpretation == "MONOCHROME1":
        pixels = (2 ** min(header.BitsStored, 32) - 1) - pixels.astype(np.float32)
    return pixels.reshape(*shape, -1)


def _stored_frames(path: Path, header: Any) -> Array:
    syntax = header.file_meta.TransferSyntaxUID
    if syntax not in _CODECS:
        _check_decodable(syntax)
        return pixel_array(dataset_of(path, with_pixels=True))
    decode: Any = getattr(import_module("imagecodecs"), _CODECS[syntax])
    frames = generate_frames(
        dataset_of(path, with_pixels=True).PixelData, number_of_frames=frame_count(header)
    )
    return np.stack([decode(frame) for frame in frames])


def _check_decodable(syntax: Any) -> None:
    with suppress(NotImplementedError):
        if get_decoder(syntax).is_available:
            return
    kind = f" ({syntax.name})" if syntax.keyword else ""
    raise Unreadable(f"Registra cannot decode its compression{kind}. Export it uncompressed.")


def _sop_class(header: Any) -> uid.UID:
    stated = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
    return uid.UID(str(stated or ""))


def _is_zeiss(header: Any) -> bool:
    return "zeiss" in str(header.get("Manufacturer", "")).lower()
