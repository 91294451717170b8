"""Read an event from whatever files it was recorded in."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kbrun.kb.diagnostics import InputError
from kbrun.records.columns import with_units
from kbrun.records.framing import FramedColumns, aligned, common_frames
from kbrun.records.quality import STATUS_NAMES
from kbrun.records.record import Channel, Deferred, Floats, Record
from kbrun.records.recording import Column, Recording
from kbrun.records.table import read_table, reading
from kbrun.records.table_time import timed

if TYPE_CHECKING:  # maps need Pydantic, which a plain event table does not wait for
    from kbrun.records.channel_map import ChannelMap

PathName = str | PathLike[str]


def read(
    path: PathName | Sequence[PathName],
    map: "PathName | ChannelMap | None" = None,
    *,
    encoding: str | None = None,
    rate: float | str | None = None,
    frequency: float | str | None = None,
    nominal: str | None = None,
) -> Record:
    """One event, from one file or from several that are aligned by their clocks.

    `rate` is the frames per second of a table that lost them, `frequency` the nominal
    frequency, and `nominal` the line-to-line voltage ("110 kV") where no map gives one.
    """
    paths = [Path(path)] if isinstance(path, str | PathLike) else [Path(each) for each in path]
    if not paths:
        raise InputError("no file was given")
    channel_map, paths = _with_map(map, paths)
    recordings = [
        read_recording(each, channel_map, encoding=encoding, rate=rate, frequency=frequency)
        for each in paths
    ]
    recordings = aligned(recordings, channel_map.offsets if channel_map else {})
    first = recordings[0]
    record = Record(
        name=str(first.path),
        time=first.time,
        channels={},
        start=first.start,
        files=tuple(file for each in recordings for file in each.files),
        frequency=first.frequency,
        notes=tuple(f"{each.path.name}: {note}" for each in recordings for note in each.notes),
    )
    if channel_map is None and nominal is None and all(_is_ready(each) for each in recordings):
        return _with_columns(record, FramedColumns(recordings, common_frames(recordings, [])), [])
    from kbrun.records.assembly import assemble

    made = assemble(recordings, channel_map, option_in(nominal, "kV", "nominal"))
    notes = (*record.notes, *made.notes)
    record = replace(record, channels=made.channels, kinds=made.kinds, notes=notes, hint=made.hint)
    return _with_columns(record, made.columns, made.waveforms)


def read_recording(
    path: Path,
    channel_map: "ChannelMap | None" = None,
    *,
    encoding: str | None = None,
    rate: float | str | None = None,
    frequency: float | str | None = None,
) -> Recording:
    """One file, sample by sample. Of the map, only what tells how to read the file is used."""
    settings: dict[str, Any] = dict(channel_map) if channel_map else {}
    encoding = encoding or settings.get("encoding")
    units = settings.get("units")
    if _is_comtrade(path):
        from kbrun.records.comtrade_files import read_comtrade

        with reading(path):
            recording = read_comtrade(path, encoding)
        if units:
            recording = replace(recording, analog=with_units(recording.analog, units))
    else:
        table = read_table(path, encoding=encoding, sheet=settings.get("sheet"))
        if units:
            table = replace(table, columns=with_units(table.columns, units))
        rate = option_in(rate, "Hz", "rate") or settings.get("rate")
        recording = timed(table, path, settings.get("time"), rate)
    frequency = option_in(frequency, "Hz", "frequency") or settings.get("frequency")
    return replace(recording, frequency=frequency) if frequency else recording


def _is_comtrade(path: Path) -> bool:
    return path.suffix.lower() in (".cfg", ".cff", ".dat")


def option_in(value: float | str | None, unit: str, name: str) -> float | None:
    """An option's value in `unit`. An error names the option."""
    if value is None:
        return None
    from kbrun.records.channel_map import positive_quantity

    try:
        return positive_quantity(value, unit)
    except InputError as error:
        raise InputError.of(replace(problem, where=name) for problem in error.problems) from None


def _with_map(
    given: "PathName | ChannelMap | None", paths: list[Path]
) -> tuple["ChannelMap | None", list[Path]]:
    """The map, and the event's files with those that the map adds, each once."""
    channel_map, folders = None, [paths[0].parent]
    if isinstance(given, str | PathLike):
        from kbrun.records.channel_map import load_map

        channel_map = load_map(Path(given))
        folders.append(Path(given).parent)
    elif given is not None:
        channel_map = given
    for name in channel_map.files if channel_map else ():
        places = [folder / name for folder in folders]
        paths.append(next((place for place in places if place.exists()), places[0]))
    if len(paths) == 1:
        return channel_map, paths
    distinct: dict[Path, Path] = {}
    for path in paths:
        same = path.with_suffix("") if _is_comtrade(path) else path
        distinct.setdefault(same.resolve(), path)
    return channel_map, list(distinct.values())


def _is_ready(recording: Recording) -> bool:
    """Whether this is an event table whose columns are already the rules' channels."""
    signals = {column.name.rpartition(".")[2].lower() for column in recording.analog}
    is_named = any("." in column.name for column in recording.analog)
    return (
        is_named
        and "v" in signals
        and signals.isdisjoint(("va", "ia", "i_re", "i_real", "nominal", *STATUS_NAMES))
    )


def _with_columns(record: Record, columns: FramedColumns, waveforms: list[Recording]) -> Record:
    """Add the status bits, and every column but the raw waveforms, under their own names."""
    bits = {id(bit) for each in columns.recordings for bit in each.status}
    hidden = {id(column) for each in waveforms for column in each.analog}
    mapped = {name.casefold() for name in record.channels}
    status: Mapping[str, Floats] = Deferred(
        {
            name: partial(columns.values, column)
            for name, column in columns.named.items()
            if id(column) in bits
        }
    )
    plain: Any = Deferred(
        {
            name: partial(_channel, columns, column)
            for name, column in columns.named.items()
            if id(column) not in bits and id(column) not in hidden and name.casefold() not in mapped
        }
    )
    channels = ChainMap(dict(record.channels), plain) if record.channels else plain
    return replace(record, time=columns.frames, channels=channels, status=status)


def _channel(columns: FramedColumns, column: Column) -> Channel:
    return Channel(columns.values(column), column.unit)
