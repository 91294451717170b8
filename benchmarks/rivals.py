"""The scheme in other engines. Each has `step(time, values)`, which gives (OST, OSB), and
`release()`, which resets a latched trip.

They are spared two things that kbrun does: checking every input, and keeping traces.
"""

import json
from collections.abc import Iterator
from math import inf
from operator import itemgetter
from typing import Any

import clips
import numpy as np
import zen
from scheme import CONFIRMATION, FEATURES, WINDOW, Operator

from kbrun.compiler.rete import Fact, build_engine
from kbrun.kb.memory import TOLERANCE, Timer
from kbrun.kb.model import TREE_PRIORITY

Bounds = dict[str, tuple[float, float]]  # feature: above this, and at most that
Matches = tuple[list[bool], list[bool]]  # which operator conditions hold; which trees say unstable


def leaves_of(tree: Any) -> Iterator[tuple[Bounds, bool]]:
    nodes, waiting = tree.tree_, [(0, {})]
    while waiting:
        node, bounds = waiting.pop()
        if nodes.children_left[node] < 0:
            yield bounds, bool(tree.classes_[nodes.value[node, 0].argmax()])
            continue
        name, threshold = FEATURES[nodes.feature[node]], float(nodes.threshold[node])
        low, high = bounds.get(name, (-inf, inf))
        waiting.append((nodes.children_left[node], bounds | {name: (low, threshold)}))
        waiting.append((nodes.children_right[node], bounds | {name: (threshold, high)}))


def _limits(low: float, high: float) -> list[tuple[str, float]]:
    return [(sign, limit) for sign, limit in ((">", low), ("<=", high)) if abs(limit) != inf]


class Clips:
    """Tuned: one call a frame, to a function that asserts, runs and retracts.

    Leaves share their patterns in path order, and are not matched while their tree abstains.
    """

    def __init__(self, trees: list[Any], rules: list[Operator]) -> None:
        self._environment = environment = clips.Environment()
        self._row = itemgetter(*FEATURES, "fault", "swing")
        slots = " ".join(f"(slot {name})" for name in ("votes0", "votes1", *FEATURES))
        environment.build(f"(deftemplate frame {slots})")
        timed = [f"t{n}" for n, rule in enumerate(rules) if rule.pickup] + ["tree0", "tree1"]
        state = [f"?*{name}-began* = 0.0 ?*{name}-seen* = -1" for name in timed]
        state += [f"?*{name}* = 0" for name in ("n", "OST", "OSB", "vetoOST", "vetoOSB")]
        state += ["?*time* = 0.0 ?*fault* = -1e9 ?*latched* = FALSE ?*tree0* = 0 ?*tree1* = 0"]
        environment.build(f"(defglobal {' '.join(state)})")
        for number, rule in enumerate(rules):
            level = f"?*{'veto' * rule.veto}{rule.output}*"
            action = f"(bind {level} (max {level} {rule.priority}))"
            environment.build(
                f"(defrule operator{number} (frame ({rule.above} ?a&:(> ?a {rule.high}))"
                f" ({rule.below} ?b&:(< ?b {rule.low})))"
                f" => {self._after(f't{number}', rule.pickup, action)})"
            )
        for source, tree in enumerate(trees):
            trips = self._after(f"tree{source}", CONFIRMATION, f"(bind ?*tree{source}* ?*n*)")
            for number, (bounds, unstable) in enumerate(leaves_of(tree)):
                tests = " ".join(
                    f"({x} ?{x}{''.join(f'&:({s} ?{x} {v!r})' for s, v in _limits(*limits))})"
                    for x, limits in bounds.items()
                )
                pattern = f"(frame (votes{source} TRUE) {tests})"
                environment.build(
                    f"(defrule leaf{source}-{number} {pattern} => {trips * unstable})"
                )
        environment.build(self._function())

    @staticmethod
    def _after(name: str, pickup: float, action: str) -> str:
        """`action`, once the rule has fired on every frame for `pickup` seconds."""
        if not pickup:
            return action
        return (
            f"(if (<> ?*{name}-seen* (- ?*n* 1)) then (bind ?*{name}-began* ?*time*))"
            f" (bind ?*{name}-seen* ?*n*)"
            f" (if (>= (- ?*time* ?*{name}-began*) {pickup - TOLERANCE}) then {action})"
        )

    @staticmethod
    def _function() -> str:
        return f"""(deffunction decide (?time {" ".join(f"?{x}" for x in FEATURES)} ?fault ?swing)
            (bind ?*time* ?time) (bind ?*n* (+ ?*n* 1))
            (bind ?*OST* 0) (bind ?*OSB* 0) (bind ?*vetoOST* 0) (bind ?*vetoOSB* 0)
            (if ?fault then (bind ?*fault* ?time))
            (bind ?votes (and ?swing (not ?fault)))
            (bind ?replica (and ?votes (>= (- ?time ?*fault*) {WINDOW - TOLERANCE / 2})))
            (bind ?frame (assert (frame (votes0 ?votes) (votes1 ?replica)
                {" ".join(f"({x} ?{x})" for x in FEATURES)})))
            (run)
            (retract ?frame)
            (bind ?trip (if (> ?*OST* ?*vetoOST*) then ?*OST* else 0))
            (if (or (> ?trip 0) (and (< ?*vetoOST* {TREE_PRIORITY})
                    (= ?*n* (if ?replica then ?*tree1* else ?*tree0*))))
                then (bind ?*latched* TRUE))
            (bind ?block (max ?trip ?*OSB* (if ?votes then {TREE_PRIORITY} else 0)))
            (+ (if ?*latched* then 2 else 0) (if (> ?block ?*vetoOSB*) then 1 else 0)))"""

    def step(self, time: float, values: dict[str, Any]) -> tuple[bool, bool]:
        code = self._environment.call("decide", time, *self._row(values))
        return code > 1, code % 2 == 1

    def release(self) -> None:
        self._environment.eval("(bind ?*latched* FALSE)")


