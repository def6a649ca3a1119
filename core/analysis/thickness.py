"""All that is measured between an eye's boundaries, and why anything is missing."""

from dataclasses import dataclass

from ..base.errors import RegistraError
from ..base.types import Array
from ..data.scan import Scan
from ..data.verdict import Verdict
from ..project.eye import Eye
from ..retina.layers.boundaries import Boundaries
from ..retina.layers.rnfl import RnflProfile, circle_rows, measure_circles
from .etdrs import SectorThickness, centre_text, sector_thickness
from .eye_boundaries import fitting_corrections

NO_DEPTH = "The height of a voxel is not known. Give it in the window, or with --depth-um."


@dataclass(frozen=True, eq=False)
class Thickness:
    """An eye's thickness, as far as its scan allows.

    Attributes
    ----------
    verdict
        Of the boundaries and the depth scale, not of the registration.
    map_um
        (B-scan, A-scan), from the ILM to Bruch's membrane. NaN is doubtful.
    sectors
        The whole retina's nine, then those of each layer that the file has.
    circles
        The nerve fibre layer along each circle of the scan.
    note
        Where the grid is centred, or why there are neither sectors nor circles.
    """

    boundaries: Boundaries
    verdict: Verdict
    map_um: Array | None = None
    sectors: tuple[SectorThickness, ...] = ()
    circles: tuple[RnflProfile, ...] = ()
    note: str = ""

    @property
    def caption(self) -> str:
        """Say whose the boundaries are, how far to trust them, and what is missing."""
        whose = f"Boundaries by {self.boundaries.whose()}."
        return " ".join(filter(None, (whose, self.verdict.message, self.note)))


def measure_thickness(eye: Eye, scan: Scan, boundaries: Boundaries) -> Thickness:
    """Measure the ETDRS sectors of a raster, or the nerve fibre layer along circles."""
    depth_um = eye.depth_um or scan.depth_um
    verdict = boundaries.verdict(depth_um)
    if verdict.status == "ok" and len(fitting_corrections(eye, scan)) < len(eye.layer_corrections):
        message = "Corrections that were drawn on a scan of another size are not used."
        verdict = verdict.replace(status="check", message=message)
    if verdict.status == "failed" and len(scan.layers) < 2:
        return Thickness(boundaries, verdict)
    if depth_um is None:
        return Thickness(boundaries, verdict, note=f"No thickness is given. {NO_DEPTH}")
    map_um = boundaries.thickness() * depth_um
    try:
        if circle_rows(scan):
            circles = measure_circles(scan, boundaries, depth_um, eye.known_side[0] or scan.side)
            return Thickness(boundaries, verdict, map_um, circles=tuple(circles))
        sectors = sector_thickness(eye, scan, boundaries)
    except RegistraError as error:
        return Thickness(boundaries, verdict, map_um, note=f"No sector is measured. {error}")
    return Thickness(boundaries, verdict, map_um, tuple(sectors), note=centre_text(eye))
