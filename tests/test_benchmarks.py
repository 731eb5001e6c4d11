"""Each comparison at a tiny size, where it still checks that its two sides agree. None is timed."""

from functools import partial
from importlib import import_module

import pytest
import torch

from benchmarks import __main__ as bench
from benchmarks import episodes, runs, timing
from benchmarks.cases import CASES, GROWTH, TRAININGS, Target
from benchmarks.loaders import loader
from benchmarks.timing import Measured
from benchmarks.usual import outputs
from tests.support import CHECKOUT, TINY_MODEL

BACKBONE = {"model": TINY_MODEL, "size": 48, "each": (16, 8)}
TINY = {
    "epoch.epoch": {"per_class": 13, "width": 8},
    "epoch.data_alone": {"per_class": 13, "width": 2},
    "criteria.step": {"width": 2},
    "backbones.extraction": BACKBONE,
    "backbones.finetuning": BACKBONE,
    "runs.finished": {
        "experiment": {"kind": "classification", "methods": {"plain": "none"}, "width": 2},
        "recipe": {"epochs": 1, "learning_rate": 0.01},
        "per_class": 20,
        "together": 3,
    },
    "stacking.spirals": {"networks": 4, "epochs": 1},
    "translations.step": {"side": 4},
    "heads.fitting": {"each": 60, "dim": 16},
    "heads.screening": {"each": (200, 50), "dim": 200, "stacked": True},
    "heads.many_classes": {"classes": 12, "dim": 200, "sampled_heads": 9},
    "episodes.episodes": {"count": 200},
    "planning.dry_run": {"preset": "config"},
    "planning.with_budget": {"preset": "config", "rounds": 1},
    "planning.status": {"preset": "config", "rounds": 1},
    "planning.job_start": {"preset": "config"},
    "summaries.one_epoch": {"seeds": 1},
}
UNCOMPARED = (
    "criteria.step",
    "epoch.data_alone",
    "planning.with_budget",
    "planning.status",
    "planning.job_start",
    "summaries.one_epoch",
)  # they only take time
FIRST = {case.function: case for case in reversed(CASES) if case.function != "demo.demo"}


@pytest.mark.slow
@pytest.mark.parametrize("function", FIRST)
def test_ours_and_the_baseline_agree(function, monkeypatch):
    """A comparison raises if they do not. So each must really make its check."""
    module, checked = import_module(f"benchmarks.{function.partition('.')[0]}"), []

    def recorded(what, *more):
        checked.append(what)
        timing.agree(what, *more)

    monkeypatch.setattr(module, "agree", recorded, raising=function not in UNCOMPARED)
    options = FIRST[function].options | TINY[function]
    options |= {key: value for key, value in (("rounds", 1), ("device", "cpu")) if key in options}
    found = bench.measure(function, options)
    assert found.ours > 0
    assert bool(found.baseline) == bool(FIRST[function].baseline)
    assert bool(found.per_step) == (function == "runs.finished")
    assert bool(checked) == (function not in UNCOMPARED), checked


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        ("ResNet-18", {"width": 2}),
        ("the graph-signal network", {"widths": [4]}),
        ("ResNet-50", {"model": TINY_MODEL, "input_size": 48}),
    ],
)
def test_compiled_baseline_matches_eager_baseline_without_graph_breaks(
    name, overrides, monkeypatch
):
    """After `warm_up` restores the weights, only PIL's rounding to 8 bits differs."""
    compile_full_graph = partial(torch.compile, backend="eager", fullgraph=True, dynamic=False)
    monkeypatch.setattr(torch, "compile", lambda function, **_: compile_full_graph(function))
    study, experiment, recipe = (TRAININGS[name][key] for key in ("study", "experiment", "recipe"))
    [task] = runs._tasks("cpu", study, experiment | overrides, recipe, per_class=20, count=1)
    device = torch.device("cpu")
    baseline = runs.BASELINES[study](task, device)
    baseline.compiled.warm_up()
    expected = outputs(
        baseline.training.model.eval(), loader(baseline.held_out, 64, device), device
    )
    error = (baseline.compiled.evaluate() - expected).norm()
    assert error < 0.1 * (expected - expected.mean(0)).norm()


def test_a_run_and_its_step_share_one_measurement(monkeypatch):
    calls = []

    def measure_in_process(function, *arguments):
        calls.append(arguments)
        return Measured(100, 1, 900, 9, per_step=Measured(0.002, 1, 0.003, 1.5))

    monkeypatch.setattr(bench, "_apart", measure_in_process)
    monkeypatch.setattr(bench, "_measurements", {})
    cases = [case for case in CASES if case.options is TRAININGS["ResNet-18"]]
    rows = [bench._compared(case, {"cuda"}) for case in cases]
    assert [row[2:5] for row in rows] == [
        ["100 s", "900 s", "9.00x"],
        ["2.00 ms", "3.00 ms", "1.50x"],
    ]
    assert len(calls) == 1


def test_a_wrong_result_fails_its_row_and_the_command(monkeypatch, capsys):
    monkeypatch.setattr(episodes, "ncm_accuracy", lambda *given: episodes.torch.zeros(given[-1]))
    monkeypatch.setattr(bench, "_apart", lambda function, *arguments: function(*arguments))
    monkeypatch.setattr("sys.argv", ["bench", "episodes"])
    for case in CASES:
        monkeypatch.setitem(case.options, "count", 20)
    with pytest.raises(SystemExit, match="True"):
        bench.main()
    assert "1-shot | failed |" in capsys.readouterr().out


def test_every_part_of_a_target_counts():
    found = Measured.of([1, 2, 3], [30, 2, 12], peak_mb=100)
    assert found == Measured(2, 100, 12, 4)
    assert Target(4, megabytes=101).met_by(found)
    assert not Target(4.1).met_by(found)
    assert not Target(4, megabytes=99).met_by(found)
    assert Target(seconds=1).met_by(Measured(5.5, 0, 5))
    assert not Target(seconds=1).met_by(Measured(5.5, 0))


def test_the_manual_has_every_row():
    manual = (CHECKOUT / "docs" / "performance.md").read_text()
    assert [one.work for one in (*CASES, *GROWTH) if f"| {one.work} |" not in manual] == []
