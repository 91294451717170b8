"""What differs between two rule bases. Layout, comments, order and file names do not count."""

from collections.abc import Iterator
from typing import NamedTuple

from kbrun.kb.model import (
    OPERATOR,
    Call,
    Definition,
    Expression,
    Input,
    Literal,
    Rule,
    RuleBase,
    walk,
)


class Change(NamedTuple):
    kind: str  # setting, input, let, fact, rule, elements, or a tree's leaf: "self leaf"
    name: str
    old: str | None  # None: it is new
    new: str | None
    place: str


class _Entry(NamedTuple):
    meaning: object
    words: str
    place: str


def changes(old: RuleBase, new: RuleBase) -> list[Change]:
    before, after = dict(_entries(old)), dict(_entries(new))
    found = []
    for key in sorted(before | after, key=lambda key: (key[0] != "setting", key)):
        was, now = before.get(key), after.get(key)
        if not (was and now and was.meaning == now.meaning):
            place = (after.get(key) or before[key]).place
            found.append(
                Change(*key, was.words if was else None, now.words if now else None, place)
            )
    return found


def _entries(base: RuleBase) -> Iterator[tuple[tuple[str, str], _Entry]]:
    for kind, names in base.elements.items():
        yield ("elements", kind), _Entry(sorted(names), ", ".join(names), base.files[0].name)
    for name, one in base.names.items():
        if isinstance(one, Input):
            yield ("input", name), _input(one)
        else:
            yield (one.keyword, name), _definition(one)
    # What kb.toml sets stands in place of what the rule file says.
    for (name, element), value in base.settings.items():
        defined = base.names[name]
        words = f"{value:.15g} {defined.type.unit}".strip() if type(value) is float else str(value)
        meaning = (defined.per, [(value, defined.type.unit)])
        label = f"{element}.{name}" if element else name
        yield ("setting", label), _Entry(meaning, words + _block(defined.per), base.files[0].name)
    for rule in base.rules:
        yield ("rule" if rule.source == OPERATOR else f"{rule.source} leaf", rule.name), _rule(rule)


def _block(per: str | None) -> str:
    return f" (each {per})" if per else ""


def _meaning(expression: Expression) -> list[object]:
    return [
        (node.value, node.type.unit)
        if isinstance(node, Literal)
        else (node.function, len(node.arguments))
        if isinstance(node, Call)
        else (node.name, node.element)
        for node in walk(expression)
    ]


def _input(one: Input) -> _Entry:
    options = {"min": one.low, "max": one.high, "default": one.default, "channel": one.channel}
    given = "".join(f", {name}: {value}" for name, value in options.items() if value is not None)
    words = f"{one.type}, hold: {one.hold * 1e3:g} ms{given}{_block(one.per)}"
    return _Entry(words, words, one.span.place)


def _definition(one: Definition) -> _Entry:
    words = one.expression.span.text + (f" in {one.unit}" if one.unit else "") + _block(one.per)
    return _Entry((one.per, _meaning(one.expression)), words, one.span.place)


def _rule(rule: Rule) -> _Entry:
    outcome = "veto " * rule.veto + " and ".join(sorted(rule.actions))
    priority = f" (priority: {rule.priority})" * (rule.source == OPERATOR)
    tail = f"then {outcome}{priority}{_block(rule.per)}"
    words = f"when {rule.condition.span.text} {tail}"
    return _Entry((tail, _meaning(rule.condition)), words, rule.span.place)
