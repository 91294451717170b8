"""The table of built-ins: what each takes, what it gives, and how it is computed."""

import cmath
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kbrun.kb import functions, memory, screening, sliding, tracking
from kbrun.kb.model import NEGATIVE, SCALE, Kind, Value
from kbrun.kb.units import DEGREE, PLAIN, PU, SECOND, Unit

MAX_DURATION = 3600.0  # seconds, for timers and windows
MODEL = "model"

# What the expressions in the table may use.
VOCABULARY: dict[str, Any] = {
    "abs": abs,
    "nan": math.nan,
    "inf": math.inf,
    "sqrt": math.sqrt,
    "exp": math.exp,
    "sin": math.sin,
    "cos": math.cos,
    "tan": math.tan,
    "rect": cmath.rect,
    "phase": cmath.phase,
}
_RADIANS = repr(math.pi / 180)


class Parameter(NamedTuple):
    kinds: tuple[Kind, ...]
    unit: Unit | None = None  # None: any unit, shared with the other such parameters
    shared: bool = True
    duration: bool = False  # a constant time, which the built-in is made with
    default: Value = None


NUMBER = Parameter(("number",))
OTHER_NUMBER = Parameter(("number",), shared=False)
QUANTITY = Parameter(("number", "phasor"))
ANYTHING = Parameter(("number", "phasor", "bool", "text"))
TRUTH = Parameter(("bool",), PLAIN)
ANGLE = Parameter(("number",), DEGREE)
PER_UNIT = Parameter(("number",), PU)
PER_UNIT_PHASOR = Parameter(("phasor",), PU)
DURATION = Parameter(("number",), SECOND, duration=True)
MODEL_FILE = Parameter(("text",), PLAIN)
RESET = {"reset": TRUTH._replace(default=False)}
OVER = {"over": DURATION}
NO_DELAY = DURATION._replace(default=0.0)


@dataclass(frozen=True)
class Builtin:
    """`how` is a Python expression over {0}, {1}…, a function, or a class with memory.

    An expression may also hold {unknown}, and {known} for "the first argument is known". Across
    elements it may hold their {sum} and {count}, and the {top} place in the last argument.

    These reach the frame before: {last} is the result on it, {before} the first argument on it,
    {interval} the time since, and {decay} the share that a first-order lag keeps over that time.
    Such an expression may hold a value in `new`, and ask whether that {is_known}.
    """

    parameters: tuple[Parameter, ...]
    how: str | Callable[..., Any]
    kind: Kind | None = None  # None: as its arguments
    unit: Unit | Callable[[Unit], Unit] | None = None  # None: as its arguments
    options: dict[str, Parameter] = field(default_factory=dict)
    across: bool = False  # takes the values of all elements
    repeats: bool = False  # f(a, b, c) is f(f(a, b), c)
    at_once: str = ""  # the expression where its duration is zero

    @property
    def remembers(self) -> bool:
        if isinstance(self.how, str):
            return any(word in self.how for word in ("{last}", "{before}", "{interval}"))
        return isinstance(self.how, type)

    @property
    def signature(self) -> tuple[Parameter, ...]:
        return (*self.parameters, *self.options.values())


