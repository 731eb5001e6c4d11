"""A study: its kinds of experiment, its claims, and the parts of the thesis that it stands for."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from importlib import import_module
from operator import or_
from typing import Annotated, Any

from pydantic import Field

from beyondtask.own_code.plugins import is_plugin
from beyondtask.planner.tasks import UNRELATED, ExperimentPlan, PlannedRun, Related
from beyondtask.settings.base import Experiment
from beyondtask.studies.experiments import Kind
from beyondtask.studies.story import Story


@dataclass(frozen=True)
class Study:
    package: str
    kinds: Sequence[Kind]
    reproducible: Sequence[str] = ()  # the tables and figures of the thesis, as targets
    # Of an experiment's runs, those that one of them shows.
    shown_in: Callable[[str, Sequence[PlannedRun]], Iterable[PlannedRun]] = lambda _, runs: runs

    @property
    def settings(self) -> Any:
        """The model of one of its experiments."""
        models = reduce(or_, (kind.settings for kind in self.kinds))
        return Annotated[models, Field(discriminator="kind")] if len(self.kinds) > 1 else models

    @property
    def claims_module(self) -> str:
        return f"{self.package}.claims"

    @property
    def story(self) -> Story:
        return import_module(self.claims_module).STORY

    def kind_of(self, settings: Experiment) -> Kind:
        return next(kind for kind in self.kinds if isinstance(settings, kind.settings))

    def plan(self, settings: Experiment, dataset: Any, related: Related) -> ExperimentPlan:
        more = {} if related == UNRELATED else {"related": related}
        plan = self.kind_of(settings).plan(settings, dataset, **more)
        model = getattr(settings, "model", None) or ""
        if "." in model and not is_plugin(model) and not getattr(settings, "pretrained", False):
            note = f"`model` trains from scratch, so the weights of {model} are not loaded"
            plan = replace(plan, notes=[*plan.notes, note])
        return plan.keeping_weights() if settings.keep_weights else plan
