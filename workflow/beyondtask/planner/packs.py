"""Compare what experiments need with what is stored, and make jobs of the difference.

Stored work is never packed, so Snakemake's file times and metadata never retrain a run.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from beyondtask.errors import some_of
from beyondtask.pipeline.spec import JobSpec, TaskSpec
from beyondtask.planner.lookup import Lookup
from beyondtask.planner.prices import CPU_WORK, Estimator
from beyondtask.planner.tasks import Cost, Task, reachable
from beyondtask.store.fingerprints import code_of
from beyondtask.store.records import SPEEDS, slug

MOST_RUNS_PER_JOB = 100
LONGEST_SHARED_SECONDS = 4 * 3600  # of a job whose runs share a GPU, unless the user says how many
LAST = 10**6  # the rank of a run that decides no claim
SPEED_TEST_SECONDS = 600  # compiling is most of it

Place = tuple[str, str, str]  # a spec's step, experiment and subject


@dataclass(eq=False)
class Job:
    spec: JobSpec
    needs: list["Job"] = field(default_factory=list)
    tasks: Sequence[Task] = ()
    rank: int = 0
    reads: Sequence[Task] = ()  # whether they are stored or are made by `needs`
    experiment: str = ""  # the first that needs it, as study/name

    @property
    def stage(self) -> str:
        return self.tasks[0].stage if self.tasks else self.spec.rule

    @property
    def key(self) -> str:
        return self.spec.digest

    @property
    def output(self) -> Path:
        return self.spec.receipt

    @property
    def is_current(self) -> bool:
        """Whether there is nothing left for it to do."""
        return False


def with_upstream(jobs: Iterable[Job]) -> list[Job]:
    """`jobs` and all that they wait for, each once."""
    return reachable(jobs, lambda job: job.needs)


class Planner:
    def __init__(self, estimator: Estimator, *, any_code: bool, records_only: bool) -> None:
        self.estimator, self.compute = estimator, estimator.compute
        self.lookup = Lookup(any_code=any_code or records_only, without_weights=records_only)
        self.stored, self.records_only = self.lookup.stored, records_only
        self._jobs: dict[Path, Job] = {}  # by the folder of each task that they do
        self.ranks: Mapping[Path, int] = {}  # by folder; the lowest are started first
        self.titles: dict[Path, str] = {}  # likewise

    def jobs_for(self, tasks: Iterable[Task], experiment: str = "") -> list[Job]:
        """The jobs that do those of `tasks` that are not stored."""
        if self.records_only:
            return []
        missing = {
            task.folder: task for task in sorted(tasks, key=self.rank) if not self.stored(task)
        }
        self.lookup.refuse_damage()
        new = [task for folder, task in missing.items() if folder not in self._jobs]
        for reads_run in (False, True):
            for pack in self._packs([task for task in new if task.reads_run == reads_run]):
                job = self._job(pack, experiment)
                self._jobs |= {task.folder: job for task in pack}
        return list(dict.fromkeys(self._jobs[folder] for folder in missing))

    def rank(self, task: Task) -> int:
        return 0 if task.urgent else self.ranks.get(task.folder, LAST)

    def missing(self, tasks: Iterable[Task]) -> list[Task]:
        """Those of `tasks` that are not stored, and what they need that is not."""
        absent = (task for task in tasks if not self.stored(task))
        found = reachable(absent, lambda task: [t for t in task.upstream if not self.stored(t)])
        return list({task.folder: task for task in found}.values())

    def refuse_damage(self, tasks: Iterable[Task]) -> None:
        """Name at once all of them, and of what they need, that is damaged."""
        self.missing(tasks)
        self.lookup.refuse_damage()

    def count_jobs(self, tasks: list[Task]) -> int:
        """At most, for runs of one experiment in the order of their ranks. No job is made."""
        packed = [task for task in tasks if not task.reads_run]
        return len(list(self._packs(packed))) + len(tasks) - len(packed)

    def place(self, task: Task, experiment: str) -> tuple[str, str, str]:
        """Its family of rules, its own rule, and the experiment's name if that rule takes one."""
        rule = self.estimator.rule(task)
        is_named = task.step and experiment and rule == task.stage
        return (rule, task.step, experiment.partition("/")[2]) if is_named else (rule, rule, "")

    def probe_job(self, module: str, folder: Path) -> Job:
        """A short GPU job that is never up to date."""
        task = TaskSpec(folder.name, module, str(folder), {}, modules=[module], key="always")
        resources = self.estimator.resources("probe", 0, [Cost()])
        return Job(self._spec("probe", str(folder), resources, [task], ("probe", "", "gpu")))

    def speed_test_job(self, module: str, runs: Sequence[Task]) -> Job:
        """Likewise, one that tries the first pack of these runs, which are all of one kind."""
        pack = next(self._packs(list(runs)))
        first, together = pack[0], min(len(pack), self.estimator.together(pack[0]))
        settings = {"tasks": [vars(self._task_spec(task)) for task in pack]}
        folder, modules = (
            str(SPEEDS / first.label),
            [module, *{m: 0 for t in pack for m in t.modules}],
        )
        test = TaskSpec(first.name, module, folder, settings, modules=modules, key="always")
        costs = [task.cost for task in pack]
        resources = self.estimator.resources("probe", SPEED_TEST_SECONDS, costs, together)
        label, place = f"the speed of {first.name}", ("probe", "", first.label)
        reads = list({before: 0 for task in pack for before in task.upstream})
        spec = self._spec("probe", label, resources, [test], place)
        return Job(spec, self.jobs_for(reads), reads=reads)

    def _packs(self, tasks: list[Task]) -> Iterator[list[Task]]:
        cells = defaultdict(list)
        for task in tasks:
            # A run that reads another run is packed as that one was.
            reads = frozenset(self._jobs.get(r.folder) for r in task.upstream if r.stage == "train")
            # What a job reads of the user's counts for all its runs, so they name the same code.
            key = task.step, task.cell, self.estimator.rule(task), reads, task.own_code
            cells[key if task.stage == "train" else task.folder].append(task)
        for cell in cells.values():
            pack: list[Task] = []
            seconds = 0.0
            for task in cell:
                more = self.estimator.estimate(task).seconds
                if pack and not self._holds([*pack, task], seconds + more):
                    yield pack
                    pack, seconds = [], 0
                pack.append(task)
                seconds += more
            yield pack

    def _holds(self, pack: list[Task], seconds: float) -> bool:
        """Whether one job may: they are short, or else they train at once."""
        if seconds <= self.compute.pack_seconds and len(pack) <= MOST_RUNS_PER_JOB:
            return True
        in_time = seconds <= LONGEST_SHARED_SECONDS or self.compute.runs_per_gpu is not None
        return in_time and len(pack) <= min(map(self.estimator.together, pack))

    def _job(self, pack: list[Task], experiment: str) -> Job:
        first, reads = pack[0], list({before: 0 for task in pack for before in task.upstream})
        rule, step, owner = self.place(first, experiment)
        seconds = sum(self.estimator.estimate(task).seconds for task in pack)
        together = min(len(pack), max(map(self.estimator.together, pack)))
        resources = self.estimator.resources(rule, seconds, [task.cost for task in pack], together)
        names = list(dict.fromkeys(task.name for task in pack))
        label = some_of(names, 2)
        if first.stage == "train":
            label = ", ".join(filter(None, [experiment, label, first.cell, f"{len(pack)} run(s)"]))
        words = zip(*(name.split("-") for name in names), strict=False)
        shared = "-".join(same[0] for same in takewhile(lambda same: len(set(same)) == 1, words))
        subject = slug((owner and first.cell) or shared or f"{names[0]}-and-more")
        tasks = list(map(self._task_spec, pack))
        spec = self._spec(rule, label, resources, tasks, (step, owner, subject))
        rank = min(map(self.rank, pack)) if rule == "train" else 0
        return Job(spec, self.jobs_for(reads, experiment), pack, rank, reads, experiment)

    def _task_spec(self, task: Task) -> TaskSpec:
        return TaskSpec(
            task.name,
            task.module,
            str(self.lookup.folder(task)),
            task.identity,
            {name: str(self.lookup.folder(upstream)) for name, upstream in task.inputs.items()},
            dict(task.context),
            task.cost.gflop,
            task.modules,
            corrections=list(task.corrections),
            continues=str(left) if (left := self.lookup.unfinished(task)) else None,
            about=self.titles.get(task.folder, ""),
            keeps_weights=task.keeps_weights,
        )

    def _spec(
        self, rule: str, label: str, resources: dict[str, int], tasks: list[TaskSpec], place: Place
    ) -> JobSpec:
        compute = self.compute.model_dump()
        if rule == CPU_WORK:
            compute |= {"device": "cpu", "precision": "auto", "runs_per_gpu": None}
        modules = sorted({module for task in tasks for module in task.modules})
        return JobSpec(rule, label, modules, code_of(*modules), compute, resources, tasks, *place)
