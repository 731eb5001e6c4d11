"""Find and read a user's own losses, networks and scores, without torch."""
