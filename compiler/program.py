"""The rule model → the fast evaluator: one Python generator that reduces a frame to votes."""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from functools import partial
from types import CodeType
from typing import Any, NamedTuple

from kbrun.compiler.branches import NO_RULE, Leaf, branch_lines
from kbrun.compiler.bridge import Bridge, Column
from kbrun.compiler.signals import SignalWriter, compiled, unknown_of, variables_in
from kbrun.kb import model
from kbrun.kb.diagnostics import InputError
from kbrun.kb.memory import Memory, Timer
from kbrun.kb.model import Elements, Expression, Input, Name, Rule, RuleBase, Value, conjuncts

MAX_ELEMENTS = 1000

# What a tree can say, besides stable and unstable.
PENDING = "unstable, not yet confirmed"
ABSENT = "absent"
NO_DATA = "abstains: bad or missing data"
IN_FAULT = "abstains: a fault is on"
STEADY = "abstains: steady state"
IN_WINDOW = "abstains: its data window is not complete"
NO_LEAF = "abstains: no leaf holds"

# A tree on this many inputs, all exactly zero, is looking at dead data.
DEAD_INPUTS = 3

Row = Sequence[Any]
Scan = Generator[tuple[tuple[Any, ...], ...] | None, tuple[float, Row], None]
Consult = Callable[[int, tuple[bool | None, ...]], int]


class Votes(NamedTuple):
    """One element's frame, reduced. Rules are numbered by their place in `RuleBase.rules`."""

    trip: int
    block: int
    trip_veto: int
    block_veto: int
    operator_has_data: bool
    self_says: str
    idss_says: str
    separating: bool

    def says(self, tree: str) -> str:
        return self.self_says if tree == model.SELF else self.idss_says


class Group(NamedTuple):
    """Rules of which the first that holds speaks for all, and their distinct conditions."""

    rules: dict[int, Rule]
    conditions: dict[str, Expression]  # by the author's words


