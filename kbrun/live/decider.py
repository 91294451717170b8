"""Decide on an unbroken run of frames, and tell what changed and what is to be saved."""

import secrets
from collections.abc import Callable
from datetime import UTC, datetime
from math import nan
from typing import Any, NamedTuple

from kbrun.compiler.program import Row
from kbrun.engine.result import Change
from kbrun.engine.scanner import LONGEST_INTERVAL, Scanner
from kbrun.kb.diagnostics import InputError
from kbrun.kb.model import OSB, OST
from kbrun.live.journal import EVENT, NOTE, Entry
from kbrun.live.recorder import Recorder
from kbrun.live.wiring import Wiring
from kbrun.records.plausibility import check_element
from kbrun.records.record import Record


class Notice(NamedTuple):
    """An entry for the journal. The slow work that it needs is left to the journal's thread."""

    entry: Entry
    change: Change | None = None  # to trace
    record: Callable[[], Record] | None = None  # to save as `entry.event` first


Report = Callable[[Notice], None]


def clock_at(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds")


class Decider:
    """`zero` is the UTC second of time 0."""

    def __init__(self, wiring: Wiring, zero: int, report: Report) -> None:
        self.zero, self._report = zero, report
        self.scanner = Scanner(wiring.program, self._see_triggers)
        self.recorder = Recorder(wiring)
        self._is_triggered = False
        self._event = ""  # the file of the disturbance in hand
        self._is_worth_saving = self._is_trip_saved = False

    def step(self, time: float, signals: list[float]) -> None:
        scanner, recorder = self.scanner, self.recorder
        state = scanner.advance(time, recorder.wiring.row(signals))
        recorder.add(time, signals)
        if self._is_triggered or state.osb or scanner.changes:
            self._stir()
        if recorder.began is None:
            if scanner.gaps:
                scanner.forget_past()
        elif recorder.is_full(time):
            self._save(goes_on=True)
        elif recorder.is_quiet(time):
            if any(verdict.outputs for verdict in scanner.moment().verdicts.values()):
                recorder.stir(time)  # a rule still asks for the trip
            else:
                self.release("the disturbance is over")

    def lose_data(self) -> None:
        """The frames have stopped: end the disturbance as a record that dies would."""
        nothing = [nan] * len(self.recorder.wiring.channels)
        self.step(self.scanner.time + LONGEST_INTERVAL - 1e-3, nothing)
        self.release("the data was lost")
        # Timers and latches know nothing of what happened meanwhile, so they start anew.
        time, wiring = self.scanner.time, self.recorder.wiring
        self.scanner, self.recorder = Scanner(wiring.program, self._see_triggers), Recorder(wiring)
        self.scanner.time = time

    def release(self, reason: str) -> None:
        """Save the disturbance, and only then let go of its outputs."""
        self.finish()
        state = self.scanner.state
        for output, elements in ((OSB, state.osb), (OST, state.ost)):
            for element in elements:
                self._report(Notice(self.entry(output, element=element, on=False, text=reason)))
        self.scanner.reset_outputs()

    def finish(self) -> None:
        if self.recorder.began is not None:
            self._save(goes_on=False)

    def check_map(self, where: str) -> None:
        """Warn of swapped phases or a wrong nominal voltage in the frames so far."""
        channels = self.recorder.snapshot()().channels
        for element in self.scanner.program.targets:
            try:
                check_element(element, channels, where)
            except InputError as error:
                problem = error.problems[0]
                text = f"warning: {problem.message} ({problem.help})"
                self._report(Notice(self.entry(NOTE, text=text)))

    def entry(self, kind: str, time: float | None = None, **fields: Any) -> Entry:
        time = self.scanner.time if time is None else time
        return Entry(kind, clock_at(self.zero + time), time, **fields)

    def _see_triggers(self, facts: Row) -> None:
        self._is_triggered = True in facts

    def _stir(self) -> None:
        if self.recorder.began is None:
            self._name_event()
            self._is_worth_saving = True
        self.recorder.stir(self.scanner.time)
        for change in self.scanner.changes:
            self._report_change(change)
        self.scanner.changes.clear()

    def _report_change(self, change: Change) -> None:
        entry = self.entry(
            change.output,
            change.time,
            element=change.element,
            on=change.on,
            source=change.rule.source,
            rule=change.rule.name,
            text=change.rule.description if change.on else "",
            event=self._event,
        )
        # The frames behind a trip are saved at once, in case the process is killed.
        is_first_trip = change.output == OST and not self._is_trip_saved
        self._report(Notice(entry, change, self.recorder.snapshot() if is_first_trip else None))
        self._is_trip_saved |= is_first_trip
        self._is_worth_saving = True

    def _name_event(self) -> None:
        clock = datetime.fromtimestamp(self.zero + self.scanner.time, UTC)
        self._event = f"{clock:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}.csv"
        self._is_trip_saved = False

    def _save(self, goes_on: bool) -> None:
        if self._is_worth_saving:
            entry = self.entry(
                EVENT,
                decision=self.scanner.conclusion()[0],
                event=self._event,
                outputs=[vars(output).copy() for output in self.scanner.outputs],
                text="the disturbance goes on" * goes_on,
            )
            self._report(Notice(entry, record=self.recorder.snapshot()))
        self.recorder.cut(goes_on)
        if goes_on:  # an endless disturbance in which nothing changes must not fill the disk
            self._is_worth_saving = False
            self._name_event()
            self.scanner.forget_past()
