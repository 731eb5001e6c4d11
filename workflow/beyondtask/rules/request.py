"""What `beyondtask run` tells the Snakefile, as one key of `--config`."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, unquote

from beyondtask.project import Project
from beyondtask.settings.reading import parse_assignments

KEY = "beyondtask"


@dataclass(frozen=True)
class Request:
    configuration: str
    assignments: tuple[str, ...] = ()  # as given to `--set`
    records_only: bool = False
    files: tuple[str, ...] = ()  # that were asked for, and that no rule names
    round: str = ""  # the file that lists the runs of a budget's round

    @classmethod
    def among(cls, overrides: Mapping[str, Any]) -> Self | None:
        if KEY not in overrides:
            return None
        values = json.loads(unquote(overrides[KEY].removeprefix("json")))
        values |= {key: tuple(values[key]) for key in ("assignments", "files")}
        return cls(**values)

    @property
    def flags(self) -> list[str]:
        """Quoted, since Snakemake would read plain JSON as YAML and lose its types."""
        return ["--config", f"{KEY}=json{quote(json.dumps(asdict(self)))}"]

    def project(self, **options: Any) -> Project:
        overrides = parse_assignments(self.assignments)
        return Project(
            Path(self.configuration), overrides, records_only=self.records_only, **options
        )

    @property
    def shared_project(self) -> Project:
        """The command and the Snakefile run in one process, and read the configuration once."""
        return _project(Request(self.configuration, self.assignments, self.records_only))


_project = cache(Request.project)
