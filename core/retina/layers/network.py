"""A small U-Net that says, for each A-scan, at which depth each boundary lies, if at any."""

from functools import cache
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ...base.types import Array

WEIGHTS = Path(__file__).parents[3] / "resources" / "layers.safetensors"
_COARSEST_STEP = 16


class _Block(nn.Module):
    def __init__(
        self, inputs: int, outputs: int, side: int = 3, stride: int = 1, dilation: int = 1
    ) -> None:
        super().__init__()
        padding = dilation * (side - 1) // 2
        self.conv = nn.Conv2d(inputs, outputs, side, stride, padding, dilation, bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(outputs)

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu_(self.norm(self.conv(features)))


class BoundaryNet(nn.Module):
    """Takes (n, 1, rows, columns), both multiples of 16, to logits as (n, 2, rows, columns)."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [
                _Block(1, 16, 6, 2),
                nn.Sequential(_Block(16, 32, stride=2), _Block(32, 32)),
                nn.Sequential(_Block(32, 48, stride=2), _Block(48, 48)),
                _Block(48, 64, stride=2),
            ]
        )
        self.context = nn.ModuleList([_Block(64, 64), _Block(64, 64, dilation=2)])
        self.narrow = nn.ModuleList(nn.Conv2d(*pair, 1) for pair in ((64, 48), (48, 32), (32, 16)))
        self.up = nn.ModuleList(_Block(width, width) for width in (48, 32, 16))
        self.head = nn.Conv2d(16, 8, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        skips = []
        for level in self.down:
            skips.append(features := level(features))
        for block in self.context:
            features = features + block(features)
        for narrow, block, skip in zip(self.narrow, self.up, skips[-2::-1], strict=True):
            features = block(skip + functional.interpolate(narrow(features), scale_factor=2))
        return functional.pixel_shuffle(self.head(features), 2)


def log_chances(logits: Tensor) -> Tensor:
    """Normalise each column over its rows and one more, which stands for "not in this A-scan"."""
    return functional.log_softmax(functional.pad(logits.float(), (0, 0, 0, 1), value=4), dim=2)


def predict(bscans: Array) -> Array:
    """Return each boundary's log chance at each pixel of normalised B-scans: (n, 2, rows, x)."""
    rows = bscans.shape[1]
    padded = np.pad(bscans, ((0, 0), (0, -rows % _COARSEST_STEP), (0, 0)))
    with torch.inference_mode():
        batch = torch.from_numpy(padded)[:, None].contiguous(memory_format=torch.channels_last)
        return log_chances(_trained()(batch)[:, :, :rows].contiguous())[:, :, :rows].numpy()


@cache
def _trained() -> BoundaryNet:
    network = BoundaryNet()
    network.load_state_dict(load_file(WEIGHTS))
    for block in [*network.eval().modules()]:
        if isinstance(block, _Block) and isinstance(block.norm, nn.BatchNorm2d):
            block.conv, block.norm = fuse_conv_bn_eval(block.conv, block.norm), nn.Identity()
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]
