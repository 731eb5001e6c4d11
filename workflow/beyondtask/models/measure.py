"""The process that weighs one of timm's networks for planning, which cannot afford to load timm.

python -m beyondtask.models.measure '{"name": "resnet50", "channels": 3, "size": 64, "options": {}}'
"""

import json
import sys
from typing import Any

import timm
import torch
from torch.utils.flop_counter import FlopCounterMode

from beyondtask.models.from_timm import body


def measured(name: str, channels: int, size: int | None, options: dict[str, Any]) -> dict[str, Any]:
    """Without a `size`, at that of its checkpoint. No weight is allocated."""
    config = timm.get_pretrained_cfg(name)
    size = size or (config.input_size[-1] if config else 224)
    with torch.device("meta"), torch.no_grad():
        network = body(channels, name, size, options)[0].eval()
        with FlopCounterMode(display=False) as counter:
            network(torch.zeros(1, channels, size, size))
    megabytes = sum(tensor.nbytes for tensor in network.state_dict().values()) / 1e6
    return {"gflop": counter.get_total_flops() / 1e9, "weights_mb": megabytes}


if __name__ == "__main__":
    print(json.dumps(measured(**json.loads(sys.argv[1]))))
