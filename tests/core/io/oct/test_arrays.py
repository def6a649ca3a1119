import itertools

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from registra.core.base.errors import InputError
from registra.core.data.source import Source
from registra.core.io.oct import list_series, open_photograph, open_scan
from registra.core.io.oct.intensity import as_bytes


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
@pytest.mark.parametrize("suffix", ["npy", "npz", "mat"])
def test_axes_in_any_order(order, suffix, made, tmp_path):
    array, path = made.volume.transpose(order) / 255, tmp_path / f"a.{suffix}"
    if suffix == "npy":
        np.save(path, array)
    elif suffix == "npz":
        np.savez_compressed(path, age=71, oct=array, mask=np.ones((9, 9)))
    else:
        savemat(
            path,
            {"Age": 71, "layerMaps": np.ones((7, 22, 3)), "images": array},
            do_compression=order[0],
        )
    scan = open_scan(path)
    np.testing.assert_array_equal(scan.volume, made.volume)
    assert (scan.scan_mm, len(list_series(path))) == (None, 1)


def test_a_damaged_matlab_type_code_is_refused(made, tmp_path):
    savemat(path := tmp_path / "a.mat", {"a": made.volume})
    content = bytearray(path.read_bytes())
    content[content.index(made.volume.tobytes("F")) - 8] = 127
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        open_scan(path)


def test_matlab_7_3(made, tmp_path):
    with h5py.File(path := tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["images"] = made.volume.transpose(1, 2, 0).T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    np.testing.assert_array_equal(open_scan(path).volume, made.volume)


def test_a_flat_array_is_an_en_face_image(made, tmp_path):
    np.save(tmp_path / "a.npy", made.volume[0])
    np.testing.assert_allclose(open_scan(tmp_path / "a.npy").en_face, made.volume[0] / 255, 1e-6)


def test_pickles_are_not_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.full((6, 6, 6), None))
    with pytest.raises(InputError, match="no 3D array"):
        open_scan(tmp_path / "a.npy")


def test_linear_intensities_and_wild_voxels_do_not_leave_a_black_scan():
    linear = np.random.default_rng(0).random((9, 80, 60)) ** 4 * 1e-3
    linear[:, 40] *= 1000
    linear[0, 0, :3] = (np.nan, 3e38, 500)
    scaled = as_bytes(linear)
    assert 10 < scaled[:, :39].mean() < 40 < 100 < scaled[:, 40].mean()


@pytest.fixture(scope="module")
def cube():
    volume = np.random.default_rng(0).integers(0, 60, (6, 1024, 120), np.uint8)
    volume[:, 300:420] += 120
    return volume


def test_a_zeiss_cube_in_either_layout(cube, written):
    for name, stored in (("OD", cube[:, ::-1]), ("OS", cube.swapaxes(1, 2))):
        scan = open_scan(written(f"WOODS_Cube 120x6_{name}_cube_z.img", stored.tobytes()))
        np.testing.assert_array_equal(scan.volume, cube)
        assert (scan.side, scan.scan_mm) == ({"OD": "right", "OS": "left"}[name], None)


def test_a_renamed_zeiss_cube_is_known_by_its_length(tmp_path):
    with (tmp_path / "ROSS.img").open("wb") as file:
        file.truncate(200 * 200 * 1024)
    scan = open_scan(tmp_path / "ROSS.img")
    assert (scan.volume.shape, scan.side) == ((200, 1024, 200), None)


@pytest.mark.parametrize(
    ("name", "reason"), [("Cube 120x6.img", "cut off"), ("cube.img", "incomplete")]
)
def test_half_a_zeiss_cube_is_refused(name, reason, cube, written):
    with pytest.raises(InputError, match=reason):
        open_scan(written(name, cube[:3].tobytes()))


@pytest.mark.parametrize(
    ("name", "count", "kind"),
    [
        ("P1_Macular Cube 512x128_1-2-2020_OD_sn1_hidef.img", 2, "crossing"),
        ("renamed_OD.img", 2, "crossing"),
        ("P1_HD 5 Line Raster_1-2-2020_OD_sn1_raw.img", 5, "5 Line"),
        ("renamed_OD.img", 5, "5 Line"),
    ],
)
def test_zeiss_lines_are_read_and_are_no_cube(name, count, kind, cube, written):
    lines = np.tile(cube[:count], 9)[..., :1024]
    path = written(name, lines[:, ::-1].tobytes())
    assert path.stat().st_size in (2_097_152, 5_242_880)
    scan = open_scan(path)
    np.testing.assert_array_equal(scan.volume, lines)
    assert scan.pattern != "raster" and scan.side == "right"
    with pytest.raises(InputError, match=rf"{kind}.*cube_z\.img"):
        open_photograph(Source(path=path))


@pytest.mark.parametrize(
    ("name", "size", "reason"),
    [
        ("P1_Macular Cube 512x128_OD_cube_z.img", 2_097_152, "the length of the two crossing"),
        ("P1_Macular Cube 512x128_OD_noise.img", 4096, "another file of the export"),
        ("Cube 120x6_cube_z.img", 120 * 6 * 1100, "not the length of one"),
        ("P1_Angiography 3x3 mm_OD_FlowCube_z.img", 4096, "flow volume"),
    ],
)
def test_other_zeiss_files_are_not_called_cut_off(name, size, reason, written):
    with pytest.raises(InputError, match=reason) as refusal:
        open_scan(written(name, bytes(size)))
    assert "cut off" not in str(refusal.value)
