import os
import subprocess
import sys

import pytest
import torch
from torch.nn.functional import conv2d

from beyondtask.models import resnet12
from beyondtask.models.resnet import small_resnet18

BACKWARD_PASSES = """
import torch
from beyondtask.models.resnet import small_resnet18

torch.set_num_threads(1)
for width in range(1, 18):
    model = small_resnet18(1, width).to(memory_format=torch.channels_last)
    for side in (7, 8, 28, 84):
        model(torch.rand(16, 1, side, side)).sum().backward()
"""


@pytest.mark.slow
@pytest.mark.parametrize("instructions", ["AVX2", "ALL"])
def test_narrow_networks_train_whatever_the_width_of_the_processors_vectors(instructions):
    if instructions == "ALL" and torch.backends.cpu.get_cpu_capability() == "AVX2":
        pytest.skip("this processor has nothing wider than AVX2")
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": instructions}
    subprocess.run(
        [sys.executable, "-c", BACKWARD_PASSES], env=environment, check=True, timeout=120
    )


def test_a_narrow_shortcut_is_still_a_strided_projection():
    projection = small_resnet18(3, width=4)[5].downsample[0]
    (weight,) = projection.parameters()
    for side in (7, 8):
        inputs = torch.randn(2, 4, side, side, generator=torch.Generator().manual_seed(0))
        torch.testing.assert_close(projection(inputs), conv2d(inputs, weight, stride=2))


def test_resnet12_has_its_published_size():
    network, dim = resnet12.body(3)
    assert sum(weight.numel() for weight in network.parameters()) == 12_424_320
    assert network(torch.zeros(2, 3, 84, 84)).shape == (2, dim) == (2, 640)
