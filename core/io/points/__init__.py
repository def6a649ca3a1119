"""Reading users' files of points."""

from .masks import MASK_SUFFIXES
from .point_set import PointSet
from .reading import POINT_SUFFIXES, list_point_files, read_point_files, read_points

__all__ = [
    "MASK_SUFFIXES",
    "POINT_SUFFIXES",
    "PointSet",
    "list_point_files",
    "read_point_files",
    "read_points",
]
