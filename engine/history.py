"""A replayed event that can be revisited: what the sources said, and any frame in full."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kbrun.compiler.program import Program, Row
from kbrun.compiler.votes import Votes
from kbrun.engine.binding import frames
from kbrun.engine.knowledge import KnowledgeBase
from kbrun.engine.merge import Verdict
from kbrun.engine.moment import Moment
from kbrun.engine.result import Gap, State
from kbrun.engine.scanner import Scanner
from kbrun.kb.diagnostics import InputError, did_you_mean
from kbrun.kb.model import Expression
from kbrun.records.record import Record

ROUNDING = 0.00051  # seconds; times are shown, and typed back, to the millisecond


class Stretch(NamedTuple):
    """Frames on which no source changed its vote."""

    start: float
    state: State
    votes: dict[str, Votes]
    verdicts: dict[str, Verdict]


class ObservedScanner(Scanner):
    """Calls `observe` after every frame, also the empty one that stands for a gap."""

    def __init__(
        self,
        program: Program,
        observe: Callable[["ObservedScanner"], object],
        watch: Callable[[Row], object] | None = None,
    ) -> None:
        super().__init__(program, watch)
        self._observe = observe
        self._seen: dict[str, Any] = {}
        self.memories = self._memories

    def advance(self, time: float, row: Row) -> State:
        state = super().advance(time, row)
        self._observe(self)
        return state

    def scan(self, record: Record, until: float = inf) -> None:
        for time, row in frames(self.program, record):
            self.advance(time, row)
            if time >= until:
                break

    def new_stretch(self) -> Stretch | None:
        """The stretch that starts on this frame, if one does."""
        tally = self._tally
        if tally.votes == self._seen:
            return None
        self._seen = tally.votes
        return Stretch(self.time, self.state, tally.votes, tally.verdicts)


class History:
    def __init__(self, kb: KnowledgeBase, record: Record) -> None:
        self.kb, self.record = kb, record
        self.program = kb.program(kb.elements_in(record))
        self.times: list[float] = []
        self.stretches: list[Stretch] = []
        scanner = ObservedScanner(self.program, self._note)
        scanner.scan(record)
        if not self.times:
            raise InputError("there are no frames to ask about", record.name)
        self.result = kb.result(scanner, record.name)
        self._gaps = scanner.gaps

    def frame_at(self, time: float) -> float:
        """The time of the frame that was in force at `time`."""
        first, last = self.times[0], self.times[-1]
        if not first - ROUNDING <= time <= last + ROUNDING:
            message = (
                f"{time:g} s is outside the event, which runs from {first:.3f} to {last:.3f} s"
            )
            raise InputError(message, self.record.name)
        after = bisect_right(self.times, time)
        near = [t for t in self.times[max(after - 1, 0) : after + 1] if abs(t - time) <= ROUNDING]
        return min(near, key=lambda t: abs(t - time)) if near else self.times[after - 1]

    def stretch_at(self, time: float) -> Stretch:
        return self.stretches[bisect_right(self.stretches, time, key=lambda one: one.start) - 1]

    def gaps_at(self, time: float) -> tuple[Gap, ...]:
        """Those that hold on one frame, also the ones too short to bear on the decision."""
        latest = {gap.element: gap for gap in self._gaps if gap.start <= time}
        gaps = (latest[element] for element in self.stretch_at(time).state.unavailable)
        # The engine empties a gap that held only while the record was starting.
        return tuple(replace(gap, end=None) if gap.end == gap.start else gap for gap in gaps)

    def moments(self, times: Collection[float]) -> dict[float, Moment]:
        """These frames in full, from one more replay."""
        kept: dict[float, Moment] = {}

        def keep(scanner: Scanner) -> None:
            if scanner.time in times:
                kept[scanner.time] = scanner.moment()

        ObservedScanner(self.program, keep).scan(self.record, max(times, default=-inf))
        return kept

    def moment(self, time: float) -> Moment:
        return self.moments({time})[time]

    def series(self, nodes: Sequence[Expression], element: str) -> NDArray[np.complex128]:
        """For each of these parts of the rules, its value on every frame."""
        rows: list[Row] = []
        if nodes:
            watched = [(node, element) for node in nodes]
            program = Program(self.kb.base, self.program.elements, watched)
            ObservedScanner(program, lambda _: None, rows.append).scan(self.record)
        return np.array(rows, complex).T

    def element(self, written: str) -> str:
        """An element that has outputs, as the knowledge base spells it."""
        targets = self.program.targets
        spellings = {name.casefold(): name for name in targets}
        if written.casefold() not in spellings:
            hint = did_you_mean(written, targets, cutoff=0)
            raise InputError(f"no rule blocks or trips an element '{written}'", help=hint)
        return written if written in targets else spellings[written.casefold()]

    def _note(self, scanner: ObservedScanner) -> None:
        self.times.append(scanner.time)
        if stretch := scanner.new_stretch():
            self.stretches.append(stretch)
