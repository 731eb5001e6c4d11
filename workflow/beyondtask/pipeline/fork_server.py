"""Import libraries once for all the local jobs of a workflow, and fork a worker for each job.

Importing torch, pandas and matplotlib takes longer than most small jobs do. Snakemake still starts
a process for each job, `pipeline.launch`, which stands in for the worker: it forwards SIGTERM and
exits with the worker's status, and the worker is killed if it is.

The server declines a job by closing its connection. `pipeline.launch` then runs it unaided.
"""

import atexit
import gc
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from itertools import filterfalse
from multiprocessing.connection import Connection, wait
from pathlib import Path
from threading import Thread
from typing import NamedTuple, NoReturn

from beyondtask.own_code.plugins import is_plugin
from beyondtask.pipeline import execute
from beyondtask.pipeline.launch import ADDRESS_VARIABLE
from beyondtask.pipeline.spec import JobSpec
from beyondtask.store.fingerprints import clear_code_cache, code_of
from beyondtask.store.identifiers import ENGINE, module_of

# Snakemake sets these to a job's threads. Libraries read them once, when they are imported.
SINGLE_THREAD_ENVIRONMENT = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMEXPR")
}
# Let glibc keep 256 MB of freed memory, which each step or figure would otherwise fault in again.
MALLOC_ENVIRONMENT = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**28)}


class JobRequest(NamedTuple):
    spec_path: str
    directory: str
    environment: dict[str, str]


def start_fork_server(job_environment: Mapping[str, str]) -> None:
    """Start a server that lives as long as this process, and publish its address to jobs."""
    directory = tempfile.TemporaryDirectory(prefix="beyondtask-")  # only this user can enter it
    address = str(Path(directory.name, "socket"))
    try:
        listener = socket.create_server(address, family=socket.AF_UNIX)
    except OSError:  # TMPDIR is too long for a socket's path, or its file system has no sockets
        directory.cleanup()
        return
    with listener:
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            env={**MALLOC_ENVIRONMENT, **job_environment, **SINGLE_THREAD_ENVIRONMENT},
        )
    os.environ[ADDRESS_VARIABLE] = address
    atexit.register(directory.cleanup)
    atexit.register(server.communicate)  # closes its standard input, and waits for it


def serve_jobs(listener: socket.socket) -> tuple[Connection, JobRequest] | None:
    """Fork a worker for each connection to `listener`, until standard input is closed.

    Returns in each worker with its connection and job, and at the end in the server with None.
    """
    while sys.stdin not in wait([listener, sys.stdin]):  # type: ignore[list-item]
        connection = Connection(listener.accept()[0].detach())
        try:
            request = JobRequest(*connection.recv())
            is_accepted = prepare_fork(request)
        except Exception:  # the job fails in the same way unaided, and writes that to its log
            is_accepted = False
        if is_accepted and os.fork() == 0:
            return connection, request
        connection.close()
        reap_workers(os.WNOHANG)
    return None


def prepare_fork(request: JobRequest) -> bool:
    """Import the job's modules. Return True if a fork then behaves as a new interpreter does."""
    spec = JobSpec.read(Path(request.directory, request.spec_path))
    is_single_threaded = SINGLE_THREAD_ENVIRONMENT.items() <= request.environment.items()
    if spec.resources["gpu"] or not is_single_threaded:  # CUDA and thread pools do not survive it
        return False
    modules = list(filterfalse(is_plugin, spec.modules))
    clear_code_cache()
    if not code_of(*modules).items() <= spec.code.items():  # an edit must not stay loaded
        return False
    for identifier in modules:
        module_of(identifier)
    if ENGINE in spec.code:
        import_module("torch._dynamo")  # which torch imports when it builds its first optimizer
    gc.freeze()  # a worker's collections then neither scan these objects nor copy their pages
    # A job records the files of a plugin as it imports them, so none may be loaded already.
    plugin_packages = {re.split("[.:]", name)[0] for name in filter(is_plugin, spec.modules)}
    return plugin_packages.isdisjoint(sys.modules)


def reap_workers(options: int) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, options)[0]:
            pass


def run_worker(connection: Connection, request: JobRequest) -> NoReturn:
    os.chdir(request.directory)
    os.environ.clear()
    os.environ.update(request.environment)
    tempfile.tempdir = None  # so that the job's TMPDIR applies
    has_plugins = any(map(is_plugin, JobSpec.read(Path(request.spec_path)).modules))
    connection.send(os.getpid())

    def exit_with_launcher(descriptor: int) -> None:
        os.read(descriptor, 1)  # the launcher sends nothing more, so this waits for it to exit
        os.kill(os.getpid(), signal.SIGKILL)

    # The copy of the descriptor stays open until this process ends, and the launcher waits for it.
    Thread(target=exit_with_launcher, args=[os.dup(connection.fileno())], daemon=True).start()
    exit_status = execute.run_job(Path(request.spec_path))
    connection.send(exit_status)
    if has_plugins:  # which may have left files open, for the interpreter to flush at its exit
        gc.unfreeze()
        sys.exit(exit_status)
    exit_without_finalizing(exit_status)


def exit_without_finalizing(exit_status: int) -> NoReturn:
    """Finalizing torch takes most of a second, and our own code closes its files."""
    atexit._run_exitfuncs()  # as in a worker of `multiprocessing`
    sys.stdout.flush()
    os._exit(exit_status)


def main() -> None:
    # The only other thread is that of pyarrow's allocator, jemalloc, which is safe across a fork.
    warnings.filterwarnings("ignore", "This process .* is multi-threaded", module="__main__")
    job = None
    with suppress(KeyboardInterrupt), socket.socket(fileno=int(sys.argv[1])) as listener:
        job = serve_jobs(listener)
    if job:
        run_worker(*job)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    reap_workers(0)
    exit_without_finalizing(0)


if __name__ == "__main__":
    main()
