"""What the words on a command line ask of the project."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from beyondtask.errors import InputError, suggest
from beyondtask.planner.tasks import with_inputs
from beyondtask.project import PARTS, Project
from beyondtask.rules.table_rules import table_rules
from beyondtask.store.records import JOBS, RECORD, RESULTS


def is_path(word: str) -> bool:
    return Path(os.path.relpath(word)).is_relative_to(RESULTS)


def name_of(word: str, project: Project) -> str:
    """The project's target that a rule's name or a file's path belongs to."""
    if not is_path(word):
        return word
    if (path := Path(os.path.relpath(word))).is_relative_to(JOBS):
        return "all"
    if not path.is_relative_to(project.folder):
        raise InputError(f"{project.path} writes to {project.folder}/, and not to {path}.")
    match path.relative_to(project.folder).parts:
        case (part, study, name, *_) if part in PARTS:
            return f"{study}/{name}"
    return "report"


def record_of(word: str, project: Project) -> str:
    """The output that stands for a file or an experiment. Which figures there are is not known
    before they are drawn, so no rule names them.
    """
    if word in project.experiment_targets:
        return str(project.folder / "figures" / word / RECORD)
    if not is_path(word) or (name := name_of(word, project)) == "all":
        return word
    if name == "report":
        return str(project.folder / name / RECORD)
    part = Path(os.path.relpath(word)).parts[2]
    return str(project.folder / part / name / RECORD)


def check_files(words: Iterable[str]) -> None:
    for path in map(Path, words):
        if not path.exists():
            names = sorted(other.name for other in path.parent.glob("*"))
            raise InputError(f"{path} is not among the results: {suggest(path.name, names)}.")


def families(project: Project) -> dict[str, set[str]]:
    """The rules that a name such as `train` stands for."""
    found: dict[str, set[str]] = defaultdict(set)
    for task in with_inputs(run.task for one in project.experiments for run in one.plan.runs):
        found[task.stage] |= {task.stage, task.step or task.stage}
    for rule in table_rules(project):
        found["tables"].add(rule.name)
        found[f"{rule.study}_tables"].add(rule.name)
        found["figures"].add(f"{rule.study}_figures")
    return dict(found)
