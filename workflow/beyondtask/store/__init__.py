"""Stored results: their records, what identifies them, and what opens older ones."""
