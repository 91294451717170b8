"""The client's side of one C37.118 connection: what to ask for, and what to do with each frame."""

from collections.abc import Callable
from math import inf

from kbrun.kb.diagnostics import InputError
from kbrun.live.configuration import Configuration, Fragments, parse
from kbrun.live.frames import Command, Frame, Kind, Splitter
from kbrun.live.measurements import Decoder
from kbrun.live.monitor import Monitor
from kbrun.live.played import Played, played_in

PATIENCE = 0.5  # seconds to wait for an answer that a device need not give
ALL_QUESTIONS = (Command.SEND_HEADER, Command.SEND_CFG3, Command.SEND_CFG2)
MAX_WAITING = 1000


class Dialogue:
    """It has no socket and no clock of its own. Questions go singly, as some devices need."""

    def __init__(
        self,
        monitor: Monitor,
        send: Callable[[Command], object],
        questions: tuple[Command, ...] = ALL_QUESTIONS,
    ) -> None:
        self.configuration: Configuration | None = None
        self.trouble = "no answer (is --id the device's ID code?)"  # why no frame is of use
        self._monitor, self._send, self._questions = monitor, send, list(questions)
        self._splitter, self._fragments = Splitter(), Fragments()
        self._decoder: Decoder | None = None
        self._played: Played | None = None
        self._asked = -inf
        self._id_code, self._is_cfg3 = 0, False
        self._is_changing = False
        self._waiting: list[Frame] = []  # for a configuration that may have changed

    def hear(self, data: bytes, now: float) -> bool:
        """Take what has arrived, which may be nothing. True if a frame was decided."""
        counts = self._monitor.counts
        decided, damaged = counts.decided, self._splitter.damaged
        for frame in self._splitter.feed(data) if data else ():
            if frame.kind == Kind.DATA:
                self._on_data(frame, now)
            elif frame.kind in (Kind.CFG2, Kind.CFG3):
                self._on_configuration(frame)
            elif frame.kind == Kind.HEADER and self.configuration is None:
                self._played = played_in(frame.body)
                if Command.SEND_CFG3 in self._questions:
                    self._asked = -inf
        if self._splitter.damaged > damaged:
            counts.damaged += self._splitter.damaged - damaged
            self.trouble = "what arrives is not C37.118 with a right CRC"
        if now - self._asked >= PATIENCE:
            self._stop_waiting()
            if self.configuration is None:
                self._ask(self._questions.pop(0) if self._questions else Command.SEND_CFG2, now)
        if counts.decided > decided:
            self.trouble = "the stream is silent"
        return counts.decided > decided

    def _ask(self, question: Command, now: float) -> None:
        self._asked = now
        self._send(question)

    def _on_configuration(self, frame: Frame) -> None:
        is_cfg3 = frame.kind == Kind.CFG3
        try:
            body = self._fragments.add(frame.body) if is_cfg3 else frame.body
            if body is None:
                return
            new, old = parse(frame.kind, body), self.configuration
        except InputError as error:
            self._monitor.counts.damaged += 1
            self.trouble = str(error)
            self.configuration = self._decoder = None  # the old one may no longer hold
            self._waiting = []
            return
        # A CFG-2 that repeats a CFG-3 has only cut its names short.
        repeats = old and self._is_cfg3 and not is_cfg3 and _outline(old) == _outline(new)
        self._id_code = frame.id_code
        if new != old and not repeats:
            self.configuration, self._is_cfg3, self._decoder = new, is_cfg3, Decoder(new)
            self._monitor.configure(new, self._decoder, self._played)
        if old is None:
            self.trouble = "the stream is silent"
            self._send(Command.START)
        self._stop_waiting()

    def _on_data(self, frame: Frame, now: float) -> None:
        if self._decoder is None or frame.id_code != self._id_code:
            return
        fits = len(frame.body) == self._decoder.size
        is_changing = self._decoder.announces_change(frame.body) if fits else self._is_changing
        # Some devices change as the flag rises, and others as it falls.
        is_doubtful = is_changing != self._is_changing or not fits
        self._is_changing = is_changing
        if is_doubtful and not self._waiting:
            self._ask(Command.SEND_CFG3 if self._is_cfg3 else Command.SEND_CFG2, now)
        if is_doubtful or self._waiting:
            self._waiting.append(frame)
            if len(self._waiting) >= MAX_WAITING:
                self._stop_waiting()
        else:
            self._pass_on(frame)

    def _stop_waiting(self) -> None:
        waiting, self._waiting = self._waiting, []
        for frame in waiting:
            self._pass_on(frame)

    def _pass_on(self, frame: Frame) -> None:
        assert self._decoder and self.configuration
        if len(frame.body) != self._decoder.size or frame.fraction > self.configuration.time_base:
            self._monitor.counts.damaged += 1
            self.trouble = "the data frames do not fit the configuration"
        elif not self._monitor.take(frame):
            self.trouble = self._monitor.silence or "the time stamps do not rise"


def _outline(configuration: Configuration) -> object:
    revisions = [station.revision for station in configuration.stations]
    return configuration.layout, configuration.time_base, configuration.data_rate, revisions
