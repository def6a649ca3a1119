import csv
import itertools
import json
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from registra.core.atlas.structures import Structure, StructureTree
from registra.core.atlas.volume import Atlas
from registra.core.data.source import Source
from registra.core.exports.figures.files import write_figures
from registra.core.exports.figures.montage import montage
from registra.core.exports.figures.report import write_report
from registra.core.exports.figures.section import section_figure
from registra.core.exports.figures.section_style import SectionStyle
from registra.core.exports.tables.annotations import (
    write_annotations_csv,
    write_annotations_geojson,
)
from registra.core.geometry.stages import Plane
from registra.core.geometry.transform import flat_section
from registra.core.project.annotation import Annotation
from registra.core.project.naming import OwnRegion
from registra.core.project.points import SavedPoints
from registra.core.project.project import Project
from registra.core.project.section import Section

pytestmark = pytest.mark.filterwarnings("ignore:Glyph")

ODD_NAME = "<b>$\\frac$ & 心\x01"


@pytest.fixture(scope="module")
def atlas():
    """A structure on both sides of another, a ring, and a stack of layers too thin for a name."""
    plane = np.zeros((80, 120), np.uint16)
    plane[5:40, 5:115] = 1
    plane[5:40, 45:75] = 2
    radius = np.hypot(*(np.indices(plane.shape) - np.array([60, 30])[:, None, None]))
    plane[(radius > 9) & (radius < 18)] = 3
    plane[45:57, 70:110] = np.arange(4, 16)[:, None]
    names = ["Paired", "Middle", "Ring", *(f"Layer {number}" for number in range(12))]
    labels = np.stack([plane] * 3)
    return Atlas(
        name="test",
        grey=labels.astype(np.uint8),
        identity="0" * 8,
        voxel_um=(25, 25, 25),
        calibrated=True,
        labels=labels,
        structures=StructureTree(Structure(10 * i, name) for i, name in enumerate(names, 1)),
    )


@pytest.fixture(scope="module")
def section(tmp_path_factory):
    path = tmp_path_factory.mktemp("section") / "slide 7.png"
    Image.fromarray(np.full((400, 560), 30, np.uint8)).save(path)
    square = [(30, 30), (70, 30), (70, 60), (30, 60)]
    return Section(
        id="section-001",
        source=Source(path=path, crop=(50, 20, 480, 320)),
        size=(480, 320),
        manual=flat_section(Plane(origin=(25, 0, 0), across=(0, 0, 6.25), down=(0, 6.25, 0))),
        annotations=[Annotation(name=ODD_NAME, shape="polygon", image="section", points=square)],
    )


def test_every_structure_is_named_on_itself_and_no_names_overlap(section, atlas):
    figure = section_figure(section, atlas, 480, SectionStyle(labels="all"))
    renderer = FigureCanvasAgg(figure).get_renderer()
    texts = figure.axes[0].texts
    assert {structure.name for structure in atlas.structures} <= {t.get_text() for t in texts}
    inside = [text for text in texts if text.get_text() in ("Paired", "Middle", "Ring")]
    assert len(inside) == 4
    for text in inside:
        under = atlas.labels_at(section.map([text.get_position()]))[0]
        assert atlas.structures.at(under).name == text.get_text()
    boxes = [text.get_window_extent(renderer) for text in texts]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_the_default_figure_keeps_names_off_the_tissue_and_flags_only_doubt(section, atlas):
    section = section.replace(annotations=(), point_sets=[SavedPoints.of("fos", [(9, 9)])])
    figure = section_figure(section.replace(accepted=True), atlas, 100)
    names = [text for text in figure.axes[0].texts if "µm" not in text.get_text()]
    assert len(names) == 12 and not any(0 < text.get_position()[0] < 480 for text in names)
    assert figure.texts[0].get_text() == "slide 7" and figure.texts[-1].get_text() == ""
    assert "fos" not in [line.get_label() for line in figure.axes[0].lines]
    doubtful = section_figure(section, atlas, 100, SectionStyle(labels="none", cells=["fos"]))
    assert doubtful.texts[-1].get_text().startswith("Doubtful placement.")
    assert [line.get_xydata().tolist() for line in doubtful.axes[0].lines] == [[[9, 9]]]


def test_a_figure_outlines_only_the_users_regions_if_asked(section, atlas):
    style = SectionStyle("regions", own_regions=[OwnRegion(name="Band", members=(10, 20))])
    axes = section_figure(section.replace(annotations=()), atlas, 100, style).axes[0]
    assert [text.get_text() for text in axes.texts if "µm" not in text.get_text()] == ["Band"]
    x, y = np.concatenate(axes.collections[0].get_segments()).T
    from_edge = np.min(np.abs([x - 18, x - 458, y - 18, y - 158]), axis=0)
    assert np.nanmax(from_edge) < 6


def test_a_montage_turns_its_sections_upright_and_to_one_scale(section, atlas):
    turned = Plane(origin=(25, 2000, 0), across=(0, -12.5, 0), down=(0, 0, 12.5))
    sections = [section, section.replace(manual=flat_section(turned))]
    ends = np.array([[25, 500, 500], [25, 500, 2500]])
    sections = [
        each.replace(point_sets=[SavedPoints.of("ends", each.manual.inverse()(ends))])
        for each in sections
    ]
    figure = montage(sections, atlas, SectionStyle(cells=["ends"]), 64)
    for axes in figure.axes:
        (line,) = axes.lines
        drawn = (line.get_transform() - axes.transData).transform(line.get_xydata())
        assert np.diff(drawn, axis=0)[0] == pytest.approx([2000, 0], abs=1e-6)


@pytest.mark.parametrize(
    ("pixel_um", "text", "pixels"), [(2, "100 µm", 50), (None, "500 µm in the atlas", 80)]
)
def test_the_scale_bar_is_as_long_as_it_says(pixel_um, text, pixels, section, atlas):
    axes = section_figure(section.replace(pixel_um=pixel_um), atlas, 100).axes[0]
    assert text in [each.get_text() for each in axes.texts]
    assert axes.patches[0].get_width() == pytest.approx(pixels)


def test_an_svg_keeps_text_as_text_and_a_missing_image_stops_nothing(section, atlas, tmp_path):
    gone = section.replace(id="section-002", source=Source(path=tmp_path / "gone.png"))
    project = Project(sections=[gone, section])
    svg, index = write_figures(project, atlas, tmp_path, "svg")
    assert svg.name == "section-001_slide 7.svg"
    words = [text.text for text in ElementTree.parse(svg).iterfind(".//{*}text")]
    assert "<b>$\\frac$ & 心 , 46,875 µm² in the atlas" in words
    assert "gone.png: it does not exist." in index.read_text("utf-8")
    report = write_report(project, atlas, tmp_path / "report.html")[0].read_text("utf-8")
    assert "No figure. gone.png" in report and report.count("<img") == 1


def test_a_sections_annotations_name_their_structures(section, atlas, tmp_path):
    project = Project(sections=[section])
    with write_annotations_csv(project, atlas, tmp_path / "a.csv")[0].open(
        encoding="utf-8"
    ) as file:
        row = list(csv.DictReader(file))[1]
    keys = ("x", "atlas_1_um", "atlas_2_um", "structure_id", "structures", "scale_from", "atlas")
    assert [row[key] for key in keys] == ["70", "187.5", "437.5", "10", "Paired", "atlas", "test"]
    geojson = json.loads(write_annotations_geojson(project, atlas, tmp_path)[0].read_text())
    assert geojson["features"][0]["geometry"]["coordinates"][0][1] == [120.5, 50.5]
