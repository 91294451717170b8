"""The console's commands. Each takes the desk, the screen, and the rest of its line."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from rich.console import Console, RenderableType
from rich.text import Text

from kbrun.cli.asking import seconds
from kbrun.cli.console_words import assignments_in, measurement_in, paths_in, question_in, words_in
from kbrun.cli.desk import Desk
from kbrun.cli.warnings import warn
from kbrun.engine import questions
from kbrun.engine.knowledge import load
from kbrun.engine.questions import Answer
from kbrun.kb.diagnostics import InputError
from kbrun.live.journal import DEFAULT_PATH, Journal
from kbrun.report import listings
from kbrun.report.answers import show_answer
from kbrun.report.decisions import provenance, sentence, timeline_table
from kbrun.report.journal import dated_lines
from kbrun.report.terminal import DECISION_STYLES, plain, text_table

JOURNAL_SUFFIXES = (".sqlite", ".sqlite3", ".db")
JOURNAL_ROWS = 20


class Command(NamedTuple):
    run: Callable[[Desk, Console, str], None]
    arguments: str
    help: str


def _show(out: Console, views: Iterable[RenderableType]) -> None:
    for view in views:
        out.print(view)


def _verdict(desk: Desk, out: Console) -> None:
    result = desk.history.result
    decision = (f"{result.decision}: ", DECISION_STYLES[result.decision])
    out.print(Text.assemble(decision, plain(sentence(result))))


def _state(desk: Desk, out: Console) -> None:
    out.print(listings.state_line(desk.frame, desk.history.stretch_at(desk.frame).state))


def is_journal(path: Path) -> bool:
    return path.suffix.lower() in JOURNAL_SUFFIXES


def open_file(desk: Desk, out: Console, path: Path, map: Path | None = None) -> None:
    if is_journal(path):
        _list_journal(desk, out, Journal(path))
        return
    kb = desk.kb
    desk.open(desk.read(path, map or desk.map), kb)
    _opened(desk, out)


def _opened(desk: Desk, out: Console) -> None:
    history = desk.history
    warn(history.record.notes)
    span = f"{history.times[0]:.3f} to {history.times[-1]:.3f} s"
    out.print(plain(f"{history.record.name}, {span}", "dim"))
    _verdict(desk, out)


def _open(desk: Desk, out: Console, line: str) -> None:
    if line.isdecimal() and desk.journal:
        _open_saved(desk, out, desk.journal, line)
        return
    paths = [path for path in paths_in(line) if str(path) != "--map"]
    if len(paths) not in (1, 2):
        raise InputError("name an event, and then its map if it needs one")
    open_file(desk, out, *paths)


def _open_saved(desk: Desk, out: Console, journal: Journal, number: str) -> None:
    """With the knowledge that decided it live, unless the operator has chosen other."""
    entry = {str(n): one for n, one in enumerate(desk.saved, 1)}.get(number)
    if entry is None:
        raise InputError(f"there is no event {number}", help="'journal' lists them")
    kb = desk.kb if desk.kb_was_chosen else load(entry.kb, entry.overrides)
    desk.open(desk.read(journal.file_of(entry), None), kb)
    _opened(desk, out)
    if kb.hash != entry.kb_hash or desk.history.result.decision != entry.decision:
        then = f"{entry.decision}, by {entry.kb} ({entry.kb_hash})"
        out.print(plain(f"This is {kb.name} ({kb.hash}). Live, it was {then}.", "bold"))


def _journal(desk: Desk, out: Console, line: str) -> None:
    named = Journal(paths_in(line)[0]) if line else None
    _list_journal(desk, out, named or desk.journal or Journal(DEFAULT_PATH))


def _list_journal(desk: Desk, out: Console, journal: Journal) -> None:
    desk.saved, desk.journal = journal.events(), journal
    _show(out, dated_lines(journal.entries(JOURNAL_ROWS), journal))
    rows = [
        (str(number), entry.clock[:19].replace("T", " "), entry.decision, entry.event)
        for number, entry in enumerate(desk.saved, 1)
    ]
    if rows:
        out.print("", text_table(("open", "UTC", "decision", "event"), rows[-JOURNAL_ROWS:]))
    else:
        out.print("The journal holds no saved event.")


def _kb(desk: Desk, out: Console, line: str) -> None:
    if line:
        kb = load(line.strip("\"'"))
        try:
            desk.retune(kb)
        except InputError as error:
            desk.close()
            desk.loaded = kb
            out.print(plain(f"The event does not suit it, and is closed: {error.problems[0]}"))
        desk.element, desk.kb_was_chosen = None, True
    out.print(provenance(desk.kb.name, desk.kb.hash, desk.kb.overrides))
    if line and desk.opened:
        _verdict(desk, out)


def _timeline(desk: Desk, out: Console, line: str) -> None:
    _verdict(desk, out)
    rows = timeline_table(desk.history.result, desk.history.record)
    _show(out, [rows] if rows.rows else [])


def _at(desk: Desk, out: Console, line: str) -> None:
    history = desk.history
    if line.lower() == "all":
        desk.now = None
        out.print("Questions are about the whole event.")
        return
    if line:
        ends = {"start": history.times[0], "end": history.times[-1]}
        desk.now = ends[line] if line in ends else history.frame_at(seconds(line))
    _state(desk, out)


def _step(desk: Desk, out: Console, line: str) -> None:
    times = desk.history.times
    start = times[0] if desk.now is None else desk.now
    if re.fullmatch(r"([-+]?\d{1,9})?", line):
        place = bisect_left(times, start) + int(line or 1)
        desk.now = times[min(max(place, 0), len(times) - 1)]
    else:
        desk.now = desk.history.frame_at(min(max(start + seconds(line), times[0]), times[-1]))
    _state(desk, out)


def _to_change(forward: bool, desk: Desk, out: Console, line: str) -> None:
    stretches, now = desk.history.stretches, desk.now
    pairs = pairwise(stretches)
    times = [after.start for before, after in pairs if before.state != after.state]
    ahead = [time for time in times if now is None or (time > now if forward else time < now)]
    if not ahead:
        out.print(f"No output changes {'later' if forward else 'earlier'}.")
        return
    desk.now = ahead[0 if forward else -1]
    _state(desk, out)


def _element(desk: Desk, out: Console, line: str) -> None:
    if line:
        desk.element = None if line.lower() == "all" else desk.history.element(line)
    out.print(plain(f"Questions are about {', '.join(desk.elements)}."))


def _ask(question: Callable[..., Answer], desk: Desk, out: Console, line: str) -> None:
    history, asked = desk.history, question_in(line)
    at = desk.now if asked.at is None else asked.at
    answer = question(history, asked.output, asked.element or desk.element, at)
    show_answer(out, answer, history, asked.full, one_line=False)


def _plot(desk: Desk, out: Console, line: str) -> None:
    history = desk.history
    names = [line] if history.record.find(line) else words_in(line)
    if not names:
        raise InputError("name a signal", help="'signals' lists them")
    for name in names:
        _show(out, listings.charts(history, name, desk.element, desk.now, out.width))


def _signals(desk: Desk, out: Console, line: str) -> None:
    element = desk.element or ("" if line else desk.elements[0])
    out.print(listings.values(desk.history.moment(desk.frame), words_in(line), element))


def _rules(desk: Desk, out: Console, line: str) -> None:
    _show(out, listings.rule_texts(desk.kb, line) if line else listings.rules(desk.kb))


def _vetoes(desk: Desk, out: Console, line: str) -> None:
    _show(out, listings.vetoes_at(desk.history.moment(desk.frame), desk.elements))


def _set(desk: Desk, out: Console, line: str) -> None:
    if not line:
        out.print(listings.settings(desk.kb))
        return
    desk.retune(desk.kb.with_settings(assignments_in(line)))
    _retuned(desk, out)


def _reset(desk: Desk, out: Console, line: str) -> None:
    desk.retune(load(desk.kb.path))
    _retuned(desk, out)


def _retuned(desk: Desk, out: Console) -> None:
    out.print(provenance(desk.kb.name, desk.kb.hash, desk.kb.overrides))
    if desk.opened:
        _verdict(desk, out)


def _measure(ramp: bool, desk: Desk, out: Console, line: str) -> None:
    if not line:
        out.print(listings.inputs(desk.kb))
        return
    desk.measure(measurement_in(line, ramp))
    _state(desk, out)
    _verdict(desk, out)


def _close(desk: Desk, out: Console, line: str) -> None:
    desk.close()


def _report(desk: Desk, out: Console, line: str) -> None:
    from kbrun.report.review import write_review

    path = Path(line.strip("\"'")).expanduser()
    write_review(desk.history, path, desk.element)
    out.print(plain(f"Wrote {path}"))


_QUESTION = "[OST|OSB] [ELEMENT] [at TIME] [full]"
COMMANDS = {
    "open": Command(_open, "FILE [MAP] | NUMBER", "Open an event, or one that the journal lists"),
    "journal": Command(_journal, "[FILE]", "List what kbrun watch decided and saved"),
    "kb": Command(_kb, "[KB]", "Show the knowledge base, or load another"),
    "timeline": Command(_timeline, "", "The decision, and when each output changed"),
    "at": Command(_at, "TIME | start | end | all", "Go to a time, or back to the whole event"),
    "step": Command(_step, "[FRAMES | TIME]", "Move on or back: step 5, step -40 ms"),
    "next": Command(partial(_to_change, True), "", "Go to the next change of an output"),
    "previous": Command(partial(_to_change, False), "", "Go to the change before"),
    "element": Command(_element, "[NAME | all]", "Ask about one element from now on"),
    "why": Command(partial(_ask, questions.why), _QUESTION, "Why was this decided?"),
    "why-not": Command(partial(_ask, questions.why_not), _QUESTION, "Why was there no trip?"),
    "plot": Command(_plot, "SIGNAL...", "Plot a signal, or a channel of the record"),
    "signals": Command(_signals, "[WORD...]", "The signals' values at this time"),
    "rules": Command(_rules, "[NAME | self | idss]", "List the rules, or show some"),
    "vetoes": Command(_vetoes, "", "The vetoes that hold at this time"),
    "set": Command(_set, "[NAME = VALUE, ...]", "List the settings, or try others"),
    "reset": Command(_reset, "", "Go back to the settings in the files"),
    "measure": Command(
        partial(_measure, False),
        "[INPUT = VALUE, ... [for TIME]]",
        "List the inputs, or type values that hold (for 200 ms)",
    ),
    "ramp": Command(
        partial(_measure, True), "INPUT = VALUE, ... [for TIME]", "Move typed values steadily"
    ),
    "close": Command(_close, "", "Close the event, or forget what was typed"),
    "report": Command(_report, "FILE.html", "Write the event's review page"),
}
