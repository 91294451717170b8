"""Checked expressions → Python expressions, for one element at a time.

Only numbers and made-up names reach the code. Users' words never do: their text constants
are handed over as values.
"""

import math
import re
import warnings
from collections.abc import Callable
from functools import partial
from types import CodeType
from typing import Any

from kbrun.kb.builtins import MAX_DURATION, MODEL_FILE, VOCABULARY, Builtin, lookup
from kbrun.kb.diagnostics import InputError, did_you_mean
from kbrun.kb.functions import top_place
from kbrun.kb.memory import TOLERANCE, Memory
from kbrun.kb.model import (
    COMPARISONS,
    Call,
    Definition,
    Elements,
    Expression,
    Literal,
    Name,
    Type,
    Value,
)

_OPPOSITE = {
    "<": "{0} >= {1}",
    "<=": "{0} > {1}",
    ">": "{0} <= {1}",
    ">=": "{0} < {1}",
    "==": "({0} < {1} or {0} > {1})",
}
LONGEST_SUM = 100  # terms in one bracket; Python compiles a sum by recursion
VARIABLE = re.compile(r"v\d+")


def unknown_of(type_: Type) -> Value:
    return math.nan if type_.kind in ("number", "phasor") else None


def _known(code: str, type_: Type) -> str:
    # `not` makes a plain bool of what a NumPy number answers.
    return f"{code} is not None" if unknown_of(type_) is None else f"not {code} != {code}"


def _sum(terms: list[str]) -> str:
    """Not by `sum`, which is slower, and whose rounding differs between Python versions."""
    groups = (terms[first : first + LONGEST_SUM] for first in range(0, len(terms), LONGEST_SUM))
    return f"({' + '.join('(' + ' + '.join(group) + ')' for group in groups)})"


def is_comparison(node: Expression) -> bool:
    """Whether it compares two numbers."""
    return (
        isinstance(node, Call)
        and node.function in COMPARISONS
        and node.arguments[0].type.kind == "number"
    )


def _is_logic(node: Expression) -> bool:
    return is_comparison(node) or (isinstance(node, Call) and node.function in ("and", "or", "not"))


def compiled(code: str, mode: str) -> CodeType:
    with warnings.catch_warnings(action="ignore", category=SyntaxWarning):  # for `1.0 is None`
        program: CodeType = compile(code, "<rules>", mode)
    return program


def variables_in(code: str) -> list[str]:
    return list(dict.fromkeys(VARIABLE.findall(code)))


