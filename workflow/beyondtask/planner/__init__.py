"""Turn what experiments need into tasks, price them, and pack the missing ones into jobs."""
