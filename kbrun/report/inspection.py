"""What a record holds, as JSON and for the terminal."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from rich.table import Table

from kbrun.records.columns import distinctly_named
from kbrun.records.drafting import draft_text
from kbrun.records.record import Floats, Record
from kbrun.records.recording import Column, Recording
from kbrun.report.terminal import console, plain

LISTED_CHANGES = 100  # of each status bit, in JSON
SHOWN = 6  # gaps, words, or changes of one bit, in the terminal
SHOWN_SIGNALS = ("nominal", "v", "v2", "i", "i2")


def summary_of(recording: Recording) -> dict[str, Any]:
    time = recording.time
    measured_rates = [float(f"{1 / recording.step:.4g}")] if recording.step else []
    keys = list(distinctly_named((*recording.analog, *recording.status)))
    return {
        "file": str(recording.path),
        "format": recording.format,
        "samples": len(time),
        "duration": float(time[-1] - time[0]),
        "start": recording.start and recording.start.isoformat(),
        "trigger": recording.trigger,
        "frequency": recording.frequency,
        "rates": list(recording.rates) or measured_rates,
        "gaps": [{"from": start, "to": end} for start, end in recording.gaps()],
        "analog": [_analog(*each) for each in zip(keys, recording.analog, strict=False)],
        "status": [
            _status(key, column, time)
            for key, column in zip(keys[len(recording.analog) :], recording.status, strict=True)
        ],
        "notes": list(recording.notes),
        "map": draft_text(recording),
    }


def elements_of(record: Record) -> list[dict[str, Any]]:
    """Each element's median voltages and currents, to check a map by."""
    names = [name.removesuffix(".v") for name in record.channels if name.endswith(".v")]
    elements = []
    for name in dict.fromkeys([*record.kinds, *names]):
        medians = {}
        for signal in SHOWN_SIGNALS:
            channel = record.find(f"{name}.{signal}")
            if channel and not channel.is_text and np.isfinite(channel.values).any():
                medians[signal] = f"{np.nanmedian(channel.values):.4g} {channel.unit}"
        elements.append({"name": name, "kind": record.kinds.get(name), **medians})
    return elements


def _analog(key: str, column: Column) -> dict[str, Any]:
    values = column.values
    described: dict[str, Any] = {"name": column.name, "key": key, "unit": column.unit}
    described |= {"phase": column.phase, "circuit": column.circuit, "min": None, "max": None}
    if column.is_text:
        words = list(dict.fromkeys(filter(None, values)))
        return described | {"missing": list(values).count(None), "words": words[:SHOWN]}
    missing = int(np.count_nonzero(np.isnan(values)))
    if missing < len(values):
        described |= {"min": float(np.fmin.reduce(values)), "max": float(np.fmax.reduce(values))}
    return described | {"missing": missing}


def _status(key: str, column: Column, time: Floats) -> dict[str, Any]:
    values = column.values
    known = np.equal(values, 0) | np.equal(values, 1)
    if not known.all():
        values, time = values[known], time[known]
    changes = np.flatnonzero(values[1:] != values[:-1]) + 1
    return {
        "name": column.name,
        "key": key,
        "initial": int(values[0]) if len(values) else None,
        "change_count": len(changes),
        "changes": [
            {"time": float(time[row]), "value": int(values[row])}
            for row in changes[:LISTED_CHANGES]
        ],
    }


def show_summary(summary: dict[str, Any], with_draft: bool) -> None:
    out = console()
    out.print(plain(_headline(summary), "bold"))
    for line in _facts(summary):
        out.print(plain(line))
    headings = ["Channel", "Unit", "Min", "Max", "Missing"]
    out.print(_table(headings, map(_analog_row, summary["analog"])))
    changed = [bit for bit in summary["status"] if bit["changes"]]
    changed.sort(key=lambda bit: bit["changes"][0]["time"])
    if changed:
        out.print(_table(["Status bit", "Changes (s)"], map(_status_row, changed)))
    if steady := len(summary["status"]) - len(changed):
        out.print(f"\n{steady} status bit(s) never change; --json lists them.")
    if elements := summary.get("elements"):
        rows = ([each.get(key) or "" for key in ("name", *SHOWN_SIGNALS)] for each in elements)
        out.print(_table(["Element (medians)", *SHOWN_SIGNALS], rows))
    if with_draft and summary["map"]:
        out.print("\nIts channel map, which --output FILE saves:\n", style="bold")
        out.print(plain(summary["map"]), soft_wrap=True)


def _headline(summary: dict[str, Any]) -> str:
    return (
        f"{summary['file']}: {summary['format']}, {summary['samples']} samples "
        f"over {summary['duration']:.6g} s"
    )


def _facts(summary: dict[str, Any]) -> Iterable[str]:
    if summary["rates"]:
        yield f"Rate: {', '.join(f'{rate:g}' for rate in summary['rates'])} samples/s"
    if summary["frequency"]:
        yield f"Nominal frequency: {summary['frequency']:g} Hz"
    if summary["start"]:
        yield f"Start: {summary['start'].replace('T', ' ')}"
    if summary["trigger"] is not None:
        yield f"Trigger: {summary['trigger']:g} s"
    gaps = [f"{gap['from']:.6g} to {gap['to']:.6g} s" for gap in summary["gaps"]]
    yield f"Gaps: {_some(gaps, len(gaps)) or 'none'}"


def _analog_row(channel: dict[str, Any]) -> list[str]:
    extremes = ["" if channel[end] is None else f"{channel[end]:.6g}" for end in ("min", "max")]
    unit = f"words: {', '.join(channel['words'])}" if "words" in channel else channel["unit"]
    return [channel["key"], unit, *extremes, str(channel["missing"] or "")]


def _status_row(bit: dict[str, Any]) -> list[str]:
    changes = [f"{'on' if each['value'] else 'off'} {each['time']:.3f}" for each in bit["changes"]]
    return [bit["key"], _some(changes, bit["change_count"])]


def _some(items: list[str], total: int) -> str:
    return ", ".join(items[:SHOWN]) + (f" and {total - SHOWN} more" if total > SHOWN else "")


def _table(headings: list[str], rows: Iterable[list[str]]) -> Table:
    table = Table(box=None, pad_edge=False, title=" ")
    for heading in headings:
        is_number = heading in ("Min", "Max", "Missing")
        table.add_column(heading, justify="right" if is_number else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    return table
