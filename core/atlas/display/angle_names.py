"""What a plane's three angles are called."""

from ..pose import StandardView
from ..volume import Atlas

_TILTS = {
    "coronal": ("dorsoventral", "mediolateral"),
    "sagittal": ("dorsoventral", "anteroposterior"),
    "horizontal": ("anteroposterior", "mediolateral"),
}


def angle_names(atlas: Atlas | None, view: StandardView | None) -> dict[str, str]:
    """Return the names of `pitch`, `yaw` and `roll`.

    A brain's tilts are named after the direction along which the cut gets deeper.
    """
    if not (atlas and atlas.is_brain and view and view.name in _TILTS):
        return {"pitch": "pitch", "yaw": "yaw", "roll": "roll"}
    down, across = _TILTS[view.name]
    return {"pitch": f"{down} tilt", "yaw": f"{across} tilt", "roll": "rotation"}
