"""Which controllers work in this folder. Snakemake's lock outlives one that is killed."""

import atexit
import os
import platform
import time
from pathlib import Path
from typing import Any

import psutil

from beyondtask.cluster import queue
from beyondtask.store.records import JOBS, read_json, write_json

FOLDER = JOBS / "controllers"


def sign_in() -> str:
    """Gives a warning, if others are at work."""
    others, me = running(), psutil.Process()
    path = FOLDER / f"{platform.node()}-{me.pid}.json"
    identity = {"host": platform.node(), "process": me.pid, "started": me.create_time()}
    write_json(path, identity | {"slurm_job": os.environ.get("SLURM_JOB_ID")})
    atexit.register(path.absolute().unlink, missing_ok=True)
    if not others:
        return ""
    return (
        f"this folder is in use by {' and by '.join(others)}. If Snakemake refuses to share it and "
        "you know that run to be over, use `beyondtask run --unlock` once."
    )


def running() -> list[str]:
    """Those that may still be running, in words."""
    return [
        f"process {one['process']} on {one['host']}, since {time.ctime(one['started'])}"
        for one in _signed_in().values()
        if not _is_gone(one)
    ]


def on_this_machine() -> list[int]:
    here = (one for one in _signed_in().values() if one["host"] == platform.node())
    return [one["process"] for one in here if not _is_gone(one)]


def have_all_died() -> bool:
    """Whether a lock can only be one that a killed controller left."""
    return bool(_signed_in()) and not running()


def forget() -> None:
    for path in _signed_in():
        path.unlink(missing_ok=True)


def _signed_in() -> dict[Path, dict[str, Any]]:
    return {path: read_json(path) for path in sorted(FOLDER.glob("*.json"))}


def _is_gone(controller: dict[str, Any]) -> bool:
    """Of another machine, only SLURM can tell. A number may have passed to a new process."""
    if controller["host"] != platform.node():
        listed = queue.listed() if (job := controller["slurm_job"]) else None
        return listed is not None and not (job in listed and listed[job].is_live)
    try:
        process = psutil.Process(controller["process"])
        is_other = abs(process.create_time() - controller["started"]) > 2
        return is_other or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
