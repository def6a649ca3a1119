"""The table of the retina's boundaries, with a row for each A-scan."""

from collections.abc import Iterator

from ...retina.layers.boundaries import AUTHORS, Boundaries

COLUMNS = ("x", "y", "ilm", "bm", "status", "thickness_um", "ilm_by", "bm_by")


def boundary_lines(boundaries: Boundaries, depth_um: float | None) -> Iterator[str]:
    """Yield the table's lines. A doubtful A-scan has its depths, but no thickness."""
    columns = (*boundaries.depths, boundaries.doubtful, *boundaries.authors)
    for y, bscan in enumerate(zip(*columns, strict=True)):
        cells = zip(*(column.tolist() for column in bscan), strict=True)
        for x, (ilm, bm, is_doubtful, ilm_by, bm_by) in enumerate(cells):
            thickness = f"{(bm - ilm) * depth_um:.1f}" if depth_um and not is_doubtful else ""
            yield (
                f"{x},{y},{ilm:.2f},{bm:.2f},{'check' if is_doubtful else 'ok'},{thickness},"
                f"{AUTHORS[ilm_by]},{AUTHORS[bm_by]}"
            )
