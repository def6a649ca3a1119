"""The exports of an eye, against a transform whose answers can be worked out by hand."""

import base64
import csv
import io
import json
import re

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageDraw

from registra.core.base.errors import InputError, RegistraError
from registra.core.data.registration import Registration
from registra.core.data.source import Source
from registra.core.data.verdict import Verdict
from registra.core.exports.figures.files import write_figures
from registra.core.exports.figures.report import write_report
from registra.core.exports.retina import images as retina
from registra.core.exports.retina import thickness as retina_sectors
from registra.core.exports.retina.both_eyes import write_both_eyes
from registra.core.exports.tables.annotations import (
    write_annotations_csv,
    write_annotations_geojson,
)
from registra.core.geometry.stages import Affine, RowShift
from registra.core.geometry.transform import Transform
from registra.core.io.oct import Scan
from registra.core.io.oct.en_face_maps import read_en_face_map
from registra.core.project.annotation import Annotation
from registra.core.project.eye import Eye
from registra.core.project.project import Project

NAME = "Müllerová"
NUMBERS = [*range(10), *range(14, 24)]
MAGENTA = (255, 0, 255)


@pytest.fixture(scope="module")
def eye(tmp_path_factory):
    """A-scan x of B-scan number n lies at (70 + 3x, 170 - 4n). Four B-scans are missing."""
    folder = tmp_path_factory.mktemp("eye") / NAME
    folder.mkdir()
    for number in NUMBERS:
        bscan = np.zeros((32, 40), np.uint8)
        bscan[12:20] = 40 + 5 * np.arange(40)
        Image.fromarray(bscan).save(folder / f"{NAME}_{number}.png")
    y, x = np.mgrid[:240, :255]
    colours = np.dstack([x, y, np.full_like(x, 60)]) * (np.hypot(x - 127, y - 120) < 112)[..., None]
    image, exif = Image.fromarray(colours.astype(np.uint8)), Image.Exif()
    ImageDraw.Draw(image).text((2, 2), "Name", MAGENTA)
    exif[0x013B] = "Mullerova"
    image.save(photograph := folder.parent / f"{NAME}.png", exif=exif)
    gaps = RowShift(shifts=[(0, number - row) for row, number in enumerate(NUMBERS)])
    stages = (gaps, Affine(matrix=((3, 0, 70), (0, -4, 170))))
    return Eye(
        id="eye-001",
        source=Source(path=folder),
        fundus=Source(path=photograph),
        size=(40, 20),
        scan_mm=(6, 4.8),
        projection="mean",
        fovea=(130, 150),
        disc=(200, 150),
        automatic=Registration(
            transform=Transform(source="scan_px", target="fundus_px", stages=stages),
            verdict=Verdict(status="ok", confidence=0.9),
        ),
    )


@pytest.fixture(scope="module")
def broken(eye):
    verdict = Verdict(status="failed", message=f"{NAME}_b.fda: it is cut off.")
    source = Source(path=eye.source.path.parent / f"{NAME}_b.fda")
    return Eye(id="eye-002", source=source, automatic=Registration(verdict=verdict))


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def has_magenta(pixels):
    red, green, blue = np.moveaxis(np.asarray(pixels.convert("RGB"), int), 2, 0)
    return bool(((red > 110) & (blue > 110) & (green < 50)).any())


def test_every_ascan_has_its_position_and_a_bad_eye_stops_nothing(eye, broken, tmp_path):
    retina.write_ascan_positions(Project(eyes=[broken, eye]), tmp_path)
    table = rows(tmp_path / "eye-001_ascans.csv")
    assert len(table) == 800
    cells = list(filter(None, table[12 * 40 + 5].values()))
    assert cells == ["5", "12", "85", "106", "eye-001", "ok", "right"]
    failed = rows(tmp_path / "ascans_index.csv")[0]
    assert failed["message"] == "The OCT scan: it is cut off."
    assert failed["left_out"] == "It has no registration."
    with pytest.raises(RegistraError, match="Nothing could be exported"):
        retina.write_ascan_positions(Project(eyes=[broken]), tmp_path)


