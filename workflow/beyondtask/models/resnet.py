"""ResNet-18 (He et al., 2016) for small images: a 3x3 stem and no max-pool."""

from torch import nn
from torchvision.models.resnet import BasicBlock


def _halving_projection(narrow: int, wide: int) -> nn.Module:
    if narrow >= 16:
        return nn.Conv2d(narrow, wide, 1, 2, bias=False)
    # The same function. In torch 2.14 to 2.16, oneDNN's backward pass of a strided 1x1 convolution,
    # stored channels last, corrupts memory on fewer channels than a vector holds: 16 with AVX-512.
    return nn.Sequential(nn.AvgPool2d(1, 2), nn.Conv2d(narrow, wide, 1, bias=False))


def small_resnet18(channels: int, width: int = 64) -> nn.Sequential:
    """Images (batch, channels, height, width) to features (batch, 8 * `width`)."""
    layers: list[nn.Module] = [
        nn.Conv2d(channels, width, 3, padding=1, bias=False),
        nn.BatchNorm2d(width),
        nn.ReLU(inplace=True),
        BasicBlock(width, width),
        BasicBlock(width, width),
    ]
    for narrow in (width, 2 * width, 4 * width):
        wide = 2 * narrow
        shortcut = nn.Sequential(_halving_projection(narrow, wide), nn.BatchNorm2d(wide))
        layers += [BasicBlock(narrow, wide, stride=2, downsample=shortcut), BasicBlock(wide, wide)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())


def body(channels: int, width: int = 64) -> tuple[nn.Sequential, int]:
    return small_resnet18(channels, width), 8 * width
