"""Simulated worlds for the claims whose points share classes: subsets, and few-shot pairs."""

import math
from itertools import combinations, product
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

from beyondtask.studies.robustness.predictor_tables import predictor_tables
from beyondtask.studies.robustness.shapes import RIVALS
from beyondtask.studies.story import PREDICTS, Nearest, Number
from beyondtask.studies.subsets.analysis import training_tables as training
from beyondtask.studies.subsets.analysis.results import Results
from beyondtask.studies.subsets.sampling import screened_subsets
from tests.claims.ledger import InMemory, tables_of, verdicts
from tests.claims.records import Made
from tests.claims.truth import NO_EFFECT, PUBLISHED, experiment_of, number_in

ALIKE = "classes alike"  # no class or pair is better than another
SAMPLE, LARGE_SAMPLE = 30, 1200  # of subsets. The second has all those of ten classes.
RUN_NOISE = 0.5  # at a class or a pair, as a share of the spread between them
CLEAR_CORRELATION = 0.7  # where none is published
SIZES = {"class_separability": 1, "pair_separability": 2}


def standard(values):
    return (values - values.mean()) / values.std()


def scores(random, points, classes):
    """Half of their variance is from the classes that the points share."""
    shared = random.normal(size=classes)[np.array(points)].sum(1) / len(points[0]) ** 0.5
    return (shared + random.normal(size=len(points))) / 2**0.5


def correlated(random, points, classes, r, *, exactly):
    """Two scores. Their correlation is `r` over these very points, or else over any classes."""
    before, other = scores(random, points, classes), scores(random, points, classes)
    if exactly:
        before = standard(before)
        other = standard(other - before * (before @ other) / len(points))
    return before, r * before + (1 - r**2) ** 0.5 * other


def _plain(wanted):
    return wanted.value if isinstance(wanted, Nearest) else wanted


def _cell_of(form):
    where = form.terms[0][1].where
    return tuple(_plain(where[key]) for key in ("method", "backbone", "n"))


def _values(random, forms, metric, subsets, names, world):
    """For each point: its score before training, and the mean of that after."""
    size, picks = SIZES.get(metric), [(form, form.terms[0][1]) for form in forms]
    points = list(combinations(range(len(names)), size)) if size else subsets
    truth = {"pearson": CLEAR_CORRELATION, "slope": 1, "intercept": 0}
    for form, pick in picks:
        if isinstance(form, Number) and pick.where["metric"] == metric:
            truth[pick.measure] = number_in(world, form)
    r = PREDICTS[0] if world == NO_EFFECT else truth["pearson"]
    before, after = correlated(random, points, len(names), r, exactly=world != NO_EFFECT)
    if not size and world not in (NO_EFFECT, PUBLISHED):  # what a subset's one run adds is chance
        after = r * before + (1 - r**2) ** 0.5 * random.normal(size=len(points))
    named = [(form, pick) for form, pick in picks if pick.table == metric and world == PUBLISHED]
    for rank, (form, pick) in enumerate(named):
        at = points.index(tuple(sorted(map(names.index, pick.where["classes"].split("|")))))
        other = after.argsort()[-1 - rank if form.between[1] == math.inf else 0]
        before[[at, other]], after[[at, other]] = before[[other, at]], after[[other, at]]
    # Two thirds of the pairs of classes are separated, give or take a tenth of them.
    pairs = math.comb(len(names), 2)
    before, after = pairs * (2 / 3 + before / 10), pairs * (2 / 3 + after / r / 10)
    after = truth["intercept"] + truth["slope"] * after
    noise = RUN_NOISE * after.std() if size else 0
    after = np.zeros(len(points)) if world == ALIKE else after
    return *(dict(zip(points, side, strict=True)) for side in (before, after)), noise


def _separation(values, side, random):
    """Stands for a run's heads, with the scores that the world gives them."""

    def value(metric, point):
        noise = values[metric][2] * random.normal() if side else 0
        return values[metric][side][point] + noise

    def separability(classes):
        return value("pair_separability" if len(classes) == 2 else "separability", classes)

    return SimpleNamespace(
        separability=separability,
        class_separability=lambda label, _: value("class_separability", (label,)),
        error=lambda *_: 0,
    )


