"""The Retina tab's layers, and the named views that switch sets of them."""

from ...state.layers import MARKS_Z, Layer
from .bscan_view import BOUNDARIES, CURSOR
from .picture_canvas import PICTURE as PICTURE

EN_FACE = "Overlay"
FUNDUS_VESSELS = "Photograph's vessels"
EN_FACE_VESSELS = "Overlay's vessels"
POINTS = "Mapped points"
WINDOW = "ROI window"
GRID = "Warp grid"
CLUSTERS = "Parts of the warp"
SUPPORT = "Unmatched areas"
ANATOMY = "Fovea and disc"
ETDRS = "ETDRS grid"
THICKNESS = "Thickness map"
EXTENTS = "Joined extents"
OTHER_PICTURES = "This visit's outlines"
OTHER_VISITS = "Other visits' outlines"

VIEWS: dict[str, dict[str, float]] = {
    "Vessels": {FUNDUS_VESSELS: 0.55, EN_FACE_VESSELS: 0.6, POINTS: 1},
    "Blend": {EN_FACE: 0.55},
    "Checkerboard": {EN_FACE: 1},
    "Flicker": {EN_FACE: 1},
    "Warp grid": {GRID: 0.7},
    "Plain": {},
    "Thickness": {THICKNESS: 0.75},
}
"""The layers that each view shows, with their opacities. It hides those of the other views."""

OF_A_MATCH = (EN_FACE, FUNDUS_VESSELS, EN_FACE_VESSELS, POINTS, WINDOW, GRID, CLUSTERS, SUPPORT)
OF_A_VOLUME = (CURSOR, THICKNESS, BOUNDARIES, EXTENTS)


def retina_layers() -> list[Layer]:
    """Return the layers in the order in which they are listed."""
    return [
        Layer(PICTURE, z=0, tip="The photograph, and the scan or the second picture"),
        Layer(EN_FACE, z=1, tip="The scan or the second picture, laid on the photograph"),
        Layer(FUNDUS_VESSELS, z=3, colour="fundus_vessels"),
        Layer(EN_FACE_VESSELS, z=4, colour="en_face_vessels"),
        Layer(
            POINTS,
            z=12,
            colour="mapped_points",
            tip="Points on the overlay's vessels. They should lie on the photograph's.",
        ),
        Layer(WINDOW, z=14, colour="window", tip="The overlay's outline on the photograph"),
        Layer(CURSOR, z=15, opacity=0.8, colour="track"),
        Layer(GRID, z=11, colour="grid", tip="An even grid on the overlay, bent by the warp"),
        Layer(
            CLUSTERS,
            z=13,
            visible=False,
            tip="Colours each point by the part of the warp (the fuzzy rule) that moves it most",
        ),
        Layer(
            SUPPORT,
            z=2,
            visible=False,
            opacity=0.6,
            colour="unsupported",
            tip="Shades where no matching vessels are near, so that the warp is a guess",
        ),
        Layer(THICKNESS, z=2.5, tip="From the ILM to Bruch's membrane. What is doubtful is clear."),
        Layer(ANATOMY, z=21, visible=False, colour="highlight"),
        Layer(ETDRS, z=16, visible=False, colour="grid", tip="1, 3 and 6 mm around the fovea"),
        Layer(
            BOUNDARIES, z=10, opacity=0.8, colour="highlight", tip="Thick where they are doubtful"
        ),
        Layer(EXTENTS, z=MARKS_Z, tip="The areas that the extents on B-scans join into"),
        Layer(OTHER_PICTURES, z=MARKS_Z, tip="Outlines that were drawn on its other pictures"),
        Layer(OTHER_VISITS, z=MARKS_Z, opacity=0.7, tip="They are dashed"),
    ]
