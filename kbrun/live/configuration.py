"""The configuration frames CFG-2 and CFG-3, which say what a data frame holds."""

import math
import struct
from dataclasses import dataclass
from typing import Any, NamedTuple

from kbrun.kb.diagnostics import InputError
from kbrun.live.frames import Kind

POLAR, FLOAT_PHASORS, FLOAT_ANALOGS, FLOAT_FREQUENCY = 1, 2, 4, 8  # the bits of FORMAT
WHOLE, FIRST_FRAGMENT, LAST_FRAGMENT = 0, 1, 0xFFFF  # the index that begins a CFG-3 frame
MAX_BYTES = 1_000_000  # of a CFG-3 that comes in fragments
MAX_CHANNELS = 50_000
NAME_SIZE = 16  # in CFG-2
_CURRENT_IN_CFG3 = 8
_SITE = "fffcii"  # in CFG-3: latitude, longitude, elevation, class, window, group delay


class PhasorChannel(NamedTuple):
    name: str
    is_current: bool = False
    scale: float = 1.0
    shift: float = 0.0  # radians to take from the angle


class AnalogChannel(NamedTuple):
    name: str
    scale: float = 1.0
    offset: float = 0.0


@dataclass(frozen=True)
class Station:
    """One PMU of a stream."""

    name: str
    id_code: int
    format: int
    phasors: tuple[PhasorChannel, ...] = ()
    analogs: tuple[AnalogChannel, ...] = ()
    bits: tuple[str, ...] = ()  # 16 to a word, lowest bit first
    frequency: int = 60
    revision: int = 0

    @property
    def layout(self) -> str:
        """Its part of a data frame, as a `struct` format."""
        phasor = "ff" if self.format & FLOAT_PHASORS else "Hh" if self.format & POLAR else "hh"
        frequency = "ff" if self.format & FLOAT_FREQUENCY else "hh"
        analog = "f" if self.format & FLOAT_ANALOGS else "h"
        words = "H" * (len(self.bits) // 16)
        return f"H{phasor * len(self.phasors)}{frequency}{analog * len(self.analogs)}{words}"


@dataclass(frozen=True)
class Configuration:
    time_base: int
    stations: tuple[Station, ...]
    data_rate: int  # frames per second; if negative, seconds per frame

    @property
    def rate(self) -> float:
        return self.data_rate if self.data_rate >= 0 else -1 / self.data_rate

    @property
    def layout(self) -> str:
        return ">" + "".join(station.layout for station in self.stations)


class _Reader:
    def __init__(self, body: bytes, is_cfg3: bool) -> None:
        self.body, self.is_cfg3, self.position = body, is_cfg3, 0

    def take(self, layout: str) -> tuple[Any, ...]:
        values = struct.unpack_from(f">{layout}", self.body, self.position)
        self.position += struct.calcsize(f">{layout}")
        return values

    def name(self) -> str:
        size = self.take("B")[0] if self.is_cfg3 else NAME_SIZE
        text: str = self.take(f"{size}s")[0].partition(b"\0")[0].decode(errors="replace")
        return "".join(letter if letter.isprintable() else " " for letter in text).strip()

    def phasor(self, name: str, is_float: bool) -> PhasorChannel:
        if self.is_cfg3:
            kind, scale, shift = self.take("2xBxff")
            return PhasorChannel(name, bool(kind & _CURRENT_IN_CFG3), scale, shift)
        is_current, factor = divmod(self.take("I")[0], 1 << 24)
        return PhasorChannel(name, bool(is_current), 1.0 if is_float else factor * 1e-5)

    def analog(self, name: str) -> AnalogChannel:
        # The standard leaves the meaning of CFG-2's factor to the user, so it is not applied.
        return AnalogChannel(name, *self.take("ff" if self.is_cfg3 else "4x"))

    def station(self) -> Station:
        name = self.name()
        id_code, format, *counts, words = self.take("H16x4H" if self.is_cfg3 else "5H")
        phasor_names, analog_names, bits = (
            tuple(self.name() for _ in range(count)) for count in (*counts, 16 * words)
        )
        phasors = tuple(self.phasor(one, bool(format & FLOAT_PHASORS)) for one in phasor_names)
        analogs = tuple(map(self.analog, analog_names))
        self.take(f"{4 * words}x{_SITE * self.is_cfg3}")
        is_50_hertz, revision = self.take("HH")
        frequency = 50 if is_50_hertz & 1 else 60
        return Station(name, id_code, format & 15, phasors, analogs, bits, frequency, revision)


def parse(kind: int, body: bytes) -> Configuration:
    """From a CFG-2 body, or from CFG-3 bodies that `Fragments` has joined."""
    reader = _Reader(body, kind == Kind.CFG3)
    try:
        time_base, count = reader.take("IH")
        stations = tuple(reader.station() for _ in range(count))
        (data_rate,) = reader.take("h")
    except struct.error:
        raise InputError("the configuration frame is shorter than its counts need") from None
    if reader.position != len(body):
        raise InputError("the configuration frame is longer than its counts need")
    if not time_base & 0xFFFFFF or not stations:
        raise InputError("the configuration frame has no time base or no PMU")
    if sum(len(s.phasors) + len(s.analogs) + len(s.bits) + 2 for s in stations) > MAX_CHANNELS:
        raise InputError(f"the stream has more channels than the limit of {MAX_CHANNELS}")
    return Configuration(time_base & 0xFFFFFF, stations, data_rate)


class Fragments:
    """Joins the parts of a CFG-3."""

    def __init__(self) -> None:
        self._joined, self._count = bytearray(), 0

    def add(self, body: bytes) -> bytes | None:
        """The whole, once its last part has come."""
        index = int.from_bytes(body[:2])
        if index in (WHOLE, FIRST_FRAGMENT):
            self._joined, self._count = bytearray(), 0
        elif not self._count or index not in (self._count + 1, LAST_FRAGMENT):
            self._count = 0
            raise InputError("a fragment of the configuration is missing")
        if len(self._joined) + len(body) > MAX_BYTES:
            raise InputError(f"the configuration is larger than the limit of {MAX_BYTES} bytes")
        self._joined += body[2:]
        is_whole = index in (WHOLE, LAST_FRAGMENT)
        self._count = 0 if is_whole else self._count + 1
        return bytes(self._joined) if is_whole else None


def encode(kind: int, configuration: Configuration) -> bytes:
    """The body of a configuration frame."""
    is_cfg3 = kind == Kind.CFG3
    return b"".join(
        [
            WHOLE.to_bytes(2) * is_cfg3,
            struct.pack(">IH", configuration.time_base, len(configuration.stations)),
            *(_encoded_station(station, is_cfg3) for station in configuration.stations),
            struct.pack(">h", configuration.data_rate),
        ]
    )


def _encoded_station(station: Station, is_cfg3: bool) -> bytes:
    def name(text: str) -> bytes:
        cut = text.encode()[: 255 if is_cfg3 else NAME_SIZE].decode(errors="ignore").encode()
        return bytes([len(cut)]) + cut if is_cfg3 else cut.ljust(NAME_SIZE)

    phasors, analogs, words = station.phasors, station.analogs, len(station.bits) // 16
    head = station.id_code, station.format, len(phasors), len(analogs), words
    parts = [name(station.name), struct.pack(">H16x4H" if is_cfg3 else ">5H", *head)]
    parts += map(name, [*(p.name for p in phasors), *(a.name for a in analogs), *station.bits])
    if is_cfg3:
        for one in phasors:
            parts.append(struct.pack(">2xBxff", _type_in_cfg3(one), one.scale, one.shift))
        parts += [struct.pack(">ff", one.scale, one.offset) for one in analogs]
    else:
        parts += [bytes([p.is_current]) + round(p.scale * 1e5).to_bytes(3) for p in phasors]
        parts += [b"\1\0\0\1"] * len(analogs)  # an RMS value, times 1
    parts += [b"\0\0\xff\xff"] * words  # normally off, and all valid
    if is_cfg3:
        parts.append(struct.pack(f">{_SITE}", math.inf, math.inf, math.inf, b"P", 0, 0))
    return b"".join([*parts, struct.pack(">HH", station.frequency == 50, station.revision)])


def _type_in_cfg3(phasor: PhasorChannel) -> int:
    phases = {"a": 4, "b": 5, "c": 6}
    return _CURRENT_IN_CFG3 * phasor.is_current | phases.get(phasor.name[1:2].lower(), 1)
