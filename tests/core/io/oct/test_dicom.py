import imagecodecs
import numpy as np
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate

from registra.core.base.errors import InputError
from registra.core.data.source import Source
from registra.core.io.images import open_image
from registra.core.io.oct import list_series, open_scan


def test_spacing_and_eye(made, written):
    scan = open_scan(written("no extension", made.dicom()))
    np.testing.assert_array_equal(scan.volume, made.volume)
    assert (scan.side, scan.depth_um, scan.scan_mm) == ("right", 4, pytest.approx((2.2, 2.1)))


def test_frames_lie_on_the_picture_that_they_refer_to(made, written, tmp_path):
    written("photo.dcm", made.dicom(made.photograph))
    path = written("scan.dcm", made.dicom(rows=[40.5, 36.5, 32.5, 24.5, 20.5, 16.5, 12.5]))
    for scan in (open_scan(path), open_scan(tmp_path)):
        np.testing.assert_array_equal(scan.fundus.values(), made.photograph)
        np.testing.assert_allclose(scan.on_fundus[0, [0, -1]], [(10, 40), (52, 40)])
        assert scan.row_positions.tolist() == [0, 1, 2, 4, 5, 6, 7]
        assert scan.pixel_um() == pytest.approx((100, 200))


def test_a_file_for_each_frame_is_ordered_by_its_number(made, written, tmp_path):
    for name, number in zip("fcabed", (1, 2, 3, 5, 6, 7), strict=True):
        frame = made.dicom(made.volume[number - 1], InstanceNumber=number, SeriesInstanceUID="1.9")
        written(f"{name}.dcm", frame)
    assert list_series(tmp_path) == ["Series 1: right eye, 6 B-scans"]
    scan = open_scan(tmp_path)
    np.testing.assert_array_equal(scan.volume, made.volume[[0, 1, 2, 4, 5, 6]])
    assert scan.row_positions.tolist() == [0, 1, 2, 4, 5, 6]


def test_a_converters_placeholder_is_not_a_spacing(made, written):
    dataset = made.dicom()
    measures = dataset.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
    measures.PixelSpacing, measures.SliceThickness = [0.02, 0.02], 0.2
    assert open_scan(written("real.dcm", dataset)).scan_mm == pytest.approx((0.44, 1.4))
    signature = uid.generate_uid(entropy_srcs=["oct_converter", "0.7.0"])
    dataset.file_meta.ImplementationClassUID = signature
    assert open_scan(written("converted.dcm", dataset)).scan_mm is None


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (uid.JPEGLosslessSV1, lambda frame: imagecodecs.jpeg8_encode(frame, lossless=True)),
        (uid.JPEG2000Lossless, lambda frame: imagecodecs.jpeg2k_encode(frame, codecformat="j2k")),
    ],
)
def test_lossless_compression(syntax, encode, made, written):
    dataset = made.dicom(PixelData=encapsulate([bytes(encode(frame)) for frame in made.volume]))
    dataset.file_meta.TransferSyntaxUID = syntax
    np.testing.assert_array_equal(open_scan(written("a.dcm", dataset)).volume, made.volume)


def test_scrambled_zeiss_pixels_are_refused_with_the_reason(made, written):
    dataset = made.dicom(PixelData=encapsulate([b"ZZ" * 50] * 7), Manufacturer="Carl Zeiss Meditec")
    dataset.file_meta.TransferSyntaxUID = uid.JPEG2000Lossless
    with pytest.raises(InputError, match="Zeiss scrambles"):
        open_scan(written("a.dcm", dataset))


def test_a_photograph_with_the_oct_class_is_a_picture_and_a_volume_is_not(made, written):
    assert open_image(written("photo.dcm", made.dicom(made.photograph))).is_colour
    with pytest.raises(InputError, match="7 frames"):
        open_image(written("scan.dcm", made.dicom()))


def test_a_stereographic_photograph_has_the_scale_of_its_middle(made, written):
    angles = {f"{axis}CoordinatesCenterPixelViewAngle": 0.4 for axis in "XY"}
    dataset = made.dicom(np.zeros((301, 401, 3), np.uint8), OphthalmicAxialLength=24, **angles)
    path = written("wide.dcm", dataset)

    def on_globe(x):
        """Return the arc in µm from the picture's middle, by the standard's own formula."""
        return 12_000 * 2 * np.arctan(x * 0.4 * np.pi / 360)

    assert open_image(path).pixel_um == pytest.approx(on_globe(0.5) - on_globe(-0.5), rel=1e-4)
    edge = open_image(Source(path=path, crop=(340, 140, 21, 21)))
    assert edge.pixel_um == pytest.approx(on_globe(150.5) - on_globe(149.5), rel=1e-4)