def _trained(experiment, cell, forms, world, random):
    """The tables of one method, backbone and size, and their runs."""
    (method, backbone, size), settings = cell, experiment.plan.table_settings
    names, sample = settings["classes"], LARGE_SAMPLE if world == PUBLISHED else SAMPLE
    subsets = screened_subsets(len(names), size, sample, int(random.integers(2**31)))
    is_small = len(names) <= 10  # or else no claim is about its classes or pairs
    metrics = training.METRICS if is_small else training.METRICS[:1]
    every = list(combinations(range(len(names)), size)) if is_small else subsets
    values = {metric: _values(random, forms, metric, every, names, world) for metric in metrics}

    def first(**labels):
        return next(
            run
            for run in experiment.plan.runs
            if all(run.labels.get(key, value) == value for key, value in labels.items())
        )

    screening = first(method="screen", backbone=backbone)
    trained = first(method=method, backbone=backbone, n=size)
    runs = [InMemory.of(screening.task, dict(screening.labels), Made({}))]
    for subset in subsets:
        labels = {**trained.labels, "subset": subset, "folder": str(subset)}
        runs.append(InMemory.of(trained.task, labels, Made({})))
    results = Results(runs, {**settings, "sizes": [], "epsilon_sweep": [settings["epsilon"]]})
    results.separation = lambda run, _: _separation(values, int("subset" in run.labels), random)
    with patch.object(training, "METRICS", metrics):
        return training.training_tables(results), runs


def over_subsets(experiment, forms, claims, world, draws):
    random = np.random.default_rng(0)
    cells = dict.fromkeys(map(_cell_of, claims))
    for _, cell in product(range(draws), cells):
        own = [form for form in forms if form.terms and _cell_of(form) == cell]
        tables, runs = _trained(experiment, cell, own, world, random)
        yield from verdicts(experiment, [c for c in claims if c in own], tables, runs)


def over_rivals(experiment, _, claims, world, draws):
    """With no effect, each rival predicts training exactly as well as separability does."""
    random, joined = np.random.default_rng(0), experiment_of("subsets", "cifar10")
    cell, names = _cell_of(claims[0]), joined.plan.table_settings["classes"]
    planned = next(run for run in experiment.plan.runs if run.labels["method"] == cell[1])
    r = CLEAR_CORRELATION
    for _ in range(draws):
        tables, runs = _trained(
            joined, cell, [], PUBLISHED if world == PUBLISHED else ALIKE, random
        )
        trained = tables["separability"]
        subsets = [tuple(map(names.index, own.split("|"))) for own in trained["classes"]]
        trained["after"] = after = scores(random, subsets, len(names))
        noise = [scores(random, subsets, len(names)) for _ in range(1 + len(RIVALS))]
        trained["before"], *rivals = (r * after + (1 - r**2) ** 0.5 * own for own in noise)
        if world == PUBLISHED:
            trained["before"], rivals = after + noise[0] / 3, random.normal(size=np.shape(rivals))
        found = [dict(zip(RIVALS, row, strict=True)) for row in np.transpose(rivals)]
        run = InMemory.of(planned.task, dict(planned.labels), Made({"scores": found}))
        run.stored.record["settings"] = planned.task.identity | {"subsets": subsets}
        tables = predictor_tables([run], trained, tables["cell_runs"], names)
        run.stored.record["settings"] = planned.task.identity
        yield from verdicts(experiment, claims, tables, [run, *runs])


def over_pairs(experiment, forms, claims, world, draws):
    """With no effect, the ranking knows nothing of which pairs are hard."""
    random, classes = np.random.default_rng(0), len(experiment.plan.table_settings["novel"])
    points = list(combinations(range(classes), 2))
    published = {
        f.pick.where["set"]: number_in(PUBLISHED, f) for f in forms if isinstance(f, Number)
    }
    ranked, *others = experiment.plan.runs
    for _ in range(draws):
        r = CLEAR_CORRELATION if world == PUBLISHED else 0
        merit, ease = correlated(random, points, classes, r, exactly=world == PUBLISHED)
        order, best = (-merit).argsort(), slice(len(points) // 10)
        spread = 5
        if world == PUBLISHED:  # the thesis gives the lead of the best pairs, and not their spread
            lead = published["best"] - published["all"] or 0.4  # which its rounding could hide
            spread = lead / ease[order[best]].mean()
        ranking = {"order": order, "error": -merit / 100, "mean_error": merit, "head": 0 * order}
        titles = {"titles": experiment.plan.table_settings["novel"]}
        runs = [
            InMemory.of(ranked.task, dict(ranked.labels), Made(titles, None, {"ranking": ranking}))
        ]
        for run in (run for run in others if run.labels["step"] == "episodes"):
            mean = published["all"] + spread * (ease + random.normal(0, 0.2, len(points)))
            arrays = {"pairs": {"mean": mean, "variance": np.ones(len(points))}}
            runs.append(InMemory.of(run.task, dict(run.labels), Made({}, None, arrays)))
        yield from verdicts(experiment, claims, tables_of(experiment, runs), runs)
