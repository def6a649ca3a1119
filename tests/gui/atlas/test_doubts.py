import numpy as np
import pytest

from registra.core.atlas.synthetic.phantom import example_plane
from registra.core.geometry.landmarks import Landmark
from registra.core.geometry.sheet import Spline
from registra.core.geometry.trust import LocalTrust

TRUTH = example_plane()


def test_d_leads_to_the_shaded_spot_and_accepting_clears_it(tab, show, section_at, keys, settle):
    doubt = Spline.of(np.array([[0, 0, 2.0]]), (0, 0), (350, 350), 0.1)
    trust = LocalTrust(doubt=doubt, doubtful_share=0.3, worst=(600, 420), sole_message="")
    section = section_at(TRUTH)
    show(section.replace(automatic=section.automatic.replace(trust=trust)))
    canvas = tab.views.section_canvas
    shade = canvas.drawn("Doubtful parts/shade").image[..., 3]
    assert shade[:, 250:].any() and not shade[:, :220].any()
    assert tab.state.rating(tab.state.item, tab.state.item.verdict()) == "70% fits"
    keys("D")
    settle()
    assert canvas.view.viewRect().center().toTuple() == pytest.approx((600, 420), abs=2)
    keys("A")
    settle()
    assert canvas.drawn("Doubtful parts/shade") is None


def test_a_landmarks_radius_is_drawn_and_can_be_set(tab, show, section_at, settle):
    pair = Landmark(source=(450, 380), target=TRUTH.forward(np.array([[455.0, 380]]))[0].tolist())
    show(section_at(TRUTH, landmarks=[pair]))
    tab.state.marks_requested.emit()
    tab.state.selection.choose_mark("landmarks", 0)
    settle()
    tab.landmarks_page.radius.setValue(600)
    settle()
    assert tab.state.item.landmarks[0].radius == 600
    x = tab.views.section_canvas.drawn("Landmarks/radius").xData
    assert np.nanmax(x) - 450 == pytest.approx(600 / TRUTH.pixel_um())
