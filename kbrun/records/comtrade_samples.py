"""The DAT part of a COMTRADE record. Nothing is padded: a damaged file is refused."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kbrun.kb.diagnostics import InputError
from kbrun.records.comtrade_config import Config
from kbrun.records.record import Floats
from kbrun.records.recording import Column

BINARY_TYPES = {"BINARY": "<i2", "BINARY32": "<i4", "FLOAT32": "<f4"}
MISSING = {"ASCII": 99999, "BINARY": -(2**15), "BINARY32": -(2**31), "FLOAT32": -3.4028235e38}
MISSING_IN_1991_ASCII = 999999
NO_TIMESTAMP = 0xFFFFFFFF
PADDING = b"\x1a\x00\r\n "
BLOCK_BYTES = 1 << 20
CACHED_ROWS = 1024


@dataclass(frozen=True)
class Scaled(Column):
    """An analog channel, kept as stored until its values are wanted."""

    scale: float = 1.0
    offset: float = 0.0
    missing: float = np.nan

    @property
    def values(self) -> Floats:
        with np.errstate(all="ignore"):
            values: Floats = np.multiply(self.stored, self.scale, dtype=np.float64)
            if self.offset:
                values += self.offset
            unknown = self.stored == self.stored.dtype.type(self.missing)
        if self.stored.dtype.kind == "f":
            unknown |= np.isinf(values)
        if unknown.any():
            values[unknown] = np.nan
        return values


@dataclass(frozen=True)
class Bit(Column):
    """A status channel: one bit of each stored word."""

    bit: int = 0
    blank: NDArray[Any] | None = None  # words with the bit set where the field was empty

    @property
    def values(self) -> Floats:
        values: Floats = (self.stored >> self.bit & 1).astype(np.float64)
        if self.blank is not None:
            values[self.blank >> self.bit & 1 == 1] = np.nan
        return values


class Samples(NamedTuple):
    stamps: Floats  # NaN where there is none
    analog: tuple[Column, ...]
    status: tuple[Column, ...]
    rows: int  # in the file, which may be more than are declared


class _Rows(NamedTuple):
    stamps: Floats
    analog: NDArray[Any]  # row × channel
    status: NDArray[np.uint8]  # row × byte, the lowest bit first
    blank: NDArray[np.uint8] | None = None


def binary_layout(data_format: str, analog: int, status: int) -> np.dtype[Any]:
    return np.dtype(
        [
            ("number", "<u4"),
            ("stamp", "<u4"),
            ("analog", BINARY_TYPES[data_format], (analog,)),
            ("status", "u1", (2 * -(-status // 16),)),
        ]
    )


def parse_samples(data: bytes, config: Config, name: str, first_line: int = 1) -> Samples:
    is_ascii = config.format == "ASCII"
    rows = _ascii(data, config, name, first_line) if is_ascii else _binary(data, config, name)
    count = config.samples
    if len(rows.stamps) < count:
        raise _too_few(len(rows.stamps), config, name)
    missing = MISSING[config.format]
    if is_ascii and config.revision == "1991":
        missing = MISSING_IN_1991_ASCII
    analog = tuple(
        Scaled(stored=rows.analog[:count, index], missing=missing, **channel._asdict())
        for index, channel in enumerate(config.analog)
    )
    status = tuple(
        Bit(
            channel,
            rows.status[:count, index // 8],
            bit=index % 8,
            blank=None if rows.blank is None else rows.blank[:count, index // 8],
        )
        for index, channel in enumerate(config.status)
    )
    return Samples(rows.stamps[:count], analog, status, len(rows.stamps))


def _too_few(rows: int, config: Config, name: str) -> InputError:
    message = f"holds {rows} samples, but the CFG declares {config.samples}"
    return InputError(message, name, "the file is cut short or belongs to another CFG")


def _binary(data: bytes, config: Config, name: str) -> _Rows:
    layout = binary_layout(config.format, len(config.analog), len(config.status))
    count, spare = divmod(len(data), layout.itemsize)
    if count < config.samples:
        raise _too_few(count, config, name)
    table = np.frombuffer(data, layout, count)
    # Sample numbers count up, but for a restart here and there; shifted rows give noise.
    steps = np.diff(table["number"][: config.samples].copy())
    odd = np.flatnonzero(steps != 1)
    shifted = steps.any() and len(odd) > max(len(config.segments) - 1, len(steps) // 100)
    if shifted or (spare and data[-spare:].strip(PADDING)):
        sign = f"sample numbers jump after row {odd[0] + 1}" if shifted else f"{spare} bytes remain"
        message = f"does not divide into the CFG's rows of {layout.itemsize} bytes: {sign}"
        raise InputError(message, name, "the file is damaged or belongs to another CFG")
    stamps = table["stamp"].astype(np.float64)
    stamps[stamps == NO_TIMESTAMP] = np.nan
    return _Rows(stamps, _by_channel(table["analog"]), _by_channel(table["status"]))


def _by_channel(rows: NDArray[Any]) -> NDArray[Any]:
    """The same table with each channel's samples side by side, copied in cache-sized blocks."""
    copy = np.empty(rows.shape, rows.dtype, order="F")
    for first in range(0, len(rows), CACHED_ROWS):
        copy[first : first + CACHED_ROWS] = rows[first : first + CACHED_ROWS]
    return copy


