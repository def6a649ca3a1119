"""Writers of small synthetic vendor files, from the formats' public descriptions."""

import io
import struct
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid

PATIENT = "Müllerová"
VOLUME = np.random.default_rng(0).integers(0, 40, (7, 30, 22), np.uint8)
VOLUME[:, 10:18] += 150
VOLUME[:, 12, 3] = 255
PHOTOGRAPH = np.random.default_rng(1).integers(0, 255, (48, 64, 3), np.uint8)


def _sized_jpeg2000(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG2000", no_jp2=True)
    return struct.pack("<I", file.tell()) + file.getvalue()


def topcon(mode=2, raw=False, contours=(b"MULTILAYERS_7", b"MULTILAYERS_1"), kind=b"FDA"):
    count, depth, ascans = VOLUME.shape
    bgr = PHOTOGRAPH[..., ::-1].copy()
    chunks = [
        ("@PATIENT_INFO_02", PATIENT.encode("latin-1").ljust(615, b"\0")),
        ("@CAPTURE_INFO_02", b"\1" + bytes(117)),
        ("@PARAM_SCAN_04", struct.pack("<12x3d18x", 6, 4.5, 2.6)),
        ("@REGIST_INFO", struct.pack("<9x4I32x4I", 10, 6, 54, 34, 5, 3, 27, 17)),
    ]
    if raw:
        voxels = (VOLUME.astype("<u2") * 100 + 9000).tobytes()
        header = struct.pack("<B4IxI", mode, ascans, depth, 16, count, len(voxels))
        chunks += [("@IMG_SCAN_03", header + voxels)]
        chunks += [("@IMG_OBS", struct.pack("<4IxI", 64, 48, 24, 1, bgr.size) + bgr.tobytes())]
    else:
        header = struct.pack("<B8x3I4x", mode, ascans, depth, count)
        chunks += [("@IMG_JPEG", header + b"".join(map(_sized_jpeg2000, VOLUME)))]
        chunks += [("@IMG_FUNDUS", struct.pack("<4I4x", 64, 48, 24, 1) + _sized_jpeg2000(bgr))]
        grey = _sized_jpeg2000(PHOTOGRAPH[::2, ::2, 0].copy())
        chunks += [("@IMG_TRC_02", struct.pack("<4Ix", 32, 24, 8, 1) + grey)]
    for index, name in enumerate(contours):
        heights = np.repeat(5 + 10 * index + np.arange(count, dtype="<u2"), ascans).tobytes()
        header = struct.pack("<20sH3I", name, 0, ascans, count, len(heights))
        chunks += [("@CONTOUR_INFO", header + heights)]
    body = (bytes([len(n)]) + n.encode() + struct.pack("<I", len(d)) + d for n, d in chunks)
    return b"FOCT" + kind + struct.pack("<2I", 2, 1000) + b"".join(body) + b"\0"


def raster_lines(rows=range(7)):
    return [(0.1, 0.4 - 0.05 * row, 0.54, 0.4 - 0.05 * row) for row in rows]


def vol(lines=None, pattern=3, eye=b"OS"):
    lines = lines or raster_lines()
    _, depth, ascans = VOLUME.shape
    header = struct.pack("<12s3I", b"HSF-OCT-103", ascans, len(lines), depth)
    header += struct.pack("<3d2I2d", 0.02, 0.05, 0.004, 64, 48, 0.01, 0.01)
    header += struct.pack("<Id4sQiI", 30, 0, eye, 2**63, pattern, 256 + 8 * ascans)
    parts = [(header + bytes(36) + PATIENT.encode("latin-1")).ljust(2048, b"\0")]
    parts += [PHOTOGRAPH[..., 0].tobytes()]
    for line, bscan in zip(lines, VOLUME, strict=False):
        start = struct.pack("<12sI4d2I", b"HSF-BS-103", 256 + 8 * ascans, *line, 2, 256)
        layers = np.repeat(np.float32([10, 18]), ascans)
        layers[0] = np.finfo(np.float32).max
        parts += [start.ljust(256, b"\0"), layers.tobytes(), np.float32((bscan / 255) ** 4).data]
    return b"".join(parts)


def e2e():
    """Two eyes on a 20° localizer. The second lacks B-scan 3, and is stored back to front."""
    _, depth, ascans = VOLUME.shape
    entries = [(-1, -1, 9, PATIENT.encode("latin-1").ljust(131, b"\0"))]
    for series, eye, rows in ((5, b"R", range(7)), (6, b"L", (6, 5, 4, 2, 1, 0))):
        localizer = struct.pack("<5I", 3072, 33620481, 3072, 48, 64) + PHOTOGRAPH[..., 0].tobytes()
        entries += [(series, -1, 11, bytes(14) + eye + bytes(12)), (series, -1, 2**30, localizer)]
        for row in rows:
            line = (-2, 3 - row, -2 + ascans * 20 / 64, 3 - row)
            meta = struct.pack("<4x2I4f8xf20x4I", depth, ascans, *line, 0.004, ascans, 7, row, 3)
            pixels = np.full((depth, ascans), (55 + row) << 10, "<u2").tobytes()
            image = struct.pack("<5I", len(pixels), 35652097, depth * ascans, depth, ascans)
            layer = struct.pack("<5I", 0, 0, 0, ascans, 0) + np.full(ascans, row, "<f4").tobytes()
            for kind, data in ((10004, meta.ljust(428, b"\0")), (2**30, image + pixels)):
                entries.append((series, 2 * row, kind, data))
            entries.append((series, 2 * row, 10019, layer))
    return e2e_of(entries)


def e2e_of(entries):
    """Pack (series, slice, type, bytes), and optionally which image of the slice each is about."""
    directory, containers = b"", b""
    for series, number, kind, data, *image in entries:
        start = 140 + 44 * len(entries) + len(containers)
        fields = struct.pack("<I4x4iH2xI4x", len(data), 1, 1, series, number, sum(image), kind)
        directory += struct.pack("<2I", 140 + len(directory), start) + fields
        containers += struct.pack("<12s12x", b"MDbData") + fields + data
    headers = [
        struct.pack("<12s24x2I8x", name, len(entries), 88) for name in (b"MDbMDir", b"MDbDir")
    ]
    return struct.pack("<12s24x", b"CMDb") + b"".join(headers) + directory + containers


def _item(**fields):
    dataset = Dataset()
    dataset.update(fields)
    return dataset


def dicom(pixels=VOLUME, rows=None, **fields):
    """An OCT volume, or a photograph. `rows` are the B-scans' rows on the photograph `1.2.3`."""
    is_photograph = pixels.shape[-1] == 3
    dataset = _item(
        SpecificCharacterSet="ISO_IR 100",
        PatientName=PATIENT,
        PatientBirthDate="19510203",
        SOPClassUID=uid.OphthalmicTomographyImageStorage,
        ImageLaterality="R",
    )
    dataset.file_meta = FileMetaDataset()
    dataset.set_pixel_data(pixels, "RGB" if is_photograph else "MONOCHROME2", 8)
    dataset.SOPInstanceUID = "1.2.3" if is_photograph else "1.2.4"
    if not is_photograph:
        measures = _item(PixelSpacing=[0.004, 0.1], SliceThickness=0.3)
        dataset.SharedFunctionalGroupsSequence = [_item(PixelMeasuresSequence=[measures])]
    if rows:
        dataset.PerFrameFunctionalGroupsSequence = [
            _item(
                OphthalmicFrameLocationSequence=[
                    _item(ReferencedSOPInstanceUID="1.2.3", ReferenceCoordinates=[y, 10.5, y, 52.5])
                ]
            )
            for y in rows
        ]
    dataset.update(fields)
    return dataset


def dicom_bytes(dataset):
    dataset.save_as(file := io.BytesIO(), enforce_file_format=True)
    return file.getvalue()


@pytest.fixture(scope="session")
def made():
    return SimpleNamespace(
        patient=PATIENT,
        volume=VOLUME,
        photograph=PHOTOGRAPH,
        topcon=topcon,
        vol=vol,
        raster_lines=raster_lines,
        e2e=e2e,
        e2e_of=e2e_of,
        item=_item,
        dicom=dicom,
        dicom_bytes=dicom_bytes,
    )


@pytest.fixture
def written(tmp_path):
    def write(name, content):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(
            content if isinstance(content, bytes) else dicom_bytes(content)
        )
        return tmp_path / name

    return write
