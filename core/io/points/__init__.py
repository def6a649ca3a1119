"""Reading users' files of points."""

from .point_set import PointSet
from .reading import POINT_SUFFIXES, list_point_files, read_point_files, read_points

__all__ = [
    "POINT_SUFFIXES",
    "PointSet",
    "list_point_files",
    "read_point_files",
    "read_points",
]
