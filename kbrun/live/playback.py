"""A record as the frames that a PMU would send: one station for each element."""

import math
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kbrun.kb.diagnostics import InputError
from kbrun.kb.units import RADIAN, parse_unit
from kbrun.live.configuration import (
    FLOAT_ANALOGS,
    FLOAT_FREQUENCY,
    FLOAT_PHASORS,
    POLAR,
    AnalogChannel,
    Configuration,
    PhasorChannel,
    Station,
    encode,
)
from kbrun.live.frames import Frame, Kind
from kbrun.live.measurements import PER_UNIT
from kbrun.live.played import Played
from kbrun.records.cells import numbers_among_words
from kbrun.records.record import Channel, Floats, Record
from kbrun.records.recording import Column, usual_step
from kbrun.records.table_header import split_heading

TIME_BASE = 16_000_000  # the finest that holds whole microseconds
FORMAT = POLAR | FLOAT_PHASORS | FLOAT_ANALOGS | FLOAT_FREQUENCY
MAX_RATE = 2000  # frames per second
ABSENT_DATA = 0x8000  # a STAT word
FRAMES_AT_ONCE = 64


class Playback:
    def __init__(self, record: Record, id_code: int = 1) -> None:
        self.record, self.id_code = record, id_code
        rate = 1 / (usual_step(record.time) or 1)
        if rate > MAX_RATE:
            message = f"has {rate:.0f} samples/s, and at most {MAX_RATE} frames/s can be played"
            raise InputError(message, record.name, record.hint or "waveforms need a map (--map)")
        self._frequency = 50 if (record.frequency or round(rate)) % 50 == 0 else 60
        self._words: dict[str, list[str]] = {}
        self._columns: list[NDArray[Any]] = []  # in the order of a data frame's numbers
        stations = [
            self._station(name, number, signals, bits)
            for number, (name, (signals, bits)) in enumerate(_by_element(record).items(), 1)
        ]
        data_rate = round(rate) if rate >= 1 else -min(round(1 / rate), 0x7FFF)
        self.configuration = Configuration(TIME_BASE, tuple(stations), data_rate)
        self._numbers = struct.Struct(self.configuration.layout)
        for kind in (Kind.HEADER, Kind.CFG2, Kind.CFG3):
            self.answer(kind, 0.0)  # too large a record is refused now, and not when asked for

    def answer(self, kind: int, started: float) -> bytes:
        """The header or a configuration, for a playing that began at `started`."""
        if kind == Kind.HEADER:
            body = self._header(started).model_dump_json().encode()
        else:
            body = encode(kind, self.configuration)
        return Frame(kind, self.id_code, int(started), 0, body).encoded()

    def frames(self, started: float) -> Iterator[tuple[float, bytes]]:
        """Each data frame, with its time in the record."""
        zero = self._zero(started)
        for first in range(0, len(self.record.time), FRAMES_AT_ONCE):
            part = slice(first, first + FRAMES_AT_ONCE)
            rows = zip(*(column[part].tolist() for column in self._columns), strict=True)
            for time, row in zip(self.record.time[part].tolist(), rows, strict=True):
                second, fraction = divmod(round(time * TIME_BASE), TIME_BASE)
                body = self._numbers.pack(*row)
                yield time, Frame(Kind.DATA, self.id_code, zero + second, fraction, body).encoded()

    def _zero(self, started: float) -> int:
        return int(started) - math.floor(float(self.record.time[0]))

    def _header(self, started: float) -> Played:
        record = self.record
        return Played(
            kbrun_play=1,
            event=Path(record.name).name,
            started=started,
            zero=self._zero(started),
            end=round(float(record.time[-1]) * TIME_BASE) / TIME_BASE,
            kinds=dict(record.kinds),
            bases={name: one.base for name, one in record.channels.items() if one.base},
            words=self._words,
        )

    def _station(
        self, name: str, number: int, signals: dict[str, Channel], bits: dict[str, Floats]
    ) -> Station:
        phasors, polar = _take_phasors(signals)
        analogs = [
            AnalogChannel(f"{own} [{one.unit}]" if one.unit or split_heading(own)[1] else own)
            for own, one in signals.items()
        ]
        prefix = f"{name}." if name else ""
        numbers = [self._numbered(prefix + own, one) for own, one in signals.items()]
        is_absent = np.full(len(self.record.time), not bits)
        for column in (*polar, *numbers):
            is_absent &= np.isnan(column)
        floats = [*polar, *self._frequency_of(polar), *numbers]
        with np.errstate(over="ignore"):
            singles = [column.astype(np.float32) for column in floats]
        self._columns += [is_absent * ABSENT_DATA, *singles, *_words_of(list(bits.values()))]
        names = (*bits, *[""] * (-len(bits) % 16))
        return Station(name, number, FORMAT, phasors, tuple(analogs), names, self._frequency)

    def _numbered(self, name: str, channel: Channel) -> NDArray[Any]:
        """C37.118 has no text, so words go as their numbers in a list that the header gives."""
        if not channel.is_text:
            return np.abs(channel.values) if np.iscomplexobj(channel.values) else channel.values
        with suppress(InputError):
            return numbers_among_words(channel.values, name, "")
        self._words[name] = sorted(set(filter(None, channel.values)))
        numbers = {word: number for number, word in enumerate(self._words[name])}
        return np.array([numbers.get(word, np.nan) for word in channel.values], dtype=float)

    def _frequency_of(self, polar: list[Floats]) -> tuple[Floats, Floats]:
        """Frequency and its rate of change, from the angle of the station's first phasor."""
        time = self.record.time
        if not polar or len(time) < 2:
            return np.full(len(time), np.nan), np.full(len(time), np.nan)
        slip = _wrapped(np.diff(polar[1])) / np.diff(time) / math.tau
        slip = np.append(slip[0], slip)
        return self._frequency + slip, np.append(0, np.diff(slip) / np.diff(time))


