"""Synthetic DICOM discs. pydicom lays them out and writes their DICOMDIR."""

import shutil

import numpy as np
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.fileset import FileSet

from registra.core.base.errors import InputError
from registra.core.data.source import Source
from registra.core.io.images import open_image
from registra.core.io.oct import is_volume, list_series, open_scan, scan_files
from registra.core.project.sources import content_digest

pytestmark = pytest.mark.filterwarnings("ignore:::pydicom", "ignore::ResourceWarning")

ROWS = [40.5, 36.5, 32.5, 28.5, 24.5, 20.5, 16.5]
PHOTOGRAPH = uid.OphthalmicPhotography8BitImageStorage
FLOW = uid.OphthalmicOpticalCoherenceTomographyBscanVolumeAnalysisStorage
EN_FACE = uid.OphthalmicOpticalCoherenceTomographyEnFaceImageStorage
HEIGHT_MAP = "1.2.840.10008.5.1.4.1.1.66.8"
EYES = [(1, "R"), (1, "L"), (2, "R")]


def localizer(made, grey, **fields):
    pixels = np.full((48, 64), grey, np.uint8)
    return made.dicom(pixels, **{"SOPClassUID": PHOTOGRAPH, "SOPInstanceUID": "1.2.3", **fields})


def frame_groups(dataset):
    return dataset.PerFrameFunctionalGroupsSequence


@pytest.fixture(scope="module")
def disc(made, tmp_path_factory):
    """Three eyes of two patients. An eye's number is its localizer's grey and its first voxel."""
    files = FileSet()
    for eye, (patient, side) in enumerate(EYES, 1):
        volume = made.volume.copy()
        volume[0, 0, 0] = eye
        scan = made.dicom(volume, rows=ROWS)
        for groups in frame_groups(scan):
            groups.OphthalmicFrameLocationSequence[0].ReferencedSOPInstanceUID = f"1.9.{eye}.5"
        datasets = [
            made.dicom(rows=ROWS, SOPClassUID=FLOW),
            made.dicom(SOPClassUID=HEIGHT_MAP),
            made.dicom(SOPClassUID=uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage),
            localizer(made, 99, SOPClassUID=EN_FACE),
            localizer(made, 99),
            localizer(made, eye),
            scan,
        ]
        for number, dataset in enumerate(datasets):
            dataset.update({
                "PatientID": f"ID7{patient}", "PatientName": f"{made.patient}^{'AB'[patient - 1]}",
                "StudyInstanceUID": f"1.7.{patient}", "StudyID": "1", "StudyDate": "20200102",
                "StudyTime": "1200", "Modality": "OP" if number in (4, 5) else "OPT",
                "SeriesInstanceUID": f"1.8.{eye}.{number}", "SeriesNumber": number,
                "SOPInstanceUID": f"1.9.{eye}.{number}", "InstanceNumber": 1,
                "ImageLaterality": side,
            })  # fmt: skip
            files.add(dataset)
    files.write(folder := tmp_path_factory.mktemp("disc"))
    files._stage["t"].cleanup()  # pydicom leaves this folder to the collector, which warns.
    for name in ("logo.png", "preview.jpg", "viewer.exe"):
        (folder / name).write_bytes(b"not a scan")
    return folder


@pytest.mark.parametrize("name", ["", "DICOMDIR"])
def test_each_eye_of_a_disc_has_its_own_localizer(name, disc, made):
    names = list_series(disc / name)
    assert names == [
        "Series 1: patient 1, right eye, 7 B-scans",
        "Series 2: patient 1, left eye, 7 B-scans",
        "Series 3: patient 2, right eye, 7 B-scans",
    ]
    for scene in range(3):
        scan = open_scan(Source(path=disc / name, scene=scene))
        assert scan.volume[0, 0, 0] == scan.localizer.values().max() == scene + 1
        np.testing.assert_allclose(scan.on_localizer[0, [0, -1]], [(10, 40), (52, 40)])
        assert scan.notes == ()
        assert not any(text in repr(scan) for text in (made.patient, "ID7", "20200102"))


def test_a_file_of_a_disc_finds_its_localizer_through_the_dicomdir(disc):
    last = scan_files(disc)[-1]
    assert open_scan(last).localizer.values().max() == 3
    assert open_scan(last.parent).localizer.values().max() == 3


def test_a_disc_mounted_in_lower_case(disc, tmp_path):
    for file in (each for each in disc.rglob("*") if each.is_file()):
        copy = tmp_path / str(file.relative_to(disc)).lower()
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    assert list_series(tmp_path / "dicomdir") == list_series(disc)


def test_a_dicomdir_without_its_files(disc, tmp_path):
    with pytest.raises(InputError, match="not beside it"):
        open_scan(tmp_path / shutil.copy(disc / "DICOMDIR", tmp_path))


def test_a_discs_files_are_the_same_by_its_folder_and_its_dicomdir(disc):
    files = scan_files(disc)
    assert files == scan_files(disc / "DICOMDIR") and len(files) == 15
    assert [is_volume(file) for file in (disc / "DICOMDIR", *files[-2:])] == [True, False, True]


