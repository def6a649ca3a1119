"""A lesion's area in each sector of the ETDRS grid."""

from functools import cache

import shapely

from ...data.registration import Side
from ..etdrs import RADII_UM
from .polygons import Area

_QUADRANTS = ("superior", "nasal", "inferior", "temporal")
OUTSIDE = "outside grid"
SECTORS = ("centre", *(f"{r} {q}" for r in ("inner", "outer") for q in _QUADRANTS), OUTSIDE)
_FAR_MM = 10


def sector_areas(area_mm: Area, side: Side | None, is_upright: bool = True) -> dict[str, float]:
    """Split an area that counts from the fovea. Quadrants that cannot be named are left out."""
    unknown = _QUADRANTS if not is_upright else () if side else _QUADRANTS[1::2]
    areas = {
        name: (area_mm & sector).area
        for name, sector in _grid(side).items()
        if not name.endswith(unknown)
    }
    return areas | {OUTSIDE: (area_mm - _disc(RADII_UM[-1])).area}


@cache
def _grid(side: Side | None) -> dict[str, Area]:
    centre, inner, outer = map(_disc, RADII_UM)
    nasal = 1 if side == "right" else -1
    ways = zip(_QUADRANTS, ((0, -1), (nasal, 0), (0, 1), (-nasal, 0)), strict=True)
    wedges = {name: _wedge(*way) for name, way in ways}
    rings = {"inner": inner - centre, "outer": outer - inner}
    parts = {f"{ring} {name}": rings[ring] & wedges[name] for ring in rings for name in wedges}
    return {"centre": centre} | parts


@cache
def _disc(radius_um: float) -> Area:
    return shapely.Point(0, 0).buffer(radius_um / 1000, quad_segs=128)


def _wedge(x: int, y: int) -> Area:
    ends = [(_FAR_MM * (x - turn * y), _FAR_MM * (y + turn * x)) for turn in (-1, 1)]
    return shapely.Polygon([(0, 0), *ends])
