"""How much real retina the blanking keeps, and how much synthetic lettering gets past it.

python -m benchmarks.retina_blanking [develop|check] [SHEET_FOLDER]
python -m benchmarks.retina_blanking train OUT SECONDS RATE SEED [START_FROM]

The captions are drawn here, on whole pictures, and not by the code that draws the training scenes.
"""

import io
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from matplotlib.font_manager import FontProperties, findfont
from PIL import Image, ImageDraw, ImageFont, ImageOps
from safetensors.torch import load_file, save_file

from registra.core.base.types import Array, Mask
from registra.core.retina.blanking.mask import blank, retina_mask
from registra.core.retina.blanking.network import BlankingNetwork
from registra.core.retina.blanking.training import train_blanking
from registra.core.retina.images.field import field_mask

from .retina_cases import DATA

KINDS = (
    "bar", "gradient bar", "bar over the field", "label", "text at the edge", "text on the retina",
    "screenshot",
)  # fmt: skip
_TRAINED_ON = {"vessels/chase": 2, "vessels/hrf": 2, "vessels/rossa": 5, "anatomy": 2}
_NAMES = (
    "DOE, JANE  1951-02-03",
    "Müller, Hans  ID 004711",
    "Иванова Мария OD",
    "Li Wei",
    "o'neil p",
)
_BARS = "#1040c0", "#808080", "#d3d3d3", "white", "black", "#c8601e", "#206040", "#303030"
_FAMILIES = "DejaVu Sans", "DejaVu Sans Mono", "DejaVu Serif", "STIXGeneral"
_TILE = 300


