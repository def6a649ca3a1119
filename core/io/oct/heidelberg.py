"""What Heidelberg's three formats share: B-scans that each carry a position on a localizer."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from eyepy.io.he.vol_reader import SEG_MAPPING

from ...base.types import XY, Array
from ...data.pictures.limits import Unreadable
from ...data.pictures.raster import pixel_size
from ...data.registration import Side
from ...data.scan import Scan
from ..images import Picture
from .layers import inner_to_outer
from .tracks import Layout, circle_tracks, layout_of, line_tracks

LAYER_NAMES = {number: name for name, number in SEG_MAPPING.items()}
CIRCLE_PATTERN = 2


@dataclass(frozen=True, eq=False)
class BScan:
    """uint8 pixels, and a position from the localizer's corner. A circle's `end` is its centre."""

    pixels: Array
    start: XY
    end: XY
    layers: dict[str, Array]
    is_circle: bool


def assemble_scan(
    path: Path,
    bscans: Sequence[BScan],
    *,
    side: Side | None,
    localizer: Array | None,
    localizer_scale: XY,
    ascan_mm: float | None,
    depth_mm: float,
    notes: tuple[str, ...] = (),
) -> Scan:
    """Make the scan. Positions and `localizer_scale` are in mm, unless `ascan_mm` is None."""
    if len({bscan.pixels.shape for bscan in bscans}) != 1:
        raise Unreadable("its B-scans differ in size.")
    volume = np.stack([bscan.pixels for bscan in bscans])
    _, depth, ascans = volume.shape
    starts, ends = np.array([(bscan.start, bscan.end) for bscan in bscans], float).swapaxes(0, 1)
    circles = np.array([bscan.is_circle for bscan in bscans])
    layout = layout_of(starts, ends)
    if circles.any():  # The glaucoma pattern has a star and three circles in one series.
        layout = Layout("circle" if circles.all() else "radial")
    picture = tracks = None
    if localizer is not None:
        pixel_um = pixel_size(*np.multiply(localizer_scale, 1000)) if ascan_mm else None
        picture = Picture.of_array(localizer, pixel_um, path)
        tracks = line_tracks(starts, ends, ascans)
        tracks[circles] = circle_tracks(starts[circles], ends[circles], ascans)
        tracks = tracks / localizer_scale - 0.5
    unknown = np.full(ascans, np.nan)
    names = dict.fromkeys(name for bscan in bscans for name in bscan.layers)
    layers = {name: np.stack([each.layers.get(name, unknown) for each in bscans]) for name in names}
    return Scan(
        volume=volume,
        pattern=layout.pattern,
        scan_mm=layout.scan_mm(ascan_mm * ascans) if ascan_mm else None,
        depth_um=pixel_size(depth_mm * 1000, None),
        positions=layout.positions,
        side=side,
        localizer=picture,
        on_localizer=tracks if tracks is not None and np.isfinite(tracks).all() else None,
        layers=inner_to_outer(layers, depth),
        notes=notes,
    )