class _Matcher:
    """For engines without time: they match a frame, and Python keeps the timers and merges."""

    def __init__(self, rules: list[Operator]) -> None:
        self.rules = rules
        self._timers = [Timer(rule.pickup, 0) for rule in rules]
        self._confirmations = [Timer(CONFIRMATION, 0), Timer(CONFIRMATION, 0)]
        self._fault_time, self._latched = -inf, False

    def match(self, values: dict[str, Any]) -> Matches:
        raise NotImplementedError

    def step(self, time: float, values: dict[str, Any]) -> tuple[bool, bool]:
        if values["fault"]:
            self._fault_time = time
        votes = values["swing"] and not values["fault"]
        replica = votes and time - self._fault_time >= WINDOW - TOLERANCE / 2
        holding, unstable = self.match(values)
        level = {(output, veto): 0 for output in ("OST", "OSB") for veto in (False, True)}
        for rule, timer, holds in zip(self.rules, self._timers, holding, strict=True):
            if timer.step(time, holds):
                level[rule.output, rule.veto] = max(level[rule.output, rule.veto], rule.priority)
        own = self._confirmations[0].step(time, votes and unstable[0])
        idss = self._confirmations[1].step(time, replica and unstable[1])
        trip = level["OST", False] * (level["OST", False] > level["OST", True])
        if trip or ((idss if replica else own) and level["OST", True] < TREE_PRIORITY):
            self._latched = True
        block = max(trip, level["OSB", False], TREE_PRIORITY * votes)
        return self._latched, block > level["OSB", True]

    def release(self) -> None:
        self._latched = False


