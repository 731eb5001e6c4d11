"""What a user of Snakemake tries first."""

import json
import re
import shutil
import subprocess
import sys
from collections import defaultdict
from contextlib import chdir
from itertools import pairwise
from pathlib import Path

import pytest

from beyondtask.planner.packs import with_upstream
from beyondtask.planner.tasks import with_inputs
from beyondtask.project import Project
from tests.support import CHECKOUT, TINY_SCRATCH, beyondtask, project, run_jobs, table

pytestmark = pytest.mark.slow
LINE = {"kind": "line", "steps": 10, "seeds": 1, "epsilons": [1]}
SWEEP = {"train": ["scratch"], "sample": 2, "scratch": TINY_SCRATCH, "top": {"mixup": {"a": LINE}}}
TABLES = Path("results/tiny/tables/subsets/first")
THESIS = CHECKOUT / "config/thesis.yaml"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("finished")):
        planned = project(**SWEEP)
        run_jobs(planned.planner.jobs_for(planned.runs("all")))
        beyondtask("run", "results/tiny/report.html")
    return folder


@pytest.fixture
def done(finished, tmp_path):
    """Everything is up to date, and every run must come through the test as it is."""
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)
    before = records()
    yield
    assert records() == before


def records():
    return {path: path.read_bytes() for path in Path("results/runs").glob("*/*/*")}


def rules_in(*flags):
    return sorted(re.findall(r"(?m)^Job \d+: (\w+):", beyondtask("run", "--dry-run", *flags)))


def edges(dot):
    labels = dict(re.findall(r'(\d+)\[label = "(\w+)', dot))
    return {(labels[start], labels[end]) for start, end in re.findall(r"(\d+) -> (\d+)", dot)}


def test_every_rule_is_listed_with_a_description_of_its_own():
    listed = beyondtask("run", "--list-rules")
    described = dict(re.findall(r"(?m)^(\w+) \((.+)\)$", listed))
    steps = {task.step for task in with_inputs(Project(THESIS).runs("all"))} - {""}
    own = [described[step] for step in steps if not step.endswith("_features")]
    assert len(set(own)) == len(own) > 15
    assert described["train"] not in own
    assert described["subsets_finetune"].startswith("Section 5.3.3")


def test_the_rules_declare_exactly_the_stages_that_their_jobs_read():
    text = "".join(path.read_text() for path in CHECKOUT.glob("workflow/rules/*.smk"))
    declared, parents = {}, {}
    for parent, name, body in re.findall(r"use rule (\w+) as (\w+) with:((?:\n .*)+)", text):
        declared[name], parents[name] = set(re.findall(r'made_by\("(\w+)"', body)), parent
    read = defaultdict(set)
    ranked = {"subsets": {"mnist": {"top": "1", "sample": "2", "train": ["finetune", "scratch"]}}}
    tuned = {"pretrained": "true", "model": "resnet18.a1_in1k", "input_size": "32", "seeds": "1"}
    kinds = {"mixup": "classification", "fierce": "classes", "fewshot": "transfer"}
    for study, kind in kinds.items():
        ranked[study] = {"tuned": tuned | {"kind": kind, "dataset": "cifar_fs"}}
    for job in Project(THESIS, ranked, on_cluster=True).jobs("all"):
        if job.tasks:
            read[job.spec.step] |= {task.stage for task in job.reads}
    assert len(read) > 20
    assert read == {step: declared[step] or declared.get(parents[step], set()) for step in read}


def test_a_rule_that_lacks_an_input_is_refused():
    rules = copy_of_the_code() / "workflow/rules/subsets.smk"
    rules.write_text(rules.read_text().replace('features=pack.made_by("features")', "[]", 1))
    project()
    said = beyondtask("run", "--dry-run", code=Path("code").absolute(), status=1)
    assert re.search(r'(?s)subsets_screen.*the rule lacks `made_by\("features"\)`', said)


def copy_of_the_code():
    for part in ("workflow", "envs", "config", "profiles"):
        shutil.copytree(CHECKOUT / part, Path("code", part))
    shutil.copy(CHECKOUT / "Snakefile", "code")
    return Path("code")


def test_a_files_path_builds_it_and_no_more():
    project(**SWEEP)
    said = beyondtask("run", TABLES / "table11.csv", "--set", "subsets.first.sample=1")
    assert table("table11")["runs"].tolist() == [1] * 3
    assert not Path("results/tiny/figures").exists()
    assert "mixup" not in said


