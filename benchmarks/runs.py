"""The time for a finished run of the thesis's recipes, by the engine and by two baselines.

Each is timed over whole epochs, with their evaluations. Against the eager loop, the times are
scaled to the recipe's length, and ours adds all that it spends on starting and finishing a run.
Against the compiled loop, a step is compared with a step, and neither counts its startup.
"""

import sys
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean, pstdev
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate
from torchvision import transforms

from benchmarks import backbones, jobs, made_up
from benchmarks.compiled_loop import CompiledLoop
from benchmarks.loaders import Pictures, loader
from benchmarks.timing import Measured, agree, now, peak_megabytes, timed
from benchmarks.translations import Dense
from benchmarks.usual import Usual, moves, outputs, standardised
from beyondtask.methods.graphs import grid
from beyondtask.methods.translations import GraphTranslations, annealed_temperature
from beyondtask.models.graph_signals import SignalClassifier
from beyondtask.models.normalise import Normalise
from beyondtask.pipeline.spec import TaskSpec
from beyondtask.pipeline.work import Work
from beyondtask.settings.base import USUAL_RUNS_PER_GPU
from beyondtask.store.identifiers import module_of
from beyondtask.training.devices import reserved_bytes
from beyondtask.training.engine import Engine
from beyondtask.training.settings import Recipe

CIFAR10_PER_CLASS = 5000
WARM_UP_STEPS = 5


@dataclass(frozen=True)
class Baseline:
    training: Usual
    held_out: Pictures
    compiled: CompiledLoop
    evaluates_each_epoch: bool = False


@dataclass(frozen=True)
class EngineTimes:
    """Per run, of the runs that share the device."""

    startup_seconds: float
    step_seconds: float
    finish_seconds: float
    step_count: int
    peak_mb: float
    first_epoch_losses: list[float]


def finished(
    device: str,
    study: str,
    experiment: dict[str, Any],
    recipe: dict[str, Any],
    per_class: int = CIFAR10_PER_CLASS,
    timed_epochs: int = 2,
    together: int = USUAL_RUNS_PER_GPU,
    only_compile: bool = False,
    **compute: Any,
) -> Measured:
    """With fewer images `per_class`, there are as many more epochs, and so the same steps."""
    scale = CIFAR10_PER_CLASS // per_class
    recipe = recipe | {"epochs": scale * recipe["epochs"]}
    tasks = _tasks(device, study, experiment, recipe, per_class, 1 if only_compile else together)
    works = [jobs.work_on(task, device=device, runs_per_gpu=together, **compute) for task in tasks]
    if only_compile:
        engine = Engine(works, module_of(tasks[0].module).build)
        startup_seconds, _ = timed(lambda: jobs.succeed(engine.fill()))
        peak_mb = peak_megabytes()
        del engine
        reserved_bytes(tidy=True)
        BASELINES[study](tasks[0], torch.device(device)).compiled.warm_up()
        return Measured(startup_seconds, peak_mb)

    ours = _time_engine(works, timed_epochs)
    reserved_bytes(tidy=True)  # the baselines need the GPU memory that the runs held
    baseline = BASELINES[study](tasks[0], torch.device(device))
    eager_seconds, eager_loss = _usual(baseline, scale)
    _print_step_time("the eager loop", eager_seconds / ours.step_count)
    compiled_step_seconds, compiled_loss = _time_compiled_loop(baseline, timed_epochs)

    mean, spread = fmean(ours.first_epoch_losses), pstdev(ours.first_epoch_losses)
    for name, loss in (("eager", eager_loss), ("compiled", compiled_loss)):
        agree(f"the {name} loop's first loss", abs(loss - mean), 0.1 * loss + 5 * spread)
    run_seconds = (
        ours.startup_seconds + ours.step_count * ours.step_seconds + scale * ours.finish_seconds
    )
    per_step = Measured.of([ours.step_seconds], [compiled_step_seconds], ours.peak_mb)
    return replace(Measured.of([run_seconds], [eager_seconds], ours.peak_mb), per_step=per_step)


def _time_engine(works: list[Work], timed_epochs: int) -> EngineTimes:
    engine = Engine(works, module_of(works[0].task.module).build)
    startup_seconds, _ = timed(lambda: jobs.succeed(engine.fill()))
    runs = list(engine.runs)
    first_seconds, started = runs[0].work.seconds, now()
    while any(len(run.state.history) < timed_epochs for run in runs):
        jobs.succeed(engine.advance())
    step_seconds = (now() - started) / sum(run.state.step for run in runs)
    peak_mb = peak_megabytes()
    # The first `finish` includes cuDNN's autotuning, which must not be scaled with the data.
    finish_seconds = min(timed(run.finish)[0] for run in runs[-2:])
    _print_step_time(
        f"the engine, with {len(runs)} runs that started in {startup_seconds:.1f} s (the first in "
        f"{first_seconds:.1f} s) and finish in {finish_seconds:.2f} s each, {runs[0].work.notes}",
        step_seconds,
    )
    losses = [run.state.history[0]["loss"] for run in runs]
    return EngineTimes(
        startup_seconds / len(runs), step_seconds, finish_seconds, runs[0].steps, peak_mb, losses
    )


