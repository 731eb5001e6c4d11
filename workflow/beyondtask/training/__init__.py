"""The training loop that every study shares."""
