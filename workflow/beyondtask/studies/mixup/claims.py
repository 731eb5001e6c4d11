"""What chapter 3 claims."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from beyondtask.studies.story import (
    BELOW_ZERO,
    Claim,
    Finding,
    Nearest,
    Number,
    Pick,
    Story,
    Theorem,
    above,
    below,
)

ERROR = Pick("error", {"reading": "none"})
PLAIN, MIXUP, ADAMIXUP = ERROR.at(role="plain"), ERROR.at(role="mixup"), ERROR.at(mix="adamixup")
NAMES = ("plain", "Mixup", "Local Mixup")


def local(alpha: float) -> Pick:
    return ERROR.at(role="local", value=Nearest(alpha, called="α"))


# The experiment, its α from Table 5, and the error and interval of each of NAMES.
TABLE_2 = {
    "CIFAR-10": ("cifar10", 3e-3, [("4.98", 0.03), ("4.13", 0.03), ("4.03", 0.03)]),
    "CIFAR-100": ("cifar100", 3e-3, [("30.6", 0.27), ("29.23", 0.4), ("29.08", 0.34)]),
    "Fashion-MNIST": ("fashion_mnist", 1e-3, [("6.20", 0.2), ("6.36", 0.16), ("5.97", 0.2)]),
    "SVHN": ("svhn", 5e-2, [("10.01", 0.15), ("8.31", 0.14), ("8.20", 0.13)]),
}
TABLE_3 = {
    0.0025: ("7.55", "5.75", "6.30"),
    0.005: ("16.70", "12.28", "12.82"),
    0.0075: ("30.90", "23.60", "22.81"),
    0.01: ("45.60", "37.00", "33.59"),
}
TABLE_4 = {1: "0.607", 5: "0.606", 10: "0.601"}
ALPHAS = {
    ("Fashion-MNIST", "fashion_mnist"): {1e-4: "6.02", 1e-3: "5.97", 0.1: "6.5"},
    ("CIFAR-10", "cifar10_alphas"): {1e-3: "4.05", 3e-3: "4.03", 0.01: "4.3"},
}
# The error and spread of AdaMixup, and then of Local Mixup.
AGAINST_ADAMIXUP = {
    ("CIFAR-10", "adamixup_cifar10"): [("4.11", 0.12), ("3.89", 0.12)],
    ("MNIST", "adamixup_mnist"): [("0.49", 0.03), ("0.54", 0.02)],
}


def table_2() -> Iterator[Claim]:
    for data, (run, alpha, published) in TABLE_2.items():
        on, ours = f"on {data} (error, points)", local(alpha)
        for name, rival in (("Mixup", MIXUP), ("plain training", PLAIN)):
            text = f"Local Mixup beats {name} {on}"
            yield below("Table 2", run, text, ours, rival, headline=data == "CIFAR-10")
        if data == "Fashion-MNIST":
            yield above("Table 2", run, f"Mixup does worse than plain training {on}", MIXUP, PLAIN)
        else:
            yield below("Table 2", run, f"Mixup beats plain training {on}", MIXUP, PLAIN)
        for name, pick, (value, spread) in zip(NAMES, (PLAIN, MIXUP, ours), published, strict=True):
            text = f"{data} error (%), {name}"
            yield Number("Table 2", run, text, value, pick, spread, "lower", cell=(name, data))


def table_3() -> Iterator[Claim]:
    methods = (PLAIN, MIXUP, local(3e-3))
    for reading in ("standard deviation", "variance"):
        (_, mixup_faint, faint), (plain, mixup, strong) = (
            [pick.at(reading=reading, level=level) for pick in methods] for level in (0.0025, 0.01)
        )
        under = f"under noise of {reading} 0.01 (error, points)"
        yield below("Table 3", "cifar10", f"Local Mixup beats Mixup {under}", strong, mixup)
        yield below(
            "Table 3", "cifar10", f"Local Mixup beats plain training {under}", strong, plain
        )
        text = f"Local Mixup gains on Mixup as the noise's {reading} grows (error, points)"
        yield Finding("Table 3", "cifar10", text, BELOW_ZERO, [strong, mixup_faint], [mixup, faint])
    # Read as a standard deviation, these levels are too faint to give such errors.
    for level, published in TABLE_3.items():
        for name, pick, value in zip(NAMES, methods, published, strict=True):
            text = f"CIFAR-10 error (%) under noise of variance {level}, {name}"
            noisy = pick.at(reading="variance", level=level)
            yield Number("Table 3", "cifar10", text, value, noisy, better="lower")


def variants() -> Iterator[Claim]:
    run, unit = "cifar10_variants", "Its unit is missing: the thesis calls it worse than 4.98%."
    for k, value in TABLE_4.items():
        pick, graph = ERROR.at(mix="knn", value=k), f"{k} nearest neighbour(s)"
        text = f"Mixing with {graph} does worse than plain training (error, points)"
        yield above("Table 4", run, text, pick, PLAIN)
        yield Number("Table 4", run, f"CIFAR-10 error (%), {graph}", value, pick, incomparable=unit)
    for classes, name, value in (("different", "between", "4.5"), ("same", "within", "4.7")):
        pick = ERROR.at(mix="complete", classes=classes)
        text = f"Mixing only {name} classes does worse than Mixup (error, points)"
        yield above("Section 3.6.2", run, text, pick, MIXUP)
        text = f"CIFAR-10 error (%), mixing only {name} classes"
        yield Number("Section 3.6.2", run, text, value, pick, better="lower")
    for (data, run), errors in ALPHAS.items():
        picks = {alpha: ERROR.at(role="local", value=alpha) for alpha in errors}
        _, best, large = errors
        text = f"On {data}, α = {best:g} beats α = {large:g} (error, points)"
        yield below("Table 5", run, text, picks[best], picks[large])
        for alpha, value in errors.items():
            if alpha == best:  # which is Table 2's number
                continue
            text = f"{data} error (%), Local Mixup at α = {alpha:g}"
            yield Number("Section 3.6.3", run, text, value, picks[alpha], better="lower")


def adamixup() -> Iterator[Claim]:
    why = "Its network and recipe are missing: the thesis ran it in the code of AdaMixup's authors."
    source, ours = "Section 3.5.3", local(3e-3)
    for (data, run), published in AGAINST_ADAMIXUP.items():
        picks = {"AdaMixup": ADAMIXUP, "Local Mixup": ours}
        better, worse = sorted(picks, reverse=data == "CIFAR-10")
        text = f"{better} beats {worse} on {data} (error, points)"
        yield below(source, run, text, picks[better], picks[worse])
        for (name, pick), (value, spread) in zip(picks.items(), published, strict=True):
            text = f"{data} error (%) in the comparison with AdaMixup, {name}"
            yield Number(source, run, text, value, pick, spread, "lower", why)
    for name, value in (("Local Mixup", "836522"), ("AdaMixup", "11171146")):
        why = "The network is missing. Local Mixup adds no parameter, so the two cannot share one."
        yield Number(
            source, "adamixup_cifar10", f"Parameters, {name}", value, None, incomparable=why
        )
    text = "Local Mixup converges faster than Mixup on MNIST (mean error over the epochs, points)"
    yield below("Figure 19", "adamixup_mnist", text, ours.of("mean_error"), MIXUP.of("mean_error"))


def spirals() -> Iterator[Claim]:
    error = Pick("error", {"noise": Nearest("released")}, figure="errors")
    plain, mixup = error.at(role="plain"), error.at(role="mixup")
    near, far = (error.at(role="local", epsilon=Nearest(epsilon)) for epsilon in (1, 3))
    for text, lower, higher in (
        ("Local Mixup at ε = 1 beats Mixup", near, mixup),
        ("Local Mixup at ε = 1 beats plain training", near, plain),
        ("Mixup beats plain training", mixup, plain),
        ("ε = 1 beats ε = 3", near, far),
    ):
        said = f"On the spirals, {text} (error, points)"
        yield below("Figure 17", "spirals", said, lower, higher, headline=higher is mixup)


def lipschitz() -> Iterator[Claim]:
    why = "A run on all the images is missing: the author's script takes them all, and we a sample."
    plain, mixup = (Pick("q", {"role": role}) for role in ("plain", "mixup"))
    # More segments can only raise it (Theorem 5), so without a margin this could never fail.
    text = "Mixup raises the Lipschitz bound Q(D) by more than a tenth"
    yield above("Figure 18", "lipschitz", text, mixup, replace(plain, factor=1.1))
    for name, value, pick in (("Mixup", "0.11", mixup), ("plain", "0.073", plain)):
        text = f"Q(D) on CIFAR-10, {name}"
        yield Number("Section 3.5.2", "lipschitz", text, value, pick, incomparable=why)


def theorems() -> Sequence[Theorem]:
    from beyondtask.studies.mixup.theorems import THEOREMS  # late: planning reads the claims

    return THEOREMS


STORY = Story(
    title="Local Mixup",
    question="Mixup trains on points between two samples, and a long segment can run through "
    "another class. Does it help to give nearby pairs more weight than distant ones?",
    claims={3: [*table_2(), *spirals(), *table_3(), *variants(), *adamixup(), *lipschitz()]},
    captions={
        "classification/errors": "Tables 2, 4 and 5. Each method's error, and paired differences.",
        "classification/noise": "Table 3. Error under noise, in both readings of its level.",
        "classification/epochs": "Figure 19. Error during training.",
        "classification/boundaries": "Decision regions at the first seed.",
        "classification/distances": "Distances between training points, which α and ε act on.",
        "spirals/errors": "Figure 17. Error against the threshold, from plain training to Mixup.",
        "spirals/distances": "Figure 17. Distances between training points.",
        "spirals/spirals": "Figure 16. The two spirals.",
        "spirals/boundaries": "Decision regions at the first seed.",
        "lipschitz/bounds": "Figure 18. The lower bound on the Lipschitz constant, against ε.",
        "line/functions": "Lemma 1. Trained networks beside the optimum, as printed and corrected.",
        "line/bias_variance": "Theorems 2 and 3. Bias and variance against the threshold.",
        "line/what_is_mixed": "Figure 14. An illustration of which pairs are mixed.",
        "line/lattice_terms": "Figure 15. An illustration of the terms of Eq 10.",
    },
    theorems=theorems,
    faults={
        "spirals": "As released, the loss takes a second softmax, ε changes little but the batch "
        "size, and most held-out points mirror a training point.",
        "classification": "As released, partners are sampled and a batch shares one crop; on "
        "Fashion-MNIST every weight is 1.",
        "lipschitz": "As released, distances are taken only from points to segments.",
    },
    leading=["classification/errors", "classification/boundaries", "spirals/errors"],
)
