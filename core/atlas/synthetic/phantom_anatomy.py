"""Draws the synthetic embryo's organs.

A shape is a chain of balls: rows of (down, back, sideways from the midline, radius), in voxels.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.interpolate import make_interp_spline

from ...base.types import Array
from ..structures import Structure, StructureTree

SHAPE = (164, 128, 96)
_MIDLINE = 45
_FAR = 6.0  # distances are exact only this close to a shape
_LUMEN = 0.05

Chain = Sequence[tuple[float, float, float, float]]
Box = tuple[slice, ...]

STRUCTURES = StructureTree(
    Structure(*row)
    for row in (
        (1, "embryo", "embryo", None, (205, 205, 205)),
        (10, "nervous system", "NS", 1, (120, 170, 230)),
        (11, "brain", "Br", 10, (90, 160, 235)),
        (12, "telencephalon", "Tel", 11, (70, 200, 150)),
        (13, "diencephalon", "Di", 11, (255, 130, 140)),
        (14, "diencephalon floorplate", "DiFP", 13, (215, 60, 100)),
        (15, "midbrain", "MB", 11, (225, 120, 245)),
        (16, "hindbrain", "HB", 11, (250, 190, 80)),
        (17, "neural tube", "NT", 10, (90, 160, 255)),
        (20, "sense organs", "SO", 1, (240, 225, 110)),
        (21, "eye", "Eye", 20, (250, 235, 60)),
        (22, "ear", "Ear", 20, (60, 220, 230)),
        (23, "olfactory pit", "OP", 20, (175, 230, 80)),
        (30, "branchial arches", "BA", 1, (240, 160, 110)),
        (31, "1st branchial arch", "BA1", 30, (255, 145, 70)),
        (32, "1st branchial arch maxillary component", "BA1mx", 31, (255, 195, 150)),
        (33, "2nd branchial arch", "BA2", 30, (190, 125, 75)),
        (40, "viscera", "Vi", 1, (215, 120, 120)),
        (41, "heart", "He", 40, (240, 65, 60)),
        (42, "liver", "Li", 40, (170, 85, 125)),
        # The paper's list ends two of its twenty names as "rathke" and "spouch".
        (43, "Rathke's pouch", "rathke", 40, (150, 115, 255)),
        (44, "Seessel's pouch", "spouch", 40, (110, 235, 195)),
        (50, "trunk and limbs", "TL", 1, (150, 200, 150)),
        (51, "somite", "So", 50, (105, 205, 90)),
        (52, "forelimb bud", "FL", 50, (70, 175, 185)),
        (53, "forelimb bud apical ectodermal ridge", "AER", 52, (255, 120, 200)),
        (54, "tail", "Tail", 50, (175, 165, 235)),
    )
)

_TELENCEPHALON: Chain = [(58, 23, 9, 11), (49, 21, 10, 12)]
_DIENCEPHALON: Chain = [(57, 32, 0, 8), (45, 33, 0, 11), (33, 37, 0, 10)]
_MIDBRAIN: Chain = [(29, 41, 0, 11), (22, 52, 0, 14), (21, 64, 0, 11)]
_HINDBRAIN: Chain = [(23, 72, 0, 8), (29, 83, 0, 13), (39, 94, 0, 12), (51, 102, 0, 8)]
_CORD: Chain = [
    (51, 102, 0, 7.5),
    (73, 110, 0, 6.5),
    (99, 110, 0, 6),
    (125, 100, 0, 5.5),
    (144, 80, 2, 5),
    (150, 56, 6, 4.5),
    (142, 34, 13, 3.8),
    (125, 21, 20, 3),
    (106, 18, 25, 2),
]
_TRUNK: Chain = [
    (50, 88, 0, 23),
    (74, 96, 0, 22),
    (98, 95, 0, 23),
    (119, 87, 0, 22),
    (135, 74, 2, 17.5),
    (142, 56, 6, 14),
]
_TAIL: Chain = [
    (142, 54, 6, 13.5),
    (137, 37, 13, 10.5),
    (123, 25, 20, 8),
    (106, 20, 25, 5.5),
    (94, 24, 28, 3),
]
_HEAD: Chain = [(54, 31, 0, 17), (42, 40, 0, 21), (31, 56, 0, 24), (37, 78, 0, 24), (50, 88, 0, 23)]
_THROAT: Chain = [(46, 52, 0, 12), (52, 68, 0, 14), (70, 78, 0, 15), (84, 78, 0, 14)]
_MAXILLA: Chain = [(51, 58, 16, 6), (59, 49, 15, 6), (65, 41, 12, 4.5)]
_MANDIBLE: Chain = [(57, 68, 16, 7), (68, 60, 14, 7), (74, 53, 5, 6)]
_HYOID: Chain = [(62, 81, 18, 5.5), (73, 75, 15, 5.5), (78, 69, 6, 4.5)]
_CHEST: Chain = [(97, 58, -2, 18), (97, 70, 0, 19)]
_HEART: Chain = [(86, 66, 2, 4), (91, 54, -7, 6), (101, 53, -7, 9), (102, 56, 7, 9)]
_ATRIA: Chain = [(94, 73, 10, 7), (96, 76, 1, 5), (92, 74, -9, 7.5)]
_LIVER: Chain = [(116, 76, -9, 9.5), (118, 73, -1, 8), (115, 77, 9, 5.5)]
_GUT: Chain = [
    (60, 58, 0, 3),
    (57, 72, 0, 4.5),
    (68, 88, 0, 4),
    (90, 94, 0, 3),
    (108, 91, 6, 6),
    (123, 84, 3, 3.5),
    (130, 66, -3, 3),
    (137, 52, 7, 3),
    (131, 36, 14, 2),
]
_AORTA: Chain = [
    (48, 74, 8, 2),
    (68, 96, 7, 2.6),
    (98, 101, 5, 3),
    (123, 92, 1, 3),
    (140, 72, 3, 2.4),
]


class _Canvas:
    """The volumes being drawn, and the fields that textures are made from."""

    def __init__(self) -> None:
        rng = np.random.default_rng(0)
        self.grey = np.zeros(SHAPE, np.float32)
        self.labels = np.zeros(SHAPE, np.uint16)
        self.speckle, self.mottle = (
            (field := ndimage.gaussian_filter(rng.random(SHAPE, np.float32) - 0.5, sigma))
            / field.std()
            for sigma in (0.7, 1.8)
        )

    def paint(self, box: Box, distance: Array, grey: Array | float, name: str = "") -> None:
        """Fill a shape, with a soft edge."""
        self.grey[box] += np.clip(0.5 - distance, 0, 1) * (grey - self.grey[box])
        if name:
            self.labels[box][distance < 0] = STRUCTURES.index(STRUCTURES.find(name).id)

    def solid(self, name: str, chains: Sequence[Chain], grey: float, mottle: float = 0.03) -> None:
        """Draw an organ with a denser rim."""
        box, distance = _distance(chains)
        rim = 0.14 * np.exp(-np.square(distance / 1.5))
        self.paint(box, distance, grey + rim + mottle * self.mottle[box], name)

    def hollow(self, name: str, chains: Sequence[Chain], grey: float, wall: float) -> None:
        """Draw an epithelium round a lumen."""
        box, distance = _distance(chains)
        self.paint(box, distance, grey, name)
        self.paint(box, distance + wall, _LUMEN)


def draw_embryo() -> tuple[Array, Array]:
    """Return the embryo's uint8 grey values and its label indices into `STRUCTURES`."""
    canvas = _Canvas()
    # The two sides differ, so that a mirrored cut fits worse than the true one.
    forelimbs: list[Chain] = [
        [(100, 96, 19, 10), (106, 89, 29, 9), (111, 81, 34, 7.5)],
        [(96, 96, -19, 10), (97, 88, -28, 8.5), (97, 80, -31, 7)],
    ]
    hindlimbs: list[Chain] = [
        [(140, 60, 14, 8), (134, 58, 24, 6.5)],
        [(141, 58, -4, 8), (136, 53, -13, 6)],
    ]
    brain = [*_both(_TELENCEPHALON), _DIENCEPHALON, _MIDBRAIN, _HINDBRAIN]
    arches = [*_both(_MAXILLA), *_both(_MANDIBLE), *_both(_HYOID)]
    covered = [_grow(chain, 3) for chain in (*brain, _CORD)]
    body = [_HEAD, _THROAT, _CHEST, _TRUNK, _TAIL]
    box, skin = _distance([*body, *covered, *arches, *forelimbs, *hindlimbs])
    skin = ndimage.gaussian_filter(skin, 1.0) - 0.6
    epidermis = 0.3 * np.exp(-np.square((skin + 0.8) / 0.9))
    canvas.paint(box, skin, 0.36 + epidermis + 0.035 * canvas.mottle[box], "embryo")

    canvas.solid("tail", [_TAIL], 0.46)
    canvas.solid("", hindlimbs, 0.52)
    canvas.solid("forelimb bud", forelimbs, 0.56)
    ridges: list[Chain] = [
        [(104, 77, 36, 1.8), (112, 75.5, 38, 2.2), (118, 81, 37, 1.8)],
        [(90, 78, -33, 1.8), (97, 74, -34, 2.2), (104, 78, -33, 1.8)],
    ]
    canvas.solid("AER", ridges, 0.85)
    for name, chain, grey in (("BA2", _HYOID, 0.55), ("BA1", _MANDIBLE, 0.62)):
        canvas.solid(name, _both(chain), grey)
    canvas.solid("BA1mx", _both(_MAXILLA), 0.58)
    _draw_viscera(canvas)
    _draw_nervous_system(canvas, brain)

    canvas.hollow("eye", _both([(50, 39, 8, 3), (51, 40, 15, 6.5)]), 0.95, 2.6)
    canvas.solid("eye", _both([(51.5, 40, 18.5, 2.8)]), 0.7)
    canvas.hollow("ear", _both([(44, 86, 17, 4.5), (50, 86, 17, 5.5)]), 0.9, 2.2)
    canvas.hollow("olfactory pit", _both([(65, 28, 10, 4.5), (69, 30, 11, 4)]), 0.88, 2.4)

    canvas.grey *= 1 + 0.06 * canvas.speckle
    return (canvas.grey.clip(0, 1) * 255).astype(np.uint8), canvas.labels


