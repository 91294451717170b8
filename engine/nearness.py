"""How far a condition was from holding. It only ranks frames: every truth is the engine's."""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kbrun.compiler.program import Program
from kbrun.compiler.signals import is_comparison
from kbrun.engine.moment import Moment
from kbrun.kb.memory import Memory, Timer
from kbrun.kb.model import SEPARATING, Call, Definition, Expression, Literal, Name, RuleBase
from kbrun.kb.units import PLAIN
from kbrun.records.record import Floats

# A condition that holds is at distance 0, and one that simply does not at 1. These lie between.
LEAST = 1e-6
WAITING = 0.05  # a timer that has only just started
NO_EDGE = 0.1  # rising() or falling() with its condition in place
NOT_SEPARATING = 0.001  # who is separating matters only once the swing is unstable
MAX_DEPTH = 60
REGIONS = ("mho", "quad")

Values = Callable[[Expression, str | None], NDArray[Any]]  # complex; a truth is 1, 0 or NaN
Marks = Callable[[int], Floats]  # by the number of a memory


class Need(NamedTuple):
    """A condition of one element, and the truth it must have."""

    node: Expression
    element: str | None
    wanted: bool = True


def fact_need(base: RuleBase, name: str, element: str, wanted: bool = True) -> list[Need]:
    """The need for a supervising fact, where the knowledge base defines it."""
    defined = base.names.get(name)
    return [Need(Name(name, defined.span, defined.type), element, wanted)] if defined else []


def is_separating(node: Expression) -> bool:
    return isinstance(node, Name) and node.name == SEPARATING


def parts_of(need: Need, program: Program) -> tuple[list[Need], bool]:
    """What a need rests on, and whether it takes all of those or just one."""
    node, element, wanted = need
    if isinstance(node, Name):
        defined = program.base.names[node.name]
        if isinstance(defined, Definition) and defined.keyword != "setting":
            return [Need(defined.expression, node.element or element, wanted)], True
    if not isinstance(node, Call) or not node.arguments:
        return [], True
    if is_comparison(node):
        return _awaited(node, element, wanted, program.base), True
    first = node.arguments[0]
    match node.function:
        case "and" | "or":
            parts = [Need(part, element, wanted) for part in node.arguments]
            return parts, (node.function == "and") == wanted
        case "all" | "any":
            parts = [Need(first, name, wanted) for name in program.elements[str(first.type.per)]]
            return parts, (node.function == "all") == wanted
        case "not":
            return [Need(first, element, not wanted)], True
        case "timer" | "otherwise":
            return [Need(first, element, wanted)], True
        case "rising" | "falling" if wanted:  # it cannot fall before it has been true
            return [Need(first, element)], True
        case "latch":
            parts = [Need(first, element)] * wanted + [Need(node.arguments[1], element, not wanted)]
            return [part for part in parts if not isinstance(part.node, Literal)], True
    return [], True


def _awaited(comparison: Call, element: str | None, wanted: bool, base: RuleBase) -> list[Need]:
    """For `count(x) >= n` and `since(x) < t`, it is x that has yet to happen."""
    signal = comparison.arguments[0]
    while isinstance(signal, Name) and isinstance(defined := base.names[signal.name], Definition):
        if defined.keyword == "setting":
            return []
        element = signal.element or element
        signal = defined.expression
    must_rise = comparison.function.startswith((">", "=")) == wanted
    if isinstance(signal, Call) and signal.function == ("count" if must_rise else "since"):
        return [Need(signal.arguments[0], element)]
    return []


def _is_telling(node: Expression) -> bool:
    """Whether it says more than the name of the fact that it stands in."""
    if not isinstance(node, Call):
        return False
    if is_comparison(node):  # but not bare arithmetic, such as cos(turns * 180 deg) < 0
        return any(one.type.unit != PLAIN or isinstance(one, Name) for one in node.arguments)
    return node.function in (*REGIONS, "timer", "rising", "falling")


def _share(gap: Floats, scale: Floats) -> Floats:
    """A gap against the size of its threshold, squeezed into 0 to 1."""
    return np.nan_to_num(gap / (gap + np.where(scale > 0, scale, 1.0)), nan=1.0)


