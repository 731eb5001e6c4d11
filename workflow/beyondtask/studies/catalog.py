"""The list of studies, and the configuration that has a section for each."""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, create_model, field_validator

from beyondtask.data.declared.settings import DatasetSettings
from beyondtask.drawing.settings import Style
from beyondtask.settings.base import Compute, Experiment, FolderName, Settings
from beyondtask.store.records import SHARED
from beyondtask.studies.names import NAMES
from beyondtask.studies.study import Study

Entry = TypeVar("Entry")


STUDIES: dict[str, Study] = {
    name: import_module(f"beyondtask.studies.{name}.plan").STUDY for name in NAMES
}
ITEMS = {item: name for name, study in STUDIES.items() for item in study.reproducible}


def _distinct_folders(section: dict[str, Any]) -> dict[str, Any]:
    if len({name.casefold() for name in section}) < len(section):
        raise ValueError("two names differ only in case, which some disks cannot tell apart")
    return section


Section = Annotated[
    dict[FolderName, Entry],
    BeforeValidator(lambda section: {} if section is None else section),
    AfterValidator(_distinct_folders),
]


class _TopLevel(Settings):
    name: FolderName
    """Results go to `results/<name>/`. It cannot be `data`, `features`, `runs` or `jobs`."""
    reuse: Literal["same-code", "any-code"] = "same-code"
    """`any-code` keeps runs whatever you edit, where `same-code` trains them again."""
    compute: Compute = Compute()
    """Nothing under it makes a finished run train again."""
    style: Style = Style()
    """Of the figures. A change only draws them again."""
    datasets: dict[str, DatasetSettings] = Field(default_factory=dict)
    """Names to datasets."""

    @field_validator("name")
    @classmethod
    def _not_shared(cls, name: str) -> str:
        if name.casefold() in {folder.name for folder in SHARED} | {"readme.md"}:
            raise ValueError(f"results/{name} is shared by all configurations; choose another name")
        return name

    def experiments(self, study: str) -> Mapping[str, Experiment]:
        return getattr(self, study)

    def kinds_of(self, study: str, name: str) -> tuple[str, str]:
        """The kind of an experiment, and that of its dataset if it has one."""
        experiment = self.experiments(study)[name]
        dataset = self.datasets.get(getattr(experiment, "dataset", ""))
        return getattr(experiment, "kind", study), dataset.kind if dataset else ""


if TYPE_CHECKING:
    Configuration = _TopLevel
else:
    Configuration = create_model(
        "Configuration",
        __base__=_TopLevel,
        **{
            name: (
                Section[study.settings],
                Field(default_factory=dict, description="Names to experiments."),
            )
            for name, study in STUDIES.items()
        },
    )
