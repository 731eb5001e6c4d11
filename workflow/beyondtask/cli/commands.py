"""The commands and their options. Each imports its own module late, which keeps it quick."""

import math
from collections.abc import Sequence
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from beyondtask.bundle import ONE_FILE, PRESETS, preset
from beyondtask.errors import InputError, plain_errors
from beyondtask.version import VERSION

if TYPE_CHECKING:
    from beyondtask.rules.request import Request

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
)


def _hours(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise typer.BadParameter(f"expected a number of hours above 0, such as 50, not {text!r}")


Preset = StrEnum("Preset", list(PRESETS))  # type: ignore[misc]
Targets = Annotated[list[str] | None, Argument(metavar="[TARGET]...", help="By default, all.")]
Files = Annotated[
    list[Path] | None,
    Option(
        "--configfile",
        "--configfiles",
        metavar="FILE",
        help="By default ./config.yaml, or else the demo.",
    ),
]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override a key, such as mixup.cifar10.seeds=10."),
]
Budget = Annotated[
    float | None,
    Option(
        metavar="HOURS",
        parser=_hours,
        help="The GPU-hours (without a GPU, CPU-hours) to settle the most claims in.",
    ),
]


def _flag(name: str, effect: str) -> typer.models.OptionInfo:
    return Option(name, help=effect)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"beyondtask {VERSION}")
        raise typer.Exit


@app.callback()
def _every_command(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Show the release.")
    ] = False,
) -> None:
    """Reproduce Beyond the training task in classification."""


@app.command()
def init(preset: Annotated[Preset, Argument()] = Preset["demo"]) -> None:
    """Write config.yaml and profiles/slurm/ here, to edit."""
    from beyondtask.cli.init import write_files

    write_files(preset)


@app.command()
def plan(
    targets: Targets = None,
    files: Files = None,
    assignments: Assignments = None,
    budget: Budget = None,
    as_json: Annotated[bool, _flag("--json", "For a program to read.")] = False,
) -> None:
    """Say what would run, why, and at what cost."""
    from beyondtask.cli.plan import plan

    print(plan(_request(files, assignments).project(), targets or ["all"], budget, as_json=as_json))


@app.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
def run(
    words: Annotated[list[str] | None, Argument(metavar="[TARGET]... [SNAKEMAKE FLAG]...")] = None,
    files: Files = None,
    assignments: Assignments = None,
    budget: Budget = None,
    detach: Annotated[
        bool, _flag("--detach", "Submit the controller to SLURM, so that you can log out.")
    ] = False,
) -> None:
    """Run the workflow in this folder."""
    from beyondtask.cli.run import run

    raise SystemExit(run(_request(files, assignments), words or [], budget, detach=detach))


@app.command()
def status(
    targets: Targets = None,
    files: Files = None,
    assignments: Assignments = None,
    curves: Annotated[bool, _flag("--curves", "Also draw the losses of unfinished runs.")] = False,
) -> None:
    """Say what is done, running, waiting or failed, and why."""
    from beyondtask.cli.status import Survey

    survey = Survey(project := _request(files, assignments).project(), targets or ["all"])
    print(survey.as_text())
    if curves:
        from beyondtask.cli.curves import draw

        print(f"\n{draw(survey.runs, project.folder)}")


@app.command()
def stop() -> None:
    """End the controller of this folder, and its SLURM jobs."""
    from beyondtask.cluster import detached

    print(detached.stop())


@app.command()
def figures(files: Files = None, assignments: Assignments = None) -> None:
    """Make tables, figures and the report from existing runs; never train."""
    from beyondtask.cli.run import draw

    draw(_request(files, assignments))


@app.command()
def results() -> None:
    """Write the report on our own runs; it needs no data, and imports nothing."""
    from beyondtask.cli.sharing import draw_reference

    print(draw_reference())


@app.command()
def export(
    file: Annotated[Path, Argument(help="The archive to write, such as ours.zip.")],
    targets: Targets = None,
    files: Files = None,
    assignments: Assignments = None,
    by: Annotated[
        str, Option(metavar="NAME", help="Whose runs they are; by default, the file's name.")
    ] = "",
) -> None:
    """Write the finished runs of a configuration as one archive."""
    from beyondtask.cli import sharing

    print(sharing.export(_request(files, assignments), file, targets or ["all"], by))


@app.command("import")
def import_(
    archives: Annotated[list[str], Argument(metavar="FILE...", help="Or `reference`, for ours.")],
) -> None:
    """Add the runs of an archive to those in this folder."""
    from beyondtask.cli import sharing

    print(sharing.add(archives))


@app.command()
def accept(
    modules: Annotated[list[str], Argument(metavar="MODULE...", help="Its name or its file.")],
    earlier: Annotated[
        str | None, Option("--as", metavar="VERSION", help="The one that it agrees with, if asked.")
    ] = None,
) -> None:
    """Declare your edit to a module harmless, so that it retrains nothing."""
    from beyondtask.store.accepted import accept

    print("\n".join(accept(modules, earlier)))


@app.command()
def clean(
    more_files: Annotated[list[Path] | None, Argument(hidden=True, metavar="")] = None,
    files: Annotated[
        list[Path] | None,
        Option(
            "--configfile",
            "--configfiles",
            metavar="FILE...",
            help="Each one whose results to keep; by default ./config.yaml.",
        ),
    ] = None,
    runs: Annotated[bool, _flag("--runs", "Also list the runs that nothing uses.")] = False,
    delete: Annotated[bool, _flag("--delete", "Delete them; runs go to the trash.")] = False,
    restore: Annotated[bool, _flag("--restore", "Bring back the runs in the trash.")] = False,
    empty_trash: Annotated[bool, _flag("--empty-trash", "Delete those for good.")] = False,
) -> None:
    """List the data and features that no given configuration needs."""
    from beyondtask.cli import clean

    if delete + restore + empty_trash > 1:
        raise InputError("give only one of --delete, --restore and --empty-trash.")
    if more_files and not files:
        raise InputError(f"to keep what {more_files[0]} needs, put --configfile before it.")
    if restore or empty_trash:
        print(clean.restore() if restore else clean.empty_trash())
        return
    # Never the demo by default: all of a user's results would count as not needed.
    kept = [*(files or [Path("config.yaml")]), *(more_files or ())]
    for text in clean.clean(kept, runs=runs, delete=delete):
        print(text, flush=True)


def _request(files: list[Path] | None, assignments: list[str] | None) -> "Request":
    from beyondtask.rules.request import Request

    own = Path("config.yaml")
    first, *others = files or [own if own.exists() else preset("demo")]
    if others:
        raise InputError(ONE_FILE)
    return Request(str(first), tuple(assignments or ()))


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        with plain_errors():
            app(arguments, prog_name="beyondtask")
    except SystemExit as ended:
        if ended.code:  # so that a caller goes on after a command that went well
            raise
