from dataclasses import replace

import pytest

from registra.core.atlas.display.angle_names import angle_names
from registra.core.atlas.display.candidates import list_offers
from registra.core.atlas.pose import Pose, plane_at, standard_views
from registra.core.atlas.synthetic.phantom import example_plane, phantom_atlas
from registra.core.data.placement import Candidate, Placement
from registra.core.data.verdict import Verdict
from registra.core.exports.figures.captions import pose_text
from registra.core.geometry.transform import flat_section

PLANE = example_plane()


def placement(confidence, *shares, **opinions):
    return Placement(
        transform=flat_section(PLANE),
        verdict=Verdict(status="ok" if confidence > 0.8 else "check", confidence=confidence),
        candidates=[
            Candidate(plane=PLANE, probability=share, image_score=0, opinions=opinions)
            for share in shares
        ],
    )


@pytest.mark.parametrize(
    ("confidence", "shares", "chosen", "chances", "shown"),
    [
        (0.6, (0.6, 0.399, 0.001), 0, (0.6, 0.399, 0.001), 2),
        (0.01, (2 / 3, 1 / 3), 0, (0.01, 0.005), 2),
        (1, (0.55, 0.45), 0, (1, 0), 1),
        (0.9, (1, 0), 0, (0.9, 0), 1),
        (0.9, (0.75, 0.25), None, (0.9, 0.075, 0.025), 3),
    ],
)
def test_the_plane_taken_has_the_verdicts_confidence(confidence, shares, chosen, chances, shown):
    offers = list_offers(placement(confidence, *shares), chosen)
    assert [offer.chance for offer in offers] == pytest.approx(chances)
    assert sum(offer.has_chance for offer in offers) == shown


def test_the_answer_of_disputed_ticks_stays_on_offer():
    offers = list_offers(placement(0.5, 1, 0, 0, ticks=0), 0)
    assert [offer.has_chance for offer in offers] == [True, True, False]


@pytest.mark.parametrize("view", range(3))
def test_a_brains_tilt_is_named_after_the_axis_along_which_the_cut_gets_deeper(view):
    brain = replace(phantom_atlas(), is_brain=True)
    view = standard_views(brain)[view]
    axes = {"anteroposterior": "ap", "dorsoventral": "si", "mediolateral": "lr"}
    for angle in ("pitch", "yaw"):
        name = angle_names(brain, view)[angle]
        plane = plane_at(Pose(view, 1000, **{angle: 10}), brain, (90, 70))
        assert abs(plane.normal()[brain.axis_of(axes[name.split()[0]])]) == pytest.approx(
            0.1736, 1e-3
        )
        assert f"{name} 10.0°" in pose_text(plane, brain)
        assert f"{angle} 10.0°" in pose_text(plane, phantom_atlas())
