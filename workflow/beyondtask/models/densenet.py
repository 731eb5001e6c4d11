"""A bottleneck DenseNet (Huang et al., 2017) for small images: a 3x3 stem and no max-pool."""

from torch import nn
from torchvision.models import DenseNet

GROWTH, BLOCKS = 12, (6, 12, 24, 16)


def body(channels: int, bare_stem: bool = False) -> tuple[nn.Module, int]:
    """The network up to its features, and their number.

    With `bare_stem` it is the author's: the stem is a convolution alone, and every convolution
    starts as torch's do, where torchvision's start 2.45 times larger.
    """
    network = DenseNet(GROWTH, BLOCKS, num_init_features=2 * GROWTH)
    dim = network.classifier.in_features
    network.features.conv0 = nn.Conv2d(channels, 2 * GROWTH, 3, padding=1, bias=False)
    network.features.pool0 = network.classifier = nn.Identity()
    if bare_stem:
        network.features.norm0 = network.features.relu0 = nn.Identity()
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d):
                layer.reset_parameters()
    return network, dim
