"""The built-in that runs a trained detector."""

from collections import deque
from math import nan

from kbrun.kb.memory import Memory

LARGEST = 1e12  # of a sample, and of any number in a model, so that nothing overflows


class SlidingModel(Memory):
    """A detector on a window that slides by the record's time, whatever the frame rate."""

    def __init__(self, text: str) -> None:
        from kbrun.kb.detector import parse_detector  # slow to import, and seldom needed

        self.detector = parse_detector(text)
        self.times: deque[float] = deque()
        self.values: deque[float] = deque()

    def step(self, time: float, value: float) -> float:
        detector, times, values = self.detector, self.times, self.values
        times.append(time)
        values.append(value if abs(value) <= LARGEST else nan)
        while len(times) > 1 and times[1] < time - detector.window:
            times.popleft()
            values.popleft()
        return detector.score_at(time, times, values)
