"""`beyondtask run` and `figures`: put a command in Snakemake's own terms, and start it."""

import os
import shutil
import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from functools import partial

from snakemake_executor_plugin_slurm import ExecutorSettings

from beyondtask.bundle import ONE_FILE, profile, workflow_root
from beyondtask.cli.campaign import Campaign
from beyondtask.cluster import controllers, detached
from beyondtask.errors import InputError, some_of
from beyondtask.project import Project
from beyondtask.rules import adaptor, targets
from beyondtask.rules.request import Request

SNAKEMAKE = [sys.executable, "-P", "-m", "snakemake"]
EXECUTOR = "beyondtask-slurm"
LOCAL_EXECUTORS = (None, "local", "dryrun", "touch")
FLAGS_OF_RULES = ("forcerun", "until", "omit_from", "prioritize", "allowed_rules")


def draw(request: Request) -> None:
    flags = ["--profile", str(profile("local")), "--nolock"]
    adaptor.run([*_with_workflow(flags), *replace(request, records_only=True).flags])


def run(request: Request, typed: Sequence[str], hours: float | None, *, detach: bool) -> int:
    """Gives the exit status."""
    given = adaptor.parsed(words := _with_workflow(typed))
    request = _completed(request, given)
    project = request.shared_project
    names = [targets.name_of(word, project) for word in given.targets] or ["all"]
    for name in names:
        project.experiments_of(name)  # it names the nearest, where Snakemake would not
    if detach and not given.dryrun:
        return _detach(request, typed, hours, given, names)

    paths = list(filter(targets.is_path, given.targets))
    request = replace(request, files=tuple(paths))
    words = [targets.record_of(word, project) if word in paths else word for word in words]
    more = [*_for_whole_families(given, project), *_for_our_executor(given)]

    def arguments(**changes: str) -> list[str]:
        end = words.index("--") if "--" in words else len(words)
        return [*words[:end], *more, *replace(request, **changes).flags, *words[end:]]  # type: ignore[arg-type]

    if given.unlock:
        controllers.forget()
    elif not given.dryrun and controllers.have_all_died():
        subprocess.run(
            [*SNAKEMAKE, "--unlock", *_with_workflow([]), *request.flags], capture_output=True
        )
        controllers.forget()
    if hours is None:
        adaptor.run(arguments())
    planned = partial(request.project, on_cluster=given.executor not in LOCAL_EXECUTORS)
    campaign = Campaign(planned, names, hours, lambda path: SNAKEMAKE + arguments(round=path))
    return campaign.dry_run() if given.dryrun else campaign.run()


def _with_workflow(words: Sequence[str]) -> list[str]:
    root, flags = workflow_root(), {word.partition("=")[0] for word in words}
    own = ["--snakefile", str(root / "Snakefile")]
    if "--profile" not in flags and "SNAKEMAKE_PROFILE" not in os.environ:
        own += ["--profile", str(profile("local"))]
    return [*own, *words]


def _completed(request: Request, given: Namespace) -> Request:
    """With `--config`, and any `configfile` of the profile."""
    first, *others = given.configfile or [request.configuration]
    if others:
        raise InputError(ONE_FILE)
    assignments = (*(given.config or ()), *request.assignments)
    return replace(request, configuration=str(first), assignments=assignments)


def _for_whole_families(given: Namespace, project: Project) -> Iterator[str]:
    """Flags that replace those which name rules, such as `train`, or files."""
    if not any(getattr(given, flag) for flag in (*FLAGS_OF_RULES, "groups")):
        return
    families = targets.families(project)

    def meant(word: str) -> list[str]:
        return sorted(families.get(word, [targets.record_of(word, project)]))

    for flag in FLAGS_OF_RULES:
        if words := getattr(given, flag):
            yield f"--{flag.replace('_', '-')}"
            yield from (rule for word in words for rule in meant(str(word)))
    if given.groups:
        yield "--groups"
        yield from (
            f"{rule}={group}" for name, group in given.groups.items() for rule in meant(name)
        )


def _for_our_executor(given: Namespace) -> Iterator[str]:
    """It takes the place of Snakemake's SLURM executor, and the settings of that."""
    if given.executor not in ("slurm", EXECUTOR):
        return
    yield from ("--executor", EXECUTOR)
    for field in fields(ExecutorSettings):
        value, flag = getattr(given, f"slurm_{field.name}"), f"--{EXECUTOR}-{field.name}"
        if value is True:
            yield flag.replace("_", "-")
        elif isinstance(value, str | int | float | os.PathLike) and value not in (
            field.default,
            "",
        ):
            yield f"{flag.replace('_', '-')}={value}"


def _detach(
    request: Request, typed: Sequence[str], hours: float | None, given: Namespace, names: list[str]
) -> int:
    if given.executor not in ("slurm", EXECUTOR):
        raise InputError("--detach needs SLURM: add `--profile profiles/slurm`.")
    detached.refuse_a_second()
    project = request.shared_project
    project.check_own_code(names)
    missing = project.planner.missing(task for name in names for task in project.runs(name))
    if downloads := [task.name for task in missing if task.stage == "download"]:
        raise InputError(
            f"run `beyondtask run fetch` first: a compute node may have no network, and "
            f"{some_of(downloads, 3)} must be downloaded."
        )
    # A copy, so that every later controller carries on with the same campaign.
    detached.FOLDER.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(request.configuration, detached.CONFIGURATION)
    command = [sys.executable, "-P", "-m", "beyondtask.cli", "run"]
    command += [f"--configfile={detached.CONFIGURATION}", *([f"--budget={hours}"] if hours else [])]
    command += [f"--set={assignment}" for assignment in request.assignments]
    defaults = adaptor.as_typed(given.default_resources)
    resources = {key: defaults[key] for key in defaults.keys() - {"runtime", "mem_mb"}}
    resources |= adaptor.as_typed(given.set_resources.get("controller"))
    print(detached.start([*command, *typed], resources))
    return 0