def test_more_ascans_than_a_table_holds_are_refused(eye, tmp_path):
    with pytest.raises(RegistraError, match="limit of 20,000,000 rows"):
        retina.write_ascan_positions(Project(eyes=[eye.replace(size=(5000, 5000))]), tmp_path)


def test_images_go_both_ways_and_a_gap_stays_empty(eye, tmp_path):
    retina.write_retina_images(Project(eyes=[eye]), tmp_path)
    en_face, warped, laid_over, reverse = (
        Image.open(tmp_path / f"eye-001_{name}.png")
        for name in ("en_face", "en_face_warped", "en_face_on_photograph", "photograph_on_scan")
    )
    assert warped.getpixel((85, 106)) == (en_face.getpixel((5, 12)), 255)
    assert [warped.getpixel(at)[1] for at in ((85, 124), (60, 106), (85, 175))] == [0, 0, 0]
    assert reverse.getpixel((5, 12)) == pytest.approx(np.multiply((85, 106, 60), 1.09), abs=4)
    assert not has_magenta(laid_over)


@pytest.mark.parametrize("scale", [1, 3])
def test_a_map_of_any_resolution_keeps_its_values(scale, eye, tmp_path):
    y, x = (np.mgrid[: 20 * scale, : 40 * scale] + 0.5) / scale - 0.5
    tifffile.imwrite(tmp_path / "map.tif", np.where(x < 30, 200 + x + 10 * y, np.nan))
    written = retina.write_en_face_map(Project(eyes=[eye]), tmp_path / "map.tif", tmp_path / "o")
    carried = tifffile.imread(written[0])
    assert carried.shape == (240, 255)
    assert carried[[106, 168], [85, 86]] == pytest.approx([325, 200 + 16 / 3 + 5])
    assert np.isnan(carried[[106, 124, 10], [175, 85, 10]]).all()


def test_a_masks_classes_do_not_blend_and_a_transposed_map_is_refused(eye, tmp_path):
    mask, project = np.arange(800).reshape(20, 40) % 2 * 7, Project(eyes=[eye])
    np.save(tmp_path / "mask.npy", mask)
    carried = tifffile.imread(retina.write_en_face_map(project, tmp_path / "mask.npy", tmp_path)[0])
    assert set(carried[np.isfinite(carried)]) == {0, 7}
    np.save(tmp_path / "mask.npy", mask.T)
    with pytest.raises(RegistraError, match="Transpose it"):
        retina.write_en_face_map(project, tmp_path / "mask.npy", tmp_path)
    with pytest.raises(RegistraError, match=r"one registered eye .* The project has: eye-001, b"):
        two = project.with_items([eye.replace(id="b")])
        retina.write_en_face_map(two, tmp_path / "mask.npy", tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2,\n3,4,5\n",
        "\ufeffThickness, µm\r\n\r\n1,5;2;\r\n3;4;5\r\n;;\r\n",
        "1.5\t2\tNaN\t\n3\t4\t5\t\n",
        ",0,1,2\n0,1.5,2,\n1,3,4,5\n",
        "1.5 2 nan\n3  4 5",
    ],
)
def test_a_grid_of_numbers_as_people_save_it(text, tmp_path):
    (tmp_path / "map.csv").write_text(text, "utf-8", newline="")
    expected = [(1.5, 2, np.nan), (3, 4, 5)]
    np.testing.assert_array_equal(read_en_face_map(tmp_path / "map.csv")[..., 0], expected)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("1,2,3\n4,5,6\n7,8", "line 3 has 2 values, not 3"),
        ("~1,2,3\n4,5,6\n7,8,9", "line 1 is not"),
    ],
)
def test_a_faulty_grid_names_its_line(text, reason, tmp_path):
    (tmp_path / "map.csv").write_text(text)
    with pytest.raises(InputError, match=reason):
        read_en_face_map(tmp_path / "map.csv")


