"""One real Snakemake run, its numbers, and then what each kind of change makes run again."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import yaml
from sklearn.linear_model import LogisticRegression

from beyondtask.pipeline.spec import JobSpec
from tests.support import (
    CHECKOUT,
    DIGITS,
    TINY_SCRATCH,
    beyondtask,
    command,
    configuration,
    encoded,
    picture,
    random_weights,
    table,
    tinted_photos,
    write_configuration,
    write_files,
)

pytestmark = pytest.mark.slow

FIGURES = ["figures first", "figures photos"]
FIRST_ONWARD = ["tables first", "figures first"]
PHOTOS_ONWARD = ["tables photos", "figures photos"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A folder with a copy of the code, and a finished run of that copy."""
    root = tmp_path_factory.mktemp("finished")
    for folder in ("workflow", "envs", "config", "profiles"):
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(CHECKOUT / folder, root / "code" / folder, ignore=ignored)
    shutil.copy(CHECKOUT / "Snakefile", root / "code")
    write_files(root / "lab/photos", tinted_photos())
    values = configuration(
        DIGITS,
        backbones=[random_weights(root / "lab/tiny.safetensors")],
        input_size=16,
        sizes=[2, 3],
        epsilon=0.11,
        train=["finetune", "scratch"],
        train_sizes=[3],
        sample=3,
        finetune={"epochs": 1},
        scratch=TINY_SCRATCH,
    )
    values["datasets"]["photos"] = {"kind": "images", "source": "photos", "size": 8}
    values["subsets"]["photos"] = {"dataset": "photos", "backbones": ["none"], "splits": 1}
    write_configuration(values, root / "lab/config.yaml")
    output = beyondtask("run", "--cores", "2", code=root / "code", cwd=root / "lab")
    (root / "output.txt").write_text(output)
    return root


@pytest.fixture
def code(finished, tmp_path, monkeypatch):
    """Work in a copy of that folder, so every test also shows that a move reruns nothing."""
    shutil.copytree(finished, tmp_path / "moved here")
    monkeypatch.chdir(tmp_path / "moved here/lab")
    return tmp_path / "moved here/code"


def would_run(code, *flags):
    """From a dry run: the stage of each task, and its method, dataset or experiment."""
    output = beyondtask("run", "--dry-run", *flags, code=code)
    jobs, found = re.findall(r"(?m)^Job \d+: (\w+): .* \(log: (.*)\.log\)", output), []
    assert bool(jobs) != ("Nothing to be done" in output), output
    # Whatever runs, the report follows it.
    assert not jobs or [rule for rule, _ in jobs].count("ledger") == 1
    for rule, stem in jobs:
        if rule.endswith(("tables", "figures")):
            found.append(f"{rule.partition('_')[2]} {Path(stem).parent.name}")
        elif rule != "ledger":
            tasks = JobSpec.read(Path(f"{stem}.json")).tasks
            found += [" ".join(task.name.split("-")[:2]) for task in tasks]
    return sorted(found) or ["ledger report"] * len(jobs)


def edit(code, module, addition="EDITED = True"):
    with (code / "workflow/beyondtask" / module).open("a") as file:
        file.write(f"\n{addition}\n")


def configure(top=None, **experiment):
    values = yaml.safe_load(Path("config.yaml").read_text()) | (top or {})
    values["subsets"]["first"] |= experiment
    write_configuration(values)


def test_screening_agrees_with_scikit_learn_and_a_count(code):
    [features] = Path("results/features").glob("features-digits-*/*")
    x, y, test, truth = (
        np.load(features / f"{split}_{kind}.npy")
        for split in ("train", "test")
        for kind in ("features", "labels")
    )
    mean, scale = x.mean(0), x.std(0).clip(0.01 * x.std(0).mean())
    x, test, pairs = (x - mean) / scale, (test - mean) / scale, list(combinations(range(10), 2))
    separated = {}
    for pair in pairs:
        head = LogisticRegression(alpha=10, tol=1e-8).fit(x[np.isin(y, pair)], y[np.isin(y, pair)])
        rate = [np.mean(head.predict(test[truth == label]) == pair[1]) for label in range(10)]
        separated[pair] = {(i, j) for i, j in pairs if (1 - abs(rate[i] - rate[j])) / 2 < 0.11}
    screening = table("screening")
    expected = [
        len(set().union(*map(separated.get, combinations(map(int, classes.split("|")), 2))))
        for classes in screening["classes"]
    ]
    assert len(expected) == 45 + 120
    assert len(set(expected)) > 5
    assert np.abs(screening["separability"] - expected).max() <= 1  # a sample on a boundary
    assert np.mean(screening["separability"] == expected) > 0.95


def test_the_run_made_its_tables_figures_and_logs(code):
    photos = table("screening", experiment="photos").set_index("classes")["separability"]
    assert photos["blue|green|red"] == 3
    assert table("runs")["status"].tolist() == ["done"] * 7
    assert table("table9")[["runs", "planned"]].to_numpy().tolist() == [[3, 3]]
    drawn = Path("results/tiny/figures/subsets/first")
    assert len(list(drawn.glob("*.png"))) == len(list(drawn.glob("*.pdf"))) == 12
    assert any(
        "epoch 2, loss" in log.read_text() for log in Path("results/jobs").rglob("3_classes*.log")
    )


