"""Runs that add up: archives to export and import, and two records of one run."""
