"""Before any job starts, have the names that planning cannot judge tried out in another process.

Those are users' own code and timm's names. What has passed is remembered until its code changes.
"""

import json
import subprocess
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from beyondtask.errors import InputError
from beyondtask.models.plan import FETCH, FROM_TIMM
from beyondtask.own_code.plugins import is_plugin
from beyondtask.planner.tasks import Task
from beyondtask.store.fingerprints import code_of
from beyondtask.store.hashing import digest
from beyondtask.store.records import JOBS

PASSED = JOBS / "vetted"
CHECK_PROCESS = "beyondtask.training.own_code.check_process"
PRESETS_BACKBONES = ("resnet18.a1_in1k", "resnet50.a1_in1k", "vit_small_patch8_224.dino")
FAULT = "fault: "  # starts the answer, after whatever the user's code prints


def check_own_code(tasks: Iterable[Task]) -> None:
    checks = {digest(check): check for task in tasks for check in _checks(task)}
    if not (left := {key: c for key, c in checks.items() if not (PASSED / key).exists()}):
        return
    command, given = [sys.executable, "-P", "-m", CHECK_PROCESS], json.dumps(list(left.values()))
    done = subprocess.run(command, input=given, capture_output=True, text=True, errors="replace")
    if done.returncode:
        names = ", ".join(sorted({check["module"] for check in left.values()}))
        crash = f"trying {names} ended with status {done.returncode}. {done.stderr[-1000:]}"
        raise InputError(done.stdout.partition(f"\n{FAULT}")[2].strip() or crash)
    PASSED.mkdir(parents=True, exist_ok=True)
    for key in left:
        (PASSED / key).touch()


def _checks(task: Task) -> Iterator[dict[str, Any]]:
    settings = task.settings
    if task.module == FETCH and settings["model"] not in PRESETS_BACKBONES:
        named = {"module": settings["model"], "options": settings.get("options", {})}
        yield _check("backbone", named, has_file=bool(task.context["file"]))
    for kind in ("model", "criterion", "penalty", "score") if task.stage == "train" else ():
        named = settings.get(kind) or {}
        if named and (is_plugin(named["module"]) or named["module"] == FROM_TIMM):
            data = task.inputs["data"].settings if kind == "model" else {}
            on_rows = data.get("kind") == "table"
            named = {key: named[key] for key in ("module", "options")}
            yield _check(kind, named, shape=[data.get("channels"), data.get("size")], rows=on_rows)


def _check(kind: str, named: dict[str, Any], **more: Any) -> dict[str, Any]:
    code = code_of(named["module"]) if is_plugin(named["module"]) else None
    return {"kind": kind, **named, **more, "code": code}
