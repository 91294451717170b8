"""Any plain table (CSV, TSV, Excel or Parquet) as named columns with units."""

import csv
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import chardet
import numpy as np
from numpy.typing import NDArray

from kbrun.kb.diagnostics import InputError, did_you_mean
from kbrun.records.cells import column_values, decimal_mark, is_value, plain_numbers, words
from kbrun.records.record import spelling
from kbrun.records.recording import Column
from kbrun.records.table_header import Header, find_header

EXCEL_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET_SUFFIXES = {".parquet", ".pq"}
MAX_BYTES = 2_000_000_000
MAX_COLUMNS = 20_000
HEAD_LINES = 100  # the header is looked for among these
BLOCK_CELLS = 100_000


@dataclass(frozen=True)
class Table:
    columns: tuple[Column, ...]
    format: str
    short_rows: tuple[int, ...] = ()  # had fewer cells than the header; the rest count as blank
    notes: tuple[str, ...] = ()

    def find(self, name: str) -> Column | None:
        """The column of this name, in any letter case."""
        wanted = spelling(name)
        return next((column for column in self.columns if spelling(column.name) == wanted), None)


def read_table(
    path: str | Path,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    text: Collection[str] = (),
) -> Table:
    """Columns of numbers or of words. Those named in `text` (lower case) stay words."""
    path = Path(path)
    with reading(path):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"is larger than the limit of {MAX_BYTES / 1e6:g} MB", str(path))
        if path.suffix.lower() in PARQUET_SUFFIXES:
            from kbrun.records.table_binary import parquet_columns

            return Table(parquet_columns(path, text), "Parquet table")
        if path.suffix.lower() in EXCEL_SUFFIXES:
            from kbrun.records.table_binary import excel_rows

            rows = excel_rows(path, sheet)
            body = _Body(list(islice(rows, HEAD_LINES)), str(path), text, ".")
            for block in body.blocks(chain(body.head, rows)):
                body.add_rows(block)
            return body.table("Excel table")
        return _read_delimited(path, encoding, text)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the system's complaints about a file into bad input."""
    try:
        yield
    except OSError as error:
        hint = ""
        if isinstance(error, FileNotFoundError):
            hint = did_you_mean(path.name, (near.name for near in path.parent.glob("*")), 0.8)
        where = str(error.filename or path)
        raise InputError(f"cannot be read: {error.strerror or error}", where, hint) from None


def _read_delimited(path: Path, encoding: str | None, text: Collection[str]) -> Table:
    if encoding is None:
        with path.open("rb") as raw:
            encoding = chardet.detect(raw.read(1 << 15))["encoding"]
    if encoding is None:
        hint = "records are COMTRADE, CSV, TSV, Excel or Parquet files"
        raise InputError("this is not a text file", str(path), hint)
    try:
        with path.open(encoding="utf-8" if encoding == "ascii" else encoding) as file:
            head = [line.removeprefix("\ufeff") for line in islice(file, 3)]
            if not (head and head[0].startswith("time [s],")):  # an event table needs no search
                head += islice(file, HEAD_LINES - len(head))
            delimiter = _delimiter(head)
            usual = "," if delimiter == ";" else "."
            body = _Body(list(_split(head, delimiter)), str(path), text, usual)
            for lines in body.blocks(chain(head, file)):
                if not body.add_numbers(lines, delimiter):
                    body.add_rows(list(_split(lines, delimiter)))
    except (UnicodeError, LookupError, csv.Error) as error:
        hint = "if the code page is the cause, give it with --encoding"
        raise InputError(f"cannot be read as a table: {error}", str(path), hint) from None
    return body.table("text table")


def _delimiter(lines: list[str]) -> str:
    """The first separator that most lines hold. A comma may be a decimal mark, so it is late."""
    lines = [line for line in lines if line.strip()]
    for delimiter in "\t;|,":
        if 2 * sum(delimiter in line for line in lines) > len(lines):
            return delimiter
    if lines and len(cells := lines[-1].split()) > 1 and all(map(is_value, cells)):
        return " "
    return max(",;\t", key=lines[-1].count) if lines else ","


