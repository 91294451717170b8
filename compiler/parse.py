"""Rule text → statements. A broken statement is reported and skipped, so the rest is checked."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedToken, v_args

from kbrun.kb.diagnostics import InputError, Problem, SourceFile, Span, did_you_mean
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

MAX_SYNTAX_ERRORS = 20
MAX_NESTING = 64

_STARTS = {"USE", "EACH", "INPUT", "SETTING", "LET", "FACT", "RULE", "TEST"}
_TOKEN_WORDS = {"NAME": "a name", "QUANTITY": "a number", "STRING": "text in double quotes"}
_HABITS = {
    "&": "write 'and'",
    "|": "write 'or'",
    "!": "write 'not'",
    ";": "statements need no ';'",
    '"': 'close the text with a second " on the same line',
    "'": 'text goes in double quotes: "like this"',
    "“": 'use plain double quotes: "like this"',
    "=": "compare with '=='",
    ",": "decimals take a point: 0.5",
    "≤": "write '<='",
    "≥": "write '>='",
    "−": "write a plain '-'",
    "<": "write a range as 'a < x and x < b'",
}
_INPUT_KINDS: dict[str, Kind] = {"bool": "bool", "text": "text", "number": "number"}


@dataclass
class Parsed:
    statements: list[Statement] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    broken_names: set[str] = field(default_factory=set)  # defined by a skipped statement


class _Word(Token):
    """A token that knows its file."""

    __slots__ = ("span",)
    span: Span


def _unquoted(string: _Word) -> str:
    return re.sub(r"\\(.)", r"\1", string[1:-1])


def quoted(text: str) -> str:
    """Any text as a string of the rule language."""
    return '"' + re.sub(r'(["\\])', r"\\\1", re.sub(r"[\r\n]", " ", text)) + '"'


def _placed(error: InputError, span: Span) -> InputError:
    return InputError(error.problems[0].message, span, error.problems[0].help)


def _unit(span: Span) -> Unit:
    try:
        return parse_unit(span.text)
    except InputError as error:
        raise _placed(error, span) from None


def _seconds(word: _Word) -> float:
    try:
        return 0.0 if word == "0" else quantity_in(word, "s")
    except InputError as error:
        raise _placed(error, word.span) from None


@v_args(inline=True)
class _Builder(Transformer[_Word, Any]):
    def start(self, *items: Statement | list[Statement]) -> list[Statement]:
        return [one for item in items for one in (item if isinstance(item, list) else [item])]

    def use(self, path: _Word) -> Use:
        return Use(_unquoted(path), path.span)

    def each(self, kind: _Word, *statements: Input | Definition | Rule | Timeline) -> list[Any]:
        return [
            replace(one, type=one.type._replace(per=str(kind)))
            if isinstance(one, Input)
            else replace(one, per=str(kind))
            for one in statements
        ]

    def input(self, name: _Word, unit: Span, options: tuple[Option, ...] | None) -> Input:
        kind = _INPUT_KINDS.get(unit.text.casefold())
        type_ = Type(kind) if kind else Type("number", _unit(unit))
        return Input(str(name), name.span, type_, options or ())

    def definition(self, keyword: _Word, name: _Word, *rest: Any) -> Definition:
        unit, _, expression = rest[-3:]
        return Definition(str(keyword), str(name), name.span, expression, unit=unit and _unit(unit))

    def rule(self, name: _Word, *parts: Any) -> Rule:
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

    def unit(self, *words: _Word) -> Span:
        return words[0].span.to(words[-1].span)

    def options(self, *options: Option) -> tuple[Option, ...]:
        return options

    def option(self, name: _Word, value: Expression) -> Option:
        return Option(str(name), value, name.span)

    assignment = option

    def test(self, title: _Word, period: _Word, *steps: Step) -> Timeline:
        return Timeline(_unquoted(title), title.span, _seconds(period), steps)

    def step(self, *parts: Any) -> Step:
        *times, step = parts
        span = times[0].span.to(step.span)
        timed: Step = replace(step, span=span, start=_seconds(times[0]), end=_seconds(times[-1]))
        return timed

    def change(self, verb: _Word, *parts: Option | _Word) -> Step:
        assignments = tuple(part for part in parts if isinstance(part, Option))
        return Step(str(verb), assignments[-1].value.span, 0, 0, assignments)

    def expect(self, expectation: Expression, rule: _Word | None) -> Step:
        by = self.name(rule) if rule else None
        return Step("expect", (by or expectation).span, 0, 0, expectation=expectation, by=by)

    def either(self, *parts: Expression) -> Call:
        return Call("or", parts, parts[0].span.to(parts[-1].span))

    def both(self, *parts: Expression) -> Call:
        return Call("and", parts, parts[0].span.to(parts[-1].span))

    def prefix(self, operator: _Word, operand: Expression) -> Expression:
        span = operator.span.to(operand.span)
        if operator == "-" and isinstance(operand, Literal) and isinstance(operand.value, float):
            return Literal(-operand.value, span, operand.type)
        return Call("not" if operator == "not" else NEGATIVE, (operand,), span)

    def infix(self, left: Expression, operator: _Word, right: Expression) -> Call:
        return Call(str(operator), (left, right), left.span.to(right.span))

    def quantity(self, word: _Word) -> Literal:
        try:
            value, unit = parse_quantity(word)
        except InputError as error:
            raise _placed(error, word.span) from None
        return Literal(value, word.span, Type("number", unit, constant=True))

    def text(self, word: _Word) -> Literal:
        return Literal(_unquoted(word), word.span, Type("text", constant=True))

    def name(self, word: _Word) -> Name:
        return Name(str(word), word.span)

    def truth(self, word: _Word) -> Literal:
        value = {"true": True, "false": False}.get(word)
        return Literal(
            value, word.span, Type("unknown" if value is None else "bool", PLAIN, None, True)
        )

    def brackets(self, opening: _Word, inner: Expression, closing: _Word) -> Expression:
        return replace(inner, span=opening.span.to(closing.span))

    def call(self, function: _Word, *parts: Any) -> Call:
        return Call(
            str(function),
            tuple(part for part in parts if not isinstance(part, Option | Token)),
            function.span.to(parts[-1].span),
            options=tuple(part for part in parts if isinstance(part, Option)),
        )


def _action(word: _Word, veto: bool, count: int) -> str:
    allowed = ["OST", "OSB"] if veto else ["OST", "OSB", "stable", "unstable"]
    if count > 1 and not veto:
        raise InputError("a rule has one outcome", word.span, "OST raises OSB by itself")
    for action in allowed:
        if word.casefold() == action.casefold():
            return action
    hint = did_you_mean(word, allowed) or f"write {' or '.join(allowed)}"
    raise InputError(f"unknown outcome '{word}'", word.span, hint)


@cache
def grammar() -> Lark:
    text = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    return Lark(text, parser="lalr", lexer="basic", transformer=_Builder())


def _words(file: SourceFile) -> Iterator[_Word]:
    depth = 0
    lexer: Any = grammar().parse_interactive(file.text).lexer_thread
    for token in lexer.lex(None):
        word = _Word(token.type, token.value)
        word.span = Span(file, token.start_pos, token.end_pos)
        depth = 0 if token.type in _STARTS else depth + (token == "(") - (token == ")")
        if depth > MAX_NESTING:
            raise InputError(f"brackets nest deeper than the limit of {MAX_NESTING}", word.span)
        yield word


def _unexpected(
    word: _Word, previous: _Word, error: UnexpectedToken, accepted: set[str]
) -> Problem:
    spelled = {
        name: _TOKEN_WORDS.get(name) or f"'{grammar().get_terminal(name).pattern.value}'"
        for name in accepted - {"$END"}
    }
    if {"NAME", "QUANTITY", "LPAR"} <= accepted:
        wanted = "a value"
    elif "SLASH" in accepted and "OR" in accepted:
        closing = [spelled[name] for name in ("THEN", "RPAR") if name in spelled]
        wanted = " or ".join([*closing, "an operator"])
    else:
        wanted = " or ".join(sorted(spelled.values()))
    if error.token.type == "$END":
        return Problem("the file ends too soon", previous.span, f"expected {wanted}")
    if word.type in _STARTS and word.span.line > previous.span.line:
        return Problem("this statement is not finished", previous.span, f"expected {wanted}")
    keywords = [text.strip("'") for text in spelled.values() if text.strip("'").isalpha()]
    if word.isalpha() and word.type != "NAME" and "NAME" in accepted:
        hint = f"expected {wanted}; '{word}' is a keyword and cannot be a name"
    else:
        hint = _HABITS.get(word) or did_you_mean(word, keywords) or f"expected {wanted}"
    return Problem(f"unexpected '{word[:40]}'", word.span, hint)


def _statement_around(words: list[_Word], offset: int) -> slice:
    """The words of the statement that holds this place in the file."""
    starts = [i for i, word in enumerate(words) if word.type in _STARTS]
    first = max((i for i in starts if words[i].span.start <= offset), default=0)
    last = min((i for i in starts if i > first), default=len(words))
    inside = words[first:last]
    braces_open = words[:first].count("{") - words[:first].count("}")  # type: ignore[arg-type]
    if braces_open and inside[-1] == "}" and sum((w == "}") - (w == "{") for w in inside) > 0:
        last -= 1  # that brace closes the `each`
    return slice(first, last)


def _attempt(words: list[_Word]) -> list[Statement]:
    parser = grammar().parse_interactive("")
    index = 0
    try:
        for index, word in enumerate(words):  # noqa: B007
            parser.feed_token(word)
        statements: list[Statement] = parser.feed_eof()  # type: ignore[no-untyped-call]
        return statements
    except UnexpectedToken as error:
        previous = words[-1 if error.token.type == "$END" else max(index - 1, 0)]
        raise InputError.of([_unexpected(words[index], previous, error, error.expected)]) from None


def parse(file: SourceFile) -> Parsed:
    parsed, words = Parsed(), list(_words(file))
    while len(parsed.problems) < MAX_SYNTAX_ERRORS:
        try:
            parsed.statements = _attempt(words)
            return parsed
        except InputError as error:
            parsed.problems += error.problems
            where = error.problems[0].where
            assert isinstance(where, Span)
            broken = _statement_around(words, where.start)
            if words[broken.start].type == "EACH" or broken.stop == broken.start:
                break  # the blocks are lost, and further messages would mislead
            parsed.broken_names.update(word for word in words[broken] if word.type == "NAME")
            del words[broken]
            if error.problems[0].message == "the file ends too soon":
                break
    raise InputError.of(parsed.problems)
