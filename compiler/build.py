"""The grammar's matches → the statements of the rule model."""

import re
from dataclasses import replace
from typing import Any

from lark import Token, Transformer, v_args

from kbrun.kb.diagnostics import InputError, Span, did_you_mean
from kbrun.kb.model import (
    NEGATIVE,
    Call,
    Definition,
    Expression,
    Input,
    Kind,
    Literal,
    Name,
    Option,
    Rule,
    Statement,
    Step,
    Timeline,
    Type,
    Use,
)
from kbrun.kb.units import PLAIN, Unit, parse_quantity, parse_unit, quantity_in

_INPUT_KINDS: dict[str, Kind] = {"bool": "bool", "text": "text", "number": "number"}


class Word(Token):
    """A token that knows its file."""

    __slots__ = ("span",)
    span: Span


def _unquoted(string: Word) -> str:
    return re.sub(r"\\(.)", r"\1", string[1:-1])


def _placed(error: InputError, span: Span) -> InputError:
    return InputError(error.problems[0].message, span, error.problems[0].help)


def _unit(span: Span) -> Unit:
    try:
        return parse_unit(span.text)
    except InputError as error:
        raise _placed(error, span) from None


def _seconds(word: Word) -> float:
    try:
        return 0.0 if word == "0" else quantity_in(word, "s")
    except InputError as error:
        raise _placed(error, word.span) from None


@v_args(inline=True)
class Builder(Transformer[Word, Any]):
    def start(self, *items: Statement | list[Statement]) -> list[Statement]:
        return [one for item in items for one in (item if isinstance(item, list) else [item])]

    def use(self, path: Word) -> Use:
        return Use(_unquoted(path), path.span)

    def each(self, kind: Word, *statements: Input | Definition | Rule | Timeline) -> list[Any]:
        return [
            replace(one, type=one.type._replace(per=str(kind)))
            if isinstance(one, Input)
            else replace(one, per=str(kind))
            for one in statements
        ]

    def input(self, name: Word, unit: Span, options: tuple[Option, ...] | None) -> Input:
        kind = _INPUT_KINDS.get(unit.text.casefold())
        type_ = Type(kind) if kind else Type("number", _unit(unit))
        return Input(str(name), name.span, type_, options or ())

    def definition(self, keyword: Word, name: Word, *rest: Any) -> Definition:
        unit, _, expression = rest[-3:]
        if unit and (keyword == "fact" or unit.text.casefold() in _INPUT_KINDS):
            message = "only a number with a unit can name it here"
            raise InputError(message, unit, f"write '{keyword} {name} = …'")
        return Definition(str(keyword), str(name), name.span, expression, unit=unit and _unit(unit))

    def rule(self, name: Word, *parts: Any) -> Rule:
        description, options, condition, veto, *actions = parts
        return Rule(
            str(name),
            name.span,
            _unquoted(description) if description else "",
            condition,
            tuple(_action(word, veto is not None, len(actions)) for word in actions),
            veto=veto is not None,
            options=options or (),
        )

    def unit(self, *words: Word) -> Span:
        return words[0].span.to(words[-1].span)

    def options(self, *options: Option) -> tuple[Option, ...]:
        return options

    def option(self, name: Word, value: Expression) -> Option:
        return Option(str(name), value, name.span)

    assignment = option

    def test(self, title: Word, period: Word, *steps: Step) -> Timeline:
        return Timeline(_unquoted(title), title.span, _seconds(period), steps)

    def step(self, *parts: Any) -> Step:
        opening, *times, step = parts
        span = opening.span.to(step.span)
        timed: Step = replace(step, span=span, start=_seconds(times[0]), end=_seconds(times[-1]))
        return timed

    def change(self, verb: Word, *parts: Option | Word) -> Step:
        assignments = tuple(part for part in parts if isinstance(part, Option))
        return Step(str(verb), assignments[-1].value.span, 0, 0, assignments)

    def expect(self, expectation: Expression, rule: Word | None) -> Step:
        by = self.name(rule) if rule else None
        return Step("expect", (by or expectation).span, 0, 0, expectation=expectation, by=by)

    def either(self, *parts: Expression) -> Call:
        return Call("or", parts, parts[0].span.to(parts[-1].span))

    def both(self, *parts: Expression) -> Call:
        return Call("and", parts, parts[0].span.to(parts[-1].span))

    def prefix(self, operator: Word, operand: Expression) -> Expression:
        span = operator.span.to(operand.span)
        if operator == "-" and isinstance(operand, Literal) and isinstance(operand.value, float):
            return Literal(-operand.value, span, operand.type)
        return Call("not" if operator == "not" else NEGATIVE, (operand,), span)

    def infix(self, left: Expression, operator: Word, right: Expression) -> Call:
        return Call(str(operator), (left, right), left.span.to(right.span))

    def quantity(self, word: Word) -> Literal:
        try:
            value, unit = parse_quantity(word)
        except InputError as error:
            if re.search("[*/]", word):
                hint = "check the unit; to multiply by a name, put spaces around * and /"
                raise InputError(error.problems[0].message, word.span, hint) from None
            raise _placed(error, word.span) from None
        return Literal(value, word.span, Type("number", unit, constant=True))

    def text(self, word: Word) -> Literal:
        return Literal(_unquoted(word), word.span, Type("text", constant=True))

    def name(self, word: Word) -> Name:
        return Name(str(word), word.span)

    def truth(self, word: Word) -> Literal:
        value = {"true": True, "false": False}.get(word)
        return Literal(
            value, word.span, Type("unknown" if value is None else "bool", PLAIN, None, True)
        )

    def brackets(self, opening: Word, inner: Expression, closing: Word) -> Expression:
        return replace(inner, span=opening.span.to(closing.span))

    def call(self, function: Word, *parts: Any) -> Call:
        return Call(
            str(function),
            tuple(part for part in parts if not isinstance(part, Option | Token)),
            function.span.to(parts[-1].span),
            options=tuple(part for part in parts if isinstance(part, Option)),
        )


def _action(word: Word, veto: bool, count: int) -> str:
    allowed = ["OST", "OSB"] if veto else ["OST", "OSB", "stable", "unstable"]
    if count > 1 and not veto:
        raise InputError("a rule has one outcome", word.span, "OST raises OSB by itself")
    for action in allowed:
        if word.casefold() == action.casefold():
            return action
    hint = did_you_mean(word, allowed) or f"write {' or '.join(allowed)}"
    raise InputError(f"unknown outcome '{word}'", word.span, hint)
