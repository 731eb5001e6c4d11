"""What chapter 4 claims, apart from its few-shot experiment."""

import math
from collections.abc import Iterator
from dataclasses import replace

from beyondtask.studies.story import (
    BELOW_ZERO,
    PREDICTS,
    Claim,
    Finding,
    Nearest,
    Number,
    Pick,
    Story,
    above,
    below,
)

UNCHOSEN = {"chosen": None, "chosen_for_transfer": None, "swept": ""}  # he validates nothing
# Our λ is not on the scale of his, so each method is taken at the value that validation chose.
PLAIN, SMOOTHING, FIERCE = (
    Pick("error", {"criterion": criterion, "chosen": True}, method=name, released=UNCHOSEN)
    for name, criterion in (
        ("cross-entropy", "cross_entropy"),
        ("label smoothing", "label_smoothing"),
        ("FIERCE", "fierce"),
    )
)
AS_GIVEN = Pick("error", {"criterion": "fierce", "swept": ""}, method="FIERCE")  # to sweep around
# On ages, it is this one that has the sweeps under the corrected protocol.
AS_RELEASED = replace(AS_GIVEN, method="FIERCE as released")
# The notebook has overwritten its network by the time that it prints this column.
IN_TABLE_7 = replace(FIERCE, released=UNCHOSEN | {"swept": "weight", "weight": 4})
CRITERIA = {"cross-entropy": PLAIN, "label smoothing": SMOOTHING, "FIERCE": FIERCE}
DATA = {"houston": "Hyperspectral", "ages": "Age"}

# In the order of CRITERIA. A published spread that exceeds its value is no interval, and is 0 here.
TABLE_6 = {
    "raw": [("0.186", 0.001), ("0.066", 0), ("0.130", 0.008)],
    "transfer": [("0.177", 0), ("0.017", 0), ("0.006", 0.001)],
}
TABLE_7 = {
    ("houston", "mutual_information"): ("1.71", "0.55", "0.39"),
    ("houston", "stability"): ("0.88", "0.93", "0.93"),
    ("ages", "mutual_information"): ("0.10", "0.12", "0.14"),
    ("ages", "stability"): ("0.81", "0.80", "0.78"),
}


def _error(method: Pick, readout: str) -> Pick:
    choice = "chosen_for_transfer" if readout == "transfer" else "chosen"
    where = {"criterion": method.where["criterion"], choice: True}
    return replace(method, measure=f"{readout}_error", where=where)


def unmixing() -> Iterator[Claim]:
    for readout, lower, higher in (
        ("raw", "FIERCE", "cross-entropy"),
        ("raw", "label smoothing", "cross-entropy"),
        ("transfer", "FIERCE", "cross-entropy"),
        ("transfer", "FIERCE", "label smoothing"),
    ):
        text = f"Abundances: {lower} has a lower {readout} error than {higher}"
        picks = (_error(CRITERIA[name], readout) for name in (lower, higher))
        is_main = (readout, higher) == ("transfer", "cross-entropy")
        yield below("Table 6", "houston", text, *picks, headline=is_main)
    text = "Abundances: with cross-entropy, the transfer error exceeds the raw one"
    yield above("Section 4.4.3", "houston", text, PLAIN.of("transfer_error"), PLAIN.of("raw_error"))
    for readout, published in TABLE_6.items():
        for (name, pick), (value, spread) in zip(CRITERIA.items(), published, strict=True):
            text, error = f"Hyperspectral {readout} squared error, {name}", _error(pick, readout)
            yield Number(
                "Table 6", "houston", text, value, error, spread, "lower", cell=(name, "Houston")
            )
    tracking = PLAIN.of("entropy_correlation")
    text = "The entropy by anchors follows that of a histogram during training (r)"
    yield Finding("Figure 26", "houston", text, PREDICTS, [tracking])
    text = "Correlation of the two entropies"
    yield Number("Section 4.4.6", "houston", text, "0.86", tracking, better="higher")
    yield Finding("Figure 22", "houston", "FIERCE keeps the features of materials continuous")
    yield Finding("Figure 25", "cifar10", "FIERCE brings similar CIFAR-10 classes closer")


