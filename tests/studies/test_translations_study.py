"""The study's jobs, run in this process."""

import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.numpy import load_file, save_file

from beyondtask.data.feeding.labelled import read_split
from beyondtask.errors import InputError
from beyondtask.methods.graphs import grid
from beyondtask.methods.grid_maps import reference_maps
from beyondtask.methods.translations import GraphTranslations
from beyondtask.pipeline.work import Interrupted
from beyondtask.store.records import Stored, publish
from beyondtask.studies.translations.images.picture_tables import translated
from beyondtask.studies.translations.images.pixels import central_pixels, pixel_covariance, resized
from beyondtask.training.criteria.annealed import Criterion
from tests.support import DIGITS, complete, project, run_jobs, translations_project

RECIPE = {"epochs": 2, "batch_size": 32, "learning_rate": 0.02, "crop_padding": 1}
IMAGES = {"kind": "images", "side": 6, "widths": [8], "seeds": 1, "recipe": RECIPE}
GRAPH = {"kind": "generated_graph"}
NODES = {"kind": "nodes", "widths": 8, "splits": 2, "recipe": {"epochs": 30, "learning_rate": 0.03}}


def on_digits(top=None, records_only=False, **experiment):
    return translations_project(DIGITS, IMAGES | experiment, top, records_only)


def table(name):
    return pd.read_csv(f"results/tiny/tables/translations/first/{name}.csv")


def kept(stored):
    return load_file(stored.file("translations.safetensors"))


def only_run(planned):
    [task] = planned.runs("all")
    return complete(planned, task)


def rewrite(stored, name, **changes):
    """Alter some arrays of a stored result, as if its job had written them."""
    staging = Path(shutil.copytree(stored.folder, "staging"))
    (staging / "record.json").unlink()
    save_file(load_file(staging / name) | changes, staging / name)
    record = {key: value for key, value in stored.record.items() if key != "format"}
    publish(staging, stored.folder, record, replace=True)


@pytest.mark.slow
def test_a_sweep_changes_one_value_at_a_time_and_retraining_keeps_its_maps(drawn):
    sweep = {"convention": ["pull", "push"], "final_temperature": 0.3}
    run_jobs(on_digits(sweep=sweep, retrain=["shifts", "learned", "random"]).jobs("all"), ())
    runs, accuracy = table("runs"), table("accuracy")
    assert runs["maps"].tolist() == ["annealed"] * 3 + ["learned", "random", "shifts"]
    assert runs["convention"].tolist()[:3] == ["pull", "push", "pull"]
    assert runs["final_temperature"].tolist()[:3] == [0.03, 0.03, 0.3]
    stored = [Stored.open(folder) for folder in runs["folder"]]
    maps = [kept(one)["targets"].tolist() for one in stored]
    assert maps[3] == maps[0]
    assert len(set(map(str, maps))) == 5
    assert maps[5] == [one.tolist() for one in list(reference_maps(6).values())[:5]]
    scores = np.array([one.result["accuracy"] for one in stored])
    assert accuracy["minus_own"][1:].tolist() == pytest.approx(scores[1:] - scores[0])
    assert accuracy["soft_accuracy"].notna().tolist() == [True] * 3 + [False] * 3
    arrows = {"arrows_pull_crop1", "arrows_push_crop1"}
    assert set(drawn) == {"accuracy", "applied", "sweep_final_temperature", *arrows}


def test_known_maps_get_their_distances_arrows_and_pictures():
    references = reference_maps(6)
    almost_down = references["down"].copy()
    almost_down[:9] = np.arange(9)
    stored = only_run(on_digits(k=2))
    targets = np.stack([almost_down, references["horizontal contraction"]])
    rewrite(stored, "translations.safetensors", targets=targets)
    run_jobs(on_digits(k=2).jobs("all"))

    slices, distances = table("slices"), table("distances").set_index("reference")["distance"]
    assert slices["nearest"].tolist() == ["down", "horizontal contraction"]
    assert slices["agreement"].tolist() == [75, 100]
    assert 25 < slices["random_agreement"][0] < slices["random_agreement_99"][0] < 55
    assert distances[["down", "identity", "mean"]].tolist() == [9, 21, 4.5]
    arrows = table("arrows").query("slice == 'T0'")
    assert arrows["dominant"].tolist() == arrows["down"].tolist() == [0] * 9 + [1] * 21 + [0] * 6
    pictures = table("applied").groupby(["slice", "times"])["red"]
    image, moved = (pictures.get_group(key).to_numpy() for key in (("image", 0), ("T0", 1)))
    assert moved[9:30].tolist() == image[15:].tolist()


