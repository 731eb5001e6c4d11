rule robustness:
    """Beyond the thesis: its methods under noise, outliers and proofs, and their rivals."""
    input:
        jobs.target("robustness"),


use rule train as robustness_items with:
    """Train small dense networks, and test them under noise, outliers and proofs."""
    input:
        data=pack.made_by("prepare"),
    output:
        "results/jobs/robustness_items/{experiment}/{subject}-{pack}.done",
    log:
        "results/jobs/robustness_items/{experiment}/{subject}-{pack}.log",


use rule train as robustness_distil with:
    """Train a small student on the outputs of an ensemble."""
    input:
        data=pack.made_by("prepare"),
        teacher=pack.made_by("train"),
    output:
        "results/jobs/robustness_distil/{experiment}/{subject}-{pack}.done",
    log:
        "results/jobs/robustness_distil/{experiment}/{subject}-{pack}.log",


use rule train as robustness_predictors with:
    """Score subsets by rivals of separability: distances, H-score and LogME."""
    input:
        features=pack.made_by("features"),
    output:
        "results/jobs/robustness_predictors/{experiment}/{subject}-{pack}.done",
    log:
        "results/jobs/robustness_predictors/{experiment}/{subject}-{pack}.log",


use rule experiment_figures as robustness_figures with:
    """A figure for each item."""
    output:
        "results/{name}/figures/{study,robustness}/{experiment}/record.json",
