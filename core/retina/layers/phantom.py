"""Synthetic B-scans with known boundaries, healthy and diseased, to train and test on.

Lengths are in µm unless named otherwise. Brightness is as displayed, with the RPE near 1.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

from ...base.types import Array, Mask

_TEXTURE_SIDE = 768
_GRAINS = ((0.4, 0.3), (0.8, 0.8), (1.6, 1.2), (3.0, 2.2), (6.0, 4.0), (25.0, 3.0))
_LAYERS = {
    # Thickness, then the range of brightness, from the vitreous outwards.
    "membrane": (0, 0.7, 1.1),
    "cleft": (0, 0.0, 0.3),
    "rnfl": (25, 0.65, 1.25),
    "gcl": (38, 0.38, 0.68),
    "ipl": (38, 0.5, 0.82),
    "inl": (34, 0.25, 0.5),
    "opl": (27, 0.48, 0.72),
    "onl": (66, 0.12, 0.42),
    "elm": (7, 0.35, 0.7),
    "myoid": (16, 0.2, 0.5),
    "ellipsoid": (15, 0.75, 1.15),
    "outer segments": (12, 0.4, 0.9),
    "tips": (13, 0.65, 1.05),
    "subretinal": (4, 0.6, 0.95),
    "rpe": (20, 0.85, 1.1),
    "sub-rpe": (0, 0.3, 0.7),
    "bruch": (5, 0.7, 1.05),
    "capillaries": (18, 0.3, 0.8),
    "choroid": (200, 0.32, 0.85),
}
_INNER = ("rnfl", "gcl", "ipl", "inl", "opl")
_PHOTORECEPTORS = ("elm", "myoid", "ellipsoid", "outer segments", "tips")


@dataclass(frozen=True)
class Phantom:
    """A uint8 B-scan, its ILM and Bruch's membrane as (2, A-scan), and where each exists."""

    pixels: Array
    depths: Array
    exists: Mask


def draw_bscan(
    rng: np.random.Generator,
    shape: tuple[int, int] = (160, 192),
    depth_um: float = 7.5,
    disease: float = 1,
    curve: float = 1,
    length_um: float = 6000,
) -> Phantom:
    """Draw a random B-scan of up to 768 x 768 pixels.

    `disease` scales each lesion's chance, and `curve` the eye's tilt and curvature.
    """
    eye = _Eye(rng, shape[1], length_um)
    eye.add_landmarks()
    for chance, add in (
        (0.3, eye.add_drusen),
        (0.2, eye.add_epithelial_detachment),
        (0.22, eye.add_subretinal_fluid),
        (0.35, eye.add_oedema),
        (0.12, eye.add_atrophy),
        (0.12, eye.add_membrane),
        (0.02, eye.add_hole),
    ):
        if rng.random() < chance * disease:
            add()
    if disease and rng.random() < 0.08 * disease:
        eye.add_scar()
    tops = eye.tops(shape[0], depth_um, curve)
    signal = _tissue(eye, tops, shape[0], depth_um)
    depths = np.array([tops["membrane"], tops["capillaries"]])
    exists = (depths > 0) & (depths < shape[0] - 1)
    exists[1] &= ~eye.in_disc
    for chance, draw in ((0.14, _mirror_image), (0.1, _opacities)):
        if disease and rng.random() < chance * disease:
            signal = draw(eye, signal, depths[0], depth_um)
    return Phantom(_displayed(rng, signal), depths, exists)


