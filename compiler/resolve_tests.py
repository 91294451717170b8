"""Check the inline tests of a rule file."""

from collections.abc import Collection
from dataclasses import replace

from kbrun.compiler.typecheck import Checker, Unchecked, literal, require, split_name, within
from kbrun.kb.diagnostics import InputError, did_you_mean
from kbrun.kb.model import (
    OUTPUTS,
    STABLE,
    UNAVAILABLE,
    UNSTABLE,
    Call,
    Expression,
    Literal,
    Name,
    Option,
    Step,
    Timeline,
    conjuncts,
    names_in,
)

MAX_FRAMES = 100_000
SHORTEST_PERIOD, LONGEST_PERIOD = 1e-4, 0.1  # seconds; slower frames have gaps between them
OUTCOMES = {name.casefold(): name for name in (*OUTPUTS, UNAVAILABLE, STABLE, UNSTABLE)}


def outcome_in(part: Expression) -> tuple[str | None, str, bool] | None:
    """For `not G9.OST`: its element, the outcome, and whether it is wanted. Otherwise None."""
    negated = isinstance(part, Call) and part.function == "not"
    inner = part.arguments[0] if isinstance(part, Call) and negated else part
    if isinstance(inner, Name) and inner.type.kind == "unknown":
        element, name = split_name(inner.name, ())
        if name.casefold() in OUTCOMES:
            return element, OUTCOMES[name.casefold()], not negated
    return None


def checked_timeline(test: Timeline, checker: Checker, rules: Collection[str]) -> Timeline:
    if not any(step.verb == "expect" for step in test.steps):
        raise InputError("this test expects nothing", test.span, "add 'at … expect …'")
    if not SHORTEST_PERIOD <= round(test.period, 9) <= LONGEST_PERIOD:
        raise InputError("a test's frames come every 0.1 ms to 100 ms", test.span, "change 'every'")
    if max(step.end for step in test.steps) / test.period > MAX_FRAMES:
        raise InputError(f"a test has at most {MAX_FRAMES:,} frames", test.span, "lengthen 'every'")
    steps = []
    for step in test.steps:
        try:
            steps.append(_step(step, test, checker, rules))
        except InputError as error:
            checker.problems += error.problems
        except Unchecked:
            continue
    return replace(test, steps=tuple(steps))


def _step(step: Step, test: Timeline, checker: Checker, rules: Collection[str]) -> Step:
    if step.end < step.start or (step.verb == "ramp" and step.end == step.start):
        raise InputError("this must end after it starts", step.span, "write 'from … to …'")
    if step.expectation is None:
        return replace(
            step, assignments=tuple(_assignment(a, step, checker) for a in step.assignments)
        )
    if step.by and step.by.name not in rules:
        hint = did_you_mean(step.by.name, rules)
        raise InputError(f"there is no rule '{step.by.name}'", step.by.span, hint)
    checked = tuple(_expected(part, test, checker) for part in conjuncts(step.expectation))
    if step.by and not any(map(outcome_in, checked)):
        raise InputError("'by' names the rule behind an outcome such as OST", step.by.span)
    return replace(step, expectation=Call("and", checked, step.expectation.span))


def _expected(part: Expression, test: Timeline, checker: Checker) -> Expression:
    """The author's own fact called `unstable` comes before the trees' outcome of that name."""
    own = any(split_name(name, ())[1] in checker.names for name in names_in(part))
    if outcome_in(part) and not own:
        return part
    return require(within(checker.check(part), test.per), "bool")


def _assignment(assignment: Option, step: Step, checker: Checker) -> Option:
    target = checker.check(Name(assignment.name, assignment.span))
    if target.type.constant or target.type.kind == "phasor":
        message = "a test sets inputs, facts and numbers, and no settings or phasors"
        raise InputError(message, assignment.span)
    value = literal(assignment.value, target.type)
    if step.verb == "ramp" and not isinstance(value, float):
        raise InputError("only numbers can ramp", assignment.value.span, "use 'set'")
    return assignment._replace(value=Literal(value, assignment.value.span, target.type))
