"""A table's rows, from its header down, gathered into columns."""

import csv
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kbrun.kb.diagnostics import InputError
from kbrun.records.cells import column_values, is_value, plain_numbers, words
from kbrun.records.decimals import DecimalMarks
from kbrun.records.record import spelling
from kbrun.records.recording import Column
from kbrun.records.table_header import Header, find_header

MAX_COLUMNS = 20_000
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


def split_lines(lines: list[str], delimiter: str) -> Any:
    if delimiter == " ":
        lines = [line.strip().replace(" [", "[") for line in lines]
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


class Body:
    """Gathers the rows below the header, a block at a time, so that memory stays small."""

    def __init__(
        self, head: list[list[str]], name: str, text: Collection[str], delimiter: str
    ) -> None:
        self.head = head
        self._name, self._delimiter = name, delimiter
        if max(map(len, head), default=0) > MAX_COLUMNS:
            raise InputError(f"has more than the limit of {MAX_COLUMNS} columns", name)
        if not any(cell.strip() for row in head for cell in row):
            raise InputError("is empty", name)
        self._header: Header = find_header([list(map(str.strip, row)) for row in head], text)
        self._width = len(self._header.headings)
        self._as_text = [heading.casefold() in text for heading, _ in self._header.headings]
        self._decimals = DecimalMarks([one for one, _ in self._header.headings], name, delimiter)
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

    def add_lines(self, lines: list[str]) -> None:
        is_plain = not any(self._as_text) and "," not in self._decimals.marks
        numbers = plain_numbers(lines, self._delimiter, self._width) if is_plain else None
        if numbers is None:
            if any("\ufffd" in line for line in lines):
                self._notes.append("some letters are garbled: give the code page with --encoding")
            self.add_rows(list(self._rows(lines)))
            return
        if any("." in line for line in lines):
            self._decimals.marks = ["."] * self._width
        self._parts.append(_finite(numbers.T.copy()))
        self._count += len(numbers)

    def _rows(self, lines: list[str]) -> Iterator[list[str]]:
        """A quoted cell may hold several lines, but not whole rows."""
        reader, line = split_lines(lines, self._delimiter), 0
        with suppress(csv.Error):  # a cell of endless length
            for row in reader:
                opening, *more = lines[line : reader.line_num]
                is_open = more and "".join([opening, *more]).count('"') % 2
                if is_open or any(map(self._is_like_a_row, more[:-1])):
                    break
                line = reader.line_num
                yield row
        if line < len(lines):
            where = f"{self._name}, line {self._line + line + 1}"
            raise InputError('a quote (") opens here, and is not closed in this row', where)

    def _is_like_a_row(self, line: str) -> bool:
        cells = line.split(self._delimiter)
        has_value = any(self._as_text) or any(is_value(cell.strip()) for cell in cells)
        return len(cells) >= self._width > 1 and has_value

    def add_rows(self, rows: list[list[str]]) -> None:
        kept: list[list[str]] = []
        for line, row in enumerate(rows, self._line + 1):
            if self._is_data(row, line):
                if len(row) != self._width:
                    row = self._fitted(row, line, self._count + len(kept))
                kept.append(row)
        if not kept:
            return
        columns = list(zip(*kept, strict=True))
        self._decimals.learn({n: cells for n, cells in enumerate(columns) if not self._as_text[n]})
        kinds = zip(columns, self._as_text, self._decimals.marks, strict=True)
        self._parts.append(
            [
                words(cells) if as_text else _finite(column_values(cells, mark or "."))
                for cells, as_text, mark in kinds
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
        return Table(
            tuple(columns), kind, tuple(self._short_rows), tuple(dict.fromkeys(self._notes))[:3]
        )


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
