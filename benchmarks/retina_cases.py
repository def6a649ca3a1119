"""The retinal test cases, written as files that `registra register` could be given."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image, ImageDraw

from registra.core.base.types import XY, Array, Points
from registra.core.data.source import Source
from registra.core.geometry.pixels import pixel_grid
from registra.core.geometry.resampling import interpolate_at
from registra.core.project.eye import Eye
from registra.core.retina.images.field import field_diameter, field_mask
from registra.core.retina.synthetic.simulation import KnownWarp, simulate_volume

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
OUT = Path(__file__).resolve().parent / "out" / "retina"
HELD_OUT_OF_HRF = ("13_*", "14_*", "15_*")
_FIELD_MM = {"hrf": 13.0, "fives": 14.5}  # 45 and 50 degrees, at 0.29 mm a degree
_LOCALIZER_UM = 9.0


@dataclass(frozen=True, eq=False)
class Case:
    """A scan, a photograph, and points whose true places are known.

    Attributes
    ----------
    unit
        Micrometres in a fundus pixel, or 1 if errors are in pixels.
    """

    name: str
    scan: Path
    fundus: Path
    sources: Points
    targets: Points
    unit: float = 1
    scan_mm: XY | None = None

    def eye(self, **settings: Any) -> Eye:
        """Return the case as an eye. It is not told the scan's size unless the settings do."""
        scan, fundus = Source(path=self.scan), Source(path=self.fundus)
        return Eye(id=self.name, source=scan, fundus=fundus, **settings)

    def reverse(self) -> "Case":
        """Return a pair of pictures the other way round."""
        return Case(f"{self.name}, reversed", self.fundus, self.scan, self.targets, self.sources)


def _pairs(path: Path) -> tuple[Points, Points]:
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    return table[:, :2], table[:, 2:]


