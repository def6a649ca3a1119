"""How well the fovea, the disc and the side are found, in pictures that were not trained on.

python -m benchmarks.retina_anatomy [test] [limits] [real] [cameras] [scans] [others]

`test` is the fifth of IDRiD kept for the figures, and `limits` the tenth on which limits are
chosen. `real` has other instruments' pictures, and draws them. `cameras` has
CHASE_DB1 and FIVES, `scans` the real OCTs, and `others` are no retinas.
Micrometres take each eye's disc to be 4.7 mm from its fovea.
"""

import math
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image, ImageDraw
from skimage import data
from skimage.transform import ProjectiveTransform

from registra.core.base.types import XY
from registra.core.data.registration import SPAN_UM, Anatomy
from registra.core.data.source import Source
from registra.core.io.images import Picture, list_images, open_image
from registra.core.io.oct import open_scan
from registra.core.project.eye import Eye
from registra.core.workflows.anatomy import find_in_picture
from registra.core.workflows.eyes import register

from .retina_anatomy_training import Photograph, list_photographs
from .retina_cases import DATA, OUT

_WRONG_UM = 600
_THUMBNAIL, _COLUMNS = 256, 6
_SHEET = 36
_HEIDELBERG = DATA / "formats" / "heidelberg"


def cut_cases(
    photograph: Photograph, rng: np.random.Generator
) -> Iterator[tuple[str, Picture, complex, complex]]:
    """Yield a photograph and crops of it, each with its kind, its fovea and its disc."""
    pixels = np.asarray(Image.open(photograph.path))
    fovea, disc = photograph.fovea, photograph.disc
    yield "Whole", Picture.of_array(pixels), fovea, disc
    yield "Red channel only", Picture.of_array(pixels[..., 0]), fovea, disc
    mm = abs(disc - fovea) * 1000 / SPAN_UM
    crops = {
        "6 mm about the fovea": (fovea + mm * complex(*rng.uniform(-0.7, 0.7, 2)), 6),
        "6 mm about the disc": (disc + mm * complex(*rng.uniform(-0.7, 0.7, 2)), 6),
        "4 mm with neither": (fovea + mm * complex(0, rng.choice((-3, 3))), 4),
    }
    for kind, (centre, side_mm) in crops.items():
        half = side_mm * mm / 2
        left, top = (max(round(at - half), 0) for at in (centre.real, centre.imag))
        crop = pixels[top : round(centre.imag + half), left : round(centre.real + half)]
        corner = complex(left, top)
        yield kind, Picture.of_array(crop), fovea - corner, disc - corner


def report_photographs(part: Literal["limits", "test"]) -> None:
    """Print the errors against IDRiD's own marks."""
    rng = np.random.default_rng(0)
    counts, errors = defaultdict[str, Counter[str]](Counter), defaultdict(list)
    for photograph in list_photographs(part):
        for kind, picture, fovea, disc in cut_cases(photograph, rng):
            found, pixel_um = find_in_picture(picture), SPAN_UM / abs(disc - fovea)
            faults = {}
            for name, place, truth in (("fovea", found.fovea, fovea), ("disc", found.disc, disc)):
                in_view = 0 <= truth.real < picture.size[0] and 0 <= truth.imag < picture.size[1]
                error = abs(complex(*place) - truth) * pixel_um if place else math.inf
                if in_view:
                    errors[kind, name].append(error)
                is_trusted = place is not None and (name == "disc" or found.status == "ok")
                faults[f"wrong {name}"] = is_trusted and error > _WRONG_UM
            side = "right" if disc.real > fovea.real else "left"
            faults["wrong side"] = found.side not in (side, None)
            given = {"fovea": found.fovea, "disc": found.disc, "side": found.side}
            facts = {"count": True, "ok": found.status == "ok", **given, **faults}
            counts[kind].update(name for name, holds in facts.items() if holds)
            for fault in filter(faults.get, faults):
                print(f"{photograph.path.name}, {kind}: {fault}", file=sys.stderr)
    names = ("count", "fovea", "ok", "wrong fovea", "disc", "wrong disc", "side", "wrong side")
    print(f"| IDRiD, {part} | {' | '.join(names)} | fovea, median µm | disc, median µm |")
    print("|---" * (len(names) + 3) + "|")
    for kind, count in counts.items():
        medians = (errors[kind, name] for name in ("fovea", "disc"))
        cells = [
            *(count[name] for name in names),
            *(f"{np.median(e):.0f}" if e else "" for e in medians),
        ]
        print(f"| {kind} | {' | '.join(map(str, cells))} |")
    print(f"\nWrong is over {_WRONG_UM} µm off, and for the fovea also `ok`. A miss is infinite.\n")


