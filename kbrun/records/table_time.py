"""Give a table its time axis, from seconds, date-time stamps or a frame rate."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kbrun.kb.diagnostics import InputError, did_you_mean
from kbrun.kb.units import SECOND
from kbrun.records.cells import numbers_among_words
from kbrun.records.clock import DATE, parse_date, parse_stamp
from kbrun.records.record import Channel, Floats
from kbrun.records.recording import Column, Recording, usual_step
from kbrun.records.table_body import Table
from kbrun.records.table_header import STATUS_UNIT

DAY = 86400
UNIX_TIMES = (6e8, 4e9)  # 1989 to 2096
TIME_NAME = re.compile(
    r"t|(date[ _/-]?)?time([ _]?stamp)?([ _]?\(?(utc|s)\)?)?|seconds|zeit|.*b:tnow"
)
ASK_FOR_RATE = 'give the frames per second with --rate, or as rate = "30 Hz" in a map'


class _Axis(NamedTuple):
    time: Floats
    start: datetime | None = None
    notes: tuple[str, ...] = ()


def timed(table: Table, path: Path, time_name: str | None, rate: float | None) -> Recording:
    name = str(path)
    column = _time_column(table, time_name, rate, name)
    date = _date_column(table, column)
    if column is None:
        assert rate is not None
        axis = _Axis(np.arange(len(table.columns[0].values)) / rate)
    elif _holds_stamps(column):
        axis = _from_stamps(column, date, name)
    else:
        axis = _from_numbers(column, name)
    rows, notes = _in_order(axis.time, name)
    time, start = _unrounded(_with_fractions(axis.time[rows], rate, name)), axis.start
    if start is not None:
        time, start = np.round(time - time[0], 9), start + timedelta(seconds=float(time[0]))
    if table.short_rows:
        notes.append(
            f"{len(table.short_rows)} row(s) have too few cells and count as unknown, "
            f"the first being data row {table.short_rows[0] + 1}"
        )
    if 2 * np.count_nonzero(np.diff(time) == 0) > len(time):
        notes.append("most times come several times over; the last row of each counts")
    signals = [
        _rows_of(signal, rows, table.short_rows)
        for signal in table.columns
        if signal is not column and signal is not date
    ]
    return Recording(
        path=path,
        format=table.format,
        time=time,
        analog=tuple(signal for signal in signals if signal.unit != STATUS_UNIT),
        status=tuple(replace(bit, unit="") for bit in signals if bit.unit == STATUS_UNIT),
        start=start,
        files=(path,),
        notes=(*table.notes, *axis.notes, *notes),
    )


def _rows_of(column: Column, rows: Any, unknown: tuple[int, ...]) -> Column:
    if unknown:
        column.stored[list(unknown)] = None if column.is_text else np.nan
    return column if isinstance(rows, slice) else replace(column, stored=column.stored[rows])


def _time_column(table: Table, wanted: str | None, rate: float | None, name: str) -> Column | None:
    if wanted is not None:
        if found := table.find(wanted):
            return found
        hint = did_you_mean(wanted, (column.name for column in table.columns), cutoff=0)
        raise InputError(f"there is no time column '{wanted}'", name, hint)
    for column in table.columns:
        if TIME_NAME.fullmatch(column.name.casefold()) and (
            not column.unit or column.is_text or column.measures("s") or column.name.lower() != "t"
        ):
            return column
    for column in table.columns[:3]:
        if _holds_stamps(column) or column.measures("s"):
            return column
    if rate is None and all(column.name.startswith("column ") for column in table.columns):
        return table.columns[0]
    if rate is None:
        hint = f"head one 'time [s]', name it with time = \"…\" in a map, or {ASK_FOR_RATE}"
        raise InputError("no column tells the time", name, hint)
    return None


def _first_word(column: Column) -> str:
    return next(filter(None, column.values), "") if column.is_text else ""


def _holds_stamps(column: Column) -> bool:
    return parse_stamp(_first_word(column)) is not None


def _date_column(table: Table, time: Column | None) -> Column | None:
    if time is None or not time.is_text:
        return None
    return next((near for near in table.columns[:4] if DATE.fullmatch(_first_word(near))), None)


def _from_numbers(column: Column, name: str) -> _Axis:
    time = (
        numbers_among_words(column.values, column.name, name) if column.is_text else column.values
    )
    notes: tuple[str, ...] = ()
    if column.unit:
        time = time * Channel(time, column.unit).factor_to(SECOND, column.name, name)
    else:
        known = np.unique(time[np.isfinite(time)])
        is_clock = len(known) and UNIX_TIMES[0] < known[0] < UNIX_TIMES[1]
        is_days = len(known) and 3e4 < known[0] < 7e4 and usual_step(known) < 1e-4
        if (usual_step(known) >= 1 and not is_clock) or is_days:
            hint = f"head it '{column.name} [ms]' or the like, or list it under [units] in a map"
            raise InputError(f"the time column '{column.name}' has no unit", name, hint)
        notes = (f"'{column.name}' has no unit and is read as seconds",)
    first = np.fmin.reduce(time)
    if UNIX_TIMES[0] < first < UNIX_TIMES[1]:
        return _Axis(np.round(time - int(first), 6), datetime.fromtimestamp(int(first), UTC), notes)
    return _Axis(time, None, notes)


def _from_stamps(column: Column, dates: Column | None, name: str) -> _Axis:
    seconds = np.full(len(column.values), np.nan)
    rows_by_date: dict[str, list[int]] = {}
    has_zone = False
    for row, cell in enumerate(column.values):
        if cell is None:
            continue
        if (stamp := parse_stamp(cell)) is None:
            message = f"'{column.name}' holds '{cell[:40]}' in data row {row + 1}, which is no time"
            raise InputError(message, name, "write times like 2024-03-01 12:00:00.020")
        seconds[row] = stamp.seconds - (stamp.offset or 0)
        has_zone |= stamp.offset is not None
        date = stamp.date or (dates.values[row] if dates else "")
        if date:
            rows_by_date.setdefault(date, []).append(row)
    if not rows_by_date:
        known = np.isfinite(seconds)
        seconds[known] = np.unwrap(seconds[known], period=DAY)  # past midnight
        return _Axis(seconds, datetime(1970, 1, 1, tzinfo=UTC if has_zone else None))
    days = _days(list(rows_by_date), name)
    for day, rows in zip(days, rows_by_date.values(), strict=True):
        seconds[rows] += (day - days[0]).days * DAY
    return _Axis(seconds, days[0].replace(tzinfo=UTC if has_zone else None), _doubts(rows_by_date))


def _days(dates: list[str], name: str) -> list[datetime]:
    """Day first or month first, whichever keeps the dates closer together."""
    readings = []
    for day_first in (True, False):
        days = [parse_date(date, day_first) for date in dates]
        if None in days:
            raise InputError(f"'{dates[days.index(None)]}' is not a date", name)
        readings.append([day for day in days if day])
    return min(readings, key=lambda days: max(days) - min(days))


def _doubts(rows_by_date: dict[str, list[int]]) -> tuple[str, ...]:
    date, *others = rows_by_date
    if others or "." in date or parse_date(date, True) == parse_date(date, False):
        return ()
    return (f"the date {date} is read with its day first",)


def _in_order(time: Floats, name: str) -> tuple[NDArray[np.intp] | slice, list[str]]:
    """The rows that have a time, the earliest first."""
    if np.isfinite(time[0]) and (time[1:] >= time[:-1]).all():
        return slice(None), []
    rows = np.flatnonzero(np.isfinite(time))
    if not len(rows):
        raise InputError("the time column is empty", name)
    notes = [f"{len(time) - len(rows)} row(s) have no time"] if len(rows) < len(time) else []
    steps = np.diff(time[rows])
    if (steps >= 0).all():
        return rows, notes
    if (steps <= 0).all():
        return rows[::-1], notes
    ordered = rows[np.argsort(time[rows], kind="stable")]
    back = np.argmin(steps)
    if -steps[back] > 0.25 * np.ptp(time[rows]) and np.mean(steps < 0) < 0.1:
        before, after = time[rows[back : back + 2]]
        message = f"time steps back by {before - after:g} s at data row {rows[back + 1] + 1}"
        raise InputError(message, name, "keep each run in a file of its own")
    return ordered, [*notes, "its rows were not in the order of time, and have been sorted"]


def _with_fractions(time: Floats, rate: float | None, name: str) -> Floats:
    """Restore times that a spreadsheet cut to whole seconds or tenths."""
    steps = np.diff(time)
    if len(time) < 3 or np.mean(steps == 0) < 0.3:
        return time
    resolution = steps[steps > 0].min() if steps.any() else 1.0
    if rate is None:
        if np.abs(time * 100 - np.round(time * 100)).max() > 1e-4:
            return time
        sharing = int(np.median(np.unique(time, return_counts=True)[1]))
        message = f"fractions of a second were lost: about {sharing} rows share each time"
        raise InputError(message, name, ASK_FOR_RATE)
    counted = np.arange(len(time)) / rate
    lag = time - counted
    if np.ptp(lag) > resolution + 1e-6:
        message = f"{len(time)} rows in {np.ptp(time):g} s do not fit {rate:g} frames per second"
        raise InputError(message, name, "the rate is another, or rows are missing")
    return np.asarray(counted + lag.max())


def _unrounded(time: Floats) -> Floats:
    """0.017, 0.033, 0.050 are sixtieths of a second, and rates of change need them exact."""
    step = usual_step(time)
    if not 0.004 <= step < 1 or np.abs(time * 1000 - np.round(time * 1000)).max() > 1e-3:
        return time
    steps = np.diff(time)
    rate = np.round(1 / steps[np.abs(steps - step) < 0.0015].mean())
    exact = np.round(time * rate) / rate
    return exact if np.ptp(exact - time) < 0.001 and abs(exact[0] - time[0]) < 0.001 else time
