"""A controller as a batch job, which queues its own successor before it starts.

The successor runs only if this one is killed, as at its time limit, and then adopts its jobs.
"""

import os
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

import psutil

from beyondtask.cluster import controllers, queue
from beyondtask.cluster.queue import CONTROLLER, Queued
from beyondtask.cluster.site import LONGEST_MINUTES, Site
from beyondtask.errors import KEPT, InputError
from beyondtask.store.records import JOBS, read_json, write_json

FOLDER = JOBS / "detached"
CAMPAIGN, LOG, CONFIGURATION = (FOLDER / n for n in ("campaign.json", "log.txt", "config.yaml"))
MEMORY_MB = 4000
MOST_CRASHES = 3  # in a row, each within an hour of its start
STOP_SECONDS = 120
_FLAGS = {"slurm_partition": "--partition", "slurm_account": "--account", "qos": "--qos"}
_FLAGS |= {"constraint": "--constraint", "runtime": "--time", "mem_mb": "--mem"}


def refuse_a_second() -> None:
    holders = [f"SLURM job {job.id}" for job in _ours() if job.subject == CONTROLLER]
    if holders := holders or controllers.running():
        raise InputError(
            f"a campaign is under way in this folder ({holders[0]}). `beyondtask status` shows "
            "it, and `beyondtask stop` ends it."
        )


def start(command: Sequence[str], resources: Mapping[str, str]) -> str:
    """Submit a controller that runs `command`, with the resources that a profile gives it."""
    limit = min(Site().time_limit(resources), LONGEST_MINUTES)
    asked = {"runtime": f"{limit:.0f}", "mem_mb": str(MEMORY_MB)} | dict(resources)
    sbatch = ["sbatch", "--parsable", "--job-name=beyondtask/controller", "--no-requeue"]
    sbatch += ["--export=ALL", "--ntasks=1", f"--comment={queue.comment_on(CONTROLLER)}"]
    sbatch += [f"--output={LOG}", "--open-mode=append"]
    sbatch += [f"{flag}={asked[key]}" for key, flag in _FLAGS.items() if key in asked]
    write_json(CAMPAIGN, {"sbatch": sbatch, "command": list(command), "crashes": 0})
    job, words = _submit(sbatch)
    if not job:
        raise InputError(f"SLURM refuses the controller: {words}")
    return (
        f"The controller is SLURM job {job}, and writes to {LOG}. `beyondtask status` shows how "
        "far it has come, and `beyondtask stop` ends it and its jobs."
    )


def described() -> str:
    """For `status`. It is empty if no campaign was ever detached here."""
    if not CAMPAIGN.exists():
        return ""
    if (listed := queue.listed()) is None:
        return f"SLURM does not say whether the detached controller is running. Its log is {LOG}."
    ours = [job for job in listed.values() if job.is_live and job.subject]
    own = sorted((j for j in ours if j.subject == CONTROLLER), key=lambda j: j.state != "RUNNING")
    state = f"is SLURM job {own[0].id}, {own[0].state.lower()}" if own else "has ended"
    return f"The controller {state}, with {len(ours) - len(own):,} job(s) in SLURM. See {LOG}."


def stop() -> str:
    """End this folder's controllers, and then their jobs, which they would submit again."""
    interrupted, cancelled = controllers.on_this_machine(), set[str]()
    if not any(job.subject == CONTROLLER for job in _ours()):
        for process in interrupted:
            os.kill(process, signal.SIGINT)
    deadline = time.monotonic() + STOP_SECONDS
    while time.monotonic() < deadline:
        jobs = _ours()
        first = [job for job in jobs if job.subject == CONTROLLER]
        if (is_alone := not first and not controllers.on_this_machine()) and (
            elsewhere := controllers.running()
        ):
            raise InputError(f"the controller is {elsewhere[0]}. Run `beyondtask stop` there.")
        ending = sorted(jobs if is_alone else first, key=lambda job: job.state != "PENDING")
        queue.cancel([job.id for job in ending if job.id not in cancelled])
        cancelled |= {job.id for job in ending}
        if is_alone:
            count = f"{len(cancelled):,} SLURM job(s) were cancelled"
            return (
                f"Stopped; {count}. {KEPT}" if cancelled or interrupted else "Nothing is running."
            )
        time.sleep(1)
    raise InputError("the controller has not ended yet. Run `beyondtask stop` again.")


def _ours() -> list[Queued]:
    if (listed := queue.listed()) is None and CAMPAIGN.exists():
        raise InputError("`squeue` does not answer, so this folder's jobs are not known.")
    return [job for job in (listed or {}).values() if job.is_live and job.subject]


def _submit(sbatch: Sequence[str]) -> tuple[str, str]:
    return queue.submit(
        sbatch, f"#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m {__spec__.name}\n"
    )


def main() -> int:
    campaign, me, started = read_json(CAMPAIGN), os.environ["SLURM_JOB_ID"], time.monotonic()
    if campaign["crashes"] >= MOST_CRASHES:
        print(f"beyondtask: the controller was killed {MOST_CRASHES} times in a row. See `mem_mb`.")
        return 1
    write_json(CAMPAIGN, campaign | {"crashes": campaign["crashes"] + 1})
    successor, words = _submit([*campaign["sbatch"], f"--dependency=afterany:{me}"])
    after = f"job {successor} follows if it is killed" if successor else f"none can follow: {words}"
    print(f"beyondtask: the controller is SLURM job {me}; {after}.", flush=True)

    def hand_over(*_: object) -> None:
        """At once, since Snakemake would wait for its jobs, or else clear away their files."""
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()
        write_json(CAMPAIGN, campaign | {"crashes": 0})
        sys.exit(1)

    signal.signal(signal.SIGTERM, hand_over)
    if (status := subprocess.call(campaign["command"])) >= 0:
        queue.cancel([successor] if successor else [])
    elif time.monotonic() - started > 3600:
        write_json(CAMPAIGN, campaign | {"crashes": 0})
    return abs(status)


if __name__ == "__main__":
    sys.exit(main())
