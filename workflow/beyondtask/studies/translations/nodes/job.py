"""Job: classify the vertices of one graph on one split, and stop at the best validation epoch."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from beyondtask.data.graphs.graph import TEST, TRAINING, VALIDATION
from beyondtask.methods.translations import GraphTranslations
from beyondtask.models.gcn import Gcn
from beyondtask.models.graph_signals import VertexClassifier
from beyondtask.pipeline.work import Work
from beyondtask.training.criteria.annealed import UNLABELLED, AnnealedFeed, Criterion
from beyondtask.training.devices import choose_precision, claim_device, seeded
from beyondtask.training.engine import Evaluation, Outcome, Training
from beyondtask.training.feeds import Feed
from beyondtask.training.saved_model import SavedModel
from beyondtask.training.settings import Recipe

ROLES = {"validation": VALIDATION, "test": TEST, "training": TRAINING}


class WholeGraph(Feed):
    """One step an epoch, which sees every vertex's features and the training labels alone."""

    def __init__(self, features: Tensor, known_labels: Tensor) -> None:
        super().__init__(features.device, 1)
        self._batch = features, known_labels

    def batch(self, cursor: Tensor) -> tuple[Any, ...]:
        return self._batch


def build(work: Work) -> Training:
    settings, device = work.task.settings, claim_device(work)
    recipe, split = Recipe.model_validate(settings["recipe"]), settings["split"]
    graph = load_file(work.task.input("data").file(f"{settings['graph']}.safetensors"))
    with seeded(split, device):
        classes = int(graph["labels"].max()) + 1
        model = _model(settings, graph["edges"], graph["features"].shape, classes).to(device)
    features, labels, roles = graph["features"].to(device), graph["labels"], graph["roles"][split]

    def compute() -> list[Tensor]:
        targets = [model.translations.targets()] if isinstance(model, VertexClassifier) else []
        return [model(features, 0), *targets]

    def measure(scores: Tensor, targets: Tensor | None = None) -> dict[str, float]:
        right = torch.where(scores.isfinite().all(), scores.argmax(1) == labels, math.nan)
        shares = {name: right[roles == role] for name, role in ROLES.items()}
        if targets is not None:
            shares["identity"] = (targets == torch.arange(len(labels))).float()
            shares["training_identity"] = shares["identity"][:, roles == TRAINING]
        return {name: 100 * values.mean().item() for name, values in shares.items()}

    whole = WholeGraph(features, labels.where(roles == TRAINING, UNLABELLED).to(device))
    feed = AnnealedFeed(whole, recipe.epochs, settings.get("temperatures"))
    precision = choose_precision(work, device, small=True)
    evaluation = Evaluation(
        compute, measure, keep_best=("validation" if work.task.keeps_weights else "")
    )
    return Training(model, Criterion(), feed, recipe, split, precision, _finish, evaluation)


def _finish(outcome: Outcome) -> dict[str, Any]:
    if outcome.diverged or any(math.isnan(row["test"]) for row in outcome.history):
        return {"diverged": True}
    best = max(outcome.history, key=lambda row: row["validation"])
    return {
        "diverged": False,
        "accuracy": best["test"],
        "last_accuracy": outcome.history[-1]["test"],
        "epoch": best["epoch"],
        "identity": best.get("identity"),
        "last_training_accuracy": outcome.history[-1]["training"],
        "last_training_identity": outcome.history[-1].get("training_identity"),
    }


def restore(saved: SavedModel) -> nn.Module:
    """It takes the features of all the graph's vertices."""
    state, settings, last = saved.state, saved.settings, len(saved.settings["widths"])
    edges = state.get("edges", state.get("translations.edges"))
    assert edges is not None
    nodes = int(edges.max()) + 1
    classes = len(state.get(f"biases.{last}", state.get(f"layers.{last}.bias", ())))
    shape = nodes, state["layers.0.weight"].shape[1]
    return saved.into(_model(settings, edges[:, edges[0] != edges[1]], shape, classes))


def _model(
    settings: Mapping[str, Any], edges: Tensor, shape: Sequence[int], classes: int
) -> nn.Module:
    (nodes, features), method = shape, settings["method"]
    widths = (features, *settings["widths"], classes)
    if method in ("gcn", "mlp"):
        return Gcn(edges if method == "gcn" else edges[:, :0], nodes, widths, settings["dropout"])
    k = settings["k"]
    translations = GraphTranslations(edges, nodes, k, "push" if method == "push" else "pull")
    # So far ahead that the softmax is one-hot at every temperature, and passes no gradient.
    lead = 1e3 * settings["temperatures"][0] * (translations.edges[0] == translations.edges[1])
    translations.logits.data[: {"one_fixed": 1, "all_fixed": k}.get(method, 0)] = lead
    return VertexClassifier(translations, widths, settings["dropout"])
