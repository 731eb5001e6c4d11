"""SLURM: the site, its queue, and the controllers that submit to it."""
