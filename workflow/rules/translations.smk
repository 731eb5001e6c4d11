rule translations:
    """Chapter 2: translations that are learned on graphs."""
    input:
        jobs.target("translations"),


use rule train as translations_images with:
    """Classify images as signals on a graph, with translations that are annealed or given."""
    input:
        data=pack.made_by("prepare"),
    output:
        "results/jobs/translations_images/{experiment}/{subject}-{pack}.done",
    log:
        "results/jobs/translations_images/{experiment}/{subject}-{pack}.log",


use rule train as translations_retrain with:
    """Train a new network on the translations that another one learned."""
    input:
        data=pack.made_by("prepare"),
        maps=pack.made_by("train"),
    output:
        "results/jobs/translations_retrain/{experiment}/{subject}-{pack}.done",
    log:
        "results/jobs/translations_retrain/{experiment}/{subject}-{pack}.log",


use rule train as translations_nodes with:
    """Section 2.5.3: classify the vertices of a graph, beside a GCN and an MLP."""
    input:
        data=pack.made_by("prepare"),
    output:
        "results/jobs/translations_nodes/{experiment}/{subject}-{pack}.done",
    log:
        "results/jobs/translations_nodes/{experiment}/{subject}-{pack}.log",


use rule experiment_figures as translations_figures with:
    """Figures 9 and 11 to 13."""
    output:
        "results/{name}/figures/{study,translations}/{experiment}/record.json",
