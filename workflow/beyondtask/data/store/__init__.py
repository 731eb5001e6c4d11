"""The canonical store: the jobs that write it, and reading its rows."""