def _draw_viscera(canvas: _Canvas) -> None:
    canvas.paint(*_distance([_grow(_CHEST, -2.2)]), _LUMEN)
    canvas.solid("liver", [_LIVER], 0.66, mottle=0.12)
    box, distance = _distance([_HEART, _ATRIA])
    canvas.paint(box, distance, 0.74, "heart")
    trabeculae = np.clip(canvas.mottle[box] + canvas.speckle[box] / 2 + distance / 2 + 1.6, 0, 1)
    canvas.paint(box, distance + 1.8, 0.14 + 0.5 * trabeculae)
    canvas.hollow("", [_GUT], 0.8, 1.9)
    canvas.paint(*_distance(_both(_AORTA)), 0.12)
    canvas.hollow("rathke", [[(59, 54, 0, 3), (52, 50, 0, 4), (47, 49, 0, 3)]], 0.92, 2)
    canvas.hollow("spouch", [[(55, 65, 0, 3), (48, 62, 0, 3.4)]], 0.85, 2)


def _draw_nervous_system(canvas: _Canvas, brain: list[Chain]) -> None:
    cord = _balls(_CORD)
    somites: list[Chain] = [
        [(0.97 * down + 3, 0.94 * back + 4, side + sign * (1.3 * size + 2), 0.4 * size + 1.4)]
        for down, back, side, size in cord[np.linspace(6, len(cord) - 8, 22).astype(int)]
        for sign in (1, -1)
    ]
    canvas.solid("somite", somites, 0.68)

    # One wall round one lumen, densest where it lines the ventricle.
    box, outside = _distance([*brain, _CORD])
    lumen = [_grow(chain, -4.4) for chain in brain] + [[(*b[:3], 0.3 * b[3]) for b in _CORD]]
    _, inside = _distance(lumen, box)
    canvas.paint(box, outside - 1, 0.24)
    canvas.paint(box, outside, 0.62 + 0.33 * np.exp(-np.square(inside / 2.6)))
    canvas.paint(box, inside, _LUMEN)
    for name, chains in (
        ("neural tube", [_CORD]),
        ("hindbrain", [_HINDBRAIN]),
        ("telencephalon", _both(_TELENCEPHALON)),
        ("diencephalon", [_DIENCEPHALON]),
        ("midbrain", [_MIDBRAIN]),
    ):
        box, distance = _distance(chains)
        canvas.paint(box, distance, canvas.grey[box], name)
    canvas.solid("DiFP", [[(55, 39, 0, 2.4), (46, 42, 0, 2.8), (38, 45, 0, 2.4)]], 0.5)


