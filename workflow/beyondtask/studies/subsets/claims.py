"""What chapter 5 claims, apart from its few-shot experiment."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from beyondtask.studies.story import (
    ABOVE_ZERO,
    BELOW_ZERO,
    PREDICTS,
    Claim,
    Finding,
    Nearest,
    Number,
    Pick,
    Story,
    Theorem,
)

VIT = "vit_small_patch8_224.dino"
BACKBONES = {"ResNet-50": Nearest("resnet50.a1_in1k", never=(VIT, "none")), "ViT-8": VIT}
EPSILON = Nearest(0.05, called="ε", unstated=True)  # ours was fixed before any run
CLEAR_WITH_TEN_CLASSES = 0.78  # the least r whose interval, by Fisher's rule, is all above 0.3
OF_THESE_CLASSES = "fixed_"  # how the columns of the intervals over training start
# The experiment and the size of its subsets.
CELLS: dict[str, tuple[str, Any]] = {
    "4 of CIFAR-10": ("cifar10", Nearest(4)),
    "6 of CIFAR-10": ("cifar10", 6),
    "60 of CUB-200": ("cub", Nearest(60)),
    "4 of Fashion-MNIST": ("fashion_mnist", Nearest(4)),
    "4 of MNIST": ("mnist", Nearest(4)),
}
CIFAR = list(CELLS)[:2]
METHODS = {"finetune": "fine-tuning", "scratch": "training from scratch"}

# For each backbone and cell: the correlation, the slope and the intercept.
TABLE_9 = {
    "ResNet-50": [("0.76", "0.73", "0.89"), ("0.79", "0.89", "2.8"), ("0.71", "0.63", "7766")],
    "ViT-8": [("0.97", "0.88", "3.88"), ("0.95", "0.86", "4.2"), ("0.88", "0.60", "8090")],
}
# For each backbone and metric: the correlation in each cell.
TABLE_10 = {
    ("ResNet-50", "class_separability"): ("0.95", "0.92"),
    ("ResNet-50", "pair_separability"): ("0.92", "0.89"),
    ("ViT-8", "class_separability"): ("0.99", "0.98"),
    ("ViT-8", "pair_separability"): ("0.98", "0.98"),
}
IN_THE_TEXT = {  # which disagrees with Table 10
    ("ResNet-50", "class_separability"): ("0.90", "0.86"),
    ("ViT-8", "class_separability"): ("0.96", "0.95"),
}
TABLE_11 = {
    ("ResNet-50", "separability"): ("0.68", "0.47", "0.86", "0.51"),
    ("ResNet-50", "class_separability"): ("0.93", "0.76", "0.92", "0.67"),
    ("ResNet-50", "pair_separability"): ("0.90", "0.74", "0.95", "0.67"),
    ("ViT-8", "separability"): ("0.78", "0.44", "0.88", "0.58"),
    ("ViT-8", "class_separability"): ("0.94", "0.97", "0.96", "0.73"),
    ("ViT-8", "pair_separability"): ("0.92", "0.95", "0.94", "0.68"),
}
# The classes that the thesis singles out: source, method, backbone, cell and their names.
PROMISING = [
    ("Figure 29", "finetune", "ResNet-50", CIFAR[1], ("bird", "frog", "horse")),
    ("Figure 30", "finetune", "ViT-8", CIFAR[1], ("truck", "dog", "frog")),
    ("Figure 33", "scratch", "ResNet-50", CIFAR[1], ("deer", "frog", "horse", "bird")),
    ("Figure 35", "scratch", "ResNet-50", "4 of Fashion-MNIST", ("Dress",)),
    ("Figure 36", "scratch", "ResNet-50", "4 of MNIST", ("7",)),
]


def _where(method: str, backbone: str, cell: str) -> dict[str, Any]:
    return {"method": method, "backbone": BACKBONES[backbone], "n": CELLS[cell][1]}


def _fit(measure: str, method: str, backbone: str, cell: str, metric: str, over: str = "") -> Pick:
    """Its interval is over classes, unless `over` is `OF_THESE_CLASSES`."""
    where = _where(method, backbone, cell) | {"metric": metric, "epsilon": EPSILON}
    prefix = over if measure == "pearson" else f"{over}{measure}_"
    interval, figure = (f"{prefix}low", f"{prefix}high"), "{method}_{metric}_{backbone}"
    listed = "correlation_sweep", interval, "cell_runs", f"{over}freedom"
    return Pick(measure, where, *listed, figure=figure)


def _correlation(
    source: str, method: str, backbone: str, cell: str, metric: str, published: str
) -> Iterator[Claim]:
    """That one score predicts another is said of any classes. The number is about these."""
    fit, name = partial(_fit, "pearson", method, backbone, cell, metric), metric.replace("_", " ")
    run, setting = CELLS[cell][0], f"{backbone}, {cell}"
    text = f"{name.capitalize()} predicts {METHODS[method]}: {setting} (r)"
    is_main = (metric, backbone, cell) == ("separability", "ResNet-50", CIFAR[0])
    is_weak = float(published) < CLEAR_WITH_TEN_CLASSES and run != "cub"
    remark = (
        "With ten classes, an r as low as the published one is seldom clear." if is_weak else ""
    )
    yield Finding(source, run, text, PREDICTS, [fit()], headline=is_main, remark=remark)
    text, remark = f"Correlation of {name} with {METHODS[method]}: {setting}", ""
    if source == "Table 10" and (others := IN_THE_TEXT.get((backbone, metric))):
        remark = f"The text of Section 5.4.1 gives {others[CIFAR.index(cell)]} for it."
    pick = fit(OF_THESE_CLASSES)
    yield Number(source, run, text, published, pick, better="higher", remark=remark)


def correlations() -> Iterator[Claim]:
    for backbone, rows in TABLE_9.items():
        for cell, (pearson, *line) in zip(CELLS, rows, strict=False):
            yield from _correlation("Table 9", "finetune", backbone, cell, "separability", pearson)
            for measure, value in zip(("slope", "intercept"), line, strict=True):
                pick = _fit(measure, "finetune", backbone, cell, "separability", OF_THESE_CLASSES)
                text = (
                    f"{measure.capitalize()} of separability after fine-tuning: {backbone}, {cell}"
                )
                yield Number("Table 9", CELLS[cell][0], text, value, pick)
    for source, method, table, cells in (
        ("Table 10", "finetune", TABLE_10, CIFAR),
        ("Table 11", "scratch", TABLE_11, [*CIFAR, "4 of Fashion-MNIST", "4 of MNIST"]),
    ):
        for (backbone, metric), values in table.items():
            for cell, value in zip(cells, values, strict=True):
                yield from _correlation(source, method, backbone, cell, metric, value)


def _lead(table: str, method: str, backbone: str, cell: str, classes: str) -> Pick:
    where = _where(method, backbone, cell) | {"classes": classes}
    figure = f"{method}_{table}_{{backbone}}"
    return Pick("lead", where, table, ("lead_low", "lead_high"), "cell_runs", figure=figure)


def named_classes() -> Iterator[Claim]:
    for source, method, backbone, cell, names in PROMISING:
        for name in names:
            text = f"After {METHODS[method]} on {cell}, the heads of {name} separate more than the "
            text += (
                "average class's" + (f": {backbone}" if method == "finetune" else "") + " (pairs)"
            )
            pick = _lead("class_separability", method, backbone, cell, name)
            yield Finding(source, CELLS[cell][0], text, plus=[pick])
    for pair, than, between in (
        ("cat|dog", "fewer", BELOW_ZERO),
        ("airplane|bird", "more", ABOVE_ZERO),
    ):
        text = (
            f"After fine-tuning, the head of {pair.replace('|', ' and ')} separates {than} pairs "
        )
        pick = _lead("pair_separability", "finetune", "ResNet-50", CIFAR[0], pair)
        yield Finding("Section 5.4.1", "cifar10", text + "than the average head", between, [pick])
    text = "No two heads of the best subset of Fashion-MNIST are equivalent"
    yield Finding("Figure 27", "fashion_mnist", text)


def theorems() -> Sequence[Theorem]:
    from beyondtask.studies.subsets.theorems import THEOREMS  # late: planning reads the claims

    return THEOREMS


STORY = Story(
    title="Subsets of classes",
    question="If only a few classes can be labelled, which few teach a network the most about the "
    "others? The thesis counts the pairs that a subset's heads separate under a frozen backbone, "
    "and claims that this predicts the outcome of training.",
    claims={5: [*correlations(), *named_classes()]},
    theorems=theorems,
    captions={
        "*/ranking_*": "The subsets that separate the most pairs, by name.",
        "*/leads_*": "Picked subsets against random ones. A gain is over the untrained network.",
        "*/screening": "How separability is spread over the subsets of each size.",
        "*/epsilon_sweep": "Separability against the error threshold.",
        "*/hasse_*": "Figure 27. The order between the heads of a few classes.",
        "*/correlation_sweep": "How the correlations depend on the error threshold.",
        "*/finetune_class_*": "Figures 29 and 30. Each class, before and after fine-tuning.",
        "*/finetune_separability_*": "Figures 31 and 32. Subsets before and after fine-tuning.",
        "*/scratch_class_*": "Figures 33 to 36. Each class, screened and trained from scratch.",
        "*/scratch_separability_*": "Figures 37 to 40. Subsets screened, and trained from scratch.",
        "*/*_pair_separability_*": "Each pair's own head, before and after training.",
    },
    leading=["*/ranking_*", "*/leads_*", "*/screening", "*/finetune_separability_*"],
)
