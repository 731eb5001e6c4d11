"""What each kind of experiment reports, and how axes name it."""

_OF_FEATURES = ("entropy", "own_entropy", "histogram_entropy", "norm", "rank")
_OF_OUTPUTS = ("ece", "mce", "mutual_information", "stability")

HEADLINE = {
    "unmixing": ("raw_error", "transfer_error", "error"),
    "continuous": ("mse", "early_stopped_mse", "blend", "error"),
    "classes": ("knn_error", "probe_error", "error"),
}
UNSCORED = {"early_stopped_mse", "blend"}  # which are not kept for each held-out sample
TRIVIAL_NAMES = {"unmixing": "the mean", "continuous": "the mean", "classes": "majority class"}
# Each choice among the values of a sweep, and the measure that makes it on validation samples.
# A new head wants a far smaller λ than the class probabilities do, so it has a choice of its own.
CHOSEN_BY = {
    "unmixing": {"chosen": "raw_error", "chosen_for_transfer": "transfer_error"},
    "continuous": {"chosen": "mse"},
    "classes": {"chosen": "knn_error"},
}
_MORE = {
    "unmixing": ("raw_root", "transfer_root"),
    "continuous": ("late_rise", "class_mean_mse"),
    "classes": (),
}
BY_EPOCH = {
    "unmixing": ("raw_error", "error", *_OF_FEATURES),
    "continuous": ("mse", "error", "blend", *_OF_FEATURES[:4]),
    "classes": ("error", *_OF_FEATURES),
}
FINAL = {
    kind: (*headline, *_MORE[kind], *_OF_FEATURES, *_OF_OUTPUTS, "entropy_correlation")
    for kind, headline in HEADLINE.items()
}

AXIS_LABELS = {
    "raw_error": "raw squared error",
    "transfer_error": "transfer squared error",
    "mse": "mean squared error",
    "early_stopped_mse": "mean squared error, stopped early",
    "blend": "share of transport in the blend",
    "knn_error": "fine error, kNN (%)",
    "probe_error": "fine error, linear probe (%)",
    "error": "error on the training task (%)",
    "entropy": "entropy at fresh anchors (bits)",
    "own_entropy": "entropy at own anchors (bits)",
    "histogram_entropy": "histogram entropy (bits)",
    "norm": "feature norm",
    "rank": "effective rank",
}
HEADINGS = AXIS_LABELS | {  # of a table's columns
    **{"raw_error": "raw", "transfer_error": "transfer", "error": "task error (%)"},
    **{"mse": "MSE", "early_stopped_mse": "stopped early", "blend": "blend"},
    **{"knn_error": "kNN (%)", "probe_error": "probe (%)", "entropy": "entropy (bits)"},
}
