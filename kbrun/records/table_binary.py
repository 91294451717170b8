"""Tables that are not text: Excel workbooks and Parquet files."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import fastexcel
import numpy as np
import polars as pl
from numpy.typing import NDArray

from kbrun.kb.diagnostics import InputError
from kbrun.records.cells import column_values, words
from kbrun.records.recording import Column
from kbrun.records.table_header import split_heading


def excel_rows(path: Path, sheet: str | None) -> Iterator[list[str]]:
    """The cells of the named sheet, or else of the longest."""
    try:
        book = fastexcel.read_excel(path)
        if sheet is not None and sheet not in book.sheet_names:
            hint = f"its sheets are {', '.join(book.sheet_names)}"
            raise InputError(f"has no sheet '{sheet}'", str(path), hint)
        sheets = (
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            for name in ([sheet] if sheet else book.sheet_names)
        )
        frame = max(sheets, key=lambda loaded: loaded.height).to_polars()
    except fastexcel.FastExcelError as error:
        raise _unreadable("a workbook", error, path) from None
    return map(list, frame.fill_null("").iter_rows())


def parquet_columns(path: Path, text: Collection[str]) -> tuple[Column, ...]:
    try:
        with path.open("rb") as file:
            frame = pl.read_parquet(file)
        headings = map(split_heading, frame.columns)
        columns = tuple(
            Column(name, _values(series, name.casefold() in text), unit)
            for (name, unit), series in zip(headings, frame, strict=True)
        )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise _unreadable("Parquet", error, path) from None
    if frame.is_empty():
        raise InputError("has no rows", str(path))
    return columns


def _values(series: pl.Series, as_text: bool) -> NDArray[Any]:
    if isinstance(series.dtype, pl.Duration):
        series = series.dt.total_nanoseconds() / 1e9
    if not as_text and (series.dtype.is_numeric() or series.dtype == pl.Boolean):
        numbers = series.cast(pl.Float64).to_numpy()
        return np.where(np.isfinite(numbers), numbers, np.nan)
    series = series.dt.to_string() if series.dtype.is_temporal() else series.cast(pl.String)
    cells = series.fill_null("").to_list()
    return words(cells) if as_text else column_values(cells, ".")


def _unreadable(kind: str, error: BaseException, path: Path) -> InputError:
    cause = str(error).partition("\n")[0]
    return InputError(f"cannot be read as {kind}: {cause}", str(path))
