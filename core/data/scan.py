"""An OCT scan in memory. It has no field for a name, a date or an id, so none can leak."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ..base.types import XY, Array, Points, Size
from ..geometry.pixels import border
from .pictures.picture import Picture
from .registration import Side

Pattern = Literal["raster", "line", "radial", "circle"]
SAME_SPACING = 0.03
"""The share by which B-scans' A-scan spacings may differ and still count as one."""


@dataclass(frozen=True, eq=False)
class Scan:
    """B-scans in the order stored, or one en face image, with what the file says about them.

    Attributes
    ----------
    volume
        uint8 (B-scan, depth, A-scan). None if the input is an en face image.
    en_face
        float32 (rows, columns) from 0 to 1, if the input is one.
    picture
        That en face image as its file has it, in colour.
    pattern
        Only a raster's B-scans are parallel rows. The others are placed through the localizer.
    scan_mm
        A raster's spacing times its count, along a B-scan and then across them, gaps included.
    depth_um
        The height of a voxel.
    positions
        Where each B-scan lies, in steps of the usual spacing, if they are not evenly spaced.
    fundus, localizer
        The file's own colour photograph, and the grey picture on which the scan was aimed.
    on_fundus, on_localizer
        (B-scan, A-scan, 2): where the device says that each A-scan lies on them, as x and y.
    layers
        The depth of each boundary in voxels, as (B-scan, A-scan), inner to outer. NaN is unknown.
    notes
        What a user should know about how the file was read.
    """

    volume: Array | None = None
    en_face: Array | None = None
    picture: Picture | None = None
    pattern: Pattern = "raster"
    scan_mm: XY | None = None
    depth_um: float | None = None
    positions: Array | None = None
    side: Side | None = None
    fundus: Picture | None = None
    localizer: Picture | None = None
    on_fundus: Array | None = None
    on_localizer: Array | None = None
    layers: Mapping[str, Array] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def size(self) -> Size:
        """The number of A-scans, then of B-scans."""
        pixels = self.en_face if self.volume is None else self.volume
        assert pixels is not None
        return (pixels.shape[-1], pixels.shape[0])

    @property
    def row_positions(self) -> Array:
        """Each B-scan's distance from the first, in steps of the usual spacing."""
        return np.arange(self.size[1], dtype=float) if self.positions is None else self.positions

    def outline(self) -> list[Points]:
        """Return paths in scan pixels: a raster's border, or each B-scan of another pattern."""
        width, rows = self.size
        if self.pattern == "raster":
            return [border(self.size, 128)]
        return [np.linspace((0, row), (width - 1, row), 128) for row in range(rows)]

    def pixel_um(self, scan_mm: XY | None = None) -> XY | None:
        """Return the length of an A-scan step and a B-scan step, by a user's size or the file's."""
        scan_mm = scan_mm or self.scan_mm
        if scan_mm is None:
            return None
        steps = float(np.ptp(self.row_positions)) + 1
        return (1000 * scan_mm[0] / self.size[0], 1000 * scan_mm[1] / steps)

    def ascan_um(self, scan_mm: XY | None = None) -> float | None:
        """Return the distance between A-scans, which a line or circle takes from its localizer.

        B-scans that differ in it, such as a star with circles around it, have none.
        """
        if pixel_um := self.pixel_um(scan_mm):
            return pixel_um[0]
        if self.on_localizer is None or not (self.localizer and self.localizer.pixel_um):
            return None
        steps = np.linalg.norm(np.diff(self.on_localizer, axis=1), axis=2).mean(axis=1)
        step = float(np.median(steps))
        is_one_spacing = np.abs(steps - step).max() <= SAME_SPACING * step
        return step * self.localizer.pixel_um if is_one_spacing else None


def parse_side(name: str) -> Side | None:
    """Return the eye that a header calls R, L, OD or OS. Anything else is unknown, not left."""
    sides: dict[str, Side] = {"R": "right", "OD": "right", "L": "left", "OS": "left"}
    return sides.get(name.strip().upper())


def describe_series(side: Side | None, bscans: int) -> str:
    """Describe a series for a list of choices, with no text from its header."""
    return f"{side or 'unknown'} eye, {bscans} B-scan{'s' * (bscans != 1)}"


def describe_owners(visits: Sequence[tuple[Hashable, Hashable]]) -> list[str]:
    """Return how each series' description begins: its patient and study, by number, if several."""
    patients: dict[Hashable, dict[Hashable, int]] = {}
    for patient, study in visits:
        studies = patients.setdefault(patient, {})
        studies.setdefault(study, len(studies) + 1)
    numbers = {patient: number for number, patient in enumerate(patients, 1)}
    return [
        f"patient {numbers[patient]}, " * (len(patients) > 1)
        + f"study {patients[patient][study]}, " * (len(patients[patient]) > 1)
        for patient, study in visits
    ]
