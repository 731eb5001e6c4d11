"""What Sections 4.4.4 and 5.4.3 claim."""

from collections.abc import Iterator

from beyondtask.studies.story import (
    BELOW_ZERO,
    PREDICTS,
    Claim,
    Finding,
    Number,
    Pick,
    Story,
    above,
)

CRITERIA = {
    name: Pick(
        "accuracy",
        {"criterion": criterion, "chosen": True, "shots": 1},
        figure="accuracy_1_shot",
        method=name,
    )
    for name, criterion in (
        ("cross-entropy", "cross_entropy"),
        ("label smoothing", "label_smoothing"),
        ("FIERCE", "fierce"),
    )
}
LEAD = Pick("lead", {}, "against_chance", ("low", "high"), factor=0.01, figure="pairs")
SETS = {name: Pick("accuracy", {"set": name}, factor=0.01) for name in ("best", "worst", "all")}
CORRELATION = Pick("pearson", {}, "correlation", ("low", "high"), figure="pairs")
OTHER_NETWORKS = "It is missing which of the networks of Bendou et al. was used."
OTHER_SETS = f"{OTHER_NETWORKS} So are the size of this set and the rule that ranks it."

TABLE_8 = {
    ("CIFAR-FS", "cifar_fs"): [("64.32", 0.7), ("65.76", 0.57), ("66.16", 1.04)],
    ("CUB", "cub"): [("59.61", 0.84), ("59.87", 0.81), ("62.18", 0.59)],
}
# The published spreads are those of single episodes, and no intervals.
TABLE_12 = {
    ("CIFAR-FS", "pairs_cifar_fs"): ("0.87", "0.83", "0.85"),
    ("FC100", "pairs_fc100"): ("0.74", "0.68", "0.70"),
    ("miniImageNet", "pairs_mini_imagenet"): ("0.94", "0.86", "0.87"),
    ("tieredImageNet", "pairs_tiered_imagenet"): ("0.95", "0.94", "0.95"),
}


def table_8() -> Iterator[Claim]:
    for (data, run), published in TABLE_8.items():
        for better, worse in (
            ("FIERCE", "cross-entropy"),
            ("FIERCE", "label smoothing"),
            ("label smoothing", "cross-entropy"),
        ):
            text = f"On {data}, {better} transfers better than {worse} (1-shot accuracy, points)"
            is_main = (better, worse) == ("FIERCE", "cross-entropy")
            yield above("Table 8", run, text, CRITERIA[better], CRITERIA[worse], headline=is_main)
        for (name, pick), (value, spread) in zip(CRITERIA.items(), published, strict=True):
            text = f"{data} 1-shot accuracy (%), {name}"
            yield Number("Table 8", run, text, value, pick, spread, "higher", cell=(name, data))


def table_12() -> Iterator[Claim]:
    for (data, run), published in TABLE_12.items():
        than = "than those of a ranking by chance (accuracy, 0 to 1)"
        text, is_main = f"On {data}, the pairs ranked best are easier {than}", data == "CIFAR-FS"
        yield Finding("Table 12", run, text, plus=[LEAD.at(set="best")], headline=is_main)
        if data != "tieredImageNet":  # which the thesis excepts
            text = f"On {data}, the pairs ranked worst are harder {than}"
            yield Finding("Table 12", run, text, BELOW_ZERO, [LEAD.at(set="worst")])
        text = f"On {data}, separability by base heads predicts a pair's few-shot accuracy (r)"
        yield Finding("Section 5.4.3", run, text, PREDICTS, [CORRELATION])
        for (name, pick), value in zip(SETS.items(), published, strict=True):
            text = f"{data} 2-way 1-shot accuracy, {name} pairs"
            missing = OTHER_NETWORKS if name == "all" else OTHER_SETS
            yield Number("Table 12", run, text, value, pick, 0, "higher", missing)
    text = "The hardest pairs share their colours, textures or backgrounds"
    yield Finding("Figure 41", "pairs_mini_imagenet", text)


STORY = Story(
    title="Few-shot transfer",
    question="Features that were trained on base classes must tell new classes apart from one "
    "example each. Does FIERCE give better ones, and can a pretrained backbone foresee which new "
    "pairs will be hard?",
    claims={4: list(table_8()), 5: list(table_12())},
    captions={
        "transfer/accuracy_*": "Table 8. Accuracy on novel classes, on the same episodes.",
        "pairs/pairs": "Table 12. Each novel pair's accuracy, against its error under base heads.",
        "pairs/hardest": "Figure 41. The novel pairs that are ranked hardest.",
    },
    faults={
        "transfer": "As released, features are neither centred nor normalised, the best epoch on "
        "validation is kept, and FIERCE has a larger λ on unscaled cosines."
    },
    leading=["transfer/accuracy_1_shot", "pairs/pairs"],
)