def report_real() -> None:
    """Draw what is found in the real pictures, and compare the two of each pair."""
    retina = DATA / "retina"
    paths = [path for path in sorted(retina.glob("*/*")) if path.suffix in (".png", ".jpg", ".tif")]
    pictures = {f"{path.parent.name[:4]}/{path.stem}": open_image(path) for path in paths}
    for name in ("Linescan_1", "Peripapillary_1", "circle"):
        if localizer := open_scan(Source(path=_HEIDELBERG / f"{name}.vol")).localizer:
            pictures[name] = localizer
    found = {name: find_in_picture(picture) for name, picture in pictures.items()}
    print(dict(Counter(each.status for each in found.values())), f"of {len(found)} real pictures.")
    thumbnails = [draw_thumbnail(name, pictures[name], found[name]) for name in found]
    for start in range(0, len(thumbnails), _SHEET):
        save_sheet(thumbnails[start : start + _SHEET], OUT / f"anatomy-{start // _SHEET + 1}.png")
    pairs = [
        (table, f"land/{table.stem}_source", f"land/{table.stem}_fundus")
        for table in sorted(retina.glob("landmark-pairs/*.csv"))
    ] + [
        (table, f"moda/{table.stem[:-6]}moving", f"moda/{table.stem[:-6]}fixed")
        for table in sorted(retina.glob("modalities/*.csv"))
    ]
    print(
        "\n| Pair | Statuses | Foveas apart, µm | Discs apart, µm | Sides |\n|---|---|---|---|---|"
    )
    for table, first, second in pairs:
        points = np.loadtxt(table, delimiter=",", skiprows=1)
        transform = ProjectiveTransform.from_estimate(points[:, :2], points[:, 2:])
        one, other = found[first].carry(transform), found[second]
        span = other.span_px or one.span_px
        apart = (_apart(one.fovea, other.fovea, span), _apart(one.disc, other.disc, span))
        statuses, sides = f"{one.status}, {other.status}", f"{one.side}, {other.side}"
        print(f"| {table.stem} | {statuses} | {' | '.join(apart)} | {sides} |")


def report_cameras() -> None:
    """Draw two other cameras' photographs, and hold the side against CHASE_DB1's file names."""
    for name in ("chase", "fives"):
        paths = list_images([DATA / "vessels" / name / "images"])
        pictures = {path.stem: open_image(path) for path in paths}
        found = {stem: find_in_picture(picture) for stem, picture in pictures.items()}
        counts = Counter[str](each.status for each in found.values())
        counts["disc"] = sum(each.disc is not None for each in found.values())
        for stem, each in found.items():
            if each.side and name == "chase":
                counts["side true" if each.side[0] == stem[-1].lower() else "side false"] += 1
        print(f"{name}, of {len(found)}: {dict(counts)}")
        thumbnails = [draw_thumbnail(stem, pictures[stem], found[stem]) for stem in found]
        save_sheet(thumbnails, OUT / f"anatomy-{name}.png")


