"""Give an expression its type and unit, and make every change of unit explicit."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import reduce

from kbrun.compiler.parse import MAX_NESTING
from kbrun.compiler.trained import for_model
from kbrun.kb.builtins import BUILTINS, MODEL, OPERATORS, Builtin, Parameter
from kbrun.kb.diagnostics import InputError, Problem, did_you_mean
from kbrun.kb.model import (
    OUTPUTS,
    SCALE,
    UNAVAILABLE,
    Call,
    Definition,
    Expression,
    Input,
    Kind,
    Literal,
    Name,
    Option,
    Type,
    Value,
)
from kbrun.kb.units import PLAIN, Unit

MAX_EXPONENT = 9
MAX_PROBLEMS = 100


class Unchecked(Exception):
    """The expression has a mistake, which is already among the problems."""


def split_name(name: str, defined: Collection[str]) -> tuple[str | None, str]:
    """`G9.angle` is element G9's `angle`, unless a definition has the whole name."""
    element, _, signal = name.rpartition(".")
    return (element, signal) if element and name not in defined else (None, name)


def convert(expression: Expression, unit: Unit) -> Expression:
    given = expression.type
    if given.unit == unit:
        return expression
    factor = 1.0 if given.kind == "unknown" else given.unit.factor_to(unit)
    if factor is None:
        wanted = given._replace(unit=unit)
        hint = ""
        if isinstance(expression, Literal) and unit != PLAIN and given.unit == PLAIN:
            hint = f"give it a unit: {expression.span.text} {unit}"
        elif unit.dimension ^ given.unit.dimension <= {("angle", 1)}:
            hint = "one turn is 360 deg: multiply or divide by that"
        raise InputError(f"this is {given}, where {wanted} is needed", expression.span, hint)
    type_ = given._replace(unit=unit)
    if factor == 1:
        return replace(expression, type=type_)
    if isinstance(expression, Literal) and isinstance(expression.value, float):
        # Rounded, so that 1100 ms is exactly what 1.1 s is.
        return Literal(float(f"{expression.value * factor:.15g}"), expression.span, type_)
    scale = Literal(factor, expression.span, Type("number", constant=True))
    return Call(SCALE, (expression, scale), expression.span, type_)


def require(expression: Expression, *kinds: Kind) -> Expression:
    """The expression, if it is of one of these kinds. `unknown` is of every kind."""
    kind = expression.type.kind
    if kind == "unknown":
        return replace(expression, type=expression.type._replace(kind=kinds[0]))
    if kind not in kinds:
        hint = {
            ("number", "bool"): "compare it with a threshold",
            ("phasor", "number"): "take abs(), arg(), real() or imag() of it",
        }.get((kind, kinds[0]), "")
        wanted = "a number" if kinds[0] == "number" else Type(kinds[0])
        raise InputError(
            f"this is {expression.type}, where {wanted} is needed", expression.span, hint
        )
    return expression


def within(expression: Expression, block: str | None) -> Expression:
    """The expression, if it has one value inside this `each` block (None: outside all)."""
    per = expression.type.per
    if per not in (None, block):
        hint = f"move it into 'each {per}', or use highest(), total(), any() or ELEMENT.name"
        raise InputError(f"this has a value for each {per}", expression.span, hint)
    return expression


def literal(expression: Expression, type_: Type) -> Value:
    """The value of a plain number, truth or text, in the unit of `type_`."""
    if not isinstance(expression, Literal):
        raise InputError("a plain value is needed here", expression.span, "such as 40 ms or true")
    if expression.value is None:
        return None
    converted = convert(require(expression, type_.kind), type_.unit)
    assert isinstance(converted, Literal)
    return converted.value


@dataclass
class Checker:
    names: Mapping[str, Input | Definition]  # those checked so far
    declared: Collection[str]  # a declared name that is not checked has a mistake of its own
    problems: list[Problem]

    def check(self, expression: Expression, depth: int = 0) -> Expression:
        if isinstance(expression, Literal):
            return expression
        try:
            if isinstance(expression, Name):
                return self._name(expression)
            if depth > MAX_NESTING:
                message = f"this nests deeper than the limit of {MAX_NESTING}"
                raise InputError(message, expression.span, "give its parts names with 'let'")
            return self._call(expression, depth + 1)
        except InputError as error:
            self.problems += [replace(p, where=p.where or expression.span) for p in error.problems]
            raise Unchecked from None

    def _name(self, node: Name) -> Expression:
        element, name = split_name(node.name, self.declared)
        if name in self.names:
            type_ = self.names[name].type
            if element and not type_.per:
                raise InputError(f"'{name}' does not belong to an element", node.span)
            return Name(name, node.span, type_._replace(per=None) if element else type_, element)
        if name in self.declared:
            raise Unchecked
        if name == "j":
            return Literal(1j, node.span, Type("phasor", constant=True))
        if name in (*OUTPUTS, UNAVAILABLE):
            hint = "use the fact behind it; a test may 'expect OST and not OSB'"
            raise InputError(f"'{name}' is an output, which no condition can read", node.span, hint)
        hint = did_you_mean(name, self.declared) or "define it with input, setting, let or fact"
        raise InputError(f"unknown name '{name}'", node.span, hint)

    def _each(self, expressions: list[Expression], depth: int) -> list[Expression]:
        """Check them all, so that one mistake does not hide the next."""
        checked = []
        for expression in expressions:
            try:
                checked.append(self.check(expression, depth))
            except Unchecked:
                if len(self.problems) >= MAX_PROBLEMS:
                    raise
        if len(checked) < len(expressions):
            raise Unchecked
        return checked

    def _call(self, call: Call, depth: int) -> Expression:
        builtin = BUILTINS.get(call.function) or OPERATORS.get(call.function)
        if builtin is None:
            hint = did_you_mean(call.function, BUILTINS)
            raise InputError(f"unknown function '{call.function}'", call.span, hint)
        if call.function in ("and", "or"):
            builtin = replace(builtin, parameters=builtin.parameters * len(call.arguments))
        if call.function == MODEL:
            builtin = for_model(call, builtin)
        if builtin.repeats and len(call.arguments) > 2:
            pairs = reduce(lambda a, b: replace(call, arguments=(a, b)), call.arguments)
            return self.check(pairs, depth)
        arguments = self._each(_arguments(call, builtin), depth)
        return _typed(call, builtin, arguments)


