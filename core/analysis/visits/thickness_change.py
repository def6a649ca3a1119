"""How much thicker or thinner the retina has become, as a map and in the ETDRS sectors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from ...base.errors import RegistraError
from ...base.progress import Progress, portion, silent
from ...base.types import Array, Mask, Points
from ...data.scan import Scan
from ...data.verdict import Status, Verdict
from ...geometry.pixels import border
from ...io.oct import open_scan
from ...project.eye import Eye
from ...project.frame.eye_frame import EyeFrame
from ...project.frame.study_eye import Visit
from ...retina.layers.boundaries import DEVICE
from ..etdrs import (
    LEAST_COVERAGE,
    MOST_DOUBTFUL,
    grid_lines_um,
    sector_middles_um,
    sector_names,
    sector_samples,
    thickness_at,
)
from ..eye_boundaries import eye_boundaries
from ..thickness import NO_DEPTH, measure_thickness
from .grid import Grid, shared_bounds
from .pictures import is_raster

_MAP_SIDE = 256
_WHOLE_SECTOR = 0.85
_SAME_VOXEL = 1.03
_SAME_METHOD = 0.25  # the share of the boundaries that the device set may differ by this
_WAYS = np.array([(1, 0), (0, 1)])


@dataclass(frozen=True, eq=False)
class ScanThickness:
    """A raster's thickness, from the ILM to Bruch's membrane, without its volume.

    Attributes
    ----------
    scan
        Its `en_face` is the thickness in µm, with NaN where the boundaries are doubtful.
    verdict, boundaries_by, device_share
        How far the boundaries can be trusted, who set them, and how many the device did.
    """

    scan: Scan
    verdict: Verdict
    boundaries_by: str
    device_share: float

    @property
    def nbytes(self) -> int:
        """The memory that it takes."""
        return 8 * self.scan.size[0] * self.scan.size[1]


Scans = Sequence[tuple[Eye, ScanThickness]]
"""One visit's images, each with its thickness."""


@dataclass(frozen=True)
class SectorChange:
    """One sector's mean thickness at two visits, over the part that both measured.

    Attributes
    ----------
    coverage
        That part's share of the sector.
    registration_um
        How much the change moves if one scan is shifted by the registration's error.
    status, note
        They answer for the whole comparison too. A `failed` sector has no thickness.
    """

    sector: str
    status: Status
    note: str = ""
    coverage: float | None = None
    earlier_um: float | None = None
    later_um: float | None = None
    registration_um: float | None = None

    @property
    def change_um(self) -> float | None:
        """The later thickness less the earlier."""
        if self.earlier_um is None or self.later_um is None:
            return None
        return self.later_um - self.earlier_um

    @property
    def label(self) -> str:
        """The change as it is written on a map, with a mark if it is doubtful."""
        text = "–" if self.change_um is None else f"{self.change_um:+z.0f}".replace("+0", "0")
        return f"{text} !" if self.status == "check" else text


@dataclass(frozen=True, eq=False)
class ThicknessChange:
    """The change between two visits.

    Attributes
    ----------
    map_um
        On `grid`. NaN where either visit has no scan, or doubtful boundaries.
    map_verdict
        Of the boundaries, the devices and the links. The map needs no fovea and no scale.
    verdict
        Of the map and of every sector.
    lines, middles
        The ETDRS grid in the frame, and a point in each sector. Empty if no sector is measured.
    """

    grid: Grid
    map_um: Array
    map_verdict: Verdict
    sectors: tuple[SectorChange, ...]
    verdict: Verdict
    lines: tuple[Points, ...] = ()
    middles: tuple[Points, ...] = ()

    @property
    def nbytes(self) -> int:
        """The memory that it takes."""
        return int(self.map_um.nbytes)


def rasters_of(visit: Visit, frame: EyeFrame) -> list[Eye]:
    """Return a visit's volumes that have a place in a frame, and are not excluded."""
    joined = {image.id for image in frame.images if image.transform() and not image.excluded}
    return [image for image in visit.images if image.id in joined and is_raster(image)]


