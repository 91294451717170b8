"""Any plain table (CSV, TSV, Excel or Parquet) as named columns with units."""

import csv
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

from kbrun.kb.diagnostics import InputError, did_you_mean
from kbrun.kb.encoding import encoding_of
from kbrun.records.cells import is_value
from kbrun.records.decimals import EXCEL
from kbrun.records.recording import MAX_BYTES
from kbrun.records.table_body import Body, Table, split_lines

EXCEL_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET_SUFFIXES = {".parquet", ".pq"}
HEAD_LINES = 100  # the header is looked for among these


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
            body = Body(list(islice(rows, HEAD_LINES)), str(path), text, EXCEL)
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
            encoding = encoding_of(raw.read(1 << 15))
    if encoding is None:
        hint = "records are COMTRADE, CSV, TSV, Excel or Parquet files"
        raise InputError("this is not a text file", str(path), hint)
    try:
        # Below a plain head, a letter of another code page can only be in a remark or a word.
        encoding, errors = ("utf-8", "replace") if encoding == "ascii" else (encoding, "strict")
        with path.open(encoding=encoding, errors=errors) as file:
            head = [line.removeprefix("\ufeff") for line in islice(file, 3)]
            if not (head and head[0].startswith("time [s],")):  # an event table needs no search
                head += islice(file, HEAD_LINES - len(head))
            delimiter = _delimiter(head)
            body = Body(list(split_lines(head, delimiter)), str(path), text, delimiter)
            for lines in body.blocks(chain(head, file)):
                body.add_lines(lines)
    except (UnicodeError, LookupError, csv.Error) as error:
        hint = "if the code page is the cause, give it with --encoding"
        raise InputError(f"cannot be read as a table: {error}", str(path), hint) from None
    return body.table("text table")


def _delimiter(lines: list[str]) -> str:
    """The first separator that most lines hold. A comma may be a decimal mark, so it is late."""
    lines = [line.replace(",\t", ",") for line in lines if line.strip()]
    for delimiter in "\t;|,":
        holding = [number for number, line in enumerate(lines) if delimiter in line]
        if 2 * len(holding) > len(lines):
            above, first = (lines[number].split(",") for number in (holding[0] - 1, holding[0]))
            # Where the header has commas instead, it is only in the rows' words.
            is_in_words = holding[0] and len(above) == len(first) > 1 and any(map(is_value, first))
            return "," if is_in_words else delimiter
    if lines and len(cells := lines[-1].split()) > 1 and all(map(is_value, cells)):
        return " "
    return max(",;\t", key=lines[-1].count) if lines else ","
