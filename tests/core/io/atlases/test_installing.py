import csv
import io
import json
import shutil
import sys

import numpy as np
import pytest
import tifffile
import zarr

from registra.cli import main
from registra.core.base.errors import Cancelled, InputError, RegistraError
from registra.core.io.atlases import (
    download,
    download_atlas,
    downloadable_atlases,
    import_atlas,
    installed_atlases,
    link_to,
    open_atlas,
    open_linked,
)
from registra.core.io.atlases.guide import SUGGESTED_ATLASES, theiler_stages
from registra.core.io.images import open_image

# The real library and our child process, with a local folder in place of BrainGlobe's bucket.
LOCAL_BUCKET = """
import os, runpy, socket, sys
os.environ["BRAINGLOBE_CONFIG_DIR"] = sys.argv[-2]
def no_network(*arguments):
    raise AssertionError("the test tried to use the network")
socket.socket.connect = socket.getaddrinfo = no_network
import fsspec, s3fs
from brainglobe_atlasapi import bg_atlas, core
class Bucket(type(fsspec.filesystem("file"))):
    def get(self, source, target, **options):
        super().get(source, str(target), **options)
s3fs.S3FileSystem = lambda anon: Bucket(auto_mkdir=True)
bg_atlas.remote_url_s3 = core.remote_url_s3 = sys.argv[1] + "/{}"
bg_atlas.check_s3_status = lambda raise_error=True: True
# From 3.0.3, the library reads each atlas's latest version from a list on the web.
latest = dict.fromkeys(os.listdir(sys.argv[1] + "/atlases"), "1.0")
bg_atlas.get_all_atlases_lastversions = lambda: latest
sys.argv = sys.argv[2:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
TERMS_HEADER = (
    "identifier,parent_identifier,name,abbreviation,color_hex_triplet,root_identifier_path\n"
)
# The last row's parent needs more than 16 bits, as some of Allen's do.
TOY_TERMS = """997,,root,root,#FFFFFF,[997]
5,997,nucleus,RN,#010203,"[997, 5]"
312782546,997,area,na,#010203,"[997, 312782546]"
312782550,312782546,layer,L1,#010203,"[997, 312782546, 312782550]"
"""


@pytest.fixture(autouse=True)
def brainglobe(tmp_path, monkeypatch):
    monkeypatch.setenv("REGISTRA_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("BRAINGLOBE_CONFIG_DIR", str(tmp_path))
    (tmp_path / "bg_config.conf").write_text(f"[default_dirs]\nbrainglobe_dir = {tmp_path / 'bg'}")
    monkeypatch.setattr(download, "_FETCH", [sys.executable, "-c", "raise SystemExit('offline')"])
    return tmp_path / "bg"


def write_pyramid(path, volume):
    axes = [{"name": name, "type": "space", "unit": "millimeter"} for name in "zyx"]
    level = {"path": "s0", "coordinateTransformations": [{"type": "scale", "scale": [0.05] * 3}]}
    ome = {"version": "0.5", "multiscales": [{"axes": axes, "datasets": [level], "name": "image"}]}
    group = zarr.create_group(path, attributes={"ome": ome})
    chunks = (20, 24, 32) if max(volume.shape) < 128 else (128,) * 3
    group.create_array("s0", data=volume, chunks=chunks, dimension_names=list("zyx"))
    return group


def write_tree(root, grey, ids, name="toy", terms=TOY_TERMS, symmetric=False):
    """Write an atlas in BrainGlobe's 3.x layout."""
    write_pyramid(root / "templates/t/1_0/template.ome.zarr", grey)
    write_pyramid(root / "annotation-sets/a/1_0/annotations_compressed.ome.zarr", ids)
    masks = write_pyramid(root / "annotation-sets/a/1_0/annotations.ome.zarr", ids)
    masks.create_array("annotation_values", data=np.array([997], np.uint32))
    sides = np.broadcast_to(np.where(np.arange(ids.shape[2]) < 9, 2, 1).astype(np.uint8), ids.shape)
    write_pyramid(root / "annotation-sets/a/1_0/hemispheres.ome.zarr", np.array(sides))
    part = lambda location: {"name": "part", "location": location}  # noqa: E731
    manifest = {
        "name": name,
        "version": "1.0",
        "symmetric": symmetric,
        "resolution": [50] * 3,
        "shape": ids.shape,
        "template": part("/templates/t/1_0"),
        "terminology": part("/terminologies/m/1_0"),
        "coordinate_space": part("/terminologies/m/1_0"),
        "annotation_set": part("/annotation-sets/a/1_0") | {"template": part("/templates/t/1_0")},
    }
    texts = {
        f"atlases/{name}_50um/1_0/manifest.json": json.dumps(manifest),
        "terminologies/m/1_0/terminology.csv": TERMS_HEADER + terms,
    }
    for file, text in texts.items():
        (root / file).parent.mkdir(parents=True)
        (root / file).write_text(text, "utf-8")


