"""The network that finds the fovea and the disc, its input, and its weights as bytes."""

from itertools import pairwise

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

FOVEA, DISC, RIGHT_EYE, LOG_SPAN = range(4)
"""The output channels. The span is the distance from the disc to the fovea."""
STRIDE = 2
"""Input pixels to an output cell."""
MULTIPLE = 16
"""An input's sides must be multiples of this."""
USUAL_SPAN_PX = 56.0
"""The span at which `LOG_SPAN` is zero."""
_WIDTHS = (16, 32, 64, 96)


class AnatomyNetwork(nn.Module):
    """A U-Net from (N, 3, H, W) `network_input` to (N, 4, H / 2, W / 2) maps.

    The fovea's and the disc's maps hold the log odds of each cell against "not in view".
    """

    def __init__(self) -> None:
        super().__init__()
        first, deepest = _WIDTHS[0], _WIDTHS[-1]
        self.down = nn.ModuleList([_layer(3, first, halves=True)])
        self.down.extend(
            nn.Sequential(_layer(a, b, halves=True), _layer(b, b)) for a, b in pairwise(_WIDTHS)
        )
        self.context = nn.ModuleList(_layer(deepest, deepest, dilation=step) for step in (2, 1))
        rising = list(pairwise(reversed(_WIDTHS)))
        self.narrow = nn.ModuleList(nn.Conv2d(a, b, 1) for a, b in rising)
        self.up = nn.ModuleList(_layer(b, b) for _, b in rising)
        self.places = nn.Conv2d(first, 2, 1)
        self.layout = nn.Conv2d(deepest, 4, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        x = inputs.contiguous(memory_format=torch.channels_last)
        skips = []
        for block in self.down:
            x = block(x)
            skips.append(x)
        for block in self.context:
            x = x + block(x)
        layout = self.layout(x).float().contiguous()
        for narrow, block, skip in zip(self.narrow, self.up, skips[-2::-1], strict=True):
            x = block(functional.interpolate(narrow(x), scale_factor=2.0) + skip)
        layout = functional.interpolate(layout, x.shape[-2:], mode="bilinear")
        # The gain and the offset start training near even odds of "not in view".
        places = 3 * (self.places(x).float() + layout[:, :2]) - 9
        return torch.cat([places, layout[:, 2:]], 1)


def _layer(inputs: int, outputs: int, halves: bool = False, dilation: int = 1) -> nn.Sequential:
    # An even kernel keeps a halved grid centred on the one before it.
    kernel, stride = (4, 2) if halves else (3, 1)
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, dilation, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def network_input(images: Tensor, fields: Tensor, vessels: Tensor) -> Tensor:
    """Stack (N, 1, H, W) layers for the network, with lighting and contrast evened out."""
    sums = functional.avg_pool2d(torch.cat([images * fields, fields], 1), 8)
    for _ in range(2):
        sums = functional.avg_pool2d(functional.pad(sums, (2, 2, 2, 2)), 5, 1)
    light = sums[:, :1] / (sums[:, 1:] + 1e-6)
    detail = (images - functional.interpolate(light, images.shape[-2:], mode="bilinear")) * fields
    area = fields.sum((2, 3), keepdim=True) + 1
    detail = detail / (2 * detail.abs().sum((2, 3), keepdim=True) / area + 1e-5)
    return torch.cat([detail / (1 + detail.abs() / 3), 3 * vessels * fields, fields - 1], 1)


def log_chances(maps: Tensor) -> tuple[Tensor, Tensor]:
    """Return the (N, 2, h, w) log chance of each cell, and the (N, 2) one of "not in view"."""
    odds = maps[:, [FOVEA, DISC]]
    total = functional.softplus(odds.flatten(2).logsumexp(2))
    return odds - total[..., None, None], -total


def encode_weights(network: AnatomyNetwork) -> bytes:
    """Return a network's weights in the safetensors format, at half precision."""
    return safetensors.torch.save(
        {
            name: (value.half() if value.dim() > 1 else value).contiguous()
            for name, value in network.state_dict().items()
        }
    )


def decode_weights(weights: bytes) -> AnatomyNetwork:
    """Return the network that `encode_weights` saved, ready to run."""
    with torch.device("meta"):
        network = AnatomyNetwork()
    network.load_state_dict(safetensors.torch.load(weights), assign=True)
    return network.float().eval()
