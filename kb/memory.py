"""Built-ins that remember earlier frames.

Each takes its constant options when it is made, and `step` takes the time and its signals.
An unknown number is NaN (the only value for which `x != x`); an unknown truth is None.
"""

from bisect import bisect_left, insort
from collections import deque
from collections.abc import Callable
from math import fsum, inf, isfinite, nan
from typing import Any

Truth = bool | None
TOLERANCE = 1e-5  # seconds; record times are rounded
ROUNDER = 2.0**52  # adding it drops a fraction, far faster than `round` does


class Memory:
    step: Callable[..., Any]
    mark = nan  # the one number of its state that a trace shows
    # Code for "a step would change nothing", which lets the fast evaluator leave it out.
    # {0} and {1} are the signals, and {last} is the latest result: None before the first.
    idle = ""
    packs = 0  # so many of its last signals come as a tuple, the same one while they are constant

    def describe(self, mark: float) -> str:
        return ""


class Timer(Memory):
    """Unknown frames pause the pickup: they neither count nor reset it."""

    idle = "{0} is {self}.settled"

    def __init__(self, pickup: float, dropout: float) -> None:
        self.pickup, self.dropout = pickup, dropout
        self.mark = 0.0  # how long the condition has held
        self.last_true: float | None = None
        self.on = False
        self.drops_at = -inf
        self.settled: Truth | float = nan  # the condition that can change nothing more, if any

    def step(self, time: float, condition: Truth) -> Truth:
        if condition:
            if self.last_true is not None:
                self.mark += time - self.last_true
            self.last_true = time
            self.on = self.mark >= self.pickup - TOLERANCE or time < self.drops_at
            if self.on:
                self.drops_at = inf
            self.settled = True if self.mark >= self.pickup else nan
            return self.on
        self.last_true = None
        if condition is False:
            self.mark = 0.0
        if self.on:
            self.on = False
            self.drops_at = time + self.dropout - TOLERANCE
        dropping = time < self.drops_at
        self.settled = nan if dropping else condition
        return dropping or condition

    def describe(self, mark: float) -> str:
        if not self.pickup:
            return ""
        return f"{min(mark, self.pickup) * 1e3:.0f} of {self.pickup * 1e3:.0f} ms"


class Latch(Memory):
    idle = "{1} is False if {last} else {0} is False and {last} is False"

    def __init__(self) -> None:
        self.on = False

    def step(self, time: float, condition: Truth, reset: Truth) -> Truth:
        if reset:
            self.on, self.mark = False, nan
            return False
        if condition and not self.on:
            self.on, self.mark = True, time
        if not self.on:
            return condition
        return None if reset is None else True

    def describe(self, mark: float) -> str:
        return f"set at {mark:.3f} s" if mark == mark else ""


class Rising(Memory):
    """Compares with the last known value, so that a lost frame makes no edge."""

    before = False
    idle = "{0} is {self}.last and {0} is not None and {last} is False"

    def __init__(self) -> None:
        self.last: Truth = None

    def step(self, time: float, condition: Truth) -> Truth:
        if condition is None:
            return None
        edge = self.last is self.before and condition is not self.before
        self.last = condition
        return edge


class Falling(Rising):
    before = True


class Count(Memory):
    def __init__(self) -> None:
        self.edge = Rising()
        self.total = 0.0

    def step(self, time: float, condition: Truth, reset: Truth) -> float:
        if self.edge.step(time, condition):
            self.total += 1
        if reset:
            self.total = 0.0
        return nan if reset is None else self.total


class Since(Memory):
    def __init__(self) -> None:
        self.last_true = -inf

    def step(self, time: float, condition: Truth) -> float:
        if condition is None:
            return nan
        if condition:
            self.last_true = time
        return ((time - self.last_true) * 1e5 + ROUNDER - ROUNDER) / 1e5  # to the tolerance


class Delayed(Memory):
    """The latest earlier frame that is at least `by` old."""

    def __init__(self, by: float) -> None:
        self.by = by - TOLERANCE
        self.waiting: deque[tuple[float, float]] = deque()
        self.old = (nan, nan)

    def step(self, time: float, value: float) -> float:
        waiting = self.waiting
        while waiting and waiting[0][0] <= time - self.by:
            self.old = waiting.popleft()
        waiting.append((time, value))
        return self.old[1]


class Rate(Delayed):
    def step(self, time: float, value: float) -> float:
        return (value - Delayed.step(self, time, value)) / (time - self.old[0])


class Unwrap(Memory):
    def __init__(self) -> None:
        self.last = nan
        self.turns = 0.0

    def step(self, time: float, angle: float) -> float:
        if angle == angle:
            jump = angle - self.last
            if jump > 180.0 or jump < -180.0:
                self.turns -= 360 * round(jump / 360)
            self.last = angle
        return angle + self.turns


class Integral(Memory):
    """By the trapezium rule. After an unknown frame it is unknown until the next reset."""

    def __init__(self) -> None:
        self.total = 0.0
        self.time, self.value = nan, nan

    def step(self, time: float, value: float, reset: Truth) -> float:
        if reset:
            self.total = 0.0
        elif reset is None:
            self.total = nan
        elif self.time == self.time:
            self.total += (value + self.value) * (time - self.time) / 2.0
        self.time, self.value = time, value
        return self.total


class Peak(Memory):
    def __init__(self) -> None:
        self.highest = -inf

    def step(self, time: float, value: float, reset: Truth) -> float:
        if reset:
            self.highest = -inf
        if value > self.highest:
            self.highest = value
        return self.highest if value == value and reset is not None else nan


class Window(Memory):
    """The frames of the last `over` seconds, both ends included, kept in order of value.

    It is unknown until it is full of known frames.
    """

    def __init__(self, over: float) -> None:
        self.over = over
        self.frames: deque[tuple[float, float]] = deque()
        self.ordered: list[float] = []
        self.full_at = inf

    def summary(self, ordered: list[float]) -> float:
        raise NotImplementedError

    def step(self, time: float, value: float) -> float:
        frames, ordered = self.frames, self.ordered
        if not isfinite(value):
            frames.clear()
            ordered.clear()
            return nan
        if not frames:
            self.full_at = time + self.over - TOLERANCE
        frames.append((time, value))
        insort(ordered, value)
        while frames[0][0] < time - self.over - TOLERANCE:
            del ordered[bisect_left(ordered, frames.popleft()[1])]
        return self.summary(ordered) if time >= self.full_at else nan


class Average(Window):
    def summary(self, ordered: list[float]) -> float:
        return fsum(ordered) / len(ordered)


class Maximum(Window):
    def summary(self, ordered: list[float]) -> float:
        return ordered[-1]


class Minimum(Window):
    def summary(self, ordered: list[float]) -> float:
        return ordered[0]


class Median(Window):
    def summary(self, ordered: list[float]) -> float:
        middle = len(ordered) // 2
        return (ordered[middle] + ordered[~middle]) / 2
