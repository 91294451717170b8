"""Leaves that cannot decide, that overlap or leave a gap, and rules that contradict them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property

import z3

from kbrun.compiler.check_rules import named
from kbrun.compiler.logic import TRUE, Formula, Logic, Term, every, some
from kbrun.compiler.solver import OUT_OF_TIME, Finding, Solver, free_in, undecided
from kbrun.kb import model
from kbrun.kb.model import IDSS, OSB, OST, STABLE, TREE_NAMES, UNSTABLE, Name, Rule


@dataclass(eq=False)
class _Node:
    leaves: list[Rule] = field(default_factory=list)
    branches: dict[Term, "_Node"] = field(default_factory=dict)


class Tree:
    """Flat rules, with the conditions that they begin with shared again."""

    def __init__(self, logic: Logic, source: str) -> None:
        base = logic.program.base
        self.name = TREE_NAMES[source]
        self.paths = {
            leaf: [logic.term(part) for part in model.conjuncts(leaf.condition)]
            for leaf in sorted(base.rules_of(source), key=lambda leaf: leaf.span.start)
        }
        self.span = next(iter(self.paths)).span
        self.terms = list(dict.fromkeys(term for path in self.paths.values() for term in path))
        self._nodes = [_Node()]  # each before its branches
        for leaf, path in self.paths.items():
            node = self._nodes[0]
            for term in path:
                if term not in node.branches:
                    node.branches[term] = _Node()
                    self._nodes.append(node.branches[term])
                node = node.branches[term]
            node.leaves.append(leaf)
        wanted = {model.HEALTHY: True, model.FAULT: False, model.SWING: True}
        # The replica's window fills as soon as nothing has restarted it for a while.
        wanted |= {model.DISTURBANCE: False} if source == IDSS else {}
        gates = [
            (logic.term(Name(name, one.span, one.type)), value)
            for name, value in wanted.items()
            if (one := base.names.get(name))
        ]
        self.gates = [term for term, _ in gates]
        self.votes = every(*(term.true if value else term.false for term, value in gates))

    def walk(self, solver: Solver) -> Iterator[Rule]:
        """Each leaf, while the solver assumes the path to it."""
        waiting = [iter(self._nodes[0].branches.items())]
        solver.assume(self.votes)
        while waiting:
            if (branch := next(waiting[-1], None)) is None:
                waiting.pop()
                solver.forget()
                continue
            term, node = branch
            solver.assume(term.true)
            yield from node.leaves
            waiting.append(iter(node.branches.items()))

    @cached_property
    def says(self) -> dict[str, Formula]:
        return {outcome: self._says(outcome) for outcome in (STABLE, UNSTABLE)}

    def _says(self, outcome: str) -> Formula:
        reached: dict[_Node, Formula] = {}
        for node in reversed(self._nodes):
            ways = [every(t.true, reached[n]) for t, n in node.branches.items() if n in reached]
            if any(outcome in leaf.actions for leaf in node.leaves):
                reached[node] = TRUE
            elif ways:
                reached[node] = some(*ways)
        return reached.get(self._nodes[0], some())


def tree_findings(solver: Solver, tree: Tree) -> Iterator[Finding]:
    if solver.ask(tree.votes).impossible:
        hint = "it votes only while 'healthy' and 'swing' hold and 'fault' does not"
        yield Finding("never-fires", f"{tree.name} can never vote", tree.span, hint)
        return
    kind = solver.logic.program.base.tree_target
    vetoes = {
        outcome: solver.vetoes(output, model.TREE_PRIORITY, kind)
        for outcome, output in ((STABLE, OSB), (UNSTABLE, OST))
    }
    unvetoed = {outcome: solver.none_of(rules) for outcome, rules in vetoes.items()}
    veto_terms = {o: [solver.logic.term(v.condition) for v in vetoes[o]] for o in vetoes}
    contradictions = _Contradictions(solver, tree)
    doubts = []
    for leaf in tree.walk(solver):
        outcome, terms = leaf.actions[0], [*tree.paths[leaf], *tree.gates]
        answer = solver.ask(unvetoed[outcome])
        if not answer.impossible:
            doubts.append(answer.doubts(terms + veto_terms[outcome]))
        elif solver.ask().impossible:
            hint = "its conditions exclude each other, or the facts that let the tree vote"
            yield Finding("never-fires", f"leaf {leaf.name} can never fire", leaf.span, hint)
            continue
        else:
            culprits = solver.culprits(TRUE, vetoes[outcome])
            message = f"leaf {leaf.name} says {outcome}, but is always vetoed by {named(culprits)}"
            example = solver.example(terms + [solver.logic.term(v.condition) for v in culprits])
            yield Finding("always-vetoed", message, leaf.span, "narrow the veto", example)
        if outcome == STABLE:
            contradictions.look_at(leaf, terms)
    if unsure := sum(map(bool, doubts)):
        question = f"whether {unsure} of the {len(tree.paths)} leaves of {tree.name} can decide"
        yield undecided(question, tree.span, frozenset[str]().union(*doubts))
    yield from contradictions.found.values()
    yield from _overlap(solver, tree)


class _Contradictions:
    """Operator rules that trip on a stable leaf. Each is reported once, so that there are as
    many questions as leaves and rules together, and not one for each pair."""

    def __init__(self, solver: Solver, tree: Tree) -> None:
        base = solver.logic.program.base
        self.solver, self.tree = solver, tree
        self.found: dict[Rule, Finding] = {}
        self.terms = {
            rule: solver.logic.term(rule.condition)
            for rule in base.rules_of(model.OPERATOR)
            if OST in rule.actions and not rule.veto and rule.per in (None, base.tree_target)
        }
        self.trips = {
            rule: every(term.true, solver.none_of(solver.vetoes(OST, rule.priority, rule.per)))
            for rule, term in self.terms.items()
        }
        self.any_trips = cache(lambda rules: some(*(self.trips[rule] for rule in rules)))

    def look_at(self, leaf: Rule, terms: list[Term]) -> None:
        """The solver assumes the path to this leaf."""
        while rules := self._still_open(exact=not free_in(terms)):
            answer = self.solver.ask(self.any_trips(rules))
            if answer.impossible:
                return
            if answer.model is None:
                self.found |= {rule: self._note(rule, leaf, {OUT_OF_TIME}) for rule in rules}
                return
            rule = next(rule for rule in rules if answer.makes(self.trips[rule]))
            both = [*terms, self.terms[rule]]
            if free := free_in(both):
                self.found[rule] = self._note(rule, leaf, set(free))
                continue
            message = (
                f"rule {rule.name} trips where {self.tree.name} says stable, by {named([leaf])}"
            )
            hint = "the operator rule wins: narrow it, or correct the tree"
            example = self.solver.example(both + self._exact_vetoes(rule), self.trips[rule])
            self.found[rule] = Finding("contradiction", message, rule.span, hint, example)

    def _exact_vetoes(self, rule: Rule) -> list[Term]:
        """An example gives their inputs too, since a veto holds on unknown."""
        vetoes = self.solver.vetoes(OST, rule.priority, rule.per)
        terms = (self.solver.logic.term(veto.condition) for veto in vetoes)
        return [term for term in terms if not term.free]

    def _still_open(self, exact: bool) -> tuple[Rule, ...]:
        """An undecided rule is tried again on a leaf that could decide it."""
        return tuple(
            rule
            for rule, term in self.terms.items()
            if rule not in self.found or (self.found[rule].note and exact and not term.free)
        )

    def _note(self, rule: Rule, leaf: Rule, free: set[str]) -> Finding:
        question = f"whether rule {rule.name} trips where {self.tree.name} says stable"
        return undecided(f"{question}, as by {leaf.name}", rule.span, free)


def _overlap(solver: Solver, tree: Tree) -> Iterator[Finding]:
    answer = solver.ask(tree.votes, *tree.says.values())
    if answer.impossible:
        return
    question = f"whether leaves of {tree.name} that disagree can hold at once"
    if answer.model is None:
        yield undecided(question, tree.span, {OUT_OF_TIME})
        return
    holding = [leaf for leaf, path in tree.paths.items() if all(answer.makes(t.true) for t in path)]
    calm, trip = (next(one for one in holding if outcome in one.actions) for outcome in tree.says)
    paths = tree.paths[calm] + tree.paths[trip]
    if free := free_in(paths + tree.gates):
        yield undecided(question, trip.span, free)
        return
    message = f"leaf {trip.name} says unstable where {named([calm])} says stable"
    example = solver.example(paths + tree.gates, tree.votes, *(term.true for term in paths))
    yield Finding(
        "overlap", message, trip.span, "the stable leaf wins: make them exclusive", example
    )


def gap_findings(solver: Solver, trees: list[Tree]) -> Iterator[Finding]:
    """Good data in a swing, for which no leaf and no operator rule holds."""
    logic, first = solver.logic, trees[0]
    base = logic.program.base
    if model.WINDOW_COMPLETE in base.names:
        trees = [first]  # it decides alone until the replica's window is complete
    rules = [r for r in base.rules_of(model.OPERATOR) if r.per in (None, base.tree_target)]
    conditions = [term for tree in trees for term in tree.terms]
    known = {term.known.get_id(): term.known for term in (*conditions, *logic.inputs.values())}
    silent = [z3.Not(says) for tree in trees for says in tree.says.values()]
    gap = every(first.votes, solver.none_of(rules), *silent, *known.values())
    answer = solver.ask(gap)
    if answer.impossible:
        return
    terms = [*conditions, *first.gates, *(logic.term(rule.condition) for rule in rules)]
    if doubts := answer.doubts(terms):
        yield undecided("whether some source decides every swing", first.span, doubts)
        return
    names = " or ".join(tree.name for tree in trees)
    message = f"no source decides: no operator rule holds, and no leaf of {names}"
    hint = "add a leaf for these values; a split needs both '<=' and '>'"
    yield Finding("gap", message, first.span, hint, solver.example(terms, gap))
