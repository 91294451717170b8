"""Rules → the code that says, for each element, what the three sources make of a frame."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from functools import cache, partial
from typing import Any, NamedTuple

from kbrun.compiler.branches import NO_RULE, Choice, Leaf
from kbrun.compiler.bridge import Column
from kbrun.compiler.schedule import Schedule
from kbrun.compiler.signals import SignalWriter, variables_in
from kbrun.kb import model
from kbrun.kb.memory import Timer
from kbrun.kb.model import Expression, Name, Rule, RuleBase, conjuncts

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

Rules = dict[int, Rule]  # by their place in `RuleBase.rules`


class Votes(NamedTuple):
    """One element's frame, reduced. Rules are numbered by their place in `RuleBase.rules`."""

    trip: int
    block: int
    trip_veto: int
    block_veto: int
    operator_has_data: bool
    self_says: str
    idss_says: str
    separating: bool  # asked only while a tree says unstable

    def says(self, tree: str) -> str:
        return self.self_says if tree == model.SELF else self.idss_says


class Group(NamedTuple):
    """Rules of which the first that holds speaks for all, and their distinct conditions."""

    rules: Rules
    conditions: dict[str, Expression]  # by the author's words


class _WithoutLeaf(NamedTuple):
    """Sets `says` for a tree in which no leaf holds: are its features known?"""

    conditions: str
    says: str

    def lines(self, schedule: Schedule, computed: Set[str]) -> Iterator[str]:
        known = _all_known(variables_in(self.conditions))
        missing = schedule.missing(self.conditions, computed)
        yield from (f"        {line}" for line in missing.values())
        yield f"        {self.says} = {NO_LEAF!r} if {known} else {NO_DATA!r}"


def applies(rule: Rule, kind: str | None) -> bool:
    """Whether an operator rule acts on this kind of element. A veto outside `each` acts on all."""
    return rule.per == kind or (rule.veto and rule.per is None)


