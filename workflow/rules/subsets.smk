rule subsets:
    """Chapter 5: which subsets of classes generalize."""
    input:
        jobs.target("subsets"),


use rule features as subsets_features with:
    """Cache every image's features under a frozen backbone."""
    output:
        "results/jobs/subsets_features/{experiment}/{subject}-{pack}.done",
    log:
        "results/jobs/subsets_features/{experiment}/{subject}-{pack}.log",


use rule train as subsets_screen with:
    """Fit a head for each pair of classes on those features, and test it on every class."""
    input:
        features=pack.made_by("features"),
    output:
        "results/jobs/subsets_screen/{experiment}/{subject}-{pack}.done",
    log:
        "results/jobs/subsets_screen/{experiment}/{subject}-{pack}.log",


use rule train as subsets_score with:
    """Rank subsets by a rival score, or a user's own, from the training samples alone."""
    input:
        features=pack.made_by("features"),
    output:
        "results/jobs/subsets_score/{experiment}/{subject}-{pack}.done",
    log:
        "results/jobs/subsets_score/{experiment}/{subject}-{pack}.log",


use rule train as subsets_finetune with:
    """Section 5.3.3: train the backbone and a subset's heads on that subset."""
    input:
        weights=pack.made_by("download"),
        data=pack.made_by("prepare"),
        features=pack.made_by("features"),
        scores=pack.made_by("train"),
    output:
        "results/jobs/subsets_finetune/{experiment}/{subject}-{pack}.done",
    log:
        "results/jobs/subsets_finetune/{experiment}/{subject}-{pack}.log",


use rule train as subsets_scratch with:
    """Section 5.4.2: train a new network and its heads on a subset."""
    input:
        data=pack.made_by("prepare"),
        scores=pack.made_by("train"),
    output:
        "results/jobs/subsets_scratch/{experiment}/{subject}-{pack}.done",
    log:
        "results/jobs/subsets_scratch/{experiment}/{subject}-{pack}.log",


use rule experiment_figures as subsets_figures with:
    """Figures 27 and 29 to 40: the order between heads, and screening against training."""
    output:
        "results/{name}/figures/{study,subsets}/{experiment}/record.json",
