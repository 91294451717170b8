"""Keep the latest frames, so that a disturbance can be saved with the seconds before it."""

from array import array
from collections import deque
from collections.abc import Callable
from functools import partial

from kbrun.live.wiring import Wiring
from kbrun.records.record import Record

BEFORE = 5.0  # seconds saved before a disturbance
AFTER = 5.0  # seconds of quiet that end one
LONGEST_EVENT = 60.0  # seconds; a longer disturbance is saved in parts
MAX_FRAMES, MAX_VALUES = 60_000, 8_000_000  # in one event


class Recorder:
    def __init__(self, wiring: Wiring) -> None:
        self.wiring = wiring
        self.began: float | None = None  # of the disturbance, or of its latest part
        self._stirred = 0.0
        self._capacity = min(MAX_FRAMES, MAX_VALUES // max(1, len(wiring.channels)))
        self._times: deque[float] = deque()
        self._rows: deque[bytes] = deque()

    def add(self, time: float, signals: list[float]) -> None:
        self._times.append(time)
        self._rows.append(array("d", signals).tobytes())  # a quarter of a list's size
        if self.began is None:
            self._trim()

    def stir(self, time: float) -> None:
        """A disturbance begins, or goes on."""
        self._stirred = time
        if self.began is None:
            self.began = time

    def is_quiet(self, time: float) -> bool:
        return time - self._stirred >= AFTER

    def is_full(self, time: float) -> bool:
        long = self.began is not None and time - self.began >= LONGEST_EVENT
        return long or len(self._times) >= self._capacity

    def snapshot(self) -> Callable[[], Record]:
        """The frames so far. Making a record of them is left to the thread that saves it."""
        return partial(self.wiring.record, list(self._times), list(self._rows))

    def cut(self, goes_on: bool) -> None:
        self.began = self._times[-1] if goes_on else None
        self._trim()

    def _trim(self) -> None:
        times = self._times
        while times[-1] - times[0] > BEFORE or len(times) > max(1, self._capacity // 2):
            times.popleft()
            self._rows.popleft()
