"""Reading, importing and downloading 3D atlases."""

from .download import download_atlas, downloadable_atlases
from .formats import VOLUME_SUFFIXES
from .importing import import_atlas
from .installed import InstalledAtlas, installed_atlases
from .opening import OpenedAtlas, link_to, name_axes, open_atlas, open_linked

__all__ = [
    "VOLUME_SUFFIXES",
    "InstalledAtlas",
    "OpenedAtlas",
    "download_atlas",
    "downloadable_atlases",
    "import_atlas",
    "installed_atlases",
    "link_to",
    "name_axes",
    "open_atlas",
    "open_linked",
]
