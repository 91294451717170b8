"""One frame's votes, merged for every element."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from kbrun.compiler.branches import NO_RULE
from kbrun.compiler.program import Program
from kbrun.compiler.votes import Votes
from kbrun.engine.merge import Ballot, Verdict, merge, remembered_merge
from kbrun.kb.model import Rule

REMEMBERED_VOTES = 50_000  # over all elements of a program

AllVotes = tuple[tuple[Any, ...], ...]  # the fields of `Votes`, for each element


class Tally(NamedTuple):
    """Frames that vote alike share one, so it is never changed."""

    votes: dict[str, Votes]  # by element
    verdicts: dict[str, Verdict]
    lamps: tuple[tuple[bool, ...], ...]


NOTHING = Tally({}, {}, ())
_COUNTERS: WeakKeyDictionary[Program, Callable[[AllVotes], Tally]] = WeakKeyDictionary()


def counter(program: Program) -> Callable[[AllVotes], Tally]:
    """The fast path remembers its answers. With `by_network`, Experta merges each time afresh."""
    if program not in _COUNTERS:
        merging = merge if program.by_network else remembered_merge
        size = 0 if program.by_network else REMEMBERED_VOTES // len(program.targets)
        count = partial(_count, tuple(program.targets), program.base.rules, merging)
        _COUNTERS[program] = lru_cache(size)(count)
    return _COUNTERS[program]


def _count(
    elements: tuple[str, ...],
    rules: tuple[Rule, ...],
    merging: Callable[[Ballot], Verdict],
    all_votes: AllVotes,
) -> Tally:
    merged = {}
    for votes in dict.fromkeys(all_votes):
        priorities = (0 if number == NO_RULE else rules[number].priority for number in votes[:4])
        merged[votes] = Votes(*votes), merging(Ballot._make((*priorities, *votes[4:])))
    pairs = list(zip(elements, map(merged.__getitem__, all_votes), strict=True))
    return Tally(
        {element: votes for element, (votes, _) in pairs},
        {element: verdict for element, (_, verdict) in pairs},
        tuple(verdict.lamps for _, (_, verdict) in pairs),
    )
