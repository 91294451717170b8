"""Score knowledge bases as a relay is judged: event by event."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean

import numpy as np

from kbrun.engine.knowledge import KnowledgeBase
from kbrun.engine.result import Result
from kbrun.kb.diagnostics import InputError
from kbrun.kb.model import OSB, OST, UNAVAILABLE
from kbrun.records.reader import read
from kbrun.studies.impairments import Impairments
from kbrun.studies.library import LabelledEvent
from kbrun.studies.replay import Reader, for_each_event

CONFIDENCE = 0.95
TIME_TOLERANCE = 1e-9
LABEL_ROUNDING = 5e-5  # seconds; labels give times to 0.1 ms
WORST_KEPT = 10

FALSE_TRIP, NO_TRIP, LATE, IN_TIME, SECURE = "false trip", "no trip", "late", "in time", "secure"
UNDECIDED = "undecided"  # a stable event that was UNAVAILABLE
WRONG = (FALSE_TRIP, NO_TRIP, LATE)  # the worst first

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Judged:
    """One event's decision against its label. Times are in seconds."""

    event: str
    label: str
    decision: str
    verdict: str
    ost_time: float | None = None
    source: str | None = None
    rule: str | None = None
    decision_time: float | None = None  # from t_clear
    after_last_clearing: float | None = None
    lead_on_180: float | None = None
    lead_on_slip: float | None = None
    deep_swing: bool = False  # stable, and past 180°
    blocked: bool = False
    blocked_in_fault: bool = False


@dataclass(frozen=True)
class Share:
    """`count` of `of` events, with Clopper-Pearson bounds on the true share."""

    count: int
    of: int
    low: float
    high: float


@dataclass(frozen=True)
class Spread:
    count: int
    mean: float
    min: float
    median: float
    p90: float
    max: float


@dataclass(frozen=True)
class Score:
    kb: str
    kb_hash: str
    stable: int
    unstable: int
    false_trips: Share  # of the stable events that could be decided
    missed: Share  # late or never, UNAVAILABLE ones too
    detected: Share  # tripped at any time: the measure for way-out relays
    unavailable: int
    decision_time: Spread | None  # of every unstable event that tripped, late ones too
    after_last_clearing: Spread | None
    lead_on_180: Spread | None
    lead_on_slip: Spread | None
    deep_swings_blocked: Share
    blocked_in_fault: int
    sources: dict[str, int]  # who tripped the unstable events
    worst: tuple[Judged, ...]
    events: tuple[Judged, ...]


@dataclass(frozen=True)
class Evaluation:
    scores: tuple[Score, ...]  # all on the same events
    impairments: Impairments
    errors: dict[str, str]  # event: why it is left out


def judge(event: LabelledEvent, result: Result) -> Judged:
    trip = result.first(OST)
    if trip is None:
        undecided = result.decision == UNAVAILABLE
        verdict = NO_TRIP if event.unstable else UNDECIDED if undecided else SECURE
    elif event.unstable:
        verdict = IN_TIME if trip.on <= event.deadline + TIME_TOLERANCE else LATE
    else:
        verdict = FALSE_TRIP
    rightly = result.ost_time if event.unstable else None
    blocks = [output.on for output in result.outputs if output.output == OSB]
    start, end = event.t_fault, event.t_clear
    return Judged(
        str(event.path),
        event.label,
        result.decision,
        verdict,
        result.ost_time,
        trip.source if trip else None,
        trip.rule if trip else None,
        decision_time=_between(event.t_clear, rightly),
        after_last_clearing=_between(event.last_clearing, rightly),
        lead_on_180=_between(rightly, event.t_180),
        lead_on_slip=_between(rightly, event.t_slip),
        deep_swing=not event.unstable and event.t_180 is not None,
        blocked=bool(blocks),
        blocked_in_fault=start is not None
        and end is not None
        and any(start < on < end - LABEL_ROUNDING and on != result.ost_time for on in blocks),
    )


def _between(start: float | None, end: float | None) -> float | None:
    return None if start is None or end is None else round(end - start, 9)


