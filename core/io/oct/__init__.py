"""Reading OCT scans. See docs/formats-images.md."""

from .opening import OCT_SUFFIXES, crop_preview, list_series, open_photograph, open_scan
from .scan import Pattern, Scan

__all__ = [
    "OCT_SUFFIXES",
    "Pattern",
    "Scan",
    "crop_preview",
    "list_series",
    "open_photograph",
    "open_scan",
]
