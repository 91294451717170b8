"""Traces: why an output changed, read from the frame on which it did."""

import cmath
import math
from dataclasses import dataclass, replace

from kbrun.compiler.program import ABSENT, PENDING
from kbrun.compiler.signals import is_comparison
from kbrun.engine.moment import Moment
from kbrun.kb.builtins import lookup
from kbrun.kb.model import (
    FAULT,
    OPERATOR,
    OST,
    OUTPUTS,
    SCALE,
    SEPARATING,
    SWING,
    TREES,
    Call,
    Definition,
    Expression,
    Literal,
    Name,
    Rule,
    Value,
    conjuncts,
)
from kbrun.kb.units import Unit

MAX_FACT_DEPTH = 12


@dataclass(frozen=True)
class Proof:
    """A condition or signal, its value, and what that rests on."""

    text: str
    place: str
    value: str  # "true", "unknown" or "112 deg"
    holds: bool | None = None
    detail: str = ""  # "112 deg against 120 deg", or "40 of 60 ms"
    measured: float | None = None
    threshold: float | None = None
    unit: str = ""
    parts: tuple["Proof", ...] = ()


@dataclass(frozen=True)
class Opinion:
    source: str
    says: str
    rule: str | None = None
    place: str | None = None


@dataclass(frozen=True)
class Trace:
    time: float
    output: str
    element: str
    on: bool
    source: str
    rule: str
    description: str
    place: str
    conditions: tuple[Proof, ...]
    sources: tuple[Opinion, ...]
    reasons: tuple[str, ...]  # why that source prevailed, or why the output dropped


def shown(value: Value, unit: Unit, digits: int = 4) -> str:
    if value is None or value != value:
        return "unknown"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return f'"{value}"'
    if isinstance(value, complex):
        return f"{shown(abs(value), unit)} at {math.degrees(cmath.phase(value)):.1f} deg"
    return f"{float(f'{value:.{digits}g}'):.{max(digits, 9)}g} {unit}".strip()


def _finite(value: Value) -> float | None:
    return float(value) if isinstance(value, int | float) and math.isfinite(value) else None


class _Prover:
    """Facts are opened down to their comparisons. Each is opened once in a proof."""

    def __init__(self, moment: Moment) -> None:
        self.moment = moment
        self.opened: set[tuple[str, str | None]] = set()

    def prove(self, node: Expression, element: str | None, depth: int = 0) -> Proof:
        value = self.moment.value(node, element)
        holds = value if isinstance(value, bool) else None
        text, place, worded = node.span.text, node.span.place, shown(value, node.type.unit)
        if isinstance(node, Literal):
            return Proof(text, place, worded, holds)
        if isinstance(node, Name):
            defined = self.moment.program.base.names[node.name]
            owner = node.element or element
            parts: tuple[Proof, ...] = ()
            fresh = (node.name, owner) not in self.opened and depth < MAX_FACT_DEPTH
            if isinstance(defined, Definition) and defined.type.kind == "bool" and fresh:
                self.opened.add((node.name, owner))
                parts = tuple(
                    self.prove(p, owner, depth + 1) for p in conjuncts(defined.expression)
                )
            return Proof(text, defined.span.place, worded, holds, parts=parts)
        parts = self._parts(node, element, depth)
        if not is_comparison(node):
            return Proof(
                text, place, worded, holds, self.moment.progress(node, element), parts=parts
            )
        unit = node.arguments[0].type.unit
        left, right = (self.moment.value(side, element) for side in node.arguments)
        digits = next((n for n in range(4, 17) if shown(left, unit, n) != shown(right, unit, n)), 4)
        detail = f"{shown(left, unit, digits)} against {shown(right, unit, digits)}"
        return Proof(
            text, place, worded, holds, detail, _finite(left), _finite(right), str(unit), parts
        )

    def _parts(self, call: Call, element: str | None, depth: int) -> tuple[Proof, ...]:
        if lookup(call.function).across:
            return self._across(call, depth) if call.type.kind == "bool" else ()
        parts: list[Proof] = []
        for argument in call.arguments:
            while isinstance(argument, Call) and argument.function == SCALE:
                argument = argument.arguments[0]
            if isinstance(argument, Literal):
                continue
            if argument.type.kind == "bool":
                parts.append(self.prove(argument, element, depth))
            elif isinstance(argument, Call):
                parts += self._parts(argument, element, depth)
            elif not is_comparison(call) and not argument.type.constant:
                parts.append(self.prove(argument, element, depth))
        return tuple({part.text: part for part in parts}.values())

    def _across(self, call: Call, depth: int) -> tuple[Proof, ...]:
        """For any() and all(): the first element that settles it."""
        condition, settles = call.arguments[0], call.function == "any"
        for wanted in (settles, None):
            for name in self.moment.program.elements[str(condition.type.per)]:
                if self.moment.value(condition, name) is wanted:
                    proof = self.prove(condition, name, depth)
                    return (replace(proof, text=f"{name}: {proof.text}"),)
        return ()


def prove(moment: Moment, condition: Expression, element: str | None) -> tuple[Proof, ...]:
    """One proof for each part of `a and b and c`."""
    prover = _Prover(moment)
    return tuple(prover.prove(part, element) for part in conjuncts(condition))


def opinions(moment: Moment, element: str) -> tuple[Opinion, ...]:
    """What each source said of an element."""
    said = [
        Opinion(OPERATOR, f"{prefix}{output}", rule.name, rule.span.place)
        for prefix, find in (("", moment.operator_rule), ("veto ", moment.veto))
        for output in OUTPUTS
        if (rule := find(output, element))
    ]
    if not said:
        has_data = moment.votes[element].operator_has_data
        said.append(
            Opinion(OPERATOR, "no rule holds" if has_data else "abstains: an input is missing")
        )
    for source in TREES:
        says, leaf = moment.says(source, element), moment.leaf(source, element)
        if says == PENDING:
            says += f" ({moment.confirmation(source, element)})"
        if says != ABSENT:
            said.append(
                Opinion(
                    source, says, leaf.name if leaf else None, leaf.span.place if leaf else None
                )
            )
    return tuple(said)


def trace(moment: Moment, element: str, output: str, on: bool, rule: Rule) -> Trace:
    reasons = list(moment.verdicts[element].reasons)
    if not on:
        vetoed = any(output == one for one, _ in moment.verdicts[element].vetoed)
        rule = (moment.veto(output, element) if vetoed else None) or rule
        reasons += [] if vetoed else [f"no source asks for {output} any more"]
    conditions = prove(moment, rule.condition, element)
    if rule.source in TREES:
        names = moment.program.base.names
        gates = [FAULT, SWING, *([SEPARATING] if output == OST else [])]
        conditions += tuple(
            _Prover(moment).prove(Name(name, names[name].span, names[name].type), element)
            for name in gates
            if name in names
        )
    return Trace(
        moment.time,
        output,
        element,
        on,
        rule.source,
        rule.name,
        rule.description,
        rule.span.place,
        conditions,
        opinions(moment, element),
        tuple(reasons),
    )
