"""Data frames: every value of every PMU, scaled, and unknown where its PMU disowns it."""

import struct
from cmath import rect
from collections import Counter
from collections.abc import Iterator
from math import isfinite, nan
from typing import NamedTuple

import numpy as np

from kbrun.live.configuration import FLOAT_FREQUENCY, FLOAT_PHASORS, POLAR, Configuration, Station
from kbrun.records.quality import DISTRUSTED_BITS
from kbrun.records.table_header import split_heading

CONFIGURATION_CHANGES = 0x0400  # a bit of the STAT word
MISSING_INTEGER = -0x8000
PER_UNIT = " [pu]"  # a phasor whose name ends so is not in volts or amperes


class Source(NamedTuple):
    """One channel of a stream, and where its number stands among a data frame's."""

    station: str
    name: str
    unit: str
    place: int
    scale: complex = 1.0
    offset: float = 0.0
    is_phasor: bool = False
    bit: int = 0  # its mask, for a bit of a digital word
    is_polar: bool = False
    angle_scale: float = 1.0
    is_named: bool = True  # by the configuration; frequency and its rate of change are not

    @property
    def full_name(self) -> str:
        return f"{self.station}.{self.name}" if self.station else self.name


def _sources(station: Station, name: str, place: int) -> Iterator[Source]:
    """`place` is that of the number after the station's STAT word."""
    for phasor in station.phasors:
        unit = "pu" if phasor.name.endswith(PER_UNIT) else "A" if phasor.is_current else "V"
        with np.errstate(all="ignore"):
            scale = complex(phasor.scale * np.exp(-1j * phasor.shift))
        yield Source(
            *(name, phasor.name.removesuffix(PER_UNIT), unit, place, scale),
            is_phasor=True,
            is_polar=bool(station.format & POLAR),
            angle_scale=1.0 if station.format & FLOAT_PHASORS else 1e-4,
        )
        place += 2
    is_float = station.format & FLOAT_FREQUENCY
    scale, offset = (1.0, 0) if is_float else (0.001, station.frequency)
    yield Source(name, "frequency", "Hz", place, scale, offset, is_named=False)
    yield Source(name, "rocof", "Hz/s", place + 1, 1.0 if is_float else 0.01, is_named=False)
    place += 2
    for analog in station.analogs:
        yield Source(name, *split_heading(analog.name), place, analog.scale, analog.offset)
        place += 1
    for number, bit in enumerate(station.bits):
        if bit:
            yield Source(name, bit, "", place + number // 16, bit=1 << number % 16)


class Decoder:
    """In plain Python: after the wait for a frame, each NumPy call starts with cold caches."""

    def __init__(self, configuration: Configuration) -> None:
        self._numbers = struct.Struct(configuration.layout)
        self.size = self._numbers.size
        self._by_status: dict[int, list[Source]] = {}  # by the place of their station's STAT word
        namesakes = Counter(station.name for station in configuration.stations)
        place = 0
        for station in configuration.stations:
            name = station.name + f"_{station.id_code}" * (namesakes[station.name] > 1)
            self._by_status[place] = list(_sources(station, name, place + 1))
            place += len(station.layout)
        self.sources = [source for own in self._by_status.values() for source in own]
        self._signed = [place for place, code in enumerate(configuration.layout[1:]) if code == "h"]

    def announces_change(self, body: bytes) -> bool:
        numbers = self._numbers.unpack(body)
        return any(numbers[place] & CONFIGURATION_CHANGES for place in self._by_status)

    def values(self, body: bytes) -> list[complex]:
        """One for each of `sources`, or NaN."""
        numbers = list(self._numbers.unpack(body))
        for place in self._signed:
            if numbers[place] == MISSING_INTEGER:
                numbers[place] = nan
        values: list[complex] = []
        for status, sources in self._by_status.items():
            if numbers[status] & DISTRUSTED_BITS:
                values += [nan] * len(sources)
                continue
            for _, _, _, place, scale, offset, is_phasor, bit, is_polar, angle_scale, _ in sources:
                value = numbers[place]
                if is_polar:
                    angle = numbers[place + 1] * angle_scale
                    value = rect(value, angle) if isfinite(angle) else nan
                elif is_phasor:
                    value = complex(value, numbers[place + 1])
                elif bit:
                    value = value & bit != 0
                values.append(value * scale + offset)
        return values
