import json
import shutil

import nibabel
import nrrd
import numpy as np
import pytest
import tifffile
from scipy import ndimage

from registra.core.base import caches
from registra.core.base.errors import Cancelled, InputError, RegistraError
from registra.core.io.atlases import link_to, open_atlas, open_linked, volumes
from registra.core.io.atlases.allen import ccf_grid

ITK_SNAP = '# labels\n0 0 0 0 0 0 0 "Clear Label"\n8 9 8 7 1 1 1 "cortex, outer"\n'


def save(path, volume, spacing=(50, 40, 25)):
    if path.suffix == ".nrrd":
        nrrd.write(str(path), volume, {"space directions": np.diag(spacing)}, compression_level=1)
    elif path.suffix == ".tif":
        metadata = {"axes": "ZYX"} | dict(
            zip(("PhysicalSize" + a for a in "ZYX"), spacing, strict=True)
        )
        tifffile.imwrite(path, volume, ome=True, metadata=metadata)
    else:
        image = nibabel.Nifti1Image(volume, np.diag([*np.divide(spacing, 1000), 1]))
        image.header.set_xyzt_units("mm")
        nibabel.save(image, path)
    return path


def ids_of(atlas):
    return atlas.structures.ids[atlas.labels]


def test_a_brainglobe_folder(toy_atlas, toy_volumes):
    assert np.array_equal(ids_of(toy_atlas), toy_volumes[1])
    assert (toy_atlas.name, toy_atlas.version, toy_atlas.axes) == ("toy_50um", "1.0", "asr")
    assert toy_atlas.voxel_um == (50, 40, 25) and toy_atlas.calibrated
    assert [s.acronym for s in toy_atlas.structures.lineage(614_454_277)] == ["root", "CTX", "L1"]
    assert open_atlas(toy_atlas.path / "annotation.tiff").identity == toy_atlas.identity


@pytest.mark.parametrize("suffix", [".nrrd", ".nii", ".nii.gz", ".tif"])
def test_a_volume_finds_its_labels_and_names(tmp_path, toy_volumes, toy_atlas, suffix):
    """ABBA 74 and allenCCF 50: users' own atlases could not be loaded."""
    grey = save(tmp_path / f"E15.5_template{suffix}", toy_volumes[0])
    labels = save(tmp_path / f"E15.5_labels{suffix}", toy_volumes[1])
    (tmp_path / "E15.5_labels.txt").write_text(ITK_SNAP)
    for given in (tmp_path, grey, labels):
        atlas = open_atlas(given)
        assert np.array_equal(ids_of(atlas), toy_volumes[1])
        assert np.array_equal(atlas.grey, toy_atlas.grey)
        assert atlas.voxel_um == (50, 40, 25) and atlas.stage == "E15.5"
        assert atlas.structures.find("cortex, outer").colour == (9, 8, 7)
        assert atlas.structures.by_id(5).name == "Label 5"
    assert len(list(tmp_path.iterdir())) == 3


def test_large_volumes_go_through_files_in_slabs(tmp_path, toy_volumes, monkeypatch):
    whole = open_atlas(save(tmp_path / "a_labels.nii.gz", toy_volumes[1]))
    monkeypatch.setattr(caches, "_MAX_SCRATCH_IN_MEMORY", 0)
    monkeypatch.setattr(volumes, "_SLAB_VOXELS", 5000)
    in_slabs = open_atlas(save(tmp_path / "b_labels.nii.gz", toy_volumes[1]))
    assert in_slabs.identity == whole.identity
    assert np.array_equal(in_slabs.grey, whole.grey)


def test_atlases_in_one_folder_keep_their_own_labels(tmp_path, toy_volumes):
    grey, ids = toy_volumes
    for name, volume in {"template_25": grey, "template_50": grey, "annotation_50": ids}.items():
        save(tmp_path / f"{name}.nrrd", volume)
    assert open_atlas(tmp_path / "template_25.nrrd").labels is None
    assert open_atlas(tmp_path / "template_50.nrrd").labels is not None
    with pytest.raises(InputError, match="several volumes"):
        open_atlas(tmp_path)


def test_labels_alone_get_textured_grey_and_say_so(tmp_path, toy_volumes):
    atlas = open_atlas(save(tmp_path / "embryo.nii", toy_volumes[1]))
    assert atlas.synthetic_grey and np.array_equal(ids_of(atlas), toy_volumes[1])
    nucleus, around = atlas.grey[11:31, 14:18, 6:10], atlas.grey[11:31, 14:18, 16:26]
    assert nucleus.std() > 2 and abs(nucleus.mean() - around.mean()) > 10
    assert atlas.grey[0].max() == 0