def read_thickness(image: Eye, progress: Progress = silent) -> ScanThickness:
    """Find a volume's boundaries. Raises `RegistraError` if it can give no thickness in µm."""
    scan = open_scan(image.source, portion(progress, 0, 0.2))
    if scan.volume is None:
        raise RegistraError("An en face image has no depth.")
    if not (depth_um := image.depth_um or scan.depth_um):
        raise RegistraError(NO_DEPTH)
    boundaries = eye_boundaries(image, scan, portion(progress, 0.2, 1))
    measured = measure_thickness(image, scan, boundaries)
    if measured.map_um is None or measured.verdict.status == "failed":
        raise RegistraError(measured.verdict.message)
    return ScanThickness(
        Scan(en_face=measured.map_um, positions=scan.positions, depth_um=depth_um),
        measured.verdict,
        boundaries.whose(),
        float(np.mean(boundaries.authors == DEVICE)),
    )


def measure_change(frame: EyeFrame, earlier: Scans, later: Scans) -> ThicknessChange:
    """Compare two visits' scans. Raises `RegistraError` if they share no part of the retina."""
    visits = [_surest_first(frame, each) for each in (earlier, later)]
    bounds = shared_bounds(*(_bounds(frame, each) for each in visits))
    grid = Grid.around([(0, 0), (1, 1)] if bounds is None else bounds, _MAP_SIDE)
    (before, in_first), (after, in_second) = (
        _sample(frame, each, grid.points()) for each in visits
    )
    if bounds is None or not (in_first & in_second).any():
        raise RegistraError("The two visits' scans show different parts of the eye.")
    doubts = list(dict.fromkeys(_doubts(frame, *visits)))
    shared = np.isfinite(after - before)[in_first & in_second].mean()
    if shared < 1 - MOST_DOUBTFUL:
        doubts.append(f"The boundaries are doubtful in {1 - shared:.0%} of what both scans show.")
    sectors = _sectors(frame, *visits)
    scale = (
        frame.scale.verdict.message if frame.scale and frame.scale.verdict.status != "ok" else ""
    )
    of_grid = [*doubts, *filter(None, [scale])]
    notes = {each.note for each in sectors if each.status != "ok"}
    lines: list[Points] = []
    if sectors[0].coverage is None:
        of_sectors = list(notes)
    else:
        lines = [_about_fovea(frame, each) for each in (sector_middles_um(), *grid_lines_um())]
        count = sum(each.status != "ok" for each in sectors)
        of_sectors = [f"In {count} of the 9 sectors, a part is not measured."] * bool(count)
    return ThicknessChange(
        grid,
        (after - before).astype(np.float32),
        _verdict(doubts),
        tuple(_with_doubts(each, of_grid) for each in sectors),
        _verdict([*of_grid, *of_sectors]),
        tuple(lines[1:]),
        tuple(np.nan_to_num(lines[0])) if lines else (),
    )


def _about_fovea(frame: EyeFrame, offsets_um: Points) -> Points:
    assert frame.fovea.confirmed is not None
    return frame.from_um(frame.to_um([frame.fovea.confirmed], frame.key) + offsets_um, frame.key)


def _verdict(doubts: Sequence[str]) -> Verdict:
    if doubts:
        return Verdict(status="check", confidence=0.5, message=" ".join(doubts))
    return Verdict(status="ok", confidence=1)


def _with_doubts(sector: SectorChange, doubts: Sequence[str]) -> SectorChange:
    if not doubts or sector.status == "failed":
        return sector
    return replace(sector, status="check", note=" ".join([sector.note, *doubts]).strip())


def _surest_first(frame: EyeFrame, scans: Scans) -> Scans:
    """Leave out doubtful scans beside sure ones, and put the one aimed at the fovea first."""
    sure = [each for each in scans if each[0].verdict().status == each[1].verdict.status == "ok"]

    def off_centre(scan: tuple[Eye, ScanThickness]) -> float:
        fovea = frame.fovea_on(scan[0].own_key).place or (np.inf, np.inf)
        return float(np.abs(np.divide(fovea, scan[1].scan.size) - 0.5).max())

    # A sure scan of the disc is no stand-in for a doubtful one of the macula.
    is_enough = any(off_centre(each) < 0.5 for each in sure)
    return sorted(sure if is_enough else scans, key=off_centre)


