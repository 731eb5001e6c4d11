"""In a browser: each count is that of the list that it opens, and each link leads to its number.

The runs are made up. They are at the thesis's scale, smaller, as released, and under a budget.
"""

import contextlib
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from beyondtask.claims.choosing import NOT_PLANNED
from beyondtask.project import Project
from tests.claims.store import store_as_published
from tests.support import CHECKOUT, DIGITS, run_jobs, write_configuration

pytestmark = pytest.mark.slow

THESIS = yaml.safe_load((CHECKOUT / "config/thesis.yaml").read_text())
SIX = {"seeds": 6}
TEMPERATURES = {"sweep": {"initial_temperature": 3, "final_temperature": 0.3}, "retrain": []}
MIXUP = {name: THESIS["mixup"][name] | SIX for name in ("cifar10", "cifar10_released")}
CONFIGURATIONS = {
    "whole": {
        "mixup": MIXUP | {"svhn": THESIS["mixup"]["svhn"] | SIX | {"recipe": {"epochs": 2}}},
        "translations": {"grid": THESIS["translations"]["grid"] | TEMPERATURES},
        "fierce": {
            "houston_released": THESIS["fierce"]["houston_released"] | {"seeds": 3},
            "ages": {"kind": "continuous", "dataset": "digits", "rotate": 60},
        },
    },
    "budgeted": {"mixup": {name: THESIS["mixup"][name] | {"seeds": 10} for name in MIXUP}},
}
# For each claim that is shown, each of its sides, and where that one's links lead.
READ = """rows => rows.flatMap(row => [...row.querySelectorAll(".side")].map(side => {
  const follow = (link) => document.querySelector(link.hash);
  const targets = (kind) => [...side.querySelectorAll(kind)].map(follow);
  const [table] = targets(".to-table"), [runs] = targets(".to-runs");
  const cells = (line) => [...line.cells].map(cell => cell.textContent);
  return {
    claim: row.querySelector(".text").firstChild.textContent.trim(),
    protocol: side.dataset.protocol,
    text: side.textContent,
    value: side.querySelector(".value")?.textContent,
    repeated: table?.querySelector(".value")?.textContent,
    rows: table && [...table.querySelectorAll("tbody tr")].map(cells),
    runs: runs && [side.querySelector(".to-runs").textContent, runs.querySelectorAll("li").length],
    figures: targets(".to-figure").map(figure => figure.querySelector("figcaption a").pathname),
  };
}))"""


@pytest.fixture(scope="module", params=CONFIGURATIONS)
def folder(request, tmp_path_factory):
    datasets = THESIS["datasets"] | {"digits": DIGITS}
    values = {"name": request.param, "datasets": datasets} | CONFIGURATIONS[request.param]
    with contextlib.chdir(tmp_path_factory.mktemp("lab")):
        planned = Project(path := write_configuration(values), records_only=True)
        if request.param == "budgeted":
            planned.progress.enter(planned.progress.matched_claims)
            planned.progress.spending.write(planned.folder)
        store_as_published(
            planned,
            lambda run: run.labels["seed"] < 6,
            lambda run: "svhn" in run.task.name and run.labels["role"] == "local",
        )
        run_jobs(Project(path, records_only=True).jobs("all"), report=True)
        return planned.folder.absolute()


@pytest.fixture
def page(folder, browser):
    page = browser.new_page()
    page.goto((folder / "report.html").as_uri())
    yield page
    page.close()


def ledger(folder):
    return pd.read_csv(folder / "claims.csv", keep_default_na=False, na_values={"ours": [""]})


def test_each_count_is_that_of_the_claims_that_its_link_opens(page, folder):
    counts = 0
    for link in page.locator("a[data-filter]").all():
        if number := re.search(r"\d+", link.inner_text()):
            link.click()
            assert page.locator("#claims tbody tr:visible").count() == int(number[0])
            counts += 1
    assert counts > 10
    claims = ledger(folder).drop_duplicates(["source", "claim"])
    assert page.locator("#claims tbody tr").count() == len(claims)
    cells = page.locator("#scoreboard table").first.locator("td").all_text_contents()
    assert sum(map(int, cells)) == (claims["chapter"] != "beyond").sum()
    for box in page.locator(".standings > div").all():
        name, count = box.locator("h3").inner_text().lower().rsplit(" ", 1)
        assert int(count) == (claims[["outcome", "hint"]] == name).any(axis=1).sum()
    not_run = page.locator("#scoreboard td.not-run").all_text_contents()
    assert sum(map(int, not_run)) == page.locator("#not-run li").count()
    for group in page.locator("#not-run details").all():
        count = re.search(r"(\d+) claim", group.locator("summary").text_content())[1]
        assert group.locator("li").count() == int(count)


def test_each_claims_links_lead_to_its_own_number_and_runs(page, folder):
    sides, claims = page.locator("#claims tbody tr").evaluate_all(READ), ledger(folder)
    assert [(s["claim"], s["protocol"]) for s in sides] == list(
        zip(claims["claim"], claims["protocol"], strict=True)
    )
    tables = 0
    for side, row in zip(sides, claims.itertuples(), strict=True):
        if side["runs"]:
            assert int(side["runs"][0].split()[0]) == side["runs"][1] > 0
        if row.runs and row.experiment and not np.isnan(row.ours):
            assert side["repeated"] == side["value"]
            assert f"{len(side['rows'])} of {row.planned} seeds" in side["text"]
            values = np.array([cells[-1].replace("−", "-") for cells in side["rows"]], float)
            assert values.mean() == pytest.approx(row.ours, abs=1e-3 * np.abs(values).max())
            tables += 1
    assert tables > 20
    assert ("Under the budget" in page.content()) == (folder.name == "budgeted")


@pytest.mark.parametrize("folder", ["whole"], indirect=True)
def test_notes_and_figures_are_those_of_their_own_claim(page):
    sides = page.locator("#claims tbody tr").evaluate_all(READ)

    def side(words, protocol="corrected"):
        return next(s for s in sides if words in s["claim"] and s["protocol"] == protocol)

    for end in ("initial", "final"):
        [figure] = side(f"change of the {end} temperature")["figures"]
        assert Path(figure).stem == f"sweep_{end}_temperature"
    [figure] = side("from 100 to 400 anchors", "released")["figures"]
    assert Path(figure).stem == "sweep_anchors"
    assert NOT_PLANNED in side("Age anchors", "released")["text"]
    assert "epochs is 2, not 100" in side("Mixup beats plain training on SVHN")["text"]
    assert "on digits, a stand-in" in side("Ages: FIERCE has a lower squared error")["text"]
    diverged = side("Local Mixup beats Mixup on SVHN")
    assert "points against" in diverged["text"]
    assert diverged["value"].startswith("diverged in 6 of 6")
    row = page.locator("#claims tr", has_text="Local Mixup beats plain training on CIFAR-10 ")
    assert row.locator(".protocol").all_text_contents() == ["Corrected", "As released"]


def test_only_runs_at_the_thesis_scale_give_an_outcome(folder):
    claims = ledger(folder)
    at_scale = claims["scale"].eq("thesis").groupby(claims["claim"]).transform("any")
    assert set(claims["outcome"][~at_scale]) == {""}
    assert set(claims["hint"][at_scale]) == {""}
    assert "held" in set(claims["outcome"][claims["experiment"] == "cifar10"])
    assert (set(claims["hint"]) > {""}) == (folder.name == "whole")