class VoteWriter:
    """With `by_network`, each group of rules is put to Experta instead of to generated `if`s."""

    def __init__(
        self, base: RuleBase, writer: SignalWriter, inputs: dict[str, Column], by_network: bool
    ) -> None:
        self.base, self.writer, self.by_network = base, writer, by_network
        self.groups: list[Group] = []
        self.tree_variables: dict[tuple[str, str], tuple[str, int]] = {}  # leaf, timer
        self.always: list[str] = []  # code whose signals are needed on every frame
        self.flags: list[str] = []  # variables that last from frame to frame
        self._inputs = inputs  # by variable
        self._parts: list[str | Choice | _WithoutLeaf] = []
        self._trees_may_vote = ""  # code, where one tree serves all elements
        self._operator_choices: list[Choice] = []
        self._seldom: list[tuple[str, str]] = []  # a test, and code that is read only if it holds
        self._group_numbers: dict[tuple[int, ...], int] = {}
        self._winners: dict[object, str] = {}
        self._trees: dict[object, tuple[str, str, int]] = {}
        self._inputs_of = cache(self._find_inputs)
        self._rules_of = cache(self._find_rules)

    def fields(self, element: str, kind: str | None) -> list[str]:
        """Code for the fields of `Votes`."""
        fields = [
            self._operator_winner(element, kind, output, veto)
            for veto in (False, True)
            for output in model.OUTPUTS
        ]
        inputs = self._read_by(model.OPERATOR, element if kind else None)
        # With no rules at all, nothing watches the event, so it must not pass as steady.
        fields.append(f"complete or {_all_known(inputs)}" if self.base.rules else "False")
        judged = kind == self.base.tree_target
        for source in model.TREES:
            present = judged and source in self.base.trees
            fields.append(self._tree_says(source, element) if present else repr(ABSENT))
        return [*fields, self._separating(element) if judged else "True"]

    def lines(self, schedule: Schedule) -> Iterator[str]:
        """What must run, after the signals, for the fields to have their values."""
        shared = self._shared_by_trees(schedule)
        if shared:
            yield f"if {self._trees_may_vote}:"
            yield from (f"    {line}" for line in shared.values())
        for part in self._parts:
            yield from [part] if isinstance(part, str) else part.lines(schedule, shared.keys())
        # One block for all elements, since such signals often share their parts.
        tests = {test: None for test, code in self._seldom if schedule.is_on_demand(code)}
        seldom = schedule.missing(" ".join(code for _, code in self._seldom))
        if seldom:
            yield f"if {' or '.join(tests)}:"
            yield from (f"    {line}" for line in seldom.values())
        for choice in self._operator_choices:
            yield from choice.lines(schedule, seldom.keys())

    def _shared_by_trees(self, schedule: Schedule) -> dict[str, str]:
        """The signals that the roots of both trees read, so that they are computed once."""
        trees = [part for part in self._parts if isinstance(part, Choice)]
        if len(trees) != len(model.TREES) or not self._trees_may_vote:
            return {}
        first, second = (schedule.missing(tree.leaves[0].tests[0][0]) for tree in trees)
        return {variable: line for variable, line in first.items() if variable in second}

    def _separating(self, element: str) -> str:
        separating = self._named(model.SEPARATING)
        if not separating or not self.base.trees:
            return "True"
        timers = (self.tree_variables[source, element][1] for source in self.base.trees)
        unstable = f"({' or '.join(f'unstable{timer}' for timer in timers)})"
        value = self.writer.atom(separating, element)
        self._seldom.append((unstable, value))
        return f"True if {unstable} and {value} else False"

    def _add(self, *lines: str) -> None:
        self._parts += lines
        self.always += lines

    def _named(self, name: str) -> Name | None:
        defined = self.base.names.get(name)
        return Name(name, defined.span, defined.type) if defined else None

    def _find_rules(self, source: str) -> Rules:
        return {n: rule for n, rule in enumerate(self.base.rules) if rule.source == source}

    def _find_inputs(self, source: str) -> dict[str | None, list[str]]:
        read, by_element = self.base.read_by(source), defaultdict(list)
        for variable, column in self._inputs.items():
            if column.input.name in read:
                by_element[column.element].append(variable)
        return by_element

    def _read_by(self, source: str, element: str | None) -> list[str]:
        """The variables of the inputs that a source reads for one element, or for all."""
        inputs = self._inputs_of(source)
        owners = list(inputs) if element is None else [None, element]
        return [variable for owner in owners for variable in inputs.get(owner, ())]

    def _operator_winner(self, element: str, kind: str | None, output: str, veto: bool) -> str:
        rules = {
            number: rule
            for number, rule in self._rules_of(model.OPERATOR).items()
            if rule.veto == veto and output in rule.actions and applies(rule, kind)
        }
        if not rules:
            return str(NO_RULE)
        owner = element if any(rule.per for rule in rules.values()) else None
        key = (tuple(rules), owner)
        if key not in self._winners:
            target = self._winners[key] = f"rule{len(self._winners)}"
            choice = self._choose(rules, owner, target, "", self._operator_choices)
            for _, ((first, _), *others) in choice.leaves:
                self.always.append(first)
                self._seldom.append((first, " ".join(true for true, _ in others)))
        return self._winners[key]

    def _choose(
        self, rules: Rules, element: str | None, target: str, indent: str, parts: list[Any]
    ) -> Choice:
        """Set `target` to the first rule that holds: by Experta, or by a choice among `parts`."""
        leaves = [Leaf(number, self._tests(rule, element)) for number, rule in rules.items()]
        choice = Choice(leaves, target, indent)
        if self.by_network:
            number = self._group_number(rules)
            conditions = self.groups[number].conditions.values()
            truths = "".join(f"{self.writer.value(one, element)}, " for one in conditions)
            self._add(f"{indent}{target} = consult({number}, ({truths}))")
        else:
            parts.append(choice)
        return choice

    def _tests(self, rule: Rule, element: str | None) -> list[tuple[str, str]]:
        test = self.writer.test
        if rule.veto:  # it holds unless it is known to be false
            false = test(rule.condition, element, False)
            return [(f"not ({false})", false)]
        return [(test(p, element), test(p, element, False)) for p in conjuncts(rule.condition)]

    def _group_number(self, rules: Rules) -> int:
        number = self._group_numbers.setdefault(tuple(rules), len(self.groups))
        if number == len(self.groups):
            parts = {p.span.text: p for rule in rules.values() for p in conjuncts(rule.condition)}
            self.groups.append(Group(rules, parts))
        return number

    def _tree_says(self, source: str, element: str) -> str:
        rules = self._rules_of(source)
        gates = [gate for name in model.TREE_GATES if (gate := self._named(name))]
        own = next(iter(rules.values())).per or any(gate.type.per for gate in gates)
        key = (source, element if own else None)
        if key not in self._trees:
            says, leaf = f"says{len(self._trees)}", f"leaf{len(self._trees)}"
            self._write_abstentions(source, gates, key[1], says)
            self._write_leaves(rules, key[1], says, leaf)
            self._trees[key] = (says, leaf, self._write_confirmation(key[1], says))
        says, leaf, timer = self._trees[key]
        self.tree_variables[source, element] = (leaf, timer)
        return says

    def _write_abstentions(
        self, source: str, gates: list[Name], element: str | None, says: str
    ) -> None:
        gate = {one.name: self.writer.atom(one, element) for one in gates}
        healthy, fault = gate.get(model.HEALTHY, "True"), gate.get(model.FAULT, "False")
        swing = gate.get(model.SWING, "True")
        window = gate.get(model.WINDOW_COMPLETE, "True") if source == model.IDSS else "True"
        if element is None:
            self._trees_may_vote = f"{healthy} and {fault} is False and {swing}"
        read = self._read_by(source, element)
        zeros = [f"{v} == 0.0" for v in read if self._inputs[v].input.type.kind == "number"]
        dead = " and ".join(zeros) if len(zeros) >= DEAD_INPUTS else "False"
        self._add(
            f"if not {healthy} or {fault} is None or ({dead}): {says} = {NO_DATA!r}",
            f"elif {fault}: {says} = {IN_FAULT!r}",
            f"elif not {swing}: {says} = {STEADY!r} if {swing} is False else {NO_DATA!r}",
            f"elif not {window}: {says} = {IN_WINDOW!r}",
            "else:",
        )

    def _write_leaves(self, rules: Rules, element: str | None, says: str, leaf: str) -> None:
        conditions = self._choose(rules, element, leaf, "    ", self._parts).conditions
        if element:  # or each element's tree would compute again what they all share
            self.always.append(conditions)
        outcomes = self.writer.share({number: rule.actions[0] for number, rule in rules.items()})
        self._add(f"    if {leaf} != {NO_RULE}: {says} = {outcomes}[{leaf}]", "    else:")
        self._parts.append(_WithoutLeaf(conditions, says))

    def _write_confirmation(self, element: str | None, says: str) -> int:
        """Gives the number of its timer."""
        confirmation = self._named(model.CONFIRMATION)
        assert confirmation is not None
        seconds = self.writer.seconds(confirmation, element)
        timer = self.writer.remember(partial(Timer, seconds, 0.0))
        unstable = f"unstable{timer}"
        self.flags.append(unstable)
        self._add(
            f"if {unstable} or {says} == {model.UNSTABLE!r}:",
            f"    {unstable} = {says} == {model.UNSTABLE!r}",
            f"    if not m{timer}.step(time, {unstable}) and {unstable}: {says} = {PENDING!r}",
        )
        return timer


def _all_known(variables: Iterable[str]) -> str:
    return f"({' and '.join(f'{v} is not None and not {v} != {v}' for v in variables) or True})"
