"""The jobs of `cluster_check`: a look at a GPU, and a speed test of each kind of training."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from beyondtask.errors import some_of
from beyondtask.planner.packs import Planner, with_upstream
from beyondtask.planner.prices import CPU_WORK
from beyondtask.planner.tasks import Task


class ClusterCheck:
    def __init__(self, planner: Planner, runs: Iterable[Task], folder: Path) -> None:
        kinds = defaultdict(list)
        for task in {task.folder: task for task in runs}.values():
            if task.trains and not task.reads_run and planner.estimator.rule(task) != CPU_WORK:
                kinds[task.name].append(task)
        self.checks = [planner.probe_job("beyondtask.training.gpu.probe", folder)]
        self._unfetched = []
        for name, tasks in kinds.items():
            test = planner.speed_test_job("beyondtask.training.gpu.speed_test", tasks)
            if any(job.spec.rule == "download" for job in with_upstream([test])):
                self._unfetched.append(name)  # a check must not need the network
            else:
                self.checks.append(test)

    @property
    def seen(self) -> list[str]:
        """The files in which the jobs say what they found."""
        return [f"{job.spec.tasks[0].folder}/seen.txt" for job in self.checks]

    @property
    def announcement(self) -> str:
        left_out = some_of(self._unfetched, 3)
        return left_out and f"run `fetch` first to have these timed too: {left_out}."
