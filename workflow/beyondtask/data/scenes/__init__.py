"""Hyperspectral scenes: a spectrum and reference abundances for each pixel."""
