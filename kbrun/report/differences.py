"""What `kbrun diff` shows: the changed rules, then the changed events."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from rich.console import Console
from rich.text import Text

from kbrun.compiler.changes import Change
from kbrun.engine.result import Result
from kbrun.report.colouring import coloured
from kbrun.report.terminal import counted, plain
from kbrun.studies.comparison import EARLIER, LATER, Comparison, Difference

MAX_LEAVES = 10  # a retrained tree would crowd out the rest
_WORST_FIRST = ("new false trip", "new miss", "new trip", "lost trip", LATER, EARLIER)


def show_changes(out: Console, changes: Sequence[Change]) -> None:
    if not changes:
        out.print("The settings and rules are the same.")
    kinds = Counter(change.kind for change in changes)
    crowded = [kind for kind in kinds if kind.endswith("leaf") and kinds[kind] > MAX_LEAVES]
    for change in (change for change in changes if change.kind not in crowded):
        verb = "added" if change.old is None else "removed" if change.new is None else "changed"
        title = plain(f"{change.kind} {change.name} {verb}", "bold")
        out.print(Text.assemble(title, plain(f"  {change.place}", "dim")), soft_wrap=True)
        for mark, words in ((("  - ", "red"), change.old), (("  + ", "green"), change.new)):
            if words is not None:
                out.print(Text.assemble(mark, coloured(words)), soft_wrap=True)
    for kind in crowded:
        out.print(f"{kinds[kind]} leaves of the {kind.split()[0]} tree differ; --json lists them.")


def _groups(comparison: Comparison) -> dict[str, list[Difference]]:
    groups: dict[str, list[Difference]] = {change: [] for change in _WORST_FIRST}
    for difference in comparison.differences:
        groups.setdefault(difference.change, []).append(difference)
    return {change: group for change, group in groups.items() if group}


def _phrase(change: str, group: list[Difference]) -> str:
    if change in (LATER, EARLIER):
        shifts = sorted(abs(one.shift or 0) * 1e3 for one in group)
        amount = " to ".join(
            dict.fromkeys(f"{round(s, 1 if s < 1 else 0):g}" for s in (shifts[0], shifts[-1]))
        )
        return f"{len(group)} {'trips' if len(group) == 1 else 'trip'} {amount} ms {change}"
    if change.startswith("change "):
        return counted(len(group), change, change.replace("change", "changes", 1))
    return counted(
        len(group), change, change + "es" * change.endswith("miss") + "s" * change.endswith("trip")
    )


def summary(comparison: Comparison) -> str:
    """Such as "3 of 412 events change: 1 new false trip, 2 trip 17 ms later"."""
    count = len(comparison.differences)
    head = f"{count} of {counted(comparison.compared, 'event')} change{'s' * (count == 1)}"
    phrases = ", ".join(_phrase(*group) for group in _groups(comparison).items())
    return f"{head}: {phrases}" if phrases else head


def _decided(result: Result) -> str:
    first = result.first(result.decision)
    return result.decision + (f" at {first.on:.3f} s by {first.rule}" if first else "")


def show_comparison(out: Console, comparison: Comparison) -> None:
    out.print(Text(f"\n{summary(comparison)}.", "bold"), soft_wrap=True)
    for change, group in _groups(comparison).items():
        for one in group:
            lines = f"\n  {_decided(one.old)} -> {_decided(one.new)}"
            if at := one.parting:
                lines += f"\n  they part at {at.time:.3f} s, frame {at.frame}: {at.old} -> {at.new}"
            title = plain(f"{one.event}: {_phrase(change, [one]).removeprefix('1 ')}", "bold")
            out.print(Text.assemble(title, plain(lines)), soft_wrap=True)


def as_dict(changes: Sequence[Change], comparison: Comparison | None) -> dict[str, Any]:
    data: dict[str, Any] = {"changes": [change._asdict() for change in changes]}
    if comparison is None:
        return data
    events = [
        {
            "event": one.event,
            "label": one.label,
            "change": one.change,
            "shift": one.shift,
            "parting": asdict(one.parting) if one.parting else None,
            "old": one.old.as_dict(),
            "new": one.new.as_dict(),
        }
        for one in comparison.differences
    ]
    counts = {"summary": summary(comparison), "compared": comparison.compared}
    return data | counts | {"events": events, "errors": comparison.errors}
