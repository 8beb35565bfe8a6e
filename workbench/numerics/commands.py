"""`workbench compare` and `workbench audit`."""

import argparse
import ast
import contextlib
import functools
import importlib
import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from workbench.ir.dtypes import Array
from workbench.numerics.auditing import audit
from workbench.numerics.files import settling, streaming
from workbench.numerics.files.dumps import Dump, DumpError, Hints, parse_dtype
from workbench.numerics.files.finding import find_members
from workbench.numerics.files.pairing import Outcome, compare_files
from workbench.numerics.libraries import LIBRARIES

CLOSE, NOT_CLOSE, ERROR = 0, 1, 2


def add_commands(subparsers: Any) -> None:
    """Add the two commands to the `workbench` parser."""
    add = _command(
        subparsers,
        "compare",
        _compare,
        "compare two .npy, .npz, .safetensors, .pt, .csv, .txt or .bin files",
    )
    add("actual", type=Path, metavar="A", help="the result under test")
    add("expected", type=Path, metavar="B", help="the reference")
    add("--rtol", type=float, help="default: by the narrower dtype")
    add("--atol", type=float, help="default: by the narrower dtype")
    add("--key", action="append", default=[], help="compare only this named array; may be repeated")
    add("--dtype", help="of files that do not say; for two different ones: bfloat16,float32")
    add("--shape", help="of raw and text files, such as 64,128")
    add("--byte-order", default="little", help="of raw files: little, big, or one each: big,little")
    add("--order", default="C", help="memory order of raw files: C, F, or one each: F,C")
    add("--json", action="store_true", help="print the report as JSON")

    add = _command(
        subparsers, "audit", _audit, "measure a function against an operator's exact results"
    )
    add("fn", metavar="MODULE:FUNCTION", help="such as kernels:gelu, or path/to/kernels.py:gelu")
    add("--like", required=True, help="an operator's name, or MODULE:FUNCTION of a composition")
    add("--dtype", default="float16", help="default: float16")
    add("--via", default="numpy", choices=list(LIBRARIES), help="whose arrays the function takes")
    add("--grad", action="store_true", help="audit the derivative")
    add("--attr", action="append", default=[], metavar="NAME=VALUE", help="an attribute of --like")
    add("--inputs", type=Path, metavar="FILE", help="a file with the array to try")
    add("--exhaustive", action="store_true", help="try all 2^32 values of float32")
    add("--limit", type=float, metavar="ULP", help="the error above which a result is wrong")
    add("--json", action="store_true", help="print the report as JSON")


