"""The CFG part of a COMTRADE record (IEEE C37.111, revisions 1991, 1999 and 2013)."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

from kbrun.kb.diagnostics import InputError
from kbrun.records.clock import parse_date, parse_stamp

FORMATS = ("ASCII", "BINARY", "BINARY32", "FLOAT32")
MAX_SAMPLES = 2**32
LARGEST_NUMBER = 1e50


class Analog(NamedTuple):
    name: str
    phase: str
    circuit: str
    unit: str
    scale: float  # from the stored number to the primary value
    offset: float
    skew: float  # seconds
    primary: float | None


class Segment(NamedTuple):
    rate: float
    last_sample: int


@dataclass(frozen=True)
class Config:
    revision: str
    analog: list[Analog]
    status: list[str]
    frequency: float | None
    segments: list[Segment]  # empty where only the timestamps tell the time
    samples: int
    start: datetime | None
    trigger: float | None  # seconds after the start
    format: str
    tick: float  # seconds per unit of a timestamp


class _Lines:
    """The CFG's lines, one at a time, with errors that name the line."""

    def __init__(self, text: str, name: str) -> None:
        self._lines = re.split(r"\r\n|\r|\n", text.replace("\x1a", ""))
        self._name = name
        self._number = 0

    def take(self, what: str, fields: int = 1, optional: bool = False) -> list[str]:
        """The next line that is not blank, padded to `fields`."""
        while self._number < len(self._lines):
            self._number += 1
            if line := self._lines[self._number - 1].strip():
                cells = [cell.strip() for cell in line.split(",")]
                return cells + [""] * (fields - len(cells))
        if optional:
            return [""] * fields
        raise InputError(f"the CFG ends before {what}", self._name, "the file may be cut short")

    def ahead(self, count: int) -> list[str]:
        return [line for line in self._lines[self._number :] if line.strip()][:count]

    def number(self, text: str, what: str, default: float | None = None) -> float:
        if not text and default is not None:
            return default
        try:
            if abs(value := float(text)) < LARGEST_NUMBER:
                return value
        except ValueError:
            pass
        raise self.error(f"{what} should be a number, but is '{text[:40]}'")

    def count(self, text: str, what: str) -> int:
        value = self.number(text, what)
        if not (value.is_integer() and 0 <= value <= MAX_SAMPLES):
            raise self.error(f"{what} should be a whole number up to {MAX_SAMPLES}, not '{text}'")
        return int(value)

    def error(self, message: str, hint: str = "") -> InputError:
        return InputError(message, f"{self._name}, line {self._number}", hint)


def parse_config(text: str, name: str) -> Config:
    lines = _Lines(text, name)
    year = lines.take("the station's name", 3)[-1]
    revision = year if re.fullmatch(r"(19|20)\d\d", year) else "1991"
    analog_count, status_count = _counts(lines)
    analog = [_analog(lines, index) for index in range(1, analog_count + 1)]
    status = [_status(lines, index) for index in range(1, status_count + 1)]
    frequency = _frequency(lines)
    segments, samples = _segments(lines)
    first, trigger = lines.take("the start time", 2), lines.take("the trigger time", 2)
    data_format = lines.take("the data format")[0].upper()
    if data_format not in FORMATS:
        raise lines.error(f"unknown data format '{data_format}'", f"use {', '.join(FORMATS)}")
    multiplier = lines.number(lines.take("", optional=True)[0], "the time multiplier", 1) or 1
    in_nanoseconds = len(first[1].partition(".")[2]) > 6
    start, triggered = (_moment(cells, revision != "1991") for cells in (first, trigger))
    zone = _zone(lines.take("", optional=True)[0])
    return Config(
        revision=revision,
        analog=analog,
        status=status,
        frequency=frequency,
        segments=segments,
        samples=samples,
        start=start and start.replace(tzinfo=zone),
        trigger=(triggered - start).total_seconds() if start and triggered else None,
        format=data_format,
        tick=multiplier * (1e-9 if in_nanoseconds else 1e-6),
    )


def _counts(lines: _Lines) -> tuple[int, int]:
    line = ",".join(lines.take("the channel counts"))
    match = re.fullmatch(r"\d*,(?:(\d{1,6}) ?A)?,?(?:(\d{1,6}) ?D)?,*", line, re.IGNORECASE)
    if match is None:
        raise lines.error(f"expected channel counts such as '8,6A,2D', but found '{line[:40]}'")
    return int(match[1] or 0), int(match[2] or 0)


def _analog(lines: _Lines, index: int) -> Analog:
    what = f"analog channel {index}"
    cells = lines.take(what, 13)
    if any(cells[13:]):
        hint = "a name may hold a comma, or the numbers decimal commas"
        raise lines.error(f"{what} has {len(cells)} fields, and COMTRADE has 13", hint)
    _, name, phase, circuit, unit, scale, offset, skew, _, _, primary, secondary, side = cells[:13]
    rated = lines.number(primary, f"the primary rating of {what}", 0)
    ratio = 1.0
    if side.upper() == "S":
        divisor = lines.number(secondary, f"the secondary rating of {what}", 0)
        if not (rated and divisor):
            raise lines.error(f"{what} holds secondary values, but no transformer ratio")
        ratio = rated / divisor
    return Analog(
        name or f"analog {index}",
        phase,
        circuit,
        unit,
        lines.number(scale, f"the multiplier of {what}") * ratio,
        lines.number(offset, f"the offset of {what}", 0) * ratio,
        lines.number(skew, f"the skew of {what}", 0) * 1e-6,
        rated or None,
    )


def _status(lines: _Lines, index: int) -> str:
    cells = lines.take(f"status channel {index}")
    if len(cells) < 2:
        raise lines.error(f"status channel {index} is missing", "check the counts in line 2")
    return cells[1] or f"status {index}"


def _frequency(lines: _Lines) -> float | None:
    if "," in "".join(lines.ahead(2)[1:]).strip(", "):
        following = lines.ahead(1)[0]
        if "," not in following:  # the line is blank, and the number of rates comes next
            return None
    cells = lines.take("the line frequency")
    if any(cells[1:]):
        raise lines.error("expected the line frequency", "check the channel counts in line 2")
    return lines.number(cells[0], "the line frequency", 0) or None


def _segments(lines: _Lines) -> tuple[list[Segment], int]:
    count = lines.count(lines.take("the number of sample rates")[0], "the number of sample rates")
    segments, samples = [], 0
    for _ in range(max(count, 1)):
        rate, last = lines.take("a sample rate", 2)[:2]
        segment = Segment(lines.number(rate, "the rate", 0), lines.count(last, "the last sample"))
        if 0 < segment.last_sample < samples:
            raise lines.error(f"this rate ends at sample {last}, before the rate above it does")
        if segment.last_sample > samples:
            segments.append(segment)
            samples = segment.last_sample
    if not samples:
        raise lines.error("the record declares no samples")
    return (segments if all(segment.rate > 0 for segment in segments) else []), samples


def _moment(cells: list[str], day_first: bool) -> datetime | None:
    day, stamp = parse_date(cells[0], day_first), parse_stamp(cells[1])
    if day is None or stamp is None or not 1900 < day.year < 3000:
        return None
    return day + timedelta(seconds=stamp.seconds)


def _zone(code: str) -> timezone | None:
    """A time code such as "+9" or "-5h30"."""
    match = re.fullmatch(r"([-+]?)(1?\d|0\d)(?:h([0-5]\d))?", code, re.IGNORECASE)
    if match is None:
        return None
    offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
    return timezone(-offset if match[1] == "-" else offset)
