"""Run the inline tests of a knowledge base."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from kbrun.compiler.program import PENDING, Program
from kbrun.compiler.resolve_tests import outcome_in
from kbrun.compiler.typecheck import split_name
from kbrun.engine.binding import find_elements
from kbrun.engine.explain import Proof, opinions, prove
from kbrun.engine.moment import Moment
from kbrun.engine.scanner import Scanner
from kbrun.kb import model
from kbrun.kb.diagnostics import InputError, did_you_mean
from kbrun.kb.memory import TOLERANCE
from kbrun.kb.model import (
    Elements,
    Expression,
    Input,
    Literal,
    Rule,
    RuleBase,
    Step,
    Timeline,
    Value,
)

Key = tuple[str, str | None]  # a name, and its element


@dataclass(frozen=True)
class Failure:
    """The first frame on which an `expect` line did not hold."""

    step: Step
    time: float
    expected: str
    actual: str
    values: dict[str, Value]  # what the test had set by then
    conditions: tuple[Proof, ...] = ()


@dataclass
class Report:
    test: Timeline
    failures: list[Failure] = field(default_factory=list)
    fired: set[Rule] = field(default_factory=set)


def run_timeline(base: RuleBase, test: Timeline, engine: str = "fast") -> Report:
    assigned = [split_name(a.name, base.names) for step in test.steps for a in step.assignments]
    base = _pinned(base, {name for _, name in assigned})
    elements = find_elements(base, [f"{element}.{name}" for element, name in assigned if element])
    expectations = [step for step in test.steps if step.expectation]
    own = elements.get(test.per or "", (None,))
    watched = [
        (part, element)
        for step in expectations
        for part in _parts(step)
        for element in own
        if not outcome_in(part)
    ]
    scanner = Scanner(Program(base, elements, watched, engine == "experta"))
    report, unchecked = Report(test), set(expectations)
    for time, values in _frames(base, test, elements):
        columns = scanner.program.columns
        scanner.advance(
            time, [values.get((c.input.name, c.element), c.input.default) for c in columns]
        )
        moment = scanner.moment()
        report.fired.update(_rules_that_hold(moment))
        for step in [s for s in expectations if s.start - TOLERANCE <= time <= s.end + TOLERANCE]:
            unchecked.discard(step)
            if failure := next(_failures(step, test, scanner), None):
                shown = {
                    f"{e}.{n}" if e and len(own) != 1 else n: v for (n, e), v in values.items()
                }
                report.failures.append(replace(failure, values=shown))
                expectations.remove(step)
    for step in sorted(unchecked, key=lambda step: step.start):
        actual = f"no frame falls there: frames come every {test.period * 1e3:g} ms"
        report.failures.append(Failure(step, step.start, "a frame", actual, {}))
    return report


def _parts(step: Step) -> tuple[Expression, ...]:
    return model.conjuncts(step.expectation) if step.expectation else ()


def _pinned(base: RuleBase, assigned: set[str]) -> RuleBase:
    """A `let` or fact that a test sets becomes an input for that test."""
    names = {
        name: Input(name, one.span, one.type, hold=0.0)
        if name in assigned and not isinstance(one, Input)
        else one
        for name, one in base.names.items()
    }
    return replace(base, names=names)


def _keys(base: RuleBase, assignment: model.Option, elements: Elements) -> list[Key]:
    element, name = split_name(assignment.name, base.names)
    per = base.names[name].per
    if per and element and element not in elements[per]:
        hint = did_you_mean(element, elements[per], cutoff=0)
        raise InputError(f"there is no element '{element}'", assignment.span, hint)
    return [(name, one) for one in (elements[per] if per and not element else [element])]


def _frames(
    base: RuleBase, test: Timeline, elements: Elements
) -> Iterator[tuple[float, dict[Key, Value]]]:
    changes = [
        (step, key, assignment.value.value)
        for step in sorted(test.steps, key=lambda step: (step.start, step.verb == "ramp"))
        for assignment in step.assignments
        for key in _keys(base, assignment, elements)
        if isinstance(assignment.value, Literal)
    ]
    values: dict[Key, Value] = {}
    origins: dict[tuple[Step, Key], Value] = {}
    for number in range(int(max(step.end for step in test.steps) / test.period + 1e-6) + 1):
        time = round(number * test.period, 9)
        for change in [one for one in changes if one[0].start <= time + TOLERANCE]:
            step, key, value = change
            origin = origins.setdefault((step, key), values.get(key))
            if step.verb == "ramp":
                if not isinstance(origin, float) or not isinstance(value, float):
                    raise InputError(
                        f"'{key[0]}' has no value to ramp from", step.span, "set it first"
                    )
                share = min(1.0, (time - step.start) / (step.end - step.start))
                value = float(f"{origin + (value - origin) * share:.12g}")
            values[key] = value
            if time >= step.end - TOLERANCE:
                changes.remove(change)
        yield time, values


def _rules_that_hold(moment: Moment) -> Iterator[Rule]:
    program = moment.program
    for rule in program.base.rules_of(model.OPERATOR):
        owners = program.elements[rule.per] if rule.per else (None,)
        if any(moment.value(rule.condition, owner) for owner in owners):
            yield rule
    for element in program.targets:
        yield from (leaf for source in model.TREES if (leaf := moment.leaf(source, element)))


def _failures(step: Step, test: Timeline, scanner: Scanner) -> Iterator[Failure]:
    moment, targets = scanner.moment(), scanner.program.targets
    for part in _parts(step):
        outcome = outcome_in(part)
        if outcome is None:
            for owner in scanner.program.elements.get(test.per or "", (None,)):
                if not moment.value(part, owner):
                    proofs = prove(moment, part, owner)
                    actual = proofs[0].detail or f"it is {proofs[0].value}"
                    yield Failure(step, moment.time, part.span.text, actual, {}, proofs)
            continue
        element, name, wanted = outcome
        if element and element not in targets:
            raise InputError(
                f"there is no element '{element}'", part.span, did_you_mean(element, targets)
            )
        names = [element] if element else list(targets)
        seen = [_observed(scanner, one, name) for one in names]
        by = step.by.name if step.by else None
        matches = [on == wanted and (by is None or by in rules) for on, rules in seen]
        # An outcome is wanted of some element, and unwanted of all.
        if not (any(matches) if wanted else all(matches)):
            culprit = names[matches.index(False)]
            on, rules = seen[matches.index(False)]
            actual = f"{name if on else f'not {name}'}{' by ' + rules[0] if rules else ''}"
            said = "; ".join(f"{one.source}: {one.says}" for one in opinions(moment, culprit))
            rule = next(
                (one for one in moment.program.base.rules if one.name in (by, *rules[:1])), None
            )
            proofs = (
                prove(moment, rule.condition, culprit)
                if rule and rule.per in (None, targets[culprit])
                else ()
            )
            expected = part.span.text + (f" by {by}" if by else "")
            yield Failure(step, moment.time, expected, f"{actual} ({said})", {}, proofs)


def _observed(scanner: Scanner, element: str, outcome: str) -> tuple[bool, list[str]]:
    """Whether an outcome is on, and the rules behind that: for one that is off, its veto."""
    moment = scanner.moment()
    verdict = moment.verdicts[element]
    rules: list[Rule | None]
    if outcome == model.UNAVAILABLE:
        on, rules = verdict.blind, [moment.veto(model.OST, element)]
    elif outcome not in model.OUTPUTS:
        tree = verdict.deciding_tree
        says = moment.says(tree, element) if tree else None
        on = outcome == (model.UNSTABLE if says == PENDING else says)
        rules = [moment.leaf(tree, element) if tree else None]
    elif raiser := scanner.raised_by(outcome, element):
        cause = verdict.outputs.get(outcome)
        holder = moment.rule_behind(cause, element) if cause and outcome == model.OSB else None
        on, rules = True, [holder or raiser]
    else:
        on, rules = False, [moment.veto(outcome, element)]
    return on, [rule.name for rule in rules if rule]
