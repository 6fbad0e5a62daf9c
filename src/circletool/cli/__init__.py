"""The `circletool` command: arguments in, text out, and no logic of its own."""

from circletool.cli.app import main

__all__ = ["main"]
