"""`kbrun report`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from kbrun.cli import asking, options
from kbrun.cli.warnings import warn


def command(
    event: options.Event,
    kb: options.Kb,
    output: Annotated[Path, typer.Option(metavar="FILE.html", help="The page to write.")],
    element: asking.Element = None,
    map: options.Map = None,
    settings: options.Set = None,
    encoding: options.Encoding = None,
    rate: options.Rate = None,
    frequency: options.Frequency = None,
    nominal: options.Nominal = None,
) -> None:
    """Write one offline page about an event, for a misoperation review."""
    from kbrun.engine.history import History
    from kbrun.engine.knowledge import load
    from kbrun.report.review import write_review

    knowledge = load(kb, options.settings_from(settings))
    record = options.reader(map, encoding, rate, frequency, nominal)(event)
    warn(record.notes)
    write_review(History(knowledge, record), output, element)
    print(f"Wrote {output}", file=sys.stderr)
