"""One frame as the engine saw it, kept so that it can be questioned later."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from kbrun.compiler.branches import NO_RULE
from kbrun.compiler.program import Program
from kbrun.compiler.votes import PENDING, Votes
from kbrun.engine.merge import Cause, Verdict
from kbrun.kb.memory import Memory
from kbrun.kb.model import OPERATOR, OST, STABLE, UNSTABLE, Expression, Rule, Value


@dataclass
class Moment:
    time: float
    program: Program
    votes: Mapping[str, Votes]  # by element
    verdicts: Mapping[str, Verdict]
    variables: dict[str, Any]
    memories: list[Memory]
    marks: list[float]
    # Made so far. Elements that change on one frame often do so for the same reasons.
    proofs: dict[object, tuple[Any, ...]] = field(default_factory=dict, compare=False)

    @cached_property
    def unknown_channels(self) -> dict[str | None, list[str]]:
        """Each element's channels without a usable value, and under None all of them."""
        by_element: dict[str | None, list[str]] = {None: []}
        for name in self.program.unknown_channels(self.variables):
            by_element[None].append(name)
            by_element.setdefault(name.rpartition(".")[0], []).append(name)
        return by_element

    def value(self, node: Expression, element: str | None) -> Value:
        """Any part of a rule that ran, in the unit of its type."""
        return self.program.probe(node, element, self.variables)

    def progress(self, node: Expression, element: str | None) -> str:
        """For a timer "40 of 60 ms", for a latch when it was set, else ""."""
        number = self.program.memory_number(node, element)
        return "" if number is None else self._described(number)

    def says(self, source: str, element: str) -> str:
        """A tree's vote, or its reason for abstaining."""
        return self.votes[element].says(source)

    def leaf(self, source: str, element: str) -> Rule | None:
        if self.says(source, element) not in (STABLE, UNSTABLE, PENDING):
            return None
        return self._rule(self.variables[self.program.tree_variables[source, element][0]])

    def confirmation(self, source: str, element: str) -> str:
        """How long a tree has said unstable: "17 of 30 ms"."""
        return self._described(self.program.tree_variables[source, element][1])

    def operator_rule(self, output: str, element: str) -> Rule | None:
        """The highest operator rule that asks for this output, vetoed or not."""
        votes = self.votes[element]
        return self._rule(votes.trip if output == OST else votes.block)

    def veto(self, output: str, element: str) -> Rule | None:
        votes = self.votes[element]
        return self._rule(votes.trip_veto if output == OST else votes.block_veto)

    def rule_behind(self, cause: Cause, element: str) -> Rule:
        by_operator = cause.source == OPERATOR
        rule = (
            self.operator_rule(cause.asked, element)
            if by_operator
            else self.leaf(cause.source, element)
        )
        assert rule is not None
        return rule

    def _rule(self, number: int) -> Rule | None:
        return None if number == NO_RULE else self.program.base.rules[number]

    def _described(self, number: int) -> str:
        return self.memories[number].describe(self.marks[number])
