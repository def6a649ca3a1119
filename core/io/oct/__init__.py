"""Reading OCT scans. See docs/formats-images.md."""

from ...data.scan import Pattern, Scan
from .opening import (
    OCT_SUFFIXES,
    crop_preview,
    is_volume,
    list_series,
    open_photograph,
    open_scan,
    scan_files,
)

__all__ = [
    "OCT_SUFFIXES",
    "Pattern",
    "Scan",
    "crop_preview",
    "is_volume",
    "list_series",
    "open_photograph",
    "open_scan",
    "scan_files",
]
