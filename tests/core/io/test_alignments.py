import json
import struct

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from registra.core.base.errors import InputError
from registra.core.io.atlases import open_atlas
from registra.core.io.atlases.names import read_structures
from registra.core.project.imported_alignments import read_alignment

# Coronal, halfway along the toy's 32 x 40 x 24 voxels, with the animal's left on the left.
ANCHORING = [0, 20, 24, 32, 0, 0, 0, 0, -24]
SLICE = {"filename": "a&b_s4.png", "nr": 4, "width": 320, "height": 240, "anchoring": ANCHORING}
QUERY = "vz=-2.4e+1&ox=0&oy=20&oz=24&ux=32&uy=0&uz=0&vx=0&vy=0"
FILES = {
    "a.json": json.dumps({"target-resolution": [32.0, 40.0, 24.0], "slices": [SLICE]}),
    "a.waln": json.dumps(
        {
            "sections": [
                {"filename": "a&b_s4.png", "snr": 4, "width": 320, "height": 240, "ouv": ANCHORING}
            ]
        }
    ),
    "a.xml": "<series xmlns:first='4' xmlns=''><slice filename='a&b_s4.png' nr='4' width='320' "
    f"height='240' anchoring='{QUERY}'/></series>",
    "a.csv": "Filenames;height;width;ox;oy;oz;ux;uy;uz;vx;vy;vz;nr\n"
    "a&b_s4.png;240;320;0;20,0;24;32;0;0;0;0;-24;4\n",
}


def imported(tmp_path, atlas, *slices, **header):
    (tmp_path / "a.json").write_text(json.dumps(header | {"slices": slices}))
    return read_alignment(tmp_path / "a.json", atlas)


@pytest.mark.parametrize("name", FILES)
def test_each_format_puts_the_animals_right_at_high_x(tmp_path, toy_atlas, name):
    (tmp_path / name).write_text(FILES[name])
    (section,) = read_alignment(tmp_path / name, toy_atlas)
    assert (section.source.path, section.number) == (tmp_path / "a&b_s4.png", 4)
    # Ten pixels a voxel: this is the centre of the first voxel from the top and from the left.
    assert section.map([4.5, 4.5]) == pytest.approx([19.5 * 50, 0, 31 * 25])
    names = toy_atlas.structures.ids[toy_atlas.labels_at(section.map([[240, 160], [80, 160]]))]
    assert names.tolist() == [5, 997]


def test_another_resolution_of_the_atlas_gives_the_same_place(tmp_path, toy_atlas):
    doubled = SLICE | {"anchoring": [2 * number for number in ANCHORING]}
    (section,) = imported(tmp_path, toy_atlas, doubled, **{"target-resolution": [64, 80, 48]})
    assert section.map([4.5, 4.5]) == pytest.approx([19.5 * 50, 0, 31 * 25])


def test_an_alignment_for_another_atlas_is_refused(tmp_path, toy_atlas):
    with pytest.raises(InputError, match="made for WHS_Rat_v4_39um of 512 × 1024 × 512"):
        imported(tmp_path, toy_atlas, SLICE, target="WHS_Rat_v4_39um")


def test_markers_hold_on_a_larger_image_with_another_extension(tmp_path, toy_atlas):
    (flat,) = imported(tmp_path, toy_atlas, SLICE)
    Image.new("L", (640, 480)).save(tmp_path / "A&B_s4.JPG")
    markers = [[100, 100, 130, 90], [0, 0, 900, 900]]
    (section,) = imported(tmp_path, toy_atlas, SLICE | {"markers": markers})
    assert section.size == (640, 480) and section.source.path.name == "A&B_s4.JPG"
    assert section.map([259.5, 179.5]) == pytest.approx(flat.map([99.5, 99.5]))


def test_shear_is_dropped_only_where_visualign_would_drop_it(tmp_path, toy_atlas):
    sheared = SLICE | {"anchoring": [0, 20, 24, 32, 0, 0, 7, 0, -24]}
    plain, marked = imported(tmp_path, toy_atlas, sheared, sheared | {"markers": [[9, 9, 9, 9]]})
    assert plain.manual.plane.down == pytest.approx((0, 4, -7 * 25 / 240))
    assert marked.manual.plane.down == pytest.approx((0, 25 * 40 / 240, 0))
    assert marked.map([159.5, 119.5]) == pytest.approx(plain.map([159.5, 119.5]))


