"""Synthetic captions, labels and frames on pieces of real retinas, to train the blanking on."""

import io
import string
from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from ...base.types import Array
from ...geometry.resampling import resize_image
from ..images.field import field_mask

SIDE = 160
_LARGEST_WHOLE_FIELD = 640  # closer up, a retina can be as flat as a bar
_LATIN_FONTS = "DejaVuS*[!y].ttf", "STIXGeneral*.ttf", "cm[rbts][1st]*10.ttf", "cm[rb]10.ttf"
_SCRIPTS = "АБВГДЕЖЗИКЛМНПРСТУФЦЧШЯабвгдежзиклмнп", "ΑΒΓΔΘΛΞΠΣαβγδεζηθλμξπ", "ابتجحدرسشصعفقكلمنهوي"
_INKS = (255, 255, 255), (255, 255, 255), (0, 0, 0), (255, 255, 0), (0, 255, 0), (200, 200, 200)

_Colour = tuple[int, ...]


class Captioner:
    """Draws scenes from uint8 RGB pictures of retinas that bear no text."""

    def __init__(self, pictures: Sequence[Array], rng: np.random.Generator) -> None:
        self._rng = rng
        self._sources = [
            (Image.fromarray(each), Image.fromarray(field_mask(each) * np.uint8(255)))
            for each in pictures
        ]
        folder = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
        self._fonts = sorted(font for pattern in _LATIN_FONTS for font in folder.glob(pattern))
        self._lines = [self._line() for _ in range(1500)]
        self._noise = rng.standard_normal((4 * SIDE, 4 * SIDE, 1), np.float32)

    def scene(self) -> tuple[Array, Array, Array, bool]:
        """Return a picture, its retina and its lines of text, and whether the retina is judged."""
        rng = self._rng
        picture, retina, diameter = self._retina()
        text = Image.new("L", picture.size)
        if rng.random() < 0.25:
            picture = Image.composite(picture, self._fill(picture), retina)
        for _ in range(rng.choice([0, 0, 0, 1, 1, 2, 3])):
            box = self._box()
            picture.paste(self._fill(picture).crop(box), box)
            retina.paste(0, box)
            text.paste(0, box)
            if rng.random() < 0.7:
                self._write(picture, text, rng.integers(box[:2], box[2:]) - (20, 6))
        if rng.random() < 0.15:
            self._draw_scan_lines(picture)
        for _ in range(rng.choice([0, 0, 1, 1, 2])):
            self._write(picture, text, rng.integers(-20, SIDE - 20, 2))
        layers = self._degrade(picture), np.asarray(retina), np.asarray(text)
        return *layers, diameter < _LARGEST_WHOLE_FIELD

    def _between(self, low: float, high: float) -> float:
        return float(np.exp(self._rng.uniform(np.log(low), np.log(high))))

    def _retina(self) -> tuple[Image.Image, Image.Image, float]:
        rng = self._rng
        source, field = self._sources[rng.integers(len(self._sources))]
        diameter = self._between(220, 560) if rng.random() < 0.6 else self._between(560, 1600)
        side = min(SIDE * source.width / diameter, *source.size)
        left, top = np.clip(rng.uniform(-0.1, 1.1, 2), 0, 1) * np.subtract(source.size, side)
        box = left, top, min(left + side, source.width), min(top + side, source.height)
        picture, retina = (
            each.resize((SIDE, SIDE), Image.Resampling.BILINEAR, box) for each in (source, field)
        )
        pixels, inside = np.asarray(picture, np.float32), np.asarray(retina) / 255
        if rng.random() < 0.3:
            pixels = self._add_lesions(pixels, inside)
        pixels = self._imitate_modality(pixels, inside)
        picture = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
        if rng.random() < 0.5:
            turn = Image.Transpose(int(rng.integers(7)))
            picture, retina = picture.transpose(turn), retina.transpose(turn)
        return picture, retina, diameter

    def _add_lesions(self, pixels: Array, retina: Array) -> Array:
        """Add clusters of bright or dark spots. Exudates must never be taken for letters."""
        rng = self._rng

        def blobs(cells: float) -> Array:
            return resize_image(rng.standard_normal((int(cells), int(cells))), (SIDE, SIDE))

        fineness = self._between(14, 90)
        level = blobs(fineness) + 0.6 * blobs(fineness / 2.3) + blobs(self._between(4, 14))
        spots = np.clip((level - rng.uniform(0.9, 2.2)) * self._between(0.7, 5), 0, 1) * retina
        tint = np.array([1, rng.uniform(0.7, 1.3), rng.uniform(0.1, 1)]) * rng.uniform(30, 150)
        return np.asarray(pixels + spots[..., None] * tint * rng.choice([1, 1, -0.6]), np.float32)

    def _imitate_modality(self, pixels: Array, retina: Array) -> Array:
        """Imitate infrared, angiograms, scanning lasers' colours, en face OCT and B-scans."""
        rng, inside = self._rng, retina[..., None].astype(np.float32)
        kind = rng.random()
        if kind < 0.45:
            gains = rng.uniform(0.7, 1.3, 3) if kind < 0.3 else rng.uniform(0, (1, 2, 1))
            pixels = pixels * (gains * self._between(0.6, 1.5)).astype(np.float32)
            return pixels + self._draw_noise() * self._between(0.2, 4) * inside
        grey = pixels @ rng.dirichlet((1, 3, 0.3)).astype(np.float32)[:, None]
        mean = (grey * inside).sum() / (inside.sum() + 1)
        spread = np.sqrt((np.square(grey - mean) * inside).sum() / (inside.sum() + 1)) + 3
        gain = float(rng.choice([1, 1, -1])) * self._between(10, 70) / spread
        grey = (grey - mean) * gain + rng.uniform(35, 180)
        if kind > 0.94:
            depth = np.arange(SIDE)[:, None] + 8 * np.sin(np.arange(SIDE) / rng.uniform(15, 90))
            layers = np.interp(depth, np.sort(rng.uniform(0, SIDE, 14)), rng.random(14) ** 2)
            grey = (10 + 220 * layers[..., None]) * (
                1 + self._draw_noise() * rng.uniform(0.05, 0.4)
            )
        elif kind > 0.85:
            grey = grey + self._draw_noise()[:, :1] * self._between(2, 15)
        return np.repeat((grey + self._draw_noise() * self._between(0.5, 22)) * inside, 3, axis=2)

    def _draw_noise(self) -> Array:
        top, left = self._rng.integers(3 * SIDE, size=2)
        noise = self._noise[top : top + SIDE, left : left + SIDE]
        if self._rng.random() < 0.4:
            return np.asarray(noise[: SIDE // 2, : SIDE // 2].repeat(2, 0).repeat(2, 1))
        return noise

    def _colour(self, picture: Image.Image) -> _Colour:
        rng = self._rng
        near = np.array(picture.getpixel(tuple(rng.integers(SIDE, size=2).tolist())))
        choices = [0] * 3, [255] * 3, [rng.integers(256)] * 3, rng.integers(256, size=3), near
        return tuple(int(level) for level in choices[rng.choice([0, 1, 2, 2, 3, 3, 4, 4])])

    def _fill(self, picture: Image.Image) -> Image.Image:
        """Return a flat colour or a gradient."""
        fill = Image.new("RGB", picture.size, self._colour(picture))
        if self._rng.random() < 0.7:
            return fill
        ramp = np.tile(np.linspace(0, self._rng.uniform(50, 255), SIDE), (SIDE, 1)).astype(np.uint8)
        blend = Image.fromarray(np.rot90(ramp, int(self._rng.integers(4))))
        return Image.composite(Image.new("RGB", picture.size, self._colour(picture)), fill, blend)

    def _box(self) -> tuple[int, int, int, int]:
        """Return a bar along a side, or a label anywhere."""
        rng = self._rng
        if rng.random() < 0.6:
            depth = int(self._between(6, 130))
            rest = SIDE - depth
            bars = (0, 0, SIDE, depth), (0, rest, SIDE, SIDE), (0, 0, depth, SIDE)
            return (*bars, (rest, 0, SIDE, SIDE))[rng.integers(4)]
        x, y = rng.integers(8, SIDE - 8, 2).tolist()
        wide, high = int(self._between(15, 90)), int(self._between(5, 35))
        return max(x - wide, 0), max(y - high, 0), min(x + wide, SIDE), min(y + high, SIDE)

    def _draw_scan_lines(self, picture: Image.Image) -> None:
        """Draw what devices put on a localizer. It is not text, and the retina under it is kept."""
        rng, pen = self._rng, ImageDraw.Draw(picture)
        ink, (x, y) = _INKS[rng.integers(len(_INKS))], rng.integers(SIDE, size=2).tolist()
        for step in range(rng.integers(1, 5)):
            at, radius = y + 17 * step, 35 * (step + 1)
            if x % 3:
                pen.line((0, at, SIDE, at) if x % 2 else (at, 0, at, SIDE), ink, 1 + y % 2)
            else:
                pen.circle((x, y), radius, None, ink, 1 + y % 2)

    def _write(self, picture: Image.Image, text: Image.Image, at: Array) -> None:
        rng = self._rng
        x, y = at.tolist()
        under = picture.getpixel((min(max(x + 20, 0), SIDE - 1), min(max(y + 6, 0), SIDE - 1)))
        ink: _Colour = _INKS[rng.integers(len(_INKS))]
        if rng.random() < 0.35:
            ink = self._colour(picture)
        while np.abs(np.subtract(ink, np.array(under))).mean() < 30:
            ink = self._colour(picture)
        shadow, opacity = rng.random() < 0.12, min(1, rng.uniform(0.45, 2.5))
        for _ in range(rng.choice([1, 1, 2, 3])):
            line = self._lines[rng.integers(len(self._lines))]
            if shadow:
                picture.paste((0, 0, 0), (x + 1, y + 1), line)
            picture.paste(ink, (x, y), Image.fromarray((np.asarray(line) * opacity).astype("u1")))
            text.paste(255, (x - 1, y - 1, x + line.width + 1, y + line.height + 1))
            y += int(line.height * rng.uniform(1.15, 1.8))

    def _line(self) -> Image.Image:
        """Return the ink of a line of nonsense, cropped to it."""
        rng, size = self._rng, int(self._between(7, 44))
        if rng.random() < 0.12:
            return self._ideographs(max(size, 11))
        path = self._fonts[rng.integers(len(self._fonts))]
        alphabets = [string.ascii_uppercase, string.ascii_lowercase] * 2 + [string.digits + "-./"]
        alphabets += _SCRIPTS if path.stem in ("DejaVuSans", "DejaVuSans-Bold") else ()
        words = [
            "".join(rng.choice(list(alphabets[rng.integers(len(alphabets))]), rng.integers(2, 9)))
            for _ in range(rng.integers(1, 4 if size < 24 else 2))
        ]
        line = str(rng.choice([" ", ", ", ": "])).join(w[0].upper() + w[1:] for w in words)
        font = ImageFont.truetype(path, size, layout_engine=ImageFont.Layout.BASIC)
        ink = Image.new("L", (size * (len(line) + 2), 2 * size))
        pen = ImageDraw.Draw(ink)
        pen.fontmode = "1" if rng.random() < 0.2 else "L"
        pen.text((size, 2), line, 255, ImageFont.load_default(size) if rng.random() < 0.2 else font)
        return ink.crop(ink.getbbox())

    def _ideographs(self, size: int) -> Image.Image:
        """Imitate Chinese, Japanese and Korean, for which no font is at hand."""
        rng, count = self._rng, int(self._rng.integers(2, 6))
        ink = Image.new("L", (56 * count, 48))
        pen, width = ImageDraw.Draw(ink), int(rng.integers(3, 6))
        for left in range(0, ink.width, 56):
            for stroke in range(rng.integers(4, 11)):
                a, b, c = rng.integers((0, 26, 2), (22, 48, 46)).tolist()
                strokes = (left + a, c, left + b, c), (left + c, a, left + c, b)
                pen.line((*strokes, (left + c, a, left + b, 47))[stroke % 5 // 2], 255, width)
        return ImageOps.scale(ink, size / 48)

    def _degrade(self, picture: Image.Image) -> Array:
        rng = self._rng
        if rng.random() < 0.25:
            picture = picture.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 0.9)))
        if rng.random() < 0.15:
            picture = picture.convert("L").convert("RGB")
        if rng.random() < 0.5:
            picture.save(content := io.BytesIO(), "JPEG", quality=int(rng.integers(35, 98)))
            picture = Image.open(content)
        if rng.random() < 0.15:
            noisy = np.asarray(picture) + self._draw_noise() * self._between(0.5, 4)
            return np.asarray(noisy.clip(0, 255), np.uint8)
        return np.asarray(picture)
