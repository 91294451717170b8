"""Data frames: every value of every PMU, scaled, and unknown where its PMU disowns it."""

import struct
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kbrun.live.configuration import FLOAT_FREQUENCY, FLOAT_PHASORS, POLAR, Configuration, Station
from kbrun.records.quality import DISTRUSTED_BITS
from kbrun.records.table_header import split_heading

CONFIGURATION_CHANGES = 0x0400  # a bit of the STAT word
MISSING_INTEGER = -0x8000
PER_UNIT = " [pu]"  # a phasor whose name ends so is not in volts or amperes

Values = NDArray[np.complex128]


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
    """Decodes all of a frame in a few array operations, however many channels it has."""

    def __init__(self, configuration: Configuration) -> None:
        self._numbers = struct.Struct(configuration.layout)
        self.size = self._numbers.size
        self.sources: list[Source] = []
        self._status_places: list[int] = []
        owners: list[int] = []
        namesakes = Counter(station.name for station in configuration.stations)
        place = 0
        for station in configuration.stations:
            name = station.name + f"_{station.id_code}" * (namesakes[station.name] > 1)
            self.sources += _sources(station, name, place + 1)
            owners += [len(self._status_places)] * (len(self.sources) - len(owners))
            self._status_places.append(place)
            place += len(station.layout)
        self._owners = np.array(owners)
        self._signed = np.flatnonzero([code == "h" for code in configuration.layout[1:]])
        field = {
            name: np.array(values)
            for name, values in zip(Source._fields, zip(*self.sources, strict=True), strict=True)
        }
        self._places, self._scales, self._offsets = field["place"], field["scale"], field["offset"]
        self._polar = np.flatnonzero(field["is_polar"])
        self._turns = 1j * field["angle_scale"][self._polar]
        self._rectangular = np.flatnonzero(field["is_phasor"] & ~field["is_polar"])
        self._bits = np.flatnonzero(field["bit"])
        self._masks = field["bit"][self._bits]

    def announces_change(self, body: bytes) -> bool:
        numbers = self._numbers.unpack(body)
        return any(numbers[place] & CONFIGURATION_CHANGES for place in self._status_places)

    @np.errstate(all="ignore")
    def values(self, body: bytes) -> Values:
        """One for each of `sources`, or NaN."""
        unpacked = self._numbers.unpack(body)
        numbers = np.array(unpacked, dtype=np.float64)
        if len(self._signed):
            numbers[self._signed[numbers[self._signed] == MISSING_INTEGER]] = np.nan
        values: Values = numbers[self._places].astype(np.complex128)
        if len(polar := self._polar):
            values[polar] *= np.exp(numbers[self._places[polar] + 1] * self._turns)
        if len(rectangular := self._rectangular):
            values[rectangular] += 1j * numbers[self._places[rectangular] + 1]
        if len(bits := self._bits):
            values[bits] = values[bits].real.astype(np.int64) & self._masks != 0
        values *= self._scales
        values += self._offsets
        distrusted = [bool(unpacked[place] & DISTRUSTED_BITS) for place in self._status_places]
        if True in distrusted:
            values[np.array(distrusted)[self._owners]] = np.nan
        return values
