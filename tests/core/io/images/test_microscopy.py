import struct
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from registra.core.base.errors import InputError
from registra.core.data.source import Source
from registra.core.io.images import open_image, scenes


def test_czi_scenes_channels_and_depth(greys, tmp_path):
    czi = pytest.importorskip("pylibCZIrw.czi")
    with czi.create_czi(str(path := tmp_path / "a.czi")) as file:
        for scene, pixels in enumerate((greys, greys.T.copy())):
            for channel, z in np.ndindex(2, 2):
                plane = pixels.astype(np.uint16)[..., None] * (channel + 1) * (1 + 2 * z)
                file.write(plane, (scene * 500 - 90, 7), {"C": channel, "Z": z}, scene=scene)
        file.write_metadata(channel_names={0: "DAPI", 1: "GFP"}, scale_x=2e-6, scale_y=2e-6)
    assert len(scenes(path)) == 2
    picture = open_image(Source(path=path, scene=1))
    assert (picture.channel_names, picture.pixel_um) == (("DAPI", "GFP"), pytest.approx(2))
    np.testing.assert_array_equal(picture.values(), greys.T[..., None] * [2.0, 4.0])


def test_czi_colour_at_any_level(tmp_path):
    czi = pytest.importorskip("pylibCZIrw.czi")
    y, x = np.mgrid[:1101, :2303]
    rgb = np.dstack([x // 10 + 1, y // 5, np.full_like(x, 40)]).astype(np.uint8)
    with czi.create_czi(str(path := tmp_path / "a.czi")) as file:
        file.write(rgb[..., ::-1].copy())
    picture = open_image(path)
    assert picture.is_colour
    np.testing.assert_array_equal(picture.values(region=(99, 7, 30, 20)), rgb[7:27, 99:129])
    np.testing.assert_allclose(picture.values(100)[24, 50], rgb[562, 1163], atol=1.5)


def test_lif_scenes(greys, tmp_path):
    pytest.importorskip("liffile")
    stacks = [np.stack([a, a // 2]) for a in (greys, greys.T)]
    elements, blocks = "", b""
    for number, stack in enumerate(stacks):
        _, height, width = stack.shape
        channels = "".join(
            '<ChannelDescription DataType="0" ChannelTag="0" Resolution="8" Min="0" Max="255"'
            ' NameOfMeasuredQuantity="" Unit="" LUTName="Gray" IsLUTInverted="0" BitInc="0"'
            f' BytesInc="{channel * height * width}"/>'
            for channel in range(2)
        )
        dimensions = "".join(
            f'<DimensionDescription DimID="{axis}" NumberOfElements="{count}" Origin="0"'
            f' Length="{(count - 1) * 1.5e-6}" Unit="m" BytesInc="{step}" BitInc="0"/>'
            for axis, count, step in ((1, width, 1), (2, height, width))
        )
        elements += (
            f'<Element Name="Slice {number}"><Data><Image><ImageDescription><Channels>{channels}'
            f"</Channels><Dimensions>{dimensions}</Dimensions></ImageDescription></Image></Data>"
            f'<Memory Size="{stack.size}" MemoryBlockID="B{number}"/></Element>'
        )
        blocks += struct.pack("<IIBQBI", 0x70, 18, 0x2A, stack.size, 0x2A, 2)
        blocks += f"B{number}".encode("utf-16-le") + stack.tobytes()
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="a"><Children>'
        f"{elements}</Children></Element></LMSDataContainerHeader>"
    )
    header = struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml))
    (path := tmp_path / "a.lif").write_bytes(header + xml.encode("utf-16-le") + blocks)
    assert scenes(path) == ["Slice 0", "Slice 1"]
    picture = open_image(Source(path=path, scene=1))
    assert picture.pixel_um == pytest.approx(1.5)
    np.testing.assert_array_equal(picture.values(), stacks[1].transpose(1, 2, 0))


def test_nd2_positions_through_a_stand_in_for_the_library(greys, tmp_path, monkeypatch):
    """No open program writes ND2, so this checks only our use of the frames."""
    pytest.importorskip("nd2")
    channel = SimpleNamespace(
        channel=SimpleNamespace(name="DAPI"), volume=SimpleNamespace(axesCalibrated=[False] * 3)
    )

    class File(SimpleNamespace):
        def __enter__(self):
            return self

        def __exit__(self, *_):
            pass

    file = File(
        sizes={"P": 2, "Z": 2, "C": 2, "Y": 37, "X": 53},
        loop_indices=[{"P": p, "Z": z} for p, z in np.ndindex(2, 2)],
        is_legacy=False,
        metadata=SimpleNamespace(channels=[channel, channel]),
        read_frame=lambda number: np.stack([greys, greys // 2]) * float(number),
    )
    monkeypatch.setattr("registra.core.io.images.nikon.ND2File", lambda path: file)
    (path := tmp_path / "a.nd2").write_bytes(b"\xda\xce\xbe\x0a")
    picture = open_image(Source(path=path, scene=1))
    assert (len(scenes(path)), picture.pixel_um) == (2, None)
    np.testing.assert_array_equal(picture.values(), np.dstack([greys, greys // 2]) * 2.5)


def test_a_czi_with_a_gap_in_its_scene_numbers(greys, tmp_path):
    czi = pytest.importorskip("pylibCZIrw.czi")
    with czi.create_czi(str(path := tmp_path / "a.czi")) as file:
        for scene in (1, 2, 5):
            file.write(greys[..., None] + scene, (scene * 20, 0), scene=scene)
    assert scenes(path) == ["Scene 2", "Scene 3", "Scene 6"]
    for index, scene in enumerate((1, 2, 5)):
        values = open_image(Source(path=path, scene=index)).values()
        np.testing.assert_array_equal(values[..., 0], greys + scene)


@pytest.mark.parametrize(
    ("python", "advice"),
    [((3, 13), r"registra\[microscopy\]"), ((3, 14), r"Python 3\.14.*Python 3\.13.*-noflat")],
)
def test_a_missing_library_comes_with_advice_that_works(python, advice, tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "registra.core.io.images.czi", raising=False)
    monkeypatch.setitem(sys.modules, "pylibCZIrw.czi", None)
    monkeypatch.setattr("registra.core.io.images.opening.sys", SimpleNamespace(version_info=python))
    (path := tmp_path / "a.czi").write_bytes(b"ZISRAWFILE")
    with pytest.raises(InputError, match=rf"a\.czi: .*{advice}"):
        open_image(path)