def test_the_run_prints_no_warning_about_its_processes(finished):
    assert not re.findall("DeprecationWarning|leaked", (finished / "output.txt").read_text())


def test_nothing_runs_after_changes_that_mean_nothing(code):
    """No change, new file times, comments, docstrings, the order of keys, resources, a move."""
    assert would_run(code) == []
    for path in code.parent.rglob("*"):
        if "results" not in path.parts:
            os.utime(path)
    edit(code, "training/loop.py", "# a comment")
    loop = code / "workflow/beyondtask/training/loop.py"
    loop.write_text(loop.read_text().replace("The training loop.", "Reworded."))
    configure({"compute": {"threads": 2, "pack_seconds": 1, "checkpoint_seconds": 5}})
    values = yaml.safe_load(Path("config.yaml").read_text())
    Path("config.yaml").write_text(yaml.safe_dump(values, sort_keys=True))
    shutil.rmtree(".snakemake")
    assert would_run(code, "--set-resources", "train:mem_mb=9", "--set-threads", "train=2") == []


@pytest.mark.parametrize(
    ("module", "expected"),
    [
        ("drawing/style.py", FIGURES),
        ("studies/subsets/claims.py", ["ledger report"]),
        ("report/assets/report.css", ["ledger report"]),
        ("studies/subsets/scratch.py", ["scratch digits"] * 3 + FIRST_ONWARD),
        (
            "methods/pairwise_logistic.py",
            [
                "screen digits",
                "screen images",
                *["finetune digits"] * 3,
                *FIRST_ONWARD,
                *PHOTOS_ONWARD,
            ],
        ),
        (
            "data/formats/folders.py",
            ["prepared images", "features images", "screen images", *PHOTOS_ONWARD],
        ),
        ("training/loop.py", ["finetune digits", "scratch digits"] * 3 + FIRST_ONWARD),
    ],
)
def test_changed_code_reruns_what_depends_on_it(code, module, expected):
    edit(code, module)
    assert would_run(code) == sorted(expected)


@pytest.mark.parametrize(
    ("change", "new_runs"),
    [
        ({"epsilon": 0.2}, []),
        ({"seeds": 2}, ["finetune digits", "scratch digits"] * 3),
        ({"sizes": [2, 3, 4], "train_sizes": [3, 4]}, ["finetune digits", "scratch digits"] * 3),
        ({"sample": 4}, ["finetune digits", "scratch digits"]),
    ],
)
def test_a_changed_setting_runs_only_what_is_new(code, change, new_runs):
    configure(**change)
    assert would_run(code) == sorted(new_runs + FIRST_ONWARD)


def test_a_deleted_report_is_made_again(code):
    Path("results/tiny/report.html").unlink()
    assert would_run(code, "report") == ["ledger report"]
    assert would_run(code, "subsets") == []


def test_snakemakes_own_report_has_the_figures_with_captions_and_categories(code):
    beyondtask("run", "--report", "snakemake.zip", code=code)
    with zipfile.ZipFile("snakemake.zip") as archive:
        names, page = archive.namelist(), archive.read("snakemake/report.html").decode()
    assert sum(name.endswith("/screening.png") for name in names) >= 2
    assert any(name.endswith("/claims.csv") for name in names)
    assert "Subsets of classes" in page
    assert "Figure 27. The order between the heads" in page


def test_a_new_image_reruns_its_own_experiment(code):
    Path("photos/red/new.png").write_bytes(encoded(picture(0)))
    expected = ["prepared images", "features images", "screen images", *PHOTOS_ONWARD]
    assert would_run(code) == sorted(expected)


def test_a_purged_scratch_disk_retrains_nothing(code):
    for folder in ("data", "features", "jobs"):
        shutil.rmtree(f"results/{folder}")
    assert would_run(code) == []
    configure(sample=4)
    caches = ["weights test_resnet.r160_in1k", "prepared digits", "features digits"]
    assert would_run(code) == sorted([*caches, "finetune digits", "scratch digits", *FIRST_ONWARD])


def test_a_deleted_run_is_made_again_although_its_receipt_is_there(code):
    for folder in Path("results/runs").glob("scratch-*"):
        shutil.rmtree(folder)
    assert would_run(code) == sorted(["scratch digits"] * 3 + FIRST_ONWARD)


def test_the_plan_warns_of_changed_code_and_any_code_keeps_the_runs(code):
    edit(code, "training/loop.py")
    plan = beyondtask("plan", code=code)
    assert re.search(r"subsets/first +7 +1 +0 +6 +4 ", plan)
    assert re.search(r"(?s)WARNING: 6 finished.*training\.loop changed.*`reuse: any-code`", plan)
    assert would_run(code, "--config", "reuse=any-code") == sorted(FIRST_ONWARD)


