"""The specs of the jobs that read runs: an experiment's tables, its figures, and the report.

Their outputs are ordinary files. Whatever alters one is in its spec, whose key its record keeps.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from beyondtask.pipeline.spec import JobSpec, TaskSpec, reading_stamp
from beyondtask.planner.packs import Job, Planner
from beyondtask.planner.tasks import Cost, Task
from beyondtask.settings.base import Compute
from beyondtask.store.fingerprints import code_of
from beyondtask.store.hashing import digest
from beyondtask.store.records import RECORD, Stored
from beyondtask.studies.experiments import PlannedExperiment

# For one of them, as `make full-size` checks. Set covers can take most of the time, and the tables
# of CUB the most memory.
SECONDS, COST = 180, Cost(memory_mb=1500)


@dataclass(eq=False)
class Summary(Job):
    @property
    def folder(self) -> Path:
        return Path(self.spec.tasks[0].folder)

    @property
    def key(self) -> str:
        return "/".join(self.folder.parts[2:])

    @property
    def output(self) -> Path:
        return self.folder / RECORD

    @cached_property
    def is_current(self) -> bool:
        return not (self.is_damaged or self.is_outdated) and all(n.is_current for n in self.needs)

    @property
    def is_outdated(self) -> bool:
        return bool(self._stored and self._stored.record["key"] != self.spec.tasks[0].key)

    @cached_property
    def is_damaged(self) -> bool:
        """Whether a file is absent, cut or left over, or what it read has since been made again."""
        if not self._stored:
            return True
        for name, size in self._stored.result.get("also_written", {}).items():
            if not (path := self.folder.parent / name).exists() or path.stat().st_size != size:
                return True
        removed = self._stored.result.get("removed", ())
        if any((self.folder.parent / name).exists() for name in removed):
            return True
        read = (Stored.find_intact(Path(path)) for path in self.spec.tasks[0].inputs.values())
        stamp = self._stored.record["read"]
        return not self.is_outdated and stamp != reading_stamp(list(filter(None, read)))

    @cached_property
    def _stored(self) -> Stored | None:
        return Stored.find_intact(self.folder)


class Summaries:
    """Only the runs whose folders are `wanted` are trained for them."""

    def __init__(
        self, planner: Planner, folder: Path, style: Mapping[str, Any], wanted: frozenset[Path]
    ) -> None:
        self._planner, self._folder, self._style, self._wanted = planner, folder, style, wanted
        self._tables: dict[PlannedExperiment, Summary] = {}
        self._figures: dict[PlannedExperiment, Summary] = {}

    def tables(self, one: PlannedExperiment) -> Summary:
        if one in self._tables:
            return self._tables[one]
        planner, plan, runs = self._planner, one.plan, []
        joined = [self.tables(one.joined)] if one.joined else []
        for run in plan.runs:
            planner.titles.setdefault(run.task.folder, f"{one.target}, {run.title}")
            folder = planner.lookup.folder(run.task) if self._will_exist(run.task) else None
            other_code = planner.lookup.is_other_code(run.task)
            runs.append({**run.labels, "folder": folder and str(folder), "other_code": other_code})
        inputs = {str(i): run["folder"] for i, run in enumerate(runs) if run["folder"]}
        inputs |= {"joined": str(joined[0].folder)} if joined else {}
        module = one.definition.tables_module
        settings = {**plan.table_settings, "module": module, "runs": runs}
        settings["files"], modules = plan.tables.files, ["beyondtask.analysis.job", module]
        spec = self._spec("tables", one, modules, settings, inputs, plan.table_seconds)
        tasks = [run.task for run in plan.runs]
        training = planner.jobs_for((t for t in tasks if t.folder in self._wanted), one.target)
        self._tables[one] = Summary(spec, [*training, *joined], reads=tasks, experiment=one.target)
        return self._tables[one]

    def figures(self, one: PlannedExperiment) -> Summary:
        if one not in self._figures:
            tables, module = self.tables(one), one.definition.figures_module
            settings = {"tables": tables.spec.tasks[0].key, "module": module, "style": self._style}
            modules, inputs = ["beyondtask.drawing.job", module], {"tables": str(tables.folder)}
            spec = self._spec("figures", one, modules, settings, inputs)
            self._figures[one] = Summary(spec, [tables], experiment=one.target)
        return self._figures[one]

    def has_something_to_show(self, one: PlannedExperiment) -> bool:
        return not one.plan.runs or any(self._will_exist(run.task) for run in one.plan.runs)

    def report(
        self, experiments: Sequence[PlannedExperiment], modules: list[str], settings: dict[str, Any]
    ) -> Summary:
        shown = list(filter(self.has_something_to_show, experiments))
        tabled = dict.fromkeys([*shown, *(one.joined for one in shown if one.joined)])
        read = [*map(self.tables, tabled), *map(self.figures, shown)]
        inputs = {summary.key: str(summary.folder) for summary in read}
        settings = settings | {"style": self._style}
        return Summary(self._spec("ledger", None, modules, settings, inputs), list(read))

    def _will_exist(self, task: Task) -> bool:
        is_coming = task.folder in self._wanted and not self._planner.records_only
        return is_coming or bool(self._planner.stored(task))

    def _spec(
        self,
        rule: str,
        one: PlannedExperiment | None,
        modules: Sequence[str],
        settings: dict[str, Any],
        inputs: dict[str, str],
        more_seconds: float = 0,
    ) -> JobSpec:
        """The first of `modules` does the work. Nothing under `compute` reaches it."""
        folder = self._folder / (f"{rule}/{one.target}" if one else "report")
        step, owner = (f"{one.study}_{rule}", one.name) if one else (rule, "")
        job, code = modules[0], code_of(*modules)
        key = digest([settings, code])
        task = TaskSpec(folder.name, job, str(folder), settings, inputs, modules=modules, key=key)
        resources = self._planner.estimator.resources(rule, SECONDS + more_seconds, [COST])
        compute, place = Compute().model_dump(), (step, owner, self._folder.name)
        return JobSpec(rule, str(folder), list(modules), code, compute, resources, [task], *place)