def _by_element(record: Record) -> dict[str, tuple[dict[str, Channel], dict[str, Floats]]]:
    """Each station's signals and bits. Channels of no element go in a station with no name."""
    stations: dict[str, tuple[dict[str, Channel], dict[str, Floats]]] = {}
    for name in (*record.channels, *record.status):
        element, _, own = name.partition(".")
        if not (element and own) or element != element.strip() or own != own.strip():
            element, own = "", name
        signals, bits = stations.setdefault(element, ({}, {}))
        channel = record.channel(name)
        if name in record.channels or np.isnan(channel.values).any():  # a bit cannot be unknown
            signals[own] = channel
        else:
            bits[own] = channel.values
    return stations


def _take_phasors(signals: dict[str, Channel]) -> tuple[tuple[PhasorChannel, ...], list[Floats]]:
    """Take each voltage or current that has an angle out of `signals`."""
    phasors, columns = [], []
    spellings = {name.casefold(): name for name in signals}
    for name, size in list(signals.items()):
        angle_name = spellings.get(f"{name.casefold()}_angle", "")
        angle = signals.get(angle_name)
        if angle is None or size.is_text or angle.is_text or (size.values < 0).any():
            continue
        units = ("V", "A", "pu") if name[0] in "viVI" else ("V", "A")
        unit = next(filter(Column(name, size.values, size.unit).measures, units), None)
        if unit and Column(name, angle.values, angle.unit).measures("deg"):
            is_current = unit == "A" or (unit == "pu" and name[0] in "iI")
            phasors.append(PhasorChannel(name + PER_UNIT * (unit == "pu"), is_current))
            columns.append(size.values * size.factor_to(parse_unit(unit), name))
            columns.append(_wrapped(angle.values * angle.factor_to(RADIAN, name)))
            del signals[name], signals[angle_name]
    return tuple(phasors), columns


def _wrapped(radians: Floats) -> Floats:
    return np.asarray((radians + math.pi) % math.tau - math.pi)


def _words_of(bits: list[Floats]) -> Iterator[NDArray[np.uint16]]:
    for first in range(0, len(bits), 16):
        word = np.zeros(len(bits[0]), np.uint16)
        for number, bit in enumerate(bits[first : first + 16]):
            word |= (bit != 0).astype(np.uint16) << number
        yield word
