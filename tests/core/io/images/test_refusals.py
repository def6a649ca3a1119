import io
import struct
import zlib
from contextlib import suppress

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from registra.core.base.errors import InputError
from registra.core.data.source import Source
from registra.core.io.images import open_image

PIXELS = np.random.default_rng(0).integers(0, 255, (40, 56, 3), np.uint8)


def saved(kind):
    file = io.BytesIO()
    if isinstance(kind, dict):
        tifffile.imwrite(file, PIXELS, **kind)
    else:
        Image.fromarray(PIXELS).save(file, kind)
    return file.getvalue()


KINDS = ["PNG", "JPEG", "BMP", {}, {"ome": True}, {"tile": (16, 16), "compression": "lzw"}]


@pytest.mark.parametrize(
    ("content", "reason"),
    [(None, "does not exist"), (b"", "is empty"), (b"x,y\n1,2\n", "is not an image")],
)
def test_the_file_and_the_reason_are_named(content, reason, tmp_path):
    if content is not None:
        (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(InputError, match=rf"^a\.png: it {reason}"):
        open_image(tmp_path / "a.png")


def test_an_absurd_size_is_refused_from_the_header(tmp_path):
    png = bytearray(saved("PNG"))
    png[16:24] = struct.pack(">2I", 90_000, 90_000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "a.png").write_bytes(png)
    (tmp_path / "a.tif").write_bytes(saved({"metadata": None}))
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            file.pages[0].tags[tag].overwrite(900_000)
    for name in ("a.png", "a.tif"):
        with pytest.raises(InputError, match="the limit is"):
            open_image(tmp_path / name)


def test_a_crop_outside_the_picture_is_refused(tmp_path):
    (tmp_path / "a.png").write_bytes(saved("PNG"))
    with pytest.raises(InputError, match="crop does not lie within its 56 × 40"):
        open_image(Source(path=tmp_path / "a.png", crop=(50, 0, 10, 10)))


@pytest.mark.parametrize("kind", KINDS, ids=str)
@given(share=st.floats(0, 0.9))
def test_a_cut_off_picture_is_never_read_as_another(kind, share, tmp_path_factory):
    content = saved(kind)
    path = tmp_path_factory.getbasetemp() / "cut"
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match=r"^cut: "):
        open_image(path).read()


@pytest.mark.parametrize("kind", KINDS, ids=str)
@given(changes=st.dictionaries(st.integers(0, 320), st.integers(0, 255), min_size=1, max_size=4))
def test_an_altered_header_gives_pixels_or_a_sentence(kind, changes, tmp_path_factory):
    content = bytearray(saved(kind))
    for position, value in changes.items():
        content[position] = value
    path = tmp_path_factory.getbasetemp() / "altered"
    path.write_bytes(content)
    with suppress(InputError):
        pixels = open_image(path).read(64)
        assert 0 <= pixels.min() <= pixels.max() <= 1
