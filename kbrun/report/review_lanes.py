"""The review page's timeline: outputs, sources and the relay's recorded bits, as lanes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from kbrun.compiler.branches import NO_RULE
from kbrun.compiler.votes import ABSENT, IN_FAULT, IN_WINDOW, NO_DATA, PENDING
from kbrun.engine.history import History
from kbrun.engine.phrases import listed
from kbrun.kb.model import NONE, OPERATOR, OSB, OST, STABLE, UNAVAILABLE, UNSTABLE
from kbrun.records.record import Record
from kbrun.report.page import DECISION_COLOURS
from kbrun.report.review_charts import mark_outputs
from kbrun.report.terminal import SOURCE_NAMES

MAX_BITS = 24
MAX_OUTPUT_LANES = 24
LONGEST_LABEL = 44
VETO, BIT = "veto", "recorded bit"
COLOURS = {
    **DECISION_COLOURS,
    STABLE: DECISION_COLOURS[NONE],
    UNSTABLE: "#e5533d",
    PENDING: "#f5b5a8",
    IN_FAULT: "#9aa3ad",
    IN_WINDOW: "#d5dade",
    NO_DATA: "#ce93d8",
    VETO: "#37474f",
    BIT: "#1f5f99",
}


class Span(NamedTuple):
    start: float
    end: float
    state: str


Lane = tuple[str, list[Span]]


def lanes_of(history: History, focus: str) -> list[Lane]:
    return [
        *list(_outputs(history))[:MAX_OUTPUT_LANES],
        *_sources(history, focus),
        *changing_bits(history.record)[:MAX_BITS],
    ]


def _spans(history: History, states: list[str | None]) -> list[Span]:
    """`states` has one for each stretch."""
    spans: list[Span] = []
    starts = [stretch.start for stretch in history.stretches]
    for start, end, state in zip(starts, [*starts[1:], history.times[-1]], states, strict=True):
        if spans and (spans[-1].end, spans[-1].state) == (start, state):
            spans[-1] = spans[-1]._replace(end=end)
        elif state in COLOURS:
            spans.append(Span(start, end, str(state)))
    return spans


def _outputs(history: History) -> Iterator[Lane]:
    """Elements that did the same share a lane."""
    targets = history.program.targets
    for output, field in ((OST, "ost"), (OSB, "osb"), (UNAVAILABLE, "unavailable")):
        alike: dict[tuple[Span, ...], list[str]] = {}
        for element in targets:
            on = [element in getattr(stretch.state, field) for stretch in history.stretches]
            if spans := _spans(history, [output if one else None for one in on]):
                alike.setdefault(tuple(spans), []).append(element)
        for shared, names in alike.items():
            whose = f"all {len(names)}" if len(names) == len(targets) > 2 else listed(names)
            yield f"{output}: {whose}", list(shared)
        if not alike and output != UNAVAILABLE:
            yield output, []


def _sources(history: History, focus: str) -> Iterator[Lane]:
    votes, rules = [one.votes[focus] for one in history.stretches], history.kb.base.rules
    if history.kb.base.rules_of(OPERATOR):
        asks = [OST if v.trip != NO_RULE else OSB if v.block != NO_RULE else None for v in votes]
        yield f"{SOURCE_NAMES[OPERATOR]}: {focus}", _spans(history, list(asks))
    for number in sorted({n for v in votes for n in (v.trip_veto, v.block_veto)} - {NO_RULE}):
        holds = [VETO if number in (v.trip_veto, v.block_veto) else None for v in votes]
        yield f"{rules[number].name}: {focus}", _spans(history, holds)
    for tree in history.kb.base.trees:
        if votes[0].says(tree) != ABSENT:
            yield f"{SOURCE_NAMES[tree]}: {focus}", _spans(history, [v.says(tree) for v in votes])


def changing_bits(record: Record) -> list[Lane]:
    """The relay's bits that change, in the order in which they first do."""
    lanes = {}
    for name, bits in record.status.items():
        if flips := np.flatnonzero(np.abs(np.diff(bits[np.isfinite(bits)]))).tolist():
            edges = np.flatnonzero(np.diff(bits == 1, prepend=False, append=False))
            times = record.time[np.minimum(edges, len(bits) - 1)].tolist()
            spans = [Span(on, off, BIT) for on, off in zip(times[::2], times[1::2], strict=True)]
            lanes[flips[0], name] = (name, spans)
    return [lanes[key] for key in sorted(lanes)]


def draw_lanes(figure: Figure, history: History, lanes: list[Lane]) -> None:
    axes = figure.subplots()
    for row, (_, spans) in enumerate(lanes):
        colours = [COLOURS[span.state] for span in spans]
        bars = [(span.start, span.end - span.start) for span in spans]
        # The edge keeps a single frame visible in a long record.
        axes.broken_barh(bars, (row - 0.3, 0.6), facecolors=colours, edgecolors=colours, lw=0.5)
    labels = [n if len(n) <= LONGEST_LABEL else f"{n[: LONGEST_LABEL - 1]}…" for n, _ in lanes]
    axes.set_yticks(range(len(lanes)), labels)
    axes.set(ylim=(len(lanes) - 0.4, -0.6), xlabel="time [s]")
    if len(history.times) > 1:
        axes.set_xlim(history.times[0], history.times[-1])
    mark_outputs(axes, history.result, labelled=True)
    shown = {span.state for _, spans in lanes for span in spans}
    keys = [Patch(color=colour, label=state) for state, colour in COLOURS.items() if state in shown]
    if keys:
        figure.legend(handles=keys, loc="outside lower center", ncols=4)