def _root(unit: Unit) -> Unit:
    if not unit.dimension and unit.size == 1:
        return unit
    if any(power % 2 for _, power in unit.powers):
        raise ValueError(f"a value in {unit} has no square root")
    return Unit(tuple((symbol, power // 2) for symbol, power in unit.powers))


def _trigonometric(name: str) -> Builtin:
    return Builtin((ANGLE,), f"{name}({{0}} * {_RADIANS})", "number", PLAIN)


BUILTINS: dict[str, Builtin] = {
    # Numbers
    "abs": Builtin((QUANTITY,), "abs({0})", "number"),
    "min": Builtin((NUMBER,) * 2, "{0} if {0} <= {1} else {1} if {1} < {0} else nan", repeats=True),
    "max": Builtin((NUMBER,) * 2, "{0} if {0} >= {1} else {1} if {1} > {0} else nan", repeats=True),
    "sign": Builtin((NUMBER,), "1.0 if {0} > 0 else -1.0 if {0} < 0 else {0}", unit=PLAIN),
    "sqrt": Builtin((NUMBER,), "sqrt({0}) if {0} >= 0 else nan", unit=_root),
    "sin": _trigonometric("sin"),
    "cos": _trigonometric("cos"),
    "tan": _trigonometric("tan"),
    "wrap": Builtin((ANGLE,), "({0} + 180.0) % 360.0 - 180.0", "number", DEGREE),
    # Choices
    "known": Builtin((ANYTHING,), "{known}", "bool"),
    "choose": Builtin(
        (TRUTH, ANYTHING, ANYTHING), "{1} if {0} else {unknown} if {0} is None else {2}"
    ),
    "otherwise": Builtin((ANYTHING,) * 2, "{0} if {known} else {1}"),
    # Phasors and the R-X plane
    "phasor": Builtin((NUMBER, ANGLE), f"rect({{0}}, {{1}} * {_RADIANS})", "phasor"),
    "real": Builtin((QUANTITY,), "{0}.real", "number"),
    "imag": Builtin((QUANTITY,), "{0}.imag if {0} == {0} else nan", "number"),
    "conj": Builtin((QUANTITY,), "{0}.conjugate()"),
    "arg": Builtin((QUANTITY,), f"phase({{0}}) / {_RADIANS}", "number", DEGREE),
    "mho": Builtin(
        (QUANTITY,),
        functions.mho,
        "bool",
        options={"ahead": QUANTITY, "behind": QUANTITY._replace(default=0.0)},
    ),
    "quad": Builtin(
        (QUANTITY,),
        functions.quad,
        "bool",
        options=dict.fromkeys(("left", "right", "ahead", "behind"), NUMBER),
    ),
    # Timers and latches
    "timer": Builtin(
        (TRUTH,), memory.Timer, "bool", options={"pickup": NO_DELAY, "dropout": NO_DELAY}
    ),
    "latch": Builtin((TRUTH,), memory.Latch, "bool", options=RESET),
    "rising": Builtin((TRUTH,), memory.Rising, "bool"),
    "falling": Builtin((TRUTH,), memory.Falling, "bool"),
    "count": Builtin((TRUTH,), memory.Count, "number", PLAIN, RESET),
    "since": Builtin((TRUTH,), memory.Since, "number", SECOND),
    # Signals through time
    "interval": Builtin((), "{interval}", "number", SECOND),
    "previous": Builtin((ANYTHING,), "{before}"),
    "sample": Builtin(
        (ANYTHING,),
        "new if {1} and (new := {0}) {is_known} else {last}",
        options={"during": TRUTH},
    ),
    "delayed": Builtin((QUANTITY,), memory.Delayed, options=OVER),
    "rate": Builtin(
        (QUANTITY,),
        memory.Rate,
        unit=lambda unit: unit / SECOND,
        options=OVER,
        at_once="({0} - {before}) / {interval}",
    ),
    "integral": Builtin((NUMBER,), memory.Integral, unit=lambda unit: unit * SECOND, options=RESET),
    "unwrap": Builtin((ANGLE,), memory.Unwrap, "number", DEGREE),
    "smooth": Builtin(
        (QUANTITY,),
        "{0} if {1} or (new := {0} + ({last} - {0}) * {decay}) != new else new",
        options=OVER | RESET,
    ),
    "peak": Builtin((NUMBER,), memory.Peak, options=RESET),
    "average": Builtin((NUMBER,), memory.Average, options=OVER),
    "maximum": Builtin((NUMBER,), memory.Maximum, options=OVER),
    "minimum": Builtin((NUMBER,), memory.Minimum, options=OVER),
    "median": Builtin((NUMBER,), memory.Median, options=OVER),
    # Following a machine
    "jump": Builtin((NUMBER,), tracking.Jump),
    "coast": Builtin((NUMBER,), tracking.Coast, options=OVER),
    "wild": Builtin((ANGLE,), screening.Wild, "bool", options={"limit": ANGLE} | OVER),
    "stray": Builtin(
        (PER_UNIT_PHASOR,) * 2,
        screening.Stray,
        "bool",
        options={"limit": PER_UNIT, "most": PER_UNIT} | OVER,
    ),
    "rotor_angle": Builtin(
        (PER_UNIT_PHASOR,) * 2,
        tracking.RotorAngle,
        "number",
        DEGREE,
        dict.fromkeys(("xq", "xq_transient", "x_subtransient"), PER_UNIT)
        | dict.fromkeys(("tq_transient", "tq_subtransient"), DURATION),
    ),
    # A trained detector
    MODEL: Builtin((NUMBER,), sliding.SlidingModel, "number", PLAIN, {"file": MODEL_FILE}),
    # Across elements
    "widest_gap": Builtin((NUMBER,), functions.widest_gap, across=True),
    "total": Builtin((QUANTITY,), "{sum}", across=True),
    "mean": Builtin((QUANTITY,), "{sum} / {count}", across=True),
    "highest": Builtin((NUMBER,), functions.highest, across=True),
    "lowest": Builtin((NUMBER,), functions.lowest, across=True),
    "at_highest": Builtin(
        (NUMBER,), "nan if {top} is None else {0}[{top}]", options={"of": OTHER_NUMBER}, across=True
    ),
    "any": Builtin((TRUTH,), functions.any_element, "bool", across=True),
    "all": Builtin((TRUTH,), functions.all_elements, "bool", across=True),
}

_COMPARE = Builtin((NUMBER,) * 2, "", "bool")
_LOGIC = Builtin((TRUTH,), "", "bool")

# Logic and comparisons have no expression here: the compiler asks of them "is it true?" and
# "is it false?", which is how unknown stays apart from both.
OPERATORS: dict[str, Builtin] = {
    "+": Builtin((QUANTITY,) * 2, "{0} + {1}"),
    "-": Builtin((QUANTITY,) * 2, "{0} - {1}"),
    "*": Builtin((QUANTITY._replace(shared=False),) * 2, "{0} * {1}"),
    "/": Builtin((QUANTITY._replace(shared=False),) * 2, "{0} / {1} if {1} else nan"),
    "^": Builtin((QUANTITY._replace(shared=False),) * 2, "{0} ** {1}"),
    NEGATIVE: Builtin((QUANTITY,), "-{0}"),
    SCALE: Builtin((QUANTITY,) * 2, "{0} * {1}"),
    "<": _COMPARE,
    "<=": _COMPARE,
    ">": _COMPARE,
    ">=": _COMPARE,
    "==": Builtin(
        (Parameter(("number", "bool", "text")),) * 2,
        "None if {0} is None or {1} is None else {0} == {1}",
        "bool",
    ),
    "!=": Builtin(
        (Parameter(("number", "bool", "text")),) * 2,
        "None if {0} is None or {1} is None else {0} != {1}",
        "bool",
    ),
    "and": _LOGIC,
    "or": _LOGIC,
    "not": _LOGIC,
}


def lookup(function: str) -> Builtin:
    return OPERATORS.get(function) or BUILTINS[function]
