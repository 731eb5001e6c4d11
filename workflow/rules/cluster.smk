rule cluster_check:
    """Show what a GPU job sees, and how fast each kind of training goes."""
    input:
        jobs.target("cluster_check"),
    log:
        "results/jobs/cluster_check.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        seen=lambda wildcards: jobs.seen_by_check,
    shell:
        "cat {params.seen:q} >{log}"


use rule job as probe with:
    """Report what a GPU job sees, or time a kind of training."""
    input:
        weights=pack.made_by("download"),
        data=pack.made_by("prepare"),
        features=pack.made_by("features"),
    output:
        "results/jobs/probe/{subject}-{pack}.done",
    log:
        "results/jobs/probe/{subject}-{pack}.log",