def test_reused_uids_do_not_cross_patients_or_eyes(made, written, tmp_path):
    eyes = [{"PatientID": str(patient), "ImageLaterality": side} for patient, side in EYES]
    for grey, fields in enumerate(eyes, 1):
        written(f"pictures/{9 - grey}", localizer(made, grey, **fields))
        written(f"scans/{grey}", made.dicom(rows=ROWS, **fields))
    scans = [open_scan(Source(path=tmp_path, scene=scene)) for scene in range(3)]
    assert [scan.localizer.values().max() for scan in scans] == [1, 2, 3]
    (tmp_path / "pictures/6").unlink()
    scan = open_scan(Source(path=tmp_path, scene=2))
    assert scan.localizer is None and "not among the files" in scan.notes[0]


def test_single_frames_of_two_eyes_and_of_a_copy_stay_apart(made, written, tmp_path):
    for folder, side, start in (("a", "R", 0), ("a", "L", 7), ("b", "L", 7)):
        for number, pixels in enumerate(made.volume, start):
            fields = {"InstanceNumber": number, "SeriesInstanceUID": "1.9", "ImageLaterality": side}
            written(f"{folder}/{number}", made.dicom(pixels, **fields))
    assert [name[10:] for name in list_series(tmp_path)] == [
        f"{side} eye, 7 B-scans" for side in ("right", "left", "left")
    ]


def test_the_parts_of_a_concatenation_are_one_scan(made, written, tmp_path):
    for name, number, part in (("b", 1, made.volume[:4]), ("a", 2, made.volume[4:])):
        written(name, made.dicom(part, ConcatenationUID="1.5", InConcatenationNumber=number))
    np.testing.assert_array_equal(open_scan(tmp_path).volume, made.volume)


def test_with_no_reference_only_an_undoubted_photograph_is_taken(made, written, tmp_path):
    written("scan/1", made.dicom(StudyInstanceUID="1.7"))
    written("other eye/1", localizer(made, 1, StudyInstanceUID="1.7", ImageLaterality="L"))
    written("other visit/1", localizer(made, 2, StudyInstanceUID="1.6"))
    written("other patient/1", localizer(made, 3, StudyInstanceUID="1.7", PatientID="2"))
    assert open_scan(tmp_path).localizer is None
    written("same/1", localizer(made, 4, StudyInstanceUID="1.7"))
    scan = open_scan(tmp_path)
    assert scan.localizer.values().max() == 4 and scan.on_localizer is None
    written("same/2", localizer(made, 5, StudyInstanceUID="1.7"))
    assert open_scan(tmp_path).localizer is None


@pytest.mark.parametrize(
    ("sop_class", "kind"),
    [
        (FLOW, "flow volume"),
        (HEIGHT_MAP, "height map"),
        (uid.OphthalmicThicknessMapStorage, "thickness map"),
        (uid.SegmentationStorage, "segmentation"),
        (uid.EncapsulatedPDFStorage, "report"),
    ],
)
@pytest.mark.parametrize("frames", [slice(None), 0])
def test_what_is_no_scan_is_refused_by_its_kind(sop_class, kind, frames, made, written):
    path = written("a.dcm", made.dicom(made.volume[frames], SOPClassUID=sop_class))
    for given in (path, path.parent):
        with pytest.raises(InputError, match=kind):
            open_scan(given)


def test_a_height_map_is_no_photograph(made, written):
    with pytest.raises(InputError, match="height map"):
        open_image(written("a.dcm", made.dicom(made.volume[0], SOPClassUID=HEIGHT_MAP)))


def test_a_general_class_is_read_only_where_it_may_be_oct(made, written, tmp_path):
    capture = uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage
    written("converted/a", made.dicom(SOPClassUID=capture))
    assert open_scan(tmp_path / "converted").size == (22, 7)
    with pytest.raises(InputError, match="report"):
        open_scan(written("b", made.dicom(SOPClassUID=capture, BurnedInAnnotation="YES")))
    with pytest.raises(InputError, match="Enhanced MR"):
        open_scan(written("c", made.dicom(SOPClassUID=uid.EnhancedMRImageStorage)))


def test_an_en_face_image_is_read_as_one_when_it_is_named(made, written):
    path = written("a", localizer(made, 9, SOPClassUID=EN_FACE, PixelSpacing=[0.1, 0.05]))
    scan = open_scan(path)
    assert scan.volume is None and scan.scan_mm == pytest.approx((3.2, 4.8))
    with pytest.raises(InputError, match="by its own file"):
        open_scan(path.parent)


def test_an_unknown_compression_is_not_called_cut_off(made, written):
    dataset = made.dicom(PixelData=encapsulate([b"video"]))
    dataset.file_meta.TransferSyntaxUID = uid.MPEG4HP41
    with pytest.raises(InputError, match=r"cannot decode its compression \(MPEG-4"):
        open_scan(written("a", dataset))


