"""Pieces of work whose size can be multiplied, to see how their time and memory follow."""

from pathlib import Path

from benchmarks import jobs, made_up
from benchmarks.timing import Measured, command, peak_megabytes, timed

TINY_RUN = {"kind": "classification", "dataset": "data", "model": "lenet5", "recipe": {"epochs": 1}}
DIGITS = {"kind": "digits", "train_per_class": 5, "test_per_class": 5}


def image_job(size: int, rule: str) -> Measured:
    """Extraction uses no backbone, whose time and memory would hide those of the job."""
    dataset = made_up.images(size // 10 - 1, 1)
    project = jobs.planned(dataset, subsets={"a": {"dataset": "data", "backbones": ["none"]}})
    [job] = (job for job in project.jobs("all") if job.spec.rule == rule)
    jobs.finish(job.needs)
    job.spec.write()
    return command("beyondtask.pipeline.execute", job.spec.path)[0]


def heads(size: int, of: str) -> Measured:
    from benchmarks.heads import screened

    if of == "samples":
        data = made_up.features(10, (size // 10, size // 50), 512, spread=0.25)
    else:
        data = made_up.features(size, (30, 30), 2048, spread=1)
    screened(*made_up.features(10, (5, 5), 8, spread=1))  # loads what torch loads on first use
    return Measured(timed(lambda: screened(*data))[0], peak_megabytes())


def graph_layer(size: int) -> Measured:
    """Forward and backward on a ring with two random links a vertex, and a hub on a tenth."""
    import torch

    from beyondtask.methods.translations import GraphSignalLayer, GraphTranslations

    torch.manual_seed(0)
    vertices = torch.arange(size)
    ends = [vertices.roll(1), torch.randperm(size), torch.randperm(size)]
    spokes = torch.stack([torch.zeros(size // 10).long(), vertices[1 : size // 10 + 1]])
    edges = torch.cat([*(torch.stack([vertices, end]) for end in ends), spokes], dim=1)
    shifts = GraphTranslations(torch.cat([edges, edges.flip(0)], dim=1), size, k=5)
    layer, signal = GraphSignalLayer(16, 16, k=5), torch.randn(1, size, 16, requires_grad=True)
    seconds = [timed(lambda: layer(shifts(signal)).square().mean().backward())[0] for _ in range(5)]
    return Measured(sorted(seconds)[2], peak_megabytes())


def planning(size: int) -> Measured:
    """A job for each run."""
    experiment = TINY_RUN | {"seeds": size // 10, "methods": _methods(10)}
    jobs.planned(DIGITS, mixup={"a": experiment}, compute={"device": "cpu", "pack_seconds": 0})
    return command("beyondtask.cli", "run", "--dry-run", "--quiet", "rules")[0]


def reporting(size: int) -> Measured:
    jobs.planned(DIGITS, mixup={"a": TINY_RUN | {"seeds": size // 2, "methods": _methods(2)}})
    command("beyondtask.cli", "run", "--until", "train")
    measured, _ = command("beyondtask.cli", "figures")
    assert Path("results/bench/report.html").exists()
    return measured


def _methods(count: int) -> dict[str, object]:
    alphas = [0.001 * number for number in range(1, count)]
    return {"plain": "none", "Local Mixup": {"mix": "exponential", "alpha": alphas}}
