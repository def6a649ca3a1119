import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage
from skimage.measure import label, regionprops

from registra.core.base.errors import InputError
from registra.core.io.points import list_point_files, masks, read_points


def test_cellposes_touching_and_broken_cells_are_one_point_each(tmp_path):
    mask = np.zeros((20, 30), np.uint16)
    mask[2:5, 2:5], mask[2:5, 5:8], mask[10, 10], mask[10, 14] = 1, 2, 300, 300
    Image.fromarray(mask).save(tmp_path / "s1_cp_masks.png")
    points = read_points(tmp_path / "s1_cp_masks.png")
    assert points.xy.tolist() == [[3, 3], [6, 3], [12, 10]] and not any(points.classes)


@pytest.mark.parametrize(("ground", "cell"), [(0, 255), (255, 0), (2, 1)])
def test_objects_that_cross_bands_match_scikit_images(tmp_path, monkeypatch, ground, cell):
    monkeypatch.setattr(masks, "_BAND_PIXELS", 3 * 90)
    blobs = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(70, 90)), 1) > 0.2
    tifffile.imwrite(tmp_path / "a.tif", np.where(blobs, cell, ground).astype(np.uint8))
    expected = np.array([each.centroid[::-1] for each in regionprops(label(blobs))])
    assert read_points(tmp_path / "a.tif").xy == pytest.approx(expected)


def test_ilastiks_classes_are_kept(tmp_path):
    mask = np.zeros((9, 40, 1), np.uint8)
    mask[2:5, 2:5] = mask[2:5, 12:15] = mask[2:5, 22:25] = 1
    mask[2:5, 25:28] = 2
    with h5py.File(tmp_path / "s_Object Predictions.h5", "w") as file:
        file["exported_data"] = mask
    points = read_points(tmp_path / "s_Object Predictions.h5")
    assert points.classes == ["Label 1"] * 3 + ["Label 2"] and points.xy[3].tolist() == [26, 3]


def test_what_is_no_mask_is_refused_by_name(tmp_path):
    rng = np.random.default_rng(0)
    tifffile.imwrite(tmp_path / "chances.tif", rng.random((30, 30), np.float32))
    Image.fromarray(rng.integers(255, size=(60, 60), dtype=np.uint8)).save(tmp_path / "photo.png")
    Image.fromarray(rng.poisson(9, (60, 60)).astype(np.uint8)).save(tmp_path / "dim.png")
    for name in ("chances.tif", "photo.png", "dim.png"):
        with pytest.raises(InputError, match=f"{name}: it is not a mask"):
            read_points(tmp_path / name)
    np.save(tmp_path / "s_seg.npy", np.array({"masks": 1}))
    with pytest.raises(InputError, match="as PNG or TIFF"):
        read_points(tmp_path / "s_seg.npy")


def test_a_folder_gives_its_masks_but_not_its_sections_nor_the_same_cells_twice(tmp_path):
    for name in ("s1.png", "s1_cp_masks.png", "s1_cp_outlines.txt", "s1_seg.npy"):
        (tmp_path / name).touch()
    assert [file.name for file in list_point_files([tmp_path])] == ["s1_cp_masks.png"]
    (tmp_path / "s1_table.csv").touch()
    assert [file.name for file in list_point_files([tmp_path])] == ["s1_table.csv"]
