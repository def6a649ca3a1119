"""How the tab words an atlas, a distance and a position."""

from ...core.analysis.bregma import bregma_text
from ...core.atlas.pose import StandardView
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
    """Return a distance as briefly as it can be read."""
    return f"{distance / 1000:.2f} mm" if atlas.calibrated else f"{distance:.0f}"


def distance_origin(atlas: Atlas, view: StandardView) -> str:
    """Return where a view's distances count from."""
    return (
        f"0 is at the {AXIS_STARTS[atlas.axes[view.axis]]}" if atlas.axes else f"along {view.name}"
    )


def place_name(atlas: Atlas, index: int, position: Points) -> str:
    """Return the structure with this label index and its side, or else the position."""
    structure = atlas.structures.at(index)
    if structure is None:
        return place_text(position, atlas)
    name = structure.name
    if structure.acronym not in ("", name):
        name = f"{structure.acronym}: {name}"
    side = HEMISPHERES[hemispheres_at(atlas, position[None])[0]]
    name = f"{name} ({side})" if side else name
    return "\n".join(filter(None, [name, bregma_text(atlas, position)]))


def place_text(point: Points, atlas: Atlas) -> str:
    """Word a position in the atlas's own coordinates and, if it has one, from bregma."""
    own = ", ".join(f"{value:.0f}" for value in point) + f" {length_unit(atlas)}"
    return f"{own}   {bregma_text(atlas, point)}".strip()
