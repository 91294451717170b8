"""The journal: an SQLite file of what `watch` decided and which events it saved."""

import json
import sqlite3
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from kbrun.kb.diagnostics import InputError

FORMAT = 1
APPLICATION = int.from_bytes(b"kbrn")  # tells our files from other programs' databases
DEFAULT_PATH = Path("kbrun-journal.sqlite")
NOTE, EVENT = "NOTE", "EVENT"  # kinds of entry, beside OST, OSB and UNAVAILABLE


@dataclass(frozen=True)
class Entry:
    """An output going on or off, a saved event, or a note on the stream."""

    kind: str
    clock: str = ""  # UTC, ISO 8601: the frame's time stamp, or the computer's for a note
    time: float | None = None  # seconds on the stream's axis, which saved events share
    element: str = ""
    on: bool | None = None
    source: str = ""
    rule: str = ""
    text: str = ""
    decision: str = ""  # of a saved event
    event: str = ""  # a saved event's file, relative to the journal's folder
    outputs: list[dict[str, Any]] = field(default_factory=list)  # of it, as `kbrun run` gives them
    stream: str = ""
    kb: str = ""  # the knowledge base's path
    kb_hash: str = ""
    overrides: dict[str, str] = field(default_factory=dict)
    trace: dict[str, Any] | None = None  # as `kbrun run --json --trace` gives it


_NAMES = [one.name for one in fields(Entry)]
_COLUMNS = ", ".join(f'"{name}"' for name in _NAMES)
_AS_JSON = ("outputs", "overrides", "trace")


def _row(entry: Entry) -> list[Any]:
    return [json.dumps(value) if n in _AS_JSON else value for n, value in vars(entry).items()]


def _entry(row: Iterable[Any]) -> Entry:
    values = dict(zip(_NAMES, row, strict=True))
    values |= {name: json.loads(values[name]) for name in _AS_JSON}
    values["on"] = None if values["on"] is None else bool(values["on"])
    return Entry(**values)


class Journal:
    """Each call opens the file anew, so any thread or process may use it while `watch` runs."""

    def __init__(self, path: Path = DEFAULT_PATH) -> None:
        self.path = path

    def entries(self, last: int | None = None, traces: bool = True) -> list[Entry]:
        """All entries or the latest few, oldest first. Traces are most of a journal's size."""
        limit = -1 if last is None else min(last, sys.maxsize)
        return self._select("ORDER BY number DESC LIMIT ?", limit, traces)[::-1]

    def events(self) -> list[Entry]:
        """The entries of saved events, oldest first."""
        return self._select("WHERE kind = ? ORDER BY number", EVENT)

    def file_of(self, entry: Entry) -> Path:
        """Where a saved event is."""
        return self.path.parent / entry.event

    def add(self, entries: Iterable[Entry]) -> None:
        """All of them or none; they are on the disk when this returns."""
        with self._opened("written") as database:
            database.execute("BEGIN IMMEDIATE")
            if not self._is_started(database):
                database.execute(f"CREATE TABLE entries (number INTEGER PRIMARY KEY, {_COLUMNS})")
                database.execute(f"PRAGMA application_id = {APPLICATION}")
                database.execute(f"PRAGMA user_version = {FORMAT}")
            blanks = ", ".join("?" * len(_NAMES))
            database.executemany(
                f"INSERT INTO entries ({_COLUMNS}) VALUES ({blanks})", map(_row, entries)
            )
            database.execute("COMMIT")

    def _select(self, clause: str, argument: object, traces: bool = True) -> list[Entry]:
        if not self.path.is_file():
            raise InputError("there is no such journal", str(self.path), "`kbrun watch` writes one")
        with self._opened("read") as database:
            if not self._is_started(database):
                return []
            columns = _COLUMNS if traces else _COLUMNS.replace('"trace"', "'null'")
            rows = database.execute(f"SELECT {columns} FROM entries {clause}", [argument])
            return [_entry(row) for row in rows.fetchall()]

    @contextmanager
    def _opened(self, purpose: str) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=30, isolation_level=None)) as database:
                yield database
        except (sqlite3.Error, OSError, json.JSONDecodeError) as error:
            raise InputError(f"the journal cannot be {purpose}: {error}", str(self.path)) from None

    def _is_started(self, database: sqlite3.Connection) -> bool:
        """False for an empty database; an error for anything but a journal that we can read."""
        application, version, tables = database.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if not tables:
            return False
        if application != APPLICATION:
            raise InputError("this database is not a kbrun journal", str(self.path))
        if version != FORMAT:
            message = f"this journal has format {version}, and this kbrun reads format {FORMAT}"
            raise InputError(message, str(self.path))
        return True