def report_scans() -> None:
    """Register the real scans, and measure from their pits, which are model-labelled."""
    spectralis, macula = DATA / "retina" / "spectralis", DATA / "retina" / "macula-6mm"
    scans = [
        (spectralis / "bscans", spectralis / "localizer.png", (5.73, 4.29), (251, 72)),
        (macula / "bscans", macula / "angiogram.png", (6, 6), (191, 198)),
        (_HEIDELBERG / "Linescan_1.vol", None, None, (376, 0)),
    ]
    print("\n| Scan | Fovea | From the pit, µm | The picture's own | From the pit, µm |")
    print("|---" * 5 + "|")
    for path, photograph, scan_mm, pit in scans:
        fundus = Source(path=photograph) if photograph else None
        eye = register(Eye(id="eye", source=Source(path=path), fundus=fundus, scan_mm=scan_mm))
        assert eye.automatic and eye.automatic.in_photograph and eye.fundus_um
        fovea, seen, truth = eye.known_fovea, eye.automatic.in_photograph, eye.map([pit])[0]
        errors = [
            f"{math.dist(place, truth) * eye.fundus_um:.0f}" if place else ""
            for place in (fovea.place, seen.fovea)
        ]
        cells = f"{fovea.status}. {fovea.evidence}", errors[0], seen.status, errors[1]
        print(f"| {path.parent.name} | {' | '.join(cells)} |")


def report_others() -> None:
    """Count what is found in sections, cells, B-scans and everyday photographs."""
    folders = [*sorted(DATA.glob("sections/*/")), *sorted(DATA.glob("cells/*/images"))]
    folders += [*sorted(DATA.glob("retina/*/bscans")), DATA / "retina" / "layers" / "images"]
    pictures = {
        f"{folder.relative_to(DATA)}/{path.name}": open_image(path)
        for folder in folders
        if any(path.suffix in (".png", ".jpg", ".tif") for path in folder.iterdir())
        for path in list_images([folder])[:2]
    }
    everyday = "astronaut brick camera cell chelsea coffee coins grass gravel moon page rocket text"
    pictures |= {name: Picture.of_array(getattr(data, name)()) for name in everyday.split()}
    found = {name: find_in_picture(picture) for name, picture in pictures.items()}
    invented = {name: each for name, each in found.items() if each.fovea or each.disc}
    print(f"\nSomething was found in {len(invented)} of {len(found)} pictures that are no retina.")
    for name, each in invented.items():
        print(name, each)


def draw_thumbnail(name: str, picture: Picture, found: Anatomy) -> Image.Image:
    """Ring the disc in blue, and the fovea in green if it is `ok`, else in red."""
    pixels = np.uint8(255 * picture.read(max_side=_THUMBNAIL)[..., :3].squeeze())
    thumbnail = Image.fromarray(pixels).convert("RGB")
    pen, zoom = ImageDraw.Draw(thumbnail), thumbnail.width / picture.size[0]
    colours = "lime" if found.status == "ok" else "red", "cyan"
    for place, colour in zip((found.fovea, found.disc), colours, strict=True):
        if place:
            pen.circle([(at + 0.5) * zoom - 0.5 for at in place], 5, outline=colour, width=2)
    pen.text((2, 2), f"{name} {found.side or ''}", "yellow", font_size=14)
    return thumbnail


def save_sheet(thumbnails: list[Image.Image], path: Path) -> None:
    """Write thumbnails as one picture."""
    rows = math.ceil(len(thumbnails) / _COLUMNS)
    sheet = Image.new("RGB", (_COLUMNS * _THUMBNAIL, rows * _THUMBNAIL))
    for index, thumbnail in enumerate(thumbnails):
        sheet.paste(thumbnail, (index % _COLUMNS * _THUMBNAIL, index // _COLUMNS * _THUMBNAIL))
    path.parent.mkdir(parents=True, exist_ok=True)
    sheet.save(path)
    print(f"Drew {path}")


def _apart(one: XY | None, other: XY | None, span_px: float | None) -> str:
    return f"{math.dist(one, other) / span_px * SPAN_UM:.0f}" if one and other and span_px else ""


def main() -> None:
    reports = {
        "test": lambda: report_photographs("test"),
        "limits": lambda: report_photographs("limits"),
        "real": report_real,
        "cameras": report_cameras,
        "scans": report_scans,
        "others": report_others,
    }
    for name in sys.argv[1:] or ("test", "real", "cameras", "scans", "others"):
        reports[name]()


if __name__ == "__main__":
    main()
