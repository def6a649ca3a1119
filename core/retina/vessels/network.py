"""The vessel U-Net, the normalisation of its input, and its weight files."""

import hashlib
import json
from collections.abc import Sequence
from itertools import pairwise

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

_MAX_WIDTH = 2048


class UNet(nn.Module):
    """A U-Net that gives the logit of a dark vessel at each pixel of a normalised image.

    Attributes
    ----------
    widths
        The channels at each level, from full resolution down.
    field_px
        The diameter to which a photograph's field is resized for this network.
    name
        What a project records of it: a hash of the weights that were loaded.
    """

    name = ""

    def __init__(self, widths: Sequence[int], field_px: int) -> None:
        super().__init__()
        self.widths = tuple(widths)
        self.field_px = field_px
        self.down = nn.ModuleList(_block(a, b) for a, b in pairwise((1, *widths)))
        rising = list(pairwise(reversed(widths)))
        self.narrow = nn.ModuleList(nn.Conv2d(a, b, 1) for a, b in rising)
        self.up = nn.ModuleList(_block(2 * b, b) for _, b in rising)
        self.head = nn.Conv2d(widths[0], 1, 1)

    def forward(self, images: Tensor) -> Tensor:
        height, width = images.shape[-2:]
        multiple = 2 ** (len(self.widths) - 1)
        x = functional.pad(images, (0, -width % multiple, 0, -height % multiple))
        skips: list[Tensor] = []
        for block in self.down:
            x = block(_max_pool(x) if skips else x)
            skips.append(x)
        for narrow, block, skip in zip(self.narrow, self.up, skips[-2::-1], strict=True):
            assert isinstance(block, nn.Sequential)
            first, *rest = block
            assert isinstance(first, nn.Conv2d)
            x = _convolve_joined(first, narrow(x), skip)
            for layer in rest:
                x = layer(x)
        logits: Tensor = self.head(x)[..., :height, :width]
        return logits


def _convolve_joined(convolution: nn.Conv2d, coarse: Tensor, fine: Tensor) -> Tensor:
    """Convolve `coarse`, with its pixels doubled, and `fine` as if their channels were joined.

    A doubled pixel meets two taps at once, so their sum does as well, in a quarter less time.
    """
    for_coarse, for_fine = convolution.weight.chunk(2, dim=1)
    taps = functional.pad(for_coarse, (1, 1, 1, 1))
    taps = taps[..., 1:, :] + taps[..., :-1, :]
    taps = (taps[..., 1:] + taps[..., :-1]).flip(2, 3).transpose(0, 1)
    taps, for_fine = (w.contiguous(memory_format=torch.channels_last) for w in (taps, for_fine))
    total = functional.conv2d(fine, for_fine, convolution.bias, padding=1)
    return total.add_(functional.conv_transpose2d(coarse, taps, stride=2, padding=1))


def _max_pool(x: Tensor) -> Tensor:
    """Pool by the maximum. `max_pool2d` is slower, since it also notes where each one was."""
    x = torch.maximum(x[..., ::2, :], x[..., 1::2, :])
    return torch.maximum(x[..., ::2], x[..., 1::2])


def _block(inputs: int, outputs: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for channels in (inputs, outputs):
        convolution = nn.Conv2d(channels, outputs, 3, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


def normalise_contrast(images: Tensor, fields: Tensor) -> Tensor:
    """Remove lighting and contrast from (N, 1, H, W) images, and zero them outside their fields."""

    def local_mean(values: Tensor, cell: int) -> Tensor:
        sums = functional.avg_pool2d(torch.cat([values * fields, fields], 1), cell, ceil_mode=True)
        for _ in range(2):
            sums = functional.avg_pool2d(functional.pad(sums, (1, 1, 1, 1)), 3, 1)
        means = sums[:, :1] / (sums[:, 1:] + 1e-6)
        return functional.interpolate(means, values.shape[-2:], mode="bilinear")

    detail = (images - local_mean(images, 10)) * fields
    area = fields.sum((2, 3), keepdim=True) + 1
    overall = detail.abs().sum((2, 3), keepdim=True) / area
    return torch.asinh(detail / (1.4 * local_mean(detail.abs(), 24) + 0.6 * overall + 1e-5))


def encode_network(network: UNet) -> bytes:
    """Return a network's weights and shape as a safetensors file."""
    shape = json.dumps({"widths": network.widths, "field_px": network.field_px})
    tensors = {name: value.cpu().contiguous() for name, value in network.state_dict().items()}
    return safetensors.torch.save(tensors, metadata={"vessel_unet": shape})


def decode_network(content: bytes) -> UNet:
    """Return the network that `encode_network` stored."""
    tensors = safetensors.torch.load(content)
    # The library gives the metadata only of files on disk. It follows the header's length.
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    shape = json.loads(header["__metadata__"]["vessel_unet"])
    widths, field_px = shape["widths"], int(shape["field_px"])
    if len(widths) > 8 or max(widths) > _MAX_WIDTH or not 32 <= field_px <= 4096:
        raise ValueError(shape)
    network = UNet(widths, field_px)
    network.load_state_dict(tensors)
    network.name = f"vessels {hashlib.sha256(content).hexdigest()[:12]}"
    return network.eval()
