"""Reading OCT scans. See docs/formats-images.md."""

from .opening import list_series, open_photograph, open_scan
from .scan import Pattern, Scan

__all__ = ["Pattern", "Scan", "list_series", "open_photograph", "open_scan"]
