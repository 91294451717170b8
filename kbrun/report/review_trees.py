"""A tree's flat rules as indented rows, with the path that the engine took on one frame."""

from collections.abc import Iterator
from typing import NamedTuple

from kbrun.engine.explain import Proof, prove
from kbrun.engine.history import History
from kbrun.engine.misses import VOTING
from kbrun.kb.model import UNSTABLE, Rule, conjuncts

MAX_ROWS = 2000


class Branch(NamedTuple):
    depth: int
    text: str
    leads_to: str  # a leaf and its vote, or a count of leaves
    taken: Proof | None  # on the path only
    beside_path: bool  # it is on the path, or leaves it here


class TreeView(NamedTuple):
    source: str
    time: float | None  # None: it never voted
    says: str
    leaves: int
    branches: list[Branch]


def tree_view(history: History, source: str, element: str, near: float) -> TreeView:
    """At `near` if the tree voted then, or else on the nearest frame on which it began to."""
    leaves, time = history.kb.base.rules_of(source), None
    voting = [one.start for one in history.stretches if one.votes[element].says(source) in VOTING]
    says = history.stretch_at(near).votes[element].says(source)
    leaf, proofs = None, []
    if voting:
        time = near if says in VOTING else min(voting, key=lambda start: abs(start - near))
        moment = history.moment(time)
        leaf, says = moment.leaf(source, element), moment.says(source, element)
        proofs = list(prove(moment, leaf.condition, element)) if leaf else []
    branches = list(_branches(leaves, leaf, proofs))
    if len(branches) > MAX_ROWS:
        branches = [branch for branch in branches if branch.beside_path]
    return TreeView(source, time, says, len(leaves), branches)


def _branches(leaves: list[Rule], reached: Rule | None, proofs: list[Proof]) -> Iterator[Branch]:
    """Leaves that begin with the same conditions hang from the same branch."""
    tests = {leaf: [part.span.text for part in conjuncts(leaf.condition)] for leaf in leaves}

    def split(group: list[Rule], depth: int) -> list[tuple[int, list[Rule], bool]]:
        sides: dict[str, list[Rule]] = {}
        for leaf in group:
            if len(tests[leaf]) > depth:
                sides.setdefault(tests[leaf][depth], []).append(leaf)
        return [(depth, side, reached in group or not depth) for side in reversed(sides.values())]

    waiting = split(leaves, 0)
    while waiting:
        depth, group, beside_path = waiting.pop()
        ends = [f"{one.name}: {one.actions[0]}" for one in group if len(tests[one]) == depth + 1]
        unstable = sum(UNSTABLE in leaf.actions for leaf in group)
        leads_to = ", ".join(ends) or f"{len(group)} leaves, {unstable} unstable" * (len(group) > 1)
        taken = proofs[depth] if reached in group and depth < len(proofs) else None
        yield Branch(depth, tests[group[0]][depth], leads_to, taken, beside_path)
        waiting += split(group, depth + 1)
