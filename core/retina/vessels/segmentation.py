"""Vessel maps of photographs, angiograms and en face images, of either polarity."""

from functools import cache

import numpy as np
import torch
from scipy import ndimage
from skimage.morphology import skeletonize
from torch import nn

from ...base.app_folders import RESOURCES
from ...base.compute import best_device, has_bfloat16, one_thread
from ...base.types import Array, Mask
from ...geometry.pixels import scaled_size
from ...geometry.resampling import resize_image
from ..blanking.mask import retina_mask
from ..images.field import field_diameter, field_mask, vessel_channel
from .network import UNet, decode_network, normalise_contrast

SHIPPED_WEIGHTS = RESOURCES / "vessels.safetensors"
THRESHOLD = 0.35
_MARGIN = 16
_POLARITY_SIDE = 224
_MAX_PIXELS = 3_000_000


@cache
def shipped_network() -> UNet:
    """Return the network that comes with Registra, ready to run."""
    return prepare_for_inference(decode_network(SHIPPED_WEIGHTS.read_bytes()))


def prepare_for_inference(network: UNet) -> UNet:
    """Fuse a network's batch normalisation into its convolutions, and move it to the device."""
    for block in (*network.down, *network.up):
        assert isinstance(block, nn.Sequential)
        for index in (0, 3):
            block[index] = nn.utils.fuse_conv_bn_eval(block[index], block[index + 1])  # type: ignore[type-var,arg-type]
            block[index + 1] = nn.Identity()
    network.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


@torch.inference_mode()
def dark_vessels(image: Array, field: Mask, network: UNet) -> Array:
    """Return the probability of a dark vessel at each pixel of an (H, W) image, as it is scaled."""
    device = network.head.weight.device
    images, fields = (
        torch.from_numpy(np.array(layer, np.float32))[None, None].to(device)
        for layer in (image / (np.abs(image).max() + 1e-12), field)
    )
    rows, columns = box = _field_box(field, 2 ** (len(network.widths) - 1))
    inputs = normalise_contrast(images, fields)[..., rows, columns]
    inputs = inputs.contiguous(memory_format=torch.channels_last)
    with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
        logits = network(inputs)
    probability = np.zeros(field.shape, np.float32)
    probability[box] = logits.float().sigmoid()[0, 0].cpu().numpy() * field[box]
    return probability


def _field_box(field: Mask, cell: int) -> tuple[slice, ...]:
    """Return the field's box with a margin, on the network's grid. A border has no vessels."""
    spans = [np.flatnonzero(field.any(axis=axis) | ~field.any()) for axis in (1, 0)]
    return tuple(slice(max(s[0] - _MARGIN, 0) // cell * cell, s[-1] + _MARGIN) for s in spans)


def clarity(probability: Array) -> float:
    """Return the share of a map that is confidently vessel, to choose between rival maps."""
    return float(np.mean(np.maximum(2 * probability - 1, 0) ** 2))


def polarity(image: Array, field: Mask, network: UNet) -> int:
    """Return 1 if an image at working scale has dark vessels, and -1 if it has bright ones."""
    size = scaled_size(image.shape[::-1], min(1, max(0.6, _POLARITY_SIDE / max(image.shape))))
    small, inside = resize_image(image, size), resize_image(field, size) > 0.9
    # The middle of the field is enough to tell, and is much quicker.
    rows, columns = np.nonzero(inside) if inside.any() else ([0], [0])
    top, left = (max(int(np.mean(at)) - _POLARITY_SIDE * 5 // 8, 0) for at in (rows, columns))
    middle = np.s_[top : top + _POLARITY_SIDE * 5 // 4, left : left + _POLARITY_SIDE * 5 // 4]
    dark, bright = (
        _vessel_length(dark_vessels(sign * small[middle], inside[middle], network))
        for sign in (1, -1)
    )
    return 1 if dark >= bright else -1


def _vessel_length(probability: Array) -> float:
    """Return the length of confident, unbroken vessel. By area, a few eyelashes would win."""
    parts, _ = ndimage.label(skeletonize(probability > 0.5), np.ones((3, 3)))
    lengths = np.bincount(parts.ravel(), np.square(probability).ravel())[1:]
    return float(lengths @ np.minimum(lengths / 100, 1)) + clarity(probability)


def working_zoom(field: Mask, network: UNet, most: float = 1.37) -> float:
    """Return the zoom that brings a picture's vessels to the sizes that the network knows.

    A large picture is kept up to `most` times as large as a small one is made.
    """
    # A picture with no border is a crop, or a scanning laser's narrower field.
    least = (0.7 if field.mean() > 0.97 else 0.95) * network.field_px
    diameter = field_diameter(field)
    zoom = np.clip(diameter, least, most * least) / diameter
    return float(min(zoom, np.sqrt(_MAX_PIXELS / field.size)))


@one_thread()
def vessel_probability(pixels: Array, network: UNet) -> Array:
    """Return the probability of a vessel at each pixel of an (H, W) or (H, W, C) image.

    It averages the network over three scales, each mirrored differently.
    """
    grey, field = vessel_channel(pixels), field_mask(pixels)
    size = grey.shape[1], grey.shape[0]
    working = scaled_size(size, working_zoom(field, network))
    sign = polarity(resize_image(grey, working), resize_image(field, working) > 0.9, network)
    total = np.zeros(grey.shape, np.float32)
    least, most = (working_zoom(field, network, ratio) for ratio in (1, 1.65))
    zooms = np.geomspace(least, max(most, 1.35 * least), 3)
    for zoom, axes in zip(zooms, ((), (0,), (1,)), strict=True):
        scaled = scaled_size(size, zoom)
        image, inside = (
            np.flip(resize_image(layer, scaled), axes) for layer in (sign * grey, field)
        )
        total += resize_image(np.flip(dark_vessels(image, inside > 0.9, network), axes), size) / 3
    return total


def segment_vessels(pixels: Array, network: UNet | None = None) -> Mask:
    """Find the vessels in a retinal image, whether they are dark or bright.

    Parameters
    ----------
    pixels : ndarray, shape (H, W) or (H, W, C)
        A photograph, an angiogram or an en face image, from 0 to 1.
    network : UNet, optional
        The shipped network by default.

    Returns
    -------
    mask : ndarray of bool, shape (H, W)
        True on vessels. The border and burnt-in text are always False.

    References
    ----------
    .. [1] Ronneberger, Fischer and Brox, "U-Net: convolutional networks for biomedical image
       segmentation", MICCAI 2015.

    Examples
    --------
    >>> from skimage import data
    >>> mask = segment_vessels(data.retina()[300:1100:4, 100:900:4] / 255)
    >>> mask.shape, bool(0.05 < mask.mean() < 0.2)
    ((200, 200), True)
    """
    probability = vessel_probability(pixels, network or shipped_network())
    return (probability > THRESHOLD) & retina_mask(pixels)
