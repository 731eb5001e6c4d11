"""A job for each item of the study. It returns each measure at each of the run's points."""
