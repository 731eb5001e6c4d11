# What the rules of every study are made from. A profile that names `train`, `features`, `tables` or
# `figures` reaches every rule of that kind.
#
# Data, features and runs are stored for good, so the output of a job that makes some is only a
# receipt. `made_by` gives the receipts, or the records, of all that a job reads from one stage.

pack = jobs.keyed("{pack}")
tabled = jobs.keyed("tables/{study}/{experiment}")
drawn = jobs.keyed("figures/{study}/{experiment}")


wildcard_constraints:
    pack="[0-9a-f]{16}",
    name="[^/]+",
    experiment="[^/]+",
    subject="[^/]+",


rule job:
    """Tasks that share one process."""
    output:
        "results/jobs/job/{subject}-{pack}.done",
    log:
        "results/jobs/job/{subject}-{pack}.log",
    priority: pack.priority
    conda:
        ENVIRONMENT
    threads: pack.threads()
    resources:
        **pack.resources(),
    params:
        spec=pack.spec,
        label=pack.label,
    message:
        "{rule}: {params.label} (log: {log})"
    shell:
        EXECUTE


use rule job as train with:
    """Runs that share one device."""
    output:
        "results/jobs/train/{subject}-{pack}.done",
    log:
        "results/jobs/train/{subject}-{pack}.log",
    threads: pack.threads("train")
    resources:
        **pack.resources("train"),


use rule train as refit with:
    """Train on all the training samples, with the value of a sweep that did best in its trials."""
    input:
        data=pack.made_by("prepare"),
        weights=pack.made_by("download"),
        trials=pack.made_by("train"),
    output:
        "results/jobs/refit/{experiment}/{subject}-{pack}.done",
    log:
        "results/jobs/refit/{experiment}/{subject}-{pack}.log",


use rule job as features with:
    """A dataset's features under a frozen backbone."""
    input:
        weights=pack.made_by("download"),
        data=pack.made_by("prepare"),
    output:
        "results/jobs/features/{subject}-{pack}.done",
    log:
        "results/jobs/features/{subject}-{pack}.log",
    threads: pack.threads("features")
    resources:
        **pack.resources("features"),


use rule job as cpu_work with:
    """Runs and features that would leave a GPU idle, in a configuration that uses GPUs."""
    input:
        data=pack.made_by("prepare"),
    output:
        "results/jobs/cpu_work/{subject}-{pack}.done",
    log:
        "results/jobs/cpu_work/{subject}-{pack}.log",


# Which tables an experiment has follows from its settings. Those that agree share a rule, such as
# `subsets_tables` or `mixup_tables_spirals`. `due` is a file only while they are out of date.
for tables in jobs.table_rules:

    rule:
        """An experiment's tables, from its runs and from the tables of one that it is joined to."""
        name:
            tables.name
        input:
            runs=tabled.made_by("train"),
            joined=tabled.made_by("tables"),
            due=tabled.due,
        output:
            tables.outputs,
        log:
            tables.log,
        wildcard_constraints:
            study=tables.study,
            experiment=tables.pattern,
        priority: tabled.priority
        conda:
            ENVIRONMENT
        threads: tabled.threads("tables")
        resources:
            **tabled.resources("tables", f"{tables.study}_tables"),
        params:
            spec=tabled.spec,
        message:
            "{wildcards.study}_tables: {wildcards.study}/{wildcards.experiment} (log: {log})"
        shell:
            EXECUTE


rule experiment_figures:
    """An experiment's figures, from its tables alone. Their record lists them."""
    input:
        tables="results/{name}/tables/{study}/{experiment}/record.json",
        due=drawn.due,
    log:
        "results/jobs/{study}_figures/{experiment}/{name}.log",
    priority: drawn.priority
    conda:
        ENVIRONMENT
    threads: drawn.threads("figures")
    resources:
        **drawn.resources("figures"),
    params:
        spec=drawn.spec,
    message:
        "{rule}: {wildcards.study}/{wildcards.experiment} (log: {log})"
    shell:
        EXECUTE