class SignalWriter:
    """Collects the lines that compute signals. The same expression is computed only once."""

    def __init__(self, elements: Elements, skips_idle: bool = True) -> None:
        self.elements, self.skips_idle = elements, skips_idle
        self.lines: dict[str, str] = {}  # by the variable that each sets, in order
        self.namespace: dict[str, Any] = {"__builtins__": {"TypeError": TypeError}, **VOCABULARY}
        self.memories: list[Callable[[], Memory]] = []
        self.memory_of: dict[str, int] = {}  # variable: its place in `memories`
        self.carried: dict[str, Value] = {}  # variables that last from frame to frame: their start
        self._named: dict[tuple[str, str | None], str] = {}
        self._variables: dict[object, str] = {}
        self._constants: dict[str, Value] = {}
        self._written: dict[tuple[Call, str | None], str] = {}

    def declare(self, name: str, element: str | None) -> str:
        """The variable of an input."""
        self._named[name, element] = self._new_variable((name, element))
        return self._named[name, element]

    def define(self, definition: Definition, element: str | None) -> None:
        self._named[definition.name, element] = self.atom(definition.expression, element)

    def fix(self, name: str, element: str | None, value: Value) -> None:
        self._named[name, element] = self.constant(value)

    def constant(self, value: Value) -> str:
        if isinstance(value, str | complex):
            code = self.share(value)
        else:
            code = f"({value!r})" if repr(value).startswith("-") else repr(value)
        self._constants[code] = value
        return code

    def share(self, value: object) -> str:
        """A name by which the code can reach a Python object."""
        key = ("shared", repr(value))
        if key not in self._variables:
            self._variables[key] = f"c{len(self._variables)}"
            self.namespace[self._variables[key]] = value
        return self._variables[key]

    def atom(self, node: Expression, element: str | None) -> str:
        """A variable or constant that holds the expression's value."""
        return self.kept(self.value(node, element))

    def kept(self, code: str) -> str:
        if code in self._constants or VARIABLE.fullmatch(code):
            return code
        if code not in self._variables:
            variable = self._new_variable(code)
            self.lines[variable] = f"{variable} = {code}"
        return self._variables[code]

    def value(self, node: Expression, element: str | None) -> str:
        if isinstance(node, Literal):
            return self.constant(unknown_of(node.type) if node.value is None else node.value)
        if isinstance(node, Name):
            return self._name(node, element)
        element = element if node.type.per else None
        if (node, element) not in self._written:  # or nested logic would take exponential time
            self._written[node, element] = self._computed(node, element)
        return self._written[node, element]

    def _computed(self, node: Call, element: str | None) -> str:
        if _is_logic(node):
            true, false = self.test(node, element), self.test(node, element, False)
            code = f"(True if {true} else False if {false} else None)"
            if node.function == "and":  # which is false more often than not
                code = f"(False if {false} else True if {true} else None)"
            return self._folded(code, node) if node.type.constant else code
        return self._call(node, lookup(node.function), element)

    def test(self, node: Expression, element: str | None, wanted: bool = True) -> str:
        """Code for "is it true?" or "is it false?". For unknown, both answer no."""
        if not isinstance(node, Call) or not _is_logic(node):
            return self.atom(node, element) + ("" if wanted else " is False")
        if node.function == "not":
            return self.test(node.arguments[0], element, not wanted)
        if node.function in ("and", "or"):
            joint = " and " if (node.function == "and") == wanted else " or "
            return f"({joint.join(self.test(part, element, wanted) for part in node.arguments)})"
        left, right = (self.atom(side, element) for side in node.arguments)
        operator = node.function
        if operator == "!=":
            operator, wanted = "==", not wanted
        return f"{left} {operator} {right}" if wanted else _OPPOSITE[operator].format(left, right)

    def seconds(self, node: Expression, element: str | None) -> float:
        value = self._constants[self.value(node, element)]
        if not isinstance(value, float) or not 0 <= value <= MAX_DURATION:
            message = f"this time is {value} s, outside the range 0 to {MAX_DURATION:g} s"
            raise InputError(message, node.span)
        return value

    def remember(self, memory: Callable[[], Memory]) -> int:
        """A new memory's number. The code steps memory 7 by calling `m7.step`."""
        self.memories.append(memory)
        return len(self.memories) - 1

    def _new_variable(self, key: object) -> str:
        self._variables[key] = f"v{len(self._variables)}"
        return self._variables[key]

    def _name(self, node: Name, element: str | None) -> str:
        key = (node.name, node.element or (element if node.type.per else None))
        if key not in self._named:
            names = [name for names in self.elements.values() for name in names]
            hint = did_you_mean(str(node.element), names, cutoff=0)
            raise InputError(
                f"there is no element '{node.element}' with '{node.name}'", node.span, hint
            )
        return self._named[key]

    def _folded(self, code: str, node: Expression) -> str:
        try:
            return self.constant(eval(compiled(code, "eval"), self.namespace))
        except (ArithmeticError, ValueError):
            raise InputError("this is too large to compute", node.span) from None

    def _call(self, call: Call, builtin: Builtin, element: str | None) -> str:
        if builtin.remembers:
            return self._remembering(call, builtin, element)
        if builtin.across:
            code = self._across(call, builtin.how)
        else:
            code = self._applied(call, builtin.how, element)
        if call.type.constant:
            return self._folded(code, call)
        return self.kept(code) if builtin.across else code

    def _applied(self, call: Call, how: str | Callable[..., Any], element: str | None) -> str:
        parts = [self.value(one, element) for one in call.arguments]
        if not isinstance(how, str):
            return f"{self.share(how)}({', '.join(parts)})"
        if call.function == "choose" and self._constants.get(parts[0]) is not None:
            return parts[1 if self._constants[parts[0]] else 2]
        if call.function == "/" and self._constants.get(parts[1]):
            how = "{0} / {1}"
        how = how.replace("{known}", _known("{0}", call.arguments[0].type))
        parts = [self.kept(p) if how.count(f"{{{i}}}") > 1 else p for i, p in enumerate(parts)]
        return f"({how.format(*parts, unknown=unknown_of(call.type))})"

    def _across(self, call: Call, how: str | Callable[..., Any]) -> str:
        names = self.elements[next(one.type.per for one in call.arguments if one.type.per)]
        values = [[self.value(one, name) for name in names] for one in call.arguments]
        rows = [f"({''.join(f'{value}, ' for value in row)})" for row in values]
        if not isinstance(how, str):
            return f"{self.share(how)}({', '.join(rows)})"
        words: dict[str, object] = {"count": float(len(names))}
        if "{sum}" in how:
            words["sum"] = _sum(values[0])
        if "{top}" in how:
            top = f"{self.share(top_place)}({rows[-1]})"
            is_fixed = call.arguments[-1].type.constant
            words["top"] = self._folded(top, call) if is_fixed else self.kept(top)
        return f"({how.format(*rows, **words)})"

    def _remembering(self, call: Call, builtin: Builtin, element: str | None) -> str:
        pairs = list(zip(call.arguments, builtin.signature, strict=True))
        options: list[Value] = [self.seconds(one, element) for one, p in pairs if p.duration]
        options += [
            self._constants[self.value(one, element)] for one, p in pairs if p is MODEL_FILE
        ]
        varying = [one for one, p in pairs if not p.duration and p is not MODEL_FILE]
        how = builtin.at_once if builtin.at_once and not any(options) else builtin.how
        memory = how if isinstance(how, type) and issubclass(how, Memory) else None
        idle = memory.idle if memory and self.skips_idle else ""
        signals = [  # kept in a variable where it is read twice, or by every element
            (self.value if one.type.per and f"{{{i}}}" not in idle else self.atom)(one, element)
            for i, one in enumerate(varying)
        ]
        if memory is None:
            return self._recurring(str(how), signals, options, unknown_of(call.type))
        if memory.packs:
            signals[-memory.packs :] = [f"({', '.join(signals[-memory.packs :])})"]
        key = (call.function, repr(options), *signals)
        if key not in self._variables:
            number = self.remember(partial(memory, *options))
            variable = self._new_variable(key)
            self.memory_of[variable] = number
            line = f"{variable} = m{number}.step({', '.join(['time', *signals])})"
            if idle:
                line = f"if not ({idle.format(*signals, last=variable, self=f'm{number}')}): {line}"
            self.lines[variable] = line
        return self._variables[key]

    def _recurring(self, how: str, signals: list[str], options: list[Any], unknown: Value) -> str:
        """An expression that reaches the frame before. It costs far less than a memory's call."""
        words = {"is_known": "is not None" if unknown is None else "== new"}
        if "{before}" in how or how.count("{0}") > 1:
            signals[0] = self.kept(signals[0])
        if "{before}" in how:
            words["before"] = self._before(signals[0], unknown)
        if "{interval}" in how or "{decay}" in how:
            words["interval"] = self.kept(f"(time - {self._before('time', math.nan)})")
        if "{decay}" in how:
            words["decay"] = self.kept(f"exp(-{words['interval']} / {max(options[0], TOLERANCE)})")
        code = how.format(*signals, last="{last}", **words)
        if "{last}" not in code:
            return code if VARIABLE.fullmatch(code) else f"({code})"
        return self._carry(code, unknown, "{last} = " + code)

    def _before(self, code: str, unknown: Value) -> str:
        waiting = self._variables.get(("waiting", code)) or self._new_variable(("waiting", code))
        self.carried[waiting] = unknown
        return self._carry(("before", code), unknown, f"{{last}} = {waiting}; {waiting} = {code}")

    def _carry(self, key: object, start: Value, line: str) -> str:
        if key not in self._variables:
            variable = self._new_variable(key)
            self.carried[variable], self.lines[variable] = start, line.format(last=variable)
        return self._variables[key]
