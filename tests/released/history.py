"""The code of an earlier release, from the repository's history."""

import io
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support import CHECKOUT, command


def code_of_release(commit):
    """Unpacks it into the folder `commit`, and gives the PYTHONPATH that runs it."""
    parts = ["workflow", "config", "Snakefile", "tests/support.py"]
    arguments = ["git", "-C", CHECKOUT, "archive", "--format=zip", commit, *parts]
    if (
        not shutil.which("git")
        or (found := subprocess.run(arguments, capture_output=True)).returncode
    ):
        pytest.skip("needs git, and the repository's history")
    with zipfile.ZipFile(io.BytesIO(found.stdout)) as file:
        file.extractall(commit)
    return f"{Path(commit).absolute()}/workflow:{Path(commit).absolute()}"


def under_release(commit, script, *arguments):
    """What a Python script prints under that release."""
    shutil.rmtree("results/runs/cards", ignore_errors=True)  # which today's code may have written
    old = command(PYTHONPATH=code_of_release(commit))
    old["args"] = [sys.executable, "-c", script, *arguments]
    return subprocess.run(**old, stdout=subprocess.PIPE, check=True).stdout
