"""Test cases for placement: real sections with their references, and synthetic embryo cuts."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from natsort import natsorted
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation

from registra.core.atlas.tissue.segmentation import find_tissue
from registra.core.atlas.volume import Atlas
from registra.core.base.types import Array, Mask
from registra.core.geometry.pixels import pixel_grid, rotation
from registra.core.geometry.transform import Transform
from registra.core.io.images import open_image
from registra.core.project.section import Section

REAL_SETS = ("fluorescence", "immunostain", "nissl-upside-down")
EMBRYO_KINDS = ("clean", "restained", "torn", "bent")
_SAGITTAL_REGIONS = (["Isocortex"], ["HPF"], ["TH"], ["MB"], ["HB"], ["CB", "cbf"])
_SIDE = 256
_LEAST_TISSUE = 2500


def real_sections(data: Path, name: str) -> dict[Path, float]:
    """Return each section's reference depth in µm. Nissl's is known only up to a constant."""
    paths = natsorted((data / "sections" / name).glob("*.jpg"))
    if name.startswith("nissl"):
        return {path: 20.0 * int(re.findall(r"\d+", path.stem)[-1]) for path in paths}
    slices = json.loads((data / "sections" / "references" / f"{name}.json").read_text())["slices"]
    depths = {
        entry["filename"]: (527.5 - np.dot(entry["anchoring"][1::3], [1, 0.5, 0.5])) * 25
        for entry in slices
    }
    return {path: float(depths[path.name]) for path in paths}


def tear(tissue: Mask, share: float, rng: np.random.Generator, ragged: bool) -> Mask:
    """Return the side of a random line that holds `share` of the tissue."""
    angle = rng.uniform(0, 2 * np.pi)
    side = pixel_grid((tissue.shape[1], tissue.shape[0])) @ [np.cos(angle), np.sin(angle)]
    if ragged:
        side += _smooth_noise(rng, 12, tissue.shape) * 0.2 * side[tissue].std()
    lost: Mask = side > np.quantile(side[tissue], 1 - share)
    return lost


@dataclass(frozen=True)
class EmbryoCut:
    """A synthetic section, with the true voxel position of each pixel."""

    pixels: Array
    positions: Array
    tissue: Mask
    normal: Array


def embryo_cut(atlas: Atlas, kind: str, rng: np.random.Generator) -> EmbryoCut:
    """Cut a grey volume: rolled, shifted, scaled by up to 15% and sheared by up to 6%.

    `clean` cuts vary in pitch and distance only. The others lie in any plane and are restained.
    `restained` and `torn` are warped by 1.5 voxels within the plane; `bent` by 10 in 3D.
    """
    while True:
        if kind == "clean":
            turn = Rotation.from_euler("xy", rng.uniform(0, [360, 180]), degrees=True)
        else:
            turn = Rotation.random(rng=rng)
        normal, *axes = turn.as_matrix().T
        stretch = rng.uniform(0.85, 1.15) * np.array([[1, rng.uniform(-0.06, 0.06)], [0, 1]])
        flat = (pixel_grid((_SIDE, _SIDE)) - _SIDE / 2 + rng.uniform(-12, 12, 2)) @ stretch.T
        if kind in ("restained", "torn"):
            flat += 1.5 * np.stack([_smooth_noise(rng, 6, flat.shape[:2]) for _ in range(2)], -1)
        positions = np.divide(atlas.grey.shape, 2) + rng.uniform(-110, 110) * normal + flat @ axes
        if kind == "bent":
            positions += 10 * np.stack(
                [_smooth_noise(rng, 4, flat.shape[:2]) for _ in range(3)], -1
            )
        at = np.moveaxis(positions, -1, 0)
        grey = ndimage.map_coordinates(atlas.grey, at, np.float32, order=1) / 255
        tissue = ndimage.gaussian_filter(grey, 1) > 0.15
        if tissue.sum() >= _LEAST_TISSUE:
            break
    if kind == "torn":
        lost = tear(tissue, rng.uniform(0.2, 0.45), rng, ragged=bool(rng.integers(2)))
        grey[lost], tissue[lost] = 0, False
    return EmbryoCut(grey if kind == "clean" else _restained(grey, rng), positions, tissue, normal)


def _restained(grey: Array, rng: np.random.Generator) -> Array:
    """Change the tone curve, add uneven staining and noise, and invert half of the time."""
    stain = np.clip(grey / np.percentile(grey, 99.9), 0, 1) ** rng.uniform(0.6, 1.5)
    stain *= np.exp(0.2 * _smooth_noise(rng, 5, grey.shape))
    stain = 0.05 + 0.8 * stain + rng.normal(0, 0.02, grey.shape)
    return np.asarray(np.clip(1 - stain if rng.integers(2) else stain, 0, 1), np.float32)


def _smooth_noise(rng: np.random.Generator, knots: int, shape: tuple[int, ...]) -> Array:
    """Interpolate a grid of unit normal values, cubically, over an image."""
    rows, columns = (
        np.stack([ndimage.zoom(unit, count / knots, order=3) for unit in np.eye(knots)], axis=1)
        for count in shape
    )
    return np.asarray(rows @ rng.normal(size=(knots, knots)) @ columns.T)


def crop_of(
    section: Section, rng: np.random.Generator, side_um: float = 3500, disc: bool = False
) -> tuple[Array, Array, float]:
    """Cut a square or a disc, turned any way, from around a random spot deep in a placed section.

    Return its pixels, the atlas position of each in the whole section's placement, and a pixel
    size that is off by up to 5%.
    """
    assert section.size and section.base
    pixels = open_image(section.source).read(1200)
    tissue = find_tissue(pixels[::3, ::3]).mask
    to_full = section.size[0] / pixels.shape[1]
    pixel_um = section.base.plane.pixel_um() * to_full
    side = round(side_um / pixel_um)
    depth = ndimage.distance_transform_edt(np.pad(ndimage.binary_fill_holes(tissue), 1))[1:-1, 1:-1]
    spots = np.argwhere(3 * depth >= min(0.4 * side, 0.8 * 3 * depth.max()))
    centre = 3 * spots[rng.integers(len(spots)), ::-1]
    offsets = pixel_grid((side, side)) - (side - 1) / 2
    at = centre + offsets @ rotation(rng.uniform(0, 2 * np.pi))
    crop = np.dstack(
        [ndimage.map_coordinates(c, at.T[::-1], order=1, mode="nearest").T for c in pixels.T.mT]
    )
    if disc:
        crop[np.linalg.norm(offsets, axis=2) > side / 2] = 0
    return crop, section.map((at + 0.5) * to_full - 0.5), pixel_um * rng.uniform(0.95, 1.05)


def distance_um(found: Array, true: Array, atlas: Atlas) -> float:
    """Return the mean distance between positions, from the nearer of two mirror images."""
    mirrored = true * (1, 1, -1) + (0, 0, 2 * atlas.centre_um[2])
    return min(float(np.linalg.norm(found - each, axis=-1).mean()) for each in (true, mirrored))


def sagittal_dice(path: Path, transform: Transform | None, atlas: Atlas) -> float:
    """Return the mean Dice of the regions that a sagittal section's source outlined."""
    if transform is None:
        return 0
    outlined = np.asarray(Image.open(path.parents[1] / "regions" / path.name))
    regions = np.zeros(len(atlas.structures) + 1, int)
    for code, acronyms in enumerate(_SAGITTAL_REGIONS, 1):
        regions[atlas.structures.covered_by(atlas.structures.find(a).id for a in acronyms)] = code
    placed = regions[atlas.labels_at(transform(4 * pixel_grid(outlined.shape[::-1]) + 1.5))]
    pairs = [(placed == code, outlined == code) for code in np.unique(outlined) if code]
    return float(np.mean([2 * np.sum(a & b) / (a.sum() + b.sum()) for a, b in pairs]))
