"""Ours beside the usual way: `python -m benchmarks`, or `make bench`."""
