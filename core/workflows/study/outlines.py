"""Saving a site's outlines, whose corners were read as points."""

import numpy as np

from ...base.errors import RegistraError
from ...project.annotation import Annotation
from ...project.item import Item
from ...project.locating.locate import Located
from ...project.project import Project
from ...project.section import Section
from ...project.specimen import known_spelling, name_key

_MOST_CORNERS = 10_000


def outlines_of(item: Item, name: str) -> list[Annotation]:
    """Return an item's outlines of the site with this name, in any case or spacing."""
    return [a for a in item.annotations if a.is_site and name_key(a.name) == name_key(name)]


def with_outlines(project: Project, located: Located, name: str) -> Project:
    """Replace a site's outlines on the sections that have points. Each class is one outline."""
    if not name.strip():
        raise RegistraError("The name of the site is empty.")
    known = (each.name for item in project.sections for each in outlines_of(item, name))
    name, codes, changed = known_spelling(name, known), located.classes()[1], []
    for item, members in located.by_item():
        if not isinstance(item, Section):
            raise RegistraError(f"A site is outlined on sections, and {item.id} is an eye.")
        shapes = [each for each in item.annotations if each not in outlines_of(item, name)]
        for code in np.unique(codes[members]):
            corners = located.xy[members[codes[members] == code]]
            if not (3 <= len(corners) <= _MOST_CORNERS and np.isfinite(corners).all()):
                raise RegistraError(
                    f"An outline on {item.source.path.name} needs from 3 to {_MOST_CORNERS:,} "
                    "corners, as a table with x and y in every row."
                )
            look = {"shape": "polygon", "image": "section", "is_site": True}
            shapes.append(
                Annotation.model_validate(look | {"name": name, "points": corners.tolist()})
            )
        changed.append(item.replace(annotations=shapes))
    if not changed:
        raise RegistraError(" ".join(["No point is on the project's images.", *located.warnings]))
    return project.with_items(changed)
