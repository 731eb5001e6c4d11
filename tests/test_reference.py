"""Our own runs, as they ship, and the pages that quote them."""

import json
import re
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from beyondtask.bundle import reference_archives
from beyondtask.reference.results import PAGES, filled
from tests.support import CHECKOUT, beyondtask


def test_the_records_are_small_and_hold_no_weights_samples_or_paths():
    assert 0 < sum(path.stat().st_size for path in reference_archives()) < 25e6
    for path in reference_archives():
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                assert not Path(name).name.startswith(("weights", "maps", "plane"))
                if name.endswith(".json"):
                    assert not re.search(rb'"~?/', archive.read(name)), name


def runs_in(path):
    return {name for name in zipfile.ZipFile(path).namelist() if name.endswith("record.json")}


def findings():
    """Those of the README."""

    def table(name):
        return pd.read_csv(f"results/reference/tables/{name}.csv")

    def means(name, key, column):
        if "measure" in (rows := table(name)):
            rows, column = rows[rows["measure"] == column], "mean"
        return rows.set_index(key)[column]

    def leads_of_mixing(item, where):
        rows = table(f"robustness/fashion_mnist/{item}").query(where)
        return set(rows[rows["method"].str.endswith("Mixup")]["minus_first_low"] > 0)

    claims = pd.read_csv("results/reference/claims.csv").query("scale == 'thesis'")

    def verdicts(words):
        return set(claims[claims["claim"].str.contains(words, regex=False)]["verdict"])

    raw = means("fierce/jasper/chosen", "method", "raw_error")
    webkb = means("translations/webkb/accuracy", "method", "accuracy")
    spirals = means("mixup/spirals/errors", "epsilon", "error")
    pairs = [table(f"fewshot/pairs_{name}/correlation") for name in ("cifar_fs", "fc100")]
    wrong = leads_of_mixing("noisy_labels", "samples == 4000 and wrong_share > 0")
    proved = leads_of_mixing("certificates", "radius > 0")
    tuned, scratch = (table(f"subsets/trained/table{n}")["pearson"][0] for n in (9, 11))
    leads = pd.concat(table(f"subsets/choice_cifar{n}/leads") for n in (10, 100))
    leads = leads.query("score == 'separability'")
    on_classes = means("fierce/superclasses/chosen", "method", "knn_error")
    on_episodes = table("fewshot/cifar_fs/table8").query("criterion == 'fierce'")
    gains = [
        on_classes["cross-entropy"] - on_classes["FIERCE"],
        *on_episodes["minus_cross_entropy"],
    ]
    return {
        "gained less than a point": max(gains) < 1,
        "predicts fairly well which subsets are good to fine-tune on": tuned > 0.6,
        "a weak guide to training from scratch": scratch < 0.5,
        "a little more about the other classes": leads["lead"].between(0, 5).all(),
        "near the limit of what those runs can detect": abs(leads["lead_low"].max()) < 0.5,
        "do predict which pairs": all(one["low"].item() > 0 for one in pairs),
        "both resist wrong labels": wrong == {True},
        "Neither made a network's answers easier to prove": proved == {False},
        "does learn maps that look like shifts": verdicts("nearer to a shift") == {"supported"},
        "ignores the links does far better": webkb["mlp"] > webkb["pull"] + 10,
        "nearby points beats ordinary Mixup": verdicts("ε = 1 beats Mixup") == {"supported"},
        "plain training is the best of the three": spirals.idxmin() == 0,
        "Mixup raises the bound Q(D)": verdicts("raises the Lipschitz") == {"supported"},
        "cannot tell Local Mixup from AdaMixup": verdicts("AdaMixup beats") == {"inconclusive"},
        "about twice as near": round(raw["cross-entropy"] / raw["FIERCE"]) == 2,
    }


@pytest.mark.slow
def test_they_give_their_report_with_no_data_and_the_manual_agrees_with_it():
    said = beyondtask("results")
    assert said.rstrip().endswith("results/reference/report.html")
    assert [path.name for path in Path("results").iterdir()] == ["reference"]
    runs = pd.concat(map(pd.read_csv, Path("results/reference/tables").rglob("runs.csv")))
    assert runs["folder"].nunique() == len(set().union(*map(runs_in, reference_archives())))
    assert not runs["other_code"].any()
    for name in PAGES:
        page = (CHECKOUT / name).read_text("utf-8")
        assert "<!-- from " in page
        assert filled(page) == page, "run `make docs`"
    readme = " ".join((CHECKOUT / "README.md").read_text("utf-8").split())
    for sentence, holds in findings().items():
        assert sentence in readme
        assert holds, sentence


@pytest.mark.slow
@pytest.mark.parametrize("target", ["translations/webkb", "mixup/adamixup_mnist"])
def test_those_on_official_files_count_under_the_thesis_preset(target):
    [path] = (p for p in reference_archives() if p.stem == target.replace("/", "-"))
    beyondtask("init", "thesis")
    beyondtask("import", path)
    plan = json.loads(beyondtask("plan", target, "--json"))
    assert plan["total"]["runs_done"] == len(runs_in(path)) > 0
