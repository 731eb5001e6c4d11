# Snakemake reads this beside any other profile. Planning decides what is out of date, from the
# records of the results, so Snakemake's own memory of earlier runs has no say.
rerun-triggers: mtime
rerun-incomplete: true  # a job that was cut short skips what it had finished
