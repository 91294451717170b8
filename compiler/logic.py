"""Checked expressions → Z3 formulas about one frame of one element.

Linear arithmetic and the logic of true, false and unknown are exact. Any other built-in is a
free variable, held only by what is always so of it. What is impossible here is therefore
impossible in the engine, but what is possible here is certain only where nothing is free.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, reduce
from typing import Any

import z3

from kbrun.compiler.program import Program
from kbrun.kb.builtins import lookup
from kbrun.kb.model import NEGATIVE, SCALE, Call, Expression, Input, Kind, Literal, Name, Value

Formula = Any  # Z3 has no type annotations
Signal = tuple[str, str | None]  # a name, and its element; None is "the element in question"

TRUE, FALSE = z3.BoolVal(True), z3.BoolVal(False)

# Known wherever all their arguments are.
_EXACT: dict[str, Callable[..., Formula]] = {
    "+": lambda a, b: a + b,
    "-": lambda a, b: a - b,
    "*": lambda a, b: a * b,
    "/": lambda a, b: a / b,
    SCALE: lambda a, b: a * b,
    NEGATIVE: lambda a: -a,
    "<": lambda a, b: a < b,
    "<=": lambda a, b: a <= b,
    ">": lambda a, b: a > b,
    ">=": lambda a, b: a >= b,
    "==": lambda a, b: a == b,
    "!=": lambda a, b: a != b,
    "not": z3.Not,
    "abs": lambda a: z3.If(a < 0, -a, a),
    "min": lambda a, b: z3.If(a < b, a, b),
    "max": lambda a, b: z3.If(a > b, a, b),
    "sign": lambda a: z3.If(a > 0, z3.RealVal(1), z3.If(a < 0, -1, 0)),
}
_RANGES: dict[str, tuple[int, int | None]] = {
    **dict.fromkeys(("abs", "sqrt", "since", "count", "interval"), (0, None)),
    **dict.fromkeys(("sin", "cos"), (-1, 1)),
    **dict.fromkeys(("wrap", "arg"), (-180, 180)),
}
_FREE_WORDS = {"*": "a product of signals", "/": "a division by a signal", "^": "a power"}


@dataclass(frozen=True, eq=False)
class Term:
    value: Formula
    known: Formula = TRUE
    inputs: frozenset[Signal] = frozenset()
    free: frozenset[str] = frozenset()  # the outermost built-ins in it that are free variables

    @cached_property
    def true(self) -> Formula:
        return every(self.known, self.value)

    @cached_property
    def false(self) -> Formula:
        return every(self.known, z3.Not(self.value))


def every(*formulas: Formula) -> Formula:
    needed = [formula for formula in formulas if formula is not TRUE] or [TRUE]
    return needed[0] if len(needed) == 1 else z3.And(needed)


def some(*formulas: Formula) -> Formula:
    return z3.Or(formulas) if len(formulas) > 1 else (*formulas, FALSE)[0]


def _over(parts: list[Term], value: Formula, known: Formula) -> Term:
    inputs = frozenset[Signal]().union(*(part.inputs for part in parts))
    return Term(value, known, inputs, frozenset[str]().union(*(part.free for part in parts)))


def _variable(kind: Kind) -> Formula:
    return z3.FreshBool() if kind == "bool" else z3.FreshReal()


class Logic:
    def __init__(self, program: Program) -> None:
        self.program = program  # for the values of constants
        self.axioms: list[Formula] = []
        self.inputs: dict[Signal, Term] = {}
        self.texts: dict[str, int] = {}  # each stands as a number
        self._places = {kind: z3.FreshInt() for kind in program.elements}
        self._terms: dict[object, Term] = {}
        self._timers: list[tuple[Term, Term, Term]] = []  # condition, pickup, output
        for kind, place in self._places.items():
            self.axioms += [place >= 0, place < len(program.elements[kind])]
        base = program.base
        for name, defined in base.names.items():  # in order of need, so no chain is too long
            self.term(Name(name, defined.span, defined.type))

    def term(self, node: Expression, element: str | None = None) -> Term:
        if isinstance(node, Literal):
            return self._literal(node.value, node.type.kind)
        if isinstance(node, Name):
            element = node.element or (element if node.type.per else None)
        # A tree repeats the conditions of its upper splits on every leaf.
        words = node.name if isinstance(node, Name) else (node.function, node.span.text)
        key: object = (words, element)
        if isinstance(node, Call) and node.function in (SCALE, "min", "max"):
            key = (node, element)  # these share their words with their parts
        if key not in self._terms:
            self._terms[key] = self._translated(node, element)
        return self._terms[key]

    def element_in(self, model: Any, kind: str) -> str:
        place = model.eval(self._places[kind], model_completion=True)
        return self.program.elements[kind][int(place.as_long())]

    def _translated(self, node: Name | Call, element: str | None) -> Term:
        if node.type.constant:
            return self._constant(node, element)
        if isinstance(node, Call):
            return self._call(node, element)
        defined = self.program.base.names[node.name]
        if isinstance(defined, Input):
            return self._input(defined, element)
        return self.term(defined.expression, element)

    def _literal(self, value: Value, kind: Kind) -> Term:
        key = (repr(value), kind)
        if key not in self._terms:
            if value is None or value != value:
                term = Term(_variable(kind), FALSE)
            elif isinstance(value, bool):
                term = Term(TRUE if value else FALSE)
            elif isinstance(value, str):
                term = Term(z3.RealVal(self.texts.setdefault(value, len(self.texts))))
            elif isinstance(value, complex) or abs(value) == float("inf"):
                term = Term(z3.FreshReal(), free=frozenset({"phasors"}))
            else:
                term = Term(z3.RealVal(str(Fraction(repr(value)))))
            self._terms[key] = term
        return self._terms[key]

    def _constant(self, node: Expression, element: str | None) -> Term:
        """A setting that kb.toml gives each element follows the element in question."""
        kind = node.type.per
        owners = self.program.elements[kind] if kind and not element else (element,)
        first, *others = (
            self._literal(self.program.probe(node, owner, {}), node.type.kind) for owner in owners
        )

        def either(rest: Term, numbered: tuple[int, Term]) -> Term:
            here, term = self._places[str(kind)] == numbered[0], numbered[1]
            value, known = z3.If(here, term.value, rest.value), z3.If(here, term.known, rest.known)
            return _over([term, rest], value, known)

        return reduce(either, (one for one in enumerate(others, 1) if one[1] is not first), first)

    def _input(self, one: Input, element: str | None) -> Term:
        signal = (one.name, element)
        term = Term(_variable(one.type.kind), z3.FreshBool(), frozenset({signal}))
        self.inputs[signal] = term
        if one.low is not None:
            self.axioms.append(term.value >= self._literal(one.low, "number").value)
        if one.high is not None:
            self.axioms.append(term.value <= self._literal(one.high, "number").value)
        if one.per and element in self.program.base.elements.get(one.per, ()):
            own = self.inputs[one.name, None]
            is_it = self._places[one.per] == self.program.elements[one.per].index(str(element))
            same = z3.And(own.value == term.value, own.known == term.known)
            self.axioms.append(z3.Implies(is_it, same))
        return term

    def _call(self, call: Call, element: str | None) -> Term:
        across = lookup(call.function).across
        parts = [self.term(one, None if across else element) for one in call.arguments]
        if not any(one.type.kind == "phasor" for one in call.arguments):
            if call.function in _EXACT and _is_linear(call.function, parts):
                value = _EXACT[call.function](*(part.value for part in parts))
                return _over(parts, value, every(*(part.known for part in parts)))
            if formulas := _three_valued(call.function, parts):
                return _over(parts, *formulas)
        key = (call.function, *((part.value.get_id(), part.known.get_id()) for part in parts))
        if key not in self._terms:
            words = _FREE_WORDS.get(call.function, f"{call.function}()")
            words = "phasors" if call.type.kind == "phasor" else words
            free = Term(_variable(call.type.kind), z3.FreshBool(), free=frozenset({words}))
            self._terms[key] = free
            self.axioms += list(self._always_so(call.function, parts, free))
        return self._terms[key]

    def _always_so(self, function: str, parts: list[Term], free: Term) -> Iterator[Formula]:
        if function in _RANGES:
            low, high = _RANGES[function]
            yield every(free.value >= low, TRUE if high is None else free.value <= high)
        elif function == "highest":
            yield z3.Implies(free.known, z3.And(parts[0].known, free.value >= parts[0].value))
        elif function == "lowest":
            yield z3.Implies(free.known, z3.And(parts[0].known, free.value <= parts[0].value))
        elif function == "any":
            yield z3.Implies(parts[0].true, free.true)
        elif function == "falling":
            yield z3.Implies(free.true, parts[0].false)
        elif function in ("rising", "all"):
            yield z3.Implies(free.true, parts[0].true)
        elif function == "latch":
            yield z3.Implies(parts[1].true, free.false)
            yield z3.Implies(z3.And(parts[0].true, parts[1].false), free.true)
        elif function == "timer":
            yield from self._of_timer(free, *parts)
        if function in ("timer", "latch", "falling", "any") and self._never(parts[0].true):
            yield z3.Not(free.true)

    def _of_timer(self, free: Term, held: Term, pickup: Term, dropout: Term) -> Iterator[Formula]:
        yield z3.Implies(z3.And(pickup.value == 0, held.true), free.true)
        yield z3.Implies(z3.And(dropout.value == 0, free.true), held.true)
        if z3.is_true(z3.simplify(dropout.value == 0)):
            for condition, other_pickup, other in self._timers:
                if condition is held:  # the slower of two timers implies the quicker
                    slower = pickup.value >= other_pickup.value
                    yield z3.If(
                        slower, z3.Implies(free.true, other.true), z3.Implies(other.true, free.true)
                    )
            self._timers.append((held, pickup, free))

    def _never(self, formula: Formula) -> bool:
        solver = z3.SimpleSolver()
        solver.set(timeout=1000)
        solver.add(formula, *self.axioms)
        return bool(solver.check() == z3.unsat)


def _is_linear(function: str, parts: list[Term]) -> bool:
    if function not in ("*", "/"):
        return True
    left, right = (z3.is_rational_value(part.value) for part in parts)
    return bool(left or right if function == "*" else right and parts[1].value.as_fraction())


def _three_valued(function: str, parts: list[Term]) -> tuple[Formula, Formula] | None:
    """The value, and whether it is known, of what can be known when an argument is not."""
    if function in ("and", "or"):
        join, dual = (every, some) if function == "and" else (some, every)
        true, false = join(*(part.true for part in parts)), dual(*(part.false for part in parts))
        return true, some(true, false)
    if function == "known":
        return parts[0].known, TRUE
    if function == "otherwise":
        first, second = parts
        return z3.If(first.known, first.value, second.value), some(first.known, second.known)
    if function == "choose":
        test, yes, no = parts
        known = every(test.known, z3.If(test.value, yes.known, no.known))
        return z3.If(test.value, yes.value, no.value), known
    return None
