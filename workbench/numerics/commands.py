"""`workbench compare` and `workbench audit`."""

from typing import Any


def add_commands(subparsers: Any) -> None:
    """Add the two commands to the `workbench` parser."""
