import gzip
import struct

import numpy as np
import pytest
from PIL import Image

from registra.core.base.errors import InputError
from registra.core.io.atlases import open_atlas
from registra.core.io.atlases.woolz import read_woolz

CORNER = (-7, 3, -2)


def woolz_float(value):
    a, b, c, d = struct.pack("<f", value)
    return bytes([c, (d + 1) % 256, a, b])


def woolz(mask, values=None, name="", corner=CORNER):
    """Write an (x, y, z) domain with intervals, each plane in its own box."""
    box = [end for axis in (2, 1, 0) for end in (corner[axis], corner[axis] + mask.shape[axis] - 1)]
    content = struct.pack("<BB6i", 2, 1, *box)
    content += b"".join(map(woolz_float, (4, 4, 7, *[0] * mask.shape[2])))
    for plane in mask.T:
        if not plane.any():
            content += b"\0"
            continue
        y, x = np.nonzero(plane)
        steps = np.diff(
            np.pad(plane[y.min() : y.max() + 1, x.min() :], ((0, 0), (1, 1))).astype(int)
        )
        ends = np.column_stack([np.nonzero(steps > 0)[1], np.nonzero(steps < 0)[1] - 1])
        limits = np.add([y.min(), y.max(), x.min(), x.max()], np.repeat(corner[1::-1], 2))
        content += (
            b"\1" + np.r_[limits, (steps > 0).sum(axis=1), ends.ravel()].astype("<i4").tobytes()
        )
    content += b"\0" if values is None else struct.pack("<Bi", 1, 0)
    for inside, plane in zip(mask.T, values.T, strict=True) if values is not None else ():
        # Short values are packed into bytes in the planes where they fit.
        packing, dtype = (3, "u1") if plane[inside].max(initial=0) < 256 else (2, "<i2")
        content += struct.pack("<BBi", 2, packing, 9) + plane[inside].astype(dtype).tobytes()
    return content + (struct.pack("<BiBi", 2, 1, 182, len(name)) + name.encode() if name else b"\0")


@pytest.fixture
def model(tmp_path, toy_volumes):
    grey, ids = toy_volumes
    (tmp_path / "TS17_EMA49.wlz").write_bytes(woolz(ids > 0, grey))
    return tmp_path


def test_values_fill_their_intervals(tmp_path):
    values = np.random.default_rng(0).integers(10, 200, (7, 5, 3))
    values[..., 2] += 1000
    mask = values % 3 > 0
    mask[..., 1] = False
    (tmp_path / "a.wlz.gz").write_bytes(gzip.compress(woolz(mask, values)))
    (image,) = read_woolz(tmp_path / "a.wlz.gz")
    assert (image.origin, image.voxel_size) == (CORNER, (4, 4, 7))
    assert np.array_equal(image.array(), np.where(mask, values, 9))


def test_a_folder_of_domains_is_painted_smallest_on_top(model, toy_volumes):
    ids = toy_volumes[1]
    (model / "anatomy").mkdir()
    nucleus = woolz((ids == 5)[10:, :, 4:], corner=np.add(CORNER, (10, 0, 4)))
    (model / "anatomy" / "EMAPA_16105_heart.wlz").write_bytes(nucleus)
    (model / "anatomy" / "whole_embryo.wlz").write_bytes(woolz(ids > 0))
    (model / "anatomy" / "surface.wlz").write_bytes(b"\x0f....")
    for given in (model, model / "TS17_EMA49.wlz"):
        atlas = open_atlas(given)
        assert [(s.name, s.acronym) for s in atlas.structures] == [
            ("heart", "EMAPA:16105"),
            ("whole embryo", ""),
        ]
        assert np.array_equal(atlas.labels, np.select([ids == 5, ids > 0], [1, 2]))
        assert (atlas.voxel_um, atlas.woolz_origin, atlas.stage) == ((4, 4, 7), CORNER, "TS17")
        assert not atlas.synthetic_grey


def compound(ids):
    members = [b"\x7f", woolz(ids == 8, name="cortex"), b"\0", woolz(ids == 5, name="nucleus")]
    return struct.pack("<BBi", 81, 2, len(members)) + b"".join(members) + b"\0"


def test_a_compounds_members_keep_their_positions(model, toy_volumes):
    ids = toy_volumes[1]
    (model / "TS17_EMA49_anatomy.wlz").write_bytes(compound(ids))
    atlas = open_atlas(model / "TS17_EMA49_anatomy.wlz")
    assert [(s.id, s.name) for s in atlas.structures] == [(1, "cortex"), (3, "nucleus")]
    assert np.array_equal(atlas.structures.ids[atlas.labels] == 3, ids == 5)
    (model / "TS17_EMA49_anatomy.txt").write_text('3 0 0 0 1 1 1 "EMAPA:1 lens"')
    assert open_atlas(model).structures.by_id(3).name == "lens"


def test_woolzs_own_files(shared_data):
    folder = shared_data / "formats" / "woolz"
    (picture,) = read_woolz(folder / "t0.wlz")
    assert np.array_equal(picture.array()[..., 0].T, Image.open(folder / "t0_decoded.png"))
    assert open_atlas(folder / "test3d.wlz").grey.shape == (120, 120, 34)
    with pytest.raises(InputError, match="is a spline"):
        open_atlas(folder / "test-bs.wlz")
    with pytest.raises(InputError, match="3D volume"):
        open_atlas(folder / "t0.wlz")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["image", "compound"])
def test_damaged_files(tmp_path, toy_volumes, survives_damage, kind):
    grey, ids = (volume[8:14, 2:16, 4:8] for volume in toy_volumes)
    (tmp_path / "a.wlz").write_bytes(woolz(ids > 0, grey) if kind == "image" else compound(ids))
    survives_damage(tmp_path / "a.wlz", open_atlas, 120)