def test_unanchored_slices_are_estimated_and_marked(tmp_path, toy_atlas):
    bare = {key: value for key, value in SLICE.items() if key != "anchoring"}
    later = SLICE | {"nr": 8, "anchoring": [0, 12, *ANCHORING[2:]]}
    sections = imported(tmp_path, toy_atlas, SLICE, bare | {"nr": 5}, later, bare | {"nr": 10})
    depths = [section.map([0, 0])[0] / 50 for section in sections]
    assert depths == pytest.approx([19.5, 21.5, 27.5, 31.5])
    assert not sections[1].edited and "estimated" in sections[1].verdict().message


def test_a_bad_slice_fails_alone(tmp_path, toy_atlas):
    """DeepSlice 72: series logic broke on a single image."""
    faults = [{"anchoring": []}, {"anchoring": [0] * 9}, {"width": -999}]
    sections = imported(tmp_path, toy_atlas, SLICE, *(SLICE | fault for fault in faults))
    assert [section.verdict().status for section in sections] == ["check", *["failed"] * 3]


def test_visualigns_other_files_are_refused_by_name(tmp_path, toy_atlas):
    with pytest.raises(InputError, match="a label map, not an alignment"):
        read_alignment(tmp_path / "a_nl.flat", toy_atlas)


def test_an_absurd_size_is_refused(tmp_path, toy_atlas):
    with pytest.raises(InputError, match="slices 1 width: it is past the limit of 1,000,000"):
        imported(tmp_path, toy_atlas, SLICE | {"width": 2_000_000})


def test_a_faulty_value_is_named(tmp_path, toy_atlas):
    with pytest.raises(InputError, match=r"a.json: slices 2 anchoring.*nine numbers"):
        imported(tmp_path, toy_atlas, SLICE, SLICE | {"anchoring": [1, 2]})


@pytest.mark.parametrize("name", FILES)
def test_damaged_files(tmp_path, toy_atlas, survives_damage, name):
    marked = FILES[name].replace('"nr"', '"markers": [[1, 2, 30, 40], [99, 80, 70, 60]], "nr"')
    (tmp_path / name).write_text(marked)
    survives_damage(
        tmp_path / name, lambda path: [s.map([1, 2]) for s in read_alignment(path, toy_atlas)], 100
    )


def test_visualigns_own_label_maps(shared_data):
    atlas = open_atlas(shared_data / "atlases" / "allen-25um-nrrd" / "average_template_25.nrrd")
    folder = shared_data / "formats" / "visualign"
    ids = np.array([0, *(s.id for s in read_structures(next(folder.glob("*.label"))))])
    sections = read_alignment(folder / "AMBA_oblique_nonlin_new.json", atlas)
    for section, flat in zip(sections, sorted(folder.glob("*.flat")), strict=True):
        content = flat.read_bytes()
        _, width, height = struct.unpack_from(">Bii", content)
        theirs = ids[np.frombuffer(content, ">u2", offset=9).reshape(height, width)]
        corners = np.indices((height, width))[::-1].transpose(1, 2, 0) / (width, height)
        ours = atlas.structures.ids[atlas.labels_at(section.map(corners * section.size - 0.5))]
        interior = ndimage.minimum_filter(theirs, 3) == ndimage.maximum_filter(theirs, 3)
        agreement = (ours == theirs)[interior & (theirs > 0)].mean()
        print(f"{flat.name}: {agreement:.4%} of interior pixels")
        assert agreement >= 0.995


def test_the_other_real_alignments(shared_data):
    atlas = open_atlas(shared_data / "atlases" / "allen_mouse_50um")
    folder = shared_data / "formats" / "quicknii"
    sections = read_alignment(folder / "deepslice.xml", atlas)
    # The first slice has oy = 426.60, at 25 µm from the back of a brain of 13.2 mm.
    assert sections[0].map([-0.5, -0.5])[0] == pytest.approx(13_200 - 25 * 426.6027 - 25, abs=0.1)
    warped = read_alignment(folder / "PVMouse_81264_nonlin.json", atlas)
    assert (len(sections), len(warped)) == (35, 46)
    assert all(np.isfinite(section.map([100, 100])).all() for section in sections + warped)
