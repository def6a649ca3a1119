"""An eye whose pictures are joined by known maps. No file is read.

The first picture has 10 µm pixels, with the fovea at (500, 400). Each later one is turned and
scaled, so an outline is given in mm from the fovea, and drawn in its picture's own pixels.
"""

import datetime

import numpy as np
import pytest
import shapely

from registra.core.analysis.lesions.drawing import Pen
from registra.core.analysis.lesions.measuring import measure_lesions
from registra.core.analysis.lesions.polygons import with_polygon
from registra.core.data.registration import Registration
from registra.core.data.source import Source
from registra.core.data.verdict import Verdict
from registra.core.geometry.pixels import rotation
from registra.core.geometry.stages import Affine
from registra.core.geometry.transform import Transform
from registra.core.project.eye import Eye
from registra.core.project.project import Project
from registra.core.project.subject import Subject

SIZE, FOVEA = (1000, 800), (500, 400)


class Study:
    def __init__(self):
        self.eyes, self.maps = [], []
        self.add(0, typed_um=10, fovea=FOVEA)

    def add(self, day, status="ok", **fields):
        number = len(self.eyes)
        linear = rotation(0.1 * number) * (1 + 0.1 * number)
        stage = Affine.of(np.c_[linear, FOVEA - linear @ FOVEA + 7 * number])
        result = Registration(
            transform=Transform(source="scan_px", target="fundus_px", stages=[stage]),
            verdict=Verdict(status=status, confidence=0.9),
            error_px=1,
        )
        given = {
            "id": f"eye-{number + 1:03d}",
            "source": Source(path=f"Doe {number}.png"),
            "fundus": Source(path="Doe 0.png"),
            "visit": f"V{day}",
            "date": None if day is None else datetime.date(2021, 3, 4) + datetime.timedelta(day),
            "automatic": result,
        }
        fixed = {"joins": True, "is_picture": True, "size": SIZE, "fundus_size": SIZE}
        self.eyes.append(Eye(subject="S01", side="right", **fixed | given | fields))
        self.maps.append(stage)
        return number

    def change(self, number, **fields):
        self.eyes[number] = self.eyes[number].replace(**fields)

    def draw(self, number, area_mm, **fields):
        """Outline a polygon, or a box given by its bounds, on one picture."""
        area_mm = shapely.box(*area_mm) if isinstance(area_mm, tuple) else area_mm
        pixels = shapely.transform(area_mm, lambda mm: self.maps[number].backward(100 * mm + FOVEA))
        outline = with_polygon(Pen("en_face").start("Outline 1"), pixels).replace(**fields)
        self.change(number, annotations=[*self.eyes[number].annotations, outline])

    @property
    def project(self):
        return Project(subjects=[Subject(id="S01")], eyes=self.eyes)

    def measure(self, **options):
        return measure_lesions(self.project.study_eyes()[0], **options)


@pytest.fixture
def study():
    return Study()


@pytest.fixture(scope="session")
def new_study():
    return Study
