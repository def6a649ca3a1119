"""The network that tells retina from what a camera or a viewer drew, and finds lines of text."""

from functools import cache

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...base.app_folders import RESOURCES
from ...base.compute import has_bfloat16, one_thread
from ...base.types import Array

SHIPPED_WEIGHTS = RESOURCES / "blanking.safetensors"
CELL = 4
"""The side, in pixels, of the square for which the network gives one answer."""

_COARSEST_CELL = 16


class BlankingNetwork(nn.Module):
    """Gives the logits of retina and of text for each cell of (N, 3, H, W) pictures from 0 to 1."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(_layer(4, 16, 2), _layer(16, 32, 2), _layer(32, 32))
        self.middle = nn.Sequential(_layer(32, 48, 2), _layer(48, 48))
        self.coarse = nn.Sequential(
            _layer(48, 48, 2), _layer(48, 48, dilation=2), _layer(48, 48, dilation=3)
        )
        self.middle_up = nn.Sequential(_layer(48, 32))
        self.fine_up = nn.Sequential(_layer(32, 16), nn.Conv2d(16, 2, 1))

    def forward(self, pictures: Tensor) -> Tensor:
        # Faint noise is what tells a retina from a bar of the same colour, so it is amplified.
        grey = functional.pad(pictures.mean(1, keepdim=True), (1, 1, 1, 1), "replicate")
        around = grey[..., :-2, 1:-1] + grey[..., 2:, 1:-1] + grey[..., 1:-1, :-2]
        noise = 4 * grey[..., 1:-1, 1:-1] - around - grey[..., 1:-1, 2:]
        inputs = torch.cat([4 * pictures - 2, 2 * functional.softsign(25 * noise)], 1)
        fine = self.fine(inputs.contiguous(memory_format=torch.channels_last))
        middle = self.middle(fine)
        middle = self.middle_up(middle + _upsample(self.coarse(middle)))
        logits: Tensor = self.fine_up(fine + _upsample(middle))
        return logits


def _layer(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    # An even kernel keeps a halved grid centred on the cells that it stands for.
    side = 4 if stride == 2 else 3
    convolution = nn.Conv2d(inputs, outputs, side, stride, dilation, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _upsample(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


@cache
def _shipped_network() -> BlankingNetwork:
    network = BlankingNetwork().eval()
    network.load_state_dict(safetensors.torch.load_file(SHIPPED_WEIGHTS))
    for layer in list(network.modules()):
        if isinstance(layer, nn.Sequential) and isinstance(layer[-1], nn.ReLU):
            layer[0] = nn.utils.fuse_conv_bn_eval(layer[0], layer[1])  # type: ignore[type-var,arg-type]
            layer[1] = nn.Identity()
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


@one_thread()
@torch.inference_mode()
def retina_and_text(picture: Array) -> tuple[Array, Array]:
    """Return the probabilities of retina and of text in each cell of a uint8 RGB picture."""
    height, width = picture.shape[:2]
    padding = (0, -height % _COARSEST_CELL), (0, -width % _COARSEST_CELL), (0, 0)
    padded = (
        torch.from_numpy(np.pad(picture, padding, "symmetric")).permute(2, 0, 1)[None].contiguous()
    )
    with torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16(padded.device)):
        cells = _shipped_network()(padded / 255)[0].float().sigmoid().numpy()
    retina, text = cells[:, : -(-height // CELL), : -(-width // CELL)]
    return retina, text
