import codecs
import re
from pathlib import Path

import pytest

from beyondtask.errors import InputError
from beyondtask.project import Project
from beyondtask.studies.catalog import STUDIES
from tests.support import CHECKOUT, project

TEXT = """\
name: 2024
datasets:
  no: {kind: digits}
subsets:
  007:
    dataset: no
    backbones: none
    sizes: 4
    epsilon: 1e-3
    hasse: [1, 7]
    train: [scratch]
    sample: 010
    scratch: {flip: no}
"""


def load(content, overrides=None):
    Path("c.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return Project(Path("c.yaml"), overrides)


def test_numbers_are_numbers_and_names_stay_text():
    configuration = load(TEXT).configuration
    experiment = configuration.subsets["007"]
    assert (configuration.name, experiment.dataset, experiment.hasse) == ("2024", "no", ("1", "7"))
    assert (experiment.epsilon, experiment.sizes, experiment.sample) == (0.001, (4,), 10)
    assert (experiment.scratch.flip, experiment.scratch.width) == (False, 64)


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        "---\n# café\n" + TEXT.replace("\n", "  \n\n").rstrip(),
    ],
)
def test_the_way_a_file_was_saved_does_not_count(saved):
    assert load(saved).configuration == load(TEXT).configuration


def test_overrides_reach_nested_keys():
    changed = load(TEXT, {"subsets": {"007": {"epsilon": "0.1"}}}).configuration.subsets["007"]
    assert (changed.epsilon, changed.sample) == (0.1, 10)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("epsilon", "epsilom", r"subsets.007: unknown key 'epsilom'.*choice is 'epsilon'"),
        ("flip", "flipp", r"subsets.007.scratch: unknown key 'flipp'.*choice is 'flip'"),
        ("subsets", "subset", r"unknown key 'subset'.*choice is 'subsets'"),
        ("digits}", "digits, sed: 1}", r"datasets.no: unknown key 'sed'.*choice is 'seed'"),
        ("digits", "cifar-10", r"datasets.no.kind: unknown value 'cifar-10'.*is 'cifar10'"),
        ("digits", "DIGITS", r"datasets.no.kind: unknown value 'DIGITS'.*is 'digits'"),
        ("kind: digits", "seed: 1", r"datasets.no: the key 'kind' is required"),
        ("kind: digits", "kind: images", r"datasets.no.source: this key is required"),
        ("kind: digits", "kind: images, source: nowhere", r"datasets.no: nowhere does not exist"),
        ("dataset: no", "dataset: not", r"subsets.007.dataset: unknown dataset 'not'.*is 'no'"),
        ("sizes: 4", "sizes: [4, 11]", r"subsets.007.sizes: 11 is more than the 10.*choice is 10"),
        ("sizes: 4", "sizes: [1]", r"subsets.007.sizes: expected greater than or equal to 2"),
        ("sizes: 4", "sizes: []", r"subsets.007.sizes: list at least 1"),
        ("sizes: 4", "sizes: [4, 4]", r"subsets.007.sizes: 4 is listed twice"),
        ("sizes: 4", "sizes: 4\n    train_sizes: 5", r"train_sizes: 5 is not in `sizes`.*is 4"),
        ("sizes: 4", "sizes: 4\n    sizes: 5", r"(?s)'sizes' appears twice.*line 9"),
        ("sizes: 4", "sizes: 4\n    reproduces: tabel9", r"reproduces: .*choice is 'table9'"),
        ("sizes: 4", "sizes: 4\n    seeds: 9999", r"99,990 runs, and the limit is 50,000"),
        ("1e-3", "0,05", r"subsets.007.epsilon: expected a valid number.*'0,05'"),
        ("1e-3", "5", r"subsets.007.epsilon: expected less than or equal to 0.5"),
        ("1e-3", "nan", r"subsets.007.epsilon: "),
        ("[scratch]", "[scrach]", r"subsets.007.train: unknown value 'scrach'.*is 'scratch'"),
        ("[scratch]", "[finetune]", r"`finetune` needs a backbone other than `none`"),
        ("[1, 7]", "[1, 77]", r"subsets.007.hasse: unknown class '77'.*choice is '7'"),
        ("backbones: none", "backbones: {model: x, weights: w.pth}", r"007: w.pth does not"),
        ("backbones: none", "backbones: [{modle: x}]", r"backbones: unknown key 'modle'"),
        ("2024", "Runs", r"name: results/Runs is shared"),
        ("2024", "../up", r"name: '../up' names a folder"),
        ("  007", "  a/b", r"subsets.a/b: 'a/b' names a folder"),
        ("    sizes", "\tsizes", r"(?s)not valid YAML.*line 8"),
        (TEXT, "", r"should hold `key: value` lines"),
    ],
)
def test_a_mistake_gets_one_message_with_its_key_and_the_nearest_choice(old, new, message):
    with pytest.raises(InputError, match=message) as error:
        load(TEXT.replace(old, new)).jobs("all")
    assert "not valid YAML" in str(error.value) or str(error.value).count("\n") <= 1
    assert not Path("results/jobs").exists()


