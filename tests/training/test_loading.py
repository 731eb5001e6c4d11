"""`keep_weights` and `beyondtask.load_model`."""

import contextlib
import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

import beyondtask
from beyondtask.errors import InputError
from beyondtask.methods.pairs import count_positives
from beyondtask.project import Project
from beyondtask.store.records import Stored
from beyondtask.studies.catalog import STUDIES
from beyondtask.studies.mixup.spirals.points import TRAINING, two_spirals
from beyondtask.studies.subsets.rates import load_rates
from tests.own_code import MINE
from tests.released.record import ONE_SPLIT, every_job
from tests.studies.test_own_methods import experiment, two_features
from tests.support import complete, project, run_jobs, tinted_photos, write_files

ONE = {"kind": "classification", "seeds": 1, "methods": {"plain": "none"}}


def error(scores, labels):
    return 100 * (scores.argmax(-1) != torch.as_tensor(labels)).double().mean().item()


def as_recorded(task, run, model):
    """What the model gives on the held-out samples, and what its run stored."""
    job, result, settings = task.module.rpartition("studies.")[2], run.result, task.settings
    if job == "mixup.spirals.job":
        points, labels = (part[TRAINING:] for part in two_spirals("released", 0))
        errors = load_file(run.file("outputs.safetensors"))["errors"]
        return error(model(points)[0], labels), errors[0].item()
    if job == "mixup.line.job":
        stored = load_file(run.file("outputs.safetensors"))
        return model(stored["grid"][:, None])[..., 0].numpy(), stored["fitted"].numpy()
    if job.endswith("noisy_targets"):
        return model(torch.zeros(5, 8)).shape, (4, 5, 1)
    data = Stored.open(task.inputs["data"].folder)
    if job == "translations.nodes.job":
        graph = load_file(data.file(f"{settings['graph']}.safetensors"))
        rows = graph["roles"][0] == 2
        return 100 - error(model(graph["features"])[rows], graph["labels"][rows]), result[
            "accuracy"
        ]
    arrays = {
        name[:-4]: torch.from_numpy(np.load(data.file(name))) for name in data.record["files"]
    }
    if job == "fierce.unmixing":
        spectra, truth = (arrays[name][arrays["is_test"]] for name in ("spectra", "abundances"))
        return error(model(spectra * data.result["scale"]), truth.argmax(1)), result["measures"][
            "error"
        ]
    x, y = arrays["test_images"], arrays["test_labels"]
    if model.columns:
        x = x.flatten(1) * torch.tensor(data.result["scale"]) + torch.tensor(data.result["center"])
    scores = model(x)
    if job.startswith("subsets"):
        return count_positives(scores, y, int(y.max()) + 1).numpy(), load_rates(run)[0]
    if job == "fierce.classes":
        return error(scores, torch.tensor(settings["coarse"])[y]), result["measures"]["error"]
    if job.endswith(("outliers", "distillation", "double_descent")):
        return error(scores, y), result["measures"]["error"][0]
    if "error" in result or "accuracy" in result:
        return error(scores, y), result["error"] if "error" in result else 100 - result["accuracy"]
    return scores.shape[-2], len(y)


@pytest.mark.slow
@pytest.mark.parametrize("study", STUDIES)
def test_every_kind_of_network_comes_back_and_gives_what_its_run_recorded(study):
    path = every_job()
    names = Project(path).configuration.experiments(study)
    planned = Project(path, {f"{study}.{name}.keep_weights": True for name in names} | ONE_SPLIT)
    runs = [run.task for e in planned.experiments_of(study) for run in e.plan.runs]
    kinds = {
        (t.name, t.settings.get("method"), t.settings.get("maps")): t
        for t in runs
        if t.trains and not t.is_trial
    }
    run_jobs(planned.planner.jobs_for(kinds.values()))
    assert kinds
    for task in kinds.values():
        model = beyondtask.load_model(task.folder)
        assert not any(module.training for module in model.modules())
        with torch.no_grad():
            found, recorded = as_recorded(task, Stored.open(task.folder), model)
        assert found == pytest.approx(recorded, abs=1e-4), task.name


