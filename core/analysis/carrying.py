"""Carrying points from an eye's images to one of them, with a status for each."""

import numpy as np

from ..base.errors import RegistraError
from ..base.types import Mask, Points
from ..project.eye import Eye
from ..project.locating.locate import Located
from ..project.project import Project
from ..project.sources import reported_verdict


def carry_points(project: Project, located: Located, to: Eye) -> tuple[Points, Mask]:
    """Return the points in an image's own pixels, NaN for another eye's, and which are sure.

    A point is sure if every link on its way is, and it lies within every picture on its way.
    """
    frame = project.frame_of(to)
    carried, is_sure = np.full(located.xy.shape, np.nan), np.zeros(len(located.xy), bool)
    of_this_eye = set(project.study_eye_of(to).ids)
    is_target_sure = reported_verdict(to).status == "ok"
    images = [(item, rows) for item, rows in located.by_item() if item.id in of_this_eye]
    if not images:
        raise RegistraError(f"None of the points is on an image of the same eye as {to.id}.")
    for image, rows in images:
        assert isinstance(image, Eye)
        if (path := frame.links.path(image.own_key, to.own_key)) is None:
            continue
        points = located.xy[rows]
        inside = frame.links.is_inside(points, image.own_key)
        for step in path:
            points = step.transform(points)
            inside &= frame.links.is_inside(points, step.end)
        is_joined = frame.verdict(image.own_key, to.own_key).status == "ok"
        carried[rows], is_sure[rows] = points, inside & is_joined & is_target_sure
    return carried, is_sure
