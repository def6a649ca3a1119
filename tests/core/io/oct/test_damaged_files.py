import io
import struct
import traceback
import tracemalloc

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from registra.core.base.errors import InputError
from registra.core.io.oct import open_scan

pytestmark = pytest.mark.filterwarnings("ignore:::pydicom")

FORMATS = ["fda", "fds", "vol", "e2e", "dcm", "npy", "mat", "tif"]


@pytest.fixture(scope="module")
def files(made, tmp_path_factory):
    np.save(array := io.BytesIO(), made.volume)
    tifffile.imwrite(stack := io.BytesIO(), made.volume, compression="zlib", metadata=None)
    savemat(matlab := io.BytesIO(), {"images": made.volume})
    contents = {
        "mat": matlab.getvalue(),
        "fda": made.topcon(),
        "fds": made.topcon(raw=True),
        "vol": made.vol(),
        "e2e": made.e2e(),
        "dcm": made.dicom_bytes(made.dicom(rows=[1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5])),
        "npy": array.getvalue(),
        "tif": stack.getvalue(),
    }
    for suffix, content in contents.items():
        (path := tmp_path_factory.mktemp("whole") / f"scan.{suffix}").write_bytes(content)
        assert open_scan(path).size == (22, 7)
    return contents


def opened(folder, suffix, content, patient):
    """Return the scan, or None after checking that the refusal is a sentence with no name in it."""
    path = folder.mktemp("damaged") / f"scan.{suffix}"
    path.write_bytes(content)
    tracemalloc.start()
    try:
        return open_scan(path)
    except InputError as error:
        assert str(error).startswith(f"scan.{suffix}: ") and str(error).endswith(".")
        assert patient[2:6] not in "".join(traceback.format_exception(error))
        return None
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 100e6


@pytest.mark.parametrize("suffix", FORMATS)
@given(share=st.floats(0, 0.999))
def test_a_cut_off_scan_never_loses_bscans_silently(suffix, share, files, made, tmp_path_factory):
    content = files[suffix][: int(share * len(files[suffix]))]
    scan = opened(tmp_path_factory, suffix, content, made.patient)
    assert scan is None or scan.volume.shape == made.volume.shape


@pytest.mark.parametrize("suffix", FORMATS)
@given(seed=st.integers(0, 10_000))
def test_an_altered_scan_is_usable_or_refused(suffix, seed, files, made, tmp_path_factory):
    random = np.random.default_rng(seed)
    content = np.frombuffer(files[suffix], np.uint8).copy()
    reach = random.choice([110, 1100, len(content)])
    content[random.integers(0, reach, 4)] = random.choice([0, 1, 127, 255, seed % 256], 4)
    if scan := opened(tmp_path_factory, suffix, content.tobytes(), made.patient):
        assert min(scan.size) > 0 and np.isfinite(scan.row_positions).all()
        assert np.isfinite(scan.pixel_um() or 0).all()


@pytest.mark.parametrize(("count", "reason"), [(2**31, "limit is 4,096"), (4000, "cut off")])
def test_an_absurd_count_is_refused_from_the_header(count, reason, made, written):
    content = bytearray(made.vol())
    content[16:20] = struct.pack("<I", count)
    with pytest.raises(InputError, match=reason):
        open_scan(written("a.vol", bytes(content)))


def test_an_absurd_number_of_dicom_frames_is_refused_from_the_header(made, written):
    with pytest.raises(InputError, match="limit is 4,096"):
        open_scan(written("a.dcm", made.dicom(NumberOfFrames=2**31 - 1)))


@pytest.mark.parametrize("suffix", ["npy", "mat", "tif", "dcm"])
def test_an_en_face_image_has_one_limit_in_every_format(suffix, made, tmp_path):
    path, pixels = tmp_path / f"a.{suffix}", np.ones((40, 16_385, 3), np.uint8)
    {
        "npy": lambda: np.save(path, pixels),
        "mat": lambda: savemat(path, {"image": pixels}),
        "tif": lambda: tifffile.imwrite(path, pixels),
        "dcm": lambda: path.write_bytes(made.dicom_bytes(made.dicom(pixels))),
    }[suffix]()
    with pytest.raises(InputError, match="at most 16,384 pixels"):
        open_scan(path)


@pytest.mark.parametrize(("name", "reason"), [("a.oct", "cannot read .oct"), ("a.fda", "misnamed")])
def test_the_extension_is_not_trusted(name, reason, written):
    with pytest.raises(InputError, match=reason):
        open_scan(written(name, b"PK\3\4 a Thorlabs archive"))


@pytest.mark.parametrize("suffix", FORMATS)
def test_no_name_reaches_a_scan_or_a_log(suffix, files, made, written, caplog):
    caplog.set_level("DEBUG")
    scan = open_scan(written(f"a.{suffix}", files[suffix]))
    assert made.patient not in repr(scan) + caplog.text
