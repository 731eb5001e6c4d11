"""What each item's table and figure hold."""

from collections.abc import Mapping
from dataclasses import dataclass

ERROR = "held-out error (%)"
RIVALS = ("KL", "sliced Wasserstein", "Sinkhorn", "MMD", "H-score", "LogME")


@dataclass(frozen=True)
class Shape:
    title: str
    axis: str  # the column of its points; empty if it has none
    axis_label: str
    drawn: Mapping[str, str]  # measures, with their labels
    undrawn: tuple[str, ...] = ()
    logarithmic: bool = False

    @property
    def measures(self) -> list[str]:
        return [*self.drawn, *self.undrawn]


SHAPES = {
    "criteria": Shape(
        "Fine classes after training on coarse ones",
        *("", ""),
        {"fine_error": "error on the classes, by kNN (%)", "error": "error on the groups (%)"},
    ),
    "ensembles": Shape(
        "Ensembles",
        *("size", "networks in the ensemble"),
        {"error": ERROR, "ece": "expected calibration error", "log_loss": "log loss (nats)"},
        logarithmic=True,
    ),
    "distillation": Shape("A small student", "", "", {"error": ERROR}),
    "double_descent": Shape(
        "Width, with a fifth of the labels wrong",
        *("width", "hidden units"),
        {
            "error": ERROR,
            "training_error": "error on the training labels (%)",
            "disagreement": "disagreement of two initialisations (%)",
        },
        logarithmic=True,
    ),
    "outliers": Shape(
        "Detecting unseen outliers",
        *("exposed", "trained toward uniform outputs on other outliers"),
        {"auroc": "AUROC (%)", "error": ERROR},
    ),
    "denoising": Shape(
        "A linear probe under input noise",
        *("noise", "noise, in standard deviations of the inputs"),
        {"error": ERROR},
    ),
    "noisy_labels": Shape(
        "Wrong labels",
        *("wrong_share", "share of wrong labels"),
        {"accuracy": "held-out accuracy (%)"},
    ),
    "noisy_targets": Shape(
        "Regression on noisy targets",
        *("copies", "noisy copies N of each target"),
        {"rms_error": "root mean square error"},
        ("expected", "ratio"),
        logarithmic=True,
    ),
    "certificates": Shape(
        "Certified accuracy",
        *("radius", "radius, in the L∞ norm"),
        {
            "intervals": "by intervals, on all (%)",
            "intervals_on_few": "by intervals, on a few (%)",
            "exact": "exactly, on those few (%)",
        },
        ("undecided",),
        logarithmic=True,
    ),
}