class Gauge:
    """Distances on a run of frames."""

    def __init__(self, program: Program, memories: list[Memory], values: Values, marks: Marks):
        self.program = program
        self._memories, self._values, self._marks = memories, values, marks
        self._known: dict[object, Floats] = {}

    @classmethod
    def of(cls, moment: Moment, values: Values | None = None) -> "Gauge":
        """For a single frame."""
        return cls(
            moment.program,
            moment.memories,
            values or (lambda node, element: np.array([moment.value(node, element)], complex)),
            lambda number: np.array([moment.marks[number]]),
        )

    def distance(self, need: Need, depth: int = 0) -> Floats:
        key = _identity(need)
        if key not in self._known:
            met = self._values(need.node, need.element) == need.wanted
            with np.errstate(all="ignore"):
                away = self._away(need, depth)
            self._known[key] = np.where(met, 0.0, np.maximum(away, LEAST))
        return self._known[key]

    def total(self, needs: list[Need]) -> Floats:
        return sum((self.distance(need) for need in needs), np.zeros(1))

    def waiting(self, number: int) -> Floats | float:
        """For the part of a timer's pickup that is still to run."""
        timer = self._memories[number]
        if not isinstance(timer, Timer) or not timer.pickup:
            return 0.0
        return WAITING * np.maximum(1 - self._marks(number) / timer.pickup, 0)

    def obstacles(self, needs: list[Need]) -> list[Need]:
        """The innermost needs that were not met, by the nearest way. For a single frame."""
        seen: set[object] = set()

        def unmet(need: Need, fact: Need | None, depth: int) -> Iterator[Need]:
            if _identity(need) in seen:
                return
            seen.add(_identity(need))
            node = need.node
            fact = need if isinstance(node, Name) else fact
            # "faulted was true" says more than any one of the things that would have ended it.
            is_enough = isinstance(node, Name) and (is_separating(node) or not need.wanted)
            is_opened = depth < MAX_DEPTH and not is_enough
            parts, takes_all = parts_of(need, self.program) if is_opened else ([], True)
            if parts and not takes_all:
                parts = [min(parts, key=lambda part: self.distance(part)[0])]
            failed = [part for part in parts if self.distance(part)[0]]
            for part in failed:
                yield from unmet(part, fact, depth + 1)
            if not failed:
                yield need if _is_telling(node) else fact or need

        failed = (need for need in needs if self.distance(need)[0])
        return list(dict.fromkeys(found for need in failed for found in unmet(need, None, 0)))

    def _away(self, need: Need, depth: int) -> Floats | float:
        parts, takes_all = parts_of(need, self.program) if depth < MAX_DEPTH else ([], True)
        distances = [self.distance(part, depth + 1) for part in parts]
        within = reduce(np.add if takes_all else np.minimum, distances) if parts else 0.0
        if is_separating(need.node):
            return NOT_SEPARATING * (within + 1)
        own = self._own(need)
        return (within if parts else 1.0) if own is None else within + own

    def _own(self, need: Need) -> Floats | float | None:
        """What a call adds to the distance of its parts."""
        node, element, wanted = need
        if not isinstance(node, Call):
            return None
        if is_comparison(node):
            left, right = (self._values(side, element).real for side in node.arguments)
            threshold = left if node.arguments[0].type.constant else right
            return _share(abs(left - right), abs(threshold))
        if node.function in REGIONS:
            return _from_border(node.function, *(self._values(a, element) for a in node.arguments))
        if node.function == "timer":
            number = self.program.memory_number(node, element)
            return self.waiting(number) if wanted and number is not None else WAITING
        return NO_EDGE if node.function in ("rising", "falling") and wanted else None


def _identity(need: Need) -> object:
    """The same words mean the same everywhere, so a tree's splits are measured once."""
    node = need.node
    words = (node.element, node.name) if isinstance(node, Name) else node.span.text
    return words, need.element if node.type.per else None, need.wanted


def _from_border(region: str, impedance: NDArray[Any], *reaches: NDArray[Any]) -> Floats:
    if region == "mho":
        ahead, behind = reaches
        radius = abs(ahead + behind) / 2
        return _share(abs(abs(impedance - (ahead - behind) / 2) - radius), radius)
    left, right, ahead, behind = (reach.real for reach in reaches)
    r, x = impedance.real, impedance.imag
    beyond = np.maximum.reduce([r - right, -left - r, x - ahead, -behind - x])
    return _share(abs(beyond), (left + right) / 2)