def test_turning_it_on_or_off_disturbs_no_other_run():
    def planned(keep):
        shared = ONE | {"dataset": "data", "width": 2, "recipe": {"epochs": 1}}
        section = {"a": shared | {"keep_weights": keep}, "b": shared}
        return project(None, {"subsets": None, "mixup": section})

    run_jobs(planned(False).jobs("all"))
    [old] = Path("results/runs").glob("classify*/*")
    with pytest.raises(InputError, match="set `keep_weights: true`"):
        beyondtask.load_model(old)
    assert "did not keep their weights (1 run(s))" in planned(True).announcement("all")
    assert [job.spec.rule for job in planned(True).jobs("mixup/b")] == ["figures"]
    run_jobs(planned(True).jobs("all"))
    kept, other = (pd.read_csv(f"results/tiny/tables/mixup/{n}/seeds.csv") for n in "ab")
    assert set(other["folder"]) == {str(old)} != set(kept["folder"])
    assert list(kept["error"]) == list(other["error"])
    shutil.rmtree(old)
    assert not planned(False).planner.missing(planned(False).runs("all"))


def test_a_model_takes_files_tensors_of_any_size_and_works_from_anywhere(mine):
    mine(MINE)
    photos = {"kind": "images", "source": write_files("photos", tinted_photos()), "size": 8}
    settings = ONE | {
        "model": "mine:small",
        "keep_weights": True,
        "recipe": {"epochs": 20, "crop_padding": 0},
    }
    planned = experiment("mixup", photos, **settings)
    folder, here = complete(planned, planned.runs("all")[0]).folder.absolute(), Path.cwd()
    shutil.rmtree("results/data")
    mine(MINE)
    with contextlib.chdir("photos"):
        model, state = beyondtask.load_model(folder), torch.get_rng_state()
        beyondtask.load_model(folder)
        assert torch.get_rng_state().equal(state)
    files = model.read(here / f"photos/{name}/0.png" for name in ("red", "green", "blue"))
    assert [model.classes[n] for n in model(files).argmax(1)] == ["red", "green", "blue"]
    wide = (files / 255).repeat_interleave(3, 2).repeat_interleave(5, 3)
    assert model(wide.numpy()).argmax(1).equal(model(files).argmax(1))
    assert model.features(files).shape == (3, 16)
    with pytest.raises(ValueError, match="divide by 255"):
        model(files.float())
    with pytest.warns(UserWarning, match="Do not standardise"):
        model((files / 255 - 0.5) / 0.5)
    with warnings.catch_warnings(action="error"):
        model(files / 255 + 0.1 * torch.randn(files.shape))
    with pytest.raises(ValueError, match=r"expected the shape \(batch, 3, height, width\)"):
        model(files.permute(0, 2, 3, 1))
    mine(MINE.replace("return relu(", "return torch.tanh("))
    with pytest.warns(UserWarning, match="mine:small has been edited"):
        beyondtask.load_model(folder)
    (folder / "weights.safetensors").unlink()
    with pytest.raises(InputError, match="was not copied with its run"):
        beyondtask.load_model(folder)


def test_a_model_takes_a_tables_rows_as_they_are_in_the_file():
    planned = experiment(
        "mixup", two_features(), keep_weights=True, width=2, **ONE | {"recipe": {"epochs": 30}}
    )
    model = beyondtask.load_model(complete(planned, planned.runs("all")[0]).folder)
    rows = pd.read_csv("rows.csv")
    predicted = np.array(model.classes)[model(rows[model.columns]).argmax(1)]
    assert (predicted == rows["kind"]).mean() > 0.95
    assert model(rows[["width", "length"]]).equal(model(rows[model.columns]))


def test_a_few_shot_network_comes_back_without_having_been_asked_for():
    planned = experiment("fewshot", kind="transfer", width=2, seeds=1, ways=2)
    run = complete(planned, planned.runs("all")[0])
    assert len(beyondtask.load_model(run.folder).classes) == 6
    asked = experiment("fewshot", kind="transfer", width=2, seeds=1, ways=2, keep_weights=True)
    assert asked.planner.stored(asked.runs("all")[0]).folder == run.folder
