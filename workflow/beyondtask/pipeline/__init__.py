"""What runs inside a job: its spec, its heartbeat, and the storing of its results."""
