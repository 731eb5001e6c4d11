rule fierce:
    """Chapter 4: FIERCE, and fine labels from coarse ones."""
    input:
        jobs.target("fierce"),


use rule train as fierce_unmixing with:
    """Classify a scene's pixels by their main material, then read back their abundances."""
    input:
        data=pack.made_by("prepare"),
    output:
        "results/jobs/fierce_unmixing/{experiment}/{subject}-{pack}.done",
    log:
        "results/jobs/fierce_unmixing/{experiment}/{subject}-{pack}.log",


use rule train as fierce_continuous with:
    """Classify targets as above or below their median, then recover them from one feature."""
    input:
        data=pack.made_by("prepare"),
        weights=pack.made_by("download"),
    output:
        "results/jobs/fierce_continuous/{experiment}/{subject}-{pack}.done",
    log:
        "results/jobs/fierce_continuous/{experiment}/{subject}-{pack}.log",


use rule train as fierce_classes with:
    """Train on groups of classes, then tell the classes apart from the features."""
    input:
        data=pack.made_by("prepare"),
        weights=pack.made_by("download"),
    output:
        "results/jobs/fierce_classes/{experiment}/{subject}-{pack}.done",
    log:
        "results/jobs/fierce_classes/{experiment}/{subject}-{pack}.log",


use rule experiment_figures as fierce_figures with:
    """Figures 20 to 26."""
    output:
        "results/{name}/figures/{study,fierce}/{experiment}/record.json",
