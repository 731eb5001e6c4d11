"""How a rule finds its job from its wildcards. Cluster jobs import this, so it is light."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from beyondtask.errors import plain_errors, some_of
from beyondtask.pipeline.spec import JobSpec
from beyondtask.rules.adaptor import Invocation
from beyondtask.rules.table_rules import TableRule
from beyondtask.store.records import read_json

INDEX_VARIABLE = "BEYONDTASK_INDEX"  # the file in which a cluster job finds its spec
STAGES = ("download", "prepare", "features", "train", "tables", "figures", "due")
GROWTH = 1.5  # of time and memory, on each retry

Function = Callable[..., Any]


class Jobs:
    """As a cluster job sees them: it reads its own spec, and never plans."""

    experiment_targets: Sequence[str] = ()
    items: Sequence[str] = ()  # the tables and figures of the thesis

    def __init__(self, invocation: Invocation) -> None:
        self.invocation = invocation
        with plain_errors():
            self._index = read_json(Path(os.environ[INDEX_VARIABLE]))
        self.table_rules = [TableRule(**values) for values in self._index["table_rules"]]

    def spec(self, key: str) -> JobSpec:
        with plain_errors():
            return JobSpec.read(Path(self._index["specs"][key]))

    def inputs(self, key: str) -> Mapping[str, list[Any]]:
        """By the stage that makes them. The controller has waited for those of a cluster job."""
        return {}

    def priority(self, key: str) -> int:
        return 0

    def target(self, name: str) -> Function:
        return lambda wildcards: []

    def keyed(self, pattern: str) -> "Lookups":
        return Lookups(self, pattern)


class Lookups:
    """Functions of wildcards, for the jobs whose key is a pattern such as `tables/{study}`."""

    def __init__(self, jobs: Jobs, pattern: str) -> None:
        self._jobs, self._pattern = jobs, pattern
        self.spec = _signed(lambda wildcards, input: self._checked_spec(wildcards, input))
        # A parameter that takes `output` counts as derived, so a change to it reruns nothing.
        self.label = _signed(lambda wildcards, output: jobs.spec(self._key(wildcards)).label)
        self.priority = _signed(lambda wildcards: jobs.priority(self._key(wildcards)))
        self.due = self.made_by("due")

    def made_by(self, stage: str) -> Function:
        """The outputs of that stage which the job reads."""
        if stage not in STAGES:
            raise ValueError(f"no stage is called {stage!r}; there are {', '.join(STAGES)}")
        return _signed(lambda wildcards: self._jobs.inputs(self._key(wildcards)).get(stage, []))

    def threads(self, family: str = "") -> Any:
        return self._jobs.invocation.threads_for(family) or self._planned("threads")

    def resources(self, *families: str) -> dict[str, Any]:
        """As planned, unless the profile gives them for one of these names. The last one wins."""
        found = {"gpu": self._planned("gpu")}
        found |= {name: self._planned(name, GROWTH) for name in ("runtime", "mem_mb")}
        for family in families:
            found |= self._jobs.invocation.resources_for(family)
        return found

    def _planned(self, resource: str, growth: float = 1) -> Function:
        def amount(wildcards: Any, attempt: int) -> int:
            planned = self._jobs.spec(self._key(wildcards)).resources[resource]
            return round(planned * growth ** (attempt - 1))

        return _signed(amount)

    def _checked_spec(self, wildcards: Any, declared: Sequence[str]) -> str:
        key, given = self._key(wildcards), set(declared)
        for stage, files in self._jobs.inputs(key).items():
            if not given.issuperset(files):
                raise ValueError(
                    f'the rule lacks `made_by("{stage}")`: it reads {some_of(files, 2)}'
                )
        return str(self._jobs.spec(key).path)

    def _key(self, wildcards: Any) -> str:
        return self._pattern.format_map(dict(wildcards.items()))


def _signed(function: Any) -> Any:
    """Snakemake inspects a function several times for every job. This makes that a look-up."""
    function.__signature__ = inspect.signature(function)
    return function
