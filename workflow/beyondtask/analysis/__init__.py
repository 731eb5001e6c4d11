"""From run records to tables: statistics, claims and typesetting."""
