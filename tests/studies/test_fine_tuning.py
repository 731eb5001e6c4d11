"""Pretrained networks in the studies that compare methods."""

from pathlib import Path

import pandas as pd
import pytest
import timm
import torch
from safetensors.torch import load_file

import beyondtask
from beyondtask.errors import InputError
from beyondtask.store.records import Stored
from tests.studies.test_own_methods import SPLIT, experiment, table
from tests.support import TINY_MODEL, random_weights, run_jobs, tinted_photos, write_files

KINDS = {
    "classification": ("mixup", {"methods": {"a": {"criterion": "mixup", "plus": "fierce"}}}),
    "classes": ("fierce", {"methods": {"a": "fierce"}}),
    "continuous": ("fierce", {"rotate": 30, "methods": {"a": "fierce"}}),
    "transfer": ("fewshot", {"ways": 3, "episodes": 5, "split": SPLIT, "methods": {"a": "cutmix"}}),
}


def tuned(kind, dataset=None, top=None, **more):
    study, settings = KINDS[kind]
    settings = settings | {"model": TINY_MODEL, "pretrained": random_weights()["weights"]}
    settings |= {"kind": kind, "input_size": 16, "seeds": 1, "recipe": {"epochs": 2}}
    return experiment(study, dataset, top, **settings | more)


def changed_tensors(folder):
    """Of the checkpoint, by name."""
    found = load_file(Path(folder, "weights.safetensors"))
    start = {k: v for k, v in load_file("tiny.safetensors").items() if not k.startswith("fc.")}
    own = {k.partition(".network.")[2]: v for k, v in found.items() if ".network." in k}
    assert own.keys() == start.keys()
    return {name for name in start if not torch.equal(own[name], start[name])}


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_a_criterion_tunes_the_checkpoint_and_the_probe_beside_it_does_not(kind, replaying, drawn):
    planned = tuned(kind, top={"compute": {"device": replaying, "threads": 1}})
    study = KINDS[kind][0]
    run_jobs(planned.jobs(study), skip=())
    assert {"a", "linear probe"} <= set(table(study, "standings")["method"])
    trained = [task for task in planned.runs("all") if task.trains]
    changed = {
        "frozen" in t.settings["criterion"]["module"]: changed_tensors(t.folder) for t in trained
    }
    assert changed[True] == set()
    assert "conv1.0.weight" in changed[False]
    assert not any("running" in name for name in changed[False])
    assert all(Stored.open(t.folder).record["provenance"]["training"]["replayed"] for t in trained)


@pytest.mark.slow
def test_the_model_that_the_answer_names_reads_photographs_as_its_checkpoint_does():
    photos = {"kind": "images", "source": write_files("photos", tinted_photos())}
    planned = tuned("classification", photos, splits=2, methods={"plain": "none"})
    run_jobs(planned.jobs("mixup"))
    model = beyondtask.load_model("results/tiny/tables/mixup/a")
    [folder] = table("mixup", "runs").query("chosen and split == 0")["folder"]
    assert folder in table("mixup", "answers")["answer"][1]
    images = model.read([f"photos/{name}/0.png" for name in ("red", "green", "blue")])
    assert images.shape == (3, 3, 16, 16)
    assert [model.classes[n] for n in model(images).argmax(1)] == ["red", "green", "blue"]

    [probe] = (
        table("mixup", "runs").query("stage == 'final' and seed == 0 and role != 'plain'").folder
    )
    network = timm.create_model(TINY_MODEL).eval()
    network.load_state_dict(load_file("tiny.safetensors"))
    network.reset_classifier(0)
    mean, std = (torch.tensor(network.pretrained_cfg[k])[:, None, None] for k in ("mean", "std"))
    pixels = images / 255 if images.dtype == torch.uint8 else images
    found = beyondtask.load_model(probe).features(images)
    assert torch.allclose(found, network((pixels - mean) / std), rtol=1e-3, atol=1e-3)


@pytest.mark.slow
def test_a_timm_network_is_priced_by_what_it_is():
    def task(model):
        settings = {"model": model, "pretrained": True, "input_size": 224, "methods": {"a": "none"}}
        return experiment("mixup", kind="classification", **settings).runs("all")[0]

    small, large = task("resnet18"), task("resnet50.a1_in1k")
    # The published sizes without the last layer, and the ratio of the published operations.
    assert [small.disk_mb, large.disk_mb] == pytest.approx([11.18 * 4, 23.51 * 4], rel=0.02)
    assert large.cost.gflop / small.cost.gflop == pytest.approx(4.09 / 1.81, rel=0.02)


def test_pretrained_among_the_options_of_timm_is_the_same_experiment():
    file = random_weights()["weights"]
    settings = {"kind": "classification", "model": TINY_MODEL, "input_size": 16}
    ways = ({"pretrained": file}, {"model_options": {"pretrained": file}})
    first, second = (experiment("mixup", **settings | way).folders(["all"]) for way in ways)
    assert first == second


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"input_size": 16}, "`input_size` needs `pretrained`"),
        ({"pretrained": True, "model": "lenet5"}, "lenet5 has no pretrained weights"),
        ({"methods": {"a": "linear_probe"}}, "a linear probe needs `pretrained`"),
        ({"pretraind": True}, "nearest valid choice is 'pretrained'"),
        ({"backbone": True}, "the valid choices are"),
    ],
)
def test_what_cannot_be_tuned_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        experiment("mixup", kind="classification", **settings)


def test_a_table_has_no_pretrained_network():
    pd.DataFrame({"x": [1.5, 2, 7, 3] * 3, "y": list("ab") * 6}).to_csv("t.csv", index=False)
    rows = {"kind": "table", "source": "t.csv", "label": "y"}
    with pytest.raises(InputError, match="pretrained"):
        experiment("mixup", rows, kind="classification", pretrained=True, recipe={})
