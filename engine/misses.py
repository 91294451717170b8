"""Search an event for the frame on which each rule and tree came closest to raising an output."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kbrun.compiler.program import Program, Row
from kbrun.compiler.votes import PENDING, applies
from kbrun.engine.history import History, ObservedScanner, Stretch
from kbrun.engine.moment import Moment
from kbrun.engine.nearness import Gauge, Need, fact_need
from kbrun.kb import model
from kbrun.kb.memory import Timer
from kbrun.kb.model import OPERATOR, OST, STABLE, UNSTABLE, Expression, Rule, RuleBase, conjuncts
from kbrun.records.record import Floats

FRAMES_AT_ONCE = 1024
VOTING = (STABLE, UNSTABLE, PENDING)

# Added to a distance, so that the more telling frame wins.
ABSTAINING = 100.0  # a tree's leaves mean nothing while it abstains
BLIND = 50.0  # nor does a near miss on bad data
OUTRANKED = 1.0  # for a near miss of the tree that was not deciding
OVERRULED = 0.02  # for its vote of "unstable"


class Route(NamedTuple):
    """One way to an output: an operator rule, or a whole tree."""

    source: str
    rule: Rule | None
    element: str


class Miss(NamedTuple):
    distance: float
    time: float
    route: Route


def routes_to(output: str, program: Program, elements: Sequence[str]) -> list[Route]:
    base, routes = program.base, []
    for element in elements:
        kind = program.targets[element]
        own = [Route(tree, None, element) for tree in base.trees if kind == base.tree_target]
        rules = [r for r in base.rules_of(OPERATOR) if not r.veto and applies(r, kind)]
        own += [Route(OPERATOR, rule, element) for rule in rules if output in rule.actions]
        # A trip raises OSB too, but is worth naming only where nothing else does.
        routes += own or [Route(OPERATOR, rule, element) for rule in rules if OST in rule.actions]
    return routes


def rule_needs(rule: Rule, element: str) -> list[Need]:
    return [Need(part, element) for part in conjuncts(rule.condition)]


def gate_needs(base: RuleBase, route: Route) -> list[Need]:
    """What lets a tree vote."""
    gates = [
        g for g in model.TREE_GATES if g != model.WINDOW_COMPLETE or route.source == model.IDSS
    ]
    return [n for gate in gates for n in fact_need(base, gate, route.element, gate != model.FAULT)]


def tripping_leaves(base: RuleBase, source: str) -> list[Rule]:
    return [leaf for leaf in base.rules_of(source) if UNSTABLE in leaf.actions]


class _Ranking:
    """The distance of each route, on the frames of one gauge."""

    def __init__(self, output: str, gauge: Gauge, stretches: Sequence[Stretch], times: Floats):
        self.output, self.gauge, self.base = output, gauge, gauge.program.base
        starts = [stretch.start for stretch in stretches]
        numbers = np.searchsorted(starts, times, side="right") - 1
        self.stretches = stretches[numbers[0] : numbers[-1] + 1]
        self.numbers = numbers - numbers[0]
        self._leaves: dict[tuple[str, str | None], Any] = {}

    def distances(self, route: Route) -> Floats:
        if route.rule:
            away = self.gauge.total(rule_needs(route.rule, route.element))
        else:
            away = self._tree(route)
        blind = self._by_frame([one.verdicts[route.element].blind for one in self.stretches])
        return np.asarray(away + BLIND * (blind & (away > 0)))

    def _by_frame(self, by_stretch: list[Any]) -> NDArray[Any]:
        return np.asarray(np.take(by_stretch, self.numbers))

    def _tree(self, route: Route) -> Floats:
        source, _, element = route
        says = self._by_frame([one.votes[element].says(source) for one in self.stretches])
        gates = self.gauge.total(gate_needs(self.base, route))
        voting = np.isin(says, VOTING)
        if self.output != OST:
            return np.where(voting, 0.0, gates + (gates == 0))
        deciding = [one.verdicts[element].deciding_tree == source for one in self.stretches]
        separating = fact_need(self.base, model.SEPARATING, element)
        away = (
            self._nearest_leaf(source, element)
            + self.gauge.waiting(self.gauge.program.tree_variables[source, element][1])
            + np.where(says == STABLE, OUTRANKED, OVERRULED) * ~self._by_frame(deciding)
            + self.gauge.total(separating)
        )
        return np.where(voting, away, ABSTAINING + gates)

    def _nearest_leaf(self, source: str, element: str) -> Any:
        leaves = tripping_leaves(self.base, source)
        key = (source, element if any(leaf.per for leaf in leaves) else None)
        if key not in self._leaves:
            distances = [self.gauge.total(rule_needs(leaf, element)) for leaf in leaves]
            self._leaves[key] = np.min(distances, axis=0) if leaves else ABSTAINING / 2
        return self._leaves[key]


def _key(node: Expression, element: str | None) -> object:
    return type(node), node.span.text, node.type, element if node.type.per else None


class _Search:
    def __init__(self, history: History, output: str, routes: list[Route]) -> None:
        self.history, self.output, self.routes = history, output, routes
        self.best: dict[tuple[str, Rule | None], Miss] = {}

    def on_frame(self, moment: Moment) -> None:
        self._rank(Gauge.of(moment), np.array([moment.time]))

    def on_all_frames(self) -> None:
        """Replay once more, with the evaluator handing over all that the gauge reads."""
        history, watched = self.history, self._read_by_gauge()
        program = Program(history.kb.base, history.program.elements, list(watched.values()))
        columns = {key: number for number, key in enumerate(watched)}
        rows: list[Row] = []
        times: list[float] = []
        marks: list[list[float]] = []

        def rank_batch() -> None:
            table, marked = np.array(rows, complex).T, np.array(marks).T
            gauge = Gauge(
                program,
                scanner.memories,
                lambda node, element: table[columns[_key(node, element)]],
                lambda number: marked[timers.index(number)],
            )
            self._rank(gauge, np.array(times))
            for kept in (rows, times, marks):
                kept.clear()

        def note(scanner: ObservedScanner) -> None:
            times.append(scanner.time)
            marks.append([scanner.memories[number].mark for number in timers])
            if len(times) == FRAMES_AT_ONCE or scanner.time == history.times[-1]:
                rank_batch()

        scanner = ObservedScanner(program, note, rows.append)
        timers = [n for n, memory in enumerate(scanner.memories) if isinstance(memory, Timer)]
        scanner.scan(history.record)

    def _read_by_gauge(self) -> dict[object, tuple[Expression, str | None]]:
        """Found by a dry run, since what a gauge reads does not depend on the values."""
        watched: dict[object, tuple[Expression, str | None]] = {}

        def note(node: Expression, element: str | None) -> NDArray[Any]:
            watched.setdefault(_key(node, element), (node, element))
            return np.zeros(1, complex)

        start = self.history.times[0]
        gauge = Gauge.of(self.history.moment(start), note)
        ranking = _Ranking(self.output, gauge, self.history.stretches, np.array([start]))
        for route in self.routes:
            ranking.distances(route)
        return watched

    def _rank(self, gauge: Gauge, times: Floats) -> None:
        ranking = _Ranking(self.output, gauge, self.history.stretches, times)
        for route in self.routes:
            distances = ranking.distances(route)
            frame = int(distances.argmin())
            miss = Miss(float(distances[frame]), float(times[frame]), route)
            key = (route.source, route.rule)
            if key not in self.best or miss[:2] < self.best[key][:2]:
                self.best[key] = miss


def closest_misses(
    history: History, output: str, elements: Sequence[str], only: Moment | None = None
) -> list[Miss]:
    """Each rule's and tree's best frame and element, the closest first."""
    search = _Search(history, output, routes_to(output, history.program, elements))
    if only:
        search.on_frame(only)
    elif search.routes:
        search.on_all_frames()
    return sorted(search.best.values(), key=lambda miss: miss[:2])