def spectralis() -> Iterator[Case]:
    """Yield the real volume with its localizer, and with it mirrored, reduced and off centre."""
    folder = DATA / "retina" / "spectralis"
    sources, targets = _pairs(folder / "reference-points.csv")
    localizer = folder / "localizer.png"
    case = Case("spectralis", folder / "bscans", localizer, sources, targets, _LOCALIZER_UM)
    yield case
    image = Image.open(localizer).transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    size, corner = (image.width * 3 // 5, image.height * 3 // 5), (210, 40)
    canvas = Image.new("L", (520, 480))
    canvas.paste(image.resize(size, Image.Resampling.LANCZOS), corner)
    OUT.mkdir(parents=True, exist_ok=True)
    canvas.save(path := OUT / "moved-localizer.png")
    mirrored = targets * (-1, 1) + (image.width - 1, 0)
    moved = (mirrored + 0.5) * np.divide(size, image.size) - 0.5 + corner
    yield replace(case, name="spectralis, moved", fundus=path, targets=moved, unit=case.unit / 0.6)


def landmark_pairs() -> Iterator[Case]:
    """Yield the real angiograms and red-free images, each with its photograph."""
    for table in sorted((DATA / "retina" / "landmark-pairs").glob("*.csv")):
        source, fundus = (table.with_name(f"{table.stem}_{n}.png") for n in ("source", "fundus"))
        yield Case(table.stem, source, fundus, *_pairs(table))


def picture_pairs() -> Iterator[Case]:
    """Yield every real pair of 2D pictures. Those without reference points have none."""
    yield from landmark_pairs()
    folder = DATA / "retina"
    for table in sorted(folder.glob("modalities/*-points.csv")):
        name = table.stem.removesuffix("-points")
        moving, fixed = (table.with_name(f"{name}-{role}.png") for role in ("moving", "fixed"))
        yield Case(name, moving, fixed, *_pairs(table))
    for name, first, second, points in (
        ("oct-colour", "oct.png", "photo.png", "points.csv"),
        ("oct-colour", "macula-3mm.png", "photo.png", "macula-3mm.csv"),
        ("widefield", "5-macula-6mm.png", "5-colour.jpg", "5-macula-6mm.csv"),
        ("widefield", "1-angiogram.jpg", "1-colour.jpg", None),
        ("hazy", "query.jpg", "refer.jpg", None),
        ("disc-and-macula", "disc.tif", "macula.tif", None),
    ):
        known = _pairs(folder / name / points) if points else (np.empty((0, 2)),) * 2
        yield Case(
            f"{name}/{Path(first).stem}", folder / name / first, folder / name / second, *known
        )


def macula(count: int = 4) -> Iterator[Case]:
    """Yield the real 6 mm volume with its own angiogram under known warps."""
    folder = DATA / "retina" / "macula-6mm"
    angiogram = np.asarray(Image.open(folder / "angiogram.png"), np.float32)
    for seed in range(count):
        rng = np.random.default_rng(seed)
        extent = rng.uniform(330, 390, 2) * (1, (-1) ** seed)
        turn = rng.uniform(-10, 10)
        warp = KnownWarp.random((520, 520), (200, 200), tuple(1.55 * extent), turn, rng, jump=0)
        OUT.mkdir(parents=True, exist_ok=True)
        path = OUT / f"angiogram-{seed}.png"
        Image.fromarray(
            interpolate_at(angiogram, warp(pixel_grid((520, 520))), 0).astype("u1")
        ).save(path)
        targets = pixel_grid((520, 520), (40, 40)).reshape(-1, 2)
        within = (np.abs(warp(targets) - 199.5) < 200).all(axis=1)
        unit = 15 * 1.55 * float(np.sqrt(abs(extent.prod()))) / 520
        yield Case(
            f"macula-{seed}", folder / "bscans", path, warp(targets)[within], targets[within], unit
        )


def held_out_photographs() -> list[Path]:
    """Return the labelled photographs that the shipped network was not trained on."""
    hrf, fives = (DATA / "vessels" / name / "images" for name in ("hrf", "fives"))
    return sorted(p for name in HELD_OUT_OF_HRF for p in hrf.glob(name)) + sorted(fives.iterdir())


@dataclass(frozen=True)
class Protocol:
    """How a scan is simulated. `offset` is the most that it is off centre, in fields."""

    name: str = "standard"
    scan_mm: XY = (6, 6)
    rows: int = 128
    depth: int = 96
    degrees: float = 8
    offset: float = 0.06
    flips: bool = True
    bend: float = 0.008
    jump: float = 0.02
    speckle: float = 0.6
    blank_rows: int = 0
    lost_rows: int = 0
    lettered: bool = False


def simulated(photograph: Path, protocol: Protocol, seed: int) -> Case:
    """Draw a synthetic volume from a photograph's labels, with a smooth warp and a saccade."""
    rng = np.random.default_rng(seed)
    image = Image.open(photograph)
    label = np.asarray(Image.open(photograph.parents[1] / "labels" / f"{photograph.stem}.png"))
    field = field_mask(np.asarray(image, np.float32))
    diameter = field_diameter(field)
    unit = 1000 * _FIELD_MM[photograph.parents[1].name] / diameter
    centre = np.divide(image.size, 2) + rng.uniform(-1, 1, 2) * protocol.offset * diameter
    extent = np.multiply(protocol.scan_mm, 1000 / unit) * rng.uniform(0.97, 1.03, 2)
    extent[1] *= rng.choice([-1, 1]) if protocol.flips else 1
    size, turn = (512, protocol.rows), rng.uniform(-1, 1) * protocol.degrees
    warp = KnownWarp.random(
        size, tuple(centre), tuple(extent), turn, rng, protocol.bend, protocol.jump
    )
    volume = simulate_volume(label.astype(np.float32), warp, protocol.depth, rng, protocol.speckle)
    rows = np.arange(protocol.rows)
    volume[rng.choice(rows, protocol.blank_rows, replace=False)] = 0
    rows = np.delete(
        rows, rng.integers(10, max(protocol.rows - 15, 11)) + np.arange(protocol.lost_rows)
    )
    OUT.mkdir(parents=True, exist_ok=True)
    scan = OUT / f"{protocol.name}-{photograph.stem}.tif"
    tifffile.imwrite(scan, volume[rows], photometric="minisblack")
    if protocol.lettered:
        for y in (0.01, 0.5, 0.95):
            text = "SYNTHETIC 0001  OD  45°  12:30"
            ImageDraw.Draw(image).text(
                (10, y * image.height), text, "white", font_size=diameter / 30
            )
        image.save(photograph := scan.with_suffix(".jpg"), quality=90)
    sources: Array = pixel_grid((512, len(rows)), (32, len(rows))).reshape(-1, 2)
    targets = warp(np.column_stack([sources[:, 0], rows[sources[:, 1].astype(int)]]))
    seen = interpolate_at(field, targets, 0) > 0.5
    return Case(scan.stem, scan, photograph, sources[seen], targets[seen], unit, protocol.scan_mm)


def standard() -> Iterator[Case]:
    """Yield a 6 mm, 128 x 512 scan for each held-out photograph."""
    for seed, photograph in enumerate(held_out_photographs()):
        yield simulated(photograph, Protocol(), seed)


VARIANTS = (
    Protocol("3 mm", scan_mm=(3, 3), offset=0.15),
    Protocol("12 mm", scan_mm=(12, 12), rows=256, jump=0.01),
    Protocol("9 x 4.5 mm", scan_mm=(9, 4.5), rows=61),
    Protocol("25 B-scans", rows=25, jump=0),
    Protocol("49 B-scans", rows=49),
    Protocol("512 B-scans", rows=512),
    Protocol("any turn, far off centre", degrees=180, offset=0.3),
    Protocol("large saccade", jump=0.05),
    Protocol("blank and lost B-scans", blank_rows=10, lost_rows=4),
    Protocol("burnt-in text", lettered=True),
    Protocol("strong warp", bend=0.02),
)


def varied(protocol: Protocol, count: int = 6) -> Iterator[Case]:
    """Yield scans made to one of the `VARIANTS`, spread over the held-out photographs."""
    photographs, number = held_out_photographs(), VARIANTS.index(protocol)
    for seed in range(count):
        photograph = photographs[(number + seed * len(photographs) // count) % len(photographs)]
        yield simulated(photograph, protocol, 100 * (number + 1) + seed)


def mismatched() -> Iterator[tuple[str, Case]]:
    """Yield pairs that must not be `ok`, by kind."""
    pairs = [case for case in landmark_pairs() if case.name not in ("34", "38", "86")]
    for first, second in zip(pairs, pairs[1:] + pairs[:1], strict=True):
        yield "real, another person", replace(first, fundus=second.fundus)
    volumes = next(spectralis()), next(macula())
    for volume, other in zip(volumes, volumes[::-1], strict=True):
        for fundus in (other.fundus, *(case.fundus for case in pairs[:2])):
            yield "real, another person", replace(volume, fundus=fundus)
    named = {case.name: case for case in picture_pairs()}
    for one, another in (
        ("octa112", "octa118"),
        ("octa124", "oct-colour/oct"),
        ("faf048", "faf086"),
        ("hazy/query", "oct-colour/oct"),
        ("oct-colour/macula-3mm", "hazy/query"),
        ("widefield/5-macula-6mm", "widefield/1-angiogram"),
        ("widefield/1-angiogram", "widefield/5-macula-6mm"),
    ):
        yield "real, another person", replace(named[one], fundus=named[another].fundus)
    chase = DATA / "vessels" / "chase" / "images"
    for left in sorted(chase.glob("*L.jpg"))[:8]:
        right = left.with_name(left.name.replace("L.", "R."))
        yield "real, the fellow eye", replace(pairs[0], name=left.stem, scan=left, fundus=right)
    photographs = held_out_photographs()
    for seed, protocol in enumerate((Protocol(), Protocol(), *VARIANTS[:5]) * 2):
        case = simulated(photographs[2 * seed], replace(protocol, name="other"), 2000 + seed)
        yield "synthetic, another person", replace(case, fundus=photographs[2 * seed - 3])
    warp = KnownWarp.random((512, 128), (0, 0), (1, 1), 0, np.random.default_rng(0))
    blank = simulate_volume(np.zeros((8, 8)), warp, 96, np.random.default_rng(0))
    for name, volume_ in (("no vessels", blank), ("black", 0 * blank)):
        tifffile.imwrite(path := OUT / f"{name}.tif", volume_, photometric="minisblack")
        yield "blank scan", replace(pairs[0], name=name, scan=path)
