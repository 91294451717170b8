"""A tree's leaves, written as flat rules → the nested `if`s that find the one that holds."""

from collections.abc import Iterator
from typing import NamedTuple

NO_RULE = -1


class Leaf(NamedTuple):
    number: int
    tests: list[tuple[str, str]]  # for each condition: code for "is it true?" and "is it false?"


def branch_lines(leaves: list[Leaf], target: str) -> Iterator[str]:
    """Lines that set `target` to the number of the first leaf that holds."""
    yield f"{target} = {NO_RULE}"
    yield "while True:"
    yield from _branches(leaves, 0, target, "    ")


def _branches(leaves: list[Leaf], depth: int, target: str, indent: str) -> Iterator[str]:
    # Only the smaller side of a split is nested, so the deepest tree stays within Python's limit.
    while len(leaves) > 1 and all(len(leaf.tests) > depth for leaf in leaves):
        true, false = leaves[0].tests[depth]
        sides = {
            test: [one for one in leaves if one.tests[depth][0] == test] for test in (true, false)
        }
        if sum(map(len, sides.values())) < len(leaves):
            break  # these rules do not form a tree from here on
        smaller, larger = sorted(sides, key=lambda test: len(sides[test]))
        if sides[smaller]:
            yield f"{indent}if {smaller}:"
            yield from _branches(sides[smaller], depth + 1, target, indent + "    ")
        yield f"{indent}if not ({larger}): break"
        leaves, depth = sides[larger], depth + 1
    for number, tests in leaves:
        remaining = " and ".join(true for true, _ in tests[depth:]) or "True"
        yield f"{indent}if {remaining}: {target} = {number}; break"
    yield f"{indent}break"
