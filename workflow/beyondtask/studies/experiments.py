"""A kind of experiment, and an experiment of a configuration once it is planned."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass

from beyondtask.data.declared.settings import USERS_KINDS
from beyondtask.planner.tasks import ExperimentPlan
from beyondtask.settings.base import Experiment


@dataclass(frozen=True)
class Kind:
    """All that the workflow knows of one kind of experiment.

    `plan` and `problems` take its settings and its planned dataset, which is None if it uses none.
    A `plan` whose experiment reads other datasets or another experiment also takes `related`.
    """

    settings: type[Experiment]
    plan: Callable[..., ExperimentPlan]
    package: str  # that has its modules `tables` and `figures`, which planning never imports
    problems: Callable[..., Iterable[str]] = lambda *_: ()  # each as `key: problem`

    @property
    def tables_module(self) -> str:
        return f"{self.package}.tables"

    @property
    def figures_module(self) -> str:
        return f"{self.package}.figures"


@dataclass(frozen=True, eq=False)
class Described:
    """An experiment, whether it is planned or has its tables."""

    study: str
    name: str
    kind: str
    dataset: str  # its kind; empty if it uses none
    reproduces: Sequence[str]
    _: KW_ONLY
    data: str = ""  # the configuration's name for its dataset
    protocol: str = "corrected"
    is_shrunk: bool = False  # whether its dataset is a copy at a lower resolution
    is_renumbered: bool = False  # whether it has the published split, under other names of classes
    is_tuned: bool = False  # whether trials choose its values, which the thesis never does

    @property
    def target(self) -> str:
        return f"{self.study}/{self.name}"

    @property
    def title(self) -> str:
        """Its place in the configuration."""
        return f"{self.study}.{self.name}"

    @property
    def speaks_of_thesis(self) -> bool:
        return bool(self.reproduces) or not (self.dataset in USERS_KINDS or self.is_tuned)


@dataclass(frozen=True, eq=False)
class PlannedExperiment(Described):
    definition: Kind
    plan: ExperimentPlan
    joined: "PlannedExperiment | None"
