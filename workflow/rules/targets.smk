rule tables:
    """The tables of every experiment."""
    input:
        jobs.target("tables"),


rule figures:
    """The figures of every experiment."""
    input:
        jobs.target("figures"),


for experiment in jobs.experiment_targets:

    rule:
        """The tables and figures of this experiment."""
        name:
            experiment
        input:
            jobs.target(experiment),


for item in jobs.items:

    rule:
        """The runs that this table or figure shows, of the experiments that declare it."""
        name:
            item
        input:
            jobs.target(item),
