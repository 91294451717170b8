"""Journal entries as lines of text or JSON, for `kbrun watch` and `kbrun log`."""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby

from rich.table import Table
from rich.text import Text

from kbrun.kb.model import OUTPUTS
from kbrun.live.journal import EVENT, NOTE, Entry, Journal
from kbrun.report.decisions import listed
from kbrun.report.terminal import DECISION_STYLES, SOURCE_NAMES, plain


def json_line(entry: Entry, journal: Journal, traces: bool) -> str:
    data = vars(entry) | {"event": entry.event and str(journal.file_of(entry))}
    return json.dumps({key: value for key, value in data.items() if traces or key != "trace"})


def _words(entry: Entry, elements: list[str], journal: Journal) -> Text:
    if entry.kind == NOTE:
        return plain(entry.text, "yellow" if entry.text.startswith("warning") else "dim")
    if entry.kind == EVENT:
        decision = plain(entry.decision, DECISION_STYLES.get(entry.decision, ""))
        line = Text.assemble("saved ", decision, plain(f" event {journal.file_of(entry)}"))
    else:
        style = DECISION_STYLES.get(entry.kind, "") if entry.on else ""
        line = Text.assemble(plain(f"{entry.kind} {'on' if entry.on else 'off'}", style))
        line.append_text(plain(f" for {listed(elements) or 'the stream'}"))
    if entry.kind in OUTPUTS and entry.on:
        line.append_text(plain(f", {SOURCE_NAMES.get(entry.source, '')}: {entry.rule}"))
    return line.append_text(plain(f" ({entry.text})", "dim")) if entry.text else line


def lines(entries: Iterable[Entry], journal: Journal) -> Iterator[Table | Text]:
    """Entries that differ only in their element share a line."""

    def alike(entry: Entry) -> object:
        return entry.clock, entry.kind, entry.on, entry.source, entry.rule, entry.text

    def in_one_frame(entry: Entry) -> object:
        return entry.clock if entry.kind in OUTPUTS else alike(entry)

    for _, frame in groupby(entries, in_one_frame):
        for _, group in groupby(sorted(frame, key=lambda entry: str(alike(entry))), alike):
            first, *others = group
            words = _words(first, [entry.element for entry in (first, *others)], journal)
            time = "" if first.time is None else f"{first.time:.3f} s"
            yield _line(plain(f"{first.clock[11:19]} {time:>10} ", "dim"), words)


def _line(when: Text, words: Text) -> Table:
    line = Table.grid(padding=(0, 1))
    line.add_column(no_wrap=True)
    line.add_column(overflow="fold")
    line.add_row(when, words)
    return line


def dated_lines(entries: Iterable[Entry], journal: Journal) -> Iterator[Table | Text]:
    """With a heading wherever the day, the stream or the knowledge changes."""
    for (day, stream, kb_hash), run in groupby(
        entries, lambda e: (e.clock[:10], e.stream, e.kb_hash)
    ):
        first, *others = run
        heading = f"{day} UTC, {stream}, knowledge base {first.kb} ({kb_hash})"
        changed = "".join(f", {name} = {value}" for name, value in first.overrides.items())
        yield plain(heading + changed, "bold")
        yield from lines([first, *others], journal)
