"""Reading sections and photographs. See docs/formats-images.md."""

from ...data.pictures.picture import Picture
from .folders import SUFFIXES, group_channel_files, list_images
from .opening import open_image, scenes
from .slides import split_slide

__all__ = [
    "SUFFIXES",
    "Picture",
    "group_channel_files",
    "list_images",
    "open_image",
    "scenes",
    "split_slide",
]
