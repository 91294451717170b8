"""Statements → the checked rule model. Every mistake is reported at once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, TypeVar

from kbrun.compiler.parse import Parsed
from kbrun.compiler.resolve_tests import checked_timeline
from kbrun.compiler.typecheck import (
    MAX_PROBLEMS,
    Checker,
    Unchecked,
    convert,
    literal,
    named_options,
    require,
    split_name,
    within,
)
from kbrun.kb import model
from kbrun.kb.builtins import MAX_DURATION
from kbrun.kb.diagnostics import InputError, Problem, SourceFile, Span
from kbrun.kb.model import Definition, Input, Rule, RuleBase, Timeline, Type, names_in
from kbrun.kb.units import SECOND

_RESERVED = (*model.OUTPUTS, model.UNAVAILABLE)

Named = TypeVar("Named", bound=Input | Definition | Rule)


def resolve(parsed: Parsed, files: tuple[SourceFile, ...]) -> RuleBase:
    problems = list(parsed.problems)

    @contextmanager
    def reporting() -> Iterator[None]:
        try:
            yield
        except InputError as error:
            problems.extend(error.problems)
        except Unchecked:
            pass
        if len(problems) >= MAX_PROBLEMS:
            raise InputError.of(problems[:MAX_PROBLEMS])

    named = [one for one in parsed.statements if isinstance(one, Input | Definition)]
    declared = _unique(named, lambda one: one.name, problems)
    names: dict[str, Input | Definition] = {}
    checker = Checker(names, {*declared, *parsed.broken_names}, problems)
    for name in _in_order_of_need(declared, problems):
        with reporting():
            one = declared[name]
            names[name] = _input(one) if isinstance(one, Input) else _definition(one, checker)

    written = [one for one in parsed.statements if isinstance(one, Rule)]
    rules, tests = [], []
    for rule in _unique(written, lambda one: f"{one.source} {one.name}", problems).values():
        with reporting():
            rules.append(_rule(rule, checker))
    rule_names = {rule.name for rule in written} | parsed.broken_names
    for test in parsed.statements:
        if isinstance(test, Timeline):
            with reporting():
                tests.append(checked_timeline(test, checker, rule_names))

    # File order settles nothing. Between leaves that overlap, the one that does not trip wins.
    rules.sort(key=lambda rule: (-rule.priority, model.UNSTABLE in rule.actions, rule.name))
    base = RuleBase(files, names, tuple(rules), tuple(tests))
    if not problems:
        problems += _supervision_problems(base)
    if problems:
        raise InputError.of(sorted(problems, key=_position))
    return base


def _position(problem: Problem) -> tuple[str, int]:
    where = problem.where
    return (where.file.name, where.start) if isinstance(where, Span) else (where, 0)


def _unique(
    items: list[Named], key: Callable[[Named], str], problems: list[Problem]
) -> dict[str, Named]:
    first: dict[str, Named] = {}
    for item in items:
        if item.name in _RESERVED:
            problems.append(
                Problem(f"'{item.name}' is an output", item.span, "choose another name")
            )
        elif (earlier := first.setdefault(key(item), item)) is not item:
            hint = f"rename one; the other is at {earlier.span.place}"
            problems.append(Problem(f"'{item.name}' is defined twice", item.span, hint))
    return first


def _in_order_of_need(
    declared: dict[str, Input | Definition], problems: list[Problem]
) -> list[str]:
    needs: dict[str, list[str]] = {}
    for name, one in sorted(declared.items()):
        written = names_in(one.expression) if isinstance(one, Definition) else ()
        needs[name] = sorted({split_name(n, declared)[1] for n in written} & declared.keys())
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError:
        import networkx as nx  # slow to import, and needed only to name every cycle

    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(needs)
    graph.add_edges_from((name, used) for name in needs for used in needs[name])
    for group in list(nx.strongly_connected_components(graph)):
        knot = graph.subgraph(group)
        if knot.number_of_edges():
            loop = [name for name, *_ in nx.find_cycle(knot, min(group))]
            message = f"'{loop[0]}' depends on itself: {' → '.join([*loop, loop[0]])}"
            hint = "to remember a state, use latch() or sample()"
            problems.append(Problem(message, declared[loop[0]].span, hint))
            graph.remove_nodes_from(group)
    return list(nx.topological_sort(graph.reverse()))


def _input(written: Input) -> Input:
    allowed = ["hold", "default", "channel", *(["min", "max"] * (written.type.kind == "number"))]
    given = named_options(written.options, allowed, "an input")
    types = {"hold": Type("number", SECOND), "channel": Type("text")}
    values: dict[str, Any] = {
        {"min": "low", "max": "high"}.get(name, name): literal(value, types.get(name, written.type))
        for name, value in given.items()
    }
    checked = replace(written, options=(), **values)
    if not 0 <= (-1 if checked.hold is None else checked.hold) <= MAX_DURATION:
        raise InputError(f"hold runs from 0 to {MAX_DURATION:g} s", given["hold"].span)
    if checked.low is not None and checked.high is not None and checked.low > checked.high:
        raise InputError("min is above max", given["min"].span, "swap them")
    limits = [n for n in (checked.low, checked.default, checked.high) if isinstance(n, float)]
    if limits != sorted(limits):
        raise InputError("the default lies outside min and max", given["default"].span)
    return checked


def _definition(written: Definition, checker: Checker) -> Definition:
    expression = within(checker.check(written.expression), written.per)
    if written.keyword == "fact":
        expression = require(expression, "bool")
    elif written.unit is not None:
        expression = convert(require(expression, "number", "phasor"), written.unit)
    elif expression.type.kind == "unknown":
        raise InputError("this has no unit", expression.span, f"write '{written.name}: UNIT = …'")
    if written.keyword == "setting" and not expression.type.constant:
        message = "a setting is made of numbers and other settings only"
        raise InputError(message, expression.span, "for a signal, use 'let'")
    return replace(written, expression=expression)


def _rule(written: Rule, checker: Checker) -> Rule:
    is_leaf = written.actions[0] not in model.OUTPUTS
    if is_leaf and written.source == model.OPERATOR:
        hint = "operator rules say OST, OSB or veto; list a tree under 'self' or 'idss' in kb.toml"
        raise InputError(f"only a tree may say '{written.actions[0]}'", written.span, hint)
    if written.source != model.OPERATOR and (not is_leaf or written.options):
        message = "a tree's rules say stable or unstable, and have no priority of their own"
        raise InputError(message, written.span, "move this rule to an operator file")
    priority = model.TREE_PRIORITY if is_leaf else model.DEFAULT_PRIORITY
    for value in named_options(written.options, ["priority"], "a rule").values():
        number = literal(value, Type("number"))
        if not isinstance(number, float) or number not in range(1, model.MAX_PRIORITY + 1):
            raise InputError(
                f"a priority is a whole number from 1 to {model.MAX_PRIORITY}", value.span
            )
        priority = int(number)
    condition = require(within(checker.check(written.condition), written.per), "bool")
    return replace(written, condition=condition, priority=priority, options=())


def _supervision_problems(base: RuleBase) -> Iterator[Problem]:
    """Trees, and the facts that supervise them, must speak of one kind of element."""
    if not base.trees:
        return
    kinds = (None, base.tree_target)
    for name in (*model.TREE_GATES, model.SEPARATING):
        defined = base.names.get(name)
        if defined and (defined.type.kind != "bool" or defined.per not in kinds):
            message = f"'{name}' supervises the trees, so it must be a fact about what they trip"
            yield Problem(message, defined.span, "rename it if it means something else")
    for source in base.trees:
        first, *others = base.rules_of(source)
        stray = [rule for rule in others if rule.per != first.per] or [first]
        if stray[0] is not first or first.per not in kinds:
            message = "a tree's leaves must stand in one kind of block, that of 'separating'"
            yield Problem(message, stray[0].span)
