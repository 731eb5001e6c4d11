"""Epochs of Table 2's ResNet-18 at batch 64, beside torchvision transforms and eager float32."""

from copy import deepcopy
from threading import Event

import torch
from torch import nn

from benchmarks import jobs, made_up
from benchmarks.loaders import Pictures
from benchmarks.timing import Measured, agree, race
from benchmarks.usual import Usual, moves, standardised
from beyondtask.data.feeding.labelled import read_split
from beyondtask.models.normalise import Normalise
from beyondtask.models.resnet import body
from beyondtask.pipeline.work import Work
from beyondtask.store.records import Stored
from beyondtask.training.criteria.plain import Criterion
from beyondtask.training.devices import choose_precision, claim_device, place
from beyondtask.training.engine import Training
from beyondtask.training.feeds import ImageFeed
from beyondtask.training.loop import Run
from beyondtask.training.settings import Recipe

RECIPE = Recipe(learning_rate=0.01, schedule="constant", warmup=0)


def epoch(
    device: str, per_class: int, rounds: int, width: int, precision: str = "float32"
) -> Measured:
    recipe = RECIPE.model_copy(update={"epochs": rounds + 1})  # the first warms up
    measured, _ = _in_turns(_prepared(per_class), recipe, device, width, precision)
    # The two draw different batches, unless there is only one and nothing is augmented.
    recipe = RECIPE.model_copy(update={"epochs": 3, "crop_padding": 0, "flip": False})
    _, (ours, theirs) = _in_turns(_prepared(6), recipe, device, width, precision)
    agree(
        "the loss at the third step",
        abs(ours / theirs - 1),
        0.01 if precision == "float32" else 0.1,
    )
    return measured


def data_alone(device: str, per_class: int, rounds: int, width: int) -> Measured:
    data, work = _prepared(per_class), jobs.work_on(device=device)
    training = _training(data, _network(width), RECIPE.model_copy(update={"epochs": 1}), work)
    feed, normalise = training.feed, training.model.get_submodule("0")

    def batches() -> None:
        feed.start_epoch(0, 0)
        for cursor in torch.arange(feed.steps_per_epoch, device=feed.device)[:, None]:
            normalise(feed.batch(cursor)[0])

    return race(batches, lambda: jobs.trained(work, lambda _: training), rounds, warm_up=1)[0]


def _prepared(per_class: int) -> Stored:
    project = jobs.planned(made_up.images(per_class, 1), subsets={"a": {"dataset": "data"}})
    task = project.datasets["data"].prepared
    jobs.finish(project.planner.jobs_for([task]))
    return Stored.open(task.folder)


def _network(width: int) -> nn.Module:
    torch.manual_seed(0)
    features, dim = body(3, width)
    return nn.Sequential(features, nn.Linear(dim, 10))


def _training(data: Stored, network: nn.Module, recipe: Recipe, work: Work) -> Training:
    device, normalise = claim_device(work), Normalise(data.result["mean"], data.result["std"])
    model = place(nn.Sequential(normalise, network), device)
    feed, precision = (
        ImageFeed(read_split(data, "train", device), recipe, 0),
        choose_precision(work, device),
    )
    return Training(model, Criterion(model), feed, recipe, 0, precision, lambda _: {})


def _in_turns(
    data: Stored, recipe: Recipe, device: str, width: int, precision: str
) -> tuple[Measured, tuple[float, float]]:
    """The times, and the last epoch's losses. The two sides take an epoch each in turn."""
    work, network = jobs.work_on(device=device, precision=precision), _network(width)
    pictures = Pictures(data, "train", standardised(data, *moves(recipe)))
    usual = Usual(deepcopy(network), pictures, recipe, torch.device(device))
    run = Run(_training(data, network, recipe, work), work, Event())

    def ours() -> float:
        epochs = len(run.state.history)
        while len(run.state.history) == epochs:
            run.advance()
        return run.state.history[-1]["loss"]

    measured, own, theirs = race(ours, usual.epoch, recipe.epochs - 1, warm_up=1)
    return measured, (own, theirs)
