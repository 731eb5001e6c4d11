import math
import re
from pathlib import Path

import jsonschema
import pytest
import torch
import yaml

from beyondtask.project import Project
from beyondtask.reference.page import page as reference
from beyondtask.reference.schema import json_schema
from beyondtask.settings.reading import read_configuration
from beyondtask.studies.catalog import Configuration
from tests.support import CHECKOUT

STUDY_PAGES = ("subsets", "local-mixup", "fierce", "graph-translations", "few-shot", "robustness")


def example(page):
    torch.manual_seed(0)
    text, names = (CHECKOUT / "docs" / page).read_text(encoding="utf-8"), {}
    exec(text.partition("```python")[2].partition("```")[0], names)
    return names


def test_the_example_of_separability_runs():
    assert 3 <= example("subsets.md")["found"].separability([0, 3, 5]) < 45


def test_the_example_of_local_mixup_learns():
    names = example("local-mixup.md")
    assert (names["model"](names["x"]).argmax(1) == names["y"]).float().mean() > 0.85
    assert 0 < names["bound"] < math.inf


def test_the_example_of_fierce_learns_and_keeps_its_features_spread():
    names = example("fierce.md")
    predicted = names["head"](names["body"](names["x"])).argmax(1)
    assert (predicted == names["y"]).float().mean() > 0.9
    assert names["bits"] > 5


def test_the_example_of_graph_translations_learns_the_shift_that_its_task_needs():
    assert example("graph-translations.md")["shifts"].targets().tolist() == [[*range(1, 8), 0]]


def test_the_example_of_few_shot_episodes_beats_chance():
    names = example("few-shot.md")
    assert names["accuracy"].mean() - names["interval"] > 0.6


def test_links_between_pages_lead_somewhere():
    for page in [
        *CHECKOUT.glob("*.md"),
        CHECKOUT / "config/README.md",
        *CHECKOUT.glob("docs/*.md"),
    ]:
        for path, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                assert anchor in {
                    re.sub("[`?']", "", h.lower()).replace(" ", "-") for h in headings
                }


def test_the_reference_is_current_and_explains_every_key():
    assert (CHECKOUT / "docs/reference.md").read_text("utf-8") == reference(), "run `make docs`"
    rows = [line.split("|") for line in reference().splitlines() if line.startswith("| `")]
    assert len(rows) > 200
    assert [
        row[1]
        for row in rows
        if not row[3].strip() or row[3].startswith((" At most", " One of", " Any of"))
    ] == []


def yaml_examples(name):
    text = (CHECKOUT / name).read_text("utf-8")
    return [part.partition("```")[0] for part in text.split("```yaml\n")[1:]]


@pytest.mark.parametrize("study", STUDY_PAGES)
def test_a_studys_page_opens_with_an_example_that_plans_the_file_that_it_names(study):
    Path("c.yaml").write_text(yaml_examples(f"docs/{study}.md")[0])
    [one] = Project(Path("c.yaml")).experiments
    text = (CHECKOUT / "docs" / f"{study}.md").read_text("utf-8")
    part, name = re.search(rf"`results/first/(\w+)/{one.target}/(\S*)`", text).groups()
    assert part == "figures" or name in one.plan.tables.files


def test_the_presets_and_every_example_suit_both_the_schema_and_the_models():
    texts = [path.read_text() for path in CHECKOUT.glob("config/**/*.yaml")]
    pages = (
        "README.md",
        "docs/configuration.md",
        "docs/own-data.md",
        "docs/own-method.md",
        "config/README.md",
        *(f"docs/{study}.md" for study in STUDY_PAGES),
    )
    texts += [text for name in pages for text in yaml_examples(name)]
    validator = jsonschema.Draft202012Validator(json_schema())
    for text in texts:
        # Editors read YAML 1.2, in which 1e-3 is a number.
        values = yaml.safe_load(re.sub(r"\b(\d)e-", r"\1.0e-", text))
        validator.validate({"name": "any"} | values)
        Path("c.yaml").write_text(text)
        read_configuration(Path("c.yaml"), Configuration, {"name": "any"})


@pytest.mark.parametrize(
    "wrong",
    [
        {"subsets": {"a": {"dataset": "d", "epsilom": 0.1}}},
        {"subsets": {"a": {"dataset": "d", "train": "finetuned"}}},
        {"subsets": {"a": {"dataset": "d", "epsilon": 0.6}}},
        {"mixup": {"a": {"kind": "classification", "dataset": "d", "methods": {"m": "mixpu"}}}},
        {"datasets": {"d": {"kind": "images"}}},
    ],
)
def test_the_schema_refuses_mistakes(wrong):
    assert not jsonschema.Draft202012Validator(json_schema()).is_valid({"name": "any"} | wrong)
