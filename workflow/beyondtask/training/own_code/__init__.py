"""Check a user's own code, and keep its state."""
