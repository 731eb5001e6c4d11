"""Plan a configuration and run its tasks in this process, without Snakemake."""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from beyondtask.pipeline.execute import execute
from beyondtask.pipeline.spec import TaskSpec
from beyondtask.pipeline.work import Work
from beyondtask.planner.packs import Job
from beyondtask.planner.tasks import Task
from beyondtask.project import Project
from beyondtask.settings.base import Compute
from beyondtask.store.identifiers import ENGINE, module_of
from beyondtask.store.records import publish

CONFIGURATION = Path("config.yaml")


def planned(dataset: dict[str, Any], device: str = "cpu", **studies: Any) -> Project:
    """`dataset` is called `data`."""
    values = {"name": "bench", "compute": {"device": device}, "datasets": {"data": dataset}}
    CONFIGURATION.write_text(yaml.safe_dump(values | studies))
    return Project(CONFIGURATION)


def like_cifar10(train: int, test: int, device: str, **studies: Any) -> Project:
    """On made-up images, of these numbers a class, that are prepared already."""
    dataset = {"kind": "cifar10", "train_per_class": train, "test_per_class": test}
    task = planned(dataset, device, **studies).datasets["data"].prepared
    staging, random = Path(tempfile.mkdtemp(dir=".")), np.random.default_rng(0)
    tints = random.uniform(70, 185, (10, 3))
    for split, count in {"train": train, "test": test}.items():
        labels = np.arange(10).repeat(count)
        colours = (tints[labels] + random.normal(0, 12, (len(labels), 3))).clip(50, 205)
        noise = random.integers(101, size=(len(labels), 3, 32, 32), dtype=np.uint8)
        np.save(
            staging / f"{split}_images.npy",
            noise + (colours - 50).astype(np.uint8)[..., None, None],
        )
        np.save(staging / f"{split}_labels.npy", labels)
    result = {"classes": list("0123456789"), "mean": [0.5] * 3, "std": [0.2] * 3}
    task.folder.parent.mkdir(parents=True)
    publish(staging, task.folder, {"result": result}, replace=False)
    return Project(CONFIGURATION)


def finish(jobs: Iterable[Job]) -> None:
    for job in jobs:
        if not job.spec.receipt.exists():
            finish(job.needs)
            job.spec.write()
            execute(job.spec.path)


def ready(project: Project, task: Task) -> TaskSpec:
    """Make all that `task` reads, and give its spec."""
    [job] = project.planner.jobs_for([task])
    finish(job.needs)
    return job.spec.tasks[job.tasks.index(task)]


def work_on(task: TaskSpec | None = None, **compute: Any) -> Work:
    """No baseline saves checkpoints, so this does not either."""
    out = Path(tempfile.mkdtemp(dir="."))
    task = task or TaskSpec("bench", "", str(out / "run"), {})
    return Work(task, out, Compute(checkpoint_seconds=1e9, **compute))


def trained(work: Work, build: Callable[[Work], Any]) -> None:
    succeed(module_of(ENGINE).Engine([work], build).results())  # by name, as it loads torch


def succeed(ended: Iterable[tuple[Work, object]]) -> None:
    for _, result in ended:
        if isinstance(result, Exception):
            raise result
