"""A TIFF's calibration and channel names. Print dpi and unitless tags are no calibration."""

import re
from typing import Any
from xml.etree import ElementTree

from tifffile import RESUNIT, TiffFile

from ...data.pictures.raster import pixel_size
from ..units import micrometres_in

_PRINT_DPI = (
    72, 75, 96, 100, 120, 144, 150, 180, 200, 240, 300, 350, 360, 400, 600, 720, 1200, 2400,
)  # fmt: skip
_COARSEST_UM = 100


def pixel_um(file: TiffFile, series_index: int) -> float | None:
    """Return the pixel size that the microscope's software recorded, if it did."""
    if (pixels := _ome_pixels(file, series_index)) is not None:
        sides = [
            float(pixels.get(f"PhysicalSize{axis}", 0))
            * micrometres_in(pixels.get(f"PhysicalSize{axis}Unit", "µm"))
            for axis in "XY"
        ]
        return pixel_size(*sides)
    page: Any = file.series[series_index].keyframe
    if page.is_svs and (found := re.search(r"\|\s*MPP\s*=\s*(\d*\.?\d+)", page.description)):
        return pixel_size(float(found[1]), None)
    ratios = [page.tags.valueof(f"{axis}Resolution") for axis in "XY"]
    if not all(isinstance(ratio, tuple) and len(ratio) == 2 and all(ratio) for ratio in ratios):
        return None
    per_unit = [ratio[0] / ratio[1] for ratio in ratios]
    unit_um = micrometres_in(str((file.imagej_metadata or {}).get("unit", "")))
    if not unit_um or unit_um == 1e4:
        tag_um = {RESUNIT.CENTIMETER: 1e4, RESUNIT.MILLIMETER: 1e3, RESUNIT.MICROMETER: 1.0}
        unit_um = unit_um or tag_um.get(page.resolutionunit, 0)
        dpi = per_unit[0] * 25_400 / (unit_um or 1)
        printed = any(abs(dpi / usual - 1) < 0.002 for usual in _PRINT_DPI)
        if printed or per_unit[0] == 1 or unit_um / per_unit[0] > _COARSEST_UM:
            return None
    return pixel_size(unit_um / per_unit[0], unit_um / per_unit[1])


def channel_names(file: TiffFile, series_index: int) -> list[str]:
    """Return OME's channel names. ImageJ's labels often hold file names, so they are left out."""
    pixels = _ome_pixels(file, series_index)
    return [] if pixels is None else [c.get("Name", "") for c in pixels.iterfind("{*}Channel")]


def _ome_pixels(file: TiffFile, series_index: int) -> ElementTree.Element | None:
    if file.series[series_index].kind != "ome":
        return None
    return ElementTree.fromstring(file.ome_metadata or "").findall("{*}Image/{*}Pixels")[
        series_index
    ]
