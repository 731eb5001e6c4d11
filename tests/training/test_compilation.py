import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import torch
from torch._dynamo.utils import counters

from beyondtask.models.classifier import Classifier
from beyondtask.models.normalise import Normalise
from beyondtask.pipeline.work import Interrupted
from beyondtask.training.criteria import adamixup, fierce, local_mixup, plain
from beyondtask.training.devices import place
from beyondtask.training.gpu import compilation
from beyondtask.training.settings import Recipe
from tests.support import command, project, run_jobs
from tests.training.support import terminate_after, train, work

RECIPE = Recipe(epochs=4, batch_size=50, crop_padding=1, flip=False)
CRITERIA = {
    "plain": plain.Criterion,
    "Local Mixup": lambda model: local_mixup.Criterion(model, "inputs", alpha=0.1),
    "AdaMixup": adamixup.Criterion,
    "FIERCE": lambda model: fierce.Criterion(model, 0.3),
}


def trained(data, name, **compute):
    torch.manual_seed(0)
    body = [torch.nn.Conv2d(1, 4, 3), torch.nn.BatchNorm2d(4), torch.nn.ReLU(), torch.nn.Flatten()]
    model = Classifier(Normalise([0.3], [0.4]), torch.nn.Sequential(*body), 144, 10)
    modules, own = (
        (place(one, data.device) for one in (model, CRITERIA[name](model))),
        work(**compute),
    )
    outcome = train(*modules, data, RECIPE, 0, own, fusable=model.body)
    assert own.notes["replayed"] == data.labels.is_cuda
    return [row["loss"] for row in outcome["history"]], own.notes["compiled"]


@pytest.mark.slow
@pytest.mark.parametrize("name", CRITERIA)
@pytest.mark.real_card
def test_a_compiled_run_resumes_and_has_the_losses_of_an_eager_one(
    name, digits, device, monkeypatch
):
    monkeypatch.setattr(compilation, "FEWEST_STEPS", 12)
    torch.compiler.reset()
    counters.clear()
    expected, _ = trained(digits(device), name)
    assert not counters["stats"]["unique_graphs"]
    terminate_after(monkeypatch, 3)
    # On the CPU the graphs are traced, and only the last test waits for a C++ compiler.
    with torch.compiler.set_stance(force_backend="aot_eager" if device == "cpu" else None):
        with pytest.raises(Interrupted):
            trained(digits(device), name, compile=True)
        found, compiled = trained(digits(device), name, compile=True)
    assert compiled
    assert counters["stats"]["unique_graphs"] == 1, "the second network needs no graph of its own"
    assert found == pytest.approx(expected, rel=1e-4 if device == "cpu" else 0.01)


def test_a_network_that_cannot_be_compiled_trains_as_it_is(digits, monkeypatch, caplog):
    def no_compiler(*_):
        raise RuntimeError("no compiler")

    monkeypatch.setattr(compilation, "FEWEST_STEPS", 12)
    torch.compiler.reset()
    with torch.compiler.set_stance(force_backend=no_compiler):
        assert trained(digits(), "plain", compile=True) == trained(digits(), "plain")
    assert "could not be compiled" in caplog.text


@pytest.mark.parametrize(
    ("asked", "steps", "replayed", "wanted"),
    [
        (True, 499, True, False),
        (True, 500, False, True),
        (None, 500, True, False),
        (None, 10**5, True, True),
        (None, 10**5, False, False),
        (False, 10**5, True, False),
    ],
)
def test_only_a_long_run_is_compiled(asked, steps, replayed, wanted):
    training = SimpleNamespace(fusable=torch.nn.Identity())
    assert compilation.is_wanted(training, work(compile=asked), steps, replayed=replayed) == wanted


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")
@pytest.mark.real_card
def test_jobs_keep_what_they_compile_beside_their_specs(device, monkeypatch):
    monkeypatch.delenv("TORCHINDUCTOR_CACHE_DIR", raising=False)  # importing torch sets it
    recipe = {"epochs": 25, "batch_size": 8, "learning_rate": 0.01, "crop_padding": 0}
    lenet = {"kind": "classification", "dataset": "data", "model": "lenet5", "seeds": 1}
    top = {"subsets": None, "mixup": {"a": lenet | {"recipe": recipe, "methods": {"a": "none"}}}}
    losses = []
    for compile in (False, True):
        shutil.rmtree("results", ignore_errors=True)
        top["compute"] = {"device": device, "threads": 1, "compile": compile}
        planned = project(top=top)
        [job] = planned.planner.jobs_for(planned.runs("all"))
        run_jobs(job.needs)
        job.spec.write()
        module = [sys.executable, "-m", "beyondtask.pipeline.execute", job.spec.path]
        subprocess.run(**command() | {"args": module}, check=True)
        assert any(Path("results/jobs/compiled").glob("fxgraph/*")) == compile
        losses.append(pd.read_csv(job.tasks[0].folder / "epochs.csv")["loss"])
    assert losses[1].iloc[-1] < 0.8 * losses[1][0]
    assert list(losses[1][:5]) == pytest.approx(list(losses[0][:5]), rel=0.02)
