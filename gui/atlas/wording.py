"""How the tab words an atlas, a distance and a position."""

import numpy as np

from ...core.analysis.bregma import BREGMA_SOURCE, bregma_text, from_bregma_mm, has_bregma
from ...core.atlas.pose import Pose, StandardView
from ...core.atlas.sides import HEMISPHERES, hemispheres_at
from ...core.atlas.volume import AXIS_STARTS, Atlas
from ...core.base.types import Points


def atlas_facts(atlas: Atlas) -> list[str]:
    """Return what a user must know to read an atlas's pictures."""
    facts = [atlas.stage or "stage unknown"]
    if atlas.synthetic_grey:
        facts.append("synthetic grey")
    if not atlas.calibrated:
        facts.append("no voxel size")
    return facts


def length_unit(atlas: Atlas) -> str:
    """Return the unit of an atlas's coordinates."""
    return "µm" if atlas.calibrated else "voxels"


def distance_text(atlas: Atlas, distance: float) -> str:
    """Return a distance in the unit that the plots, the figures and the tables give it in."""
    return f"{distance:z.0f} {length_unit(atlas)}"


def chance_text(chance: float) -> str:
    """Return a probability, with no claim that anything is impossible."""
    return f"{chance:.0%}" if chance >= 0.005 else "<1%"


def distance_origin(atlas: Atlas, view: StandardView) -> str:
    """Return where a view's distances count from."""
    return (
        f"0 is at the {AXIS_STARTS[atlas.axes[view.axis]]}" if atlas.axes else f"along {view.name}"
    )


def plane_position(atlas: Atlas, pose: Pose) -> tuple[str, str]:
    """Return a few words on where a plane lies, from bregma if the atlas has one, and a tooltip."""
    origin = distance_origin(atlas, pose.view)
    if not has_bregma(atlas):
        return origin, ""
    middle = np.array(atlas.centre_um)
    middle[pose.view.axis] = pose.distance
    index = ("coronal", "sagittal", "horizontal").index(pose.view.name)
    name, distance = ("AP", "ML", "DV")[index], from_bregma_mm(atlas, middle)[index]
    tip = f"The plane's middle, from bregma: {BREGMA_SOURCE}. For Distance, {origin}."
    return f"≈ {name} {distance:+z.2f} mm".replace("-", "−"), tip


def place_name(atlas: Atlas, index: int, position: Points) -> str:
    """Return lines with the structure of this label index and its side, and with the position."""
    lines = [f"Atlas: {_coordinates(position, atlas)}", bregma_text(atlas, position)]
    structure = atlas.structures.at(index)
    if structure is None:
        return "\n".join(filter(None, lines))
    name = structure.name
    if structure.acronym not in ("", name):
        name = f"{structure.acronym}: {name}"
    side = HEMISPHERES[hemispheres_at(atlas, position[None])[0]]
    name = f"{name} ({side})" if side else name
    return "\n".join(filter(None, [name, *lines]))


def place_text(point: Points, atlas: Atlas) -> str:
    """Word a position in the atlas's own coordinates and, if it has one, from bregma."""
    return f"{_coordinates(point, atlas)}   {bregma_text(atlas, point)}".strip()


def _coordinates(point: Points, atlas: Atlas) -> str:
    return ", ".join(f"{value:z.0f}" for value in point) + f" {length_unit(atlas)}"