@pytest.mark.parametrize("convention", ["pull", "push"])
def test_pictures_move_as_the_network_moves_them(convention):
    signal, targets = torch.rand(16, 3), reference_maps(4)["vertical contraction"]
    expected = GraphTranslations.from_targets(targets[None], convention)(signal[None], 0)[0, :, 0]
    assert translated(signal.numpy(), targets, convention) == pytest.approx(expected.numpy())


def test_the_covariance_graph_comes_from_the_training_pixels():
    planned = on_digits(graph="covariance", neighbours=1)
    edges = kept(only_run(planned))["edges"]
    data = Stored.open(planned.datasets["data"].prepared.folder)
    images = resized(read_split(data, "train", torch.device("cpu")), side=6, margin=1)
    grey = images.take(torch.arange(len(images)))[0][:, :, 1:7, 1:7].mean(1).flatten(1)
    expected = np.cov(grey.double().T, bias=True)
    assert pixel_covariance(images, 6) == pytest.approx(expected, abs=1e-7)
    np.fill_diagonal(expected, -np.inf)
    assert set(enumerate(expected.argmax(1))) <= set(map(tuple, edges.T))
    assert edges.shape[1] <= 3 * 36


def test_pixels_are_numbered_row_by_row():
    assert central_pixels(torch.arange(16).view(1, 1, 4, 4), 2).flatten().tolist() == [5, 6, 9, 10]


def test_an_edge_list_of_the_grid_trains_as_the_grid_and_is_known_by_its_content():
    np.savetxt("edges.txt", grid(6).T)
    listed = on_digits(graph="edge_list", edge_list="edges.txt")
    stored, built_in = only_run(listed), only_run(on_digits())
    assert stored.record["files"] == built_in.record["files"]
    np.savetxt("edges.txt", [*grid(6).T, (0, 2)])
    changed = on_digits(graph="edge_list", edge_list="edges.txt")
    assert changed.runs("all")[0].folder != stored.folder
    Path("edges.txt").write_text("0 2\n")
    with pytest.raises(InputError, match=r"edges\.txt changed after this job was planned"):
        only_run(changed)
    Path("edges.txt").unlink()
    assert on_digits(None, True, graph="edge_list", edge_list="edges.txt").jobs("all")


def test_an_interrupted_run_resumes_at_its_temperature(monkeypatch):
    seen, forward = [], Criterion.forward

    def watched(self, model, x, y, temperature, generator):
        seen.append(temperature.value.item())
        if len(seen) == 17:
            os.kill(os.getpid(), signal.SIGTERM)
        return forward(self, model, x, y, temperature, generator)

    monkeypatch.setattr(Criterion, "forward", watched)
    whole = only_run(on_digits())
    shutil.rmtree(whole.folder)
    with pytest.raises(Interrupted):
        only_run(on_digits())
    assert only_run(on_digits()).record["files"] == whole.record["files"]
    assert seen == pytest.approx([*np.geomspace(30, 0.03, 11)[1:]] * 2)


def test_retraining_reads_maps_that_other_code_learned_when_those_are_reused():
    learned = only_run(on_digits())
    older = learned.folder.rename(learned.folder.with_name("0" * 16))
    planned = on_digits({"reuse": "any-code"}, retrain="learned")
    retrained = complete(planned, planned.runs("all")[1])
    assert np.array_equal(kept(retrained)["targets"], kept(Stored.open(older))["targets"])
    assert not learned.folder.exists()


def test_diverged_and_missing_runs_are_counted_and_drawn_as_such(drawn):
    wild = {"recipe": RECIPE | {"learning_rate": 1e30}, "retrain": "learned"}
    run_jobs(on_digits(**wild).jobs("all"), ())
    assert table("accuracy")[["runs", "diverged"]].to_numpy().tolist() == [[0, 1], [0, 1]]
    assert drawn["arrows_pull_crop1"].axes[0].texts[0].get_text() == "nothing to show yet"
    run_jobs(on_digits(None, True, sweep={"initial_temperature": 3}).jobs("all"), ())
    assert set(table("slices")["planned"]) == {1}


