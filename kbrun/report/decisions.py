"""What `kbrun run` shows: one sentence, a timeline and the traces; or a table of many events."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from kbrun.engine.phrases import listed as listed
from kbrun.engine.result import Change, Result
from kbrun.kb.model import NONE, OPERATOR, OSB, OST, UNAVAILABLE
from kbrun.records.record import Record
from kbrun.report.long_table import long_table
from kbrun.report.terminal import DECISION_STYLES, SOURCE_NAMES, plain
from kbrun.report.traces import SHORT_DEPTH, trace_tree

MAX_TIMELINE_ROWS = 40
BUSY_BIT = 6  # a status bit that changes more often than this would crowd out the rest


def sentence(result: Result) -> str:
    """The decision in plain words."""
    if result.decision == UNAVAILABLE:
        gap = result.gaps[0]
        until = "on" if gap.end is None else f"to {gap.end:.3f} s"
        return f"nothing can be decided from {gap.start:.3f} s {until}: {gap.reason}."
    first = result.first(result.decision)
    if first is None:
        return "there was no swing to block and no slip to trip."
    alike = [one for one in result.outputs if one.output == first.output]
    names = list(dict.fromkeys(one.element for one in alike if one.on == first.on))
    later = list(dict.fromkeys(one.element for one in alike if one.element not in names))
    by = "operator rule" if first.source == OPERATOR else f"the {SOURCE_NAMES[first.source]}'s"
    when = f"at {first.on:.3f} s by {by} {first.rule}" + (
        f", and later {listed(later)}" if later else ""
    )
    if result.decision == OST:
        return f"an unstable swing tripped {listed(names)} {when}."
    return f"nothing was tripped; a swing blocked the distance zones of {listed(names)} {when}."


def together(changes: Iterable[Change]) -> list[list[Change]]:
    """Changes that differ only in their element."""

    def key(change: Change) -> tuple[float, str, bool, str, str]:
        return change.time, change.output, change.on, change.rule.source, change.rule.name

    return [list(group) for _, group in groupby(sorted(changes, key=key), key)]


def _relay_rows(record: Record) -> Iterable[tuple[float, Text, str, str]]:
    for name, bits in record.status.items():
        flips = (abs(bits[1:] - bits[:-1]) == 1).nonzero()[0] + 1
        for frame in flips if len(flips) <= BUSY_BIT else ():
            state = Text("bit on" if bits[frame] else "bit off", "dim")
            yield float(record.time[frame]), state, name, "recorded by the relay"


def timeline_table(result: Result, record: Record) -> Table:
    rows = [
        (
            first.time,
            Text(
                f"{first.output} {'on' if first.on else 'off'}",
                DECISION_STYLES[first.output] * first.on,
            ),
            listed([change.element for change in (first, *others)]),
            f"{SOURCE_NAMES[first.rule.source]}: {first.rule.name}" * first.on,
        )
        for first, *others in together(result.changes)
    ]
    for (start, reason), gaps in groupby(result.gaps, lambda gap: (gap.start, gap.reason)):
        names = listed([gap.element for gap in gaps])
        rows.append((start, Text(UNAVAILABLE, DECISION_STYLES[UNAVAILABLE]), names, reason))
    rows += sorted(_relay_rows(record), key=lambda row: row[0])  # the first to be left out
    table = Table("time [s]", "what", "for", "from", box=box.SIMPLE_HEAD, pad_edge=False)
    for time, what, names, origin in sorted(rows[:MAX_TIMELINE_ROWS], key=lambda row: row[0]):
        table.add_row(f"{time:.3f}", what, plain(names), plain(origin))
    if len(rows) > MAX_TIMELINE_ROWS:
        table.caption = f"and {len(rows) - MAX_TIMELINE_ROWS} more: see --json and kbrun inspect"
    return table


def provenance(kb_name: str, kb_hash: str, overrides: dict[str, str]) -> Text:
    line = plain(f"Knowledge base {kb_name} ({kb_hash})", "dim")
    if overrides:
        changed = ", ".join(f"{name} = {value}" for name, value in overrides.items())
        line = Text.assemble(line, plain(f", overridden: {changed}", "bold"))
    return line


def show_event(
    out: Console, result: Result, record: Record, kb_name: str, every_trace: bool
) -> None:
    decision = (f"{result.decision}: ", DECISION_STYLES[result.decision])
    out.print(Text.assemble(decision, plain(sentence(result))), soft_wrap=True)
    timeline = timeline_table(result, record)
    out.print(timeline if timeline.rows else "")
    groups = together(result.changes)
    firsts = [next((g for g in groups if g[0].output == output), None) for output in (OST, OSB)]
    for group in groups if every_trace else filter(None, firsts):
        names = listed([change.element for change in group])
        out.print(trace_tree(group[0].trace, names, None if every_trace else SHORT_DEPTH), "")
    if groups and not every_trace:
        out.print("--trace shows every change, in full.", style="dim")
    out.print(provenance(kb_name, result.kb_hash, dict(result.overrides)))


def _shared_folder(events: Sequence[str]) -> tuple[Path, list[str]]:
    """The folder that all lie in, and their names within it."""
    paths = [Path(event) for event in events]
    holding = (one for one in paths[0].parents if all(one in path.parents for path in paths))
    folder = next(holding, Path())
    return folder, [str(Path(*path.parts[len(folder.parts) :])) for path in paths]


def _row(name: str, result: dict[str, Any]) -> list[Text]:
    trips = [one for one in result.get("outputs", ()) if one["output"] == OST]
    times = (result.get(key) for key in ("osb_time", "ost_time"))
    decision = result.get("decision", "unreadable")
    return [
        plain(name),
        Text(decision, DECISION_STYLES.get(decision, "")),
        *(Text("" if time is None else f"{time:.3f}") for time in times),
        plain(" ".join(trip["element"] for trip in trips)),
        plain(f"{trips[0]['source']}: {trips[0]['rule']}" if trips else ""),
        plain(" ".join(result.get("split", {}).get("cut", ()))),
    ]


def show_events(out: Console, results: Sequence[dict[str, Any]], kb_name: str) -> None:
    """`results` are as `Result.as_dict` gives them, or have an "error"."""
    folder, names = _shared_folder([result["event"] for result in results])
    has_splits = any("split" in result for result in results)
    headings = ["event", "decision", "OSB [s]", "OST [s]", "tripped", "by"]
    headings += ["split at"] * has_splits
    rows = [_row(*pair)[: len(headings)] for pair in zip(names, results, strict=True)]
    decided = [result for result in results if "error" not in result]
    counts = Counter(result.get("decision", "unreadable") for result in results)
    order = (OST, OSB, NONE, UNAVAILABLE, "unreadable")
    tally = listed([f"{counts[decision]} {decision}" for decision in order if counts[decision]])
    out.print(f"{len(results)} events: {tally}.\n")
    if folder.parts:
        out.print(plain(f"In {folder}:"), soft_wrap=True)
    out.print(long_table(out, headings, rows), crop=False)
    out.print()
    if decided:
        out.print(provenance(kb_name, decided[0]["kb_hash"], decided[0]["overrides"]))
