"""The ResNet-12 of few-shot learning: four blocks of three convolutions, each then max-pooled."""

from itertools import pairwise

from torch import Tensor, nn

SLOPE = 0.1


def _convolution(narrow: int, wide: int, side: int) -> nn.Sequential:
    convolution = nn.Conv2d(narrow, wide, side, padding=side // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(wide))


class _Block(nn.Module):
    def __init__(self, narrow: int, wide: int) -> None:
        super().__init__()
        self.shortcut = _convolution(narrow, wide, 1)
        self.residual = nn.Sequential(
            *(_convolution(narrow, wide, 3), nn.LeakyReLU(SLOPE, inplace=True)),
            *(_convolution(wide, wide, 3), nn.LeakyReLU(SLOPE, inplace=True)),
            _convolution(wide, wide, 3),
        )
        self.finish = nn.Sequential(nn.MaxPool2d(2, ceil_mode=True), nn.LeakyReLU(SLOPE))

    def forward(self, x: Tensor) -> Tensor:
        return self.finish(self.residual(x) + self.shortcut(x))


def body(channels: int, width: int = 64) -> tuple[nn.Module, int]:
    """The network up to its features, and their number: 640 at the usual width."""
    widths = (channels, width, 5 * width // 2, 5 * width, 10 * width)
    blocks = (_Block(*pair) for pair in pairwise(widths))
    return nn.Sequential(*blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten()), widths[-1]
