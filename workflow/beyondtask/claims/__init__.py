"""Match claims with runs, and judge them."""
