"""Users' points: reading them, and finding the item and the pixel of each."""

from .locating import Located, Units, locate_points
from .plausibility import PointWarning, point_warnings
from .point_set import PointSet
from .reading import POINT_SUFFIXES, list_point_files, read_point_files, read_points

__all__ = [
    "POINT_SUFFIXES",
    "Located",
    "PointSet",
    "PointWarning",
    "Units",
    "list_point_files",
    "locate_points",
    "point_warnings",
    "read_point_files",
    "read_points",
]
