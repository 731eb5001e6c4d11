"""What studies plan: tasks, each of which fills one folder."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

from beyondtask.own_code.plugins import is_plugin
from beyondtask.store.corrections import CORRECTIONS, Correction, without_keys
from beyondtask.store.fingerprints import code_of
from beyondtask.store.hashing import Edits, digest, fingerprint
from beyondtask.store.identifiers import ENGINE
from beyondtask.store.records import DATA, FEATURES, RUNS, slug
from beyondtask.store.shipped import edits_in

Stage = Literal["download", "prepare", "features", "train"]

REPLICATE = ("subset", "split", "seeds", "seed")  # the labels that tell repeats apart

_UNSAID = ("role", "mix", "classes", "criterion", "swept", "n")  # which the other labels imply
_BARE = ("stage", "tuned")  # whose values speak for themselves
_ROOTS = {"download": DATA, "prepare": DATA, "features": FEATURES, "train": RUNS}


@dataclass(frozen=True)
class Cost:
    """What a task is expected to take."""

    gflop: float = 0
    memory_mb: float = 0
    disk_mb: float = 0
    activations_mb: float = 0  # in the GPU's memory, if there is one
    weights_mb: float = 0  # of the network that it trains
    batch_gflop: float = 0  # of one batch or solver iteration, which is what threads divide


@dataclass(frozen=True, eq=False)
class Task:
    """A result that is stored for good, under the hash of its settings and then of any edits."""

    stage: Stage
    name: str  # readable, and a function of the settings alone
    module: str  # the identifier of its job
    settings: Mapping[str, Any]  # exactly what alters the result
    inputs: Mapping[str, "Task"] = field(default_factory=dict)  # their settings and code count too
    named_modules: tuple[str, ...] = ()  # imported by name, beyond its `model` and `criterion`
    context: Mapping[str, Any] = field(default_factory=dict)  # such as paths: never hashed
    after: tuple["Task", ...] = ()  # needed first, but never hashed
    cost: Cost = Cost()
    step: str = ""  # its rule in its study's file; by default, the one that is named for its stage
    cell: str = ""  # runs of one experiment, step and cell may share a job
    urgent: bool = False  # started before other runs, whose rows in the tables need it
    wants_gpu: bool = True  # False if the CPU would do nearly all of its work anyway
    keeps_weights: bool = False  # which changes no result, and so is not among its settings
    is_trial: bool = False  # whose network is never used, and so never kept

    @cached_property
    def identity(self) -> dict[str, Any]:
        return {**self.settings, **{name: task.identity for name, task in self.inputs.items()}}

    @cached_property
    def modules(self) -> tuple[str, ...]:
        upstream = (module for task in self.inputs.values() for module in task.modules)
        parts = (self.settings.get(key) for key in ("model", "criterion", "penalty"))
        chosen = (part["module"] for part in parts if isinstance(part, dict))
        return tuple(sorted({self.module, *chosen, *self.named_modules, *upstream}))

    @property
    def own_code(self) -> tuple[str, ...]:
        """The user's definitions among its modules."""
        return _own_code(self.modules)

    @property
    def code(self) -> dict[str, str]:
        return code_of(*self.modules)

    @property
    def trains(self) -> bool:
        """Whether the engine does it, and so can do it alongside others."""
        return ENGINE in code_of(self.module)

    @property
    def checkpoint_mb(self) -> float:
        """Its weights, and the optimiser's one or two numbers for each."""
        is_adam = self.settings.get("recipe", {}).get("optimizer") == "adamw"
        return self.cost.weights_mb * (3 if is_adam else 2)

    @property
    def disk_mb(self) -> float:
        return max(self.cost.disk_mb, self.cost.weights_mb if self.keeps_weights else 0)

    @property
    def reads_run(self) -> bool:
        return any(read.stage == "train" for read in self.inputs.values())

    @property
    def label(self) -> str:
        """Its name, as part of a folder's."""
        return slug(self.name)

    @property
    def edits(self) -> Edits:
        return _edits(self.modules)

    @cached_property
    def corrections(self) -> dict[str, Correction]:
        """Those that reach it or anything that it reads, by their keys."""
        upstream = {key for task in self.inputs.values() for key in task.corrections}
        return {one.key: one for one in CORRECTIONS if one.key in upstream or one.reaches(self)}

    @cached_property
    def folder(self) -> Path:
        """Where it is stored if it has to be done. An equivalent result may lie beside that."""
        return _ROOTS[self.stage].joinpath(
            f"{self.label}-{digest(self.identity)}", _fingerprint(self.modules, *self.marks)
        )

    @property
    def former_parent(self) -> Path:
        """Where the results of its settings lay before any of its corrections added to them."""
        added = {key for correction in self.corrections.values() for key in correction.adds}
        return _ROOTS[self.stage] / f"{self.label}-{digest(without_keys(self.identity, added))}"

    @property
    def marks(self) -> list[str]:
        """What sets its folder apart from those of the same settings and edits."""
        return [*self.corrections, *(["weights"] if self.keeps_weights else [])]

    @property
    def upstream(self) -> tuple["Task", ...]:
        return (*self.inputs.values(), *self.after)


