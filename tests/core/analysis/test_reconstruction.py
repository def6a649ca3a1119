"""Planted tracks, sites and domains, cut into sections and rebuilt.

The toy atlas is 2000 x 960 x 800 µm. From the top, it has the
whole brain from 60 µm, layer 1 from 100, cortex from 180 and the whole brain again from 380.
"""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from registra.core.analysis.bregma import from_bregma_mm, has_bregma
from registra.core.analysis.reconstruction.domains import build_domain, compare_domains
from registra.core.analysis.reconstruction.probes import locate_sites
from registra.core.analysis.reconstruction.sites import build_site
from registra.core.analysis.reconstruction.tracks import fit_track
from registra.core.atlas.volume import Atlas
from registra.core.base.errors import RegistraError
from registra.core.data.placement import Piece, Placement
from registra.core.data.probe import Probe
from registra.core.data.source import Source
from registra.core.data.stains import Stain
from registra.core.data.strokes import Stroke
from registra.core.data.verdict import Verdict
from registra.core.exports.tables.reconstructions import share_rows
from registra.core.geometry.pixels import pixel_grid
from registra.core.geometry.sheet import Spline
from registra.core.geometry.stages import Plane
from registra.core.geometry.transform import flat_section
from registra.core.geometry.trust import LocalTrust
from registra.core.project.annotation import Annotation
from registra.core.project.naming import OwnRegion
from registra.core.project.points import SavedPoints
from registra.core.project.section import Section
from registra.core.project.tissue_mask import TissueMask

SIZE = (180, 150)
LAYER_1, CORTEX, ROOT = 614_454_277, 8, 997
CENTRE, RADIUS = np.array([1010, 380, 400]), 230
BALL = 4 / 3 * np.pi * RADIUS**3


@pytest.fixture(scope="module")
def atlas(toy_atlas):
    return replace(toy_atlas, is_brain=True)


def cut(depth, tilt=0.0, **fields):
    plane = Plane(
        origin=(depth - 75 * 7 * tilt, -45, 850), across=(0, 0, -5), down=(7 * tilt, 7, 0)
    )
    source = Source(path=f"/nowhere/s{depth:.0f}.png")
    usual = {"id": f"s{depth:.0f}", "source": source, "size": SIZE, "accepted": True}
    return Section(**usual | {"manual": flat_section(plane)} | fields)


def marked(*points):
    """Return a section through each point, with a mark there."""
    sections = [cut(point[0], id=f"s{index}") for index, point in enumerate(points)]
    return [
        each.replace(
            point_sets=[SavedPoints.of("t", each.transform().inverse()([point]), kind="track")]
        )
        for each, point in zip(sections, points, strict=True)
    ]


def ids_along(track, atlas):
    return [atlas.structures.ids[each.label] for each in track.stretches]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.floats(-0.7, 0.7), st.floats(0, 0.25), st.permutations([150, 330, 480, 700]))
def test_a_planted_track_is_recovered_in_any_order(atlas, backwards, leftwards, drops):
    entry, slope = np.array([1000, 60, 400]), np.array([backwards, 1, leftwards])
    track = fit_track("t", marked(*(entry + np.outer(drops, slope))), atlas)
    assert track.verdict.status == "ok" and track.residual_um == pytest.approx(0, abs=1e-3)
    assert track.entry == pytest.approx(entry, abs=1e-3)
    assert track.tip == pytest.approx(entry + 700 * slope)
    assert ids_along(track, atlas) == [ROOT, LAYER_1, CORTEX, ROOT]
    depths = np.array([40, 120, 320, 700]) * np.linalg.norm(slope)
    assert [each.to_um for each in track.stretches] == pytest.approx(depths, abs=1e-3)
    angles = np.degrees(np.arctan([np.hypot(backwards, leftwards), -backwards, -leftwards]))
    assert track.angles(atlas) == pytest.approx(angles, abs=1e-4)