class _Eye:
    """Each layer's thickness and brightness along one B-scan."""

    def __init__(self, rng: np.random.Generator, width: int, length: float) -> None:
        self.rng, self.length = rng, length
        self.x = np.linspace(-0.5, 0.5, width) * self.length
        self.thick = {
            name: usual * rng.uniform(0.7, 1.3) * (1 + 0.1 * self.wave(1500))
            for name, (usual, _, _) in _LAYERS.items()
        }
        self.thick["choroid"] *= rng.uniform(0.25, 1.7)
        inner, outer = rng.random(2)
        self.bright = {}
        for name, (_, low, high) in _LAYERS.items():
            level = 0.55 * (inner if name in (*_INNER, "onl") else outer) + 0.45 * rng.random()
            self.bright[name] = low + (high - low) * level + 0.035 * self.wave(700)
        if rng.random() < 0.3:  # Often a dark line parts the photoreceptors' tips from the RPE.
            self.thick["subretinal"] += rng.uniform(2, 9)
            self.bright["subretinal"] *= rng.uniform(0.7, 1)
        self.fovea = rng.normal(0, 0.13) * self.length
        self.in_disc = np.zeros(width, bool)
        self.cup, self.cysts = np.zeros(width), np.zeros(width)
        self.transmission = np.ones(width)
        self.is_circle = length >= 6000 and rng.random() < 0.25

    def wave(self, length: float) -> Array:
        """Return a smooth random curve of about unit size."""
        cycles, phases = self.rng.random((2, 4, 1))
        return np.asarray(0.7 * np.sin(self.x * 5 * cycles / length + 6.3 * phases).sum(axis=0))

    def bump(self, centre: float, radius: float, power: float = 2) -> Array:
        return np.asarray(np.exp(-(np.abs((self.x - centre) / radius) ** power)))

    def dome(self, centre: float, radius: float) -> Array:
        return np.asarray(
            (1 - ((self.x - centre) / radius) ** 2).clip(0) ** self.rng.uniform(0.6, 2)
        )

    def fade(self, name: str, share: Array, level: Array | float) -> None:
        self.bright[name] += share.clip(0, 1) * (level - self.bright[name])

    def add_landmarks(self) -> None:
        """Shape the nerve fibres, the fovea and the disc."""
        rng, thick = self.rng, self.thick
        if self.is_circle:
            thick["rnfl"] = rng.uniform(40, 130) * np.exp(0.35 * self.wave(self.length / 4))
            thick["rnfl"] += 4 * self.wave(100)
            thick["gcl"] *= 0.5
            thick["onl"] *= 0.8
            return
        side = rng.choice([-1, 1])
        disc = self.fovea + side * rng.uniform(3800, 4800)
        if has_disc := rng.random() < 0.1:
            disc = rng.uniform(-0.4, 0.4) * self.length
            self.fovea = disc - side * 4300
        thick["rnfl"] *= rng.uniform(0.3, 1.5)
        thick["rnfl"] += rng.uniform(20, 150) * self.bump(disc, 1900)
        for name in _INNER[1:]:
            thick[name] *= 0.65 + 0.55 * self.bump(self.fovea, 2200)
        pit = self.bump(self.fovea, rng.uniform(350, 750), rng.uniform(1.6, 3))
        pit *= min(1, rng.uniform(-0.4, 2)) * (rng.random() < 0.8)
        for name in _INNER:
            thick[name] *= 1 - 0.96 * pit.clip(0)
        thick["onl"] *= 1 + rng.uniform(0.3, 0.9) * pit
        thick["outer segments"] += 14 * pit.clip(0) ** 4
        if has_disc or rng.random() < 0.6:
            radius = rng.uniform(500, 950)
            self.in_disc = np.abs(self.x - disc) < radius
            kept = ((np.abs(self.x - disc) - radius) / 300).clip(0, 1) ** 0.5
            for name in (*_INNER[1:], "onl", *_PHOTORECEPTORS):
                thick["rnfl"] += thick[name] * (1 - kept)
                thick[name] *= kept
            thick["rnfl"] += rng.exponential(60) * self.bump(disc, 1.3 * radius)
            self.cup = rng.uniform(0, 600) * self.bump(disc, radius * rng.uniform(0.3, 0.7), 3)

    def add_drusen(self) -> None:
        rng = self.rng
        for _ in range(rng.integers(1, 16)):
            radius = rng.uniform(60, 320)
            dome = self.dome(self.fovea + rng.normal(0, 1400), radius)
            self.lift_epithelium(dome * radius * rng.uniform(0.12, 0.45), 0.7)
        if rng.random() < 0.6:  # Among drusen the outer bands are ragged, and let light through.
            patch = self.bump(self.fovea, rng.uniform(600, 2500), 4)
            self.lift_epithelium(patch * (rng.uniform(5, 25) * (1 + self.wave(200))).clip(0), 0.7)
            for name in ("ellipsoid", "tips", "rpe", "sub-rpe", "bruch"):
                self.bright[name] *= 1 + rng.uniform(0.05, 0.25) * patch * self.wave(90)
            self.transmission *= 1 + rng.uniform(0, 0.25) * patch * self.wave(90)

    def add_epithelial_detachment(self) -> None:
        rng = self.rng
        radius = rng.uniform(350, 1700)
        dome = self.dome(self.fovea + rng.normal(0, 700), radius)
        height = dome * min(rng.uniform(0.03, 0.4) * radius, 450)
        if rng.random() < 0.6:
            height *= (1 + 0.25 * self.wave(300)).clip(0.1)
        else:
            self.fade("sub-rpe", height / 30, rng.uniform(0, 0.25))
        self.lift_epithelium(height, 0.15)
        self.transmission *= np.exp(-height / rng.uniform(250, 1500))

    def lift_epithelium(self, height: Array, squeeze: float) -> None:
        self.thick["sub-rpe"] = np.maximum(self.thick["sub-rpe"], height)
        self.thick["onl"] = np.maximum(self.thick["onl"] - squeeze * height, 12)
        self.fade("bruch", height / 20, self.rng.uniform(0.45, 0.85))
        for name in ("outer segments", "tips"):
            self.thick[name] *= 1 - 0.6 * (height / 60).clip(0, 1)
        self.fade("ellipsoid", height / 80, self.rng.uniform(0.4, 1))

    def add_subretinal_fluid(self) -> None:
        rng = self.rng
        radius = rng.uniform(300, 2200)
        height = self.dome(self.fovea + rng.normal(0, 600), radius) * radius
        height *= rng.uniform(0.04, 0.25)
        is_fluid = rng.random() < 0.7
        self.thick["subretinal"] += height if is_fluid else height.clip(0, 250)
        level = rng.uniform(0, 0.2) if is_fluid else rng.uniform(0.5, 1) + 0.08 * self.wave(200)
        self.fade("subretinal", height / 15, level)
        self.fade("ellipsoid", height / 40, rng.uniform(0.45, 1))
        self.thick["tips"] += (height / 40).clip(0, 1) * np.abs(10 * self.wave(120))
        if not is_fluid:
            self.fade("rpe", height / 100, rng.uniform(0.5, 1))
            self.transmission *= np.exp(-height / 600)

    def add_oedema(self) -> None:
        rng = self.rng
        swelling = self.bump(self.fovea + rng.normal(0, 600), rng.uniform(500, 2200))
        swelling *= 1 + 0.12 * self.wave(500)
        extra, share = rng.uniform(60, 480) * swelling, rng.uniform(0.4, 0.95)
        self.thick["onl"] += extra * share
        self.thick["inl"] += extra * (1 - share)
        self.cysts = swelling * rng.uniform(0.3, 1.5)
        if rng.random() < 0.5:  # Swollen layers lose their contrast.
            level = rng.uniform(0.4, 0.8)
            for name in (*_INNER, "onl"):
                self.fade(name, swelling * rng.uniform(0.3, 1.2), level)
        if rng.random() < 0.4:  # Central cysts leave only a thin, dim roof.
            roof = self.bump(self.fovea, rng.uniform(250, 700))
            for name in _INNER[:3]:
                self.thick["inl"] += 0.8 * roof * self.thick[name]
                self.thick[name] *= 1 - 0.8 * roof
                self.fade(name, roof, rng.uniform(0.35, 0.7))
            self.cysts += roof * rng.uniform(0.3, 1)
        for name in _PHOTORECEPTORS:
            self.fade(name, swelling, rng.uniform(0.3, 0.8) * self.bright[name] + 0.1)
        dimming = 1 - rng.uniform(0, 0.45) * swelling * (1 + 0.3 * self.wave(150))
        for name in (*_PHOTORECEPTORS, "subretinal", "rpe", "bruch"):
            self.bright[name] *= dimming
        self.transmission *= dimming

    def add_atrophy(self) -> None:
        rng = self.rng
        lost = self.bump(self.fovea + rng.normal(0, 1000), rng.uniform(300, 2000), 8)
        for name in ("onl", *_PHOTORECEPTORS, "subretinal"):
            self.thick[name] *= 1 - rng.uniform(0.7, 1) * lost
        if rng.random() < 0.7:
            self.thick["rpe"] *= 1 - rng.uniform(0.6, 1) * lost
            self.transmission *= 1 + rng.uniform(0.2, 0.6) * lost

    def add_scar(self) -> None:
        """Add the end of wet AMD: a bright, ragged mound, under a thin or cystic retina."""
        rng = self.rng
        mound = self.dome(self.fovea + rng.normal(0, 600), rng.uniform(600, 2500))
        lost = (4 * mound).clip(0, 1)
        self.lift_epithelium(mound * rng.uniform(20, 220) * (1 + 0.3 * self.wave(400)).clip(0), 0.3)
        self.thick["subretinal"] += mound * (rng.uniform(0, 120) * (1 + self.wave(600))).clip(0)
        for name in ("subretinal", "rpe", "sub-rpe"):
            self.fade(name, lost, rng.uniform(0.55, 1.05) + 0.1 * self.wave(250))
        for name in ("onl", *_PHOTORECEPTORS):
            self.thick[name] *= 1 - rng.uniform(0.5, 1) * lost
        self.transmission *= 1 + lost * (rng.uniform(-0.5, 0.3) + 0.15 * self.wave(300))
        if rng.random() < 0.4:
            self.thick["inl"] += mound * rng.uniform(30, 200)
            self.cysts = np.maximum(self.cysts, mound)

    def add_membrane(self) -> None:
        """Add an epiretinal membrane. It counts as retina, as it does on the devices."""
        extent = self.bump(self.fovea, self.rng.uniform(1000, 3500), 4)
        self.thick["membrane"] += 12 * extent
        self.thick["cleft"] += extent * (14 * self.wave(150)).clip(0)
        self.thick["onl"] += extent * self.rng.uniform(0, 120)

    def add_hole(self) -> None:
        radius = self.rng.uniform(150, 450)
        self.thick["onl"] += 160 * self.bump(self.fovea, 2.5 * radius)
        self.cysts = self.bump(self.fovea, 2.5 * radius)
        for name in ("membrane", "cleft", *_INNER, "onl", *_PHOTORECEPTORS, "subretinal"):
            self.thick[name] *= 1 - self.bump(self.fovea, radius, 8)

    def tops(self, rows: int, depth_um: float, curve: float) -> dict[str, Array]:
        """Return the row at which each layer begins, and the sclera, in a tilted and curved eye."""
        rng, along = self.rng, 2 * self.x / self.length
        floor = rng.laplace(0, 80) * along - rng.normal(70, 110) * along**2
        floor += rng.exponential(70 if self.is_circle else 12) * self.wave(self.length / 3)
        floor = floor * curve * min(self.length / 6000, 1.3) + 2 * self.wave(700)
        edges = np.cumsum([0 * along, *(each.clip(0) for each in self.thick.values())], axis=0)
        edges += floor - edges[-3]
        edges = np.maximum(edges, edges[0] + self.cup) / depth_um
        first, last = np.percentile(edges[0], 5), np.percentile(edges[-3], 95)
        spare = rows - (last - first)
        edges += spare * rng.uniform(0.03, 0.85) - first
        return dict(zip([*self.thick, "sclera"], edges, strict=True))


