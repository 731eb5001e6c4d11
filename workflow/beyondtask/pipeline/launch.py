"""Every rule's command: run a job in the controller's fork server, or else in a new interpreter.

python -m beyondtask.pipeline.launch results/jobs/<rule>/…/<subject>-<digest>.json
"""

import os
import signal
import sys
from contextlib import suppress
from multiprocessing.connection import Client
from pathlib import Path

from beyondtask.errors import plain_errors

ADDRESS_VARIABLE = "BEYONDTASK_FORK_SERVER"  # the path of the server's socket
KILLED_EXIT_STATUS = 128 + signal.SIGKILL


def run_in_fork_server(spec_path: str) -> int | None:
    """Return the job's exit status, or None if there is no server or it declines the job."""
    try:
        connection = Client(os.environ[ADDRESS_VARIABLE], "AF_UNIX")
        connection.send((spec_path, str(Path.cwd()), dict(os.environ)))
        worker_pid = connection.recv()
    except (KeyError, OSError, EOFError):
        return None

    def forward_signal(number: int, _: object) -> None:
        with suppress(ProcessLookupError):
            os.kill(worker_pid, number)

    signal.signal(signal.SIGTERM, forward_signal)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the worker is in this process group too
    exit_status = KILLED_EXIT_STATUS
    with connection, suppress(EOFError):
        exit_status = connection.recv()
        connection.poll(None)  # until the worker has exited
    return exit_status


def main() -> None:
    [spec_path] = sys.argv[1:]
    with plain_errors():
        exit_status = run_in_fork_server(spec_path)
    if exit_status is None:
        os.execv(
            sys.executable, [sys.executable, "-P", "-m", "beyondtask.pipeline.execute", spec_path]
        )
    sys.exit(exit_status)


if __name__ == "__main__":
    main()