def ship(code):
    """Declare the code released, as its maintainers do."""
    module = [sys.executable, "-m", "beyondtask.store.shipped"]
    check = command(code=code) | {"args": [*module, "--check"], "capture_output": True}
    assert "make digests" in subprocess.run(**check).stderr
    subprocess.run(**command(code=code) | {"args": module}, check=True)
    subprocess.run(**check, check=True)


def test_an_upgrade_that_rewrites_and_moves_modules_trains_nothing(code):
    for module in ("training/loop.py", "data/store/write_images.py", "training/features.py"):
        edit(code, module)
    subsets = code / "workflow/beyondtask/studies/subsets"
    (subsets / "scratch.py").rename(subsets / "from_scratch.py")
    moved = {"beyondtask.studies.subsets.scratch": "beyondtask.studies.subsets.from_scratch"}
    edit(code, "store/identifiers.py", f"MOVED |= {moved}")
    ship(code)
    assert would_run(code) == []
    configure(sample=4)
    assert would_run(code) == sorted(["finetune digits", "scratch digits", *FIRST_ONWARD])
    beyondtask("run", "subsets", "--omit-from", "figures", code=code)
    assert table("runs")["status"].tolist() == ["done"] * 9


def test_a_correction_retrains_what_it_reaches_and_says_why(code):
    reaches = "lambda task: task.name.startswith('features-digits')"
    correction = f"Correction('scales', '9.9.9', 'The scales were wrong.', {reaches})"
    edit(code, "store/corrections.py", f"CORRECTIONS.append({correction})")
    edit(code, "training/features.py")
    ship(code)
    expected = sorted(["features digits", "screen digits", *["finetune digits"] * 3, *FIRST_ONWARD])
    assert would_run(code) == would_run(code, "--config", "reuse=any-code") == expected
    why = "release 9.9.9 corrects them: The scales were wrong. (4 run(s))"
    plan = beyondtask("plan", code=code)
    assert why in plan
    assert "accept" not in plan
    assert why in beyondtask("figures", code=code)
    assert table("runs")["status"].value_counts().to_dict() == {"missing": 4, "done": 3}
    beyondtask("run", "subsets", "--omit-from", "figures", code=code)
    assert table("runs")["status"].tolist() == ["done"] * 7
    assert "trained again" not in beyondtask("plan", code=code)


def test_accepting_an_edit_accepts_no_other(code):
    scratch = sorted(["scratch digits"] * 3 + FIRST_ONWARD)
    edit(code, "training/loop.py")
    edit(code, "studies/subsets/scratch.py")
    assert "`beyondtask accept MODULE`" in beyondtask("plan", code=code)
    beyondtask("accept", code / "workflow/beyondtask/training/loop.py", code=code)
    assert would_run(code) == scratch
    beyondtask("accept", "studies.subsets.scratch", code=code)
    assert would_run(code) == []
    edit(code, "studies/subsets/scratch.py", "EDITED = 2")
    assert would_run(code) == scratch


@pytest.mark.skipif(not shutil.which("rsync"), reason="needs rsync")
def test_figures_are_drawn_from_copied_records_with_a_run_missing(code, tmp_path):
    documented = re.search(r"^rsync .*", (CHECKOUT / "docs/cluster.md").read_text(), re.MULTILINE)
    home = tmp_path / "home"
    home.mkdir()
    line = documented[0].replace("cluster:thesis", f"'{Path.cwd()}'")
    subprocess.run(["bash", "-c", line], cwd=home, check=True)
    assert {path.name for path in home.iterdir()} == {"config.yaml", "results"}
    assert [path.name for path in (home / "results").iterdir()] == ["runs"]
    shutil.rmtree(next(home.glob("results/runs/scratch-*")))
    edit(code, "studies/subsets/finetune.py")

    output = beyondtask("figures", code=code, cwd=home)
    assert "7 of 8 planned runs are present; 3 of them came from other code" in output
    assert table("table9", home).equals(table("table9"))
    assert table("table11", home)[["runs", "planned"]].to_numpy().tolist() == [[2, 3]] * 3
    assert len(list(home.glob("results/tiny/figures/subsets/first/*.png"))) == 12
    assert {path.name for path in (home / "results").iterdir()} == {"runs", "jobs", "tiny"}
    page = (home / "results/tiny/report.html").read_text()
    assert "of 7 planned runs, 1 are missing and 0 diverged" in page
    assert "3 run(s) came from other code" in page


def test_screening_and_tables_do_not_wait_behind_training(code):
    shutil.rmtree("results/tiny/tables/subsets/photos")
    for stored in ("features/features", "runs/screen", "runs/scratch"):
        for folder in Path("results").glob(f"{stored}-digits-*"):
            shutil.rmtree(folder)
    output = beyondtask("run", "subsets", "--cores", "1", "--omit-from", "figures", code=code)
    started = re.findall(r"^Job \d+: subsets_(\w+)", output, re.MULTILINE)
    assert sorted(started[:3]) == ["features", "screen", "tables"], output
    assert started[3:] == ["scratch", "tables"], output
