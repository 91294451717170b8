"""One event on one offline page, for a misoperation review."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

from kbrun.engine.history import History
from kbrun.engine.phrases import listed
from kbrun.engine.questions import Answer, why, why_not
from kbrun.kb.diagnostics import InputError
from kbrun.kb.model import NONE, OPERATOR, OST, UNAVAILABLE
from kbrun.report import review_charts, review_lanes
from kbrun.report.answers import brief, brief_conditions, title
from kbrun.report.characteristic import plane_of
from kbrun.report.decisions import together
from kbrun.report.page import chart, write_page
from kbrun.report.review_trees import tree_view
from kbrun.report.terminal import SOURCE_NAMES

MAX_PLANES = 4
MAX_TRACES = 40
MAX_ROWS = 200


def write_review(history: History, path: Path, element: str | None = None) -> None:
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError("the page's name must end in .html", str(path))
    verdict = why(history, element=element)
    if verdict.raised:  # without "nothing was tripped", which the next answer takes up
        verdict = why(history, verdict.output, element)
    answers = [("Why", verdict)]
    if verdict.output != OST:
        answers.append(("Why there was no trip", why_not(history, element=element)))
    # A trip is judged on its own frame; no trip, where it came closest.
    telling = answers[-1][1]
    elements = _by_interest(history, telling.element)
    changes = together(history.result.changes)
    write_page(
        path,
        "review.html",
        name=Path(history.record.name).name,
        decision=verdict.output if verdict.raised or verdict.output == UNAVAILABLE else NONE,
        answers=answers,
        signals=_signals(history, elements),
        planes=list(_planes(history, elements)),
        timeline=_timeline(history, telling.element),
        bits=len(review_lanes.changing_bits(history.record)),
        most_bits=review_lanes.MAX_BITS,
        outputs=list(_output_rows(history))[:MAX_ROWS],
        trees=[tree_view(history, t, telling.element, telling.time) for t in _trees(telling)],
        traces=[(listed([c.element for c in g]), g[0].trace) for g in changes[:MAX_TRACES]],
        more_traces=max(len(changes) - MAX_TRACES, 0),
        origin=list(_origin(history)),
        source_names=SOURCE_NAMES,
        brief=brief,
        brief_conditions=brief_conditions,
        finding_title=title,
    )


def _trees(answer: Answer) -> list[str]:
    return [opinion.source for opinion in answer.sources if opinion.source != OPERATOR]


def _by_interest(history: History, focus: str) -> list[str]:
    outputs = sorted(history.result.outputs, key=lambda one: one.output != OST)
    named = [name for names in history.program.elements.values() for name in names]
    return list(dict.fromkeys([focus, *(one.element for one in outputs), *named]))


def _signals(history: History, elements: Sequence[str]) -> str | None:
    panels = review_charts.panels_of(history, elements)
    draw = partial(review_charts.draw_panels, history=history, panels=panels, focus=elements[0])
    return chart(draw, 0.6 + 1.45 * len(panels)) if panels else None


def _planes(history: History, elements: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """Of the element in focus and those that tripped; of all, where there are few."""
    tripped = {one.element for one in history.result.outputs if one.output == OST}
    chosen = [
        one for one in elements if one in {elements[0], *tripped} or len(elements) <= MAX_PLANES
    ]
    for element in chosen[:MAX_PLANES]:
        if plane := plane_of(history, element):
            draw = partial(review_charts.draw_plane, history=history, plane=plane)
            yield chart(draw, 5.2, 5.0), bool(plane.borders)


def _timeline(history: History, focus: str) -> str:
    lanes = review_lanes.lanes_of(history, focus)
    draw = partial(review_lanes.draw_lanes, history=history, lanes=lanes)
    return chart(draw, 1.4 + 0.22 * len(lanes))


def _output_rows(history: History) -> Iterator[tuple[str, ...]]:
    result = history.result
    rows = [
        (one.on, one.off, one.output, f"{SOURCE_NAMES[one.source]}: {one.rule}", one.element)
        for one in result.outputs
    ] + [(gap.start, gap.end, UNAVAILABLE, gap.reason, gap.element) for gap in result.gaps]
    rows.sort(key=lambda row: (row[0], row[2], str(row[1]), row[3]))
    for (on, off, what, cause), alike in groupby(rows, lambda row: row[:4]):
        until = "to the end" if off is None else f"{off:.3f}"
        yield f"{on:.3f}", until, what, listed([row[4] for row in alike]), cause


def _origin(history: History) -> Iterator[tuple[str, str]]:
    kb, record = history.kb, history.record
    span = f"{len(record.time)} frames, {record.time[0]:.3f} to {record.time[-1]:.3f} s"
    yield "Event", f"{Path(record.name).name}, {span}"
    if record.start:
        yield "Clock at 0 s", record.start.isoformat(" ", "milliseconds")
    for file in record.files:
        yield f"SHA-256 of {file.name}", _digest(file)
    for note in record.notes:
        yield "Note", note
    yield "Knowledge base", kb.name
    yield "Its hash", kb.hash
    for name, value in kb.overrides.items():
        yield "Overridden", f"{name} = {value}"


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", str(path)) from None
