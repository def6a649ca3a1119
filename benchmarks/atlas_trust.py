"""Weighing the signs of a misfit on known displacements of real sections.

Run `python -m benchmarks.atlas_trust`. It prints the weights for core/atlas/fine/trust.py, and
how they do on each stain when that stain is left out. A section's intact fit stands in for the
truth. It is then torn, has its cortex turned outwards, or starts at the wrong depth.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from registra.core.atlas.fine.assembly import reassemble
from registra.core.atlas.fine.fit import MIDDLE
from registra.core.atlas.fine.raster import measured_mask
from registra.core.atlas.fine.trust import SIGNS, measure_signs
from registra.core.atlas.fine.warp import fit_warp, start_fit
from registra.core.atlas.placing.doubts import shift_plane
from registra.core.atlas.placing.placement import place_tissue
from registra.core.atlas.tissue.segmentation import WORKING_SIDE, Tissue, find_tissue
from registra.core.atlas.volume import Atlas
from registra.core.base.types import Array, Points
from registra.core.geometry.pixels import pixel_grid
from registra.core.geometry.resampling import interpolate_at, resize_image
from registra.core.geometry.stages import Affine
from registra.core.geometry.transform import Transform, flat_section
from registra.core.geometry.trust import MOST_DOUBTFUL_SHARE
from registra.core.io.atlases import open_atlas
from registra.core.io.images import open_image

from .atlas_cases import REAL_SETS, real_sections, tear
from .atlas_swings import swing_cortex

_ROOT = Path(__file__).resolve().parents[1]
_NEAR_UM, _FAR_UM = 200, 500
_CLEAR_ODDS = 1.5
_INTACT_PASSING = 0.95
"""The threshold is set so that this share of the intact sections have under 5% in doubt."""


@dataclass(frozen=True)
class Case:
    """The (n, signs) signs at points of one fit's tissue, and their errors in µm."""

    stain: str
    kind: str
    signs: Array
    errors: Array


def displace(
    stain: str, pixels: Array, truth: Transform, atlas: Atlas, rng: np.random.Generator
) -> Iterator[Case]:
    """Yield the cases of one picture, whose intact fit is `truth`."""
    tissue = find_tissue(pixels)
    mask = resize_image(measured_mask(tissue), tissue.size) > 0.5
    start, grid = flat_section(truth.plane), pixel_grid(tissue.size)

    def case(kind: str, damaged: Tissue, found: Transform, sources: Points = grid) -> Case:
        fit = start_fit(damaged, atlas, found)
        level = fit.level_at(MIDDLE)
        rows, columns = (each[::23] for each in np.nonzero(level.tissue))
        places = fit.raster.to_pixels(level.centres[:, rows, columns].T)
        before = np.column_stack([interpolate_at(sources[..., i], places) for i in (0, 1)])
        errors = np.linalg.norm(found(places) - truth(before), axis=1)
        return Case(stain, kind, measure_signs(fit, found)[0][:, rows, columns].T, errors)

    yield case("intact", tissue, truth)
    deeper = shift_plane(start, rng.uniform(500, 1200) * rng.choice([-1, 1]))
    yield case("wrong depth", tissue, fit_warp(tissue, atlas, deeper).transform)
    lost = tear(mask, 1 / 3, rng, ragged=True)
    torn = find_tissue(np.where(lost[..., None], np.median(pixels[~mask], axis=0), pixels))
    yield case("torn", torn, fit_warp(torn, atlas, start).transform)

    positions = truth(grid)
    cortex = atlas.structures.covered_by([atlas.structures.find("Cerebral cortex").id])
    if 0.2 < cortex[atlas.labels_at(positions[mask])].mean() < 0.65:
        swing = swing_cortex(pixels, mask, positions, atlas, rng)
        swung = find_tissue(swing.pixels)
        swung = replace(swung, outline=measured_mask(swung))
        margin = np.subtract(tissue.size, swung.size) / 2
        start = flat_section(truth.plane.after(Affine.of(np.column_stack([np.eye(2), margin]))))
        for kind, assembly in (("swung, left so", None), ("swung, put back", reassemble(swung))):
            found = fit_warp(swung, atlas, start, assembly).transform
            yield case(kind, swung, found, swing.sources)


def cases_of(path: Path, atlas: Atlas, stain: str, seed: int) -> list[Case]:
    """Return a section's cases, if its plane is clear enough to stand in for the truth."""
    pixels = open_image(path).read(WORKING_SIDE)
    placed = place_tissue(find_tissue(pixels), atlas)
    if placed.transform is None or placed.candidates[0].image_score < _CLEAR_ODDS:
        return []
    return list(displace(stain, pixels, placed.transform, atlas, np.random.default_rng(seed)))


def calibrate(cases: Sequence[Case]) -> tuple[Array, float]:
    """Return the signs' weights and the intercept. A wrong depth is for the plane's verdict."""
    cases = [case for case in cases if case.kind != "wrong depth"]
    signs, errors = np.vstack([c.signs for c in cases]), np.hstack([c.errors for c in cases])
    clear = (errors < _NEAR_UM) | (errors > _FAR_UM)
    weights = (
        LogisticRegression(C=1, max_iter=500).fit(signs[clear], errors[clear] > _FAR_UM).coef_[0]
    )
    intact = [np.quantile(c.signs @ weights, 0.95) for c in cases if c.kind == "intact"]
    return weights.astype(float), -float(np.quantile(intact, _INTACT_PASSING))


def report(cases: Sequence[Case]) -> None:
    """Print the weights, and the table of each stain's cases under the other stains' weights."""
    weights, intercept = calibrate(cases)
    print(dict(zip(SIGNS, weights.round(1).tolist(), strict=True)), round(intercept, 2))
    print(
        "| Left out | Case | Fits | Far off | Of that, `check` | Near, yet `check` | Mostly fit |"
    )
    print("|---" * 7 + "|")
    for stain in dict.fromkeys(case.stain for case in cases):
        weights, intercept = calibrate([case for case in cases if case.stain != stain])
        for kind in dict.fromkeys(case.kind for case in cases):
            if own := [case for case in cases if (case.stain, case.kind) == (stain, kind)]:
                flags = [case.signs @ weights + intercept > 0 for case in own]
                flagged, errors = np.hstack(flags), np.hstack([case.errors for case in own])
                far, near = errors > _FAR_UM, errors < _NEAR_UM
                caught, false = (flagged[at].sum() / max(at.sum(), 1) for at in (far, near))
                passed = sum(each.mean() <= MOST_DOUBTFUL_SHARE for each in flags)
                cells = f"{far.mean():.1%} | {caught:.0%} | {false:.1%} | {passed}"
                print(f"| {stain} | {kind} | {len(own)} | {cells} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=_ROOT.parent / "shared" / "data")
    options = parser.parse_args()
    atlas = open_atlas(options.data / "atlases" / "allen_mouse_50um")
    cases: list[Case] = []
    for name, every in zip(REAL_SETS, (3, 4, 5), strict=True):
        for path in list(real_sections(options.data, name))[1::every]:
            cases += cases_of(path, atlas, name, seed=len(cases))
    report(cases)


if __name__ == "__main__":
    main()
