"""What one would expect of each item. The thesis claims none of it."""

from collections.abc import Iterator
from typing import Any

from beyondtask.studies.robustness.shapes import RIVALS, SHAPES
from beyondtask.studies.story import (
    BELOW_ZERO,
    BEYOND,
    Claim,
    Finding,
    Nearest,
    Pick,
    Story,
    above,
    below,
)

RUN = "fashion_mnist"
REGULARISED = ("Mixup", "Local Mixup", "label smoothing", "FIERCE")


def pick(item: str, measure: str, method: str | None = None, point: Any = None) -> Pick:
    where = {"item": item, "method": method, "point": point}
    given = {key: value for key, value in where.items() if value is not None}
    return Pick(measure, given, figure=item)


def predictors() -> Iterator[Claim]:
    backbone = Nearest("resnet50.a1_in1k", never=("none",))
    for rival in RIVALS:
        where = {"method": Nearest("finetune"), "predictor": rival, "backbone": backbone}
        lead = Pick(
            "minus_separability",
            where | {"n": Nearest(4)},
            "predictors",
            ("minus_low", "minus_high"),
            "cell_runs",
            figure="predictors",
        )
        text = f"{rival} predicts which subsets transfer less well than separability (|r|)"
        yield Finding("Distances", "cifar10", text, BELOW_ZERO, [lead])


def criteria() -> Iterator[Claim]:
    fierce = pick("criteria", "fine_error", "FIERCE")
    for rival in ("cross-entropy", "squared error", "triplet"):
        text = f"FIERCE keeps the fine classes better than {rival} (error, points)"
        yield below("Criteria", RUN, text, fierce, fierce.at(method=rival))


def ensembles() -> Iterator[Claim]:
    for measure, name in (("error", "error (points)"), ("ece", "calibration error")):
        many, one = (
            pick("ensembles", measure, point=Nearest(n, called="the size")) for n in (8, 1)
        )
        yield below("Ensembles", RUN, f"Eight networks have a lower {name} than one", many, one)
    taught, alone = (
        pick("distillation", "error", f"{how} a teacher") for how in ("with", "without")
    )
    yield below(
        "Distillation", RUN, "A teacher lowers a small student's error (points)", taught, alone
    )


def double_descent() -> Iterator[Claim]:
    narrow, fitting, wide = (
        pick("double_descent", "error", point=Nearest(n, called="the width")) for n in (4, 16, 256)
    )
    source = "Double descent"
    yield above(source, RUN, "The error rises from 4 to 16 units (points)", fitting, narrow)
    yield below(source, RUN, "The error falls again from 16 to 256 units (points)", wide, fitting)
    text = "Two initialisations disagree less at 256 units than at 16 (points)"
    yield below(source, RUN, text, wide.of("disagreement"), fitting.of("disagreement"))


def outliers() -> Iterator[Claim]:
    plain = pick("outliers", "auroc", "cross-entropy", 0)
    for method in ("cross-entropy", *REGULARISED):
        text = f"With {method}, known outliers help to detect unseen ones (AUROC, points)"
        yield above(
            "Outliers", RUN, text, plain.at(method=method, point=1), plain.at(method=method)
        )
    for method in REGULARISED:
        text = f"Unexposed, {method} detects outliers better than cross-entropy (AUROC, points)"
        yield above("Outliers", RUN, text, plain.at(method=method), plain)


def noise() -> Iterator[Claim]:
    denoised = pick("denoising", "error", "denoising auto-encoder", Nearest(2, called="the noise"))
    for rival in ("auto-encoder", "supervised"):
        text = f"Under strong noise, denoising features beat {rival} ones (error, points)"
        yield below("Denoising", RUN, text, denoised, denoised.at(method=rival))
    plain = pick("noisy_labels", "accuracy", "cross-entropy", Nearest(0.6, called="the share"))
    most, fewer = plain.at(part=1), plain.at(part=0.25)
    for method in REGULARISED:
        text = f"With 60% of labels wrong, {method} beats cross-entropy (accuracy, points)"
        yield above("Noisy labels", RUN, text, most.at(method=method), most)
    text = "With 60% of labels wrong, four times the samples raise the accuracy (points)"
    yield above("Noisy labels", RUN, text, most, fewer)
    ratio = pick("noisy_targets", "ratio", point=Nearest(64, called="N"))
    text = "With 64 noisy copies, the error is within a third of σ/√N (their ratio)"
    yield Finding("Noisy targets", RUN, text, (2 / 3, 4 / 3), [ratio])


def certificates() -> Iterator[Claim]:
    for measure, how in (("intervals", "by intervals"), ("exact", "exactly")):
        local = pick("certificates", measure, "Local Mixup", Nearest(0.02, called="the radius"))
        for rival in ("Mixup", "cross-entropy"):
            text = f"More answers are certified {how} with Local Mixup than {rival} (points)"
            yield above("Certificates", RUN, text, local, local.at(method=rival))


STORY = Story(
    title="Robustness",
    question="The thesis tests its methods on clean data and against few rivals. Do they hold up "
    "under noise, outliers and proofs, and do simpler tools do as well?",
    claims={
        BEYOND: [
            *(*predictors(), *criteria(), *ensembles(), *double_descent()),
            *(*outliers(), *noise(), *certificates()),
        ]
    },
    captions={"*/predictors": "Separability beside rival scores, as predictors of training."}
    | {f"*/{item}": f"{shape.title}." for item, shape in SHAPES.items()},
    leading=["*/predictors", "*/noisy_labels", "*/certificates"],
)
