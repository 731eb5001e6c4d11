"""The manual's page on users' own methods, as a user would follow it."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from tests.support import CHECKOUT, command

pytestmark = pytest.mark.slow

TABLES = Path("results/mine/tables/mixup/first")


def run(*arguments, python=False):
    """With the installed package, where CI has one."""
    given = command(*arguments)
    if installed := os.environ.get("BEYONDTASK_TEST_COMMAND"):
        given = {"args": [installed, *arguments], "text": True}
    if python:
        given["args"] = [Path(installed or sys.executable).with_name("python"), *arguments]
    done = subprocess.run(**given, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return done.returncode, done.stdout


def test_the_page_leads_to_a_comparison_and_a_model_and_an_edit_reruns_only_its_runs():
    page = (CHECKOUT / "docs/own-method.md").read_text("utf-8")
    code, configuration, shell, loading, _ = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    saving, running = map(shlex.split, shell.splitlines())
    assert run(*saving[1:], python=True) == (0, "")
    shorter = configuration.replace("seeds: 1,", "seeds: 1, splits: 2,").replace(
        "epochs: 20", "epochs: 5"
    )
    Path("config.yaml").write_text(
        shorter.replace("seeds: 3", "seeds: 2") + "compute: {threads: 1}\n"
    )
    Path("mine.py").write_text(code.replace(", y, generator)", ", y)"))
    status, said = run(*running[1:])
    assert status == 1
    assert "def forward(self, model, x, y, generator)" in said
    assert not list(Path("results").glob("data/prepared*"))

    Path("mine.py").write_text(code)
    status, said = run(*running[1:])
    assert status == 0, said
    pairs = pd.read_csv(TABLES / "comparisons.csv")
    ours = pairs[pairs["method"].str.endswith("(tuned)")]
    assert {"plain", "Mixup"} <= set(ours["minus"])
    assert set(ours["runs"]) == {2}
    assert ((ours["low"] <= ours["difference"]) & (ours["difference"] <= ours["high"])).all()
    typeset = Path("results/mine/report/comparison.tex").read_text()
    assert "method & digits & wine" in typeset
    assert re.search(r"\nours & .*\d.* & .*\d", typeset)
    assert "validation data" in Path("results/mine/report.html").read_text()
    status, said = run("-c", loading, python=True)
    assert status == 0, said
    assert sum(map(str.__eq__, re.findall(r"'(\d)'", said), "01234")) >= 4

    Path("mine.py").write_text(
        code.replace("strength * features.square()", "strength * features.abs()")
    )
    before = set(Path("results/runs").glob("*/*"))
    status, said = run("run", TABLES / "runs.csv")
    assert status == 0, said
    assert "mine:Penalty changed (6 run(s))" in said
    runs, new = pd.read_csv(TABLES / "runs.csv"), set(Path("results/runs").glob("*/*")) - before
    assert set(map(Path, runs.query("method == 'ours'")["folder"])) == new
    assert len(new) == 6