def test_the_tip_is_the_deepest_mark_and_the_residual_is_the_marks_distance(atlas):
    marks = [(1000, 200, 405), (1000, 200, 395), (1000, 600, 405), (1000, 601, 395)]
    track = fit_track("t", marked(*marks), atlas)
    assert track.tip == pytest.approx(marks[-1])
    assert track.residual_um == pytest.approx(5, abs=0.01)


def test_a_level_probe_enters_at_the_nearer_surface(atlas):
    track = fit_track("t", marked(*((1000, 500, z) for z in (420, 700, 560))), atlas)
    assert track.entry == pytest.approx((1000, 500, 737.5)) and track.tip[2] == pytest.approx(420)
    assert track.verdict.status == "ok"


@pytest.mark.parametrize(
    ("marks", "status", "reason"),
    [
        ([(1000, 300, 400)], "failed", "two marks"),
        ([(1000, 300, 400), (1000, 301, 400)], "failed", "well apart"),
        ([(1000, -30, 400), (1000, 0, 400), (1000, 30, 400)], "failed", "outside"),
        ([(1000, 200, 400), (1000, 700, 400)], "check", "Add a third"),
        ([(1000, 150, 400), (1000, 450, 520), (1000, 750, 400)], "check", "straight line"),
        ([(1000, 700, 400), (1000, 720, 400), (1000, 740, 400)], "check", "span too little"),
        ([(1000, 200, 400), (1000, 500, 400), (1000, 950, 400)], "check", "beyond"),
        ([(1000, 500, 200), (1000, 500, 390), (1000, 500, 580)], "check", "Either end"),
    ],
)
def test_poor_marks_are_flagged(atlas, marks, status, reason):
    track = fit_track("t", marked(*marks), atlas)
    assert (track.verdict.status, reason in track.verdict.message) == (status, True)
    assert (track.entry is None) == (status == "failed")
    assert (track.residual_um is None) == (status == "failed" or len(marks) == 2)


def test_a_track_answers_for_its_sections(atlas):
    first, *others = marked(*((900 + y / 4, y, 400) for y in (150, 300, 500, 700)))
    for fields, marks, reason in (
        ({"accepted": False}, 4, "doubtful"),
        ({"manual": None}, 3, "left out"),
        ({"excluded": True}, 3, ""),
    ):
        track = fit_track("t", [first.replace(**fields), *others], atlas)
        assert len(track.marks) == marks and reason in track.verdict.message
        assert track.verdict.status == ("check" if reason else "ok")


def test_probe_sites_count_up_from_the_tip(atlas):
    track = fit_track("t", marked(*((1000, y, 400) for y in (150, 300, 560))), atlas)
    depths, labels, to_border = locate_sites(track, Probe(140, 20, 5))
    assert depths == pytest.approx([480, 340, 200, 60, -80])
    assert atlas.structures.ids[labels].tolist() == [ROOT, ROOT, CORTEX, LAYER_1, 0]
    assert to_border == pytest.approx([160, 20, 80, 20, 80])
    assert len(locate_sites(track, Probe(140, 20))[0]) == 4
    with pytest.raises(RegistraError, match="in mm"):
        locate_sites(track, Probe(0.02))


def outlined(section):
    """Outline the planted ball where the section cuts it."""
    transform = section.transform()
    normal = transform.plane.normal()
    height = (CENTRE - transform.plane.origin) @ normal
    if abs(height) >= RADIUS:
        return section
    turn = np.linspace(0, 2 * np.pi, 90, endpoint=False)[:, None]
    ring = np.cos(turn) * (0, 0, 1) + np.sin(turn) * np.cross(normal, (0, 0, 1))
    ring = CENTRE - height * normal + ring * np.sqrt(RADIUS**2 - height**2)
    points = transform.inverse()(ring).tolist()
    shape = Annotation(name="b", shape="polygon", image="section", points=points, is_site=True)
    return section.replace(annotations=[shape])


