"""Run the inline tests of a knowledge base."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from kbrun.compiler.program import Program
from kbrun.compiler.resolve_tests import outcome_in
from kbrun.compiler.typecheck import split_name
from kbrun.compiler.votes import PENDING
from kbrun.engine.binding import find_elements
from kbrun.engine.explain import Proof, opinions, prove, shown
from kbrun.engine.knowledge import ENGINES
from kbrun.engine.moment import Moment
from kbrun.engine.scanner import Scanner
from kbrun.engine.timeline_frames import Key, frames
from kbrun.kb import model
from kbrun.kb.diagnostics import InputError, did_you_mean
from kbrun.kb.memory import TOLERANCE
from kbrun.kb.model import Expression, Input, Rule, RuleBase, Step, Timeline, Value


@dataclass(frozen=True)
class Failure:
    """The first frame on which an `expect` line did not hold."""

    step: Step
    time: float
    expected: str
    actual: str
    conditions: tuple[Proof, ...] = ()
    values: dict[str, str] = field(default_factory=dict)  # what the test had set by then


@dataclass
class Report:
    test: Timeline
    failures: list[Failure] = field(default_factory=list)
    fired: set[Rule] = field(default_factory=set)


@dataclass(frozen=True)
class Suite:
    """The tests of one knowledge base or lone file, or the error that kept them from running."""

    name: str
    reports: tuple[Report, ...] = ()
    unfired: tuple[Rule, ...] = ()
    error: InputError | None = None

    @property
    def failed(self) -> list[Report]:
        return [report for report in self.reports if report.failures]


def run_suite(name: str, base: RuleBase | InputError, engine: str = "fast") -> Suite:
    if engine not in ENGINES:
        raise InputError(f"there is no engine '{engine}'", help=f"choose {' or '.join(ENGINES)}")
    if isinstance(base, InputError):
        return Suite(name, error=base)
    try:
        reports = tuple(run_timeline(base, test, engine) for test in base.tests)
    except InputError as error:
        return Suite(name, error=error)
    fired = {rule for report in reports for rule in report.fired}
    return Suite(name, reports, tuple(rule for rule in base.rules if rule not in fired))


def run_timeline(base: RuleBase, test: Timeline, engine: str = "fast") -> Report:
    scanner = Scanner(_program(base, test, engine))
    program = scanner.program
    expectations = [step for step in test.steps if step.expectation]
    report, unchecked = Report(test), set(expectations)
    for time, values in frames(program.base, test, program.elements):
        row = [values.get((c.input.name, c.element), c.input.default) for c in program.columns]
        scanner.advance(time, row)
        report.fired.update(_rules_that_hold(scanner.moment(), report.fired))
        for step in [s for s in expectations if s.start - TOLERANCE <= time <= s.end + TOLERANCE]:
            unchecked.discard(step)
            if failure := next(_failures(step, test, scanner), None):
                report.failures.append(replace(failure, values=_worded(base, values)))
                expectations.remove(step)
    # A veto that holds on unknown counts only where a test asks for it.
    credited = {step.by.name for step in expectations if step.by and step not in unchecked}
    report.fired.update(rule for rule in base.rules if rule.veto and rule.name in credited)
    for step in sorted(unchecked, key=lambda step: step.start):
        actual = f"no frame falls there: frames come every {test.period * 1e3:g} ms"
        report.failures.append(Failure(step, step.start, "a frame", actual))
    return report


def _program(base: RuleBase, test: Timeline, engine: str) -> Program:
    assigned = [split_name(a.name, base.names) for step in test.steps for a in step.assignments]
    base = _pinned(base, {name for _, name in assigned})
    # An element that a test names counts, whatever its inputs' channels are called.
    named = {element: base.names[name].per or "" for element, name in assigned if element}
    elements = find_elements(base, (), named)
    watched = [
        (part, element)
        for step in test.steps
        for part in _parts(step)
        for element in elements.get(test.per or "", (None,))
        if not outcome_in(part)
    ]
    return Program(base, elements, watched, engine == "experta")


def _parts(step: Step) -> tuple[Expression, ...]:
    return model.conjuncts(step.expectation) if step.expectation else ()


def _pinned(base: RuleBase, assigned: set[str]) -> RuleBase:
    """A `let` or fact that a test sets becomes an input for that test."""
    inputs = {
        name: Input(name, one.span, one.type, hold=0.0)
        for name, one in base.names.items()
        if name in assigned and not isinstance(one, Input)
    }
    return replace(base, names={**base.names, **inputs})


def _worded(base: RuleBase, values: dict[Key, Value]) -> dict[str, str]:
    """A value that all elements share is given once."""
    by_name: dict[str, dict[str | None, str]] = {}
    for (name, element), value in values.items():
        by_name.setdefault(name, {})[element] = shown(value, base.names[name].type.unit)
    worded: dict[str, str] = {}
    for name, own in by_name.items():
        alike = len(set(own.values())) == 1
        worded |= {name if alike else f"{element}.{name}": text for element, text in own.items()}
    return worded


def _rules_that_hold(moment: Moment, seen: set[Rule]) -> list[Rule]:
    program = moment.program
    holding = [
        rule
        for rule in program.base.rules_of(model.OPERATOR)
        if rule not in seen
        and any(
            moment.value(rule.condition, e) for e in program.elements.get(rule.per or "", [None])
        )
    ]
    leaves = (moment.leaf(tree, element) for tree in model.TREES for element in program.targets)
    return holding + [leaf for leaf in leaves if leaf]


def _failures(step: Step, test: Timeline, scanner: Scanner) -> Iterator[Failure]:
    moment = scanner.moment()
    for part in _parts(step):
        if outcome := outcome_in(part):
            yield from _wrong_outcome(step, part, outcome, scanner)
            continue
        for owner in scanner.program.elements.get(test.per or "", (None,)):
            if not moment.value(part, owner):
                proofs = prove(moment, part, owner)
                actual = ", ".join(filter(None, [proofs[0].value, proofs[0].detail]))
                yield Failure(step, moment.time, part.span.text, actual, proofs[0].parts)


def _wrong_outcome(
    step: Step, part: Expression, outcome: tuple[str | None, str, bool], scanner: Scanner
) -> Iterator[Failure]:
    (element, name, wanted), moment = outcome, scanner.moment()
    targets, by = scanner.program.targets, step.by.name if step.by else None
    if element and element not in targets:
        hint = did_you_mean(element, targets, cutoff=0)
        raise InputError(f"there is no element '{element}'", part.span, hint)
    seen = {one: _observed(scanner, one, name) for one in ([element] if element else targets)}
    wrong = [e for e, (on, rules) in seen.items() if on != wanted or (by and by not in rules)]
    # An outcome is wanted of some element, and unwanted of all.
    if not wrong or (wanted and len(wrong) < len(seen)):
        return
    on, rules = seen[wrong[0]]
    actual = ("" if on else "not ") + name + (f" by {rules[0]}" if rules else "")
    actual += f" for {wrong[0]}" if len(targets) > 1 else ""
    said = "; ".join(f"{one.source}: {one.says}" for one in opinions(moment, wrong[0]))
    proofs = tuple(_rule_proofs(moment, [by] if by else rules[:1], name, wrong[0]))
    expected = part.span.text + (f" by {by}" if by else "")
    yield Failure(step, moment.time, expected, f"{actual} ({said})", proofs)


def _rule_proofs(moment: Moment, names: list[str], outcome: str, element: str) -> Iterator[Proof]:
    """The state of the named rules or, with none, of those that could give the outcome."""
    for rule in moment.program.base.rules:
        could = rule.source == model.OPERATOR and outcome in rule.actions and not rule.veto
        acts_here = rule.per in (None, moment.program.targets[element])
        if acts_here and (rule.name in names if names else could):
            holds = shown(moment.value(rule.condition, element), rule.condition.type.unit)
            parts = prove(moment, rule.condition, element)
            yield Proof(f"rule {rule.name}", rule.span.place, holds, parts=parts)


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
