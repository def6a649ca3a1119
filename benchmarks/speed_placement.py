"""Placement beside a plane search with itk-elastix, and the first placement in a new atlas.

The search follows brainglobe-registration's defaults: 5 random and 15 Bayesian trials of depth,
pitch and yaw, each an affine elastix fit scored by mutual information. It is given what its user
would give: upright sections with bright tissue, and a range around the right depth. Its search
over roll is left out, and it cuts one plane instead of turning the whole volume; both save it time.
All times are CPU times. Needs the `bench` extra.
"""

import argparse
import os
import tempfile
import time
import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage
from skimage.metrics import normalized_mutual_information
from skimage.transform import rescale
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from registra.core.analysis.section_tissue import section_tissue
from registra.core.atlas.volume import Atlas
from registra.core.base.types import Array
from registra.core.data.source import Source
from registra.core.io.atlases import open_atlas
from registra.core.project.section import Section
from registra.core.workflows.sections import place_section

from .atlas_cases import real_sections

_DEPTH_RANGE_UM, _TILT_RANGE = 1000, np.radians(5)


def elastix_depth(
    section: Section, atlas: Atlas, near_um: float, rng: np.random.Generator
) -> float:
    """Return the depth of the plane that the search likes best."""
    itk = import_module("itk")
    itk.MultiThreaderBase.SetGlobalDefaultNumberOfThreads(1)
    settings = _affine_settings(itk)
    tissue = section_tissue(section)
    rows, columns = np.indices(atlas.grey.shape[1:])
    voxel_um = atlas.voxel_um[0]
    area = np.count_nonzero(atlas.grey[round(near_um / voxel_um)] > 20)
    grey = rescale(tissue.grey, np.sqrt(area / tissue.mask.sum())).astype(np.float32)

    def similarity(trial: Array) -> float:
        shift, pitch, yaw = trial * (_DEPTH_RANGE_UM, _TILT_RANGE, _TILT_RANGE)
        tilt = pitch * (rows - rows.mean()) + yaw * (columns - columns.mean())
        at = [(near_um + shift) / voxel_um + tilt, rows, columns]
        cut = ndimage.map_coordinates(atlas.grey, at, np.float32, order=1) / 255
        images = (itk.image_from_array(image) for image in (cut, grey))
        try:
            moved, _ = itk.elastix_registration_method(*images, parameter_object=settings)
        except RuntimeError:
            return 1.0
        return float(normalized_mutual_information(cut, np.asarray(moved), bins=32))

    trials = list(rng.uniform(-1, 1, (5, 3)))
    scores = [similarity(trial) for trial in trials]
    for _ in range(15):
        surface = GaussianProcessRegressor(Matern(nu=2.5), alpha=1e-6, normalize_y=True)
        with warnings.catch_warnings(action="ignore"):
            surface.fit(trials, scores)
        options = rng.uniform(-1, 1, (2000, 3))
        mean, deviation = surface.predict(options, return_std=True)
        trials.append(options[np.argmax(mean + 2.576 * deviation)])
        scores.append(similarity(trials[-1]))
    return float(near_um + trials[int(np.argmax(scores))][0] * _DEPTH_RANGE_UM)


def _affine_settings(itk: Any) -> Any:
    settings = itk.ParameterObject.New()
    settings.AddParameterMap(settings.GetDefaultParameterMap("affine", 3))
    settings.SetParameter("MaximumNumberOfIterations", "500")
    settings.SetParameter("NumberOfSpatialSamples", "3000")
    settings.SetParameter("AutomaticTransformInitialization", "true")
    return settings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--every", type=int, default=10, help="take one section in this many")
    options = parser.parse_args()
    depths = real_sections(options.data, "fluorescence") | real_sections(
        options.data, "immunostain"
    )
    paths = list(depths)[options.every // 2 :: options.every]
    sections = [Section(id=path.name, source=Source(path=path)) for path in paths]

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
        os.environ["REGISTRA_CACHE"] = cache
        for name in ("embryo-grey/embryo.tif", "allen-25um-nrrd", "allen_mouse_50um"):
            start = time.process_time()
            atlas = open_atlas(options.data / "atlases" / name)
            place_section(sections[0], atlas)
            print(f"First placement in {name}: {time.process_time() - start:.1f} s", flush=True)

        _affine_settings(import_module("itk"))  # loads its libraries, outside the timing
        rng = np.random.default_rng(0)
        rows = []
        for section in sections:
            true = depths[section.source.path]
            start = time.process_time()
            transform = place_section(section, atlas).transform
            middle = time.process_time()
            theirs = elastix_depth(section, atlas, true + rng.uniform(-500, 500), rng)
            end = time.process_time()
            assert transform is not None
            ours = transform(np.subtract(section_tissue(section).size, 1) / 2)[0]
            rows.append((middle - start, abs(ours - true), end - middle, abs(theirs - true)))
    seconds, error, their_seconds, their_error = np.median(rows, axis=0)
    print(f"Medians over {len(rows)} sections:")
    print(f"Registra {seconds:.2f} s, {error:.0f} µm")
    print(
        f"elastix {their_seconds:.1f} s, {their_error:.0f} µm: {their_seconds / seconds:.0f} times"
    )


if __name__ == "__main__":
    main()