@pytest.mark.parametrize("tilt", [0, 0.4])
def test_a_planted_site_has_its_volume_centre_and_shares(atlas, tilt):
    depths = np.random.default_rng(0).permutation(np.arange(600, 1500, 60) + np.tile([0, 9, -9], 5))
    site = build_site("b", [outlined(cut(depth, tilt)) for depth in depths], atlas)
    assert site.verdict.status == "ok"
    # Eight sections cannot give the ball exactly. They give the sum of their discs' slabs.
    slant, depths = np.hypot(1, tilt), np.sort(depths)
    heights = (depths + tilt * (CENTRE[1] + 45 - 525) - CENTRE[0]) / slant
    slabs = np.trapezoid(np.pi * np.maximum(RADIUS**2 - heights**2, 0), heights)
    assert site.volume_um3 == pytest.approx(slabs, rel=0.005)
    assert site.volume_um3 == pytest.approx(BALL, rel=0.03)
    assert site.centre_um == pytest.approx(CENTRE, abs=8)
    shares = dict(zip(atlas.structures.ids, site.by_zone.sum(axis=1) / BALL, strict=True))
    cap = np.pi * 30**2 * (RADIUS - 10) / BALL  # Layer 1 holds its top 30 µm.
    assert (shares[LAYER_1], shares[CORTEX]) == pytest.approx((cap, 0.5 - cap), abs=0.012)
    own = [OwnRegion(name="mine", members=[CORTEX])]
    for level, key in ((1, CORTEX), (1, ROOT), ("regions", -1)):
        rows = {
            (r["structure_id"], r["hemisphere"]): r for r in share_rows(site, atlas, level, own)
        }
        assert rows[key, "both"]["share"] == pytest.approx(0.5, abs=0.015)
    names = [{row["structure"] for row in share_rows(site, atlas, level)} for level in (1, None)]
    assert "cortex" in names[0] and "cortex (undivided part)" in names[1]
    cortex = 1500 * 280 * 600
    assert rows[-1, "both"]["share_of_structure"] == pytest.approx(BALL / 2 / cortex, rel=0.03)


@pytest.mark.parametrize(
    ("depths", "bare", "volume", "reason"),
    [
        ([700, 1000, 1300], [], None, "one depth"),
        ([670, 900, 1130, 1360], [], 1.1, "Two outlines"),
        (range(1010, 1400, 60), [], 0.6, "end of the series"),
        (range(710, 1400, 60), [950, 1070], 0.97, "no outline there"),
    ],
)
def test_a_poorly_sampled_site_is_flagged(atlas, depths, bare, volume, reason):
    sections = [cut(depth) if depth in bare else outlined(cut(depth)) for depth in depths]
    site = build_site("b", sections, atlas)
    assert site.verdict.status == "check" and reason in site.verdict.message
    assert site.volume_um3 == (volume and pytest.approx(volume * BALL, rel=0.04))


def test_a_site_follows_a_piece_that_was_moved(atlas):
    sections = [outlined(cut(depth)) for depth in range(710, 1400, 60)]
    half = ((-1, -1), (90, -1), (90, 151), (-1, 151))  # The ball's left half goes 200 µm down.
    moved = [
        each.replace(pieces=[Piece(name="left", outline=half, transform=flat_section(plane))])
        for each in sections
        for plane in [each.transform().plane.mapped(np.c_[np.eye(3), (0, 200, 0)])]
    ]
    site = build_site("b", moved, atlas)
    assert site.volume_um3 == pytest.approx(BALL, rel=0.06)
    assert site.centre_um == pytest.approx(np.add(CENTRE, (0, 100, 0)), abs=10)


@pytest.fixture
def stained(tmp_path):
    """Cut sections whose red shows the ball, and whose green shows it one radius further back."""

    def make(depths, specimen, tilt=0.0):
        sections = []
        for section in (cut(depth, tilt) for depth in depths):
            points = section.map(pixel_grid(SIZE))
            red, green = (
                np.linalg.norm(points - CENTRE - (shift, 0, 0), axis=-1) < RADIUS
                for shift in (0, RADIUS)
            )
            source = Source(path=tmp_path / f"{specimen}-{section.id}.png")
            pixels = np.dstack([red, green, red * 0]) * 200 + (10, 20, 40)
            Image.fromarray(pixels.astype(np.uint8)).save(source.path)
            tissue = TissueMask.of(np.ones((2, 2), bool), source, None)
            sections.append(section.replace(source=source, tissue=tissue, specimen=specimen))
        return sections

    return make


