import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from beyondtask.errors import InputError
from beyondtask.pipeline.execute import execute
from beyondtask.planner import prices
from beyondtask.project import Project
from beyondtask.store.records import Stored, publish
from beyondtask.studies.subsets import scratch
from beyondtask.training.gpu import speed_test
from tests.support import (
    CHECKOUT,
    DIGITS,
    TINY_SCRATCH,
    project,
    run_jobs,
    table,
    tinted_photos,
    write_files,
)

SWEEP = {"train": ["scratch"], "sample": 3, "scratch": TINY_SCRATCH}


def settings_hashes(planned, target="all"):
    return [task.folder.parent.name for task in planned.runs(target)]


def training_jobs(planned):
    return [job for job in planned.jobs("all") if job.spec.tasks[0].name.startswith("scratch")]


def test_only_what_alters_a_result_is_in_its_hash():
    plain = settings_hashes(project(**SWEEP))
    top = {"name": "other", "reuse": "any-code", "compute": {"threads": 7, "pack_seconds": 0}}
    unused = {"finetune": {"epochs": 9}, "input_size": 99, "epsilon": 0.1, "hasse": ["1", "2"]}
    assert settings_hashes(project(top=top, **SWEEP, **unused)) == plain
    changed = settings_hashes(project(**SWEEP, C=5))
    assert (changed[0] != plain[0], changed[1:]) == (True, plain[1:])
    assert set(plain).isdisjoint(settings_hashes(project(DIGITS | {"seed": 1}, **SWEEP)))


def test_experiments_and_backbones_share_a_run_from_scratch():
    first = {"dataset": "data", "backbones": ["none", "resnet18"], "sizes": [2], **SWEEP}
    planned = project(top={"subsets": {"a": first, "b": first | {"sample": 4}}})
    assert sum(len(job.tasks) for job in training_jobs(planned)) == 4


def test_short_runs_are_packed_within_a_size_and_long_ones_are_not():
    def packs(epochs):
        settings = SWEEP | {"sizes": [2, 3], "scratch": {"epochs": epochs}}
        return sorted(len(job.tasks) for job in training_jobs(project(**settings)))

    assert packs(epochs=1) == [3, 3]
    assert packs(epochs=2000) == [1] * 6


@pytest.mark.parametrize(
    ("wanted", "epochs", "sizes"),
    [(None, 10**5, [4, 8]), (5, 10**5, [2, 5, 5]), (1, 10**5, [1] * 12), (None, 10**8, [1] * 12)],
)
def test_long_runs_share_a_gpu_unless_their_job_would_take_too_long(wanted, epochs, sizes):
    top = {"compute": {"device": "cuda", "runs_per_gpu": wanted, "pack_seconds": 0}}
    planned = project(top=top, **SWEEP | {"sample": 12, "scratch": {"epochs": epochs}})
    assert sorted(len(job.tasks) for job in training_jobs(planned)) == sizes


def test_cluster_check_times_each_kind_of_training_and_the_plan_uses_that(monkeypatch):
    monkeypatch.setattr(speed_test, "SECONDS", 0.2)
    tuned = {"backbones": ["resnet18"], "train": ["scratch", "finetune"]}
    planned = project(**SWEEP | tuned | {"scratch": TINY_SCRATCH | {"epochs": 10**5}})
    assert "`fetch` first to have these timed too: finetune" in planned.announcement(
        "cluster_check"
    )
    run_jobs(planned.jobs("cluster_check"))
    _, line = (Path(seen).read_text() for seen in planned.cluster_check.seen)
    milliseconds = re.match(
        r"\| scratch\S+ \| plain, float32, 1 of \d at once \| \S+ \| (\S+)", line
    )[1]
    seconds = 2 * 10**5 * float(milliseconds) / 1000
    assert not list(Path("results").glob("runs/scratch*"))
    again = Project(planned.path)
    assert again.planner.estimator.estimate(again.runs("all")[-1]).seconds == pytest.approx(
        seconds, rel=0.02
    )
    assert "3 task(s) come from `cluster_check` on CPU" in again.forecast(["all"])


