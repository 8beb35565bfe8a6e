"""Reading a table of numbers from text, as programs and spreadsheets save it.

Only comments, blank lines and a header are ever skipped. Anything else that is not a number is an
error, because a row dropped from both files would let them pass whatever it held.
"""

import array
import csv
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from workbench.cli.files.dumps import Dump, DumpError
from workbench.ir.dtypes import Array

# A "#" starts a comment, but not in a spreadsheet's #N/A or #DIV/0!, nor in old C's 1.#INF.
_COMMENT = re.compile(r'^\s*"?#(?!N/A|[A-Z/0]+[!?]).*|\s#\s.*')
# What is in a row of data, even a broken one: a number's start, or a word for a missing value.
_DATA = re.compile(r"\W*\d|#|(\W*(nan|inf|infinity|na|n/a|null|none|true|false)\W*$)", re.I)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+")


class Row(NamedTuple):
    line: int
    cells: list[str]


def read(path: Path) -> Dump:
    """Whole numbers become int64, so that they are compared exactly, and others float64."""
    try:
        table = _Table(path)
        values = table.values()
    except UnicodeDecodeError:
        raise DumpError(f"{path}: is not UTF-8 text; save it as UTF-8") from None
    names = table.header[1:] if table.has_index else table.header
    columns = tuple(names) if len(names) == values.shape[1] else ()
    values = values.reshape(-1) if 1 in values.shape else values
    return Dump(
        path, str(path), values.dtype, values.shape, values=values, kind="text", columns=columns
    )


class _Table:
    """Each question is one pass over the file, so that only the numbers are held in memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.separator = self._find_separator()
        self.header, self.first_line = self._find_start()
        self.has_index = _is_unnamed(self.header)

    def values(self) -> Array:
        self._check_commas()
        numbers, width = array.array("d"), 0
        for row in self._data():
            width = width or len(row.cells)
            numbers.extend(self._parsed(row))
            if len(row.cells) != width:
                raise self._error(row, f"has {len(row.cells)} values, but the first has {width}")
        values = self._as_integers(np.frombuffer(numbers)).reshape(-1, width)
        return self._without_index(values) if self.has_index else values

    def _error(self, row: Row, cause: str) -> DumpError:
        return DumpError(f"{self.path}: line {row.line} {cause}")

    def _lines(self) -> Iterator[tuple[int, str]]:
        with self.path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                text = _COMMENT.sub("", line) if "#" in line else line
                if text.strip():
                    yield number, text.rstrip().replace("\N{MINUS SIGN}", "-")

    def _rows(self) -> Iterator[Row]:
        for number, text in self._lines():
            if self.separator is None:
                cells = [cell.strip('"') for cell in text.split()]
            else:
                cells = next(csv.reader([text], delimiter=self.separator, skipinitialspace=True))
                cells = [cell.strip() for cell in cells]
            while cells and not cells[-1]:  # a loop that prints "%f," leaves one at the end
                cells.pop()
            yield Row(number, cells)

    def _find_separator(self) -> str | None:
        """That of the first line of numbers, or else of the last line. None is any white space."""
        text = ""
        for _, text in self._lines():
            words = re.findall(r'[^;,|"\s]+', text)
            if words and all(map(_is_number, words)):
                break
        unquoted = re.sub(r'"[^"]*"', "0", text)
        is_tabbed = "\t" in unquoted.strip() and not re.search(r",\s", unquoted)
        return next((each for each in (";|\t," if is_tabbed else ";|,") if each in unquoted), None)

    def _find_start(self) -> tuple[list[str], int]:
        """The last line of words above the data, and the line on which the data starts."""
        header: list[str] = []
        for line, cells in self._rows():
            is_numbered = cells[1:] == [str(k) for k in range(len(cells) - 1)]
            if any(map(_DATA.match, cells)) and not (_is_unnamed(cells) and is_numbered):
                return header, line
            header = cells or header
        raise DumpError(f"{self.path}: holds no numbers")

    def _data(self) -> Iterator[Row]:
        """The rows below the header. Rows of empty cells may only come last."""
        empty = None
        for row in itertools.dropwhile(lambda row: row.line < self.first_line, self._rows()):
            if not row.cells:
                empty = empty or row
            elif empty:
                raise self._error(empty, "has only empty cells; remove it, or write nan in them")
            else:
                yield row

    def _check_commas(self) -> None:
        """A comma inside a cell is a decimal comma, but only if it can be nothing else."""
        doubt, has_point, is_decimal = None, False, False
        for row in self._data():
            if self.separator == "," and _is_split_decimal(row.cells):
                joined = ",".join(row.cells)
                raise self._error(row, f"has {joined}, which may be one number or two; use points")
            has_point = has_point or "." in "".join(row.cells)
            for cell in (cell for cell in row.cells if "," in cell):
                doubt = doubt or self._error(
                    row, f"has {cell!r}, whose comma may not be a decimal one; use plain 1234.5"
                )
                is_decimal = is_decimal or not _THOUSANDS.fullmatch(cell)
        if doubt and (has_point or not is_decimal):
            raise doubt

    def _parsed(self, row: Row) -> list[float]:
        try:
            return [float(cell.replace(",", ".")) for cell in row.cells]
        except ValueError:
            cell = next(cell for cell in row.cells if not _is_number(cell.replace(",", ".")))
        if not cell:
            raise self._error(row, "has an empty cell; write nan for a missing value")
        advice = "if the line is not data, start it with #"
        raise self._error(row, f"has {cell[:40]!r}, which is not a number; {advice}")

    def _as_integers(self, values: Array) -> Array:
        with np.errstate(invalid="ignore"):
            if not (values % 1 == 0).all():
                return values
        if np.abs(values).max() < 2**53:
            return values.astype(np.int64)
        cells = (cell for row in self._data() for cell in row.cells)
        try:  # float64 has rounded them, so read their digits again
            return np.fromiter(map(int, cells), np.int64 if values.min() < 0 else np.uint64)
        except (ValueError, OverflowError):
            return values

    def _without_index(self, values: Array) -> Array:
        index = values[:, 0]
        if values.shape[1] < 2 or index[0] not in (0, 1) or (np.diff(index) != 1).any():
            raise DumpError(
                f"{self.path}: its first column has no name, and does not count the rows; "
                "name it, or save the table without its index"
            )
        return values[:, 1:]


def _is_unnamed(header: list[str]) -> bool:
    """pandas and R write their index as a first column with no name."""
    return len(header) > 1 and not header[0]


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def _is_split_decimal(cells: list[str]) -> bool:
    """Such as 1,05 and -0,5 in a single column. As pairs, they would equal 1,5 and 0,5."""
    return len(cells) == 2 and bool(re.fullmatch(r"-?\d+,0\d+|-0,\d*[1-9]\d*", ",".join(cells)))