class Program:
    """With `by_network`, each group of rules is put to Experta instead of to generated `if`s.

    `watched` expressions are computed too, and handed to a callback on every frame.
    """

    def __init__(
        self,
        base: RuleBase,
        elements: Elements,
        watched: Sequence[tuple[Expression, str | None]] = (),
        by_network: bool = False,
    ) -> None:
        if sum(map(len, elements.values())) > MAX_ELEMENTS:
            raise InputError(f"there are more elements than the limit of {MAX_ELEMENTS}")
        self.base, self.elements, self.by_network = base, elements, by_network
        self.columns: list[Column] = []
        self.groups: list[Group] = []
        self.targets = _targets(base, elements)  # element: its kind
        self.tree_variables: dict[tuple[str, str], tuple[str, int]] = {}  # leaf, timer
        self._writer = writer = SignalWriter(elements)
        self._variables: list[str] = []
        self._winners: dict[object, str] = {}
        self._trees: dict[object, tuple[str, str, int]] = {}
        self._probes: dict[tuple[Expression, str | None], tuple[str, CodeType]] = {}
        self._decisions: list[str] = []

        self._write_signals(needed_names(base, (node for node, _ in watched)))
        shown = "".join(f"{writer.atom(node, element)}, " for node, element in watched)
        votes = "".join(f"({self._votes(name, kind)}), " for name, kind in self.targets.items())
        self.source = self._function(votes, shown)
        exec(compiled(self.source, "exec"), writer.namespace)

    def start(
        self, consult: Consult | None = None, watch: Callable[[Row], object] | None = None
    ) -> tuple[Scan, list[Memory]]:
        """A fresh evaluator. Send it (time, row); it gives the votes, or None if unchanged."""
        memories = [make() for make in self._writer.memories]
        steps = [memory.step for memory in memories]
        scan: Scan = self._writer.namespace["scan"](
            steps, Bridge(self.columns).fill, consult, watch
        )
        next(scan)
        return scan, memories

    def probe(self, node: Expression, element: str | None, variables: Mapping[str, Any]) -> Value:
        """The value of any part of a rule, from the evaluator's variables on some frame."""
        if (node, element) not in self._probes:
            code = self._writer.value(node, element)
            self._probes[node, element] = (code, compiled(code, "eval"))
        value: Value = eval(self._probes[node, element][1], self._writer.namespace, variables)
        return value

    def memory_number(self, node: Expression, element: str | None) -> int | None:
        return self._writer.memory_of.get(self._writer.value(node, element))

    def unknown_channels(self, variables: Mapping[str, Any]) -> list[str]:
        values = (variables[variable] for variable in self._variables)
        pairs = zip(self.columns, values, strict=True)
        return [column.channel for column, value in pairs if value is None or value != value]

    def _write_signals(self, needed: set[str]) -> None:
        settings = self.base.settings
        for name, defined in self.base.names.items():
            for element in self.elements.get(defined.per, ()) if defined.per else (None,):
                key = (name, element) if (name, element) in settings else (name, None)
                if key in settings:
                    self._writer.fix(name, element, settings[key])
                elif name not in needed:
                    continue
                elif isinstance(defined, Input):
                    self.columns.append(Column(defined, element, unknown_of(defined.type)))
                    self._variables.append(self._writer.declare(name, element))
                else:
                    self._writer.define(defined, element)

    def _function(self, votes: str, shown: str) -> str:
        writer = self._writer
        row = f"[{', '.join(self._variables)}]"
        body = [
            "time, row = yield changed",
            f"{row} = row",
            "try:",
            f"    complete = {_plausibility(self.columns, self._variables)}",
            "except TypeError:",
            "    complete = False",
            "if complete:",
            "    good_time = time",
            "    good_row = row",
            "else:",
            f"    {row} = fill(time, row, good_time, good_row)",
            *writer.lines,
            *self._decisions,
            *([f"if watch: watch(({shown}))"] if shown else []),
            f"votes = ({votes})",
            "changed = None if votes == last else votes",
            "last = votes",
        ]
        steps = ", ".join(f"m{number}" for number in range(len(writer.memories)))
        return (
            "def scan(steps, fill, consult, watch):\n"
            f"    [{steps}] = steps\n"
            "    last = changed = good_row = good_time = None\n"
            "    while True:\n" + "".join(f"        {line}\n" for line in body)
        )

    def _votes(self, element: str, kind: str | None) -> str:
        """Code for the fields of `Votes`."""
        fields = [
            self._operator_winner(element, kind, output, veto)
            for veto in (False, True)
            for output in model.OUTPUTS
        ]
        fields.append(self._operator_has_data(element, kind))
        judged = kind == self.base.tree_target
        for source in model.TREES:
            present = judged and source in self.base.trees
            fields.append(self._tree_says(source, element) if present else repr(ABSENT))
        separating = self._named(model.SEPARATING) if judged and self.base.trees else None
        fields.append(f"{self._writer.atom(separating, element)} is True" if separating else "True")
        return ", ".join(fields)

    def _named(self, name: str) -> Name | None:
        defined = self.base.names.get(name)
        return Name(name, defined.span, defined.type) if defined else None

    def _operator_winner(self, element: str, kind: str | None, output: str, veto: bool) -> str:
        rules = {
            number: rule
            for number, rule in enumerate(self.base.rules)
            if rule.veto == veto and output in rule.actions and applies(rule, kind)
        }
        if not rules:
            return str(NO_RULE)
        owner = element if any(rule.per for rule in rules.values()) else None
        key = (tuple(rules), owner)
        if key not in self._winners:
            target = self._winners[key] = f"rule{len(self._winners)}"
            self._decisions += self._first_that_holds(rules, owner, target)
        return self._winners[key]

    def _first_that_holds(
        self, rules: dict[int, Rule], element: str | None, target: str
    ) -> list[str]:
        writer = self._writer
        if self.by_network:
            parts = {p.span.text: p for rule in rules.values() for p in conjuncts(rule.condition)}
            group = Group(rules, parts)
            if group not in self.groups:
                self.groups.append(group)
            truths = "".join(f"{writer.value(part, element)}, " for part in parts.values())
            return [f"{target} = consult({self.groups.index(group)}, ({truths}))"]
        leaves = []
        for number, rule in rules.items():
            if rule.veto:  # it holds unless it is known to be false
                tests = [(f"not ({writer.test(rule.condition, element, False)})", "")]
            else:
                parts_of = conjuncts(rule.condition)
                tests = [
                    (writer.test(p, element), writer.test(p, element, False)) for p in parts_of
                ]
            leaves.append(Leaf(number, tests))
        return list(branch_lines(leaves, target))

    def _inputs_read_by(self, source: str, element: str | None) -> list[tuple[Column, str]]:
        read = self.base.read_by(source)
        return [
            (column, variable)
            for column, variable in zip(self.columns, self._variables, strict=True)
            if column.input.name in read and (element is None or column.element in (None, element))
        ]

    def _operator_has_data(self, element: str, kind: str | None) -> str:
        inputs = self._inputs_read_by(model.OPERATOR, element if kind else None)
        return f"complete or {_all_known(variable for _, variable in inputs)}"

    def _tree_says(self, source: str, element: str) -> str:
        rules = {n: rule for n, rule in enumerate(self.base.rules) if rule.source == source}
        gates = [gate for name in model.TREE_GATES if (gate := self._named(name))]
        own = any(rule.per for rule in rules.values()) or any(gate.type.per for gate in gates)
        key = (source, element if own else None)
        if key not in self._trees:
            self._trees[key] = self._write_tree(source, rules, gates, key[1])
        says, leaf, timer = self._trees[key]
        self.tree_variables[source, element] = (leaf, timer)
        return says

    def _write_tree(
        self, source: str, rules: dict[int, Rule], gates: list[Name], element: str | None
    ) -> tuple[str, str, int]:
        writer = self._writer
        says, leaf = f"says{len(self._trees)}", f"leaf{len(self._trees)}"
        gate = {one.name: writer.atom(one, element) for one in gates}
        healthy, fault = gate.get(model.HEALTHY, "True"), gate.get(model.FAULT, "False")
        swing = gate.get(model.SWING, "True")
        window = gate.get(model.WINDOW_COMPLETE, "True") if source == model.IDSS else "True"
        inputs = [
            v for c, v in self._inputs_read_by(source, element) if c.input.type.kind == "number"
        ]
        dead = " and ".join(f"{v} == 0" for v in inputs) if len(inputs) >= DEAD_INPUTS else "False"
        conditions = " ".join(writer.test(rule.condition, element) for rule in rules.values())
        outcomes = writer.share({number: rule.actions[0] for number, rule in rules.items()})
        confirmation = self._named(model.CONFIRMATION)
        assert confirmation is not None
        timer = writer.remember(partial(Timer, writer.seconds(confirmation, element), 0.0))
        self._decisions += [
            f"if not {healthy} or {fault} is None or ({dead}): {says} = {NO_DATA!r}",
            f"elif {fault}: {says} = {IN_FAULT!r}",
            f"elif not {swing}: {says} = {STEADY!r} if {swing} is False else {NO_DATA!r}",
            f"elif not {window}: {says} = {IN_WINDOW!r}",
            "else:",
            *(f"    {line}" for line in self._first_that_holds(rules, element, leaf)),
            f"    if {leaf} != {NO_RULE}: {says} = {outcomes}[{leaf}]",
            f"    elif {_all_known(variables_in(conditions))}: {says} = {NO_LEAF!r}",
            f"    else: {says} = {NO_DATA!r}",
            f"unstable = {says} == {model.UNSTABLE!r}",
            f"if not m{timer}(time, unstable) and unstable: {says} = {PENDING!r}",
        ]
        return says, leaf, timer


