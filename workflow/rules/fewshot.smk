rule fewshot:
    """Sections 4.4.4 and 5.4.3: few-shot transfer to novel classes."""
    input:
        jobs.target("fewshot"),


use rule train as fewshot_base with:
    """Train a network on the base classes, and keep its weights."""
    input:
        data=pack.made_by("prepare"),
        weights=pack.made_by("download"),
    output:
        "results/jobs/fewshot_base/{experiment}/{subject}-{pack}.done",
    log:
        "results/jobs/fewshot_base/{experiment}/{subject}-{pack}.log",


use rule train as fewshot_episodes with:
    """Score its features on episodes of the validation and the novel classes."""
    input:
        data=pack.made_by("prepare"),
        weights=pack.made_by("download"),
        network=pack.made_by("train"),
    output:
        "results/jobs/fewshot_episodes/{experiment}/{subject}-{pack}.done",
    log:
        "results/jobs/fewshot_episodes/{experiment}/{subject}-{pack}.log",


use rule features as fewshot_features with:
    """Cache every image's features under a frozen backbone."""
    output:
        "results/jobs/fewshot_features/{experiment}/{subject}-{pack}.done",
    log:
        "results/jobs/fewshot_features/{experiment}/{subject}-{pack}.log",


use rule train as fewshot_ranking with:
    """Rank the novel pairs by how well the heads of base pairs separate them."""
    input:
        data=pack.made_by("prepare"),
        features=pack.made_by("features"),
    output:
        "results/jobs/fewshot_ranking/{experiment}/{subject}-{pack}.done",
    log:
        "results/jobs/fewshot_ranking/{experiment}/{subject}-{pack}.log",


use rule experiment_figures as fewshot_figures with:
    """The accuracies of Tables 8 and 12, and Figure 41: the hardest pairs."""
    output:
        "results/{name}/figures/{study,fewshot}/{experiment}/record.json",
