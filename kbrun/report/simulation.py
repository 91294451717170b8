"""The progress and summary of `kbrun simulate`."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from kbrun.studies.simulation import Summary

FAILURES_SHOWN = 5


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, and plain lines in a log."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield lambda done, total: print(f"simulated {done} of {total} cases", file=sys.stderr)
        return
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=console, transient=True, speed_estimate_period=600) as bar:
        task = bar.add_task("Simulating", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def show_summary(summary: Summary, as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(summary)))
        return
    stable = summary.events - summary.unstable
    print(
        f"{summary.events} events in {summary.folder}: {stable} stable, {summary.unstable} unstable"
    )
    if summary.resumed:
        print(f"Kept from an earlier run: {summary.resumed}")
    if summary.without_critical_time:
        print(f"Cases with no critical clearing time in range: {summary.without_critical_time}")
    if summary.failures:
        listing = Path(summary.folder, "failed.txt")
        print(f"Failed and left unlabelled: {len(summary.failures)}, listed in {listing}")
        for failure in summary.failures[:FAILURES_SHOWN]:
            print(f"  {failure}")