def _split(lines: list[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = [line.strip().replace(" [", "[") for line in lines]
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


class _Body:
    """Gathers the rows below the header, a block at a time, so that memory stays small."""

    def __init__(self, head: list[list[str]], name: str, text: Collection[str], usual: str) -> None:
        self.head = head
        self._name = name
        if max(map(len, head), default=0) > MAX_COLUMNS:
            raise InputError(f"has more than the limit of {MAX_COLUMNS} columns", name)
        if not any(cell.strip() for row in head for cell in row):
            raise InputError("is empty", name)
        self._header: Header = find_header([list(map(str.strip, row)) for row in head])
        self._width = len(self._header.headings)
        self._as_text = [heading.casefold() in text for heading, _ in self._header.headings]
        self._usual_decimal = usual
        self._decimal: str | None = None
        self._parts: list[Iterable[NDArray[Any]]] = []
        self._line = self._header.first_row
        self._count = 0
        self._short_rows: list[int] = []
        self._notes: list[str] = []

    def blocks(self, rows: Iterator[Any]) -> Iterator[list[Any]]:
        rows = islice(rows, self._header.first_row, None)
        while block := list(islice(rows, BLOCK_CELLS // self._width)):
            yield block
            self._line += len(block)

    def add_numbers(self, lines: list[str], delimiter: str) -> bool:
        """The quick way, which takes a block of plain numbers and nothing else."""
        if any(self._as_text) or self._decimal == ",":
            return False
        numbers = plain_numbers(lines, delimiter, self._width)
        if numbers is None:
            return False
        self._parts.append(_finite(numbers.T.copy()))
        self._count += len(numbers)
        return True

    def add_rows(self, rows: list[list[str]]) -> None:
        kept: list[list[str]] = []
        for line, row in enumerate(rows, self._line + 1):
            if self._is_data(row, line):
                if len(row) != self._width:
                    row = self._fitted(row, line, self._count + len(kept))
                kept.append(row)
        if not kept:
            return
        if self._decimal is None:
            sample = chain.from_iterable(kept[:: 1 + len(kept) * self._width // 2000])
            self._decimal = decimal_mark(map(str.strip, sample), self._usual_decimal)
        self._parts.append(
            [
                words(cells) if as_text else _finite(column_values(cells, self._decimal))
                for cells, as_text in zip(zip(*kept, strict=True), self._as_text, strict=True)
            ]
        )
        self._count += len(kept)

    def _is_data(self, row: list[str], line: int) -> bool:
        joined = "".join(row).strip()
        if not joined.strip("-") or list(map(str.strip, row[:3])) == self._header.cells[:3]:
            return False
        first = row[0].strip()
        is_remark = first.startswith("# ") or (joined == first and " " in first)
        if is_remark and self._width > 1 and not is_value(first):
            self._notes.append(f"line {line} is a remark, not data: '{first[:40]}'")
            return False
        return True

    def _fitted(self, row: list[str], line: int, index: int) -> list[str]:
        if "".join(row[self._width :]).strip():
            message = f"has {len(row)} cells, but the header has {self._width}"
            hint = "where commas part the cells, a decimal comma needs quotes around its number"
            raise InputError(message, f"{self._name}, line {line}", hint)
        if any(name for name, _ in self._header.headings[len(row) :]):
            self._short_rows.append(index)
        return (row + [""] * self._width)[: self._width]

    def table(self, kind: str) -> Table:
        if not self._count:
            raise InputError("has a header but no rows", self._name)
        columns = []
        for index, ((name, unit), parts) in enumerate(
            zip(self._header.headings, zip(*self._parts, strict=True), strict=True), 1
        ):
            values = parts[0] if len(parts) == 1 else _joined(parts)
            if name or values.dtype == object or not np.isnan(values).all():
                columns.append(Column(name or f"column {index}", values, unit))
        return Table(tuple(columns), kind, tuple(self._short_rows), tuple(self._notes[:3]))


def _finite(values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype != object:
        values[np.isinf(values)] = np.nan
    return values


def _joined(parts: tuple[NDArray[Any], ...]) -> NDArray[Any]:
    if any(part.dtype == object for part in parts):
        parts = tuple(
            part if part.dtype == object else words(f"{value:.15g}" for value in part)
            for part in parts
        )
    return np.concatenate(parts)
