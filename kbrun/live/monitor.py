"""From a stream's data frames to decisions: their order in time, and when nothing is known."""

from dataclasses import dataclass
from time import time as wall_clock

from kbrun.engine.scanner import LONGEST_GAP, LONGEST_INTERVAL
from kbrun.kb.diagnostics import InputError
from kbrun.kb.model import UNAVAILABLE
from kbrun.live.configuration import Configuration
from kbrun.live.decider import Decider, Notice, Report, clock_at
from kbrun.live.frames import Frame
from kbrun.live.journal import NOTE, Entry
from kbrun.live.measurements import Decoder
from kbrun.live.played import Played
from kbrun.live.wiring import Setup, Wiring

LARGEST_LEAP = 1.0  # seconds; a stamp further ahead is believed only if the next one follows it
FRAMES_TO_CHECK_A_MAP = 50


@dataclass
class Counts:
    decided: int = 0
    lost: int = 0
    late: int = 0  # or repeated
    damaged: int = 0

    def __str__(self) -> str:
        return (
            f"{self.decided} frames: {self.lost} lost, {self.late} late or repeated, "
            f"{self.damaged} damaged"
        )


class Monitor:
    def __init__(self, setup: Setup, report: Report) -> None:
        self.setup, self._report = setup, report
        self.counts = Counts()
        self.decider: Decider | None = None
        self.silence = ""  # why no frames are being decided, if none are
        self.has_ended = False  # only a played event does
        self._tied: tuple[Configuration, Decoder, Wiring] | None = None
        self._played: Played | None = None
        self._unavailable: set[str] = set()  # as the journal has it; "" is the stream as a whole
        self._out_of_line: Frame | None = None
        self._is_lost = False

    def note(self, text: str) -> None:
        self._report(Notice(Entry(NOTE, clock_at(wall_clock()), text=text)))

    def configure(
        self, configuration: Configuration, decoder: Decoder, played: Played | None
    ) -> None:
        """A configuration that the rules cannot use is an error only at the start."""
        self._tied = self._out_of_line = None
        try:
            wiring = Wiring(self.setup, decoder.sources, played)
        except InputError as error:
            if not self.counts.decided:
                raise
            self.fall_silent(f"the new configuration does not fit: {error.problems[0].message}")
            return
        if self.decider:
            recorder = self.decider.recorder
            if played == self._played and wiring.is_like(recorder.wiring):
                recorder.wiring = wiring
            else:
                self._start_afresh("the configuration changed")
        self._tied, self._played = (configuration, decoder, wiring), played
        count, rate = len(configuration.stations), configuration.rate
        self.note(
            f"{count} PMU{'s' * (count > 1)} at {rate:g} frames/s"
            + (f", playing {played.event}" if played else "")
            + f"; watching {', '.join(wiring.program.targets)}"
        )
        if 0 < rate < 1 / LONGEST_INTERVAL:
            self.note("warning: a swing cannot be followed with fewer than 10 frames/s")

    def take(self, frame: Frame) -> bool:
        """Decide on a data frame that fits the configuration. False if it was of no use."""
        if self._tied is None:
            return False
        if self.decider is None:
            return self._decide(frame)
        step = self._time_of(frame) - self.decider.scanner.time
        if step > 0 and (step <= LARGEST_LEAP or self._played):
            self._out_of_line = None
            return self._decide(frame)
        if step <= 0 and not self._is_lost:
            self.counts.late += 1
            return False
        # One wild stamp must not make all later frames late, nor a frozen clock look alive.
        first, self._out_of_line = self._out_of_line, frame
        if first is None or not 0 < self._time_of(frame) - self._time_of(first) <= 10:
            return False
        if self._time_of(first) <= self.decider.scanner.time:
            self.note("the stream's clock stepped back")
            self._start_afresh("the stream's clock stepped back")
        self._out_of_line = None
        return self._decide(first) and self._decide(frame)

    def fall_silent(self, reason: str) -> None:
        """Nothing is known from now on. The rules wait, as the frames may only be delayed."""
        self.silence = self.silence or reason
        if self.decider:
            elements = list(self.decider.scanner.program.targets)
        else:
            elements = [] if self._unavailable else [""]
        for element in elements:
            self._mark(element, True, reason)

    def give_up(self, reason: str) -> None:
        """The silence has lasted: save the disturbance in hand, and release its outputs."""
        self.fall_silent(reason)
        if self.decider and not self._is_lost:
            self.decider.lose_data()
        self._is_lost = True

    def finish(self) -> None:
        if self.decider:
            self._mark_gaps(self.decider, shortest=-1.0)
            self.decider.finish()
        self.note(f"stopped after {self.counts}")

    def _time_of(self, frame: Frame) -> float:
        assert self._tied and self.decider
        base = self._tied[0].time_base
        return ((frame.second - self.decider.zero) * base + frame.fraction) / base

    def _decide(self, frame: Frame) -> bool:
        assert self._tied
        configuration, decoder, wiring = self._tied
        is_first = self.decider is None
        zero = self._played.zero if self._played else frame.second
        decider = self.decider = self.decider or Decider(wiring, zero, self._report)
        time = self._time_of(frame)
        step = 0.0 if is_first else time - decider.scanner.time
        self.counts.lost += max(0, round(step * configuration.rate) - 1)
        if step > LONGEST_GAP:
            self.fall_silent("frames are missing")
        try:
            decider.step(time, wiring.signals(decoder.values(frame.body)))
        except InputError as error:  # the evaluator cannot go on
            self._start_afresh(str(error))
            return False
        self.counts.decided += 1
        self.silence, self._is_lost = "", False
        if self._unavailable or decider.scanner.state.unavailable:
            self._mark_gaps(decider, LONGEST_GAP)
        if self._played:
            self.has_ended = time >= self._played.end
        elif self.counts.decided == FRAMES_TO_CHECK_A_MAP:
            decider.check_map(self.setup.stream)
        return True

    def _start_afresh(self, reason: str) -> None:
        self.fall_silent(reason)
        if self.decider:
            self.decider.release(reason)
        self.decider = None

    def _mark_gaps(self, decider: Decider, shortest: float) -> None:
        """As in a replay, a gap too short to hide a slip is not worth an entry."""
        scanner = decider.scanner
        for gap in scanner.open_gaps():
            if scanner.time - gap.start > shortest:
                self._mark(gap.element, True, gap.reason, gap.start)
        for element in () if self.silence else ("", *scanner.program.targets):
            if element not in scanner.state.unavailable:
                self._mark(element, False)

    def _mark(self, element: str, on: bool, reason: str = "", time: float | None = None) -> None:
        if on == (element in self._unavailable):
            return
        self._unavailable ^= {element}
        if self.decider:
            entry = self.decider.entry(UNAVAILABLE, time, element=element, on=on, text=reason)
        else:
            entry = Entry(UNAVAILABLE, clock_at(wall_clock()), on=on, text=reason)
        self._report(Notice(entry))
