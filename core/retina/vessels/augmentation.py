"""Training patches: crops of labelled images, made to imitate other cameras and modalities."""

import io
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

from ...base.types import Array, Mask
from ...geometry.resampling import resize_image
from ..images.field import field_diameter, field_mask, vessel_channel
from ..synthetic.simulation import smooth_noise

_ANGIOGRAM_SHARE_OF_FIELD = 0.45  # a 6 mm angiogram against the 13 mm of a photograph


@dataclass(frozen=True)
class TrainingImage:
    """A training image, with dark vessels.

    Attributes
    ----------
    layers
        Red, green, label and field. CMYK is Pillow's one mode with four independent channels.
    field_px
        The pixels that a photograph's whole field would span at this image's scale.
    """

    layers: Image.Image
    field_px: float

    @classmethod
    def of(cls, pixels: Array, label: Mask) -> Self:
        """Prepare an (H, W, C) image in 0-1, of either polarity."""
        field = field_mask(pixels)
        red, green = pixels[..., 0], vessel_channel(pixels)
        beside = ndimage.maximum_filter(label, 7) & ~label & field
        if label.any() and beside.any() and green[label].mean() > green[beside].mean():
            red, green = 1 - red, 1 - green
        layers = (np.stack([red, green, label, field], axis=2) * 255).round().astype(np.uint8)
        share = _ANGIOGRAM_SHARE_OF_FIELD if field.all() else 1
        return cls(Image.fromarray(layers, "CMYK"), field_diameter(field) / share)

    def crop(self, side: int, field_px: float, rng: Generator, spread: float = 0.36) -> Array:
        """Return a turned and flipped (4, side, side) crop, at a field diameter of `field_px`."""
        outer = int(side * 1.42) + 2
        half = outer * self.field_px / field_px * np.exp(rng.uniform(-0.1, 0.1, 2)) / 2
        centre = (0.5 + rng.uniform(-spread, spread, 2)) * self.layers.size
        left, top, right, bottom = (int(v) for v in (*(centre - half), *(centre + half)))
        patch = self.layers.crop((left, top, right, bottom))
        patch = patch.resize((outer, outer), Image.Resampling.BICUBIC)
        turn = rng.uniform(0, 360) if rng.random() < 0.5 else 90 * int(rng.integers(4))
        margin = (outer - side) // 2
        turned = np.asarray(patch.rotate(turn, Image.Resampling.BICUBIC))
        layers = turned[margin : margin + side, margin : margin + side][:, :: rng.choice([-1, 1])]
        return np.moveaxis(layers, 2, 0).astype(np.float32) / 255


def augment(layers: Array, rng: Generator) -> Array:
    """Return a crop's image, label and field, as another camera or an OCT might show them."""
    red, green, label, field = layers
    label = _strengthen_thin_vessels(label)
    kind = rng.random()
    if kind < 0.2:
        image = _imitate_bscans(_add_lesions(_shadows(label, rng), rng), 0.12, rng)
        field = np.ones_like(field)
    else:
        # Infrared pictures resemble the red channel: faint vessels over a visible choroid.
        image = green + (red - green) * (rng.uniform(0, 0.9) if rng.random() < 0.25 else 0)
        image = image / max(float(np.median(image[::4, ::4])), float(image.mean()), 0.02)
        image = _imitate_camera(image, label, rng)
        if kind < 0.3:
            image = _imitate_bscans(image, 0.05, rng)
    if rng.random() < 0.15:  # a border that the field mask missed
        field = np.ones_like(field)
    if rng.random() < 0.05:  # bright vessels are not reported, which is what reveals the polarity
        image, label = -image, np.zeros_like(label)
    return np.stack([image, label, field > 0.5]).astype(np.float32)


def _strengthen_thin_vessels(label: Array) -> Array:
    """Give a vessel under a pixel wide nearly a whole one, as a person tracing it would."""
    strengthened: Array = label / np.maximum(ndimage.maximum_filter(label, 3), 0.62)
    return strengthened