class Experta(_Matcher):
    """Plain: a frame is a fact, and every rule and leaf is a pattern of predicates on it."""

    def __init__(self, trees: list[Any], rules: list[Operator]) -> None:
        from experta import P

        super().__init__(rules)
        self._holding, self._unstable = [False] * len(rules), [False, False]
        productions = []
        for number, rule in enumerate(rules):
            tests = {
                rule.above: P(lambda x, high=rule.high: x > high),
                rule.below: P(lambda x, low=rule.low: x < low),
            }
            productions.append(([Fact(**tests)], self._setter(self._holding, number, True)))
        for source, tree in enumerate(trees):
            for bounds, unstable in leaves_of(tree):
                tests = {name: P(self._between(*limits)) for name, limits in bounds.items()}
                productions.append(
                    ([Fact(**tests)], self._setter(self._unstable, source, unstable))
                )
        self._engine = build_engine(productions)
        self._engine.reset()

    @staticmethod
    def _between(low: float, high: float) -> Any:
        return lambda x: low < x <= high

    @staticmethod
    def _setter(answers: list[bool], place: int, answer: bool) -> Any:
        return lambda _engine: answers.__setitem__(place, answer)

    def match(self, values: dict[str, Any]) -> Matches:
        self._holding[:] = [False] * len(self.rules)
        fact = self._engine.declare(Fact(**values))
        self._engine.run()
        self._engine.retract(fact)
        return self._holding, self._unstable


class Zen(_Matcher):
    """A first-hit decision table for each tree, and an expression for each operator rule."""

    def __init__(self, trees: list[Any], rules: list[Operator]) -> None:
        super().__init__(rules)
        expressions = [
            {
                "id": f"r{n}",
                "key": f"r{n}",
                "value": f"{r.above} > {r.high} and {r.below} < {r.low}",
            }
            for n, r in enumerate(rules)
        ]
        nodes = [self._node("rules", "expressionNode", {"expressions": expressions})]
        nodes += [self._table(f"tree{source}", tree) for source, tree in enumerate(trees)]
        ends = [pair for node in nodes for pair in (("in", node["id"]), (node["id"], "out"))]
        edges = [{"id": a + b, "sourceId": a, "targetId": b, "type": "edge"} for a, b in ends]
        nodes += [self._node("in", "inputNode", {}), self._node("out", "outputNode", {})]
        graph = json.dumps({"nodes": nodes, "edges": edges})
        self._decision = zen.ZenEngine().create_decision(graph)

    @staticmethod
    def _node(name: str, kind: str, content: dict[str, Any]) -> dict[str, Any]:
        return {"id": name, "name": name, "type": kind, "content": content}

    def _table(self, name: str, tree: Any) -> dict[str, Any]:
        rows = [
            {"_id": str(number), name: json.dumps(unstable)}
            | {
                x: " and ".join(f"{s} {v:.15f}" for s, v in _limits(*bounds.get(x, (-inf, inf))))
                for x in FEATURES
            }
            for number, (bounds, unstable) in enumerate(leaves_of(tree))
        ]
        inputs, outputs = (
            [{"id": x, "name": x, "field": x} for x in xs] for xs in (FEATURES, [name])
        )
        content = {"hitPolicy": "first", "inputs": inputs, "outputs": outputs, "rules": rows}
        return self._node(name, "decisionTableNode", content)

    def match(self, values: dict[str, Any]) -> Matches:
        answer = self._decision.evaluate(values)["result"]
        holding = [answer[f"r{number}"] for number in range(len(self.rules))]
        return holding, [answer["tree0"], answer["tree1"]]


class ScikitLearn(_Matcher):
    """`predict` for the trees, and Python for the operator rules."""

    def __init__(self, trees: list[Any], rules: list[Operator]) -> None:
        super().__init__(rules)
        self._trees, self._row = trees, itemgetter(*FEATURES)

    def match(self, values: dict[str, Any]) -> Matches:
        row = np.array([self._row(values)], np.float32)
        holding = [values[r.above] > r.high and values[r.below] < r.low for r in self.rules]
        return holding, [bool(tree.predict(row)[0]) for tree in self._trees]
