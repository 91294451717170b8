"""Traces: why an output changed, read from the frame on which it did."""

import cmath
import json
import math
from dataclasses import dataclass, replace
from typing import Any

from kbrun.compiler.signals import is_comparison
from kbrun.compiler.votes import ABSENT, NO_DATA, PENDING
from kbrun.engine.moment import Moment
from kbrun.kb.builtins import lookup
from kbrun.kb.model import (
    FAULT,
    HEALTHY,
    OPERATOR,
    OST,
    OUTPUTS,
    SCALE,
    SEPARATING,
    SWING,
    SYSTEM,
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
GOOD_DATA = "good data"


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
    margin: float | None = None  # how far past its threshold; negative where it fails
    name: str = ""  # where it is an input, setting, `let` or fact
    formula: str = ""  # of a `let` that is opened


@dataclass(frozen=True)
class Opinion:
    source: str
    says: str
    rule: str | None = None
    place: str | None = None
    health: str = GOOD_DATA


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

    def as_dict(self) -> dict[str, Any]:
        data: dict[str, Any] = json.loads(json.dumps(self, default=vars))  # `asdict` is slower
        return data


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


def compared(moment: Moment, comparison: Call, element: str | None) -> tuple[str, str]:
    """Both sides, with as many digits as it takes to tell them apart."""
    unit = comparison.arguments[0].type.unit
    left, right = (moment.value(side, element) for side in comparison.arguments)
    digits = next((n for n in range(4, 17) if shown(left, unit, n) != shown(right, unit, n)), 4)
    return shown(left, unit, digits), shown(right, unit, digits)


class _Prover:
    """Facts are opened down to their comparisons and, with `lets`, signals down to the inputs.

    Each is opened once in a proof.
    """

    def __init__(self, moment: Moment, lets: bool) -> None:
        self.moment, self.lets = moment, lets
        self.opened: set[tuple[str, str | None]] = set()

    def prove(self, node: Expression, element: str | None, depth: int = 0) -> Proof:
        value = self.moment.value(node, element)
        holds = value if isinstance(value, bool) else None
        text, place, worded = node.span.text, node.span.place, shown(value, node.type.unit)
        if isinstance(node, Literal):
            return Proof(text, place, worded, holds)
        if isinstance(node, Name):
            return self._opened(Proof(text, place, worded, holds), node, element, depth)
        parts = self._parts(node, element, depth)
        if not is_comparison(node):
            return Proof(
                text, place, worded, holds, self.moment.progress(node, element), parts=parts
            )
        unit = str(node.arguments[0].type.unit)
        left, right = (_finite(self.moment.value(side, element)) for side in node.arguments)
        detail = " against ".join(compared(self.moment, node, element))
        margin = None
        if left is not None and right is not None and node.function not in ("==", "!="):
            margin = abs(left - right) if holds else -abs(left - right)
        return Proof(text, place, worded, holds, detail, left, right, unit, parts, margin)

    def _opened(self, proof: Proof, node: Name, element: str | None, depth: int) -> Proof:
        defined = self.moment.program.base.names[node.name]
        proof = replace(proof, place=defined.span.place, name=node.name)
        owner = node.element or element
        if not isinstance(defined, Definition) or defined.keyword == "setting":
            return proof
        if (node.name, owner) in self.opened or depth >= MAX_FACT_DEPTH:
            return proof
        self.opened.add((node.name, owner))
        written = defined.expression
        if defined.type.kind == "bool":
            parts = tuple(
                self.prove(part, owner, depth + 1) for part in self._unwrapped(written, owner)
            )
            return replace(proof, parts=parts)
        if not self.lets:
            return proof
        parts = self._operands((written,), owner, depth + 1, signals=True)
        return replace(proof, parts=parts, formula=written.span.text)

    def _parts(self, call: Call, element: str | None, depth: int) -> tuple[Proof, ...]:
        if lookup(call.function).across:
            return self._across(call, depth)
        arguments = tuple(one for one in call.arguments if not one.type.constant)
        if call.function in ("and", "or"):
            arguments = call.arguments  # a setting can decide these
        elif len(arguments) == 1:  # as in timer(a and b), whose line already shows the whole
            arguments = self._unwrapped(arguments[0], element)
        return self._operands(arguments, element, depth, self.lets or not is_comparison(call))

    def _unwrapped(self, node: Expression, element: str | None) -> tuple[Expression, ...]:
        """The parts of `a and b`, also inside an otherwise() that had nothing to replace."""
        if isinstance(node, Call) and node.function == "otherwise" and node.type.kind == "bool":
            inner = node.arguments[0]
            node = node if self.moment.value(inner, element) is None else inner
        return conjuncts(node)

    def _operands(
        self, arguments: tuple[Expression, ...], element: str | None, depth: int, signals: bool
    ) -> tuple[Proof, ...]:
        parts: dict[str, Proof] = {}
        for argument in arguments:
            while isinstance(argument, Call) and argument.function == SCALE:
                argument = argument.arguments[0]
            if isinstance(argument, Literal):
                continue
            if argument.type.kind == "bool":
                found: tuple[Proof, ...] = (self.prove(argument, element, depth),)
            elif isinstance(argument, Call):
                found = self._parts(argument, element, depth)
            elif signals and not argument.type.constant:
                found = (self.prove(argument, element, depth),)
            else:
                continue
            parts |= {part.text: part for part in found if part.text not in parts}
        return tuple(parts.values())

    def _across(self, call: Call, depth: int) -> tuple[Proof, ...]:
        """The first element that settles any(), all(), highest() or lowest()."""
        condition = call.arguments[0]
        if call.type.kind == "bool":
            settles: Value = call.function == "any"
        elif self.lets and call.function in ("highest", "lowest"):
            settles = self.moment.value(call, None)
        else:
            return ()
        for wanted in (settles, None):
            for name in self.moment.program.elements[str(condition.type.per)]:
                if self.moment.value(condition, name) == wanted:
                    proof = self.prove(condition, name, depth)
                    return (replace(proof, text=f"{name}: {proof.text}"),)
        return ()


def prove(
    moment: Moment, condition: Expression, element: str | None, lets: bool = False
) -> tuple[Proof, ...]:
    """One proof for each part of `a and b and c`."""
    prover = _Prover(moment, lets)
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
    return tuple(replace(one, health=_health(moment, one.source, element)) for one in said)


def _health(moment: Moment, source: str, element: str) -> str:
    """Whether the inputs that a source reads, to judge this element, were usable."""
    program, base = moment.program, moment.program.base
    if unknown := set(program.unknown_channels(moment.variables)):
        read = base.read_by(source)
        lost = [c for c in program.columns if c.channel in unknown and c.input.name in read]
        if source == OPERATOR or any(rule.per for rule in base.rules_of(source)):
            lost = [c for c in lost if element == SYSTEM or c.element in (None, element)]
        if lost:
            others = f" and {len(lost) - 1} more" if len(lost) > 1 else ""
            return f"no usable data in {lost[0].channel}{others}"
    if source in TREES and moment.says(source, element) == NO_DATA:
        healthy = base.names.get(HEALTHY)
        if healthy and not moment.value(Name(HEALTHY, healthy.span, healthy.type), element):
            return f"the fact {HEALTHY} does not hold"
        return "a signal it needs is unknown, or its inputs are all zero"
    return GOOD_DATA


def trace(
    moment: Moment, element: str, output: str, on: bool, rule: Rule, lets: bool = False
) -> Trace:
    reasons = list(moment.verdicts[element].reasons)
    if not on:
        vetoed = any(output == one for one, _ in moment.verdicts[element].vetoed)
        rule = (moment.veto(output, element) if vetoed else None) or rule
        reasons += [] if vetoed else [f"no source asks for {output} any more"]
    nodes = [rule.condition]
    if rule.source in TREES:
        names = moment.program.base.names
        gates = [FAULT, SWING, *([SEPARATING] if output == OST else [])]
        nodes += [Name(name, names[name].span, names[name].type) for name in gates if name in names]
    conditions: tuple[Proof, ...] = ()
    for node in nodes:
        key = (node.span, element if node.type.per else None, lets)
        if key not in moment.proofs:
            moment.proofs[key] = prove(moment, node, element, lets)
        conditions += moment.proofs[key]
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
