"""Any of timm's architectures, with new weights."""

from typing import Any

import timm
from torch import nn


def body(channels: int, name: str, size: int, options: dict[str, Any]) -> tuple[nn.Module, int]:
    config = timm.get_pretrained_cfg(name)
    if config and config.fixed_input_size:
        options = {"img_size": size} | options
    network: Any = timm.create_model(name, num_classes=0, in_chans=channels, **options)
    return network, getattr(network, "head_hidden_size", network.num_features)
