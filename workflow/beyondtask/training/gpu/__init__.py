"""Record, compile and check steps on a GPU."""
