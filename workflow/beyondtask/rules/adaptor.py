"""All that we ask of Snakemake beyond its manual. It only reads, and changes nothing.

A Snakefile has no documented way to learn its targets, its executor or its profile, and a command
has none to learn what a profile makes of its flags. tests/workflow/test_adaptor.py fails if any
of this moves.
"""

import io
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, NoReturn

from snakemake import cli
from snakemake.sourcecache import LocalSourceFile


def parsed(words: Sequence[str]) -> Namespace:
    """A command line, with what its profiles add. A mistake in it ends as Snakemake would end."""
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            return cli.parse_args(list(words))[1]
    except (SystemExit, Exception):
        run(words)


def run(words: Sequence[str]) -> NoReturn:
    """In this process, so that signals and the exit status are Snakemake's own."""
    raise SystemExit(cli.main(list(words)))


def as_typed(resources: Any) -> dict[str, str]:
    """What a profile gives for one rule, or by default."""
    return {name: str(value.raw).strip("'\"") for name, value in (resources or {}).items()}


def caption(path: str) -> Any:
    """For `report()` in an input function, where Snakemake does not resolve a path."""
    return LocalSourceFile(path)


class Invocation:
    """How Snakemake was started. The second half is known only once input functions are called."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow

    @property
    def is_controller(self) -> bool:
        return self._workflow.is_main_process

    @property
    def uses_conda(self) -> bool:
        return bool(self._workflow.deployment_settings.deployment_method)

    @property
    def configfiles(self) -> list[Path]:
        return list(self._workflow.config_settings.configfiles)

    @property
    def overrides(self) -> dict[str, Any]:
        return dict(self._workflow.config_settings.config)

    def resources_as_typed(self, rule: str) -> dict[str, str]:
        given = self._workflow.resource_settings
        return as_typed(given.default_resources) | as_typed(given.overwrite_resources.get(rule))

    def resources_for(self, rule: str) -> dict[str, Any]:
        """What `set-resources` gives it, as values that another rule may declare."""
        given = self._workflow.resource_settings.overwrite_resources.get(rule, {})
        return {name: _declarable(value) for name, value in given.items()}

    def threads_for(self, rule: str) -> Any:
        return _declarable(self._workflow.resource_settings.overwrite_threads.get(rule))

    @property
    def targets(self) -> list[str]:
        """With the files that `--forcerun` and `--until` name, which count as targets too."""
        flags = self._workflow.dag_settings
        files = (word for word in (*flags.forcerun, *flags.until) if "/" in str(word))
        return sorted(map(str, {*(flags.targets or ["all"]), *files}))

    @property
    def forced(self) -> frozenset[str]:
        return frozenset(self._workflow.dag_settings.forcerun)

    @property
    def forces_all(self) -> bool:
        return self._workflow.dag_settings.forceall

    @property
    def executor(self) -> str:
        """`dryrun` and `touch` are executors too. It is empty under `--dag` and the like."""
        plugin = self._workflow.executor_plugin
        return plugin.name if plugin else ""

    @property
    def on_cluster(self) -> bool:
        return self._workflow.non_local_exec


def _declarable(given: Any) -> Callable[..., Any] | Any:
    if not hasattr(given, "evaluate"):
        return given
    return lambda wildcards, **known: given.evaluate(wildcards, **known).value