def _log_uniform(low: float, high: float, rng: Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _imitate_camera(image: Array, label: Array, rng: Generator) -> Array:
    shape = image.shape
    if rng.random() < 0.2:  # the light reflex along wide vessels
        core = np.maximum(ndimage.gaussian_filter(label, rng.uniform(1.5, 3)) - 0.7, 0) / 0.3
        image = image * (1 + rng.uniform(0.05, 0.25) * core**2)
    if rng.random() < 0.15:  # dye fills the vessels far more than it does the tissue
        image = image * (1 - rng.uniform(0.05, 0.4) * ndimage.gaussian_filter(label, 0.7))
    if rng.random() < 0.3:
        image = _add_lesions(image, rng)
    if rng.random() < 0.12:
        image = image * (1 + rng.uniform(0.02, 0.12) * _choroid(shape, rng))
    if rng.random() < 0.3:
        image = image * (
            1 + _log_uniform(0.005, 0.04, rng) * smooth_noise(shape, rng.uniform(2, 8), rng)
        )
    image = image * np.exp(rng.uniform(0, 0.12) * smooth_noise(shape, 60, rng))
    image = np.maximum(image, 1e-3) ** _log_uniform(0.6, 1.6, rng)
    optics = rng.random()
    if optics < 0.3:
        image = ndimage.gaussian_filter(image, _log_uniform(0.4, 2.6, rng))
    elif optics < 0.45:
        image = image + rng.uniform(0.3, 1.5) * (image - ndimage.gaussian_filter(image, 1.5))
    noise = smooth_noise(shape, rng.uniform(1, 1.7), rng)
    image = image + _log_uniform(0.001, 0.024, rng) * noise
    levels = rng.uniform(30, 200)
    if rng.random() < 0.15:
        return _compress(image, min(levels, 250 / image.max()), int(rng.integers(50, 95)))
    quantised: Array = np.round(image * levels) / levels
    return quantised


def _choroid(shape: tuple[int, ...], rng: Generator) -> Array:
    """Draw the broad bright vessels that show through a pale or short-sighted fundus."""
    bands = np.exp(-np.square(smooth_noise(shape, rng.uniform(10, 26), rng) / 0.5))
    return np.asarray(ndimage.gaussian_filter(bands, 1.2))


def _compress(image: Array, levels: float, quality: int) -> Array:
    """Return an image as a JPEG file would hold it, with `levels` grey values to the unit."""
    stored = io.BytesIO()
    grey = (image * levels).round().clip(0, 255).astype(np.uint8)
    Image.fromarray(grey).save(stored, "JPEG", quality=quality)
    return np.asarray(Image.open(stored), np.float32) / levels


def _add_lesions(image: Array, rng: Generator) -> Array:
    """Add haemorrhages, exudates, drusen and atrophy: patches that are not vessels."""
    for _ in range(rng.integers(1, 3)):
        blob_px = _log_uniform(3, 40, rng)
        relief = smooth_noise(image.shape, blob_px, rng) + 0.3 * smooth_noise(
            image.shape, blob_px / 3, rng
        )
        relief += 0.6 * smooth_noise(image.shape, 60, rng)
        patches = np.clip((relief - rng.uniform(0.9, 2)) * rng.uniform(1, 6), 0, 1)
        image = image * (1 + patches * rng.uniform(-0.45, 0.6))
    return image


def _shadows(label: Array, rng: Generator) -> Array:
    """Draw a structural projection: vessels' shadows, deeper the wider, over mottled tissue."""
    shape = label.shape
    shadow = ndimage.gaussian_filter(label, rng.uniform(0.6, 1.8))
    depth = rng.uniform(0.15, 0.6) * np.exp(0.25 * smooth_noise(shape, 25, rng))
    tissue = sum(
        _log_uniform(0.01, 0.07, rng) * smooth_noise(shape, g, rng) for g in (3, 7, 16, 50)
    )
    image: Array = np.exp(tissue - depth * shadow)
    return image


def _imitate_bscans(image: Array, speckle: float, rng: Generator) -> Array:
    """Keep only some rows, as B-scans with their own gain and speckle, and fill in between."""
    height, width = image.shape
    gap = 1 if rng.random() < 0.3 else _log_uniform(1, 4, rng)
    gap = rng.uniform(4, 17) if rng.random() < 0.35 else gap
    count = max(round(height / gap), 2)
    rows = image[((np.arange(count) + 0.5) * height / count).astype(int)]
    rows = rows * (1 + _log_uniform(0.02, 0.5, rng) * speckle * rng.standard_normal((count, 1)))
    rows = rows * (1 + _log_uniform(0.1, 1, rng) * speckle * rng.standard_normal(rows.shape))
    return resize_image(rows, (width, height))
