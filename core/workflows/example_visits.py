"""The synthetic eye with three visits, as files: photographs, volumes, masks and their table."""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid

from ..base.paths import absolute
from ..base.progress import Progress, silent
from ..base.types import Array
from ..io.tables.csv_writing import write_csv
from ..project.annotation import Annotation
from ..project.project import Project
from ..project.provenance import mark_as_scripted
from ..retina.synthetic.visits import DEPTH_UM, SCAN_MM, Camera, PlantedLesion, SyntheticEye
from .listing import listed_images
from .pairs import read_pairs
from .visits.joining import join_images

SUBJECT, LESION_CLASS = "synthetic", "atrophy"
TABLE, MASKS, TRUTH = "images.csv", "masks", "true-areas.csv"
LESIONS = {
    "growing": PlantedLesion((1.7, 0.6), 1.6, 0.3, ((0.14, 0.5), (0.09, 2), (0.04, 4))),
    "stable": PlantedLesion((-1.2, -1.15), 0.5, 0, ((0.12, 3), (0.07, 1))),
}
_CORNERS = 72
_FIRST_DATE = datetime.date(2020, 1, 6)


@dataclass(frozen=True)
class ExampleVisit:
    """When a visit was, and through which camera."""

    name: str
    day: int
    camera: Camera

    @property
    def years(self) -> float:
        """The time since the first visit."""
        return self.day / 365.25


VISITS = (
    ExampleVisit("baseline", 0, Camera((840, 840), 12.2, (-0.1, 0))),
    ExampleVisit(
        "year 1", 371, Camera((960, 720), 11.2, (-0.6, 0.2), 6, 0.015, (0.9, 1.1, 1.2), 0.9)
    ),
    ExampleVisit(
        "year 2", 728, Camera((900, 900), 11.6, (-0.4, -0.2), -4, -0.01, (1, 0.9, 0.7), 1.15, 1)
    ),
)


def example_eye() -> SyntheticEye:
    """Return scikit-image's photograph of a left eye, with the two lesions."""
    from skimage import data

    return SyntheticEye(data.retina(), (705, 703), 1000 * SCAN_MM / 660, tuple(LESIONS.values()))


def write_example_visits(folder: Path) -> Path:
    """Write each visit's photograph, volume and true mask. Return the table that `batch` takes."""
    (folder / MASKS).mkdir(parents=True, exist_ok=True)
    eye, rng, rows = example_eye(), np.random.default_rng(0), []
    for visit in VISITS:
        stem = f"synthetic-{visit.name.replace(' ', '-')}"
        photograph = Image.fromarray(eye.photograph(visit.camera, visit.years, rng))
        photograph.save(folder / f"{stem}-colour.jpg", quality=92)
        mask = Image.fromarray(eye.mask(visit.camera, visit.years))
        mask.save(folder / MASKS / f"{stem}-colour_mask.png")
        write_volume(folder / f"{stem}-oct.dcm", eye.volume(eye.aim_scan(rng), visit.years, rng))
        date = (_FIRST_DATE + datetime.timedelta(visit.day)).isoformat()
        rows += [
            (f"{stem}-{ending}", SUBJECT, "left", visit.name, date, modality)
            for ending, modality in (("colour.jpg", "colour"), ("oct.dcm", "OCT"))
        ]
    write_csv(folder / TABLE, ("image", "subject", "eye", "visit", "date", "modality"), rows)
    areas = [
        (name, visit.name, visit.day, round(lesion.area_mm2(visit.years), 4))
        for name, lesion in LESIONS.items()
        for visit in VISITS
    ]
    write_csv(folder / TRUTH, ("lesion", "visit", "day", "area_mm2"), areas)
    return folder / TABLE


def join_example_visits(folder: Path, progress: Progress = silent) -> Project:
    """Register the files that `write_example_visits` wrote, as `batch` would."""
    listed = listed_images(read_pairs(absolute(folder) / TABLE).pairs, None, None)
    ids = Project().new_ids("eye", len(listed))
    images = [
        mark_as_scripted(image.replace(id=new)) for image, new in zip(listed, ids, strict=True)
    ]
    project = Project().with_items(images)
    return project.with_items(join_images(project.eyes, progress))


def with_true_outlines(project: Project) -> Project:
    """Outline both lesions on each of the example's photographs, where they were planted."""
    photographs = {eye.visit: eye for eye in project.eyes if eye.is_picture}
    return project.with_items(
        photographs[visit.name].replace(annotations=[*_true_outlines(visit)])
        for visit in VISITS
        if visit.name in photographs
    )


def _true_outlines(visit: ExampleVisit) -> Iterator[Annotation]:
    for name, lesion in LESIONS.items():
        corners = visit.camera.to_pixels(lesion.outline_mm(visit.years, _CORNERS))
        yield Annotation(
            name=name,
            shape="polygon",
            image="en_face",
            points=corners.round(2).tolist(),
            lesion_class=LESION_CLASS,
            note="Synthetic",
        )


def write_volume(path: Path, volume: Array) -> None:
    """Write a synthetic volume as DICOM, which unlike TIFF can state its size and depth."""
    scan, measures, shared = Dataset(), Dataset(), Dataset()
    scan.file_meta = FileMetaDataset()
    scan.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    scan.SOPClassUID, scan.Modality = uid.OphthalmicTomographyImageStorage, "OPT"
    scan.SOPInstanceUID = uid.generate_uid(entropy_srcs=[path.name])
    scan.ImageComments = "Synthetic"
    measures.PixelSpacing = [DEPTH_UM / 1000, round(SCAN_MM / volume.shape[2], 8)]
    measures.SpacingBetweenSlices = measures.SliceThickness = round(SCAN_MM / len(volume), 8)
    shared.PixelMeasuresSequence = [measures]
    scan.SharedFunctionalGroupsSequence = [shared]
    scan.set_pixel_data(volume, "MONOCHROME2", 8, generate_instance_uid=False)
    scan.save_as(path, enforce_file_format=True)
