"""Verdicts on made-up runs, which are stored where the planner expects real ones."""

from collections import Counter
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from beyondtask import project as planning
from beyondtask.claims.choosing import NOT_PLANNED
from beyondtask.claims.ledger import NOT_FINISHED, entries_of
from beyondtask.claims.measuring import measure
from beyondtask.claims.tabulated import Experiment
from beyondtask.claims.thesis import by_protocol, differences
from beyondtask.claims.verdicts import Measurement, judge_finding
from beyondtask.data.plan import plan_dataset
from beyondtask.project import Project
from beyondtask.report.scoreboard import warning
from beyondtask.store.records import Stored, publish
from beyondtask.studies.catalog import STUDIES
from beyondtask.studies.story import Claim, Finding, Pick, below
from beyondtask.summaries import Summaries
from tests.support import CHECKOUT, run_jobs, write_configuration

THESIS = yaml.safe_load((CHECKOUT / "config/thesis.yaml").read_text())
STORIES = {name: import_module(study.claims_module).STORY for name, study in STUDIES.items()}
CLAIMS = [c for story in STORIES.values() for claims in story.claims.values() for c in claims]
THEOREMS = [theorem for story in STORIES.values() for theorem in story.theorems()]
DONE = {"runs": 1, "planned": 1, "diverged": 0}
WOBBLE = [0.1, -0.1, 0.05, -0.05]


def experiments(planned):
    summaries = Summaries(planned.planner, planned.folder, {}, frozenset())
    run_jobs(list(map(summaries.tables, planned.experiments)))  # also of those with no run
    for one in planned.experiments:
        stored = Stored.open(planned.folder / "tables" / one.study / one.name)
        kinds = planned.configuration.kinds_of(one.study, one.name)
        given = planned.configuration.experiments(one.study)[one.name]
        protocol = getattr(given, "protocol", "corrected")
        facts = one.study, one.name, *kinds, one.reproduces
        yield Experiment(*facts, stored, stored, data="data", protocol=protocol)


def ledger(errors, dataset=None, **changes):
    """Table 2's CIFAR-100 experiment. `errors` has, by method, one for each seed that has ended."""
    experiment = THESIS["mixup"]["cifar100"] | {"dataset": "data", "seeds": 4} | changes
    datasets = {"data": dataset or {"kind": "cifar100"}}
    path = write_configuration({"name": "thesis", "datasets": datasets, "mixup": {"a": experiment}})
    for run in Project(path).experiments[0].plan.runs:
        for error in errors[run.labels["role"]][run.labels["seed"] :][:1]:
            Path("staging").mkdir()
            Path("staging/epochs.csv").write_text(f"epoch,error\n1,{error}\n")
            made = {"finished": "2024", "seconds": 1, "hardware": "", "commit": None}
            result = {"diverged": error is None, "error": error, "noisy": []}
            run.task.folder.parent.mkdir(parents=True)
            record = {"settings": run.task.identity, "result": result, "provenance": made}
            record |= {"code": {}, "edits": {}}
            publish(Path("staging"), run.task.folder, record, replace=False)
    story = replace(STORIES["mixup"], theorems=tuple)
    found = entries_of("mixup", story, list(experiments(Project(path, records_only=True))))
    corrected = (e for e in found if (e.type, e.protocol) != ("finding", "released"))
    return {entry.claim.removesuffix(" (error, points)"): entry for entry in corrected}


def around(plain, mixup, local):
    return {
        "plain": np.add(plain, WOBBLE),
        "mixup": np.subtract(mixup, WOBBLE),
        "local": np.add(local, WOBBLE[::-1]),
    }


def test_each_verdict_at_the_thesis_scale():
    found = ledger(around(plain=27, mixup=29.3, local=29.3))
    assert {claim: (e.verdict, e.scale) for claim, e in found.items() if e.scale == "thesis"} == {
        "Local Mixup beats Mixup on CIFAR-100": ("inconclusive", "thesis"),
        "Local Mixup beats plain training on CIFAR-100": ("contradicted", "thesis"),
        "Mixup beats plain training on CIFAR-100": ("contradicted", "thesis"),
        "CIFAR-100 error (%), plain": ("better", "thesis"),
        "CIFAR-100 error (%), Mixup": ("matches", "thesis"),
        "CIFAR-100 error (%), Local Mixup": ("matches", "thesis"),
    }
    assert found["SVHN error (%), plain"].note == NOT_PLANNED
    assert "only partly" in warning(list(found.values()))
    assert not warning([entry for entry in found.values() if entry.scale == "thesis"])


def test_differences_are_paired_by_seed():
    luck = np.array([40.0, 30, 50, 35])
    found = ledger({"plain": luck, "mixup": luck - 1 + WOBBLE, "local": np.add(35, WOBBLE)})
    entry = found["Mixup beats plain training on CIFAR-100"]
    margin = 3.182446 * np.std(WOBBLE, ddof=1) / 2
    assert (entry.found.low, entry.found.high) == pytest.approx((-1 - margin, -1 + margin))
    assert (entry.verdict, len(entry.evidence.folders)) == ("supported", 8)
    assert found["CIFAR-100 error (%), Local Mixup"].verdict == "worse"