def _command(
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
        _complain(name, cause)
        return ERROR

    parser = subparsers.add_parser(name, help=summary, description=summary)
    parser.set_defaults(run=run)
    return parser.add_argument  # type: ignore[no-any-return]


def _complain(command: str, cause: str) -> None:
    print(f"workbench {command}: {_printable(' '.join(cause.splitlines()))}", file=sys.stderr)


def _printable(text: object) -> str:
    """Names come from the files, so they must not carry escape codes to the terminal."""
    return str(text) if str(text).isprintable() else repr(text)


def _for_each_file(text: str, option: str, choices: tuple[str, ...] = ()) -> list[str]:
    parts = [part.strip() for part in text.split(",")]
    if len(parts) > 2 or (choices and not {part.lower() for part in parts} <= set(choices)):
        expected = " or ".join(choices) or "a dtype"
        raise ValueError(f"{option} takes {expected}, or one for each file; got {text!r}")
    return [parts[0], parts[-1]]


def _parse_shape(text: str) -> tuple[int, ...]:
    parts = [part for part in re.split(r"[\s,xX×*]+", text.strip().strip("()[]")) if part]
    if not all(re.fullmatch(r"[0-9]+|-1", part) for part in parts) or parts.count("-1") > 1:
        raise ValueError(
            f"--shape takes sizes such as 64,128, of which one may be -1; got {text!r}"
        )
    return tuple(map(int, parts))


def _hints(args: argparse.Namespace, side: int) -> Hints:
    given = None if args.dtype is None else _for_each_file(args.dtype, "--dtype")[side]
    dtype, is_big = (None, False) if given is None else parse_dtype(given)
    byte_order = _for_each_file(args.byte_order, "--byte-order", ("little", "big"))[side]
    order = _for_each_file(args.order, "--order", ("c", "f"))[side]
    shape = None if args.shape is None else _parse_shape(args.shape)
    return Hints(dtype, shape, is_big or byte_order.lower() == "big", order.lower() == "f")


def _compare(args: argparse.Namespace) -> int:
    paths = args.actual.expanduser(), args.expected.expanduser()
    hints = _hints(args, 0), _hints(args, 1)
    outcome = compare_files(paths, hints, args.key, args.rtol, args.atol)
    print(json.dumps(_as_dict(outcome), indent=2) if args.json else "\n".join(_as_lines(outcome)))
    if outcome.problems:
        first, *others = outcome.problems.values()
        more = f" ({len(others)} more in the report)" if others else ""
        _complain("compare", f"not compared: {first}{more}. Choose arrays with --key")
    if not all(outcome.results.values()):
        return NOT_CLOSE
    return ERROR if outcome.problems else CLOSE


def _as_dict(outcome: Outcome) -> dict[str, Any]:
    results = outcome.results
    if None in results:
        report = results[None].to_dict()
    else:
        report = {
            "ok": all(results.values()),
            "count": sum(result.count for result in results.values()),
            "mismatches": sum(result.mismatches for result in results.values()),
            "arrays": {name: result.to_dict() for name, result in results.items()},
        }
    if outcome.skipped:
        report["skipped"] = outcome.skipped
    if outcome.problems:
        report |= {"ok": False, "problems": outcome.problems}
    return report


def _as_lines(outcome: Outcome) -> Iterator[str]:
    results = outcome.results
    for name, result in results.items():
        is_brief = name is not None and result.ok and not result._cautions()
        text = str(result).splitlines()[0] if is_brief else str(result)
        yield text if name is None else f"{_printable(name)}: {text}"
    yield from (f"Skipped {_printable(why)}." for why in outcome.skipped.values())
    yield from (f"Not compared: {_printable(why)}." for why in outcome.problems.values())
    if None not in results:
        total = len(results) + len(outcome.problems)
        yield f"{sum(map(bool, results.values()))} of {total} arrays are close."


def _imported(spec: str) -> Any:
    module, _, name = spec.rpartition(":")
    if not module or not name:
        raise ValueError(f"expected MODULE:FUNCTION, such as kernels:gelu; got {spec!r}")
    folder = os.getcwd()  # an installed command does not look here of itself
    if module.endswith(".py"):
        path = Path(module).expanduser().resolve(strict=True)
        folder, module = str(path.parent), path.stem
    sys.path.insert(0, folder)
    try:
        loaded = importlib.import_module(module)
    except (Exception, SystemExit) as error:
        raise ImportError(f"cannot import {module}: {type(error).__name__}: {error}") from None
    try:
        return functools.reduce(getattr, name.split("."), loaded)
    except AttributeError:
        raise ImportError(f"{module} has no {name!r}") from None


def _attribute(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"--attr takes NAME=VALUE, such as alpha=1.5; got {text!r}")
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return name, value


def _inputs(path: Path, dtype: str) -> Array:
    hints = Hints(parse_dtype(dtype)[0])
    members = list(find_members(path.expanduser(), hints).values())
    arrays = [member for member in members if isinstance(member, Dump) or not member.is_note]
    first, *others = arrays or members
    if others:
        raise DumpError(f"{path}: holds several arrays; --inputs takes one")
    if not isinstance(first, Dump):
        raise DumpError(str(first))
    return streaming.load(settling.alone(first, hints))


def _audit(args: argparse.Namespace) -> int:
    with contextlib.redirect_stdout(sys.stderr):  # what the user's code prints is not the report
        result = audit(
            _imported(args.fn),
            _imported(args.like) if ":" in args.like else args.like,
            args.dtype,
            via=args.via,
            grad=args.grad,
            attrs=dict(map(_attribute, args.attr)),
            inputs=None if args.inputs is None else _inputs(args.inputs, args.dtype),
            exhaustive=args.exhaustive,
            limit=args.limit,
        )
    print(json.dumps(result.to_dict(), indent=2) if args.json else result)
    if result.ok:
        return CLOSE
    is_unfinished = result.partial or result.count == 0
    return ERROR if is_unfinished and not result.findings else NOT_CLOSE
