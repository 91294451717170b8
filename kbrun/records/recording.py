"""One file's columns as they were recorded, before a map gives them meaning."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kbrun.kb.diagnostics import InputError
from kbrun.kb.units import Unit, parse_unit
from kbrun.records.record import Floats

MAX_BYTES = 2_000_000_000  # of a file
GAP_STEPS = 1.5  # a step this many times its neighbours is a gap


@dataclass(frozen=True)
class Column:
    """Numbers (NaN is unknown), complex RMS phasors, or words (None is unknown)."""

    name: str
    stored: NDArray[Any]
    unit: str = ""
    phase: str = ""
    circuit: str = ""
    skew: float = 0.0  # seconds by which this channel is sampled late
    primary: float | None = None  # the rated primary of its transformer

    @property
    def values(self) -> NDArray[Any]:
        return self.stored

    @property
    def is_text(self) -> bool:
        return bool(self.stored.dtype == object)

    def measures(self, unit: str) -> bool:
        """Whether the column's unit converts to `unit`."""
        given = known_unit(self.unit)
        return bool(self.unit and given and given.dimension == parse_unit(unit).dimension)


@dataclass(frozen=True)
class Recording:
    path: Path
    format: str  # in words, such as "COMTRADE 1999 BINARY"
    time: Floats  # seconds, one per row; may repeat or step back
    analog: tuple[Column, ...]
    status: tuple[Column, ...] = ()
    start: datetime | None = None  # the clock at time 0; it has a zone if the file gives one
    trigger: float | None = None
    frequency: float | None = None
    rates: tuple[float, ...] = ()  # as declared
    files: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()

    @cached_property
    def rows(self) -> NDArray[np.intp] | slice:
        """The rows whose times rise strictly. Of rows with one time, the last counts."""
        if (self.time[1:] > self.time[:-1]).all():
            return slice(None)
        earliest_after = np.minimum.accumulate(self.time[::-1])[::-1]
        return np.flatnonzero(np.append(self.time[:-1] < earliest_after[1:], True))

    @cached_property
    def step(self) -> float:
        """The usual time from one row to the next."""
        return usual_step(self.time[self.rows])

    def gaps(self) -> list[tuple[float, float]]:
        """The times of the samples on either side of each gap."""
        time = self.time[self.rows]
        steps = np.diff(time)
        if len(steps) < 3:
            return []
        near = np.pad(steps, 2, mode="reflect")
        before, after = np.minimum(near[:-4], near[1:-3]), np.minimum(near[3:-1], near[4:])
        found = np.flatnonzero(steps > GAP_STEPS * np.maximum(before, after))
        return list(zip(time[found].tolist(), time[found + 1].tolist(), strict=True))


def usual_step(time: Floats) -> float:
    steps = np.sort(np.diff(time))
    return float(steps[(len(steps) - 1) // 2]) if len(steps) else 0.0


def known_unit(text: str) -> Unit | None:
    try:
        return parse_unit(text)
    except InputError:
        return None