@pytest.mark.parametrize(
    ("dataset", "changes", "data", "scale"),
    [
        (
            None,
            {"recipe": THESIS["mixup"]["cifar100"]["recipe"] | {"epochs": 349}},
            "100",
            "reduced",
        ),
        (None, {"width": 32}, "100", "reduced"),
        ({"kind": "cifar100", "train_per_class": 499}, {}, "100", "reduced"),
        ({"kind": "digits"}, {}, "10", "stand-in"),
    ],
)
def test_the_scale_comes_from_the_runs_and_not_from_the_name(dataset, changes, data, scale):
    found = ledger(around(plain=30.6, mixup=29.23, local=29.08), dataset, **changes)
    number, finding = (
        found[f"CIFAR-{data} error (%), plain"],
        found[f"Mixup beats plain training on CIFAR-{data}"],
    )
    assert (number.verdict, number.scale) == ("not comparable", scale)
    assert number.found.ours == pytest.approx(30.6)
    assert (finding.verdict, finding.scale) == ("supported", scale)
    assert (
        sum(entry.source == "Table 2" and entry.verdict != "not run" for entry in found.values())
        == 6
    )


def test_of_a_sweep_the_value_nearest_the_thesis_counts_and_not_the_best():
    methods = {"m": "complete", "l": {"mix": "exponential", "alpha": [1e-4, 0.01, 1]}}
    recipe = {"epochs": 1}
    entry = ledger(around(1, 2, 3), methods=methods, recipe=recipe)[
        "CIFAR-100 error (%), Local Mixup"
    ]
    assert entry.note.startswith("Here α is 0.01, not 0.003; ")
    assert "epochs is 1, not 350" in entry.note
    alphas = [
        Stored.open(f).record["settings"]["criterion"]["options"]["alpha"]
        for f in entry.evidence.folders
    ]
    assert alphas == [0.01] * 4


@pytest.mark.parametrize(
    ("seeds", "finding", "number"),
    [
        (2, "inconclusive", "inconclusive"),
        (5, "inconclusive", "inconclusive"),
        (6, "supported", "better"),
    ],
)
def test_a_few_seeds_that_tie_decide_nothing(seeds, finding, number):
    plain = 20.3 + 1.7 * np.arange(seeds)  # the differences tie only up to rounding
    found = ledger({"plain": plain, "mixup": plain - 0.1, "local": [20.1] * seeds}, seeds=seeds)
    assert found["Mixup beats plain training on CIFAR-100"].verdict == finding
    assert found["CIFAR-100 error (%), Local Mixup"].verdict == number


def test_one_seed_is_never_conclusive_and_missing_or_diverged_runs_are_counted():
    found = ledger({"plain": [90, 91, 92], "mixup": [29.23, None], "local": []})
    finding, number = (
        found["Mixup beats plain training on CIFAR-100"],
        found["CIFAR-100 error (%), Mixup"],
    )
    assert (finding.verdict, finding.found.runs, finding.found.planned) == ("inconclusive", 1, 4)
    assert (number.verdict, number.scale) == ("inconclusive", "thesis")
    waiting = found["Local Mixup beats Mixup on CIFAR-100"]
    assert (waiting.verdict, waiting.note, waiting.found.planned) == ("not run", NOT_FINISHED, 4)


@pytest.mark.statistics
@pytest.mark.parametrize("seeds", [2, 10])
def test_identical_methods_are_inconclusive_nineteen_times_in_twenty(seeds):
    random, verdicts = np.random.default_rng(0), Counter()
    claim = below("", "", "", Pick("error", {"method": "a"}), Pick("error", {"method": "b"}))
    rows = pd.DataFrame({"method": np.repeat(["a", "b"], seeds), "seed": [*range(seeds)] * 2})
    for _ in range(600):
        errors = np.tile(random.normal(size=seeds), 2) + random.normal(size=2 * seeds)
        made_up = Experiment(
            "", "", "", "", [], None, None, {"seeds": rows.assign(error=errors, **DONE)}
        )
        verdicts[judge_finding(claim, measure(claim, made_up).found)[0]] += 1
    assert verdicts["inconclusive"] / 600 == pytest.approx(0.95, abs=0.025)
    assert min(verdicts["supported"], verdicts["contradicted"]) > 0


@pytest.mark.parametrize(
    ("interval", "verdict"),
    [
        ((-2, 2), "supported"),
        ((-2, 4), "inconclusive"),
        ((4, 5), "contradicted"),
        ((3, 3), "inconclusive"),
    ],
)
def test_a_claim_of_likeness_needs_its_whole_interval_within_the_margin(interval, verdict):
    claim = Finding("", "", "", (-3, 3), [Pick("x")])
    assert judge_finding(claim, Measurement(0, *interval, 5, 5))[0] == verdict


