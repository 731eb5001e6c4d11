"""`beyondtask run --budget`: rounds of the ordinary workflow, each planned from the one before."""

import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

from beyondtask.bundle import WATCH_SECONDS
from beyondtask.claims.budget.spending import Spending
from beyondtask.cli.plan import HOUR, allot, claims_of, experiments_of, spent_on, unit_of
from beyondtask.planner.tasks import Task
from beyondtask.project import Project
from beyondtask.store.records import write_json


class Campaign:
    def __init__(
        self,
        planned: Callable[[], Project],
        targets: Sequence[str],
        hours: float,
        snakemake: Callable[[str], Sequence[str]],
    ) -> None:
        """`snakemake` gives the command of a round, from the file that lists its runs."""
        self._planned, self._targets, self._hours = planned, targets, hours
        self._snakemake = snakemake
        self._interrupted = False

    def dry_run(self) -> int:
        """A dry run of all that the budget would buy."""
        project = self._planned()
        return self._round(project, allot(project, self._targets, self._hours).tasks, charged=False)

    def run(self) -> int:
        """Gives the exit status."""
        status, is_first = 0, True
        while True:
            project = self._planned()
            progress, matched_claims = project.progress, claims_of(project, self._targets)
            progress.spending.close_round()
            progress.enter(progress.matched_claims)
            allotment = allot(project, self._targets, self._hours)
            spending = progress.spending
            spending.unit, spending.expected = (
                unit_of(project),
                spending.expected or list(allotment.curve()),
            )
            spending.write(project.folder)
            # Runs from before may have settled a claim already.
            looks_first = is_first and any(map(progress.unseen, matched_claims))
            tasks = [] if status or self._interrupted or looks_first else allotment.next_round()
            if not tasks and not looks_first:
                break
            self._say(project, f"round {len(spending.rounds) + 1} has {len(tasks):,} task(s)")
            status, is_first = self._round(project, tasks, charged=True), False
        if not self._interrupted:  # the report, with the last round in its accounts
            status = self._round(project, [], charged=False) or status
        if status or self._interrupted:
            self._say(project, "stopped. The same command carries on")
        elif allotment.wants_more:
            self._say(
                project, "the next run would pass the budget. A larger one adds to these runs"
            )
        else:
            self._say(project, "no further run is likely to settle a claim")
        if not self._interrupted:
            print(f"beyondtask: open {project.folder / 'report.html'}", file=sys.stderr)
        return status or int(self._interrupted)

    def _round(self, project: Project, tasks: Sequence[Task], *, charged: bool) -> int:
        with NamedTemporaryFile() as listing:
            folders = [str(task.folder) for task in tasks]
            write_json(Path(listing.name), {"folders": folders, "charged": charged})
            process = subprocess.Popen(self._snakemake(listing.name))
            with self._passing_signals_to(process):
                names = experiments_of(project, self._targets)
                while (status := _wait(process)) is None:
                    if tasks and Spending.read(project.folder).spent(names) > HOUR * self._hours:
                        process.terminate()  # it then submits no more, and waits for the rest
                        process.wait()
                        return 0
        return status

    @contextmanager
    def _passing_signals_to(self, process: subprocess.Popen[bytes]) -> Iterator[None]:
        def stop(number: int, _: object) -> None:
            self._interrupted = True
            if number == signal.SIGTERM:  # a terminal sends its SIGINT to Snakemake too
                process.terminate()

        before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _say(self, project: Project, news: str) -> None:
        spent = spent_on(project, self._targets)
        keys = [matched.key for matched in claims_of(project, self._targets)]
        settled = len(project.progress.spending.settled.intersection(keys))
        print(
            f"beyondtask: {spent / HOUR:,.3g} of {self._hours:g} {unit_of(project)} are spent, and "
            f"{settled} of {len(keys)} claims are settled; {news}.",
            file=sys.stderr,
        )


def _wait(process: subprocess.Popen[bytes]) -> int | None:
    try:
        return process.wait(WATCH_SECONDS)
    except subprocess.TimeoutExpired:
        return None
