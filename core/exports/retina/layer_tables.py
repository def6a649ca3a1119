"""The tables of one scan's boundaries and nerve fibre layer, with or without a project."""

from collections.abc import Iterator, Sequence

from ...io.tables.csv_writing import csv_line
from ...retina.layers.boundaries import AUTHORS, Boundaries
from ...retina.layers.rnfl import RnflProfile

Table = tuple[Sequence[str], list[str]]
"""Columns, and rows as `csv_line` gives them."""
RNFL_COLUMNS = ("y", "diameter_mm", "sector", "mean_thickness_um", "coverage", "note")


def boundary_table(boundaries: Boundaries, depth_um: float | None) -> Table:
    """Return a row for each A-scan. A doubtful one has its depths, but no thickness."""
    columns, lines = (*boundaries.depths, boundaries.doubtful, *boundaries.authors), []
    for y, bscan in enumerate(zip(*columns, strict=True)):
        cells = zip(*(column.tolist() for column in bscan), strict=True)
        for x, (ilm, bm, is_doubtful, ilm_by, bm_by) in enumerate(cells):
            thickness = f"{(bm - ilm) * depth_um:.1f}" if depth_um and not is_doubtful else ""
            lines.append(
                f"{x},{y},{ilm:.2f},{bm:.2f},{'check' if is_doubtful else 'ok'},{thickness},"
                f"{AUTHORS[ilm_by]},{AUTHORS[bm_by]}"
            )
    return ("x", "y", "ilm", "bm", "status", "thickness_um", "ilm_by", "bm_by"), lines


def rnfl_profile_table(circles: Sequence[RnflProfile]) -> Table:
    """Return a row for each A-scan of each circle."""
    lines = [
        csv_line((x, circle.row, round(degrees, 2), round(thickness, 1)))
        for circle in circles
        for x, (degrees, thickness) in enumerate(
            zip(circle.degrees.tolist(), circle.thickness_um.tolist(), strict=True)
        )
    ]
    return ("x", "y", "degrees", "rnfl_um"), lines


def rnfl_rows(circles: Sequence[RnflProfile]) -> Iterator[dict[str, object]]:
    """Yield the cells of `RNFL_COLUMNS` for each sector of each circle."""
    for circle in circles:
        for name, sector in circle.sectors.items():
            mean, coverage = rounded(sector.mean_um, 1), round(sector.coverage, 3)
            cells = (circle.row, rounded(circle.diameter_mm, 2), name, mean, coverage, sector.note)
            yield dict(zip(RNFL_COLUMNS, cells, strict=True))


def rounded(value: float | None, digits: int) -> float | None:
    """Round a cell that may be empty."""
    return None if value is None else round(value, digits)
