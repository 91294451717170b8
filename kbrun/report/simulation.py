"""The summary of `kbrun simulate`."""

import json
from dataclasses import asdict
from pathlib import Path

from kbrun.report.terminal import counted
from kbrun.studies.simulation import Summary

FAILURES_SHOWN = 5


def show_summary(summary: Summary, as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(summary)))
        return
    stable = summary.events - summary.unstable
    events = counted(summary.events, "event")
    print(f"{events} in {summary.folder}: {stable} stable, {summary.unstable} unstable")
    if summary.resumed:
        print(f"Kept from an earlier run: {summary.resumed}")
    if summary.without_critical_time:
        print(f"Cases with no critical clearing time in range: {summary.without_critical_time}")
    if summary.failures:
        listing = Path(summary.folder, "failed.txt")
        print(f"Failed and left unlabelled: {len(summary.failures)}, listed in {listing}")
        for failure in summary.failures[:FAILURES_SHOWN]:
            print(f"  {failure}")
