import shutil

import numpy as np
import pytest
import zarr

from registra.core.base.errors import InputError
from registra.core.data.source import Source
from registra.core.io.images import list_images, open_image, scenes
from registra.core.project.project import Project
from registra.core.project.section import Section
from registra.core.project.sources import content_digest, relink_from_folder, with_digests
from registra.gui.atlas.files.dropped import classify_paths

FORMATS = {"0.4": 2, "0.5": 3}


def describe(group, metadata):
    is_new = group.metadata.zarr_format == 3
    group.attrs.update({"ome": {"version": "0.5", **metadata}} if is_new else metadata)


def write_image(group, pixels, axes="yx", unit="micrometer", name="", channels=(), **multiscale):
    """Write two levels, with pixels of 2 units in the first."""
    datasets = []
    for level in range(2):
        step = level + 1
        group.create_array(
            str(level), data=pixels[..., ::step, ::step], chunks=(2,) * (len(axes) - 2) + (16, 16)
        )
        scale = [1] * (len(axes) - 2) + [2 * step] * 2
        transforms = [{"type": "scale", "scale": scale}]
        datasets.append({"path": str(level), "coordinateTransformations": transforms})
    named = [{"name": a} | ({"unit": unit} if unit and a in "xy" else {}) for a in axes]
    multiscale |= {"axes": named, "datasets": datasets, "name": name}
    describe(group, {"multiscales": [multiscale], "omero": {"channels": list(channels)}})


def create(path, version="0.5"):
    return zarr.create_group(path, zarr_format=FORMATS[version])


@pytest.mark.parametrize("version", FORMATS)
def test_channels_depth_time_and_levels(version, greys, tmp_path):
    stains = np.stack([greys, greys // 2])[:, :36, :52].astype(">u2")
    depths = np.stack([stains, stains * 2, stains * 6], axis=1)
    labels = [{"label": "DAPI"}, {"label": "GFP"}]
    group = create(path := tmp_path / "a.ome.zarr", version)
    write_image(group, np.stack([depths, depths * 0]), "tczyx", channels=labels)
    picture, expected = open_image(path), stains.transpose(1, 2, 0) * 3
    assert (picture.size, picture.pixel_um) == ((52, 36), 2)
    assert picture.channel_names == ("DAPI", "GFP")
    np.testing.assert_array_equal(picture.values(region=(9, 5, 30, 20)), expected[5:25, 9:39])
    np.testing.assert_array_equal(picture.values(26), expected[::2, ::2])


@pytest.mark.parametrize("version", FORMATS)
def test_another_programs_file(version, colours, tmp_path):
    ngff = pytest.importorskip("ngff_zarr")
    scale, units = {"y": 0.004, "x": 0.004}, {"y": "millimeter", "x": "millimeter"}
    image = ngff.to_ngff_image(colours, dims=("y", "x", "c"), scale=scale, axes_units=units)
    path = tmp_path / "a.zarr"
    ngff.to_ngff_zarr(path, ngff.to_multiscales(image, scale_factors=[]), version=version)
    picture = open_image(path)
    assert picture.is_colour and picture.pixel_um == pytest.approx(4)
    np.testing.assert_array_equal(picture.values(), colours)


def test_pixel_size_needs_a_unit_and_takes_every_scale(greys, tmp_path):
    write_image(create(tmp_path / "none.zarr"), greys, unit=None)
    assert open_image(tmp_path / "none.zarr").pixel_um is None
    shared = [{"type": "scale", "scale": [300, 300]}]
    group = create(tmp_path / "nm.zarr")
    write_image(group, greys, unit="nanometer", coordinateTransformations=shared)
    assert open_image(tmp_path / "nm.zarr").pixel_um == pytest.approx(0.6)


@pytest.mark.parametrize("version", FORMATS)
def test_bioformats2raws_series(version, colours, greys, tmp_path):
    describe(root := create(path := tmp_path / "slide.zarr", version), {"bioformats2raw.layout": 3})
    planes, codes = colours.transpose(2, 0, 1), ("FF0000", "00FF00", "0000FF")
    rgb = [{"label": f"Channel {i}", "color": code} for i, code in enumerate(codes)]
    stains = [{"label": name, "color": c} for name, c in zip("XYZ", codes, strict=True)]
    write_image(root.create_group("0"), planes, "cyx", name="first", channels=rgb)
    write_image(root.create_group("1"), greys, name="label image")
    write_image(root.create_group("2"), planes, "cyx", name="second", channels=stains)
    assert scenes(path) == ["first", "second"]
    assert open_image(path).is_colour
    assert open_image(Source(path=path, scene=1)).channel_names == ("X", "Y", "Z")
    describe(root.create_group("OME"), {"series": ["2", "0"]})
    assert scenes(path) == ["second", "first"]


def test_a_folder_is_one_image_wherever_it_is_met(greys, tmp_path):
    paths = [tmp_path / "in" / name for name in ("s2.ome.zarr", "s10.ome.zarr", "unnamed")]
    for index, path in enumerate(paths):
        write_image(create(path), greys + index)
    (tmp_path / "in" / "notes").mkdir()
    assert list_images([tmp_path / "in"]) == paths
    assert list_images([paths[0], paths[0] / "zarr.json"]) == paths[:1]
    dropped = classify_paths([paths[0], paths[1] / "zarr.json", tmp_path / "in"], lambda *_: None)
    assert dropped.sections == [*paths[:2], tmp_path / "in"]

    sections = [with_digests(Section(id=p.name[:2], source=Source(path=p))) for p in paths[:2]]
    assert sections[0].source.digest != sections[1].source.digest
    moved = shutil.move(paths[0], tmp_path / "renamed.zarr")
    (moved / ".DS_Store").touch()
    write_image(create(moved / "labels" / "cells"), greys)
    assert content_digest(Source(path=moved)) == sections[0].source.digest
    assert relink_from_folder(Project(sections=sections), tmp_path).sections[0].source.path == moved


def test_refusals_name_the_cause(greys, tmp_path):
    (tmp_path / "bare.zarr").mkdir()
    create(tmp_path / "plain.zarr")
    write_image(create(tmp_path / "part.zarr"), greys)
    shutil.rmtree(tmp_path / "part.zarr" / "1")
    for name, cause in {"bare": "hidden files", "plain": "metadata", "part": "level"}.items():
        with pytest.raises(InputError, match=rf"{name}\.zarr: .*{cause}"):
            open_image(tmp_path / f"{name}.zarr")
