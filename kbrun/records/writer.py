"""Write a record as an event table or as COMTRADE, to overlay in another viewer."""

import csv
import re
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from kbrun.kb.diagnostics import InputError
from kbrun.kb.files import replacing
from kbrun.records.cells import FORMULA_STARTS
from kbrun.records.comtrade_samples import MISSING, binary_layout
from kbrun.records.record import Channel, Floats, Record
from kbrun.records.recording import usual_step
from kbrun.records.table_header import STATUS_UNIT, split_heading

BLOCK_CELLS = 1000  # few, since no other thread, such as a watch's, runs while a block is written
NUMBER = "%.9g"
EPOCH = datetime(1970, 1, 1)  # stands for the clock of a record that has none


def write(record: Record, path: str | Path) -> tuple[Path, ...]:
    """Write by the suffix: .csv, .cfg (with a .dat beside it) or .cff. Returns the files."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".cfg", ".cff"):
        hint = "end its name in .csv for a table, or in .cfg or .cff for COMTRADE"
        raise InputError("the format to write is not known", str(path), hint)
    data_path = path.with_suffix(".DAT" if path.suffix.isupper() else ".dat")
    files = (path, data_path) if suffix == ".cfg" else (path,)
    for target in files:
        if target.exists() and any(own.exists() and target.samefile(own) for own in record.files):
            raise InputError("would overwrite the record that it is made from", str(target))
    if suffix == ".csv":
        _write_table(record, path)
    elif suffix == ".cff":
        _write_combined(record, path)
    else:
        config, data = _comtrade(record, "1999", "BINARY")  # what every viewer opens
        with replacing(path) as new_config, replacing(data_path) as new_data:
            new_config.write_bytes(config)
            new_data.write_bytes(data)
    return files


def _write_table(record: Record, path: Path) -> None:
    headings = [_heading(name, channel.unit) for name, channel in record.channels.items()]
    headings += [_heading(name, STATUS_UNIT) for name in record.status]
    columns = [channel.values for channel in record.channels.values()]
    columns += record.status.values()
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        if not "".join(headings).isascii():
            file.write("\ufeff")  # without it, Excel garbles the names
        table.writerow(["time [s]", *headings])
        block_rows = 1 + BLOCK_CELLS // (1 + len(columns))
        time, is_plain = np.round(record.time, 9), all(one.dtype != object for one in columns)
        line = ",".join(["%r", *[NUMBER] * len(columns)]) + table.dialect.lineterminator
        for first in range(0, len(time), block_rows):
            times, *values = (one[first : first + block_rows].tolist() for one in (time, *columns))
            rows = zip(times, *values, strict=True)
            if is_plain:  # three times as fast
                file.write("".join(map(line.__mod__, rows)).replace("nan", ""))
            else:
                table.writerows([moment, *map(_cell, row)] for moment, *row in rows)


def _heading(name: str, unit: str) -> str:
    return _as_text(f"{name} [{unit}]" if unit or split_heading(name)[1] else name)


def _as_text(text: str) -> str:
    return f"'{text}" if text.lstrip(" ").startswith(FORMULA_STARTS) else text


def _cell(value: float | str | None) -> str:
    if value is None or value != value:
        return ""
    return _as_text(value) if isinstance(value, str) else NUMBER % value


def _write_combined(record: Record, path: Path) -> None:
    config, data = _comtrade(record, "2013", "BINARY32")
    sections = [b"CFG ---\r\n" + config, b"INF ---\r\n\r\n", b"HDR ---\r\n\r\n"]
    sections.append(b"DAT BINARY32: %d ---\r\n" % len(data) + data)
    with replacing(path) as scratch:
        scratch.write_bytes(b"".join(b"--- file type: " + section for section in sections))


def _comtrade(record: Record, revision: str, data_format: str) -> tuple[bytes, bytes]:
    analog = {name: channel for name, channel in record.channels.items() if not channel.is_text}
    status = {**_word_bits(record), **record.status}
    table = np.zeros(len(record.time), binary_layout(data_format, len(analog), len(status)))
    time = record.time - record.time[0]
    multiplier = max(1, int(np.ceil(time[-1] * 1e6 / (2**31 - 1))))
    table["number"] = np.arange(1, len(time) + 1)
    table["stamp"] = np.round(time * 1e6 / multiplier)
    lines = [
        f"{_field(Path(record.name).stem)},kbrun,{revision}",
        f"{len(analog) + len(status)},{len(analog)}A,{len(status)}D",
    ]
    for index, (name, channel) in enumerate(analog.items()):
        table["analog"][:, index], scaling = _quantised(channel, int(MISSING[data_format]))
        lines.append(f"{index + 1},{_field(name)},,,{_field(channel.unit)},{scaling},1,1,P")
    for index, (name, bit) in enumerate(status.items()):
        table["status"][:, index // 8] |= (bit == 1).astype(np.uint8) << index % 8
        lines.append(f"{index + 1},{_field(name)},,,0")
    start = (record.start or EPOCH) + timedelta(seconds=float(record.time[0]))
    clock = f"{start:%d/%m/%Y,%H:%M:%S.%f}"
    lines += [f"{record.frequency or 0:g}", *_rates(time), clock, clock, data_format]
    lines.append(str(multiplier))
    if revision == "2013":
        zone = f"{start:%z}"
        code = f"{zone[:3]}h{zone[3:5]}" if zone else "0"
        lines += [f"{code},{code}", "0,0"]
    return "".join(f"{line}\r\n" for line in lines).encode(), table.tobytes()


def _word_bits(record: Record) -> dict[str, Floats]:
    """COMTRADE holds no words, so each word of a column becomes a bit: "mode=auto"."""
    return {
        f"{name}={word}": (channel.values == word).astype(np.float64)
        for name, channel in record.channels.items()
        if channel.is_text
        for word in sorted(set(filter(None, channel.values)))
    }


def _quantised(channel: Channel, missing: int) -> tuple[Floats, str]:
    """The stored numbers, and the CFG's multiplier, offset, skew and range for them."""
    values = np.asarray(channel.values, dtype=np.float64)
    known = np.isfinite(values)
    low, high = (values[known].min(), values[known].max()) if known.any() else (0.0, 0.0)
    limit = -missing - 1
    offset, scale = float(low / 2 + high / 2), float(high / 2 - low / 2) / limit or 1.0
    stored = np.clip(np.round((values - offset) / scale), -limit, limit)
    return np.where(known, stored, missing), f"{scale!r},{offset!r},0,{-limit},{limit}"


def _rates(time: Floats) -> list[str]:
    if usual_step(time) and np.abs(time - np.linspace(0, time[-1], len(time))).max() < 1e-6:
        return ["1", f"{(len(time) - 1) / time[-1]:.10g},{len(time)}"]
    return ["0", f"0,{len(time)}"]


def _field(text: str) -> str:
    return re.sub(r"[,\x00-\x1f\x85\u2028\u2029]", " ", text).strip()
