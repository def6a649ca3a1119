"""No open program writes VSI, so these files are synthetic, with only the needed fields."""

import io
import struct

import imagecodecs
import numpy as np
import pytest
import tifffile

from registra.core.base.errors import InputError
from registra.core.data.source import Source
from registra.core.io.images import list_images, open_image, scenes

pytest.importorskip("slideio")

TILE = 64


def volume(*fields):
    """Chain (type, tag, second tag, payload) fields. Each gives the offset of the next."""
    body = b""
    for index, (kind, tag, second, payload) in enumerate(fields):
        extra = b"" if second is None else struct.pack("<i", second)
        following = 24 + len(body) + 16 + len(extra) + len(payload)
        following *= index + 1 < len(fields)
        body += struct.pack("<iiiI", kind | bool(extra) << 27, tag, following, len(payload))
        body += extra + payload
    return struct.pack("<HHIqII", 24, 21321, 1, 24, len(fields), 0) + body


def group(tag, *fields, second=None):
    return 1 << 28 | 1, tag, second, volume(*fields)


def text(tag, value):
    return 8192, tag, None, f"{value}\0".encode("utf-16-le")


def integer(tag, value):
    return 5, tag, None, struct.pack("<i", value)


def write_tiles(path, planes, origin):
    """Write (channels, rows, columns, samples) as a pyramid of two levels."""
    is_colour = planes.shape[3] == 3
    planes = np.pad(planes, [(0, 0), (-origin[1], 0), (-origin[0], 0), (0, 0)])
    data, table = b"", []
    for level in range(2):
        pixels = planes[:, :: level + 1, :: level + 1]
        pixels = np.pad(
            pixels, [(0, 0), *((0, -side % TILE) for side in pixels.shape[1:3]), (0, 0)]
        )
        for c, y, x in np.ndindex(len(planes), pixels.shape[1] // TILE, pixels.shape[2] // TILE):
            tile = pixels[c, y * TILE : (y + 1) * TILE, x * TILE : (x + 1) * TILE].copy()
            stored = imagecodecs.jpeg8_encode(tile, 98) if is_colour else tile.tobytes()
            table.append(struct.pack("<5iqII", 4, x, y, c, level, 292 + len(data), len(stored), 0))
            data += stored
    header = struct.pack(
        "<4s3IQ2IQ2I16x", b"SIS", 64, 2, 4, 64, 228, 0, 292 + len(data), len(table), 0
    )
    kind = (2, 3, 4, 2) if is_colour else (4, 1, 1, 0)
    header += struct.pack(
        "<4s9I112xI16x2i48x", b"ETS", 0x30003, *kind, 98, TILE, TILE, 1, 1, *origin
    )
    path.parent.mkdir(parents=True)
    path.write_bytes(header + data + b"".join(table))


def write_slide(path, images, origin=(0, 0)):
    stacks = []
    for number, (name, (planes, channels)) in enumerate(images.items(), 1):
        write_tiles(path.parent / f"_{path.stem}_/stack{number}/frame_t.ets", planes, origin)
        boundary = 259, 2053, None, struct.pack("<4i", 0, 0, planes.shape[2], planes.shape[1])
        scale = 260, 2019, None, struct.pack("<2d", 2.5, 2.5)
        shift = 8195, 2410, None, struct.pack("<3i", *origin, 0)
        unit = text(2020, "10^-6m^1")
        named = [group(2008, text(2419, c), second=i) for i, c in enumerate(channels)]
        stacks.append(
            group(
                2001,
                group(2002, group(2018, boundary, shift, integer(20005, 1))),
                group(2005, text(2030, name), integer(2074, int(name == "Overview")), scale, unit),
                *[group(2007, group(2008, integer(2023, 4)), *named, second=0)] * bool(named),
                second=number,
            )
        )
    tree = volume(group(2000, *stacks))
    # The tree starts at byte 8 of a TIFF that holds a preview.
    tiff = io.BytesIO()
    with tifffile.TiffWriter(tiff) as writer:
        writer.filehandle.write(tree + bytes(len(tree) % 2))
        writer.write(np.zeros((8, 8, 3), np.uint8), metadata=None)
    path.write_bytes(tiff.getvalue())


@pytest.fixture
def slide(tmp_path):
    y, x = np.mgrid[:150, :210]
    rgb = np.dstack([x + 20, y + 50, np.full_like(x, 30)]).astype(np.uint8)
    stains = np.stack([x * 9 + y, y * 20])[:, :, :140, None].astype(np.uint16)
    images = {
        "Overview": (rgb[None, :50, :60], []),
        "20x_01": (rgb[None], []),
        "20x_02": (stains, ["DAPI", "FITC"]),
    }
    write_slide(tmp_path / "slide.vsi", images)
    return tmp_path / "slide.vsi", rgb, stains[..., 0].transpose(1, 2, 0)


def test_scenes_channels_and_levels(slide):
    path, rgb, stains = slide
    assert list_images([path.parent]) == [path]
    assert scenes(path) == ["20x_01", "20x_02"]
    colour, fluorescent = (open_image(Source(path=path, scene=scene)) for scene in (0, 1))
    assert colour.is_colour and colour.pixel_um == pytest.approx(2.5)
    np.testing.assert_allclose(colour.values()[2:-8, 2:-8], rgb[2:-8, 2:-8], atol=4)
    assert fluorescent.channel_names == ("DAPI", "FITC")
    np.testing.assert_array_equal(fluorescent.values(region=(60, 9, 70, 99)), stains[9:108, 60:130])
    np.testing.assert_array_equal(fluorescent.values(75), stains[::2, ::2])


def test_a_slide_without_its_folder_names_the_folder(slide):
    path = slide[0].rename(slide[0].with_name("renamed.vsi"))
    with pytest.raises(InputError, match=r"renamed\.vsi: .*_renamed_ beside it"):
        open_image(path)


def test_a_picture_that_starts_inside_its_first_tile_is_not_shifted(slide, tmp_path):
    stains = slide[2]
    planes = stains.transpose(2, 0, 1)[..., None]
    write_slide(path := tmp_path / "stitched.vsi", {"10x": (planes, ["a", "b"])}, (-20, -8))
    picture = open_image(path)
    np.testing.assert_array_equal(picture.values()[:-8, :-20], stains[:-8, :-20])
    np.testing.assert_array_equal(picture.values(75)[:-4, :-10], stains[:-8:2, :-20:2])


@pytest.mark.parametrize("length", [0, 200, -20, None])
def test_a_lost_stack_never_gives_its_place_to_another(length, slide, capfd):
    tiles = slide[0].parent / "_slide_/stack2/frame_t.ets"
    tiles.unlink() if length is None else tiles.write_bytes(tiles.read_bytes()[:length])
    with pytest.raises(InputError, match="missing or cut off"):
        open_image(slide[0])
    assert capfd.readouterr() == ("", "")


def test_what_the_library_cannot_read_gets_a_conversion(slide):
    slide[0].write_bytes(slide[0].read_bytes()[:300])
    with pytest.raises(InputError, match="bfconvert -noflat"):
        open_image(slide[0])


def test_a_damaged_jpeg_tile_does_not_end_the_program(slide):
    tiles = slide[0].parent / "_slide_/stack2/frame_t.ets"
    tiles.write_bytes(tiles.read_bytes().replace(b"\xff\xc0\0\x11", b"\xff\xfe\0\x11"))
    with pytest.raises(InputError, match="damaged"):
        open_image(slide[0]).read()
