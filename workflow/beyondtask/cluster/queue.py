"""The user's jobs in SLURM's queue, and which of them belong to this folder."""

import getpass
import os
import subprocess
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from beyondtask.store.hashing import text_digest

CONTROLLER = "controller"  # the subject of a detached controller's job
STOPPED = {"BOOT_FAIL", "CANCELLED", "DEADLINE", "NODE_FAIL", "PREEMPTED", "TIMEOUT"}
ENDED = {*STOPPED, "COMPLETED", "FAILED", "OUT_OF_MEMORY", "REVOKED"}
ANSWER_SECONDS = 120


def comment_on(subject: str) -> str:
    """It travels with a job, so a job is recognised even if its submitter died in mid-call."""
    return f"beyondtask:{text_digest(str(Path.cwd()))}:{subject}"


@dataclass(frozen=True)
class Queued:
    id: str
    state: str
    nodes: str
    comment: str

    @property
    def is_live(self) -> bool:
        return self.state not in ENDED

    @property
    def subject(self) -> str:
        """The path of its spec, or CONTROLLER. It is empty for a job of anything else."""
        ours, _, subject = self.comment.partition(comment_on(""))
        return "" if ours else subject


def listed(clusters: Collection[str] = ()) -> dict[str, Queued] | None:
    """By id, with those that ended lately and those in hidden partitions. None is no answer."""
    asked = ["--all", "--states=all", "--noheader", "--user", getpass.getuser()]
    done = call(["squeue", *asked, "--format=%i|%T|%N|%k", *_on(clusters)])
    if done.returncode:
        return None
    rows = (line.strip().split("|", 3) for line in done.stdout.splitlines())
    return {row[0]: Queued(*row) for row in rows if len(row) == 4}


def cancel(ids: Collection[str], clusters: Collection[str] = ()) -> None:
    for cluster in (clusters or [""]) if ids else ():
        call(["scancel", *_on([cluster] if cluster else []), *ids])


def submit(command: Sequence[str], script: str) -> tuple[str, str]:
    """The new job's id or else, in sbatch's own words, why there is none."""
    done = call(command, script)
    lines = (line.partition(";")[0].strip() for line in done.stdout.splitlines())
    ids = [line for line in lines if line.isdigit()]  # a site's wrapper may print more
    if ids and not done.returncode:
        return ids[-1], ""
    return "", " ".join((done.stderr or done.stdout or "sbatch said nothing").split())


def call(command: Sequence[str], given: str = "") -> subprocess.CompletedProcess[str]:
    options = {"input": given, "capture_output": True, "timeout": ANSWER_SECONDS}
    try:
        return subprocess.run(command, **options, errors="replace", env=outside_a_job(os.environ))  # type: ignore[call-overload]
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(command, 1, "", f"{command[0]} timed out")
    except OSError as error:
        return subprocess.CompletedProcess(command, 1, "", str(error))


def outside_a_job(environment: Mapping[str, str]) -> dict[str, str]:
    """Without what describes this process's own job, or would hide others from squeue."""
    return {
        name: value
        for name, value in environment.items()
        if not name.startswith(("SLURM_", "SQUEUE_")) or name.startswith("SLURM_CONF")
    }


def _on(clusters: Collection[str]) -> list[str]:
    return [f"--clusters={','.join(sorted(clusters))}"] if clusters else []
