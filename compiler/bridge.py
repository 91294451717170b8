"""Repair a frame with bad or missing inputs: hold the last good value briefly, then unknown."""

from collections.abc import Mapping, Sequence
from math import inf
from typing import Any, NamedTuple

from kbrun.kb.memory import TOLERANCE
from kbrun.kb.model import LARGEST, Input, Value


class Column(NamedTuple):
    """One input of one element."""

    input: Input
    element: str | None
    unknown: Value

    @property
    def channel(self) -> str:
        return self.input.channel_of(self.element)

    @property
    def low(self) -> float:
        return -LARGEST if self.input.low is None else self.input.low

    @property
    def high(self) -> float:
        return LARGEST if self.input.high is None else self.input.high


def plausibility(inputs: Mapping[str, Column]) -> str:
    """Code for "this frame needs no repair", over the inputs' variables. NaN fails it."""
    tests = []
    for variable, column in inputs.items():
        kind = column.input.type.kind
        if kind == "number":  # not chained, which is slower
            tests.append(f"{column.low!r} <= {variable} and {variable} <= {column.high!r}")
        elif kind == "bool":
            tests.append(f"({variable} is True or {variable} is False)")
        else:
            tests.append(f"{variable} and {variable} + '' == {variable}")  # only text adds to text
    # In groups, since Python compares fastest where it need not jump far.
    groups = (tests[first : first + 8] for first in range(0, len(tests), 8))
    return " and ".join(f"(True if {' and '.join(one)} else False)" for one in groups) or "True"


def _usable(value: Any, kind: str, low: float, high: float) -> Value:
    if kind == "text" and isinstance(value, str):
        return value or None
    try:
        if not low <= value <= high:
            return None
    except TypeError:
        return None
    if kind == "text":
        return f"{value:.15g}"  # categories that a table numbers
    return bool(value) if kind == "bool" else float(value)


class Bridge:
    def __init__(self, columns: list[Column]) -> None:
        self.columns = columns
        self.checks = [(column.input.type.kind, column.low, column.high) for column in columns]
        self.held: list[Value] = [None] * len(columns)
        self.seen = [-inf] * len(columns)
        self.filled_at = -inf

    def fill(
        self, time: float, row: Sequence[Any], good_time: float | None, good_row: Sequence[Any]
    ) -> list[Value]:
        """`good_row` is the latest frame that needed no repair."""
        if good_time is not None and good_time > self.filled_at:
            self.held, self.seen = list(good_row), [good_time] * len(good_row)
        self.filled_at = time
        filled = []
        for i, value in enumerate(row):
            value = _usable(value, *self.checks[i])
            if value is not None:
                self.held[i], self.seen[i] = value, time
            elif time - self.seen[i] <= self.columns[i].input.hold + TOLERANCE:
                value = self.held[i]
            else:
                value = self.columns[i].unknown
            filled.append(value)
        return filled
