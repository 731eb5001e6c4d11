"""The `beyondtask` command."""

from beyondtask.cli.commands import main

__all__ = ["main"]
