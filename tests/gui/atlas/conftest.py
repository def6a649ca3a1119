import numpy as np
import pytest

from registra.core.atlas.synthetic import phantom
from registra.core.data.placement import Candidate, Placement
from registra.core.data.source import Source
from registra.core.data.verdict import Verdict
from registra.core.geometry.transform import flat_section
from registra.core.io.atlases import link_to, open_atlas
from registra.core.project.project import Project
from registra.core.project.section import Section
from registra.core.project.specimen import DEFAULT_SPECIMEN, Specimen
from registra.core.workflows import example_atlas


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    """The synthetic embryo's folder, and its section's file."""
    return example_atlas.write_example(tmp_path_factory.mktemp("example"))


@pytest.fixture
def tab(window):
    return window.pages.tabs[0]


@pytest.fixture
def section_at(example):
    """Make the example section, with these planes as its automatic candidates."""

    def make(*planes, **fields):
        candidates = [
            Candidate(plane=plane, probability=0.5, image_score=0, opinions={"matcher": 0.7})
            for plane in planes
        ]
        verdict = Verdict(status="check", confidence=0.4)
        automatic = planes and Placement(
            transform=flat_section(planes[0]), verdict=verdict, candidates=candidates
        )
        section = Section(id="s", source=Source(path=example[1]), size=phantom.SECTION_SIZE)
        return section.replace(automatic=automatic or None, **fields)

    return make


@pytest.fixture
def show(window, example, settle):
    """Open a project of these sections, by default in the synthetic embryo."""

    def open_project(*sections, atlas=example[0], **cutting):
        specimen = Specimen(name=DEFAULT_SPECIMEN, **cutting)
        link = link_to(open_atlas(atlas))
        window.document.reset(Project(atlas=link, sections=sections, specimens=[specimen]))
        settle()

    return open_project


@pytest.fixture
def error_um(tab):
    """The greatest distance between where the middle of the section maps and where it belongs."""
    points = np.array([[300.0, 250], [600, 250], [450, 550]])
    truth = phantom.example_plane().forward(points)
    return lambda: np.linalg.norm(tab.state.item.map(points) - truth, axis=1).max()