def _time_compiled_loop(baseline: Baseline, timed_epochs: int) -> tuple[float, float]:
    """Return the seconds per step, and the loss of the first epoch."""
    loop, losses = baseline.compiled, []
    startup_seconds, _ = timed(loop.warm_up)
    started = now()
    for _ in range(timed_epochs):
        losses.append(loop.train_epoch())
        if baseline.evaluates_each_epoch:
            loop.evaluate()
    step_seconds = (now() - started) / loop.step
    _print_step_time(f"the compiled loop, which started in {startup_seconds:.1f} s", step_seconds)
    return step_seconds, losses[0]


def _tasks(
    device: str,
    study: str,
    experiment: dict[str, Any],
    recipe: dict[str, Any],
    per_class: int,
    count: int,
) -> list[TaskSpec]:
    settings: dict[str, Any] = experiment | {"dataset": "data", "seeds": count, "recipe": recipe}
    if study == "subsets":
        settings["finetune"] = settings.pop("recipe")
        settings["backbones"] = [made_up.backbone(settings.pop("model"))]
    project = jobs.like_cifar10(per_class, per_class // 5, device, **{study: {"a": settings}})
    return [jobs.ready(project, task) for task in project.runs("all") if task.trains]


def _usual(baseline: Baseline, scale: int) -> tuple[float, float]:
    """The seconds of a whole run, and the loss of its first epoch."""
    usual = baseline.training
    model, epochs, was_training = usual.model, usual.recipe.epochs, usual.model.training
    batches = loader(baseline.held_out, 4 * usual.recipe.batch_size, usual.device, again=True)
    start = deepcopy((model.state_dict(), usual.optimizer.state_dict()))
    usual.epoch(WARM_UP_STEPS)
    outputs(model.eval(), batches, usual.device)
    model.train(was_training).load_state_dict(start[0])
    usual.optimizer.load_state_dict(start[1])
    usual.step = 0

    training, loss = timed(usual.epoch)
    evaluating, _ = timed(lambda: outputs(model.eval(), batches, usual.device))
    evaluations = epochs if baseline.evaluates_each_epoch else scale
    return epochs * training + evaluations * evaluating, loss


def _print_step_time(description: str, seconds: float) -> None:
    print(f"  {1000 * seconds:.3f} ms per step by {description}", file=sys.stderr, flush=True)


def _classifier(task: TaskSpec, device: torch.device) -> Baseline:
    data, named = task.input("data"), task.settings["model"]
    recipe = Recipe.model_validate(task.settings["recipe"])
    torch.manual_seed(0)
    body, dim = module_of(named["module"]).body(3, **named["options"])
    pictures = Pictures(data, "train", standardised(data, *moves(recipe)))
    usual = Usual(nn.Sequential(body, nn.Linear(dim, 10)), pictures, recipe, device)
    held_out = Pictures(data, "test", standardised(data))
    compiled = CompiledLoop(usual, held_out, Normalise(data.result["mean"], data.result["std"]))
    return Baseline(usual, held_out, compiled, evaluates_each_epoch=True)


class _OnPixels(nn.Module):
    temperature: Tensor  # a Python number would recompile the model at each step

    def __init__(self, dense: Dense) -> None:
        super().__init__()
        self.dense = dense
        self.register_buffer("temperature", torch.ones(()))

    def forward(self, images: Tensor) -> Tensor:
        return self.dense(images.flatten(2).mT, self.temperature)


def _graph_signals(task: TaskSpec, device: torch.device) -> Baseline:
    data, settings, side = task.input("data"), task.settings, task.settings["side"]
    recipe = Recipe.model_validate(settings["recipe"])
    resized = partial(standardised, data, transforms.Resize(side + 2 * recipe.crop_padding))
    torch.manual_seed(0)
    sparse = SignalClassifier(GraphTranslations(grid(side), side**2), (3, *settings["widths"]), 10)

    def set_temperature(model: nn.Module, step: int) -> None:
        temperature = annealed_temperature(step + 1, usual.steps, *settings["temperatures"])
        model.get_buffer("temperature").fill_(temperature)

    pictures = Pictures(data, "train", resized(transforms.RandomCrop(side)))
    usual = Usual(_OnPixels(Dense(sparse)), pictures, recipe, device, before_step=set_temperature)
    held_out = Pictures(data, "test", resized(transforms.CenterCrop(side)))
    crop = nn.ZeroPad2d(-recipe.crop_padding)
    preprocess = nn.Sequential(crop, Normalise(data.result["mean"], data.result["std"]))
    size = side + 2 * recipe.crop_padding
    resize = partial(interpolate, size=size, mode="bilinear", antialias=True)
    return Baseline(usual, held_out, CompiledLoop(usual, held_out, preprocess, resize))


class _Upsample(nn.Module):
    """To `size` pixels. With `antialias`, the kernel is the same as PIL's."""

    def __init__(self, size: int, mode: str) -> None:
        super().__init__()
        self.size, self.mode = size, mode

    def forward(self, images: Tensor) -> Tensor:
        return interpolate(images, self.size, mode=self.mode, antialias=True).clamp(0, 1)


def _finetuning(task: TaskSpec, device: torch.device) -> Baseline:
    usual, held_out = backbones.usual_finetuning(task, device)
    config, size = task.input("backbone").result, task.settings["features"]["input_size"]
    upsample = _Upsample(size, config["interpolation"])
    preprocess = nn.Sequential(upsample, Normalise(config["mean"], config["std"]))
    return Baseline(usual, held_out, CompiledLoop(usual, held_out, preprocess))


BASELINES = {"mixup": _classifier, "translations": _graph_signals, "subsets": _finetuning}