def _tissue(eye: _Eye, tops: dict[str, Array], height: int, depth_um: float) -> Array:
    """Paint the layers, then what lies in them and what shades them."""
    rng, shape = eye.rng, (height, len(eye.x))
    rows = np.arange(height, dtype=np.float32)[:, None]
    below = {name: rows - top.astype(np.float32) for name, top in tops.items()}

    def between(upper: str, lower: str) -> Array:
        return np.asarray((below[upper] + 0.5).clip(0, 1) - (below[lower] + 0.5).clip(0, 1))

    levels = [*eye.bright.values(), eye.bright["choroid"] * rng.uniform(0.6, 1.15)]
    signal = _stack_layers(np.array([*tops.values()]), np.array(levels), height)
    vessels = (_texture(rng, shape, rng.integers(1, 4)) * 1.5).clip(-1.5, 1)
    if rng.random() < 0.6:  # The choroid's vessels widen with depth.
        deep = (below["choroid"] * depth_um / rng.uniform(40, 150)).clip(0, 1)
        small, large = (_texture(rng, shape, rng.integers(*grains)) for grains in ((1, 3), (3, 5)))
        vessels = (1.5 * (small * (1.2 - deep) + large * deep)).clip(-2, 0.8)
    signal *= 1 + rng.uniform(0.08, 0.4) * vessels * between("choroid", "sclera")
    signal *= 1 + rng.uniform(0, 0.2) * _texture(rng, shape, 2) * between("tips", "bruch")
    signal *= 1 + rng.uniform(0, 0.1) * _texture(rng, shape, 2)
    depth = (below["capillaries"] * depth_um).clip(0)
    gain = eye.transmission.astype(np.float32).clip(0.05)
    signal *= np.exp(-depth / rng.uniform(150, 700) / gain) * np.where(depth > 0, gain, 1)
    if eye.cysts.any():
        fluid = (4 * (_texture(rng, shape, rng.integers(2, 5)) + 2 * eye.cysts - 1.6)).clip(0, 1)
        if rng.random() < 0.5:  # Large cysts stand side by side, with thin walls between them.
            walls = np.abs(eye.wave(rng.uniform(200, 700)) + 0.15 * _texture(rng, shape, 3))
            fluid *= (walls * rng.uniform(2, 6)).clip(0, 1)
        inside = between("inl", "elm") * (below["membrane"] > 2) * (eye.cysts > 0.15)
        signal += inside * (0.15 * eye.cysts - fluid * (signal + 0.15 * eye.cysts - 0.05))
    if eye.in_disc.any():
        sunk = below["membrane"][:, eye.in_disc]
        nerve = eye.bright["rnfl"][eye.in_disc] * (sunk + 0.5).clip(0, 1)
        nerve *= np.exp(-sunk.clip(0) * depth_um / rng.uniform(200, 700))
        signal[:, eye.in_disc] = nerve * (1 + 0.12 * _texture(rng, nerve.shape, 3))
    if rng.random() < (0.6 if eye.cysts.any() else 0.25):
        foci = (3 * (_texture(rng, shape, rng.integers(1, 3)) - rng.uniform(1.4, 2.6))).clip(0, 1)
        foci *= between("inl", rng.choice(["elm", "rpe", "capillaries"]))
        foci *= eye.bump(eye.fovea + rng.normal(0, 900), 1500, 4)
        signal += foci * (rng.uniform(0.95, 1.4) - signal)
        signal *= np.exp(-rng.uniform(0, 0.12) * (np.cumsum(foci, axis=0) - foci))
    shade = np.ones(shape[1], np.float32)
    for _ in range(rng.integers(0, 20 if eye.is_circle else 8)):
        radius = rng.uniform(20, 90) if rng.random() < 0.95 else rng.uniform(100, 400)
        shade *= 1 - rng.uniform(0.15, 0.85) * eye.bump(rng.choice(eye.x), radius, 4)
    signal *= 1 - (1 - shade) * (below["gcl"] * depth_um / 60).clip(0, 1)
    signal += _vitreous(eye, below["membrane"], depth_um) * (0.5 - below["membrane"]).clip(0, 1)
    signal *= (1 + rng.uniform(0, 0.12) * eye.wave(2500)).clip(0.3)
    if rng.random() < 0.3:
        dimmed = eye.bump(rng.choice([*eye.x[[0, -1]], rng.choice(eye.x)]), rng.uniform(200, 1800))
        signal *= 1 - rng.uniform(0.2, 0.8) * dimmed
    return signal


