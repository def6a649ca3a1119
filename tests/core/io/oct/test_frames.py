import numpy as np
import pytest
import tifffile
from PIL import Image, ImageDraw
from scipy import ndimage

from registra.core.base.errors import Cancelled, InputError
from registra.core.data.source import Source
from registra.core.io.oct import crop_preview, open_scan


def save_frames(folder, frames, numbers, name="eye 2 scan {}.png"):
    for frame, number in zip(frames, numbers, strict=True):
        Image.fromarray(frame).save(folder / name.format(number))


@pytest.mark.parametrize(
    ("numbers", "positions"),
    [
        (range(6, 13), range(7)),
        (range(0, 70, 10), range(7)),
        ((1, 2, 3, 9, 10, 11, 13), (0, 1, 2, 8, 9, 10, 12)),
        ((1003, 1050, 1101, 1149, 1206, 1250, 1311), range(7)),
    ],
)
def test_a_folder_sorts_naturally_and_keeps_gaps(numbers, positions, made, tmp_path):
    save_frames(tmp_path, made.volume, numbers)
    (tmp_path / "._eye 2 scan 1.png").write_bytes(b"resource fork")
    scan = open_scan(tmp_path)
    np.testing.assert_array_equal(scan.volume, made.volume)
    assert scan.row_positions.tolist() == list(positions)


def test_16_bit_frames_share_one_scale(made, tmp_path):
    volume = made.volume.copy()
    volume[2] //= 3
    save_frames(tmp_path, volume.astype(np.uint16) * 16, range(7))
    np.testing.assert_array_equal(open_scan(tmp_path).volume, volume)


def test_a_stray_picture_is_passed_over_but_a_bad_bscan_is_named(made, tmp_path):
    save_frames(tmp_path, made.volume, range(7))
    Image.fromarray(made.photograph).save(tmp_path / "fundus.png")
    scan = open_scan(tmp_path)
    assert scan.size == (22, 7) and "passed over: 1" in scan.notes[0]
    Image.fromarray(made.photograph).save(tmp_path / "eye 2 scan 3.png")
    with pytest.raises(InputError, match=r"scan 3\.png: it is not 22 × 30"):
        open_scan(tmp_path)
    (tmp_path / "eye 2 scan 3.png").write_bytes(b"")
    with pytest.raises(InputError, match=r"scan 3\.png: it is empty"):
        open_scan(tmp_path)


def test_an_export_whose_document_is_empty_is_not_read_in_name_order(made, tmp_path):
    save_frames(tmp_path, made.volume, range(7))
    (tmp_path / "export.xml").touch()
    with pytest.raises(InputError, match=r"export\.xml: it is empty"):
        open_scan(tmp_path)


@pytest.mark.parametrize("way", ["plain", "imagej", "rgb", "float", "appended", "white"])
def test_a_multi_page_tiff(way, made, tmp_path):
    path, volume = tmp_path / "a.tif", made.volume
    if way == "appended":
        for frame in volume:
            tifffile.imwrite(path, frame, append=True)
    else:
        changed = {"rgb": np.stack([volume] * 3, -1), "float": volume / 255, "white": 255 - volume}
        options = {"imagej": {"imagej": True}, "white": {"photometric": "miniswhite"}}
        tifffile.imwrite(path, changed.get(way, volume), **options.get(way, {}))
    np.testing.assert_array_equal(open_scan(path).volume, volume)


def test_one_picture_is_an_en_face_image(made, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", made.photograph)
    scan = open_scan(tmp_path / "a.tif")
    assert scan.volume is None and scan.size == (64, 48)


def test_a_changed_file_is_read_again_and_reading_can_be_cancelled(made, tmp_path):
    def cancel(fraction, step):
        raise Cancelled

    save_frames(tmp_path, made.volume, range(7))
    assert open_scan(tmp_path) is open_scan(tmp_path, cancel)
    save_frames(tmp_path, made.volume[:1], [7])
    with pytest.raises(Cancelled):
        open_scan(tmp_path, cancel)
    assert open_scan(tmp_path).size == (22, 8)


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_exported_frames_lose_their_localizer_and_text(suffix, tmp_path):
    random = np.random.default_rng(0)
    bscans = random.integers(0, 120, (9, 160, 256), np.uint8)
    bscans[:, :40] = 0
    localizer = ndimage.gaussian_filter(random.normal(120, 200, (160, 160)), 3).astype(np.uint8)
    for number, bscan in enumerate(bscans):
        frame = Image.fromarray(np.pad(np.hstack([localizer, bscan]), ((0, 40), (0, 0))))
        pen = ImageDraw.Draw(frame := frame.convert("RGB"))
        pen.line((20, 140 - 14 * number, 140, 140 - 14 * number), "lime")
        pen.text(
            (5, 175), f"Doe, Jane, born 3 February 1951, right eye, volume scan, frame {number}"
        )
        frame.save(tmp_path / f"{number}.{suffix}", quality=90)
    frame, (left, top, width, height) = crop_preview(Source(path=tmp_path))
    assert (frame.shape, left, top, width) == ((200, 416), 160, 0, 256) and 160 <= height <= 178
    scan = open_scan(tmp_path)
    assert scan.size == (256, 9) and "cut from the frames" in scan.notes[0]
    assert open_scan(Source(path=tmp_path, crop=(170, 5, 100, 90))).volume.shape == (9, 90, 100)


def test_a_blank_margin_is_not_cropped(made, tmp_path):
    save_frames(tmp_path, np.pad(made.volume, ((0, 0), (9, 9), (20, 8))), range(7))
    assert open_scan(tmp_path).volume.shape == (7, 48, 50)


def test_a_real_volume_is_whole(shared_data):
    scan = open_scan(shared_data / "retina/spectralis/bscans")
    assert (scan.volume.shape, scan.notes) == ((145, 496, 512), ())
    second = tifffile.imread(shared_data / "retina/spectralis/bscans/2-Input.tif")
    np.testing.assert_array_equal(scan.volume[1], second)
