"""What chapter 2 claims."""

from dataclasses import replace

from beyondtask.studies.story import BEYOND, Claim, Finding, Nearest, Number, Pick, Story, above

WEBKB = "Section 2.5.3", "webkb"  # the source, and the experiment
UNSTATED_SPLITS = (
    "The sizes of the splits and the version of WebKB are missing, and no GCN comes near 86% on it."
)

OWN = Pick(
    "accuracy",
    {"maps": "annealed", "swept": "", "convention": Nearest("pull"), "graph": "grid"},
    released={"convention": Nearest("push")},
)
TRANSLATIONS, GCN = (Pick("accuracy", {"method": method}) for method in ("pull", "gcn"))

CLAIMS: list[Claim] = [
    *(
        Finding(
            "Figure 11",
            "grid",
            f"On a grid, {text} (agreement, points)",
            plus=[replace(OWN, figure="arrows_{convention}").of(lead)],
            headline=lead == "shift_lead",
        )
        for lead, text in {
            "mean_lead": "learned maps are nearer to regular ones than random maps are",
            "shift_lead": "some learned map is nearer to a shift than random maps are",
            "identity_lead": "some learned map is nearer to the identity than random maps are",
            "scaling_lead": "some learned map is nearer to a dilation or a contraction than random "
            "maps are",
        }.items()
    ),
    Finding(
        "Figure 12",
        "covariance",
        "On a graph of covariances, learned maps are nearer to regular ones than random maps are "
        "(agreement, points)",
        plus=[OWN.of("mean_lead").at(graph="covariance")],
    ),
    *(
        Finding(
            "Figure 13",
            "grid",
            f"A tenfold change of the {end} temperature moves the {name} by under 5 points",
            (-5, 5),
            [
                replace(OWN, figure=f"sweep_{key}")
                .of(measure)
                .at(swept=key, **{key: Nearest(value)})
            ],
            [OWN.of(measure)],
        )
        for end, key, value in (
            ("initial", "initial_temperature", 3),
            ("final", "final_temperature", 0.3),
        )
        for name, measure in (("accuracy", "accuracy"), ("maps' agreement", "mean_lead"))
    ),
    Finding(
        *WEBKB,
        "On WebKB, translations are within 3 points of a GCN's accuracy",
        (-3, 3),
        [TRANSLATIONS],
        [GCN],
    ),
    *(
        Number(*WEBKB, f"WebKB accuracy (%), {name}", value, pick, 0, "higher", UNSTATED_SPLITS)
        for name, value, pick in (("GCN", "86", GCN), ("translations", "87", TRANSLATIONS))
    ),
]

FROZEN = above(
    "Section 2.6",
    "grid",
    "With equal training, frozen learned maps beat random ones (accuracy, points)",
    replace(OWN, figure="accuracy").at(maps="learned"),
    OWN.at(maps="random"),
)

STORY = Story(
    title="Graph translations",
    question="A convolution is built from shifts, and a graph has none. Can a network learn maps "
    "along the edges that do their work, and do they look like shifts where shifts exist?",
    claims={2: CLAIMS, BEYOND: [FROZEN]},
    faults={
        "images": "Chapter 2 has no code. As written, values are pushed along the arrows, and "
        "images are only downsampled; corrected, they are pulled, and images are cropped at random."
    },
    captions={
        "images/arrows_*": "Figures 11 and 12. Where each learned map sends each pixel.",
        "images/applied": "Figure 12. The learned maps and the spectral one, on an image.",
        "images/sweep_*": "Figure 13. Accuracy and regularity of maps against a temperature.",
        "images/accuracy": "Accuracy with one setting changed at a time, and on frozen maps.",
        "nodes/accuracy": "Section 2.5.3. Translations, a GCN, and a network that sees no graph.",
        "fourier/fourier": "Figure 9. One signal and its spectrum on three graphs.",
    },
    leading=["images/arrows_pull_crop[1-9]*", "nodes/accuracy"],
)