def captioned(picture: Array, kind: str, rng: np.random.Generator) -> tuple[Array, Mask, Mask]:
    """Return uint8 RGB with a name on it, the name's ink, and the retina that is still in view."""
    image, field = Image.fromarray(picture), Image.fromarray(field_mask(picture))
    line = _line(image.width, rng)
    colour, turned = str(rng.choice(_BARS)), rng.random() < 0.25
    if turned:
        image, field = (each.transpose(Image.Transpose.ROTATE_90) for each in (image, field))
    height = int(line.height * rng.uniform(1.3, 3))
    at_top = rng.random() < 0.5
    if kind in ("bar", "gradient bar", "screenshot"):
        sides = rng.integers(8, image.width // 2, 2) * (kind == "screenshot")
        borders = int(sides[0]), height * at_top, int(sides[1]), height * (not at_top)
        image, field = ImageOps.expand(image, borders, colour), ImageOps.expand(field, borders)
    x = int(rng.integers(3, max(image.width - line.width, 4)))
    top = 0 if at_top else image.height - height
    if kind in ("label", "text at the edge"):
        x = int(rng.choice([3, max(image.width - line.width - 3, 3)]))
        top += int(rng.choice([0, 0.15]) * image.height) * (1 if at_top else -1)
    elif kind == "text on the retina":
        top = int(rng.uniform(0.25, 0.7) * image.height)
    if not kind.startswith("text"):
        ends = (x - 6, x + line.width + 6) if kind == "label" else (0, image.width)
        box = ends[0], top, ends[1], top + height
        bar = Image.new("RGB", (ends[1] - ends[0], height), colour)
        if kind == "gradient bar":
            ramp = Image.linear_gradient("L").rotate(90 * int(rng.integers(4))).resize(bar.size)
            bar = Image.composite(bar, Image.new("RGB", bar.size, "#6080a0"), ramp)
        image.paste(bar, box)
        field.paste(0, box)
    y = top + (height - line.height) // 2
    under = np.mean(np.asarray(image.crop((x, y, x + line.width, y + line.height))))
    inks = ["black", "navy"] if under > 140 else ["white", "white", "yellow", "lime", "#d0d0d0"]
    image.paste(str(rng.choice(inks)), (x, y), line)
    ink = Image.new("L", image.size)
    ink.paste(line, (x, y))
    if rng.random() < 0.6:
        image.save(content := io.BytesIO(), "JPEG", quality=int(rng.integers(50, 95)))
        image = Image.open(content)
    layers = np.asarray(image), np.asarray(ink) > 100, np.asarray(field)
    pixels, lettering, retina = (np.rot90(layer, -turned) for layer in layers)
    return pixels, lettering, retina


def _line(width: int, rng: np.random.Generator) -> Image.Image:
    size = np.exp(rng.uniform(np.log(max(9, width / 110)), np.log(max(width / 15, 12))))
    style = FontProperties(family=rng.choice(_FAMILIES), weight=str(rng.choice(["normal", "bold"])))
    font, name = ImageFont.truetype(findfont(style), size), str(rng.choice(_NAMES))
    line = Image.new("L", (width - 6, int(2 * size)))
    ImageDraw.Draw(line).text((2, 2), name, 255, font)
    return line.crop(line.getbbox())


def _training_files() -> list[Path]:
    folders = _TRAINED_ON.items()
    return [
        path for name, step in folders for path in sorted(DATA.glob(f"{name}/images/*"))[::step]
    ]


def _sets(which: str) -> dict[str, list[Path]]:
    if which == "develop":
        trained = set(_training_files())
        return {
            name: [path for path in sorted(DATA.glob(f"{name}/images/*")) if path not in trained]
            for name in (*_TRAINED_ON, "vessels/fives")
        }
    sets = defaultdict(list)
    for path in sorted(DATA.glob("retina/*/*")):
        if path.suffix in (".png", ".jpg", ".tif") and "mask" not in path.name:
            folder = path.parent.name
            many = folder in ("landmark-pairs", "modalities", "widefield")
            sets[f"retina/{folder}" if many else "retina, the rest"].append(path)
    return sets


def _read(path: Path, max_side: int = 1600) -> Array:
    image = Image.open(path).convert("RGB")
    image.thumbnail((max_side, max_side), Image.Resampling.BILINEAR)
    return np.asarray(image)


def _save_sheet(cases: list[tuple[float, Image.Image]], path: Path) -> None:
    sheet = Image.new("RGB", (6 * _TILE, 4 * _TILE), "grey")
    for index, (_, tile) in enumerate(sorted(cases, key=lambda case: -case[0])[:24]):
        sheet.paste(tile, (index % 6 * _TILE, index // 6 * _TILE))
    sheet.save(path)


def _tile(picture: Array, kept: Mask) -> Image.Image:
    """Tint what is blanked blue, so that a sheet shows what was there."""
    image = Image.fromarray(picture)
    tinted = Image.blend(image, Image.new("RGB", image.size, "blue"), 0.5)
    return ImageOps.contain(Image.composite(image, tinted, Image.fromarray(kept)), (296, 296))


def _measure(which: str, sheets: Path | None) -> None:
    rng, lost, leaked = np.random.default_rng(1), [], []
    by_kind: dict[str, list[tuple[float, float]]] = defaultdict(list)
    print("| Real pictures | Count | Field kept: mean | Least |\n|---|---|---|---|")
    for name, paths in _sets(which).items():
        shares = []
        for number, path in enumerate(paths):
            picture = _read(path)
            kept = retina_mask(picture)
            shares.append(kept[field_mask(picture)].mean())
            lost += [(-shares[-1], _tile(picture, kept))] if sheets else []
            for _ in range(3 if which == "check" else number % (1 + len(paths) // 40) == 0):
                kind = KINDS[sum(len(cases) for cases in by_kind.values()) % len(KINDS)]
                pixels, ink, retina = captioned(picture, kind, rng)
                kept = retina_mask(pixels)
                by_kind[kind].append((blank(ink, kept).sum() / ink.sum(), kept[retina].mean()))
                leaked += [(by_kind[kind][-1][0], _tile(pixels, kept))] if sheets else []
        print(f"| {name} | {len(paths)} | {np.mean(shares):.1%} | {min(shares):.1%} |")
    print("\n| Synthetic caption | Count | Ink left | Names with over 5% left | Field kept |")
    print("|---|---|---|---|---|")
    for kind, cases in by_kind.items():
        left, field = np.transpose(cases)
        cells = len(cases), f"{left.mean():.2%}", (left > 0.05).sum(), f"{field.mean():.1%}"
        print(f"| {kind} | {' | '.join(map(str, cells))} |")
    if sheets:
        _save_sheet(lost, sheets / f"{which}-most-lost.png")
        _save_sheet(leaked, sheets / f"{which}-most-leaked.png")


def main() -> None:
    job, *rest = sys.argv[1:] or ["check"]
    if job != "train":
        _measure(job, Path(rest[0]) if rest else None)
        return
    out, seconds, rate, seed, *start = rest
    pictures = [_read(path, 1000) for path in _training_files()]
    torch.manual_seed(int(seed))
    network = BlankingNetwork()
    if start:
        network.load_state_dict(load_file(start[0]))
    losses = train_blanking(network, pictures, float(seconds), float(rate), int(seed))
    save_file({name: value.contiguous() for name, value in network.state_dict().items()}, out)
    print(
        f"{len(losses)} steps. The last tenth's loss: {np.mean(losses[-len(losses) // 10 :]):.3f}"
    )


if __name__ == "__main__":
    main()
