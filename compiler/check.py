"""Look for the defects of a rule base that compiles."""

from collections.abc import Iterator
from dataclasses import dataclass

from kbrun.compiler.check_rules import operator_findings
from kbrun.compiler.check_trees import Tree, gap_findings, tree_findings
from kbrun.compiler.logic import Logic
from kbrun.compiler.program import Program
from kbrun.compiler.solver import Finding, Solver
from kbrun.compiler.sources import BUILT_IN
from kbrun.kb import model
from kbrun.kb.builtins import lookup
from kbrun.kb.diagnostics import Span
from kbrun.kb.memory import TOLERANCE
from kbrun.kb.model import Call, Definition, Elements, Expression, Name, RuleBase, walk

DEFAULT_RATE = 120.0  # frames per second: the fastest that PMUs commonly report
_SUPERVISION = {*model.TREE_GATES, model.DISTURBANCE, model.SEPARATING}


@dataclass(frozen=True)
class Review:
    findings: tuple[Finding, ...]
    notes: tuple[Finding, ...]
    rate: float  # the frames per second that times were held against


def review(base: RuleBase, whole: bool = True, rate: float | None = None) -> Review:
    """Only a `whole` knowledge base must decide everything. Without a `rate`, the frames are
    those of its fastest test."""
    guessed = rate is None
    rate = rate or max((1 / test.period for test in base.tests), default=DEFAULT_RATE)
    nodes = [node for expression in _expressions(base) for node in walk(expression)]
    program = _program(base, nodes)
    found = [*_unused(base), *_short_times(program, nodes, rate, guessed), *_solved(program, whole)]
    if whole and not base.rules:
        hint = "list rule files under [sources]"
        found.append(
            Finding("gap", "no source decides: there are no rules", base.files[0].name, hint)
        )
    found.sort(
        key=lambda one: (
            (one.where.file.name, one.where.start) if isinstance(one.where, Span) else ("", 0)
        )
    )
    findings, notes = (tuple(one for one in found if one.note == note) for note in (False, True))
    return Review(findings, notes, rate)


def _expressions(base: RuleBase) -> list[Expression]:
    defined = [one.expression for one in base.names.values() if isinstance(one, Definition)]
    return defined + [rule.condition for rule in base.rules]


def _elements(base: RuleBase, nodes: list[Expression]) -> Elements:
    """Where kb.toml lists none: any one, and those that the rules name."""
    kinds = {one.per for one in (*base.names.values(), *base.rules) if one.per}
    names = [node for node in nodes if isinstance(node, Name) and node.element]
    named = {(base.names[node.name].per, str(node.element)) for node in names}
    return {
        kind: base.elements.get(kind) or (kind, *sorted(e for per, e in named if per == kind))
        for kind in sorted(kinds)
    }


def _program(base: RuleBase, nodes: list[Expression]) -> Program:
    """Writing the evaluator finds the mistakes that depend on settings and elements."""
    elements = _elements(base, nodes)
    everything = [
        (Name(name, one.span, one.type), element)
        for name, one in base.names.items()
        for element in elements.get(one.per or "", (None,))
    ]
    return Program(base, elements, everything)


def _solved(program: Program, whole: bool) -> Iterator[Finding]:
    logic = Logic(program)
    trees = [Tree(logic, source) for source in program.base.trees]
    for rule in program.base.rules_of(model.OPERATOR):
        logic.term(rule.condition)
    yield from operator_findings(Solver(logic))
    for tree in trees:
        yield from tree_findings(Solver(logic), tree)
    if whole and trees:
        yield from gap_findings(Solver(logic), trees)


def _unused(base: RuleBase) -> Iterator[Finding]:
    """A file that others `use` offers its definitions, to them and to the learner."""
    expected = (step.expectation for test in base.tests for step in test.steps if step.expectation)
    used = base.needed | base.behind(_SUPERVISION.union(*map(model.names_in, expected)))
    unused = [one for name, one in base.names.items() if name not in used]
    for file in base.files:
        own = sorted((one for one in unused if one.span.file is file), key=lambda d: d.span.start)
        if own and (file in base.shared or not base.rules):
            message = f"no rule here reads {', '.join(one.name for one in own)}"
            yield Finding("spare", message, own[0].span, note=True)
            continue
        for one in own:
            message = f"{getattr(one, 'keyword', 'input')} {one.name} is never used"
            yield Finding("unused", message, one.span, "remove it, or use it in a rule")


def _short_times(
    program: Program, nodes: list[Expression], rate: float, guessed: bool
) -> Iterator[Finding]:
    """Against a guessed rate, a time of over half a frame is only a note."""
    for call in nodes:
        if not isinstance(call, Call) or call.span.file.name == BUILT_IN:
            continue
        builtin = lookup(call.function)
        options = zip(
            builtin.options.items(), call.arguments[len(builtin.parameters) :], strict=False
        )
        for name, time in ((name, time) for (name, option), time in options if option.duration):
            owners = program.elements.get(time.type.per or "", (None,))
            values = (program.probe(time, owner, {}) for owner in owners)
            short = [s for s in values if isinstance(s, float) and 0 < s < 1 / rate - TOLERANCE]
            if short:
                message = f"{name}: {min(short) * 1e3:g} ms is shorter than a frame"
                message += f" ({1e3 / rate:.3g} ms at {rate:g} frames/s)"
                hint = "it cannot act as written: lengthen it, or give your frame rate with --rate"
                note = guessed and min(short) > 0.5 / rate + TOLERANCE
                yield Finding("short-time", message, time.span, hint, note=note)