def test_a_path_that_is_no_result_is_refused_with_the_nearest(done):
    assert Path("results/tiny/report.html").exists()
    assert "nearest valid choice is 'mixup/a'" in beyondtask("run", "mixup/b", status=1)
    assert "is 'table11.csv'" in beyondtask("run", TABLES / "table1l.csv", status=1)
    assert "writes to results/tiny/" in beyondtask("run", "results/tinny/report.html", status=1)
    (TABLES / "table11.tex").unlink()
    assert rules_in(TABLES / "table11.tex") == ["subsets_tables"]


def test_the_rule_graph_is_the_data_flow_before_a_run_and_after(done):
    after = edges(beyondtask("run", "--rulegraph"))
    flow = [
        "prepare",
        "subsets_features",
        "subsets_screen",
        "subsets_tables",
        "subsets_figures",
        "ledger",
    ]
    assert {*pairwise(flow), ("mixup_line", "mixup_tables")} <= after
    shutil.move("results", "kept")
    assert edges(beyondtask("run", "--rulegraph")) == after
    shutil.rmtree("results")
    shutil.move("kept", "results")


def test_the_readme_shows_the_demos_rule_graph():
    shown = re.findall(
        r"<title>(\w+)&#45;&gt;(\w+)</title>", (CHECKOUT / "docs/rules.svg").read_text()
    )
    assert set(shown) == edges(beyondtask("run", "--rulegraph"))


def test_every_job_of_the_thesis_is_named_and_waits_for_what_it_reads():
    dot = beyondtask("run", "--dag", "--configfile", THESIS)
    labels = dict(re.findall(r'(\d+)\[label = "(.*?)"', dot))
    assert any(
        re.match(r"subsets_finetune\\n.*subject: vit_small\S+_on_6_classes", one)
        for one in labels.values()
    )
    assert not any(label.startswith("train") for label in labels.values())
    before = {number: set() for number in labels}
    for start, end in re.findall(r"(\d+) -> (\d+)", dot):
        before[end].add(start)
    number = {
        found[1]: n for n, label in labels.items() if (found := re.search(r"pack: (\w+)", label))
    }
    planned = Project(THESIS)
    for job in with_upstream(planned.last_jobs("all", planned.folders(["all"]))):
        if job.tasks:
            assert {number[need.key] for need in job.needs} == before[number[job.key]]


def test_forcerun_makes_derived_files_again_and_refuses_stored_runs(done):
    assert rules_in("--forcerun", "mixup_figures") == ["ledger", "mixup_figures"]
    assert rules_in("subsets", "--forcerun", "tables") == ["subsets_figures", "subsets_tables"]
    assert rules_in("mixup/a", "--forceall") == ["mixup_figures", "mixup_tables"]
    said = beyondtask("run", "--forcerun", "train", status=1)
    assert "To make these 5 again" in said
    remedy = re.search("cat .*", beyondtask("run", "--forcerun", "subsets_scratch", status=1))[0]
    shutil.copytree("results/runs", "kept")
    subprocess.run(remedy, shell=True, check=True)
    assert rules_in("subsets") == ["subsets_figures", "subsets_scratch", "subsets_tables"]
    shutil.copytree("kept", "results/runs", dirs_exist_ok=True)


def test_summary_and_omit_from_see_stored_work_and_pending_work(done):
    rows = [
        line.split("\t")
        for line in beyondtask(
            "run", "--summary", "--set", "subsets.first.epsilon=0.1"
        ).splitlines()
    ]
    plans = {row[2]: row[-2:] for row in rows if len(row) == 6}
    assert plans["subsets_scratch"][1] == plans["mixup_tables"][1] == "no update"
    assert plans["subsets_tables"] == ["updated input files", "update pending"]
    listed = {Path(row[0]) for row in rows}
    assert set(Path("results/tiny/tables").rglob("*.csv")) | {TABLES / "table11.tex"} <= listed
    assert rules_in("--forcerun", "tables", "--omit-from", "subsets_scratch") == [
        "mixup_figures",
        "mixup_tables",
    ]
    assert rules_in("--set", "mixup.a.seeds=2", "--omit-from", "train") == []
    assert rules_in("--set", "mixup.a.seeds=2", "--until", "train") == ["mixup_line"]


def test_touch_makes_nothing_stale_pass_for_current(done):
    change = "--set", "style.width=5"
    beyondtask("run", "--touch", *change)
    assert "subsets_figures" in rules_in(*change)
    assert rules_in() == []
    assert "`beyondtask accept MODULE`" in beyondtask(
        "run", "--touch", "--set", "mixup.a.seeds=2", status=1
    )


