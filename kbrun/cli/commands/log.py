"""`kbrun log`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from kbrun.cli import options
from kbrun.live.journal import DEFAULT_PATH, Journal


def command(
    path: Annotated[
        Path, typer.Argument(metavar="JOURNAL", help="The journal of kbrun watch.")
    ] = DEFAULT_PATH,
    last: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Only the latest so many.")
    ] = None,
    events: Annotated[bool, typer.Option("--events", help="Only the saved events.")] = False,
    as_json: options.Json = False,
    trace: Annotated[bool, typer.Option("--trace", help="Give traces in the JSON.")] = False,
) -> None:
    """Show what `kbrun watch` decided and saved."""
    from kbrun.report.journal import dated_lines, json_line
    from kbrun.report.terminal import console

    journal = Journal(path)
    entries = journal.events()[-(last or 0) :] if events else journal.entries(last, trace)
    if not entries:
        print(f"{path} holds no {'events' if events else 'entries'}.", file=sys.stderr)
    if as_json:
        for entry in entries:
            print(json_line(entry, journal, trace))
    else:
        out = console()
        for line in dated_lines(entries, journal):
            out.print(line)