def test_thickness_by_sector_and_as_a_map(eye, tmp_path, monkeypatch):
    layers = {"ILM": np.full((20, 40), 5, np.float32), "BM": np.full((20, 40), 25, np.float32)}
    layers["BM"][:, 22:] += 5
    scan = Scan(np.zeros((20, 32, 40)), depth_um=10, positions=np.array(NUMBERS), layers=layers)
    monkeypatch.setattr(retina_sectors, "open_scan", lambda source: scan)
    retina_sectors.write_thickness(Project(eyes=[eye]), tmp_path)
    means = {row["sector"]: row["mean_thickness_um"] for row in rows(tmp_path / "etdrs.csv")}
    wanted = ("inner nasal", "inner temporal", "outer inferior")
    assert [means[sector] for sector in wanted] == ["250", "200", ""]
    assert tifffile.imread(tmp_path / "eye-001_thickness_um_on_photograph.tif")[106, 160] == 250


def test_the_left_eye_is_mirrored_onto_the_right(eye, tmp_path):
    left = eye.replace(id="left", disc=(60, 150))
    write_both_eyes(Project(eyes=[eye, left]), tmp_path)
    for name, rising in (("eye-001", True), ("left", False)):
        volume = tifffile.imread(tmp_path / f"{name}_aligned_volume.tif")
        middle = volume[len(volume) // 2].max(axis=0)
        assert (middle[len(middle) // 2 + 40] > middle[len(middle) // 2 - 40]) == rising
        grid = json.loads((tmp_path / f"{name}_aligned_grid.json").read_text())
        centre = (len(middle) - 1) / 2
        assert np.dot(grid["fundus_from_grid"], (centre, centre, 1)) == pytest.approx(eye.fovea)


def test_annotations_appear_on_every_image(eye, tmp_path):
    shapes = [
        Annotation(name="=cyst", shape="polygon", image="en_face", points=[(0, 0), (9, 0), (9, 4)]),
        Annotation(name="b", shape="line", image="bscan", bscan=12, points=[(5, 3), (8, 9)]),
        Annotation(name="c", shape="point", image="fundus", points=[(85, 106)], colour="#0080ff"),
    ]
    project = Project(eyes=[eye.replace(annotations=shapes)])
    table = rows(write_annotations_csv(project, None, tmp_path / "a.csv")[0])
    assert [table[0][key] for key in ("name", "area", "unit")] == ["'=cyst", "540000", "um"]
    for row in (table[3], table[5]):
        place = [row[key] for key in ("scan_x", "scan_y", "fundus_x", "fundus_y")]
        assert place == ["5", "12", "85", "106"]
    write_annotations_geojson(project, None, tmp_path)
    cyst, line, point = json.loads((tmp_path / "eye-001_fundus.geojson").read_text())["features"]
    ring = cyst["geometry"]["coordinates"][0]
    assert ring[0] == ring[-1] == [70.5, 170.5]
    assert line["geometry"]["coordinates"][-1] == [94.5, 106.5]
    assert point["properties"]["color"] == [0, 128, 255]
    assert (tmp_path / "eye-001_bscan_12.geojson").exists()


def test_a_picture_that_matched_nothing_is_not_passed_on(eye, tmp_path):
    project = Project(eyes=[eye.replace(automatic=None)])
    assert "<img" not in write_report(project, None, tmp_path / "a.html")[0].read_text("utf-8")


def test_what_is_passed_on_holds_no_name_unless_asked(eye, broken, tmp_path):
    note = Annotation(name="<script>", shape="point", image="fundus", points=[(99, 99)])
    project = Project(eyes=[eye.replace(annotations=[note]), broken])
    written = write_figures(project, None, tmp_path, "svg")
    written += write_report(project, None, tmp_path / "report.html")
    for path in written:
        text = path.name + path.read_text("utf-8")
        assert not re.search("llerov|<script>", text)
        for encoded in re.findall(r'base64,([^"]+)"', text.replace("&#10;", "")):
            assert not has_magenta(Image.open(io.BytesIO(base64.b64decode(encoded))))
    report = written[-1].read_text("utf-8")
    assert report.index("eye-002") < report.index("eye-001") < report.index("data:image/jpeg")
    assert "&lt;script&gt;" in report and not re.search(r'(src|href)="(?!data:|#)', report)
    named = write_figures(Project(eyes=[eye]), None, tmp_path / "named", identified=True)
    assert has_magenta(Image.open(named[0]))
