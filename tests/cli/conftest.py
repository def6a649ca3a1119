"""The commands, run in this process on small files, with stand-ins for the two searches."""

import csv
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from PIL import Image

from registra.cli.main import run
from registra.core.atlas.placing import placement
from registra.core.data.placement import Placement
from registra.core.data.registration import Registration
from registra.core.data.verdict import Verdict
from registra.core.exports.figures import eye_overlay as overlay
from registra.core.geometry.stages import Affine, Plane
from registra.core.geometry.transform import Transform, flat_section
from registra.core.io.images import open_image
from registra.core.workflows import eyes
from registra.core.workflows import sections as section_jobs
from registra.core.workflows.study import series

OK = Verdict(status="ok", confidence=0.9)


@pytest.fixture
def registra(capsys):
    """Run a command line, and return its status and both streams."""

    def call(line, *more):
        status = run([*line.split(), *more])
        out, errors = capsys.readouterr()
        assert "Traceback" not in errors
        return SimpleNamespace(status=status, out=out, errors=errors)

    return call


@pytest.fixture
def rows():
    def read(path="out/summary.csv"):
        with Path(path).open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    return read


@pytest.fixture
def picture():
    """Write a 30 x 20 picture that the stand-ins place at the given depth."""

    def write(path, depth):
        pixels = np.full((20, 30), 200, np.uint8)
        pixels[0, 0] = depth
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path)

    return write


@pytest.fixture
def lab(tmp_path, monkeypatch, picture):
    """A working folder with an atlas and three sections. It lists what the engines were given.

    Pixel (x, y) of a section lands on voxel (depth, y, x), and of a scan at (2 x + 1, 3 y).
    """
    monkeypatch.chdir(tmp_path)
    grey = np.random.default_rng(0).integers(60, 255, (12, 20, 30), np.uint8)
    labels = np.full(grey.shape, 7, np.uint16)
    labels[..., 15:] = 9
    Path("atlas").mkdir()
    tifffile.imwrite("atlas/reference.tif", grey)
    tifffile.imwrite("atlas/annotation.tif", labels)
    for depth in (1, 2, 10):
        picture(f"sections/s{depth}.png", depth)
    calls = []

    def place_section(section, atlas, orientation, progress):
        calls.append(section.source.path.name)
        depth, step = open_image(section.source).values()[0, 0, 0], atlas.voxel_um[0]
        plane = Plane(origin=(depth * step, 0, 0), across=(0, 0, step), down=(0, step, 0))
        return Placement(transform=flat_section(plane), verdict=OK)

    def place_series(sections, atlas, progress):
        calls.append([section.number for section in sections])
        fitted = OK.replace(message="In a series.")
        return [section.automatic.replace(verdict=fitted) for section in sections]

    def register_eye(eye, progress):
        calls.append(eye.source.path.name)
        stage = Affine(matrix=[(2, 0, 1), (0, 3, 0)])
        mapping = Transform(source="scan_px", target="fundus_px", stages=[stage])
        return Registration(transform=mapping, verdict=OK)

    monkeypatch.setattr(section_jobs, "place_section", place_section)
    monkeypatch.setattr(placement, "prepare_atlas", lambda *arguments: None)
    monkeypatch.setattr(series, "place_series", place_series)
    monkeypatch.setattr(eyes, "register_eye", register_eye)
    monkeypatch.setattr(overlay, "overlay", lambda eye: np.zeros((2, 2, 3), np.uint8))
    monkeypatch.setattr(
        "registra.core.exports.figures.section_overlay.overlay",
        lambda *_: np.zeros((2, 2), np.uint8),
    )
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)  # other processes would not see these
    return calls
