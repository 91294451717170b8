"""The terminal view of `kbrun evaluate` and `kbrun promote`."""

from collections.abc import Callable, Sequence
from dataclasses import asdict

from rich.console import Console

from kbrun.kb.model import UNAVAILABLE
from kbrun.report.terminal import SOURCE_NAMES, plain, text_table
from kbrun.studies.impairments import Impairments
from kbrun.studies.scoring import CONFIDENCE, WRONG, Evaluation, Judged, Score, Share

WORST_SHOWN = 5
IMPAIRMENT_WORDS = {
    "noise": "{:.2%} magnitude noise",
    "angle_noise": "{:g}° angle noise",
    "dropouts": "{:.1%} of frames lost",
    "delay": "{:g} s of delay",
    "frame_rate": "{:g} frames/s",
    "angle_offset": "angles turned by {:g}°",
    "frequency_offset": "the frequency off by {:+g} Hz",
}


def milliseconds(seconds: float | None) -> str:
    return "–" if seconds is None else f"{round(seconds * 1e3)} ms"


def _count(share: Share) -> str:
    return f"{share.count} of {share.of}" if share.of else "–"


def _bounds(share: Share) -> str:
    return f"{share.low:.2%} to {share.high:.2%}" if share.of else "–"


def _time(measure: str, statistic: str) -> Callable[[Score], str]:
    return lambda score: milliseconds(getattr(getattr(score, measure), statistic, None))


def measure_rows(scores: Sequence[Score]) -> list[list[str]]:
    """A row for each measure, and a column for each knowledge base."""
    bounds = f"  {CONFIDENCE:.0%} bounds"
    measures: list[tuple[str, Callable[[Score], str]]] = [
        ("False trips", lambda score: _count(score.false_trips)),
        (bounds, lambda score: _bounds(score.false_trips)),
        ("Missed (late or never)", lambda score: _count(score.missed)),
        (bounds, lambda score: _bounds(score.missed)),
        ("Detected at any time", lambda score: _count(score.detected)),
        (UNAVAILABLE, lambda score: str(score.unavailable)),
        ("Decision time, mean", _time("decision_time", "mean")),
        ("  median", _time("decision_time", "median")),
        ("  90th percentile", _time("decision_time", "p90")),
        ("  longest", _time("decision_time", "max")),
    ]
    if any(score.after_last_clearing != score.decision_time for score in scores):
        measures.append(("  mean from the last clearing", _time("after_last_clearing", "mean")))
    measures += [
        ("Lead on 180°, mean", _time("lead_on_180", "mean")),
        ("Lead on the slip, mean", _time("lead_on_slip", "mean")),
        ("  least", _time("lead_on_slip", "min")),
        ("OSB in stable swings past 180°", lambda score: _count(score.deep_swings_blocked)),
        ("OSB raised in the first fault", lambda score: str(score.blocked_in_fault)),
    ]
    rows = [[title, *map(cell, scores)] for title, cell in measures]
    for source, name in SOURCE_NAMES.items():
        if any(source in score.sources for score in scores):
            rows.append(
                [f"Tripped by the {name}", *(str(s.sources.get(source, 0)) for s in scores)]
            )
    return rows


def headline(evaluation: Evaluation) -> str:
    first = evaluation.scores[0]
    counts = f"{len(first.events)} events: {first.stable} stable and {first.unstable} unstable"
    return f"{counts}{_conditions(evaluation.impairments)}."


def _conditions(impairments: Impairments) -> str:
    given = asdict(impairments)
    words = [form.format(given[name]) for name, form in IMPAIRMENT_WORDS.items() if given[name]]
    return f", with {', '.join(words)}" if words else ""


def what_happened(one: Judged) -> str:
    if one.ost_time is None:
        return f"{one.verdict} ({one.decision})"
    after = (
        "" if one.decision_time is None else f", {milliseconds(one.decision_time)} from clearing"
    )
    return f"{one.verdict}: {one.source} {one.rule} at {one.ost_time:.3f} s{after}"


def show_measures(out: Console, evaluation: Evaluation) -> None:
    out.print(plain(headline(evaluation) + "\n", "bold"))
    scores = evaluation.scores
    out.print(text_table(["", *(score.kb for score in scores)], measure_rows(scores), left=1))


def show_evaluation(out: Console, evaluation: Evaluation) -> None:
    show_measures(out, evaluation)
    for score in evaluation.scores:
        if score.worst:
            out.print(plain(f"\nWorst events for {score.kb}", "bold"))
        for rank, one in enumerate(score.worst):
            if rank < WORST_SHOWN or one.verdict in WRONG:
                style = "red" if one.verdict in WRONG else ""
                out.print(plain(f"  {one.event}  {what_happened(one)}", style), soft_wrap=True)
