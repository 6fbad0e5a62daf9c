"""The `circletool` command. It parses arguments and prints results, and has no logic of its own."""

from circletool.cli.app import main

__all__ = ["main"]
