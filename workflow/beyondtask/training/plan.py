"""Plan the extraction of features, and price the heads that are fitted on them."""

from collections.abc import Sequence
from math import comb

from beyondtask.data.planned import Dataset
from beyondtask.models.plan import plan_weights, size_of
from beyondtask.models.settings import NO_BACKBONE, BackboneSettings
from beyondtask.own_code.plugins import is_plugin
from beyondtask.planner.tasks import Cost, Task
from beyondtask.training.settings import Recipe

MOST_RUNS = 50_000  # in one experiment
PASSES_PER_STEP = 3  # a backward pass costs about two forward ones
ACTIVATIONS_MB_PER_GFLOP = 12  # kept for a backward pass
EXTRACTION_MB_PER_GFLOP = 200  # for a whole batch, of which nothing is kept
SMALL_NETWORK_GFLOP = 4e-4  # a sample and step, weighted for the low efficiency of tiny products
HEAD_PASSES = 1000  # over the features, to fit heads; weighted for their low arithmetic intensity
HEAD_ITERATIONS = 50  # of the solver, typically
EXTRACTION_BATCH_SIZE = 64  # on a CPU


def run_gflop(forward: float, recipe: Recipe, training: int, watched: int) -> float:
    """Of a run that trains on so many samples, and scores so many after each epoch."""
    return forward * recipe.epochs * (PASSES_PER_STEP * training + watched)


def run_activations_mb(forward: float, recipe: Recipe) -> float:
    return ACTIVATIONS_MB_PER_GFLOP * forward * recipe.batch_size


def get_step_gflop(forward_gflop: float, recipe: Recipe) -> float:
    """Return the GFLOP of one training step, given those of one sample's forward pass."""
    return PASSES_PER_STEP * forward_gflop * recipe.batch_size


def feature_count(dataset: Dataset, backbone: BackboneSettings) -> int:
    if backbone.model == NO_BACKBONE:
        return dataset.channels * dataset.size**2
    return size_of(backbone).features


def plan_features(
    dataset: Dataset,
    backbone: BackboneSettings,
    input_size: int | None,
    *,
    step: str,
) -> Task:
    inputs, forward = {"data": dataset.prepared}, 0.0
    if backbone.model == NO_BACKBONE:
        input_size = None
    else:
        if is_plugin(backbone.model):  # which has no size of its own
            input_size = input_size or dataset.size
        inputs["backbone"] = plan_weights(backbone)
        forward = size_of(backbone).forward_gflop(input_size)
    megabytes = dataset.images * feature_count(dataset, backbone) * 4 / 1e6
    return Task(
        "features",
        f"features-{dataset.kind}-{backbone.model}",
        "beyondtask.training.features",
        {"input_size": input_size},
        inputs,
        cost=Cost(
            dataset.images * forward,
            disk_mb=megabytes,
            activations_mb=EXTRACTION_MB_PER_GFLOP * forward,
            batch_gflop=EXTRACTION_BATCH_SIZE * forward,
        ),
        step=step,
        wants_gpu=backbone.model != NO_BACKBONE,
    )


def head_cost(sizes: Sequence[int], dim: int, features_mb: float) -> Cost:
    """Of a head for each pair of classes that have these sizes, and of its count on each class."""
    heads = comb(len(sizes), 2)
    gflop = HEAD_PASSES * 2 * sum(sizes) * dim * (len(sizes) - 1) / 1e9
    solver_mb = (60 * min(1024, heads) + 3 * heads) * dim * 4 / 1e6
    disk_mb = 0.02 + heads * len(sizes) * 4 / 1e6
    return Cost(gflop, 3 * features_mb + solver_mb, disk_mb, batch_gflop=gflop / HEAD_ITERATIONS)