def fierce_rows(*methods):
    """The last method has a sweep, which is as good as its own run and far from any other's."""
    rows = [
        {"method": name, "swept": swept, "anchors": anchors, "seed": seed, "mse": 100 * at + seed}
        for at, name in enumerate(methods)
        for swept, anchors in [("", 100), ("anchors", 75)][: 1 + (name == methods[-1])]
        for seed in range(6)
    ]
    return pd.DataFrame(rows).assign(criterion="fierce", **DONE)


def ages_entry(*methods, kind="imdb_wiki", reproduces=()):
    [claim] = [c for c in CLAIMS if c.text.startswith("Age squared error moves")]
    tables = {"seeds": fierce_rows(*methods)}
    one = Experiment("fierce", "a", "continuous", kind, reproduces, None, None, tables, data="mine")
    return next(entries_of("fierce", replace(STORIES["fierce"], claims={4: [claim]}), [one]))


def test_a_sweep_is_compared_with_its_own_method_and_an_ambiguous_one_with_none():
    for methods in (["FIERCE", "FIERCE as released"], ["called anything"]):
        entry = ages_entry(*methods)
        assert (entry.verdict, entry.found.ours) == ("supported", 0)
    entry = ages_entry("one", "other")
    assert entry.verdict == "not run"
    assert "fit this claim (one, other). Call the one to judge 'FIERCE as released'" in entry.note


def test_a_users_own_data_gives_a_verdict_only_when_asked_and_under_its_own_name():
    entry = ages_entry("FIERCE", kind="regression")
    assert (entry.verdict, "`reproduces`" in entry.note) == ("not run", True)
    entry = ages_entry("FIERCE", kind="regression", reproduces=["figure24"])
    assert (entry.verdict, entry.scale, entry.row()["data"]) == ("supported", "stand-in", "mine")
    assert "“mine” stands in" in entry.note


@pytest.mark.slow
def test_the_thesis_configuration_plans_runs_for_every_claim(monkeypatch):
    def as_if_supplied(dataset):
        return plan_dataset(dataset, whole=True)

    monkeypatch.setattr(planning, "plan_dataset", as_if_supplied)
    planned = Project(CHECKOUT / "config/thesis.yaml", records_only=True)
    by_name = {(one.study, one.name): one for one in experiments(planned)}
    for study, story in STORIES.items():
        for claim in (
            c for claims in story.claims.values() for c in claims if isinstance(c, Claim)
        ):
            for protocol, form in by_protocol(study, claim).items():
                evidence = measure(form, by_name[study, form.experiment])
                assert by_name[study, form.experiment].protocol == protocol
                assert evidence, form
                assert evidence.found.planned, form
                assert not evidence.substitutes, form
    for one in planned.experiments:
        runs = [run.task.identity for run in one.plan.runs[:5]]
        assert differences(runs, one.study, one.name) == []


def test_every_experimental_table_and_figure_has_a_target_that_the_presets_declare():
    drawings = {10, 28}  # of the architecture and of the hypercube
    items = {f"table{n}" for n in range(2, 13)} | {
        f"figure{n}" for n in set(range(9, 42)) - drawings
    }
    assert {item for study in STUDIES.values() for item in study.reproducible} == items
    for preset in ("config", "thesis"):
        values = yaml.safe_load((CHECKOUT / f"config/{preset}.yaml").read_text())
        sections = [e for study in STUDIES for e in values[study].values()]
        assert {item for e in sections for item in e.get("reproduces", ())} == items
    sources = {claim.source.lower().replace(" ", "") for claim in [*CLAIMS, *THEOREMS]}
    assert {s for s in sources if s.startswith(("table", "figure"))} - items == {"figure28"}
    assert len({(claim.source, claim.text) for claim in CLAIMS}) == len(CLAIMS)


@pytest.mark.slow
def test_the_theorems_that_fail_come_with_their_counterexamples():
    checks = [(theorem.source, theorem.check()) for theorem in THEOREMS]
    failed = {source: checked.evidence for source, checked in checks if not checked.holds}
    assert list(failed) == [
        "Section 3.6.2",
        "Lemma 1",
        "Theorem 1",
        "Lemma 3",
        "Theorem 4",
        "Theorem 6",
    ]
    assert "A₄ is -0.75" in failed["Lemma 3"]
    assert "gives 0.250 at 0.5, and the loss is least at 0.333" in failed["Lemma 1"]
    assert "from 0.333 to 0.500" in failed["Theorem 1"]
    assert f"{-1 / 14:.4f} under Mixup and {-1 / 17:.4f}" in failed["Theorem 4"]
    assert "0 fundamental pairs, and 2 lines" in failed["Theorem 6"]
    assert "fail up to K = 11," in dict(checks)["Theorem 3"].evidence