def _stack_layers(tops: Array, levels: Array, height: int) -> Array:
    """Draw layers of even brightness, sharing each edge between the two rows that it falls in."""
    width = tops.shape[1]
    edges = (tops + 0.5).clip(0, height)
    whole, steps = edges.astype(int), np.diff(levels, axis=0, prepend=0)
    cells, late = whole * width + np.arange(width), steps * (edges - whole)
    changes = np.bincount(
        np.r_[cells.ravel(), cells.ravel() + width],
        np.r_[(steps - late).ravel(), late.ravel()],
        (height + 2) * width,
    )
    return np.cumsum(changes.reshape(-1, width)[:height], axis=0, dtype=np.float32)


def _vitreous(eye: _Eye, below_surface: Array, depth_um: float) -> Array:
    """Return haze, floaters and a detached hyaloid."""
    rng, shape = eye.rng, below_surface.shape
    haze = min(rng.exponential(0.05), 0.22) * (1 + 0.5 * _texture(rng, shape, rng.integers(3, 6)))
    haze *= 1 + rng.uniform(0, 0.4) * _texture(rng, shape, 0)[0]
    if rng.random() < 0.25:
        haze += rng.uniform(0.1, 0.5) * (_texture(rng, shape, 1) - 2.3).clip(0, 1)
    if rng.random() < 0.4:
        gap = (rng.choice([25, 60, 200]) * (rng.uniform(0, 1.5) + eye.wave(2200))).clip(0)
        if rng.random() < 0.5:
            surface = -below_surface[0] * depth_um
            gap += (surface - ndimage.minimum_filter1d(surface, shape[1] // 5)).clip(0)
            gap += ndimage.uniform_filter1d(surface - gap, shape[1] // 8) - surface + gap
        offset = below_surface + (gap / depth_um).astype(np.float32)
        strength = rng.uniform(0.12, 0.6) * (1 + 0.3 * eye.wave(400))
        haze += strength * np.exp(-np.square(offset * depth_um / rng.uniform(5, 16)))
    return haze


def _mirror_image(eye: _Eye, signal: Array, surface: Array, depth_um: float) -> Array:
    """Hang an upside-down image of the retina in the vitreous, as a device's echo does."""
    rng, rows = eye.rng, np.arange(len(signal))[:, None]
    gap = rng.uniform(-20, 220) + rng.normal(0, 200) * eye.x / eye.length + 25 * eye.wave(3000)
    peaks = ndimage.minimum_filter1d(surface, len(surface) // 4)
    lowest = ndimage.gaussian_filter1d(peaks, len(surface) / 12) - gap / depth_um
    way = rng.choice([-1, 1])
    at = np.rint(surface[::way] + lowest - rows).astype(int).clip(0, len(signal) - 1)
    echo = rng.uniform(0.35, 1.1) * np.take_along_axis(signal[:, ::way], at, 0)
    return np.asarray(np.maximum(signal, echo))


def _opacities(eye: _Eye, signal: Array, surface: Array, depth_um: float) -> Array:
    """Add blood, a torn-off lid or a thick membrane above the retina, and its shadow."""
    rng, rows = eye.rng, np.arange(len(signal))[:, None]
    extent = eye.bump(rng.choice(eye.x), rng.uniform(150, 2500), 4)
    half = rng.uniform(10, 60) * extent * (1 + 0.3 * eye.wave(400)).clip(0.1) + 1e-3
    height = half + (rng.uniform(30, 250) * (1 + 0.4 * eye.wave(2000))).clip(20)
    body = ((half - np.abs((surface - rows) * depth_um - height)) / depth_um).clip(0, 1)
    body *= (1 + rng.uniform(0.1, 0.6) * _texture(rng, signal.shape, rng.integers(1, 4))).clip(0)
    shade = 1 - rng.uniform(0, 0.5) * extent
    return np.asarray(np.maximum(signal * shade, rng.uniform(0.3, 1) * body), np.float32)


def _displayed(rng: np.random.Generator, signal: Array) -> Array:
    """Add what a device and an export add: blur, speckle, a tone curve, wedges and writing."""
    height, width = shape = signal.shape
    # The optics blur the light before the display compresses it, which widens bright bands.
    power, blur = rng.uniform(1, 2.5), (rng.uniform(0.2, 0.8), rng.uniform(0.2, 0.6))
    signal = ndimage.gaussian_filter(signal.clip(0) ** power, blur) ** (1 / power)
    speckle = _texture(rng, shape, 0)
    signal *= 1 + rng.uniform(0.01, 0.11) * speckle + rng.uniform(0, 0.05) * _texture(rng, shape, 1)
    floor = rng.uniform(0, 0.2) if rng.random() < 0.75 else rng.uniform(0.2, 0.42)
    signal = (signal.clip(0) ** 3 + floor**3) ** (1 / 3) - floor
    signal = (signal / (1 - floor)).clip(0) ** rng.uniform(0.6, 1.7)
    signal += min(0.005 + rng.exponential(0.035), 0.18) * _texture(rng, shape, 0)
    if rng.random() < 0.15:
        signal[rng.integers(height)] += rng.uniform(0, 0.3)
    black = rng.uniform(-0.03, 0.35)
    gain = rng.uniform(0.5, 1.15) if rng.random() < 0.9 else rng.uniform(1.15, 1.7)
    pixels = black + signal * (1 - black) * gain
    rows, along = np.arange(height)[:, None], np.linspace(-1, 1, width)
    if rng.random() < 0.3:
        fill, slope = rng.choice([0, 1]), rng.normal(0, 14)
        first = (signal > 0.45).argmax(axis=0)
        margin = np.percentile(first - slope * along, 10) * rng.uniform(0, 0.9)
        pixels[rows < margin + slope * along] = fill
        pixels[rows > height - rng.uniform(-10, 15) + slope * along] = fill
    if rng.random() < 0.12:
        row, column = rng.choice([2, height - 12]), rng.integers(width - 30)
        pixels[row : row + rng.integers(1, 9), column : column + rng.integers(2, 30)] = 1
    return np.asarray(pixels.clip(0, 1) * 255, np.uint8)


def _texture(rng: np.random.Generator, shape: tuple[int, ...], grain: int | np.integer) -> Array:
    top, left = (rng.integers(_TEXTURE_SIDE - side + 1) for side in shape)
    return _noise(int(grain))[top : top + shape[0], left : left + shape[1]]


@cache
def _noise(grain: int) -> Array:
    white = np.random.default_rng(grain).standard_normal((_TEXTURE_SIDE,) * 2, np.float32)
    noise = ndimage.gaussian_filter(white, _GRAINS[grain])
    return np.asarray(noise / noise.std())
