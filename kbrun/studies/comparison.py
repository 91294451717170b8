"""Replay events through two knowledge bases, and find those that change."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from kbrun.engine.knowledge import KnowledgeBase
from kbrun.engine.result import Result, State
from kbrun.kb.diagnostics import InputError
from kbrun.kb.model import OSB, OST, UNAVAILABLE
from kbrun.records.record import Record
from kbrun.studies.library import LABELS, LabelledEvent, read_library
from kbrun.studies.replay import Reader, event_files, for_each_event
from kbrun.studies.scoring import FALSE_TRIP, IN_TIME, LATE, NO_TRIP, judge

LATER, EARLIER = "later", "earlier"


@dataclass(frozen=True)
class Parting:
    """The first frame on which the outputs differ."""

    frame: int  # counted from 0
    time: float
    old: str
    new: str


@dataclass(frozen=True)
class Difference:
    event: str
    change: str  # such as "new false trip", or LATER for a trip that moved
    old: Result
    new: Result
    parting: Parting | None  # None where only the final decision differs
    label: str | None = None

    @property
    def shift(self) -> float | None:
        """How much later the trip comes."""
        old, new = self.old.ost_time, self.new.ost_time
        return None if old is None or new is None else round(new - old, 9)


@dataclass(frozen=True)
class Comparison:
    compared: int
    differences: tuple[Difference, ...]
    errors: dict[str, str]  # event: why it is left out


def compare(
    old: KnowledgeBase,
    new: KnowledgeBase,
    events: Sequence[Path],
    reader: Reader,
    jobs: int | None = None,
    cluster: str | None = None,
) -> Comparison:
    """Events need no labels. Those with a labels file beside them are judged by it."""
    paths = list({path.resolve(): path for path in event_files(events)}.values())
    labels = {event.path.resolve(): event for event in _labelled(paths)}
    outcomes = for_each_event(partial(_replayed, old, new, reader), paths, jobs, cluster)
    differences, errors = [], {}
    for path, outcome in zip(paths, outcomes, strict=True):
        if isinstance(outcome, str):
            errors[str(path)] = outcome
        elif outcome:
            event = labels.get(path.resolve())
            differences.append(_judged(outcome, event) if event else outcome)
    return Comparison(len(paths) - len(errors), tuple(differences), errors)


def _labelled(paths: Sequence[Path]) -> list[LabelledEvent]:
    folders = {path.parent for path in paths if path.is_file()}
    return read_library(
        [f for f in sorted(folders) if any(one.stem.casefold() == LABELS for one in f.iterdir())]
    )


def _replayed(
    old: KnowledgeBase, new: KnowledgeBase, reader: Reader, path: Path
) -> Difference | str | None:
    try:
        record = reader(path)
        # Without the traces, which cannot travel between processes.
        before, after = (replace(kb.run(record), changes=()) for kb in (old, new))
    except InputError as error:
        return str(error)
    if _visible(before) == _visible(after):
        return None
    parting = next(_partings(old, new, record), None)
    return Difference(str(path), _change(before, after), before, after, parting)


def _visible(result: Result) -> tuple[str, set[object], set[object]]:
    """A rule's name is left out: renaming it changes no event."""
    outputs: set[object] = {(one.output, one.element, one.on, one.off) for one in result.outputs}
    return result.decision, outputs, {(gap.element, gap.start, gap.end) for gap in result.gaps}


def _partings(old: KnowledgeBase, new: KnowledgeBase, record: Record) -> Iterator[Parting]:
    for frame, (one, other) in enumerate(zip(old.replay(record), new.replay(record), strict=True)):
        if one.state != other.state and _worded(one.state) != _worded(other.state):
            yield Parting(frame, one.time, _worded(one.state), _worded(other.state))


def _worded(state: State) -> str:
    lamps = {OST: state.ost, OSB: state.osb, UNAVAILABLE: state.unavailable}
    on = [f"{lamp} {' '.join(sorted(names))}" for lamp, names in lamps.items() if names]
    return ", ".join(on) or "nothing"


def _change(old: Result, new: Result) -> str:
    if old.ost_time != new.ost_time:
        if old.ost_time is None or new.ost_time is None:
            return "new trip" if old.ost_time is None else "lost trip"
        return LATER if new.ost_time > old.ost_time else EARLIER
    if old.decision != new.decision:
        return f"change from {old.decision} to {new.decision}"
    trips = [{(o.element, o.on) for o in one.outputs if o.output == OST} for one in (old, new)]
    if trips[0] != trips[1]:
        return "change in who trips"
    return "change in blocking" if _visible(old)[1] != _visible(new)[1] else "change in data gaps"


def _judged(difference: Difference, event: LabelledEvent) -> Difference:
    old, new = (judge(event, result).verdict for result in (difference.old, difference.new))
    change = difference.change
    if old != new:
        if FALSE_TRIP in (old, new):
            change = "new false trip" if new == FALSE_TRIP else "cured false trip"
        elif new in (NO_TRIP, LATE) and old == IN_TIME:
            change = "new miss"
        elif new == IN_TIME:
            change = "cured miss"
    return replace(difference, change=change, label=event.label)
