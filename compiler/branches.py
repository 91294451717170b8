"""A tree's leaves, written as flat rules → the nested `if`s that find the one that holds."""

import re
from collections.abc import Iterator, Set
from typing import NamedTuple

from kbrun.compiler.schedule import Schedule

NO_RULE = -1
MAX_REPEATED_CODE = 2_000_000  # characters, if each leaf had to compute every signal for itself
THRESHOLD = re.compile(r"^(v\d+) [<>]=? \(?-?\d[^ ]*$")  # a signal against a number


class Leaf(NamedTuple):
    number: int
    tests: list[tuple[str, str]]  # for each condition: code for "is it true?" and "is it false?"


class Choice(NamedTuple):
    """Sets the variable `target` to the number of the first leaf that holds."""

    leaves: list[Leaf]
    target: str
    indent: str = ""

    @property
    def conditions(self) -> str:
        return " ".join({true: None for leaf in self.leaves for true, _ in leaf.tests})

    def lines(self, schedule: Schedule, computed: Set[str] = frozenset()) -> Iterator[str]:
        """A signal that only a branch reads is computed in that branch."""
        ready = set(computed)
        size = sum(map(len, schedule.missing(self.conditions, ready).values()))
        if size * len(self.leaves) > MAX_REPEATED_CODE:
            yield from _prepare(self.conditions, schedule, ready, self.indent)
        yield f"{self.indent}{self.target} = {NO_RULE}"
        yield f"{self.indent}while True:"
        yield from self._branches(self.leaves, 0, schedule, ready, set(), self.indent + "    ")

    def _branches(
        self,
        leaves: list[Leaf],
        depth: int,
        schedule: Schedule,
        ready: set[str],
        known: set[str],
        indent: str,
    ) -> Iterator[str]:
        """`known` are the signals that an earlier split has shown to be no NaN."""
        # Only the smaller side of a split is nested, so the deepest tree stays in Python's limit.
        while len(leaves) > 1 and all(len(leaf.tests) > depth for leaf in leaves):
            split = leaves[0].tests[depth]
            sides = {test: [one for one in leaves if one.tests[depth][0] == test] for test in split}
            if len(sides) < 2 or sum(map(len, sides.values())) < len(leaves):
                break  # these rules do not form a tree from here on
            smaller, larger = sorted(sides, key=lambda test: len(sides[test]))
            compared = set(THRESHOLD.findall(smaller))
            yield from _prepare(smaller, schedule, ready, indent)
            if sides[smaller]:
                yield f"{indent}if {smaller}:"
                yield from self._branches(
                    sides[smaller], depth + 1, schedule, {*ready}, known | compared, indent + "    "
                )
            if not (sides[smaller] and compared & known):
                yield f"{indent}if not ({larger}): break"
            leaves, depth, known = sides[larger], depth + 1, known | compared
        for number, tests in leaves:
            remaining = " and ".join(true for true, _ in tests[depth:])
            if not remaining:
                yield f"{indent}{self.target} = {number}"
                break
            yield from _prepare(remaining, schedule, ready, indent)
            yield f"{indent}if {remaining}: {self.target} = {number}; break"
        yield f"{indent}break"


def _prepare(code: str, schedule: Schedule, ready: set[str], indent: str) -> list[str]:
    missing = schedule.missing(code, ready)
    ready.update(missing)
    return [indent + line for line in missing.values()]