@pytest.mark.slow
def test_only_gpu_work_asks_for_a_gpu_and_longer_work_for_more_time():
    jobs = Project(CHECKOUT / "config/thesis.yaml").jobs("all")
    asked = {(job.spec.rule, job.spec.resources["gpu"]) for job in jobs}
    assert {rule for rule, gpus in asked if gpus == 1} == {"features", "train"}
    assert {rule for rule, gpus in asked if gpus == 0} == {
        "download",
        "prepare",
        "tables",
        "figures",
        "ledger",
        "cpu_work",
    }
    spared = [job.spec for job in jobs if job.spec.rule == "cpu_work"]
    assert {task.name for spec in spared for task in spec.tasks} == {"certificates-fashion_mnist"}
    assert {spec.compute["device"] for spec in spared} == {"cpu"}
    minutes = {job.spec.label: job.spec.resources["runtime"] for job in jobs}
    name = "subsets/cifar10, scratch-cifar10-resnet18-w64, {} classes, 8 run(s)"
    assert minutes[name.format(8)] > minutes[name.format(2)]


def test_activations_need_the_hosts_memory_only_without_a_gpu():
    def megabytes(device):
        top = {"compute": {"device": device}}
        planned = project(top=top, backbones=["resnet50"], train=["finetune"], sample=1)
        return planned.planner.jobs_for(planned.runs("all")[1:])[0].spec.resources["mem_mb"]

    assert megabytes("cpu") > 8000 > megabytes("cuda")


@pytest.mark.slow
def test_a_pack_that_is_run_again_skips_its_finished_runs():
    planned = project(**SWEEP)
    run_jobs(planned.jobs("all"))
    [job] = training_jobs(planned)
    before = [Stored.open(task.folder).record for task in job.tasks]
    shutil.rmtree(job.tasks[1].folder)
    execute(job.spec.path)
    after = [Stored.open(task.folder).record for task in job.tasks]
    assert [old == new for old, new in zip(before, after, strict=True)] == [True, False, True]
    assert after[1]["files"] == before[1]["files"]
    # The same folders now hold another run than the one that the tables read.
    assert {job.spec.rule for job in project(**SWEEP).jobs("subsets")} == {"tables", "figures"}


def test_going_back_to_an_earlier_threshold_rewrites_the_tables():
    for epsilon in (0.05, 0.1, 0.05):
        run_jobs(project(epsilon=epsilon).jobs("all"))
        assert set(table("screening")["epsilon"]) == {epsilon}


def test_a_job_refuses_code_other_than_it_was_planned_with():
    [job] = [job for job in project().jobs("all") if job.spec.rule == "prepare"]
    stale = replace(job.spec, code=job.spec.code | {"beyondtask.data.store.selection": "0" * 16})
    stale.write()
    with pytest.raises(InputError, match=r"beyondtask\.data\.store\.selection has changed"):
        execute(stale.path)
    assert not stale.receipt.exists()


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["truncated", "altered"])
@pytest.mark.parametrize(
    "pattern",
    [
        "data/prepared-*/*/train_images.npy",
        "features/*/*/test_features.npy",
        "runs/screen-*/*/rates.safetensors",
        "runs/screen-*/*/record.json",
    ],
)
def test_a_damaged_file_is_named_and_its_remedy_works(pattern, fault):
    run_jobs(project().jobs("all"))
    [path] = Path("results").glob(pattern)
    content = path.read_bytes()
    altered = (
        content.replace(b"false", b"true ") if path.suffix == ".json" else content[:-1] + b"\x7f"
    )
    path.write_bytes(content[:-7] if fault == "truncated" else altered)

    def run_everything_that_reads_it():
        run_jobs(project(**SWEEP).jobs("all") + project(C=2).jobs("all"))

    with pytest.raises(InputError, match="truncated or corrupt") as error:
        run_everything_that_reads_it()
    assert f"{path} is" in str(error.value)
    assert f"delete {path.parent} " in str(error.value)
    shutil.rmtree(path.parent)
    run_everything_that_reads_it()
    assert path.exists()


@pytest.mark.slow
def test_a_cache_that_lost_one_file_is_made_again_when_needed():
    run_jobs(project().jobs("all"))
    next(Path("results/data").glob("prepared-*/*/test_labels.npy")).unlink()
    assert {job.spec.rule for job in project().jobs("subsets")} == {"figures"}
    run_jobs(project(**SWEEP).jobs("all"))
    assert table("table11")["runs"].tolist() == [3] * 3