def test_planted_domains_of_two_specimens_have_their_volumes_and_overlap(atlas, stained):
    red = build_domain("Red", Stain(100), stained(range(700, 1600, 60), "a"), atlas)
    green = build_domain("Green", Stain(100), stained(range(680, 1600, 70), "b", 0.2), atlas)
    assert (red.volume_um3, green.volume_um3) == pytest.approx((BALL, BALL), rel=0.02)
    overlap = compare_domains(red, green)
    # Two balls that are one radius apart share 5/16 of each.
    assert overlap.verdict.status == "ok" and overlap.dice == pytest.approx(5 / 16, abs=0.02)
    assert compare_domains(red, red).dice == pytest.approx(1)


def test_unsampled_tissue_is_unknown_and_not_unstained(atlas, stained):
    whole, front = stained(range(700, 1600, 60), "a"), stained(range(700, 900, 60), "b")
    red, part = (build_domain("Red", Stain(100), each, atlas) for each in (whole, front))
    overlap = compare_domains(red, part)
    assert overlap.dice > 0.85 and "no sections" in overlap.verdict.message
    behind = build_domain("Green", Stain(100), whole[8:], atlas)
    assert compare_domains(part, behind).dice is None
    torn = Stroke(points=((0, 0), (0, 150)), radius=90)
    half = [each.replace(damage_strokes=[torn]) for each in whole]
    right = build_domain("Red", Stain(100), half, atlas)
    assert right.volume_um3 == pytest.approx(BALL / 2, rel=0.05)
    assert compare_domains(red, right).dice > 0.97
    assert build_domain("Red", Stain(100), whole[5:6], atlas).volume_um3 is None
    assert "Nearly all" in build_domain("Red", Stain(250, True), front, atlas).verdict.message
    assert build_domain("DAPI", Stain(100), front, atlas) is None


@pytest.mark.parametrize(
    ("axes", "shape", "point"),
    [
        ("asr", (264, 160, 228), (7400, 1332, 5675 - 1500)),
        ("lpi", (228, 264, 160), (5675 + 1500, 13150 - 7400, 7950 - 1332)),
    ],
)
def test_bregma_is_the_published_point_in_any_axes(atlas, axes, shape, point):
    grey = np.broadcast_to(np.uint8(0), shape)
    allen = Atlas("allen", grey, "x", (50, 50, 50), True, axes=axes, is_brain=True)
    assert from_bregma_mm(allen, np.array(point)) == pytest.approx((-2, 1.5, -1))
    assert not has_bregma(atlas) and np.isnan(from_bregma_mm(atlas, np.array(point))).all()


@pytest.mark.parametrize(("poor_from_x", "status"), [(70, "check"), (160, "ok")])
def test_a_poor_fit_counts_only_where_it_lies_under_the_result(atlas, stained, poor_from_x, status):
    doubt = Spline.of(np.array([[0, 0, 2.0, 2]]), (poor_from_x - 15, 0), (10, 10), 0.1)
    trust = LocalTrust(doubt=doubt, doubtful_share=0.1, sole_message="")

    def judged(section):
        result = Placement(transform=section.base, verdict=Verdict(status="ok"), trust=trust)
        return section.replace(automatic=result, manual=None, accepted=False)

    sections = [judged(outlined(each)) for each in stained(range(700, 1400, 90), "a")]
    marks = marked(*((1000, y, 400) for y in (150, 300, 560)))
    results = (
        fit_track("t", [*map(judged, marks)], atlas),
        build_site("b", sections, atlas),
        build_domain("Red", Stain(100), sections, atlas),
    )
    assert [each.verdict.status for each in results] == [status] * 3
