"""Datasets: their formats, their cards and the canonical store."""
