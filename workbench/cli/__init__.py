"""The command line (docs/command-line.md)."""

from workbench.cli.app import main

__all__ = ["main"]