@pytest.mark.slow
def test_vertices_are_scored_at_the_best_validation_epoch_and_links_help_where_they_should(drawn):
    run_jobs(translations_project(GRAPH, NODES).jobs("all"), ())
    accuracy, best = table("accuracy").set_index("method"), []
    for folder in table("runs").query("method == 'pull'")["folder"]:
        epochs = pd.read_csv(Path(folder, "epochs.csv"))
        best.append(epochs["test"][epochs["validation"].idxmax()])
    assert accuracy["accuracy"]["pull"] == pytest.approx(np.mean(best), rel=1e-5)
    assert accuracy["minus_mlp"]["gcn"] > 10
    assert accuracy["identity"].notna().tolist() == [True, True, False, False]
    assert set(drawn) == {"accuracy"}


def test_no_test_label_reaches_training_or_the_choice_of_epoch():
    def history():
        stored = only_run(translations_project(GRAPH, NODES | {"methods": "pull", "splits": 1}))
        epochs = pd.read_csv(stored.file("epochs.csv"))
        shutil.rmtree(stored.folder)
        return epochs.pop("test").tolist(), epochs.to_dict(), stored.result["epoch"]

    before = history()
    data = Stored.open(translations_project(GRAPH, NODES).datasets["data"].prepared.folder)
    graph = load_file(data.file("generated.safetensors"))
    rewrite(data, "generated.safetensors", labels=(graph["labels"] + (graph["roles"][0] == 2)) % 3)
    after = history()
    assert after[1:] == before[1:]
    assert after[0] != before[0]


def test_a_signal_has_the_same_energy_on_each_graph_and_is_smoothest_on_the_grid(drawn):
    section = {"subsets": None, "translations": {"first": {"kind": "fourier"}}}
    run_jobs(project(top=section).jobs("all"), ())
    values, roughness = table("signal")["value"].to_numpy(), {}
    for name, rows in table("spectra").groupby("graph"):
        edges = table("edges")[lambda all_edges, name=name: all_edges["graph"] == name]
        roughness[name] = ((values[edges["source"]] - values[edges["target"]]) ** 2).sum()
        energy = rows["magnitude"] ** 2
        assert energy.sum() == pytest.approx(values @ values, rel=1e-4)
        assert energy @ rows["eigenvalue"] == pytest.approx(roughness[name], rel=1e-4)
    assert min(roughness, key=roughness.get) == "grid"
    assert set(drawn) == {"fourier"}


@pytest.mark.parametrize(
    ("dataset", "experiment", "message"),
    [
        (DIGITS, IMAGES | {"graph": "edge_list"}, "first.edge_list: give a file"),
        (DIGITS, IMAGES | {"edge_list": "edges.txt"}, "together with `graph: edge_list`"),
        (DIGITS, IMAGES | {"graph": "edge_list", "edge_list": "no.txt"}, "no.txt does not exist"),
        (DIGITS, IMAGES | {"neighbours": 3}, "needs `graph: covariance`"),
        (DIGITS, IMAGES | {"k": 3, "retrain": "shifts"}, "needs `k: 5`"),
        (DIGITS, IMAGES | {"sweep": {"final_temperature": 99}}, "would rise from 30 to 99"),
        (DIGITS, IMAGES | {"sweep": {"temperature": 1}}, "unknown key 'temperature'"),
        (DIGITS, NODES, "holds images in classes, and this experiment needs graphs"),
        (GRAPH, IMAGES, "holds graphs"),
        (GRAPH, NODES | {"recipe": {"batch_size": 8}}, "recipe.batch_size: each step takes"),
    ],
)
def test_mistakes_are_refused_before_any_job(dataset, experiment, message):
    with pytest.raises(InputError, match=message):
        translations_project(dataset, experiment)


def test_fixed_slices_stay_the_identity():
    run_jobs(
        translations_project(GRAPH, NODES | {"methods": ["one_fixed", "all_fixed"]}).jobs("all")
    )
    one, every = table("accuracy")["last_training_identity"]
    assert 100 / 5 <= one < every == 100


@pytest.mark.slow
def test_only_frozen_maps_are_compared_with_random_ones():
    run_jobs(on_digits(retrain=["learned", "random"]).jobs("all"), skip=())
    rows = table("accuracy").set_index("maps")
    gain = rows["accuracy"]["learned"] - rows["accuracy"]["random"]
    assert rows["minus_random"].dropna().to_dict() == {"learned": pytest.approx(gain, abs=1e-3)}