def test_a_scan_is_not_taken_for_labels(tmp_path, toy_volumes):
    smooth = ndimage.gaussian_filter(toy_volumes[0] / 4, 2).astype(np.uint8)
    scans = {"enlarged": smooth.repeat(4, axis=2), "anatomy": toy_volumes[0]}
    for name, scan in scans.items():
        (tmp_path / name).mkdir()
        assert open_atlas(save(tmp_path / name / f"{name}.nii", scan)).labels is None


def test_waxholms_names(tmp_path, toy_volumes):
    for name, volume in zip(("T2star_v1.01", "atlas_v4"), toy_volumes, strict=True):
        save(tmp_path / f"WHS_SD_rat_{name}.nii.gz", volume)
    (tmp_path / "WHS_SD_rat_atlas_v4.label").write_text(ITK_SNAP)
    atlas = open_atlas(tmp_path)
    assert not atlas.synthetic_grey and atlas.structures.by_id(8).name == "cortex, outer"


def test_a_body_in_brainglobes_layout_is_no_brain(tmp_path, write_toy, toy_atlas):
    (write_toy(tmp_path / "toy") / "structures.json").write_text('[{"id": 5, "name": "Liver"}]')
    assert toy_atlas.is_brain and not open_atlas(tmp_path / "toy").is_brain


@pytest.mark.parametrize("polarity", [1, -1])
def test_the_tissue_spans_the_grey_range_despite_hot_voxels(tmp_path, toy_volumes, polarity):
    volume = (toy_volumes[0] * 1e-3 * polarity + 5).astype(np.float32)
    volume[20, 12, 16], volume[0, 0, 1] = 1e6 * polarity, np.nan
    grey = open_atlas(save(tmp_path / "scan.nrrd", volume)).grey
    assert grey[0, 0, 0] == (0 if polarity > 0 else 255)
    assert abs(float(np.median(grey[toy_volumes[1] == 997])) - grey[0, 0, 0]) > 200


def test_a_voxel_size_is_never_invented(tmp_path, toy_volumes):
    tifffile.imwrite(tmp_path / "scan.tif", toy_volumes[0], resolution=(300, 300))
    bare, told = open_atlas(tmp_path / "scan.tif"), open_atlas(tmp_path / "scan.tif", 8)
    assert not bare.calibrated and bare.voxel_um == (1, 1, 1) and bare.axes is None
    assert told.calibrated and told.identity != bare.identity
    assert open_linked(link_to(told)).voxel_um == (8, 8, 8)
    with pytest.raises(RegistraError, match="positive"):
        open_atlas(tmp_path / "scan.tif", 0)


def test_an_imagej_stack_gives_its_spacing(tmp_path, toy_volumes):
    metadata = {"spacing": 7, "unit": "micron", "axes": "ZYX"}
    path = tmp_path / "scan.tif"
    tifffile.imwrite(path, toy_volumes[0], imagej=True, resolution=(0.25, 0.2), metadata=metadata)
    assert open_atlas(path).voxel_um == (7, 5, 4)


def test_emaps_nifti_boxes_are_aligned_and_its_affine_ignored(tmp_path, toy_volumes):
    grey, ids = toy_volumes
    for name, volume, corner in (
        ("reference", grey, (-5, 0, 3)),
        ("anatomy", ids[2:, 1:], (-3, 1, 3)),
    ):
        image = nibabel.Nifti1Image(volume, None)
        image.header.set_sform(nibabel.affines.from_matvec(np.eye(3), np.negative(corner)), 1)
        image.header.set_zooms((4, 4, 7))
        nibabel.save(image, tmp_path / f"TS17_EMA49_{name}.nii")
    atlas = open_atlas(tmp_path)
    assert np.array_equal(ids_of(atlas), ids)
    assert (atlas.voxel_um, atlas.woolz_origin, atlas.axes) == ((4, 4, 7), (-5, 0, 3), None)
    assert (atlas.stage, atlas.version) == ("TS17", "EMA49")


def test_a_changed_atlas_is_not_taken_for_the_projects(tmp_path, write_toy, toy_volumes):
    """Nutil 97: counts went to the wrong regions after the atlas changed."""
    link = link_to(open_atlas(write_toy(tmp_path / "toy")))
    tifffile.imwrite(tmp_path / "toy" / "annotation.tiff", toy_volumes[1][:, :, ::-1])
    with pytest.raises(InputError, match="has changed"):
        open_linked(link)
    shutil.rmtree(tmp_path / "toy")
    with pytest.raises(InputError, match="no longer at"):
        open_linked(link)


