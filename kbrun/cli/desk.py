"""What the console has open: knowledge, an event, and a place in it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from kbrun.engine import typed
from kbrun.engine.history import History
from kbrun.engine.knowledge import KnowledgeBase
from kbrun.kb.diagnostics import InputError
from kbrun.live.journal import Entry, Journal
from kbrun.records.record import Record

Reader = Callable[[Path, Path | None], Record]  # an event, and its map


@dataclass
class Desk:
    """A change that fails leaves all as it was."""

    read: Reader
    map: Path | None = None  # for events that are opened without one
    loaded: KnowledgeBase | None = None
    kb_was_chosen: bool = False  # else a saved event brings its own
    opened: History | None = None
    now: float | None = None  # None: the whole event
    element: str | None = None
    journal: Journal | None = None
    saved: list[Entry] = field(default_factory=list)  # the journal's events, as last listed
    entries: list[typed.Entry] = field(default_factory=list)  # where the event was typed in

    @property
    def kb(self) -> KnowledgeBase:
        if self.loaded is None:
            raise InputError("no knowledge base is loaded", help="type 'kb line', for example")
        return self.loaded

    @property
    def history(self) -> History:
        if self.opened is None:
            raise InputError("no event is open", help="type 'open FILE', 'journal' or 'measure'")
        return self.opened

    @property
    def frame(self) -> float:
        """The frame to show: the last, while the whole event is in view."""
        return self.history.times[-1] if self.now is None else self.now

    @property
    def elements(self) -> list[str]:
        return [self.element] if self.element else list(self.history.program.targets)

    def open(self, record: Record, kb: KnowledgeBase) -> None:
        self.opened = History(kb, record)
        self.loaded, self.now, self.element, self.entries = kb, None, None, []

    def retune(self, kb: KnowledgeBase) -> None:
        """The same event and place, under other settings."""
        if self.opened:
            self.opened = History(kb, self.opened.record)
        self.loaded = kb

    def close(self) -> None:
        self.opened, self.now, self.element, self.entries = None, None, None, []

    def measure(self, entry: typed.Entry) -> None:
        entries = [*self.entries, entry]
        self.open(typed.typed_record(self.kb, entries), self.kb)
        self.entries = entries