def serve(bucket, monkeypatch):
    script = download.Path(download.__file__).with_name("fetch.py")
    monkeypatch.setattr(download, "_FETCH", [sys.executable, "-c", LOCAL_BUCKET, bucket, script])


def check_toy(atlas, ids):
    assert np.array_equal(atlas.structures.ids[atlas.labels], ids)
    assert atlas.structures.find("RN").parent == 997
    assert atlas.structures.find("L1").parent == atlas.structures.find("na").id == 312782546
    assert (atlas.name, atlas.voxel_um, atlas.axes) == ("toy_50um", (50, 50, 50), "asr")
    assert atlas.hemispheres[0, 0, 8:10].tolist() == [2, 1]


def test_an_import_opens_by_name_after_its_source_has_gone(tmp_path, toy_volumes):
    (tmp_path / "in").mkdir()
    for name, volume in zip(("scan.tif", "drawn.tif"), toy_volumes, strict=True):
        tifffile.imwrite(tmp_path / "in" / name, volume)
    (tmp_path / "in" / "n.csv").write_text("id,name\n5,cœur\n", "utf-8")
    files = {"labels_path": tmp_path / "in" / "drawn.tif", "table_path": tmp_path / "in" / "n.csv"}
    import_atlas(tmp_path / "in" / "scan.tif", "mine", (4, 4, 7), stage="TS17", **files)
    with pytest.raises(RegistraError, match="installed already"):
        import_atlas(tmp_path / "in" / "scan.tif", "mine")
    with pytest.raises(RegistraError, match="cannot name"):
        import_atlas(tmp_path / "in" / "scan.tif", "../mine")
    shutil.rmtree(tmp_path / "in")
    assert [(atlas.name, atlas.stage) for atlas in installed_atlases()] == [("mine", "TS17")]
    atlas = open_atlas("Mine")
    assert atlas.voxel_um == (4, 4, 7) and atlas.structures.find("cœur").id == 5
    with pytest.raises(InputError, match="Installed: mine"):
        open_atlas("other")


def test_a_failed_import_leaves_the_old_atlas(tmp_path, write_toy):
    identity = import_atlas(write_toy(tmp_path / "toy")).identity
    (tmp_path / "toy" / "reference.tiff").write_bytes(b"II*\0")
    with pytest.raises(InputError, match=r"reference\.tiff"):
        import_atlas(tmp_path / "toy", overwrite=True)
    assert open_atlas("toy_50um").identity == identity


def test_a_project_finds_its_atlas_among_the_installed(tmp_path, write_toy, brainglobe):
    link = link_to(open_atlas(write_toy(tmp_path / "toy")))
    brainglobe.mkdir()
    (tmp_path / "toy").rename(brainglobe / "toy_50um_v1.0")
    assert open_linked(link).path == brainglobe / "toy_50um_v1.0"


def test_brainglobes_own_downloads_open_only_when_whole(brainglobe, toy_volumes):
    write_tree(brainglobe / "brainglobe-atlasapi", *toy_volumes)
    check_toy(open_atlas("toy_50um"), toy_volumes[1])
    (level,) = brainglobe.rglob("annotations_compressed.ome.zarr/s0")
    shutil.rmtree(level / "c" / "1")
    (level / "changed").touch()
    with pytest.raises(InputError, match="interrupted"):
        open_atlas("toy_50um")
    shutil.rmtree(level / "c")
    assert installed_atlases() == []


