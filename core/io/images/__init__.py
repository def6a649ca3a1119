"""Reading sections and photographs. See docs/formats-images.md."""

from .folders import SUFFIXES, group_channel_files, list_images
from .opening import open_image, scenes
from .picture import Picture, Region
from .slides import split_slide

__all__ = [
    "SUFFIXES",
    "Picture",
    "Region",
    "group_channel_files",
    "list_images",
    "open_image",
    "scenes",
    "split_slide",
]
