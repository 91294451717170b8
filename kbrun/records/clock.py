"""Dates and times of day, as relays, historians and spreadsheets spell them."""

import re
from datetime import datetime
from typing import NamedTuple

STAMP = re.compile(
    r"(?P<date>.*?)[\sT_,]*(?<![\d:+])(?:(?P<hours>\d{1,2}):)?(?P<minutes>\d{1,2})"
    r":(?P<seconds>\d{1,2}(?:[.,]\d*)?)\s*(?P<half>[AP]M)?\s*"
    r"(?P<zone>Z|UTC|GMT)?\s*(?P<offset>[-+]\d\d(?::?\d\d)?)?",
    re.IGNORECASE,
)
DATE = re.compile(r"\d{1,4}([-/. ])(\d{1,2}|[^\W\d]{3,9})\1\d{1,4}|[^\W\d]{3,9} \d{1,2},? \d{4}")
LONGEST_STAMP = 60


class Stamp(NamedTuple):
    date: str  # "" where there is none
    seconds: float  # since midnight
    offset: float | None  # seconds ahead of UTC


def parse_stamp(text: str) -> Stamp | None:
    match = STAMP.fullmatch(text) if ":" in text and len(text) <= LONGEST_STAMP else None
    if match is None:
        return None
    date, hours, minutes, seconds, half, zone, offset = match.groups()
    if date and not (DATE.fullmatch(date) or date.isdigit()):
        return None
    hour = int(hours or 0)
    if half:
        hour = hour % 12 + 12 * (half.upper() == "PM")
    ahead = 0.0 if zone else None
    if offset:
        ahead = int(offset[:3]) * 3600 + int(offset[0] + (offset[3:].lstrip(":") or "0")) * 60
    return Stamp(date, hour * 3600 + int(minutes) * 60 + float(seconds.replace(",", ".")), ahead)


def parse_date(text: str, day_first: bool) -> datetime | None:
    """Midnight of that day. `day_first` only settles dates that read both ways."""
    from dateutil.parser import parse

    try:
        return parse(text, dayfirst=day_first and not text[:4].isdigit(), ignoretz=True)
    except (ValueError, OverflowError):
        return None