def test_a_newer_format_asks_for_an_upgrade():
    run_jobs(project().jobs("all"))
    [path] = Path("results/runs").glob("screen-*/*/record.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 2}))
    with pytest.raises(InputError, match=r"has format 2.*Upgrade"):
        project().jobs("all")


def test_of_two_jobs_that_finish_one_run_the_first_is_kept():
    for name in ("first", "second"):
        Path(name).mkdir()
        publish(Path(name), Path("run"), {"result": name}, replace=False)
    assert Stored.open("run").result == "first"


def test_a_job_that_is_overtaken_by_its_twin_still_succeeds(monkeypatch):
    planned = project(**SWEEP | {"sample": 1})
    [job] = training_jobs(planned)
    run_jobs(job.needs)
    job.spec.write()
    real = scratch.build

    def overtaken(work):
        monkeypatch.setattr(scratch, "build", real)
        execute(job.spec.path)
        return real(work)

    monkeypatch.setattr(scratch, "build", overtaken)
    execute(job.spec.path)
    folder = job.tasks[0].folder
    assert list(folder.parent.iterdir()) == [Stored.open(folder).folder]


def test_the_plan_prices_from_operation_counts_and_then_from_timings(monkeypatch):
    def row(planned):
        return planned.forecast(["all"]).splitlines()[2].split()

    planned = project(**SWEEP)
    assert row(planned)[:6] == ["subsets/first", "4", "0", "4", "0", "6"]
    assert "operation counts at 50 GFLOP/s on the CPU" in planned.forecast(["all"])
    assert not Path("results/jobs").exists()
    run_jobs(planned.jobs("all"))
    seconds = table("runs").query("method == 'scratch'")["seconds"].median()

    more = project(**SWEEP, seeds=2)
    assert row(more)[:6] == ["subsets/first", "7", "4", "3", "0", "3"]
    assert "3 task(s) come from finished runs on CPU" in more.forecast(["all"])
    assert more.planner.estimator.estimate(more.runs("all")[2]).seconds == pytest.approx(seconds)

    monkeypatch.setattr(prices, "cpu_name", lambda threads: "CPU of another machine")
    assert "finished runs" not in project(**SWEEP, seeds=2).forecast(["all"])
    on_gpu = project(top={"compute": {"device": "cuda"}}, **SWEEP, seeds=2)
    assert "operation counts at 10,000 GFLOP/s on a GPU" in on_gpu.forecast(["all"])


@pytest.mark.parametrize(
    ("compute", "width", "expected"),
    [
        ({"device": "cpu"}, 8, 1),
        ({"device": "cpu"}, 22, 2),
        ({"device": "cpu"}, 64, 4),
        ({"device": "cpu", "threads": 3}, 8, 3),
        ({"device": "cuda"}, 8, 4),
    ],
)
def test_thread_count_follows_the_size_of_a_batch(compute, width, expected):
    photos = {"kind": "images", "source": write_files("photos", tinted_photos()), "size": 32}
    experiment = {"train": "scratch", "sample": 1, "scratch": {"width": width}}
    [job] = training_jobs(project(photos, {"compute": compute}, **experiment))
    assert job.spec.resources["threads"] == expected


def test_a_run_that_got_fewer_threads_than_it_asked_for_says_so_and_prices_the_next():
    top = {"compute": {"device": "cpu", "threads": 4}}  # and the tests are given one
    run_jobs((planned := project(top=top, **SWEEP)).planner.jobs_for(planned.runs("all")))
    made = Stored.open(planned.runs("all")[-1].folder).record["provenance"]
    assert made["hardware"].endswith(", 1 thread(s)")
    more = project(top=top, **SWEEP, seeds=2).forecast(["all"])
    assert f"3 task(s) come from finished runs on {made['hardware']}" in more


@pytest.mark.slow
def test_methods_share_a_job_and_each_run_records_only_its_own_code():
    methods = {"plain": "none", "Mixup": "complete"}
    settings = {"kind": "classification", "dataset": "data", "width": 1, "seeds": 6}
    top = {
        "subsets": None,
        "mixup": {"a": settings | {"methods": methods, "recipe": {"epochs": 1}}},
    }
    planned = project(top=top)
    [job] = [job for job in planned.jobs("all") if job.spec.rule == "train"]
    run_jobs(planned.jobs("all"))
    assert [Stored.open(task.folder).record["code"] for task in job.tasks] == [
        task.code for task in job.tasks
    ]
    assert job.tasks[0].code != job.tasks[-1].code
    assert [job.spec.rule for job in project(top=top).jobs("mixup")] == ["figures"]


def test_a_spec_that_was_cut_short_is_written_again():
    [job] = training_jobs(project(**SWEEP))
    job.spec.write()
    whole = job.spec.path.read_bytes()
    job.spec.path.write_bytes(whole[:100])
    job.spec.write()
    assert job.spec.path.read_bytes() == whole