def share(count: int, of: int) -> Share:
    from scipy.special import betaincinv

    tail = (1 - CONFIDENCE) / 2
    low = float(betaincinv(count, of - count + 1, tail)) if count else 0.0
    high = float(betaincinv(count + 1, of - count, 1 - tail)) if count < of else 1.0
    return Share(count, of, low, high)


def spread(values: Iterable[float | None]) -> Spread | None:
    known = [value for value in values if value is not None]
    if not known:
        return None
    return Spread(len(known), fmean(known), *np.percentile(known, [0, 50, 90, 100]).tolist())


def score(events: Sequence[Judged], kb: str = "", kb_hash: str = "") -> Score:
    verdicts = Counter(one.verdict for one in events)
    decided = verdicts[SECURE] + verdicts[FALSE_TRIP]
    unstable = verdicts[IN_TIME] + verdicts[LATE] + verdicts[NO_TRIP]
    deep = [one.blocked for one in events if one.deep_swing]
    tripped = (one for one in events if one.verdict in (IN_TIME, LATE))
    notable = (one for one in events if one.verdict != SECURE)
    return Score(
        kb,
        kb_hash,
        stable=len(events) - unstable,
        unstable=unstable,
        false_trips=share(verdicts[FALSE_TRIP], decided),
        missed=share(verdicts[LATE] + verdicts[NO_TRIP], unstable),
        detected=share(verdicts[LATE] + verdicts[IN_TIME], unstable),
        unavailable=sum(one.decision == UNAVAILABLE for one in events),
        decision_time=spread(one.decision_time for one in events),
        after_last_clearing=spread(one.after_last_clearing for one in events),
        lead_on_180=spread(one.lead_on_180 for one in events),
        lead_on_slip=spread(one.lead_on_slip for one in events),
        deep_swings_blocked=share(sum(deep), len(deep)),
        blocked_in_fault=sum(one.blocked_in_fault for one in events),
        sources=dict(Counter(str(one.source) for one in tripped).most_common()),
        worst=tuple(sorted(notable, key=_badness)[:WORST_KEPT]),
        events=tuple(events),
    )


def _badness(one: Judged) -> tuple[int, float]:
    return (*WRONG, UNDECIDED, IN_TIME).index(one.verdict), -(one.decision_time or 0)


def evaluate(
    kbs: Sequence[KnowledgeBase],
    events: Sequence[LabelledEvent],
    reader: Reader = read,
    impairments: Impairments | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    progress: Progress = lambda done, total: None,
) -> Evaluation:
    """Replay every event through each knowledge base. An event that one cannot run is left out."""
    impairments = impairments or Impairments()
    work = partial(_replayed, kbs, reader, impairments)
    replays = for_each_event(work, events, jobs, cluster)
    judged: list[list[Judged]] = [[] for _ in kbs]
    errors = {}
    for done, (event, results) in enumerate(zip(events, replays, strict=True), 1):
        if isinstance(results, str):
            errors[str(event.path)] = results
        else:
            for column, result in zip(judged, results, strict=True):
                column.append(judge(event, result))
        progress(done, len(events))
    if errors and len(errors) == len(events):
        raise InputError(f"no event can be replayed. The first: {next(iter(errors.values()))}")
    distinct = len({kb.name for kb in kbs}) == len(kbs)
    scores = (
        score(column, kb.name if distinct else str(kb.path), kb.hash)
        for kb, column in zip(kbs, judged, strict=True)
    )
    return Evaluation(tuple(scores), impairments, errors)


def _replayed(
    kbs: Sequence[KnowledgeBase], reader: Reader, impairments: Impairments, event: LabelledEvent
) -> list[Result] | str:
    try:
        record = impairments.apply(event.record(reader))
        results = [kb.run(record) for kb in kbs]
    except InputError as error:
        return str(error)
    # Without the traces, which cannot travel between processes.
    return [Result(r.event, r.decision, r.outputs, r.gaps, r.kb_hash, r.overrides) for r in results]