def reachable[Node](start: Iterable[Node], before: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """`start` and all that comes before it, each once."""
    found: dict[Node, None] = {}
    waiting = list(start)
    while waiting:
        if (node := waiting.pop()) not in found:
            found[node] = None
            waiting += before(node)
    return list(found)


def with_inputs(tasks: Iterable[Task]) -> list[Task]:
    """`tasks` and all that they need first."""
    return reachable(tasks, lambda task: task.upstream)


@cache
def _own_code(modules: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(filter(is_plugin, modules))


@cache
def _edits(modules: tuple[str, ...]) -> Edits:
    return edits_in(code_of(*modules))


@cache
def _fingerprint(modules: tuple[str, ...], *marks: str) -> str:
    return fingerprint(_edits(modules), marks)


@dataclass(frozen=True)
class PlannedRun:
    """A run as one experiment sees it. `labels` tell its tables what the run is."""

    task: Task
    labels: Mapping[str, Any]

    @cached_property
    def arm(self) -> str:
        """What it has in common with its repeats, at other seeds or on other subsets."""
        return repr([item for item in self.labels.items() if item[0] not in REPLICATE])

    @property
    def title(self) -> str:
        given = {k: v for k, v in self.labels.items() if v not in (None, "") and k not in _UNSAID}
        if "parameter" in given:
            parameter, value = given.pop("parameter"), given.pop("value")
            given = {k: v for k, v in given.items() if k != "seed"} | {parameter: value} | given
        return ", ".join(
            value if key in _BARE else f"{key} {value}" for key, value in given.items()
        )


@dataclass(frozen=True)
class TableNames:
    """The tables that an experiment will have. They are the outputs of its rule."""

    typeset: tuple[str, ...] = ()  # that also come as LaTeX and Markdown
    plain: tuple[str, ...] = ()

    def __add__(self, other: "TableNames") -> "TableNames":
        return TableNames(self.typeset + other.typeset, self.plain + other.plain)

    @property
    def files(self) -> list[str]:
        typeset = (f"{name}.{ending}" for name in self.typeset for ending in ("csv", "md", "tex"))
        return sorted({*typeset, *(f"{name}.csv" for name in self.plain)})


@dataclass(frozen=True)
class ExperimentPlan:
    """The runs of an experiment, and the tables that will be made of them."""

    runs: Sequence[PlannedRun]
    tables: TableNames
    table_settings: Mapping[str, Any] = field(default_factory=dict)
    table_seconds: float = 0  # beyond what any experiment is allowed
    notes: Sequence[str] = ()  # on its inputs, for the terminal and the report

    def keeping_weights(self) -> "ExperimentPlan":
        @cache
        def keeping(task: Task) -> Task:
            if task.stage != "train" or task.is_trial:
                return task
            inputs = {name: keeping(read) for name, read in task.inputs.items()}
            levels = inputs["data"].context.get("levels") if "data" in inputs else None
            context = {**task.context, "levels": levels} if task.trains else task.context
            return replace(task, inputs=inputs, context=context, keeps_weights=task.trains)

        return replace(self, runs=[replace(run, task=keeping(run.task)) for run in self.runs])


@dataclass(frozen=True)
class Related:
    """The plans of an experiment's `other_datasets`, and of the one that it is `joined` to."""

    datasets: Mapping[str, Any]
    plan: ExperimentPlan | None


UNRELATED = Related({}, None)
