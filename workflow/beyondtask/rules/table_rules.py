"""A rule's outputs are fixed, so experiments that have the same tables share a rule."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from beyondtask.project import Project


@dataclass(frozen=True)
class TableRule:
    name: str
    configuration: str  # as a wildcard, it made Snakemake try every table for each file
    study: str
    experiments: list[str]
    files: list[str]

    @property
    def outputs(self) -> list[str]:
        folder = f"results/{self.configuration}/tables/{{study}}/{{experiment}}"
        return [f"{folder}/{name}" for name in ("record.json", *self.files)]

    @property
    def log(self) -> str:
        return f"results/jobs/{{study}}_tables/{{experiment}}/{self.configuration}.log"

    @property
    def pattern(self) -> str:
        """Of the wildcard `experiment`."""
        return "|".join(map(re.escape, self.experiments))


def table_rules(project: "Project") -> Iterator[TableRule]:
    """Such as `subsets_tables` or, where a study needs several, `mixup_tables_spirals`."""
    groups = defaultdict(list)
    for one in project.experiments:
        groups[one.study, one.kind, tuple(one.plan.tables.files)].append(one.name)
    of_study, seen = Counter(study for study, _, _ in groups), Counter[tuple[str, str]]()
    for (study, kind, files), names in groups.items():
        seen[study, kind] += 1
        name = f"{study}_tables"
        if of_study[study] > 1 and kind != study:
            name += f"_{kind}"
        if of_study[study] > 1 and (seen[study, kind] > 1 or kind == study):
            name += f"_{seen[study, kind]}"
        yield TableRule(name, project.configuration.name, study, names, list(files))
