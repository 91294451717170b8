"""`kbrun inspect`: what a record holds, and a draft of its channel map."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from kbrun.cli import options
from kbrun.cli.warnings import warn


def command(
    file: Annotated[Path, typer.Argument(help="A COMTRADE record or a table.")],
    map: options.Map = None,
    as_json: options.Json = False,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the drafted map, as a new file.")
    ] = None,
    encoding: options.Encoding = None,
    rate: options.Rate = None,
    frequency: options.Frequency = None,
    nominal: options.Nominal = None,
) -> None:
    """Show a record's channels, rates, gaps and status changes, and draft a map."""
    from kbrun.records.channel_map import load_map
    from kbrun.records.drafting import save_draft
    from kbrun.records.reader import read_recording
    from kbrun.report.inspection import elements_of, show_summary, summary_of

    reader = options.reader(map, encoding, rate, frequency, nominal)
    channel_map = load_map(map) if map else None
    recording = read_recording(file, channel_map, encoding=encoding, rate=rate, frequency=frequency)
    summary = summary_of(recording)
    if map or nominal:
        summary["elements"] = elements_of(reader(file))
    warn(summary["notes"])
    if as_json:
        print(json.dumps(summary))
    else:
        show_summary(summary, with_draft=not (map or output))
    if output:
        save_draft(recording, output)
        print(f"The draft is in {output}. Check it, then give it with --map.", file=sys.stderr)
