from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import load_file
from torch.utils.flop_counter import FlopCounterMode

from beyondtask.errors import InputError
from beyondtask.models.backbone import Backbone
from beyondtask.models.plan import SIZES, small_resnet18_gflop
from beyondtask.models.resnet import small_resnet18
from tests.support import TINY_MODEL, complete, project, random_weights


def features_task(backbone, **experiment):
    planned = project(backbones=[backbone], **experiment)
    return planned, planned.runs("all")[0].inputs["features"]


def fetched(backbone):
    planned, features = features_task(backbone)
    return complete(planned, features.inputs["backbone"])


@pytest.mark.parametrize("model", [TINY_MODEL, "resnet10t.c3_in1k"])
def test_features_are_timms_own_under_the_checkpoints_normalisation(model, device):
    """The two checkpoints have different statistics. The reference has batch norm frozen."""
    top = {"compute": {"device": device}}
    planned, task = features_task(random_weights(model=model), input_size=32, top=top)
    features = np.load(complete(planned, task).file("test_features.npy"))
    images = np.load(task.inputs["data"].folder / "test_images.npy")
    network = timm.create_model(model, checkpoint_path="tiny.safetensors").eval()
    network.reset_classifier(0)
    config = timm.data.resolve_model_data_config(network)
    transform = timm.data.create_transform(**config | {"input_size": (3, 32, 32), "crop_pct": 1})
    for row in (0, 77, 199):
        expected = network(transform(Image.fromarray(images[row, 0]).convert("RGB"))[None])[0]
        assert torch.dist(expected, torch.tensor(features[row])) < 0.03 * expected.norm()


def test_no_backbone_gives_the_pixels_and_their_statistics():
    planned, task = features_task("none")
    stored = complete(planned, task)
    pixels = np.load(task.inputs["data"].folder / "train_images.npy").reshape(160, 64) / 255
    np.testing.assert_allclose(np.load(stored.file("train_features.npy")), pixels, atol=1e-7)
    mean, scale = np.load(stored.file("standardisation.npy"))
    np.testing.assert_allclose(mean, pixels.mean(0), atol=1e-6)
    np.testing.assert_allclose(scale, pixels.std(0).clip(0.01 * pixels.std(0).mean()), atol=1e-6)


def test_a_transformer_takes_a_lower_input_size():
    backbone = Backbone.fetched(fetched(random_weights(model="test_vit.r160_in1k")), input_size=32)
    assert backbone.network.pos_embed.shape[1] == 1 + 2 * 2
    assert backbone(torch.rand(3, 1, 8, 8)).shape == (3, 64)


def test_an_input_size_that_a_backbone_cannot_take_is_named():
    with pytest.raises(InputError, match=r"cannot take images of 8 pixels.*`input_size`.*160"):
        Backbone.fetched(fetched(random_weights(model="test_vit.r160_in1k")), input_size=8)


def test_a_torch_checkpoint_gives_the_same_weights():
    expected = fetched(random_weights()).record["files"]
    state = {f"module.{key}": value for key, value in load_file("tiny.safetensors").items()}
    torch.save({"state_dict": state, "epoch": 3}, "tiny.pth")
    assert fetched({"model": TINY_MODEL, "weights": "tiny.pth"}).record["files"] == expected


def test_weights_are_identified_by_content_not_path():
    def folder(*arguments, **options):
        return features_task(random_weights(*arguments, **options))[1].folder

    assert folder("a.safetensors") == folder("b.safetensors") != folder("a.safetensors", seed=1)


def test_weights_of_another_model_or_half_a_file_are_refused():
    backbone = random_weights(model="test_vit.r160_in1k") | {"model": TINY_MODEL}
    with pytest.raises(InputError, match=r"tiny\.safetensors does not hold weights of test_resnet"):
        fetched(backbone)
    Path("tiny.safetensors").write_bytes(Path("tiny.safetensors").read_bytes()[:999])
    with pytest.raises(InputError, match="does not hold weights"):
        fetched(backbone)


def test_a_misspelt_backbone_is_answered_with_the_nearest():
    with pytest.raises(InputError, match=r"nearest valid choice is 'resnet18\.a1_in1k'"):
        fetched("resnet18.a1_in1kk")


def test_a_hub_that_fails_is_answered_with_how_to_supply_a_file(monkeypatch):
    def unreachable(*_, **__):
        raise OSError("no route")

    monkeypatch.setattr(timm, "create_model", unreachable)
    with pytest.raises(InputError, match=r"could not download.*no route.*weights: <"):
        fetched("resnet18.a1_in1k")


def gflop(model, size):
    with FlopCounterMode(display=False) as counter:
        output = model(torch.empty(1, 3, size, size))
    return counter.get_total_flops() / 1e9, output.shape[1]


@pytest.mark.parametrize("name", SIZES)
def test_the_planners_operation_counts_are_the_real_ones(name):
    with torch.device("meta"):
        counted = gflop(timm.create_model(name, num_classes=0).eval(), 224)
    assert counted == (pytest.approx(SIZES[name].gflop, rel=0.02), SIZES[name].features)


def test_the_small_resnet_is_the_usual_cifar_one():
    with torch.device("meta"):
        model = small_resnet18(3).eval()
        assert gflop(model, 32) == (pytest.approx(small_resnet18_gflop(64, 32), rel=0.02), 512)
    assert sum(parameter.numel() for parameter in model.parameters()) == 11_173_962 - 5130
