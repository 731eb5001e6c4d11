"""What each measure can be, and how near to a published value counts as the same.

The margins are ours. They go by the kind of quantity, and never by what a run gave.
"""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Quantity:
    least: float = -math.inf
    most: float = math.inf
    absolute: float = 0
    relative: float = 0  # to the published value

    def margin(self, published: float) -> float:
        return max(self.absolute, self.relative * abs(published))

    def clip(self, value: float) -> float:
        """An interval loses nothing by leaving out what cannot be."""
        return value if math.isnan(value) else min(max(value, self.least), self.most)


ANY = Quantity()
ERROR = Quantity(0, 100, relative=0.1)
ACCURACY = Quantity(0, 100, absolute=2)
CORRELATION = Quantity(-1, 1, absolute=0.1)
NOT_NEGATIVE = Quantity(0, relative=0.25)
SHARE = Quantity(0, 1, absolute=0.05)

_MEASURES = {
    ERROR: "error mean_error knn_error probe_error fine_error training_error disagreement",
    ACCURACY: "accuracy auroc intervals intervals_on_few exact undecided",
    CORRELATION: "pearson entropy_correlation",
    NOT_NEGATIVE: "raw_error transfer_error raw_root transfer_root mse early_stopped_mse "
    "class_mean_mse entropy own_entropy histogram_entropy norm rank log_loss rms_error ratio q "
    "distance rms_distance best_epoch entropy_rise_epoch stable_anchors",
    SHARE: "stability ece mce blend",
    Quantity(0, absolute=0.1): "mutual_information",
    Quantity(absolute=0.15): "slope",
    Quantity(absolute=4.5, relative=0.1): "intercept",  # a tenth of the pairs of ten classes
}
_BY_NAME = {name: quantity for quantity, names in _MEASURES.items() for name in names.split()}


WORST = {"min": math.inf, "max": -math.inf, "": math.nan}  # by a measure's better side


def quantity_of(measure: str) -> Quantity:
    return _BY_NAME.get(measure, ANY)


def better_of(measure: str) -> str:
    """`min` or `max`, or nothing for a measure that has no better side."""
    is_error = measure.endswith(("error", "mse", "_root")) or measure in ("ece", "mce", "log_loss")
    return "min" if is_error else "max" if measure.endswith(("accuracy", "auroc", "exact")) else ""


def fishers_z(r: float) -> float:
    """The scale on which a correlation's interval is symmetric."""
    almost_one = 1 - 1e-12
    return math.atanh(min(max(r, -almost_one), almost_one))