def _ascii(data: bytes, config: Config, name: str, line: int) -> _Rows:
    analog_end = 2 + len(config.analog)
    width = analog_end + len(config.status)
    parts = []
    for block in _blocks(data):
        lines = block.decode("latin-1").splitlines()
        table = _load(lines, width, np.int32)
        if table is None:
            table = _any_numbers(block, width)
        if table is None:
            raise _bad_line(lines, line, data, config, name)
        bits = table[:, analog_end:]
        unknown = (bits != 0) & (bits != 1)
        packed = (np.packbits(flags, axis=1, bitorder="little") for flags in (bits == 1, unknown))
        stamps = table[:, 1].astype(np.float64)
        parts.append((stamps, *map(_by_channel, (table[:, 2:analog_end], *packed))))
        line += len(lines)
    if not parts:
        raise _too_few(0, config, name)
    rows = _Rows(*map(np.concatenate, zip(*parts, strict=True)))
    return rows if rows.blank is not None and rows.blank.any() else rows._replace(blank=None)


def _blocks(data: bytes) -> Iterator[bytes]:
    start = 3 if data.startswith(b"\xef\xbb\xbf") else 0
    while start < len(data):
        end = data.find(b"\n", start + BLOCK_BYTES) + 1 or len(data)
        block = data[start:end] if end < len(data) else data[start:].rstrip(PADDING)
        if block.strip():
            yield block
        start = end


def _any_numbers(block: bytes, width: int) -> NDArray[Any] | None:
    """The slower way, for fractions, blank fields, blank lines and a comma that ends each line."""
    lines = []
    for line in block.decode("latin-1").splitlines():
        if line.strip(", \t"):
            if line.count(",") == width:
                line = line.rstrip().removesuffix(",")
            if " " in line:
                line = ",".join([cell.strip() for cell in line.split(",")])
            lines.append(f",{line},".replace(",,", ",nan,").replace(",,", ",nan,")[1:-1])
    return _load(lines, width, np.float64) if lines else np.empty((0, width))


def _load(lines: list[str], width: int, kind: type) -> NDArray[Any] | None:
    try:
        with warnings.catch_warnings(action="error"):  # older NumPy only warns as it cuts fractions
            table: NDArray[Any] = np.loadtxt(lines, kind, delimiter=",", comments=None, ndmin=2)
    except (ValueError, Warning):
        return None
    return table if table.shape[1] == width else None


def _bad_line(lines: list[str], first: int, data: bytes, config: Config, name: str) -> InputError:
    width = 2 + len(config.analog) + len(config.status)
    for number, line in enumerate(lines, first):
        if _any_numbers(line.encode("latin-1"), width) is not None:
            continue
        where, fields = f"{name}, line {number}", line.count(",") + 1
        if fields == width:
            return InputError(f"a field is not a number: '{line[:80]}'", where)
        whole = number - 1 - sum(not earlier.strip() for earlier in lines[: number - first])
        is_last = data.rstrip(PADDING).endswith(b"\n" + line.rstrip().encode("latin-1"))
        if fields < width and is_last and whole < config.samples:
            return _too_few(whole, config, name)
        hint = "the file is damaged, is not ASCII, or belongs to another CFG"
        return InputError(f"has {fields} fields, but the CFG makes {width}", where, hint)
    return InputError("is not a table of numbers", name)