def with_measures(made, spacings, thicknesses=(0.3,) * 7, pixels=None):
    dataset = made.dicom(made.volume if pixels is None else pixels)
    dataset.PerFrameFunctionalGroupsSequence = [
        made.item(PixelMeasuresSequence=[made.item(PixelSpacing=spacing, SliceThickness=step)])
        for spacing, step in zip(spacings, thicknesses, strict=True)
    ]
    return dataset


def test_frames_of_different_depth_scales_show_a_band_at_one_depth(made, written):
    heights_mm = [0.008, 0.004, 0.004, 0.004, 0.002, 0.004, 0.004]
    depths_mm = (np.arange(30) + 0.5) * np.array(heights_mm)[:, None]
    pixels = np.uint8(200 * (np.abs(depths_mm - 0.04) < 0.016))[..., None].repeat(22, axis=2)
    scan = open_scan(
        written("a", with_measures(made, [[h, 0.1] for h in heights_mm], pixels=pixels))
    )
    profiles = scan.volume[..., 5] / 200
    np.testing.assert_allclose(profiles.sum(axis=1) * scan.depth_um, 32, atol=0.5)
    centres = profiles @ (np.arange(profiles.shape[1]) + 0.5) / profiles.sum(axis=1)
    np.testing.assert_allclose(centres * scan.depth_um, 40, atol=0.5)


def test_the_first_frames_spacing_does_not_stand_for_all(made, written):
    near = open_scan(written("a", with_measures(made, [[0.004, 0.102]] + [[0.004, 0.1]] * 6)))
    assert near.scan_mm == pytest.approx((2.2, 2.1))
    far = open_scan(written("b", with_measures(made, [[0.004, 0.2]] + [[0.004, 0.1]] * 6)))
    assert far.scan_mm is None and "from 100 to 200 µm" in far.notes[0]


def test_frames_of_different_thickness_are_spaced_by_it(made, written):
    thicknesses = [0.4, 0.4, 0.2, 0.2, 0.2, 0.4, 0.4]
    scan = open_scan(written("a", with_measures(made, [[0.004, 0.1]] * 7, thicknesses)))
    places_um = scan.row_positions * scan.pixel_um()[1]
    np.testing.assert_allclose(places_um, [0, 400, 700, 900, 1100, 1400, 1800])


def test_lines_of_different_lengths_have_no_one_spacing(made, written, tmp_path):
    written("picture", localizer(made, 1, PixelSpacing=[0.05, 0.05]))
    dataset = made.dicom(rows=ROWS)
    frame_groups(dataset)[3].OphthalmicFrameLocationSequence[0].ReferenceCoordinates[3] = 31.5
    scan = open_scan(written("scan", dataset))
    assert (scan.pattern, scan.scan_mm, scan.ascan_um()) == ("line", None, None)
    np.testing.assert_allclose(scan.on_localizer[3, -1], (31, 28))


def at_places(made, offsets_mm, pixels=None):
    dataset = made.dicom(made.volume if pixels is None else pixels)
    dataset.PerFrameFunctionalGroupsSequence = [
        made.item(PlanePositionSequence=[made.item(ImagePositionPatient=[0, 0, offset])])
        for offset in offsets_mm
    ]
    return dataset


@pytest.mark.parametrize(
    ("shadows", "pattern", "reason"),
    [(range(3, 17, 2), "raster", "is ignored"), ([9] * 7, "line", "repeats of one")],
)
def test_frames_that_all_claim_one_position(shadows, pattern, reason, made, written):
    pixels = made.volume.repeat(5, axis=2)
    for bscan, column in zip(pixels, shadows, strict=True):
        bscan[:, 5 * column : 5 * column + 3] = 0
    written("picture", localizer(made, 1))
    on_picture = open_scan(written("a", made.dicom(pixels, rows=[20.5] * 7)))
    for scan in (on_picture, open_scan(written("b", at_places(made, [0] * 7, pixels)))):
        assert scan.pattern == pattern
        assert "all claim one position" in scan.notes[0] and reason in scan.notes[0]
    assert (on_picture.on_localizer is None) == (pattern == "raster")


def test_repeated_frames_do_not_lengthen_a_cube(made, written):
    scan = open_scan(written("a", at_places(made, [0, 0, 0.5, 0.5, 1, 1, 1.5])))
    assert (scan.pattern, scan.scan_mm) == ("line", None) and "same position" in scan.notes[0]


def test_shuffled_frames_are_put_in_order(made, written):
    order = [2, 0, 6, 1, 5, 3, 4]
    scan = open_scan(written("a", at_places(made, [i / 2 for i in order], made.volume[order])))
    np.testing.assert_array_equal(scan.volume, made.volume)
    assert scan.scan_mm == pytest.approx((2.2, 3.5))


def test_a_discs_digest_follows_its_scans(disc, tmp_path):
    copy = shutil.copytree(disc, tmp_path / "copy")
    sources = [Source(path=copy), Source(path=copy / "DICOMDIR")]
    before = content_digest(Source(path=disc))
    (copy / "viewer.exe").unlink()
    assert [content_digest(source) for source in sources] == [before, before]
    scan = scan_files(copy)[-1]
    scan.write_bytes(scan.read_bytes()[:-4] + b"\1\2\3\4")
    assert before not in map(content_digest, sources)