def test_mistakes_in_several_places_come_together():
    with pytest.raises(InputError, match=r"(?s)name: .*epsilon: "):
        load(TEXT.replace("2024", "data").replace("1e-3", "x"))


def test_a_target_that_no_experiment_declares_stops():
    planned = project(reproduces=["table9"])
    assert planned.jobs("table9") == planned.jobs("subsets") != []
    with pytest.raises(InputError, match=r"declares `reproduces: \[figure31\]`"):
        planned.jobs("figure31")


@pytest.mark.slow
def test_the_thesis_has_its_whole_grid_and_every_item():
    thesis = Project(CHECKOUT / "config/thesis.yaml")
    assert {e.name: len(e.plan.runs) for e in thesis.experiments_of("subsets")} == {
        "cifar10": 2 + 3 * 1002,
        "fashion_mnist": 2 + 210,
        "mnist": 2 + 210,
        "cub": 2 + 2 * 300,
    }
    declared = {item for experiment in thesis.experiments for item in experiment.reproduces}
    figures = {f"figure{number}" for number in (9, *range(11, 28), *range(29, 41))}
    figures -= {"figure20", "figure21"}  # they wait for a copy of IMDB-WIKI
    assert declared == {f"table{number}" for number in range(2, 13)} | figures


def test_a_dataset_that_cannot_be_read_stops_only_the_targets_that_need_it():
    planned = load((CHECKOUT / "config/results/reference.yaml").read_text())
    assert {job.experiment for job in planned.jobs("mixup/spirals")} == {"mixup/spirals"}
    planned.prioritise()

    def named(target):
        with pytest.raises(InputError) as error:
            planned.jobs(target)
        return set(re.findall(r"datasets\.(\w+):", str(error.value)))

    assert named("translations/webkb") == {"webkb"}
    assert named("translations") == {"webkb", "cifar10"}
    assert named("figure19") == {"mnist"}
    assert named("robustness/predictors") == {"cifar10_smaller"}
    assert named("robustness/fashion_mnist") > {"fashion_mnist_smaller", "mnist_smaller"}
    for target in ("all", "report", "tables", "figures", "fetch", "cluster_check"):
        assert named(target) == set(planned.configuration.datasets)
    with pytest.raises(InputError, match=r"datasets\.webkb"):
        planned.progress.ranks()


def test_the_small_configurations_cover_every_study_and_the_demo_needs_few_jobs():
    demo, laptop = (Project(CHECKOUT / f"config/{name}.yaml") for name in ("config", "laptop"))
    for planned in (demo, laptop):
        assert {experiment.study for experiment in planned.experiments} == set(STUDIES)
    assert len(demo.jobs("all")) <= 60