def applies(rule: Rule, kind: str | None) -> bool:
    """Whether an operator rule acts on this kind of element. A veto outside `each` acts on all."""
    return rule.per == kind or (rule.veto and rule.per is None)


def needed_names(base: RuleBase, watched: Iterable[Expression] = ()) -> set[str]:
    return base.needed | base.behind(set().union(*map(model.names_in, watched)))


def _targets(base: RuleBase, elements: Elements) -> dict[str, str | None]:
    kinds = {rule.per for rule in base.rules_of(model.OPERATOR) if rule.per or not rule.veto}
    kinds |= {base.tree_target} if base.trees else set()
    targets: dict[str, str | None] = {
        name: kind for kind, names in elements.items() if kind in kinds for name in names
    }
    return targets | {model.SYSTEM: None} if None in kinds or not targets else targets


def _all_known(variables: Iterable[str]) -> str:
    return f"({' and '.join(f'{v} is not None and not {v} != {v}' for v in variables) or True})"


def _plausibility(columns: list[Column], variables: list[str]) -> str:
    """Code for "this frame needs no bridging". NaN fails every comparison."""
    tests = []
    for column, variable in zip(columns, variables, strict=True):
        kind = column.input.type.kind
        if kind == "number":
            tests.append(f"{column.low!r} <= {variable} <= {column.high!r}")
        elif kind == "bool":
            tests.append(f"({variable} is True or {variable} is False)")
        else:
            tests.append(f"{variable} and {variable} + '' == {variable}")  # only text adds to text
    return " and ".join(tests) or "True"
