import json

import numpy as np
import pytest
import tifffile
from PIL import Image

from registra.core.base.errors import RegistraError
from registra.core.data.source import Source
from registra.core.geometry.fuzzy import FuzzyWarp, Rules
from registra.core.geometry.pixels import pixel_grid
from registra.core.geometry.stages import Plane
from registra.core.geometry.transform import Transform
from registra.core.io.atlases import open_atlas
from registra.core.project.section import Section

BIG_ID = 614_454_277  # float32 cannot hold it
TOY_STRUCTURES = [
    (997, "root", "whole brain", [997]),
    (8, "CTX", "cortex", [997, 8]),
    (BIG_ID, "L1", "layer 1, outer", [997, 8, BIG_ID]),
    (5, "RN", "right-only nucleus", [997, 5]),
    (6, "FAR", "=far bulb", [997, 6]),
]


@pytest.fixture(scope="session")
def toy_volumes():
    """Grey values and ids, with axes from the front, the top and the right."""
    ids = np.zeros((40, 24, 32), np.uint32)
    ids[2:38, 2:22, 2:30] = 997
    ids[6:36, 3:10, 4:28] = 8
    ids[6:36, 3:5, 4:28] = BIG_ID
    ids[10:32, 13:19, 5:11] = 5
    ids[2:4, 8:12, 12:18] = 6
    noise = np.random.default_rng(0).integers(0, 60, ids.shape)
    return np.where(ids > 0, 200 + ids % 251 + noise, 0).astype(np.uint16), ids


@pytest.fixture(scope="session")
def write_toy(toy_volumes):
    def write(folder, **metadata):
        folder.mkdir(parents=True)
        for name, volume in zip(("reference", "annotation"), toy_volumes, strict=True):
            tifffile.imwrite(folder / f"{name}.tiff", volume)
        keys = ("id", "acronym", "name", "structure_id_path")
        structures = [
            dict(zip(keys, s, strict=True), rgb_triplet=[1, 2, 3]) for s in TOY_STRUCTURES
        ]
        (folder / "structures.json").write_text(json.dumps(structures))
        usual = {"name": "toy", "resolution": [50, 40, 25], "orientation": "asr", "version": "1.0"}
        (folder / "metadata.json").write_text(json.dumps(usual | {"symmetric": False} | metadata))
        return folder

    return write


@pytest.fixture(scope="session")
def toy_atlas(write_toy, tmp_path_factory):
    """An asymmetric, anisotropic atlas."""
    return open_atlas(write_toy(tmp_path_factory.mktemp("toy") / "toy"))


@pytest.fixture
def toy_section(tmp_path):
    """Make a 200 x 150 coronal section, with the animal's left on the left, in 5 x 7 µm pixels."""

    def make(name="brain_s001.png", warped=False, pixels=None, **fields):
        pixels = np.full((150, 200), 100, np.uint8) if pixels is None else pixels
        Image.fromarray(pixels).save(tmp_path / name)
        stages = [Plane(origin=(1000, -45.1, 885.1), across=(0, 0, -5), down=(0, 7, 0))]
        if warped:
            points = pixel_grid((200, 150), (12, 12)).reshape(-1, 2)
            bent = points + 5 * np.sin(points[:, ::-1] / 40)
            stages = [
                FuzzyWarp.fit(Rules.covering(points, 9), points, bent, 0.01),
                Plane(origin=(900, -60, 850), across=(0.8, 0.4, -5), down=(0.5, 7, 0.9)),
            ]
        transform = Transform(source="section_px", target="atlas_um", stages=stages)
        usual = {"id": f"id-{name}", "source": Source(path=tmp_path / name), "manual": transform}
        return Section(**usual | {"size": (200, 150)} | fields)

    return make


@pytest.fixture
def survives_damage():
    """Check that a reader either reads each cut-off or altered copy of a file, or refuses it."""

    def check(path, read, copies=40):
        original, random, refused = path.read_bytes(), np.random.default_rng(1), 0
        for copy in range(copies):
            content = bytearray(original)
            # Headers are short, and hold the sizes that could exhaust memory.
            at = int(random.integers(min(len(content), 400 if copy % 2 else len(content))))
            if copy % 4 == 0:
                del content[at:]
            elif copy % 4 == 1:
                content[at : at + 4] = [b"\xff\xff\xff\x7f", b"\0\0\0\x80", b"9e99"][copy % 3]
            elif copy % 4 == 2:
                del content[at : at + int(random.integers(1, 30))]
            else:
                content[at] = int(random.integers(256))
            path.write_bytes(content)
            try:
                read(path)
            except RegistraError as error:
                assert len(str(error)) < 600
                refused += 1
        assert refused

    return check