def test_opening_can_be_cancelled(tmp_path, write_toy):
    def cancel(fraction, step):
        if fraction > 0.4:
            raise Cancelled

    with pytest.raises(Cancelled):
        open_atlas(write_toy(tmp_path / "toy"), progress=cancel)
    assert open_atlas(tmp_path / "toy").labels is not None


@pytest.mark.parametrize(
    ("volume", "message"),
    [
        (np.ones((9, 8), np.uint8), "3D volume"),
        (np.ones((9, 8, 3), np.uint8), "colour picture"),
        (np.ones((9, 8, 7), np.uint8), "blank"),
    ],
)
def test_what_is_no_atlas_is_refused(tmp_path, volume, message):
    tifffile.imwrite(tmp_path / "a.tif", volume)
    with pytest.raises(InputError, match=f"a.tif: .*{message}"):
        open_atlas(tmp_path / "a.tif")


def test_unfit_labels_are_refused(tmp_path, toy_volumes):
    grey, ids = toy_volumes
    path = save(tmp_path / "scan.nrrd", grey)
    with pytest.raises(InputError, match=r"is 39 × 24 × 32, but scan.nrrd is 40"):
        open_atlas(path, labels_path=save(tmp_path / "short.nrrd", ids[1:]))
    with pytest.raises(InputError, match="whole numbers"):
        open_atlas(path, labels_path=save(tmp_path / "blurred.nrrd", ids / 3))


@pytest.mark.parametrize(("side", "message"), [(30_000, "past the limit"), (1500, "cut off")])
def test_an_absurd_header_is_refused_unread(tmp_path, side, message):
    header = (
        f"NRRD0004\ntype: uint8\ndimension: 3\nsizes: {side} {side} {side}\nencoding: gzip\n\n0"
    )
    (tmp_path / "huge.nrrd").write_text(header)
    with pytest.raises(InputError, match=message):
        open_atlas(tmp_path / "huge.nrrd")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.tif"])
def test_damaged_volumes(tmp_path, toy_volumes, survives_damage, name):
    survives_damage(save(tmp_path / name, toy_volumes[0][8:16]), open_atlas)


@pytest.mark.parametrize("name", ["metadata.json", "structures.json"])
def test_damaged_descriptions(tmp_path, write_toy, survives_damage, name):
    survives_damage(write_toy(tmp_path / "toy") / name, lambda path: open_atlas(path.parent))


def test_a_tree_with_a_cycle_ends(tmp_path, write_toy):
    cycle = [{"id": a, "name": str(a), "parent_structure_id": b} for a, b in ((5, 8), (8, 5))]
    (write_toy(tmp_path / "toy") / "structures.json").write_text(json.dumps(cycle))
    with pytest.raises(InputError, match="lies within itself"):
        open_atlas(tmp_path / "toy")


def test_allens_brain_is_recognised_in_any_axis_order(shared_data, tmp_path):
    """ABBA-Python 21: axis order and sides differed with the atlas's source."""
    allen = open_atlas(shared_data / "atlases" / "allen_mouse_50um")
    assert allen.symmetric and allen.is_brain and allen.stage == "adult"
    assert ccf_grid(allen.labels[::-1, ::-1].transpose(2, 0, 1), None).axes == "lpi"
    assert ccf_grid(allen.grey, "asr").axes == "asr"
    assert ccf_grid(np.roll(allen.grey, 80, axis=0), None) is None
    # Allen's own files say left-posterior-superior, and run from the front, the top and the left.
    nrrd.write(
        str(tmp_path / "a.nrrd"), allen.grey[::2, ::2, ::2], {"space": "LPS"}, compression_level=1
    )
    bare = open_atlas(tmp_path / "a.nrrd")
    assert (bare.axes, bare.voxel_um, bare.version) == ("asl", (100, 100, 100), "CCFv3")
    assert bare.is_brain and bare.symmetric


def test_emaps_model_gets_a_tree(shared_data):
    atlas = open_atlas(shared_data / "atlases" / "emap-ema146" / "TS21_EMA146_anatomy.nii.gz")
    assert (atlas.stage, atlas.voxel_um, atlas.synthetic_grey) == ("TS21", (40, 40, 40), True)
    tree = atlas.structures
    nervous = tree.covered_by([tree.find("nervous system").id])
    for name in ("pons", "cerebral cortex", "spinal cord", "EMAPA:16668"):
        assert nervous[tree.index(tree.find(name).id)]
    assert not nervous[tree.index(tree.find("liver").id)]
    assert [root.id for root in tree.children(None)] == [3, 200, 201, 202, 203, 204]
