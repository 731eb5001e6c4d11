"""The runs on images: each variant at each seed, and retraining on frozen translations."""

from collections.abc import Iterator
from itertools import pairwise, product
from math import isqrt
from typing import Any

from beyondtask.data.graphs.edge_list import read_edge_list
from beyondtask.data.planned import Dataset
from beyondtask.errors import InputError
from beyondtask.planner.tasks import Cost, ExperimentPlan, PlannedRun, TableNames, Task
from beyondtask.settings.seeds import listed
from beyondtask.store import cards
from beyondtask.store.hashing import digest
from beyondtask.studies.experiments import Kind
from beyondtask.studies.translations.settings import Images, Sweep
from beyondtask.training.plan import MOST_RUNS, PASSES_PER_STEP, get_step_gflop

JOB = f"{__package__}.job"
TABLES = TableNames(("accuracy",), ("runs", "seeds", "slices", "distances", "arrows", "applied"))
SHIFTS = 5  # the identity, and one in each direction
SLOWDOWN = 2  # these layers wait on memory, so they take as long as twice their arithmetic
RECORD_MB = 0.05


def problems(experiment: Images, _: Dataset) -> Iterator[str]:
    if (experiment.graph == "edge_list") != (experiment.edge_list is not None):
        yield "edge_list: give a file here together with `graph: edge_list`"
    if "neighbours" in experiment.model_fields_set and experiment.graph != "covariance":
        yield "neighbours: it needs `graph: covariance`"
    if experiment.neighbours >= experiment.side**2:
        yield f"neighbours: there are only {experiment.side**2 - 1} other pixels"
    if "shifts" in experiment.retrain and experiment.k != SHIFTS:
        yield f"retrain: the grid has {SHIFTS} shifts, so a fair comparison needs `k: {SHIFTS}`"
    variants = _variants(experiment)
    for swept, values in variants:
        initial, final = values["initial_temperature"], values["final_temperature"]
        if final > initial:
            key = f"sweep.{swept}" if "temperature" in swept else "final_temperature"
            yield f"{key}: the temperature would rise from {initial:g} to {final:g}"
            break
    if (
        count := len(listed(experiment.seeds)) * (len(variants) + len(experiment.retrain))
    ) > MOST_RUNS:
        yield f"seeds: that is {count:,} runs, and the limit is {MOST_RUNS:,}"


def plan(experiment: Images, dataset: Dataset) -> ExperimentPlan:
    graph, context = _graph(experiment), {"edge_list": experiment.edge_list}
    variants, planned = _variants(experiment), []

    def add(maps: str, swept: str, values: dict[str, Any], seed: int, **inputs: Task) -> None:
        settings = experiment.model_dump(include={"side", "k", "widths", "recipe"})
        settings |= {"maps": maps, "convention": values["convention"], "seed": seed}
        settings["recipe"]["crop_padding"] = values["crop_padding"]
        if maps in ("annealed", "random"):
            settings["graph"] = graph
        if maps == "annealed":
            settings["temperatures"] = [values["initial_temperature"], values["final_temperature"]]
        task = Task(
            "train",
            f"translations-{dataset.kind}-{maps}",
            JOB,
            settings,
            {"data": dataset.prepared, **inputs},
            context=context,
            cost=_cost(experiment, dataset),
            step="translations_retrain" if inputs else "translations_images",
        )
        planned.append(PlannedRun(task, {"maps": maps, "swept": swept, **values, "seed": seed}))

    for (swept, values), seed in product(variants, listed(experiment.seeds)):
        add("annealed", swept, values, seed)
    frozen = variants[0][1] | {"initial_temperature": None, "final_temperature": None}
    for maps, seed in product(sorted(experiment.retrain), listed(experiment.seeds)):
        add(
            maps, "", frozen, seed, **({"learned": planned[seed].task} if maps == "learned" else {})
        )
    return ExperimentPlan(planned, TABLES, experiment.model_dump(include={"side", "graph"}))


def _variants(experiment: Images) -> list[tuple[str, dict[str, Any]]]:
    """The key that is swept and all the values, with the experiment's own first."""
    given = experiment.model_dump() | experiment.recipe.model_dump()
    own = {key: given[key] for key in Sweep.model_fields}
    return [("", own)] + [
        (key, own | {key: value})
        for key, values in experiment.sweep
        for value in sorted(values)
        if value != own[key]
    ]


def _graph(experiment: Images) -> dict[str, Any]:
    if experiment.graph == "covariance":
        return {"kind": "covariance", "neighbours": experiment.neighbours}
    if (path := experiment.edge_list) is None:
        return {"kind": experiment.graph}
    card = cards.card(
        "edges",
        [path, experiment.side],
        lambda _: {"content": digest(_edges(path, experiment.side))},
        ["content"],
    )
    return {"kind": "edge_list", "content": card["content"]}


def _edges(path: str, side: int) -> list[tuple[int, int]]:
    edges = read_edge_list(path, side**2)
    linked = {end for edge in edges for end in edge}
    fills_a_square = len(linked) == max(linked) + 1 == isqrt(len(linked)) ** 2
    if len(linked) < side**2 / 2 or (fills_a_square and len(linked) < side**2):
        raise InputError(
            f"{path} links only {len(linked)} of the {side**2} pixels that `side: {side}` gives. "
            "Set `side` to that of the images that it numbers."
        )
    return edges


def _cost(experiment: Images, dataset: Dataset) -> Cost:
    widths, recipe = (dataset.channels, *experiment.widths), experiment.recipe
    values = experiment.k * experiment.side**2
    forward = SLOWDOWN * 2e-9 * values * sum(a * (b + SHIFTS) for a, b in pairwise(widths))
    passes = PASSES_PER_STEP * recipe.epochs * sum(dataset.train) + 2 * sum(dataset.test)
    activations_mb = 12e-6 * recipe.batch_size * values * sum(widths)
    memory_mb, step_gflop = 2 * dataset.prepared.cost.disk_mb + 500, get_step_gflop(forward, recipe)
    return Cost(forward * passes, memory_mb, RECORD_MB, activations_mb, batch_gflop=step_gflop)


KIND = Kind(Images, plan, __package__, problems)
