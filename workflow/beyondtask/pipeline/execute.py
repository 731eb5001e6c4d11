"""Run one job from its spec, with or without Snakemake:

python -m beyondtask.pipeline.execute results/jobs/<rule>/…/<subject>-<digest>.json
"""

import argparse
import errno
import faulthandler
import gc
import json
import logging
import os
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import asdict
from itertools import groupby
from logging.handlers import WatchedFileHandler
from pathlib import Path
from traceback import clear_frames
from typing import Any

from beyondtask.errors import KEPT, InputError, plain_errors, some_of
from beyondtask.own_code.plugins import is_plugin
from beyondtask.pipeline.heartbeat import HeartbeatWriter
from beyondtask.pipeline.provenance import cpu_name, provenance
from beyondtask.pipeline.spec import JobSpec, TaskSpec, reading_stamp
from beyondtask.pipeline.work import FreshProcess, Interrupted, Setbacks, Work
from beyondtask.settings.base import Compute
from beyondtask.store.fingerprints import code_of
from beyondtask.store.identifiers import ENGINE, module_of
from beyondtask.store.own_files import watching
from beyondtask.store.records import DIVERGED, JOBS, partial_path, publish
from beyondtask.store.shipped import edits_in, files_of

log = logging.getLogger("beyondtask")

EXPECTED = (InputError, Interrupted)  # errors that need no traceback

Ended = tuple[Work, dict[str, Any] | Exception]


def execute(path: Path, setbacks: Setbacks | None = None) -> None:
    """Do the tasks of the spec that are not done, then write its receipt.

    One that fails does not stop the others.
    """
    spec, setbacks = JobSpec.read(path), setbacks or Setbacks()
    with (heartbeat := HeartbeatWriter(path)).kept_up():
        try:
            _do(spec, path, setbacks, heartbeat)
        except Interrupted:
            heartbeat.stopped()
            raise
        except FreshProcess:
            raise
        except Exception as error:
            heartbeat.give_up(
                [task.folder for task in spec.tasks if not task.is_done], _cause(error)
            )
            raise


def _do(spec: JobSpec, path: Path, setbacks: Setbacks, heartbeat: HeartbeatWriter) -> None:
    _check_code(spec)
    # Torch's own cache is in /tmp, which no other node sees.
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(JOBS.absolute() / "compiled"))
    log.info("%s", spec.label)
    errors: list[Exception] = [InputError(why) for why in setbacks.failed.values()]
    with ExitStack() as cleanup, watching(list(filter(is_plugin, spec.modules))):
        for trains, tasks in groupby(sorted(spec.tasks, key=_trains), _trains):
            works = map(heartbeat.started, _works(tasks, spec, setbacks, cleanup))
            try:
                for work, result in _train(works) if trains else map(_run, works):
                    error = _conclude(work, result, path)
                    if error is None:
                        heartbeat.finished(work)
                    elif not isinstance(error, Interrupted):
                        heartbeat.give_up([work.task.folder], _cause(error))
                    errors += filter(None, [error])
            except Interrupted as stopped:
                errors.append(stopped)
    if errors:
        for other in map(_explained, errors[1:]):
            log.info("also: %s", other, exc_info=None if isinstance(other, EXPECTED) else other)
        raise errors[0]
    path.with_suffix(".done").write_text("".join(f"{task.folder}\n" for task in spec.tasks))


def _check_code(spec: JobSpec) -> None:
    """Raise `InputError` if the modules on disk differ from those that `spec` was planned with."""
    try:
        code = code_of(*spec.modules)
    except FileNotFoundError:
        code = {}
    if changed := sorted({module for module, _ in code.items() ^ spec.code.items()}):
        raise InputError(
            f"the code of {some_of(changed)} has changed since this job was planned. "
            "Run the workflow again to plan with the new code, or undo the change."
        )


def _trains(task: TaskSpec) -> bool:
    """A job module has either `run(work)`, or `build(work)` for the engine."""
    return hasattr(module_of(task.module), "build")


def _works(
    tasks: Iterable[TaskSpec], spec: JobSpec, setbacks: Setbacks, cleanup: ExitStack
) -> Iterator[Work]:
    """Each is looked for only when its turn comes, since another job may do it meanwhile."""
    threads = os.environ.get("OMP_NUM_THREADS", spec.resources["threads"])  # as Snakemake gave them
    compute, hardware = Compute.model_validate(spec.compute), cpu_name(threads)
    for task in tasks:
        if task.is_done:
            log.info("already done: %s", task.folder)
            _remove_leftovers(task)
        elif task.folder not in setbacks.failed:
            log.info("%s: starting %s", task.title, task.folder)
            (staging := partial_path(Path(task.folder))).mkdir()
            cleanup.callback(shutil.rmtree, staging, ignore_errors=True)
            yield Work(task, staging, compute, hardware, setbacks=setbacks)


def _run(work: Work) -> Ended:
    started = time.monotonic()
    try:
        result = module_of(work.task.module).run(work)
    except (Interrupted, FreshProcess):
        raise
    except Exception as error:
        return work, error
    work.seconds += time.monotonic() - started
    return work, result


