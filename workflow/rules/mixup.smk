rule mixup:
    """Chapter 3: Local Mixup."""
    input:
        jobs.target("mixup"),


use rule train as mixup_classification with:
    """Train classifiers plainly, with Mixup and with its variants, then test them under noise."""
    input:
        data=pack.made_by("prepare"),
        weights=pack.made_by("download"),
    output:
        "results/jobs/mixup_classification/{experiment}/{subject}-{pack}.done",
    log:
        "results/jobs/mixup_classification/{experiment}/{subject}-{pack}.log",


use rule train as mixup_spirals with:
    """Section 3.5.1: train stacks of small networks on two spirals, at each threshold."""
    output:
        "results/jobs/mixup_spirals/{experiment}/{subject}-{pack}.done",
    log:
        "results/jobs/mixup_spirals/{experiment}/{subject}-{pack}.log",


use rule train as mixup_line with:
    """Fit a few points on a line, to set beside the optimum of Lemma 1."""
    output:
        "results/jobs/mixup_line/{experiment}/{subject}-{pack}.done",
    log:
        "results/jobs/mixup_line/{experiment}/{subject}-{pack}.log",


use rule train as mixup_lipschitz with:
    """Theorem 5: the lower bound on the Lipschitz constant, at each threshold."""
    input:
        data=pack.made_by("prepare"),
    output:
        "results/jobs/mixup_lipschitz/{experiment}/{subject}-{pack}.done",
    log:
        "results/jobs/mixup_lipschitz/{experiment}/{subject}-{pack}.log",


use rule experiment_figures as mixup_figures with:
    """Figures 14 to 19."""
    output:
        "results/{name}/figures/{study,mixup}/{experiment}/record.json",
