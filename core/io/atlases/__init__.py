"""Reading, importing and downloading 3D atlases."""

from .files import VOLUME_SUFFIXES
from .installed import InstalledAtlas, installed_atlases
from .opening import OpenedAtlas, link_to, open_atlas, open_linked

__all__ = [
    "VOLUME_SUFFIXES",
    "InstalledAtlas",
    "OpenedAtlas",
    "installed_atlases",
    "link_to",
    "open_atlas",
    "open_linked",
]