def _bounds(frame: EyeFrame, scans: Scans) -> Points:
    outline = np.vstack(
        [frame.carry(border(each.scan.size, 16), image.own_key, frame.key) for image, each in scans]
    )
    return np.array([np.nanmin(outline, axis=0), np.nanmax(outline, axis=0)])


def _sample(frame: EyeFrame, scans: Scans, points: Points) -> tuple[Array, Mask]:
    """Return the thickness at points of the frame by the first scan that has them, and which do."""
    values, scanned = np.full(points.shape[:-1], np.nan), np.zeros(points.shape[:-1], bool)
    for image, each in scans:
        left = ~scanned
        assert each.scan.en_face is not None
        a_scans = frame.carry(points[left], frame.key, image.own_key)
        values[left], scanned[left] = thickness_at(each.scan.en_face, each.scan, a_scans)
    return values, scanned


def _doubts(frame: EyeFrame, earlier: Scans, later: Scans) -> Iterator[str]:
    for image, each in (*earlier, *later):
        if each.verdict.status != "ok":
            yield f"{image.id}: {each.verdict.message}"
        if (verdict := image.verdict()).status != "ok":
            yield f"{image.id}: {verdict.message}"
    for (first, before), (second, after) in product(earlier, later):
        link = frame.verdict(first.own_key, second.own_key)
        if link.status != "ok" and first.verdict().status == second.verdict().status == "ok":
            yield f"The scans are not surely joined. {link.message}"
        if abs(before.device_share - after.device_share) > _SAME_METHOD:
            yield (
                f"The earlier boundaries are by {before.boundaries_by}, and the later by "
                f"{after.boundaries_by}. Two methods can differ by 10 µm or more."
            )
        depths = [each.scan.depth_um or 1 for each in (before, after)]
        are_devices_own = min(before.device_share, after.device_share) > _SAME_METHOD
        are_formats_unlike = first.source.path.suffix.lower() != second.source.path.suffix.lower()
        if max(depths) > _SAME_VOXEL * min(depths) or (are_devices_own and are_formats_unlike):
            yield "The scans seem to come from different devices, which measure differently."


def _sectors(frame: EyeFrame, earlier: Scans, later: Scans) -> list[SectorChange]:
    names, fovea = sector_names(frame.reference), frame.fovea
    if fovea.confirmed is None:
        note = f"No sector is measured: the fovea is not confirmed. {fovea.evidence}"
        return [SectorChange(name, "failed", note) for name in names]
    offsets, sectors = sector_samples()
    if not np.isfinite(points := _about_fovea(frame, offsets)).any():
        note = "No sector is measured: the eye has no scale."
        return [SectorChange(name, "failed", note) for name in names]
    (before, in_first), (after, in_second) = (_sample(frame, v, points) for v in (earlier, later))
    error_um = frame.error_um(earlier[0][0].own_key, later[0][0].own_key)
    shifted = [
        _sample(frame, later, _about_fovea(frame, offsets + way * error_um))[0] - after
        for way in (_WAYS if error_um is not None else ())
    ]
    known, table = np.isfinite(after - before), []
    for number, name in enumerate(names):
        inside = sectors == number
        reached = [float(each[inside].mean()) for each in (in_first, in_second)]
        both, coverage = float((in_first & in_second)[inside].mean()), float(known[inside].mean())
        if both < LEAST_COVERAGE:
            which = "earlier" if reached[0] < reached[1] else "later"
            note = (
                f"The {which} visit covers {min(reached):.0%} of the sector, and both {both:.0%}."
            )
            table.append(SectorChange(name, "failed", note, coverage))
        elif coverage < max((1 - MOST_DOUBTFUL) * both, LEAST_COVERAGE):
            note = f"The boundaries are doubtful in {both - coverage:.0%} of the sector."
            table.append(SectorChange(name, "failed", note, coverage))
        else:
            used, is_whole = known & inside, coverage >= _WHOLE_SECTOR
            note = "" if is_whole else f"Only {coverage:.0%} of the sector is measured at both."
            means = float(before[used].mean()), float(after[used].mean())
            moves = [np.nan_to_num(each[used]).mean() for each in shifted]
            spread = float(np.hypot(*moves)) if moves else None
            status: Status = "ok" if is_whole else "check"
            table.append(SectorChange(name, status, note, coverage, *means, spread))
    return table