def _both(chain: Chain) -> list[Chain]:
    return [chain, [(down + 1, back - 1, -side, radius) for down, back, side, radius in chain]]


def _grow(chain: Chain, margin: float) -> Chain:
    return [(down, back, side, radius + margin) for down, back, side, radius in chain]


def _balls(chain: Chain) -> Array:
    """Return balls along a smooth curve through the chain, close enough to make a tube."""
    knots = np.array(chain, float)
    if len(knots) == 1:
        return knots
    along = np.r_[0, np.linalg.norm(np.diff(knots[:, :3], axis=0), axis=1).cumsum()]
    count = int(along[-1] / max(1.2, 0.3 * knots[:, 3].min())) + 2
    curve = make_interp_spline(along, knots, k=min(3, len(knots) - 1))
    return np.asarray(curve(np.linspace(0, along[-1], count)))


def _distance(chains: Sequence[Chain], box: Box | None = None) -> tuple[Box, Array]:
    """Return a box round the chains, and the signed distance to them within it."""
    balls = np.vstack([_balls(chain) for chain in chains])
    centres, radii = balls[:, :3] + (0, 0, _MIDLINE), balls[:, 3:]
    lows = np.clip(centres - radii - _FAR, 0, SHAPE).astype(int)
    highs = np.clip(centres + radii + _FAR + 1, 0, SHAPE).astype(int)
    distance = np.full(SHAPE, _FAR, np.float32)
    for centre, radius, low, high in zip(centres, radii, lows, highs, strict=True):
        near = tuple(map(slice, low, high))
        i, j, k = (
            np.square(x - c, dtype=np.float32) for x, c in zip(np.ogrid[near], centre, strict=True)
        )
        np.minimum(distance[near], np.sqrt(i + j + k) - np.float32(radius[0]), out=distance[near])
    box = box or tuple(map(slice, lows.min(axis=0), highs.max(axis=0)))
    return box, distance[box]
