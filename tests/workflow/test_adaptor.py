"""We use Snakemake as its manual says, but for one adaptor that only reads, and our executor."""

import ast
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from beyondtask.rules import adaptor
from tests.support import CHECKOUT, command

ADAPTOR = CHECKOUT / "workflow/beyondtask/rules/adaptor.py"
RULES = [CHECKOUT / "Snakefile", *CHECKOUT.glob("workflow/rules/*.smk")]
DOCUMENTED = {"snakemake.io.ancient", "snakemake.utils.min_version"}
# It is the plugin's public settings, as data. The command passes them on to our executor.
ALLOWED = DOCUMENTED | {"snakemake_executor_plugin_slurm.ExecutorSettings"}


def reaches_in(source):
    """What a module imports of Snakemake's beyond the manual, and any private name it uses."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            above = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = (above + alias.name for alias in node.names)
            yield from (n for n in names if n.startswith("snakemake") and n not in ALLOWED)
        elif isinstance(node, ast.Attribute) and node.attr in ("workflow", "_workflow"):
            yield node.attr
        elif isinstance(node, ast.Constant) and re.match(r"\.?snakemake(_|/|$)", str(node.value)):
            yield node.value


def test_the_check_finds_what_it_is_for():
    source = "from snakemake.io import IOFile, ancient\ninvocation._workflow.x = '.snakemake/locks'"
    assert sorted(reaches_in(source)) == [".snakemake/locks", "_workflow", "snakemake.io.IOFile"]


def test_only_the_adaptor_reaches_into_snakemake():
    found = {
        path.name: set(reaches_in(path.read_bytes()))
        for path in CHECKOUT.glob("workflow/beyondtask/**/*.py")
        if path != ADAPTOR
    }
    assert {name: own for name, own in found.items() if own} == {"run.py": {"snakemake"}}  # -m
    text = "".join(path.read_text() for path in RULES)
    assert re.findall(r"\bworkflow\b(?![/\"])\S*", text) == ["workflow.basedir)", "workflow)"]
    assert {
        ".".join(one) for one in re.findall(r"from (snakemake\S*) import (.*)", text)
    } <= DOCUMENTED


def test_the_adaptor_assigns_nothing_and_reads_no_private_name():
    attributes = [
        n for n in ast.walk(ast.parse(ADAPTOR.read_bytes())) if isinstance(n, ast.Attribute)
    ]
    touched = {
        ast.unparse(n) for n in attributes if n.attr[0] == "_" or isinstance(n.ctx, ast.Store)
    }
    assert touched == {"self._workflow"}


SNAKEFILE = """
import json
from beyondtask.rules.adaptor import Invocation

invocation = Invocation(workflow)
NAMES = "is_controller uses_conda configfiles overrides "
NAMES += "targets forced forces_all executor on_cluster"

def seen(wildcards):
    found = {name: getattr(invocation, name) for name in NAMES.split()}
    found["typed"] = invocation.resources_as_typed("train")
    with open("seen.json", "w") as file:
        json.dump(found | {"forced": sorted(found["forced"])}, file, default=str)
    return []

rule train:
    output: "{any}.unused"

rule member:
    input: seen
    output: "out"
    threads: invocation.threads_for("train")
    resources: **invocation.resources_for("train")
    message: "given {threads} {resources.mem_mb} {resources.slurm_partition}"
    shell: "touch out"
"""


@pytest.mark.slow
def test_the_adaptor_sees_what_snakemake_was_given():
    Path("Snakefile").write_text(SNAKEFILE)
    Path("c.yaml").write_text("a: 1")
    words = (
        "member -n -F -R member --cores 8 --configfile c.yaml --config bb=2 --set-threads train=3"
    )
    words += " --set-resources train:mem_mb=7*attempt train:slurm_partition=gpu"
    started = command() | {"args": [sys.executable, "-m", "snakemake", *words.split()]}
    assert "given 3 7 gpu" in subprocess.check_output(**started, stderr=subprocess.STDOUT)
    seen = json.loads(Path("seen.json").read_text())
    assert seen.pop("typed").items() >= {"mem_mb": "7*attempt", "slurm_partition": "gpu"}.items()
    assert [Path(path).name for path in seen.pop("configfiles")] == ["c.yaml"]
    assert seen == {
        "is_controller": True,
        "uses_conda": False,
        "overrides": {"bb": 2},
        "targets": ["member"],
        "forced": ["member"],
        "forces_all": True,
        "executor": "dryrun",
        "on_cluster": False,
    }


def test_a_command_line_is_read_with_its_profile():
    given = adaptor.parsed(["a", "--profile", str(CHECKOUT / "workflow/profiles/slurm"), "-n"])
    assert (list(given.targets), given.dryrun, given.executor) == (["a"], True, "beyondtask-slurm")
    assert adaptor.as_typed(given.set_resources["train"])["slurm_partition"] == "gpu"