def ages() -> Iterator[Claim]:
    for text, measure, lower, higher in (
        ("FIERCE has a lower squared error than cross-entropy", "mse", FIERCE, PLAIN),
        ("FIERCE has a lower squared error than label smoothing", "mse", FIERCE, SMOOTHING),
        ("cross-entropy has a lower squared error than label smoothing", "mse", PLAIN, SMOOTHING),
        (
            "FIERCE's error rises less than that of cross-entropy, from early to late in training",
            "late_rise",
            FIERCE,
            PLAIN,
        ),
        ("cross-entropy ends with less entropy than FIERCE (bits)", "entropy", PLAIN, FIERCE),
    ):
        picks, is_main = (
            (lower.of(measure), higher.of(measure)),
            (measure, higher) == ("mse", PLAIN),
        )
        yield below("Figure 20", "ages", f"Ages: {text}", *picks, headline=is_main)
    for name in ("cross-entropy", "label smoothing"):
        rise, change = CRITERIA[name].of("late_rise"), CRITERIA[name].of("late_entropy_change")
        text = f"Ages: with {name}, the squared error is higher late in training than early"
        yield Finding("Figure 20", "ages", text, plus=[rise])
        text = f"Ages: with {name}, the entropy is lower late in training than early (bits)"
        yield Finding("Figure 20", "ages", text, BELOW_ZERO, [change])
    yield Finding("Figure 21", "ages", "Ages: FIERCE's feature lines up with the age")
    text = "Ages: epoch after which the error of cross-entropy rises, here the best on validation"
    yield Number("Section 4.4.1", "ages", text, "50", PLAIN.of("best_epoch"))
    text = "Ages: epoch at which FIERCE's entropy rises, here halfway through its largest rise"
    yield Number("Section 4.4.1", "ages", text, "200", FIERCE.of("entropy_rise_epoch"))


def outputs() -> Iterator[Claim]:
    information = {name: pick.of("mutual_information") for name, pick in CRITERIA.items()}
    for rival in ("cross-entropy", "label smoothing"):
        picks = information["FIERCE"], information[rival]
        on_spectra = IN_TABLE_7.of("mutual_information"), information[rival]
        text = f"mutual information than {rival} (bits)"
        yield below("Table 7", "houston", f"Abundances: FIERCE has less {text}", *on_spectra)
        yield above("Table 7", "ages", f"Ages: FIERCE has more {text}", *picks)
    for run, data in DATA.items():
        for name in ("label smoothing", "FIERCE"):
            text = f"{data} calibration: {name} lowers the expected error by no more than 0.02"
            picks = CRITERIA[name].of("ece"), PLAIN.of("ece")
            yield Finding("Figure 23", run, text, (-0.02, math.inf), picks[:1], picks[1:])
    for (run, measure), published in TABLE_7.items():
        for (name, pick), value in zip(CRITERIA.items(), published, strict=True):
            text = f"{DATA[run]} {measure.replace('_', ' ')}, {name}"
            own = IN_TABLE_7 if (run, name) == ("houston", "FIERCE") else pick
            yield Number("Table 7", run, text, value, own.of(measure))


def sweeps() -> Iterator[Claim]:
    """A swept variant is compared with the same method as it was given."""
    for run, given, published, other, margin in (
        ("houston", AS_GIVEN.of("raw_error"), "100", 400, 0.01),
        ("ages", AS_RELEASED.of("mse"), "75", 75, 5),
    ):
        given = replace(given, figure="sweep_anchors")
        swept = given.at(swept="anchors", anchors=Nearest(other))
        text = f"{DATA[run]} squared error moves by under {margin} from 100 to {other} anchors"
        yield Finding("Figure 24", run, text, (-margin, margin), [swept], [given])
        text = f"{DATA[run]} anchors beyond which the error is stable, here to within a tenth"
        stable = replace(given.of("stable_anchors"), also_reads={"swept": "anchors"})
        yield Number("Section 4.4.5", run, text, published, stable)
    text = "Ages: from λ = 0.3 to 1, the feature's share in the best prediction grows"
    strong = replace(AS_RELEASED, figure="sweep_weight").of("blend").at(swept="weight", weight=1)
    weak = replace(AS_RELEASED, released={"swept": "weight"}).of("blend").at(weight=0.3)
    yield above("Figure 24", "ages", text, strong, weak)


STORY = Story(
    title="FIERCE",
    question="Cross-entropy pulls the features of a class to one point, and so forgets what the "
    "labels leave out. Does rewarding the entropy of the features keep that finer information?",
    claims={4: [*unmixing(), *ages(), *outputs(), *sweeps()]},
    captions={
        "*/summary": "Table 6 and its like. Each criterion after the last epoch.",
        "*/epochs": "Figure 20. Errors and entropies during training.",
        "*/samples": "Figure 21. The single feature against the target.",
        "*/embedding": "Figures 22 and 25. t-SNE of the features.",
        "*/reliability": "Figure 23. Accuracy against confidence.",
        "*/sweep_*": "Figure 24. Errors against one hyperparameter.",
        "*/estimator": "Figure 26. The entropy by anchors beside that of a histogram.",
        "*/maps_raw": "Abundances, read from the class probabilities.",
        "*/maps_transfer": "Abundances, read from a new head on the frozen features.",
    },
    faults={
        "unmixing": "As released, the transfer head is fitted by Adam at 0.1 on raw features, "
        "FIERCE takes unscaled dot products with a far steeper gradient, and stability counts only "
        "the last class.",
        "continuous": "As released, errors are taken on training images, with a blend that mixes "
        "up the samples, and FIERCE's entropy is a constant.",
    },
    leading=["unmixing/summary", "continuous/epochs"],
)
