"""ImageNet networks with their early layers frozen. They need the `backbones` extra."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from .networks import POSES

# timm's name, the first layer that is trained, and the width of the last.
BACKBONES = {
    "VGG16": ("vgg16.tv_in1k", "24", 512),
    "VGG19": ("vgg19.tv_in1k", "28", 512),
    "InceptionV3": ("inception_v3.tv_in1k", "Mixed_7a", 2048),
    "DenseNet": ("densenet121.tv_in1k", "denseblock4", 1024),
}


@dataclass(frozen=True)
class Backbone:
    """A network cut in two, so that the frozen part need see each image only once."""

    frozen: nn.Module
    trained: nn.Module
    pretrained: bool


class _AsColour(nn.Module):
    def __init__(self, mean: tuple[float, ...], deviation: tuple[float, ...]) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.tensor([mean, deviation])[..., None, None])

    def forward(self, images: Tensor) -> Tensor:
        colour = (images - self.scale[0]) / self.scale[1]
        return colour.contiguous(memory_format=torch.channels_last)


def load_backbone(title: str) -> Backbone:
    """Load one of BACKBONES, with random weights if ImageNet's can't be downloaded."""
    import timm

    name, first_trained, width = BACKBONES[title]
    try:
        model, pretrained = timm.create_model(name, pretrained=True), True
    except (OSError, RuntimeError):
        model, pretrained = timm.create_model(name, pretrained=False), False
    named = dict(getattr(model, "features", model).named_children())
    layers = [named[key] for key in named if key not in ("global_pool", "head_drop", "fc")]
    split = list(named).index(first_trained)
    colour = _AsColour(model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
    output = nn.Linear(width, len(POSES))
    nn.init.zeros_(output.weight)
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.BatchNorm1d(width), output]
    frozen = nn.Sequential(colour, *layers[:split]).requires_grad_(False)
    return Backbone(frozen, nn.Sequential(*layers[split:], *head), pretrained)
