rule fetch:
    """All the datasets and weights that the configuration needs."""
    input:
        jobs.target("fetch"),


use rule job as download with:
    """Get a dataset or a backbone. This is the only rule that uses the network."""
    output:
        "results/jobs/download/{subject}-{pack}.done",
    log:
        "results/jobs/download/{subject}-{pack}.log",
    localrule: True


use rule job as prepare with:
    """Write a dataset in the canonical store."""
    input:
        files=pack.made_by("download"),
    output:
        "results/jobs/prepare/{subject}-{pack}.done",
    log:
        "results/jobs/prepare/{subject}-{pack}.log",
