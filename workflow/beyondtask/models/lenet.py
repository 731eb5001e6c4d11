"""LeNet-5 (LeCun et al., 1998): three convolutions, here with ReLU and max-pooling."""

from torch import nn


def body(channels: int) -> tuple[nn.Module, int]:
    """The network up to its features, and their number. Images are resized to its 32x32."""
    network = nn.Sequential(
        nn.Upsample(32, mode="bilinear"),
        *(nn.Conv2d(channels, 6, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 120, 5), nn.ReLU(), nn.Flatten()),
        *(nn.Linear(120, 84), nn.ReLU()),
    )
    return network, 84
