"""Run the `beyondtask` command in a fork of a process that has already imported it.

Importing it and Snakemake takes two thirds of a dry run, and the tests make over a hundred.
"""

import atexit
import multiprocessing.forkserver
import os
import runpy
import sys
from pathlib import Path
from tempfile import NamedTemporaryFile

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    ["snakemake.api", "snakemake.workflow", "beyondtask.cli.run", "beyondtask.rules.controller"]
)
# Waiting for the server adds its children's CPU time to that of the test run.
atexit.register(multiprocessing.forkserver._forkserver._stop)


def run_command(arguments, directory, environment):
    """Return the exit status, and the standard output and error as one text."""
    with NamedTemporaryFile() as output:
        parameters = arguments, Path(directory).absolute(), environment, output.name
        (process := CONTEXT.Process(target=_run_in_child, args=parameters)).start()
        process.join()
        return process.exitcode, Path(output.name).read_text("utf-8")


def _run_in_child(arguments, directory, environment, output_path):
    os.chdir(directory)
    os.environ.clear()
    os.environ.update(environment)
    output_descriptor = os.open(output_path, os.O_WRONLY | os.O_APPEND)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(output_descriptor, stream.fileno())
    sys.path[:0] = environment["PYTHONPATH"].split(os.pathsep)
    if not Path(sys.modules["beyondtask"].__file__).is_relative_to(sys.path[0]):
        for name in [name for name in sys.modules if name.partition(".")[0] == "beyondtask"]:
            del sys.modules[name]  # the test runs a copy of the code
    sys.argv[1:] = arguments
    runpy.run_module("beyondtask.cli", run_name="__main__", alter_sys=True)
