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
)

MAX_FRAMES = 100_000
OUTCOMES = (*OUTPUTS, UNAVAILABLE, STABLE, UNSTABLE)


def outcome_in(part: Expression) -> tuple[str | None, str, bool] | None:
    """For `not G9.OST`: its element, the outcome, and whether it is wanted. Otherwise None."""
    negated = isinstance(part, Call) and part.function == "not"
    inner = part.arguments[0] if isinstance(part, Call) and negated else part
    if isinstance(inner, Name) and inner.type.kind == "unknown":
        element, name = split_name(inner.name, ())
        if name in OUTCOMES:
            return element, name, not negated
    return None


def checked_timeline(test: Timeline, checker: Checker, rules: Collection[str]) -> Timeline:
    if not any(step.verb == "expect" for step in test.steps):
        raise InputError("this test expects nothing", test.span, "add 'at … expect …'")
    if test.period <= 0 or max(step.end for step in test.steps) / test.period > MAX_FRAMES:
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
    parts = conjuncts(step.expectation)
    if step.by and not any(map(outcome_in, parts)):
        raise InputError("'by' names the rule behind an outcome such as OST", step.by.span)
    checked = tuple(
        part if outcome_in(part) else require(within(checker.check(part), test.per), "bool")
        for part in parts
    )
    return replace(step, expectation=Call("and", checked, step.expectation.span))


def _assignment(assignment: Option, step: Step, checker: Checker) -> Option:
    target = checker.check(Name(assignment.name, assignment.span))
    if target.type.constant or target.type.kind == "phasor":
        message = "a test sets inputs, facts and numbers, and no settings or phasors"
        raise InputError(message, assignment.span)
    value = literal(assignment.value, target.type)
    if step.verb == "ramp" and not isinstance(value, float):
        raise InputError("only numbers can ramp", assignment.value.span, "use 'set'")
    return assignment._replace(value=Literal(value, assignment.value.span, target.type))
