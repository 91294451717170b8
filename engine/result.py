"""What the engine decided: on one frame, and over a whole event."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from kbrun.engine.explain import Trace, trace
from kbrun.engine.moment import Moment
from kbrun.kb.model import OSB, OST, Rule


class State(NamedTuple):
    """The outputs after a frame, each as the names of the elements it is on for."""

    decision: str
    ost: tuple[str, ...] = ()
    osb: tuple[str, ...] = ()
    unavailable: tuple[str, ...] = ()


@dataclass(frozen=True)
class Output:
    """One stretch of time for which an output was on."""

    output: str
    element: str
    on: float
    off: float | None
    source: str
    rule: str


@dataclass(frozen=True)
class Gap:
    """A stretch of time for which nothing could be decided for an element."""

    element: str
    start: float
    end: float | None
    reason: str


@dataclass
class Change:
    """An output going on or off. `rule` is the one that raised it."""

    time: float
    output: str
    element: str
    on: bool
    rule: Rule
    moment: Moment = field(repr=False)

    @cached_property
    def trace(self) -> Trace:
        return trace(self.moment, self.element, self.output, self.on, self.rule)


@dataclass(frozen=True)
class Result:
    event: str
    decision: str
    outputs: tuple[Output, ...]
    gaps: tuple[Gap, ...]
    kb_hash: str
    overrides: Mapping[str, str]
    changes: tuple[Change, ...] = field(default=(), compare=False, repr=False)

    def first(self, output: str) -> Output | None:
        return next((one for one in self.outputs if one.output == output), None)

    @property
    def ost_time(self) -> float | None:
        first = self.first(OST)
        return first.on if first else None

    @property
    def osb_time(self) -> float | None:
        first = self.first(OSB)
        return first.on if first else None

    def as_dict(self, traces: bool = False) -> dict[str, Any]:
        """Plain data, as `kbrun run --json` prints it."""
        data = {
            "event": self.event,
            "decision": self.decision,
            "ost_time": self.ost_time,
            "osb_time": self.osb_time,
            "kb_hash": self.kb_hash,
            "outputs": [vars(output).copy() for output in self.outputs],
            "gaps": [vars(gap).copy() for gap in self.gaps],
            "overrides": dict(self.overrides),
        }
        return data | {"traces": [c.trace.as_dict() for c in self.changes]} if traces else data
