"""Made-up runs, with the results, epochs and arrays that each kind of job stores."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd

from beyondtask.methods.grid_maps import distances, random_maps, reference_maps
from beyondtask.store.hashing import digest
from beyondtask.studies.fierce.measures import BY_EPOCH, FINAL
from beyondtask.studies.mixup.classification.noise import NOISE_LEVELS, READINGS
from beyondtask.studies.robustness.shapes import SHAPES
from tests.claims.truth import PUBLISHED, usual

EPOCHS = np.arange(10, 501, 10)  # of 500, only every tenth is made up
SLICES = ("identity", "up", "vertical dilation", "down", "left")


@dataclass
class Made:
    result: dict
    epochs: pd.DataFrame | None = None
    arrays: dict = field(default_factory=dict)


class Draws:
    """The measures of one run. Two methods that come to one run get the same."""

    def __init__(self, truth, arm, seed, noise=1):
        self.truth, self.arm, self.labels, self.noise = truth, arm, arm.labels, noise
        own = digest([arm.runs[0].task.folder.parent.name, seed, truth.world])
        self.random = np.random.default_rng(int(own, 16))
        self.table_settings = arm.experiment.plan.table_settings

    def __call__(self, measure, size=None, **within):
        default, spread = usual(measure)
        mean = self.truth.mean(self.arm, measure, default, **within)
        return self.random.normal(mean, self.noise * spread, size)

    def given(self, measure):
        """Its true mean, if the world says anything of it."""
        return self.truth.mean(self.arm, measure)

    def wobble(self, measure):
        """Noise over the epochs, which lingers and has no trend."""
        steps = self.random.normal(0, self.noise * usual(measure)[1], len(EPOCHS) + 2)
        return np.convolve(steps, np.ones(3) / 3**0.5, "valid")


def classification(draw):
    clean = {"reading": "none"}
    noisy = [
        {"reading": reading, "level": level, "error": draw("error", reading=reading, level=level)}
        for reading in READINGS
        for level in NOISE_LEVELS
    ]
    epochs = pd.DataFrame({"error": draw("mean_error", 2, **clean)}, index=[1, 2])
    return Made({"error": draw("error", **clean), "noisy": noisy}, epochs)


def spirals(draw, seeds):
    outputs = {"errors": draw("error", seeds), "grid": np.arange(2.0), "map": np.eye(2)}
    return Made({"batch_size": 20}, arrays={"outputs": outputs})


def lipschitz(draw):
    gaps = [1 / draw("q", role=role) for role in ("plain", "mixup")]
    bounds = [
        {"epsilon": 99 * kept, "segments_kept": kept, "gap": gap, "gap_from_points": gap}
        for kept, gap in enumerate(gaps)
    ]
    return Made({"images": 300, "bounds": bounds})


def fierce(draw):
    kind = draw.table_settings["kind"]
    measures = {name: draw(name) for name in FINAL[kind]}
    measures |= {f"validation_{name}": draw(name) for name in FINAL[kind][:2]}
    if draw.labels["swept"] == "anchors" and draw.truth.world == PUBLISHED:
        [stable] = (mean for cell, mean in draw.truth.means.items() if cell[1] == "stable_anchors")
        measures[FINAL[kind][0]] *= 2 if draw.labels["anchors"] < stable else 1
    curves = {name: usual(name)[0] + draw.wobble(name) for name in BY_EPOCH[kind]}
    late, entropy = EPOCHS / 425, draw.wobble("late_entropy_change")
    entropy += late * (draw.given("late_entropy_change") or 0)
    if draw.given("entropy_rise_epoch"):
        entropy += draw("entropy_rise_epoch") - 5 < EPOCHS
    r, other = draw("entropy_correlation"), draw.random.normal(size=len(EPOCHS))
    curves["entropy"] = entropy
    curves["histogram_entropy"] = r * entropy / entropy.std() + np.sqrt(max(1 - r**2, 0)) * other
    if kind == "continuous":
        curves["mse"] += late * (draw.given("late_rise") or 0)
        best = draw("best_epoch") if draw.given("best_epoch") else None
        curves["validation_mse"] = curves["mse"] if best is None else abs(EPOCHS - best)
    samples = {name: np.arange(2.0) for name in ("targets", "predictions")}
    samples |= {"features": np.zeros((2, 2), np.float32), "labels": np.arange(2)}
    result = {"measures": measures, "names": ["a", "b"], "threshold": 0.5}
    result["reliability"] = {"samples": [2], "confidence": [1.0], "correct": [1.0]}
    return Made(result, pd.DataFrame(curves, index=EPOCHS), {"samples": samples})


def transfer(draw):
    scores = [
        {"classes": classes, "shots": shots, "accuracy": draw("accuracy"), "std": 10}
        for classes in ("validation", "novel")
        for shots in draw.table_settings["shots"]
    ]
    return Made({"scores": scores})


@cache
def grid(side):
    vertices = np.arange(side**2).reshape(side, side)
    pairs = [(vertices[:-1], vertices[1:]), (vertices[:, :-1], vertices[:, 1:])]
    return np.concatenate([np.stack([a.ravel(), b.ravel()]) for a, b in pairs], axis=1)


def maps(side, share, random, count=1):
    """Random ones, in which that share of the vertices follow a regular map."""
    regular = np.tile([reference_maps(side)[name] for name in SLICES], (count, 1))
    chance = random_maps(grid(side), side**2, len(regular), random.integers(2**31))
    return np.where(random.random(regular.shape) < share, regular, chance)


@cache
def lead_by_share(side):
    shares, random = np.linspace(0, 0.3, 7), np.random.default_rng(0)
    apart = [distances(maps(side, share, random, 400), side).min(1).mean() for share in shares]
    return 100 * (apart[0] - np.array(apart)) / side**2, shares


def images(draw):
    side = draw.table_settings["side"]
    share = np.interp(draw.given("mean_lead") or 0, *lead_by_share(side))
    share += 0.2 if draw.truth.world == PUBLISHED else 0
    kept = {"targets": maps(side, share, draw.random), "edges": grid(side)}
    kept["image"] = np.linspace(0, 1, side**2)[:, None]
    accuracy = draw("accuracy")
    return Made({"accuracy": accuracy, "soft_accuracy": accuracy}, arrays={"translations": kept})


def nodes(draw):
    return Made({"accuracy": draw("accuracy")})


def robustness(draw):
    def value(name, point):
        has_point = draw.truth.mean(draw.arm, name, point=point) is not None
        return draw(name, point=point) if has_point else draw(name)

    measures, points = SHAPES[draw.labels["item"]].measures, draw.labels["points"]
    return Made({"measures": {name: [value(name, at) for at in points] for name in measures}})


def made_up(truth, arm, labels, noise=1):
    """The run of that kind which has these labels."""
    kind, seed = arm.experiment.kind, labels.get("seed", labels.get("split", labels.get("seeds")))
    draw = Draws(truth, arm, seed, noise)
    if kind == "spirals":
        return spirals(draw, len(range(*seed)))
    return (fierce if arm.experiment.study == "fierce" else WRITERS[kind])(draw)


WRITERS = {
    writer.__name__: writer
    for writer in (classification, lipschitz, transfer, images, nodes, robustness)
}
