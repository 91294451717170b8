"""What detectors learn from: each event's signals through time, as the engine computes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from kbrun.engine.knowledge import KnowledgeBase
from kbrun.kb.detector import sampled
from kbrun.kb.diagnostics import InputError
from kbrun.learn.distances import INSTANTS, Distances, rank_signals
from kbrun.learn.rows import Flags
from kbrun.records.reader import read
from kbrun.records.record import Floats
from kbrun.studies.gathering import signals_and_voting
from kbrun.studies.library import LabelledEvent
from kbrun.studies.replay import Reader, for_each_event
from kbrun.studies.scoring import Progress


@dataclass(frozen=True)
class Course:
    event: LabelledEvent
    time: Floats
    signals: dict[str, Floats]
    may_vote: Flags

    def windows(self, signal: str, ends: Floats, ages: Floats) -> Floats:
        """A row for each of these times, newest sample first."""
        return sampled(self.time, self.signals[signal], ends[:, None] - ages)


def gather_courses(
    kb: KnowledgeBase,
    events: Sequence[LabelledEvent],
    source: str,
    names: Sequence[str],
    reader: Reader = read,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: Progress = lambda done, total: None,
) -> list[Course]:
    work = partial(_frames, kb, source, list(names), reader)
    outcomes = for_each_event(work, events, jobs, cluster)
    courses = []
    for event, outcome in zip(events, outcomes, strict=True):
        if isinstance(outcome, str):
            raise InputError(outcome)
        table, may_vote = outcome
        time, *signals = table.T
        courses.append(Course(event, time, dict(zip(names, signals, strict=True)), may_vote))
        progress(len(courses), len(events))
    return courses


def _frames(
    kb: KnowledgeBase, source: str, names: list[str], reader: Reader, event: LabelledEvent
) -> tuple[Floats, Flags] | str:
    try:
        return signals_and_voting(kb, source, names, event.record(reader))
    except InputError as error:
        return str(error)


def ranking(courses: Sequence[Course], names: Sequence[str]) -> list[Distances]:
    """Over the time after each event's last clearing. Events without one take no part."""
    timed = [(one, start) for one in courses if (start := one.event.last_clearing) is not None]
    unstable = np.array([one.event.unstable for one, _ in timed], bool)
    if unstable.all() or not unstable.any():
        return []
    values = [
        [np.interp(start + INSTANTS, one.time, one.signals[name], right=np.nan) for name in names]
        for one, start in timed
    ]
    return rank_signals(names, np.array(values), unstable)
