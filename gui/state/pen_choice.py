"""What the grading tools draw next."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...core.project.annotation import DEFAULT_COLOUR
from ...core.project.project import Project
from ...core.project.specimen import name_key
from .geometry import Surface

if TYPE_CHECKING:
    from ...core.analysis.lesions.drawing import Pen

# None is near a fundus's orange or an ultra-widefield picture's green.
_CLASS_COLOURS = ("#00e5ff", "#ff6ec7", "#b99cff", "#ffffff", "#4d9bff", "#7dffea", DEFAULT_COLOUR)


@dataclass
class PenChoice:
    """The class that is being drawn, and whether the tools erase."""

    lesion_class: str = ""
    erases: bool = False

    def on(self, surface: Surface, grader: str, project: Project) -> "Pen":
        """Return a grader's pen on an image."""
        from ...core.analysis.lesions.drawing import Pen

        image, bscan = surface
        return Pen(image, grader, self.lesion_class, colour=self.colour(project), bscan=bscan)

    def colour(self, project: Project) -> str:
        """Return the colour that the class has in a project, or else one that no class has."""
        colours = {
            name_key(each.lesion_class): each.colour
            for eye in project.eyes
            for each in eye.annotations
            if each.is_outline or each.shape == "extent"
        }
        unused = (colour for colour in _CLASS_COLOURS if colour not in colours.values())
        return colours.get(name_key(self.lesion_class)) or next(unused, DEFAULT_COLOUR)
