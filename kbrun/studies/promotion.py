"""Let a candidate take the place of the running knowledge, if no event gets worse by it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kbrun.compiler.sources import locate, shipped_names
from kbrun.engine.knowledge import KnowledgeBase, load
from kbrun.engine.timelines import run_suite
from kbrun.kb.diagnostics import InputError
from kbrun.kb.model import STABLE, UNAVAILABLE, UNSTABLE
from kbrun.studies.folders import files_of, scratch_beside, swap, write_files
from kbrun.studies.scoring import (
    FALSE_TRIP,
    IN_TIME,
    LATE,
    NO_TRIP,
    SECURE,
    UNDECIDED,
    Evaluation,
    Judged,
)

HARM = {SECURE: 0, IN_TIME: 0, UNDECIDED: 1, LATE: 1, FALSE_TRIP: 2, NO_TRIP: 2}
NEW_HARM = {
    FALSE_TRIP: "new false trips",
    NO_TRIP: "new misses with no trip",
    LATE: "new misses by a late trip",
    UNDECIDED: f"stable events newly {UNAVAILABLE}",
}

Scorer = Callable[[Sequence[KnowledgeBase]], Evaluation]


@dataclass(frozen=True)
class Difference:
    before: Judged
    after: Judged
    harm: int  # above 0 where the candidate does worse, below where it does better


@dataclass(frozen=True)
class Promotion:
    evaluation: Evaluation  # of the running knowledge, then of the candidate
    files: tuple[str, ...]  # that differ
    differences: tuple[Difference, ...]  # the most harmful first
    refusals: tuple[str, ...]
    promoted: bool = False
    previous: str | None = None  # the folder that keeps the old knowledge


def promote(candidate: str, kb: str, score: Scorer, dry_run: bool = False) -> Promotion:
    if kb.casefold() in shipped_names() and not dry_run:
        hint = "promote into a copy of it (kbrun init), or add --dry-run"
        raise InputError("a shipped knowledge base is never changed", kb, hint)
    running, new = _folder(kb), _folder(candidate)
    old_files, files = files_of(running), files_of(new)
    if not dry_run:
        _check_it_can_move(new, running.path)
    evaluation = score([running, new])
    before, after = evaluation.scores
    if evaluation.errors:
        cause = next(iter(evaluation.errors.values()))
        raise InputError(f"nothing is promoted while an event cannot be replayed: {cause}")
    for label, count in ((STABLE, after.stable), (UNSTABLE, after.unstable)):
        if not count:
            raise InputError(f"with no {label} event, these events cannot vouch for a candidate")
    differences = _differences(before.events, after.events)
    promotion = Promotion(
        replace(evaluation, scores=(replace(before, kb="running"), replace(after, kb="candidate"))),
        tuple(sorted({name for name, _ in old_files.items() ^ files.items()})),
        differences,
        tuple(_refusals(new, differences)),
    )
    if promotion.refusals or dry_run or not promotion.files:
        return promotion
    if load(running.path).hash != running.hash:
        raise InputError("this knowledge base changed during the replay", kb, "run it again")
    return replace(promotion, promoted=True, previous=str(swap(files, running.path)))


def _folder(name: str) -> KnowledgeBase:
    path = locate(name).resolve()
    if not path.is_dir():
        raise InputError("this is a lone rule file, and promote takes folders", name)
    return load(path)


def _check_it_can_move(new: KnowledgeBase, folder: Path) -> None:
    """What is scored must be what runs afterwards."""
    with scratch_beside(folder) as scratch:
        write_files(files_of(new), scratch)
        if load(scratch).hash != new.hash:
            message = "it uses files outside its folder, and would find others in its new place"
            raise InputError(message, str(new.path), "copy them into its folder")


def _differences(old: Sequence[Judged], new: Sequence[Judged]) -> tuple[Difference, ...]:
    found = [
        Difference(before, after, HARM[after.verdict] - HARM[before.verdict])
        for before, after in zip(old, new, strict=True)
        if (before.decision, before.ost_time) != (after.decision, after.ost_time)
    ]
    return tuple(sorted(found, key=lambda one: (one.harm == 0, -one.harm)))


def _refusals(new: KnowledgeBase, differences: Sequence[Difference]) -> Iterator[str]:
    for verdict, words in NEW_HARM.items():
        if count := sum(one.harm > 0 and one.after.verdict == verdict for one in differences):
            yield f"{words}: {count}"
    suite = run_suite(new.name, new.base)
    if suite.error or suite.failed:
        yield "failing tests of its own (see kbrun test)"