def _arguments(call: Call, builtin: Builtin) -> list[Expression]:
    """The call's arguments, then its options in the table's order."""
    if len(call.arguments) != len(builtin.parameters):
        usage = ", ".join(["…"] * len(builtin.parameters) + [f"{n}: …" for n in builtin.options])
        message = f"{call.function} takes {len(builtin.parameters)} unnamed value(s)"
        raise InputError(message, call.span, f"write {call.function}({usage})")
    given = named_options(call.options, builtin.options, call.function)
    arguments = list(call.arguments)
    for name, parameter in builtin.options.items():
        if name not in given and parameter.default is None:
            raise InputError(f"{call.function} needs '{name}:'", call.span, f"add ', {name}: …'")
        kind = "unknown" if parameter.unit is None else parameter.kinds[0]
        default = Type(kind, parameter.unit or PLAIN, constant=True)
        arguments.append(given.get(name) or Literal(parameter.default, call.span, default))
    return arguments


def named_options(
    options: tuple[Option, ...], allowed: Collection[str], owner: str
) -> dict[str, Expression]:
    given: dict[str, Expression] = {}
    for name, value, span in options:
        if name not in allowed:
            hint = did_you_mean(name, allowed) or f"its options: {', '.join(allowed) or 'none'}"
            raise InputError(f"{owner} has no option '{name}'", span, hint)
        if name in given:
            raise InputError(f"'{name}' is given twice", span, "keep one")
        given[name] = value
    return given


def _typed(call: Call, builtin: Builtin, arguments: list[Expression]) -> Call:
    pairs = list(zip(arguments, builtin.signature, strict=True))
    shared = [a.type for a, p in pairs if p.unit is None and p.shared and a.type.kind != "unknown"]
    # A constant takes the signal's unit, never the reverse, so that thresholds stay exact.
    leader = min(shared, key=lambda type_: type_.constant, default=Type("number"))
    arguments = [_fitted(argument, parameter, leader) for argument, parameter in pairs]

    kinds = {
        a.type.kind for a, p in zip(arguments, builtin.signature, strict=True) if p.unit is None
    }
    kind = builtin.kind or ("phasor" if "phasor" in kinds else leader.kind)
    per = {argument.type.per for argument in arguments} - {None}
    if len(per) > 1:
        raise InputError(f"this mixes values of {' and '.join(sorted(map(str, per)))}", call.span)
    if builtin.across and not per:
        message = f"{call.function} works across elements, but this value belongs to none"
        raise InputError(message, call.span, "use max(), min() or + between single values")
    type_ = Type(
        kind,
        PLAIN if kind in ("bool", "text") else _unit(call, builtin, arguments, leader.unit),
        per.pop() if per and not builtin.across else None,
        not builtin.remembers and all(argument.type.constant for argument in arguments),
    )
    return Call(call.function, tuple(arguments), call.span, type_)


def _fitted(argument: Expression, parameter: Parameter, leader: Type) -> Expression:
    kinds = parameter.kinds
    follows = parameter.unit is None and parameter.shared
    if follows:
        alike = ("number", "phasor") if leader.kind in ("number", "phasor") else (leader.kind,)
        kinds = tuple(kind for kind in kinds if kind in alike) or kinds
    if argument.type.kind == "unknown" and follows:
        argument = convert(argument, leader.unit)
    argument = require(argument, *kinds)
    if parameter.duration and not argument.type.constant:
        raise InputError("this time must be a constant", argument.span, "use a setting")
    if follows or parameter.unit is not None:
        return convert(argument, parameter.unit or leader.unit)
    return argument


def _unit(call: Call, builtin: Builtin, arguments: list[Expression], shared: Unit) -> Unit:
    if call.function in ("*", "/"):
        left, right = (argument.type.unit for argument in arguments)
        return left * right if call.function == "*" else left / right
    if call.function == "^":
        power = arguments[1]
        value = power.value if isinstance(power, Literal) and power.type.unit == PLAIN else None
        if not isinstance(value, float) or value not in range(1, MAX_EXPONENT + 1):
            message = f"a power is a whole number from 1 to {MAX_EXPONENT}"
            raise InputError(message, power.span, "for a root, use sqrt()")
        return arguments[0].type.unit ** int(value)
    if not callable(builtin.unit):
        return builtin.unit or shared
    try:
        return builtin.unit(shared)
    except ValueError as error:
        raise InputError(str(error), call.span, "name its unit first: let x: ohm^2 = …") from None
