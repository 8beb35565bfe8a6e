"""What the commands that give a verdict share: exit statuses, and errors in one line."""

import argparse
import sys
from collections.abc import Callable
from typing import Any

CLOSE, NOT_CLOSE, ERROR = 0, 1, 2


def add_command(
    subparsers: Any, name: str, body: Callable[[argparse.Namespace], int], summary: str
) -> Callable[..., Any]:
    def run(args: argparse.Namespace) -> int:
        try:
            return body(args)
        except OSError as error:
            cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        except (TypeError, ValueError, ImportError) as error:
            cause = str(error).removeprefix(f"{name}: ")
        except Exception as error:  # a traceback would exit with 1, which means "not close"
            cause = f"{type(error).__name__}: {error}"
        complain(name, cause)
        return ERROR

    parser = subparsers.add_parser(name, help=summary, description=summary)
    parser.set_defaults(run=run)
    return parser.add_argument  # type: ignore[no-any-return]


def complain(command: str, cause: str) -> None:
    print(f"workbench {command}: {printable(' '.join(cause.splitlines()))}", file=sys.stderr)


def printable(text: object) -> str:
    """Names come from the files, so they must not carry escape codes to the terminal."""
    return str(text) if str(text).isprintable() else repr(text)
