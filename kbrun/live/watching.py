"""One thread decides; another saves and journals, so that a slow disk delays no decision."""

import sys
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from math import inf
from queue import Empty, Queue
from threading import Event
from time import monotonic, sleep

from kbrun.kb.diagnostics import InputError
from kbrun.live.decider import Notice
from kbrun.live.journal import EVENT, NOTE, Entry, Journal
from kbrun.live.link import Link
from kbrun.live.monitor import Monitor
from kbrun.live.wiring import Setup
from kbrun.records.writer import write

BEAT = 0.25  # seconds between batches while nothing happens
GATHER = 0.02  # seconds to wait for the other entries of the same frame
MAX_PENDING = 2000  # notices; past this the deciding thread waits for the disk


class Watch:
    def __init__(self, setup: Setup, link: Link, journal: Journal) -> None:
        self.setup, self.link, self.journal = setup, link, journal
        self.stop = Event()
        self._notices: Queue[Notice | None] = Queue(MAX_PENDING)
        self.monitor = Monitor(setup, self._notices.put)
        self._folder = f"{journal.path.stem}-events"

    def batches(self, duration: float | None = None) -> Generator[list[Entry], None, None]:
        """Entries, each after it is safe in the journal, until `stop` is set or the stream ends."""
        self.journal.add([])
        deadline = inf if duration is None else monotonic() + duration
        with ThreadPoolExecutor(1) as thread:
            deciding = thread.submit(self._follow)
            try:
                while not (deciding.done() and self._notices.empty()):
                    if monotonic() >= deadline:
                        self.stop.set()
                    entries = [one for notice in self._pending() for one in self._entries(notice)]
                    if entries:
                        self.journal.add(entries)
                    yield entries
            finally:
                self.stop.set()
                while not deciding.done():
                    self._pending()
            deciding.result()
        if not self.monitor.counts.decided:
            raise InputError(f"nothing was decided: {self.link.trouble}", self.setup.stream)

    def _follow(self) -> None:
        usual_interval = sys.getswitchinterval()  # the link changes it
        try:
            self.link.follow(self.monitor, self.stop)
            self.monitor.finish()
        finally:
            sys.setswitchinterval(usual_interval)
            self.stop.set()
            self._notices.put(None)  # wakes the other thread

    def _pending(self) -> list[Notice]:
        notices = []
        with suppress(Empty):
            notices.append(self._notices.get(timeout=BEAT))
            sleep(GATHER)
            notices += [self._notices.get_nowait() for _ in range(self._notices.qsize())]
        return [notice for notice in notices if notice]

    def _entries(self, notice: Notice) -> list[Entry]:
        kb = self.setup.kb
        entry = replace(
            notice.entry,
            event=notice.entry.event and f"{self._folder}/{notice.entry.event}",
            stream=self.setup.stream,
            kb=str(kb.path.resolve()),
            kb_hash=kb.hash,
            overrides=kb.overrides,
            trace=notice.change.trace.as_dict() if notice.change else None,
        )
        try:
            if notice.record:
                write(notice.record(), self.journal.file_of(entry))
        except InputError as error:  # the decision matters more than its frames
            note = Entry(NOTE, entry.clock, entry.time, text=f"warning: {error}")
            return [entry] * (entry.kind != EVENT) + self._entries(Notice(note))
        return [entry]
