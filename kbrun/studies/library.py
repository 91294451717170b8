"""Labelled events: folders of records, each with a `labels.csv`."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from kbrun.kb.diagnostics import InputError, did_you_mean
from kbrun.kb.model import STABLE, UNSTABLE
from kbrun.kb.units import SECOND
from kbrun.records.cells import numbers_among_words
from kbrun.records.record import Channel, Record
from kbrun.records.recording import Column
from kbrun.records.table import read_table
from kbrun.records.table_body import Table
from kbrun.studies.replay import EVENT_SUFFIXES, Reader, event_files

LABELS = "labels"
TIMES = ("t_fault", "t_clear", "t_clear2", "t_180", "t_slip")
GRACE = 0.1  # seconds after the last clearing, for a slip that came during the fault


@dataclass(frozen=True)
class LabelledEvent:
    path: Path
    unstable: bool
    family: str  # variants of one case share it, and are never split between training and test
    t_fault: float | None = None
    t_clear: float | None = None
    t_clear2: float | None = None
    t_180: float | None = None
    t_slip: float | None = None
    details: Mapping[str, object] = field(default_factory=dict, compare=False, repr=False)

    def __fspath__(self) -> str:
        return str(self.path)

    def record(self, read: Reader) -> Record:
        """Refused if a labelled time lies far outside it, since no trip could then be late."""
        record = read(self.path)
        first, last = record.time[[0, -1]]
        for name in TIMES:
            time = getattr(self, name)
            if time is not None and not 2 * first - last <= time <= 2 * last - first:
                message = f"its {name} is {time:g} s, but it runs from {first:g} to {last:g} s"
                hint = f"give times on its own axis, or head the labels' column '{name} [ms]'"
                raise InputError(message, str(self.path), hint)
        return record

    @property
    def label(self) -> str:
        return UNSTABLE if self.unstable else STABLE

    @property
    def last_clearing(self) -> float | None:
        return self.t_clear if self.t_clear2 is None else self.t_clear2

    @property
    def deadline(self) -> float:
        """A later trip is a miss. With no time of slip, none is late."""
        if self.t_slip is None:
            return math.inf
        if self.last_clearing is None:
            return self.t_slip
        return max(self.t_slip, self.last_clearing + GRACE)


def read_library(paths: Sequence[Path]) -> list[LabelledEvent]:
    """The events of these folders, label files, or single events beside one; each once."""
    labelled = cache(_read_labels)
    events: dict[Path, LabelledEvent] = {}
    for path in paths:
        if path.is_dir():
            events |= labelled(_labels_in(path))
            continue
        for file in event_files([path]):
            if not file.exists():
                raise InputError("there is no such folder or file", str(file))
            if file.stem.casefold().startswith(LABELS):
                events |= labelled(file)
            elif event := labelled(_labels_in(file.parent)).get(file.resolve()):
                events[file.resolve()] = event
            else:
                raise InputError(f"this event is not in {LABELS}.csv", str(file))
    return list(events.values())


def is_plain_table(path: Path) -> bool:
    """Whether this is a file of labelled rows, and no list of labelled events."""
    return path.is_file() and not path.stem.casefold().startswith(LABELS)


def _labels_in(folder: Path) -> Path:
    for suffix in (".csv", ".tsv", ".xlsx"):
        for path in folder.iterdir():
            if path.name.casefold() == LABELS + suffix:
                return path
    hint = "it needs the columns file and label (stable or unstable)"
    raise InputError(f"this folder has no {LABELS}.csv", str(folder), hint)


def _read_labels(path: Path) -> dict[Path, LabelledEvent]:
    events: dict[Path, LabelledEvent] = {}
    for event in _rows(path):
        if events.setdefault(event.path.resolve(), event) != event:
            raise InputError(f"'{event.path.name}' is listed twice, differently", str(path))
    return events


def _rows(path: Path) -> Iterator[LabelledEvent]:
    table = read_table(path, text=("file", "label", "family"))
    files, labels = (_required(table, name, path).values for name in ("file", "label"))
    families = table.find("family")
    times = {name: _seconds(column, path) for name in TIMES if (column := table.find(name))}
    details = {column.name: column.values.tolist() for column in table.columns}
    spellings = _spellings(path.parent)
    for row, (name, label) in enumerate(zip(files, labels, strict=True)):
        where = f"{path}, data row {row + 1}"
        if name is None:
            raise InputError("this row names no file", where)
        file = path.parent / name.replace("\\", "/")
        if not file.is_file():
            file = spellings.get(name.casefold(), file)
        if not file.is_file():
            hint = did_you_mean(name, (one.name for one in spellings.values()), 0.8)
            raise InputError(f"there is no file '{name}'", where, hint)
        if (label or "").casefold() not in (STABLE, UNSTABLE):
            message = f"the label of '{name}' is '{label or ''}'"
            raise InputError(message, where, f"write {STABLE} or {UNSTABLE}")
        event = LabelledEvent(
            file,
            label.casefold() == UNSTABLE,
            (families and families.values[row]) or str(file),
            details={name: values[row] for name, values in details.items()},
            **{name: values[row] for name, values in times.items()},
        )
        if event.t_slip is not None and not event.unstable:
            raise InputError(f"'{name}' is labelled {STABLE}, but has a t_slip", where)
        yield event


def _spellings(folder: Path) -> dict[str, Path]:
    """People type a file's name in any letter case, and leave its suffix out."""
    files = sorted(one for one in folder.iterdir() if one.suffix.lower() in EVENT_SUFFIXES)
    return {name.casefold(): one for one in files for name in (one.stem, one.name)}


def _required(table: Table, name: str, path: Path) -> Column:
    column = table.find(name)
    if column is None:
        headings = [one.name for one in table.columns]
        hint = did_you_mean(name, headings) or f"its columns: {', '.join(headings[:12])}"
        raise InputError(f"there is no column '{name}'", str(path), hint)
    return column


def _seconds(column: Column, path: Path) -> list[float | None]:
    values = column.values
    if column.is_text:
        values = numbers_among_words(values, column.name, str(path))
    factor = Channel(values, column.unit or "s").factor_to(SECOND, column.name, str(path))
    return [None if math.isnan(value) else value for value in (values * factor).tolist()]
