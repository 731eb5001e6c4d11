whole = jobs.keyed("report")


rule report:
    """The ledger of claims and report.html, after all that they need."""
    input:
        jobs.target("report"),


rule ledger:
    """Judge every claim from the tables, and gather them and the figures in one page."""
    input:
        tables=whole.made_by("tables"),
        figures=whole.made_by("figures"),
        due=whole.due,
    output:
        "results/{name}/report.html",
        "results/{name}/claims.csv",
        "results/{name}/report/record.json",
    log:
        "results/jobs/ledger/{name}.log",
    conda:
        ENVIRONMENT
    resources:
        **whole.resources(),
    params:
        spec=whole.spec,
    message:
        "ledger: {output[0]} (log: {log})"
    shell:
        EXECUTE