def _train(works: Iterable[Work]) -> Iterator[Ended]:
    return module_of(ENGINE).Engine(works, lambda w: module_of(w.task.module).build(w)).results()


def _conclude(work: Work, result: dict[str, Any] | Exception, spec_file: Path) -> Exception | None:
    """Store the result, or give the error that there is instead."""
    task = work.task
    try:
        if isinstance(result, Exception):
            raise result
        record = _record(work, result, spec_file)
        publish(work.out, Path(task.folder), record, replace=task.key is not None)
        log.info("%s: done in %.1f s on %s", task.title, work.seconds, work.hardware)
        if result.get("diverged"):
            _announce(f"a run diverged, which counts against its method: {task.title}")
    except Exception as error:
        # A killed controller's jobs live on. One may finish this task first, and clear `work.out`.
        if not task.is_done:
            clear_frames(error.__traceback__)  # they hold the run's memory
            return error
        log.info("another job finished it first: %s", task.folder)
    _remove_leftovers(task)
    return None


def _cause(error: Exception) -> str:
    error = _explained(error)
    return str(error) if isinstance(error, EXPECTED) else f"{type(error).__name__}: {error}"


def _explained(error: Exception) -> Exception:
    """Libraries each have their own error for a full disk, but all pass on the system's words."""
    for words in map(os.strerror, (errno.ENOSPC, errno.EDQUOT)):
        if words in str(error) and not isinstance(error, EXPECTED):
            return InputError(f"cannot write under {Path.cwd()}: {words}. Free some space. {KEPT}")
    return error


def _announce(line: str) -> None:
    """On a cluster, the controller repeats what is added to that file."""
    log.warning("beyondtask: %s", line)
    with DIVERGED.open("a", encoding="utf-8") as file:
        file.write(f"beyondtask: {line}\n")


def _record(work: Work, result: dict[str, Any], spec_file: Path) -> dict[str, Any]:
    task, code = work.task, code_of(*work.task.modules)
    record: dict[str, Any] = {
        "name": task.name,
        "settings": task.settings,
        "code": code,
        "edits": edits_in(code),
        "corrections": task.corrections,
        "result": result,
        "gflop": task.gflop,
        "provenance": provenance(spec_file, work),
    }
    if task.key is not None:
        record |= {"key": task.key, "read": reading_stamp(list(map(task.input, task.inputs)))}
    elif any(map(is_plugin, task.modules)):
        record["own_files"] = work.own_files
        for name in task.inputs:
            record["own_files"] |= files_of(task.input(name).record)
    return record


def _remove_leftovers(task: TaskSpec) -> None:
    folder = Path(task.folder)
    for checkpoint in task.checkpoints.values():
        for path in folder.parent.glob(f"{checkpoint.name}*"):
            path.unlink(missing_ok=True)
    for abandoned in folder.parent.glob(f"{folder.name}.{'?' * 8}.partial"):
        shutil.rmtree(abandoned, ignore_errors=True)


def run_job(path: Path, setbacks: Setbacks | None = None) -> int:
    """Configure this process for the spec at `path`, execute it, and return the exit status."""
    spec, setbacks = JobSpec.read(path), setbacks or Setbacks()
    if spec.rule in ("tables", "figures", "ledger"):  # which mostly make small, lasting objects
        gc.set_threshold(200_000)
    terminal = logging.StreamHandler()
    terminal.setLevel(logging.WARNING)
    logfile = WatchedFileHandler(spec.log, encoding="utf-8")  # a new controller deletes it
    logfile.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    logging.basicConfig(format="%(message)s", handlers=[terminal, logfile])
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # on a full disk, each line would bring a traceback
    faulthandler.enable(os.open(spec.log, os.O_WRONLY | os.O_APPEND))
    log.setLevel(logging.INFO)
    path.with_suffix(".failed").unlink(missing_ok=True)
    try:
        execute(path, setbacks)
    except FreshProcess:
        again = ["-P", "-m", __spec__.name, str(path), "--setbacks", json.dumps(asdict(setbacks))]
        os.execv(sys.executable, [sys.executable, *again])
    except KeyboardInterrupt:
        print(f"beyondtask: stopped by Ctrl-C. {KEPT}", file=sys.stderr)
        return 1
    except Exception as error:
        if isinstance(explained := _explained(error), EXPECTED):
            log.error("beyondtask: %s", explained)
        else:
            log.exception("beyondtask: the job %s failed", path)
        with suppress(OSError):
            path.with_suffix(".failed").write_text(_cause(error), encoding="utf-8")
        return 1
    return 0


def main() -> None:
    parser = argparse.ArgumentParser(description="Run one job from its spec.")
    parser.add_argument("spec", type=Path)
    parser.add_argument("--setbacks", type=json.loads, default={}, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.spec.is_file():
        parser.error(f"{options.spec} does not exist")
    # By default OpenMP threads spin at each barrier, and on a busy machine they take the cores
    # from the thread that they wait for. Torch reads this when it is imported.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    with plain_errors():
        sys.exit(run_job(options.spec, Setbacks(**options.setbacks)))


if __name__ == "__main__":
    main()