def test_a_download_through_the_library(tmp_path, toy_volumes, monkeypatch, brainglobe):
    write_tree(tmp_path / "bucket", *toy_volumes)
    serve(tmp_path / "bucket", monkeypatch)
    steps = []
    check_toy(download_atlas("toy_50um", progress=lambda *step: steps.append(step)), toy_volumes[1])
    assert steps[0][1].startswith("Downloading toy_50um")
    assert [atlas.name for atlas in installed_atlases()] == ["toy_50um"]
    assert not brainglobe.exists()


def test_the_allen_atlas_downloads_whole_and_takes_a_real_section(
    shared_data, tmp_path, monkeypatch
):
    source = shared_data / "atlases" / "allen_mouse_50um"
    terms = io.StringIO()
    for row in json.loads((source / "structures.json").read_bytes()):
        lineage, colour = row["structure_id_path"], "#" + bytes(row["rgb_triplet"]).hex()
        parent = ["", *lineage][-2]
        csv.writer(terms).writerow(
            [row["id"], parent, row["name"], row["acronym"], colour, lineage]
        )
    volumes = [tifffile.imread(source / f"{name}.tiff") for name in ("reference", "annotation")]
    write_tree(tmp_path / "bucket", *volumes, "allen_mouse", terms.getvalue(), symmetric=True)
    serve(tmp_path / "bucket", monkeypatch)

    def run(*arguments):
        assert main.run(list(map(str, arguments))) == 0

    run("atlas", "download", "allen_mouse_50um")
    atlas, original = open_atlas("allen_mouse_50um"), open_atlas(source)
    assert atlas.identity == original.identity
    assert list(atlas.structures) == list(original.structures)

    reference = json.loads((shared_data / "sections/references/immunostain.json").read_bytes())
    (entry,) = (entry for entry in reference["slices"] if "_s104" in entry["filename"])
    image = shared_data / "sections/immunostain/641_2002_2567_NM01_s104.jpg"
    run("place", image, "--atlas", "allen_mouse_50um", "--out", tmp_path / "brain")
    width, height = open_image(image).size
    (tmp_path / "cells.csv").write_text(f"x,y\n{width / 2},{height / 2}\n")
    run("map-points", tmp_path / "brain", tmp_path / "cells.csv", "--out", tmp_path / "mapped.csv")
    (point,) = csv.DictReader((tmp_path / "mapped.csv").read_text("utf-8-sig").splitlines())
    _, y, _ = np.array([1, 0.5, 0.5]) @ np.reshape(entry["anchoring"], (3, 3))
    assert float(point["atlas_0_um"]) == pytest.approx((527.5 - y) * 25, abs=400)


def test_an_interrupted_download_is_no_atlas(tmp_path, write_toy, monkeypatch):
    with pytest.raises(RegistraError, match=r"offline.*nearest names are allen_mouse_25um"):
        download_atlas("alen_mouse_25um")
    copy = f"shutil.copytree({str(write_toy(tmp_path / 'toy'))!r}, sys.argv[3], dirs_exist_ok=True)"
    stall = (
        f"import shutil, sys, time; {copy}; open({str(tmp_path / 'ready')!r}, 'w'); time.sleep(600)"
    )
    monkeypatch.setattr(download, "_FETCH", [sys.executable, "-c", stall])

    def cancel(fraction, step):
        if (tmp_path / "ready").exists():
            assert installed_atlases() == []
            raise Cancelled

    with pytest.raises(Cancelled):
        download_atlas("toy_50um", progress=cancel)
    assert not list((tmp_path / "data" / "atlases").iterdir())


def test_the_guide():
    assert {suggestion.name for suggestion in SUGGESTED_ATLASES} <= set(downloadable_atlases())
    assert [stage.number for stage in theiler_stages(13)] == [21, 20]
    assert [theiler_stages(day)[0].number for day in (9.5, 11.5, 16)] == [15, 19, 24]
    with pytest.raises(RegistraError, match=r"6\.5 to 18\.5"):
        theiler_stages(25)