def test_a_change_is_seen_even_where_snakemake_has_no_record(done):
    shutil.rmtree(".snakemake")
    assert rules_in("subsets", "--set", "subsets.first.epsilon=0.1") == [
        "subsets_figures",
        "subsets_tables",
    ]


# Through Snakemake's own interface, which has no command line to read.
RESOURCES = """
import json, sys
from pathlib import Path
from snakemake.api import SnakemakeApi
from snakemake.settings.types import ConfigSettings, DAGSettings, OutputSettings, ResourceSettings

given = {
    "train": {"slurm_partition": "gpu", "gpu_model": "a100"},
    "mixup_spirals": {"slurm_partition": "small"},
    "tables": {"mem_mb": 7},
}
with SnakemakeApi(OutputSettings()) as api:
    workflow = api.workflow(
        ResourceSettings(cores=8, overwrite_resources=given, overwrite_threads={"train": 3}),
        config_settings=ConfigSettings(configfiles=[Path(sys.argv[2])]),
        snakefile=Path(sys.argv[1]),
    )
    workflow.dag(DAGSettings(targets={"mixup/spirals", "figure30"})).execute_workflow("dryrun")
    keys = ("slurm_partition", "gpu_model", "_cores", "mem_mb")
    jobs = workflow._workflow.dag.jobs
    found = {job.rule.name: [job.resources.get(key) for key in keys] for job in jobs}
Path("found.json").write_text(json.dumps(found))
"""


def test_each_kind_of_training_takes_its_own_resources_and_the_rest_from_train():
    done = subprocess.run(
        [sys.executable, "-c", RESOURCES, CHECKOUT / "Snakefile", THESIS],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    found = json.loads(Path("found.json").read_text())
    assert found["subsets_finetune"][:3] == ["gpu", "a100", 3]
    assert found["mixup_spirals"][:3] == ["small", "a100", 3]
    assert found["subsets_features"][:3] == [None, None, 4]
    assert (found["mixup_tables_spirals"][3], found["mixup_figures"][3] > 7) == (7, True)


TOY = {
    "__init__": "",
    "plan": """
from beyondtask.settings.base import Experiment
from beyondtask.planner.tasks import ExperimentPlan, PlannedRun, TableNames, Task
from beyondtask.studies.experiments import Kind
from beyondtask.studies.study import Study

class Toy(Experiment):
    seeds: int = 2

def plan(experiment, dataset):
    toy = __package__
    tasks = [Task("train", "toy", f"{toy}.job", {"seed": s}) for s in range(experiment.seeds)]
    runs = [PlannedRun(task, {"method": "toy", **task.settings}) for task in tasks]
    return ExperimentPlan(runs, TableNames(plain=("runs", "errors")))

STUDY = Study(__package__, [Kind(Toy, plan, __package__)])
""",
    "job": "run = lambda work: {'diverged': False, 'error': 1 + work.task.settings['seed']}",
    "tables": """
import pandas as pd
from beyondtask.analysis.runs import runs_table, seed_row
from beyondtask.analysis.summary import summarise

def tables(runs, work):
    seeds = pd.DataFrame(seed_row(r, r.pick(["method"]), error=r.result["error"]) for r in runs)
    return {"runs": runs_table(runs, ["seed"]), "errors": summarise(seeds, ["method"], "error")}
""",
    "figures": "figures = lambda tables, stored: []",
    "claims": """
from beyondtask.studies.story import Story

STORY = Story("Toy", "Does it?", claims={}, captions={}, leading=[])
""",
}


def test_a_new_study_is_one_folder_one_rule_file_and_one_line():
    (folder := copy_of_the_code() / "workflow/beyondtask/studies/toy").mkdir()
    for name, text in TOY.items():
        (folder / f"{name}.py").write_text(text)
    rules = Path("code/workflow/rules/translations.smk").read_text().replace("translations", "toy")
    Path("code/workflow/rules/toy.smk").write_text(rules)
    names = folder.parent / "names.py"
    names.write_text(names.read_text().replace('"robustness")', '"robustness", "toy")'))
    Path("config.yaml").write_text("name: mine\ntoy: {a: {seeds: 3}}")
    beyondtask("run", code=Path("code").absolute())
    assert "| toy | 2.00 ± 2.48 |" in Path("results/mine/tables/toy/a/errors.md").read_text()
    assert "Does it?" in Path("results/mine/report.html").read_text()
