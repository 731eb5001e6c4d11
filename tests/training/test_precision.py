import pytest
import torch
from torch import nn

from beyondtask.pipeline.spec import TaskSpec
from beyondtask.training import devices
from tests.support import project
from tests.training.support import work

CPU = torch.device("cpu")


@pytest.mark.parametrize(
    ("settings", "has_it", "small", "expected"),
    [
        ({"data": {"size": 32}}, True, False, "bfloat16"),
        ({"data": {"size": 32}}, False, False, "float32"),
        ({"data": {"size": 32}}, True, True, "float32"),
        ({"data": {"size": 1}}, True, False, "float32"),
        ({"data": {"size": 8}, "backbone": {}, "input_size": None}, True, False, "bfloat16"),
        ({"backbone": {}, "features": {"input_size": 16}}, True, False, "float32"),
    ],
)
def test_auto_follows_the_processor_where_that_pays(settings, has_it, small, expected, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_it})
    (own := work(precision="auto")).task = TaskSpec("run", "", "", settings)
    assert devices.choose_precision(own, CPU, small=small).name == own.precision == expected


def test_on_a_cpu_a_users_code_and_its_rivals_stay_in_float32(mine):
    mine("def spread(features, labels): return 1")
    for scores, expected in (([], "auto"), (["mine:spread"], "float32")):
        assert {
            job.spec.compute["precision"] for job in project(scores=scores).jobs("all") if job.tasks
        } == {expected}


@pytest.mark.parametrize("kernel", [3, 7])
@pytest.mark.parametrize("channels", [8, 16, 64])
def test_a_strided_convolution_of_one_pixel_has_the_right_gradient(channels, kernel):
    torch.manual_seed(0)
    layer = devices.place(nn.Conv2d(channels, 64, kernel, 2, kernel // 2), CPU)
    x, found = torch.randn(12, channels, 1, 1), []
    for name in ("float32", "bfloat16"):
        layer.zero_grad()
        with devices.Precision(CPU, name)():
            layer(x).float().square().sum().backward()
        found.append(layer.weight.grad)
    assert (found[1] - found[0]).norm() < 0.02 * found[0].norm()
